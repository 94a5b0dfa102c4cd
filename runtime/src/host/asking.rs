//! A run's questions as a person is shown them, and putting them at the terminal once no step is running.

use kittyc_compiler::Code;
use kittyc_engine::{
    Answer, AnswerMode, Question, QuestionKind, TaskId, TaskState, Trigger, audit_subject,
};

use super::Host;
use crate::Result;
use crate::exec::signals::interrupts;
use crate::notice::{Approval, Remark, StepOutput};
use crate::threads::locked;

/// More would be a chore, and `kittyc glossary resolve` can settle the rest.
const MOST_TERMS_ASKED: usize = 3;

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

    /// Whether there is a reason to look at the run again: an answer, Ctrl-C, or an event from another process.
    pub(super) fn ask_open_questions(&mut self) -> Result<bool> {
        let run = self.state().run();
        if self.state().is_draining() || !run.can_use_answers() {
            return Ok(false);
        }
        let (about_terms, others): (Vec<Question>, Vec<Question>) = run
            .questions()
            .cloned()
            .partition(|question| question.term().is_some());
        for question in &others {
            if self.ask(question)? || self.has_news() {
                return Ok(true);
            }
        }
        let mut settled = 0;
        for question in about_terms.iter().take(MOST_TERMS_ASKED) {
            if self.has_news() {
                return Ok(true);
            }
            if self.ask(question)? {
                settled += 1;
            }
        }
        Ok(self.has_news() || (settled > 0 && settled == about_terms.len()))
    }

    /// Whether Ctrl-C has been pressed, or another process has written to the run.
    fn has_news(&self) -> bool {
        interrupts() > self.state().interrupts() || self.folded.is_behind(&self.workbench)
    }

    /// Asks until an answer is taken or none is given. Returns whether the question is closed afterwards.
    fn ask(&mut self, question: &Question) -> Result<bool> {
        let observer = self.workbench.context.observer;
        let shown = self.question_in_full(question);
        while let Some(reply) = observer.ask_until(&shown, &|| self.has_news()) {
            let answer = Answer {
                actor: self.workbench.actor.clone(),
                value: reply.answer,
                note: reply.note,
                mode: AnswerMode::Interactive,
            };
            let taken = self.handle(Trigger::Answer {
                question: Some(question.id.to_string()),
                answer,
            });
            let is_open = self.state().run().question(&question.id).is_some();
            match taken {
                Ok(()) => return Ok(!is_open),
                Err(error) if !error.is(Code::AnswerInvalid) => return Err(error),
                // Someone else has answered it in the meantime.
                Err(_) if !is_open => return Ok(true),
                Err(error) => self.workbench.context.remark(Remark::Refused {
                    reason: &error.summary(),
                }),
            }
        }
        Ok(false)
    }
}
