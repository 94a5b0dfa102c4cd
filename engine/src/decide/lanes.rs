//! `for_each` steps: finding the work packages, and choosing the moves that take each through its lanes.

use std::sync::Arc;

use kittyc_compiler::{Code, Diagnostic, ForEach, Pipeline, Step};

use super::failure::fail;
use super::turn::Turn;
use super::{attempt, body, changed_files, changes};
use crate::event::{Event, Item, StepResult};
use crate::facts::{
    HandedInAgain, LaneEdge, Permission, StepEntry, StepNeeded, StepReopens, WorkPackage,
};
use crate::{
    Attempt, Failure, ItemKey, LaneMove, LaneName, MoveOccasion, Notice, Output, Result, Task, Work,
};

/// How a task takes up its work package.
pub enum Entry {
    Moves(Vec<LaneMove>),
    Refused(Failure),
}

/// `task` is that of one of the pipeline's steps.
pub fn expand(turn: &mut Turn, task: &Task, pipeline: &Pipeline) -> Result<()> {
    let packages = turn.world.packages()?;
    for warning in packages.warnings {
        turn.tell(Notice::Warning(Box::new(warning)));
    }
    let item = |package: &WorkPackage| Item {
        id: package.id.as_str().into(),
        depends_on: package
            .dependencies
            .iter()
            .map(|id| id.as_str().into())
            .collect(),
    };
    let steps = &turn.program.mission.steps;
    let ids: Vec<_> = pipeline
        .steps()
        .map(|step| turn.run.step_task_id(task.parent.as_ref(), &steps[step].id))
        .collect();
    for id in &ids {
        if let Err(too_many) = body::check_count(turn, turn.task(id)?, packages.all.len()) {
            return fail(
                turn,
                &Arc::new(attempt::new(turn, task, None)),
                &Output::default(),
                *too_many,
            );
        }
    }
    if packages.all.is_empty() {
        turn.tell(Notice::NoItems {
            task: task.id.clone(),
        });
    }
    turn.record(Event::StepsExpanded {
        steps: ids,
        items: packages.all.iter().map(item).collect(),
    });
    Ok(())
}

/// The task's work package, and its step's `lanes`. None unless it is the step's own task for that package.
fn package_and_lanes<'a, 't>(
    turn: &Turn<'a>,
    task: &'t Task,
) -> Option<(&'t ItemKey, &'a ForEach)> {
    task.own_package().zip(turn.step(task).for_each.as_ref())
}

pub fn takes_into_review(step: &Step) -> bool {
    let mut first_lanes = step.for_each.iter().flat_map(|lanes| &lanes.start);
    first_lanes.any(|lane| lane == "in_review")
}

pub fn unforced(to: &str) -> LaneMove {
    LaneMove {
        to: to.into(),
        is_forced: false,
    }
}

pub fn reason_to_skip(turn: &mut Turn, task: &Task) -> Result<Option<String>> {
    let Some((package, lanes)) = package_and_lanes(turn, task) else {
        return Ok(None);
    };
    let now = turn.world.lane_of(package)?;
    // A task that was sent back is done again whatever the lane says, unless the package has moved since.
    let ignores_goal = turn
        .task_record(task)
        .redo
        .as_ref()
        .is_some_and(|redo| redo.last_move.is_none() || redo.last_move == now.last_move);
    // Nor does a step get past the `changes` policy by handing its package in itself.
    let goal = if ignores_goal || changes::awaits_judgement(turn, task) {
        None
    } else {
        lanes.done.as_deref().map(LaneName::from)
    };
    let question = StepNeeded {
        lane: now.lane.clone(),
        goal,
    };
    let is_needed = turn.ask(task, &question)?.value;
    if is_needed {
        return Ok(None);
    }
    Ok(Some(format!("`{package}` is already `{}`", now.lane)))
}

