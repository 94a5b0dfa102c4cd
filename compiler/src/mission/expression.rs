//! Expressions in a mission: `when`, `ensures` and `${{ }}`. They are the policy language, with the run in scope.

use std::sync::Arc;

use kittyc_grammar::ast::{self, ExprKind, Piece};
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::resolve::{DeclaredInput, Inputs, Resolved};
use crate::policy::check::{Body, Found, Surroundings, syntax_error};
use crate::policy::ir::{Expr, Symbol};
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::yaml::Placement;
use crate::yaml::syntax::Text;
use crate::{
    Code, DecisionRecord, Diagnostic, Mention, Policy, Source, Span, Tree, Verdict, listed,
};

#[derive(Debug)]
pub struct Expression {
    /// As it was written.
    pub text: String,
    pub span: Span,
    pub(crate) expr: Expr,
    /// Its parameters.
    pub(crate) facts: Vec<(Fact, Type)>,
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
            facts: vec![],
        }
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter().map(|(fact, _)| fact)
    }

    /// `given` has a value for each of `facts`.
    pub fn evaluate(
        &self,
        policy: &Policy,
        given: &[Json],
        tree: &dyn Tree,
    ) -> Result<Evaluation, Box<Diagnostic>> {
        let arguments = self.read_facts(policy, given)?;
        let (value, calls) = policy.evaluate(&self.expr, &arguments, tree, &self.span)?;
        let verdicts = calls.iter().map(|call| call.verdict(tree));
        Ok(Evaluation {
            value: policy.write(&value, &Type::Text),
            decisions: verdicts.collect::<Result<_, _>>()?,
        })
    }

    /// Like `evaluate`, with one record for each decision, however often it was called.
    #[doc(hidden)]
    pub fn evaluate_for_log(
        &self,
        policy: &Policy,
        given: &[Json],
        tree: &dyn Tree,
    ) -> Result<(Json, Vec<DecisionRecord>), Box<Diagnostic>> {
        let arguments = self.read_facts(policy, given)?;
        let (value, calls) = policy.evaluate(&self.expr, &arguments, tree, &self.span)?;
        let records = DecisionRecord::of_calls(&calls, tree)?;
        Ok((policy.write(&value, &Type::Text), records))
    }

    fn read_facts(&self, policy: &Policy, given: &[Json]) -> Result<Vec<Value>, Box<Diagnostic>> {
        let read = |((_, ty), json): (&(Fact, Type), &Json)| {
            policy.read(json, ty).map_err(|misfit| {
                let unreadable = misfit.inside("a value".to_owned()).diagnostic();
                let unreadable = unreadable.recoded(Code::PolicyEvaluationFailed);
                Box::new(unreadable.at(self.span.clone(), ""))
            })
        };
        self.facts.iter().zip(given).map(read).collect()
    }
}

/// Where in a mission an expression stands. The guards of a state machine stand at no step.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub step: Option<(usize, &'a Resolved<'a>)>,
    /// The step has run, so its own `output` is in scope.
    pub afterwards: bool,
    pub is_built_in: bool,
}

struct Scope<'a> {
    policy: &'a Policy,
    place: Place<'a>,
    facts: Vec<(Fact, Type)>,
}

