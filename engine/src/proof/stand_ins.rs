//! Chooses the bystanders that fail in place of the others.

use std::collections::BTreeSet;

use kittyc_compiler::{Action, Program};
use rustc_hash::{FxHashMap, FxHashSet};

use super::focus::Focus;
use super::steps::has_turns;

impl Focus<'_> {
    /// Tracks one of each set of bystanders that stand between the same tracked steps and fail alike.
    /// `siblings` are the steps of one group, in dependency order.
    pub(super) fn add_stand_ins(&mut self, siblings: &[usize]) {
        let program = self.program;
        let neighbours = self.tracked_neighbours(siblings);
        let mut represented = FxHashSet::default();
        for (step, neighbours) in siblings.iter().copied().zip(neighbours) {
            let flow = &program.options.steps[step].flow;
            if self.steps[step].is_tracked || flow.continues_on_failure || !self.outlasts(step) {
                continue;
            }
            let kind = BystanderFailure::of(program, step);
            let is_represented =
                |kind| represented.contains(&(neighbours.clone(), flow.always, kind));
            let is_covered = match kind {
                BystanderFailure::Work | BystanderFailure::Rejection => is_represented(kind),
                BystanderFailure::Other => false,
            };
            if !is_covered {
                represented.insert((neighbours, flow.always, kind));
                self.track(step);
            }
        }
        for step in siblings.iter().copied() {
            if self.steps[step].is_tracked {
                self.add_stand_ins(&program.tree.nodes[step].children_in_order);
            }
        }
    }

    /// For each of the siblings, the nearest tracked steps before it and those after it.
    fn tracked_neighbours(&self, siblings: &[usize]) -> Vec<[BTreeSet<usize>; 2]> {
        let positions: FxHashMap<usize, usize> = siblings.iter().copied().zip(0..).collect();
        let mut neighbours = vec![[BTreeSet::new(), BTreeSet::new()]; siblings.len()];
        let mut edges = Vec::new();
        for (later, step) in siblings.iter().enumerate() {
            let needs = self.program.tree.nodes[*step].needs.iter();
            edges.extend(needs.filter_map(|needed| Some((*positions.get(needed)?, later))));
        }
        let mut pass_on = |from: usize, to: usize, side: usize| {
            let nearest = if self.steps[siblings[from]].is_tracked {
                [siblings[from]].into()
            } else {
                neighbours[from][side].clone()
            };
            neighbours[to][side].extend(nearest);
        };
        for (earlier, later) in &edges {
            pass_on(*earlier, *later, 0);
        }
        for (earlier, later) in edges.iter().rev() {
            pass_on(*later, *earlier, 1);
        }
        neighbours
    }
}

/// How a bystander can fail for good.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BystanderFailure {
    /// A command or an agent can, at any moment, and nothing in the step deals with that.
    Work,
    Rejection,
    /// In some other way, for which no other step can stand in.
    Other,
}

impl BystanderFailure {
    fn of(program: &Program, step: usize) -> BystanderFailure {
        let flow = &program.options.steps[step].flow;
        let fails_by_work = |child: &usize| {
            !program.options.steps[*child].flow.continues_on_failure
                && BystanderFailure::of(program, *child) == BystanderFailure::Work
        };
        match &program.mission.steps[step].action {
            _ if flow.has_body() && program.tree.nodes[step].children.iter().any(fails_by_work) => {
                BystanderFailure::Work
            }
            _ if flow.binding.is_some() => BystanderFailure::Other,
            Action::Shell { .. } | Action::Agent(_) => BystanderFailure::Work,
            Action::Approval { significance: None } if !has_turns(program, step) => {
                BystanderFailure::Rejection
            }
            Action::Approval { .. } | Action::Retrospective => BystanderFailure::Other,
        }
    }
}
