//! Where a run has stopped, in words, with the command that goes on.

use kittyc_compiler::{Code, Diagnostic, Target};
use kittyc_engine::event::flow::BrokenInvariant;
use kittyc_engine::event::workspace::{Obstacle, WorkspaceOpened};
use kittyc_engine::event::{Advice, Issued, StepResult};
use kittyc_engine::{FailureKind, RecordedFailure, RerunReason, Stop, TaskId};
use kittyc_runtime::quoted;
use kittyc_runtime::service::{RunView, report_command, target_name};
use serde_json::Value;

use super::questions;
use crate::console::Console;

/// Completes a sentence that starts with the task's id.
pub const RATE_LIMITED: &str =
    "keeps meeting a rate limit or a quota of its agent's provider, and has used no attempt";

/// One thing that a run waits for.
pub struct StopText {
    pub text: String,
    /// What goes on from there, in this order.
    pub commands: Vec<String>,
}

impl StopText {
    pub fn new(text: impl Into<String>, commands: impl IntoIterator<Item = String>) -> StopText {
        StopText {
            text: text.into(),
            commands: commands.into_iter().collect(),
        }
    }
}

/// A plain `resume` would refuse a mission that has been edited.
pub fn resume_command(view: &RunView) -> String {
    let flag = if view.is_edited {
        " --accept-changes"
    } else {
        ""
    };
    format!("kittyc resume --mission {}{flag}", view.folder.slug)
}

pub fn rerun_command(view: &RunView, task: &TaskId) -> String {
    format!("{} --rerun {}", resume_command(view), quoted(task.as_str()))
}

/// With no `--mission`, it makes a new folder.
pub fn new_run_command(console: &Console, view: &RunView) -> String {
    let name = match &view.target {
        Target::Path(path) => console.path_argument(path),
        key => target_name(key),
    };
    format!("kittyc run {}", quoted(&name))
}

fn ended_for_good(console: &Console, view: &RunView) -> String {
    format!(
        "the run has ended for good; `{}` starts a new one",
        new_run_command(console, view)
    )
}

fn errors(console: &Console, view: &RunView) -> Vec<Diagnostic> {
    view.stops
        .iter()
        .filter_map(|stop| error(console, view, stop))
        .collect()
}

/// None if the stop is only a pause.
pub fn error(console: &Console, view: &RunView, stop: &Stop) -> Option<Diagnostic> {
    let slug = &view.folder.slug;
    match stop {
        Stop::Interrupted => Some(
            Diagnostic::new(
                Code::Interrupted,
                "the run was interrupted, and its steps have been stopped",
            )
            .help(format!("`{}` goes on from here", resume_command(view))),
        ),
        Stop::Rejected(failure) => Some(
            Diagnostic::new(
                Code::AuditRejected,
                format!("the audit `{}` {}", failure.task, failure.cause),
            )
            .help(format!(
                "{}, and `kittyc retrospect run --mission {slug}` learns from this one",
                ended_for_good(console, view)
            ))
            .detail("step_id", &failure.task),
        ),
        Stop::Stopped(stopped) => Some(
            Diagnostic::new(
                Code::MissionStopped,
                format!(
                    "`{}` has stopped the mission: {}",
                    stopped.step_id, stopped.reason
                ),
            )
            .help(ended_for_good(console, view))
            .detail("step_id", &stopped.step_id)
            .detail("reason", &stopped.reason),
        ),
        Stop::Canceled(cancellation) => Some(
            Diagnostic::new(
                Code::RunCanceled,
                format!("the run {}", cancellation.cause()),
            )
            .help(ended_for_good(console, view))
            .detail("canceled_by", &cancellation.by.actor_id)
            .detail("reason", &cancellation.reason),
        ),
        Stop::InvariantBroken(broken) => Some(invariant_broken(view, broken)),
        Stop::Failed {
            failure,
            is_retrospective,
            ..
        } => {
            let code = match failure.kind {
                FailureKind::Work(StepResult::OutputTooLarge) => Code::LimitExceeded,
                _ if failure.is_too_large => Code::StepLimitExceeded,
                _ if *is_retrospective => Code::CompletionBlocked,
                _ => Code::StepFailed,
            };
            Some(step_failed(view, failure, code, retry_command(view, stop)))
        }
        _ => None,
    }
}

/// For a stop that is an error. None if the run has ended for good.
fn retry_command(view: &RunView, stop: &Stop) -> Option<String> {
    match stop {
        _ if view.is_over => None,
        Stop::Failed {
            failure,
            needs_rerun: true,
            ..
        } => Some(rerun_command(view, &failure.task)),
        _ => Some(resume_command(view)),
    }
}

