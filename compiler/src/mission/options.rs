//! The parts of a checked mission that stand beside the structs of `ir`. Other programs can build
//! those structs, so a new field in one of them would break such a program.

use serde::{Deserialize, Serialize};

use super::ir::{Action, Mission};
use super::lower::Lowering;
use crate::{Code, Diagnostic, Span};

/// What an agent may do. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Edit,
    Shell,
}

impl Access {
    pub const ALL: [Access; 3] = [Access::Read, Access::Edit, Access::Shell];

    pub fn name(self) -> &'static str {
        match self {
            Access::Read => "read",
            Access::Edit => "edit",
            Access::Shell => "shell",
        }
    }

    pub(crate) fn parse(name: &str) -> Option<Access> {
        Access::ALL.into_iter().find(|access| access.name() == name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct MissionOptions {
    /// The key of the built-in mission that this one is a copy of.
    pub based_on: Option<String>,
    pub recommended_inputs: Vec<String>,
    /// One for each of the mission's steps, in the same order.
    pub steps: Vec<StepOptions>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StepOptions {
    pub access: Option<Access>,
    pub model: Option<String>,
    pub produces: Vec<Product>,
    /// A team's command template has taken the place of the step's own prompt.
    #[serde(skip)]
    pub has_team_template: bool,
    #[serde(skip)]
    access_span: Option<Span>,
}

/// Something that a step leaves in the mission's folder.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    Document(String),
    WorkPackages,
}

impl StepOptions {
    pub(crate) fn take_access_from(&mut self, other: &StepOptions) {
        self.access = other.access;
        self.access_span = other.access_span.clone();
    }
}

impl MissionOptions {
    /// An error for each step that asks for more than the project allows.
    pub fn exceeding(&self, mission: &Mission, max_access: Option<Access>) -> Vec<Diagnostic> {
        let Some(most) = max_access else {
            return vec![];
        };
        let mut errors = Vec::new();
        for (step, options) in mission.steps.iter().zip(&self.steps) {
            let (Some(access), Some(span)) = (options.access, &options.access_span) else {
                continue;
            };
            if access <= most {
                continue;
            }
            let message = format!(
                "the step `{}` asks for `{}` access, and this project allows `{}` at most",
                step.id,
                access.name(),
                most.name()
            );
            let lower = if span.source.is_builtin() {
                format!(
                    "lower the step's `access` in a copy, which `kittyc init --from {}` makes",
                    mission.key
                )
            } else {
                "lower the step's `access`".to_owned()
            };
            let error = Diagnostic::new(Code::AccessExceeded, message)
                .at(span.clone(), "")
                .help(format!(
                    "{lower}, or raise `max_access` in `.kittify/kittyc.yaml`"
                ))
                .detail("step_id", &step.id);
            errors.push(error);
        }
        errors
    }
}

/// Why a model's name cannot be handed to an agent, if it cannot.
pub fn model_problem(model: &str) -> Option<&'static str> {
    if model.starts_with('-') {
        Some("a model's name cannot start with `-`")
    } else if model.contains("${{") {
        Some("`model` cannot hold `${{ }}`")
    } else {
        None
    }
}

impl Lowering<'_> {
    pub fn step_options(&mut self, at: usize, action: &Action) -> StepOptions {
        let entry = self.graph.steps[at];
        let mut options = StepOptions {
            has_team_template: self.steps_with_team_template.contains(&at),
            ..StepOptions::default()
        };
        if !matches!(action, Action::Agent(_)) {
            for key in ["access", "model", "produces"]
                .into_iter()
                .filter_map(|name| entry.key(name))
            {
                let message = format!("`{}` has no effect here", key.string());
                let idle = self.problem(at, Code::FieldNoEffect, message, key);
                self.report(idle.help("it is for a step that an agent does"));
            }
            return options;
        }
        options.produces = self.products(at);
        options.access = entry.get("access").text().and_then(Access::parse);
        if entry.get("access").is_invalid() {
            self.refuse_unknown_access(at);
        }
        options.access_span = Some(self.document.span(entry.get("access")));
        options.model = entry.get("model").non_blank().map(str::to_owned);
        if let Some(problem) = options.model.as_deref().and_then(model_problem) {
            let invalid = self
                .problem(
                    at,
                    Code::FieldNoEffect,
                    problem.to_owned(),
                    entry.get("model"),
                )
                .note("kittyc ignores it");
            options.model = None;
            self.report(invalid.help("write the name as the agent's `--model` flag takes it"));
        }
        options
    }

    /// Ignoring the value would leave the agent with more than was meant, so here the warning about
    /// it becomes an error. Only a run that has stored the mission goes on as it began.
    fn refuse_unknown_access(&mut self, at: usize) {
        if self.db.is_stored_run() {
            return;
        }
        let start = self.graph.steps[at].get("access").range.start;
        let end = self.graph.steps[at].get("access").range.end;
        for mistake in &mut self.found.diagnostics {
            let is_about_it = mistake
                .span()
                .is_some_and(|span| (start..=end).contains(&span.range.start));
            if is_about_it && mistake.code == Code::FieldNoEffect {
                mistake.code = Code::YamlMalformed;
                mistake.notes.clear();
            }
        }
    }

    fn products(&mut self, at: usize) -> Vec<Product> {
        let entry = self.graph.steps[at];
        if let Some(key) = entry
            .key("produces")
            .filter(|_| entry.get("for_each").is_set())
        {
            let message = "`produces` has no effect here".to_owned();
            let idle = self.problem(at, Code::FieldNoEffect, message, key);
            self.report(idle.help("a `for_each` step is skipped by its package's lane"));
            return vec![];
        }
        let product = |name: String| match name.as_str() {
            "work_packages" => Product::WorkPackages,
            _ => Product::Document(name),
        };
        entry
            .get("produces")
            .strings()
            .into_iter()
            .map(product)
            .collect()
    }
}
