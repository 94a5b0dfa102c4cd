//! Records that an attempt has failed. What comes of that is for `retry` to say, on the next tick.

use std::sync::Arc;
use std::time::Duration;

use kittyc_compiler::Step;

use super::attempt::{completed, tail};
use super::lanes;
use super::turn::Turn;
use crate::event::{Completed, Event, Fault, StepResult};
use crate::limits::has_limits;
use crate::retry::{self, AfterFailure, Failures, Rules};
use crate::{
    Attempt, AttemptEnd, Effect, Failure, FailureKind, MoveOccasion, Notice, Output, Result, Task,
};

/// Records the failure, and puts the work package back.
pub fn fail(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    output: &Output,
    failure: Failure,
) -> Result<()> {
    let task = &attempt.task;
    let step = turn.step(task);
    let last_output = tail(&failure.details);
    let keeps_failure = turn.state.session.keeps_every_output
        || turn
            .with_parents(task)
            .any(|around| turn.flow(around).keeps_failure);
    turn.record(Event::NextStepAutoCompleted(Completed {
        cause: Some(failure.cause.clone()),
        output: keeps_failure.then(|| last_output.clone()),
        fault: failure.fault,
        source: failure.source.clone(),
        refused_by: failure.refused_by.clone(),
        failed_midway: failure.failed_midway,
        advice: failure.advice.clone(),
        timed_out_scope: failure.timed_out_scope.clone(),
        is_handled: is_handled(turn, task, &failure),
        is_too_large: failure.is_too_large,
        ..completed(attempt, output, failure.result)
    }));
    let wait = wait_after(turn, task, &failure);
    let stays_in_lane = keeps_package_in_lane(step, &failure);
    // Only an output that an expression reads may go into the log.
    let comments = step.is_output_read().then(|| last_output.clone());
    turn.effect(Effect::Ended(Box::new(AttemptEnd {
        attempt: attempt.clone(),
        failure: Some(failure),
        last_output,
    })));
    if let Some(wait) = wait {
        turn.tell(Notice::Waiting {
            task: task.id.clone(),
            wait,
        });
    }
    if !stays_in_lane && let Some(back) = lanes::move_after_failure(turn, &attempt.task) {
        lanes::start_moves(
            turn,
            attempt,
            vec![back],
            MoveOccasion::Failure { comments },
        );
    }
    Ok(())
}

/// None for an attempt that does not count.
fn kind_of(failure: &Failure) -> Option<FailureKind> {
    match (failure.result, failure.fault) {
        (StepResult::Interrupted, _) => None,
        (_, Some(Fault::Agent)) => Some(FailureKind::AgentBrokeOff),
        (result, _) => Some(FailureKind::Work(result)),
    }
}

/// Whether the run will go on by itself. Only a log in format 2 marks such failures: `resume` leaves a marked one
/// as it is, and in format 1 it gives every failed task its attempts again.
pub fn is_handled(turn: &Turn, task: &Task, failure: &Failure) -> bool {
    let is_marked = turn.program.options.needs_format_2 || has_limits(turn.program, turn.state);
    is_marked
        && kind_of(failure)
            .is_some_and(|kind| !retry::would_stop_run(turn.program, turn.state, task, kind))
}

/// How long the next attempt waits, if it does.
fn wait_after(turn: &Turn, task: &Task, failure: &Failure) -> Option<Duration> {
    let rules = Rules::of(turn.program, task);
    let record = turn.task_record(task);
    if failure.fault == Some(Fault::RateLimit) {
        return rules.rate_limit_wait(record.rate_limits + 1);
    }
    let kind = kind_of(failure)?;
    let failures = Failures::of(record).with_one_more(kind);
    match rules.after(failures, kind) {
        AfterFailure::TryAgain | AfterFailure::SendBack(_) => rules.backoff(failures),
        AfterFailure::Tolerate | AfterFailure::GiveUp => None,
    }
}

/// Whether the package stays where it is after this failure, and does not go to `lanes.failed`.
fn keeps_package_in_lane(step: &Step, failure: &Failure) -> bool {
    if failure.is_interruption() {
        return true;
    }
    match failure.fault {
        None => false,
        Some(Fault::Setup | Fault::Gate | Fault::RateLimit) => true,
        // An agent's step with `rework` is a review. A reviewer that broke off has not judged the package.
        Some(Fault::Agent) => step.rework.is_some(),
    }
}
