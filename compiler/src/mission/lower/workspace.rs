//! Lowers the keys about a step's files: `workspace`, `writes` and `reads`.

use super::Lowering;
use super::command::Inherited;
use crate::Code;
use crate::mission::workspace::{Glob, WorkspaceMode};
use crate::yaml::syntax::Text;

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
        let code = Code::PolicyPatternInvalid;
        let globs = written.items().filter_map(|text| self.glob(at, text, code));
        Some(globs.collect())
    }

    /// A glob that cannot be used only warns, since an older mission may have a `reads` of its own. A wrong `${{ }}`
    /// is an error, as it is anywhere.
    pub(super) fn reads(&mut self, at: usize) -> Vec<Glob> {
        let syntax = self.syntax(at);
        if syntax.run.is_set() || syntax.steps.is_set() || syntax.uses.is_set() {
            return vec![];
        }
        let code = Code::FieldNoEffect;
        let written = syntax.reads.items();
        written
            .filter_map(|text| self.glob(at, text, code))
            .collect()
    }

    /// None if it is no glob, which is reported with this code.
    fn glob(&mut self, at: usize, text: Text, code: Code) -> Option<Glob> {
        let glob = Glob::of_template(self.template(at, Some(text))?);
        let problem = if text.as_str().starts_with('!') {
            Some(
                "`!` does not leave files out here; for `writes`, a rule of `changes` can"
                    .to_owned(),
            )
        } else if text.as_str().starts_with('/') {
            Some("a path starts at the project's root, with no `/` in front".to_owned())
        } else {
            glob.problem()
        };
        let Some(problem) = problem else {
            return Some(glob);
        };
        let message = format!("this glob cannot be used: {problem}");
        let invalid = self.problem(at, code, message, text.range());
        self.report(invalid.help("write it like `src/**` or `docs/*.md`"));
        None
    }
}