impl Surroundings for Scope<'_> {
    fn is_built_in(&self) -> bool {
        self.place.is_built_in
    }

    fn names(&self) -> Vec<&'static str> {
        let mut names = vec!["mission", "work_packages", "events"];
        if let Some((step, Resolved { graph, .. })) = self.place.step {
            names.extend(["inputs", "steps"]);
            names.extend(graph.groups[step].map(|_| "work_package"));
        }
        names.extend(self.place.afterwards.then_some("output"));
        names
    }

    fn path_length(&self, root: &str) -> Option<usize> {
        self.names().contains(&root).then_some(match root {
            "steps" => 3,
            "inputs" => 2,
            _ => 1,
        })
    }

    fn resolve(&mut self, path: &[(&str, Span)], found: &mut Found) -> Option<(usize, Type)> {
        let named = |name| self.policy.builtin_type(name);
        let (fact, ty) = match path {
            [("mission", _)] => (Fact::Mission, named("Mission")),
            [("work_packages", _)] => (Fact::WorkPackages, named("WorkPackage").list()),
            [("work_package", _)] => (Fact::WorkPackage, named("WorkPackage")),
            [("events", _)] => (Fact::Events, named("Event").list()),
            [("output", _)] => (Fact::OwnOutput, Type::Text),
            [("inputs", _), (name, at)] => self.input(name, at, found)?,
            [("steps", _), (id, at), rest @ ..] => self.step(id, at, rest.first(), found)?,
            _ => {
                let (root, at) = path.first()?;
                let example = if *root == "steps" {
                    "steps.ID.output"
                } else {
                    "inputs.NAME"
                };
                let partial = Diagnostic::new(
                    Code::PolicyTypeMismatch,
                    format!("`{root}` alone is not a value"),
                );
                found.report(
                    partial
                        .at(at.clone(), "")
                        .help(format!("write `{example}`")),
                );
                return None;
            }
        };
        let known = self.facts.iter().position(|(known, _)| *known == fact);
        self.facts
            .extend(known.is_none().then(|| (fact, ty.clone())));
        Some((known.unwrap_or(self.facts.len() - 1), ty))
    }

    fn unknown_name(&self, function: &str, text: &str, at: Span) -> Option<Diagnostic> {
        let unknown = |message| {
            Diagnostic::new(Code::GuardNeverHolds, message)
                .at(at, format!("so `{function}` is always false"))
        };
        match function {
            "all_wp_status" | "any_wp_status" => {
                let lanes = &self.policy.types[self.policy.builtin_type("Lane").definition()?];
                let Symbol::Constant(sets) = self.policy.symbol("LANE_SETS")? else {
                    return None;
                };
                let sets = self.policy.constants[sets]
                    .value
                    .items()
                    .iter()
                    .map(Value::as_text);
                let known: Vec<&str> = lanes.variant_names().chain(sets).collect();
                (!known.contains(&text)).then(|| {
                    let help = format!("write {}", listed(&known, "or"));
                    unknown(format!("no lane is named `{text}`"))
                        .suggest(text, known)
                        .help(help)
                })
            }
            "input_provided" => {
                let (_, Resolved { inputs, .. }) = self.place.step?;
                (!inputs.contains_key(text)).then(|| no_input(text, inputs, unknown))
            }
            _ => None,
        }
    }
}

fn no_input(name: &str, inputs: &Inputs, placed: impl FnOnce(String) -> Diagnostic) -> Diagnostic {
    placed(format!("no input is named `{name}`"))
        .suggest(name, inputs.keys().map(String::as_str))
        .help("declare it under `inputs`")
}

impl Scope<'_> {
    fn input(&self, name: &str, at: &Span, found: &mut Found) -> Option<(Fact, Type)> {
        let (step, Resolved { graph, inputs }) = self.place.step?;
        let Some(DeclaredInput { input, declared_at }) = inputs.get(name) else {
            let unknown =
                |message| Diagnostic::new(Code::PolicyNameUnknown, message).at(at.clone(), "");
            found.report(no_input(name, inputs, unknown));
            return None;
        };
        found.mentions.push(Mention {
            at: at.clone(),
            definition: declared_at.clone(),
        });
        let is_asked = graph.steps[step]
            .requires_inputs
            .items()
            .any(|asked| asked.as_str() == name);
        Some((
            Fact::Input(name.to_owned()),
            if input.may_be_none() && !is_asked {
                input.ty().optional()
            } else {
                input.ty()
            },
        ))
    }

    fn step(
        &self,
        id: &str,
        at: &Span,
        field: Option<&(&str, Span)>,
        found: &mut Found,
    ) -> Option<(Fact, Type)> {
        const FIELDS: [&str; 3] = ["output", "state", "attempts"];
        let (here, Resolved { graph, .. }) = self.place.step?;
        let step = graph.resolve(id, at.clone(), Code::PolicyNameUnknown, found)?;
        let problem = |code, message: String| {
            Diagnostic::new(code, message).at(field.map_or(at, |(_, at)| at).clone(), "")
        };
        let problem = match field.map(|(field, _)| *field) {
            _ if graph.has_every_edge && !graph.is_upstream(step, here) => {
                let message = format!("`{id}` may not have run when `{}` does", graph.id(here));
                let help = if step == here {
                    "in `ensures`, the step's own output is `output`".to_owned()
                } else {
                    format!("add `{id}` to this step's `depends_on`")
                };
                Diagnostic::new(Code::PolicyNameUnknown, message)
                    .at(at.clone(), "")
                    .help(help)
            }
            Some("output")
                if graph.groups[step].is_some() && graph.groups[step] != graph.groups[here] =>
            {
                problem(
                    Code::PolicyTypeMismatch,
                    format!("`{id}` has an output for each work package"),
                )
                .help("only the `for_each` steps that follow it directly can read it")
            }
            Some("output") => {
                let syntax = &graph.steps[step];
                let can_be_skipped = syntax.when.is_set() || syntax.for_each.is_set();
                return Some((
                    Fact::Output(step),
                    if can_be_skipped {
                        Type::Text.optional()
                    } else {
                        Type::Text
                    },
                ));
            }
            Some("state") => {
                return Some((Fact::State(step), self.policy.builtin_type("StepState")));
            }
            Some("attempts") => return Some((Fact::Attempts(step), Type::Int)),
            Some(other) => problem(
                Code::PolicyNameUnknown,
                format!("a step has no field `{other}`"),
            )
            .suggest(other, FIELDS),
            None => problem(
                Code::PolicyTypeMismatch,
                "a step alone is not a value".to_owned(),
            ),
        };
        found.report(problem.help(format!("a step has {}", listed(FIELDS, "and"))));
        None
    }
}

