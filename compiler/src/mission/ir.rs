//! A checked mission. Its JSON is what `kittyc compile` prints, and holds no spans: two files with the same JSON
//! mean the same.

use indexmap::IndexMap;
use serde::Serialize;

use super::expression::Expression;

#[derive(Debug, Serialize)]
pub struct Mission {
    pub key: String,
    pub name: String,
    pub version: String,
    pub description: String,
    pub max_parallel: usize,
    /// Those declared, then those that only `requires_inputs` names.
    pub inputs: Vec<Input>,
    /// As declared, audits last, and then the steps of groups and of called missions. Steps refer to each other by their position here.
    pub steps: Vec<Step>,
    /// Each step after those that it depends on, and a group's steps straight after the group.
    pub order: Vec<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Input {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: InputKind,
    pub required: Option<bool>,
    pub description: Option<String>,
    pub options: Vec<String>,
    pub default: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    String,
    Boolean,
    Integer,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub id: String,
    pub title: String,
    pub description: Option<Expression>,
    pub is_audit: bool,
    pub action: Action,
    pub depends_on: Vec<usize>,
    /// Asked for before `when` is evaluated.
    pub requires_inputs: Vec<String>,
    /// Asked for after that, since the step's other expressions read them.
    pub reads_inputs: Vec<String>,
    pub when: Option<Expression>,
    pub env: IndexMap<String, Expression>,
    pub ensures: Vec<Expression>,
    pub verify: Option<String>,
    pub timeout_ms: Option<u64>,
    pub attempts: u32,
    pub rework: Option<usize>,
    pub once: bool,
    /// Some expression reads its output, so the log holds it.
    pub keeps_output: bool,
    pub for_each: Option<ForEach>,
    pub raci: serde_json::Value,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Shell { command: String },
    Agent(Box<Brief>),
    Approval { significance: Option<Significance> },
    Retrospective,
}

impl Action {
    #[doc(hidden)]
    pub fn is_command_or_agent(&self) -> bool {
        matches!(self, Action::Shell { .. } | Action::Agent(_))
    }
}

/// What an agent is given.
#[derive(Debug, Serialize)]
pub struct Brief {
    /// Without one, the title and description serve.
    pub prompt: Option<Expression>,
    pub profile: Option<Profile>,
    pub contract: Option<Contract>,
    pub expected_output: Option<Expression>,
    pub glossary: StepGlossary,
}

#[derive(Clone, Debug, Serialize)]
pub struct Profile {
    pub id: String,
    pub description: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Contract {
    pub id: String,
    /// Made up for a step that has a profile. It adds nothing to the prompt.
    pub synthesized: bool,
    pub steps: Vec<ContractStep>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ContractStep {
    pub id: String,
    pub description: String,
    pub command: Option<String>,
    pub guidance: Option<String>,
    pub delegates_to: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Significance {
    pub dimensions: IndexMap<String, i64>,
    pub hard_triggers: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ForEach {
    /// The first of the `for_each` steps that are linked to this one. They go through each work package together.
    pub group: usize,
    pub start: Vec<String>,
    pub done: Option<String>,
    pub failed: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct StepGlossary {
    pub enabled: bool,
    pub strictness: Option<String>,
    pub mission_strictness: Option<String>,
    pub critical: bool,
    pub watch_terms: Vec<String>,
    pub aliases: IndexMap<String, String>,
    pub exclude_terms: Vec<String>,
    pub fields: Vec<String>,
}

impl Mission {
    pub fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }
}

impl Step {
    /// By a later step, or by its own `ensures`.
    pub fn is_output_read(&self) -> bool {
        self.keeps_output || self.ensures.iter().any(Expression::reads_own_output)
    }
}
