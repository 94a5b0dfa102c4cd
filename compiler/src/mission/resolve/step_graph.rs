//! The graph of steps: their ids, what each depends on, their order, and what follows from those.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Dependencies, cycle_path};
use crate::mission::document::Document;
use crate::mission::syntax::StepSyntax;
use crate::policy::check::Found;
use crate::yaml::syntax::Text;
use crate::{Code, Diagnostic, Mention, Span};

pub const RETROSPECTIVE: &str = "retrospective";

/// Looking for a near name costs a pass over all steps, so a file full of mistakes gets only so many suggestions.
const MOST_SUGGESTIONS: usize = 100;

/// Steps refer to each other by their position in `steps`.
pub struct StepGraph<'d> {
    pub document: &'d Document,
    /// The entries of `steps`, then those of `audit_steps`, then those of each group.
    pub steps: Vec<StepSyntax<'d>>,
    /// The group that each step is in. A step depends only on others of its group.
    pub parents: Vec<Option<usize>>,
    audits: Vec<bool>,
    /// The steps with `stop: completed`.
    early_ends: Vec<usize>,
    positions: FxHashMap<&'d str, usize>,
    pub needs: Vec<Vec<Need<'d>>>,
    dependencies: Dependencies,
    /// For the steps that have been asked about, whether each other step depends on them.
    dependents: RefCell<FxHashMap<usize, Vec<bool>>>,
    /// For a `for_each: work_packages` step, the first of those linked to it.
    pub pipelines: Vec<Option<usize>>,
    order: Vec<usize>,
    /// Every edge that the author meant is there, so it is fair to complain about what is not upstream.
    pub has_every_edge: bool,
}

/// A dependency, with the item of `depends_on` that names it.
pub struct Need<'d> {
    pub step: usize,
    pub(super) name: Text<'d>,
}

impl<'d> StepGraph<'d> {
    /// A called mission needs no retrospective, since its caller's serves both.
    pub fn build(document: &'d Document, is_called: bool, found: &mut Found) -> Self {
        let placed = document.syntax().all_steps();
        let ends_early = |step: &usize| placed[*step].syntax.stop.as_str() == Some("completed");
        let mut graph = StepGraph {
            document,
            steps: placed.iter().map(|step| step.syntax).collect(),
            parents: placed.iter().map(|step| step.group).collect(),
            audits: placed.iter().map(|step| step.is_audit).collect(),
            early_ends: (0..placed.len()).filter(ends_early).collect(),
            positions: FxHashMap::default(),
            needs: vec![],
            dependencies: Dependencies::new(0, []),
            dependents: RefCell::default(),
            pipelines: vec![],
            order: vec![],
            has_every_edge: true,
        };

        let mistakes_before = found.mistake_count();
        graph.index_ids(found);
        let has_distinct_ids = graph.positions.len() == graph.steps.len();
        graph.link_dependencies(found);
        let has_no_cycle = graph.order.len() == graph.steps.len();
        graph.has_every_edge = has_distinct_ids
            && found.mistake_count() == mistakes_before
            && !graph.steps.iter().any(|step| step.depends_on.is_invalid());

        if has_distinct_ids && has_no_cycle && !is_called {
            found.diagnostics.extend(graph.misplaced_retrospective());
        }
        graph.find_pipelines();
        if graph.has_every_edge {
            graph.check_pipelines(found);
        }
        graph
    }