fn invariant_broken(view: &RunView, broken: &BrokenInvariant) -> Diagnostic {
    let help = format!(
        "remove the cause, then `{}` checks it again; `--rerun STEP` does a step or an audit again, and `--accept-changes` adopts an edited mission",
        resume_command(view)
    );
    let help = if view.is_over {
        "see to it yourself, since the run has ended for good".to_owned()
    } else {
        help
    };
    Diagnostic::new(Code::InvariantBroken, broken.message())
        .help(help)
        .detail("invariant", &broken.name)
        .detail("step_id", &broken.step_id)
}

/// Reports the stops that make a command fail, and says whether there were any.
pub fn report_errors(console: &Console, view: &RunView) -> bool {
    let errors = errors(console, view);
    // In `check` this code is a mistake in a file. Here it is a run that was refused, like one whose step has failed.
    if errors
        .first()
        .is_some_and(|first| first.code == Code::InvariantBroken)
    {
        console.exit_with(Code::StepFailed.exit_status());
    }
    let has_errors = !errors.is_empty();
    console.report(errors);
    has_errors
}

fn step_failed(
    view: &RunView,
    failure: &RecordedFailure,
    code: Code,
    retry_command: Option<String>,
) -> Diagnostic {
    let advice = advice(&view.folder.slug, failure.advice.as_ref());
    let help = match retry_command {
        None => "do this clean-up yourself, since the run has ended for good".to_owned(),
        Some(command) if failure.advice.is_some() || view.is_edited => {
            format!("{advice}, then `{command}` tries it again")
        }
        Some(command) => format!(
            "{advice}, then `{command}` tries it again; add `--accept-changes` if you edit the mission"
        ),
    };
    let failed = Diagnostic::new(
        code,
        format!("the step `{}` {}", failure.task, failure.cause),
    )
    .help(help)
    .detail("last_output", view.last_output(failure))
    .detail("step_id", &failure.task)
    .detail("attempt", failure.attempt)
    .detail("output_dir", view.output_folder(failure));
    match &failure.refused_by {
        Some(citation) => citation.add_to(failed),
        None => failed,
    }
}

fn advice(slug: &str, advice: Option<&Advice>) -> String {
    match advice {
        None => "remove the cause".to_owned(),
        Some(Advice::Text(text)) => text.clone(),
        Some(Advice::OverruleReview { package, lane }) => format!(
            "put the work right, or overrule the review with \
             `kittyc move {package} --mission {slug} --to {lane} --force --reason TEXT --review NAME`"
        ),
        Some(Advice::AcceptFailingTests { package }) => format!(
            "make the tests pass, or accept their failures with \
             `kittyc move {package} --to for_review --done --mission {slug}`"
        ),
    }
}

/// Completes a sentence that starts with the task's id.
pub fn rerun_reason(reason: &RerunReason) -> String {
    match reason {
        RerunReason::MayHaveActed => {
            "is a `once` step that may have had its effect already".to_owned()
        }
        RerunReason::RunningElsewhere { host } => {
            format!("was left running on `{host}`, in another checkout")
        }
        RerunReason::StillAlive => "still has a process from before kittyc was stopped".to_owned(),
    }
}

/// Says the errors as well as the pauses. A stopped run is no failure of a command that only looks at it.
pub fn say_all(console: &Console, view: &RunView) {
    if view.is_edited {
        console.say("The mission has been edited since the run started. `--accept-changes` adopts the new text, and `--ignore-changes` keeps the old.");
    }
    for error in errors(console, view) {
        console.say(format!("Stopped: {}", error.message));
        for note in &error.notes {
            console.say(format!("  {note}"));
        }
        console.say(format!(
            "  {}",
            console.command(&error.help.unwrap_or_default())
        ));
    }
    say_pauses(console, view);
}

pub fn say_pauses(console: &Console, view: &RunView) {
    for pause in view
        .stops
        .iter()
        .filter_map(|stop| pause(console, view, stop))
    {
        console.say(pause.text);
        for command in &pause.commands {
            console.say_command(command);
        }
    }
}

/// The commands that take the run further, each once and as it must be typed here.
pub fn next_commands(console: &Console, view: &RunView) -> Vec<String> {
    let mut commands = Vec::new();
    for stop in &view.stops {
        let of_stop = match pause(console, view, stop) {
            Some(pause) => pause.commands,
            None => Vec::from_iter(retry_command(view, stop)),
        };
        for command in of_stop.iter().map(|command| console.command(command)) {
            commands.retain(|earlier| *earlier != command);
            commands.push(command);
        }
    }
    commands
}

