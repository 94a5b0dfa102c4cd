//! A mission's steps and lanes. They come from its log, so that no mission is compiled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kittyc_compiler::{Diagnostic, Files, find_package_paths};
use kittyc_engine::policy::word;
use kittyc_engine::{Run, TaskId, Workspace};
use serde::Serialize;

use super::attention::Attention;
use super::check::read_run;
use super::details::{RunDetails, StepDetails, UsageTotals};
use super::driver::look_at_log;
use super::timeline::Timeline;
use crate::lanes::{self, Board, PackageFiles, PackageState};
use crate::retrospective::RetrospectiveStatus;
use crate::store::Journal;
use crate::{Disk, Lane, MissionFolder, Project, Result, history, threads};

#[derive(Serialize)]
pub struct MissionStatus {
    pub mission_slug: String,
    pub run: Option<RunStatus>,
    pub steps: IndexMap<String, StepStatus>,
    pub(crate) work_packages: BTreeMap<String, PackageState>,
    pub summary: IndexMap<Lane, usize>,
    /// The packages that have a file and no lane, which `work_packages` and `summary` leave out.
    #[doc(hidden)]
    pub work_packages_without_lane: Vec<String>,
    /// `RunStatus` and `StepStatus` are released and cannot grow, so these stand beside them.
    #[doc(hidden)]
    #[serde(skip)]
    pub run_usage: UsageTotals,
    #[doc(hidden)]
    #[serde(skip)]
    pub run_details: Option<RunDetails>,
    /// What it needs from a person, if anything.
    #[doc(hidden)]
    pub attention: Option<Attention>,
    /// One for each of `steps`, in the same order.
    #[doc(hidden)]
    #[serde(skip)]
    pub step_details: Vec<StepDetails>,
    /// The run's worktrees that have not been merged.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worktrees: Vec<OpenWorktree>,
    #[doc(hidden)]
    pub retrospective: RetrospectiveStatus,
    /// A damaged run does not hide the lanes.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub struct RunStatus {
    pub run_id: String,
    pub mission_key: String,
    pub state: &'static str,
    pub mode: Option<String>,
}

#[derive(Serialize)]
pub struct StepStatus {
    pub state: String,
    pub attempts: u32,
}

#[derive(Serialize)]
pub struct OpenWorktree {
    /// The first task that works in it.
    pub step_id: TaskId,
    /// The top of the worktree.
    pub path: PathBuf,
    pub branch: String,
    /// False if it is in another checkout, or has been deleted.
    pub exists: bool,
}

impl OpenWorktree {
    pub(super) fn all(project: &Project, run: &Run) -> Vec<OpenWorktree> {
        let describe = |workspace: &Workspace| {
            let path = project.worktree_path(&workspace.opened);
            OpenWorktree {
                step_id: workspace.opened.step_id.clone(),
                branch: workspace.opened.branch(),
                exists: path.exists(),
                path,
            }
        };
        let mut all: Vec<OpenWorktree> = run.workspaces.values().map(describe).collect();
        // Once the run is over, one that is gone has been tidied away.
        all.retain(|worktree| worktree.exists || run.ending.is_none());
        all
    }
}

impl MissionStatus {
    /// Each work package that has a lane.
    pub fn lanes(&self) -> impl Iterator<Item = (&str, Lane)> {
        self.work_packages
            .iter()
            .filter_map(|(id, state)| Some((id.as_str(), state.lane?)))
    }
}

pub fn statuses(project: &Project, folders: &[MissionFolder]) -> Vec<Result<MissionStatus>> {
    threads::map_in_parallel(folders, |folder| status(project, folder))
}

/// Like `statuses`, without `step_details`, which a row for each mission does not show.
pub fn brief_statuses(project: &Project, folders: &[MissionFolder]) -> Vec<Result<MissionStatus>> {
    threads::map_in_parallel(folders, |folder| {
        let (journal, is_live) = look_at_log(project, folder)?;
        Ok(read(project, &journal, is_live, Depth::Brief))
    })
}

