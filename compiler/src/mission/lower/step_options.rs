//! Lowers the keys that came after the first release, which go into `StepOptions`.

use std::ops::Range;

use super::Lowering;
use crate::mission::ir::Action;
use crate::mission::options::{Access, Product, StepOptions, model_problem};
use crate::{Code, Span};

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
                syntax.reads.untyped(),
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
        // To ignore a mistake here would leave the agent with more access than was meant.
        // Only a run that has stored the mission goes on as it began.
        if access.is_invalid() && !self.context.resources.is_stored_run() {
            self.refuse_ignored_value(access.range());
        }
        Access::parse(access.as_str()?)
    }

    /// An invalid value of a key that is marked `recent` is ignored with a warning. This makes that an error.
    fn refuse_ignored_value(&mut self, value_range: Range<usize>) {
        // The end is included, so that the range of an empty value holds its own start.
        let within_value = value_range.start..=value_range.end;
        let starts_in_value = |span: &Span| within_value.contains(&span.range.start);
        for warning in &mut self.found.diagnostics {
            if warning.code == Code::FieldNoEffect && warning.span().is_some_and(starts_in_value) {
                warning.code = Code::YamlMalformed;
                // Its only note says that kittyc ignores the value.
                warning.notes.clear();
            }
        }
    }

    fn products(&mut self, at: usize) -> Vec<Product> {
        let syntax = self.syntax(at);
        if syntax.has_items() {
            let why = "it cannot tell which item has been done; a work package's lane does that";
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
