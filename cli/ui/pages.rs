//! The data that the page shows of the missions and of a run. `page/src/types.ts` declares the same for the front end.

use std::collections::HashMap;

use kittyc_compiler::Code;
use kittyc_engine::{QuestionKind, Stop, TaskId};
use kittyc_runtime::retrospective::{self, RetrospectiveStatus};
use kittyc_runtime::service::{
    Approval, Holder, Inspection, MissionStatus, PackageCard, RunAction, RunDetails, RunView,
    TaskHistory, TaskOutline, TaskProgress, UsageTotals, how_to_start, package_cards, status,
};
use kittyc_runtime::{Error, MissionFolder, Project, Question, Result};
use serde::Serialize;
use serde_json::Value;

use super::actions::{Launches, Problem};
use crate::console::{Console, Format};
use crate::render::harmless;
use crate::views::status::{MissionRow, mission_rows};
use crate::views::stops;

pub struct Pages {
    pub project: Project,
    /// It prints nothing, and spells paths and commands from the project's root.
    console: Console,
}

#[derive(Serialize)]
pub struct ListPage {
    project: String,
    rows: Vec<MissionRow>,
    /// Set if there are no rows.
    how_to_start: Option<String>,
}

#[derive(Serialize)]
pub struct RunPage {
    row: MissionRow,
    /// Whose name the page's actions are recorded under.
    actor: String,
    /// None if no run has started, or the log is damaged.
    details: Option<RunDetails>,
    mode: Option<String>,
    usage: UsageTotals,
    is_live: bool,
    is_over: bool,
    is_edited: bool,
    is_canceling: bool,
    /// A `resume` would do something.
    can_resume: bool,
    stops: Vec<StopCard>,
    pub questions: Vec<QuestionCard>,
    tasks: Vec<TaskCard>,
    actions: Vec<RunAction>,
    packages: Vec<PackageCard>,
    worktrees: Vec<WorktreeCard>,
    retrospective: RetrospectiveStatus,
    problems: Vec<Problem>,
    pub launches: Launches,
}

#[derive(Serialize)]
struct StopCard {
    is_error: bool,
    text: String,
    /// The lines under the text.
    details: Vec<String>,
    commands: Vec<String>,
    step_id: Option<TaskId>,
    /// Only `--rerun` starts that step again.
    needs_rerun: bool,
}

#[derive(Serialize)]
pub struct QuestionCard {
    kind: &'static str,
    asked_at: Option<jiff::Timestamp>,
    #[serde(flatten)]
    question: Question,
    pub approval: Option<Approval>,
    /// For a limit, twice the present one.
    suggestion: Option<String>,
}

#[derive(Serialize)]
struct TaskCard {
    #[serde(flatten)]
    outline: TaskOutline,
    state: String,
    usage: UsageTotals,
    holder: Option<Holder>,
    progress: Option<TaskProgress>,
    #[serde(flatten)]
    history: TaskHistory,
}

#[derive(Serialize)]
struct WorktreeCard {
    step_id: TaskId,
    path: String,
    branch: String,
}

impl Pages {
    pub fn new(project: Project) -> Pages {
        Pages {
            console: Console::in_folder(Format::Json, project.root.clone()),
            project,
        }
    }

    pub fn list(&self, folders: &[MissionFolder]) -> ListPage {
        // A mission's own page shows what is wrong with it.
        let (rows, _diagnostics) = mission_rows(&self.project, folders);
        ListPage {
            project: self
                .project
                .root
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            how_to_start: rows.is_empty().then(|| how_to_start(&self.project)),
            rows,
        }
    }

    /// A mission whose run cannot be opened, or that has none, still shows its lanes and its retrospective.
    pub fn run(
        &self,
        folder: &MissionFolder,
        opened: Result<&Inspection, &Error>,
    ) -> Result<RunPage> {
        let inspection = match opened {
            Ok(inspection) => inspection,
            Err(error) => {
                let mut page = self.without_run(folder, status(&self.project, folder)?);
                if page.problems.is_empty() {
                    let causes = error
                        .0
                        .iter()
                        .filter(|cause| cause.code != Code::MissionNotFound);
                    page.problems.extend(causes.map(Problem::from));
                }
                return Ok(page);
            }
        };
        let mut mission = inspection.status();
        let view = inspection.view();
        let is_canceling = !view.is_over && inspection.run().cancellation.is_some();
        Ok(RunPage {
            is_live: view.is_live,
            is_over: view.is_over,
            is_edited: view.is_edited,
            is_canceling,
            can_resume: !view.is_live
                && !view.is_over
                && view.stops.iter().any(Stop::is_for_resume),
            stops: view
                .stops
                .iter()
                .filter_map(|stop| self.stop_card(&view, stop))
                .collect(),
            questions: view
                .stops
                .iter()
                .filter_map(|stop| question_card(inspection, &view, stop))
                .collect(),
            tasks: task_cards(inspection, &mut mission),
            actions: inspection.timeline.actions.clone(),
            ..self.without_run(folder, mission)
        })
    }

