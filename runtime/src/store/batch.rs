//! Rows to be appended together.

use kittyc_engine::Actor;
use kittyc_engine::event::{Event, Recorded};
use serde::Serialize;
use serde_json::{Value, json};

use super::row;
use crate::clock;
use crate::files::Durable;

/// Whatever part of the rows a crash lets through must make sense alone.
pub struct Batch {
    slug: String,
    /// The run that the next event belongs to.
    pub(super) run_id: Option<String>,
    /// The event that the next one follows.
    prev: Option<String>,
    pub(super) lines: Vec<String>,
    pub(super) durable: Durable,
}

/// The envelope of a run's event, which Spec Kitty passes over.
#[derive(Serialize)]
struct EventRow<'a> {
    aggregate_id: &'a str,
    aggregate_type: &'static str,
    event_id: &'a str,
    event_type: &'a str,
    payload: Payload<'a>,
    schema_version: &'static str,
    timestamp: String,
}

#[derive(Serialize)]
struct Payload<'a> {
    #[serde(flatten)]
    fields: Value,
    run_id: Option<&'a str>,
    prev: Option<&'a str>,
    actor: &'a Actor,
    kittyc_format: u64,
}

impl Batch {
    /// `head` is the run's last event, if a run has started.
    pub(super) fn new(slug: &str, head: Option<&Recorded>) -> Batch {
        Batch {
            slug: slug.to_owned(),
            run_id: head.map(|head| head.run_id.clone()),
            prev: head.map(|head| head.id.clone()),
            lines: vec![],
            durable: Durable::Now,
        }
    }

    /// Lets these rows share the sync of the next batch. Call `Journal::sync` before acting on them or reporting them.
    pub fn sync_later(&mut self) {
        self.durable = Durable::Later;
    }

    /// Makes the next event the first of a new run.
    pub fn start_run(&mut self) {
        self.run_id = Some(clock::new_run_id());
        self.prev = None;
    }

    /// Makes the next event follow this one, on one side of a fork.
    pub fn follow(&mut self, tip: &Recorded) {
        self.run_id = Some(tip.run_id.clone());
        self.prev = Some(tip.id.clone());
    }

    /// A row that is no part of the run's chain.
    pub fn row(&mut self, row: &impl Serialize) {
        self.lines.push(row::encode(row));
    }

    /// The next event of the run.
    pub fn event(&mut self, actor: &Actor, event: &Event) {
        let (name, fields) = name_and_fields(event);
        let event_id = clock::new_id();
        let line = row::encode(&EventRow {
            aggregate_id: &self.slug,
            aggregate_type: "Mission",
            event_id: &event_id,
            event_type: &name,
            payload: Payload {
                fields,
                run_id: self.run_id.as_deref(),
                prev: self.prev.as_deref(),
                actor,
                kittyc_format: event.format(),
            },
            schema_version: "5.0.0",
            timestamp: clock::timestamp(),
        });
        self.lines.push(line);
        self.prev = Some(event_id);
    }
}

fn name_and_fields(event: &Event) -> (String, Value) {
    let only_entry = match json!(event) {
        Value::Object(tagged) => tagged.into_iter().next(),
        _ => None,
    };
    only_entry.expect("an event serialises as an object whose only key is its name")
}
