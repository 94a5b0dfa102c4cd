//! Finds what runs that have ended have left under `.kittify/runtime/`, and removes it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kittyc_engine::event::Event;
use kittyc_engine::{Run, Workspace};
use serde::Serialize;

use super::select::all_missions;
use crate::error::{OrFail, checked};
use crate::exec::git::{self, GitError};
use crate::exec::supervisor;
use crate::store::Journal;
use crate::store::attempt_files::AttemptFolders;
use crate::workspaces::{Place, Workspaces};
use crate::{Context, MissionFolder, Project, Result, Silent, clock, history};

/// A folder whose run is in no log here may belong to another branch, so it is given this long.
const UNKNOWN_RUNS_STAY: Duration = Duration::from_secs(30 * 24 * 3600);

/// Which of the runs that have ended keep their files.
#[derive(Clone, Copy)]
pub enum Retention {
    Latest(usize),
    NewerThan(Duration),
}

impl Retention {
    pub const DEFAULT_LATEST: usize = 10;
}

#[derive(Clone, Copy, PartialEq)]
pub enum PruneMode {
    Preview,
    Apply,
}

#[derive(Default, Serialize)]
pub struct Pruning {
    pub removable: Vec<Removable>,
    /// The worktrees of ended runs that hold work which is not merged.
    pub kept_worktrees: Vec<KeptWorktree>,
    /// The ended runs whose files `Retention` keeps.
    pub recent_runs: usize,
}

#[derive(Serialize)]
pub struct Removable {
    pub kind: RemovableKind,
    /// None if no log here names its run.
    pub mission_slug: Option<String>,
    pub path: PathBuf,
    pub files: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RemovableKind {
    /// The prompts, output and diffs of a run's attempts.
    Attempts,
    /// The output of a worktree's set-up and checks.
    WorktreeOutput,
    /// The output of one run of the review gate.
    GateOutput,
    Worktree,
}

#[derive(Serialize)]
pub struct KeptWorktree {
    pub mission_slug: String,
    pub path: PathBuf,
    pub branch: String,
    /// A whole clause.
    pub reason: String,
}

struct KnownRun {
    folder: MissionFolder,
    run: Run,
    started_at: Timestamp,
    /// None while it is unfinished, or a kittyc still has it open.
    ended_at: Option<Timestamp>,
    /// All that it has ever had, merged or not.
    workspaces: Vec<Workspace>,
}

#[derive(PartialEq)]
enum Worktrees {
    AllGone,
    SomeKept,
}

struct Pruner<'p> {
    project: &'p Project,
    mode: PruneMode,
    found: Pruning,
}

pub fn prune(project: &Project, retention: Retention, mode: PruneMode) -> Result<Pruning> {
    let mut pruner = Pruner {
        project,
        mode,
        found: Pruning::default(),
    };
    let folders = all_missions(project);
    let mut runs: Vec<KnownRun> = folders
        .iter()
        .filter_map(|folder| KnownRun::read(project, folder))
        .collect();
    runs.sort_by_key(|known| std::cmp::Reverse(known.ended_at));

    let least_age = match retention {
        Retention::Latest(_) => Duration::ZERO,
        Retention::NewerThan(age) => age,
    };
    // The gate's folders name no run, so only those go that are older than every run which keeps its files.
    let mut gate_cutoff = clock::now()
        .saturating_sub(least_age)
        .unwrap_or(Timestamp::MIN);
    for (newer_runs, known) in runs.iter().enumerate() {
        let is_recent = |ended_at| match retention {
            Retention::Latest(count) => newer_runs < count,
            Retention::NewerThan(age) => !is_older(ended_at, age),
        };
        let keeps_files = match known.ended_at {
            None => true,
            Some(ended_at) if is_recent(ended_at) => {
                pruner.found.recent_runs += 1;
                true
            }
            Some(_) => pruner.prune_worktrees(known)? == Worktrees::SomeKept,
        };
        if keeps_files {
            gate_cutoff = gate_cutoff.min(known.started_at);
        } else {
            pruner.prune_files_of(known)?;
        }
    }
    pruner.prune_gate_output(gate_cutoff)?;
    pruner.prune_unknown_runs(&folders, least_age.max(UNKNOWN_RUNS_STAY))?;
    Ok(pruner.found)
}

/// Whether so many runs have left files that `prune` is worth a mention. It reads no log.
pub fn has_much_to_prune(project: &Project) -> bool {
    run_folders(project).count() > 3 * Retention::DEFAULT_LATEST
}

fn is_older(time: Timestamp, age: Duration) -> bool {
    Duration::try_from(clock::now().duration_since(time)).is_ok_and(|actual| actual >= age)
}

fn folders_in(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| entry.path())
}

/// A run's folder has its id for a name, which is 32 hexadecimal digits.
fn run_folders(project: &Project) -> impl Iterator<Item = PathBuf> {
    folders_in(&project.scratch()).filter(|folder| {
        let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
        name.len() == 32 && name.iter().all(u8::is_ascii_hexdigit)
    })
}

