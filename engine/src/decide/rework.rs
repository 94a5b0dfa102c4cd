//! Doing finished work again: after a failure with `rework`, after a clean-up, or because a person gave `--rerun`.

use kittyc_compiler::{Code, Diagnostic, listed};

use super::turn::Turn;
use super::values::seen_from;
use crate::event::{Event, Reset};
use crate::{Error, FailureKind, Instance, Notice, Result, Role, Task, TaskId, TaskState, halt};

/// Why tasks are reset.
#[derive(Clone, Copy)]
enum Occasion<'t> {
    SentBackBy(&'t Task),
    Rerun,
    /// A clean-up went ahead of steps that can now run again.
    Rewind,
}

pub fn send_back(turn: &mut Turn, sender: &Task, target_step: usize) -> Result<()> {
    let target = seen_from(turn, Some(sender), target_step).map_err(|_| {
        let message = format!(
            "this run no longer has the step that `{}` sends work back to",
            sender.id
        );
        Error::new(Code::RunChanged, message, "`resume` goes on from the log")
    })?;
    let reset = plan_reset(turn, target, Occasion::SentBackBy(sender))?;
    turn.tell(Notice::SentBack {
        by: sender.id.clone(),
        to: reset.back_to.clone(),
    });
    turn.record(Event::StepsReset(reset));
    Ok(())
}

pub fn rewind_cleanup(turn: &mut Turn, cleanup: &Task) -> Result<()> {
    let reset = plan_reset(turn, cleanup, Occasion::Rewind)?;
    for undone in &reset.undone {
        turn.tell(Notice::Redoing {
            task: undone.clone(),
        });
    }
    turn.record(Event::StepsReset(reset));
    Ok(())
}

pub fn rerun(turn: &mut Turn, names: &[String]) -> Result<()> {
    for reset in plan_reruns(turn, names)? {
        turn.record_by(&turn.state.session.actor, Event::StepsReset(reset));
    }
    Ok(())
}

pub fn plan_reruns(turn: &Turn, names: &[String]) -> Result<Vec<Reset>> {
    let schedule = turn.state.schedule();
    let mut resets = Vec::new();
    for name in names {
        let Some(task) = schedule.task_named(turn.program, name) else {
            let known = schedule.tasks().map(|task| task.id.as_str());
            let unknown =
                Diagnostic::new(Code::UsageInvalid, format!("this run has no step `{name}`"))
                    .suggest(name, known.clone())
                    .help(format!("it has {}", listed(known, "and")));
            return Err(unknown.into());
        };
        refuse_after_rejection(turn, task)?;
        refuse_what_is_over(turn, task)?;
        resets.push(plan_reset(turn, task, Occasion::Rerun)?);
    }
    Ok(resets)
}

/// A rejection ends the run for good, although the end is recorded only once the clean-ups are done.
fn refuse_after_rejection(turn: &Turn, task: &Task) -> Result<()> {
    let mut failures = halt::stopping_failures(turn.program, turn.state);
    match failures.find(|(_, failure)| failure.kind == FailureKind::Rejection) {
        Some((audit, rejection)) if !turn.is_in_cleanup(&task.id) => Err(Error::new(
            Code::AuditRejected,
            format!("the audit `{}` {}", audit.id, rejection.cause),
            "`resume` without `--rerun` runs the clean-ups, and then the run ends for good",
        )),
        _ => Ok(()),
    }
}

/// Later rounds were built on an earlier one, and a group that has failed has given up the tasks in it.
fn refuse_what_is_over(turn: &Turn, task: &Task) -> Result<()> {
    for (inner, around) in turn.with_parents(task).zip(turn.with_parents(task).skip(1)) {
        let record = turn.task_record(around);
        let why = if around.role == Role::Loop && record.children().last() != Some(&inner.id) {
            "has gone on to a later round"
        } else if matches!(record.state, TaskState::Failed(_) | TaskState::Tolerated(_)) {
            "has failed as a whole"
        } else {
            continue;
        };
        let message = format!(
            "`{}` cannot be done again alone, since `{}` {why}",
            task.id, around.id
        );
        return Err(Error::new(
            Code::UsageInvalid,
            message,
            format!("give `--rerun` the name `{}`", around.id),
        ));
    }
    Ok(())
}

