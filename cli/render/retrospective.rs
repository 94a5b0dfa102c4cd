//! Retrospectives in words.

use kittyc_compiler::counted;
use kittyc_runtime::retrospective::{Summary, Synthesis};
use serde_json::Value;

use super::{one_line, table};

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let body: String = lines
        .into_iter()
        .flat_map(|entry| {
            entry
                .lines()
                .map(|line| format!("\n  {line}"))
                .collect::<Vec<_>>()
        })
        .collect();
    if body.is_empty() {
        body
    } else {
        format!("\n\n{title}{body}")
    }
}

pub fn summary(summary: &Summary) -> String {
    let proposals = &summary.proposal_acceptance;
    let counts = |rows: &[(usize, &str)]| {
        [table(
            &rows
                .iter()
                .map(|(count, what)| vec![count.to_string(), (*what).to_owned()])
                .collect::<Vec<_>>(),
        )]
    };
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
        text += &section(
            title,
            counts(
                &ranked
                    .top
                    .iter()
                    .map(|(key, count)| (*count, key.as_str()))
                    .collect::<Vec<_>>(),
            ),
        );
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

/// A section with a line for each item of a list. `{field}` in the pattern stands for that field.
fn listing(title: &str, list: &Value, pattern: &str) -> String {
    let line = |item: &Value| -> String {
        let field = |path: &str| text(item.pointer(&format!("/{path}")).unwrap_or(&Value::Null));
        pattern
            .split('{')
            .enumerate()
            .map(|(at, part)| {
                part.split_once('}')
                    .filter(|_| at > 0)
                    .map_or(part.to_owned(), |(path, rest)| field(path) + rest)
            })
            .collect()
    };
    section(title, list.as_array().into_iter().flatten().map(line))
}

pub fn record(shown: &Value) -> String {
    let (record, evidence) = (&shown["record"], &shown["evidence"]);
    let mut out = format!(
        "{}: {} ({}) {}",
        text(&shown["mission_slug"]),
        text(&shown["status"]),
        text(&shown["record_path"]),
        text(&record["skip_reason"])
    )
    .trim_end()
    .to_owned();
    for (title, list) in [("Helped", "helped"), ("Gaps", "gaps")]
        .into_iter()
        .chain(evidence.is_null().then_some(("Not helpful", "not_helpful")))
    {
        out += &listing(
            title,
            &record[list],
            "{id} {target/urn}{category}: {note}{summary}",
        );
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
    out + if has_pending {
        "\n\nDecide with `kittyc retrospect accept ID` or `kittyc retrospect reject ID`."
    } else {
        ""
    }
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
    let verdict = match synthesis.applied.len() {
        _ if rows.is_empty() => return "No accepted proposal is waiting.".to_owned(),
        _ if !synthesis.refusals.is_empty() => "Nothing was applied.".to_owned(),
        0 => "This was a dry run. `--apply` makes these changes.".to_owned(),
        applied => format!("Applied {}.", counted(applied, "proposal")),
    };
    format!("{}\n{verdict}", table(&rows))
}
