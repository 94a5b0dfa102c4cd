//! Asking a decision from outside: JSON in, and out a verdict that can be shown or recorded.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::eval::{Answers, Arguments, Broken, Decided, Env, Evaluated, Evaluator, Fault, Tree};
use super::ir::{Decision, Declared, Expr, Policy, Rule, Subject, Symbol};
use super::types::{Type, names, position};
use super::value::Value;
use crate::{Code, Diagnostic, Span, limits, listed};

/// A decision as it was made. Logs store it, so its fields are a format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub input: Json,
    /// What the working tree answered.
    #[serde(default, skip_serializing_if = "Answers::is_empty")]
    pub tree: Answers,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Outcome {
    Chosen(Choice),
    Checked { violations: Vec<Violation> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub value: Json,
    pub rule: String,
    pub because: Option<String>,
    pub source: Origin,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub rule: String,
    #[serde(default)]
    pub subject: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<[Json; 2]>,
    pub because: Option<String>,
    pub source: Origin,
}

/// Where a rule is written. The file is named from the project's root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub file: String,
    pub line: usize,
}

impl Policy {
    pub(crate) fn origin(&self, span: &Span) -> Origin {
        let path = span.path();
        if let Some(block) = self.block_of(path) {
            return Origin {
                file: block.logged_name.clone(),
                line: span.line(),
            };
        }
        let root = path
            .ancestors()
            .find(|folder| folder.ends_with(".kittify"))
            .and_then(Path::parent);
        let file = root
            .and_then(|root| path.strip_prefix(root).ok())
            .unwrap_or(path);
        Origin {
            file: file.to_string_lossy().into_owned(),
            line: span.line(),
        }
    }
}

impl Verdict {
    /// Where the rule that answered is written, or those that were broken.
    fn origins(&self) -> impl Iterator<Item = &Origin> {
        let chosen = match &self.outcome {
            Outcome::Chosen(choice) => Some(&choice.source),
            Outcome::Checked { .. } => None,
        };
        let broken = self.outcome.violations().iter();
        chosen
            .into_iter()
            .chain(broken.map(|violation| &violation.source))
    }
}

impl Outcome {
    pub fn violations(&self) -> &[Violation] {
        if let Outcome::Checked { violations } = self {
            violations
        } else {
            &[]
        }
    }
}

/// A decision together with arguments that fit its parameters.
pub struct Call<'p> {
    pub(crate) policy: &'p Policy,
    pub(crate) decision: usize,
    pub(crate) arguments: Vec<Value>,
}

