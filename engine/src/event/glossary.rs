//! The payloads of the glossary's events. Logs keep them for good.

use serde::{Deserialize, Serialize};

use crate::facts::{ConflictType, Severity, Strictness};
use crate::{AnswerMode, QuestionId, Quotation, SenseOrigin, TaskId};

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
    /// Only the first time that a run meets the term.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quotation: Option<Quotation>,
}

/// The unclear terms in what an agent has said and written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChecked {
    pub step_id: TaskId,
    /// The gates of the next steps take these from the log. The documents they read afresh, as a person may edit those.
    pub in_message: Vec<TermUse>,
    pub in_documents: Vec<TermUse>,
}

impl OutputChecked {
    pub fn clean(step_id: TaskId) -> OutputChecked {
        OutputChecked {
            step_id,
            in_message: vec![],
            in_documents: vec![],
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = &TermUse> {
        self.in_documents.iter().chain(&self.in_message)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TermUse {
    pub term: String,
    pub conflict_type: ConflictType,
    /// What is wrong, and the word to use if there is one.
    pub description: String,
    pub quotation: Quotation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clarification {
    pub conflict_id: QuestionId,
    pub step_id: TaskId,
    pub question: String,
    pub term: String,
    pub options: Vec<String>,
    pub urgency: Severity,
    /// None for a watched term that the text lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quotation: Option<Quotation>,
    /// One for each of the options. Format 1 may have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sense_origins: Vec<SenseOrigin>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    pub conflict_id: QuestionId,
    pub term_surface: String,
    pub selected_sense: String,
    pub actor_id: String,
    pub resolution_mode: AnswerMode,
    /// The project's glossary is left as it is, so this event alone holds the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_this_mission: bool,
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
