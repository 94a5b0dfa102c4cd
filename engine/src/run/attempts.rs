//! The fold of an attempt's start and end, and of what it has used.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Run, Touched};
use crate::event::{Completed, Fault, Issued, Recorded, StepResult};
use crate::task::TaskEvent;
use crate::{FailureKind, RecordedFailure, TaskId, Used};

impl Run {
    pub(super) fn start_attempt(&mut self, issued: &Issued, at: Timestamp) {
        let id = &issued.step_id;
        // It has tasks in it only if it was a group before the mission was edited.
        self.forget_body(id);
        let task = self.transition(id, TaskEvent::Issued(Arc::new(issued.clone())));
        task.attempts = issued.attempt;
        task.may_have_acted = true;
        task.has_started = true;
        task.changed_at = at;
        task.blocked_text_hash = None;
        let event = self.event_count;
        for around in Vec::from_iter(self.with_parents(id).cloned()) {
            self.task_mut(&around).last_start_event = event;
        }
        self.output_terms.remove(id);
        self.start_watch(issued, at);
        if issued.is_agent_call() {
            self.add_use(id, |used| used.agent_calls += 1);
        }
    }

    pub(super) fn end_attempt(
        &mut self,
        completed: &Completed,
        recorded: &Recorded,
        touched: &mut Touched,
    ) {
        let id = &completed.step_id;
        touched.tasks.push(id.clone());
        self.count_attempt(completed, recorded.at);
        let is_rate_limited = completed.fault == Some(Fault::RateLimit);
        let task = self.task_mut(id);
        task.attempts = completed.attempt;
        task.last_end_event = Some(recorded.id.clone());
        task.changed_at = recorded.at;
        task.rate_limits = if is_rate_limited {
            task.rate_limits + 1
        } else {
            0
        };
        self.rate_limited.shift_remove(id);
        let failure = |kind| {
            let cause = completed.cause.clone().unwrap_or_default();
            Arc::new(RecordedFailure {
                advice: completed.advice.clone(),
                refused_by: completed.refused_by.clone(),
                output: completed.output.clone(),
                is_handled: completed.is_handled,
                is_too_large: completed.is_too_large,
                ..RecordedFailure::new(id.clone(), completed.attempt, kind, cause)
            })
        };
        // The number of an attempt that does not count is used again.
        let attempts_without_this = completed.attempt.saturating_sub(1);
        match (completed.result, completed.fault) {
            (StepResult::Success, _) => {
                let output = completed.output.clone();
                self.finish(id, TaskEvent::Succeeded { output });
            }
            (_, Some(Fault::Setup | Fault::Gate)) => {
                self.transition(id, TaskEvent::LackedSetup(failure(FailureKind::Setup)))
                    .attempts = attempts_without_this;
            }
            (_, Some(Fault::RateLimit)) => {
                self.transition(id, TaskEvent::Interrupted).attempts = attempts_without_this;
                self.rate_limited.insert(id.clone());
            }
            (StepResult::Interrupted, _) => {
                self.transition(id, TaskEvent::Interrupted);
            }
            (_, Some(Fault::Agent)) => self.fail(failure(FailureKind::AgentBrokeOff)),
            (result, None) => {
                self.fail(failure(FailureKind::Work(result)));
                self.give_up_body(id, id, touched);
            }
        }
        if had_no_effect(completed) {
            self.task_mut(id).may_have_acted = false;
        }
    }

    pub(super) fn fail(&mut self, failure: Arc<RecordedFailure>) {
        let task = self.transition(&failure.task, TaskEvent::Failed(failure.clone()));
        if failure.kind == FailureKind::AgentBrokeOff {
            task.agent_failures += 1;
        } else {
            task.work_failures += 1;
        }
        task.feedback = Some(failure);
        task.reply = None;
    }

    fn count_attempt(&mut self, completed: &Completed, at: Timestamp) {
        let task = self.task(&completed.step_id);
        let Some(issued) = task.state.open_attempt().cloned() else {
            return;
        };
        let started_at = task.changed_at;
        let has_used_tokens = completed.usage.is_some_and(|usage| usage.input_tokens > 0);
        let was_turned_away = matches!(completed.fault, Some(Fault::Setup | Fault::RateLimit))
            && !completed.failed_midway
            && !has_used_tokens;
        self.add_use(&completed.step_id, |used| {
            // While a step is handed out, the run is paused.
            if !issued.handed_out && !completed.was_abandoned {
                used.add_time(started_at, at);
            }
            if issued.is_agent_call() && was_turned_away {
                used.agent_calls = used.agent_calls.saturating_sub(1);
            } else if issued.is_agent_call() {
                used.add_call(completed.usage);
            }
        });
    }

    /// Adds to what a task has used, and so to those that it is in and to the run.
    pub(super) fn add_use(&mut self, id: &TaskId, add: impl Fn(&mut Used)) {
        add(&mut self.used);
        let mut next = Some(id.clone());
        while let Some(id) = next {
            let task = self.task_mut(&id);
            add(&mut task.used);
            next = task.parent.clone();
        }
    }
}

/// Whether an attempt is trusted to have changed nothing, so that a `once` step may be started again.
fn had_no_effect(completed: &Completed) -> bool {
    if completed.failed_midway {
        return false;
    }
    match completed.fault {
        // The work could not begin.
        Some(Fault::Setup | Fault::RateLimit) => true,
        // The work is done, and only the review gate is stuck.
        Some(Fault::Gate) => false,
        // A step that says of itself that it failed is believed.
        Some(Fault::Agent) | None => completed.result == StepResult::Failed,
    }
}
