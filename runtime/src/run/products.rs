//! `produces`: a mission whose documents or work packages exist goes on from there.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kittyc_compiler::{
    Code, Diagnostic, Fact, Files, Mission, Product, Program, Verdict, find_package_paths, listed,
};
use regex::Regex;

use super::Driver;
use super::attempt::Attempt;
use super::event::Event;
use super::plan::Task;
use crate::decisions::{self, DocumentFacts};
use crate::error::OrFail;
use crate::{Disk, MissionFolder, Project, Result, encoding};

/// Looks at what a mission's folder already holds.
pub struct Products<'a> {
    project: &'a Project,
    program: &'a Program,
    folder: PathBuf,
    /// The decisions that were made on the way.
    verdicts: Vec<Verdict>,
}

impl<'a> Products<'a> {
    pub fn new(project: &'a Project, program: &'a Program, folder: &MissionFolder) -> Products<'a> {
        Products {
            project,
            program,
            folder: folder.documents(project),
            verdicts: vec![],
        }
    }

    /// The step that a new run would start with, as far as the folder alone can tell.
    pub fn first_needed_step(&mut self) -> Result<Option<usize>> {
        let mission = &self.program.mission;
        let mut has_skipped = false;
        for &step in &mission.order {
            if !self.finished_from(step)?.is_empty() {
                has_skipped = true;
                continue;
            }
            // A sign-off that follows a skipped step is not known to be wanted.
            let is_optional_audit =
                mission.steps[step].is_audit && mission.steps[step].when.is_some();
            if has_skipped && is_optional_audit {
                continue;
            }
            return Ok(Some(step));
        }
        Ok(None)
    }

    /// Of a step that has `produces` and the steps that depend on it, those whose products are all there.
    fn finished_from(&mut self, step: usize) -> Result<Vec<usize>> {
        let options = &self.program.options;
        let mut finished = Vec::new();
        if options.steps[step].produces.is_empty() {
            return Ok(finished);
        }
        for later in with_dependents(&self.program.mission, step) {
            let products = &options.steps[later].produces;
            if !products.is_empty() && self.missing(products)?.is_empty() {
                finished.push(later);
            }
        }
        Ok(finished)
    }

    fn missing<'p>(&mut self, products: &'p [Product]) -> Result<Vec<&'p Product>> {
        let mut missing = Vec::new();
        for product in products {
            let is_there = match product {
                Product::Document(name) => self.is_written(name)?,
                Product::WorkPackages => {
                    let list = |folder: &Path| Disk.list(folder).unwrap_or_default();
                    let has_text =
                        |path: &Path| read_text(path).is_ok_and(|text| !text.trim().is_empty());
                    find_package_paths(&list, &self.folder)
                        .iter()
                        .any(|package| has_text(&package.path))
                }
            };
            if !is_there {
                missing.push(product);
            }
        }
        Ok(missing)
    }

    fn is_written(&mut self, name: &str) -> Result<bool> {
        let path = self.folder.join(name);
        if path.is_dir() {
            let entries = Disk.list(&path).or_fail("read", &path)?;
            return Ok(entries.iter().any(|(name, _)| !name.starts_with('.')));
        }
        if !path.exists() {
            return Ok(false);
        }
        let text = read_text(&path).or_fail("read", &path)?;
        let facts = facts_of(&text, self.is_copy_of_template(name, &text));
        let decided = decisions::decide(&self.program.policy, self.project, &facts)?;
        self.verdicts.push(decided.verdict);
        Ok(decided.value)
    }

    /// Spec Kitty starts `spec.md` as a copy of `spec-template.md`, which a team may have rewritten.
    fn is_copy_of_template(&self, name: &str, text: &str) -> bool {
        let Some((stem, ending)) = name.rsplit_once('.') else {
            return false;
        };
        let key = self
            .program
            .options
            .based_on
            .as_ref()
            .unwrap_or(&self.program.mission.key);
        let kittify = self.project.root.join(".kittify");
        let in_home = || Some(Path::new(self.project.variable("HOME")?).join(".kittify"));
        let home = self
            .project
            .variable("SPEC_KITTY_HOME")
            .map(PathBuf::from)
            .or_else(in_home);
        let roots = [kittify.join("overrides"), kittify].into_iter().chain(home);
        roots
            .flat_map(|root| [root.join("missions").join(key), root])
            .filter_map(|folder| {
                read_text(&folder.join(format!("templates/{stem}-template.{ending}"))).ok()
            })
            .any(|template| template.split_whitespace().eq(text.split_whitespace()))
    }
}

/// A step and all that depend on it, in order.
fn with_dependents(mission: &Mission, step: usize) -> Vec<usize> {
    let mut found = vec![step];
    for &later in &mission.order {
        if mission.steps[later]
            .depends_on
            .iter()
            .any(|needed| found.contains(needed))
        {
            found.push(later);
        }
    }
    found
}

