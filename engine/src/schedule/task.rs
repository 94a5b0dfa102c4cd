//! A task: a step in one place of a run.

use kittyc_compiler::{Action, Measure, Program};

use crate::event::flow::ListItem;
use crate::{Contents, ItemKey, Run, TaskId, TaskRecord};

/// A step with `for_each` has a task for each item, and one with `until` a task for each round. So
/// `fix`, `fix[a.rs]` and `fix[a.rs]#2` are all tasks of one step, each in the one before.
#[derive(Clone, Debug)]
pub struct Task {
    pub id: TaskId,
    /// The position in `Mission::steps`.
    pub step: usize,
    pub parent: Option<TaskId>,
    pub instance: Instance,
    pub role: Role,
    /// The work package that it, or a task around it, is for.
    pub package: Option<ItemKey>,
}

/// How much of its step a task stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instance {
    Whole,
    Package,
    /// By its index in the list.
    Item(usize),
    /// Counted from 1.
    Round(u32),
}

/// What a task does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It goes through the work packages.
    Packages,
    /// It goes through a list.
    List,
    Loop,
    /// It runs the steps of a group or of a called mission.
    Group,
    /// It is a command, an agent's step, an audit, a `stop` or the retrospective.
    Work,
}

impl Role {
    pub(super) fn of(program: &Program, step: usize, instance: Instance) -> Role {
        let flow = &program.options.steps[step].flow;
        match instance {
            Instance::Whole if program.tree.nodes[step].pipeline.is_some() => Role::Packages,
            Instance::Whole if flow.items.is_some() => Role::List,
            Instance::Whole | Instance::Package | Instance::Item(_) if flow.repeat.is_some() => {
                Role::Loop
            }
            _ if flow.has_body() => Role::Group,
            _ => Role::Work,
        }
    }
}

impl Task {
    /// Whether it has tasks in it now. After an edit of the mission, those of another role do not count.
    pub fn has_body(&self, record: &TaskRecord) -> bool {
        let contents = record.body.as_ref().map(|body| &body.contents);
        matches!(
            (self.role, contents),
            (Role::Packages, Some(Contents::Packages(_)))
                | (Role::List, Some(Contents::Items(_)))
                | (Role::Loop, Some(Contents::Rounds))
                | (Role::Group, Some(Contents::Steps(_)))
        )
    }

    /// The item of a list that it is for, as the log has it.
    pub fn item<'r>(&self, run: &'r Run) -> Option<&'r ListItem> {
        let list = run.task(self.parent.as_ref()?).body.as_ref()?;
        match (self.instance, &list.contents) {
            (Instance::Item(at), Contents::Items(items)) => Some(&items[at]),
            _ => None,
        }
    }

    /// Its work package, if it is the `for_each` step's own task for that. A task in such a task has none.
    pub fn own_package(&self) -> Option<&ItemKey> {
        match self.instance {
            Instance::Package => self.package.as_ref(),
            _ => None,
        }
    }

    pub fn is_done_by_agent(&self, program: &Program) -> bool {
        self.role == Role::Work
            && matches!(program.mission.steps[self.step].action, Action::Agent(_))
    }

    /// Whether it is a step with `always`, or one item of such a step. An item is cleaned up even if another fails.
    pub fn is_cleanup(&self, program: &Program) -> bool {
        matches!(self.instance, Instance::Whole | Instance::Item(_))
            && program.options.steps[self.step].flow.always
    }

    /// How many steps may be at work in it, if its step or the mission that it calls says so.
    pub fn max_parallel(&self, program: &Program) -> Option<usize> {
        let flow = &program.options.steps[self.step].flow;
        self.bounds(flow.max_parallel, flow.callee_max_parallel())
            .min()
    }

    /// Its limit on one measure, if its step or the mission that it calls has one.
    pub fn limit(&self, program: &Program, measure: Measure) -> Option<u64> {
        let flow = &program.options.steps[self.step].flow;
        let of_callee = flow.callee_limits().and_then(|limits| limits.get(measure));
        self.bounds(flow.limits.get(measure), of_callee).min()
    }

    /// A step's bound holds for all its items and rounds together, and a called mission's for each call.
    fn bounds<T>(&self, of_step: Option<T>, of_callee: Option<T>) -> impl Iterator<Item = T> {
        let mut bounds = [None, None];
        if self.instance == Instance::Whole {
            bounds[0] = of_step;
        }
        if self.role == Role::Group {
            bounds[1] = of_callee;
        }
        bounds.into_iter().flatten()
    }
}
