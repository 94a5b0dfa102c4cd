//! The rows that say what became of a mission's retrospective, kittyc's and Spec Kitty's.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::row::Row;
use crate::raw_json::lenient;

#[derive(Clone, Default)]
pub struct RetrospectiveRows {
    /// In the order of the file.
    pub events: Vec<RetrospectiveEvent>,
    /// The step that the latest request was made for.
    pub requested_for: Option<String>,
    /// The ids of the proposals that have been applied.
    pub applied: Vec<String>,
}

/// The `completion` policy is given these.
#[derive(Clone, Serialize, Deserialize)]
pub struct RetrospectiveEvent {
    pub event_id: String,
    pub at: Timestamp,
    pub name: String,
    pub actor_kind: Option<String>,
    /// It is one of Spec Kitty's later rows.
    #[serde(skip)]
    pub is_flat: bool,
}

lenient!(RowActor { kind });
lenient!(RowPayload {
    terminus_step_id,
    proposal_id
});

impl RetrospectiveRows {
    pub fn read(&mut self, row: &Row) {
        let Some(event) = event_of(row) else {
            return;
        };
        let payload: RowPayload = row.payload.parse().unwrap_or_default();
        match event.name.as_str() {
            "retrospective.requested" => self.requested_for = payload.terminus_step_id.string(),
            "retrospective.proposal.applied" => self.applied.extend(payload.proposal_id.string()),
            _ => {}
        }
        self.events.push(event);
    }

    /// The latest that is about the retrospective itself, and not about one of its proposals.
    pub fn latest(&self) -> Option<&RetrospectiveEvent> {
        self.events
            .iter()
            .filter(|event| !event.name.starts_with("retrospective.proposal."))
            .max_by_key(|event| (event.at, &event.event_id))
    }
}

/// Spec Kitty's later rows count as the endings that they are.
fn event_of(row: &Row) -> Option<RetrospectiveEvent> {
    let name = match row.r#type.text().as_deref() {
        Some("RetrospectiveCaptured") => "retrospective.completed".to_owned(),
        Some("RetrospectiveCaptureFailed") => "retrospective.failed".to_owned(),
        Some("RetrospectiveSkipped") => "retrospective.skipped".to_owned(),
        _ => row.event_name.string()?,
    };
    let actor: RowActor = row.actor.parse().unwrap_or_default();
    Some(RetrospectiveEvent {
        event_id: row.event_id.string()?,
        at: row.time()?,
        name,
        actor_kind: actor.kind.string(),
        is_flat: row.r#type.is_set(),
    })
}
