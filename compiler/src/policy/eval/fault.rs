//! Why an evaluation can fail, and how that is reported.

use crate::policy::ir::Policy;
use crate::{Code, Diagnostic};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Overflow,
    DivisionByZero,
    /// A computed pattern of `glob` is not one.
    InvalidGlob,
    TooLarge,
    TooManyViolations,
    OutOfFuel,
    NoAnswer,
    /// The positions of the decision and its invariant.
    Invariant(u32, u32),
    /// The IR is not as the checker leaves it.
    Unchecked,
}

impl Fault {
    /// `what` is what was being evaluated.
    pub fn diagnostic(self, policy: &Policy, what: &str, at: &crate::Span) -> Diagnostic {
        let mut invariant = None;
        let (cause, help) = match self {
            Fault::Overflow => (
                "a number or a time went out of range",
                "an `Int` has 64 bits, and a `Decimal` 28 digits",
            ),
            Fault::DivisionByZero => ("it divides by zero", "test the divisor with `if` first"),
            Fault::InvalidGlob => (
                "the pattern that `glob` was given is not valid",
                "a `[` or `{` must be closed, or have `\\` before it",
            ),
            Fault::TooLarge => (
                "it built a value of more than 16 MiB",
                "build less text, or shorter lists",
            ),
            Fault::TooManyViolations => (
                "its rules are broken more than 100,000 times, or by more than 32 MiB of items in all",
                "give it fewer items, or make its rules narrower",
            ),
            Fault::OutOfFuel => (
                "it takes too many operations",
                "look for list functions nested in each other",
            ),
            Fault::NoAnswer => (
                "no rule answers this input",
                "end the decision with a rule for all other inputs",
            ),
            Fault::Invariant(decision, at) => {
                invariant = policy
                    .decisions
                    .get(decision as usize)
                    .and_then(|d| d.invariants.get(at as usize));
                (
                    "the answer breaks an invariant",
                    "change the rule that gave this answer",
                )
            }
            Fault::Unchecked => ("the policy has errors", "run `kittyc check`"),
        };
        let failed = Diagnostic::new(
            Code::PolicyEvaluationFailed,
            format!("cannot evaluate {what}: {cause}"),
        );
        let failed = failed.at(at.clone(), "").help(help);
        invariant.into_iter().fold(failed, |failed, broken| {
            failed.at(broken.name.clone(), "this one")
        })
    }
}
