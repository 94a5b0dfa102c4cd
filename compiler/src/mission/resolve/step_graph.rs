//! The graph of steps: their ids, what each depends on, their order, and what follows from those.

use std::cell::RefCell;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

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
    document: &'d Document,
    /// The entries of `steps`, then those of `audit_steps`.
    pub steps: Vec<StepSyntax<'d>>,
    first_audit: usize,
    positions: FxHashMap<&'d str, usize>,
    pub needs: Vec<Vec<Need<'d>>>,
    dependencies: Dependencies,
    /// For the steps that have been asked about, whether each other step depends on them.
    dependents: RefCell<FxHashMap<usize, Vec<bool>>>,
    /// For a `for_each` step, the first of those linked to it.
    pub groups: Vec<Option<usize>>,
    pub order: Vec<usize>,
    /// Every edge that the author meant is there, so it is fair to complain about what is not upstream.
    pub has_every_edge: bool,
}

/// A dependency, with the item of `depends_on` that names it.
pub struct Need<'d> {
    pub step: usize,
    name: Text<'d>,
}

impl<'d> StepGraph<'d> {
    pub fn build(document: &'d Document, found: &mut Found) -> Self {
        let mission = document.syntax();
        let mut steps: Vec<StepSyntax> = mission.steps.items().collect();
        let first_audit = steps.len();
        steps.extend(mission.audit_steps.items());
        let mut graph = StepGraph {
            document,
            steps,
            first_audit,
            positions: FxHashMap::default(),
            needs: vec![],
            dependencies: Dependencies::new(0, []),
            dependents: RefCell::default(),
            groups: vec![],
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

        if has_distinct_ids && has_no_cycle {
            found.diagnostics.extend(graph.misplaced_retrospective());
        }
        graph.find_groups();
        if graph.has_every_edge {
            graph.check_groups(found);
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
        step >= self.first_audit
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
        self.needs = self
            .steps
            .iter()
            .map(|step| self.needs_of(step, found))
            .collect();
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
    }

    fn needs_of(&self, step: &StepSyntax<'d>, found: &mut Found) -> Vec<Need<'d>> {
        let mut needs = Vec::new();
        for name in step.depends_on.items() {
            let at = self.document.span(name.range());
            if let Some(step) = self.resolve(name.as_str(), at, Code::DependencyUnknown, found) {
                needs.push(Need { step, name });
            }
        }
        needs.sort_by_key(|need| need.step);
        needs.dedup_by_key(|need| need.step);
        needs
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
        let last = *self.order.iter().rfind(|step| !self.is_audit(**step))?;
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

    fn for_each_steps(&self) -> Vec<usize> {
        (0..self.steps.len())
            .filter(|step| self.steps[*step].for_each.is_set())
            .collect()
    }

    /// `for_each` steps that depend directly on each other form a group.
    fn find_groups(&mut self) {
        let members = self.for_each_steps();
        let mut linked = UnionFind::new(self.steps.len());
        for &step in &members {
            for need in &self.needs[step] {
                if self.steps[need.step].for_each.is_set() {
                    linked.union(step, need.step);
                }
            }
        }
        let mut first_members = FxHashMap::default();
        self.groups = vec![None; self.steps.len()];
        for step in members {
            let first = *first_members.entry(linked.find(step)).or_insert(step);
            self.groups[step] = Some(first);
        }
    }

    /// A group starts as one, so no plain step can stand between two of its members.
    fn check_groups(&self, found: &mut Found) {
        let members = self.for_each_steps();
        for &step in &members {
            for need in &self.needs[step] {
                if self.groups[need.step].is_some() {
                    continue;
                }
                let earlier_member = members.iter().find(|member| {
                    self.groups[**member] == self.groups[step]
                        && self.is_upstream(**member, need.step)
                });
                let Some(&earlier_member) = earlier_member else {
                    continue;
                };
                let between = self.id(need.step);
                let message = format!(
                    "`{}` goes through each work package with `{}`, but `{between}` waits for all of them",
                    self.id(step),
                    self.id(earlier_member)
                );
                let stuck = Diagnostic::new(Code::DependencyCycle, message)
                    .at(self.document.span(need.name.range()), "")
                    .help(format!(
                        "give `{between}` a `for_each` too, or remove this dependency"
                    ));
                found.report(stuck);
            }
        }
    }
}
