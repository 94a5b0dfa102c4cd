//! All that kittyc asks of git. It runs the user's own `git`, with their settings.
//!
//! Where a repository is and which branch it is on are needed by every command and every write, and
//! starting git takes longer than most of those. So these two are read from git's own files.

mod command;
pub mod landing;
pub mod leftovers;
pub mod merging;
pub mod snapshots;
mod submodules;
pub mod worktree;

use std::path::{Path, PathBuf};

use kittyc_compiler::normalize;

pub use self::command::{GitError, GitResult};
use self::command::{fields, git, path_of};
use crate::files;

#[derive(Clone)]
pub struct Repository {
    /// The top folder of the working tree.
    pub checkout: PathBuf,
    /// The git directory of this working tree.
    git_dir: PathBuf,
    /// The git directory that all its working trees share.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The innermost repository that holds a folder.
    pub fn find(folder: &Path) -> Option<Repository> {
        folder.ancestors().find_map(Repository::at)
    }

    /// The repository whose working tree starts at this very folder. Some agents leave an empty `.git` behind,
    /// and like git itself this passes over one.
    pub fn at(checkout: &Path) -> Option<Repository> {
        let mut git_dir = checkout.join(".git");
        let mut common_dir = git_dir.clone();
        if !git_dir.is_dir() {
            // In a linked worktree or a submodule, `.git` is a file that names the directory.
            let link = files::read_text(&git_dir).ok()?;
            git_dir = normalize(&checkout.join(link.strip_prefix("gitdir:")?.trim()));
            let to_common = files::read_text(&git_dir.join("commondir")).unwrap_or_default();
            common_dir = normalize(&git_dir.join(to_common.trim()));
        }
        if !git_dir.join("HEAD").exists() {
            return None;
        }
        Some(Repository {
            checkout: checkout.to_owned(),
            git_dir,
            common_dir,
        })
    }

    /// Where a folder of a linked worktree is in the main checkout. None in any other working tree.
    pub fn in_main_checkout(&self, folder: &Path) -> Option<PathBuf> {
        if self.git_dir == self.common_dir {
            return None;
        }
        let from_top = folder.strip_prefix(&self.checkout).ok()?;
        Some(normalize(&self.common_dir.parent()?.join(from_top)))
    }

    /// None if HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        let head = files::read_text(&self.git_dir.join("HEAD")).ok()?;
        match head.trim().strip_prefix("ref: refs/heads/")? {
            // With the reftable format, the file holds only this placeholder.
            ".invalid" => run(
                &self.checkout,
                &["symbolic-ref", "--quiet", "--short", "HEAD"],
            )
            .ok(),
            branch => Some(branch.to_owned()),
        }
    }

    /// Whether a file has had this text in any commit of a local or remote branch.
    pub fn has_ever_committed(&self, text: &str, file: &Path) -> bool {
        self.has_had(text, file, &["--branches", "--remotes"])
    }

    /// Whether a stash holds the file with this text, tracked or not.
    pub fn has_stashed(&self, text: &str, file: &Path) -> bool {
        let listed = run(&self.checkout, &["stash", "list", "--format=%H"]).unwrap_or_default();
        let stashes: Vec<&str> = listed.lines().collect();
        !stashes.is_empty() && self.has_had(text, file, &stashes)
    }

    fn has_had(&self, text: &str, file: &Path, revisions: &[&str]) -> bool {
        let file = files::real_path(file);
        let file = file.to_string_lossy();
        let search = format!("-S{text}");
        let mut arguments = vec![
            "--literal-pathspecs",
            "log",
            "--full-history",
            "--max-count=1",
            "--format=%H",
            &search,
        ];
        arguments.extend(revisions);
        arguments.extend(["--", &file]);
        run(&self.checkout, &arguments).is_ok_and(|commit| !commit.is_empty())
    }
}

fn run(folder: &Path, arguments: &[&str]) -> GitResult<String> {
    git(folder).args(arguments).text()
}

/// The full id of an object, if the repository has it.
pub fn resolve(folder: &Path, name: &str) -> Option<String> {
    run(
        folder,
        &[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{name}^{{object}}"),
        ],
    )
    .ok()
}

/// A commit counts as its own ancestor.
pub fn is_ancestor(folder: &Path, earlier: &str, later: &str) -> bool {
    run(
        folder,
        &[
            "merge-base",
            "--is-ancestor",
            "--end-of-options",
            earlier,
            later,
        ],
    )
    .is_ok()
}

/// Whether git knows whom to name in a commit.
pub fn has_identity(folder: &Path) -> bool {
    ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
        .iter()
        .all(|role| run(folder, &["var", role]).is_ok())
}

pub fn remote_address(folder: &Path, remote: &str) -> Option<String> {
    run(folder, &["remote", "get-url", remote]).ok()
}

/// Whether git's configuration has a key that matches this regular expression.
pub fn has_setting(folder: &Path, pattern: &str) -> bool {
    run(folder, &["config", "--get-regexp", pattern]).is_ok()
}

pub fn is_ignored(folder: &Path) -> bool {
    run(folder, &["check-ignore", "--quiet", "."]).is_ok()
}

/// The files that differ from HEAD, staged or not, and those that git does not know. They are named from the top.
pub fn uncommitted_paths(checkout: &Path) -> GitResult<Vec<PathBuf>> {
    let status = git(checkout)
        .args([
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
        ])
        .bytes()?;
    // Each entry starts with two letters and a space.
    Ok(fields(&status)
        .filter_map(|entry| entry.get(3..))
        .map(path_of)
        .collect())
}

/// The files that git neither tracks nor ignores. A repository among them is one path.
fn untracked_paths(checkout: &Path) -> GitResult<Vec<PathBuf>> {
    git(checkout)
        .args(["ls-files", "-z", "--others", "--exclude-standard"])
        .paths()
}

/// The files below a folder that git does not ignore and that match one of these globs. They are named from that folder.
pub fn paths_matching(folder: &Path, globs: &[String]) -> GitResult<Vec<PathBuf>> {
    git(folder)
        .args([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
            "--",
        ])
        .args(globs.iter().map(|glob| format!(":(glob){glob}")))
        .paths()
}

/// The paths that differ between two commits.
pub fn paths_between(checkout: &Path, from: &str, to: &str) -> GitResult<Vec<PathBuf>> {
    git(checkout)
        .args([
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--end-of-options",
            from,
            to,
        ])
        .paths()
}

/// The commit at the tip of a local branch, if there is such a branch.
pub fn branch_head(folder: &Path, branch: &str) -> Option<String> {
    resolve(folder, &format!("refs/heads/{branch}"))
}

/// Commits one file and leaves everything else, staged or not, as it is. Hooks are skipped, since
/// they are there to judge people's changes, and this is bookkeeping.
pub fn commit_file(file: &Path, message: &str) -> GitResult<()> {
    let folder = file.parent().unwrap_or(file);
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    run(folder, &["add", "--", &name])?;
    run(
        folder,
        &[
            "commit",
            "--quiet",
            "--no-verify",
            "--message",
            message,
            "--only",
            "--",
            &name,
        ],
    )?;
    Ok(())
}
