//! Runs `test` blocks.

use std::path::Path;

use kittyc_grammar::ast::Operator;

use super::eval::{Decided, Env, Evaluated, Evaluator, Fault, Tree};
use super::ir::{Clause, Expr, Policy, Statement, Test};
use super::types::Type;
use super::value::Value;
use crate::{Code, Diagnostic, Span};

const MOST_RULES: usize = 8;

pub struct TestResult {
    pub name: String,
    pub span: Span,
    /// One for each assertion that does not hold.
    pub failures: Vec<Diagnostic>,
}

impl Policy {
    pub fn run_tests(&self, tree: &dyn Tree) -> Vec<TestResult> {
        self.run_some(self.tests.iter(), tree)
    }

    /// Only the tests in one file, such as those of a mission's `policy` block.
    #[doc(hidden)]
    pub fn run_tests_in(&self, file: &Path, tree: &dyn Tree) -> Vec<TestResult> {
        self.run_some(
            self.tests.iter().filter(|test| test.span.path() == file),
            tree,
        )
    }

    fn run_some<'t>(
        &self,
        tests: impl Iterator<Item = &'t Test>,
        tree: &dyn Tree,
    ) -> Vec<TestResult> {
        let run = |test: &Test| TestResult {
            name: test.name.clone(),
            span: test.span.clone(),
            failures: self.failures(test, &Evaluator::new(self, tree)),
        };
        tests.map(run).collect()
    }

    /// The values of a test's `let`s are its parameters.
    fn failures(&self, test: &Test, evaluator: &Evaluator) -> Vec<Diagnostic> {
        let mut bound = Vec::new();
        let mut failures = Vec::new();
        let failed =
            |fault: Fault, at| fault.diagnostic(self, &format!("the test \"{}\"", test.name), at);
        // For each `let`, the decisions behind its value.
        let mut behind: Vec<Vec<_>> = Vec::new();
        for statement in &test.statements {
            let (Statement::Let(expr) | Statement::Assert(Clause { expr, .. }, _)) = statement;
            let read = behind
                .iter()
                .enumerate()
                .filter(|(at, _)| expr.contains(&|part| *part == Expr::Parameter(*at)));
            evaluator.calls.replace(Some(
                read.flat_map(|(_, calls)| calls.iter().take(MOST_RULES).cloned())
                    .collect(),
            ));
            match (statement, evaluator.owned(expr, Env::new(&bound))) {
                (Statement::Let(_), Ok(value)) => {
                    bound.push(value);
                    behind.push(evaluator.calls.take().unwrap_or_default());
                }
                (Statement::Let(_), Err(fault)) => {
                    failures.push(failed(fault, &test.span));
                    break;
                }
                (Statement::Assert(..), Ok(Value::Bool(true))) => {}
                (Statement::Assert(clause, sides), value) => {
                    let failure = value.and_then(|_| {
                        self.failure(test, clause, sides.as_ref(), evaluator, Env::new(&bound))
                    });
                    failures.push(failure.unwrap_or_else(|fault| failed(fault, &clause.span)));
                }
            }
        }
        failures
    }

    fn failure(
        &self,
        test: &Test,
        clause: &Clause,
        sides: Option<&Type>,
        evaluator: &Evaluator,
        env: Env,
    ) -> Evaluated<Diagnostic> {
        let calls = evaluator.calls.take().unwrap_or_default();
        let (expected, actual) = match (&clause.expr, sides) {
            (Expr::Binary(operator, sides), Some(ty)) => {
                let mut sides = [&sides[0], &sides[1]];
                let is_call = |part: &Expr| {
                    matches!(part, Expr::Call(..) | Expr::Decide(..) | Expr::RuleOf(..))
                };
                sides.sort_by_key(|side| {
                    (
                        !side.contains(&is_call),
                        matches!(side, Expr::Literal(_) | Expr::Constant(_)),
                    )
                });
                let [actual, expected] =
                    sides.map(|side| Ok(self.literal(&evaluator.owned(side, env)?, ty)));
                let negation = if *operator == Operator::NotEqual {
                    "anything but "
                } else {
                    ""
                };
                (format!("{negation}{}", expected?), actual?)
            }
            _ => ("true".to_owned(), "false".to_owned()),
        };
        let mut failure = Diagnostic::new(
            Code::PolicyTestFailed,
            format!("the test \"{}\" fails", test.name),
        )
        .at(
            clause.span.clone(),
            format!("expected {expected}, but it is {actual}"),
        )
        .detail("test", &test.name)
        .detail("expected", expected)
        .detail("actual", actual);
        let mut fired = Vec::new();
        for (decision, arguments) in calls {
            match evaluator.decide(decision, &arguments)? {
                Decided::Chosen(rule, _) => fired.push(&rule.name),
                Decided::Broken(broken) => {
                    fired.extend(broken.iter().map(|broken| &broken.rule.name))
                }
            }
        }
        fired.dedup();
        for rule in fired.iter().take(MOST_RULES) {
            failure = failure.at((*rule).clone(), "this rule fired");
        }
        Ok(failure.detail(
            "rules",
            fired.iter().map(|rule| rule.text()).collect::<Vec<_>>(),
        ))
    }
}
