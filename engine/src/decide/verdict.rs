//! Says what a reviewer's verdict came to. `stdlib/verdicts.kitty` reads the verdict itself.

use kittyc_compiler::Expression;

use super::turn::Turn;
use crate::event::{Advice, FailureSource};
use crate::{Failure, Notice, Result, Task};

/// Whether a check calls one of the standard library's two functions that read a verdict.
pub fn is_read_by(ensures: &Expression) -> bool {
    ["review_approves(output)", "review_refuses(output)"]
        .iter()
        .any(|call| ensures.text.contains(call))
}

/// This only chooses words, so it is a function and not a decision. A decision would put the message in the log.
fn is_given(turn: &Turn, message: &str) -> Result<bool> {
    Ok(turn
        .program
        .policy
        .library_function_holds("verdict_given", message, turn.world)?)
}

/// Adds to the failure of such a check whether it was a rejection, and how a person can overrule it.
pub fn explain(turn: &mut Turn, task: &Task, message: &str, failure: &mut Failure) -> Result<()> {
    let what_happened = if is_given(turn, message)? {
        "rejected the work"
    } else {
        "did not end with APPROVED or REJECTED"
    };
    failure.cause = format!("{what_happened}, so it {}", failure.cause);
    failure.source = Some(FailureSource::Review);
    if let Some(package) = &task.package
        && let Some(for_each) = &turn.step(task).for_each
        && let Some(goal) = &for_each.done
    {
        failure.advice = Some(Advice::OverruleReview {
            package: package.clone(),
            lane: goal.as_str().into(),
        });
    }
    Ok(())
}

/// Scripts that give no verdict must keep passing, so a step that passed without one only warns.
pub fn warn_if_missing(turn: &mut Turn, task: &Task, message: &str) -> Result<()> {
    if turn.step(task).ensures.iter().any(is_read_by) && !is_given(turn, message)? {
        turn.tell(Notice::VerdictMissing {
            task: task.id.clone(),
            message: message.to_owned(),
        });
    }
    Ok(())
}
