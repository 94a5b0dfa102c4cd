//! `produces`: a mission whose documents or work packages exist goes on from there.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kittyc_compiler::{
    Code, Diagnostic, Files, Product, Program, Verdict, find_package_paths, listed,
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

    /// Why a step that has `produces` is not needed: its own products are there, or those of a later
    /// step that builds on it.
    pub fn reason_to_skip(&mut self, step: usize) -> Result<Option<String>> {
        let program = self.program;
        if program.options.steps[step].produces.is_empty() {
            return Ok(None);
        }
        let mut builds_on_it = vec![false; program.mission.steps.len()];
        for &later in &program.mission.order {
            builds_on_it[later] = later == step
                || program.mission.steps[later]
                    .depends_on
                    .iter()
                    .any(|needed| builds_on_it[*needed]);
            let products = &program.options.steps[later].produces;
            if builds_on_it[later] && !products.is_empty() && self.missing(products)?.is_empty() {
                let reason = match products.as_slice() {
                    [Product::WorkPackages] => "the work packages are already written".to_owned(),
                    [only] => format!("`{}` is already written", name(only)),
                    several => format!(
                        "{} are already written",
                        listed(several.iter().map(name), "and")
                    ),
                };
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    /// The step that a new run would start with.
    pub fn first_needed_step(&mut self) -> Result<Option<usize>> {
        let mission = &self.program.mission;
        let mut has_skipped = false;
        for &step in &mission.order {
            // A sign-off between two skipped steps is not known to be wanted.
            let is_optional_audit =
                mission.steps[step].is_audit && mission.steps[step].when.is_some();
            if self.reason_to_skip(step)?.is_some() {
                has_skipped = true;
            } else if !(has_skipped && is_optional_audit) {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    fn missing<'p>(&mut self, products: &'p [Product]) -> Result<Vec<&'p Product>> {
        let mut missing = Vec::new();
        for product in products {
            let is_there = match product {
                Product::Document(name) => self.is_written(name)?,
                Product::WorkPackages => {
                    let list = |folder: &Path| Disk.list(folder).unwrap_or_default();
                    !find_package_paths(&list, &self.folder).is_empty()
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
            return Ok(!Disk.list(&path).or_fail("read", &path)?.is_empty());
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
        let home = self
            .project
            .variable("HOME")
            .map(|home| Path::new(home).join(".kittify"));
        let roots = [kittify.join("overrides"), kittify].into_iter().chain(home);
        roots
            .flat_map(|root| [root.join("missions").join(key), root])
            .filter_map(|folder| {
                read_text(&folder.join(format!("templates/{stem}-template.{ending}"))).ok()
            })
            .any(|template| template.split_whitespace().eq(text.split_whitespace()))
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
    static COMMENT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("(?s)<!--.*?-->").ok());
    // Words in square brackets, unless they are a link.
    static PLACEHOLDER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\[[^\[\]]{3,}\]($|[^(\[:])").ok());
    let text = COMMENT
        .as_ref()
        .map_or(document.into(), |comment| comment.replace_all(document, ""));
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let has_placeholder = |line: &&&str| {
        PLACEHOLDER
            .as_ref()
            .is_some_and(|placeholder| placeholder.is_match(line))
    };
    let title = lines.iter().find_map(|line| line.strip_prefix("# "));
    DocumentFacts {
        title: encoding::excerpt(title.unwrap_or_default()),
        lines: lines.len() as i64,
        placeholder_lines: lines.iter().filter(has_placeholder).count() as i64,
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
        let reason = products.reason_to_skip(task.step)?;
        events.extend(
            products
                .verdicts
                .into_iter()
                .map(|verdict| Event::decided(Some(&task.id), verdict)),
        );
        Ok(reason)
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
