//! Finds missions through the tiers, strongest first. A mission's key comes from its content, not its folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::database::{Db, exists, normalize, read, subfolders};
use super::queries::document;
use super::settings::packs;
use crate::mission::document::{BUILT_IN_KEYS, Document, folder_name};
use crate::mission::resources::TemplateFolder;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{optional, partial, required};
use crate::{Code, Diagnostic, Label, STDLIB_ROOT, Span, listed, yaml};

pub const MISSION_FILE: &str = "mission.yaml";
pub const SIDECAR_FILE: &str = "mission-runtime.yaml";
pub const MANIFEST_FILE: &str = "mission-pack.yaml";
const USER_TIER: &str = "user_global";
const PACK_TIER: &str = "project_config";
pub const BUILTIN_TIER: &str = "builtin";

pub const MANIFEST: Shape = partial!("a pack's manifest":
    required("pack", partial!("`pack`": required("name", Text, ""), required("version", Text, "")), "The pack's name and version."),
    optional("missions", List(&partial!("an entry": required("key", Text, ""), required("path", NonEmpty, "From the pack's folder."))), ""),
);

#[derive(Debug, PartialEq)]
pub struct Candidate {
    pub tier: &'static str,
    pub path: PathBuf,
}

#[derive(Debug, Default, PartialEq)]
pub struct Candidates {
    pub all: Vec<Candidate>,
    /// The project's copies of Spec Kitty's built-in missions, for which kittyc runs its own.
    pub copies: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
}

fn roots(db: &dyn Db) -> Vec<(&'static str, PathBuf)> {
    let environment = db.environment();
    let packs = packs(db);
    let root = &environment.root;
    let from_variable = environment
        .variables
        .get("SPEC_KITTY_MISSION_PATHS")
        .into_iter()
        .flat_map(|paths| paths.split(':'));
    let mut roots: Vec<_> = from_variable
        .map(str::trim)
        .filter(|path| !path.is_empty())
        .map(|path| ("env", normalize(&root.join(path))))
        .collect();
    roots.push(("project_override", root.join(".kittify/overrides/missions")));
    roots.push(("project_legacy", root.join(".kittify/missions")));
    roots.extend(packs.org_roots.iter().map(|path| ("org", path.clone())));
    let home = environment
        .variables
        .get("HOME")
        .map(Path::new)
        .filter(|home| home != root);
    roots.extend(home.map(|home| (USER_TIER, home.join(".kittify/missions"))));
    roots.extend(
        packs
            .mission_packs
            .iter()
            .map(|path| (PACK_TIER, path.clone())),
    );
    roots.push((BUILTIN_TIER, Path::new(STDLIB_ROOT).join("missions")));
    roots
}

/// The mission of a folder: its `mission-runtime.yaml` where that exists.
pub fn mission_in(db: &dyn Db, folder: &Path) -> Option<PathBuf> {
    [SIDECAR_FILE, MISSION_FILE]
        .iter()
        .map(|name| folder.join(name))
        .find(|path| exists(db, path))
}

/// The file that stands for the one named.
pub fn preferred(db: &dyn Db, path: &Path) -> PathBuf {
    if !path.ends_with(MISSION_FILE) {
        return path.to_owned();
    }
    path.parent()
        .and_then(|folder| mission_in(db, folder))
        .unwrap_or_else(|| path.to_owned())
}

#[salsa::tracked]
pub fn candidates(db: &dyn Db) -> Candidates {
    let mut found = Candidates {
        diagnostics: packs(db).diagnostics.clone(),
        ..Candidates::default()
    };
    for (tier, root) in roots(db) {
        let mut paths: IndexSet<PathBuf> = manifest(db, &root, &mut found.diagnostics)
            .into_iter()
            .collect();
        let is_file = root.ends_with(MISSION_FILE) || root.ends_with(SIDECAR_FILE);
        paths.extend(Some(preferred(db, &root)).filter(|path| is_file && exists(db, path)));
        let folders = [
            subfolders(db, &root),
            subfolders(db, &root.join("missions")),
            vec![root],
        ];
        paths.extend(
            folders
                .iter()
                .flatten()
                .filter_map(|folder| mission_in(db, folder)),
        );
        // Spec Kitty installs its built-in missions in the user's home, and in some projects.
        let (copies, paths): (Vec<_>, Vec<_>) = paths
            .into_iter()
            .partition(|path| is_spec_kittys_copy(db, path));
        if tier != USER_TIER {
            found.copies.extend(copies);
        }
        found
            .all
            .extend(paths.into_iter().map(|path| Candidate { tier, path }));
    }
    found
}

fn is_spec_kittys_copy(db: &dyn Db, path: &Path) -> bool {
    path.ends_with(SIDECAR_FILE) && document(db, db.file(path)).is_built_in()
}

pub fn built_in_path(key: &str) -> PathBuf {
    Path::new(STDLIB_ROOT)
        .join("missions")
        .join(key)
        .join(MISSION_FILE)
}

