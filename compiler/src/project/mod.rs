//! A project as the compiler sees it, and the one door through which it is checked.

pub(crate) mod agents;
mod check;
mod database;
pub(crate) mod discovery;
pub(crate) mod doctrine;
pub(crate) mod doctrine_graph;
mod file_kind;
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
pub use database::{Environment, locked, normalize};
pub(crate) use file_kind::FileKind;
pub use format::{format_mission, format_policy};
pub use program::{Frozen, Program};
use serde::{Deserialize, Serialize};

use self::database::{Database, exists, files_under};
use self::queries::POLICY_FOLDER;
use self::settings::Settings;
use self::work_packages::PackageFile;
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

    /// Whether that block leaves out this file or folder.
    #[doc(hidden)]
    pub fn is_path_ignored(&self, path: &Path) -> bool {
        let ignored = &settings::settings(&self.db).0.ignored;
        ignored.covers_path(self.root(), path)
    }

    #[doc(hidden)]
    pub fn files_read(&self) -> Vec<PathBuf> {
        self.db.files_read()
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
