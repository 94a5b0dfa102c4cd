//! Halts: parts of a run in which nothing starts any more but clean-ups.
//!
//! A task that has failed for good halts the nearest group around it that deals with failures, or else the
//! whole run. Ctrl-C, `cancel` and a broken invariant halt the whole run too, and a rework halts a group that has something to clean up.
//! An `always` step in a halt is released once nothing that it
//! depends on is still going on. When the halt is over, as after `resume`, such a clean-up is rewound.

use std::sync::Arc;

use kittyc_compiler::Program;

use crate::retry::{self, AfterFailure, Failures, Rules};
use crate::{RecordedFailure, State, Task, TaskId, stop};

pub struct Halt<'a> {
    /// None for the whole run.
    pub scope: Option<&'a Task>,
    /// The task that cannot go on. None after Ctrl-C, `cancel` or an error, and where only clean-ups are waited for.
    culprit: Option<&'a Task>,
    pub failure: Option<&'a Arc<RecordedFailure>>,
}

pub struct Halts<'a> {
    program: &'a Program,
    state: &'a State,
    all: Vec<Halt<'a>>,
    /// The failed tasks that send their work back once some clean-ups are done.
    waiting_senders: Vec<&'a TaskId>,
}

/// Each task that has failed and is not finished, with what comes of that.
pub fn failed_tasks<'a>(
    program: &'a Program,
    state: &'a State,
) -> impl Iterator<Item = (&'a Task, &'a Arc<RecordedFailure>, AfterFailure)> {
    state.run().failures().filter_map(|failure| {
        let task = state.schedule().task(failure.task.as_str())?;
        let failures = Failures::of(state.run().task(&task.id));
        Some((
            task,
            failure,
            Rules::of(program, task).after(failures, failure.kind),
        ))
    })
}

/// The failures that stop the run until a person gives `resume`.
pub fn stopping_failures<'a>(
    program: &'a Program,
    state: &'a State,
) -> impl Iterator<Item = (&'a Task, &'a Arc<RecordedFailure>)> {
    failed_tasks(program, state)
        .filter(|(task, failure, after)| {
            *after == AfterFailure::GiveUp
                && retry::catcher(program, state, task, failure.kind).is_none()
        })
        .map(|(task, failure, _)| (task, failure))
}

/// Whether the run has come to rest, and not to ask something: it has ended, failed or been interrupted.
pub fn has_stopped(program: &Program, state: &State) -> bool {
    if state.has_jobs() || state.run().open_attempt_count() > 0 {
        return false;
    }
    if state.run().ending.is_some() || state.has_given_up(program) {
        return true;
    }
    let is_cut_short = state.is_draining() || stopping_failures(program, state).next().is_some();
    is_cut_short && Halts::of(program, state).are_cleanups_done()
}

/// The tasks in the merge queue whose merge can go on, in order.
pub fn due_merges(state: &State) -> impl Iterator<Item = &Task> {
    let run = state.run();
    run.merge_queue
        .iter()
        .filter(|id| !state.is_draining() && run.task(id).state.obstacle().is_none())
        .filter_map(|id| state.schedule().task(id.as_str()))
}

/// Whether a task is a clean-up, or is in one.
pub fn is_in_cleanup(program: &Program, state: &State, task: &Task) -> bool {
    program.tree.has_cleanups
        && state
            .schedule()
            .with_parents(task)
            .any(|around| around.is_cleanup(program))
}

/// Whether a `once` step waits for `--rerun`, and is not at work.
pub fn is_held_as_once(program: &Program, state: &State, task: &Task) -> bool {
    let record = state.run().task(&task.id);
    record.state.open_attempt().is_none()
        && record.state.queued_merge().is_none()
        && Rules::of(program, task).awaits_rerun(record)
        && stop::stopped_by(program, state, task).is_none()
}

/// The finished task that a clean-up has undone, if the clean-up has run.
pub fn finished_task_undone_by<'s>(
    program: &Program,
    state: &'s State,
    cleanup: &Task,
) -> Option<&'s Task> {
    let undone = state.schedule().undone_by(program, state.run(), cleanup)?;
    let record = state.run().task(&cleanup.id);
    // An attempt of it has ended, though perhaps by a crash, or it is a group that has begun.
    let has_run = record.last_end_event.is_some() || record.body.is_some();
    (has_run && state.run().is_finished(&undone.id)).then_some(undone)
}

