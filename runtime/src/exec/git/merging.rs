//! Builds a merged result inside a worktree. Nothing here touches the user's checkout or branch.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::command::git;
use super::worktree::{Marker, Worktree};
use super::{GitError, GitResult, is_ancestor, submodules, untracked_paths};
use crate::files;

/// The last line of a conflict in a merge that kittyc has begun, which names a commit by its whole id.
const OWN_MARKER: &str = "^>>>>>>> [0-9a-f]{40}";
/// An empty note, which is written whenever the run's branch has been merged into the worktree.
const UPDATED_FILE: &str = "updated";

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

    pub fn has_conflict_markers(&self, path: &Path) -> bool {
        let Ok(file) = files::open(&self.path.join(path)) else {
            return false;
        };
        let mut lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
    }

    /// Whether a file is there, and has not been written since the run's branch was last merged in.
    fn is_untouched_since_update(&self, path: &Path) -> bool {
        let written_at = |file: PathBuf| file.symlink_metadata().and_then(|found| found.modified());
        match (
            written_at(self.path.join(path)),
            written_at(self.notes.join(UPDATED_FILE)),
        ) {
            (Ok(file), Ok(update)) => file <= update,
            _ => false,
        }
    }

    /// The files that still hold the markers of a conflict, even if a step has committed them. A conflict over a
    /// binary or deleted file has no markers, and is unresolved until someone writes, deletes or stages the file.
    pub fn unresolved_conflicts(&self) -> GitResult<Vec<PathBuf>> {
        let search = git(&self.path).args([
            "diff-index",
            "-z",
            "--name-only",
            "-G",
            OWN_MARKER,
            &self.upstream()?,
        ]);
        let mut unresolved = search.paths()?;
        unresolved.retain(|path| self.has_conflict_markers(path));
        for path in self.unmerged_paths()? {
            if self.has_conflict_markers(&path) || self.is_untouched_since_update(&path) {
                unresolved.push(path);
            }
        }
        unresolved.sort();
        unresolved.dedup();
        Ok(unresolved)
    }

    /// A repository in it whose work a merge would not carry along.
    pub fn nested_repository_with_work(&self) -> GitResult<Option<PathBuf>> {
        submodules::with_own_work(&self.users.checkout, &self.path)
    }

    /// Stages all that is not committed. A path that is left out stays as the run's branch has it, even if a step has
    /// committed it. Returns the paths in which the staged work differs from that branch.
    pub fn stage(&self, is_left_out: impl Fn(&Path) -> bool) -> GitResult<Vec<PathBuf>> {
        let upstream = self.upstream()?;
        let mut new_files = untracked_paths(&self.path)?;
        new_files.retain(|path| !is_left_out(path));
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
        let staged = git(&self.path)
            .args([
                "diff-index",
                "--cached",
                "-z",
                "--name-only",
                "--no-renames",
                &upstream,
            ])
            .paths()?;
        let (left_out, work): (Vec<_>, Vec<_>) =
            staged.into_iter().partition(|path| is_left_out(path));
        if !left_out.is_empty() {
            self.unstage(left_out, &upstream)?;
        }
        self.drop_commits_with_other_paths(&work, &upstream)?;
        Ok(work)
    }

    /// A file that `upstream` has is also put back on disk, where it would be in the way of the merge.
    fn unstage(&self, paths: Vec<PathBuf>, upstream: &str) -> GitResult<()> {
        git(&self.path)
            .args([
                "--literal-pathspecs",
                "reset",
                "--quiet",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
                upstream,
            ])
            .input(&paths)
            .bytes()?;
        let mut tracked = git(&self.path)
            .args(["diff-files", "-z", "--name-only"])
            .paths()?;
        tracked.retain(|path| paths.contains(path));
        git(&self.path)
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .input(tracked)
            .bytes()?;
        Ok(())
    }

    /// A step's own commits may hold a file that was refused or left out since. They then give way to one new commit,
    /// so that the file does not reach the history of the run's branch.
    fn drop_commits_with_other_paths(&self, work: &[PathBuf], upstream: &str) -> GitResult<()> {
        let committed = git(&self.path)
            .args([
                "log",
                "-z",
                "--format=",
                "--name-only",
                "--no-renames",
                "--no-show-signature",
            ])
            .args([&format!("{upstream}..HEAD"), "--"])
            .paths()?;
        let work = HashSet::<&PathBuf>::from_iter(work);
        if committed.iter().all(|path| work.contains(path)) {
            return Ok(());
        }
        self.change_to_the_end(&self.path, |git| git.args(["update-ref", "HEAD", upstream]))?;
        self.change_to_the_end(&self.path, |git| git.args(["merge", "--quit"]))
    }

    /// Whether something is staged, or a merge waits to be concluded.
    pub fn has_anything_to_commit(&self) -> bool {
        let comparison = git(&self.path).args(["diff-index", "--cached", "--quiet", "HEAD"]);
        comparison.bytes().is_err() || self.is_merging()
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
        let conflicts = self.unmerged_paths();
        let noted = files::write_scratch(&self.notes.join(UPDATED_FILE), "");
        let checked_out = submodules::check_out(&self.users.checkout, &self.path);
        // An error pauses the run, and the marker would then undo what a person puts right.
        self.unmark(Marker::Updating)?;
        noted?;
        checked_out?;
        let conflicts = conflicts?;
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
