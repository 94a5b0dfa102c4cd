//! Worktrees, and what a task changes in the tree that it works in. This puts `exec/git` into a run's terms.

mod changes;
mod documents;
mod lifecycle;
mod merge;
mod own_files;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use kittyc_engine::event::workspace::WorkspaceOpened;

pub(crate) use self::changes::cut;
pub(crate) use self::lifecycle::{Entered, Place};
pub(crate) use self::merge::Built;
pub use self::own_files::is_record;
use crate::exec::git::{self, Repository};
use crate::{Project, encoding, files};

/// The note that names the root of the project that a worktree was made for.
const ORIGIN_FILE: &str = "origin";

/// What the jobs of one run share.
pub struct Workspaces {
    run_id: String,
    checkout: OnceLock<Option<Repository>>,
    /// One job at a time works on a worktree. They are known by the worktree's name.
    locks: Mutex<HashMap<String, Arc<Mutex<WorktreeState>>>>,
    /// One snapshot is taken at a time.
    snapshot_lock: Mutex<()>,
}

#[derive(Default)]
struct WorktreeState {
    /// No process that an earlier kittyc has started is at work in it.
    are_orphans_stopped: bool,
}

impl Workspaces {
    pub fn new(run_id: &str) -> Workspaces {
        Workspaces {
            run_id: run_id.to_owned(),
            checkout: OnceLock::new(),
            locks: Mutex::default(),
            snapshot_lock: Mutex::default(),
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

fn notes_folder(repository: &Repository, name: &str) -> PathBuf {
    repository.common_dir.join("kittyc-worktrees").join(name)
}

/// The root of the project that a worktree of kittyc's was made for, if this folder is in one.
pub fn origin_of(folder: &Path) -> Option<PathBuf> {
    let is_worktree = |above: &&Path| {
        above
            .parent()
            .is_some_and(|parent| parent.ends_with(WorkspaceOpened::FOLDER))
    };
    let top = folder.ancestors().find(is_worktree)?;
    let notes = notes_folder(&Repository::at(top)?, top.file_name()?.to_str()?);
    let noted = PathBuf::from(OsString::from_vec(
        files::read(&notes.join(ORIGIN_FILE)).ok()?,
    ));
    // The note is out of date if the project has been moved.
    let depth = Path::new(WorkspaceOpened::FOLDER).components().count() + 1;
    let around = top.ancestors().nth(depth)?;
    Some(if noted.is_dir() {
        noted
    } else {
        around.to_owned()
    })
}