impl Policy {
    pub fn call(&self, name: &str, input: &Json) -> Result<Call<'_>, Box<Diagnostic>> {
        self.call_decision(self.decision_named(name)?, input)
    }

    /// Calls the standard library's decision of that name, even if the project declares the name too.
    #[doc(hidden)]
    pub fn call_library(&self, name: &str, input: &Json) -> Result<Call<'_>, Box<Diagnostic>> {
        match self.library_names.get(name).map(|declared| declared.symbol) {
            Some(Symbol::Decision(decision)) => self.call_decision(decision, input),
            _ => Err(self.no_decision(name, None).into()),
        }
    }

    /// Calls one of the standard library's functions from a text to a `Bool`.
    #[doc(hidden)]
    pub fn library_function_holds(
        &self,
        name: &str,
        text: &str,
        tree: &dyn Tree,
    ) -> Result<bool, Box<Diagnostic>> {
        let symbol = self.library_names.get(name).map(|declared| declared.symbol);
        let Some(Symbol::Function(at)) = symbol else {
            return Err(self.no_decision(name, None).into());
        };
        let function = &self.functions[at];
        Evaluator::new(self, tree)
            .holds(&function.body, Env::new(&[Value::text(text)]))
            .map_err(|fault| {
                fault
                    .diagnostic(self, &format!("`{name}`"), &function.name)
                    .into()
            })
    }

    /// Prepares a recorded decision to be made again, by the library if the library made it.
    #[doc(hidden)]
    pub fn call_again(&self, verdict: &Verdict) -> Result<Call<'_>, Box<Diagnostic>> {
        for block in &self.blocks {
            if let Some(Declared {
                symbol: Symbol::Decision(decision),
                ..
            }) = block.names.get(&verdict.decision)
                && verdict
                    .origins()
                    .all(|origin| origin.file == block.logged_name)
            {
                return self.call_decision(*decision, &verdict.input);
            }
        }
        let by_library = matches!(&verdict.outcome, Outcome::Chosen(choice) if choice.source.file.starts_with(crate::STDLIB_ROOT));
        if by_library {
            self.call_library(&verdict.decision, &verdict.input)
        } else {
            // The record of a `require` does not say whose it was, where a project has one of the same name.
            let of_library = |error| {
                self.call_library(&verdict.decision, &verdict.input)
                    .or(Err(error))
            };
            self.call(&verdict.decision, &verdict.input)
                .or_else(of_library)
        }
    }

    fn call_decision(&self, decision: usize, input: &Json) -> Result<Call<'_>, Box<Diagnostic>> {
        let declared = &self.decisions[decision];
        let name = declared.name.text();
        let parameters = &declared.parameters;
        let takes = format!("`{name}` takes {}", listed(names(parameters), "and"));
        let invalid = |problem: Diagnostic| Box::new(problem.help(&takes));
        let given = input.as_object().ok_or_else(|| {
            invalid(
                Diagnostic::new(Code::PolicyInputInvalid, "the input must be a JSON object")
                    .detail("path", ""),
            )
        })?;
        if let Some(stray) = given.keys().find(|key| position(parameters, key).is_none()) {
            let unknown = Diagnostic::new(
                Code::PolicyInputInvalid,
                format!("there is no parameter `{stray}`"),
            );
            return Err(invalid(
                unknown
                    .detail("path", stray)
                    .suggest(stray, names(parameters)),
            ));
        }
        let arguments = self
            .read_fields(parameters, given)
            .map_err(|misfit| invalid(misfit.diagnostic()))?;
        Ok(Call {
            policy: self,
            decision,
            arguments,
        })
    }

    pub(crate) fn decision_named(&self, name: &str) -> Result<usize, Box<Diagnostic>> {
        match self.symbol(name) {
            Some(Symbol::Decision(decision)) => Ok(decision),
            _ => Err(self.no_decision(name, None).into()),
        }
    }

    pub(crate) fn no_decision(&self, name: &str, at: Option<Span>) -> Diagnostic {
        let known = || self.decisions.iter().map(|decision| decision.name.text());
        let unknown = Diagnostic::new(
            Code::PolicyNameUnknown,
            format!("no decision is named `{name}`"),
        );
        let unknown = at
            .into_iter()
            .fold(unknown, |unknown, at| unknown.at(at, ""));
        unknown
            .suggest(name, known())
            .help(format!("there are {}", listed(known(), "and")))
    }

    /// The value of an expression from outside the policy, and the decisions that it called.
    pub(crate) fn evaluate(
        &self,
        expr: &Expr,
        arguments: &[Value],
        tree: &dyn Tree,
        at: &Span,
    ) -> Result<(Value, Vec<Call<'_>>), Box<Diagnostic>> {
        let evaluator = Evaluator::new(self, tree);
        evaluator.calls.replace(Some(Vec::new()));
        let value = evaluator
            .owned(expr, Env::new(arguments))
            .map_err(|f| f.diagnostic(self, "this expression", at))?;
        let mut calls = evaluator.calls.take().unwrap_or_default();
        calls.dedup();
        let call = |(decision, arguments): (_, Arguments)| Call {
            policy: self,
            decision,
            arguments: arguments.into_vec(),
        };
        Ok((value, calls.into_iter().map(call).collect()))
    }

    /// The names of a decision's parameters, if there is such a decision.
    pub fn parameters(&self, decision: &str) -> Result<Vec<&str>, Box<Diagnostic>> {
        Ok(names(&self.decisions[self.decision_named(decision)?].parameters).collect())
    }
}

