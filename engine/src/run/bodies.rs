//! The fold of groups, lists and loops: the tasks in a task, and a `stop` among them.

use std::sync::Arc;

use super::{Run, Touched};
use crate::event::flow::{GroupOpened, ListItem, Stopped};
use crate::event::{Item, StepResult};
use crate::task::TaskEvent;
use crate::{Body, Contents, FailureKind, RecordedFailure, Segment, StepId, TaskId, TaskState};

impl Run {
    /// Gives a task an empty body in place of any that it had.
    pub(super) fn open(&mut self, id: &TaskId, contents: Contents, event_id: &str) {
        // The tasks of work packages outlast their step's list, as they did in format 1.
        if !matches!(contents, Contents::Packages(_)) {
            self.forget_body(id);
        }
        let task = self.transition(id, TaskEvent::Opened);
        task.has_started = true;
        task.body = Some(Box::new(Body {
            children: vec![],
            contents,
            event_id: event_id.to_owned(),
            stopped: None,
        }));
    }

    fn add_child(&mut self, parent: &TaskId, segment: &Segment) {
        let child = self.child_id(parent, segment);
        self.task_mut(&child).parent = Some(parent.clone());
        if let Some(body) = &mut self.task_mut(parent).body {
            body.children.push(child);
        }
    }

    pub(super) fn open_group(&mut self, opened: &GroupOpened, event_id: &str) {
        self.open(
            &opened.step_id,
            Contents::Steps(opened.inputs.clone()),
            event_id,
        );
        for step in &opened.steps {
            self.add_child(&opened.step_id, &Segment::Step(step.clone()));
        }
    }

    pub(super) fn open_list(&mut self, id: &TaskId, items: &Arc<[ListItem]>, event_id: &str) {
        self.open(id, Contents::Items(items.clone()), event_id);
        for item in items.iter() {
            self.add_child(id, &Segment::Item(item.key.clone()));
        }
    }

    pub(super) fn open_packages(&mut self, id: &TaskId, packages: &Arc<[Item]>, event_id: &str) {
        // A step that has finished stays so when an edit gives its pipeline another member.
        let finished = Some(self.task(id).state.clone()).filter(TaskState::is_finished);
        self.open(id, Contents::Packages(packages.clone()), event_id);
        if let Some(finished) = finished {
            self.task_mut(id).state = finished;
        }
        for package in packages.iter() {
            self.add_child(id, &Segment::Item(package.id.clone()));
        }
    }

    pub(super) fn add_round(&mut self, id: &TaskId, round: u32) {
        self.add_child(id, &Segment::Round(round));
    }

    pub(super) fn change_group(&mut self, id: &TaskId, steps: &[StepId]) {
        let Some(body) = &mut self.task_mut(id).body else {
            return;
        };
        let earlier = std::mem::take(&mut body.children);
        for step in steps {
            self.add_child(id, &Segment::Step(step.clone()));
        }
        for child in earlier {
            if !self.task(id).children().contains(&child) {
                self.forget_body(&child);
                self.start_over(&child);
            }
        }
    }

    /// Starts all the tasks in a task over.
    pub(super) fn forget_body(&mut self, id: &TaskId) {
        let Some(body) = self.task_mut(id).body.take() else {
            return;
        };
        for child in &body.children {
            self.forget_body(child);
            self.start_over(child).has_started = false;
        }
    }

    /// Ends what is unfinished in a task, since `failed` has failed as a whole. Returns a failure in it, if there is one.
    pub(super) fn give_up_body(
        &mut self,
        id: &TaskId,
        failed: &TaskId,
        touched: &mut Touched,
    ) -> Option<Arc<RecordedFailure>> {
        let mut first_failure = None;
        for child in self.task(id).children().to_vec() {
            self.released_cleanups.shift_remove(&child);
            if self.is_finished(&child) {
                continue;
            }
            let failure_within = self.give_up_body(&child, failed, touched);
            let failure = self
                .task(&child)
                .state
                .failure()
                .cloned()
                .or(failure_within);
            let event = match &failure {
                Some(failure) => TaskEvent::Tolerated(failure.clone()),
                None => TaskEvent::Skipped {
                    why: format!("`{failed}` has failed"),
                },
            };
            self.finish_without_merge(&child, event);
            self.questions.retain(|_, open| open.question.task != child);
            first_failure = first_failure.or(failure);
            touched.tasks.push(child);
        }
        first_failure
    }

    pub(super) fn stop(&mut self, stopped: &Arc<Stopped>) {
        let id = &stopped.step_id;
        let task = self.task_mut(id);
        task.attempts += 1;
        let event = if stopped.is_failure {
            let cause = format!("ends the mission: {}", stopped.reason);
            let failure = RecordedFailure::new(
                id.clone(),
                task.attempts,
                FailureKind::Work(StepResult::Failed),
                cause,
            );
            TaskEvent::Tolerated(Arc::new(failure))
        } else {
            TaskEvent::Succeeded {
                output: Some(String::new()),
            }
        };
        self.finish(id, event);
        if let Some(slot) = self.stop_slot(stopped.call.as_ref()) {
            slot.get_or_insert(stopped.clone());
        }
        let moot = self
            .questions()
            .filter(|question| self.is_within(&question.task, stopped.call.as_ref()));
        for question in moot.map(|question| question.id.clone()).collect::<Vec<_>>() {
            self.questions.shift_remove(&question);
        }
    }

    /// Where the `stop` of a called mission is kept, or that of the run's own for None.
    fn stop_slot(&mut self, call: Option<&TaskId>) -> Option<&mut Option<Arc<Stopped>>> {
        match call {
            Some(call) => Some(&mut self.task_mut(call).body.as_mut()?.stopped),
            None => Some(&mut self.stopped),
        }
    }

    /// The `stop`s that have been reached in the missions that a task is in, the innermost first.
    pub fn stops_around<'r>(&'r self, id: &'r TaskId) -> impl Iterator<Item = &'r Arc<Stopped>> {
        let bodies = self
            .with_parents(id)
            .skip(1)
            .filter_map(|around| self.task(around).body.as_ref());
        bodies
            .filter_map(|body| body.stopped.as_ref())
            .chain(&self.stopped)
    }

    /// If this task has stopped a mission, lets that go on.
    pub(super) fn take_back_stop(&mut self, id: &TaskId) {
        let own = self
            .stops_around(id)
            .find(|stopped| stopped.step_id == *id)
            .cloned();
        if let Some(slot) = own.and_then(|stopped| self.stop_slot(stopped.call.as_ref())) {
            *slot = None;
        }
    }
}
