//! A step's conditions: `when`, `ensures` and `until`.

use kittyc_grammar::ast::Operator;

use super::Lowering;
use crate::mission::expression::{Expression, Fact, Reading};
use crate::mission::flow::Repeat;
use crate::mission::scope::Moment;
use crate::policy::check::Found;
use crate::policy::ir::Expr;
use crate::policy::prove;
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::yaml::syntax::Text;
use crate::{Code, Diagnostic, listed};

impl Lowering<'_> {
    pub(super) fn ensures(&mut self, at: usize) -> Vec<Expression> {
        let written = self.syntax(at).ensures.items();
        let mut compiler = self.compiler(at, Moment::Checking);
        written
            .filter_map(|condition| compiler.condition(condition))
            .collect()
    }

    pub(super) fn when(&mut self, at: usize) -> Option<Expression> {
        let written = self.syntax(at).when.value()?;
        let consequence = format!("the step `{}` can never run", self.id(at));
        let listed_before = self.found.diagnostics.len();
        let when = self.condition_that_can_hold(at, Moment::Choosing, written, consequence)?;
        let is_reported = self.found.diagnostics.len() > listed_before;
        self.types[at].is_switched_off = is_reported || when.readings().next().is_none();
        let own_item = Reading::Item(self.resolved.position(at));
        self.types[at].is_filtered = when.readings().any(|reading| *reading == own_item);
        self.types[at].present = self.shown_present(&when, &when.expr);
        Some(when)
    }

    /// Takes note of what the step's `when` shows to be present, before the type of its `item` is known.
    pub(super) fn foresee_when(&mut self, at: usize) {
        let Some(written) = self.syntax(at).when.value() else {
            return;
        };
        // A `when` that reads `item` does not check here, and is evaluated only after the list.
        let mut trial = Found::default();
        let mut compiler = self.compiler(at, Moment::Choosing);
        compiler.found = &mut trial;
        if let Some(when) = compiler.condition(written)
            && trial.poisoned == 0
        {
            self.types[at].present = self.shown_present(&when, &when.expr);
        }
    }

    pub(super) fn repeat(&mut self, at: usize) -> Option<Repeat> {
        let syntax = self.syntax(at);
        let written = syntax.until.non_blank()?;
        if !syntax.rounds.is_set() {
            let unbounded = self.problem(
                at,
                Code::LoopInvalid,
                "`until` needs `rounds`".to_owned(),
                syntax.until.key()?.range(),
            );
            self.report(unbounded.help("add `rounds: 3`, or however many it may take at most"));
        }
        let consequence = format!("the step `{}` will always run out of rounds", self.id(at));
        let until = self.condition_that_can_hold(at, Moment::Checking, written, consequence)?;
        Some(Repeat {
            until,
            rounds: syntax.rounds.value()? as u32,
        })
    }

    fn condition_that_can_hold(
        &mut self,
        at: usize,
        moment: Moment,
        written: Text,
        consequence: String,
    ) -> Option<Expression> {
        let mistakes_before = self.found.mistake_count();
        let listed_before = self.found.diagnostics.len();
        let condition = self.compiler(at, moment).condition(written)?;
        let reported = &self.found.diagnostics[listed_before..];
        let is_misspelt_option = |mistake: &&Diagnostic| mistake.code == Code::OptionUnknown;
        let other_mistakes = self.found.mistake_count()
            - mistakes_before
            - reported.iter().filter(is_misspelt_option).count();
        // A plain `false` switches a step off on purpose.
        let reads_the_run = condition.readings().next().is_some();
        if !self.context.policy.sound
            || other_mistakes > 0
            || !reads_the_run
            || !self.never_holds(at, moment, &condition)
        {
            return Some(condition);
        }
        let mut never = Diagnostic::new(Code::WhenNeverHolds, consequence)
            .at(condition.span.clone(), "this is false whatever the inputs");
        for input in condition
            .readings()
            .filter_map(|reading| self.assembly.input_of(reading))
        {
            if !input.options.is_empty() {
                let options = listed(&input.options, "or");
                never = never.note(format!("`{}` is always {options}", input.name));
            }
        }
        // One mistake earns one message, so this one takes over the suggestion for a misspelt option.
        for misspelt in self.found.diagnostics.drain(listed_before..) {
            if never.fix.is_none() && misspelt.fix.is_some() {
                never.help = misspelt.help;
                never.fix = misspelt.fix;
            }
        }
        self.report(never.help("correct the condition, or remove the step"));
        Some(condition)
    }

    fn never_holds(&self, at: usize, moment: Moment, condition: &Expression) -> bool {
        let parameters: Vec<_> = condition
            .parameters
            .iter()
            .map(|(reading, ty)| (ty, self.possible_values(at, moment, reading, ty)))
            .collect();
        prove::never_holds(self.context.policy, &condition.expr, &parameters)
    }

    /// All the values that something can have, or none if there are too many to list.
    fn possible_values(
        &self,
        at: usize,
        moment: Moment,
        reading: &Reading,
        ty: &Type,
    ) -> Vec<Value> {
        const MOST_ROUNDS_LISTED: i64 = 100;
        match reading {
            Reading::Fact(Fact::State(step)) => {
                let states = self
                    .scope_of(at, moment)
                    .possible_states(self.resolved.step_at(*step));
                states
                    .into_iter()
                    .filter_map(|state| self.context.policy.read_text(state, ty))
                    .collect()
            }
            Reading::Round(step) => {
                match self.syntax(self.resolved.step_at(*step)).rounds.value() {
                    Some(rounds) if rounds <= MOST_ROUNDS_LISTED => {
                        (1..=rounds).map(Value::Int).collect()
                    }
                    _ => vec![],
                }
            }
            _ => match self.assembly.input_of(reading) {
                Some(input) if *ty.present() == input.plain_type() => input.values(),
                _ => vec![],
            },
        }
    }

    /// What cannot be `none` where this part of a condition holds.
    fn shown_present(&self, condition: &Expression, part: &Expr) -> Vec<Reading> {
        let (operator, sides) = match part {
            Expr::And(terms) => {
                return terms
                    .iter()
                    .flat_map(|term| self.shown_present(condition, term))
                    .collect();
            }
            Expr::Binary(operator, sides) => (*operator, &**sides),
            _ => return vec![],
        };
        let ([Expr::Parameter(at), Expr::Literal(literal)]
        | [Expr::Literal(literal), Expr::Parameter(at)]) = sides
        else {
            return vec![];
        };
        let (reading, ty) = &condition.parameters[*at];
        match (operator, reading) {
            (Operator::NotEqual, _) if *literal == Value::None => vec![reading.clone()],
            (Operator::Equal, Reading::Fact(Fact::State(step))) => {
                let output = &self.types[self.resolved.step_at(*step)].output;
                match self.context.policy.show(literal, ty).as_str() {
                    "done" if !output.as_ref().is_some_and(Type::is_optional) => {
                        vec![Reading::Fact(Fact::Output(*step))]
                    }
                    "failed" => vec![Reading::Failure(*step)],
                    _ => vec![],
                }
            }
            _ => vec![],
        }
    }
}
