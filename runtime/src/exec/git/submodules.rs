//! Submodules in a worktree. Each is cloned from the user's checkout, so no network is needed.

use std::path::{Path, PathBuf};

use super::command::{fields, git, path_of};
use super::{GitResult, Repository, resolve, uncommitted_paths, untracked_paths};

/// Each repository that the index has in it, with the commit that it should be at.
fn listed(checkout: &Path) -> GitResult<Vec<(PathBuf, String)>> {
    let index = git(checkout).args(["ls-files", "-z", "--stage"]).bytes()?;
    let submodule = |entry: &[u8]| {
        let rest = entry.strip_prefix(b"160000 ")?;
        let commit = rest.split(|byte| *byte == b' ').next()?;
        let path = rest.splitn(2, |byte| *byte == b'\t').nth(1)?;
        Some((path_of(path), String::from_utf8_lossy(commit).into_owned()))
    };
    Ok(fields(&index).filter_map(submodule).collect())
}

/// Gives a worktree the submodules that the user's checkout has, each at the commit that the worktree names.
pub fn check_out(users: &Path, worktree: &Path) -> GitResult<()> {
    if !worktree.join(".gitmodules").exists() {
        return Ok(());
    }
    for (path, commit) in listed(worktree)? {
        let (original, copy) = (users.join(&path), worktree.join(&path));
        if Repository::at(&original).is_none() || resolve(&original, &commit).is_none() {
            continue;
        }
        if Repository::at(&copy).is_none() {
            git(worktree)
                .args(["clone", "--quiet", "--shared", "--no-checkout", "--"])
                .args([&original, &copy])
                .bytes()?;
        }
        git(&copy)
            .args(["checkout", "--quiet", "--detach", &commit])
            .bytes()?;
        check_out(&original, &copy)?;
    }
    Ok(())
}

/// A repository in the worktree with work that would be lost with it: changes that are not committed, or a commit
/// that the user's copy of it lacks.
pub fn with_own_work(users: &Path, worktree: &Path) -> GitResult<Option<PathBuf>> {
    let untracked = untracked_paths(worktree)?;
    let tracked = listed(worktree)?.into_iter().map(|(path, _)| path);
    for path in tracked.chain(untracked) {
        let (original, copy) = (users.join(&path), worktree.join(&path));
        if copy.is_symlink() || Repository::at(&copy).is_none() {
            continue;
        }
        let head = resolve(&copy, "HEAD");
        let is_known = Repository::at(&original).is_some()
            && head.is_some_and(|head| resolve(&original, &head).is_some());
        if !is_known || !uncommitted_paths(&copy)?.is_empty() {
            return Ok(Some(path));
        }
    }
    Ok(None)
}
