//! The write-ahead copy of a run's log.
//!
//! The log is a tracked file, so `git reset`, `stash`, `checkout` and `clean` can erase its rows. Each row
//! therefore goes first into a copy under the git directory, which they leave alone. There is a copy for each
//! run, named by its id, so that a branch with another run in the same folder never gets this one's rows.

use std::borrow::Cow;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kittyc_compiler::Files;
use kittyc_engine::event::Event;
use rustc_hash::FxHashSet;

use super::folder::{MISSIONS, MissionFolder};
use super::{Chain, row};
use crate::error::OrFail;
use crate::exec::git::Repository;
use crate::{Disk, Project, Result, encoding, files};

/// Beside a copy, the branch on which its run was last written.
const BRANCH_EXTENSION: &str = "branch";

/// The copies of the runs that one mission's folder has had.
pub struct Copies {
    repository: Repository,
    folder: PathBuf,
}

/// Which runs to look for among the copies, when git has left no trace of one in a folder.
#[derive(Clone, Copy, PartialEq)]
pub enum LostRuns {
    None,
    Unfinished,
    /// Deleting a completed run is ordinary tidying, so only `run` and `resume` look for one.
    All,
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
        let copy = match files::read_unlimited(&path) {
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

    /// Whether the run's copy has an event.
    pub fn has_event(&self, run_id: &str, event_id: &str) -> bool {
        self.chain(run_id).is_some_and(|chain| chain.has(event_id))
    }

    fn chain(&self, run_id: &str) -> Option<Chain> {
        let mut chain = Chain::default();
        row::scan_file(&self.path(run_id), |row| chain.read(row)).ok()?;
        chain.put_in_order();
        Some(chain)
    }

    /// The folder's latest run, if git has taken every trace of it from there.
    pub fn lost_run(&self, folder: &MissionFolder, wanted: LostRuns) -> Option<String> {
        if wanted == LostRuns::None {
            return None;
        }
        let run_id = self.latest_run()?;
        let chain = self.chain(&run_id)?;
        if wanted == LostRuns::Unfinished && chain.is_completed_or_canceled() {
            return None;
        }
        // Another tool may have made a new mission in the folder since.
        if let Some(Event::MissionRunStarted(started)) =
            chain.in_order().next().map(|first| &first.event)
            && folder
                .meta_text("mission_id")
                .is_some_and(|id| id != started.mission_id)
        {
            return None;
        }
        if self.belongs_elsewhere(&run_id, &folder.log()) {
            return None;
        }
        Some(run_id)
    }

    /// A run that went on on this branch comes before any other.
    fn latest_run(&self) -> Option<String> {
        let mut run_ids = Vec::new();
        for entry in fs::read_dir(&self.folder).ok()?.flatten() {
            if let Some(run_id) = entry.file_name().to_string_lossy().strip_suffix(".jsonl") {
                run_ids.push(run_id.to_owned());
            }
        }
        // A run's id starts with its time.
        run_ids
            .into_iter()
            .max_by_key(|run_id| (self.went_on_here(run_id), run_id.clone()))
    }

    fn went_on_here(&self, run_id: &str) -> bool {
        let noted = files::read_text(&self.path(run_id).with_extension(BRANCH_EXTENSION));
        noted.is_ok_and(|branch| branch == self.branch())
    }

    /// A run that a branch has committed is either on that branch, or was deleted on purpose. One that was
    /// stashed on another branch waits there for its user.
    fn belongs_elsewhere(&self, run_id: &str, log: &Path) -> bool {
        self.repository.has_ever_committed(run_id, log)
            || (!self.went_on_here(run_id) && self.repository.has_stashed(run_id, log))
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

pub fn has_copies(project: &Project, folder: &MissionFolder) -> bool {
    Copies::of(project, folder).is_some_and(|copies| copies.exist())
}

/// The missions whose whole folder git has removed, with a run that only its copy still knows.
pub fn lost_folders(project: &Project, wanted: LostRuns) -> Vec<MissionFolder> {
    let slugs = all_copies(project).and_then(|copies| Disk.list(&copies).ok());
    let mut lost = Vec::new();
    for (slug, _) in slugs.unwrap_or_default() {
        let folder = MissionFolder::at(project, slug);
        if !folder.path.exists()
            && let Some(copies) = Copies::of(project, &folder)
            && copies.lost_run(&folder, wanted).is_some()
        {
            lost.push(folder);
        }
    }
    lost
}
