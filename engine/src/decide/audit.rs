//! Opens a blocking audit. Policy says which answers are on offer, whether anyone is asked at all, and who
//! may answer.

use jiff::Timestamp;
use kittyc_compiler::{Code, Diagnostic, Program, Significance};

use super::turn::Turn;
use super::{changed_files, expression, values};
use crate::event::Event;
use crate::facts::{Approval, AuditAnswer, AuditBand, AuditEffect, ChangedFile, Stakes};
use crate::policy::reason_for;
use crate::retry::{self, AfterFailure, Failures, Rules};
use crate::{
    Actor, AnswerEffect, Contents, FailureKind, Notice, Question, QuestionId, QuestionKind, Result,
    State, Task, TaskId, World,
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

/// What a person who answers an audit is deciding about.
pub struct AuditSubject {
    /// Those that the steps before it have changed, as far as that is known.
    pub files: Vec<ChangedFile>,
    /// The commands and agents before it that have started.
    pub workers: Vec<TaskId>,
    /// Those of them whose work it follows directly.
    pub last_workers: Vec<TaskId>,
    /// A rejection would end the run for good.
    pub is_rejection_final: bool,
}

pub fn audit_subject(
    program: &Program,
    state: &State,
    world: &dyn World,
    audit: &Task,
) -> AuditSubject {
    let turn = &Turn::new(program, state, world, Timestamp::UNIX_EPOCH);
    let before = values::tasks_before(turn, audit);
    let ids_of_workers = |tasks: &[&Task]| -> Vec<TaskId> {
        let workers = tasks
            .iter()
            .flat_map(|task| changed_files::workers_in(turn, task));
        workers.map(|worker| worker.id.clone()).collect()
    };
    let workers = ids_of_workers(&before);
    let mut direct = before.clone();
    direct.retain(|task| turn.step(audit).depends_on.contains(&task.step));
    let mut last_workers = ids_of_workers(&direct);
    last_workers.retain(|id| !is_in_earlier_round(turn, id));
    // It may follow only other audits, or steps that were skipped.
    if last_workers.is_empty() {
        let latest = workers
            .iter()
            .max_by_key(|id| turn.run.task(id).last_start_event);
        last_workers.extend(latest.cloned());
    }
    let must_be_complete = false;
    AuditSubject {
        files: changed_files::before_audit(turn, audit, must_be_complete).unwrap_or_default(),
        workers,
        last_workers,
        is_rejection_final: retry::would_stop_run(program, state, audit, FailureKind::Rejection),
    }
}

fn is_in_earlier_round(turn: &Turn, id: &TaskId) -> bool {
    turn.run.with_parents(id).any(|around| {
        let Some(body) = turn
            .run
            .task(around)
            .parent
            .as_ref()
            .and_then(|parent| turn.run.task(parent).body.as_ref())
        else {
            return false;
        };
        matches!(body.contents, Contents::Rounds) && body.children.last() != Some(around)
    })
}
