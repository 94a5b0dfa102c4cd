//! Worktrees, and what a task changes in the tree that it works in. This puts `exec/git` into a run's terms.

mod changes;
mod documents;
mod lifecycle;
mod merge;
mod own_files;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use self::changes::cut;
pub(crate) use self::lifecycle::{Entered, Place};
pub(crate) use self::merge::Built;
use crate::exec::git::{self, Repository};
use crate::{Project, encoding};

/// What the jobs of one run share.
pub struct Workspaces {
    run_id: String,
    checkout: OnceLock<Option<Repository>>,
    /// One job at a time works on a worktree. It holds whether this process has done so before.
    turns: Mutex<HashMap<String, Arc<Mutex<bool>>>>,
    /// One snapshot is taken at a time.
    snapshot_turn: Mutex<()>,
}

impl Workspaces {
    pub fn new(run_id: &str) -> Workspaces {
        Workspaces {
            run_id: run_id.to_owned(),
            checkout: OnceLock::new(),
            turns: Mutex::default(),
            snapshot_turn: Mutex::default(),
        }
    }

    /// The working tree that holds the project. A step may create it, so only a success is remembered.
    pub fn checkout(&self, project: &Project) -> Option<&Repository> {
        if self.checkout.get().is_none() && project.checkout().is_none() {
            return None;
        }
        self.checkout
            .get_or_init(|| tracking_checkout(project))
            .as_ref()
    }

    fn snapshot_store(&self, checkout: &Repository) -> PathBuf {
        checkout
            .common_dir
            .join("kittyc-snapshots")
            .join(encoding::safe_name(&self.run_id))
    }

    /// For a run that has ended. The log and the attempts' folders keep what is still of use.
    pub fn drop_snapshots(&self, project: &Project) {
        if let Some(checkout) = project.checkout() {
            let _ = std::fs::remove_dir_all(self.snapshot_store(&checkout));
        }
    }
}

/// None if git sees nothing of the project: it is in no repository, or in a folder that its repository ignores.
pub fn tracking_checkout(project: &Project) -> Option<Repository> {
    let is_in_subfolder = project.path_in_checkout().components().next().is_some();
    project
        .checkout()
        .filter(|_| !is_in_subfolder || !git::is_ignored(&project.root))
}