fn modified_at(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

impl KnownRun {
    /// None if there is no run, or its log cannot be read.
    fn read(project: &Project, folder: &MissionFolder) -> Option<KnownRun> {
        let journal = Journal::open(project, folder).ok()?;
        let run = history::run_in(&journal).ok()??;
        let is_over = run.ending.is_some() && !folder.is_driven(project);
        let target = run
            .isolation
            .as_ref()
            .and_then(|isolation| isolation.branch.clone());
        let mut workspaces: Vec<Workspace> = Vec::new();
        for recorded in journal.chain().in_order() {
            if let Event::WorkspaceOpened(opened) = &recorded.event
                && workspaces
                    .iter()
                    .all(|earlier| earlier.opened.name != opened.name)
            {
                workspaces.push(Workspace {
                    opened: Arc::clone(opened),
                    target: target.clone(),
                    ready: None,
                    latest: None,
                    workers: [].into(),
                });
            }
        }
        Some(KnownRun {
            folder: folder.clone(),
            started_at: journal.chain().in_order().next()?.at,
            ended_at: is_over.then_some(journal.chain().head()?.at),
            run,
            workspaces,
        })
    }
}

impl Pruner<'_> {
    fn prune_worktrees(&mut self, known: &KnownRun) -> Result<Worktrees> {
        let project = self.project;
        // The branch of one that was never merged may outlast its folder.
        let has_branch = |workspace: &Workspace| {
            known.run.workspaces.contains_key(&workspace.opened.step_id)
                && git::branch_head(&project.root, &workspace.opened.branch()).is_some()
        };
        let is_there = |workspace: &&Workspace| {
            project.worktree_path(&workspace.opened).exists() || has_branch(workspace)
        };
        let present: Vec<&Workspace> = known.workspaces.iter().filter(is_there).collect();
        if present.is_empty() {
            return Ok(Worktrees::AllGone);
        }
        let policy = checked(known.run.source.compile(&project.root))?.policy;
        let context = Context::new(project, &Silent, policy, Arc::default());
        let workspaces = Workspaces::new(&known.run.id);
        let mut outcome = Worktrees::AllGone;
        for workspace in present {
            let place = workspaces.place(&context, &known.folder, workspace);
            if let Err(GitError(reason)) =
                place.and_then(|place| self.prune_worktree(known, &place))
            {
                outcome = Worktrees::SomeKept;
                self.found.kept_worktrees.push(KeptWorktree {
                    mission_slug: known.folder.slug.clone(),
                    path: project.worktree_path(&workspace.opened),
                    branch: workspace.opened.branch(),
                    reason,
                });
            }
        }
        Ok(outcome)
    }

    /// The error says why it stays.
    fn prune_worktree(&mut self, known: &KnownRun, place: &Place) -> Result<(), GitError> {
        let merged_into = place.check_all_merged()?;
        let worktree =
            Removable::measure(RemovableKind::Worktree, Some(known), &place.worktree.path);
        if self.mode == PruneMode::Apply {
            place.worktree.remove(&merged_into)?;
        }
        self.found.removable.push(worktree);
        Ok(())
    }

    fn prune_files_of(&mut self, known: &KnownRun) -> Result<()> {
        let attempts = AttemptFolders::of(self.project, &known.run.id).run_folder;
        self.prune_folder(RemovableKind::Attempts, Some(known), &attempts)?;
        for workspace in &known.workspaces {
            let output = self.project.worktree_output(&workspace.opened);
            self.prune_folder(RemovableKind::WorktreeOutput, Some(known), &output)?;
        }
        if self.mode == PruneMode::Apply {
            Workspaces::new(&known.run.id).drop_snapshots(self.project);
        }
        Ok(())
    }

    fn prune_gate_output(&mut self, before: Timestamp) -> Result<()> {
        for folder in folders_in(&self.project.gate_output()) {
            if modified_at(&folder).is_some_and(|time| time < before)
                && !supervisor::is_alive(&folder)
            {
                self.prune_folder(RemovableKind::GateOutput, None, &folder)?;
            }
        }
        Ok(())
    }

    fn prune_unknown_runs(
        &mut self,
        missions: &[MissionFolder],
        least_age: Duration,
    ) -> Result<()> {
        let run_ids = missions
            .iter()
            .filter_map(|folder| folder.meta_text("run_id"));
        let known: HashSet<PathBuf> = run_ids
            .map(|id| AttemptFolders::of(self.project, &id).run_folder)
            .collect();
        for folder in run_folders(self.project) {
            if !known.contains(&folder)
                && modified_at(&folder).is_some_and(|time| is_older(time, least_age))
            {
                self.prune_folder(RemovableKind::Attempts, None, &folder)?;
            }
        }
        Ok(())
    }

    fn prune_folder(
        &mut self,
        kind: RemovableKind,
        owner: Option<&KnownRun>,
        folder: &Path,
    ) -> Result<()> {
        if !folder.is_dir() {
            return Ok(());
        }
        self.found
            .removable
            .push(Removable::measure(kind, owner, folder));
        if self.mode == PruneMode::Apply {
            fs::remove_dir_all(folder).or_fail("remove", folder)?;
        }
        Ok(())
    }
}

impl Removable {
    fn measure(kind: RemovableKind, owner: Option<&KnownRun>, path: &Path) -> Removable {
        let mut removable = Removable {
            kind,
            mission_slug: owner.map(|known| known.folder.slug.clone()),
            path: path.to_owned(),
            files: 0,
            bytes: 0,
        };
        for entry in walkdir::WalkDir::new(path).into_iter().flatten() {
            if let Ok(file) = entry.metadata()
                && !file.is_dir()
            {
                removable.files += 1;
                removable.bytes += file.len();
            }
        }
        removable
    }
}
