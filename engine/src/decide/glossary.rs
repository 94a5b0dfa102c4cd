//! The glossary gate before an agent's step: which text is checked, and what is recorded and asked afterwards.

use indexmap::IndexSet;
use kittyc_compiler::{Action, Code};

use super::turn::Turn;
use super::{expression, values};
use crate::event::Event;
use crate::event::glossary::{
    Blocked, Checkpoint, Clarification, ConflictRef, Evaluated, Observed,
};
use crate::facts::{ConflictType, Severity};
use crate::{
    Actor, Error, Notice, Question, QuestionId, QuestionKind, Result, SeenTerm, Task, TaskId,
    TermCheck, TermConflict, TermsPurpose, Work,
};

/// So that neither the log nor the terminal is flooded.
const MOST_TERMS_OBSERVED: usize = 10;
const MOST_CONFLICTS_TOLD: usize = 3;

#[derive(PartialEq)]
pub enum Gate {
    Open,
    /// The questions that hold the task back have been recorded.
    Closed,
}

/// The parts of a step that `glossary_fields` names, or all of them. None if the gate is off for this step.
pub fn text_to_check(turn: &mut Turn, task: &Task) -> Result<Option<String>> {
    let step = turn.step(task);
    let Action::Agent(brief) = &step.action else {
        return Ok(None);
    };
    if !brief.glossary.enabled {
        return Ok(None);
    }
    let fields = &brief.glossary.fields;
    let is_checked = |name: &str| fields.is_empty() || fields.iter().any(|field| field == name);
    let mut parts = Vec::new();
    if is_checked("title") {
        parts.push(step.title.clone());
    }
    let templates = [
        ("description", &step.description),
        ("prompt", &brief.prompt),
        ("expected_output", &brief.expected_output),
    ];
    for (name, template) in templates {
        if is_checked(name) {
            parts.extend(expression::render_optional(turn, task, template.as_ref())?);
        }
    }
    for (name, value) in values::inputs_of(turn, Some(task))? {
        if is_checked("inputs") || is_checked(&name) {
            parts.push(value);
        }
    }
    Ok(Some(parts.join("\n\n")))
}

pub fn pass_gate(turn: &mut Turn, task: &Task, check: &TermCheck) -> Result<Gate> {
    let history = turn.task_record(task);
    let has_changed = history
        .blocked_text_hash
        .as_ref()
        .is_some_and(|hash| *hash != check.text_hash);
    if has_changed && history.reply.is_none() {
        turn.record(Event::DecisionInputRequested(changed_text_question(
            &task.id,
        )));
        return Ok(Gate::Closed);
    }
    let first_seen: Vec<&SeenTerm> = check
        .seen
        .iter()
        .take(MOST_TERMS_OBSERVED)
        .filter(|seen| !turn.run.observed_terms.contains(&seen.term))
        .collect();
    record_check(turn, &task.id, check, &first_seen);
    if check.is_blocked {
        block(turn, &task.id, check)?;
        return Ok(Gate::Closed);
    }
    let told = check.conflicts.iter().take(MOST_CONFLICTS_TOLD);
    let conflicts: Vec<String> = told.map(|conflict| conflict.description.clone()).collect();
    let new_terms = first_seen.iter().filter(|seen| !seen.is_in_glossary);
    let drafts: Vec<String> = new_terms.map(|seen| seen.term.clone()).collect();
    if !conflicts.is_empty() || !drafts.is_empty() {
        turn.tell(Notice::TermsTolerated {
            task: task.id.clone(),
            conflicts,
            drafts,
        });
    }
    Ok(Gate::Open)
}

fn changed_text_question(task: &TaskId) -> Question {
    Question {
        id: QuestionId::of_changed_text(task),
        task: task.clone(),
        text: format!(
            "The text of `{task}` has changed since the glossary gate stopped it. Go on with the new text?"
        ),
        kind: QuestionKind::ChangedText,
    }
}

