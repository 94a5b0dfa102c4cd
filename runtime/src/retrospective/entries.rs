//! The record's three lists: what helped, what did not, and what the project lacks.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::{counted, listed};
use kittyc_engine::TaskId;
use kittyc_engine::event::{Event, FailureSource, StepResult};
use kittyc_engine::policy::word;

use super::change::Target;
use super::evidence::History;
use super::observations::Observation;
use super::package_moves::MoveKind;
use super::record::{Author, Finding, FindingProvenance, cited, clipped};
use super::remedies::Remedy;
use super::signals::{Family, Signal};
use super::sites::Sites;
use crate::clock;

/// A person reads the record. `findings.json` has every signal and every retry.
const MOST_ENTRIES: usize = 100;

/// An entry of a list, before it has an id.
pub struct Entry {
    kind: String,
    urn: String,
    note: String,
    event_ids: Vec<String>,
}

impl Entry {
    fn new<'e>(
        kind: &str,
        urn: String,
        note: String,
        event_ids: impl IntoIterator<Item = &'e String>,
    ) -> Entry {
        Entry {
            kind: kind.to_owned(),
            urn,
            note,
            event_ids: cited(event_ids),
        }
    }
}

/// Numbers the entries of one list, after those in `earlier` that a person or an agent has added.
/// The schema has no room for an entry that cites no event.
pub fn numbered(
    prefix: char,
    mission_id: &str,
    earlier: Option<Vec<Finding>>,
    entries: Vec<Entry>,
) -> Vec<Finding> {
    let mut findings = earlier.unwrap_or_default();
    findings.retain(|finding| finding.provenance.actor.kind != Author::runtime().kind);
    let taken: Vec<String> = findings.iter().map(|finding| finding.id.clone()).collect();
    let free_ids = (1..)
        .map(|number| format!("{prefix}-{number:03}"))
        .filter(|id| !taken.contains(id));
    let with_evidence = entries
        .into_iter()
        .filter(|entry| !entry.event_ids.is_empty());
    let now = clock::timestamp();
    for (entry, id) in with_evidence.take(MOST_ENTRIES).zip(free_ids) {
        findings.push(Finding {
            id,
            target: Target {
                kind: entry.kind,
                urn: entry.urn,
            },
            note: clipped(&entry.note),
            provenance: FindingProvenance {
                source_mission_id: mission_id.to_owned(),
                evidence_event_ids: entry.event_ids,
                actor: Author::runtime(),
                captured_at: now.clone(),
            },
        });
    }
    findings
}

pub fn not_helpful(
    history: &History,
    signals: &[Signal],
    observations: &[Observation],
) -> Vec<Entry> {
    let mut entries = Vec::new();
    for signal in signals
        .iter()
        .filter(|signal| signal.family != Family::UnclearTerm)
    {
        let note = format!(
            "Seen {}: {}",
            counted(signal.count, "time"),
            signal.in_words()
        );
        let urn = format!("signal:{}", signal.id);
        entries.push(Entry::new("context_artifact", urn, note, &signal.event_ids));
    }
    for seen in observations {
        let urn = format!("{}:{}/{}", word(seen.kind), history.run.key, seen.subject);
        entries.push(Entry::new(
            "context_artifact",
            urn,
            seen.note.clone(),
            &seen.event_ids,
        ));
    }
    entries
}

/// The unclear terms, and the packages that went to review with nothing to judge them by.
pub fn gaps(history: &History, signals: &[Signal]) -> Vec<Entry> {
    let mut settled = HashMap::new();
    for recorded in history.journal.chain().in_order() {
        if let Event::GlossaryClarificationResolved(resolved) = &recorded.event {
            settled.insert(&resolved.term_surface, resolved);
        }
    }
    let mut entries = Vec::new();
    for signal in signals
        .iter()
        .filter(|signal| signal.family == Family::UnclearTerm)
    {
        let mut note = signal.in_words();
        if let Some(resolved) = settled.get(&signal.subject) {
            let extent = if resolved.is_for_this_mission {
                "this mission only"
            } else {
                "every run"
            };
            note += &format!("\nIt was settled for {extent}: {}", resolved.selected_sense);
        }
        let urn = format!("glossary:term:{}", signal.subject);
        entries.push(Entry::new("glossary_term", urn, note, &signal.event_ids));
    }

    let mut untested: IndexMap<&str, (IndexSet<&str>, Vec<&String>)> = IndexMap::new();
    for package_move in history.moves {
        if let MoveKind::HandedIn(findings) = &package_move.kind
            && findings.is_inconclusive()
        {
            let reason = findings.reason.as_deref().unwrap_or(&findings.outcome);
            let (packages, event_ids) = untested.entry(reason).or_default();
            packages.insert(&package_move.package);
            event_ids.push(&package_move.event_id);
        }
    }
    for (reason, (packages, event_ids)) in untested {
        let note = format!(
            "The review gate could not judge {}: {reason}",
            listed(packages, "and")
        );
        entries.push(Entry::new(
            "test",
            "review_gate:no_verdict".to_owned(),
            note,
            event_ids,
        ));
    }
    entries
}

