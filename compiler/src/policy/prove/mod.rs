//! Proves that a decision answers every input, that each rule can fire, and that each invariant holds. A refutation
//! is always an input that the evaluator has confirmed. With neither, it says so.

mod compare;
mod decimals;
mod decisions;
pub(crate) mod diagram;
mod lists;
mod operations;
pub(crate) mod symbolic;
mod texts;
mod unknowns;
pub(crate) mod witness;

use std::cell::Cell;
use std::hash::BuildHasher;

use self::decisions::Firing;
use self::diagram::{ALL, EMPTY, Set};
use self::symbolic::{Cases, Known, Scope, Symbolic, exactly};
use self::witness::{Example, Wanted};
use super::eval::{Decided, Env, Evaluator, Fault, NoTree, Tree};
use super::ir::{Clause, Decision, Expr, Invariant, Policy};
use super::types::Type;
use super::value::Value;
use crate::{Code, Diagnostic, Span};

const TRIES: usize = 3000;

fn parameter_key(at: usize) -> String {
    format!("parameter {at}")
}

/// A working tree that has about half of all paths. Which half depends on its number, and 0 has all.
struct SomeTree(u64);

impl Tree for SomeTree {
    fn exists(&self, path: &str) -> bool {
        self.0 == 0
            || rustc_hash::FxBuildHasher
                .hash_one((path, self.0))
                .count_ones()
                .is_multiple_of(2)
    }

    fn is_file(&self, path: &str) -> bool {
        self.exists(path)
    }
}

struct Proof<'p> {
    symbolic: Symbolic<'p>,
    at: usize,
    decision: &'p Decision,
    scope: Scope,
    /// None if the decision is past the bound of the search, or is not a first match.
    firing: Option<Firing>,
}

/// Returns, for each invariant, whether it is proved.
pub(crate) fn prove(policy: &Policy, at: usize, out: &mut Vec<Diagnostic>) -> Vec<bool> {
    let decision = &policy.decisions[at];
    let mut symbolic = Symbolic::new(policy);
    let parameters = decision
        .parameters
        .iter()
        .enumerate()
        .map(|(at, parameter)| symbolic.input(parameter_key(at), &parameter.ty));
    let scope = parameters.collect::<Known<_>>().map(Scope::new).ok();
    let firing = scope
        .as_ref()
        .filter(|_| decision.is_first_match())
        .and_then(|scope| symbolic.firing(decision, scope).ok());
    let mut proof = Proof {
        symbolic,
        at,
        decision,
        scope: scope.unwrap_or_default(),
        firing,
    };
    if decision.is_first_match() {
        out.extend(proof.gap());
    }
    let refutations: Vec<Option<Diagnostic>> = decision
        .invariants
        .iter()
        .map(|invariant| proof.refute(invariant))
        .collect();
    let proved = refutations.iter().map(Option::is_none).collect();
    out.extend(
        refutations
            .into_iter()
            .flatten()
            .chain(proof.dead_rules().unwrap_or_default()),
    );
    proved
}

