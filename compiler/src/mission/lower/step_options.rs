//! Lowers the keys that came after the first release, which go into `StepOptions`.

use super::Lowering;
use crate::Code;
use crate::mission::ir::Action;
use crate::mission::options::{Access, Product, StepOptions, model_problem};

impl Lowering<'_> {
    pub(super) fn step_options(&mut self, at: usize, action: &Action) -> StepOptions {
        let syntax = self.syntax(at);
        let mut options = StepOptions {
            has_team_template: self.steps_with_team_template.contains(&at),
            ..StepOptions::default()
        };
        if matches!(action, Action::Agent(_)) {
            options.produces = self.products(at);
            options.access = self.access(at);
            options.access_span = Some(self.document.span(syntax.access.range()));
            options.model = self.model(at);
        } else {
            let for_agents = [
                syntax.access.untyped(),
                syntax.model.untyped(),
                syntax.produces.untyped(),
            ];
            for field in for_agents {
                let why = "it is for a step that an agent does";
                self.report_idle_key(at, Code::FieldNoEffect, field, why);
            }
        }
        options
    }

    fn model(&mut self, at: usize) -> Option<String> {
        let model = self.syntax(at).model.non_blank()?;
        let Some(problem) = model_problem(model.as_str()) else {
            return Some(model.as_str().to_owned());
        };
        let invalid = self
            .problem(at, Code::FieldNoEffect, problem.to_owned(), model.range())
            .note("kittyc ignores it")
            .help("write the name as the agent's `--model` flag takes it");
        self.report(invalid);
        None
    }

    fn access(&mut self, at: usize) -> Option<Access> {
        let access = self.syntax(at).access;
        // Ignoring the value would leave the agent with more than was meant, so here the warning about
        // it becomes an error. Only a run that has stored the mission goes on as it began.
        if access.is_invalid() && !self.resources.is_stored_run() {
            let value = access.range().start..=access.range().end;
            for mistake in &mut self.found.diagnostics {
                let is_about_it = mistake
                    .span()
                    .is_some_and(|span| value.contains(&span.range.start));
                if is_about_it && mistake.code == Code::FieldNoEffect {
                    mistake.code = Code::YamlMalformed;
                    mistake.notes.clear();
                }
            }
        }
        Access::parse(access.as_str()?)
    }

    fn products(&mut self, at: usize) -> Vec<Product> {
        let syntax = self.syntax(at);
        if syntax.for_each.is_set() {
            let why = "a `for_each` step is skipped by its package's lane";
            self.report_idle_key(at, Code::FieldNoEffect, syntax.produces, why);
            return vec![];
        }
        let product = |name: String| match name.as_str() {
            "work_packages" => Product::WorkPackages,
            _ => Product::Document(name),
        };
        syntax.produces.strings().into_iter().map(product).collect()
    }
}
