//! The payloads of the events that format 2 added. Logs keep them for good.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Usage;
use crate::{ItemKey, StepId, TaskId};

/// A group or a called mission starts, or starts over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupOpened {
    pub step_id: TaskId,
    /// In dependency order, so that `status` needs no compiler.
    pub steps: Vec<StepId>,
    /// The values of `with`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub inputs: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListItem {
    pub key: ItemKey,
    pub value: Value,
}

/// A `stop` step has been reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stopped {
    pub step_id: TaskId,
    /// The call whose mission it ends. None for the run's own mission.
    pub call: Option<TaskId>,
    pub is_failure: bool,
    pub reason: String,
}

/// An agent's answer did not fit its type, and the agent is asked to mend it. The attempt goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerRefused {
    pub step_id: TaskId,
    pub attempt: u32,
    pub mismatch: String,
    /// What the call that gave this answer has used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}