/// Whether a reset starts this task over, itself or with a task that it is in.
pub fn reaches(turn: &Turn, reset: &Reset, id: &TaskId) -> bool {
    let mut around = turn.run.with_parents(id).skip(1);
    reset.steps.contains(id)
        || around.any(|around| {
            reset.steps.contains(around) && turn.run.task(around).packages().is_none()
        })
}

/// The event that resets a task and all that depend on it. A step that goes through the work packages stands
/// for each of them too.
fn plan_reset(turn: &Turn, target: &Task, occasion: Occasion) -> Result<Reset> {
    let schedule = turn.state.schedule();
    let mut back_to = Vec::new();
    if target.role == Role::Packages {
        back_to.extend(
            turn.task_record(target)
                .children()
                .iter()
                .filter_map(|id| schedule.task(id.as_str())),
        );
    }
    back_to.push(target);
    let mut reset = Reset::default();
    // A rerun also starts the counts of failures over, so it must reach the tasks that have not begun again.
    let mut affected = match occasion {
        Occasion::SentBackBy(sender) => {
            reset.sent_by = Some(sender.id.clone());
            schedule.with_begun_dependents(turn.run, &back_to)
        }
        Occasion::Rerun => schedule.with_dependents(&back_to),
        Occasion::Rewind => schedule
            .with_dependents(&back_to)
            .into_iter()
            .filter(|task| task.parent == target.parent && task.is_cleanup(turn.program))
            .collect(),
    };
    let is_around = |task: &Task| {
        task.role != Role::Packages
            && task.id != target.id
            && turn.run.is_within(&target.id, Some(&task.id))
    };
    let around: Vec<&Task> = affected.extract_if(.., |task| is_around(task)).collect();
    reset.reopen = around
        .iter()
        .filter(|task| turn.run.is_finished(&task.id))
        .map(|task| task.id.clone())
        .collect();
    reset.steps = ids(&affected);

    for task in &affected {
        if reset.sent_by.is_some() && turn.step(task).rework.is_some() {
            reset.counting.push(task.id.clone());
        }
        let holds_target = turn
            .with_parents(target)
            .any(|around| turn.pipeline_of(around.step) == turn.pipeline_of(task.step));
        if task.role == Role::Packages && !holds_target {
            reset.collapse.push(task.id.clone());
        }
        add_undone(turn, task, &mut reset);
        add_skipped_by_stop(turn, task, &mut reset);
    }
    if let Occasion::Rewind = occasion {
        return Ok(reset);
    }
    reset.back_to = ids(&back_to);
    // With these, a later move by a person can be told from where the package stood at the reset.
    for task in back_to
        .into_iter()
        .filter(|task| task.instance == Instance::Package)
    {
        if let Some(package) = &task.package
            && let Some(last_move) = turn.world.lane_of(package)?.last_move
        {
            reset.last_moves.insert(task.id.clone(), last_move);
        }
    }
    Ok(reset)
}

/// If this task is a clean-up that has run, what it undid is done again, although the steps after that need not be.
fn add_undone(turn: &Turn, cleanup: &Task, reset: &mut Reset) {
    let Some(undone) = halt::finished_task_undone_by(turn.program, turn.state, cleanup) else {
        return;
    };
    if !reset.steps.contains(&undone.id) {
        reset.steps.push(undone.id.clone());
    }
    reset.undone.push(undone.id.clone());
}

/// If this task has stopped a mission, the steps that were skipped there get their turn again.
fn add_skipped_by_stop(turn: &Turn, task: &Task, reset: &mut Reset) {
    let Some(stopped) = turn
        .run
        .stops_around(&task.id)
        .find(|stopped| turn.run.is_within(&stopped.step_id, Some(&task.id)))
    else {
        return;
    };
    for other in turn.state.schedule().tasks() {
        let is_skipped = matches!(turn.task_record(other).state, TaskState::Skipped { .. });
        if is_skipped
            && other.parent == stopped.call
            && !reset.steps.contains(&other.id)
            && !reset.reopen.contains(&other.id)
        {
            reset.steps.push(other.id.clone());
        }
    }
}

fn ids(tasks: &[&Task]) -> Vec<TaskId> {
    tasks.iter().map(|task| task.id.clone()).collect()
}
