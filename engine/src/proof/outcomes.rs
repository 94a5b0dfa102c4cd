//! The ways in which a job can end, and an audit be answered.

use kittyc_compiler::FailureCause;

use super::node::{COST_OF_FAILURE, Node, TestEntry};
use super::oracle::answer_name;
use super::search::{DeadEnd, Search};
use crate::policy::Recorder;
use crate::{
    AnswerEffect, Job, ProductState, QuestionId, Role, Task, TaskId, Trigger, Work, simulated,
};

impl Search<'_> {
    /// Whether other things can happen while a job is at work. For any but a command or an agent, that shows only if
    /// the job can fail.
    pub(super) fn takes_time(&self, node: &Node, job: &Job) -> bool {
        let may_fail_late =
            |task: &Task| self.focus.outlasts(task.step) && !self.causes_of(task, job).is_empty();
        match *job.work {
            Work::Execute(_) => true,
            Work::HoldRetrospective(_) => false,
            _ => {
                self.is_proving()
                    && node
                        .state
                        .schedule()
                        .task(job.task.as_str())
                        .is_some_and(may_fail_late)
            }
        }
    }

    /// The ways in which a job can fail that the goal can tell apart.
    fn causes_of(&self, task: &Task, job: &Job) -> Vec<FailureCause> {
        let step = &self.program.mission.steps[task.step];
        let focus = &self.focus.steps[task.step];
        let is_work = task.role == Role::Work;
        // Otherwise a failure that is tried again leaves the run as it was before the attempt.
        let shows_retry = step.rework.is_some()
            || step.for_each.is_some()
            || focus.is_read()
            || !is_work
            || self.goal.steps.contains(&task.step);
        if !focus.is_tracked
            || !(self.focus.outlasts(task.step) || (step.attempts > 1 && shows_retry))
        {
            return vec![];
        }
        // A cause is left out where it leads to the same states as `Work` does.
        let is_distinct = |cause: &&FailureCause| match cause {
            FailureCause::Work | FailureCause::Merge => true,
            // A `once` step may have had its effect by then, so it is not tried again.
            FailureCause::Timeout => step.once,
            // It sends no work back.
            FailureCause::Agent => step.rework.is_some() && task.is_done_by_agent(self.program),
            // The step has not run, and its package has not moved.
            FailureCause::Start => {
                !is_work || focus.is_read() || matches!(*job.work, Work::Move { .. })
            }
            // A group has no work of its own that could fail in their place.
            FailureCause::Verify | FailureCause::Gate => !is_work,
        };
        simulated::causes_of(&job.work)
            .iter()
            .filter(is_distinct)
            .copied()
            .collect()
    }

    pub(super) fn finish(&self, node: &mut Node, id: &TaskId) -> Result<(), DeadEnd> {
        let at = node
            .jobs
            .iter()
            .position(|job| job.task == *id)
            .ok_or(DeadEnd::Impossible)?;
        let job = node.jobs.remove(at);
        let mut outcome = simulated::success(self.program, &job);
        if let Some(task) = node.state.schedule().task(id.as_str()) {
            let pattern = || simulated::pattern_of(self.program, &node.state, task);
            let attempt = simulated::attempt_of(&node.state, &job);
            let causes = self.causes_of(task, &job).into_iter().map(Some);
            if let Some(cause) = self.choose([None].into_iter().chain(causes).collect())? {
                outcome = simulated::failing(&job.work, cause);
                let cost = COST_OF_FAILURE + u32::from(cause != FailureCause::Work);
                self.note(node, cost, || TestEntry::Failed {
                    task: pattern(),
                    attempt,
                    cause,
                });
            } else if let Work::Execute(_) = *job.work {
                self.note(node, 0, || {
                    TestEntry::Succeeded(pattern(), answer_name(id, attempt))
                });
            } else if let Work::Move { moves, .. } = &*job.work {
                outcome = self.move_package(node, task, &job, moves);
            }
        }
        let finished = Trigger::Finished {
            task: job.task,
            outcome: Ok(outcome),
            decisions: Recorder::default(),
        };
        self.apply_trigger(node, &finished, ProductState::Missing)
            .map(drop)
    }

    pub(super) fn answer(&self, node: &mut Node, id: &QuestionId) -> Result<(), DeadEnd> {
        let question = node.state.run().question(id).ok_or(DeadEnd::Impossible)?;
        let audit = node
            .state
            .schedule()
            .task(question.task.as_str())
            .ok_or(DeadEnd::Impossible)?;
        let first_word = |is_wanted: fn(AnswerEffect) -> bool| {
            let mut words = question.options().into_iter();
            words.find(|word| question.effect_of(word).is_some_and(is_wanted))
        };
        let mut words = Vec::from_iter(first_word(|effect| effect == AnswerEffect::Approves));
        if self.focus.steps[audit.step].is_tracked || words.is_empty() {
            words.extend(first_word(AnswerEffect::is_rejection));
        }
        let word = self.choose(words)?.to_owned();
        let cost = u32::from(question.effect_of(&word) != Some(AnswerEffect::Approves));
        self.note(node, cost, || {
            TestEntry::Answered(
                simulated::pattern_of(self.program, &node.state, audit),
                word.clone(),
            )
        });
        let trigger = simulated::answering(question, word);
        self.apply_trigger(node, &trigger, ProductState::Missing)
            .map(drop)
    }
}
