//! Says, rule by rule, how a decision came to its answer.

use serde::Serialize;

use super::eval::{Decided, Env, Evaluated, Evaluator, Tree};
use super::ir::Rule;
use super::verdict::{Call, Origin};
use crate::{Diagnostic, Span};

#[derive(Serialize)]
pub struct RuleTrace {
    pub rule: String,
    pub fired: bool,
    pub why: String,
    pub source: Origin,
    /// What decided it: the rule's name, or the part of it that failed.
    #[serde(skip)]
    pub span: Span,
}

impl Call<'_> {
    /// For a first match, the rules up to the one that wins. Otherwise all of them.
    pub fn trace(&self, tree: &dyn Tree) -> Result<Vec<RuleTrace>, Box<Diagnostic>> {
        self.traced(&Evaluator::new(self.policy, tree))
            .map_err(|fault| self.failed(fault))
    }

    fn traced(&self, evaluator: &Evaluator) -> Evaluated<Vec<RuleTrace>> {
        let entry = |rule: &Rule, fired, why: String, span: &Span| RuleTrace {
            rule: rule.name.text().to_owned(),
            fired,
            why,
            source: self.policy.origin(&rule.name),
            span: span.clone(),
        };
        let decision = self.declared();
        let mut trace = Vec::new();
        let decided = evaluator.answer(self.decision, &self.arguments)?;
        for rule in &decision.rules {
            match &decided {
                Decided::Broken(broken) => trace.push(
                    if broken.iter().any(|broken| std::ptr::eq(broken.rule, rule)) {
                        entry(rule, true, "it is broken".to_owned(), &rule.name)
                    } else {
                        entry(rule, false, "it finds nothing wrong".to_owned(), &rule.name)
                    },
                ),
                Decided::Chosen(winner, value) if std::ptr::eq(*winner, rule) => {
                    trace.push(entry(
                        rule,
                        true,
                        format!(
                            "it answers {}",
                            self.policy.literal(value, &decision.result)
                        ),
                        &rule.name,
                    ));
                    break;
                }
                Decided::Chosen(..) => {
                    let failed = rule.when.iter().find(|clause| {
                        evaluator.holds(&clause.expr, Env::new(&self.arguments)) == Ok(false)
                    });
                    let (clause, outcome) =
                        failed.map_or((&rule.body, "none"), |clause| (clause, "false"));
                    let written = clause
                        .span
                        .text()
                        .split_whitespace()
                        .collect::<Vec<_>>()
                        .join(" ");
                    trace.push(entry(
                        rule,
                        false,
                        format!("`{written}` is {outcome}"),
                        &clause.span,
                    ));
                }
            }
        }
        Ok(trace)
    }
}
