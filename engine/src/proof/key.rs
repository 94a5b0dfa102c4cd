//! Tells whether two states of a run have the same future, as far as the goal can see.
//!
//! A key has all that the engine decides from, and leaves out what only the log remembers: ids, times, earlier rounds,
//! and how a step ended once nothing will read that any more.

use indexmap::IndexSet;
use kittyc_compiler::{Origins, PolicyValue, WorkspaceMode};
use rustc_hash::FxBuildHasher;

use super::node::Node;
use super::search::Search;
use super::steps::top_of;
use super::world::ProofWorld;
use crate::decide::values;
use crate::{
    FailureKind, MergePhase, MoveOccasion, Role, Task, TaskId, TaskRecord, TaskState, Work, stop,
};

pub struct Key {
    pub state: Vec<u32>,
    /// Attempts and rounds that are used up. A state with the same `state` and no higher counts can do all that this one can.
    pub spent: Vec<u32>,
    pub in_use: Origins,
}

/// A number for each value and each name, so that a key is small.
#[derive(Default)]
pub struct Numbering {
    values: IndexSet<PolicyValue, FxBuildHasher>,
    names: IndexSet<String, FxBuildHasher>,
}

struct Writer<'w, 's> {
    search: &'w Search<'s>,
    node: &'w Node,
    key: Key,
}

impl Search<'_> {
    pub(super) fn key(&self, node: &Node) -> Key {
        let key = Key {
            state: vec![],
            spent: vec![],
            in_use: self.constants.borrow().clone(),
        };
        let mut writer = Writer {
            search: self,
            node,
            key,
        };
        writer.run();
        writer.key
    }
}

impl Writer<'_, '_> {
    fn number(&mut self, number: impl Into<u32>) {
        self.key.state.push(number.into());
    }

    fn name(&mut self, name: Option<&str>) {
        let names = &mut self.search.numbering.borrow_mut().names;
        let number = name.map(|name| {
            names
                .get_index_of(name)
                .unwrap_or_else(|| names.insert_full(name.to_owned()).0)
        });
        self.number(number.map_or(0, |number| number as u32 + 1));
    }

