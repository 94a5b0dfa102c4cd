//! A run, opened once in order to look at its steps. It reads, and writes nothing.

use std::hash::{DefaultHasher, Hash, Hasher};

use kittyc_compiler::{Action, Binding, Code, Diagnostic, listed};
use kittyc_engine::event::changes::StepChanged;
use kittyc_engine::facts::ChangedFile;
use kittyc_engine::{Role, Run, Task, TaskChanges, TaskId, TaskStatus, task_status};
use serde::Serialize;
use serde_json::Value;

use super::driver::{Caller, host_without_driver_lock, look_at_log};
use super::logs::AttemptFiles;
use super::status::{self, Depth, MissionStatus};
use super::timeline::Timeline;
use super::view::RunView;
use super::why::failure_output;
use crate::host::Host;
use crate::store::attempt_files::DIFF_FILE;
use crate::threads::locked;
use crate::{MissionFolder, Project, Result, encoding, files, history, workspaces};

pub struct Inspection<'a> {
    host: Host<'a>,
    pub timeline: Timeline,
    /// A kittyc is driving the run.
    pub is_live: bool,
}

/// A task's place in the run's graph.
#[derive(Serialize)]
pub struct TaskOutline {
    pub id: TaskId,
    pub title: String,
    pub kind: TaskKind,
    pub parent: Option<TaskId>,
    pub needs: Vec<TaskId>,
    /// The start of its item, if it is for one. Its id has only a short, plain item in it, and else a position.
    pub item: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    Command,
    Agent,
    Audit,
    Stop,
    Retrospective,
    Group,
    List,
    Loop,
}

/// What one command or agent has changed in one working tree.
#[derive(Serialize)]
pub struct StepDiff {
    pub step_id: TaskId,
    /// The changes are those from the step's first start to the end of this attempt.
    pub attempt: u32,
    pub files: Vec<ChangedFile>,
    /// None if the attempt was made in another checkout, or has been pruned.
    pub patch: Option<String>,
}

/// A number that changes when a mission's log grows, or a kittyc takes it up or lets it go.
pub fn revision(project: &Project, folder: &MissionFolder) -> u64 {
    let mut hasher = DefaultHasher::new();
    if let Ok(log) = folder.logs(project).live.metadata() {
        (log.len(), log.modified().ok()).hash(&mut hasher);
    }
    (&folder.slug, folder.is_driven(project)).hash(&mut hasher);
    hasher.finish()
}

