//! Runs the project's `notify` command when a run needs a person, or has ended.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic};
use kittyc_engine::event::Event;
use kittyc_engine::policy::word;
use kittyc_engine::{Actor, Stop, TaskId};
use serde::Serialize;

use crate::exec::supervisor::{self, Child, Exit};
use crate::store::attempt_files::AttemptFolders;
use crate::threads::locked;
use crate::{Context, MissionFolder, Silent, clock, encoding};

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
    /// The rest of a sentence that starts with the mission's slug.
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

    /// For the first question that these events ask. So a question that stays open gives only one.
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
    pub fn of_stops(stops: &[Stop]) -> Option<Notification> {
        use Occasion::*;
        let (stop, others) = stops.split_first()?;
        let (occasion, task, mut predicate) = match stop {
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
        for other in others {
            if let Stop::Failed { failure, .. } = other {
                predicate += &format!("; also, `{}` {}", failure.task, failure.cause);
            }
        }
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
}

/// Runs the command for one notification after another, on a thread of its own, so that the run never waits for it.
/// Dropping it waits for the last. Drop the driver's lock first, since the command may well be a `kittyc`.
pub struct Notifier<'a> {
    context: Context<'a>,
    mission: MissionFolder,
    /// It has a folder for each time that the command has run.
    output: PathBuf,
    /// The latest thread, which waits for the one before. It gives the warnings of all.
    latest: Mutex<Option<JoinHandle<Vec<Diagnostic>>>>,
}

impl<'a> Notifier<'a> {
    pub fn new(
        context: &Context<'a>,
        mission: &MissionFolder,
        attempts: &AttemptFolders,
    ) -> Notifier<'a> {
        Notifier {
            context: context.clone(),
            mission: mission.clone(),
            // No step has a folder of this name, since `safe_name` takes a leading dot away.
            output: attempts.run_folder.join(".notify"),
            latest: Mutex::default(),
        }
    }

    pub fn send(&self, notification: &Notification) {
        let context = &self.context;
        let Some(script) = &context.settings.notify else {
            return;
        };
        let command = self.command(script, notification);
        let folder = self.output.join(clock::new_id());
        let (project, policy, settings) = (
            context.project.clone(),
            context.policy.clone(),
            context.settings.clone(),
        );
        let mut latest = locked(&self.latest);
        let earlier = latest.take();
        *latest = Some(std::thread::spawn(move || {
            let mut warnings = warnings_of(earlier);
            warnings.extend(run(
                &Context::new(&project, &Silent, policy, settings),
                command,
                &folder,
            ));
            warnings
        }));
    }

    fn command(&self, script: &str, notification: &Notification) -> Command {
        let slug = &self.mission.slug;
        let message = self
            .context
            .secrets
            .masked(&format!("{slug} {}", notification.predicate));
        let task = notification.task.as_ref().map_or("", TaskId::as_str);
        let as_variable =
            |text: &str| encoding::excerpt(&encoding::one_line(text)).replace('\0', "");
        let mut command = supervisor::shell(script);
        command
            .env("KITTYC_EVENT", word(notification.occasion))
            .env("KITTYC_MISSION", slug)
            .env("KITTYC_MISSION_DIR", &self.mission.path)
            .env("KITTYC_EVENT_STEP", as_variable(task))
            .env("KITTYC_MESSAGE", as_variable(&message));
        command
    }
}

impl Drop for Notifier<'_> {
    fn drop(&mut self) {
        self.context
            .warn_of_all(warnings_of(locked(&self.latest).take()));
    }
}

fn warnings_of(thread: Option<JoinHandle<Vec<Diagnostic>>>) -> Vec<Diagnostic> {
    thread
        .and_then(|thread| thread.join().ok())
        .unwrap_or_default()
}

/// A warning if it fails. That changes nothing in the run.
fn run(context: &Context, command: Command, folder: &Path) -> Option<Diagnostic> {
    let child = Child {
        id: "notify",
        command,
        input: None,
        folder,
        name: "notify",
        timeout: Some(TIMEOUT),
    };
    let (cause, said) = match supervisor::run(&context.site(), child) {
        Ok(finished) if finished.exit == Exit::Interrupted => return None,
        Ok(finished) => (finished.failure()?, finished.last_output()),
        Err(error) => ("could not start".to_owned(), error.summary()),
    };
    let mut warning = Diagnostic::new(Code::NotifyFailed, format!("the `notify` command {cause}"))
        .help("correct `notify` in `.kittify/kittyc.yaml`; the run is not affected");
    if !said.is_empty() {
        warning = warning.note(said);
    }
    Some(warning)
}