    /// Empty if the step has no valid id.
    pub fn id(&self, step: usize) -> &'d str {
        self.steps[step].id.as_str().unwrap_or_default()
    }

    pub fn id_span(&self, step: usize) -> Span {
        self.document.span(self.steps[step].id.range())
    }

    pub fn is_audit(&self, step: usize) -> bool {
        self.audits[step]
    }

    pub fn is_retrospective(&self, step: usize) -> bool {
        self.id(step) == RETROSPECTIVE && !self.is_audit(step) && self.parents[step].is_none()
    }

    pub fn is_done_by_agent(&self, step: usize) -> bool {
        let syntax = &self.steps[step];
        if self.is_audit(step) {
            return syntax
                .audit
                .value()
                .and_then(|audit| audit.enforcement.as_str())
                == Some("advisory");
        }
        !(syntax.run.is_set()
            || syntax.has_body()
            || syntax.stop.is_set()
            || self.is_retrospective(step))
    }

    /// The steps of each group in dependency order, with those at the top under `None`. Steps in a cycle come last.
    pub fn by_group(&self) -> FxHashMap<Option<usize>, Vec<usize>> {
        let ordered: FxHashSet<usize> = self.order.iter().copied().collect();
        let stuck = (0..self.steps.len()).filter(|step| !ordered.contains(step));
        let mut groups: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for step in self.order.iter().copied().chain(stuck) {
            groups.entry(self.parents[step]).or_default().push(step);
        }
        groups
    }

    /// A step, and then the groups around it from the inside out.
    pub fn with_groups(&self, step: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(step), |step| self.parents[*step])
    }

    /// For two steps, themselves or the groups around them that stand side by side.
    fn side_by_side(&self, one: usize, other: usize) -> Option<(usize, usize)> {
        self.with_groups(one).find_map(|one| {
            let other = self
                .with_groups(other)
                .find(|other| self.parents[*other] == self.parents[one])?;
            Some((one, other))
        })
    }

    /// Whether one step has surely ended when another starts, in whatever groups they are.
    fn comes_before(&self, earlier: usize, later: usize) -> bool {
        self.side_by_side(earlier, later)
            .is_some_and(|(earlier, later)| self.is_upstream(earlier, later))
    }

    /// Whether a `stop: completed` may end the mission before this step has ended.
    pub fn may_stop_before(&self, step: usize) -> bool {
        self.early_ends
            .iter()
            .any(|stop| !self.comes_before(step, *stop))
    }

    fn index_ids(&mut self, found: &mut Found) {
        for step in 0..self.steps.len() {
            let Some(id) = self.steps[step].id.as_str() else {
                continue;
            };
            let at = self.id_span(step);
            found.mentions.push(Mention {
                at: at.clone(),
                definition: at.clone(),
            });
            let first = *self.positions.entry(id).or_insert(step);
            if first != step {
                let twice =
                    Diagnostic::new(Code::DuplicateId, format!("two steps have the id `{id}`"))
                        .at(at, "again here")
                        .at(self.id_span(first), "first here")
                        .detail("step_id", id)
                        .help("give one of them another id");
                found.report(twice);
            }
        }
    }

    /// Resolves every `depends_on`, orders the steps, and reports cycles.
    fn link_dependencies(&mut self, found: &mut Found) {
        self.needs = (0..self.steps.len())
            .map(|step| self.needs_of(step, found))
            .collect();
        let mut across_groups = Vec::new();
        for (step, needs) in self.needs.iter_mut().enumerate() {
            let elsewhere =
                needs.extract_if(.., |need| self.parents[need.step] != self.parents[step]);
            across_groups.extend(elsewhere.map(|need| (step, need)));
        }
        let edges = self
            .needs
            .iter()
            .enumerate()
            .flat_map(|(step, needs)| needs.iter().map(move |need| (step, need.step)));
        self.dependencies = Dependencies::new(self.steps.len(), edges);
        self.order = self.dependencies.order();
        if self.order.len() < self.steps.len() {
            for cycle in self.dependencies.cycles() {
                found.diagnostics.push(self.cycle(&cycle));
            }
        }
        // Such a dependency does no harm if the groups' own say the same.
        for (step, need) in across_groups {
            if !self.comes_before(need.step, step) {
                found.report(self.dependency_across_groups(step, &need));
            }
        }
    }

    fn dependency_across_groups(&self, step: usize, need: &Need) -> Diagnostic {
        let help = match self.side_by_side(step, need.step) {
            Some((waiting, awaited)) if waiting != awaited => {
                format!(
                    "let `{}` depend on `{}`",
                    self.id(waiting),
                    self.id(awaited)
                )
            }
            _ => "a group starts before its steps and ends after them, so remove this".to_owned(),
        };
        let message = format!(
            "`{}` and `{}` are not in the same group",
            self.id(step),
            self.id(need.step)
        );
        Diagnostic::new(Code::DependencyUnknown, message)
            .at(self.document.span(need.name.range()), "")
            .detail("step_id", self.id(need.step))
            .help(help)
    }

    fn needs_of(&self, step: usize, found: &mut Found) -> Vec<Need<'d>> {
        let mut needs = Vec::new();
        for name in self.steps[step].depends_on.items() {
            let at = self.document.span(name.range());
            if let Some(needed) = self.resolve(name.as_str(), at, Code::DependencyUnknown, found) {
                needs.push(Need { step: needed, name });
            }
        }
        needs.sort_by_key(|need| need.step);
        needs.dedup_by_key(|need| need.step);
        needs
    }

    pub fn has_step(&self, id: &str) -> bool {
        self.positions.contains_key(id)
    }

    /// The step with that id. If there is none it is reported under `code`.
    pub fn resolve(&self, id: &str, at: Span, code: Code, found: &mut Found) -> Option<usize> {
        if let Some(step) = self.positions.get(id) {
            found.mentions.push(Mention {
                at,
                definition: self.id_span(*step),
            });
            return Some(*step);
        }
        // It may be the step whose id could not be read.
        let mut first_steps = self.steps.iter().take(MOST_SUGGESTIONS);
        if first_steps.any(|step| step.id.value().is_none()) {
            return None;
        }
        let mut unknown = Diagnostic::new(code, format!("no step has the id `{id}`"))
            .at(at, "")
            .detail("step_id", id);
        if found.diagnostics.len() < MOST_SUGGESTIONS {
            unknown = self.suggest_step(unknown, id);
        }
        found.report(unknown.help("add that step, or remove the reference to it"));
        None
    }

    fn suggest_step(&self, unknown: Diagnostic, written: &str) -> Diagnostic {
        let is_in_expression = unknown.code == Code::PolicyNameUnknown;
        let prefix = format!("{written}-");
        let hyphenated = self.positions.keys().filter(|id| id.starts_with(&prefix));
        if is_in_expression && let Some(whole) = hyphenated.min() {
            unknown.help(format!(
                "in an expression `-` subtracts; write `steps[\"{whole}\"]`"
            ))
        } else if written.contains(',') {
            unknown.help(format!("for several steps, write `[{written}]`"))
        } else {
            unknown.suggest(written, self.positions.keys().copied())
        }
    }

    /// Whether `step` depends on `earlier`, directly or not.
    pub fn is_upstream(&self, earlier: usize, step: usize) -> bool {
        if self.dependencies.needs_directly(step, earlier) {
            return true;
        }
        let mut known = self.dependents.borrow_mut();
        let depends_on_earlier = known
            .entry(earlier)
            .or_insert_with(|| self.dependencies.dependents(earlier));
        depends_on_earlier[step]
    }

    fn cycle(&self, cycle: &[usize]) -> Diagnostic {
        let ids: Vec<&str> = cycle.iter().map(|step| self.id(*step)).collect();
        let message = format!(
            "`{}` can never start, since it depends on itself: {}",
            ids[0],
            cycle_path(&ids)
        );
        let mut problem = Diagnostic::new(Code::DependencyCycle, message).detail("cycle", &ids);
        for (step, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            for need in self.needs[*step].iter().filter(|need| need.step == *next) {
                let link = format!("`{}` waits for `{}`", self.id(*step), self.id(*next));
                problem = problem.at(self.document.span(need.name.range()), link);
            }
        }
        problem.help(
            "remove one of these dependencies; to go back to an earlier step after a failure, use `rework`",
        )
    }

    fn misplaced_retrospective(&self) -> Option<Diagnostic> {
        let last = *self
            .order
            .iter()
            .rfind(|step| !self.is_audit(**step) && self.parents[**step].is_none())?;
        let id = self.id(last);
        if id == RETROSPECTIVE {
            return None;
        }
        let missing = Diagnostic::new(
            Code::RetrospectiveMissing,
            format!("the last step is `{id}`, not `{RETROSPECTIVE}`"),
        )
        .at(self.id_span(last), "this comes last")
        .detail("actual_last_step_id", id)
        .detail("expected", RETROSPECTIVE);
        let missing = match self.positions.get(RETROSPECTIVE).copied() {
            Some(retrospective) if self.is_audit(retrospective) => {
                missing.help("move `retrospective` from `audit_steps` to `steps`")
            }
            Some(retrospective) if self.parents[retrospective].is_some() => {
                missing.help("move `retrospective` out of its group")
            }
            Some(retrospective) if self.is_upstream(retrospective, last) => missing
                .at(self.id_span(retrospective), "it waits for this")
                .help("no step may depend on `retrospective`"),
            Some(retrospective) => missing
                .at(self.id_span(retrospective), "this is ready earlier")
                .help(format!("add `{id}` to the `depends_on` of `retrospective`")),
            None if self.has_every_edge => missing.suggest(id, [RETROSPECTIVE]),
            None => missing,
        };
        Some(missing.help(format!(
            "end `steps` with `- {{id: retrospective, title: Retrospective, depends_on: [{id}]}}`"
        )))
    }
}
