//! Asks the finder for findings, and keeps those whose anchors hold.

use std::path::Path;

use kittyc_compiler::{Access, Code};
use serde::Serialize;
use serde_json::{Value, json};

use super::decisions::{Anchors, Bounds};
use super::signals::Signal;
use crate::exec::agent::Invocation;
use crate::exec::supervisor::{Child, Exit};
use crate::{Context, Error, Notice, Result, StepEnd, encoding, files};

const ID: &str = "finder";

#[derive(Default)]
pub struct Found {
    /// What became of the finder.
    pub finder: String,
    pub kept: Vec<Value>,
    pub dropped: Vec<Dropped>,
    /// Valid, but past the most that may be kept.
    pub capped: usize,
}

#[derive(Serialize)]
pub struct Dropped {
    pub title: String,
    pub kind: String,
    /// The rule that it broke, or `unparseable`.
    pub rule: String,
    pub reason: String,
}

pub const UNPARSEABLE: &str = "unparseable";

impl Found {
    pub fn drop(&mut self, finding: &Value, rule: &str, reason: String) {
        let text = |key: &str, absent| encoding::excerpt(finding[key].as_str().unwrap_or(absent));
        self.dropped.push(Dropped {
            title: text("title", "untitled"),
            kind: text("kind", "unknown"),
            rule: rule.to_owned(),
            reason,
        });
    }
}

fn prompt(signals: &[Signal], bounds: &Bounds) -> String {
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
        let line = json!({"id": signal.id, "family": signal.family, "signature": signal.signature, "count": signal.count, "missions": signal.missions, "evidence": evidence});
        // The most frequent come first, so it is the rare ones that are left out.
        let line = format!("{line}\n");
        if listing.len() + line.len() <= budget {
            listing += &line;
        }
    }
    format!(
        "{}\n{listing}",
        instructions.replace("MOST", &bounds.findings.to_string())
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

/// With no finder, or one that fails, there are no findings.
pub fn find(
    context: &Context,
    folder: &Path,
    signals: &[Signal],
    bounds: &Bounds,
) -> Result<Found> {
    let none = |finder: String| {
        Ok(Found {
            finder,
            ..Found::default()
        })
    };
    let Some(finder) = context.settings.agent_setup_for(ID) else {
        return none("none is configured".to_owned());
    };
    if signals.is_empty() {
        return none("not asked, as there are no signals".to_owned());
    }
    let input = folder.join("finder-prompt.md");
    files::write_scratch(&input, prompt(signals, bounds))?;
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
        Some(failure) => none(failure),
        None => validate(context, &turn.transcript.message, signals, bounds),
    }
}

fn validate(context: &Context, answer: &str, signals: &[Signal], bounds: &Bounds) -> Result<Found> {
    let mut found = Found {
        finder: "answered".to_owned(),
        ..Found::default()
    };
    let Some(findings) = array_in(answer) else {
        found.drop(
            &Value::Null,
            UNPARSEABLE,
            "the answer holds no JSON array".to_owned(),
        );
        return Ok(found);
    };
    for finding in findings {
        let decided = match context.ask(&Anchors {
            finding: finding.clone(),
            signals: signals.iter().map(Signal::fact).collect(),
        }) {
            Err(error) if error.is(Code::PolicyInputInvalid) => {
                found.drop(&finding, UNPARSEABLE, error.summary());
                continue;
            }
            decided => decided?,
        };
        match decided.verdict().outcome.violations().first() {
            Some(broken) => found.drop(
                &finding,
                &broken.rule,
                broken.because.clone().unwrap_or_default(),
            ),
            None if found.kept.len() as i64 >= bounds.findings => found.capped += 1,
            None => {
                // As the policy saw it, trimmed, and with what the policy does not read.
                let mut kept = decided.verdict().input["finding"].clone();
                for key in ["rationale", "proposals"] {
                    if !finding[key].is_null() {
                        kept[key] = finding[key].clone();
                    }
                }
                found.kept.push(kept);
            }
        }
    }
    Ok(found)
}
