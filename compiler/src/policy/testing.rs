//! Runs `test` blocks.

use kittyc_grammar::ast::Operator;

use super::eval::{Decided, Env, Evaluated, Evaluator, Tree};
use super::ir::{Clause, Expr, Policy, Statement, Test};
use super::types::Type;
use crate::{Code, Diagnostic, Span};

pub struct TestResult {
    pub name: String,
    pub span: Span,
    /// One for each assertion that does not hold.
    pub failures: Vec<Diagnostic>,
}

impl Policy {
    pub fn run_tests(&self, tree: &dyn Tree) -> Vec<TestResult> {
        let run = |test: &Test| TestResult {
            name: test.name.clone(),
            span: test.span.clone(),
            failures: self.failures(test, &Evaluator::new(self, tree)).unwrap_or_else(|fault| {
                vec![fault.diagnostic(self, &format!("the test \"{}\"", test.name), &test.span)]
            }),
        };
        self.tests.iter().map(run).collect()
    }

    /// The values of a test's `let`s are its parameters.
    fn failures(&self, test: &Test, evaluator: &Evaluator) -> Evaluated<Vec<Diagnostic>> {
        let (mut bound, mut failures) = (Vec::new(), Vec::new());
        for statement in &test.statements {
            match statement {
                Statement::Let(value) => bound.push(evaluator.owned(value, Env::new(&bound))?),
                Statement::Assert(clause, sides) => {
                    evaluator.calls.replace(Some(Vec::new()));
                    if !evaluator.holds(&clause.expr, Env::new(&bound))? {
                        failures.push(self.failure(
                            test,
                            clause,
                            sides.as_ref(),
                            evaluator,
                            Env::new(&bound),
                        )?);
                    }
                }
            }
        }
        Ok(failures)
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
                sides.sort_by_key(|side| matches!(side, Expr::Literal(_)));
                let [actual, expected] = sides.map(|side| Ok(self.literal(&evaluator.owned(side, env)?, ty)));
                let negation = if *operator == Operator::NotEqual { "anything but " } else { "" };
                (format!("{negation}{}", expected?), actual?)
            }
            _ => ("true".to_owned(), "false".to_owned()),
        };
        let mut failure =
            Diagnostic::new(Code::PolicyTestFailed, format!("the test \"{}\" fails", test.name))
                .at(clause.span.clone(), format!("expected {expected}, but it is {actual}"))
                .detail("test", &test.name)
                .detail("expected", expected)
                .detail("actual", actual);
        let mut fired = Vec::new();
        for (decision, arguments) in calls {
            match evaluator.decide(decision, &arguments)? {
                Decided::Chosen(rule, _) => fired.push(&rule.name),
                Decided::Broken(broken) => fired.extend(broken.iter().map(|broken| &broken.rule.name)),
            }
        }
        fired.dedup();
        for rule in fired.iter().take(8) {
            failure = failure.at((*rule).clone(), "this rule fired");
        }
        Ok(failure.detail("rules", fired.iter().map(|rule| rule.text()).collect::<Vec<_>>()))
    }
}
