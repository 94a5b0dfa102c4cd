//! A project as the compiler sees it, and the one door through which it is checked.

pub(crate) mod agents;
mod database;
pub(crate) mod discovery;
pub(crate) mod doctrine;
pub(crate) mod doctrine_graph;
mod format;
pub(crate) mod glossaries;
mod ignored;
mod mission_files;
mod mission_policy;
pub(crate) mod package_paths;
mod program;
pub(crate) mod queries;
mod resources;
pub(crate) mod settings;
mod unused_agents;
pub(crate) mod work_packages;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use database::Db;
use database::read;
pub use database::{Environment, normalize};
pub use format::{format_mission, format_policy};
pub use program::{Frozen, Program};
use serde::{Deserialize, Serialize};

use self::database::{Database, exists, files_under, subfolders};
use self::discovery::MANIFEST_FILE;
use self::queries::POLICY_FOLDER;
use self::settings::{CHARTER_FILE, CONFIG_FILE, SETTINGS_FILE, Settings};
use self::work_packages::PackageFile;
use crate::mission::document::BUILT_IN_KEYS;
use crate::mission::shapes;
use crate::{Checked, Code, Diagnostic, Doctrine, Files, Glossary, Policy, Source, WorkPackage};

/// A mission as a user names it. Logs store this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// A file or its folder. A relative path starts at the project's root.
    Path(PathBuf),
    Key(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Mission,
    Policy,
    Settings,
    Manifest,
    Contract,
    Profile,
    WorkPackage,
    Glossary,
    Doctrine,
    Record,
}

impl FileKind {
    pub fn of(path: &Path) -> FileKind {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match () {
            () if name.ends_with(".kitty") => FileKind::Policy,
            () if [CONFIG_FILE, SETTINGS_FILE, CHARTER_FILE]
                .iter()
                .any(|file| path.ends_with(file)) =>
            {
                FileKind::Settings
            }
            () if glossaries::is_glossary(path) => FileKind::Glossary,
            () if name == "retrospective.yaml" => FileKind::Record,
            () if name.ends_with("graph.yaml")
                || [Doctrine::CALIBRATION_FILE, Doctrine::ADDED_FILE]
                    .iter()
                    .any(|file| path.ends_with(file)) =>
            {
                FileKind::Doctrine
            }
            () if name == MANIFEST_FILE => FileKind::Manifest,
            () if name.ends_with(doctrine::CONTRACTS.1) => FileKind::Contract,
            () if name.ends_with(doctrine::PROFILES.1) => FileKind::Profile,
            () if package_paths::id_of(path).is_some() => FileKind::WorkPackage,
            () => FileKind::Mission,
        }
    }
}

/// Proves a mission's invariants and holds it to the project's rules. Only the engine knows what a run can do, so
/// it supplies this.
pub type Prover = fn(&Program, &Settings) -> Vec<Diagnostic>;

pub struct Compiler {
    pub(crate) db: Database,
    prover: Option<Prover>,
}

impl Compiler {
    pub fn new(files: Arc<dyn Files>, environment: Environment) -> Compiler {
        Compiler {
            db: Database::new(files, environment, Default::default()),
            prover: None,
        }
    }

    #[doc(hidden)]
    pub fn with_prover(self, prover: Prover) -> Compiler {
        Compiler {
            prover: Some(prover),
            ..self
        }
    }

    /// What the prover has against a program. `compile` leaves that out, so that a test can play a run which breaks an invariant.
    #[doc(hidden)]
    pub fn prove(&self, program: &Program) -> Vec<Diagnostic> {
        let settings = &settings::settings(&self.db).0;
        let found = self
            .prover
            .map_or(vec![], |prover| prover(program, settings));
        let with_key =
            |diagnostic: Diagnostic| diagnostic.detail("mission_key", &program.mission.key);
        found.into_iter().map(with_key).collect()
    }

    pub fn root(&self) -> &Path {
        &self.db.environment().root
    }

    /// Reads again those of the files and folders seen so far that are chosen.
    pub fn refresh(&mut self, chosen: impl Fn(&Path) -> bool) {
        self.db.refresh(chosen);
    }

