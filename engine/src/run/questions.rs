//! The fold of questions and their answers.

use std::sync::Arc;

use super::{Ending, OpenQuestion, Rejection, Run};
use crate::event::glossary::Resolved;
use crate::event::{Answered, Recorded};
use crate::task::{Reply, TaskEvent};
use crate::{AnswerEffect, FailureKind, Question, QuestionId, QuestionKind, RecordedFailure};

impl Run {
    pub(super) fn ask(&mut self, question: Question) {
        self.transition(&question.task, TaskEvent::Asked);
        let mut also_holds = Vec::new();
        if let Some(earlier) = self.questions.get(&question.id) {
            also_holds.clone_from(&earlier.also_holds);
            also_holds.push(earlier.question.task.clone());
        }
        self.questions.insert(
            question.id.clone(),
            OpenQuestion {
                question,
                also_holds,
            },
        );
    }

    pub(super) fn answer(&mut self, question: &Question, answered: &Answered, recorded: &Recorded) {
        match (&question.kind, question.effect_of(&answered.answer)) {
            (_, Some(AnswerEffect::Waits)) => return,
            (_, Some(AnswerEffect::Approves)) => {
                let approval_event = recorded.actor.is_person().then_some(self.event_count);
                let audit = self.task_mut(&question.task);
                audit.attempts += 1;
                audit.approval_event = approval_event;
                let output = Some(answered.note.clone().unwrap_or_default());
                self.finish(&question.task, TaskEvent::Succeeded { output });
            }
            (
                _,
                Some(
                    effect
                    @ (AnswerEffect::SendsBack | AnswerEffect::EndsRun | AnswerEffect::Fails),
                ),
            ) => {
                let rejection = Rejection {
                    event_id: recorded.id.clone(),
                    audit: question.task.clone(),
                    by: recorded.actor.clone(),
                    note: answered.note.clone(),
                };
                self.reject(rejection, effect);
            }
            (QuestionKind::Input { name, .. }, None) => {
                self.inputs.insert(name.clone(), answered.answer.clone());
            }
            (QuestionKind::Limit(reached), None) => {
                if let Some(limit) = reached.measure.parse(&answered.answer) {
                    self.raised_limits
                        .insert((reached.scope.clone(), reached.measure), limit);
                }
            }
            (_, None) => {
                self.task_mut(&question.task).reply = Some(Box::new(Reply {
                    actor: recorded.actor.clone(),
                    answer: answered.answer.clone(),
                    note: answered.note.clone(),
                }));
            }
        }
        self.questions.shift_remove(&question.id);
    }

    pub(super) fn withdraw(&mut self, id: &QuestionId) {
        let Some(open) = self.questions.shift_remove(id) else {
            return;
        };
        // A reworded text needs no confirmation, unless one of its terms has got an answer, which may no longer fit.
        if open.question.term().is_some() {
            for id in open.also_holds.iter().chain([&open.question.task]) {
                let task = self.task_mut(id);
                if !task.has_answered_term {
                    task.blocked_text_hash = None;
                }
            }
        }
    }

    pub(super) fn resolve_term(&mut self, resolved: &Resolved) {
        if let Some(open) = self.questions.shift_remove(&resolved.conflict_id) {
            for id in open.also_holds.iter().chain([&open.question.task]) {
                self.task_mut(id).has_answered_term = true;
            }
        }
        if resolved.is_for_this_mission {
            self.mission_senses.insert(
                resolved.term_surface.clone(),
                resolved.selected_sense.clone(),
            );
        }
    }

    fn reject(&mut self, rejection: Rejection, effect: AnswerEffect) {
        let audit = self.task_mut(&rejection.audit);
        audit.attempts += 1;
        let failure = Arc::new(RecordedFailure {
            output: rejection.note.clone(),
            is_handled: effect == AnswerEffect::Fails,
            ..RecordedFailure::new(
                rejection.audit.clone(),
                audit.attempts,
                FailureKind::Rejection,
                rejection.cause(),
            )
        });
        if effect == AnswerEffect::EndsRun {
            self.ending = Some(Ending::Rejected(failure.clone()));
        }
        self.fail(failure);
        self.rejections.push(rejection);
    }
}

impl Rejection {
    /// It follows "the audit".
    pub fn cause(&self) -> String {
        match &self.note {
            Some(note) => format!("was rejected by {}: {note}", self.by.actor_id),
            None => format!("was rejected by {}", self.by.actor_id),
        }
    }
}
