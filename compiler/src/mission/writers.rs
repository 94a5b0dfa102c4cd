//! Finds the steps that can run at once in one working tree, and write the same files.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::ir::{Action, Mission};
use super::options::{Access, MissionOptions};
use super::tree::StepTree;
use super::workspace::{Glob, WorkspaceMode};
use crate::policy::pattern::{Overlap, Pattern};
use crate::{Code, Diagnostic};

/// More warnings than this would say nothing new.
const MOST_WARNINGS: usize = 20;
/// Past this many comparisons of globs that start alike, the rest are taken to be apart.
const MOST_COMPARISONS: usize = 2000;

/// A warning for each step that may overwrite the work of another, if several run at once. A step with
/// `workspace: auto` counts as isolated, since the run warns of that itself.
pub fn overlapping_writers(mission: &Mission, options: &MissionOptions) -> Vec<Diagnostic> {
    let mut analysis = Analysis::new(mission, options);
    let writers: Vec<usize> = mission
        .order
        .iter()
        .copied()
        .filter(|step| analysis.is_writer(*step))
        .collect();
    let mut warnings = Vec::new();
    for (at, &step) in writers.iter().enumerate() {
        let mut earlier_and_itself = writers[..=at].iter();
        warnings.extend(earlier_and_itself.find_map(|other| analysis.clash(*other, step)));
        if warnings.len() == MOST_WARNINGS {
            break;
        }
    }
    warnings
}

struct Analysis<'p> {
    mission: &'p Mission,
    options: &'p MissionOptions,
    /// For each step, the steps beside it that it waits for, directly or not.
    upstream: Vec<FixedBitSet>,
    compared: FxHashMap<(String, String), Option<Clash>>,
}

/// What two steps may both write.
#[derive(Clone)]
enum Clash {
    /// This step has no `writes`.
    Anything(usize),
    Path(String),
    SomePath,
}