    pub fn source(&self, path: &Path) -> Checked<Arc<Source>> {
        let mut diagnostics = Vec::new();
        let source = read(&self.db, path, &mut diagnostics);
        if source.is_none() && diagnostics.is_empty() {
            diagnostics.push(no_file(path));
        }
        Checked::new(source, diagnostics)
    }

    pub fn policy(&self) -> Checked<Arc<Policy>> {
        let (policy, diagnostics) = queries::policy(&self.db).clone();
        Checked::new(Some(policy), diagnostics)
    }

    pub fn policy_files(&self, folder: Option<&Path>) -> Vec<PathBuf> {
        files_under(
            &self.db,
            folder.unwrap_or(&self.root().join(POLICY_FOLDER)),
            ".kitty",
            8,
        )
    }

    pub fn settings(&self) -> Checked<Arc<Settings>> {
        let (settings, diagnostics) = settings::settings(&self.db).clone();
        Checked::new(Some(settings), diagnostics)
    }

    pub fn glossary(&self) -> Checked<Arc<Glossary>> {
        let glossary = glossaries::glossary(&self.db);
        Checked::new(Some(glossary.clone()), glossary.diagnostics.clone())
    }

    pub fn doctrine(&self) -> Checked<Arc<Doctrine>> {
        doctrine_graph::doctrine(&self.db).clone()
    }

    /// Unlike the others, it has a value even with errors.
    pub fn work_packages(&self, mission_folder: &Path) -> Checked<Vec<WorkPackage>> {
        let Checked {
            value: files,
            diagnostics,
        } = self.package_files(mission_folder);
        let packages = files.into_iter().flatten().map(|file| file.package);
        Checked {
            value: Some(packages.collect()),
            diagnostics,
        }
    }

    /// Like `work_packages`, with the lanes that old files give.
    #[doc(hidden)]
    pub fn package_files(&self, mission_folder: &Path) -> Checked<Vec<PackageFile>> {
        work_packages::read_all(&self.db, mission_folder)
    }

    /// One package's file alone, with its dependencies as they are written. None if it has a mistake.
    #[doc(hidden)]
    pub fn package_file(&self, path: &Path) -> Option<PackageFile> {
        work_packages::read_one(&self.db, path)
    }

    /// Whether the `check` block of `kittyc.yaml` asks not to report this.
    #[doc(hidden)]
    pub fn is_ignored(&self, diagnostic: &Diagnostic) -> bool {
        settings::settings(&self.db)
            .0
            .ignored
            .covers(self.root(), diagnostic)
    }

    #[doc(hidden)]
    pub fn files_read(&self) -> Vec<PathBuf> {
        self.db.files_read()
    }

    fn settings_mistakes(&self) -> Vec<Diagnostic> {
        [
            self.settings().diagnostics,
            unused_agents::warnings(&self.db),
        ]
        .concat()
    }

    /// The mistakes in a mission file, what its proofs find, and its steps that ask for more than `max_access`.
    fn mission_mistakes(&self, path: &Path) -> Vec<Diagnostic> {
        let compiled = queries::mission(&self.db, self.db.file(path));
        let mut mistakes = self.mistakes_unless_run(path);
        if let Some(mission) = &compiled.mission {
            if !mistakes.iter().any(Diagnostic::is_error)
                && let Some(program) = program::link(&self.db, path, vec![]).value
            {
                mistakes.extend(self.prove(&program));
            }
            let max_access = settings::settings(&self.db).0.max_access;
            mistakes.extend(compiled.options.exceeding(mission, max_access));
        }
        mistakes
    }

    /// A mission that is called needs no retrospective, until it is run by itself.
    fn mistakes_unless_run(&self, path: &Path) -> Vec<Diagnostic> {
        let mut mistakes = queries::mission(&self.db, self.db.file(path))
            .diagnostics
            .clone();
        mistakes
            .retain(|mistake| mistake.code != Code::RetrospectiveMissing || !self.is_called(path));
        mistakes
    }

    /// The keys of the built-in missions and of the project's own, in alphabetical order.
    #[doc(hidden)]
    pub fn mission_keys(&self) -> Vec<String> {
        discovery::keys(&self.db)
            .into_iter()
            .map(str::to_owned)
            .collect()
    }

