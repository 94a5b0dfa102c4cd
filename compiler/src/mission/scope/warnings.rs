//! Warnings of conditions that are well typed, and still cannot mean what their author meant.

use kittyc_grammar::ast::Operator;

use super::{InMission, Position, Scope, no_input};
use crate::mission::expression::{Fact, Reading};
use crate::policy::builtin::Builtin;
use crate::policy::ir::{Expr, Symbol};
use crate::policy::value::Value;
use crate::{Code, Diagnostic, Span, listed};

impl Scope<'_> {
    pub(super) fn guard_that_never_holds(
        &self,
        function: &str,
        text: &str,
        at: Span,
    ) -> Option<Diagnostic> {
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
                let inputs = &self.place.mission?.resolved.inputs;
                (!inputs.contains_key(text)).then(|| no_input(text, inputs, unknown))
            }
            _ => None,
        }
    }

    /// A warning if `subject` is hardly ever, or never, equal to the literal that is written at `at`.
    pub(super) fn warning_of_comparison(
        &self,
        subject: &Expr,
        literal: &Value,
        at: Span,
    ) -> Option<Diagnostic> {
        let mission = self.place.mission?;
        if matches!(mission.position, Position::Test(_)) {
            return None;
        }
        let Expr::Parameter(parameter) = without_tidying(subject) else {
            return None;
        };
        let (reading, ty) = &self.parameters[*parameter];
        let is_read_as_it_is = *subject == Expr::Parameter(*parameter);
        match (reading, mission.position) {
            (Reading::Fact(Fact::State(step)), _) => {
                let step = mission.resolved.step_at(*step);
                let is_failed = self.policy.show(literal, ty) == "failed";
                (is_failed && !mission.can_see_failed(step))
                    .then(|| never_failed(mission, step, at))
            }
            (Reading::Fact(Fact::Output(step)) | Reading::Previous(step), _) => {
                prose_compared(mission, mission.resolved.step_at(*step), literal, at)
            }
            (Reading::Fact(Fact::OwnOutput), Position::Step(step, _)) => {
                prose_compared(mission, step, literal, at)
            }
            _ if is_read_as_it_is => not_an_option(mission, reading, literal, at),
            _ => None,
        }
    }
}

/// The text behind a default, a `trim` or a change of case.
fn without_tidying(text: &Expr) -> &Expr {
    match text {
        Expr::Binary(Operator::OrElse, sides) => without_tidying(&sides[0]),
        Expr::Builtin(Builtin::Trim | Builtin::Lower | Builtin::Upper, arguments) => {
            without_tidying(&arguments[0])
        }
        _ => text,
    }
}

fn never_failed(mission: InMission, step: usize, at: Span) -> Diagnostic {
    let graph = &mission.resolved.graph;
    let id = graph.id(step);
    Diagnostic::new(
        Code::StateImpossible,
        format!("`{id}` is never `failed` here"),
    )
    .at(at, "")
    .at(graph.id_span(step), "if this fails, the run stops")
    .help(format!(
        "give `{id}` `on_failure: continue`, or this step `always: true`"
    ))
    .detail("step_id", id)
}

fn prose_compared(
    mission: InMission,
    step: usize,
    literal: &Value,
    at: Span,
) -> Option<Diagnostic> {
    let graph = &mission.resolved.graph;
    if literal.as_text().is_empty()
        || !graph.is_done_by_agent(step)
        || graph.steps[step].returns.is_set()
    {
        return None;
    }
    let id = graph.id(step);
    let warning = Diagnostic::new(
        Code::ProseCompared,
        format!("`{id}` answers in prose, which will seldom be exactly this"),
    )
    .at(at, "")
    .at(
        graph.id_span(step),
        "an agent does this step, and it has no `returns`",
    )
    .help(format!(
        "declare an `enum` under `policy`, and give `{id}` a `returns` with it"
    ))
    .detail("step_id", id);
    Some(warning)
}

fn not_an_option(
    mission: InMission,
    reading: &Reading,
    literal: &Value,
    at: Span,
) -> Option<Diagnostic> {
    let (name, declared) = mission
        .resolved
        .inputs
        .iter()
        .find(|(_, declared)| declared.reading == *reading)?;
    let options = &declared.input.options;
    let written = match literal {
        Value::Text(text) => text.to_string(),
        Value::Int(number) => number.to_string(),
        _ => return None,
    };
    if options.is_empty()
        || options.contains(&written)
        || declared.input.default.as_ref() == Some(&written)
    {
        return None;
    }
    let warning = Diagnostic::new(
        Code::OptionUnknown,
        format!("`{name}` is never `{written}`"),
    )
    .at(at, "")
    .suggest(&written, options.iter().map(String::as_str))
    .note(format!("`{name}` is always {}", listed(options, "or")))
    .help("compare it with one of those, or add this to its `options`")
    .detail("input", name);
    Some(warning)
}
