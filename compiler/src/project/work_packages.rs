//! The work package files of a mission, as each version of Spec Kitty has written them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::database::{Db, read, unreadable_folders};
use super::package_paths::{self, PackagePath};
use crate::graph::{Dependencies, cycle_path};
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{TEXTS, optional, partial};
use crate::yaml::{self, Node};
use crate::{Checked, Code, Diagnostic, Source, Span};

const FRONT_MATTER: Shape = partial!("a work package":
    optional("work_package_id", Text, ""),
    optional("title", Text, ""),
    optional("work_package_title", Any, ""),
    optional("lane", Any, ""),
    optional("dependencies", TEXTS, "").watched()
        .mistaken_as(&["depends_on", "dependson", "depends", "dependency", "deps", "needs", "blocked_by"]),
    optional("subtasks", List(&Any), "").watched(),
    optional("pre_review_test_scope", TEXTS, "").watched().mistaken_as(&["test_scope"]),
);

#[derive(Clone, Debug, Default)]
pub struct WorkPackage {
    pub id: String,
    pub title: String,
    pub path: PathBuf,
    pub dependencies: Vec<String>,
    pub subtasks: Vec<String>,
    pub test_scope: Vec<String>,
}

pub struct PackageFile {
    pub package: WorkPackage,
    /// The lane that its folder or front matter gives, from the time before lanes were logged.
    pub lane: Option<String>,
    /// Its dependencies before other names for a package were replaced by its id.
    written_dependencies: Vec<String>,
}

impl PackageFile {
    /// Whether a file that was read alone says what it said when all were read together.
    pub fn says_the_same_as(&self, earlier: &PackageFile) -> bool {
        // Read alone, a file does not know the lane of its folder.
        (self.lane.is_none() || self.lane == earlier.lane)
            && self.written_dependencies == earlier.written_dependencies
            && self.package.title == earlier.package.title
            && self.package.subtasks == earlier.package.subtasks
            && self.package.test_scope == earlier.package.test_scope
    }
}

/// A package's file, with the places that messages about it point to.
struct Parsed {
    file: PackageFile,
    id_span: Span,
    dependency_spans: Vec<Span>,
    /// The ULID that a migration wrote as its `work_package_id`.
    ulid: Option<String>,
}

/// In dependency order. With mistakes they are still all there, so that `status` can show them.
pub fn read_all(db: &dyn Db, mission_folder: &Path) -> Checked<Vec<PackageFile>> {
    let mut out = unreadable_folders(db, &mission_folder.join("tasks"), 0);
    let list = |folder: &Path| db.folder(folder).entries(db).clone();
    out.extend(package_paths::misnamed(&list, mission_folder));
    let mut packages: Vec<Parsed> = Vec::new();
    let mut positions: FxHashMap<String, usize> = FxHashMap::default();
    let mut in_lane_folders = Vec::new();
    for found in package_paths::find(&list, mission_folder) {
        if found.folder_lane.is_some() {
            in_lane_folders.push(found.path.clone());
        }
        let Some(source) = read(db, &found.path, &mut out) else {
            continue;
        };
        let parsed = parse(found, &source, &mut out);
        let id = &parsed.file.package.id;
        if let Some(first) = positions.get(id) {
            let twice = invalid(format!("two files are the work package `{id}`"))
                .at(parsed.id_span, "again here")
                .at(packages[*first].id_span.clone(), "first here");
            out.push(twice.help("renumber one"));
            continue;
        }
        positions.insert(id.clone(), packages.len());
        packages.push(parsed);
    }
    resolve_dependencies(&mut packages);
    let order = order(&packages, &positions, &mut out);
    // Lane folders are an archive of old work, so a mistake there stops nothing.
    for mistake in &mut out {
        if mistake
            .file()
            .is_some_and(|file| in_lane_folders.iter().any(|path| path == file))
        {
            mistake.code = Code::SettingIgnored;
        }
    }
    let mut files: Vec<_> = packages
        .into_iter()
        .map(|parsed| Some(parsed.file))
        .collect();
    Checked {
        value: Some(
            order
                .into_iter()
                .filter_map(|at| files[at].take())
                .collect(),
        ),
        diagnostics: out,
    }
}

/// None if the file is gone, or has a mistake that `read_all` would report.
pub fn read_one(db: &dyn Db, path: &Path) -> Option<PackageFile> {
    let found = PackagePath {
        id: package_paths::id_of(path)?.to_owned(),
        path: path.to_owned(),
        folder_lane: None,
    };
    let mut mistakes = Vec::new();
    let source = read(db, path, &mut mistakes)?;
    let parsed = parse(found, &source, &mut mistakes);
    if mistakes.iter().any(Diagnostic::is_error) {
        return None;
    }
    Some(parsed.file)
}

