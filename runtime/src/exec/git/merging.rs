//! Builds a merged result inside a worktree. Nothing here touches the user's checkout or branch.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::git;
use super::worktree::{Marker, Worktree};
use super::{GitError, GitResult, is_ancestor, submodules};

/// The last line of a conflict in a merge that kittyc has begun, which names a commit by its whole id.
const OWN_MARKER: &str = "^>>>>>>> [0-9a-f]{40}";

pub enum Committed {
    Yes,
    /// By a hook, as a rule. The files stay as they are.
    Refused(GitError),
}

pub enum Updated {
    Yes,
    /// The merge is left open, with markers in these files.
    Conflicts(Vec<PathBuf>),
    Refused(GitError),
}

impl Worktree<'_> {
    /// Takes back a merge that a crash has cut short. All work was committed before it.
    pub fn undo_unfinished_update(&self) -> GitResult<()> {
        if !self.is_marked(Marker::Updating) {
            return Ok(());
        }
        self.change_to_the_end(&self.path, |git| git.args(["reset", "--quiet", "--hard"]))?;
        submodules::check_out(&self.users.checkout, &self.path)?;
        self.unmark(Marker::Updating)
    }

    /// Makes a folder that has been moved away as the run's branch has it, even if a step has committed changes to it.
    pub fn reset_folder(&self, folder: &Path) -> GitResult<()> {
        let upstream = self.upstream()?;
        let on_folder = |arguments: &[&str]| {
            self.change_to_the_end(&self.path, |git| {
                git.arg("--literal-pathspecs")
                    .args(arguments)
                    .arg("--")
                    .arg(folder)
            })
        };
        on_folder(&["rm", "--quiet", "-r", "--force", "--ignore-unmatch"])?;
        if self.has_folder(&upstream, folder) {
            on_folder(&["restore", "--staged", "--worktree", "--source", &upstream])?;
        }
        Ok(())
    }

    fn has_folder(&self, commit: &str, folder: &Path) -> bool {
        let listed = git(&self.path)
            .args(["--literal-pathspecs", "ls-tree", commit, "--"])
            .arg(folder)
            .bytes();
        listed.is_ok_and(|listed| !listed.is_empty())
    }

    fn unmerged_paths(&self) -> GitResult<Vec<PathBuf>> {
        let mut paths = git(&self.path)
            .args(["diff-files", "-z", "--name-only", "--diff-filter=U"])
            .paths()?;
        paths.dedup();
        Ok(paths)
    }

    /// The files that still hold the markers of a conflict, even if a step has committed them.
    pub fn unresolved_conflicts(&self) -> GitResult<Vec<PathBuf>> {
        let has_marker = |path: &PathBuf| {
            let text = fs::read(self.path.join(path)).unwrap_or_default();
            let mut lines = text.split(|byte| *byte == b'\n');
            lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
        };
        let search = git(&self.path).args([
            "diff-index",
            "-z",
            "--name-only",
            "-G",
            OWN_MARKER,
            &self.upstream()?,
        ]);
        let mut suspects = [self.unmerged_paths()?, search.paths()?].concat();
        suspects.sort();
        suspects.dedup();
        suspects.retain(has_marker);
        Ok(suspects)
    }

    /// A repository in it whose work a merge would not carry along.
    pub fn nested_repository_with_work(&self) -> GitResult<Option<PathBuf>> {
        submodules::with_own_work(&self.users.checkout, &self.path)
    }

    /// Stages all that is not committed. What a set-up or a check has left stays out, unless `is_work` says otherwise.
    /// Returns whether there is anything to commit.
    pub fn stage(&self, is_work: impl Fn(&Path) -> bool) -> GitResult<bool> {
        let leftovers = self.leftovers();
        let mut new_files = self.untracked()?;
        new_files.retain(|path| !leftovers.contains(path) || is_work(path));
        self.change_to_the_end(&self.path, |git| git.args(["add", "--update"]))?;
        if !new_files.is_empty() {
            let add = git(&self.path).args([
                "--literal-pathspecs",
                "update-index",
                "-z",
                "--add",
                "--replace",
                "--stdin",
            ]);
            add.input(new_files).bytes()?;
        }
        let is_clean = git(&self.path)
            .args(["diff-index", "--cached", "--quiet", "HEAD"])
            .bytes()
            .is_ok();
        Ok(!is_clean || self.is_merging())
    }

    /// The paths in which what is staged differs from the run's branch.
    pub fn staged_paths(&self) -> GitResult<Vec<PathBuf>> {
        git(&self.path)
            .args([
                "diff-index",
                "--cached",
                "-z",
                "--name-only",
                "--no-renames",
                &self.upstream()?,
            ])
            .paths()
    }

    /// This also concludes a merge whose conflicts have been resolved.
    pub fn commit(&self, message: &str) -> Committed {
        match self.change(&self.path, |git| {
            git.args(["commit", "--quiet", "--message", message])
        }) {
            Ok(()) => Committed::Yes,
            Err(refusal) => Committed::Refused(refusal),
        }
    }

    /// Merges this commit of the run's branch into the worktree, all of whose work is committed.
    pub fn update(&self, onto: &str) -> GitResult<Updated> {
        if is_ancestor(&self.path, onto, "HEAD") {
            return Ok(Updated::Yes);
        }
        let message = format!("Merge {} into {}", self.target_name(), self.branch);
        self.mark(Marker::Updating)?;
        let merged = self.change_to_the_end(&self.path, |git| {
            git.args([
                "merge",
                "--quiet",
                "--ff",
                "--commit",
                "--no-squash",
                "--no-autostash",
                "--no-edit",
            ])
            .args([
                "--no-verify-signatures",
                "--no-rerere-autoupdate",
                "--message",
                &message,
                onto,
            ])
        });
        submodules::check_out(&self.users.checkout, &self.path)?;
        let conflicts = self.unmerged_paths()?;
        self.unmark(Marker::Updating)?;
        match merged {
            Ok(()) => Ok(Updated::Yes),
            Err(_) if !conflicts.is_empty() => Ok(Updated::Conflicts(conflicts)),
            Err(refusal) if self.is_merging() => Ok(Updated::Refused(refusal)),
            Err(error) => Err(error),
        }
    }

    /// For a restored worktree whose files hold a merge that was not concluded: tells git of that merge again.
    pub fn reopen_merge(&self, upstream: &str) -> GitResult<()> {
        if is_ancestor(&self.path, upstream, "HEAD") {
            return Ok(());
        }
        self.change_to_the_end(&self.path, |git| {
            git.args([
                "merge",
                "--quiet",
                "--no-ff",
                "--no-commit",
                "--strategy=ours",
                "--end-of-options",
                upstream,
            ])
        })
    }
}
