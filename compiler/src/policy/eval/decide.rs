//! Evaluates a decision: its first match, or all its failures.

use smallvec::smallvec;

use super::{Arguments, Env, Evaluated, Evaluator, Fault};
use crate::limits;
use crate::policy::ir::{Decision, Rule, Subject};
use crate::policy::value::Value;

pub(crate) enum Decided<'p> {
    Chosen(&'p Rule, Value),
    Broken(Vec<Broken<'p>>),
}

pub(crate) struct Broken<'p> {
    pub rule: &'p Rule,
    /// What the rule was looking at: nothing, one item or a pair.
    pub locals: Arguments,
}

impl<'p> Evaluator<'p> {
    /// The answer, whatever the invariants say of it.
    #[inline]
    pub fn answer(&self, at: usize, arguments: &[Value]) -> Evaluated<Decided<'p>> {
        let decision = self.policy.decisions.get(at).ok_or(Fault::Unchecked)?;
        if decision.is_first_match() {
            self.first_match(decision, Env::new(arguments))
        } else {
            self.failures(decision, arguments).map(Decided::Broken)
        }
    }

    #[inline]
    pub fn decide(&self, at: usize, arguments: &[Value]) -> Evaluated<Decided<'p>> {
        let decision = self.policy.decisions.get(at).ok_or(Fault::Unchecked)?;
        let decided = self.answer(at, arguments)?;
        for (number, invariant) in (0..)
            .zip(&decision.invariants)
            .filter(|(_, invariant)| !invariant.proved)
        {
            let with_result: Arguments =
                arguments.iter().cloned().chain([decided.value()]).collect();
            if !self.holds(&invariant.holds, Env::new(&with_result))? {
                return Err(Fault::Invariant(at as u32, number));
            }
        }
        Ok(decided)
    }

    #[inline]
    pub fn first_match(&self, decision: &'p Decision, env: Env) -> Evaluated<Decided<'p>> {
        for rule in &decision.rules {
            if self.applies(rule, env)? {
                let value = self.value(&rule.body.expr, env)?;
                if !matches!(*value, Value::None) {
                    return Ok(Decided::Chosen(rule, value.into_owned()));
                }
            }
        }
        Err(Fault::NoAnswer)
    }

    #[inline]
    pub(super) fn applies(&self, rule: &Rule, env: Env) -> Evaluated<bool> {
        self.spend(1)?;
        for clause in &rule.when {
            if !self.holds(&clause.expr, env)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn failures(&self, decision: &'p Decision, arguments: &[Value]) -> Evaluated<Vec<Broken<'p>>> {
        let env = Env::new(arguments);
        let mut broken = Vec::new();
        for rule in &decision.rules {
            let fails =
                |env: Env| Ok(self.applies(rule, env)? && !self.holds(&rule.body.expr, env)?);
            let subjects = match &rule.subject {
                Subject::Input => {
                    broken.extend(fails(env)?.then(|| Broken {
                        rule,
                        locals: smallvec![],
                    }));
                    continue;
                }
                Subject::Pair(sides) => {
                    self.pairs(rule, sides, env, &mut broken)?;
                    check_count(&broken)?;
                    continue;
                }
                Subject::Each(list, _) => self.value(list, env)?.items().to_vec(),
                Subject::Variant(variant, of) => Some(self.owned(of, env)?)
                    .into_iter()
                    .filter(|of| of.variant() == Some(*variant))
                    .collect(),
            };
            self.spend(subjects.len())?;
            for subject in subjects {
                if env.with(&subject, fails)? {
                    broken.push(Broken {
                        rule,
                        locals: smallvec![subject],
                    });
                    check_count(&broken)?;
                }
            }
        }
        Ok(broken)
    }

    pub(super) fn call_decision(
        &self,
        at: usize,
        arguments: Arguments,
        wants_rule: bool,
    ) -> Evaluated<Value> {
        self.spend(16)?;
        let mut noted = self.calls.take();
        let decided = self.decide(at, &arguments);
        if let Some(calls) = &mut noted {
            calls.push((at, arguments));
        }
        self.calls.replace(noted);
        Ok(match decided? {
            Decided::Chosen(rule, _) if wants_rule => Value::text(rule.name.text()),
            decided => decided.value(),
        })
    }

    pub fn because(
        &self,
        rule: &Rule,
        arguments: &[Value],
        locals: &[Value],
    ) -> Evaluated<Option<String>> {
        let Some(because) = &rule.because else {
            return Ok(None);
        };
        self.with_locals(locals, Env::new(arguments), &|env| {
            Ok(Some(self.value(because, env)?.as_text().to_owned()))
        })
    }

    pub fn with_locals<T>(&self, locals: &[Value], env: Env, then: &dyn Fn(Env) -> T) -> T {
        match locals.split_first() {
            Some((first, rest)) => env.with(first, |env| self.with_locals(rest, env, then)),
            None => then(env),
        }
    }
}

fn check_count(broken: &[Broken]) -> Evaluated<()> {
    if broken.len() > limits::VIOLATIONS {
        return Err(Fault::TooManyViolations);
    }
    Ok(())
}

impl Decided<'_> {
    /// What a call gives.
    pub fn value(&self) -> Value {
        match self {
            Decided::Chosen(_, value) => value.clone(),
            Decided::Broken(broken) => Value::List(
                broken
                    .iter()
                    .map(|b| Value::text(b.rule.name.text()))
                    .collect(),
            ),
        }
    }
}
