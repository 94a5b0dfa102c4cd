//! A mission as a tree of blocks, which is the form that the engine schedules.
//!
//! `Mission::steps` is a flat list that says what each step does. The tree says how the steps nest,
//! and all that each one waits for, including what the file leaves unsaid.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ir::{Action, Mission};

/// Steps that share a scope. Where several are ready, an earlier one starts first.
#[derive(Debug, Default)]
pub struct Block {
    /// At the top of a mission there is one for each step, at the step's own position.
    pub nodes: Vec<BlockNode>,
}

#[derive(Debug)]
pub struct BlockNode {
    /// The position in `Mission::steps`.
    pub step: usize,
    /// The steps of the same block that must finish first.
    pub needs: Vec<usize>,
    pub kind: NodeKind,
}

#[derive(Debug)]
pub enum NodeKind {
    /// The step is one task.
    Single,
    /// The step is done for each item, in the body of this group. Its own task ends once all those have.
    ForEach(Arc<ForEachGroup>),
}

/// `for_each` steps that depend directly on each other, and so go through each item together.
#[derive(Debug)]
pub struct ForEachGroup {
    /// The member that is declared first.
    pub first_step: usize,
    /// The steps around the group that any member waits for. No item starts before they finish.
    pub needs: Vec<usize>,
    /// The members, in dependency order.
    pub body: Block,
}

impl Block {
    pub(crate) fn of(mission: &Mission) -> Block {
        let mut groups: FxHashMap<usize, Arc<ForEachGroup>> = FxHashMap::default();
        let mut nodes = Vec::with_capacity(mission.steps.len());
        for (step, declared) in mission.steps.iter().enumerate() {
            let mut needs = declared.depends_on.clone();
            if matches!(declared.action, Action::Retrospective) {
                needs.extend(work_steps_except(mission, step));
            }
            let kind = match &declared.for_each {
                None => NodeKind::Single,
                Some(for_each) => {
                    let group = groups
                        .entry(for_each.group)
                        .or_insert_with(|| Arc::new(ForEachGroup::of(mission, for_each.group)));
                    needs.extend(&group.needs);
                    NodeKind::ForEach(group.clone())
                }
            };
            needs.sort_unstable();
            needs.dedup();
            nodes.push(BlockNode { step, needs, kind });
        }
        Block { nodes }
    }
}

/// The retrospective waits for these whether or not it names them.
fn work_steps_except(mission: &Mission, retrospective: usize) -> impl Iterator<Item = usize> {
    (0..mission.steps.len())
        .filter(move |step| *step != retrospective && !mission.steps[*step].is_audit)
}

impl ForEachGroup {
    fn of(mission: &Mission, first_step: usize) -> ForEachGroup {
        let is_member = |step: &usize| {
            let for_each = mission.steps[*step].for_each.as_ref();
            for_each.is_some_and(|for_each| for_each.group == first_step)
        };
        let mut group = ForEachGroup {
            first_step,
            needs: vec![],
            body: Block::default(),
        };
        for step in mission.order.iter().copied().filter(is_member) {
            let depends_on = mission.steps[step].depends_on.iter().copied();
            let (inside, outside): (Vec<_>, Vec<_>) = depends_on.partition(is_member);
            group.needs.extend(outside);
            group.body.nodes.push(BlockNode {
                step,
                needs: inside,
                kind: NodeKind::Single,
            });
        }
        group
    }

    /// The positions of the members in `Mission::steps`.
    pub fn steps(&self) -> impl Iterator<Item = usize> {
        self.body.nodes.iter().map(|node| node.step)
    }
}
