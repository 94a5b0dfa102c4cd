//! The facts of the decisions that the retrospective and its proposals ask.

use kittyc_engine::decisions;
use kittyc_engine::facts::{Mode, Permission};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Change;
use crate::clock::Millis;
use crate::store::RetrospectiveEvent;

decisions! {
    "completion": Completion => Permission,
    "retrospective_bounds": AskBounds => Bounds,
    "lesson": LessonFacts => Vec<Value>,
    "anchors": Anchors => bool,
    "proposal_conflicts": ProposalBatch => bool,
    "calibration": Calibration => bool,
}

#[derive(Serialize, Deserialize)]
pub struct Completion {
    pub mode: Mode,
    pub skip_clause: Option<String>,
    pub events: Vec<RetrospectiveEvent>,
}

#[derive(Serialize, Deserialize)]
pub struct AskBounds {}

#[derive(Serialize, Deserialize)]
pub struct Bounds {
    pub runs: i64,
    pub thrash_repeats: i64,
    pub evidence_characters: i64,
    pub findings: i64,
    pub finder_time: Millis,
}

#[derive(Serialize, Deserialize)]
pub struct LessonFacts {
    pub signal: SeenSignal,
    pub mission_file: String,
    pub log: String,
    pub found_so_far: usize,
}

#[derive(Serialize, Deserialize)]
pub struct SeenSignal {
    pub id: String,
    pub family: String,
    pub count: usize,
    pub repeats: usize,
    pub subject: String,
    pub gist: String,
    pub excerpt: String,
    pub shows_error: bool,
    pub proposals: Vec<String>,
    pub steps: Vec<String>,
    pub by_agent: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Anchors {
    /// As the finder wrote it: whether it is a finding at all is for the policy's type to say.
    pub finding: Value,
    pub signals: Vec<SignalFact>,
}

#[derive(Serialize, Deserialize)]
pub struct SignalFact {
    pub id: String,
    pub count: usize,
    pub evidence: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ProposalBatch {
    pub proposals: Vec<IdentifiedChange>,
}

#[derive(Serialize, Deserialize)]
pub struct IdentifiedChange {
    pub id: String,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Serialize, Deserialize)]
pub struct Calibration {
    pub resolved: Vec<String>,
    pub required: Vec<String>,
    pub irrelevant: Vec<String>,
    pub absent: Vec<String>,
}
