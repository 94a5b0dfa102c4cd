//! What a retrospective can say without a finder: retries, rejections, and what the review gate found.

use indexmap::IndexMap;
use kittyc_engine::AnswerEffect;
use kittyc_engine::event::{Event, StepResult};
use serde::Serialize;

use crate::store::row::{Class, Row};
use crate::store::{GateFindings, GateTimeout, Journal};
use crate::{Lane, Result};

#[derive(Serialize)]
pub struct Observation {
    pub kind: ObservationKind,
    /// A task or a work package.
    pub subject: String,
    /// What happened each time, joined by semicolons.
    pub note: String,
    pub event_ids: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ObservationKind {
    Retry,
    Rejection,
    Regression,
}

/// One observation for each kind and subject.
#[derive(Default)]
struct Observations(IndexMap<(ObservationKind, String), Observation>);

impl Observations {
    fn add(&mut self, kind: ObservationKind, subject: &str, event_id: &str, note: &str) {
        let observation = self
            .0
            .entry((kind, subject.to_owned()))
            .or_insert_with(|| Observation {
                kind,
                subject: subject.to_owned(),
                note: String::new(),
                event_ids: vec![],
            });
        if !observation.event_ids.is_empty() {
            observation.note += "; ";
        }
        observation.note += note;
        observation.event_ids.push(event_id.to_owned());
    }

    fn add_events(&mut self, journal: &Journal) {
        let mut questions = IndexMap::new();
        for recorded in journal.chain().in_order() {
            match &recorded.event {
                Event::NextStepAutoCompleted(ended)
                    if !matches!(ended.result, StepResult::Success | StepResult::Interrupted) =>
                {
                    let note = format!(
                        "attempt {} {}",
                        ended.attempt,
                        ended.cause.as_deref().unwrap_or("failed")
                    );
                    self.add(
                        ObservationKind::Retry,
                        ended.step_id.as_str(),
                        &recorded.id,
                        &note,
                    );
                }
                Event::DecisionInputRequested(question) => {
                    questions.insert(&question.id, question);
                }
                Event::DecisionInputAnswered(answered)
                    if let Some(question) = questions.get(&answered.decision_id)
                        && matches!(
                            question.effect_of(&answered.answer),
                            Some(AnswerEffect::SendsBack | AnswerEffect::Fails)
                        ) =>
                {
                    let why = answered.note.as_deref().unwrap_or("no note");
                    let note = format!("rejected by {}: {why}", recorded.actor.actor_id);
                    self.add(
                        ObservationKind::Rejection,
                        question.task.as_str(),
                        &recorded.id,
                        &note,
                    );
                }
                _ => {}
            }
        }
    }

    fn add_move(&mut self, row: &Row) {
        let Some((package, event_id)) = row.wp_id.text().zip(row.event_id.text()) else {
            return;
        };
        if let Some(findings) = GateFindings::in_metadata(row.policy_metadata.json())
            && findings.is_regression()
        {
            let note = format!("went to review, though {}", findings.summary());
            self.add(ObservationKind::Regression, &package, &event_id, &note);
        }
        let goes_back = row
            .to_lane
            .parse()
            .is_some_and(|to: Lane| to < Lane::InReview);
        if row.from_lane.parse() == Some(Lane::InReview) && goes_back {
            let note = format!(
                "sent back from review: {}",
                row.review_ref.text().unwrap_or_default()
            );
            self.add(ObservationKind::Rejection, &package, &event_id, &note);
        }
    }
}

pub fn observe(journal: &Journal) -> Result<Vec<Observation>> {
    let mut observations = Observations::default();
    observations.add_events(journal);
    journal.rows(|row| {
        if row.class() == Class::Lane {
            observations.add_move(row);
        }
    })?;
    Ok(observations.0.into_values().collect())
}

/// Adds to each timeout the ends of the attempts that it failed.
pub fn with_events(journal: &Journal, timeouts: &[GateTimeout]) -> Vec<GateTimeout> {
    let mut timeouts = timeouts.to_vec();
    for timeout in &mut timeouts {
        for recorded in journal.chain().in_order() {
            if let Event::NextStepAutoCompleted(ended) = &recorded.event
                && ended.timed_out_scope.as_ref() == Some(&timeout.scope_identity)
            {
                timeout.event_ids.push(recorded.id.clone());
            }
        }
    }
    timeouts
}
