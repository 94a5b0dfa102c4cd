//! Doing finished work again: after a failure with `rework`, or because a person gave `--rerun`.

use std::collections::BTreeMap;

use kittyc_compiler::{Code, Diagnostic, listed};

use super::expression::seen_from;
use super::turn::Turn;
use crate::event::{Event, Reset};
use crate::{Notice, Result, Task, TaskId};

pub fn send_back(turn: &mut Turn, sender: &Task, target_step: usize) -> Result<()> {
    let target = turn.task(&seen_from(turn, sender, target_step))?;
    let reset = plan_reset(turn, target, Some(sender))?;
    turn.tell(Notice::SentBack {
        by: sender.id.clone(),
        to: reset.back_to.clone(),
    });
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
        let Some(task) = schedule.task(name) else {
            let known = schedule.tasks().map(|task| task.id.as_str());
            let unknown =
                Diagnostic::new(Code::UsageInvalid, format!("this run has no step `{name}`"))
                    .suggest(name, known.clone())
                    .help(format!("it has {}", listed(known, "and")));
            return Err(unknown.into());
        };
        resets.push(plan_reset(turn, task, None)?);
    }
    Ok(resets)
}

/// The event that resets a task and all that depend on it. A `for_each` step stands for each of its items too.
fn plan_reset(turn: &Turn, target: &Task, sender: Option<&Task>) -> Result<Reset> {
    let schedule = turn.state.schedule();
    let back_to: Vec<&Task> = match target.item() {
        Some(_) => vec![target],
        None => schedule
            .tasks()
            .filter(|task| task.step == target.step)
            .collect(),
    };
    // A rerun also starts the counts of failures over, so it must reach the tasks that have not begun again.
    let affected = match sender {
        Some(_) => schedule.with_begun_dependents(&back_to),
        None => schedule.with_dependents(&back_to),
    };
    let group_of = |task: &Task| {
        turn.step(task)
            .for_each
            .as_ref()
            .map(|for_each| for_each.group)
    };
    let mut reset = Reset {
        sent_by: sender.map(|sender| sender.id.clone()),
        back_to: ids(&back_to),
        steps: ids(&affected),
        counting: vec![],
        collapse: vec![],
        last_moves: BTreeMap::new(),
    };
    for task in affected {
        let step = turn.step(task);
        if sender.is_some() && step.rework.is_some() {
            reset.counting.push(task.id.clone());
        }
        let is_later_group = group_of(task).is_some() && group_of(task) != group_of(target);
        if is_later_group && task.item().is_none() {
            reset.collapse.push(step.id.as_str().into());
        }
    }
    // With these, a later move by a person can be told from where the package stood at the reset.
    for task in back_to {
        if let Some(package) = task.item()
            && let Some(last_move) = turn.world.lane_of(package)?.last_move
        {
            reset.last_moves.insert(task.id.clone(), last_move);
        }
    }
    Ok(reset)
}

fn ids(tasks: &[&Task]) -> Vec<TaskId> {
    tasks.iter().map(|task| task.id.clone()).collect()
}
