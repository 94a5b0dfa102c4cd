//! What a person who answers an audit is shown of the work.

use kittyc_engine::{Question, QuestionKind, TaskId, TaskState, audit_subject};

use super::Host;
use crate::notice::{Approval, StepOutput};
use crate::threads::locked;

impl Host<'_> {
    /// The question, with what is being approved if it is an audit.
    pub fn question_in_full(&self, question: &Question) -> crate::Question {
        let mut shown = crate::Question::from(question);
        shown.approval = self.approval(question);
        shown
    }

    fn approval(&self, question: &Question) -> Option<Approval> {
        let QuestionKind::Approval { answers, .. } = &question.kind else {
            return None;
        };
        let (workbench, state) = (&self.workbench, self.state());
        let audit = state.schedule().task(question.task.as_str())?;
        let journal = locked(&workbench.journal);
        let subject = audit_subject(&workbench.program, state, &workbench.world(&journal), audit);
        let has_changed_files = |id: &TaskId| {
            let changes = state.run().changes.get(id);
            changes.is_some_and(|changes| changes.all().any(|changed| !changed.files.is_empty()))
        };
        let mut final_answers = Vec::new();
        for (word, effect) in answers {
            if subject.is_rejection_final && effect.is_rejection() {
                final_answers.push(word.clone());
            }
        }
        Some(Approval {
            files: subject.files,
            changed_by: subject
                .workers
                .into_iter()
                .filter(has_changed_files)
                .collect(),
            outputs: subject
                .last_workers
                .iter()
                .filter_map(|id| self.output_of(id))
                .collect(),
            final_answers,
        })
    }

    /// None if it has said nothing. Another checkout has only the outputs that the log holds.
    fn output_of(&self, id: &TaskId) -> Option<StepOutput> {
        let record = self.state().run().task(id);
        let mut text = self.workbench.attempts.last_words(id, record.attempts);
        if text.is_empty()
            && let TaskState::Done {
                output: Some(logged),
            } = &record.state
        {
            text.clone_from(logged);
        }
        let text = self.workbench.context.secrets.masked(text.trim());
        if text.is_empty() {
            return None;
        }
        Some(StepOutput {
            step_id: id.clone(),
            text,
        })
    }
}
