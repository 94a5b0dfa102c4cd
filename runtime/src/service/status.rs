//! A mission's steps and lanes. They come from its log, so that no mission is compiled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jiff::Timestamp;
use kittyc_compiler::{Diagnostic, Files, Measure, find_package_paths};
use kittyc_engine::policy::word;
use kittyc_engine::{Run, TaskId, Used, Workspace};
use serde::Serialize;

use super::attention::Attention;
use super::check::read_run;
use super::timeline::{TaskHistory, Timeline};
use crate::exec::supervisor;
use crate::lanes::{self, Board, PackageFiles, PackageState};
use crate::retrospective::RetrospectiveStatus;
use crate::store::Journal;
use crate::store::attempt_files::AttemptFolders;
use crate::{Disk, Lane, MissionFolder, Project, Result, files, history, threads};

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
pub struct RunDetails {
    pub started_at: Timestamp,
    /// The time of its latest event.
    pub updated_at: Timestamp,
    /// None unless it has ended for good.
    pub ended_at: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct StepDetails {
    /// The group, list or loop that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    /// How many of those it is in.
    #[serde(skip)]
    pub depth: usize,
    pub usage: UsageTotals,
    pub started_at: Option<Timestamp>,
    /// None unless it has finished or failed.
    pub ended_at: Option<Timestamp>,
    /// Set while an attempt is open.
    pub holder: Option<Holder>,
    /// The folder of its latest attempt's prompt and output, from the project's root.
    pub output_dir: Option<String>,
    /// For a group, a list or a loop that has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<TaskProgress>,
}

/// Who is doing a step.
#[derive(Serialize)]
pub struct Holder {
    /// None for a command, and for a hand-out that nobody has taken.
    pub agent: Option<String>,
    pub host: String,
    pub since: Timestamp,
    pub is_handed_out: bool,
    /// Whether it has a process. None if that cannot be seen from here, as for a hand-out.
    pub is_alive: Option<bool>,
}

#[derive(Serialize)]
pub struct TaskProgress {
    pub finished: usize,
    pub total: usize,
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

/// What a run or a step has used.
#[derive(Clone, Copy, Default, Serialize)]
pub struct UsageTotals {
    pub usd: f64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub agent_calls: u64,
    /// The calls that `usd` does not cover.
    pub calls_without_cost: u64,
    pub time_ms: u64,
}

impl From<&Used> for UsageTotals {
    fn from(used: &Used) -> UsageTotals {
        UsageTotals {
            usd: Measure::to_dollars(used.amount(Measure::Usd)),
            input_tokens: used.input_tokens,
            output_tokens: used.output_tokens,
            agent_calls: used.agent_calls,
            calls_without_cost: used.calls_without_cost,
            time_ms: used.amount(Measure::Time),
        }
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
        Ok(read(
            project,
            &Journal::open(project, folder)?,
            Depth::Brief,
        ))
    })
}

pub fn status(project: &Project, folder: &MissionFolder) -> Result<MissionStatus> {
    Ok(read(project, &Journal::open(project, folder)?, Depth::Full))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Brief,
    Full,
}

pub(super) fn read(project: &Project, journal: &Journal, depth: Depth) -> MissionStatus {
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
        let state = run.state(files::is_locked(&folder.driver_lock(project)));
        status.add_steps(&run);
        if depth == Depth::Full {
            status.add_step_details(project, &run, journal);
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

impl RunDetails {
    fn of(run: &Run, journal: &Journal) -> Option<RunDetails> {
        let updated_at = journal.chain().head()?.at;
        Some(RunDetails {
            started_at: journal.chain().in_order().next()?.at,
            updated_at,
            ended_at: run.ending.is_some().then_some(updated_at),
        })
    }
}

impl StepDetails {
    fn of(project: &Project, run: &Run, id: &TaskId, history: &TaskHistory) -> StepDetails {
        let folders = AttemptFolders::of(project, &run.id);
        let task = run.task(id);
        let holder = task.state.open_attempt().map(|issued| {
            let folder = folders.folder(id, issued.attempt);
            let is_in_sight = !issued.handed_out && folder.exists();
            Holder {
                agent: issued.agent_id.clone().filter(|_| issued.is_agent_call()),
                host: issued.host.clone(),
                since: task.changed_at,
                is_handed_out: issued.handed_out,
                is_alive: is_in_sight.then(|| supervisor::is_alive(&folder)),
            }
        });
        let has_ended = task.state.is_finished() || task.state.failure().is_some();
        let children = task.children();
        StepDetails {
            parent: task.parent.clone(),
            depth: run.with_parents(id).count() - 1,
            usage: UsageTotals::from(&task.used),
            started_at: history.started_at,
            ended_at: if has_ended { history.changed_at } else { None },
            holder,
            output_dir: history
                .started_attempts()
                .next_back()
                .map(|attempt| project.relative(&folders.folder(id, attempt.number))),
            progress: task.body.as_ref().map(|_| TaskProgress {
                finished: children
                    .iter()
                    .filter(|child| run.is_finished(child))
                    .count(),
                total: children.len(),
            }),
        }
    }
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

    fn add_step_details(&mut self, project: &Project, run: &Run, journal: &Journal) {
        let timeline = Timeline::of(run, journal.chain().in_order());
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
