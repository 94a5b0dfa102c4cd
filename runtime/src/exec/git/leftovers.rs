//! What a set-up or a check has written in a worktree. No rule has judged it, so it is not committed.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::worktree::Worktree;
use super::{GitResult, uncommitted_paths, untracked_paths};
use crate::files;

const FILE: &str = "leftovers.json";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LeftBy {
    Setup,
    Check,
}

#[derive(Serialize, Deserialize)]
struct Leftover {
    by: LeftBy,
    /// Of the file as it was left. Once someone changes it, it is their work.
    hash: String,
}

/// By their paths from the top of the worktree.
#[derive(Default, Serialize, Deserialize)]
pub struct Leftovers(BTreeMap<String, Leftover>);

impl Leftovers {
    /// None if the file is no leftover.
    pub fn left_by(&self, path: &Path) -> Option<LeftBy> {
        Some(self.0.get(path.to_string_lossy().as_ref())?.by)
    }
}

impl Worktree<'_> {
    /// Runs a set-up or a check, and takes note of the files that it adds, changes or deletes.
    pub fn noting_leftovers<T>(&self, by: LeftBy, run: impl FnOnce() -> T) -> T {
        let earlier = self.leftovers();
        let uncommitted = uncommitted_paths(&self.path);
        let result = run();
        // If this fails the files are committed, which loses nothing.
        let _ = uncommitted.and_then(|uncommitted| self.note(by, earlier, uncommitted));
        result
    }

    fn note(
        &self,
        by: LeftBy,
        mut leftovers: Leftovers,
        uncommitted_before: Vec<PathBuf>,
    ) -> GitResult<()> {
        let uncommitted_before = HashSet::<PathBuf>::from_iter(uncommitted_before);
        for path in uncommitted_paths(&self.path)? {
            let by = match leftovers.left_by(&path) {
                Some(earlier) => earlier,
                None if uncommitted_before.contains(&path) => continue,
                None => by,
            };
            let name = path.to_string_lossy().into_owned();
            let hash = self.hash_of(&name);
            leftovers.0.insert(name, Leftover { by, hash });
        }
        if leftovers.0.is_empty() {
            return Ok(());
        }
        let json = serde_json::json!(leftovers).to_string();
        Ok(files::write_atomically(&self.notes.join(FILE), json)?)
    }

    /// Those that are still as they were left.
    pub fn leftovers(&self) -> Leftovers {
        let noted = files::read(&self.notes.join(FILE)).unwrap_or_default();
        let mut leftovers: Leftovers = serde_json::from_slice(&noted).unwrap_or_default();
        leftovers
            .0
            .retain(|name, leftover| leftover.hash == self.hash_of(name));
        leftovers
    }

    /// Deletes the new files that a check has left, so that no later check passes because of one.
    pub fn delete_leftovers_of_checks(&self, is_kept: impl Fn(&Path) -> bool) -> GitResult<()> {
        let leftovers = self.leftovers();
        if leftovers.0.is_empty() {
            return Ok(());
        }
        for path in untracked_paths(&self.path)? {
            if leftovers.left_by(&path) == Some(LeftBy::Check) && !is_kept(&path) {
                // It fails for a repository, which git lists as one path.
                let _ = fs::remove_file(self.path.join(path));
            }
        }
        Ok(())
    }

    /// It is empty for anything but a file.
    fn hash_of(&self, name: &str) -> String {
        let file = self.path.join(name);
        if !file.is_file() {
            return String::new();
        }
        files::hash(&file).unwrap_or_default()
    }
}