    fn without_run(&self, folder: &MissionFolder, mission: MissionStatus) -> RunPage {
        let worktrees = mission.worktrees.iter().map(|worktree| WorktreeCard {
            step_id: worktree.step_id.clone(),
            path: self.console.path(&worktree.path),
            branch: worktree.branch.clone(),
        });
        RunPage {
            row: MissionRow::of(&mission),
            actor: self.project.actor(None).actor_id,
            packages: package_cards(&self.project, folder, &mission),
            worktrees: worktrees.collect(),
            problems: mission.diagnostics.iter().map(Problem::from).collect(),
            mode: mission.run.and_then(|run| run.mode),
            details: mission.run_details,
            usage: mission.run_usage,
            retrospective: mission.retrospective,
            is_live: false,
            is_over: false,
            is_edited: false,
            is_canceling: false,
            can_resume: false,
            stops: vec![],
            questions: vec![],
            tasks: vec![],
            actions: vec![],
            launches: Launches::default(),
        }
    }

    /// None for what the rest of the page shows well enough.
    fn stop_card(&self, view: &RunView, stop: &Stop) -> Option<StopCard> {
        let (step_id, needs_rerun) = match stop {
            Stop::Question(_) | Stop::Running(_) => return None,
            Stop::Ready(_) if view.is_live => return None,
            Stop::Completed if view.output.is_none() => return None,
            Stop::Failed {
                failure,
                needs_rerun,
                ..
            } => (Some(&failure.task), *needs_rerun && !view.is_over),
            Stop::NeedsRerun { task, .. } => (Some(task), true),
            Stop::HandedOut { issued, .. } => (Some(&issued.step_id), false),
            Stop::MergePaused { task, .. } | Stop::RateLimited(task) => (Some(task), false),
            _ => (None, false),
        };
        let step_id = step_id.cloned();
        if let Some(error) = stops::error(&self.console, view, stop) {
            return Some(StopCard {
                is_error: error.code != Code::RunCanceled,
                text: error.message,
                details: error.notes.into_iter().chain(error.help).collect(),
                commands: vec![],
                step_id,
                needs_rerun,
            });
        }
        let pause = stops::pause(&self.console, view, stop)?;
        Some(StopCard {
            is_error: false,
            text: pause.text,
            details: vec![],
            commands: pause.commands,
            step_id,
            needs_rerun,
        })
    }

    /// The same as `kittyc retrospect show --json`.
    pub fn retrospective(&self, folder: &MissionFolder) -> Result<Value> {
        retrospective::show(&self.project, folder).map(readable)
    }
}

fn question_card(inspection: &Inspection, view: &RunView, stop: &Stop) -> Option<QuestionCard> {
    let Stop::Question(asked) = stop else {
        return None;
    };
    let mut question = view.question(&asked.id)?.clone();
    let mut suggestion = None;
    let kind = match &asked.kind {
        QuestionKind::Approval { .. } => "approval",
        QuestionKind::Term(_) => "term",
        QuestionKind::Input { .. } => "input",
        QuestionKind::ChangedText | QuestionKind::Retrospective => "choice",
        QuestionKind::Limit(reached) => {
            suggestion = Some(
                reached
                    .measure
                    .show(reached.limit.max(reached.used).saturating_mul(2)),
            );
            "limit"
        }
    };
    let mut approval = question.approval.take();
    for output in approval
        .iter_mut()
        .flat_map(|approval| &mut approval.outputs)
    {
        output.text = harmless(&output.text);
    }
    Some(QuestionCard {
        kind,
        asked_at: inspection.timeline.last_asked_at(asked.id.as_str()),
        question,
        approval,
        suggestion,
    })
}

/// It takes the steps' details out of `mission`.
fn task_cards(inspection: &Inspection, mission: &mut MissionStatus) -> Vec<TaskCard> {
    let details = std::mem::take(&mut mission.step_details);
    let mut details_by_id: HashMap<&String, _> = mission.steps.keys().zip(details).collect();
    let mut cards = Vec::new();
    for outline in inspection.outline() {
        let Some((id, step)) = mission.steps.get_key_value(outline.id.as_str()) else {
            continue;
        };
        let Some(details) = details_by_id.remove(id) else {
            continue;
        };
        cards.push(TaskCard {
            state: step.state.clone(),
            usage: details.usage,
            holder: details.holder,
            progress: details.progress,
            history: inspection.timeline.task(&outline.id).clone(),
            outline,
        });
    }
    cards
}

/// Drops colour codes from every text, and spells out the characters that would hide or reorder it.
pub fn readable(value: Value) -> Value {
    match value {
        Value::String(text) => harmless(&text).into(),
        Value::Array(items) => items.into_iter().map(readable).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, readable(field)))
            .collect(),
        other => other,
    }
}
