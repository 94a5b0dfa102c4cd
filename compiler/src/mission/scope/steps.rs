//! What an expression sees of the steps: which of them, and with what types.

use super::{InMission, Moment, Position, Scope};
use crate::mission::expression::{Fact, Reading};
use crate::policy::check::Found;
use crate::policy::types::Type;
use crate::{Code, Diagnostic, Span, listed};

impl InMission<'_> {
    /// The step that the expression belongs to, and then the groups around it.
    pub(super) fn steps_around(&self) -> impl Iterator<Item = usize> {
        let own = match self.position {
            Position::Step(step, _) => Some(step),
            Position::Invariant { before, .. } => before,
            _ => None,
        };
        own.into_iter()
            .flat_map(|step| self.resolved.graph.with_groups(step))
    }

    /// Whether the expression is evaluated within this step, once that has got this far.
    fn is_within(&self, step: usize, from: Moment) -> bool {
        match self.position {
            Position::Step(own, moment) if own == step => moment >= from,
            Position::Invariant { before, .. } if before == Some(step) => Moment::Working >= from,
            _ => self.steps_around().any(|around| around == step),
        }
    }

    /// Whether the expression sees this step's `item`, `round` or `previous`.
    fn sees_turn(&self, step: usize, name: &str) -> bool {
        let syntax = &self.resolved.graph.steps[step];
        match name {
            "item" => syntax.has_items() && self.is_within(step, Moment::Choosing),
            _ => syntax.is_loop() && self.is_within(step, Moment::Working),
        }
    }

    pub(super) fn innermost_with(&self, name: &str) -> Option<usize> {
        self.steps_around().find(|step| self.sees_turn(*step, name))
    }

    pub(super) fn own_output(&self) -> Option<Type> {
        match self.position {
            Position::Step(step, Moment::Checking) => Some(self.turn_output(step)),
            Position::Test(output) => output.cloned(),
            _ => None,
        }
    }

    fn turn_output(&self, step: usize) -> Type {
        self.types[step].output.clone().unwrap_or(Type::Error)
    }

    /// A test says what it expects, so it need not allow for `none`.
    pub(super) fn is_present(&self, reading: &Reading) -> bool {
        if let Position::Invariant {
            assumes_outputs, ..
        } = self.position
        {
            return assumes_outputs && matches!(reading, Reading::Fact(Fact::Output(_)));
        }
        matches!(self.position, Position::Test(_))
            || self
                .steps_around()
                .any(|step| self.types[step].present.contains(reading))
    }

    /// A step, and those of the groups around it that the expression is outside of.
    fn step_and_outer_groups(&self, step: usize) -> Vec<usize> {
        let groups = self.resolved.graph.with_groups(step).skip(1);
        let outside = groups.take_while(|group| !self.is_within(*group, Moment::Collecting));
        [step].into_iter().chain(outside).collect()
    }

    /// The expression's own step, or the group of it, that stands beside this one.
    /// None if the expression comes after all of that group or mission.
    fn reader_beside(&self, step: usize) -> Option<usize> {
        let parents = &self.resolved.graph.parents;
        self.steps_around()
            .find(|around| parents[*around] == parents[step])
    }

    /// Whether the step may not have ended, or may have failed, since the expression is an invariant or belongs to a clean-up.
    fn is_read_early(&self, ways: &[usize]) -> bool {
        if let Position::Invariant { .. } = self.position {
            return true;
        }
        let reader = ways
            .last()
            .and_then(|outermost| self.reader_beside(*outermost));
        reader.is_some_and(|reader| self.resolved.graph.steps[reader].is_always())
    }

    pub(super) fn can_see_failed(&self, step: usize) -> bool {
        let nested = self.step_and_outer_groups(step);
        let is_tolerated = |step: &usize| self.resolved.graph.steps[*step].on_failure.is_set();
        matches!(self.position, Position::Test(_))
            || self.is_read_early(&nested)
            || nested.iter().any(is_tolerated)
    }

    /// The states that a step can be in when the expression reads it.
    pub fn possible_states(&self, step: usize) -> Vec<&'static str> {
        let nested = self.step_and_outer_groups(step);
        if self.is_read_early(&nested) {
            return vec!["pending", "running", "waiting", "done", "skipped", "failed"];
        }
        let steps = &self.resolved.graph.steps;
        let may_be_skipped = |way: &usize| {
            let syntax = &steps[*way];
            syntax.when.is_set()
                || syntax.produces.is_set()
                || syntax.undoes.is_set()
                || syntax.is_for_each_package()
        };
        let mut states = vec!["done"];
        // The steps that are left in a group that has failed are skipped.
        if nested.iter().any(may_be_skipped) || (nested.len() > 1 && self.can_see_failed(step)) {
            states.push("skipped");
        }
        if self.can_see_failed(step) {
            states.push("failed");
        }
        states
    }

    /// Whether the expression goes through each work package together with this step.
    fn shares_pipeline(&self, step: usize) -> bool {
        let pipelines = &self.resolved.graph.pipelines;
        pipelines[step].is_some()
            && self
                .reader_beside(step)
                .is_some_and(|reader| pipelines[reader] == pipelines[step])
    }

    /// Whether the expression sees all items of this step, and not one.
    fn sees_all_items(&self, step: usize) -> bool {
        self.resolved.graph.steps[step].has_items() && !self.shares_pipeline(step)
    }

    fn may_lack_output(&self, step: usize) -> bool {
        let syntax = &self.resolved.graph.steps[step];
        if syntax.undoes.is_set() || self.shares_pipeline(step) {
            true
        } else if syntax.has_items() {
            syntax.when.is_set() && syntax.list().is_some() && !self.types[step].is_filtered
        } else {
            syntax.when.is_set() || syntax.on_failure.is_set()
        }
    }

    fn output_type(&self, step: usize) -> Type {
        let graph = &self.resolved.graph;
        let syntax = &graph.steps[step];
        let mut ty = self.turn_output(step);
        if self.sees_all_items(step) {
            if syntax.on_failure.is_set()
                || self.types[step].is_filtered
                || syntax.is_for_each_package()
            {
                ty = ty.optional();
            }
            ty = ty.list();
        }
        let nested = self.step_and_outer_groups(step);
        let may_be_cut_off = matches!(self.position, Position::End) && graph.may_stop_before(step);
        if may_be_cut_off
            || self.is_read_early(&nested)
            || nested.iter().any(|way| self.may_lack_output(*way))
        {
            ty.optional()
        } else {
            ty
        }
    }

    /// Why the expression cannot read a step, with the way out.
    fn why_unreadable(&self, step: usize) -> Option<(String, String)> {
        let graph = &self.resolved.graph;
        let id = graph.id(step);
        let nested = self.step_and_outer_groups(step);
        let outermost = *nested.last()?;
        match self.position {
            Position::Test(_) | Position::Invariant { .. } => return None,
            Position::Start => {
                let message = format!("`{id}` has not run when the mission starts");
                return Some((
                    message,
                    "move the variable to the `env` of a step".to_owned(),
                ));
            }
            Position::Step(..) | Position::End => {}
        }
        if let Some(reader) = self.reader_beside(outermost)
            && graph.has_every_edge
            && !graph.is_upstream(outermost, reader)
        {
            let message = format!(
                "`{id}` may not have run when `{}` does",
                graph.id(self.steps_around().next()?)
            );
            let help = if reader != outermost {
                let whose = match self.position {
                    Position::Step(own, _) if own == reader => {
                        "this step's `depends_on`".to_owned()
                    }
                    _ => format!("the `depends_on` of `{}`", graph.id(reader)),
                };
                format!("add `{}` to {whose}", graph.id(outermost))
            } else if graph.steps[reader].is_loop() {
                "the output of the round before is `previous`".to_owned()
            } else {
                "in `ensures`, the step's own output is `output`".to_owned()
            };
            return Some((message, help));
        }
        let fan_out = graph.id(*nested[1..]
            .iter()
            .find(|group| self.sees_all_items(**group))?);
        let message = format!("`{id}` runs for each item of `{fan_out}`");
        Some((
            message,
            format!("give `{fan_out}` an `output`, and read the list `steps.{fan_out}.output`"),
        ))
    }

    fn fields_of(&self, step: usize) -> Vec<&'static str> {
        let of_turns = ["item", "round", "previous"].into_iter();
        let mut fields: Vec<&str> = of_turns.filter(|name| self.sees_turn(step, name)).collect();
        if fields.is_empty() {
            fields = vec!["output", "state", "attempts", "files", "diff"];
            if self.resolved.graph.is_audit(step) {
                fields.push("approved");
            }
            if self.can_see_failed(step) {
                fields.push("failure");
            }
            if self.resolved.graph.steps[step].is_loop() && !self.sees_all_items(step) {
                fields.push("rounds");
            }
        }
        fields
    }
}

