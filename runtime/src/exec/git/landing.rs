//! Moves the run's branch to a merged result. It is always a fast-forward, so nothing on that branch can be lost.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_engine::event::workspace::CheckedMerge;

use super::command::git;
use super::worktree::Worktree;
use super::{GitResult, Repository, is_ancestor, paths_between, uncommitted_paths};

pub enum Landing {
    /// Now, or before a crash.
    Landed,
    TargetMoved,
    /// The user has changes that are not committed in these files, which the merge would touch.
    InTheWay(Vec<PathBuf>),
}

impl Worktree<'_> {
    pub fn land(&self, merge: &CheckedMerge) -> GitResult<Landing> {
        if let Some(settled) = self.landed_or_moved(merge)? {
            return Ok(settled);
        }
        let moved = match self.checkout_of_target()? {
            Some(checkout) => {
                let in_the_way = uncommitted_among_merged(&checkout, merge)?;
                if !in_the_way.is_empty() {
                    return Ok(Landing::InTheWay(in_the_way));
                }
                wait_for_index(&checkout);
                self.change_to_the_end(&checkout, |git| {
                    git.args([
                        "merge",
                        "--quiet",
                        "--ff-only",
                        "--no-squash",
                        "--no-autostash",
                        "--no-overwrite-ignore",
                    ])
                    .args([
                        "--no-verify-signatures",
                        "--end-of-options",
                        &merge.commit,
                    ])
                })
            }
            // Unlike `update-ref`, this refuses a branch that is being rebased.
            None => self.change_to_the_end(&self.users.checkout, |git| {
                git.args([
                    "fetch",
                    "--quiet",
                    "--no-write-fetch-head",
                    "--no-recurse-submodules",
                    ".",
                ])
                .arg(format!(
                    "{}:refs/heads/{}",
                    merge.commit,
                    self.target_name()
                ))
            }),
        };
        match moved {
            Ok(()) => Ok(Landing::Landed),
            // Someone may have committed just now.
            Err(error) => self.landed_or_moved(merge)?.ok_or(error),
        }
    }

    /// None if the target is still where the merge was built on.
    fn landed_or_moved(&self, merge: &CheckedMerge) -> GitResult<Option<Landing>> {
        let tip = self.target_tip()?;
        if is_ancestor(&self.users.checkout, &merge.commit, &tip) {
            Ok(Some(Landing::Landed))
        } else if tip != merge.onto {
            Ok(Some(Landing::TargetMoved))
        } else {
            Ok(None)
        }
    }

    /// None if the user has gone to another branch.
    fn checkout_of_target(&self) -> GitResult<Option<PathBuf>> {
        let users = &self.users.checkout;
        let Some(branch) = self
            .target
            .filter(|branch| self.users.branch().as_deref() != Some(*branch))
        else {
            return Ok(Some(users.clone()));
        };
        let listed = git(users)
            .args([
                "for-each-ref",
                "--format=%(worktreepath)",
                &format!("refs/heads/{branch}"),
            ])
            .text()?;
        Ok((!listed.is_empty()).then(|| listed.into()))
    }
}

/// git refuses most of these itself, but it would bring back a file that the user has deleted.
fn uncommitted_among_merged(checkout: &Path, merge: &CheckedMerge) -> GitResult<Vec<PathBuf>> {
    let merged = BTreeSet::from_iter(paths_between(checkout, &merge.onto, &merge.commit)?);
    let mut uncommitted = uncommitted_paths(checkout)?;
    uncommitted.retain(|path| merged.contains(path));
    Ok(uncommitted)
}

/// An editor that shows git's status locks the index for a moment, again and again.
fn wait_for_index(checkout: &Path) {
    let Some(repository) = Repository::at(checkout) else {
        return;
    };
    for _ in 0..100 {
        if !repository.git_dir.join("index.lock").exists() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