/// The order in the log is: the scopes and terms that were read, the job's decisions, and then the result.
fn record_check(turn: &mut Turn, task: &TaskId, check: &TermCheck, first_seen: &[&SeenTerm]) {
    let mut what_was_read = Vec::new();
    for scope in &check.scopes {
        if turn.run.glossary_versions.get(&scope.scope) != Some(&scope.version_id) {
            what_was_read.push(Event::GlossaryScopeActivated {
                scope_id: scope.scope.clone(),
                glossary_version_id: scope.version_id.clone(),
            });
        }
    }
    for seen in first_seen {
        what_was_read.push(Event::TermCandidateObserved(Observed {
            term: seen.term.clone(),
            source_step: task.clone(),
            actor_id: Actor::runtime().actor_id,
            confidence: seen.confidence,
            extraction_method: seen.method.to_owned(),
            status: "draft".to_owned(),
        }));
    }
    what_was_read.push(Event::StepCheckpointed(Checkpoint {
        mission_id: turn.run.started.mission_id.clone(),
        step_id: task.clone(),
        strictness: check.strictness,
        scope_refs: check.scopes.clone(),
        input_hash: check.text_hash.clone(),
        cursor: "pre_generation_gate".to_owned(),
        retry_token: check.retry_token.clone(),
        timestamp: check.timestamp.clone(),
    }));
    turn.record_first(what_was_read);

    let worst = check.conflicts.first();
    let recommended_action = match worst {
        _ if check.is_blocked => "block",
        Some(_) => "warn",
        None => "proceed",
    };
    turn.record(Event::SemanticCheckEvaluated(Evaluated {
        step_id: task.clone(),
        severity: worst.map_or(Severity::Low, |worst| worst.severity),
        confidence: 1.0,
        conflict_list: check.conflicts.iter().map(reference).collect(),
        recommended_action: recommended_action.to_owned(),
        effective_strictness: check.strictness,
        blocked: check.is_blocked,
    }));
}

fn block(turn: &mut Turn, task: &TaskId, check: &TermCheck) -> Result<()> {
    let blocking: Vec<&TermConflict> = check
        .conflicts
        .iter()
        .filter(|conflict| conflict.blocks)
        .collect();
    for conflict in &blocking {
        turn.record(Event::GlossaryClarificationRequested(clarification(
            task, conflict,
        )));
    }
    turn.record(Event::GenerationBlockedBySemanticConflict(Blocked {
        step_id: task.clone(),
        conflicts: blocking.iter().copied().map(reference).collect(),
        blocking_policy_mode: check.strictness,
        input_hash: check.text_hash.clone(),
    }));
    if blocking.is_empty() {
        return Err(Error::new(
            Code::GlossaryBlocked,
            format!("the `glossary_gate` policy blocks `{task}`, which has no conflict to settle"),
            "`kittyc why glossary_gate` shows the rule",
        ));
    }
    Ok(())
}

fn reference(conflict: &TermConflict) -> ConflictRef {
    ConflictRef {
        term: conflict.term.clone(),
        conflict_type: conflict.kind,
        severity: conflict.severity,
    }
}

fn clarification(task: &TaskId, conflict: &TermConflict) -> Clarification {
    let request = match conflict.kind {
        ConflictType::Ambiguous | ConflictType::Unknown => {
            format!("What does it mean in the step `{task}`?")
        }
        ConflictType::Deprecated | ConflictType::Avoided => {
            format!("Reword the step `{task}`, or allow the word from now on: what does it mean?")
        }
    };
    Clarification {
        conflict_id: QuestionId::of_term(&conflict.term),
        step_id: task.clone(),
        question: format!("{}. {request}", conflict.description),
        term: conflict.term.clone(),
        options: conflict.senses.clone(),
        urgency: conflict.severity,
    }
}

/// Checks the text of each task that waits for a term again: the glossary or the strictness may have changed.
pub fn review_open_questions(turn: &mut Turn) -> Result<()> {
    let about_terms = turn
        .run
        .questions()
        .filter(|question| question.term().is_some());
    let waiting: IndexSet<&TaskId> = about_terms.map(|question| &question.task).collect();
    for id in waiting {
        let Some(task) = turn.state.schedule().task(id.as_str()) else {
            continue;
        };
        match text_to_check(turn, task)? {
            Some(text) => turn.start(
                id,
                Work::CheckTerms {
                    step: task.step,
                    text,
                    purpose: TermsPurpose::Review,
                },
            ),
            None => withdraw_settled(turn, id, None)?,
        }
    }
    Ok(())
}

/// Takes back a task's questions about terms that no longer block it.
pub fn withdraw_settled(turn: &mut Turn, task: &TaskId, check: Option<&TermCheck>) -> Result<()> {
    let conflicts = check.map_or(&[][..], |check| &check.conflicts);
    for question in turn
        .run
        .questions()
        .filter(|question| question.task == *task)
    {
        let Some(term) = question.term() else {
            continue;
        };
        if !conflicts
            .iter()
            .any(|conflict| conflict.blocks && conflict.term == term)
        {
            turn.record(Event::DecisionInputWithdrawn {
                decision_id: question.id.clone(),
            });
        }
    }
    Ok(())
}
