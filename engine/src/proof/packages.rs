//! Chooses the work packages of a run, and moves them through their lanes.

use kittyc_compiler::{FailureCause, NoTree, ValueType};

use super::items::LONGEST_NAMED_LENGTH;
use super::node::{Node, TestEntry};
use super::search::{DeadEnd, Search};
use super::world::{NoValue, ProofWorld};
use crate::facts::{LaneEdge, Permission};
use crate::policy::Recorder;
use crate::simulated::{self, Package};
use crate::{ItemKey, Job, LaneMove, Outcome, Result, Task};

const MOST_PLAYED_PACKAGES: usize = 2;

/// A run is easier to follow if its packages start in `planned`, even if it is a few lines longer.
const COST_OF_UNUSUAL_LANE: u32 = 30;

impl ProofWorld<'_, '_> {
    /// Chooses how many work packages there are, and the lane that each starts in.
    pub(super) fn choose_packages(&self) -> Result<Vec<Package>, DeadEnd> {
        let (search, program) = (self.search, self.search.program);
        let mut tracked = program.mission.order.clone();
        tracked.retain(|step| {
            program.tree.nodes[*step].pipeline.is_some() && search.focus.steps[*step].is_tracked
        });
        let needed = tracked
            .iter()
            .map(|step| search.focus.steps[*step].items)
            .max();
        let enough = if search.is_proving() {
            needed.unwrap_or(0)
        } else {
            MOST_PLAYED_PACKAGES
        };
        // Bystanders must succeed, which only the lack of any package makes sure of.
        let most = if tracked.is_empty() {
            enough.min(1)
        } else {
            enough
        };
        let mut counts = Vec::from_iter(0..=most);
        for step in tracked.iter().filter(|step| search.focus.outlasts(**step)) {
            let too_many = program.options.steps[*step]
                .flow
                .max_items
                .map(|most| most + 1);
            counts.extend(
                too_many.filter(|count| search.is_proving() || *count <= LONGEST_NAMED_LENGTH),
            );
        }
        let count = search.choose(counts)?;
        search.budget.spend(count)?;

        let mut lanes = vec!["planned".to_owned()];
        if !tracked.is_empty() && count <= enough {
            lanes = ValueType::of_library(&program.policy, "Lane").variants(&program.policy);
            // A test cannot start a package before its first lane.
            lanes.retain(|lane| lane != "genesis" || search.is_proving());
        }
        let mut packages = Vec::new();
        for number in 1..=count {
            let (id, lane) = (format!("WP{number:02}"), search.choose(lanes.clone())?);
            packages.push(Package::new(&id, &lane));
            let cost = if lane == "planned" {
                1
            } else {
                COST_OF_UNUSUAL_LANE
            };
            search.note(self.node, cost, || TestEntry::Package { id, lane });
        }
        Ok(packages)
    }

    pub(super) fn with_package<T>(
        &self,
        id: &ItemKey,
        read: impl FnOnce(&Package) -> T,
    ) -> Result<T> {
        let assumed = self.node.assumed.borrow();
        let package = assumed
            .packages
            .iter()
            .flatten()
            .find(|package| package.facts.id == id.as_str());
        self.as_engine_result(package.map(read).ok_or(NoValue::Fault))
    }
}

impl Search<'_> {
    /// A move with no edge is refused, unless the project has rules of its own that might allow it.
    pub(super) fn move_package(
        &self,
        node: &Node,
        task: &Task,
        job: &Job,
        moves: &[LaneMove],
    ) -> Outcome {
        let policy = &self.program.policy;
        let mut assumed = node.assumed.borrow_mut();
        let mut packages = assumed.packages.iter_mut().flatten();
        let Some(package) = packages.find(|package| {
            Some(package.facts.id.as_str()) == task.package.as_ref().map(|id| id.as_str())
        }) else {
            return Outcome::Done;
        };
        for lane_move in moves {
            // The first move of a package goes through `planned`.
            let from = match package.facts.lane.as_str() {
                "genesis" => "planned".into(),
                _ => package.facts.lane.clone(),
            };
            let edge = LaneEdge {
                from,
                to: lane_move.to.clone(),
            };
            let is_blocked = || {
                let decided = Recorder::default().ask(policy, &NoTree, &edge);
                decided.is_ok_and(|decided| decided.value == Permission::Block)
            };
            if edge.from != edge.to
                && !lane_move.is_forced
                && !policy.has_own_rules("lane_move")
                && is_blocked()
            {
                return simulated::failing(&job.work, FailureCause::Gate);
            }
            if package.facts.lane != edge.to {
                package.move_to(&edge.to);
            }
        }
        Outcome::Done
    }
}
