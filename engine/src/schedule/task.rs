//! A task: a step in one place of a run.

use kittyc_compiler::Program;

use crate::{Contents, ItemKey, TaskId, TaskRecord};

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

    /// Whether it is the one task of a step with `always`, and not that of an item or a round.
    pub fn is_cleanup(&self, program: &Program) -> bool {
        self.instance == Instance::Whole && program.options.steps[self.step].flow.always
    }
}