impl Call<'_> {
    pub(crate) fn declared(&self) -> &Decision {
        &self.policy.decisions[self.decision]
    }

    pub(crate) fn failed(&self, fault: Fault) -> Box<Diagnostic> {
        let name = &self.declared().name;
        fault
            .diagnostic(self.policy, &format!("`{}`", name.text()), name)
            .into()
    }

    /// The name of the rule that wins, or of the first that is broken. It builds no record.
    #[inline]
    pub fn rule<'a>(&'a self, tree: &'a dyn Tree) -> Result<Option<&'a str>, Box<Diagnostic>> {
        match Evaluator::new(self.policy, tree).decide(self.decision, &self.arguments) {
            Ok(Decided::Chosen(rule, _)) => Ok(Some(rule.name.text())),
            Ok(Decided::Broken(broken)) => Ok(broken.first().map(|broken| broken.rule.name.text())),
            Err(fault) => Err(self.failed(fault)),
        }
    }

    pub fn outcome(&self, tree: &dyn Tree) -> Result<Outcome, Box<Diagnostic>> {
        self.evaluate(&Evaluator::new(self.policy, tree))
            .map_err(|fault| self.failed(fault))
    }

    pub fn verdict(&self, tree: &dyn Tree) -> Result<Verdict, Box<Diagnostic>> {
        let evaluator = Evaluator::new(self.policy, tree);
        Ok(Verdict {
            decision: self.declared().name.text().to_owned(),
            outcome: self
                .evaluate(&evaluator)
                .map_err(|fault| self.failed(fault))?,
            input: self
                .policy
                .write_fields(&self.declared().parameters, &self.arguments),
            tree: evaluator.answers.take(),
        })
    }

    pub(super) fn evaluate(&self, evaluator: &Evaluator) -> Evaluated<Outcome> {
        let because =
            |rule: &Rule, locals: &[Value]| evaluator.because(rule, &self.arguments, locals);
        let item = self
            .declared()
            .parameters
            .first()
            .and_then(|list| list.ty.element())
            .unwrap_or(&Type::Error);
        // Values share their parts, but a record has a copy of each, so a few large items could fill the memory.
        let mut weight_so_far = 0;
        let violation = |Broken { rule, locals }: Broken| {
            let because = because(rule, &locals)?;
            weight_so_far += locals.iter().map(Value::weight).sum::<usize>();
            weight_so_far += because
                .as_ref()
                .map_or(0, |text| text.len() / Value::BYTES_PER_WEIGHT);
            if weight_so_far > limits::VIOLATIONS_WEIGHT {
                return Err(Fault::TooManyViolations);
            }
            let (subject, pair) = match (&rule.subject, locals.as_slice()) {
                (Subject::Each(_, ty), [one]) => (self.policy.write(one, ty), None),
                (_, [a, b]) => (
                    Json::Null,
                    Some([self.policy.write(a, item), self.policy.write(b, item)]),
                ),
                _ => (Json::Null, None),
            };
            let source = self.policy.origin(&rule.name);
            Ok(Violation {
                rule: rule.name.text().to_owned(),
                subject,
                pair,
                because,
                source,
            })
        };
        Ok(match evaluator.decide(self.decision, &self.arguments)? {
            Decided::Chosen(rule, value) => Outcome::Chosen(Choice {
                value: self.policy.write(&value, &self.declared().result),
                rule: rule.name.text().to_owned(),
                because: because(rule, &[])?,
                source: self.policy.origin(&rule.name),
            }),
            Decided::Broken(broken) => Outcome::Checked {
                violations: broken
                    .into_iter()
                    .map(violation)
                    .collect::<Evaluated<_>>()?,
            },
        })
    }
}
