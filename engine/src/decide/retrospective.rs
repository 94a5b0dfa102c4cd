//! The `retrospective` step: whether a person is asked about it, and how it ends.

use super::turn::Turn;
use crate::event::{Completed, Event};
use crate::facts::Mode;
use crate::{
    Actor, Error, Failure, Question, QuestionId, QuestionKind, Result, RetrospectiveRequest, Task,
    Work,
};

pub fn request(turn: &mut Turn, task: &Task) -> Result<()> {
    let session = &turn.state.session;
    let (requester, skip_reason) =
        match (&session.skip_retrospective, &turn.task_record(task).reply) {
            (Some(reason), _) => (session.actor.clone(), Some(reason.clone())),
            (None, Some(reply)) if reply.answer == Question::SKIP_RETROSPECTIVE => {
                (reply.actor.clone(), reply.note.clone())
            }
            (None, Some(reply)) => (reply.actor.clone(), None),
            (None, None) if turn.run.mode() == Some(Mode::Autonomous) => (Actor::runtime(), None),
            (None, None) => {
                turn.record(Event::DecisionInputRequested(Question {
                    id: QuestionId::of_retrospective(),
                    task: task.id.clone(),
                    text: "All steps are done. Run the retrospective, or skip it with a note?"
                        .to_owned(),
                    kind: QuestionKind::Retrospective,
                }));
                return Ok(());
            }
        };
    let request = RetrospectiveRequest {
        requester,
        skip_reason,
        mode_decision: turn.run.mode_decision.clone(),
    };
    turn.start(&task.id, Work::HoldRetrospective(request));
    Ok(())
}

pub fn on_held(
    turn: &mut Turn,
    task: &Task,
    failure: Option<&Failure>,
    error: Option<&Error>,
) -> Result<()> {
    match failure {
        None => turn.complete_without_work(task),
        Some(failure) => turn.record(Event::NextStepAutoCompleted(Completed {
            cause: Some(failure.cause.clone()),
            refused_by: failure.refused_by.clone(),
            ..Completed::new(task.id.clone(), turn.next_attempt(task), failure.result)
        })),
    }
    match error {
        None => Ok(()),
        Some(error) => Err(error.clone()),
    }
}

/// A flag or a new mode may have answered the question since it was asked.
pub fn withdraw_if_moot(turn: &mut Turn, mode: Mode) {
    let decision_id = QuestionId::of_retrospective();
    let is_answered = mode == Mode::Autonomous || turn.state.session.skip_retrospective.is_some();
    if is_answered && turn.run.question(&decision_id).is_some() {
        turn.record(Event::DecisionInputWithdrawn { decision_id });
    }
}
