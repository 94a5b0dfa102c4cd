//! A worktree of kittyc's own: making it, making it again, and removing it.
//!
//! A change that takes several commands is announced by a marker file, so a later kittyc can tell what a crash has
//! cut short.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::command::{Git, git};
use super::{GitError, GitResult, Repository, branch_head, is_ancestor, resolve, submodules};
use crate::exec::signals::StopSignal;
use crate::exec::{Site, supervisor};
use crate::threads::locked;
use crate::{clock, files};

/// git reads the files of all worktrees when it adds or removes one, and fails on one that is half made.
static LIST_OF_WORKTREES: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy)]
pub enum Marker {
    /// The worktree is being made, and holds no work.
    Creating,
    /// It has yet to be set up.
    NeedsSetup,
    /// All its work is committed, and the run's branch is being merged into it.
    Updating,
}

pub struct Worktree<'a> {
    /// The checkout that the run was started in.
    pub users: &'a Repository,
    pub path: PathBuf,
    pub branch: String,
    /// The branch that it is merged into. None for a detached HEAD.
    pub target: Option<&'a str>,
    /// A folder for its markers and notes, out of reach of `git clean`.
    pub notes: PathBuf,
    pub site: Site<'a>,
}

impl Worktree<'_> {
    /// None if its folder or its link to the repository is gone.
    pub fn repository(&self) -> Option<Repository> {
        Repository::at(&self.path)
    }

    /// The words for the branch that it is merged into.
    pub fn target_name(&self) -> &str {
        self.target.unwrap_or("HEAD")
    }

    pub fn target_tip(&self) -> GitResult<String> {
        let tip = match self.target {
            Some(branch) => branch_head(&self.users.checkout, branch),
            None => resolve(&self.users.checkout, "HEAD"),
        };
        tip.ok_or_else(|| {
            GitError(format!(
                "there is no branch `{}` any more",
                self.target_name()
            ))
        })
    }

    pub fn branch_tip(&self) -> Option<String> {
        branch_head(&self.users.checkout, &self.branch)
    }

    pub fn head(&self) -> GitResult<String> {
        git(&self.path).args(["rev-parse", "HEAD"]).text()
    }

    /// The newest commit that it has from its target, counting a merge that is not concluded yet.
    pub fn upstream(&self) -> GitResult<String> {
        let command = git(&self.path).args(["merge-base", &self.target_tip()?, "HEAD"]);
        command
            .args(self.is_merging().then_some("MERGE_HEAD"))
            .text()
    }

    pub(super) fn is_merging(&self) -> bool {
        resolve(&self.path, "MERGE_HEAD").is_some()
    }

    fn marker_file(&self, marker: Marker) -> PathBuf {
        self.notes.join(match marker {
            Marker::Creating => "creating",
            Marker::NeedsSetup => "needs-setup",
            Marker::Updating => "updating",
        })
    }

    pub fn is_marked(&self, marker: Marker) -> bool {
        self.marker_file(marker).exists()
    }

    pub(super) fn mark(&self, marker: Marker) -> GitResult<()> {
        Ok(files::write_atomically(&self.marker_file(marker), "")?)
    }

    /// This is on disk when it returns, since a marker that came back could cost work.
    pub fn unmark(&self, marker: Marker) -> GitResult<()> {
        fs::remove_file(self.marker_file(marker))?;
        Ok(files::sync(&self.notes)?)
    }

    /// Runs a command that changes the repository. Ctrl-C stops it.
    pub(super) fn change(&self, folder: &Path, command: impl FnOnce(Git) -> Git) -> GitResult<()> {
        command(without_housekeeping(folder)).supervised(&self.site, &self.notes)
    }

    /// Like `change`, for a command that must not be left half done.
    pub(super) fn change_to_the_end(
        &self,
        folder: &Path,
        command: impl FnOnce(Git) -> Git,
    ) -> GitResult<()> {
        let site = Site {
            stop: &StopSignal::Never,
            ..self.site.clone()
        };
        command(without_housekeeping(folder)).supervised(&site, &self.notes)
    }

    /// Lets a git end that an earlier kittyc has left, and takes away the lock of one that was killed.
    pub fn wait_for_earlier_git(&self) {
        supervisor::wait_for_orphan(&self.site, &self.notes);
        if let Some(repository) = self.repository() {
            let _ = fs::remove_file(repository.git_dir.join("index.lock"));
        }
    }

    /// Mends its link to the repository, which breaks when the project is moved.
    pub fn repair(&self) {
        if self.path.join(".git").is_file() {
            let _ = git(&self.users.checkout)
                .args(["worktree", "repair"])
                .arg(&self.path)
                .bytes();
        }
    }

    /// Checks out this commit in it, on its own branch. The caller takes `Marker::Creating` away once it is complete.
    /// Returns where the files of a broken worktree were moved, if there were any.
    pub fn create(&self, commit: &str) -> GitResult<Option<PathBuf>> {
        let mut moved_to = None;
        if self.path.exists() && !self.is_marked(Marker::Creating) {
            let aside = self
                .path
                .with_extension(format!("broken-{}", clock::new_id()));
            fs::rename(&self.path, &aside)?;
            moved_to = Some(aside);
        }
        self.mark(Marker::Creating)?;
        self.mark(Marker::NeedsSetup)?;
        let _ = self.unmark(Marker::Updating);
        {
            let _alone = locked(&LIST_OF_WORKTREES);
            self.remove_folder()?;
            self.change(&self.users.checkout, |git| {
                git.args([
                    "worktree",
                    "add",
                    "--quiet",
                    "--no-track",
                    "-B",
                    &self.branch,
                    "--",
                ])
                .arg(&self.path)
                .arg(commit)
            })?;
        }
        submodules::check_out(&self.users.checkout, &self.path)?;
        Ok(moved_to)
    }

    /// Other worktrees whose folders are gone are the user's business, so this does not use `git worktree prune`.
    fn remove_folder(&self) -> GitResult<()> {
        if self.path.exists() {
            fs::remove_dir_all(&self.path)?;
        }
        // It fails if git does not know the worktree.
        let _ = self.change_to_the_end(&self.users.checkout, |git| {
            git.args(["worktree", "remove", "--force", "--force", "--"])
                .arg(&self.path)
        });
        Ok(())
    }

    /// Removes the worktree, and its branch unless that has a commit which was not merged.
    pub fn remove(&self, merged: &str) -> GitResult<()> {
        let _alone = locked(&LIST_OF_WORKTREES);
        self.remove_folder()?;
        let checkout = &self.users.checkout;
        if self
            .branch_tip()
            .is_some_and(|tip| is_ancestor(checkout, &tip, merged))
        {
            self.change_to_the_end(checkout, |git| {
                git.args(["branch", "--quiet", "-D", &self.branch])
            })?;
        }
        Ok(fs::remove_dir_all(&self.notes)?)
    }
}

/// Housekeeping would go on in the background, in a worktree that is about to be removed.
fn without_housekeeping(folder: &Path) -> Git {
    git(folder).args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"])
}
