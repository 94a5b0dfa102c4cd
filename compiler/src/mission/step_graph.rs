//! The graph of steps: their ids, what each depends on, their order, and what follows from those.

use std::cell::RefCell;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::document::Document;
use crate::graph::{Dependencies, cycle_path};
use crate::policy::check::Found;
use crate::yaml::Node;
use crate::{Code, Diagnostic, Mention, Span};

pub const RETROSPECTIVE: &str = "retrospective";

/// Looking for a near name costs a pass over all steps, so a file full of mistakes gets only so many suggestions.
const MOST_SUGGESTIONS: usize = 100;

pub struct StepGraph<'d> {
    document: &'d Document,
    /// The entries of `steps`, then those of `audit_steps`.
    pub steps: &'d [&'d Node],
    positions: FxHashMap<&'d str, usize>,
    /// Each dependency with the place that names it.
    pub needs: Vec<Vec<(usize, &'d Node)>>,
    dependencies: Dependencies,
    dependents: RefCell<FxHashMap<usize, Vec<bool>>>,
    /// For a `for_each` step, the first of those linked to it.
    pub groups: Vec<Option<usize>>,
    pub order: Vec<usize>,
    /// Every edge that the author meant is there, so it is fair to complain about what is not upstream.
    pub whole: bool,
}

impl<'d> StepGraph<'d> {
    pub fn build(document: &'d Document, steps: &'d [&'d Node], found: &mut Found) -> Self {
        let reported = found.trouble();
        let mut graph = StepGraph {
            document,
            steps,
            positions: FxHashMap::default(),
            needs: vec![],
            dependencies: Dependencies::new(0, []),
            dependents: RefCell::default(),
            groups: vec![],
            order: vec![],
            whole: true,
        };
        graph.index(found);
        let distinct = found.trouble() == reported && graph.positions.len() == steps.len();
        let resolve = |step: &&'d Node| {
            let named = step.get("depends_on").items().iter();
            let mut needs: Vec<_> = named
                .filter_map(|name| Some((graph.dependency(name, found)?, name)))
                .collect();
            needs.sort_by_key(|(needed, _)| *needed);
            needs.dedup_by_key(|(needed, _)| *needed);
            needs
        };
        graph.needs = steps.iter().map(resolve).collect();
        let edges = graph
            .needs
            .iter()
            .enumerate()
            .flat_map(|(step, needs)| needs.iter().map(move |n| (step, n.0)));
        graph.dependencies = Dependencies::new(steps.len(), edges);
        graph.order = graph.dependencies.order();
        if graph.order.len() < steps.len() {
            found.diagnostics.extend(
                graph
                    .dependencies
                    .cycles()
                    .iter()
                    .map(|cycle| graph.cycle(cycle)),
            );
        }
        let is_read = |step: &&Node| !step.get("depends_on").is_invalid();
        graph.whole = distinct && found.trouble() == reported && steps.iter().all(is_read);
        if distinct && graph.order.len() == steps.len() {
            found.diagnostics.extend(graph.misplaced_retrospective());
        }
        graph.group(found);
        graph
    }

