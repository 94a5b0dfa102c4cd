//! The fold of a reset: which tasks are to be done again, and what they remember.

use rustc_hash::FxHashSet;

use super::{Run, Touched};
use crate::event::Reset;
use crate::task::{Redo, TaskEvent};
use crate::{TaskId, TaskRecord, Used};

impl Run {
    pub(super) fn reset(&mut self, reset: &Reset, touched: &mut Touched) {
        // A task that is rerun is still told what it would have been told.
        let feedback_for = |id| {
            self.task(reset.sent_by.as_ref().unwrap_or(id))
                .feedback
                .clone()
        };
        let feedback: Vec<_> = reset.back_to.iter().map(feedback_for).collect();
        let keeps_count: FxHashSet<&TaskId> = reset.counting.iter().collect();
        for id in &reset.steps {
            let work_failures = self.task(id).work_failures;
            // A step keeps its work packages, since only some of them may be sent back.
            if self.task(id).body.is_some() && self.task(id).packages().is_none() {
                self.forget_body(id);
                touched.bodies.push(id.clone());
            }
            let task = self.start_over(id);
            if keeps_count.contains(id) {
                task.work_failures = work_failures;
            }
        }
        let is_rerun = reset.sent_by.is_none();
        for (id, feedback) in reset.back_to.iter().zip(feedback) {
            let task = self.task_mut(id);
            task.feedback = feedback;
            task.redo = Some(Redo {
                last_move: reset.last_moves.get(id).cloned(),
            });
            // Only a person's `--rerun` of this very task lets a `once` step act again.
            if is_rerun {
                task.may_have_acted = false;
            }
        }
        for id in &reset.undone {
            let task = self.task_mut(id);
            task.has_started = false;
            task.redo.get_or_insert(Redo { last_move: None });
            self.undone.insert(id.clone());
        }
        for id in &reset.reopen {
            self.transition(id, TaskEvent::Reset);
        }
        for step in &reset.collapse {
            self.task_mut(step).body = None;
            touched.everything = true;
        }
        touched
            .tasks
            .extend(reset.steps.iter().chain(&reset.reopen).cloned());
    }

    pub(crate) fn forget_attempts(&mut self, id: &TaskId) {
        let task = self.task_mut(id);
        task.attempts = 0;
        task.may_have_acted = false;
    }

    /// Makes a task pending. It keeps what no second try can take back: its attempts, its effect and its cost.
    pub(super) fn start_over(&mut self, id: &TaskId) -> &mut TaskRecord {
        self.questions.retain(|_, open| open.question.task != *id);
        self.released_cleanups.shift_remove(id);
        self.rate_limited.shift_remove(id);
        self.undone.shift_remove(id);
        self.take_back_stop(id);
        let task = self.transition(id, TaskEvent::Reset);
        *task = TaskRecord {
            attempts: task.attempts,
            may_have_acted: task.may_have_acted,
            has_started: task.has_started,
            decisions: std::mem::take(&mut task.decisions),
            parent: task.parent.take(),
            body: task.body.take(),
            used: std::mem::replace(&mut task.used, Used::NOTHING),
            ..TaskRecord::NEW
        };
        task
    }
}
