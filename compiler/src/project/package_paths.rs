//! Finds the files of a mission's work packages by their names, without reading them.

use std::path::{Path, PathBuf};

use crate::{Code, Diagnostic};

/// The first versions of Spec Kitty moved a package's file between these folders.
const LANE_FOLDERS: [&str; 4] = ["planned", "doing", "for_review", "done"];

/// Gives the names in a folder, each with whether it is a folder.
pub type List<'a> = &'a dyn Fn(&Path) -> Vec<(String, bool)>;

pub struct PackagePath {
    pub id: String,
    pub path: PathBuf,
    pub folder_lane: Option<&'static str>,
}

/// `WP01` of `WP01-login.md`, and `WP01a` of `WP01a-login.md`.
pub fn id_of(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let number = name.strip_prefix("WP")?;
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.len() == number.len() || !name.ends_with(".md") {
        return None;
    }
    let has_letter = matches!(rest.as_bytes(), [b'a'..=b'z', b'-' | b'_' | b'.', ..]);
    Some(&name[..name.len() - rest.len() + usize::from(has_letter)])
}

/// The files in `tasks/`, and then those in its lane folders that no such file has replaced.
pub fn find(list: List, mission_folder: &Path) -> Vec<PackagePath> {
    let tasks = mission_folder.join("tasks");
    let entries = list(&tasks);
    let mut found = packages_among(&entries, &tasks, None);
    for lane in LANE_FOLDERS {
        if !entries.contains(&(lane.to_owned(), true)) {
            continue;
        }
        let folder = tasks.join(lane);
        let entries = list(&folder);
        let mut in_lane = packages_among(&entries, &folder, Some(lane));
        for (phase, _) in entries.iter().filter(|(_, is_folder)| *is_folder) {
            let phase = folder.join(phase);
            in_lane.extend(packages_among(&list(&phase), &phase, Some(lane)));
        }
        in_lane.retain(|old| {
            !found
                .iter()
                .any(|new| new.id == old.id && new.folder_lane.is_none())
        });
        found.extend(in_lane);
    }
    // A letter is part of the id only where it tells two files apart. Otherwise it starts the title.
    let numbers: Vec<String> = found
        .iter()
        .map(|file| without_letter(&file.id).to_owned())
        .collect();
    for (file, number) in found.iter_mut().zip(&numbers) {
        if file.id != *number && numbers.iter().filter(|other| *other == number).count() == 1 {
            file.id.clone_from(number);
        }
    }
    found.sort_by(|a, b| a.path.file_name().cmp(&b.path.file_name()));
    found
}

fn without_letter(id: &str) -> &str {
    id.trim_end_matches(|c: char| c.is_ascii_lowercase())
}

fn packages_among(
    entries: &[(String, bool)],
    folder: &Path,
    folder_lane: Option<&'static str>,
) -> Vec<PackagePath> {
    let files = entries.iter().filter(|(_, is_folder)| !is_folder);
    files
        .filter_map(|(name, _)| {
            let id = id_of(Path::new(name))?.to_owned();
            Some(PackagePath {
                id,
                path: folder.join(name),
                folder_lane,
            })
        })
        .collect()
}

/// A warning for each file such as `wp01-login.md` or `WP-01.md`, which no tool takes for a package.
pub fn misnamed(list: List, mission_folder: &Path) -> Vec<Diagnostic> {
    let tasks = mission_folder.join("tasks");
    let is_misnamed = |(name, is_folder): &(String, bool)| {
        let normalized = name
            .to_uppercase()
            .replace(['-', '_', ' '], "")
            .replace(".MD", ".md");
        !is_folder && id_of(Path::new(name)).is_none() && id_of(Path::new(&normalized)).is_some()
    };
    let warning = |(name, _): (String, bool)| {
        Diagnostic::new(
            Code::SettingIgnored,
            format!("`{name}` is not read as a work package"),
        )
        .help("name it like `WP01-title.md`")
        .detail("file", tasks.join(name))
    };
    list(&tasks)
        .into_iter()
        .filter(is_misnamed)
        .map(warning)
        .collect()
}
