//! Says what went wrong with an agent's turn, and what a person can do about it.

use kittyc_compiler::{AgentSetup, StreamFormat};

use super::event::{asks_for_login, tells_of_rate_limit};
use super::transcript::{Transcript, Unfinished};
use super::{Invocation, missing_program, without_root};
use crate::exec::Site;
use crate::exec::supervisor::{self, Exit, Finished};

/// The exit statuses of gemini for a missing login and for a folder that it does not trust.
const GEMINI_NO_LOGIN: i32 = 41;
const GEMINI_UNTRUSTED: i32 = 55;

pub struct Problem {
    pub kind: ProblemKind,
    /// It follows "the step", and holds nothing that the agent printed, so it can go into the log.
    pub cause: String,
    pub advice: Option<String>,
    /// What the agent said about it.
    pub details: String,
    /// A signal or the clock ended it, at a point that it did not choose.
    pub was_cut_off: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ProblemKind {
    /// The agent cannot work until a person does something, so trying again is of no use.
    NotReady,
    /// Its provider refuses for now, so it is worth trying again later.
    RateLimited,
    /// The agent broke off, so its answer says nothing about the work.
    BrokeOff,
    /// A plain command exited with a failure, which is its way to say no.
    SaidNo,
}

pub fn find(
    site: &Site,
    invocation: &Invocation,
    finished: &Finished,
    transcript: &Transcript,
) -> Option<Problem> {
    let agent = invocation.agent;
    let is_text = agent.stream == StreamFormat::Text;
    let unfinished = if is_text {
        None
    } else {
        transcript.unfinished()
    };
    let failure = finished.failure();
    if failure.is_none() && unfinished.is_none() {
        return None;
    }
    let details = match &unfinished {
        None if is_text => finished.last_output(),
        Some(Unfinished::Error(error)) => error.message.clone(),
        Some(Unfinished::EndedOnRefusal(call)) => {
            format!("refused: {}", without_root(site, call))
        }
        _ => site
            .secrets
            .masked(&supervisor::last_lines(&[&finished.stderr])),
    };
    // This comes first, since gemini's advice for a rate limit is to log in another way.
    if is_rate_limited(agent, finished, transcript, &details) {
        return Some(Problem {
            kind: ProblemKind::RateLimited,
            cause: format!(
                "must wait, as the provider of the agent `{}` has reached a rate limit or a quota",
                agent.name
            ),
            advice: None,
            details,
            was_cut_off: false,
        });
    }
    if let Some((cause, advice)) = why_not_ready(site, agent, finished, transcript, &details) {
        return Some(Problem {
            kind: ProblemKind::NotReady,
            cause,
            advice: Some(advice),
            details,
            was_cut_off: false,
        });
    }
    let exited_by_itself = match finished.exit {
        // A shell reports a signal this way. But gemini exits with an HTTP status, which can look the same.
        Exit::Code(129..=192) => matches!(unfinished, Some(Unfinished::Error(_))),
        Exit::Code(_) => true,
        _ => false,
    };
    let (cause, advice) = match (unfinished, failure) {
        (Some(Unfinished::CutShort), Some(failure)) => (failure, None),
        (Some(unfinished), _) if exited_by_itself => describe(&unfinished, invocation),
        (_, failure) => (failure.unwrap_or_default(), None),
    };
    let kind = if is_text && exited_by_itself {
        ProblemKind::SaidNo
    } else {
        ProblemKind::BrokeOff
    };
    Some(Problem {
        kind,
        cause,
        advice,
        details,
        was_cut_off: !exited_by_itself,
    })
}

fn is_rate_limited(
    agent: &AgentSetup,
    finished: &Finished,
    transcript: &Transcript,
    details: &str,
) -> bool {
    match (transcript.unfinished(), &finished.exit) {
        _ if agent.stream == StreamFormat::Text => false,
        (_, Exit::Interrupted) => false,
        (Some(Unfinished::Error(error)), _) => error.is_rate_limit,
        // The agent was still trying again by itself.
        (_, Exit::TimedOut) => transcript.is_rate_limited,
        (Some(Unfinished::CutShort), Exit::Code(1..)) => {
            transcript.is_rate_limited || tells_of_rate_limit(details)
        }
        _ => false,
    }
}

/// The cause and the advice.
fn describe(unfinished: &Unfinished, invocation: &Invocation) -> (String, Option<String>) {
    let name = &invocation.agent.name;
    let (cause, advice) = match unfinished {
        Unfinished::Error(_) => ("reported an error", "remove the cause that it gives"),
        Unfinished::EndedOnRefusal(_) => (
            "ended its turn on a refused tool call",
            advice_on_refusal(invocation),
        ),
        Unfinished::CutShort => (
            "stopped before its stream had a result",
            "check that the agent works when you run it by hand",
        ),
        Unfinished::EmptyAnswer => (
            "gave an empty answer",
            "if that happens again, give the step another `model`",
        ),
    };
    (
        format!("is unfinished, as the agent `{name}` {cause}"),
        Some(advice.to_owned()),
    )
}

pub fn advice_on_refusal(invocation: &Invocation) -> &'static str {
    match (&invocation.agent.preset, invocation.access) {
        (None, _) => {
            "allow the call in the agent's own settings; `access` works only with a preset"
        }
        (Some(_), None) => "give the step `access: edit` or `access: shell`",
        (Some(_), Some(_)) => {
            "if the call is needed, raise the step's `access`, or allow it in the agent's own settings"
        }
    }
}

