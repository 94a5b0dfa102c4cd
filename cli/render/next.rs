//! Where a run stands: in Spec Kitty's `next` fields, and in words with the command that goes on.

use kittyc_compiler::{Code, Diagnostic};
use kittyc_runtime::{Project, Question, Standing, Stop, progress, quoted};
use serde_json::{Value, json};

use crate::console::Console;

/// The stop that concerns this agent: trouble first, then its own step, a free one, a question, and others' steps.
pub fn stop_for<'s>(standing: &'s Standing, agent: Option<&str>) -> &'s Stop {
    let rank = |stop: &&Stop| match stop {
        Stop::HandedOut(out) if out.agent.is_some() && out.agent.as_deref() == agent => 1,
        Stop::HandedOut(out) if out.agent.is_none() || agent.is_none() => 2,
        Stop::Question(_) => 3,
        Stop::HandedOut(_) | Stop::Running(_) | Stop::Ready(_) => 4,
        _ => 0,
    };
    standing
        .stops
        .iter()
        .min_by_key(rank)
        .unwrap_or(&Stop::Ready(None))
}

pub fn fields(
    project: &Project,
    standing: &Standing,
    agent: Option<&str>,
    is_query: bool,
) -> Value {
    let mut next = json!({
        "kind": "blocked", "agent": agent, "mission_slug": standing.folder.slug, "mission_number": standing.folder.number(),
        "mission_type": standing.key, "mission": standing.key, "mission_state": "unknown", "timestamp": kittyc_runtime::timestamp(),
        "action": null, "wp_id": null, "workspace_path": null, "prompt_file": null, "reason": null, "guard_failures": [],
        "progress": progress(project, &standing.folder), "origin": {}, "run_id": standing.run_id, "step_id": null, "decision_id": null,
        "input_key": null, "question": null, "options": null, "is_query": is_query, "preview_step": null,
    });
    let (step, own) = match stop_for(standing, agent) {
        Stop::Completed => (
            None,
            json!({"kind": "terminal", "mission_state": "done", "reason": "All mission steps completed"}),
        ),
        Stop::Interrupted => (None, json!({"reason": "interrupted"})),
        Stop::Refused { step, cause } => (Some(step), json!({"reason": cause.message})),
        Stop::NeedsRerun { step, why, command } => (
            Some(step),
            json!({"reason": format!("`{step}` {why}; `{command}` starts it again")}),
        ),
        Stop::Running(step) => (
            Some(step),
            json!({"reason": format!("`{step}` is running")}),
        ),
        Stop::Ready(step) if standing.run_id.is_none() => (
            None,
            json!({"mission_state": "not_started", "preview_step": step}),
        ),
        Stop::Ready(step) => (step.as_ref(), json!({"preview_step": step})),
        Stop::HandedOut(out)
            if agent.is_some() && out.agent.is_some() && out.agent.as_deref() != agent =>
        {
            (
                None,
                json!({"reason": format!("waiting for `{}`, which another agent holds", out.step)}),
            )
        }
        Stop::HandedOut(out) => (
            Some(&out.step),
            json!({"kind": "step", "wp_id": out.work_package, "prompt_file": out.prompt_file.to_string_lossy(), "guard_failures": out.guard_failures, "attempt": out.attempt}),
        ),
        Stop::Question(question) => (
            Some(&question.step_id),
            json!({
                "kind": "decision_required", "decision_id": question.decision_id, "input_key": question.input_key, "question": question.question,
                "options": Some(&question.options).filter(|options| !options.is_empty()), "question_details": question.details,
                "reason": if question.input_key.is_some() { "missing_required_input" } else { "pending_decision" },
            }),
        ),
    };
    step.iter().for_each(|step| {
        ["mission_state", "action", "step_id"]
            .iter()
            .for_each(|field| next[field] = json!(step))
    });
    own.as_object()
        .into_iter()
        .flatten()
        .for_each(|(field, value)| next[field] = value.clone());
    if is_query {
        next["kind"] = "query".into();
    } else {
        next["origin"] = json!({"mission_tier": "frozen", "mission_path": standing.origin});
    }
    next
}

