//! Has the `lesson` policy draw the findings that need no judgement, when there is no finder.

use std::slice;

use kittyc_compiler::Program;
use kittyc_engine::policy::word;

use super::decisions::{LessonFacts, SeenSignal};
use super::findings::Findings;
use super::signals::Signal;
use crate::{Context, MissionFolder, Result, error_lines};

/// The most frequent come first, and a signal this far down is no pattern.
const MOST_SIGNALS_JUDGED: usize = 200;

pub fn draw<'s>(
    context: &Context,
    folder: &MissionFolder,
    program: &Program,
    signals: impl Iterator<Item = &'s Signal>,
) -> Result<Findings> {
    let log = context.project.relative(&folder.log());
    let mut lessons = Vec::new();
    let mut findings = Findings::default();
    for signal in signals.take(MOST_SIGNALS_JUDGED) {
        let facts = LessonFacts {
            signal: as_seen(signal),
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
            if lessons.contains(&finding) {
                continue;
            }
            lessons.push(finding.clone());
            finding["signal_id"] = signal.id.as_str().into();
            findings.check(context, &finding, slice::from_ref(signal))?;
        }
    }
    Ok(findings)
}

fn as_seen(signal: &Signal) -> SeenSignal {
    let first_evidence = signal.evidence.first().map_or("", String::as_str);
    SeenSignal {
        id: signal.id.clone(),
        family: word(signal.family),
        count: signal.count,
        repeats: signal.repeats,
        subject: signal.subject.clone(),
        gist: signal.gist.clone(),
        excerpt: error_lines::most_telling(first_evidence).to_owned(),
        steps: signal.steps.iter().cloned().collect(),
        by_agent: !signal.actions.is_empty(),
    }
}