/// The cause and the advice, if the agent is not installed, not logged in, or will not work here.
fn why_not_ready(
    site: &Site,
    agent: &AgentSetup,
    finished: &Finished,
    transcript: &Transcript,
    details: &str,
) -> Option<(String, String)> {
    let has_stream = agent.stream != StreamFormat::Text;
    // What stops an agent before its first event is on its standard error.
    let never_began =
        has_stream && !transcript.has_events && matches!(finished.exit, Exit::Code(1..));
    let gemini_exited_with =
        |code| agent.stream == StreamFormat::Gemini && finished.exit == Exit::Code(code);
    let reported_no_login =
        matches!(transcript.unfinished(), Some(Unfinished::Error(error)) if error.needs_login);
    let shell_could_not_start = matches!(finished.exit, Exit::Code(126 | 127));
    let could_not_start = matches!(finished.exit, Exit::NotStarted(_));

    let (state, advice) = if (could_not_start || shell_could_not_start)
        && let Some(program) = missing_program(site, agent)
    {
        (
            format!("is not installed: there is no program `{program}`"),
            advice_on_installing(agent),
        )
    } else if let Exit::NotStarted(cause) = &finished.exit {
        (
            format!("could not start: {cause}"),
            advice_on_installing(agent),
        )
    } else if never_began && shell_could_not_start {
        (
            "is not installed, or lacks a program that it needs".to_owned(),
            advice_on_installing(agent),
        )
    } else if reported_no_login
        || transcript.refused_logins > 0
        || gemini_exited_with(GEMINI_NO_LOGIN)
        || (never_began && asks_for_login(details))
    {
        let advice = agent
            .preset
            .as_ref()
            .map_or("log in to it", |preset| &preset.log_in);
        ("is not logged in".to_owned(), advice.to_owned())
    } else if gemini_exited_with(GEMINI_UNTRUSTED) {
        (
            "does not trust this folder".to_owned(),
            "give the step an `access`, or run `gemini` here and trust the folder".to_owned(),
        )
    } else if never_began && details.contains("--skip-git-repo-check") {
        (
            "works only in a git repository".to_owned(),
            "run `git init`".to_owned(),
        )
    } else {
        return None;
    };
    Some((
        format!("cannot run, as the agent `{}` {state}", agent.name),
        advice,
    ))
}

pub fn advice_on_installing(agent: &AgentSetup) -> String {
    match &agent.preset {
        Some(preset) => format!(
            "install it with `{}`, or choose another with `--agent`",
            preset.install
        ),
        None => "install it, or correct its `command` in `.kittify/kittyc.yaml`".to_owned(),
    }
}
