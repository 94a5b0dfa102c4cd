//! A mission as a tree, which is the form that the engine schedules.
//!
//! `Mission::steps` is a flat list that says what each step does. The tree says how the steps nest,
//! and all that each one waits for, including what the file leaves unsaid.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ir::{Action, Mission};
use super::options::MissionOptions;

#[derive(Debug, Default)]
pub struct StepTree {
    /// The steps at the top. Where several are ready, an earlier one starts first.
    pub top: Vec<usize>,
    /// The same in dependency order.
    pub top_in_order: Vec<usize>,
    /// One for each step, at the step's own position.
    pub nodes: Vec<StepNode>,
    /// Whether any step has `always`.
    pub has_cleanups: bool,
    /// The steps whose work comes before an audit that can ask a person.
    pub before_audits: FxHashSet<usize>,
    /// Whether the mission or any step has `limits`.
    pub has_limits: bool,
}

#[derive(Debug, Default)]
pub struct StepNode {
    /// The steps beside it that must finish first.
    pub needs: Vec<usize>,
    /// The steps of its group or called mission, in the order of preference.
    pub children: Vec<usize>,
    /// The same in dependency order.
    pub children_in_order: Vec<usize>,
    /// Set for `for_each: work_packages`.
    pub pipeline: Option<Arc<Pipeline>>,
}

/// `for_each: work_packages` steps that depend directly on each other, and so go through each package together.
#[derive(Debug)]
pub struct Pipeline {
    /// The member that is declared first.
    pub first_step: usize,
    /// The steps around the pipeline that any member waits for. No package starts before they finish.
    pub needs: Vec<usize>,
    /// The members in dependency order, each with the members that it waits for.
    pub members: Vec<(usize, Vec<usize>)>,
}

impl StepTree {
    pub(crate) fn of(mission: &Mission, options: &MissionOptions) -> StepTree {
        let mut tree = StepTree {
            has_limits: !options.limits.is_empty(),
            ..StepTree::default()
        };
        tree.nodes
            .resize_with(mission.steps.len(), StepNode::default);
        for &step in &mission.order {
            match options.steps[step].parent {
                Some(parent) => tree.nodes[parent].children_in_order.push(step),
                None => tree.top_in_order.push(step),
            }
            let flow = &options.steps[step].flow;
            tree.has_cleanups |= flow.always;
            tree.has_limits |= flow.stated_limits().next().is_some();
        }
        tree.top = in_declared_order(&tree.top_in_order);
        for node in &mut tree.nodes {
            node.children = in_declared_order(&node.children_in_order);
        }
        let mut pipelines: FxHashMap<usize, Arc<Pipeline>> = FxHashMap::default();
        for &step in &mission.order {
            let declared = &mission.steps[step];
            let mut needs = declared.depends_on.clone();
            // The retrospective waits for all other steps, whether or not it names them.
            if matches!(declared.action, Action::Retrospective) {
                let others = tree.top.iter().copied().filter(|other| *other != step);
                needs.extend(others.filter(|other| !mission.steps[*other].is_audit));
            }
            if let Some(for_each) = &declared.for_each {
                let pipeline = pipelines
                    .entry(for_each.group)
                    .or_insert_with(|| Arc::new(Pipeline::of(mission, for_each.group)));
                needs.extend(&pipeline.needs);
                tree.nodes[step].pipeline = Some(pipeline.clone());
            }
            needs.sort_unstable();
            needs.dedup();
            tree.nodes[step].needs = needs;
        }
        let is_audit =
            |step: &usize| matches!(mission.steps[*step].action, Action::Approval { .. });
        tree.before_audits = tree.steps_before(options, (0..mission.steps.len()).filter(is_audit));
        tree
    }

    /// Whether this step, or one in it at any depth, is of a kind.
    pub fn any_within(&self, step: usize, is_of_kind: &impl Fn(usize) -> bool) -> bool {
        is_of_kind(step)
            || self.nodes[step]
                .children
                .iter()
                .any(|child| self.any_within(*child, is_of_kind))
    }

    /// The steps that a step waits for, directly or not.
    pub fn upstream_of(&self, step: usize) -> FxHashSet<usize> {
        self.upstream_of_any(vec![step])
    }

    /// The steps that one of these, or a group around it, waits for, and all the steps in those.
    pub fn steps_before(
        &self,
        options: &MissionOptions,
        steps: impl IntoIterator<Item = usize>,
    ) -> FxHashSet<usize> {
        let around = steps
            .into_iter()
            .flat_map(|step| options.with_parents(step));
        let mut unvisited = Vec::from_iter(self.upstream_of_any(around.collect()));
        let mut before = FxHashSet::default();
        while let Some(step) = unvisited.pop() {
            if before.insert(step) {
                unvisited.extend(&self.nodes[step].children);
            }
        }
        before
    }

    fn upstream_of_any(&self, mut unvisited: Vec<usize>) -> FxHashSet<usize> {
        let mut upstream = FxHashSet::default();
        while let Some(later) = unvisited.pop() {
            let needs = self.nodes[later].needs.iter().copied();
            unvisited.extend(needs.filter(|needed| upstream.insert(*needed)));
        }
        upstream
    }
}

fn in_declared_order(steps: &[usize]) -> Vec<usize> {
    let mut sorted = steps.to_vec();
    sorted.sort_unstable();
    sorted
}

impl Pipeline {
    fn of(mission: &Mission, first_step: usize) -> Pipeline {
        let is_member = |step: &usize| {
            let for_each = mission.steps[*step].for_each.as_ref();
            for_each.is_some_and(|for_each| for_each.group == first_step)
        };
        let mut pipeline = Pipeline {
            first_step,
            needs: vec![],
            members: vec![],
        };
        for step in mission.order.iter().copied().filter(is_member) {
            let depends_on = mission.steps[step].depends_on.iter().copied();
            let (inside, outside): (Vec<_>, Vec<_>) = depends_on.partition(is_member);
            pipeline.needs.extend(outside);
            pipeline.members.push((step, inside));
        }
        pipeline
    }

    /// The positions of the members in `Mission::steps`.
    pub fn steps(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|(step, _)| *step)
    }
}