impl Proof<'_> {
    /// An input of the set for which `is_shown` gives something, in some working tree.
    fn counterexample<T>(
        &self,
        set: Option<Set>,
        is_shown: impl Fn(&Evaluator, &[Value]) -> Option<T>,
        problem: impl FnOnce(T) -> Diagnostic,
    ) -> Option<Diagnostic> {
        let policy = self.symbolic.policy;
        let tree = Cell::new(0);
        let has_served = Cell::new(false);
        let confirms = |example: &Example| {
            let trees: [&dyn Tree; 2] = [&NoTree, &SomeTree(tree.get())];
            let shown = trees.into_iter().find_map(|tree| {
                let evaluator = Evaluator::new(policy, tree).with_little_fuel();
                is_shown(&evaluator, &example.values).map(|shown| (shown, evaluator.answers.take()))
            });
            // Each try has another tree, until one has served.
            has_served.set(has_served.get() || shown.is_some());
            tree.set(tree.get() + u64::from(!has_served.get()));
            shown
        };
        let parameters = &self.decision.parameters;
        let inputs = parameters.iter().enumerate();
        let wanted = Wanted {
            set: set.unwrap_or(ALL),
            inputs: inputs
                .map(|(at, parameter)| (parameter_key(at), parameter.ty.clone()))
                .collect(),
            expressions: self.decision.expressions(),
            tries: TRIES,
        };
        let (example, (shown, answers)) = witness::find(&self.symbolic, &wanted, confirms)?;
        let arguments = example.values;
        let mut problem = problem(shown).note(format!(
            "for example: {}({})",
            self.decision.name.text(),
            policy.labelled(parameters, &arguments)
        ));
        problem.notes.extend(
            answers
                .iter()
                .map(|(question, answer)| format!("where {question} is {answer}")),
        );
        Some(
            problem
                .detail("decision", self.decision.name.text())
                .detail(
                    "counterexample",
                    policy.write_fields(parameters, &arguments),
                ),
        )
    }

    fn gap(&mut self) -> Option<Diagnostic> {
        let decision = self.decision;
        let unanswered = self
            .firing
            .as_ref()
            .map(|firing| self.symbolic.refined(firing.unanswered));
        if unanswered == Some(EMPTY) || decision.rules.iter().any(|rule| rule.always_answers) {
            return None;
        }
        let about = |code, message: String| {
            let own_rule = decision
                .rules
                .iter()
                .rev()
                .map(|rule| &rule.name)
                .find(|name| !name.source.is_builtin())
                .filter(|_| decision.name.source.is_builtin());
            let problem =
                Diagnostic::new(code, message).at(own_rule.unwrap_or(&decision.name).clone(), "");
            problem.help("add a rule for the other inputs, such as `name: value otherwise`")
        };
        let falls_through = |evaluator: &Evaluator, arguments: &[Value]| {
            matches!(
                evaluator.first_match(decision, Env::new(arguments)),
                Err(Fault::NoAnswer)
            )
            .then_some(())
        };
        let name = decision.name.text();
        let shown = self.counterexample(unanswered, falls_through, |()| {
            about(
                Code::PolicyNotExhaustive,
                format!("`{name}` has no answer for some inputs"),
            )
        });
        shown.or_else(|| {
            Some(
                about(
                    Code::PolicyUnproven,
                    format!("cannot prove that `{name}` answers every input"),
                )
                .note("an input with no answer will block"),
            )
        })
    }

    /// The inputs for which the invariant may not hold.
    fn unproved_inputs(&mut self, invariant: &Invariant) -> Known<Set> {
        let (result, answered): (Cases, Set) = match &self.firing {
            Some(firing) => (
                firing.result.clone(),
                self.symbolic.sets.without(ALL, firing.unanswered)?,
            ),
            None if self.scope.parameters.len() < self.decision.parameters.len() => return Ok(ALL),
            None => (self.symbolic.result_of(self.decision, &self.scope)?, ALL),
        };
        let mut scope = self.scope.clone();
        scope.parameters.push(result);
        let holds = self.symbolic.truth(&invariant.holds, &scope)?;
        let suspects = self.symbolic.sets.without(answered, holds)?;
        Ok(self.symbolic.refined(suspects))
    }

    fn refute(&mut self, invariant: &Invariant) -> Option<Diagnostic> {
        let suspects = self.unproved_inputs(invariant).ok();
        if suspects == Some(EMPTY) {
            return None;
        }
        let policy = self.symbolic.policy;
        let name = invariant.name.text();
        let decision = self.decision;
        let breaks =
            |evaluator: &Evaluator, arguments: &[Value]| -> Option<(Option<Span>, Value)> {
                let decided = evaluator.answer(self.at, arguments).ok()?;
                let with_result: Vec<Value> =
                    arguments.iter().cloned().chain([decided.value()]).collect();
                let guilty = if let Decided::Chosen(rule, _) = &decided {
                    Some(rule.name.clone())
                } else {
                    None
                };
                (evaluator.holds(&invariant.holds, Env::new(&with_result)) == Ok(false))
                    .then(|| (guilty, decided.value()))
            };
        let broken = |(guilty, result): (Option<Span>, Value)| {
            let mut broken = Diagnostic::new(
                Code::PolicyInvariantBroken,
                format!("`{}` breaks its invariant `{name}`", decision.name.text()),
            );
            broken = broken
                .detail("invariant", name)
                .detail("rule", guilty.as_ref().map(Span::text));
            broken = guilty.into_iter().fold(broken, |broken, rule| {
                broken.at(
                    rule,
                    format!(
                        "this rule answers {}",
                        policy.literal(&result, &decision.result)
                    ),
                )
            });
            broken = broken.at(invariant.name.clone(), "this must hold for every input");
            broken
                .labels
                .sort_by_key(|label| label.span.source.is_builtin());
            broken.help("narrow the rule's condition, or let it follow the rule that should win: `extend DECISION after RULE`")
        };
        self.counterexample(suspects, breaks, broken).or_else(|| {
            let unproven = Diagnostic::new(Code::PolicyUnproven, format!("cannot prove the invariant `{name}`, nor find an input that breaks it"));
            let unproven = unproven.at(invariant.name.clone(), "").note("it is checked at each evaluation instead, and blocks if it fails");
            Some(unproven.help("only enums, options, booleans, comparisons with literals, literal patterns, `any` and `all` are reasoned about exactly").detail("invariant", name))
        })
    }

    fn dead_rules(&mut self) -> Known<Vec<Diagnostic>> {
        let (Some(firing), rules) = (&self.firing, &self.decision.rules) else {
            return Ok(vec![]);
        };
        let mut warnings = Vec::new();
        for (at, rule) in rules.iter().enumerate() {
            // Patterns take long to compare, so that is done only for the project's own rules.
            let mut fires = firing.fires[at];
            if !rule.name.source.is_builtin() {
                fires = self.symbolic.refined(fires);
            }
            if fires != EMPTY {
                continue;
            }
            // The standard library has rules that are off until a project overrides a constant.
            let reads_a_constant = |clause: &Clause| {
                clause
                    .expr
                    .contains(&|part| matches!(part, Expr::Constant(_)))
            };
            if rule.name.source.is_builtin()
                && firing.matches[at] == EMPTY
                && rule.when.iter().any(reads_a_constant)
            {
                continue;
            }
            let never = Diagnostic::new(
                Code::PolicyRuleUnreachable,
                format!("the rule `{}` can never fire", rule.name.text()),
            );
            let mut warning = never
                .at(rule.name.clone(), "")
                .detail("rule", rule.name.text());
            let mut covering = Vec::new();
            for (earlier, fires) in rules.iter().zip(&firing.fires).take(at) {
                let taken = self.symbolic.sets.and(*fires, firing.matches[at])?;
                if self.symbolic.refined(taken) != EMPTY {
                    warning = warning.at(earlier.name.clone(), "this rule answers first");
                    covering.push(earlier.name.text());
                }
            }
            if let Some(own) = warning
                .labels
                .iter()
                .position(|label| !label.span.source.is_builtin())
            {
                warning.labels.swap(0, own);
            }
            let help = if covering.is_empty() {
                "its condition holds for no input"
            } else {
                "remove it, move it up, or narrow what covers it"
            };
            warnings.push(warning.help(help).detail("covered_by", covering));
        }
        Ok(warnings)
    }
}

/// Whether a condition is false for all values of its parameters. Some may be limited to the options given.
pub(crate) fn never_holds(
    policy: &Policy,
    condition: &Expr,
    parameters: &[(&Type, Vec<Value>)],
) -> bool {
    let mut symbolic = Symbolic::new(policy);
    symbolic.is_for_a_warning = true;
    let mut parameter = |(at, (ty, options)): (usize, &(&Type, Vec<Value>))| {
        if options.is_empty() {
            return symbolic.input(parameter_key(at), ty);
        }
        symbolic.input_among(
            parameter_key(at),
            options.iter().cloned().map(exactly).collect(),
        )
    };
    let scope = parameters
        .iter()
        .enumerate()
        .map(&mut parameter)
        .collect::<Known<_>>()
        .map(Scope::new);
    let holds = scope.and_then(|scope| symbolic.truth(condition, &scope));
    holds.is_ok_and(|holds| symbolic.refined(holds) == EMPTY)
}