    /// The mission file that a target names.
    pub fn locate(&self, target: &Target, out: &mut Vec<Diagnostic>) -> Option<PathBuf> {
        let path = match target {
            Target::Key(key) => {
                let found = discovery::find(&self.db, key, out);
                out.extend(discovery::pack_warnings(&self.db));
                out.extend(discovery::copy_warnings(&self.db, Some(key)));
                found?.path.clone()
            }
            Target::Path(path) => {
                let path = normalize(&self.root().join(path));
                let file = discovery::mission_in(&self.db, &path)
                    .unwrap_or_else(|| discovery::preferred(&self.db, &path));
                if !exists(&self.db, &file) {
                    out.push(no_file(&path));
                    return None;
                }
                if discovery::candidates(&self.db).copies.contains(&file) {
                    let key = &queries::document(&self.db, self.db.file(&file)).key;
                    out.extend(discovery::copy_warnings(&self.db, Some(key)));
                    return Some(discovery::built_in_path(key));
                }
                file
            }
        };
        out.splice(
            0..0,
            discovery::reserved(&self.db, queries::document(&self.db, self.db.file(&path))),
        );
        Some(path)
    }

    pub fn compile(&self, target: &Target) -> Checked<Program> {
        self.link(target, |path| {
            queries::mission(&self.db, self.db.file(path))
                .diagnostics
                .clone()
        })
    }

    /// Like `compile`, but it also takes a mission that can only be called.
    #[doc(hidden)]
    pub fn compile_for_tests(&self, target: &Target) -> Checked<Program> {
        self.link(target, |path| self.mistakes_unless_run(path))
    }

    fn link(
        &self,
        target: &Target,
        mistakes_in: impl FnOnce(&Path) -> Vec<Diagnostic>,
    ) -> Checked<Program> {
        let mut diagnostics = self.settings_mistakes();
        let Some(path) = self.locate(target, &mut diagnostics) else {
            return Checked::new(None, diagnostics);
        };
        diagnostics.extend(mistakes_in(&path));
        program::link(&self.db, &path, diagnostics)
    }

    /// Whether the mission has keys that a run in format 1 ignores.
    #[doc(hidden)]
    pub fn has_flow_keys(&self, target: &Target) -> bool {
        let path = self.locate(target, &mut vec![]);
        path.is_some_and(|path| {
            let document = queries::document(&self.db, self.db.file(&path));
            shapes::has_flow_keys(&document.root)
        })
    }

    /// Everything that would stop this file from being used: its own mistakes, and those of what it needs.
    pub fn check(&self, target: &Target) -> Vec<Diagnostic> {
        let db = &self.db;
        let path = match target {
            Target::Path(path) if FileKind::of(path) != FileKind::Mission => {
                normalize(&self.root().join(path))
            }
            _ => return self.check_mission(target),
        };
        let Checked {
            value: Some(source),
            diagnostics: mut out,
        } = self.source(&path)
        else {
            return self.source(&path).diagnostics;
        };
        let above = |levels| path.ancestors().nth(levels).unwrap_or(&path);
        match FileKind::of(&path) {
            // What a policy declares, missions use.
            FileKind::Policy if self.policy_files(None).contains(&path) => {
                out.extend(self.policy().diagnostics);
                let of_expressions =
                    |diagnostic: &Diagnostic| diagnostic.code.name().starts_with("POLICY_");
                let in_missions = self
                    .missions()
                    .into_iter()
                    .flat_map(|path| &queries::mission(db, db.file(&path)).diagnostics);
                out.extend(
                    in_missions
                        .filter(|diagnostic| of_expressions(diagnostic))
                        .cloned(),
                );
            }
            FileKind::Policy => out.extend(self.policy_with(&path).1.iter().cloned()),
            FileKind::Settings => out.extend(
                self.settings_mistakes()
                    .into_iter()
                    .chain(discovery::pack_warnings(db)),
            ),
            FileKind::Manifest => drop(discovery::manifest(db, above(1), &mut out)),
            FileKind::Contract => out.extend(doctrine::check_contract(db, &source).1),
            FileKind::Profile => drop(doctrine::check_profile(&source, &mut out)),
            FileKind::WorkPackage => {
                let tasks = path.ancestors().find(|folder| folder.ends_with("tasks"));
                let mission_folder = tasks.and_then(Path::parent).unwrap_or(above(2));
                out.extend(self.work_packages(mission_folder).diagnostics);
            }
            FileKind::Glossary => out.extend(glossaries::check(&source)),
            FileKind::Doctrine => out.extend(self.doctrine().diagnostics),
            FileKind::Record => out.extend(crate::Record::parse(&source).diagnostics),
            FileKind::Mission => {}
        }
        out
    }