fn already_written(products: &[Product]) -> String {
    match products {
        [Product::WorkPackages] => "the work packages are already written".to_owned(),
        [only] => format!("`{}` is already written", name(only)),
        several => format!(
            "{} are already written",
            listed(several.iter().map(name), "and")
        ),
    }
}

fn name(product: &Product) -> &str {
    match product {
        Product::Document(name) => name,
        Product::WorkPackages => "work_packages",
    }
}

fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&Disk.read(path)?).replace('\u{feff}', ""))
}

fn facts_of(document: &str, is_copy_of_template: bool) -> DocumentFacts {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?s)<!--.*?-->").expect("the pattern is valid"));
    // Words in square brackets, unless they are a link.
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[[^\[\]]{3,}\]($|[^(\[:])").expect("the pattern is valid"));
    let text = COMMENT.replace_all(document, "");
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let title = lines.iter().find_map(|line| line.strip_prefix("# "));
    DocumentFacts {
        title: encoding::excerpt(title.unwrap_or_default()),
        lines: lines.len() as i64,
        placeholder_lines: lines
            .iter()
            .filter(|line| PLACEHOLDER.is_match(line))
            .count() as i64,
        is_copy_of_template,
    }
}

impl Driver<'_> {
    fn products(&self) -> Products<'_> {
        Products::new(self.context.project, &self.program, &self.folder)
    }

    /// Only what was there before the step first started counts. A step that is tried again, sent
    /// back or rerun is done whatever the folder holds.
    pub(super) fn reason_to_keep_products(
        &self,
        task: &Task,
        events: &mut Vec<Event>,
    ) -> Result<Option<String>> {
        if self.program.options.steps[task.step].produces.is_empty()
            || self.with_run(|run| {
                run.step(&task.id).attempts > 0 || run.step(&task.id).is_wanted_again
            })?
        {
            return Ok(None);
        }
        let mut products = self.products();
        let mut finished = products.finished_from(task.step)?;
        events.extend(
            products
                .verdicts
                .into_iter()
                .map(|verdict| Event::decided(Some(&task.id), verdict)),
        );

        // Once an agent has been at work, a later step's document may be only a draft of its own.
        let steps = &self.program.mission.steps;
        let mut producers = steps
            .iter()
            .zip(&self.program.options.steps)
            .filter(|(_, options)| !options.produces.is_empty());
        let has_work_begun =
            self.with_run(|run| producers.any(|(step, _)| run.step(&step.id).attempts > 0))?;
        if has_work_begun {
            finished.retain(|step| *step == task.step);
        }
        let finished = finished
            .into_iter()
            .find(|step| !self.breaks_ensures(*step));
        Ok(finished.map(|step| already_written(&self.program.options.steps[step].produces)))
    }

    /// Whether what is in the folder fails a check of the step. A check that cannot be evaluated yet
    /// is left to report its error when it is due.
    fn breaks_ensures(&self, step: usize) -> bool {
        let declared = &self.program.mission.steps[step];
        let task = Task {
            id: declared.id.clone(),
            step,
            item: None,
        };
        let mut about_folder = declared
            .ensures
            .iter()
            .filter(|ensures| ensures.facts().all(|fact| *fact != Fact::OwnOutput));
        about_folder.any(|ensures| {
            self.evaluate(&task, ensures, "", &mut vec![])
                .is_ok_and(|held| held == false)
        })
    }

    /// Keeps each document that the attempt is about to write over, in case a person had begun it.
    pub(super) fn back_up_products(&self, attempt: &Attempt) -> Result<()> {
        for product in &self.program.options.steps[attempt.task.step].produces {
            let document = self
                .folder
                .documents(self.context.project)
                .join(name(product));
            if document.is_file() {
                let copy = attempt
                    .folder
                    .join(format!("earlier-{}", encoding::safe_name(name(product))));
                std::fs::copy(&document, &copy).or_fail("write", &copy)?;
            }
        }
        Ok(())
    }

    pub(super) fn warn_of_missing_products(&self, task: &Task) -> Result<()> {
        let promised = &self.program.options.steps[task.step].produces;
        if promised.is_empty() {
            return Ok(());
        }
        let missing = self.products().missing(promised)?;
        if !missing.is_empty() {
            let message = format!(
                "the step `{}` is done, but has not written {}",
                task.id,
                listed(missing.into_iter().map(name), "or")
            );
            let help = format!(
                "while the run is unfinished, `kittyc resume --mission {} --rerun {}` does it again",
                self.folder.slug,
                crate::quoted(&task.id)
            );
            self.context.warn(
                &Diagnostic::new(Code::StepLeftNothing, message)
                    .help(help)
                    .detail("step_id", &task.id),
            );
        }
        Ok(())
    }
}