    /// The tasks themselves are not named, since a name holds the number of a round.
    fn steps_of<'t>(&mut self, tasks: impl Iterator<Item = &'t TaskId>) {
        for id in tasks {
            let task = self.node.state.schedule().task(id.as_str());
            self.number(task.map_or(0, |task| task.step as u32 + 1));
        }
        self.number(u32::MAX);
    }

    fn value(&mut self, value: Option<&PolicyValue>) {
        let Some(value) = value else {
            return self.number(0_u32);
        };
        self.search
            .solver
            .borrow_mut()
            .add_origins(value, &mut self.key.in_use);
        let number = self
            .search
            .numbering
            .borrow_mut()
            .values
            .insert_full(value.clone())
            .0;
        self.number(number as u32 + 1);
    }

    /// A count that bounds something. If running out cannot lead to the goal, a lower count covers a higher one.
    fn count(&mut self, count: u32, is_less_better: bool) {
        if is_less_better {
            self.key.spent.push(count);
        } else {
            self.number(count);
        }
    }

    fn run(&mut self) {
        let (search, node) = (self.search, self.node);
        let run = node.state.run();
        let assumed = node.assumed.borrow();
        if !search.is_proving() {
            self.key.spent.push(assumed.cost);
        }
        self.number(run.ending.is_some());
        self.number(node.state.is_draining());
        self.number(run.isolation.is_some());
        self.steps_of(run.stopped.iter().map(|stopped| &stopped.step_id));
        // Only the order of these failures decides anything.
        let has_rework = |id: &&TaskId| {
            let task = node.state.schedule().task(id.as_str());
            task.is_some_and(|task| search.program.mission.steps[task.step].rework.is_some())
        };
        self.steps_of(
            run.failures()
                .map(|failure| &failure.task)
                .filter(has_rework),
        );
        self.steps_of(run.merge_queue.iter());
        self.number(
            assumed
                .packages
                .as_ref()
                .map_or(0, |packages| packages.len() as u32 + 1),
        );
        for package in assumed.packages.iter().flatten() {
            self.name(Some(package.facts.lane.as_str()));
            self.number(package.facts.checkpoints.passed_gate);
            self.number(package.facts.checkpoints.reached_review);
        }
        for id in &assumed.tasks_with_history {
            let record = run.task(id);
            self.name(Some(id.as_str()));
            self.number(record.may_have_acted);
            self.number(if search.focus.reads_attempts {
                record.attempts
            } else {
                0
            });
        }
        self.number(u32::MAX);
        for step in &run.steps {
            self.task(step.as_str());
        }
    }

    /// Whether an expression may still read this step.
    fn will_be_read(&self, step: usize) -> bool {
        let (program, focus) = (self.search.program, self.search.focus);
        focus.steps[step].readers.iter().any(|reader| match reader {
            None => true,
            Some(reader) => {
                let may_run_again = focus.has_repeats && *reader != top_of(program, step);
                may_run_again
                    || !self
                        .node
                        .state
                        .run()
                        .is_finished(&program.mission.steps[*reader].id.as_str().into())
            }
        })
    }

    fn task(&mut self, id: &str) {
        let (search, node) = (self.search, self.node);
        let Some(task) = node.state.schedule().task(id) else {
            return self.number(u32::MAX);
        };
        let record = node.state.run().task(&task.id);
        let will_be_read = self.will_be_read(task.step);
        self.state(task, record, will_be_read);
        self.history(task, record, will_be_read);
        if !record.state.is_finished() {
            self.work_in_hand(task, record);
        }
        if will_be_read {
            self.readings(task, record);
        }
        let has_contents_in_use = !record.state.is_finished()
            || task.role == Role::Packages
            || search
                .program
                .tree
                .any_within(task.step, &|inner| self.will_be_read(inner));
        if task.has_body(record) && has_contents_in_use {
            self.body(task, record);
        } else {
            self.number(0_u32);
        }
    }

    fn state(&mut self, task: &Task, record: &TaskRecord, will_be_read: bool) {
        let (program, focus) = (self.search.program, self.search.focus);
        let flow = &program.options.steps[task.step].flow;
        // A `stop` looks at what was skipped, and a merge at what has failed.
        let does_ending_show = will_be_read
            || flow.undoes.is_some()
            || flow.workspace != WorkspaceMode::Shared
            || (focus.has_stops && (focus.has_repeats || task.parent.is_some()));
        // The numbers only have to differ.
        let kind = match &record.state {
            state if state.is_finished() && !does_ending_show => 0_u32,
            TaskState::Done { .. } => 1,
            TaskState::Skipped { why } => {
                let mut stops = self.node.state.run().stops_around(&task.id);
                2 + u32::from(stops.any(|stopped| stop::reason_to_skip(&stopped.step_id) == *why))
            }
            TaskState::Tolerated(_) => 4,
            TaskState::Pending => 5,
            TaskState::Running(_) | TaskState::HandedOut(_) => 6,
            TaskState::NeedsSetup(_) => 7,
            TaskState::Failed(failure) => match failure.kind {
                FailureKind::Work(_) | FailureKind::Setup => 8,
                FailureKind::AgentBrokeOff => 9,
                FailureKind::Rejection => 10,
            },
            TaskState::Queued(queued) => {
                let is_skipped = matches!(queued.afterwards, TaskState::Skipped { .. });
                11 + u32::from(is_skipped)
                    + 2 * u32::from(matches!(queued.phase, MergePhase::Checked(_)))
            }
        };
        self.number(kind);
    }

    /// What the engine remembers of a task's earlier attempts.
    fn history(&mut self, task: &Task, record: &TaskRecord, will_be_read: bool) {
        let (search, run) = (self.search, self.node.state.run());
        let step = &search.program.mission.steps[task.step];
        let options = &search.program.options.steps[task.step];
        if !search.focus.steps[task.step].is_tracked {
            return;
        }
        if !record.state.is_finished() || step.rework.is_some() {
            let is_less_better = !search.focus.outlasts(task.step) && !search.focus.reads_attempts;
            self.count(record.work_failures, is_less_better);
            self.count(record.agent_failures, is_less_better);
        }
        if step.once && !record.state.is_finished() {
            self.number(record.may_have_acted);
        }
        if search.program.tree.has_cleanups {
            self.number(run.released_cleanups.contains(&task.id));
            self.number(run.undone.contains(&task.id));
            self.number(
                options.flow.undoes.is_some()
                    && (record.last_end_event.is_some() || record.body.is_some()),
            );
        }
        if will_be_read || options.flow.workspace != WorkspaceMode::Shared {
            self.number(record.has_started);
            self.number(run.workspace_of(&task.id).is_some());
        }
        let has_products = |inner: usize| !search.program.options.steps[inner].produces.is_empty();
        if task.own_package().is_some() || search.program.tree.any_within(task.step, &has_products)
        {
            self.number(
                record.is_repeat() && (!record.state.is_finished() || search.focus.has_repeats),
            );
        }
        if let Some(package) = task.own_package() {
            let assumed = self.node.assumed.borrow();
            let mut packages = assumed.packages.iter().flatten();
            let last_move = packages
                .find(|other| other.facts.id == package.as_str())
                .and_then(|package| package.lane().last_move);
            let redo = record.redo.as_ref();
            self.number(
                redo.is_some_and(|redo| redo.last_move.is_none() || redo.last_move == last_move),
            );
        }
    }

    fn work_in_hand(&mut self, task: &Task, record: &TaskRecord) {
        let node = self.node;
        let job = match node.state.job_of(&task.id) {
            None => 0_u32,
            Some(Work::Execute(_)) => 1,
            Some(Work::EnterWorkspace { .. }) => 2,
            Some(Work::Verify { .. }) => 3,
            Some(Work::CheckMerge(_)) => 4,
            Some(Work::LandMerge { .. }) => 5,
            Some(Work::CheckTerms { .. }) => 6,
            Some(Work::Prepare { .. }) => 7,
            Some(Work::Move { occasion, .. }) => match occasion {
                MoveOccasion::Start => 8,
                MoveOccasion::Success(_) => 9,
                MoveOccasion::Failure { .. } => 10,
                MoveOccasion::Merged => 11,
            },
            Some(_) => 12,
        };
        self.number(job);
        let question = node.state.run().questions_holding(&task.id).next();
        let effects = question.iter().flat_map(|question| {
            question
                .options()
                .into_iter()
                .filter_map(|word| question.effect_of(word))
        });
        self.number(effects.fold(0_u32, |all, effect| all | 1 << effect as u32));
        if let Some(failure) = record.state.failure() {
            self.number(failure.is_handled);
            self.number(self.search.is_waiting(node, task));
        }
    }

    /// What an expression can read of a task, beside its state.
    fn readings(&mut self, task: &Task, record: &TaskRecord) {
        let (search, node) = (self.search, self.node);
        let focus = &search.focus.steps[task.step];
        if search.focus.reads_attempts {
            self.number(record.attempts);
        } else {
            self.number(record.attempts > 0);
        }
        if focus.is_approval_read {
            self.number(values::is_approved(
                &ProofWorld::new(search, node).turn(),
                task,
            ));
        }
        let assumed = node.assumed.borrow();
        let known = assumed.tasks.get(&task.id);
        let has_output = matches!(record.state, TaskState::Done { .. } | TaskState::Queued(_))
            || node.state.job_of(&task.id).is_some();
        self.value(
            known
                .and_then(|known| known.output.as_ref())
                .filter(|_| has_output && focus.is_output_read),
        );
        self.value(
            known
                .and_then(|known| known.ending.as_ref())
                .filter(|_| record.state.is_finished()),
        );
    }

    fn body(&mut self, task: &Task, record: &TaskRecord) {
        let (search, node) = (self.search, self.node);
        let focus = &search.focus.steps[task.step];
        let mut children = record.children();
        if task.role == Role::Loop {
            let is_less_better = search.is_proving() && !focus.is_round_read;
            self.count(children.len() as u32, is_less_better);
            let kept = 1 + usize::from(focus.is_previous_read);
            children = &children[children.len().saturating_sub(kept)..];
        }
        self.number(children.len() as u32 + 1);
        let stopped = record.body.iter().filter_map(|body| body.stopped.as_ref());
        self.steps_of(stopped.map(|stopped| &stopped.step_id));
        if let Some(known) = node
            .assumed
            .borrow()
            .tasks
            .get(&task.id)
            .filter(|_| focus.is_followed)
        {
            self.number(known.has_more_items);
            let arguments = known.arguments.iter().map(|(_, value)| value);
            for value in known.items.iter().chain(arguments) {
                self.value(Some(value));
            }
        }
        self.number(u32::MAX);
        for child in children {
            self.task(child.as_str());
        }
    }
}
