//! Pipelines: `for_each: work_packages` steps that go through each package together.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::StepGraph;
use crate::policy::check::Found;
use crate::{Code, Diagnostic};

impl StepGraph<'_> {
    fn package_steps(&self) -> Vec<usize> {
        (0..self.steps.len())
            .filter(|step| self.steps[*step].is_for_each_package())
            .collect()
    }

    /// `for_each` steps that depend directly on each other form a pipeline.
    pub(super) fn find_pipelines(&mut self) {
        let members = self.package_steps();
        let mut linked = UnionFind::new(self.steps.len());
        for &step in &members {
            for need in &self.needs[step] {
                if self.steps[need.step].is_for_each_package() {
                    linked.union(step, need.step);
                }
            }
        }
        let mut first_members = FxHashMap::default();
        self.pipelines = vec![None; self.steps.len()];
        for step in members {
            let first = *first_members.entry(linked.find(step)).or_insert(step);
            self.pipelines[step] = Some(first);
        }
    }

    /// A pipeline starts as one, so no plain step can stand between two of its members.
    pub(super) fn check_pipelines(&self, found: &mut Found) {
        let members = self.package_steps();
        for &step in &members {
            for need in &self.needs[step] {
                if self.pipelines[need.step].is_some() {
                    continue;
                }
                let earlier_member = members.iter().find(|member| {
                    self.pipelines[**member] == self.pipelines[step]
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