pub struct Compiling<'a> {
    pub source: &'a Arc<Source>,
    pub policy: &'a Policy,
    pub place: Place<'a>,
    pub found: &'a mut Found,
}

impl Compiling<'_> {
    fn check(
        &mut self,
        text: &str,
        placement: Placement,
        check: impl FnOnce(&mut Body) -> Option<Expr>,
    ) -> Option<Expression> {
        let mut scope = Scope {
            policy: self.policy,
            place: self.place,
            facts: vec![],
        };
        let mut body =
            Body::new(self.policy, self.source, self.found).within(placement, &mut scope);
        let span = body.span(&(0..text.trim_end().len()));
        let expr = check(&mut body)?;
        Some(Expression {
            text: text.to_owned(),
            span,
            expr,
            facts: scope.facts,
        })
    }

    /// `${{ }}` around the whole of it is a habit from elsewhere, and means the same.
    pub fn condition(&mut self, written: Text) -> Option<Expression> {
        let text = written.as_str().trim_end();
        self.check(text, written.placement(self.source.text()), |body| {
            let embedded = text
                .starts_with("${{")
                .then(|| kittyc_grammar::parse_embedded(text, 3));
            let parsed = match embedded {
                Some(Ok((expr, end))) if end == text.len() => Ok(expr),
                Some(Err(error)) => Err(error),
                _ => kittyc_grammar::parse_expression(text),
            };
            let expr = parsed
                .map_err(|error| body.report(syntax_error(body.span(&error.span), error)))
                .ok()?;
            Some(body.expect(&expr, &Type::Bool))
        })
    }

    /// In a state machine, a bare word that means nothing else is text.
    pub fn guard(&mut self, written: Text) {
        let text = written.as_str();
        let policy = self.policy;
        self.check(text, written.placement(self.source.text()), |body| {
            let parsed = kittyc_grammar::parse_expression(text);
            let mut expr = parsed
                .map_err(|error| body.report(syntax_error(body.span(&error.span), error)))
                .ok()?;
            if let ExprKind::Call { arguments, .. } = &mut expr.kind {
                for argument in arguments.iter_mut() {
                    quote_bare_word(&mut argument.value, text, policy);
                }
            }
            Some(body.expect(&expr, &Type::Bool))
        });
    }

    pub fn scalar_template(&mut self, written: Text) -> Option<Expression> {
        let text = written.as_str();
        if !text.contains("${{") {
            return Some(Expression::verbatim(
                text,
                self.source.span(written.range()),
            ));
        }
        self.template(text, written.placement(self.source.text()))
    }

    pub fn template(&mut self, text: &str, placement: Placement) -> Option<Expression> {
        let checked = self.check(text, placement, |body| {
            let mut pieces = Vec::new();
            let mut at = 0;
            let wording = |text: &str| Piece::Text(text.replace("\r\n", "\n"));
            while let Some(open) = text[at..].find("${{").map(|open| at + open) {
                pieces.push(wording(&text[at..open]));
                at = match kittyc_grammar::parse_embedded(text, open + 3) {
                    Ok((expr, end)) => {
                        pieces.push(Piece::Value(expr));
                        end
                    }
                    Err(error) => {
                        let broken = syntax_error(body.span(&error.span), error);
                        body.report(
                            broken.help("for the characters themselves, write `${{ \"${{\" }}`"),
                        );
                        open + 3
                    }
                };
            }
            pieces.push(wording(&text[at..]));
            Some(body.template(&pieces))
        });
        checked.map(|expression| Expression {
            text: text.replace("\r\n", "\n"),
            ..expression
        })
    }
}

fn quote_bare_word(argument: &mut ast::Expr, text: &str, policy: &Policy) {
    let written = &text[argument.span.clone()];
    let is_word = written.starts_with(char::is_alphabetic)
        && written
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_word && !matches!(policy.symbol(written), Some(Symbol::Constant(_))) {
        argument.kind = ExprKind::Text(written.to_owned());
    }
}