    /// The project's policy, or for a file that is no part of it, the standard library and that file.
    pub(crate) fn policy_with(&self, path: &Path) -> &(Arc<Policy>, Vec<Diagnostic>) {
        if path.starts_with(crate::STDLIB_ROOT)
            || self.policy_files(None).iter().any(|own| own == path)
        {
            queries::policy(&self.db)
        } else {
            queries::lone_policy(&self.db, self.db.file(path))
        }
    }

    /// The standard library with these files in place of the project's.
    pub fn policy_of(&self, paths: &[PathBuf]) -> Checked<Arc<Policy>> {
        let (policy, diagnostics) = queries::link(&self.db, paths);
        Checked::new(Some(policy), diagnostics)
    }

    fn check_mission(&self, target: &Target) -> Vec<Diagnostic> {
        let mut out = self.settings_mistakes();
        if let Some(path) = self.locate(target, &mut out) {
            let named = if let Target::Path(named) = target {
                Some(normalize(&self.root().join(named)))
            } else {
                None
            };
            // The file that was named is checked too, even where `mission-runtime.yaml` stands for it.
            let copies = &discovery::candidates(&self.db).copies;
            let named = named.filter(|named| {
                *named != path && exists(&self.db, named) && !copies.contains(named)
            });
            for file in named.iter().chain([&path]) {
                out.extend(self.mission_mistakes(file));
            }
            out.extend(self.policy().diagnostics);
        }
        out
    }

    /// What is wrong in the command templates that the project has for built-in missions.
    fn team_template_warnings(&self) -> Vec<Diagnostic> {
        let db = &self.db;
        let mut warnings = Vec::new();
        for key in BUILT_IN_KEYS {
            let folders = discovery::template_folders(db, key, None);
            if folders.iter().any(|folder| !folder.file_names.is_empty()) {
                let file = db.file(&discovery::built_in_path(key));
                let diagnostics = queries::mission(db, file).diagnostics.iter();
                warnings.extend(
                    diagnostics
                        .filter(|diagnostic| !diagnostic.is_error())
                        .cloned(),
                );
            }
        }
        warnings
    }

    /// It may report one mistake more than once.
    pub fn check_project(&self) -> Vec<Diagnostic> {
        let db = &self.db;
        let mut out = [
            self.settings_mistakes(),
            self.policy().diagnostics,
            discovery::pack_warnings(db),
            discovery::copy_warnings(db, None),
            self.team_template_warnings(),
        ]
        .concat();
        let mut keys = indexmap::IndexSet::new();
        for path in self.missions() {
            let document = queries::document(db, db.file(&path));
            out.extend(discovery::reserved(db, document));
            out.extend(self.mission_mistakes(&path));
            if !keys.insert(&document.key) {
                discovery::find(db, &document.key, &mut out);
            }
        }
        out.extend(
            doctrine::contracts(db)
                .diagnostics
                .iter()
                .cloned()
                .chain(self.doctrine().diagnostics),
        );
        for path in files_under(db, &self.root().join(glossaries::FOLDER), ".yaml", 0) {
            out.extend(self.check(&Target::Path(path)));
        }
        for folder in subfolders(db, &self.root().join("kitty-specs")) {
            out.extend(self.work_packages(&folder).diagnostics);
        }
        out
    }
}

fn no_file(path: &Path) -> Diagnostic {
    let absent = Diagnostic::new(
        Code::FileUnreadable,
        format!("there is no file `{}`", path.display()),
    );
    absent
        .help("name a file, a folder that holds a `mission.yaml`, or a mission's key")
        .detail("file", path)
}

/// The name and text of each file of the standard library.
pub fn stdlib_files() -> &'static [(&'static str, &'static str)] {
    kittyc_stdlib::FILES
}

#[cfg(test)]
mod tests;