impl Scope<'_> {
    /// The `item`, `round` or `previous` of a step that the expression is within.
    pub(super) fn turn_value(
        &self,
        mission: InMission,
        step: usize,
        name: &str,
        at: &Span,
        found: &mut Found,
    ) -> Option<(Reading, Type)> {
        let position = mission.resolved.position(step);
        let types = &mission.types[step];
        match (name, &types.output) {
            ("item", _) if mission.resolved.graph.steps[step].is_for_each_package() => Some((
                Reading::Fact(Fact::WorkPackage),
                self.policy.builtin_type("WorkPackage"),
            )),
            ("item", _) => Some((Reading::Item(position), types.item.clone()?)),
            ("round", _) => Some((Reading::Round(position), Type::Int)),
            (_, Some(output)) => Some((Reading::Previous(position), output.clone().optional())),
            (_, None) => {
                let group = mission.resolved.graph.id(step);
                let untyped = Diagnostic::new(
                    Code::PolicyTypeMismatch,
                    "the type of `previous` is not known here",
                );
                found.report(
                    untyped
                        .at(at.clone(), "")
                        .help(format!("give `{group}` a `returns`")),
                );
                None
            }
        }
    }

    pub(super) fn step(
        &self,
        id: &str,
        at: &Span,
        field: Option<&(&str, Span)>,
        found: &mut Found,
    ) -> Option<(Reading, Type)> {
        let mission = self.place.mission?;
        let step =
            mission
                .resolved
                .graph
                .resolve(id, at.clone(), Code::PolicyNameUnknown, found)?;
        let position = mission.resolved.position(step);
        let fields = mission.fields_of(step);
        let has_fields = format!("`{id}` has {}", listed(&fields, "and"));
        let (name, name_at) = field.map_or(("", at), |(name, at)| (name, at));
        if matches!(name, "item" | "round" | "previous") && fields.contains(&name) {
            return self.turn_value(mission, step, name, name_at, found);
        }
        let is_completing = name == crate::spelling::HOLE && !fields.contains(&"output");
        if !is_completing && let Some((message, help)) = mission.why_unreadable(step) {
            found.report(
                Diagnostic::new(Code::PolicyNameUnknown, message)
                    .at(at.clone(), "")
                    .help(help),
            );
            return None;
        }
        let problem = match name {
            "output" => {
                return Some((
                    Reading::Fact(Fact::Output(position)),
                    mission.output_type(step),
                ));
            }
            "state" => {
                return Some((
                    Reading::Fact(Fact::State(position)),
                    self.policy.builtin_type("StepState"),
                ));
            }
            "attempts" => return Some((Reading::Fact(Fact::Attempts(position)), Type::Int)),
            "files" => {
                return Some((
                    Reading::Files(position),
                    self.policy.builtin_type("ChangedFile").list(),
                ));
            }
            "diff" => return Some((Reading::Diff(position), Type::Text)),
            "approved" if fields.contains(&name) => {
                return Some((Reading::Approved(position), Type::Bool));
            }
            "rounds" if fields.contains(&name) => {
                return Some((Reading::Rounds(position), Type::Int));
            }
            "failure" if fields.contains(&name) => {
                return Some((Reading::Failure(position), Type::Text.optional()));
            }
            "" => Diagnostic::new(Code::PolicyTypeMismatch, "a step alone is not a value")
                .at(at.clone(), ""),
            other => Diagnostic::new(
                Code::PolicyNameUnknown,
                format!("a step has no field `{other}`"),
            )
            .at(name_at.clone(), "")
            .suggest(other, fields.iter().copied()),
        };
        found.report(problem.help(has_fields));
        None
    }
}
