//! A retrospective record in the nested schema, which kittyc writes. `compiler/src/record.rs` checks one.

use kittyc_compiler::Code;
use kittyc_engine::facts::Mode;
use kittyc_engine::{Actor, ActorType};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Change;
use super::change::Target;
use crate::{Error, Result};

pub const SCHEMA_VERSION: &str = "1";

/// A note or a rationale, cut to the length that the schema allows.
pub fn clipped(text: &str) -> String {
    const MOST_CHARACTERS: usize = 2000;
    text.trim().chars().take(MOST_CHARACTERS).collect()
}

pub fn is_ulid(id: &str) -> bool {
    ulid::Ulid::from_string(id).is_ok_and(|ulid| ulid.to_string() == id)
}

/// The events that an entry cites: the first few that the schema allows. `findings.json` has all of them.
pub fn cited<'e>(event_ids: impl IntoIterator<Item = &'e String>) -> Vec<String> {
    const MOST_CITED: usize = 20;
    let allowed = event_ids.into_iter().filter(|id| is_ulid(id));
    allowed.take(MOST_CITED).cloned().collect()
}

#[derive(Serialize, Deserialize)]
pub struct NestedRecord {
    pub schema_version: String,
    pub mission: MissionIdentity,
    pub mode: RecordedMode,
    pub status: RecordStatus,
    pub started_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<String>,
    pub actor: Author,
    pub provenance: RecordProvenance,
    #[serde(flatten)]
    pub content: Content,
}

/// The parts that depend on the record's status. A part that a record lacks stays absent when it is rewritten.
#[derive(Default, Serialize, Deserialize)]
pub struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor_mission_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helped: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_helpful: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gaps: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposals: Option<Vec<Proposal>>,
}

#[derive(Serialize, Deserialize)]
pub struct MissionIdentity {
    pub mission_id: String,
    pub mid8: String,
    pub mission_slug: String,
    pub mission_type: String,
    pub mission_started_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mission_completed_at: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedMode {
    pub value: Mode,
    pub source_signal: SourceSignal,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SourceSignal {
    pub kind: String,
    pub evidence: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordStatus {
    Completed,
    Skipped,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub struct RecordProvenance {
    pub authored_by: Author,
    pub runtime_version: String,
    pub written_at: String,
    pub schema_version: String,
}

/// An actor as records and the `retrospective.*` rows spell one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Author {
    pub kind: String,
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    display: Option<String>,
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
            profile_id: None,
            display: None,
        }
    }
}

impl Author {
    pub fn runtime() -> Author {
        Author::from(&Actor::runtime())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub target: Target,
    pub note: String,
    pub provenance: FindingProvenance,
}

#[derive(Serialize, Deserialize)]
pub struct FindingProvenance {
    pub source_mission_id: String,
    pub evidence_event_ids: Vec<String>,
    pub actor: Author,
    pub captured_at: String,
}

#[derive(Serialize, Deserialize)]
pub struct Proposal {
    pub id: String,
    pub kind: String,
    /// As it was written. `change` reads it.
    pub payload: serde_json::Map<String, Value>,
    pub rationale: String,
    pub state: ProposalState,
    pub provenance: ProposalProvenance,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ProposalState {
    pub status: ProposalStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<Author>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apply_attempts: Vec<Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProposalStatus {
    #[default]
    Pending,
    Accepted,
    Rejected,
    Applied,
    Superseded,
}

#[derive(Serialize, Deserialize)]
pub struct ProposalProvenance {
    pub source_mission_id: String,
    #[serde(default)]
    pub source_evidence_event_ids: Vec<String>,
    pub authored_by: Author,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<Author>,
}

impl Proposal {
    /// Its payload may leave the kind out, but must not give another.
    pub fn change(&self) -> Result<Change> {
        let mut payload = self.payload.clone();
        let kind = payload.entry("kind").or_insert(Value::Null);
        let parsed = if kind.is_null() || *kind == self.kind {
            *kind = self.kind.as_str().into();
            Change::parse(&Value::Object(payload))
        } else {
            Err("its payload is of another kind".to_owned())
        };
        parsed.map_err(|cause| {
            Error::new(
                Code::ProposalInvalid,
                format!("the proposal \"{}\" is not valid: {cause}", self.id),
                "correct its payload in the record, or reject it",
            )
        })
    }
}
