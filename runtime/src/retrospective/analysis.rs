//! The work of a retrospective: gather the evidence, ask the finder, and turn its findings into proposals and documents.

use std::path::Path;

use kittyc_compiler::counted;
use kittyc_engine::Actor;
use kittyc_engine::policy::word;
use serde::Serialize;
use serde_json::{Value, json};

use super::change::{Artifact, Change, Reach, Target};
use super::decisions::AskBounds;
use super::emit::{self, Filed, FilingAction};
use super::finder::{self, Dropped, Found, UNPARSEABLE};
use super::lifecycle::Subject;
use super::observations::{self, Observation, ObservationKind};
use super::record::{
    Author, Finding, FindingProvenance, Proposal, ProposalProvenance, ProposalState,
};
use super::signals::{self, Signal};
use super::stored;
use crate::notice::{Remark, RetrospectiveCounts};
use crate::store::{FORMAT, GateTimeout};
use crate::threads::locked;
use crate::{Context, Result, clock, files};

/// The record's schema allows no longer note.
const NOTE_CHARACTERS: usize = 2000;

pub struct Analysis {
    pub not_helpful: Vec<Finding>,
    pub proposals: Vec<Proposal>,
    /// None if nothing went wrong in the run.
    pub counts: Option<RetrospectiveCounts>,
}

/// `findings.json`: what the record's schema has no room for.
#[derive(Serialize)]
struct Companion<'a> {
    kittyc_format: u64,
    counts: CompanionCounts,
    signals: &'a [Signal],
    observations: &'a [Observation],
    gate_timeouts: &'a [GateTimeout],
    gate_timeouts_absent: Option<&'static str>,
    finder: &'a str,
    findings: &'a [Value],
    dropped: &'a [Dropped],
    filed: &'a [Filed],
}

#[derive(Serialize)]
struct CompanionCounts {
    signals: usize,
    kept: usize,
    filed: usize,
    policy: usize,
    dropped: usize,
    unparseable: usize,
    capped: usize,
    errors: usize,
}

/// It writes the companion file. The record is the caller's to write.
pub fn analyze(
    context: &Context,
    subject: &Subject,
    mission_id: &str,
    companion_path: &Path,
) -> Result<Analysis> {
    let bounds = context.ask(&AskBounds {})?.value;
    let signals = signals::gather(subject.run_folder, &bounds);
    let observations = observations::observe(&locked(subject.journal))?;
    let timeouts = observations::with_events(&locked(subject.journal), &subject.gate_timeouts);
    let mut found = finder::find(context, &subject.scratch, &signals, &bounds)?;

    let mut proposals = Vec::new();
    let mut filed = Vec::new();
    for finding in found.kept.clone() {
        let Some(signal) = signals
            .iter()
            .find(|signal| finding["signal_id"] == signal.id)
        else {
            continue;
        };
        proposals.extend(proposals_of(&finding, signal, mission_id, &mut found));
        if finding["kind"] != "policy" {
            filed.push(emit::file(context, &subject.scratch, &finding, signal));
        }
    }
    let unfiled: Vec<&Filed> = filed
        .iter()
        .filter(|filed| filed.action == FilingAction::Failed)
        .collect();
    for failed in &unfiled {
        context.remark(Remark::FindingNotFiled {
            cause: &failed.place,
        });
    }

    let companion = Companion {
        kittyc_format: FORMAT,
        counts: CompanionCounts {
            signals: signals.len(),
            kept: found.kept.len(),
            filed: filed.len() - unfiled.len(),
            policy: found.kept.len() - filed.len(),
            dropped: found.dropped.len(),
            unparseable: found
                .dropped
                .iter()
                .filter(|dropped| dropped.rule == UNPARSEABLE)
                .count(),
            capped: found.capped,
            errors: unfiled.len(),
        },
        signals: &signals,
        observations: &observations,
        gate_timeouts: &timeouts,
        gate_timeouts_absent: timeouts
            .is_empty()
            .then_some("the review gate never timed out on an unknown scope"),
        finder: &found.finder,
        findings: &found.kept,
        dropped: &found.dropped,
        filed: &filed,
    };
    files::write_atomically(companion_path, format!("{:#}\n", json!(companion)))?;

    let went_wrong = !signals.is_empty() || !observations.is_empty() || !timeouts.is_empty();
    let counts = RetrospectiveCounts {
        regressions: observations
            .iter()
            .filter(|seen| seen.kind == ObservationKind::Regression)
            .count(),
        signals: signals.len(),
        kept: found.kept.len(),
        dropped: found.dropped.len(),
        proposals: proposals.len(),
    };
    Ok(Analysis {
        not_helpful: not_helpful(subject.mission_key, mission_id, &signals, &observations),
        proposals,
        counts: went_wrong.then_some(counts),
    })
}