/// The clean-ups that must run before this task sends its work back to the step `target`. What they undo has been
/// started and is about to be reset, so it would otherwise be started twice, or be forgotten.
fn cleanups_owed_before_rework<'a>(
    program: &Program,
    state: &'a State,
    sender: &Task,
    target: usize,
) -> Vec<&'a Task> {
    let (run, schedule) = (state.run(), state.schedule());
    let group = program.options.steps[target]
        .parent
        .and_then(|step| schedule.group_around(sender, step));
    let is_reset = |task: &Task| {
        let is_beside_target = task.parent.as_ref() == group.map(|group| &group.id);
        is_beside_target
            && (task.step == target || program.tree.upstream_of(task.step).contains(&target))
    };
    let is_owed = |cleanup: &&Task| {
        let Some(started) = schedule
            .undone_by(program, run, cleanup)
            .filter(|task| run.task(&task.id).has_started)
        else {
            return false;
        };
        let is_for_another_package = sender.package.is_some()
            && started.package.is_some()
            && sender.package != started.package;
        !is_for_another_package && schedule.with_parents(started).any(is_reset)
    };
    schedule.unfinished_cleanups().filter(is_owed).collect()
}

impl<'a> Halts<'a> {
    pub fn of(program: &'a Program, state: &'a State) -> Halts<'a> {
        let mut halts = Halts {
            program,
            state,
            all: vec![],
            waiting_senders: vec![],
        };
        for (task, failure, after) in failed_tasks(program, state) {
            if after == AfterFailure::GiveUp {
                halts.all.push(Halt {
                    scope: retry::catcher(program, state, task, failure.kind),
                    culprit: Some(task),
                    failure: Some(failure),
                });
            } else if let AfterFailure::SendBack(target) = after {
                for cleanup in cleanups_owed_before_rework(program, state, task, target) {
                    halts.add(state.schedule().parent_of(cleanup), None);
                    halts.waiting_senders.push(&task.id);
                }
            }
        }
        if state.is_draining() {
            halts.add(None, None);
        }
        for broken in &state.run().broken_invariants {
            let task = broken
                .step_id
                .as_ref()
                .and_then(|id| state.schedule().task(id.as_str()));
            halts.add(None, task);
        }
        if program.tree.has_cleanups {
            halts.add_for_held_once_steps();
            halts.add_for_unfinished_cleanups();
        }
        halts
    }

    fn add(&mut self, scope: Option<&'a Task>, culprit: Option<&'a Task>) {
        self.all.push(Halt {
            scope,
            culprit,
            failure: None,
        });
    }

    fn add_for_held_once_steps(&mut self) {
        // Tasks start in their order, so one that has been started is among the first that are ready.
        const LOOK_AHEAD: usize = 64;
        let (run, schedule) = (self.state.run(), self.state.schedule());
        let slots = run.jobs.unwrap_or(self.program.mission.max_parallel);
        for task in schedule.ready().take(slots.saturating_add(LOOK_AHEAD)) {
            let record = run.task(&task.id);
            // Any other failure has a halt of its own, or is about to be dealt with.
            let is_due = record.state.failure().is_none_or(|failure| {
                Rules::of(self.program, task).after(Failures::of(record), failure.kind)
                    == AfterFailure::TryAgain
            });
            if is_due && is_held_as_once(self.program, self.state, task) {
                self.add(None, Some(task));
            }
        }
    }

    /// A clean-up that a crash has cut short is finished before anything is done again. One that has failed is not
    /// insisted on after `resume`, since it may fail only because the steps before it did.
    fn add_for_unfinished_cleanups(&mut self) {
        let (run, schedule) = (self.state.run(), self.state.schedule());
        for id in run
            .released_cleanups
            .iter()
            .filter(|id| !run.is_finished(id))
        {
            let mut failures = run
                .failures()
                .filter(|failure| run.is_within(&failure.task, Some(id)));
            let was_resumed =
                failures.any(|failure| Failures::of(run.task(&failure.task)).were_forgiven());
            if !was_resumed && let Some(cleanup) = schedule.task(id.as_str()) {
                self.add(schedule.parent_of(cleanup), None);
            }
        }
    }

    pub fn of_whole_run(&self) -> impl Iterator<Item = &Halt<'a>> {
        self.all.iter().filter(|halt| halt.scope.is_none())
    }

    /// Whether the halt keeps a task from starting, given the task and those around it.
    fn reaches<'t>(&self, halt: &Halt, with_parents: impl Iterator<Item = &'t Task>) -> bool {
        let run = self.state.run();
        for task in with_parents {
            if halt.scope.is_some_and(|scope| scope.id == task.id) {
                return true;
            }
            let holds_culprit = halt
                .culprit
                .is_some_and(|culprit| run.is_within(&culprit.id, Some(&task.id)));
            if task.is_cleanup(self.program) && !holds_culprit {
                return false;
            }
        }
        halt.scope.is_none()
    }

    pub fn hold_back(&self, task: &Task) -> bool {
        if self.waiting_senders.contains(&&task.id) {
            return true;
        }
        let schedule = self.state.schedule();
        self.all.iter().any(|halt| {
            let is_its_scope = halt.scope.is_some_and(|scope| scope.id == task.id);
            !is_its_scope && self.reaches(halt, schedule.with_parents(task))
        })
    }

    /// Whether the steps beside a clean-up can no longer start.
    fn is_in_halt(&self, cleanup: &Task) -> bool {
        let schedule = self.state.schedule();
        self.all
            .iter()
            .any(|halt| self.reaches(halt, schedule.with_parents(cleanup).skip(1)))
    }

    /// The tasks that are at work, and the clean-ups that are yet to be done in a halt.
    fn active_tasks(&self) -> Vec<&'a Task> {
        let (run, schedule) = (self.state.run(), self.state.schedule());
        let at_work = run
            .open_attempts()
            .map(|issued| &issued.step_id)
            .chain(self.state.jobs().map(|(id, _)| id));
        let mut tasks: Vec<&Task> = at_work
            .filter_map(|id| schedule.task(id.as_str()))
            .collect();
        tasks.extend(due_merges(self.state));
        tasks.extend(self.cleanups_to_do());
        tasks
    }

    fn cleanups_to_do(&self) -> impl Iterator<Item = &'a Task> {
        let unfinished = self.state.schedule().unfinished_cleanups();
        unfinished.filter(|cleanup| self.is_in_halt(cleanup) && !self.hold_back(cleanup))
    }

    pub fn are_cleanups_done(&self) -> bool {
        self.cleanups_to_do().next().is_none()
    }

    /// A clean-up that still waits for steps, none of which is going on or can start.
    pub fn cleanup_to_release(&self) -> Option<&'a Task> {
        if self.all.is_empty() {
            return None;
        }
        let (run, schedule) = (self.state.run(), self.state.schedule());
        self.cleanups_to_do().find(|cleanup| {
            !run.released_cleanups.contains(&cleanup.id)
                && schedule.waits_for(&cleanup.id).next().is_some()
                && !self.is_upstream_active(cleanup)
        })
    }

    /// Whether this is a released clean-up that must wait again, since one before it is being tried again.
    pub fn must_follow_a_cleanup(&self, task: &Task) -> bool {
        self.state.run().released_cleanups.contains(&task.id) && self.is_upstream_active(task)
    }

    fn is_upstream_active(&self, cleanup: &Task) -> bool {
        let upstream = self.program.tree.upstream_of(cleanup.step);
        let is_upstream =
            |task: &Task| task.parent == cleanup.parent && upstream.contains(&task.step);
        let schedule = self.state.schedule();
        self.active_tasks()
            .iter()
            .any(|task| schedule.with_parents(task).any(is_upstream))
    }

    /// A clean-up that went ahead in a halt which is now over.
    pub fn cleanup_to_rewind(&self) -> Option<&'a Task> {
        let released = self.state.run().released_cleanups.iter();
        let mut tasks = released.filter_map(|id| self.state.schedule().task(id.as_str()));
        tasks.find(|cleanup| {
            !self.is_in_halt(cleanup)
                && !self.is_at_work(cleanup.parent.as_ref())
                && !self.would_be_owed_again(cleanup)
        })
    }

    /// A clean-up that has undone nothing would, once rewound, hold up the same rework again. So that goes first.
    fn would_be_owed_again(&self, cleanup: &Task) -> bool {
        let mut failed = failed_tasks(self.program, self.state);
        self.program.options.steps[cleanup.step]
            .flow
            .undoes
            .is_some()
            && finished_task_undone_by(self.program, self.state, cleanup).is_none()
            && failed.any(|(.., after)| matches!(after, AfterFailure::SendBack(_)))
    }

    /// Whether a clean-up in this group is at work.
    fn is_at_work(&self, group: Option<&TaskId>) -> bool {
        let is_in_group = |task: &Task| self.state.run().is_within(&task.id, group);
        self.active_tasks()
            .into_iter()
            .any(|task| is_in_group(task) && is_in_cleanup(self.program, self.state, task))
    }

    /// A group in which a task has failed and all else has come to rest, with that failure.
    pub fn group_to_fail(&self) -> Option<(&'a Task, &'a Arc<RecordedFailure>)> {
        let mut caught = self
            .all
            .iter()
            .filter_map(|halt| halt.scope.zip(halt.failure))
            .peekable();
        caught.peek()?;
        let active_tasks = self.active_tasks();
        let run = self.state.run();
        caught.find(|(group, _)| {
            !active_tasks
                .iter()
                .any(|task| task.id != group.id && run.is_within(&task.id, Some(&group.id)))
        })
    }
}
