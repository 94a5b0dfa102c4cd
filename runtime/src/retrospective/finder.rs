//! Asks an agent, the finder, for findings.

use std::path::Path;

use indexmap::IndexSet;
use kittyc_compiler::{Access, AgentSetup, Doctrine, Record};
use serde_json::{Value, json};

use super::decisions::Bounds;
use super::findings::Findings;
use super::signals::Signal;
use crate::exec::agent::Invocation;
use crate::exec::supervisor::{Child, Exit};
use crate::{Context, Error, Notice, Result, StepEnd, files};

/// Its name under `agents` in `kittyc.yaml`, and in what a person is shown.
pub const ID: &str = "finder";

pub enum FinderResult {
    Answered(Findings),
    /// Its answer holds no JSON array.
    Unparseable,
    /// With the cause.
    NoAnswer(String),
}

fn prompt(signals: &[Signal], doctrine: &Doctrine, bounds: &Bounds) -> String {
    let instructions = kittyc_compiler::stdlib_files()
        .iter()
        .find(|(name, _)| *name == "finder.md")
        .map_or("", |(_, text)| text);
    let budget = usize::try_from(bounds.evidence_characters).unwrap_or(0);
    let share = (budget
        / signals
            .iter()
            .map(|signal| signal.evidence.len())
            .sum::<usize>()
            .max(1))
    .max(200);
    let mut listing = String::new();
    for signal in signals {
        let evidence: Vec<String> = signal
            .evidence
            .iter()
            .map(|excerpt| excerpt.chars().take(share).collect())
            .collect();
        let shown: IndexSet<&str> = (signal.actions.iter())
            .filter_map(|action| action.split_once('/'))
            .flat_map(|(key, step)| doctrine.scope(key, step, None).into_keys())
            .collect();
        let line = json!({
            "id": signal.id,
            "family": signal.family,
            "signature": signal.signature,
            "count": signal.count,
            "missions": signal.missions,
            "evidence": evidence,
            "actions": signal.actions,
            "doctrine": shown,
        });
        // The most frequent come first, so it is the rare ones that are left out.
        let line = format!("{line}\n");
        if listing.len() + line.len() <= budget {
            listing += &line;
        }
    }
    format!(
        "{}\n{listing}",
        instructions
            .replace("MOST", &bounds.findings.to_string())
            .replace("TARGET_KINDS", &Record::TARGET_KINDS.join(", "))
    )
}

/// The whole text, a fenced block, or from the first `[` to the last `]`.
fn array_in(text: &str) -> Option<Vec<Value>> {
    let fenced = text
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.trim_start_matches("json"));
    let bracketed = text
        .find('[')
        .zip(text.rfind(']'))
        .and_then(|(start, end)| text.get(start..=end));
    [text]
        .into_iter()
        .chain(fenced)
        .chain(bracketed)
        .find_map(|candidate| serde_json::from_str(candidate).ok())
}

/// `folder` is for its prompt and its output.
pub fn ask(
    context: &Context,
    finder: &AgentSetup,
    folder: &Path,
    signals: &[Signal],
    bounds: &Bounds,
) -> Result<FinderResult> {
    // A graph that cannot be read is for `check` to report, and the finder does without it.
    let doctrine = context
        .project
        .compiler()
        .doctrine()
        .value
        .unwrap_or_default();
    let input = folder.join("finder-prompt.md");
    files::write_scratch(&input, prompt(signals, &doctrine, bounds))?;
    context.observer.notice(Notice::Started {
        id: ID,
        title: "Propose findings",
        attempt: 1,
    });
    // The finder gets all its evidence in the prompt, and changes nothing.
    let invocation = Invocation {
        agent: finder,
        access: Some(Access::Read),
        model: finder.model.as_deref(),
    };
    let mut command = invocation.command(&context.site(), folder, &Default::default())?;
    command.env("KITTYC_STEP", ID);
    let timeout = Some(bounds.finder_time.into());
    let turn = invocation.run(
        &context.site(),
        Child {
            id: ID,
            command,
            input: Some(&input),
            folder,
            name: ID,
            timeout,
        },
        &|_| {},
    )?;
    let finished = &turn.finished;
    let failure = turn.problem.map(|problem| problem.cause);
    let end = failure.as_deref().map_or(StepEnd::Done, StepEnd::Failed);
    context.observer.notice(Notice::Ended {
        id: ID,
        elapsed: finished.elapsed,
        end,
        last_output: &finished.last_output(),
        folder,
    });
    match failure {
        _ if finished.exit == Exit::Interrupted => Err(Error::interrupted()),
        Some(cause) => Ok(FinderResult::NoAnswer(cause)),
        None => match array_in(&turn.transcript.message) {
            Some(proposed) => Ok(FinderResult::Answered(validate(
                context, &proposed, signals, bounds,
            )?)),
            None => Ok(FinderResult::Unparseable),
        },
    }
}

fn validate(
    context: &Context,
    proposed: &[Value],
    signals: &[Signal],
    bounds: &Bounds,
) -> Result<Findings> {
    let mut findings = Findings::default();
    for finding in proposed {
        findings.check(context, finding, signals)?;
    }
    findings.cap(usize::try_from(bounds.findings).unwrap_or(0));
    Ok(findings)
}
