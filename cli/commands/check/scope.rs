//! What one `check` covers.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kittyc_compiler::{Code, Compiler, Diagnostic, Target, counted};
use kittyc_runtime::retrospective::all_records;
use kittyc_runtime::{MissionFolder, Project, Result, check_log};

use super::fix::Drafts;
use crate::console::Console;
use crate::target;

pub struct Scope {
    /// Each project with what to check in it. `None` means all of it.
    parts: Vec<(Project, Option<Target>)>,
    reports_ignored: bool,
}

#[derive(Clone, Default)]
pub struct Findings {
    pub diagnostics: Vec<Diagnostic>,
    pub files: usize,
    /// How many the `check` block of `kittyc.yaml` left out.
    pub ignored: usize,
}

/// Checks the parts of one project.
struct Checker<'a> {
    project: &'a Project,
    compiler: Compiler,
    logs: BTreeSet<PathBuf>,
}

impl Scope {
    pub fn resolve(
        console: &Console,
        arguments: &[String],
        reports_ignored: bool,
    ) -> Result<Scope> {
        let mut parts = Vec::new();
        if arguments.is_empty() {
            parts.push((console.project(Path::new("."))?, None));
        }
        for argument in arguments {
            let (mut project, mut target) = target::resolve(console, argument)?;
            // A bare name is a folder if no mission has it as its key.
            if matches!(target, Target::Key(_))
                && Path::new(argument).is_dir()
                && project.compiler().locate(&target, &mut vec![]).is_none()
            {
                (project, target) = target::resolve(console, &format!("{argument}/"))?;
            }
            parts.push((project, Some(target)));
        }
        Ok(Scope {
            parts,
            reports_ignored,
        })
    }

    pub fn add_projects_below(&mut self, outer: &Project) -> Result<()> {
        let compiler = outer.compiler();
        for root in outer.roots_below() {
            if self.reports_ignored || !compiler.is_path_ignored(&root) {
                self.parts.push((Project::find(&root)?, None));
            }
        }
        Ok(())
    }

    /// Whether kittyc, and not the user, has chosen some of the files.
    pub fn has_folder(&self) -> bool {
        self.parts.iter().any(|(project, target)| match target {
            None => true,
            Some(Target::Path(path)) => project.root.join(path).is_dir(),
            Some(Target::Key(_)) => false,
        })
    }

    pub fn roots(&self) -> BTreeSet<&Path> {
        self.parts
            .iter()
            .map(|(project, _)| project.root.as_path())
            .collect()
    }

    /// Checks the files as they would be with these drafts saved.
    pub fn check(&self, drafts: &Drafts) -> Findings {
        let files = Arc::new(drafts.clone());
        let mut checkers = BTreeMap::new();
        let mut seen = HashSet::new();
        let mut findings = Findings::default();
        for (project, target) in &self.parts {
            let checker = checkers.entry(&project.root).or_insert_with(|| Checker {
                project,
                compiler: project.compiler_of(files.clone()),
                logs: BTreeSet::new(),
            });
            for diagnostic in checker.check(target.as_ref()) {
                let place = (
                    diagnostic.file().map(Path::to_owned),
                    diagnostic.span().map(|span| span.range.clone()),
                );
                if !seen.insert((diagnostic.code, diagnostic.message.clone(), place)) {
                    continue;
                }
                if !self.reports_ignored && checker.compiler.is_ignored(&diagnostic) {
                    findings.ignored += 1;
                } else {
                    findings.diagnostics.push(diagnostic);
                }
            }
        }
        findings.files = checkers
            .values()
            .map(|checker| checker.compiler.files_read().len() + checker.logs.len())
            .sum();
        findings
    }
}

impl Checker<'_> {
    fn check(&mut self, target: Option<&Target>) -> Vec<Diagnostic> {
        let (target, path) = match target {
            None => return self.whole(),
            Some(key @ Target::Key(_)) => return self.compiler.check(key),
            Some(target @ Target::Path(path)) => (target, self.project.root.join(path)),
        };
        if path.is_file() && path.extension().is_some_and(|ending| ending == "jsonl") {
            self.log(path)
        } else if path == self.project.root {
            [self.whole(), self.undiscovered_missions()].concat()
        } else if path.is_dir() && self.compiler.locate(target, &mut vec![]).is_none() {
            self.under(&path)
        } else {
            self.compiler.check(target)
        }
    }

    fn log(&mut self, path: PathBuf) -> Vec<Diagnostic> {
        let diagnostics = check_log(self.project, &path);
        if path.exists() {
            self.logs.insert(path);
        }
        diagnostics
    }

    fn whole(&mut self) -> Vec<Diagnostic> {
        let mut diagnostics = self.compiler.check_project();
        for folder in MissionFolder::all(self.project) {
            diagnostics.extend(self.log(folder.log()));
        }
        // A word of an author's own makes no record invalid, and is reported only if its file is named.
        for record in all_records(self.project) {
            let found = self.compiler.check(&Target::Path(record));
            diagnostics.extend(found.into_iter().filter(Diagnostic::is_error));
        }
        diagnostics
    }

    /// The project's mistakes in that folder, and those of the missions in it that no tier reaches.
    fn under(&mut self, folder: &Path) -> Vec<Diagnostic> {
        let mut diagnostics = self.whole();
        diagnostics.retain(|diagnostic| {
            diagnostic
                .file()
                .is_some_and(|file| file.starts_with(folder))
        });
        for path in self.compiler.missions_under(folder) {
            diagnostics.extend(self.compiler.check(&Target::Path(path)));
        }
        diagnostics
    }

    /// A warning for each broken mission that no tier reaches. It is no error, since such a file
    /// may be a test's fixture or another tool's.
    fn undiscovered_missions(&self) -> Vec<Diagnostic> {
        let discovered = self.compiler.missions();
        let mut warnings = Vec::new();
        for path in self.compiler.missions_under(&self.project.root) {
            if discovered.contains(&path) {
                continue;
            }
            let mut errors = self.compiler.check(&Target::Path(path.clone()));
            errors.retain(|diagnostic| diagnostic.is_error() && diagnostic.file() == Some(&path));
            let Some((first, span)) = errors
                .first()
                .and_then(|first| Some((first, first.span()?)))
            else {
                continue;
            };
            let name = self.project.relative(&path);
            let message = format!(
                "`{name}` has {}, and is outside the folders where kittyc looks for missions",
                counted(errors.len(), "error")
            );
            let warning = Diagnostic::new(Code::NotDiscovered, message)
                .at(span.clone(), &first.message)
                .help(format!(
                    "`kittyc check {}` reports them",
                    kittyc_runtime::quoted(&name)
                ));
            warnings.push(warning);
        }
        warnings
    }
}
