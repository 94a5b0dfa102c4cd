//! Where a run has stopped, in words, with the command that goes on.

use kittyc_compiler::{Code, Diagnostic, listed};
use kittyc_engine::event::flow::BrokenInvariant;
use kittyc_engine::event::workspace::{Obstacle, WorkspaceOpened};
use kittyc_engine::event::{Advice, Issued, StepResult};
use kittyc_engine::{FailureKind, RecordedFailure, RerunReason, Stop, TaskId};
use kittyc_runtime::service::{RunView, report_command};
use kittyc_runtime::{Question, quoted};
use serde_json::Value;

use crate::console::Console;
use crate::render::one_line;

/// Completes a sentence that starts with the task's id.
pub const RATE_LIMITED: &str =
    "keeps meeting a rate limit or a quota of its agent's provider, and has used no attempt";

const ENDED_FOR_GOOD: &str =
    "the run has ended for good; start a new one, with another `--mission` or none";

pub fn resume_command(slug: &str) -> String {
    format!("kittyc resume --mission {slug}")
}

pub fn rerun_command(slug: &str, task: &TaskId) -> String {
    format!("{} --rerun {}", resume_command(slug), quoted(task.as_str()))
}

pub fn answer_command(slug: &str, question_id: &str) -> String {
    format!(
        "kittyc answer --mission {slug} {} VALUE",
        quoted(question_id)
    )
}

fn errors(view: &RunView) -> Vec<Diagnostic> {
    view.stops
        .iter()
        .filter_map(|stop| error(view, stop))
        .collect()
}

