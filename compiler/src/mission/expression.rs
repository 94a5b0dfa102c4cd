//! Expressions in a mission: `when`, `ensures` and `${{ }}`. They are the policy language, with the run in scope.

use std::sync::Arc;

use kittyc_grammar::ast::{self, ExprKind, Piece};
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::inputs::Inputs;
use super::step_graph::StepGraph;
use crate::policy::check::{Body, Found, Surroundings, syntax_error};
use crate::policy::ir::{Expr, Symbol};
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::yaml::{Node, Placement};
use crate::{Code, Diagnostic, Mention, Policy, Source, Span, Tree, Verdict, listed};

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
        let read = |((_, ty), json): (&(Fact, Type), &Json)| {
            let misfit =
                |misfit: crate::policy::Misfit| misfit.inside("a value".to_owned()).diagnostic();
            policy.read(json, ty).map_err(|m| {
                Box::new(
                    misfit(m)
                        .recoded(Code::PolicyEvaluationFailed)
                        .at(self.span.clone(), ""),
                )
            })
        };
        let arguments: Vec<Value> = self
            .facts
            .iter()
            .zip(given)
            .map(read)
            .collect::<Result<_, _>>()?;
        let (value, decisions) = policy.evaluate(&self.expr, &arguments, tree, &self.span)?;
        Ok(Evaluation {
            value: policy.write(&value, &Type::Text),
            decisions,
        })
    }
}

/// Where in a mission an expression stands. The guards of a state machine stand at no step.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub step: Option<(usize, &'a StepGraph<'a>, &'a Inputs)>,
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
        if let Some((step, graph, _)) = self.place.step {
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

    fn doubt(&self, function: &str, text: &str, at: Span) -> Option<Diagnostic> {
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
                let (.., inputs) = self.place.step?;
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
        let (step, graph, inputs) = self.place.step?;
        let Some((input, definition)) = inputs.get(name) else {
            let unknown =
                |message| Diagnostic::new(Code::PolicyNameUnknown, message).at(at.clone(), "");
            found.report(no_input(name, inputs, unknown));
            return None;
        };
        found.mentions.push(Mention {
            at: at.clone(),
            definition: definition.clone(),
        });
        let is_asked = graph.steps[step]
            .get("requires_inputs")
            .items()
            .iter()
            .any(|asked| asked.text() == Some(name));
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
        let (here, graph, _) = self.place.step?;
        let step = graph.resolve(id, at.clone(), Code::PolicyNameUnknown, found)?;
        let problem = |code, message: String| {
            Diagnostic::new(code, message).at(field.map_or(at, |(_, at)| at).clone(), "")
        };
        let problem = match field.map(|(field, _)| *field) {
            _ if graph.whole && !graph.is_upstream(step, here) => {
                let message = format!("`{id}` may not have run when `{}` does", graph.id(here));
                let help = match step == here {
                    true => "in `ensures`, the step's own output is `output`".to_owned(),
                    false => format!("add `{id}` to this step's `depends_on`"),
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
                let can_be_skipped = ["when", "for_each"]
                    .iter()
                    .any(|key| graph.steps[step].get(key).is_set());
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
    pub fn condition(&mut self, node: &Node) -> Option<Expression> {
        let text = node.text()?.trim_end();
        self.check(text, Placement::of(node, self.source.text()), |body| {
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
    pub fn guard(&mut self, node: &Node) {
        let Some(text) = node.text() else { return };
        let policy = self.policy;
        self.check(text, Placement::of(node, self.source.text()), |body| {
            let parsed = kittyc_grammar::parse_expression(text);
            let mut expr = parsed
                .map_err(|error| body.report(syntax_error(body.span(&error.span), error)))
                .ok()?;
            if let ExprKind::Call { arguments, .. } = &mut expr.kind {
                arguments
                    .iter_mut()
                    .for_each(|argument| quote_bare_word(&mut argument.value, text, policy));
            }
            Some(body.expect(&expr, &Type::Bool))
        });
    }

    pub fn scalar_template(&mut self, node: &Node) -> Option<Expression> {
        let text = node.text()?;
        if !text.contains("${{") {
            return Some(Expression::verbatim(
                text,
                self.source.span(node.range.clone()),
            ));
        }
        self.template(text, Placement::of(node, self.source.text()))
    }

    pub fn template(&mut self, text: &str, placement: Placement) -> Option<Expression> {
        let checked = self.check(text, placement, |body| {
            let (mut pieces, mut at) = (Vec::new(), 0);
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
