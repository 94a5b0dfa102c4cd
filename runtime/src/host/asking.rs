//! Puts a run's questions to the person at the terminal, once no step is running.

use kittyc_compiler::Code;
use kittyc_engine::{Answer, AnswerMode, Question, Trigger};

use super::Host;
use crate::Result;
use crate::exec::signals::interrupts;
use crate::notice::Remark;

/// More would be a chore, and `kittyc glossary resolve` can settle the rest.
const MOST_TERMS_ASKED: usize = 3;

impl Host<'_> {
    /// Whether there is a reason to look at the run again: an answer, Ctrl-C, or an event from another process.
    pub(super) fn ask_open_questions(&mut self) -> Result<bool> {
        let run = self.state().run();
        if run.questions().len() == 0 || self.state().is_draining() || !run.can_use_answers() {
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
