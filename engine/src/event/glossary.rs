//! The payloads of the glossary's events. Logs keep them for good.

use serde::{Deserialize, Serialize};

use crate::facts::{ConflictType, Severity, Strictness};
use crate::{AnswerMode, QuestionId, TaskId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observed {
    pub term: String,
    pub source_step: TaskId,
    pub actor_id: String,
    pub confidence: f64,
    pub extraction_method: String,
    pub status: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub mission_id: String,
    pub step_id: TaskId,
    pub strictness: Strictness,
    pub scope_refs: Vec<ScopeRef>,
    pub input_hash: String,
    pub cursor: String,
    pub retry_token: String,
    pub timestamp: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScopeRef {
    pub scope: String,
    pub version_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluated {
    pub step_id: TaskId,
    pub severity: Severity,
    pub confidence: f64,
    pub conflict_list: Vec<ConflictRef>,
    pub recommended_action: String,
    pub effective_strictness: Strictness,
    pub blocked: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConflictRef {
    pub term: String,
    pub conflict_type: ConflictType,
    pub severity: Severity,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clarification {
    pub conflict_id: QuestionId,
    pub step_id: TaskId,
    pub question: String,
    pub term: String,
    pub options: Vec<String>,
    pub urgency: Severity,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    pub conflict_id: QuestionId,
    pub term_surface: String,
    pub selected_sense: String,
    pub actor_id: String,
    pub resolution_mode: AnswerMode,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SenseUpdated {
    pub term_surface: String,
    pub before: Vec<String>,
    pub after: String,
    pub reason: String,
    pub actor_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocked {
    pub step_id: TaskId,
    pub conflicts: Vec<ConflictRef>,
    pub blocking_policy_mode: Strictness,
    pub input_hash: String,
}