    pub fn id(&self, step: usize) -> &'d str {
        self.steps[step].get("id").text().unwrap_or_default()
    }

    pub fn id_span(&self, step: usize) -> Span {
        self.document.span(self.steps[step].get("id"))
    }

    fn index(&mut self, found: &mut Found) {
        for step in
            (0..self.steps.len()).filter(|step| self.steps[*step].get("id").text().is_some())
        {
            let (id, at) = (self.id(step), self.id_span(step));
            found.mentions.push(Mention {
                at: at.clone(),
                definition: at.clone(),
            });
            let first = *self.positions.entry(id).or_insert(step);
            if first != step {
                let twice =
                    Diagnostic::new(Code::DuplicateId, format!("two steps have the id `{id}`"));
                let twice = twice
                    .at(at, "again here")
                    .at(self.id_span(first), "first here")
                    .detail("step_id", id);
                found.report(twice.help("give one of them another id"));
            }
        }
    }

    fn dependency(&self, name: &Node, found: &mut Found) -> Option<usize> {
        self.resolve(
            name.text()?,
            self.document.span(name),
            Code::DependencyUnknown,
            found,
        )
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
        if self
            .steps
            .iter()
            .take(MOST_SUGGESTIONS)
            .any(|step| step.get("id").text().is_none())
        {
            return None;
        }
        let mut unknown = Diagnostic::new(code, format!("no step has the id `{id}`"))
            .at(at, "")
            .detail("step_id", id);
        if found.diagnostics.len() < MOST_SUGGESTIONS {
            let hyphenated = self.positions.keys().filter(|known| {
                known
                    .strip_prefix(id)
                    .is_some_and(|rest| rest.starts_with('-'))
            });
            if let Some(whole) = hyphenated.min().filter(|_| code == Code::PolicyNameUnknown) {
                unknown = unknown.help(format!(
                    "in an expression `-` subtracts; write `steps[\"{whole}\"]`"
                ));
            } else if id.contains(',') {
                unknown = unknown.help(format!("for several steps, write `[{id}]`"));
            } else {
                unknown = unknown.suggest(id, self.positions.keys().copied());
            }
        }
        found.report(unknown.help("add that step, or remove the reference to it"));
        None
    }

    pub fn is_upstream(&self, above: usize, of: usize) -> bool {
        self.dependencies.needs_directly(of, above)
            || self
                .dependents
                .borrow_mut()
                .entry(above)
                .or_insert_with(|| self.dependencies.dependents(above))[of]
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
            for (_, name) in self.needs[*step]
                .iter()
                .filter(|(needed, _)| needed == next)
            {
                let link = format!("`{}` waits for `{}`", self.id(*step), self.id(*next));
                problem = problem.at(self.document.span(name), link);
            }
        }
        problem.help(
            "remove one of these dependencies; to go back to an earlier step after a failure, use `rework`",
        )
    }

    fn misplaced_retrospective(&self) -> Option<Diagnostic> {
        let plain_steps = self.document.root.get("steps").items().len();
        let last = *self
            .order
            .iter()
            .rev()
            .find(|step| **step < plain_steps)
            .filter(|last| self.id(**last) != RETROSPECTIVE)?;
        let id = self.id(last);
        let missing = Diagnostic::new(
            Code::RetrospectiveMissing,
            format!("the last step is `{id}`, not `{RETROSPECTIVE}`"),
        )
        .at(self.id_span(last), "this comes last")
        .detail("actual_last_step_id", id)
        .detail("expected", RETROSPECTIVE);
        Some(match self.positions.get(RETROSPECTIVE).copied() {
            Some(marker) if marker >= plain_steps => {
                missing.help("move `retrospective` from `audit_steps` to `steps`")
            }
            Some(marker) if self.is_upstream(marker, last) => missing
                .at(self.id_span(marker), "it waits for this")
                .help("no step may depend on `retrospective`"),
            Some(marker) => missing
                .at(self.id_span(marker), "this is ready earlier")
                .help(format!("add `{id}` to the `depends_on` of `retrospective`")),
            None if self.whole => missing.suggest(id, [RETROSPECTIVE]),
            None => missing,
        })
        .map(|missing| {
            missing.help(format!(
                "end `steps` with `- {{id: retrospective, title: Retrospective, depends_on: [{id}]}}`"
            ))
        })
    }

    fn group(&mut self, found: &mut Found) {
        let repeats = |step: usize| self.steps[step].get("for_each").is_set();
        let members: Vec<usize> = (0..self.steps.len())
            .filter(|step| repeats(*step))
            .collect();
        let mut linked = UnionFind::new(self.steps.len());
        for (step, needed) in members
            .iter()
            .flat_map(|step| self.needs[*step].iter().map(|n| (*step, n.0)))
        {
            if repeats(needed) {
                linked.union(step, needed);
            }
        }
        let mut firsts = FxHashMap::default();
        self.groups = (0..self.steps.len())
            .map(|s| repeats(s).then(|| *firsts.entry(linked.find(s)).or_insert(s)))
            .collect();
        for step in members.iter().filter(|_| self.whole) {
            for (needed, name) in self.needs[*step]
                .iter()
                .filter(|(needed, _)| !repeats(*needed))
            {
                let mut mates = members.iter().filter(|mate| linked.equiv(**mate, *step));
                if let Some(mate) = mates.find(|mate| self.is_upstream(**mate, *needed)) {
                    let (id, between, mate) = (self.id(*step), self.id(*needed), self.id(*mate));
                    let message = format!(
                        "`{id}` goes through each work package with `{mate}`, but `{between}` waits for all of them"
                    );
                    let stuck = Diagnostic::new(Code::DependencyCycle, message)
                        .at(self.document.span(name), "");
                    found.report(stuck.help(format!(
                        "give `{between}` a `for_each` too, or remove this dependency"
                    )));
                }
            }
        }
    }
}