/// A warning for each copy of a built-in mission: those of one key, or all.
pub fn copy_warnings(db: &dyn Db, key: Option<&str>) -> Vec<Diagnostic> {
    let warning = |copy: &Document| {
        let key = &copy.key;
        Diagnostic::new(
            Code::BuiltInCopy,
            format!("kittyc runs its built-in `{key}`, and not this copy of Spec Kitty's"),
        )
        .at(copy.key_span.clone(), "")
        .help(format!(
            "to change the steps, start from `kittyc init --from {key}`"
        ))
        .detail("mission_key", key)
    };
    candidates(db)
        .copies
        .iter()
        .map(|path| document(db, db.file(path)))
        .filter(|copy| key.is_none_or(|key| copy.key == key))
        .map(warning)
        .collect()
}

pub fn manifest(db: &dyn Db, root: &Path, out: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let Some(source) = read(db, &root.join(MANIFEST_FILE), out) else {
        return vec![];
    };
    let manifest = yaml::read(&source, MANIFEST, Code::PackLoadFailed, out);
    let mut paths = Vec::new();
    for node in manifest
        .get("missions")
        .items()
        .iter()
        .map(|entry| entry.get("path"))
    {
        let Some(path) = node
            .text()
            .map(|path| preferred(db, &normalize(&root.join(path))))
        else {
            continue;
        };
        if exists(db, &path) {
            paths.push(path);
        } else {
            let absent = Diagnostic::new(
                Code::PackLoadFailed,
                format!("this pack has no file `{}`", node.string()),
            );
            let absent = absent
                .at(source.span(node.range.clone()), "")
                .detail("pack_root", root)
                .detail("failed_path", path);
            out.push(absent.help("correct the path, which starts at the pack's folder"));
        }
    }
    paths
}

/// Each candidate as far as it could be read.
fn documents(db: &dyn Db) -> impl Iterator<Item = (&Candidate, &Document)> {
    candidates(db)
        .all
        .iter()
        .map(|candidate| (candidate, document(db, db.file(&candidate.path))))
}

/// What is wrong with the packs, whichever mission is wanted.
pub fn pack_warnings(db: &dyn Db) -> Vec<Diagnostic> {
    let in_packs = candidates(db)
        .all
        .iter()
        .filter(|candidate| candidate.tier == PACK_TIER);
    let broken = in_packs.filter_map(|candidate| {
        let mistake = document(db, db.file(&candidate.path)).first_error()?;
        let warning = Diagnostic::new(Code::PackLoadFailed, "a mission of this pack is not valid")
            .at(mistake.span()?.clone(), &mistake.message)
            .help("correct it, or take the pack out of `mission_packs`");
        Some(
            warning
                .detail("failed_path", &candidate.path)
                .detail("parse_error", &mistake.message)
                .detail("tier", PACK_TIER),
        )
    });
    candidates(db)
        .diagnostics
        .iter()
        .cloned()
        .chain(broken)
        .collect()
}

/// The file that has this key. A broken file in the folder of that name is taken to have it.
pub fn find<'d>(db: &'d dyn Db, key: &str, out: &mut Vec<Diagnostic>) -> Option<&'d Candidate> {
    // A built-in mission's key is its folder's name, so the others need not be parsed.
    let plausible = candidates(db)
        .all
        .iter()
        .filter(|c| c.tier != BUILTIN_TIER || c.path.parent().is_some_and(|f| f.ends_with(key)));
    let has_key = |(_, file): &(_, &Document)| {
        file.key == key || (file.first_error().is_some() && folder_name(&file.source) == key)
    };
    let mut matches: Vec<_> = plausible
        .map(|c| (c, document(db, db.file(&c.path))))
        .filter(has_key)
        .collect();
    // Projects keep copies of the older dialects, which must not hide a mission that runs.
    if matches.iter().any(|(_, file)| file.has_steps) {
        matches.retain(|(_, file)| file.has_steps);
    }
    let Some(((selected, file), weaker)) = matches.split_first() else {
        out.push(unknown_key(db, key));
        return None;
    };
    let shadowed: Vec<_> = weaker
        .iter()
        .filter(|(c, file)| c.tier != BUILTIN_TIER && file.first_error().is_none())
        .collect();
    if !shadowed.is_empty() {
        let mut warning = Diagnostic::new(
            Code::KeyShadowed,
            format!("more than one mission has the key `{key}`"),
        )
        .at(
            file.key_span.clone(),
            format!("this one is used (tier `{}`)", selected.tier),
        )
        .help("if that is not meant, give one of them another key")
        .detail("mission_key", key)
        .detail("selected_path", &selected.path)
        .detail("selected_tier", selected.tier)
        .detail(
            "shadowed_paths",
            shadowed
                .iter()
                .map(|(candidate, _)| &candidate.path)
                .collect::<Vec<_>>(),
        );
        let label = |(c, file): &&(&Candidate, &Document)| Label {
            span: file.key_span.clone(),
            text: format!("hidden (tier `{}`)", c.tier),
        };
        warning.labels.extend(shadowed.iter().map(label));
        out.push(warning);
    }
    Some(selected)
}

