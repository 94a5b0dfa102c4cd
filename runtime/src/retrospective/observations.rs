//! What a retrospective can say without a finder: retries, rejections, and what the review gate found.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::decisions::{Budget, Scope, word};
use crate::gate::{self, APPROACH_FILE, CANDIDATE_MARK};
use crate::log::Journal;
use crate::log::row::Class;
use crate::run::event::{Effect, Event, StepResult};
use crate::{Context, Lane, Result, storage};

#[derive(Serialize)]
pub struct Observation {
    /// `retry`, `rejection` or `regression`.
    pub kind: &'static str,
    pub subject: String,
    pub note: String,
    pub event_ids: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Timeout {
    pub scope_identity: String,
    pub test_targets: Vec<String>,
    pub effective_budget_seconds: f64,
    #[serde(default)]
    pub count: usize,
    #[serde(default)]
    pub disposition: String,
    /// A refused move leaves no event, but the failure of a step that made it does.
    #[serde(default)]
    pub event_ids: Vec<String>,
}

pub fn observe(journal: &Journal) -> Result<Vec<Observation>> {
    let mut seen: IndexMap<(&str, String), Vec<(String, String)>> = IndexMap::new();
    let mut questions = IndexMap::new();
    for recorded in journal.folded.chain.in_order() {
        let (kind, subject, note) = match &recorded.event {
            Event::NextStepAutoCompleted(ended)
                if !matches!(ended.result, StepResult::Success | StepResult::Interrupted) =>
            {
                (
                    "retry",
                    &ended.step_id,
                    format!(
                        "attempt {} {}",
                        ended.attempt,
                        ended.cause.as_deref().unwrap_or("failed")
                    ),
                )
            }
            Event::DecisionInputRequested(question) => {
                questions.insert(&question.decision_id, question);
                continue;
            }
            Event::DecisionInputAnswered(answered)
                if let Some(question) = questions.get(&answered.decision_id)
                    && question.effects.get(&answered.reply.answer) == Some(&Effect::SendsBack) =>
            {
                (
                    "rejection",
                    &question.step_id,
                    format!(
                        "rejected by {}: {}",
                        recorded.actor.actor_id,
                        answered.reply.note.as_deref().unwrap_or("no note")
                    ),
                )
            }
            _ => continue,
        };
        seen.entry((kind, subject.clone()))
            .or_default()
            .push((recorded.id.clone(), note));
    }
    journal.rows(|row| {
        if row.class() == Class::Lane
            && let Some(findings) = gate::Findings::in_metadata(row.policy_metadata)
                .filter(gate::Findings::is_regression)
            && let Some((package, id)) = row.wp_id.string().zip(row.event_id.string())
        {
            let note = format!("went to review, though {}", findings.summary());
            seen.entry(("regression", package))
                .or_default()
                .push((id, note));
        }
        let is_sent_back = row.class() == Class::Lane
            && row.from_lane.parse() == Some(Lane::InReview)
            && row
                .to_lane
                .parse()
                .is_some_and(|to: Lane| to < Lane::InReview);
        if let Some((package, id)) = row
            .wp_id
            .string()
            .zip(row.event_id.string())
            .filter(|_| is_sent_back)
        {
            seen.entry(("rejection", package)).or_default().push((
                id,
                format!(
                    "sent back from review: {}",
                    row.review_ref.text().unwrap_or_default()
                ),
            ));
        }
    })?;
    let observation = |((kind, subject), each): ((&'static str, String), Vec<(String, String)>)| {
        let (event_ids, notes): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        Observation {
            kind,
            subject,
            note: notes.join("; "),
            event_ids,
        }
    };
    Ok(seen.into_iter().map(observation).collect())
}

/// Each scope that timed out, with what is to be done about it.
pub fn timeouts(context: &Context, journal: &Journal, owner: &str) -> Result<Vec<Timeout>> {
    let (notes, _) = storage::read_tail(&journal.folder.path.join(APPROACH_FILE), 16 << 20);
    let heading = format!("## {CANDIDATE_MARK}");
    let entries = notes.split(&heading).skip(1);
    let mut scopes: IndexMap<String, Timeout> = IndexMap::new();
    for timeout in entries.filter_map(|entry| {
        entry
            .lines()
            .find_map(|line| serde_json::from_str::<Timeout>(line).ok())
    }) {
        scopes
            .entry(timeout.scope_identity.clone())
            .or_insert(timeout)
            .count += 1;
    }
    for timeout in scopes.values_mut() {
        let targets = gate::normalize(&timeout.test_targets);
        let budget = context.decide(&Scope {
            targets: targets.clone(),
        })?;
        timeout.disposition = match budget.value {
            Budget::Unknown => format!(
                "follow-up for {owner}: {}",
                gate::proposed_rule(&targets, timeout.effective_budget_seconds)
            ),
            known => format!(
                "no action: the rule `{}` now calls it {}",
                budget.rule(),
                word(known)
            ),
        };
        let is_about_it = |event: &Event| matches!(event, Event::NextStepAutoCompleted(ended) if ended.cause.as_ref().is_some_and(|cause| cause.contains("test command timed out")));
        timeout.event_ids = journal
            .folded
            .chain
            .in_order()
            .filter(|recorded| is_about_it(&recorded.event))
            .map(|recorded| recorded.id.clone())
            .collect();
    }
    Ok(scopes.into_values().collect())
}