impl<'p> Analysis<'p> {
    fn new(mission: &'p Mission, options: &'p MissionOptions) -> Analysis<'p> {
        let tree = StepTree::of(mission, options);
        let mut upstream = vec![FixedBitSet::new(); mission.steps.len()];
        for &step in &mission.order {
            let mut before = FixedBitSet::new();
            for &needed in &tree.nodes[step].needs {
                before.union_with(&upstream[needed]);
                before.grow_and_insert(needed);
            }
            upstream[step] = before;
        }
        Analysis {
            mission,
            options,
            upstream,
            compared: FxHashMap::default(),
        }
    }

    fn is_writer(&self, step: usize) -> bool {
        let options = &self.options.steps[step];
        match (&options.flow.writes, &self.mission.steps[step].action) {
            _ if options.flow.binding.is_some() => false,
            (Some(globs), Action::Agent(_) | Action::Shell { .. }) => !globs.is_empty(),
            (None, Action::Agent(_)) => options.access != Some(Access::Read),
            _ => false,
        }
    }

    fn clash(&mut self, earlier: usize, later: usize) -> Option<Diagnostic> {
        let mut clash = None;
        if self.are_unordered(earlier, later) {
            clash = self.common_write(earlier, later, Computed::MayBeEqual);
        }
        if clash.is_none() && self.can_meet_in_other_items(earlier, later) {
            clash = self.common_write(earlier, later, Computed::Differs);
        }
        Some(self.warning(earlier, later, &clash?))
    }

    /// The outermost of a step and those around it that has a worktree, if any has.
    fn workspace_owner(&self, step: usize) -> Option<usize> {
        let around = self.options.with_parents(step);
        around
            .filter(|step| self.options.steps[*step].flow.workspace != WorkspaceMode::Shared)
            .last()
    }

    fn pipeline_of(&self, step: usize) -> Option<usize> {
        Some(self.mission.steps[step].for_each.as_ref()?.group)
    }

    fn share_a_tree(&self, one: usize, other: usize) -> bool {
        match (self.workspace_owner(one), self.workspace_owner(other)) {
            (Some(one), Some(other)) => {
                one == other
                    || (self.pipeline_of(one).is_some()
                        && self.pipeline_of(one) == self.pipeline_of(other))
            }
            (one, other) => one == other,
        }
    }

    /// Whether this step, or one around it, lets only one of the steps in it work at a time.
    fn is_one_at_a_time(&self, step: usize) -> bool {
        self.options.with_parents(step).any(|around| {
            let flow = &self.options.steps[around].flow;
            flow.max_parallel == Some(1) || flow.callee_max_parallel() == Some(1)
        })
    }

    /// The two steps, or the groups of them, that stand beside each other.
    fn siblings(&self, one: usize, other: usize) -> Option<(usize, usize)> {
        let parent = |step: usize| self.options.steps[step].parent;
        self.options.with_parents(one).find_map(|one| {
            let other = self
                .options
                .with_parents(other)
                .find(|other| parent(*other) == parent(one))?;
            Some((one, other))
        })
    }

    /// Whether they work in one tree, and neither waits for the other.
    fn are_unordered(&self, earlier: usize, later: usize) -> bool {
        let Some((one, other)) = self.siblings(earlier, later) else {
            return false;
        };
        let parent = self.options.steps[one].parent;
        one != other
            && !self.upstream[other].contains(one)
            && !self.upstream[one].contains(other)
            && self.share_a_tree(earlier, later)
            && !parent.is_some_and(|parent| self.is_one_at_a_time(parent))
    }

    /// Whether one can work for an item while the other works for another item, in one tree.
    fn can_meet_in_other_items(&self, earlier: usize, later: usize) -> bool {
        let is_in_same_list = |list: usize| {
            let has_items =
                self.options.steps[list].flow.items.is_some() || self.pipeline_of(list).is_some();
            let is_same = |other: usize| other == list;
            has_items && self.options.with_parents(earlier).any(is_same)
        };
        self.options.with_parents(later).any(|list| {
            // The items of an isolated list each have a tree, but those of a list in an isolated group share one.
            let owner = self.workspace_owner(later);
            let shares_a_tree = owner.is_none_or(|owner| {
                self.options
                    .with_parents(list)
                    .skip(1)
                    .any(|around| around == owner)
            });
            is_in_same_list(list)
                && shares_a_tree
                && self.share_a_tree(earlier, later)
                && !self.is_one_at_a_time(list)
        })
    }

    fn common_write(&mut self, earlier: usize, later: usize, computed: Computed) -> Option<Clash> {
        let writes = |step: usize| self.options.steps[step].flow.writes.as_ref();
        let Some(of_later) = writes(later) else {
            return Some(Clash::Anything(later));
        };
        let Some(of_earlier) = writes(earlier) else {
            return Some(Clash::Anything(earlier));
        };
        for one in of_earlier {
            for other in of_later {
                let is_apart =
                    computed == Computed::Differs && one.is_computed() && other.is_computed();
                if !is_apart && let Some(clash) = self.common_path(one, other) {
                    return Some(clash);
                }
            }
        }
        None
    }

    /// Each `${{ }}` is taken to give one name, which may be any.
    fn common_path(&mut self, one: &Glob, other: &Glob) -> Option<Clash> {
        let patterns = (one.with_stand_in("?*"), other.with_stand_in("?*"));
        if start_differently(&patterns.0, &patterns.1) {
            return None;
        }
        if self.compared.len() == MOST_COMPARISONS && !self.compared.contains_key(&patterns) {
            return None;
        }
        let compare = |(one, other): &(String, String)| match Pattern::glob(one)
            .ok()?
            .overlap(&Pattern::glob(other).ok()?)
        {
            Overlap::None => None,
            Overlap::Example(path) => Some(Clash::Path(path)),
            Overlap::Unknown => Some(Clash::SomePath),
        };
        self.compared
            .entry(patterns)
            .or_insert_with_key(compare)
            .clone()
    }

    fn warning(&self, earlier: usize, later: usize, clash: &Clash) -> Diagnostic {
        let id = |step: usize| &self.options.steps[step].full_id;
        let who = if earlier == later {
            format!("the items of `{}`", id(later))
        } else {
            format!("`{}` and `{}`", id(earlier), id(later))
        };
        let note = match clash {
            Clash::Anything(step) => format!(
                "`{}` has no `writes`, so its agent may change any file",
                id(*step)
            ),
            Clash::Path(path) => format!("their `writes` allow the same path, such as `{path}`"),
            Clash::SomePath => "their `writes` may allow the same path".to_owned(),
        };
        let message =
            format!("{who} can run at once in one working tree, and overwrite each other's work");
        // A step in an isolated group cannot have a worktree of its own.
        let or_isolated = match self.workspace_owner(later) {
            None => " or `workspace: isolated`,",
            Some(_) => "",
        };
        let mut warning = Diagnostic::new(Code::WritersOverlap, message)
            .note(note)
            .help(format!("give them `writes` that are apart (`[]` for none),{or_isolated} or order them with `depends_on`"))
            .detail("step_id", id(later))
            .detail("other_step_id", id(earlier));
        let steps = if earlier == later {
            &[later][..]
        } else {
            &[later, earlier]
        };
        for span in steps
            .iter()
            .filter_map(|step| self.options.steps[*step].id_span.clone())
        {
            warning = warning.at(span, "");
        }
        warning
    }
}

/// What is assumed of two globs that both hold a `${{ }}`.
#[derive(Clone, Copy, PartialEq)]
enum Computed {
    MayBeEqual,
    /// They are for different items, which is presumably why they are computed.
    Differs,
}

/// Whether two globs differ before either has a wildcard. Most pairs are told apart this way, with no automaton.
fn start_differently(one: &str, other: &str) -> bool {
    let is_plain = |character: char| !r"\*?[{".contains(character);
    one.chars()
        .zip(other.chars())
        .take_while(|(one, other)| is_plain(*one) && is_plain(*other))
        .any(|(one, other)| one != other)
}
