//! All that kittyc asks of git. It runs the user's own `git`, with their settings.
//!
//! Where a repository is and which branch it is on are needed by every command and every write, and
//! starting git takes longer than most of those. So these two are read from git's own files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kittyc_compiler::normalize;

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

    fn at(checkout: &Path) -> Option<Repository> {
        let mut git_dir = checkout.join(".git");
        let mut common_dir = git_dir.clone();
        if !git_dir.is_dir() {
            // In a linked worktree or a submodule, `.git` is a file that names the directory.
            let link = fs::read_to_string(&git_dir).ok()?;
            git_dir = normalize(&checkout.join(link.strip_prefix("gitdir:")?.trim()));
            let to_common = fs::read_to_string(git_dir.join("commondir")).unwrap_or_default();
            common_dir = normalize(&git_dir.join(to_common.trim()));
        }
        Some(Repository {
            checkout: checkout.to_owned(),
            git_dir,
            common_dir,
        })
    }

    /// False for the empty `.git` that some sandboxes leave behind, in which git itself does nothing.
    pub fn is_initialized(&self) -> bool {
        self.git_dir.join("HEAD").exists()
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
        let head = fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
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

/// What git prints when it succeeds, or else why it failed.
fn run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut git = Command::new("git");
    git.args(arguments).current_dir(folder).stdin(Stdio::null());
    // Inside a git hook these name the hook's repository, which may not be this folder's.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(variable);
    }
    let output = git
        .output()
        .map_err(|error| format!("cannot run git: {error}"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

/// The commit at the tip of a local branch, if there is such a branch.
pub fn branch_head(folder: &Path, branch: &str) -> Option<String> {
    run(
        folder,
        &[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("refs/heads/{branch}"),
        ],
    )
    .ok()
}

/// Commits one file and leaves everything else, staged or not, as it is. Hooks are skipped, since
/// they are there to judge people's changes, and this is bookkeeping.
pub fn commit_file(file: &Path, message: &str) -> Result<(), String> {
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
