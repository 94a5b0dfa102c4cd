//! What happened to each task and work package: its retries, rejections and regressions, and the gate's timeouts.

use indexmap::IndexMap;
use kittyc_engine::event::FailureSource;
use serde::Serialize;

use super::evidence::History;
use super::package_moves::{MoveKind, PackageMove};
use crate::store::{GateTimeout, Journal};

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

    fn add_retries(&mut self, journal: &Journal) {
        for (recorded, ended) in journal.chain().attempt_ends() {
            if ended.has_failed() && ended.source != Some(FailureSource::InnerTask) {
                let cause = ended.cause.as_deref().unwrap_or("failed");
                let note = format!("attempt {} {cause}", ended.attempt);
                self.add(
                    ObservationKind::Retry,
                    ended.step_id.as_str(),
                    &recorded.id,
                    &note,
                );
            }
        }
    }

    fn add_move(
        &mut self,
        PackageMove {
            event_id,
            package,
            kind,
        }: &PackageMove,
    ) {
        match kind {
            MoveKind::HandedIn(findings) if findings.is_regression() => {
                let note = format!("went to review, though {}", findings.summary());
                self.add(ObservationKind::Regression, package, event_id, &note);
            }
            MoveKind::SentBack { review, reason } => {
                let words = review.as_deref().or(reason.as_deref()).unwrap_or_default();
                let note = format!("sent back from review: {words}");
                self.add(ObservationKind::Rejection, package, event_id, &note);
            }
            _ => {}
        }
    }
}

pub fn observe(history: &History) -> Vec<Observation> {
    let mut observations = Observations::default();
    observations.add_retries(history.journal);
    for rejection in &history.run.rejections {
        let why = rejection.note.as_deref().unwrap_or("no note");
        let note = format!("rejected by {}: {why}", rejection.by.actor_id);
        let audit = rejection.audit.as_str();
        observations.add(
            ObservationKind::Rejection,
            audit,
            &rejection.event_id,
            &note,
        );
    }
    for package_move in history.moves {
        observations.add_move(package_move);
    }
    observations.0.into_values().collect()
}

/// Adds to each timeout the ends of the attempts that it failed.
pub fn with_events(journal: &Journal, timeouts: &[GateTimeout]) -> Vec<GateTimeout> {
    let mut timeouts = timeouts.to_vec();
    for timeout in &mut timeouts {
        for (recorded, ended) in journal.chain().attempt_ends() {
            if ended.timed_out_scope.as_ref() == Some(&timeout.scope_identity) {
                timeout.event_ids.push(recorded.id.clone());
            }
        }
    }
    timeouts
}