impl<'a> Inspection<'a> {
    pub fn open(project: &'a Project, folder: &MissionFolder) -> Result<Inspection<'a>> {
        let (journal, is_live) = look_at_log(project, folder)?;
        let run = history::started_run(&journal)?;
        let timeline = Timeline::of(&run, journal.chain().in_order());
        let host = host_without_driver_lock(&Caller::onlooker(project), journal, run)?;
        Ok(Inspection {
            host,
            timeline,
            is_live,
        })
    }

    pub fn run(&self) -> &Run {
        self.host.state().run()
    }

    pub fn view(&self) -> RunView {
        RunView::from_outside(&self.host, self.is_live)
    }

    pub fn status(&self) -> MissionStatus {
        let workbench = &self.host.workbench;
        let project = workbench.context.project;
        let journal = locked(&workbench.journal);
        let mut status = status::read(project, &journal, self.is_live, Depth::Brief);
        status.add_step_details(project, self.run(), &self.timeline);
        status
    }

    /// None unless the task has failed and has said something.
    pub fn failure_output(&self, id: &TaskId) -> Option<String> {
        failure_output(self.host.workbench.context.project, self.run(), id)
    }

    /// Every task, each followed by those in it.
    pub fn outline(&self) -> Vec<TaskOutline> {
        let schedule = self.host.state().schedule();
        let ids = self.run().all_tasks();
        let tasks = ids.iter().filter_map(|id| schedule.task(id.as_str()));
        tasks.map(|task| self.outline_of(task)).collect()
    }

    /// The task that a person names, by its path or by the id of its step.
    pub fn task_named(&self, name: &str) -> Result<TaskOutline> {
        let program = &self.host.workbench.program;
        let schedule = self.host.state().schedule();
        if let Some(task) = schedule.task_named(program, name) {
            return Ok(self.outline_of(task));
        }
        let slug = &self.host.workbench.folder.slug;
        let of_that_step = schedule
            .tasks()
            .filter(|task| program.mission.steps[task.step].id == name);
        let candidates: Vec<&TaskId> = of_that_step.map(|task| &task.id).collect();
        let unknown = if candidates.is_empty() {
            Diagnostic::new(
                Code::UsageInvalid,
                format!("the run of `{slug}` has no step `{name}`"),
            )
            .suggest(name, schedule.tasks().map(|task| task.id.as_str()))
            .help(format!("`kittyc status --mission {slug}` lists its steps"))
        } else {
            Diagnostic::new(
                Code::UsageInvalid,
                format!("`{name}` has run in several places"),
            )
            .help(format!("name one: {}", listed(candidates, "or")))
        };
        Err(unknown.into())
    }

    /// Whether this name could yet come to mean a task, in a group, a list or a loop that has more to open.
    pub fn may_gain_task(&self, name: &str) -> bool {
        let steps = &self.host.workbench.program.mission.steps;
        let schedule = self.host.state().schedule();
        let is_unknown = schedule.task(name).is_none();
        let mut open = schedule
            .tasks()
            .filter(|task| task.role != Role::Work && !self.run().is_finished(&task.id));
        open.any(|task| {
            let has_more_to_open =
                self.run().task(&task.id).body.is_none() || (task.role == Role::Loop && is_unknown);
            let may_hold_it = name.starts_with(task.id.as_str())
                || (is_unknown && steps.iter().any(|step| step.id == name));
            has_more_to_open && may_hold_it
        })
    }

    fn outline_of(&self, task: &Task) -> TaskOutline {
        let program = &self.host.workbench.program;
        let step = &program.mission.steps[task.step];
        let is_stop = matches!(
            program.options.steps[task.step].flow.binding,
            Some(Binding::Stop { .. })
        );
        let kind = match (task.role, &step.action) {
            (Role::Packages | Role::List, _) => TaskKind::List,
            (Role::Loop, _) => TaskKind::Loop,
            (Role::Group, _) => TaskKind::Group,
            (Role::Work, _) if is_stop => TaskKind::Stop,
            (Role::Work, Action::Shell { .. }) => TaskKind::Command,
            (Role::Work, Action::Agent(_)) => TaskKind::Agent,
            (Role::Work, Action::Approval { .. }) => TaskKind::Audit,
            (Role::Work, Action::Retrospective) => TaskKind::Retrospective,
        };
        TaskOutline {
            id: task.id.clone(),
            title: step.title.clone(),
            kind,
            parent: task.parent.clone(),
            item: task.item(self.run()).map(|item| match &item.value {
                Value::String(text) => encoding::excerpt(text),
                other => encoding::excerpt(&other.to_string()),
            }),
            needs: self
                .host
                .state()
                .schedule()
                .needs_of(&task.id)
                .cloned()
                .collect(),
        }
    }

    pub fn status_of(&self, id: &TaskId) -> TaskStatus {
        task_status(&self.host.workbench.program, self.host.state(), id)
    }

    pub fn files_of(&self, id: &TaskId, attempt: u32) -> AttemptFiles {
        let workbench = &self.host.workbench;
        let secrets = workbench.context.secrets.as_ref().clone();
        AttemptFiles::in_folder(workbench.attempts.folder(id, attempt), secrets)
    }

    /// The recorded changes of a task and of those in it, or of the whole run. Each patch is cut after `most_bytes`.
    pub fn diffs(&self, id: Option<&TaskId>, most_bytes: usize) -> Vec<StepDiff> {
        let run = self.run();
        let tasks = id.map_or_else(|| run.all_tasks(), |id| run.with_descendants(id));
        let changes = tasks.iter().filter_map(|id| run.changes.get(id));
        let diff = |changed: &StepChanged| StepDiff {
            step_id: changed.step_id.clone(),
            attempt: changed.attempt,
            files: changed.files.clone(),
            patch: self.patch_of(changed, most_bytes),
        };
        changes
            .flat_map(TaskChanges::all)
            .map(|changed| diff(changed))
            .collect()
    }

    fn patch_of(&self, changed: &StepChanged, most_bytes: usize) -> Option<String> {
        if changed.files.is_empty() {
            return Some(String::new());
        }
        let workbench = &self.host.workbench;
        let file = workbench
            .attempts
            .folder(&changed.step_id, changed.attempt)
            .join(DIFF_FILE);
        // One byte more than is kept shows that there is more.
        let patch = files::read_start(&file, most_bytes.saturating_add(1))
            .ok()
            .or(changed.diff.clone())?;
        Some(workspaces::cut(
            &workbench.context.secrets.masked(&patch),
            most_bytes,
        ))
    }
}
