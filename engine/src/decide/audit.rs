//! Opens a blocking audit. Policy says which answers are on offer, and whether anyone is asked at all.

use kittyc_compiler::Significance;

use super::expression;
use super::turn::Turn;
use crate::event::Event;
use crate::facts::{AuditAnswer, AuditBand, AuditEffect, Stakes};
use crate::{AnswerEffect, Notice, Question, QuestionId, QuestionKind, Result, Task, retry};

pub fn open(turn: &mut Turn, task: &Task, significance: Option<&Significance>) -> Result<()> {
    let step = turn.step(task);
    let stakes = Stakes {
        scores: significance.map(|given| given.dimensions.values().copied().collect()),
        hard_triggers: significance.map_or(vec![], |given| given.hard_triggers.clone()),
    };
    let band = turn.ask(task, &stakes)?.value;
    let offered = turn.ask(task, &AuditBand { band })?.value;
    if offered.is_empty() {
        turn.complete_without_work(task);
        turn.tell(Notice::AuditPassedUnasked {
            audit: task.id.clone(),
            band,
        });
        return Ok(());
    }
    let can_send_back = retry::can_send_back(step, turn.task_record(task));
    let with_effect = |answer: AuditAnswer| {
        let effect = match answer.effect {
            AuditEffect::Approves => AnswerEffect::Approves,
            AuditEffect::Rejects if can_send_back => AnswerEffect::SendsBack,
            AuditEffect::Rejects => AnswerEffect::EndsRun,
            AuditEffect::Waits => AnswerEffect::Waits,
        };
        (answer.word, effect)
    };
    let question = Question {
        id: QuestionId::of_audit(&task.id),
        task: task.id.clone(),
        text: step.title.clone(),
        kind: QuestionKind::Approval {
            details: expression::render_optional(turn, task, step.description.as_ref())?,
            answers: offered.into_iter().map(with_effect).collect(),
        },
    };
    turn.record(Event::DecisionInputRequested(question));
    Ok(())
}