/// `remedies` are those of this mission's key.
pub fn helped(history: &History, signals: &[Signal], remedies: &[Remedy]) -> Vec<Entry> {
    let sites = Sites::new(history.run, history.program);
    let mut entries = doctrine_that_held(history, &sites, signals, remedies);
    entries.extend(checks_that_caught(history, &sites));
    entries.extend(approved_at_once(history));
    entries
}

/// The applied proposals whose steps have run since, without the signal that they answer.
fn doctrine_that_held(
    history: &History,
    sites: &Sites,
    signals: &[Signal],
    remedies: &[Remedy],
) -> Vec<Entry> {
    let Some(start) = history.journal.chain().in_order().next() else {
        return vec![];
    };
    let mut entries = Vec::new();
    for remedy in remedies {
        let was_in_force = remedy.applied_at.is_some_and(|at| at < start.at);
        let has_recurred = signals.iter().any(|signal| signal.id == remedy.signal_id);
        if !was_in_force || has_recurred {
            continue;
        }
        let Some((kind, id)) = &remedy.artifact else {
            continue;
        };
        let is_reached = |action: &String| remedy.reaches.contains(&format!("action:{action}"));
        let mut successes = Vec::new();
        for (recorded, ended) in history.journal.chain().attempt_ends() {
            if ended.result == StepResult::Success
                && sites
                    .own(&ended.step_id, &recorded.id)
                    .actions
                    .iter()
                    .any(is_reached)
            {
                successes.push(&recorded.id);
            }
        }
        let note = format!(
            "Since `{}` proposed this {kind}, the signal {} has not come back in this run",
            remedy.mission_slug, remedy.signal_id
        );
        entries.push(Entry::new(
            &format!("doctrine_{kind}"),
            format!("{kind}:{id}"),
            note,
            successes,
        ));
    }
    entries
}

/// For each step, the checks and reviews that refused work which then passed them.
fn checks_that_caught(history: &History, sites: &Sites) -> Vec<Entry> {
    let mut refusals: HashMap<&TaskId, Vec<&String>> = HashMap::new();
    let mut mended: IndexMap<&str, (usize, Vec<&String>)> = IndexMap::new();
    for (recorded, ended) in history.journal.chain().attempt_ends() {
        let is_conflict = matches!(ended.source, Some(FailureSource::MergeConflict(_)));
        if ended.result == StepResult::CheckFailed && !is_conflict {
            refusals
                .entry(&ended.step_id)
                .or_default()
                .push(&recorded.id);
        } else if ended.result == StepResult::Success
            && let Some(refused) = refusals.remove(&ended.step_id)
        {
            let (count, event_ids) = mended.entry(sites.step_id(&ended.step_id)).or_default();
            *count += refused.len();
            event_ids.extend(refused);
            event_ids.push(&recorded.id);
        }
    }
    let entry = |(step, (count, event_ids)): (&str, (usize, Vec<&String>))| {
        let note = format!(
            "The checks of `{step}` refused work {}, and it was then put right",
            counted(count, "time")
        );
        Entry::new(
            "test",
            format!("check:{}/{step}", history.run.key),
            note,
            event_ids,
        )
    };
    mended.into_iter().map(entry).collect()
}

fn approved_at_once(history: &History) -> Option<Entry> {
    let mut troubled = IndexSet::new();
    let mut approvals = IndexMap::new();
    for package_move in history.moves {
        let package = &package_move.package;
        match &package_move.kind {
            MoveKind::HandedIn(findings) if !findings.is_regression() => {}
            MoveKind::HandedIn(_) | MoveKind::SentBack { .. } => {
                troubled.insert(package);
            }
            MoveKind::Approved if troubled.contains(package) => {}
            MoveKind::Approved => {
                approvals.insert(package, &package_move.event_id);
            }
        }
    }
    if approvals.is_empty() {
        return None;
    }
    let note = format!(
        "Approved at the first review: {}",
        listed(approvals.keys(), "and")
    );
    let urn = format!("first_review:{}", history.run.key);
    Some(Entry::new(
        "context_artifact",
        urn,
        note,
        approvals.into_values(),
    ))
}
