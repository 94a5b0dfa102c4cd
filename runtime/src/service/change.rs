//! A mission that was edited during its run: noticing that, and choosing the text to go on with.

use kittyc_compiler::{Code, Diagnostic, Program};
use kittyc_engine::{Run, accepted_inputs};

use super::driver::Caller;
use super::resume::Resume;
use crate::context::prove;
use crate::encoding::quoted;
use crate::error::checked;
use crate::history::frozen_program;
use crate::notice::Remark;
use crate::{Error, Notice, Project, Result};

pub enum Chosen {
    /// What the run has.
    Frozen(Program),
    Edited(Program),
}

/// `named` is the mission as it is now, if the caller has compiled it.
pub fn choose_program(
    caller: &Caller,
    slug: &str,
    run: &Run,
    resume: &Resume,
    named: Option<Program>,
) -> Result<Chosen> {
    let project = caller.project;
    let frozen = || frozen_program(project, run).map(Chosen::Frozen);
    // An edit must not keep a canceled run from its end.
    if run.ending.is_some() || (run.cancellation.is_some() && !resume.accept_changes) {
        return frozen();
    }
    let present = match named {
        Some(program) => Ok(program),
        None => checked(project.compiler().compile(&run.target)),
    };
    let edit = match present {
        Ok(present) if present.frozen == *run.source => return Ok(Chosen::Frozen(present)),
        _ if !resume.accept_changes && has_only_gained_keys(project, run) => return frozen(),
        Ok(present) => {
            let earlier = frozen_program(project, run).ok();
            if !resume.accept_changes
                && let Some(earlier) = &earlier
                && present.is_upgrade_of(earlier)
            {
                caller
                    .observer
                    .remark(&Remark::KeepsEarlierBuiltIn { key: &run.key });
                return Ok(Chosen::Frozen(earlier.clone().with_access_of(&present)));
            }
            let edit = Edit::between(earlier.as_ref(), &present, run);
            if edit.changes.is_empty() {
                return frozen();
            }
            if resume.accept_changes {
                check_fit(&present, run)?;
                prove(caller.observer, &project.compiler(), &present)?;
                return Ok(Chosen::Edited(present));
            }
            edit
        }
        Err(error) if resume.accept_changes => return Err(error),
        Err(error) if error.0.iter().any(is_about_missing_file) => return frozen(),
        Err(error) => Edit::with_errors(error),
    };
    if !resume.ignore_changes {
        return Err(edit.refusal(slug));
    }
    let outdated = edit
        .diagnostic(Code::RunOutdated)
        .note("the run goes on with the text that it has")
        .help(edit.how_to_accept(slug));
    caller.observer.notice(Notice::Warning(&outdated));
    frozen()
}

/// Whether a plain `resume` would refuse to go on, since the mission's files have changed.
pub fn is_edited(project: &Project, slug: &str, run: &Run) -> bool {
    if run.ending.is_some() {
        return false;
    }
    let chosen = choose_program(
        &Caller::onlooker(project),
        slug,
        run,
        &Resume::default(),
        None,
    );
    chosen.is_err_and(|error| error.is(Code::RunChanged))
}

/// Whether the run began in format 1, with keys of its own that kittyc has given a meaning since. None of its files
/// has been edited, so it goes on as it began.
fn has_only_gained_keys(project: &Project, run: &Run) -> bool {
    let compiler = project.compiler();
    let is_unedited = |(name, stored): (&String, &String)| {
        let present = compiler.source(&project.root.join(name)).value;
        present.is_none_or(|present| present.text() == stored)
    };
    !run.source.needs_format_2()
        && compiler.has_flow_keys(&run.target)
        && run.source.files.iter().all(is_unedited)
}

/// A run needs no mission file, so one that has been deleted is no change.
fn is_about_missing_file(diagnostic: &Diagnostic) -> bool {
    diagnostic.code == Code::KeyUnknown
        || (diagnostic.code == Code::FileUnreadable && diagnostic.labels.is_empty())
}

/// How today's mission differs from the run's.
struct Edit {
    changes: Vec<String>,
    /// Today's key, if it is another.
    new_key: Option<String>,
    /// What keeps today's text from compiling.
    errors: Vec<Diagnostic>,
}

impl Edit {
    fn between(earlier: Option<&Program>, present: &Program, run: &Run) -> Edit {
        let mut changes = match earlier {
            Some(earlier) => present.changes_since(earlier),
            None => vec!["the old text no longer compiles".to_owned()],
        };
        let mut new_key = None;
        if present.mission.key != run.key {
            changes.push(format!("the key is now `{}`", present.mission.key));
            new_key = Some(present.mission.key.clone());
        }
        Edit {
            changes,
            new_key,
            errors: vec![],
        }
    }

    fn with_errors(error: Error) -> Edit {
        Edit {
            changes: vec!["it now has errors".to_owned()],
            new_key: None,
            errors: error.0.into_iter().filter(Diagnostic::is_error).collect(),
        }
    }

    fn diagnostic(&self, code: Code) -> Diagnostic {
        const MOST_SHOWN: usize = 8;
        let shown = self.changes[..self.changes.len().min(MOST_SHOWN)].join(", ");
        Diagnostic::new(
            code,
            format!("the mission has changed since this run started: {shown}"),
        )
        .detail("changes", &self.changes)
    }

    fn how_to_accept(&self, slug: &str) -> String {
        let command = match &self.new_key {
            Some(key) => format!("run {}", quoted(key)),
            None => "resume".to_owned(),
        };
        format!(
            "`kittyc {command} --mission {slug} --accept-changes` adopts the new text and keeps the finished steps"
        )
    }

    fn refusal(self, slug: &str) -> Error {
        let help = format!(
            "{}\n`--ignore-changes` goes on with the old text",
            self.how_to_accept(slug)
        );
        let mut diagnostics = vec![self.diagnostic(Code::RunChanged).help(help)];
        diagnostics.extend(self.errors);
        Error(diagnostics)
    }
}

/// Refuses an edited mission that cannot go on from what the run has done.
fn check_fit(edited: &Program, run: &Run) -> Result<()> {
    let mission = &edited.mission;
    if !edited.can_take_over(&run.key) {
        let message = format!("the key is now `{}`, which is another mission", mission.key);
        return Err(Error::new(Code::SlugTaken, message, "start a new run"));
    }
    let inner_tasks = run
        .all_tasks()
        .into_iter()
        .filter(|id| run.task(id).parent.is_some());
    for item_task in inner_tasks {
        if edited
            .options
            .steps
            .iter()
            .any(|step| step.parent.is_none() && step.full_id == item_task.as_str())
        {
            let message =
                format!("this run already uses `{item_task}` as the name of a task in another");
            return Err(Error::new(
                Code::DuplicateId,
                message,
                "give the new step another id",
            ));
        }
    }
    let mut given: Vec<_> = run.inputs.clone().into_iter().collect();
    given.retain(|(name, _)| mission.input(name).is_some());
    accepted_inputs(edited, &given)?;
    Ok(())
}
