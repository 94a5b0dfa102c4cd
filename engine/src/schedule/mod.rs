//! The tasks of a run and what each waits for. It is an index over the run, kept up event by event, so
//! that a step costs the same however many there are.

mod plan;
mod task;

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::sync::Arc;

use kittyc_compiler::{Pipeline, Program};
use rustc_hash::FxHashMap;

use self::plan::{PlannedTask, Planner};
pub use self::task::{Instance, Role, Task};
use crate::run::Touched;
use crate::{Run, TaskId};

/// A task's place in the order of preference: that of the task around it, and then its own number there.
pub type Rank = Arc<[u32]>;

#[derive(Clone, Default)]
pub struct Schedule {
    /// An entry that has been dropped stays here, with nothing that refers to it.
    entries: Vec<Entry>,
    positions: FxHashMap<TaskId, usize>,
    /// The unfinished tasks that have nothing left to wait for.
    ready: BTreeMap<Rank, usize>,
    /// The unfinished tasks of steps with `always`.
    cleanups: BTreeMap<Rank, usize>,
    unfinished: usize,
    /// A finished task waits for an unfinished one, as when an edit has put a new step between two old ones.
    has_finished_out_of_order: bool,
}

/// Entries refer to each other by position.
#[derive(Clone)]
struct Entry {
    task: Task,
    rank: Rank,
    parent: Option<usize>,
    children: Vec<usize>,
    needs: Vec<usize>,
    dependents: Vec<usize>,
    unfinished_needs: usize,
    unfinished_children: usize,
    is_finished: bool,
    is_cleanup: bool,
    /// It is a clean-up that no longer waits for its needs.
    is_released: bool,
}

impl Schedule {
    pub fn new(program: &Program, run: &Run) -> Schedule {
        let planner = Planner { program, run };
        let mut schedule = Schedule::default();
        schedule.add(&planner, planner.steps(None), &[], 0);
        schedule
    }

    /// Catches up with an event that the run has folded.
    pub(crate) fn update(&mut self, program: &Program, run: &Run, touched: &Touched) {
        if touched.everything {
            *self = Schedule::new(program, run);
            return;
        }
        let planner = Planner { program, run };
        for id in &touched.bodies {
            if let Some(&at) = self.positions.get(id) {
                self.drop_children(at);
                self.add_children(&planner, at);
                self.refresh(run, at);
            }
        }
        if let Some(&at) = touched
            .new_round
            .as_ref()
            .and_then(|id| self.positions.get(id))
        {
            let Entry {
                task,
                rank,
                children,
                ..
            } = &self.entries[at];
            let round = planner.turn(task, children.len());
            self.add(&planner, vec![round], &rank.clone(), children.len());
        }
        for id in &touched.tasks {
            if let Some(&at) = self.positions.get(id) {
                self.refresh(run, at);
            }
        }
    }

    /// Adds tasks that wait only for each other, and all that is in them. They rank from `first_number` on.
    fn add(
        &mut self,
        planner: &Planner,
        planned: Vec<PlannedTask>,
        outer_rank: &[u32],
        first_number: usize,
    ) {
        let first = self.entries.len();
        let mut needs_of_each = Vec::with_capacity(planned.len());
        for (number, PlannedTask { task, needs }) in (first_number as u32..).zip(planned) {
            self.positions.insert(task.id.clone(), self.entries.len());
            self.entries.push(Entry {
                rank: outer_rank.iter().copied().chain([number]).collect(),
                parent: None,
                children: vec![],
                needs: vec![],
                dependents: vec![],
                unfinished_needs: 0,
                unfinished_children: 0,
                is_finished: planner.run.is_finished(&task.id),
                is_cleanup: task.is_cleanup(planner.program),
                is_released: planner.run.released_cleanups.contains(&task.id),
                task,
            });
            needs_of_each.push(needs);
        }
        let added = first..self.entries.len();
        for (at, needs) in added.clone().zip(needs_of_each) {
            self.link(at, &needs);
        }
        for at in added {
            self.add_children(planner, at);
        }
    }

    fn add_children(&mut self, planner: &Planner, at: usize) {
        let children = planner.children(&self.entries[at].task);
        self.add(planner, children, &self.entries[at].rank.clone(), 0);
    }

