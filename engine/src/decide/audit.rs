//! Opens a blocking audit. Policy says which answers are on offer, whether anyone is asked at all, and who
//! may answer.

use kittyc_compiler::{Code, Diagnostic, Significance};

use super::turn::Turn;
use super::{changed_files, expression};
use crate::event::Event;
use crate::facts::{Approval, AuditAnswer, AuditBand, AuditEffect, Stakes};
use crate::policy::reason_for;
use crate::retry::{self, AfterFailure, Failures, Rules};
use crate::{
    Actor, AnswerEffect, FailureKind, Notice, Question, QuestionId, QuestionKind, Result, Task,
};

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

/// Refuses an answer that the `approval` policy does not take from this person.
pub fn check_approver(turn: &mut Turn, audit: &Task, approver: &Actor) -> Result<()> {
    if !turn.world.has_real_approvers() {
        return Ok(());
    }
    let must_be_complete = turn.program.policy.own_rules_read("approval", "files");
    let facts = Approval {
        audit: turn.step(audit).id.clone(),
        approver: approver.actor_id.clone(),
        files: changed_files::before_audit(turn, audit, must_be_complete)?,
    };
    let decided = turn.ask(audit, &facts)?;
    let Some(broken) = decided.violations().first() else {
        return Ok(());
    };
    let message = format!(
        "{} may not answer the audit `{}`: {}",
        facts.approver,
        audit.id,
        reason_for(broken)
    );
    let refusal = Diagnostic::new(Code::ApprovalRefused, message)
        .help("the audit stays open for someone who may answer it")
        .detail("step_id", &audit.id);
    Err(decided.cite(refusal).into())
}
