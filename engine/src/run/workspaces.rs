//! The fold of worktrees and of the merge queue.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Run;
use crate::event::changes::Snapshot;
use crate::event::workspace::{WorkspaceOpened, WorkspaceReady};
use crate::task::TaskEvent;
use crate::{TaskId, TaskState};

/// A worktree whose work has not been merged.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub opened: Arc<WorkspaceOpened>,
    /// The branch that it is merged into. None if HEAD was detached.
    pub target: Option<String>,
    /// None until it has been made.
    pub ready: Option<Arc<WorkspaceReady>>,
    /// Its files at the start or the end of its latest attempt. A deleted worktree is restored from this.
    pub latest: Option<Snapshot>,
    /// The commands and agents that have worked in it.
    pub workers: IndexSet<TaskId>,
}

impl Run {
    /// The workspace of this task, or of one that it is in.
    pub fn workspace_of(&self, id: &TaskId) -> Option<&Workspace> {
        self.workspaces.get(self.workspace_id_of(id)?)
    }

    fn workspace_id_of(&self, id: &TaskId) -> Option<&TaskId> {
        if self.workspace_ids.is_empty() {
            return None;
        }
        self.with_parents(id)
            .find_map(|around| self.workspace_ids.get(around))
    }

    pub(super) fn open_workspace(&mut self, opened: &Arc<WorkspaceOpened>) {
        for task in &opened.steps {
            self.workspace_ids
                .insert(task.clone(), opened.step_id.clone());
            self.once_isolated.insert(task.clone());
        }
        let workspace = Workspace {
            opened: opened.clone(),
            target: self
                .isolation
                .as_ref()
                .and_then(|isolation| isolation.branch.clone()),
            ready: None,
            latest: None,
            workers: IndexSet::new(),
        };
        self.workspaces.insert(opened.step_id.clone(), workspace);
    }

    /// Takes note of how a task has found or left its workspace, if it has one.
    pub(super) fn note_work(&mut self, task: &TaskId, snapshot: &Snapshot) {
        if let Some(id) = self.workspace_id_of(task).cloned()
            && let Some(workspace) = self.workspaces.get_mut(&id)
        {
            workspace.latest = Some(snapshot.clone());
            workspace.workers.insert(task.clone());
        }
    }

    /// A task that has just finished joins the queue if it is the last of those that share a workspace.
    pub(super) fn queue_if_last(&mut self, id: &TaskId) {
        let Some(workspace) = self
            .workspace_ids
            .get(id)
            .and_then(|id| self.workspaces.get(id))
        else {
            return;
        };
        let has_failed = matches!(self.task(id).state, TaskState::Tolerated(_));
        if !has_failed
            && workspace
                .opened
                .steps
                .iter()
                .all(|task| self.is_finished(task))
        {
            self.transition(id, TaskEvent::Queued);
        }
    }

    pub(super) fn close_workspace(&mut self, task: &TaskId) {
        let id = self.workspace_ids.get(task);
        let Some(workspace) = id.and_then(|id| self.workspaces.shift_remove(id)) else {
            return;
        };
        for task in &workspace.opened.steps {
            self.workspace_ids.remove(task);
        }
        for worker in &workspace.workers {
            if let Some(changes) = self.changes.get_mut(worker) {
                changes.watch = None;
                changes.merged.extend(changes.latest.take());
            }
        }
    }
}
