//! How a checked step nests, repeats, fails and cleans up. It is the part of `StepOptions` that shapes a run.

use std::ops::Not;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;

use super::answer::ValueType;
use super::expression::Expression;
use super::limits::Limits;
use super::workspace::{Glob, WorkspaceMode};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Flow {
    /// Set if the step is neither a command, an agent's step nor an audit. `Action` is released and has no
    /// variant for these, so such a step's action is a command with no text, which is never run.
    #[serde(skip)]
    pub binding: Option<Binding>,
    /// The type of one turn's output. None for plain text, which needs no JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returns: Option<ValueType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Items>,
    /// With `for_each: work_packages`, there is no bound unless `max_items` gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_items: Option<usize>,
    /// How many steps may be at work in it at once, over all its items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    #[serde(skip_serializing_if = "Not::not")]
    pub continues_on_failure: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub always: bool,
    #[serde(skip)]
    pub undoes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<Expression>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<Expression>,
    /// The words in front of a script. Empty for `sh -c`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shell: Vec<String>,
    #[serde(skip_serializing_if = "Limits::is_empty")]
    pub limits: Limits,
    /// Some expression reads its `failure`, so the log holds the end of what a failed attempt printed.
    #[serde(skip_serializing_if = "Not::not")]
    pub keeps_failure: bool,
    #[serde(skip_serializing_if = "WorkspaceMode::is_shared")]
    pub workspace: WorkspaceMode,
    /// Its own, or else that of the nearest group around it that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<Vec<Glob>>,
    /// The files that its agent builds on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Glob>,
    /// Some expression reads its `files` or its `diff`.
    #[serde(skip_serializing_if = "Not::not")]
    pub keeps_files: bool,
    /// Some expression reads its `diff`, so the log holds the text.
    #[serde(skip_serializing_if = "Not::not")]
    pub keeps_diff: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Binding {
    Group {
        output: Option<Computed>,
    },
    /// The called mission's steps are part of the program, as this step's children.
    Uses {
        /// As `uses` has it, so it may be a path.
        key: String,
        with: IndexMap<String, Argument>,
        output: Option<Computed>,
        /// This and `max_parallel` are the called mission's own.
        limits: Limits,
        max_parallel: Option<usize>,
    },
    Stop {
        is_failure: bool,
    },
}

/// A value for an input of a called mission.
#[derive(Clone, Debug, Serialize)]
pub struct Argument {
    pub value: Computed,
    #[serde(rename = "type")]
    pub ty: ValueType,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

/// `for_each` over a list.
#[derive(Clone, Debug, Serialize)]
pub struct Items {
    pub list: Computed,
    #[serde(rename = "type")]
    pub item_type: ValueType,
    /// The step's `when` reads `item`, so it is evaluated for each item and not once.
    pub is_filtered: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Repeat {
    pub until: Expression,
    pub rounds: u32,
}

/// A value that is written as YAML, and may have expressions among its parts.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Computed {
    Literal(Json),
    Expression(Expression),
    List(Vec<Computed>),
    Record(IndexMap<String, Computed>),
}

impl Computed {
    pub fn expressions(&self) -> Vec<&Expression> {
        match self {
            Computed::Literal(_) => vec![],
            Computed::Expression(expression) => vec![expression],
            Computed::List(items) => items.iter().flat_map(Computed::expressions).collect(),
            Computed::Record(fields) => fields.values().flat_map(Computed::expressions).collect(),
        }
    }

    /// Its JSON, with each expression's part from `evaluate`.
    pub fn to_json<E>(
        &self,
        evaluate: &mut impl FnMut(&Expression) -> Result<Json, E>,
    ) -> Result<Json, E> {
        match self {
            Computed::Literal(json) => Ok(json.clone()),
            Computed::Expression(expression) => evaluate(expression),
            Computed::List(items) => items.iter().map(|item| item.to_json(evaluate)).collect(),
            Computed::Record(fields) => fields
                .iter()
                .map(|(name, field)| Ok((name.clone(), field.to_json(evaluate)?)))
                .collect(),
        }
    }

    /// None if it has an expression.
    pub(crate) fn to_literal(&self) -> Option<Json> {
        self.to_json(&mut |_| Err(())).ok()
    }
}

impl Flow {
    /// Whether other steps do the work: it is a group, or uses a mission.
    pub fn has_body(&self) -> bool {
        matches!(
            self.binding,
            Some(Binding::Group { .. } | Binding::Uses { .. })
        )
    }

    pub fn is_call(&self) -> bool {
        matches!(self.binding, Some(Binding::Uses { .. }))
    }

    /// The expression that gives a group's or a called mission's result.
    pub fn output(&self) -> Option<&Computed> {
        match &self.binding {
            Some(Binding::Group { output } | Binding::Uses { output, .. }) => output.as_ref(),
            _ => None,
        }
    }

    /// What `with` gives to one input of the called mission.
    pub fn argument(&self, name: &str) -> Option<&Argument> {
        match &self.binding {
            Some(Binding::Uses { with, .. }) => with.get(name),
            _ => None,
        }
    }

    /// The limits that a called mission sets itself.
    pub fn callee_limits(&self) -> Option<&Limits> {
        match &self.binding {
            Some(Binding::Uses { limits, .. }) => Some(limits),
            _ => None,
        }
    }

    /// The step's limits and the called mission's, each if it has any.
    pub fn stated_limits(&self) -> impl Iterator<Item = &Limits> {
        let both = [&self.limits].into_iter().chain(self.callee_limits());
        both.filter(|limits| !limits.is_empty())
    }

    pub fn callee_max_parallel(&self) -> Option<usize> {
        match &self.binding {
            Some(Binding::Uses { max_parallel, .. }) => *max_parallel,
            _ => None,
        }
    }

    pub(crate) fn expressions(&self) -> Vec<&Expression> {
        let mut computed = Vec::from_iter(self.output());
        computed.extend(self.items.as_ref().map(|items| &items.list));
        if let Some(Binding::Uses { with, .. }) = &self.binding {
            computed.extend(with.values().map(|argument| &argument.value));
        }
        let mut all: Vec<&Expression> = computed
            .into_iter()
            .flat_map(Computed::expressions)
            .collect();
        all.extend(self.repeat.as_ref().map(|repeat| &repeat.until));
        all.extend(&self.stdin);
        all.extend(&self.cwd);
        let globs = self.writes.iter().flatten().chain(&self.reads);
        all.extend(globs.map(|glob| &glob.values));
        all
    }
}