/// What makes the command a failure, if anything does.
pub fn errors(standing: &Standing) -> impl Iterator<Item = Diagnostic> {
    standing.stops.iter().filter_map(|stop| match stop {
        Stop::Refused { cause, .. } => Some(cause.clone()),
        Stop::Interrupted => {
            let help = format!(
                "`kittyc resume --mission {}` goes on from here",
                standing.folder.slug
            );
            Some(
                Diagnostic::new(
                    Code::Interrupted,
                    "the run was interrupted, and its steps have been stopped",
                )
                .help(help),
            )
        }
        _ => None,
    })
}

/// For a command that only looks, to which a stopped run is no failure.
pub fn say_all(console: &Console, standing: &Standing) {
    for error in errors(standing) {
        console.say(format!(
            "Stopped: {}\n  {}",
            error.message,
            console.command(&error.help.unwrap_or_default())
        ));
    }
    say(console, standing);
}

pub fn say(console: &Console, standing: &Standing) {
    let slug = &standing.folder.slug;
    let command = |command: &str| console.say(format!("  {}", console.command(command)));
    for stop in &standing.stops {
        match stop {
            Stop::Completed => console.say(format!("{slug} is complete.")),
            Stop::Interrupted | Stop::Refused { .. } => {}
            Stop::Running(step) => console.say(format!("`{step}` is running in another kittyc.")),
            Stop::Ready(_)
                if standing.stops.len() > 1 && matches!(standing.stops[0], Stop::Interrupted) => {}
            Stop::Ready(step) => {
                console.say(
                    step.as_ref()
                        .map_or("Nothing is in the way. To go on:".to_owned(), |step| {
                            format!("`{step}` is next. To go on:")
                        }),
                );
                command(&match standing.run_id {
                    Some(_) => format!("kittyc resume --mission {slug}"),
                    None => format!("kittyc run {} --mission {slug}", quoted(&standing.key)),
                });
            }
            Stop::NeedsRerun {
                step,
                why,
                command: rerun,
            } => {
                console.say(format!(
                    "Paused: `{step}` {why}. When you know that it is safe to start it again:"
                ));
                command(rerun);
            }
            Stop::HandedOut(out) => {
                let holder = out
                    .agent
                    .as_ref()
                    .map_or("an agent".to_owned(), |agent| format!("`{agent}`"));
                console.say(format!(
                    "Paused: `{}` waits for {holder}. Its prompt is in\n  {}\nWhen it is done:",
                    out.step,
                    console.path(&out.prompt_file)
                ));
                command(&out.command);
            }
            Stop::Question(question) => {
                say_question(console, question);
                command(&match question.term() {
                    Some(term) => format!("kittyc glossary resolve {} SENSE", quoted(term)),
                    None => format!(
                        "kittyc answer --mission {slug} {} VALUE",
                        quoted(&question.decision_id)
                    ),
                });
                command(&format!("kittyc resume --mission {slug}"));
            }
        }
    }
}

/// The lines under a question: its details, or the senses of its term.
pub fn particulars(question: &Question) -> impl Iterator<Item = String> {
    let details = question
        .details
        .iter()
        .flat_map(|details| details.lines())
        .map(|line| format!("  | {line}"));
    let senses = (1..)
        .zip(&question.options)
        .filter(|_| question.term().is_some());
    details.chain(senses.map(|(number, sense)| format!("  {number}. {}", super::one_line(sense))))
}

fn say_question(console: &Console, question: &Question) {
    console.say(format!("Paused for an answer: {}", question.question));
    particulars(question).for_each(|line| console.say(line));
    console.say(match question.options.as_slice() {
        _ if question.term().is_some() => {
            "To go on, with a number or a definition of your own as SENSE:".to_owned()
        }
        [] => "To go on:".to_owned(),
        options => format!(
            "To go on, with {} as VALUE:",
            kittyc_compiler::listed(options, "or")
        ),
    });
}
