//! The write-ahead copy of a run's log.
//!
//! The log is a tracked file, so `git reset`, `stash`, `checkout` and `clean` can erase its rows. Each row
//! therefore goes first into a copy under the git directory, which they leave alone. There is a copy for each
//! run, named by its id, so that a branch with another run in the same folder never gets this one's rows.

use std::borrow::Cow;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::folder::{MISSIONS, MissionFolder};
use super::row;
use crate::error::OrFail;
use crate::exec::git::Repository;
use crate::{Project, Result, encoding, files};

/// Beside a copy, the branch on which its run was last written.
const BRANCH_EXTENSION: &str = "branch";

/// The copies of the runs that one mission's folder has had.
pub struct Copies {
    repository: Repository,
    folder: PathBuf,
}

/// How a copy stands to the tracked log.
pub enum Comparison {
    /// The two are the same, byte for byte.
    Same,
    /// They differ. These lines, which may be none, are only in the copy.
    Differs { erased: Vec<u8> },
}

/// Where the copies of a project's missions are: under the git directory, at the same path as in the checkout.
fn all_copies(project: &Project) -> Option<PathBuf> {
    let repository = project.repository()?;
    if !repository.is_initialized() {
        return None;
    }
    let from_top = project
        .real_home()
        .strip_prefix(&repository.checkout)
        .ok()?;
    Some(
        repository
            .common_dir
            .join("kittyc")
            .join(from_top)
            .join(MISSIONS),
    )
}

impl Copies {
    /// None outside git, where nothing erases a log behind the user's back.
    pub fn of(project: &Project, folder: &MissionFolder) -> Option<Copies> {
        let repository = if folder.is_in_linked_worktree(project) {
            Repository::find(&files::real_path(&folder.path))?
        } else {
            project.repository()?.clone()
        };
        Some(Copies {
            repository,
            folder: all_copies(project)?.join(&folder.slug),
        })
    }

    pub fn exist(&self) -> bool {
        self.folder.is_dir()
    }

    pub fn path(&self, run_id: &str) -> PathBuf {
        self.folder.join(encoding::safe_name(run_id) + ".jsonl")
    }

    /// None if the run has no copy.
    pub fn length(&self, run_id: &str) -> Option<u64> {
        fs::metadata(self.path(run_id)).ok().map(|file| file.len())
    }

    pub fn compare(&self, run_id: &str, tracked: &[u8]) -> Result<Comparison> {
        let path = self.path(run_id);
        let copy = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Comparison::Differs { erased: vec![] });
            }
            read => read.or_fail("read", &path)?,
        };
        if copy == tracked {
            return Ok(Comparison::Same);
        }
        let mut erased = Vec::new();
        if !tracked.starts_with(&copy) {
            let mut known: FxHashSet<_> = lines(tracked).filter_map(identity).collect();
            for line in lines(&copy) {
                // A line that is no whole row was cut short by a crash, before anything was done about it.
                if line.ends_with(b"\n") && identity(line).is_some_and(|id| known.insert(id)) {
                    erased.extend_from_slice(line);
                }
            }
        }
        Ok(Comparison::Differs { erased })
    }

    /// The branch that is checked out. A detached HEAD counts as one branch, wherever it points.
    pub fn branch(&self) -> String {
        self.repository
            .branch()
            .unwrap_or_else(|| "HEAD".to_owned())
    }

    pub fn note_branch(&self, run_id: &str, branch: &str) -> Result<()> {
        files::write_scratch(&self.path(run_id).with_extension(BRANCH_EXTENSION), branch)
    }

    /// The run that was last written on this branch, if git has taken every trace of it from the folder.
    ///
    /// A run that some branch has committed is not lost: either it is on that branch, or it was deleted on purpose.
    pub fn lost_run(&self, log: &Path) -> Option<String> {
        let paths = fs::read_dir(&self.folder)
            .ok()?
            .flatten()
            .map(|entry| entry.path());
        let branch = self.branch();
        let is_on_this_branch = |path: &PathBuf| {
            path.extension() == Some(BRANCH_EXTENSION.as_ref())
                && fs::read_to_string(path).is_ok_and(|noted| noted == branch)
        };
        // A run's id starts with its time.
        let latest = paths.filter(is_on_this_branch).max()?;
        let run_id = latest.file_stem()?.to_str()?;
        if self.repository.has_ever_committed(run_id, log) {
            return None;
        }
        Some(run_id.to_owned())
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// What makes a row the same row after another tool has rewritten the file: its id, or else its text.
fn identity(line: &[u8]) -> Option<Cow<'_, str>> {
    let content = row::content_of(line);
    let id = row::parse(content).ok()?.event_id.text();
    id.or_else(|| Some(String::from_utf8_lossy(content)))
}

/// The id of a run that only its copy still knows to have been in this folder.
pub fn lost_run(project: &Project, folder: &MissionFolder) -> Option<String> {
    Copies::of(project, folder)?.lost_run(&folder.log())
}

/// The slug of the mission whose run was written last, be its folder still there or not.
pub fn last_written_folder(project: &Project) -> Option<String> {
    let copies = walkdir::WalkDir::new(all_copies(project)?)
        .min_depth(2)
        .max_depth(2);
    let latest = copies
        .into_iter()
        .flatten()
        .max_by_key(|copy| copy.metadata().ok()?.modified().ok())?;
    Some(latest.path().parent()?.file_name()?.to_str()?.to_owned())
}
