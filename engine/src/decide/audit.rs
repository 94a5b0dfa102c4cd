//! Opens a blocking audit. Policy says which answers are on offer, and whether anyone is asked at all.

use kittyc_compiler::Significance;

use super::expression;
use super::turn::Turn;
use crate::event::Event;
use crate::facts::{AuditAnswer, AuditBand, AuditEffect, Stakes};
use crate::retry::{self, AfterFailure, Failures, Rules};
use crate::{AnswerEffect, FailureKind, Notice, Question, QuestionId, QuestionKind, Result, Task};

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
    let rejection = effect_of_rejection(turn, task);
    let with_effect = |answer: AuditAnswer| {
        let effect = match answer.effect {
            AuditEffect::Approves => AnswerEffect::Approves,
            AuditEffect::Rejects => rejection,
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

fn effect_of_rejection(turn: &Turn, task: &Task) -> AnswerEffect {
    let kind = FailureKind::Rejection;
    let failures = Failures::of(turn.task_record(task)).with_one_more(kind);
    if let AfterFailure::SendBack(_) = Rules::of(turn.program, task).after(failures, kind) {
        AnswerEffect::SendsBack
    } else if retry::would_stop_run(turn.program, turn.state, task, kind)
        && !turn.program.tree.has_cleanups
    {
        AnswerEffect::EndsRun
    } else {
        AnswerEffect::Fails
    }
}
