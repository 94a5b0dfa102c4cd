//! The names that a mission's expressions see, and what each stands for.

mod steps;
mod warnings;

use std::path::Path;

use super::expression::{Fact, Reading};
use super::resolve::{DeclaredInput, Inputs, Resolved};
use crate::policy::check::{Found, Resolution, Surroundings};
use crate::policy::ir::Expr;
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::{Code, Diagnostic, Mention, Policy, Span};

/// Where an expression stands. The guards of a state machine stand in no mission that runs.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub mission: Option<InMission<'a>>,
    pub is_built_in: bool,
}

#[derive(Clone, Copy)]
pub struct InMission<'a> {
    pub resolved: &'a Resolved<'a>,
    /// One for each step.
    pub types: &'a [StepTypes],
    pub position: Position<'a>,
}

#[derive(Clone, Copy)]
pub enum Position<'a> {
    /// The mission's `env`, which sees no step.
    Start,
    Step(usize, Moment),
    /// The mission's `output`.
    End,
    /// A test's `expect`, with the type of the mission's `output` if it has one.
    Test(Option<&'a Type>),
    /// An invariant's `holds`, with the step at whose start it is checked.
    Invariant {
        before: Option<usize>,
        /// It need not allow for an output that is missing.
        assumes_outputs: bool,
    },
}

/// How far a step has got when one of its expressions is evaluated. Each sees all that those before it see.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Moment {
    /// `for_each`.
    Listing,
    /// `when`, which sees the step's `item`.
    Choosing,
    /// Prompts, `env` and `with`, which see its `round` and `previous`.
    Working,
    /// A group's `output`, which sees its steps.
    Collecting,
    /// `ensures` and `until`, which see `output`.
    Checking,
}

/// What has been found out about a step so far. Steps are checked in dependency order.
#[derive(Clone, Default)]
pub struct StepTypes {
    /// The output of one turn. None for a group or a call that has not been checked yet.
    pub output: Option<Type>,
    pub item: Option<Type>,
    /// Its `when` is evaluated for each item.
    pub is_filtered: bool,
    pub is_switched_off: bool,
    /// What its `when` shows not to be `none`.
    pub present: Vec<Reading>,
}

pub struct Scope<'a> {
    policy: &'a Policy,
    place: Place<'a>,
    pub parameters: Vec<(Reading, Type)>,
}

impl<'a> Scope<'a> {
    pub fn new(policy: &'a Policy, place: Place<'a>) -> Scope<'a> {
        Scope {
            policy,
            place,
            parameters: vec![],
        }
    }

    fn input(&self, name: &str, at: &Span, found: &mut Found) -> Option<(Reading, Type)> {
        let mission = self.place.mission?;
        let Resolved { graph, inputs, .. } = mission.resolved;
        let Some(DeclaredInput {
            input,
            ty,
            reading,
            declared_at,
        }) = inputs.get(name)
        else {
            let unknown =
                |message| Diagnostic::new(Code::PolicyNameUnknown, message).at(at.clone(), "");
            found.report(no_input(name, inputs, unknown));
            return None;
        };
        found.mentions.push(Mention {
            at: at.clone(),
            definition: declared_at.clone(),
        });
        let is_asked = mission.steps_around().any(|step| {
            let mut asked = graph.steps[step].requires_inputs.items();
            asked.any(|asked| asked.as_str() == name)
        });
        if input.may_be_none() && !is_asked {
            Some((reading.clone(), ty.clone().optional()))
        } else {
            Some((reading.clone(), ty.clone()))
        }
    }

    fn lookup(&self, path: &[(&str, Span)], found: &mut Found) -> Option<(Reading, Type)> {
        let fact = |fact, ty| Some((Reading::Fact(fact), ty));
        let named = |name| self.policy.builtin_type(name);
        match path {
            [("mission", _)] => fact(Fact::Mission, named("Mission")),
            [("work_packages", _)] => fact(Fact::WorkPackages, named("WorkPackage").list()),
            [("work_package", _)] => fact(Fact::WorkPackage, named("WorkPackage")),
            [("events", _)] => fact(Fact::Events, named("Event").list()),
            [("output", _)] => fact(Fact::OwnOutput, self.place.mission?.own_output()?),
            [(name @ ("item" | "round" | "previous"), at)] => {
                let mission = self.place.mission?;
                self.turn_value(mission, mission.innermost_with(name)?, name, at, found)
            }
            [("inputs", _), (name, at)] => self.input(name, at, found),
            [("steps", _), (id, at), rest @ ..] => self.step(id, at, rest.first(), found),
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
                None
            }
        }
    }
}

impl Surroundings for Scope<'_> {
    fn is_built_in(&self) -> bool {
        self.place.is_built_in
    }

    fn mission_file(&self) -> Option<&Path> {
        Some(self.place.mission?.resolved.graph.document.source.path())
    }

    fn names(&self) -> Vec<&'static str> {
        let mut names = vec!["mission", "work_packages", "events"];
        let Some(mission) = self.place.mission else {
            return names;
        };
        names.extend(["inputs", "steps"]);
        if mission
            .steps_around()
            .any(|step| mission.resolved.graph.pipelines[step].is_some())
        {
            names.push("work_package");
        }
        let of_turns = ["item", "round", "previous"].into_iter();
        names.extend(of_turns.filter(|name| mission.innermost_with(name).is_some()));
        if mission.own_output().is_some() {
            names.push("output");
        }
        names
    }

    fn where_known(&self, name: &str) -> Option<&'static str> {
        match name {
            "item" => Some("only a step with `for_each`, and the steps in it, have an `item`"),
            "round" | "previous" => {
                Some("only a step with `until`, and the steps in it, have this")
            }
            "output" => Some(
                "a step reads its own `output` in `ensures` and `until`; write `steps.ID.output` for another's",
            ),
            _ => None,
        }
    }

    fn path_length(&self, root: &str) -> Option<usize> {
        self.names().contains(&root).then_some(match root {
            "steps" => 3,
            "inputs" => 2,
            _ => 1,
        })
    }

    fn resolve(&mut self, path: &[(&str, Span)], found: &mut Found) -> Option<Resolution> {
        let (reading, ty) = self.lookup(path, found)?;
        let is_present = self
            .place
            .mission
            .is_some_and(|mission| mission.is_present(&reading));
        let known = self
            .parameters
            .iter()
            .position(|(known, _)| *known == reading);
        let parameter = known.unwrap_or_else(|| {
            self.parameters.push((reading, ty.clone()));
            self.parameters.len() - 1
        });
        Some(Resolution {
            parameter,
            ty,
            is_present,
        })
    }

    fn unknown_name(&self, function: &str, text: &str, at: Span) -> Option<Diagnostic> {
        self.guard_that_never_holds(function, text, at)
    }

    fn warning_of_equality(&self, subject: &Expr, literal: &Value, at: Span) -> Option<Diagnostic> {
        self.warning_of_comparison(subject, literal, at)
    }
}

fn no_input(name: &str, inputs: &Inputs, placed: impl FnOnce(String) -> Diagnostic) -> Diagnostic {
    placed(format!("no input is named `{name}`"))
        .suggest(name, inputs.keys().map(String::as_str))
        .help("declare it under `inputs`")
}
