//! `limits`: whether a task may still start, and whether an agent at work must stop.

use std::time::Duration;

use jiff::Timestamp;
use kittyc_compiler::{Measure, Program};

use crate::event::Usage;
use crate::{LimitReached, State, Task, TaskId, TaskState, Used, Work};

/// The limits that hold for one task, and how much of each has been used.
pub struct Budget<'a> {
    pub program: &'a Program,
    pub state: &'a State,
    pub now: Timestamp,
    /// What a call has used that neither the log nor the state has yet.
    pub latest: Option<(&'a TaskId, Usage)>,
}

/// Whether any limit holds anywhere in the run.
pub fn has_limits(program: &Program, state: &State) -> bool {
    let is_in_proof = state.pick.is_some();
    !is_in_proof && (program.tree.has_limits || !state.session.default_limits.is_empty())
}

impl Budget<'_> {
    /// Each limit on the task, the innermost first, whether it is reached or not.
    fn limits_on(&self, task: &Task) -> Vec<LimitReached> {
        if !has_limits(self.program, self.state) {
            return vec![];
        }
        let mut limits = Vec::new();
        for around in self.state.schedule().with_parents(task) {
            for measure in Measure::ALL {
                let limit = around.limit(self.program, measure);
                limits.extend(limit.map(|limit| self.use_of(Some(&around.id), measure, limit)));
            }
        }
        for measure in Measure::ALL {
            let limit = self.program.options.limits.get(measure).or(self
                .state
                .session
                .default_limits
                .get(measure));
            limits.extend(limit.map(|limit| self.use_of(None, measure, limit)));
        }
        limits
    }

    fn use_of(&self, scope: Option<&TaskId>, measure: Measure, declared: u64) -> LimitReached {
        let raised = self
            .state
            .run()
            .raised_limits
            .get(&(scope.cloned(), measure));
        LimitReached {
            measure,
            scope: scope.cloned(),
            limit: declared.max(raised.copied().unwrap_or(0)),
            used: self.used(scope, measure),
        }
    }

    /// By what has ended, and by what is at work.
    fn used(&self, scope: Option<&TaskId>, measure: Measure) -> u64 {
        let run = self.state.run();
        let logged = run.used_by(scope);
        if measure == Measure::Time {
            let at_work = self
                .state
                .jobs()
                .map(|(id, _)| id)
                .filter(|id| run.is_within(id, scope));
            let running = at_work
                .map(|id| run.task(id))
                .filter(|task| matches!(task.state, TaskState::Running(_)));
            return match running.map(|task| task.changed_at).min() {
                Some(since) => logged.time_with(since, self.now),
                None => logged.amount(measure),
            };
        }
        let earlier = self
            .state
            .progress()
            .filter(|(id, _)| self.latest.is_none_or(|(latest, _)| latest != *id));
        let mut unlogged = Used::NOTHING;
        for (id, usage) in earlier.map(|(id, usage)| (id, *usage)).chain(self.latest) {
            if run.is_within(id, scope) {
                unlogged.add_call(Some(usage));
            }
        }
        logged
            .amount(measure)
            .saturating_add(unlogged.amount(measure))
    }

    /// The limit that keeps a task from starting. A command uses only time, so it may start at any other limit
    /// that has been reached and not passed.
    pub fn in_the_way(&self, task: &Task) -> Option<LimitReached> {
        let is_agent = task.is_done_by_agent(self.program);
        let mut limits = self.limits_on(task);
        for limit in limits
            .iter_mut()
            .filter(|limit| limit.measure == Measure::Usd)
        {
            limit.used += self.owed_for_calls(limit.scope.as_ref());
        }
        limits.into_iter().find(|limit| {
            let needs_some = is_agent || limit.measure == Measure::Time;
            limit.used > limit.limit || (needs_some && limit.used == limit.limit)
        })
    }

    /// The fixed price of the calls that are at work and have reported nothing yet.
    fn owed_for_calls(&self, scope: Option<&TaskId>) -> u64 {
        let has_reported = |id: &TaskId| {
            self.state
                .progress()
                .map(|(id, _)| id)
                .chain(self.latest.map(|(id, _)| id))
                .any(|other| other == id)
        };
        let mut owed = 0;
        for (id, work) in self.state.jobs() {
            if let Work::Execute(attempt) | Work::Mend { attempt, .. } = work
                && !has_reported(id)
                && self.state.run().is_within(id, scope)
            {
                owed += Measure::from_dollars(attempt.price_of_call);
            }
        }
        owed
    }

    /// The limit that an agent at work has passed.
    pub fn passed_by(&self, task: &Task) -> Option<LimitReached> {
        self.limits_on(task)
            .into_iter()
            .find(|limit| match limit.measure {
                Measure::Usd | Measure::Tokens => limit.used > limit.limit,
                Measure::Time => limit.used >= limit.limit,
                Measure::AgentCalls => false,
            })
    }

    /// How much of a measure is left for a task, if any limit bounds it.
    pub fn left(&self, task: &Task, measure: Measure) -> Option<u64> {
        let bounding = self
            .limits_on(task)
            .into_iter()
            .filter(|limit| limit.measure == measure);
        bounding
            .map(|limit| limit.limit.saturating_sub(limit.used))
            .min()
    }

    /// The tasks whose agents are at work, and have not been told to stop.
    pub fn agents_at_work(&self) -> impl Iterator<Item = &Task> {
        self.state.jobs().filter_map(|(id, work)| {
            let (Work::Execute(attempt) | Work::Mend { attempt, .. }) = work else {
                return None;
            };
            let is_agent = attempt.task.is_done_by_agent(self.program);
            (is_agent && !self.state.is_told_to_stop(id)).then_some(&attempt.task)
        })
    }

    /// When the first of the agents at work runs out of time.
    pub fn deadline(&self) -> Option<Timestamp> {
        let left = self
            .agents_at_work()
            .filter_map(|task| self.left(task, Measure::Time))
            .min()?;
        self.now.checked_add(Duration::from_millis(left)).ok()
    }
}
