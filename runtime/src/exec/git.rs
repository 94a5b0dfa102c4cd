//! The one way that kittyc calls git. It is the user's own `git`, with their settings.

use std::path::Path;
use std::process::{Command, Stdio};

/// What git prints when it succeeds, or else why it failed.
pub fn run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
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