/// A policy finding is a directive for the steps where its signal arose. Any finding may bring other proposals along.
fn proposals_of(
    finding: &Value,
    signal: &Signal,
    mission_id: &str,
    found: &mut Found,
) -> Vec<Proposal> {
    let text = |key: &str| finding[key].as_str().unwrap_or_default();
    let mut payloads = Vec::new();
    if text("kind") == "policy" {
        payloads.push(json!(directive(text("title"), text("rule_text"), signal)));
    }
    payloads.extend(
        finding["proposals"]
            .as_array()
            .into_iter()
            .flatten()
            .cloned(),
    );

    let mut rationale = format!(
        "{}. Seen {}: {}.",
        text("title"),
        counted(signal.count, "time"),
        signal.signature
    );
    if let Some(path) = finding["doc_path"].as_str() {
        rationale += &format!(" It belongs with {path}.");
    }
    let rationale = clipped(&format!("{rationale} {}", text("rationale")));

    let mut proposals = Vec::new();
    for payload in payloads {
        let change = match Change::parse(&payload) {
            Ok(change) => json!(change),
            Err(cause) => {
                found.drop(finding, UNPARSEABLE, format!("a proposal of it: {cause}"));
                continue;
            }
        };
        proposals.push(Proposal {
            id: clock::new_id(),
            kind: change["kind"].as_str().unwrap_or_default().to_owned(),
            payload: change.as_object().cloned().unwrap_or_default(),
            rationale: rationale.clone(),
            state: ProposalState::default(),
            provenance: ProposalProvenance {
                source_mission_id: mission_id.to_owned(),
                source_evidence_event_ids: signal.event_ids.iter().cloned().collect(),
                authored_by: Author::from(&Actor::agent("finder")),
                approved_by: None,
            },
        });
    }
    proposals
}

fn directive(title: &str, rule_text: &str, signal: &Signal) -> Change {
    const MOST_WORDS: usize = 8;
    const LONGEST_ID: usize = 128;
    let words = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut artifact_id = words
        .take(MOST_WORDS)
        .collect::<Vec<_>>()
        .join("-")
        .to_lowercase();
    if artifact_id.is_empty() || artifact_id.len() > LONGEST_ID {
        artifact_id.clone_from(&signal.id);
    }
    Change::SynthesizeDirective(Artifact {
        artifact_id,
        body: format!("{rule_text}\n"),
        body_hash: String::new(),
        scope: Reach {
            actions: signal.steps.iter().cloned().collect(),
            profiles: vec![],
        },
    })
}

/// An entry for each signal and observation that an event is evidence of.
fn not_helpful(
    key: &str,
    mission_id: &str,
    signals: &[Signal],
    observations: &[Observation],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |urn: String, note: &str, mut event_ids: Vec<String>| {
        event_ids.retain(|id| stored::is_ulid(id));
        if event_ids.is_empty() {
            return;
        }
        findings.push(Finding {
            id: format!("n-{:03}", findings.len() + 1),
            target: Target {
                kind: "context_artifact".to_owned(),
                urn,
            },
            note: clipped(note),
            provenance: FindingProvenance {
                source_mission_id: mission_id.to_owned(),
                evidence_event_ids: event_ids,
                actor: Author::runtime(),
                captured_at: clock::timestamp(),
            },
        });
    };
    for signal in signals {
        let note = format!(
            "Seen {}: {}",
            counted(signal.count, "time"),
            signal.signature
        );
        add(
            format!("signal:{}", signal.id),
            &note,
            signal.event_ids.iter().cloned().collect(),
        );
    }
    for seen in observations {
        let urn = format!("{}:{key}/{}", word(seen.kind), seen.subject);
        add(urn, &seen.note, seen.event_ids.clone());
    }
    findings
}

fn clipped(text: &str) -> String {
    text.trim().chars().take(NOTE_CHARACTERS).collect()
}
