//! `RunView`, as the first release had it.

use std::path::PathBuf;

use kittyc_compiler::{Code, Diagnostic};
use kittyc_engine::event::{Advice, StepResult};
use kittyc_engine::{FailureKind, RecordedFailure, RerunReason, Stop as Typed, TaskId};

use crate::encoding::quoted;
use crate::service::{self, RunView};
use crate::{Lane, MissionFolder, Project, Question, Result};

pub struct Standing {
    pub folder: MissionFolder,
    pub key: String,
    pub mission_id: Option<String>,
    pub run_id: Option<String>,
    /// The mission file, as the run stores it.
    pub origin: Option<String>,
    pub lanes: Vec<Lane>,
    /// The most pressing first. There is always one.
    pub stops: Vec<Stop>,
}

pub enum Stop {
    Completed,
    Interrupted,
    /// A step has no attempt left, or an audit has ended the run.
    Refused {
        step: String,
        cause: Diagnostic,
    },
    NeedsRerun {
        step: String,
        why: String,
        command: String,
    },
    HandedOut(HandOut),
    Question(Question),
    /// Another process is driving it.
    Running(String),
    /// Nothing is in the way. This step is next, if any is.
    Ready(Option<String>),
}

pub struct HandOut {
    pub step: String,
    pub work_package: Option<String>,
    pub attempt: u32,
    pub agent: Option<String>,
    pub prompt_file: PathBuf,
    pub command: String,
    /// The checks that the last attempt did not pass.
    pub guard_failures: Vec<String>,
}

/// Reads, and writes nothing.
pub fn look(project: &Project, folder: &MissionFolder) -> Result<Standing> {
    service::view(project, folder).map(Standing::of)
}

impl Standing {
    pub(super) fn of(view: RunView) -> Standing {
        Standing {
            stops: view
                .stops
                .iter()
                .map(|stop| Stop::of(&view, stop))
                .collect(),
            folder: view.folder,
            key: view.key,
            mission_id: view.mission_id,
            run_id: view.run_id,
            origin: view.origin,
            lanes: view.lanes,
        }
    }
}

impl Stop {
    fn of(view: &RunView, stop: &Typed) -> Stop {
        let slug = &view.folder.slug;
        let resume = format!("kittyc resume --mission {slug}");
        let rerun = |task: &TaskId| format!("{resume} --rerun {}", quoted(task.as_str()));
        match stop {
            Typed::Completed => Stop::Completed,
            Typed::Interrupted => Stop::Interrupted,
            Typed::Rejected(failure) => Stop::Refused {
                step: failure.task.to_string(),
                cause: Diagnostic::new(
                    Code::AuditRejected,
                    format!("the audit `{}` {}", failure.task, failure.cause),
                )
                .help("the run has ended for good; start a new one")
                .detail("step_id", &failure.task),
            },
            Typed::Stopped(stopped) => Stop::Refused {
                step: stopped.step_id.to_string(),
                cause: Diagnostic::new(Code::MissionStopped, &stopped.reason)
                    .detail("step_id", &stopped.step_id),
            },
            Typed::Canceled(cancellation) | Typed::Canceling(cancellation) => Stop::Refused {
                step: String::new(),
                cause: Diagnostic::new(
                    Code::RunCanceled,
                    format!("the run {}", cancellation.cause()),
                ),
            },
            Typed::InvariantBroken(broken) => Stop::Refused {
                step: broken
                    .step_id
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
                cause: Diagnostic::new(Code::InvariantBroken, broken.message()),
            },
            Typed::RateLimited(task) => Stop::Ready(Some(task.to_string())),
            Typed::Failed {
                failure,
                is_retrospective,
                needs_rerun,
            } => {
                let code = match failure.kind {
                    FailureKind::Work(StepResult::OutputTooLarge) => Code::LimitExceeded,
                    _ if *is_retrospective => Code::CompletionBlocked,
                    _ => Code::StepFailed,
                };
                let again = if *needs_rerun {
                    rerun(&failure.task)
                } else {
                    resume.clone()
                };
                Stop::Refused {
                    step: failure.task.to_string(),
                    cause: step_failed(view, failure, code, &again),
                }
            }
            Typed::NeedsRerun { task, reason } => Stop::NeedsRerun {
                step: task.to_string(),
                why: match reason {
                    RerunReason::MayHaveActed => {
                        "is a `once` step that may have had its effect already".to_owned()
                    }
                    RerunReason::RunningElsewhere { host } => {
                        format!("was left running on `{host}`, in another checkout")
                    }
                    RerunReason::StillAlive => {
                        "still has a process from before kittyc was stopped".to_owned()
                    }
                },
                command: rerun(task),
            },
            Typed::HandedOut {
                issued,
                package,
                needs_answer,
                failed_check,
            } => Stop::HandedOut(HandOut {
                step: issued.step_id.to_string(),
                work_package: package.as_ref().map(ToString::to_string),
                attempt: issued.attempt,
                agent: issued.agent_id.clone(),
                prompt_file: view.prompt_file(issued),
                command: service::report_command(
                    slug,
                    &issued.step_id,
                    issued.attempt,
                    issued.agent_id.as_deref(),
                    *needs_answer,
                ),
                guard_failures: failed_check
                    .iter()
                    .map(|check| format!("`{}` {}", check.task, check.cause))
                    .collect(),
            }),
            Typed::MergePaused { task, obstacle, .. } => Stop::NeedsRerun {
                step: task.to_string(),
                why: format!("cannot be merged: {}", obstacle.cause),
                command: resume,
            },
            Typed::Question(question) => Stop::Question(question.into()),
            Typed::Running(task) => Stop::Running(task.to_string()),
            Typed::Ready(task) => Stop::Ready(task.as_ref().map(ToString::to_string)),
        }
    }
}

fn step_failed(view: &RunView, failure: &RecordedFailure, code: Code, again: &str) -> Diagnostic {
    let advice = match &failure.advice {
        Some(Advice::Text(advice)) => advice,
        _ => "remove the cause",
    };
    Diagnostic::new(
        code,
        format!("the step `{}` {}", failure.task, failure.cause),
    )
    .help(format!("{advice}, then `{again}` tries it again"))
    .detail("last_output", view.last_output(failure))
    .detail("step_id", &failure.task)
    .detail("attempt", failure.attempt)
    .detail("output_dir", view.output_folder(failure))
}
