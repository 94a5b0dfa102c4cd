//! Lowers `workspace` and `writes`.

use super::Lowering;
use super::command::Inherited;
use crate::Code;
use crate::mission::workspace::{Glob, WorkspaceMode};

impl Lowering<'_> {
    /// A step that goes through the work packages stays in the worktree of the one before it, unless it says otherwise.
    pub(super) fn workspace(&mut self, at: usize, from_above: &Inherited) -> WorkspaceMode {
        let syntax = self.syntax(at);
        if from_above.has_workspace {
            // A called mission cannot know where it is used, so only a step of the same file is told.
            if self.resolved.graph.parents[at].is_some() {
                let why = "the steps of an isolated group all work in that group's worktree";
                self.report_idle_key(at, Code::FieldNoEffect, syntax.workspace, why);
            }
            return WorkspaceMode::Shared;
        }
        if syntax.stop.is_set() {
            return WorkspaceMode::Shared;
        }
        if let Some(own) = syntax.workspace.as_str().and_then(WorkspaceMode::parse) {
            return own;
        }
        let graph = &self.resolved.graph;
        let needs = graph.needs[at].iter().map(|need| need.step);
        needs
            .filter(|needed| {
                graph.pipelines[at].is_some() && graph.pipelines[*needed] == graph.pipelines[at]
            })
            .filter_map(|needed| self.lowered(self.resolved.position(needed)))
            .map(|(_, options)| options.flow.workspace)
            .find(|mode| !mode.is_shared())
            .unwrap_or_default()
    }

    /// None if the step has no `writes` of its own.
    pub(super) fn writes(&mut self, at: usize) -> Option<Vec<Glob>> {
        let written = self.syntax(at).writes;
        written.key()?;
        let mut globs = Vec::new();
        for text in written.items() {
            let Some(glob) = self.template(at, Some(text)).map(Glob::of_template) else {
                continue;
            };
            let problem = if text.as_str().starts_with('!') {
                Some("`!` does not leave files out here; a rule of `changes` can".to_owned())
            } else if text.as_str().starts_with('/') {
                Some("a path starts at the project's root, with no `/` in front".to_owned())
            } else {
                glob.problem()
            };
            if let Some(problem) = problem {
                let invalid = self.problem(
                    at,
                    Code::PolicyPatternInvalid,
                    format!("this glob cannot be used: {problem}"),
                    text.range(),
                );
                self.report(invalid.help("write it like `src/**` or `docs/*.md`"));
            }
            globs.push(glob);
        }
        Some(globs)
    }
}