pub fn status(project: &Project, folder: &MissionFolder) -> Result<MissionStatus> {
    let (journal, is_live) = look_at_log(project, folder)?;
    Ok(read(project, &journal, is_live, Depth::Full))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Brief,
    Full,
}

pub(super) fn read(
    project: &Project,
    journal: &Journal,
    is_live: bool,
    depth: Depth,
) -> MissionStatus {
    let folder = &journal.folder;
    let mut status = MissionStatus {
        mission_slug: folder.slug.clone(),
        run: None,
        steps: IndexMap::new(),
        work_packages: lanes::logged_states(journal.lanes()),
        summary: IndexMap::new(),
        work_packages_without_lane: vec![],
        run_usage: UsageTotals::default(),
        run_details: None,
        attention: None,
        step_details: vec![],
        worktrees: vec![],
        retrospective: RetrospectiveStatus::of(project, journal),
        diagnostics: vec![],
    };
    status.add_unlogged_packages(project, journal);
    for lane in Lane::BOARD {
        let count = status.lanes().filter(|(_, own)| *own == lane).count();
        status.summary.insert(lane, count);
    }
    if let Some(run) = read_run(journal, &mut status.diagnostics) {
        status
            .diagnostics
            .extend(history::overruled_rejections(journal, &run));
        let state = run.state(is_live);
        status.add_steps(&run);
        if depth == Depth::Full {
            let timeline = Timeline::of(&run, journal.chain().in_order());
            status.add_step_details(project, &run, &timeline);
        }
        status.run_details = RunDetails::of(&run, journal);
        status.attention = Attention::of_run(&run, state);
        status.worktrees = OpenWorktree::all(project, &run);
        status.run = Some(RunStatus {
            state: state.into(),
            mode: run.mode().map(word),
            run_id: run.id,
            mission_key: run.key,
        });
    }
    if status.diagnostics.iter().any(Diagnostic::is_error) {
        status.attention = Some(Attention::Damaged);
    }
    let count = status.retrospective.proposals_pending;
    if status.attention.is_none() && count > 0 {
        status.attention = Some(Attention::Proposals { count });
    }
    status
}

impl MissionStatus {
    /// Each step, followed by the tasks in it.
    fn add_steps(&mut self, run: &Run) {
        self.run_usage = UsageTotals::from(&run.used);
        for id in run.all_tasks() {
            let task = run.task(&id);
            let status = StepStatus {
                state: word(run.step_state(&id)),
                attempts: task.attempts,
            };
            self.steps.insert(id.to_string(), status);
        }
    }

    pub(super) fn add_step_details(&mut self, project: &Project, run: &Run, timeline: &Timeline) {
        for id in run.all_tasks() {
            self.step_details
                .push(StepDetails::of(project, run, &id, timeline.task(&id)));
        }
    }

    fn add_unlogged_packages(&mut self, project: &Project, journal: &Journal) {
        // Reading the packages' files is slow, and they add nothing unless the log lacks one of them.
        let list = |folder: &Path| Disk.list(folder).unwrap_or_default();
        let has_lane = |id: &str| {
            self.work_packages
                .get(id)
                .is_some_and(|state| state.lane.is_some())
        };
        let paths = find_package_paths(&list, &journal.folder.documents(project));
        if paths.iter().all(|file| has_lane(&file.id)) {
            return;
        }
        let files = PackageFiles::read(project, &journal.folder);
        let board = Board {
            files: &files,
            rows: journal.lanes(),
        };
        for id in board.ids() {
            let state = board.state(id);
            if state.lane.is_some() {
                self.work_packages.insert(id.to_owned(), state);
            } else {
                self.work_packages_without_lane.push(id.to_owned());
            }
        }
        self.work_packages_without_lane.sort();
    }
}