/// None if the stop is only a pause.
pub fn error(view: &RunView, stop: &Stop) -> Option<Diagnostic> {
    let slug = &view.folder.slug;
    match stop {
        Stop::Interrupted => Some(
            Diagnostic::new(
                Code::Interrupted,
                "the run was interrupted, and its steps have been stopped",
            )
            .help(format!("`{}` goes on from here", resume_command(slug))),
        ),
        Stop::Rejected(failure) => Some(
            Diagnostic::new(
                Code::AuditRejected,
                format!("the audit `{}` {}", failure.task, failure.cause),
            )
            .help(format!(
                "{ENDED_FOR_GOOD}; `kittyc retrospect run --mission {slug}` learns from this one"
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
            .help(ENDED_FOR_GOOD)
            .detail("step_id", &stopped.step_id)
            .detail("reason", &stopped.reason),
        ),
        Stop::InvariantBroken(broken) => Some(invariant_broken(slug, broken)),
        Stop::Failed {
            failure,
            is_retrospective,
            needs_rerun,
        } => {
            let code = match failure.kind {
                FailureKind::Work(StepResult::OutputTooLarge) => Code::LimitExceeded,
                _ if failure.is_too_large => Code::StepLimitExceeded,
                _ if *is_retrospective => Code::CompletionBlocked,
                _ => Code::StepFailed,
            };
            let retry_command = if *needs_rerun {
                rerun_command(slug, &failure.task)
            } else {
                resume_command(slug)
            };
            Some(step_failed(view, failure, code, &retry_command))
        }
        _ => None,
    }
}

fn invariant_broken(slug: &str, broken: &BrokenInvariant) -> Diagnostic {
    let help = format!(
        "remove the cause, then `{}` checks it again; `--rerun STEP` does a step or an audit again, and `--accept-changes` adopts an edited mission",
        resume_command(slug)
    );
    Diagnostic::new(Code::InvariantBroken, broken.message())
        .help(help)
        .detail("invariant", &broken.name)
        .detail("step_id", &broken.step_id)
}

/// Reports the stops that make a command fail, and says whether there were any.
pub fn report_errors(console: &Console, view: &RunView) -> bool {
    let errors = errors(view);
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
    retry_command: &str,
) -> Diagnostic {
    let advice = advice(&view.folder.slug, failure.advice.as_ref());
    Diagnostic::new(
        code,
        format!("the step `{}` {}", failure.task, failure.cause),
    )
    .help(format!("{advice}, then `{retry_command}` tries it again"))
    .detail("last_output", view.last_output(failure))
    .detail("step_id", &failure.task)
    .detail("attempt", failure.attempt)
    .detail("output_dir", view.output_folder(failure))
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
    for error in errors(view) {
        let help = console.command(&error.help.unwrap_or_default());
        console.say(format!("Stopped: {}\n  {help}", error.message));
    }
    say_pauses(console, view);
}

pub fn say_pauses(console: &Console, view: &RunView) {
    let slug = &view.folder.slug;
    let is_interrupted = matches!(view.stops.first(), Some(Stop::Interrupted));
    for stop in &view.stops {
        match stop {
            Stop::Interrupted
            | Stop::Rejected(_)
            | Stop::Stopped(_)
            | Stop::InvariantBroken(_)
            | Stop::Failed { .. } => {}
            Stop::RateLimited(task) => {
                console.say(format!(
                    "Paused: `{task}` {RATE_LIMITED}. When that has passed:"
                ));
                console.say_command(&resume_command(slug));
            }
            Stop::MergePaused {
                task,
                workspace,
                obstacle,
            } => {
                console.say(format!(
                    "Paused: {}",
                    paused_merge(task, workspace, obstacle)
                ));
                console.say_command(&resume_command(slug));
            }
            Stop::Completed => say_completion(console, view),
            Stop::Running(task) => console.say(format!("`{task}` is running in another kittyc.")),
            // The interruption's own message says how to go on.
            Stop::Ready(_) if is_interrupted => {}
            Stop::Ready(task) => say_ready(console, view, task.as_ref()),
            Stop::NeedsRerun { task, reason } => {
                let reason = rerun_reason(reason);
                console.say(format!(
                    "Paused: `{task}` {reason}. When you know that it is safe to start it again:"
                ));
                console.say_command(&rerun_command(slug, task));
            }
            Stop::HandedOut {
                issued,
                needs_answer,
                ..
            } => say_hand_out(console, view, issued, *needs_answer),
            Stop::Question(question) => say_question(console, slug, &question.into()),
        }
    }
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

fn say_completion(console: &Console, view: &RunView) {
    match &view.output {
        Some(Value::String(text)) => console.say(format!("Output: {text}")),
        Some(value) => console.say(format!("Output: {value}")),
        None => {}
    }
    console.say(format!("{} is complete.", view.folder.slug));
}

fn say_ready(console: &Console, view: &RunView, next_task: Option<&TaskId>) {
    match next_task {
        Some(task) => console.say(format!("`{task}` is next. To go on:")),
        None => console.say("Nothing is in the way. To go on:"),
    }
    let slug = &view.folder.slug;
    if view.run_id.is_some() {
        console.say_command(&resume_command(slug));
    } else {
        console.say_command(&format!(
            "kittyc run {} --mission {slug}",
            quoted(&view.key)
        ));
    }
}

fn say_hand_out(console: &Console, view: &RunView, issued: &Issued, needs_answer: bool) {
    let agent = issued.agent_id.as_deref();
    console.say(format!(
        "Paused: `{}` waits for {}. Its prompt is in\n  {}",
        issued.step_id,
        holder(agent),
        console.path(&view.prompt_file(issued))
    ));
    if let Some(workspace) = view.workspace_path(issued) {
        console.say(format!(
            "It is to be done in\n  {}",
            console.path(workspace)
        ));
    }
    console.say("When it is done:");
    console.say_command(&report_command(
        &view.folder.slug,
        &issued.step_id,
        issued.attempt,
        agent,
        needs_answer,
    ));
}

/// Who a step that was handed out waits for.
pub fn holder(agent: Option<&str>) -> String {
    match agent {
        Some(agent) => format!("`{agent}`"),
        None => "an agent".to_owned(),
    }
}

fn say_question(console: &Console, slug: &str, question: &Question) {
    console.say(format!("Paused for an answer: {}", question.question));
    for line in question_details(question) {
        console.say(line);
    }
    if let Some(term) = question.term() {
        console.say(format!(
            "To go on, with a number or a definition of your own as SENSE (add `--mission {slug}` if it holds for this mission only):"
        ));
        console.say_command(&format!("kittyc glossary resolve {} SENSE", quoted(term)));
    } else {
        match question.options.as_slice() {
            [] => console.say("To go on:"),
            options => console.say(format!(
                "To go on, with {} as VALUE:",
                listed(options, "or")
            )),
        }
        console.say_command(&answer_command(slug, &question.decision_id));
    }
    console.say_command(&resume_command(slug));
}

/// The lines under a question: its details, and the senses of its term.
pub fn question_details(question: &Question) -> Vec<String> {
    let details = question.details.as_deref().unwrap_or_default();
    let mut lines: Vec<String> = details.lines().map(|line| format!("  | {line}")).collect();
    if question.term().is_some() {
        for (at, sense) in question.options.iter().enumerate() {
            let mut line = format!("  {}. {}", at + 1, one_line(sense));
            if let Some(origin) = question.sense_origins.get(at) {
                line += &format!(" ({}, confidence {})", origin.scope, origin.confidence);
            }
            lines.push(line);
        }
    }
    lines
}
