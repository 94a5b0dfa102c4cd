//! What `check` reports for a file, a mission or a whole project.

use std::path::Path;

use super::database::{Db, exists, files_under, subfolders};
use super::{
    Compiler, FileKind, Target, discovery, doctrine, glossaries, normalize, program, queries,
    settings, unused_agents,
};
use crate::mission::document::BUILT_IN_KEYS;
use crate::{Checked, Code, Diagnostic};

impl Compiler {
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

    pub(super) fn settings_mistakes(&self) -> Vec<Diagnostic> {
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
    pub(super) fn mistakes_unless_run(&self, path: &Path) -> Vec<Diagnostic> {
        let mut mistakes = queries::mission(&self.db, self.db.file(path))
            .diagnostics
            .clone();
        mistakes
            .retain(|mistake| mistake.code != Code::RetrospectiveMissing || !self.is_called(path));
        mistakes
    }
}
