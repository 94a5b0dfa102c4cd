//! The `retrospective.*` rows of a log. They are ordered by time, and are no part of a run's chain.

use kittyc_compiler::Verdict;
use kittyc_engine::policy::Recorder;
use serde::Serialize;
use serde_json::{Value, json};

use super::record::{Author, Proposal};
use crate::store::{FORMAT, Journal, RetrospectiveEvent};
use crate::{Result, clock};

#[derive(Serialize)]
struct Payload<'a> {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kittyc_decisions: Vec<&'a Verdict>,
    kittyc_format: u64,
}

pub struct Rows {
    slug: String,
    mission_id: String,
    /// Those in the log, then those added here.
    pub events: Vec<RetrospectiveEvent>,
    pub added: Vec<Value>,
    /// They go into the next row that is added.
    pub decisions: Recorder,
}

impl Rows {
    pub fn read(journal: &Journal, mission_id: &str) -> Rows {
        Rows {
            slug: journal.folder.slug.clone(),
            mission_id: mission_id.to_owned(),
            events: journal.retrospective().events.clone(),
            added: vec![],
            decisions: Recorder::default(),
        }
    }

    pub fn add(&mut self, name: &str, actor: &Author, fields: Value) {
        let event_id = clock::new_id();
        let name = format!("retrospective.{name}");
        let at = clock::after(self.events.iter().map(|event| event.at).max());
        let decisions = std::mem::take(&mut self.decisions);
        let payload = Payload {
            fields,
            kittyc_decisions: decisions
                .records()
                .iter()
                .map(|record| &record.first)
                .collect(),
            kittyc_format: FORMAT,
        };
        self.added.push(json!({
            "actor": actor,
            "at": clock::format(at),
            "event_id": event_id,
            "event_name": name,
            "mid8": self.mission_id.get(..8),
            "mission_id": self.mission_id,
            "mission_slug": self.slug,
            "payload": payload,
        }));
        self.events.push(RetrospectiveEvent {
            event_id,
            at,
            name,
            actor_kind: Some(actor.kind.clone()),
            is_flat: false,
        });
    }

    pub fn add_rejection(
        &mut self,
        proposal: &Proposal,
        author: &Author,
        reason: &str,
        detail: &str,
    ) {
        let rejected = json!({
            "proposal_id": proposal.id,
            "kind": proposal.kind,
            "reason": reason,
            "detail": detail,
            "rejected_by": author,
        });
        self.add("proposal.rejected", author, rejected);
    }

    pub fn append(&mut self, journal: &mut Journal) -> Result<()> {
        journal.append(|_, batch| {
            for row in self.added.drain(..) {
                batch.row(&row);
            }
            Ok(())
        })
    }
}
