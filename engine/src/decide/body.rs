//! Opens and closes the tasks that have others in them: groups, calls, lists and loops.
//!
//! Such a task goes through the phases of an attempt too, so that it can have lanes, `ensures` and `verify`.
//! The tasks in it take the place of its command.

use std::sync::Arc;

use kittyc_compiler::{Binding, Code, Items, PolicyValue, limits, listed};
use serde_json::{Map, Value};

use super::expression::Objections;
use super::failure::fail;
use super::turn::Turn;
use super::{attempt, environment, expression, item_keys, values};
use crate::event::flow::{GroupOpened, ListItem, Stopped};
use crate::event::{Advice, Event, FailureSource, StepResult};
use crate::{
    Attempt, Contents, Error, Failure, Notice, Output, RecordedFailure, Result, Role, StepId, Task,
};

/// So that the list fits a line of the log.
const LIST_BYTES: usize = limits::LOG_LINE_BYTES / 2;

pub fn open(turn: &mut Turn, attempt: &Arc<Attempt>) -> Result<()> {
    let task = &attempt.task;
    let opened = match (task.role, &turn.flow(task).items) {
        (Role::List, Some(items)) => list_items(turn, task, items).map_err(|failure| *failure),
        (Role::Loop, _) => Ok(Event::RoundStarted {
            step_id: task.id.clone(),
            round: 1,
        }),
        _ => match turn.world.stand_in(task) {
            Some(Ok(message)) => {
                return attempt::check(
                    turn,
                    attempt,
                    &Output {
                        message,
                        ..Output::default()
                    },
                );
            }
            Some(Err(failure)) => Err(failure),
            None => open_group(turn, task).map_err(|error| failure_of(&error)),
        },
    };
    match opened {
        Err(failure) => fail(turn, attempt, &Output::default(), failure),
        Ok(event) => {
            turn.tell(Notice::Opened {
                task: task.clone(),
                attempt: attempt.number,
            });
            if matches!(&event, Event::ItemsListed { items, .. } if items.is_empty()) {
                turn.tell(Notice::NoItems {
                    task: task.id.clone(),
                });
            }
            turn.record(event);
            Ok(())
        }
    }
}

fn failure_of(error: &Error) -> Failure {
    Failure::of_error(StepResult::Failed, error)
}

fn open_group(turn: &mut Turn, task: &Task) -> Result<Event> {
    let mut inputs = Map::new();
    if let Some(Binding::Uses { with, .. }) = &turn.flow(task).binding {
        for (name, argument) in with {
            let policy = &turn.program.policy;
            let value = expression::compute(turn, Some(task), &argument.value, &argument.ty)?;
            let text = argument.ty.plain_text(policy, &value);
            if !argument.options.is_empty()
                && value != PolicyValue::None
                && !argument.options.contains(&text)
            {
                let message = format!(
                    "the input `{name}` takes {}, not `{text}`",
                    listed(&argument.options, "or")
                );
                return Err(Error::new(
                    Code::InputInvalid,
                    message,
                    "correct the step's `with`",
                ));
            }
            inputs.insert(name.clone(), argument.ty.write(policy, &value));
        }
    }
    Ok(Event::GroupOpened(GroupOpened {
        step_id: task.id.clone(),
        steps: steps_in(turn, task),
        inputs,
    }))
}

pub fn steps_in(turn: &Turn, group: &Task) -> Vec<StepId> {
    StepId::of_steps(
        turn.program,
        &turn.program.tree.nodes[group.step].children_in_order,
    )
}

fn list_items(turn: &mut Turn, task: &Task, items: &Items) -> Result<Event, Box<Failure>> {
    let list = expression::compute_json(turn, Some(task), &items.list)
        .map_err(|error| failure_of(&error))?;
    let bytes = list.to_string().len();
    let Value::Array(values) = list else {
        let cause = "has no list to go through".to_owned();
        return Err(Failure::new(StepResult::Failed, cause, String::new()).into());
    };
    check_count(turn, task, values.len())?;
    if bytes > LIST_BYTES {
        let cause = format!(
            "has a list of {bytes} bytes, and the limit is {} MiB",
            LIST_BYTES / limits::MIB
        );
        let advice = "go through names or paths, and not what they stand for".to_owned();
        return Err(Failure::too_large(cause, advice).into());
    }
    let has_once = turn
        .program
        .tree
        .any_within(task.step, &|step| turn.program.mission.steps[step].once);
    let keys = if has_once {
        item_keys::by_value(&values)
    } else {
        item_keys::readable(&values)
    };
    Ok(Event::ItemsListed {
        step_id: task.id.clone(),
        items: keys
            .into_iter()
            .zip(values)
            .map(|(key, value)| ListItem { key, value })
            .collect(),
    })
}

/// Whether an open list would have other items if it began now.
pub fn has_outdated_items(turn: &mut Turn, list: &Task) -> bool {
    let contents = turn
        .task_record(list)
        .body
        .as_ref()
        .map(|body| &body.contents);
    let (Some(Contents::Items(listed)), Some(items)) = (contents, &turn.flow(list).items) else {
        return false;
    };
    let listed = Value::from_iter(listed.iter().map(|item| item.value.clone()));
    expression::compute_json(turn, Some(list), &items.list).is_ok_and(|now| now != listed)
}

