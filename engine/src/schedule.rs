//! The tasks of a run and what each waits for. It is an index over the run, kept up event by event, so
//! that a step costs the same however many there are.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use kittyc_compiler::{Block, ForEachGroup, NodeKind, Program};
use rustc_hash::FxBuildHasher;

use crate::event::Item;
use crate::{ItemKey, Run, Segment, StepId, TaskId};

/// A step in one place of the tree: at the top, or in the body of a `for_each` group for one item.
#[derive(Clone, Debug)]
pub struct Task {
    pub id: TaskId,
    pub path: Vec<Segment>,
    /// The position in `Mission::steps`.
    pub step: usize,
}

impl Task {
    /// The work package that it is for.
    pub fn item(&self) -> Option<&ItemKey> {
        self.path.iter().rev().find_map(|segment| match segment {
            Segment::Item(item) => Some(item),
            _ => None,
        })
    }
}

#[derive(Clone)]
pub struct Schedule {
    /// Where several are ready, an earlier one starts first.
    entries: IndexMap<TaskId, Entry, FxBuildHasher>,
    /// The positions of the unfinished tasks that have nothing left to wait for.
    ready: BTreeSet<usize>,
    unfinished: usize,
    /// A finished task waits for an unfinished one, as when an edit has put a new step between two old ones.
    has_finished_out_of_order: bool,
}

/// Entries refer to each other by position.
#[derive(Clone)]
struct Entry {
    task: Task,
    needs: Vec<usize>,
    dependents: Vec<usize>,
    unfinished_needs: usize,
    is_finished: bool,
}

impl Schedule {
    pub fn new(program: &Program, run: &Run) -> Schedule {
        let mut planned = Vec::new();
        TaskPlanner { program, run }.plan_block(&program.body, &mut planned);
        let mut schedule = Schedule {
            entries: IndexMap::default(),
            ready: BTreeSet::new(),
            unfinished: 0,
            has_finished_out_of_order: false,
        };
        for PlannedTask { task, .. } in &planned {
            let entry = Entry {
                task: task.clone(),
                needs: vec![],
                dependents: vec![],
                unfinished_needs: 0,
                is_finished: run.is_finished(&task.id),
            };
            schedule.entries.insert(task.id.clone(), entry);
        }
        for PlannedTask { task, needs } in &planned {
            schedule.link(&task.id, needs);
        }
        schedule
    }

    fn link(&mut self, id: &TaskId, needs: &[TaskId]) {
        let Some(at) = self.entries.get_index_of(id) else {
            return;
        };
        for needed in needs {
            let Some((needed_at, _, needed)) = self.entries.get_full_mut(needed) else {
                continue;
            };
            needed.dependents.push(at);
            let is_met = needed.is_finished;
            self.entries[at].needs.push(needed_at);
            if !is_met {
                self.entries[at].unfinished_needs += 1;
            }
        }
        let entry = &self.entries[at];
        if !entry.is_finished {
            self.unfinished += 1;
        } else if entry.unfinished_needs > 0 {
            self.has_finished_out_of_order = true;
        }
        self.update_readiness(at);
    }

    /// Takes note that a task has finished, or is unfinished again.
    pub(crate) fn set_finished(&mut self, id: &TaskId, is_finished: bool) {
        let Some((at, _, entry)) = self.entries.get_full_mut(id) else {
            return;
        };
        if entry.is_finished == is_finished {
            return;
        }
        entry.is_finished = is_finished;
        let change = if is_finished { -1 } else { 1 };
        self.unfinished = self.unfinished.saturating_add_signed(change);
        for dependent in entry.dependents.clone() {
            let waiting = &mut self.entries[dependent].unfinished_needs;
            *waiting = waiting.saturating_add_signed(change);
            self.update_readiness(dependent);
        }
        self.update_readiness(at);
    }

    fn update_readiness(&mut self, at: usize) {
        let entry = &self.entries[at];
        if !entry.is_finished && entry.unfinished_needs == 0 {
            self.ready.insert(at);
        } else {
            self.ready.remove(&at);
        }
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        self.entries.get(id).map(|entry| &entry.task)
    }

