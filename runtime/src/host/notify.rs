//! Runs the project's `notify` command when a run needs a person, or has ended.

use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic};
use kittyc_engine::event::Event;
use kittyc_engine::policy::word;
use kittyc_engine::{Actor, Stop, TaskId};
use serde::Serialize;

use super::workbench::Workbench;
use crate::exec::supervisor::{self, Child};
use crate::{clock, encoding};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Occasion {
    Question,
    /// It waits for a person, and not for an answer.
    Paused,
    Failed,
    Rejected,
    Canceled,
    Completed,
}

pub struct Notification {
    occasion: Occasion,
    task: Option<TaskId>,
    /// It follows the mission's slug.
    predicate: String,
}

impl Notification {
    fn new(occasion: Occasion, task: Option<&TaskId>, predicate: String) -> Notification {
        Notification {
            occasion,
            task: task.cloned(),
            predicate,
        }
    }

    /// For the first question that these events ask. A question that stays open is not told of again.
    pub fn of_questions(events: &[(Actor, Event)]) -> Option<Notification> {
        let (task, text) = events.iter().find_map(|(_, event)| match event {
            Event::DecisionInputRequested(asked) => Some((&asked.task, &asked.text)),
            Event::GlossaryClarificationRequested(asked) => Some((&asked.step_id, &asked.question)),
            _ => None,
        })?;
        Some(Notification::new(
            Occasion::Question,
            Some(task),
            format!("waits for an answer: {text}"),
        ))
    }

    /// For a run that has come to rest. None if nobody is needed, or if they know already.
    pub fn of_stop(stop: &Stop) -> Option<Notification> {
        use Occasion::*;
        let (occasion, task, predicate) = match stop {
            Stop::Completed => (Completed, None, "is complete".to_owned()),
            Stop::Canceled(cancellation) => (Canceled, None, cancellation.cause()),
            Stop::Rejected(audit) => (
                Rejected,
                Some(&audit.task),
                format!("has ended: `{}` {}", audit.task, audit.cause),
            ),
            Stop::Stopped(stopped) => (
                Failed,
                Some(&stopped.step_id),
                format!("has stopped: {}", stopped.reason),
            ),
            Stop::Failed { failure, .. } => (
                Failed,
                Some(&failure.task),
                format!("has failed: `{}` {}", failure.task, failure.cause),
            ),
            Stop::InvariantBroken(broken) => (
                Failed,
                broken.step_id.as_ref(),
                format!("has failed: {}", broken.message()),
            ),
            Stop::RateLimited(task) => (
                Paused,
                Some(task),
                format!("is paused: `{task}` has met a rate limit"),
            ),
            Stop::NeedsRerun { task, .. } => (
                Paused,
                Some(task),
                format!("is paused: `{task}` waits for `--rerun`"),
            ),
            Stop::MergePaused { task, obstacle, .. } => (
                Paused,
                Some(task),
                format!(
                    "is paused: `{task}` cannot be merged, since {}",
                    obstacle.cause
                ),
            ),
            Stop::Interrupted
            | Stop::Question(_)
            | Stop::HandedOut { .. }
            | Stop::Canceling(_)
            | Stop::Running(_)
            | Stop::Ready(_) => return None,
        };
        Some(Notification::new(occasion, task, predicate))
    }

    /// For a run that an error has broken off.
    pub fn of_error(error: &crate::Error) -> Notification {
        Notification::new(
            Occasion::Failed,
            None,
            format!("has failed: {}", error.summary()),
        )
    }

    /// A command that fails earns a warning, and changes nothing in the run.
    pub fn send(&self, workbench: &Workbench) {
        let context = &workbench.context;
        let Some(script) = &context.settings.notify else {
            return;
        };
        let slug = &workbench.folder.slug;
        let message = context
            .secrets
            .masked(&format!("{slug} {}", self.predicate));
        let as_variable =
            |text: &str| encoding::excerpt(&encoding::one_line(text)).replace('\0', "");
        let mut command = supervisor::shell(script);
        command
            .env("KITTYC_EVENT", word(self.occasion))
            .env("KITTYC_MISSION", slug)
            .env("KITTYC_MISSION_DIR", &workbench.folder.path)
            .env(
                "KITTYC_EVENT_STEP",
                as_variable(self.task.as_ref().map_or("", TaskId::as_str)),
            )
            .env("KITTYC_MESSAGE", as_variable(&message));
        // No step has a folder of this name, since `safe_name` takes a leading dot away.
        let folder = workbench
            .attempts
            .run_folder
            .join(".notify")
            .join(clock::new_id());
        let child = Child {
            id: "notify",
            command,
            input: None,
            folder: &folder,
            name: "notify",
            timeout: Some(TIMEOUT),
        };
        let problem = match supervisor::run(&context.site(), child) {
            Ok(finished) => finished
                .failure()
                .map(|cause| (cause, finished.last_output())),
            Err(error) => Some(("could not start".to_owned(), error.summary())),
        };
        if let Some((cause, said)) = problem {
            let mut warning =
                Diagnostic::new(Code::NotifyFailed, format!("the `notify` command {cause}"))
                    .help("correct `notify` in `.kittify/kittyc.yaml`; the run is not affected");
            if !said.is_empty() {
                warning = warning.note(said);
            }
            context.warn(&warning);
        }
    }
}
