//! Commands that are given while a run's step is at work, perhaps by that very step. They go by the run's policy and
//! gate, since the files may be the step's own work.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kittyc_compiler::{Action, Policy, Program};
use kittyc_engine::{Run, Schedule, Task};

use crate::context::accept;
use crate::lanes::Board;
use crate::store::Journal;
use crate::store::folder::MISSIONS;
use crate::{
    Context, Lane, MissionFolder, Observer, Project, Result, files, history, lanes, workspaces,
};

/// A run that has not ended.
pub(super) struct LiveRun {
    run: Run,
    program: Program,
}

/// The mission of the step that this command was given in, if that is in this project.
fn mission_of_own_step(project: &Project) -> Option<MissionFolder> {
    project.variable("KITTYC_STEP")?;
    let documents = files::real_path(Path::new(project.variable("KITTYC_MISSION_DIR")?));
    let folder = MissionFolder::named(project, documents.file_name()?.to_str()?).ok()?;
    let worktrees = project.real_home().join(".kittify/runtime");
    let in_root =
        |root: &PathBuf| files::real_path(&root.join(MISSIONS).join(&folder.slug)) == documents;
    (documents.starts_with(worktrees) || [&project.root, &project.home].into_iter().any(in_root))
        .then_some(folder)
}

impl LiveRun {
    /// None unless a step is at work or a worktree is open. A run that cannot be read is left to other commands.
    pub fn in_journal(project: &Project, journal: &Journal) -> Result<Option<LiveRun>> {
        let is_in_step =
            mission_of_own_step(project).is_some_and(|own| own.slug == journal.folder.slug);
        let is_live = |run: &Run| {
            run.ending.is_none()
                && (is_in_step || run.open_attempt_count() > 0 || !run.workspaces.is_empty())
        };
        let Some(run) = history::run_in(journal).ok().flatten().filter(is_live) else {
            return Ok(None);
        };
        Ok(Some(LiveRun {
            program: history::frozen_program(project, &run)?,
            run,
        }))
    }

    /// The run of the step that gives the command, or else that of `mission` while one of its steps is at work.
    fn governing(project: &Project, mission: Option<&MissionFolder>) -> Result<Option<LiveRun>> {
        if let Some(own) = mission_of_own_step(project) {
            return LiveRun::in_journal(project, &Journal::open(project, &own)?);
        }
        let Some(folder) = mission else {
            return Ok(None);
        };
        let live = LiveRun::in_journal(project, &Journal::open(project, folder)?)?;
        Ok(live.filter(|live| live.run.open_attempt_count() > 0))
    }

    fn tasks_of(&self, package: &str) -> Vec<Task> {
        let schedule = Schedule::new(&self.program, &self.run);
        let is_for_it = |task: &&Task| {
            task.package
                .as_ref()
                .is_some_and(|own| own.as_str() == package)
        };
        schedule.tasks().filter(is_for_it).cloned().collect()
    }

    /// The project as it is in the package's worktree, if that is here.
    pub fn workspace_of(&self, project: &Project, package: &str) -> Option<Project> {
        let workspace = self
            .tasks_of(package)
            .iter()
            .find_map(|task| self.run.workspace_of(&task.id))?;
        let opened = &workspace.opened;
        if project.is_inside(opened) || !project.worktree_path(opened).exists() {
            return None;
        }
        Some(project.in_workspace(opened))
    }

    /// The id of the step that is handed out for this package, if this agent holds it.
    pub fn step_held_by(&self, agent: &str, package: &str) -> Option<&str> {
        let is_held = |task: &&Task| {
            let open = self.run.task(&task.id).state.open_attempt();
            open.is_some_and(|issued| {
                issued.handed_out && issued.agent_id.as_deref() == Some(agent)
            })
        };
        let step = self.tasks_of(package).iter().find(is_held)?.step;
        Some(&self.program.mission.steps[step].id)
    }

    /// Whether the step with this id is one that builds the package.
    pub fn builds(&self, step_id: &str, package: &str, board: Board) -> bool {
        let steps = &self.program.mission.steps;
        let is_lane = |name: &String, lane: Lane| Lane::parse(name) == Some(lane);
        let takes_it_to_review = |step: usize| {
            steps[step].for_each.as_ref().is_some_and(|lanes| {
                lanes
                    .start
                    .iter()
                    .any(|name| is_lane(name, Lane::InProgress))
                    || lanes.done.iter().any(|name| is_lane(name, Lane::ForReview))
            })
        };
        // Where the mission says nothing of lanes, an agent that is the first to touch a package builds it.
        let is_untouched = lanes::builders(board.rows, package).is_empty();
        let tasks = self.tasks_of(package);
        tasks
            .iter()
            .filter(|task| steps[task.step].id == step_id)
            .any(|task| {
                let is_agent = matches!(steps[task.step].action, Action::Agent(_));
                self.program
                    .options
                    .with_parents(task.step)
                    .any(takes_it_to_review)
                    || (is_agent && is_untouched)
            })
    }
}

/// Like `Context::open`, but under a run's own policy and gate where those hold. `mission` is the one that the
/// command is about.
pub fn open_context<'a>(
    project: &'a Project,
    observer: &'a dyn Observer,
    mission: Option<&MissionFolder>,
) -> Result<Context<'a>> {
    let Some(live) = LiveRun::governing(project, mission)? else {
        return Context::open(project, observer);
    };
    let settings = accept(observer, project.compiler().settings())?;
    let mut context = Context::new(project, observer, live.program.policy.clone(), settings);
    if let Some(noted) = &live.run.settings {
        context.gate = Arc::new(noted.gate_in_force().clone());
    }
    Ok(context)
}

/// The policy of the run whose step gives the command, if one does.
pub fn policy_of_own_run(project: &Project) -> Result<Option<Arc<Policy>>> {
    Ok(LiveRun::governing(project, None)?.map(|live| live.program.policy))
}

/// Where a command that takes a run further must work, if a person gives it in a worktree of kittyc's. The run's
/// other steps do not belong there, and the worktree is removed once it is merged.
pub fn root_outside_worktree() -> Option<PathBuf> {
    // A step may drive a run of its own, which does belong there.
    if std::env::var_os("KITTYC_STEP").is_some() {
        return None;
    }
    workspaces::origin_of(&std::env::current_dir().ok()?)
}
