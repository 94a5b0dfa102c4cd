//! The glossary gate before an agent's step: what is recorded, told and asked once its texts are checked.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::Code;

use super::term_sources;
use super::turn::Turn;
use crate::event::Event;
use crate::event::glossary::{
    Blocked, Checkpoint, Clarification, ConflictRef, Evaluated, Observed, OutputChecked,
};
use crate::facts::{ConflictType, Severity};
use crate::{
    Actor, Error, Notice, Question, QuestionId, QuestionKind, Quotation, Result, SeenTerm, Task,
    TaskId, TermCheck, TermConflict, TermsPurpose, Work,
};

/// So that neither the log nor the terminal is flooded.
const MOST_TERMS_OBSERVED: usize = 10;
const MOST_CONFLICTS_TOLD: usize = 5;

#[derive(PartialEq)]
pub enum Gate {
    Open,
    /// The questions that hold the task back have been recorded.
    Closed,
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
    // A conflict that blocks becomes a question instead.
    let first_met = check
        .conflicts
        .iter()
        .filter(|conflict| !conflict.blocks && !turn.run.noted_terms.contains(&conflict.term));
    let conflicts = first_met
        .map(|conflict| with_place(&conflict.description, conflict.quotation.as_ref()))
        .collect();
    let new_terms = first_seen.iter().filter(|seen| !seen.is_in_glossary);
    let drafts = new_terms.map(|seen| seen.term.clone()).collect();
    tell(turn, &task.id, conflicts, drafts);
    if check.is_blocked {
        block(turn, &task.id, check)?;
        return Ok(Gate::Closed);
    }
    Ok(Gate::Open)
}

/// The work is done, so its terms stop nothing here. They count at the gates of the next steps.
pub fn on_output_checked(turn: &mut Turn, checked: &OutputChecked) {
    if checked.uses().next().is_none() {
        return;
    }
    let mut first_met = IndexMap::new();
    for used in checked.uses() {
        if !turn.run.noted_terms.contains(&used.term) {
            first_met
                .entry(&used.term)
                .or_insert_with(|| with_place(&used.description, Some(&used.quotation)));
        }
    }
    turn.record(Event::OutputTermsChecked(Arc::new(checked.clone())));
    tell(
        turn,
        &checked.step_id,
        first_met.into_values().collect(),
        vec![],
    );
}

fn with_place(description: &str, quotation: Option<&Quotation>) -> String {
    match quotation {
        Some(quotation) => format!("{description} ({})", quotation.place()),
        None => description.to_owned(),
    }
}

fn tell(turn: &mut Turn, task: &TaskId, mut conflicts: Vec<String>, drafts: Vec<String>) {
    if conflicts.len() > MOST_CONFLICTS_TOLD {
        let untold = conflicts.split_off(MOST_CONFLICTS_TOLD);
        conflicts.push(format!("and {} more", untold.len()));
    }
    if !conflicts.is_empty() || !drafts.is_empty() {
        turn.tell(Notice::TermsTolerated {
            task: task.clone(),
            conflicts,
            drafts,
        });
    }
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
    let mut conflict_list = Vec::new();
    for conflict in &check.conflicts {
        let mut listed = reference(conflict);
        if !turn.run.noted_terms.contains(&conflict.term) {
            listed.quotation.clone_from(&conflict.quotation);
        }
        conflict_list.push(listed);
    }
    turn.record(Event::SemanticCheckEvaluated(Evaluated {
        step_id: task.clone(),
        severity: worst.map_or(Severity::Low, |worst| worst.severity),
        confidence: 1.0,
        conflict_list,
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
        quotation: None,
    }
}

fn clarification(task: &TaskId, conflict: &TermConflict) -> Clarification {
    let request = match conflict.kind {
        ConflictType::Ambiguous | ConflictType::Unknown => {
            format!("What does it mean in the step `{task}`?")
        }
        ConflictType::Deprecated | ConflictType::Avoided => {
            format!("Reword it, or allow the word: what does it mean in the step `{task}`?")
        }
    };
    let (options, sense_origins) = conflict.senses.iter().cloned().unzip();
    Clarification {
        conflict_id: QuestionId::of_term(&conflict.term),
        step_id: task.clone(),
        question: format!("{}. {request}", conflict.description),
        term: conflict.term.clone(),
        options,
        urgency: conflict.severity,
        quotation: conflict.quotation.clone(),
        sense_origins,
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
        match term_sources::before(turn, task)? {
            Some(sources) => turn.start(
                id,
                Work::CheckTerms {
                    sources,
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