fn parse(found: PackagePath, source: &Arc<Source>, out: &mut Vec<Diagnostic>) -> Parsed {
    let front = yaml::read_front_matter(source, FRONT_MATTER, Code::WorkPackageInvalid, out);
    let declared = front.get("work_package_id");
    let id_span = source.span(declared.range.clone());
    let mut id = found.id;
    let mut ulid = None;
    match declared.text() {
        None => {}
        // The `a` of `WP01a-login.md` is part of the id if the file says so.
        Some(lettered) if package_paths::id_of(&found.path) == Some(lettered) => {
            id = lettered.to_owned()
        }
        Some(other) if names_package(other, &id, &found.path) => {}
        Some(other) if yaml::is_ulid(other) => ulid = Some(other.to_owned()),
        Some(other) => {
            let differs = invalid(format!("the file is named `{id}`, but its id is `{other}`"));
            out.push(differs.at(id_span.clone(), "").help("make the two agree"));
        }
    }

    let mut dependencies = Vec::new();
    let mut dependency_spans = Vec::new();
    for item in front.get("dependencies").items() {
        for name in names_in(item) {
            dependencies.push(name);
            dependency_spans.push(source.span(item.range.clone()));
        }
    }
    let scope = front.get("pre_review_test_scope").strings();
    let title = front
        .get("title")
        .text()
        .or(front.get("work_package_title").text());
    let lane = found
        .folder_lane
        .or(front.get("lane").non_blank())
        .map(str::to_owned);
    let package = WorkPackage {
        id,
        title: title.unwrap_or_default().to_owned(),
        path: found.path,
        dependencies,
        subtasks: subtasks(source, front.get("subtasks"), out),
        test_scope: scope
            .iter()
            .flat_map(|targets| targets.split_whitespace())
            .map(str::to_owned)
            .collect(),
    };
    Parsed {
        file: PackageFile {
            written_dependencies: package.dependencies.clone(),
            package,
            lane,
        },
        id_span,
        dependency_spans,
        ulid,
    }
}

/// The names in one value. Spec Kitty has written lists as text: `"[]"` and `"WP01, WP02"`.
fn names_in(value: &Node) -> Vec<String> {
    let text = value.text().unwrap_or_default().trim();
    let items = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .unwrap_or(text);
    items
        .split(',')
        .map(|name| name.trim().trim_matches(['"', '\'']).to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

/// A subtask is its id, a mapping with an `id`, or `ID: title`.
fn subtasks(source: &Arc<Source>, list: &Node, out: &mut Vec<Diagnostic>) -> Vec<String> {
    let mut ids = Vec::new();
    for item in list.items() {
        match (item.text(), item.get("id").text(), item.entries()) {
            (Some(text), ..) if text.starts_with('[') && text.ends_with(']') => {
                ids.extend(names_in(item))
            }
            (Some(blank), ..) if blank.trim().is_empty() => {}
            (Some(id), ..) | (_, Some(id), _) => ids.push(id.to_owned()),
            (.., [(id, _title)]) => ids.push(id.string()),
            _ => {
                let nameless = invalid("this subtask has no id".to_owned());
                out.push(
                    nameless
                        .at(source.span(item.range.clone()), "")
                        .help("write its id, such as `T001`"),
                );
            }
        }
    }
    ids
}

/// Whether `name` is the package's id or its file's name, in any case.
fn names_package(name: &str, id: &str, path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default();
    name.eq_ignore_ascii_case(id) || stem.eq_ignore_ascii_case(name.trim_end_matches(".md"))
}

/// Replaces each other name for a package with its id.
fn resolve_dependencies(packages: &mut [Parsed]) {
    // Names are compared without regard to case, and the first package that has a name keeps it.
    let mut ids_by_name: FxHashMap<String, String> = FxHashMap::default();
    for parsed in packages.iter() {
        let package = &parsed.file.package;
        let stem = package
            .path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let mut names = vec![package.id.clone(), format!("{stem}.md"), stem.into_owned()];
        names.extend(parsed.ulid.clone());
        for name in names {
            ids_by_name
                .entry(name.to_ascii_lowercase())
                .or_insert_with(|| package.id.clone());
        }
    }
    for parsed in packages {
        for name in &mut parsed.file.package.dependencies {
            if let Some(id) = ids_by_name.get(&name.to_ascii_lowercase()) {
                name.clone_from(id);
            }
        }
    }
}

fn invalid(message: String) -> Diagnostic {
    Diagnostic::new(Code::WorkPackageInvalid, message)
}

fn order(
    packages: &[Parsed],
    positions: &FxHashMap<String, usize>,
    out: &mut Vec<Diagnostic>,
) -> Vec<usize> {
    let ids: Vec<&str> = packages
        .iter()
        .map(|parsed| parsed.file.package.id.as_str())
        .collect();
    let mut edges = Vec::new();
    for (at, parsed) in packages.iter().enumerate() {
        let package = &parsed.file.package;
        for (needed, place) in package.dependencies.iter().zip(&parsed.dependency_spans) {
            match positions.get(needed) {
                Some(needed) => edges.push((at, *needed, place)),
                None => out.push(
                    Diagnostic::new(
                        Code::WorkPackageDependencyUnknown,
                        format!("there is no work package `{needed}`"),
                    )
                    .at(place.clone(), "")
                    .suggest(needed, ids.iter().copied().filter(|id| *id != package.id))
                    .help(format!(
                        "add `tasks/{needed}-TITLE.md`, or remove the dependency"
                    )),
                ),
            }
        }
    }
    let graph = Dependencies::new(ids.len(), edges.iter().map(|(from, to, _)| (*from, *to)));
    for cycle in graph.cycles() {
        let names: Vec<&str> = cycle.iter().map(|at| ids[*at]).collect();
        let message = format!(
            "`{}` can never start, since it depends on itself: {}",
            names[0],
            cycle_path(&names)
        );
        let mut problem =
            Diagnostic::new(Code::WorkPackageDependencyCycle, message).detail("cycle", &names);
        for (from, to) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let place = edges
                .iter()
                .find(|edge| (edge.0, edge.1) == (*from, *to))
                .map(|edge| edge.2.clone());
            problem = place.into_iter().fold(problem, |p, place| {
                p.at(place, format!("`{}` waits for `{}`", ids[*from], ids[*to]))
            });
        }
        out.push(problem.help("remove one of these dependencies"));
    }
    let mut order: indexmap::IndexSet<usize> = graph.order().into_iter().collect();
    order.extend(0..ids.len());
    order.into_iter().collect()
}
