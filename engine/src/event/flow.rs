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

/// An invariant of the mission does not hold, or cannot be evaluated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokenInvariant {
    pub name: String,
    /// The task that it keeps from starting. None for `at: end`.
    pub step_id: Option<TaskId>,
    pub holds: String,
    /// What the condition has read, each as a clause such as "`steps.test.state` is failed".
    pub found: Vec<String>,
    /// Why the condition cannot be evaluated, if that is the trouble.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl BrokenInvariant {
    pub fn message(&self) -> String {
        let what = match &self.step_id {
            Some(task) => format!("keeps `{task}` from starting"),
            None => "does not hold at the end of the run".to_owned(),
        };
        if let Some(error) = &self.error {
            return format!("the invariant `{}` {what}: {error}", self.name);
        }
        let mut message = format!(
            "the invariant `{}` {what}: `{}` is false",
            self.name, self.holds
        );
        if !self.found.is_empty() {
            message += &format!(" ({})", self.found.join(", "));
        }
        message
    }

    /// The end of a sentence that says what was about to happen.
    pub fn although(&self) -> String {
        if let Some(error) = &self.error {
            return format!(", and the invariant ends in an error ({error})");
        }
        if self.found.is_empty() {
            return format!(", although `{}` is false", self.holds);
        }
        format!(", although {}", self.found.join(" and "))
    }
}