    fn link(&mut self, at: usize, needs: &[TaskId]) {
        for needed in needs
            .iter()
            .filter_map(|id| self.positions.get(id).copied())
        {
            self.entries[needed].dependents.push(at);
            self.entries[at].needs.push(needed);
            if !self.entries[needed].is_finished {
                self.entries[at].unfinished_needs += 1;
            }
        }
        let entry = &self.entries[at];
        let is_finished = entry.is_finished;
        if !is_finished {
            self.unfinished += 1;
        } else if entry.unfinished_needs > 0 {
            self.has_finished_out_of_order = true;
        }
        if let Some(&parent) = entry
            .task
            .parent
            .as_ref()
            .and_then(|id| self.positions.get(id))
        {
            self.entries[at].parent = Some(parent);
            self.entries[parent].children.push(at);
            self.entries[parent].unfinished_children += usize::from(!is_finished);
            self.index(parent);
        }
        self.index(at);
    }

    fn drop_children(&mut self, at: usize) {
        self.entries[at].unfinished_children = 0;
        for child in std::mem::take(&mut self.entries[at].children) {
            self.drop_children(child);
            let entry = &self.entries[child];
            self.positions.remove(&entry.task.id);
            self.ready.remove(&entry.rank);
            self.cleanups.remove(&entry.rank);
            self.unfinished -= usize::from(!entry.is_finished);
        }
    }

    /// Takes note that a task has finished, is unfinished again, or has been released.
    fn refresh(&mut self, run: &Run, at: usize) {
        let entry = &mut self.entries[at];
        entry.is_released = run.released_cleanups.contains(&entry.task.id);
        let is_finished = run.is_finished(&entry.task.id);
        if entry.is_finished != is_finished {
            entry.is_finished = is_finished;
            let change = if is_finished { -1 } else { 1 };
            self.unfinished = self.unfinished.saturating_add_signed(change);
            for dependent in entry.dependents.clone() {
                let waiting = &mut self.entries[dependent];
                waiting.unfinished_needs = waiting.unfinished_needs.saturating_add_signed(change);
                self.index(dependent);
            }
            if let Some(parent) = self.entries[at].parent {
                let waiting = &mut self.entries[parent];
                waiting.unfinished_children =
                    waiting.unfinished_children.saturating_add_signed(change);
                self.index(parent);
            }
        }
        self.index(at);
    }

    /// Puts a task into `ready` and `cleanups`, or takes it out.
    fn index(&mut self, at: usize) {
        let entry = &self.entries[at];
        let waits =
            entry.unfinished_children > 0 || (entry.unfinished_needs > 0 && !entry.is_released);
        for (index, belongs) in [
            (&mut self.ready, !waits),
            (&mut self.cleanups, entry.is_cleanup),
        ] {
            if belongs && !entry.is_finished {
                index.insert(entry.rank.clone(), at);
            } else {
                index.remove(&entry.rank);
            }
        }
    }

    fn entry(&self, id: &str) -> Option<&Entry> {
        self.positions.get(id).map(|at| &self.entries[*at])
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        self.entry(id).map(|entry| &entry.task)
    }

    /// The task that a person names: by its id, or else by the id of a step in a group that has only one task.
    pub fn task_named(&self, program: &Program, name: &str) -> Option<&Task> {
        if let Some(task) = self.task(name) {
            return Some(task);
        }
        let is_meant = |task: &&Task| {
            task.instance == Instance::Whole && program.mission.steps[task.step].id == name
        };
        match Vec::from_iter(self.tasks().filter(is_meant))[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// A task, and then those that it is in from the inside out.
    pub fn with_parents<'s>(&'s self, task: &'s Task) -> impl Iterator<Item = &'s Task> {
        std::iter::successors(Some(task), |task| self.parent_of(task))
    }

    /// The task of a group or a call that this task is, or is in.
    pub(crate) fn group_around<'s>(&'s self, task: &'s Task, step: usize) -> Option<&'s Task> {
        let mut around = self.with_parents(task);
        around.find(|around| around.step == step && around.role == Role::Group)
    }

    /// The task that a clean-up's `undoes` names. Only the clean-up as a whole has one, and not its items or rounds.
    pub(crate) fn undone_by(&self, program: &Program, run: &Run, cleanup: &Task) -> Option<&Task> {
        if cleanup.instance != Instance::Whole {
            return None;
        }
        let step = program.options.steps[cleanup.step].flow.undoes?;
        let id = run.step_task_id(cleanup.parent.as_ref(), &program.mission.steps[step].id);
        self.task(id.as_str())
    }

    pub fn parent_of(&self, task: &Task) -> Option<&Task> {
        self.task(task.parent.as_ref()?.as_str())
    }

    pub fn rank(&self, id: &TaskId) -> Option<Rank> {
        self.entry(id.as_str()).map(|entry| entry.rank.clone())
    }

    /// In the order of preference.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> + Clone {
        self.in_order(self.positions.values().copied()).into_iter()
    }

    fn in_order(&self, positions: impl Iterator<Item = usize>) -> Vec<&Task> {
        let mut entries: Vec<&Entry> = positions.map(|at| &self.entries[at]).collect();
        entries.sort_unstable_by_key(|entry| &entry.rank);
        entries.into_iter().map(|entry| &entry.task).collect()
    }

    /// The unfinished tasks that have nothing left to wait for, including those that have started.
    pub fn ready(&self) -> Ready<'_> {
        Ready {
            schedule: self,
            rest: self.ready.range::<Rank, _>(..),
        }
    }

