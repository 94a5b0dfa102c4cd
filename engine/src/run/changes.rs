//! The fold of what tasks have changed.

use std::sync::Arc;

use jiff::Timestamp;

use super::Run;
use crate::event::Issued;
use crate::event::changes::{StepChanged, Watch};

#[derive(Clone, Debug, Default)]
pub struct TaskChanges {
    /// None once its worktree has been merged, since a new one starts afresh.
    pub watch: Option<Watch>,
    /// Set from the start of an attempt until its changes have been found. A crash leaves it set.
    pub unfinished: Option<WatchStart>,
    pub writes: Option<Vec<String>>,
    /// Its changes in the tree that it has now.
    pub latest: Option<Arc<StepChanged>>,
    /// Its changes in earlier worktrees, oldest first.
    pub merged: Vec<Arc<StepChanged>>,
}

#[derive(Clone, Copy, Debug)]
pub struct WatchStart {
    pub at: Timestamp,
    /// The length of `Run::checked_merges` then.
    pub checked_merges: usize,
}

impl TaskChanges {
    /// Oldest first.
    pub fn all(&self) -> impl Iterator<Item = &Arc<StepChanged>> {
        self.merged.iter().chain(&self.latest)
    }

    /// The paths that it has changed in the tree that it has now.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.latest
            .iter()
            .flat_map(|changed| &changed.files)
            .map(|file| &file.path)
    }
}

impl Run {
    pub(super) fn start_watch(&mut self, issued: &Issued, at: Timestamp) {
        let Some(watch) = &issued.watch else { return };
        let checked_merges = self.checked_merges.len();
        let changes = self.changes.entry(issued.step_id.clone()).or_default();
        changes.watch = Some(watch.clone());
        changes.writes.clone_from(&issued.writes);
        changes
            .unfinished
            .get_or_insert(WatchStart { at, checked_merges });
        self.note_work(&issued.step_id, &watch.latest);
    }

    pub(super) fn end_watch(&mut self, changed: &Arc<StepChanged>) {
        let changes = self.changes.entry(changed.step_id.clone()).or_default();
        changes.watch = Some(changed.watch.clone());
        changes.unfinished = None;
        changes.latest = Some(changed.clone());
        self.note_work(&changed.step_id, &changed.watch.latest);
    }
}
