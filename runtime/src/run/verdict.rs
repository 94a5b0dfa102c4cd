//! Says what a reviewer's verdict came to. `stdlib/verdicts.kitty` reads the verdict itself.

use kittyc_compiler::{Code, Diagnostic, Expression};

use super::Driver;
use super::failure::Failure;
use super::plan::Task;
use crate::decisions::LastMessage;
use crate::{Result, encoding};

/// Whether a check is one of the standard library's two that read a verdict.
pub(super) fn reads_verdict(ensures: &Expression) -> bool {
    ["review_approves(output)", "review_refuses(output)"]
        .iter()
        .any(|call| ensures.text.contains(call))
}

impl Driver<'_> {
    fn has_verdict(&self, message: &str) -> Result<bool> {
        let message = message.to_owned();
        Ok(self.context.decide(&LastMessage { message })?.value)
    }

    /// Adds to the failure of such a check whether it was a rejection, and how a person can overrule it.
    pub(super) fn explain_verdict(
        &self,
        task: &Task,
        message: &str,
        failure: &mut Failure,
    ) -> Result<()> {
        let what_happened = if self.has_verdict(message)? {
            "rejected the work"
        } else {
            "did not end with APPROVED or REJECTED"
        };
        failure.cause = format!("{what_happened}, so it {}", failure.cause);
        let goal_lane = self
            .step(task)
            .for_each
            .as_ref()
            .and_then(|each| each.done.as_ref());
        if let (Some(package), Some(lane)) = (&task.item, goal_lane) {
            failure.advice = Some(format!(
                "put the work right, or overrule the review with \
                 `kittyc move {package} --mission {} --to {lane} --force --reason TEXT --review NAME`",
                self.folder.slug
            ));
        }
        Ok(())
    }

    /// Scripts that give no verdict must keep passing, so a step that passed without one only warns.
    pub(super) fn warn_of_missing_verdict(&self, task: &Task, message: &str) -> Result<()> {
        if !self.step(task).ensures.iter().any(reads_verdict) || self.has_verdict(message)? {
            return Ok(());
        }
        let said = match message.trim() {
            "" => "its answer was empty".to_owned(),
            message => format!("it said: {}", encoding::excerpt(message)),
        };
        let warning = Diagnostic::new(
            Code::StepLeftNothing,
            format!("the step `{}` passed, although it gave no verdict", task.id),
        )
        .note(said)
        .help(
            "end the answer with APPROVED or REJECTED; with `kittyc next`, the answer is `--note`",
        )
        .detail("step_id", &task.id);
        self.context.warn(&warning);
        Ok(())
    }
}