    pub(crate) fn unfinished_cleanups(&self) -> impl Iterator<Item = &Task> {
        self.cleanups.values().map(|at| &self.entries[*at].task)
    }

    /// How many tasks it has had, as a measure of what a copy costs.
    pub(crate) fn size(&self) -> usize {
        self.entries.len()
    }

    /// The tasks that this one depends on directly, finished or not.
    pub fn needs_of(&self, id: &TaskId) -> impl Iterator<Item = &TaskId> {
        let needs = self
            .entry(id.as_str())
            .into_iter()
            .flat_map(|entry| &entry.needs);
        needs.map(|at| &self.entries[*at].task.id)
    }

    pub fn is_all_finished(&self) -> bool {
        self.unfinished == 0
    }

    /// The unfinished tasks that this one depends on.
    pub fn waits_for(&self, id: &TaskId) -> impl Iterator<Item = &TaskId> {
        let needs = self
            .entry(id.as_str())
            .map_or(&[][..], |entry| &entry.needs);
        needs
            .iter()
            .map(|at| &self.entries[*at])
            .filter(|needed| !needed.is_finished)
            .map(|needed| &needed.task.id)
    }

    /// These tasks, all that depend on them and those that any of these are in, in order.
    pub(crate) fn with_dependents(&self, tasks: &[&Task]) -> Vec<&Task> {
        self.reach(tasks, |_| true)
    }

    /// Like `with_dependents`, without those that wait for an unfinished task and so cannot have begun.
    /// Sending one work package back then costs the same however many wait behind it.
    pub(crate) fn with_begun_dependents(&self, run: &Run, tasks: &[&Task]) -> Vec<&Task> {
        self.reach(tasks, |entry| {
            entry.is_finished
                || self.has_finished_out_of_order
                || run.undone.contains(&entry.task.id)
        })
    }

    fn reach(&self, tasks: &[&Task], should_descend: impl Fn(&Entry) -> bool) -> Vec<&Task> {
        let mut to_visit: Vec<usize> = tasks
            .iter()
            .filter_map(|task| self.positions.get(&task.id).copied())
            .collect();
        let mut reached = BTreeSet::new();
        while let Some(at) = to_visit.pop() {
            let entry = &self.entries[at];
            if reached.insert(at) && should_descend(entry) {
                to_visit.extend(entry.dependents.iter().chain(&entry.parent));
            }
        }
        self.in_order(reached.into_iter())
    }
}

/// The ready tasks, in the order of preference.
pub struct Ready<'s> {
    schedule: &'s Schedule,
    rest: btree_map::Range<'s, Rank, usize>,
}

impl Ready<'_> {
    /// Passes over the remaining tasks in this one, without looking at each.
    pub(crate) fn leave(&mut self, around: &Task) {
        // The tasks of work packages rank beside their step, and not under it.
        if around.role != Role::Packages
            && let Some(rank) = self.schedule.rank(&around.id)
        {
            let after_all_in_it: Rank = rank.iter().copied().chain([u32::MAX]).collect();
            self.rest = self.schedule.ready.range(after_all_in_it..);
        }
    }
}

impl<'s> Iterator for Ready<'s> {
    type Item = &'s Task;

    fn next(&mut self) -> Option<&'s Task> {
        let (_, at) = self.rest.next()?;
        Some(&self.schedule.entries[*at].task)
    }
}

/// Whether a pipeline in this group, or at the top, has looked for its work packages.
pub(crate) fn has_packages(
    program: &Program,
    run: &Run,
    group: Option<&TaskId>,
    pipeline: &Pipeline,
) -> bool {
    Planner { program, run }
        .packages_of(group, pipeline)
        .is_some()
}
