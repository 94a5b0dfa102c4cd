//! The parts of a checked mission that stand beside the structs of `ir`. Other programs can build
//! those structs, so a new field in one of them would break such a program.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::answer::ValueType;
use super::expression::Reading;
use super::flow::{Computed, Flow};
use super::invariant::MissionInvariant;
use super::ir::Mission;
use super::limits::Limits;
use super::test_case::MissionTest;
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
    pub key_span: Option<Span>,
    pub recommended_inputs: Vec<String>,
    /// One for each of the mission's steps, in the same order.
    pub steps: Vec<StepOptions>,
    /// The mission itself, and then one for each `uses`.
    pub units: Vec<Unit>,
    /// The inputs whose values are JSON, with their types.
    pub input_types: IndexMap<String, ValueType>,
    pub limits: Limits,
    /// The mission's result, with its type.
    pub output: Option<(Computed, ValueType)>,
    pub tests: Vec<MissionTest>,
    /// Its own, and those with `before` of the missions that it calls.
    pub invariants: Vec<MissionInvariant>,
    /// The first release would run it as another mission, or not at all.
    pub needs_format_2: bool,
}

/// A mission file in one place of a program. A mission that is used twice has two.
#[derive(Clone, Debug)]
pub struct Unit {
    pub key: String,
    /// Each input by the name that the file gives it, with where its value comes from.
    pub inputs: IndexMap<String, Reading>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StepOptions {
    pub access: Option<Access>,
    pub model: Option<String>,
    pub produces: Vec<Product>,
    #[serde(flatten)]
    pub flow: Flow,
    /// The ids from the top of the mission down to the step, such as `fix/edit`.
    #[serde(skip)]
    pub full_id: String,
    /// The group or `uses` step that it is in.
    #[serde(skip)]
    pub parent: Option<usize>,
    /// The position in `MissionOptions::units` of the file that it is written in.
    #[serde(skip)]
    pub unit: usize,
    #[serde(skip)]
    pub id_span: Option<Span>,
    /// The keys that a proof points at, where the step has them.
    #[serde(skip)]
    pub on_failure_span: Option<Span>,
    #[serde(skip)]
    pub rework_span: Option<Span>,
    /// Its `when` is false on purpose, or `check` has said already that it never holds.
    #[serde(skip)]
    pub is_switched_off: bool,
    /// A team's command template has taken the place of the step's own prompt.
    #[serde(skip)]
    pub has_team_template: bool,
    #[serde(skip)]
    pub(crate) access_span: Option<Span>,
}

/// Something that a step leaves in the mission's folder.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    Document(String),
    WorkPackages,
}

impl Product {
    /// As `produces` spells it.
    pub fn name(&self) -> &str {
        match self {
            Product::Document(name) => name,
            Product::WorkPackages => "work_packages",
        }
    }
}

impl StepOptions {
    pub(crate) fn take_access_from(&mut self, other: &StepOptions) {
        self.access = other.access;
        self.access_span = other.access_span.clone();
    }
}

impl MissionOptions {
    /// A step, and then the groups and calls around it from the inside out.
    pub fn with_parents(&self, step: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(step), |step| self.steps[*step].parent)
    }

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