    /// A task's place in the order of preference.
    pub fn position(&self, id: &TaskId) -> Option<usize> {
        self.entries.get_index_of(id)
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> + Clone {
        self.entries.values().map(|entry| &entry.task)
    }

    /// The unfinished tasks that have nothing left to wait for, including those that have started.
    pub fn ready(&self) -> impl Iterator<Item = &Task> {
        self.ready.iter().map(|at| &self.entries[*at].task)
    }

    pub fn is_all_finished(&self) -> bool {
        self.unfinished == 0
    }

    /// The unfinished tasks that this one needs.
    pub fn waits_for(&self, id: &TaskId) -> impl Iterator<Item = &TaskId> {
        let needs = self.entries.get(id).map_or(&[][..], |entry| &entry.needs);
        needs
            .iter()
            .map(|at| &self.entries[*at])
            .filter(|needed| !needed.is_finished)
            .map(|needed| &needed.task.id)
    }

    /// These tasks and all that depend on them, in order.
    pub(crate) fn with_dependents(&self, tasks: &[&Task]) -> Vec<&Task> {
        self.reach(tasks, |_| true)
    }

    /// Like `with_dependents`, without those that wait for an unfinished task and so cannot have begun.
    /// Sending one work package back then costs the same however many wait behind it.
    pub(crate) fn with_begun_dependents(&self, tasks: &[&Task]) -> Vec<&Task> {
        self.reach(tasks, |entry| {
            entry.is_finished || self.has_finished_out_of_order
        })
    }

    fn reach(&self, tasks: &[&Task], should_descend: impl Fn(&Entry) -> bool) -> Vec<&Task> {
        let mut to_visit: Vec<usize> = tasks
            .iter()
            .filter_map(|task| self.position(&task.id))
            .collect();
        let mut reached = BTreeSet::new();
        while let Some(at) = to_visit.pop() {
            if reached.insert(at) && should_descend(&self.entries[at]) {
                to_visit.extend(&self.entries[at].dependents);
            }
        }
        reached
            .into_iter()
            .map(|at| &self.entries[at].task)
            .collect()
    }
}

/// The items that a group goes through. None until it has looked for them.
pub(crate) fn items_of<'r>(
    program: &Program,
    run: &'r Run,
    group: &ForEachGroup,
) -> Option<&'r [Item]> {
    let items_of_step = |step: usize| run.items.get(program.mission.steps[step].id.as_str());
    if group.steps().all(|step| items_of_step(step).is_some()) {
        items_of_step(group.first_step).map(|items| &**items)
    } else {
        None
    }
}

struct PlannedTask {
    task: Task,
    needs: Vec<TaskId>,
}

/// Walks the tree of blocks, and makes a task of each step for each place that it has.
struct TaskPlanner<'a> {
    program: &'a Program,
    run: &'a Run,
}

impl TaskPlanner<'_> {
    fn task(&self, step: usize, item: Option<&ItemKey>) -> Task {
        let mut path = vec![Segment::Step(StepId::from(
            self.program.mission.steps[step].id.as_str(),
        ))];
        path.extend(item.cloned().map(Segment::Item));
        Task {
            id: self.run.task_id(&path),
            path,
            step,
        }
    }

    fn ids(&self, steps: impl IntoIterator<Item = usize>, item: Option<&ItemKey>) -> Vec<TaskId> {
        steps
            .into_iter()
            .map(|step| self.task(step, item).id)
            .collect()
    }

    fn plan_block(&self, block: &Block, planned: &mut Vec<PlannedTask>) {
        for node in &block.nodes {
            let mut needs = self.ids(node.needs.iter().copied(), None);
            if let NodeKind::ForEach(group) = &node.kind {
                for item in items_of(self.program, self.run, group).unwrap_or_default() {
                    if node.step == group.first_step {
                        self.plan_item(group, item, planned);
                    }
                    needs.push(self.task(node.step, Some(&item.id)).id);
                }
            }
            planned.push(PlannedTask {
                task: self.task(node.step, None),
                needs,
            });
        }
    }

    fn plan_item(&self, group: &ForEachGroup, item: &Item, planned: &mut Vec<PlannedTask>) {
        for node in &group.body.nodes {
            let mut needs = self.ids(group.needs.iter().copied(), None);
            needs.extend(self.ids(node.needs.iter().copied(), Some(&item.id)));
            for earlier_item in &item.depends_on {
                needs.extend(self.ids(group.steps(), Some(earlier_item)));
            }
            planned.push(PlannedTask {
                task: self.task(node.step, Some(&item.id)),
                needs,
            });
        }
    }
}
