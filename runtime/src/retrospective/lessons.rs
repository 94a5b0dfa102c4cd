//! Has the `lesson` policy draw the findings that need no judgement, when there is no finder.

use std::slice;

use kittyc_compiler::Program;
use kittyc_engine::policy::word;

use super::decisions::{LessonFacts, SeenSignal};
use super::findings::Findings;
use super::remedies::Remedy;
use super::signals::Signal;
use crate::{Context, MissionFolder, Result, error_lines};

/// The most frequent come first, and a signal this far down is no pattern.
const MOST_SIGNALS_JUDGED: usize = 200;

/// `remedies` are the proposals of the mission's other runs.
pub fn draw(
    context: &Context,
    folder: &MissionFolder,
    program: &Program,
    signals: &[Signal],
    remedies: &[Remedy],
) -> Result<Findings> {
    let log = context.project.relative(&folder.log());
    let mut lessons = Vec::new();
    let mut findings = Findings::default();
    for signal in signals.iter().take(MOST_SIGNALS_JUDGED) {
        let facts = LessonFacts {
            signal: as_seen(signal, remedies),
            mission_file: program.frozen.entry.clone(),
            log: log.clone(),
            found_so_far: findings.kept.len(),
        };
        // The facts quote what a step printed. They go into the log only if something comes of them.
        let trial = context.recording();
        let drawn = trial.ask(&facts)?.value;
        if !drawn.is_empty() {
            context.adopt_decisions(&trial.decisions());
        }
        for mut finding in drawn {
            // Two shells have two ways to say that one program is missing.
            let is_proposed = |remedy: &Remedy| {
                remedy.signal_id != signal.id
                    && remedy.body.is_some()
                    && remedy.body.as_deref() == finding["rule_text"].as_str()
            };
            if lessons.contains(&finding) || remedies.iter().any(is_proposed) {
                continue;
            }
            lessons.push(finding.clone());
            finding["signal_id"] = signal.id.as_str().into();
            findings.check(context, &finding, slice::from_ref(signal))?;
        }
    }
    Ok(findings)
}

fn as_seen(signal: &Signal, remedies: &[Remedy]) -> SeenSignal {
    let answers = remedies
        .iter()
        .filter(|remedy| remedy.signal_id == signal.id);
    let first_evidence = signal.evidence.first().map_or("", String::as_str);
    SeenSignal {
        id: signal.id.clone(),
        family: word(signal.family),
        count: signal.count,
        repeats: signal.repeats,
        subject: signal.subject.clone(),
        gist: signal.gist.clone(),
        excerpt: error_lines::most_telling(first_evidence).to_owned(),
        shows_error: error_lines::of(first_evidence).next().is_some(),
        proposals: answers.map(|remedy| word(remedy.status)).collect(),
        steps: signal.steps.iter().cloned().collect(),
        by_agent: !signal.actions.is_empty(),
    }
}
