//! A mission's steps and lanes. They come from its log, so that no mission is compiled.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use kittyc_compiler::{Diagnostic, Files, find_package_paths};
use serde::Serialize;

use crate::decisions::{StepState, word};
use crate::lanes::{Board, PackageState};
use crate::log::Journal;
use crate::run::plan::task_id;
use crate::run::state::{Ending, Run};
use crate::{Disk, Lane, MissionFolder, Project, Result, parallel, storage};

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

impl MissionStatus {
    /// Each work package that has a lane.
    pub fn lanes(&self) -> impl Iterator<Item = (&str, Lane)> {
        self.work_packages
            .iter()
            .filter_map(|(id, state)| Some((id.as_str(), state.lane?)))
    }
}

pub fn statuses(project: &Project, folders: &[MissionFolder]) -> Vec<Result<MissionStatus>> {
    parallel::map(folders, |folder| status(project, folder))
}

pub fn status(project: &Project, folder: &MissionFolder) -> Result<MissionStatus> {
    let journal = Journal::open(project, folder)?;
    let mut work_packages = journal.folded.lanes.reduce();
    let mut work_packages_without_lane = Vec::new();
    // Reading the packages' files is slow, and they add nothing unless the log lacks one of them.
    let list = |folder: &Path| Disk.list(folder).unwrap_or_default();
    let has_lane = |id: &str| {
        work_packages
            .get(id)
            .is_some_and(|state| state.lane.is_some())
    };
    if !find_package_paths(&list, &folder.documents(project))
        .iter()
        .all(|file| has_lane(&file.id))
    {
        for (id, (_, state)) in Board::read(project, &journal).packages {
            if state.lane.is_some() {
                work_packages.insert(id, state);
            } else {
                work_packages_without_lane.push(id);
            }
        }
        work_packages_without_lane.sort();
    }
    let count = |lane| {
        (
            lane,
            work_packages
                .values()
                .filter(|state| state.lane == Some(lane))
                .count(),
        )
    };
    let summary = Lane::BOARD.into_iter().map(count).collect();
    let mut diagnostics = Vec::from_iter(journal.torn());
    let run = journal
        .run()
        .map_err(|error| diagnostics.extend(error.0))
        .unwrap_or(None);
    Ok(MissionStatus {
        mission_slug: folder.slug.clone(),
        run: run.map(|run| run_status(run, storage::is_locked(&folder.driver_lock(project)))),
        steps: run.map(steps).unwrap_or_default(),
        work_packages,
        summary,
        work_packages_without_lane,
        diagnostics,
    })
}

fn run_status(run: &Run, is_live: bool) -> RunStatus {
    let state = match &run.ending {
        Some(Ending::Completed) => "completed",
        Some(Ending::Rejected(_)) => "rejected",
        None if is_live => "running",
        None if run.active.values().any(|issued| !issued.handed_out) => "crashed",
        None if run.needs_resume() && run.active.is_empty() => "failed",
        None => "paused",
    };
    let mode = run.mode.as_ref().and_then(|mode| {
        serde_json::json!(mode.outcome)["value"]
            .as_str()
            .map(str::to_owned)
    });
    RunStatus {
        run_id: run.id.clone(),
        mission_key: run.key.clone(),
        state,
        mode,
    }
}

fn steps(run: &Run) -> IndexMap<String, StepStatus> {
    let mut steps = IndexMap::new();
    for id in &run.order {
        let turns: Vec<String> = run
            .items
            .get(id)
            .into_iter()
            .flat_map(|items| items.iter())
            .map(|item| task_id(id, &item.id))
            .collect();
        // A `for_each` step shows what its turns are doing.
        let busy = turns.iter().map(|turn| run.state_of(turn)).find(|state| {
            matches!(
                state,
                StepState::Running | StepState::Waiting | StepState::Failed
            )
        });
        let status = |id: &String, state| {
            (
                id.clone(),
                StepStatus {
                    state: word(state),
                    attempts: run.step(id).attempts,
                },
            )
        };
        steps.extend([status(id, busy.unwrap_or(run.state_of(id)))]);
        steps.extend(turns.iter().map(|turn| status(turn, run.state_of(turn))));
    }
    steps
}
