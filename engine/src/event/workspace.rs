//! The payloads of the events about worktrees and their merges. Logs keep them for good.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::TaskId;

/// A run gives worktrees to its steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Isolation {
    /// The branch that work is merged into. None if HEAD was detached.
    pub branch: Option<String>,
    /// Steps with `workspace: auto` get a worktree too.
    pub covers_auto: bool,
}

/// A worktree is about to be made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkspaceOpened {
    /// The first of `steps`, by which the workspace is known.
    pub step_id: TaskId,
    /// The tasks that share it. It is merged when the last of them has finished.
    pub steps: Vec<TaskId>,
    /// The name of its folder, and the last part of its branch's name.
    pub name: String,
}

impl WorkspaceOpened {
    /// The folder that holds the worktrees, from the project's root.
    pub const FOLDER: &str = ".kittify/runtime/worktrees";

    pub fn branch(&self) -> String {
        format!("kittyc/{}", self.name)
    }

    /// From the project's root.
    pub fn path(&self) -> String {
        format!("{}/{}", WorkspaceOpened::FOLDER, self.name)
    }
}

/// A worktree has been made and set up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkspaceReady {
    /// The commit that it was made from.
    pub commit: String,
    /// How the tests stood there. A work package has its baseline in its lane row instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Value>,
}

/// A merged result that has passed its checks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckedMerge {
    /// The tip of the run's branch that it holds.
    pub onto: String,
    /// What that branch is to move to.
    pub commit: String,
}

/// Why a merge waits for a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Obstacle {
    /// A whole clause, such as "git has no identity".
    pub cause: String,
    pub advice: String,
}
