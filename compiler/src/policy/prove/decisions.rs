//! What a decision answers, for all inputs at once.

use super::diagram::{ALL, EMPTY, Set};
use super::symbolic::{Cases, Known, Leaf, Scope, Symbolic, only, present};
use super::unknowns::Spelling;
use crate::policy::ir::{Decision, Expr, Rule, Subject};
use crate::policy::types::Type;
use crate::policy::value::Value;

/// For each rule of a first match, the inputs that it would answer and those that reach it.
pub struct Firing {
    pub matches: Vec<Set>,
    pub fires: Vec<Set>,
    pub unanswered: Set,
    pub result: Cases,
}

impl Symbolic<'_> {
    pub fn firing(&mut self, decision: &Decision, scope: &Scope) -> Known<Firing> {
        let mut matches = Vec::new();
        let mut fires = Vec::new();
        let mut result = Vec::new();
        let mut unanswered = ALL;
        for rule in &decision.rules {
            let applies = self.all_hold(rule.when.iter().map(|clause| &clause.expr), scope)?;
            let value = self.value(&rule.body.expr, scope)?;
            let absent = if rule.always_answers {
                EMPTY
            } else {
                self.is(&value, Value::None)?
            };
            let answers = self.sets.without(applies, absent)?;
            let wins = self.sets.and(answers, unanswered)?;
            self.within(wins, &Vec::from_iter(present(&value)), &mut result)?;
            unanswered = self.sets.without(unanswered, answers)?;
            matches.push(answers);
            fires.push(wins);
        }
        Ok(Firing {
            matches,
            fires,
            unanswered,
            result: self.merged(result)?,
        })
    }

    /// The name of the rule that answers, in a first match.
    pub(super) fn winning_rule(&mut self, decision: &Decision, scope: &Scope) -> Known<Cases> {
        let fires = self.firing(decision, scope)?.fires;
        let names = decision
            .rules
            .iter()
            .map(|rule| Leaf::Exactly(name_of(rule)));
        self.merged(fires.into_iter().zip(names).collect())
    }

    pub(super) fn result_of(&mut self, decision: &Decision, scope: &Scope) -> Known<Cases> {
        if decision.is_first_match() {
            return Ok(self.firing(decision, scope)?.result);
        }
        let mut rules = Vec::new();
        for rule in &decision.rules {
            rules.push((self.breaking(rule, scope)?, name_of(rule)));
        }
        Ok(only(Leaf::BrokenRules(rules.into())))
    }

    /// The inputs that break a rule of a `require` or a `conflicts`.
    fn breaking(&mut self, rule: &Rule, scope: &Scope) -> Known<Set> {
        let mut terms: Vec<Expr> = rule.when.iter().map(|clause| clause.expr.clone()).collect();
        terms.push(Expr::Not(Box::new(rule.body.expr.clone())));
        match &rule.subject {
            Subject::Input => self.all_hold(&terms, scope),
            Subject::Each(list, _) => {
                let list = self.value(list, scope)?;
                self.any(&list, &self.test_of(Expr::And(terms), scope))
            }
            Subject::Variant(variant, of) => {
                terms.insert(0, Expr::IsVariant(Box::new(Expr::Local(0)), *variant));
                let subject = self.value(of, scope)?;
                self.all_hold(&terms, &scope.with(subject))
            }
            Subject::Pair(_) => {
                let place = (rule.name.path(), rule.name.range.start);
                let mut spelling = Spelling {
                    key: format!("pairs of {place:?}"),
                    values: vec![],
                };
                let tree = self.tree.map(|tree| self.unknowns[tree].cases.clone());
                for value in scope.parameters.iter().chain(&tree) {
                    self.spell_value(value, &mut spelling);
                }
                let is_broken = self.guess(spelling.key, &Type::Bool, &spelling.values)?;
                self.is(&is_broken, Value::Bool(true))
            }
        }
    }
}

fn name_of(rule: &Rule) -> Value {
    Value::text(rule.name.text())
}
