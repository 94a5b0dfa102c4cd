//! Where a run stands, in the JSON fields of Spec Kitty's `next`.

use kittyc_engine::{SenseOrigin, Stop, TaskId};
use kittyc_runtime::service::{Approval, NextKind, Progress, RunView, progress};
use kittyc_runtime::{Project, Question};
use serde::Serialize;
use serde_json::{Value, json};

use super::stops;
use crate::console::Console;

#[derive(Default, Serialize)]
pub struct NextFields {
    kind: &'static str,
    agent: Option<String>,
    mission_slug: String,
    mission_number: String,
    mission_type: String,
    mission: String,
    mission_state: String,
    timestamp: String,
    action: Option<String>,
    wp_id: Option<String>,
    workspace_path: Option<String>,
    prompt_file: Option<String>,
    reason: Option<String>,
    guard_failures: Vec<String>,
    progress: Option<Progress>,
    origin: Value,
    run_id: Option<String>,
    step_id: Option<String>,
    decision_id: Option<String>,
    input_key: Option<String>,
    question: Option<String>,
    options: Option<Vec<String>>,
    is_query: bool,
    preview_step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt: Option<u32>,
    /// Every question has this field, which is null if it has no details.
    #[serde(skip_serializing_if = "Option::is_none")]
    question_details: Option<Value>,
    /// For a term, where each of the options comes from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sense_origins: Vec<SenseOrigin>,
    /// For an audit, what is being approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<Approval>,
}

impl NextFields {
    pub fn new(
        console: &Console,
        project: &Project,
        view: &RunView,
        agent: Option<&str>,
    ) -> NextFields {
        let action = view.next_action(agent);
        let mut fields = NextFields {
            kind: match action.kind {
                NextKind::Step => "step",
                NextKind::DecisionRequired => "decision_required",
                NextKind::Terminal => "terminal",
                NextKind::Blocked => "blocked",
            },
            agent: agent.map(str::to_owned),
            mission_slug: view.folder.slug.clone(),
            mission_number: view.folder.number(),
            mission_type: view.key.clone(),
            mission: view.key.clone(),
            mission_state: "unknown".to_owned(),
            timestamp: kittyc_runtime::timestamp(),
            progress: progress(project, &view.folder),
            origin: json!({"mission_tier": "frozen", "mission_path": view.origin}),
            run_id: view.run_id.clone(),
            ..NextFields::default()
        };
        fields.describe(console, view, action.stop, action.kind);
        fields
    }

    /// The same, as the response to a `next` that only looks.
    pub fn into_query(self) -> NextFields {
        NextFields {
            kind: "query",
            origin: json!({}),
            is_query: true,
            ..self
        }
    }

    fn describe(&mut self, console: &Console, view: &RunView, stop: &Stop, kind: NextKind) {
        match stop {
            Stop::Completed => {
                self.mission_state = "done".to_owned();
                self.reason = Some("All mission steps completed".to_owned());
            }
            Stop::Interrupted => self.reason = Some("interrupted".to_owned()),
            Stop::Rejected(failure) | Stop::Failed { failure, .. } => {
                self.set_step(&failure.task);
                self.reason = stops::error(console, view, stop).map(|error| error.message);
            }
            Stop::Stopped(stopped) => {
                self.set_step(&stopped.step_id);
                self.reason = stops::error(console, view, stop).map(|error| error.message);
            }
            Stop::Canceled(cancellation) | Stop::Canceling(cancellation) => {
                self.reason = Some(format!("the run {}", cancellation.cause()));
            }
            Stop::InvariantBroken(broken) => {
                if let Some(task) = &broken.step_id {
                    self.set_step(task);
                }
                self.reason = Some(broken.message());
            }
            Stop::RateLimited(task) => {
                self.set_step(task);
                self.reason = Some(format!("`{task}` {}", stops::RATE_LIMITED));
            }
            Stop::NeedsRerun { task, reason } => {
                let reason = stops::rerun_reason(reason);
                let command = stops::rerun_command(view, task);
                self.set_step(task);
                self.reason = Some(format!("`{task}` {reason}; `{command}` starts it again"));
            }
            Stop::MergePaused {
                task,
                workspace,
                obstacle,
            } => {
                let command = stops::resume_command(view);
                self.set_step(task);
                self.reason = Some(format!(
                    "{} {command}",
                    stops::paused_merge(task, workspace, obstacle)
                ));
            }
            Stop::Running(task) => {
                self.set_step(task);
                self.reason = Some(format!("`{task}` is running"));
            }
            Stop::Ready(task) => {
                self.preview_step = task.as_ref().map(TaskId::to_string);
                if view.run_id.is_none() {
                    self.mission_state = "not_started".to_owned();
                } else if let Some(task) = task {
                    self.set_step(task);
                }
            }
            Stop::HandedOut { issued, .. } if kind == NextKind::Blocked => {
                self.reason = Some(format!(
                    "waiting for `{}`, which another agent holds",
                    issued.step_id
                ));
            }
            Stop::HandedOut {
                issued,
                package,
                failed_check,
                ..
            } => {
                self.set_step(&issued.step_id);
                self.wp_id = package.as_ref().map(ToString::to_string);
                self.prompt_file = Some(view.prompt_file(issued).to_string_lossy().into_owned());
                self.workspace_path = view
                    .workspace_path(issued)
                    .map(|path| path.to_string_lossy().into_owned());
                self.attempt = Some(issued.attempt);
                if let Some(check) = failed_check {
                    self.guard_failures
                        .push(format!("`{}` {}", check.task, check.cause));
                }
            }
            Stop::Question(question) => {
                self.set_step(&question.task);
                self.set_question(
                    view.question(&question.id)
                        .cloned()
                        .unwrap_or_else(|| question.into()),
                );
            }
        }
    }

    /// Spec Kitty has three fields for the one step.
    fn set_step(&mut self, task: &TaskId) {
        self.mission_state = task.to_string();
        self.action = Some(task.to_string());
        self.step_id = Some(task.to_string());
    }

    fn set_question(&mut self, question: Question) {
        let reason = match question.input_key {
            Some(_) => "missing_required_input",
            None => "pending_decision",
        };
        self.reason = Some(reason.to_owned());
        self.decision_id = Some(question.decision_id);
        self.input_key = question.input_key;
        self.question = Some(question.question);
        self.question_details = Some(question.details.into());
        self.sense_origins = question.sense_origins;
        self.approval = question.approval;
        if !question.options.is_empty() {
            self.options = Some(question.options);
        }
    }
}
