//! Where a run stands, and what it needs to go on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use kittyc_compiler::Target;
use kittyc_engine::event::Issued;
use kittyc_engine::{Ending, QuestionId, RecordedFailure, RunState, Stop, TaskId};

use super::change::is_edited;
use super::details::UsageTotals;
use super::driver::{Caller, host_without_driver_lock, look_at_log};
use super::status::OpenWorktree;
use crate::error::checked;
use crate::host::{self, Host};
use crate::store::Journal;
use crate::store::attempt_files::{AttemptFolders, PROMPT_FILE};
use crate::threads::locked;
use crate::{Context, Lane, MissionFolder, Project, Question, Result, Silent, history, lanes};

pub struct RunView {
    pub folder: MissionFolder,
    pub key: String,
    pub mission_id: Option<String>,
    /// None in a folder that Spec Kitty made, until a run starts there.
    pub run_id: Option<String>,
    /// The mission file, as the run stores it.
    pub origin: Option<String>,
    /// The lane of each work package that has one.
    pub lanes: Vec<Lane>,
    /// The most pressing first. There is always one.
    pub stops: Vec<Stop>,
    pub usage: UsageTotals,
    /// The mission's `output`, once it has completed.
    pub output: Option<serde_json::Value>,
    /// Those that have not been merged.
    pub worktrees: Vec<OpenWorktree>,
    /// The open questions, each with what is being approved if it is an audit.
    pub questions: Vec<Question>,
    /// Another kittyc is driving the run.
    pub is_live: bool,
    /// Steps were at work when its kittyc was killed.
    pub has_crashed: bool,
    /// The run has ended for good.
    pub is_over: bool,
    /// The run had ended before the request that gave this view.
    pub had_ended: bool,
    /// The mission's files have changed, so a plain `resume` would refuse. Only `view` looks for that.
    pub is_edited: bool,
    /// What `kittyc run` takes for a new run of the same mission.
    pub target: Target,
    /// For each open attempt in one of them, the project's root there.
    workspace_roots: HashMap<TaskId, PathBuf>,
    attempts: AttemptFolders,
}

impl RunView {
    /// `is_live` says whether another kittyc is driving the run.
    pub(super) fn of(host: &Host, is_live: bool) -> RunView {
        let run = host.state().run();
        let stops = host.stops(is_live);
        let lanes = lanes_in(&locked(&host.workbench.journal));
        let project = host.workbench.context.project;
        let workspace_root = |issued: &Arc<Issued>| {
            let workspace = run.workspace_of(&issued.step_id)?;
            Some((
                issued.step_id.clone(),
                project.in_workspace(&workspace.opened).root,
            ))
        };
        RunView {
            folder: host.workbench.folder.clone(),
            key: run.key.clone(),
            mission_id: Some(run.started.mission_id.clone()),
            run_id: Some(run.id.clone()),
            origin: Some(run.source.entry.clone()),
            lanes,
            stops,
            usage: UsageTotals::from(&run.used),
            output: match &run.ending {
                Some(Ending::Completed(output)) => output.clone(),
                _ => None,
            },
            worktrees: OpenWorktree::all(project, run),
            questions: run
                .questions()
                .map(|question| host.question_in_full(question))
                .collect(),
            is_live,
            has_crashed: run.state(is_live) == RunState::Crashed,
            is_over: run.ending.is_some(),
            had_ended: false,
            is_edited: false,
            target: run.target.clone(),
            workspace_roots: run.open_attempts().filter_map(workspace_root).collect(),
            attempts: host.workbench.attempts.clone(),
        }
    }

    /// For a request that only looks at the run.
    pub(super) fn from_outside(host: &Host, is_live: bool) -> RunView {
        let workbench = &host.workbench;
        let project = workbench.context.project;
        let mut view = RunView::of(host, is_live);
        view.is_edited = !is_live && is_edited(project, &workbench.folder.slug, host.state().run());
        view
    }

    /// The question of a `Stop::Question`, in full.
    pub fn question(&self, id: &QuestionId) -> Option<&Question> {
        self.questions
            .iter()
            .find(|question| question.decision_id == id.as_str())
    }

    pub fn prompt_file(&self, issued: &Issued) -> PathBuf {
        self.attempts
            .folder(&issued.step_id, issued.attempt)
            .join(PROMPT_FILE)
    }

    /// Where the step is to be done. None for the project's root.
    pub fn workspace_path(&self, issued: &Issued) -> Option<&PathBuf> {
        self.workspace_roots.get(&issued.step_id)
    }

    pub fn output_folder(&self, failure: &RecordedFailure) -> PathBuf {
        self.attempts.folder(&failure.task, failure.attempt)
    }

    /// What the attempt last said. It is empty in another checkout.
    pub fn last_output(&self, failure: &RecordedFailure) -> String {
        self.attempts
            .failure_details(&failure.task, failure.attempt)
    }
}

/// Reads, and writes nothing.
pub fn view(project: &Project, folder: &MissionFolder) -> Result<RunView> {
    let (journal, is_live) = look_at_log(project, folder)?;
    let Some(run) = history::run_in(&journal)? else {
        return view_before_start(project, journal);
    };
    let host = host_without_driver_lock(&Caller::onlooker(project), journal, run)?;
    Ok(RunView::from_outside(&host, is_live))
}

/// The key of the mission that Spec Kitty made a folder for.
pub(super) fn key_in_meta(folder: &MissionFolder) -> Result<String> {
    let meta = folder.meta()?;
    // Older versions of Spec Kitty call the field `mission`.
    let key = ["mission_type", "mission"]
        .iter()
        .find_map(|field| meta.get(*field)?.as_str());
    key.map(str::to_owned)
        .ok_or_else(|| history::no_run(&folder.slug))
}

fn view_before_start(project: &Project, journal: Journal) -> Result<RunView> {
    let folder = journal.folder.clone();
    let key = key_in_meta(&folder)?;
    let program = checked(project.compiler().compile(&Target::Key(key.clone())))?;
    let lanes = lanes_in(&journal);
    let context = Context::new(project, &Silent, program.policy.clone(), Arc::default());
    let first_step = host::first_needed_step(context, program, journal)?;
    Ok(RunView {
        questions: vec![],
        is_live: false,
        has_crashed: false,
        is_over: false,
        had_ended: false,
        is_edited: false,
        target: Target::Key(key.clone()),
        key,
        mission_id: folder.meta_text("mission_id"),
        run_id: None,
        origin: None,
        lanes,
        stops: vec![Stop::Ready(first_step)],
        usage: UsageTotals::default(),
        output: None,
        worktrees: vec![],
        workspace_roots: HashMap::new(),
        attempts: AttemptFolders::of(project, ""),
        folder,
    })
}

fn lanes_in(journal: &Journal) -> Vec<Lane> {
    lanes::logged_states(journal.lanes())
        .values()
        .filter_map(|state| state.lane)
        .collect()
}
