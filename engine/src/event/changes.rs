//! What the log says of the files that a step has changed. Logs keep these for good.

use serde::{Deserialize, Serialize};

use crate::TaskId;
use crate::facts::ChangedFile;

/// A working tree at one moment, by git's ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// All its files, committed or not. Only the checkout that took the snapshot has this tree.
    pub tree: String,
    /// None before the repository's first commit.
    pub head: Option<String>,
    /// For a worktree, the newest commit that it has from the run's branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream: Option<String>,
}

/// What is needed to tell one task's changes from everyone else's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    /// The working tree as it would be without the task: as the task found it, plus what others have changed since.
    pub base: String,
    /// The commit that the task started on. It stands in for `base` in another checkout.
    pub first_commit: Option<String>,
    pub latest: Snapshot,
}

/// All that a task has changed since it first started, as of the end of one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepChanged {
    pub step_id: TaskId,
    pub attempt: u32,
    pub watch: Watch,
    pub files: Vec<ChangedFile>,
    pub diff_hash: String,
    /// Only if some expression reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The paths that the `changes` policy has refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
}
