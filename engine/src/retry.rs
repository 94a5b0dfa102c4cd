//! Decides what comes after a task has failed: another attempt, sending the work back, or a stop.

use kittyc_compiler::Step;

use crate::{FailureKind, RecordedFailure, TaskRecord};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterFailure {
    TryAgain,
    /// The work goes back to the step at this position, which `rework` names.
    SendBack(usize),
    /// The run stops until a person gives `resume`.
    StopRun,
}

pub fn after_failure(step: &Step, task: &TaskRecord, failure: &RecordedFailure) -> AfterFailure {
    if has_no_attempt_left(step, task) {
        return AfterFailure::StopRun;
    }
    match (failure.kind, step.rework) {
        (FailureKind::Setup, _) => AfterFailure::StopRun,
        (_, None) => AfterFailure::TryAgain,
        // An agent that breaks off says nothing about the work.
        (FailureKind::AgentBrokeOff, Some(_)) => AfterFailure::TryAgain,
        (FailureKind::Work(_), Some(_)) if should_judge_again(step, task) => AfterFailure::TryAgain,
        (FailureKind::Work(_) | FailureKind::Rejection, Some(target)) => {
            AfterFailure::SendBack(target)
        }
    }
}

/// A person may have mended the work by hand, so after a `resume` it is judged again before it goes back.
/// That cannot be done where a failure moves the package to another lane.
fn should_judge_again(step: &Step, task: &TaskRecord) -> bool {
    let has_failure_lane = step
        .for_each
        .as_ref()
        .is_some_and(|for_each| for_each.failed.is_some());
    task.was_resumed_since_failure() && !has_failure_lane
}

fn has_no_attempt_left(step: &Step, task: &TaskRecord) -> bool {
    if step.rework.is_some() {
        // The two kinds are counted apart, each up to `attempts`,
        // so that an agent that breaks off uses none of the times that the work may go back.
        task.work_failures >= step.attempts || task.agent_failures >= step.attempts
    } else {
        task.work_failures + task.agent_failures >= step.attempts
    }
}

/// Whether the next rejection of an audit would send the work back. Otherwise it ends the run.
pub fn can_send_back(audit: &Step, task: &TaskRecord) -> bool {
    let failures_after_rejection = task.work_failures + 1;
    audit.rework.is_some() && failures_after_rejection < audit.attempts
}

/// Whether a `once` step must wait for a person's `--rerun`, since it may have had its effect.
pub fn awaits_rerun(step: &Step, task: &TaskRecord) -> bool {
    step.once && task.may_have_acted && task.done_on_other_side.is_none()
}