fn is_written_as_path(name: &str) -> bool {
    name.contains('/') || name.starts_with('.') || name.ends_with(".yaml") || name.ends_with(".yml")
}

/// The mission file that a `uses` in the file `caller` names: by its key, or else by a path from that file.
pub fn called_by(db: &dyn Db, caller: &Path, name: &str) -> Option<PathBuf> {
    if !is_written_as_path(name)
        && let Some(found) = find(db, name, &mut vec![])
    {
        return Some(found.path.clone());
    }
    let path = normalize(&caller.parent()?.join(name));
    mission_in(db, &path).or_else(|| Some(preferred(db, &path)).filter(|file| exists(db, file)))
}

pub fn unknown_callee(db: &dyn Db, at: &Span, name: &str) -> Diagnostic {
    if is_written_as_path(name) {
        return Diagnostic::new(
            Code::FileUnreadable,
            format!("there is no mission at `{name}`"),
        )
        .at(at.clone(), "")
        .help("the path starts at the folder of this file");
    }
    let keys: BTreeSet<&str> = documents(db).map(|(_, file)| file.key.as_str()).collect();
    Diagnostic::new(Code::KeyUnknown, format!("no mission has the key `{name}`"))
        .at(at.clone(), "")
        .suggest(name, keys.iter().copied())
        .help(format!(
            "the keys are {}; a path starts with `./`",
            listed(&keys, "and")
        ))
}

pub fn keys(db: &dyn Db) -> BTreeSet<&str> {
    documents(db).map(|(_, file)| file.key.as_str()).collect()
}

fn unknown_key(db: &dyn Db, key: &str) -> Diagnostic {
    let keys = keys(db);
    let tiers: IndexSet<&str> = roots(db).into_iter().map(|(tier, _)| tier).collect();
    let mut unknown = Diagnostic::new(
        Code::KeyUnknown,
        format!("no mission has the key `{key}`, and there is no such file"),
    )
    .suggest(key, keys.iter().copied())
    .help(format!("the keys are {}", listed(&keys, "and")))
    .detail("mission_key", key)
    .detail("tiers_searched", tiers);
    for (_, file) in documents(db) {
        if let Some(mistake) = file.first_error().and_then(Diagnostic::span) {
            unknown = unknown.at(
                mistake.clone(),
                "this mission is not valid, so it may be the one",
            );
        } else if folder_name(&file.source) == key {
            unknown = unknown.at(
                file.key_span.clone(),
                format!("the mission in that folder has the key `{}`", file.key),
            );
        }
    }
    unknown
}

pub fn reserved(db: &dyn Db, file: &Document) -> Option<Diagnostic> {
    (file.has_steps && !file.source.is_builtin() && file.is_built_in()).then(|| {
        let tier = candidates(db)
            .all
            .iter()
            .find(|c| c.path == file.source.path())
            .map_or("explicit", |c| c.tier);
        Diagnostic::new(
            Code::KeyReserved,
            format!("the key `{}` belongs to a built-in mission", file.key),
        )
        .at(file.key_span.clone(), "")
        .help(format!(
            "choose another, such as `our-{0}`, and add `based_on: {0}`",
            file.key
        ))
        .detail("mission_key", &file.key)
        .detail("tier", tier)
        .detail("reserved_keys", BUILT_IN_KEYS)
    })
}

/// The `command-templates` folders that serve a mission, strongest first.
pub fn template_folders(db: &dyn Db, key: &str, based_on: Option<&str>) -> Vec<TemplateFolder> {
    let environment = db.environment();
    let kittify = environment.root.join(".kittify");
    let variable = |name| environment.variables.get(name).map(PathBuf::from);
    let home = variable("SPEC_KITTY_HOME").or_else(|| Some(variable("HOME")?.join(".kittify")));
    let keys = [Some(key), based_on];
    let for_keys = |root: &Path| -> Vec<PathBuf> {
        let keys = keys
            .iter()
            .flatten()
            .filter(|key| !key.contains('/') && **key != "..");
        keys.map(|key| root.join("missions").join(key)).collect()
    };
    let mut folders = for_keys(&kittify.join("overrides"));
    folders.extend([kittify.join("overrides"), kittify]);
    folders.extend(packs(db).org_roots.iter().flat_map(|root| for_keys(root)));
    if let Some(home) = home {
        folders.extend(for_keys(&home));
        folders.push(home);
    }
    let listed = |folder: PathBuf| {
        let folder = folder.join("command-templates");
        let names = db
            .folder(&folder)
            .entries(db)
            .iter()
            .map(|(name, _)| name.clone())
            .collect();
        TemplateFolder {
            path: folder,
            file_names: names,
        }
    };
    folders.into_iter().map(listed).collect()
}
