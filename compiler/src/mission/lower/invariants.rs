//! Checks a mission's `invariants`.

use std::collections::BTreeSet;

use kittyc_grammar::ast::Operator;
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::mission::expression::{Expression, Fact, Reading};
use crate::mission::invariant::MissionInvariant;
use crate::mission::scope::Position;
use crate::mission::syntax::InvariantSyntax;
use crate::policy::check::Found;
use crate::policy::ir::Expr;
use crate::policy::value::Value;
use crate::yaml::syntax::Text;
use crate::{Code, Diagnostic, Policy};

impl Lowering<'_> {
    pub(super) fn invariants(&mut self) {
        let mut names = FxHashMap::default();
        for syntax in self.document.syntax().invariants.items() {
            if let Some(name) = syntax.name.as_str()
                && let Some(first) = names.insert(name, syntax.name.range())
            {
                let twice = self
                    .invalid_invariant(&syntax, format!("two invariants are named `{name}`"))
                    .at(self.document.span(first), "first here");
                self.report(twice.help("rename one"));
            }
            // A called mission does not end the run, so its `at: end` is only for its own runs.
            if let Some(invariant) = self.invariant(&syntax)
                && (self.unit == 0 || invariant.before.is_some())
            {
                self.assembly.options.invariants.push(invariant);
            }
        }
    }

    fn invalid_invariant(&self, syntax: &InvariantSyntax, message: String) -> Diagnostic {
        Diagnostic::new(Code::InvariantInvalid, message)
            .at(self.document.span(syntax.name.range()), "")
    }

    fn invariant(&mut self, syntax: &InvariantSyntax) -> Option<MissionInvariant> {
        let name = syntax.name.owned()?;
        if syntax.before.key().is_some() == syntax.at.key().is_some() {
            let message = format!("the invariant `{name}` needs exactly one of `before` and `at`");
            let unclear = self.invalid_invariant(syntax, message);
            self.report(unclear.help(
                "write `before: STEP` for the start of a step, or `at: end` for the end of the run",
            ));
            return None;
        }
        let mut before = None;
        if syntax.before.key().is_some() {
            syntax.before.value()?;
            let Some(step) = syntax.before.non_blank() else {
                let message = format!("the invariant `{name}` names no step in `before`");
                self.report(
                    self.invalid_invariant(syntax, message)
                        .help("write the id of one step"),
                );
                return None;
            };
            let span = self.document.span(step.range());
            let graph = &self.resolved.graph;
            if step.as_str() == "end" && !graph.has_step("end") {
                let no_step = Diagnostic::new(Code::InvariantInvalid, "no step has the id `end`");
                self.report(
                    no_step
                        .at(span, "")
                        .help("for the end of the run, write `at: end`"),
                );
                return None;
            }
            before =
                Some(graph.resolve(step.as_str(), span, Code::InvariantInvalid, self.found)?);
        }
        Some(MissionInvariant {
            name,
            name_span: self.document.span(syntax.name.range()),
            before: before.map(|step| self.resolved.position(step)),
            holds: self.holds(before, syntax.holds.value()?)?,
        })
    }

    /// Any step may lack its output when an invariant is checked. The condition may allow for that with `?.` and `??`.
    /// Where it does not, a part that needs a missing output counts against the invariant.
    fn holds(&mut self, before: Option<usize>, written: Text) -> Option<Expression> {
        let position = |assumes_outputs| Position::Invariant {
            before,
            assumes_outputs,
        };
        let mut trial = Found::default();
        let mut compiler = self.compiler_at(position(false));
        compiler.found = &mut trial;
        compiler.condition(written);
        let assumes_outputs = trial.diagnostics.iter().any(Diagnostic::is_error);

        let mut condition = self
            .compiler_at(position(assumes_outputs))
            .condition(written)?;
        if assumes_outputs {
            let readings = condition.readings().enumerate();
            let outputs =
                readings.filter(|(_, reading)| matches!(reading, Reading::Fact(Fact::Output(_))));
            let guard = Guard {
                policy: self.context.policy,
                outputs: outputs.map(|(at, _)| at).collect(),
            };
            condition.expr = guard.condition(condition.expr, true);
        }
        Some(condition)
    }
}

/// Rewrites a condition so that no missing output helps it to hold.
struct Guard<'p> {
    policy: &'p Policy,
    /// The parameters that are outputs of steps.
    outputs: BTreeSet<usize>,
}

impl Guard<'_> {
    /// `wanted` is the value of this part that helps the whole to hold.
    fn condition(&self, expr: Expr, wanted: bool) -> Expr {
        let each = |terms: Vec<Expr>| {
            terms
                .into_iter()
                .map(|term| self.condition(term, wanted))
                .collect()
        };
        match expr {
            Expr::Not(inner) => Expr::Not(Box::new(self.condition(*inner, !wanted))),
            Expr::And(terms) => Expr::And(each(terms)),
            Expr::Or(terms) => Expr::Or(each(terms)),
            Expr::Choose(arms, last) => {
                let mut guarded = Vec::new();
                for (condition, value) in arms {
                    guarded.push((
                        self.lacks_output(&condition),
                        Expr::Literal(Value::Bool(!wanted)),
                    ));
                    guarded.push((condition, self.condition(value, wanted)));
                }
                Expr::Choose(guarded, Box::new(self.condition(*last, wanted)))
            }
            part if wanted => Expr::And(vec![Expr::Not(Box::new(self.lacks_output(&part))), part]),
            part => Expr::Or(vec![self.lacks_output(&part), part]),
        }
    }

    /// A condition that holds if an output is missing which this expression needs.
    fn lacks_output(&self, expr: &Expr) -> Expr {
        let mut needed = BTreeSet::new();
        self.find_needed(expr, &mut needed);
        let is_missing = |at| Expr::binary(Operator::Equal, Expr::Parameter(at), Expr::NONE);
        Expr::Or(needed.into_iter().map(is_missing).collect())
    }

    fn find_needed(&self, expr: &Expr, needed: &mut BTreeSet<usize>) {
        match expr {
            Expr::Parameter(at) if self.outputs.contains(at) => {
                needed.insert(*at);
            }
            Expr::Binary(Operator::Equal | Operator::NotEqual, sides)
                if sides.contains(&Expr::NONE) =>
            {
                for side in sides.iter().filter(|side| !is_path(side)) {
                    self.find_needed(side, needed);
                }
            }
            // `?.` on a function, and `match`, bind their subject and then look at whether it is there.
            Expr::Binary(Operator::OrElse, parts) | Expr::Let(parts) if is_path(&parts[0]) => {
                self.find_needed(&parts[1], needed);
            }
            Expr::Call(function, arguments) => {
                for (argument, parameter) in arguments
                    .iter()
                    .zip(&self.policy.functions[*function].parameters)
                {
                    if !(is_path(argument) && parameter.ty.is_optional()) {
                        self.find_needed(argument, needed);
                    }
                }
            }
            _ => expr.for_each_child(|child| self.find_needed(child, needed)),
        }
    }
}

/// Such as `steps.triage.output.kind`.
fn is_path(expr: &Expr) -> bool {
    match expr {
        Expr::Field(of, _) => is_path(of),
        _ => matches!(expr, Expr::Parameter(_)),
    }
}
