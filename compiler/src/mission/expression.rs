//! Expressions in a mission: `when`, `ensures` and `${{ }}`. They are the policy language, with the run in scope.

use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use crate::policy::ir::Expr;
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::{Code, DecisionRecord, Diagnostic, Policy, Span, Tree, Verdict};

#[derive(Clone, Debug)]
pub struct Expression {
    /// As it was written.
    pub text: String,
    pub span: Span,
    pub(crate) expr: Expr,
    pub(crate) ty: Type,
    pub(crate) parameters: Vec<(Reading, Type)>,
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// Something about the run that an expression reads. The runtime gathers only these.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Input(String),
    Output(usize),
    State(usize),
    Attempts(usize),
    OwnOutput,
    WorkPackage,
    WorkPackages,
    Events,
    Mission,
}

/// All that an expression can read. Other programs match on `Fact`, so it cannot grow.
/// Each number is the position of a step.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Fact(Fact),
    Item(usize),
    Round(usize),
    Previous(usize),
    /// How many rounds a loop has taken.
    Rounds(usize),
    /// Whether a person has approved an audit, with nothing that it depends on done again since.
    Approved(usize),
    /// Why a step failed.
    Failure(usize),
    /// The files that a step has changed.
    Files(usize),
    Diff(usize),
    /// An input that a `uses` step gives to the mission that it calls.
    Argument {
        call: usize,
        name: String,
    },
}

impl Reading {
    /// The step that it is about, if it reads one from outside.
    pub fn step(&self) -> Option<usize> {
        match self {
            Reading::Fact(Fact::Output(step) | Fact::State(step) | Fact::Attempts(step))
            | Reading::Rounds(step)
            | Reading::Approved(step)
            | Reading::Failure(step)
            | Reading::Files(step)
            | Reading::Diff(step) => Some(*step),
            _ => None,
        }
    }
}

pub struct Evaluation {
    /// A boolean for a condition, and text for a template.
    pub value: Json,
    pub decisions: Vec<Verdict>,
}

impl Expression {
    /// A template that gives this text as it stands.
    pub(crate) fn verbatim(text: &str, span: Span) -> Expression {
        Expression {
            text: text.to_owned(),
            span,
            expr: Expr::Literal(Value::text(text)),
            ty: Type::Text,
            parameters: vec![],
        }
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.readings().filter_map(|reading| match reading {
            Reading::Fact(fact) => Some(fact),
            _ => None,
        })
    }

    #[doc(hidden)]
    pub fn readings(&self) -> impl Iterator<Item = &Reading> {
        self.parameters.iter().map(|(reading, _)| reading)
    }

    /// Whether it reads `output`, that of its own step.
    #[doc(hidden)]
    pub fn reads_own_output(&self) -> bool {
        self.facts().any(|fact| *fact == Fact::OwnOutput)
    }

    /// Whether it is text with no `${{ }}`.
    #[doc(hidden)]
    pub fn is_verbatim(&self) -> bool {
        matches!(self.expr, Expr::Literal(_))
    }

    /// `given` has a value for each of `facts`.
    pub fn evaluate(
        &self,
        policy: &Policy,
        given: &[Json],
        tree: &dyn Tree,
    ) -> Result<Evaluation, Box<Diagnostic>> {
        let arguments = (0..self.parameters.len())
            .zip(given)
            .map(|(at, json)| self.argument_from_json(policy, at, json))
            .collect::<Result<Vec<_>, _>>()?;
        let (value, calls) = policy.evaluate(&self.expr, &arguments, tree, &self.span)?;
        let verdicts = calls.iter().map(|call| call.verdict(tree));
        Ok(Evaluation {
            value: self.to_json(policy, &value),
            decisions: verdicts.collect::<Result<_, _>>()?,
        })
    }

    /// `arguments` has a value for each of `readings`. There is one record for each decision, however often it was called.
    #[doc(hidden)]
    pub fn evaluate_for_log(
        &self,
        policy: &Policy,
        arguments: &[Value],
        tree: &dyn Tree,
    ) -> Result<(Value, Vec<DecisionRecord>), Box<Diagnostic>> {
        let (value, calls) = policy.evaluate(&self.expr, arguments, tree, &self.span)?;
        Ok((value, DecisionRecord::of_calls(&calls, tree)?))
    }

    /// The value for one of `readings`, by its position.
    #[doc(hidden)]
    pub fn argument_from_json(
        &self,
        policy: &Policy,
        at: usize,
        json: &Json,
    ) -> Result<Value, Box<Diagnostic>> {
        policy.read(json, &self.parameters[at].1).map_err(|misfit| {
            let unreadable = misfit.inside("a value".to_owned()).diagnostic();
            let unreadable = unreadable.recoded(Code::PolicyEvaluationFailed);
            Box::new(unreadable.at(self.span.clone(), ""))
        })
    }

    /// One of `readings` as it stands in the expression's language.
    #[doc(hidden)]
    pub fn show_argument(&self, policy: &Policy, at: usize, value: &Value) -> String {
        policy.literal(value, &self.parameters[at].1)
    }

    /// `value` is one that this expression has given.
    #[doc(hidden)]
    pub fn to_json(&self, policy: &Policy, value: &Value) -> Json {
        policy.write(value, &self.ty)
    }
}