pub fn check_count(turn: &Turn, task: &Task, count: usize) -> Result<(), Box<Failure>> {
    match turn.flow(task).max_items {
        Some(most) if count > most => {
            let cause = format!("has {count} items, and its `max_items` is {most}");
            let advice = format!("shorten the list, or give the step `max_items: {count}`");
            Err(Failure::too_large(cause, advice).into())
        }
        _ => Ok(()),
    }
}

/// All the tasks in this one have finished.
pub fn close(turn: &mut Turn, task: &Task) -> Result<()> {
    let attempt = attempt::new(turn, task, None);
    match task.role {
        Role::Packages | Role::Work => turn.complete_without_work(task),
        Role::List => attempt::succeed(turn, &Arc::new(attempt), &Output::default())?,
        Role::Loop => end_round(turn, &Arc::new(attempt))?,
        Role::Group => close_group(turn, attempt)?,
    }
    Ok(())
}

fn end_round(turn: &mut Turn, attempt: &Arc<Attempt>) -> Result<()> {
    let task = &attempt.task;
    let rounds = turn.task_record(task).children();
    let (Some(repeat), Some(last)) = (&turn.flow(task).repeat, rounds.last()) else {
        return attempt::move_to_done_lane(turn, attempt, &Output::default());
    };
    let last = turn.task(last)?;
    let mut output = PolicyValue::None;
    if repeat.until.reads_own_output() {
        output = values::output_of(turn, last)?;
    }
    let round = rounds.len() as u32;
    let failure = match expression::objections(turn, last, &repeat.until, &output) {
        Ok(None) => return attempt::move_to_done_lane(turn, attempt, &Output::default()),
        Ok(Some(_)) if round < repeat.rounds => {
            turn.record(Event::RoundStarted {
                step_id: task.id.clone(),
                round: round + 1,
            });
            return Ok(());
        }
        Ok(Some(Objections { reasons, .. })) => {
            let cause = format!(
                "has run out of rounds: after {round}, `{}` is still false",
                repeat.until.text
            );
            Failure {
                advice: Some(Advice::Text(
                    "remove the cause, or raise `rounds` and add `--accept-changes`".to_owned(),
                )),
                ..Failure::new(StepResult::CheckFailed, cause, reasons.join("\n"))
            }
        }
        Err(error) => failure_of(&error),
    };
    fail(turn, attempt, &Output::default(), failure)
}

fn close_group(turn: &mut Turn, mut attempt: Attempt) -> Result<()> {
    let task = attempt.task.clone();
    if turn.step(&task).verify.is_some() {
        environment::fill_in(turn, &mut attempt)?;
    }
    let attempt = Arc::new(attempt);
    let stopped = turn
        .task_record(&task)
        .body
        .as_ref()
        .and_then(|body| body.stopped.as_ref());
    if let Some(stopped) = stopped.filter(|stopped| stopped.is_failure) {
        let cause = format!("was stopped by `{}`: {}", stopped.step_id, stopped.reason);
        return fail(
            turn,
            &attempt,
            &Output::default(),
            Failure::new(StepResult::Failed, cause, String::new()),
        );
    }
    let flow = turn.flow(&task);
    let mut output = Output::default();
    if let (Some(computed), Some(ty)) = (flow.output(), &flow.returns) {
        match expression::compute(turn, Some(&task), computed, ty) {
            Ok(value) => output.message = ty.json_text(&turn.program.policy, &value),
            Err(error) => return fail(turn, &attempt, &output, failure_of(&error)),
        }
    }
    output.is_cut = output.message.len() > limits::STEP_OUTPUT_BYTES;
    attempt::check(turn, &attempt, &output)
}

/// Fails a group because of a task in it.
pub fn fail_because_of(turn: &mut Turn, group: &Task, inner: &RecordedFailure) -> Result<()> {
    let cause = format!("cannot go on, since `{}` {}", inner.task, inner.cause);
    let failure = Failure {
        source: Some(FailureSource::InnerTask),
        ..Failure::new(StepResult::Failed, cause, String::new())
    };
    fail(
        turn,
        &Arc::new(attempt::new(turn, group, None)),
        &Output::default(),
        failure,
    )
}

/// A `stop` step: ends the innermost mission that the task is in.
pub fn stop(turn: &mut Turn, task: &Task, is_failure: bool) {
    let call = turn
        .with_parents(task)
        .find(|around| around.role == Role::Group && turn.flow(around).is_call());
    let reason = turn.step(task).title.clone();
    turn.tell(Notice::Stopped {
        task: task.id.clone(),
        reason: reason.clone(),
    });
    turn.record(Event::MissionStopped(Arc::new(Stopped {
        step_id: task.id.clone(),
        call: call.map(|call| call.id.clone()),
        is_failure,
        reason,
    })));
}
