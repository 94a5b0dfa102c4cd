//! A mission that was edited during its run: noticing that, and adopting the new text.

use std::sync::Arc;

use kittyc_compiler::{Checked, Code, Diagnostic, Program, Target};

use super::driver::frozen_program;
use super::event::{Actor, Event, Successor};
use super::plan::Planner;
use super::start::{accepted_inputs, stdlib_hash, step_ids};
use super::state::Run;
use super::{Driver, Resume};
use crate::log::Journal;
use crate::parallel::locked;
use crate::{Error, Notice, Observer, Project, Result};

pub enum Chosen {
    /// What the run has.
    Frozen(Program),
    Edited(Program),
}

/// `present` is the mission as it is now, if the caller has compiled it.
pub fn choose_program(
    project: &Project,
    observer: &dyn Observer,
    journal: &Journal,
    resume: &Resume,
    present: Option<Program>,
) -> Result<Chosen> {
    let run = journal.started()?;
    let frozen = || frozen_program(project, run).map(Chosen::Frozen);
    if run.ending.is_some() {
        return frozen();
    }
    let present = present.map_or_else(
        || project.compiler().compile(&run.target),
        |present| Checked {
            value: Some(present),
            diagnostics: vec![],
        },
    );
    if !resume.accept_changes
        && let Some(old) = earlier_built_in(project, run, present.value.as_ref())
    {
        let remark = format!(
            "this run goes on with the `{}` of the kittyc that started it; `--accept-changes` adopts today's",
            run.key
        );
        observer.notice(Notice::Remark(&remark));
        return Ok(Chosen::Frozen(old));
    }
    let is_gone = |d: &Diagnostic| {
        d.code == Code::KeyUnknown || (d.code == Code::FileUnreadable && d.labels.is_empty())
    };
    let mut changes = match &present.value {
        Some(present) if present.frozen == *run.source => {
            return Ok(Chosen::Frozen(present.clone()));
        }
        None if resume.accept_changes => return Err(Error(present.diagnostics)),
        None if present.diagnostics.iter().any(is_gone) => return frozen(),
        None => vec!["it now has errors".to_owned()],
        Some(present) => frozen_program(project, run).map_or_else(
            |_| vec!["the old text no longer compiles".to_owned()],
            |old| present.changes_since(&old),
        ),
    };
    let successor = present
        .value
        .as_ref()
        .map(|present| &present.mission.key)
        .filter(|key| **key != run.key);
    changes.extend(successor.map(|key| format!("the key is now `{key}`")));
    let command = successor.map_or("resume".to_owned(), |key| {
        format!("run {}", crate::quoted(key))
    });
    let changed = |code| {
        let shown = changes
            .iter()
            .take(8)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        Diagnostic::new(
            code,
            format!("the mission has changed since this run started: {shown}"),
        )
        .detail("changes", &changes)
    };
    let slug = &journal.folder.slug;
    let accept = format!(
        "`kittyc {command} --mission {slug} --accept-changes` adopts the new text and keeps the finished steps"
    );
    match present.value {
        _ if changes.is_empty() => frozen(),
        Some(present) if resume.accept_changes => {
            check_fit(&present, run).map(|()| Chosen::Edited(present))
        }
        _ if resume.ignore_changes => {
            let outdated =
                changed(Code::RunOutdated).note("the run goes on with the text that it has");
            observer.notice(Notice::Warning(&outdated.help(accept)));
            frozen()
        }
        _ => {
            let refusal = changed(Code::RunChanged).help(format!(
                "{accept}\n`--ignore-changes` goes on with the old text"
            ));
            Err(Error(
                [refusal]
                    .into_iter()
                    .chain(present.diagnostics.into_iter().filter(Diagnostic::is_error))
                    .collect(),
            ))
        }
    }
}

/// The run's own program, if it is an earlier version of today's built-in mission.
fn earlier_built_in(project: &Project, run: &Run, present: Option<&Program>) -> Option<Program> {
    let present = present?;
    if present.frozen == *run.source {
        return None;
    }
    let old = frozen_program(project, run).ok()?;
    present
        .is_upgrade_of(&old)
        .then(|| old.with_access_of(present))
}

fn check_fit(edited: &Program, run: &Run) -> Result<()> {
    let mission = &edited.mission;
    if !edited.can_take_over(&run.key) {
        let message = format!("the key is now `{}`, which is another mission", mission.key);
        return Err(Error::new(Code::SlugTaken, message, "start a new run"));
    }
    let given: Vec<_> = run
        .inputs
        .clone()
        .into_iter()
        .filter(|(name, _)| mission.input(name).is_some())
        .collect();
    accepted_inputs(mission, &given).map(drop)
}

impl Driver<'_> {
    /// First it ends the attempts that the edit has outdated: a hand-out with the old prompt, or what a crash left of
    /// a step that is gone.
    pub(super) fn adopt_program(&self, target: Option<&Target>) -> Result<()> {
        let (project, mission) = (self.context.project, &self.program.mission);
        let (old, planner, active) = self.with_run(|run| {
            (
                frozen_program(project, run).ok(),
                Planner::new(mission, run),
                run.active.clone(),
            )
        })?;
        for issued in active.values() {
            let is_outdated = planner.task(&issued.step_id).is_none_or(|task| {
                issued.handed_out
                    && old
                        .as_ref()
                        .is_none_or(|old| self.program.step_differs(old, &self.step(task).id))
            });
            if is_outdated {
                self.stop_remains(issued);
                self.give_up(issued)?;
            }
        }
        let (source, steps) = (Arc::new(self.program.frozen.clone()), step_ids(mission));
        locked(&self.journal).append(|journal, batch| {
            let is_other_mission = journal.started()?.key != mission.key;
            let taken_over_by = match target {
                Some(target) if is_other_mission => Some(Successor {
                    key: mission.key.clone(),
                    target: target.clone(),
                }),
                _ => None,
            };
            batch.event_by(
                &Actor::of(project, None),
                Event::MissionRunChanged {
                    source,
                    steps,
                    stdlib: stdlib_hash(),
                    taken_over_by,
                },
            );
            Ok(())
        })
    }
}
