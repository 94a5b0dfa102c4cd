//! The `retrospective.*` rows of a log. They are ordered by time, and are no part of a run's chain.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::decisions::RetrospectiveEvent;
use crate::log::row::{Class, Row};
use crate::log::{FORMAT, Journal};
use crate::run::event::{Actor, ActorType};
use crate::{Result, clock};

/// An actor as records and these rows spell one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Author {
    pub kind: String,
    pub id: String,
}

impl From<&Actor> for Author {
    fn from(actor: &Actor) -> Author {
        let kind = match actor.actor_type {
            ActorType::Human => "human",
            ActorType::Llm => "agent",
            ActorType::Service => "runtime",
        };
        Author {
            kind: kind.to_owned(),
            id: actor.actor_id.clone(),
        }
    }
}

pub struct Rows {
    slug: String,
    mission_id: String,
    /// Those in the log, then those added here.
    pub events: Vec<RetrospectiveEvent>,
    pub added: Vec<Value>,
}

/// Spec Kitty's later rows count as the endings that they are.
pub fn event_of(row: &Row) -> Option<RetrospectiveEvent> {
    let name = match row.r#type.text().as_deref() {
        _ if row.class() != Class::Retrospective => return None,
        Some("RetrospectiveCaptured") => "retrospective.completed".to_owned(),
        Some("RetrospectiveCaptureFailed") => "retrospective.failed".to_owned(),
        Some("RetrospectiveSkipped") => "retrospective.skipped".to_owned(),
        _ => row.event_name.string()?,
    };
    let actor_kind = row.actor.parse().map(|actor: Author| actor.kind);
    Some(RetrospectiveEvent {
        event_id: row.event_id.string()?,
        at: row.time()?,
        name,
        actor_kind,
    })
}

impl Rows {
    pub fn read(journal: &Journal, mission_id: &str) -> Result<Rows> {
        let mut events = Vec::new();
        journal.rows(|row| events.extend(event_of(row)))?;
        Ok(Rows {
            slug: journal.folder.slug.clone(),
            mission_id: mission_id.to_owned(),
            events,
            added: vec![],
        })
    }

    pub fn add(&mut self, name: &str, actor: &Author, mut payload: Value) {
        let (event_id, name) = (clock::new_id(), format!("retrospective.{name}"));
        let at = clock::after(self.events.iter().map(|event| event.at).max());
        payload["kittyc_format"] = FORMAT.into();
        self.added.push(json!({
            "actor": actor, "at": clock::format(at), "event_id": event_id, "event_name": name, "mid8": self.mission_id.get(..8),
            "mission_id": self.mission_id, "mission_slug": self.slug, "payload": payload,
        }));
        self.events.push(RetrospectiveEvent {
            event_id,
            at,
            name,
            actor_kind: Some(actor.kind.clone()),
        });
    }

    pub fn append(&mut self, journal: &mut Journal) -> Result<()> {
        journal.append(|_, batch| {
            self.added.drain(..).for_each(|row| batch.row(&row));
            Ok(())
        })
    }
}