/// None if the stop is an error.
pub fn pause(console: &Console, view: &RunView, stop: &Stop) -> Option<StopText> {
    let slug = &view.folder.slug;
    let is_interrupted = matches!(view.stops.first(), Some(Stop::Interrupted));
    Some(match stop {
        Stop::Interrupted
        | Stop::Rejected(_)
        | Stop::Stopped(_)
        | Stop::Canceled(_)
        | Stop::InvariantBroken(_)
        | Stop::Failed { .. } => return None,
        // The interruption's own message says how to go on.
        Stop::Ready(_) if is_interrupted => return None,
        Stop::Ready(_) if view.is_live => StopText::new("Another kittyc is driving the run.", []),
        Stop::Ready(task) => ready(view, task.as_ref()),
        Stop::RateLimited(task) => StopText::new(
            format!("Paused: `{task}` {RATE_LIMITED}. When that has passed:"),
            [resume_command(view)],
        ),
        Stop::MergePaused {
            task,
            workspace,
            obstacle,
        } => StopText::new(
            format!("Paused: {}", paused_merge(task, workspace, obstacle)),
            [resume_command(view)],
        ),
        Stop::Completed => completion(view),
        Stop::Running(task) => StopText::new(
            format!("`{task}` is running in another kittyc. To watch it:"),
            [step_command("logs --follow", slug, task)],
        ),
        Stop::Canceling(cancellation) if !view.is_live && view.stops.len() == 1 => StopText::new(
            format!(
                "The run {}.\nIt has yet to be cleaned up. To do that and end it (`--no-cleanup` only ends it):",
                cancellation.cause()
            ),
            [format!("kittyc cancel --mission {slug}")],
        ),
        Stop::Canceling(cancellation) => StopText::new(
            format!(
                "The run {}.\nIt ends once its clean-ups are done. To end it without them:",
                cancellation.cause()
            ),
            [format!("kittyc cancel --mission {slug} --no-cleanup")],
        ),
        Stop::NeedsRerun { task, reason } => StopText::new(
            format!(
                "Paused: `{task}` {}. When you know that it is safe to start it again:",
                rerun_reason(reason)
            ),
            [rerun_command(view, task)],
        ),
        Stop::HandedOut {
            issued,
            needs_answer,
            ..
        } => hand_out(console, view, issued, *needs_answer),
        Stop::Question(question) => questions::pause(console, view, view.question(&question.id)?),
    })
}

/// `verb` is a command that takes a step, such as `diff`.
pub fn step_command(verb: &str, slug: &str, task: &TaskId) -> String {
    let separator = if task.as_str().starts_with('-') {
        "-- "
    } else {
        ""
    };
    format!(
        "kittyc {verb} --mission {slug} {separator}{}",
        quoted(task.as_str())
    )
}

/// It ends by leading up to the command that goes on.
pub fn paused_merge(task: &TaskId, workspace: &WorkspaceOpened, obstacle: &Obstacle) -> String {
    format!(
        "`{task}` is done and cannot be merged yet, since {}.\nIts work is kept in {}, on the branch {}.\nTo go on, {}, and then:",
        obstacle.cause,
        workspace.path(),
        workspace.branch(),
        obstacle.advice
    )
}

fn completion(view: &RunView) -> StopText {
    let output = match &view.output {
        Some(Value::String(text)) => format!("Output: {text}\n"),
        Some(value) => format!("Output: {value}\n"),
        None => String::new(),
    };
    StopText::new(format!("{output}{} is complete.", view.folder.slug), [])
}

fn ready(view: &RunView, next_task: Option<&TaskId>) -> StopText {
    let text = match next_task {
        _ if view.has_crashed => "The run has lost its kittyc. This stops what is left of its steps, and starts them again:".to_owned(),
        Some(task) => format!("`{task}` is next. To go on:"),
        None => "The run waits for nothing. To go on:".to_owned(),
    };
    let command = match view.run_id {
        Some(_) => resume_command(view),
        None => format!(
            "kittyc run {} --mission {}",
            quoted(&view.key),
            view.folder.slug
        ),
    };
    StopText::new(text, [command])
}

fn hand_out(console: &Console, view: &RunView, issued: &Issued, needs_answer: bool) -> StopText {
    let agent = issued.agent_id.as_deref();
    let mut text = format!(
        "Paused: `{}` waits for {}. Its prompt is in\n  {}\n",
        issued.step_id,
        holder(agent),
        console.path(&view.prompt_file(issued))
    );
    if let Some(workspace) = view.workspace_path(issued) {
        text += &format!("It is to be done in\n  {}\n", console.path(workspace));
    }
    let report = report_command(
        &view.folder.slug,
        &issued.step_id,
        issued.attempt,
        agent,
        needs_answer,
    );
    StopText::new(text + "When it is done:", [report])
}

/// Who a step that was handed out waits for.
pub fn holder(agent: Option<&str>) -> String {
    match agent {
        Some(agent) => format!("`{agent}`"),
        None => "an agent".to_owned(),
    }
}