/// Whether the step put its package back, and someone has handed it in again while the run stood still.
pub fn was_handed_in_again(turn: &mut Turn, task: &Task) -> Result<bool> {
    let Some((package, lanes)) = package_and_lanes(turn, task) else {
        return Ok(false);
    };
    let Some(put_back_to) = lanes.failed.as_deref().map(LaneName::from) else {
        return Ok(false);
    };
    if !turn.task_record(task).was_resumed_since_failure() {
        return Ok(false);
    }
    let lane = turn.world.lane_of(package)?.lane;
    Ok(turn.ask(task, &HandedInAgain { put_back_to, lane })?.value)
}

pub fn entry(turn: &mut Turn, task: &Task) -> Result<Entry> {
    let Some((package, lanes)) = package_and_lanes(turn, task) else {
        return Ok(Entry::Moves(vec![]));
    };
    let from = turn.world.lane_of(package)?.moves_from;
    let entry = turn.ask(task, &StepEntry { lane: from.clone() })?;
    if entry.value == Permission::Block {
        let message = format!("`{package}` cannot be taken up: {}", entry.because());
        let refusal = entry
            .cite(Diagnostic::new(Code::MoveRefused, message))
            .into();
        let failure = Failure::of_error(StepResult::Failed, &refusal);
        return Ok(Entry::Refused(failure));
    }
    let route = lanes.start.iter().map(|lane| unforced(lane)).collect();
    join_route(turn, task, from, route).map(Entry::Moves)
}

/// The part of a step's `lanes.start` that a package in the lane `from` has yet to go through.
fn join_route(
    turn: &mut Turn,
    task: &Task,
    from: LaneName,
    mut route: Vec<LaneMove>,
) -> Result<Vec<LaneMove>> {
    if let Some(current) = route.iter().position(|next| next.to == from) {
        return Ok(route.split_off(current + 1));
    }
    for at in 0..route.len() {
        let edge = LaneEdge {
            from: from.clone(),
            to: route[at].to.clone(),
        };
        if turn.ask(task, &edge)?.value == Permission::Allow {
            return Ok(route.split_off(at));
        }
    }
    // No edge leads to the route. Unless policy lets the step force its way there, the first move is refused.
    if let Some(first) = route.first_mut() {
        let reopens = StepReopens {
            from,
            to: first.to.clone(),
            is_repeat: turn.task_record(task).is_repeat(),
        };
        first.is_forced = turn.ask(task, &reopens)?.value;
    }
    Ok(route)
}

/// None if the step has no goal, or its agent has moved the package that far already.
pub fn move_to_goal(turn: &mut Turn, task: &Task) -> Result<Option<LaneMove>> {
    let Some((package, lanes)) = package_and_lanes(turn, task) else {
        return Ok(None);
    };
    let Some(goal) = lanes.done.as_deref() else {
        return Ok(None);
    };
    let needed = StepNeeded {
        lane: turn.world.lane_of(package)?.lane,
        goal: Some(goal.into()),
    };
    Ok(turn.ask(task, &needed)?.value.then(|| unforced(goal)))
}

pub fn move_after_failure(turn: &Turn, task: &Task) -> Option<LaneMove> {
    let (_, lanes) = package_and_lanes(turn, task)?;
    lanes.failed.as_deref().map(unforced)
}

/// Starts the job that moves the attempt's work package.
pub fn start_moves(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    moves: Vec<LaneMove>,
    occasion: MoveOccasion,
) {
    let mut changed_paths = None;
    // Only this move runs the review gate, and finding the paths looks at every task.
    let is_handed_in = moves
        .iter()
        .any(|lane_move| lane_move.to.as_str() == "for_review");
    if is_handed_in && changes::derives_gate_scope(&turn.program.policy) {
        changed_paths = changed_files::paths_of_package(turn, &attempt.task);
    }
    let work = Work::Move {
        attempt: attempt.clone(),
        moves,
        occasion,
        changed_paths,
    };
    turn.start(&attempt.task.id, work);
}
