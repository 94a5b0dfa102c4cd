//! Retrospectives in words.

use kittyc_compiler::counted;
use kittyc_runtime::retrospective::{Summary, Synthesis};
use serde_json::Value;

use crate::render::{one_line, table};

/// A title over indented entries. With no entry, it is empty.
fn section(title: &str, entries: impl IntoIterator<Item = String>) -> String {
    let mut body = String::new();
    for entry in entries {
        for line in entry.lines() {
            body += &format!("\n  {line}");
        }
    }
    if body.is_empty() {
        return String::new();
    }
    format!("\n\n{title}{body}")
}

/// A table of counts, as the one entry of a section.
fn counts(rows: &[(usize, &str)]) -> [String; 1] {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|(count, what)| vec![count.to_string(), (*what).to_owned()])
        .collect();
    [table(&rows)]
}

pub fn summary(summary: &Summary) -> String {
    let proposals = &summary.proposal_acceptance;
    let rate =
        |rate: Option<f64>| rate.map_or("-".to_owned(), |rate| format!("{:.0}%", 100.0 * rate));
    let mut text = counted(summary.mission_count, "mission");
    text += &section(
        "Retrospectives",
        counts(&[
            (summary.completed_count, "completed"),
            (summary.skipped_count, "skipped"),
            (summary.failed_count, "failed"),
            (summary.malformed.len(), "malformed"),
            (summary.in_flight_count, "none yet: in flight"),
            (summary.terminus_no_retro_count, "none: ended without one"),
            (summary.legacy_no_retro_count, "none: legacy"),
        ]),
    );
    text += &section(
        &format!(
            "Proposals: {}; of those decided, {} accepted and {} rejected",
            proposals.total,
            rate(proposals.acceptance_rate),
            rate(proposals.rejection_rate)
        ),
        counts(&[
            (proposals.pending, "pending"),
            (proposals.accepted, "accepted"),
            (proposals.applied, "applied"),
            (proposals.rejected, "rejected"),
            (proposals.superseded, "superseded"),
        ]),
    );
    let rankings = [
        ("Not helpful", &summary.not_helpful_top),
        ("Missing terms", &summary.missing_terms_top),
        ("Missing edges", &summary.missing_edges_top),
        ("Over-inclusion", &summary.over_inclusion_top),
        ("Under-inclusion", &summary.under_inclusion_top),
        ("Reasons for skipping", &summary.skip_reasons_top),
    ];
    for (title, ranked) in rankings {
        let rows: Vec<(usize, &str)> = ranked
            .top
            .iter()
            .map(|(key, count)| (*count, key.as_str()))
            .collect();
        text += &section(title, counts(&rows));
    }
    text + &section(
        "Malformed",
        summary
            .malformed
            .iter()
            .map(|entry| one_line(&format!("{}: {}", entry.path, entry.reason))),
    )
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => one_line(text),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A section with an entry for each item of a list.
fn listing(title: &str, list: &Value, pattern: &str) -> String {
    let items = list.as_array().into_iter().flatten();
    section(title, items.map(|item| filled(pattern, item)))
}

/// The pattern, with each `{path}` in it replaced by that field of the item.
fn filled(pattern: &str, item: &Value) -> String {
    let mut entry = String::new();
    let mut rest = pattern;
    while let Some((before, opened)) = rest.split_once('{')
        && let Some((path, after)) = opened.split_once('}')
    {
        entry += before;
        entry += &text(item.pointer(&format!("/{path}")).unwrap_or(&Value::Null));
        rest = after;
    }
    entry + rest
}

pub fn record(shown: &Value) -> String {
    const FINDING: &str = "{id} {target/urn}{category}: {note}{summary}";
    let record = &shown["record"];
    let evidence = &shown["evidence"];
    let heading = filled(
        "{mission_slug}: {status} ({record_path}) {record/skip_reason}",
        shown,
    );
    let mut out = heading.trim_end().to_owned();
    out += &listing("Helped", &record["helped"], FINDING);
    out += &listing("Gaps", &record["gaps"], FINDING);
    // The evidence says the same as this list, in more detail.
    if evidence.is_null() {
        out += &listing("Not helpful", &record["not_helpful"], FINDING);
    }
    out += &listing(
        "Signals",
        &evidence["signals"],
        "{id}, count {count}, in {missions}\n  {signature}\n  evidence: {evidence/0}\n  events: {event_ids}",
    );
    out += &listing(
        "Retries and rejections",
        &evidence["observations"],
        "{subject}: {note}\n  events: {event_ids}",
    );
    out += &listing(
        "Review gate timeouts",
        &evidence["gate_timeouts"],
        "{test_targets}, count {count}\n  {disposition}\n  events: {event_ids}",
    );
    out += &section(
        "Review gate timeouts",
        evidence["gate_timeouts_absent"].as_str().map(str::to_owned),
    );
    let counts = evidence["counts"].as_object().map(|counts| {
        counts
            .iter()
            .map(|(name, count)| format!("{name}: {count}"))
            .collect::<Vec<_>>()
            .join(", ")
    });
    out += &section(&format!("Finder: {}", text(&evidence["finder"])), counts);
    out += &listing("Kept", &evidence["findings"], "{kind}: {title}");
    out += &listing(
        "Dropped",
        &evidence["dropped"],
        "{kind}: {title} ({rule}: {reason})",
    );
    out += &listing("Filed", &evidence["filed"], "{action}: {place}");
    out += &listing(
        "Proposals",
        &record["proposals"],
        "{id} {state/status} {kind}{category}\n  {rationale}{summary}\n  {payload}",
    );
    let is_pending = |proposal: &Value| proposal["state"]["status"] == "pending";
    let has_pending = record["proposals"]
        .as_array()
        .is_some_and(|proposals| proposals.iter().any(is_pending));
    if has_pending {
        out += "\n\nDecide with `kittyc retrospect accept ID` or `kittyc retrospect reject ID`.";
    }
    out
}

pub fn synthesis(synthesis: &Synthesis) -> String {
    let rows: Vec<Vec<String>> = synthesis
        .planned
        .iter()
        .map(|planned| {
            vec![
                planned.proposal_id.clone(),
                planned.kind.clone(),
                planned.target_urn.clone(),
                planned.caution.clone().unwrap_or_default(),
            ]
        })
        .collect();
    if rows.is_empty() {
        return "No accepted proposal is waiting.".to_owned();
    }
    let verdict = match synthesis.applied.len() {
        _ if !synthesis.refusals.is_empty() => "Nothing was applied.".to_owned(),
        0 => "This was a dry run. `--apply` makes these changes.".to_owned(),
        applied => format!("Applied {}.", counted(applied, "proposal")),
    };
    format!("{}\n{verdict}", table(&rows))
}
