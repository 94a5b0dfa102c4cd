//! One retrospective, and what its proposals would change, in words.

use kittyc_compiler::{counted, listed};
use kittyc_runtime::retrospective::Synthesis;
use serde_json::Value;

use crate::render::{one_line, table};

/// A title over indented entries. With no entry, it is empty.
pub fn section(title: &str, entries: impl IntoIterator<Item = String>) -> String {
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
    section(title, items(list).map(|item| filled(pattern, item)))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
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
    const ENTRY: &str = "{id} {target/urn}{category}: {note}{summary}";
    let record = &shown["record"];
    let evidence = &shown["evidence"];
    let heading = filled(
        "Retrospective of {mission_slug}: {status} ({record_path}) {record/skip_reason}",
        shown,
    );
    let mut out = heading.trim_end().to_owned();
    out += &listing("Helped", &record["helped"], ENTRY);
    out += &listing("Gaps", &record["gaps"], ENTRY);
    // The evidence says the same as this list, in more detail.
    if evidence.is_null() {
        out += &listing("Not helpful", &record["not_helpful"], ENTRY);
    }
    out += &section("Signals", items(&evidence["signals"]).map(signal));
    out += &listing(
        "Retries and rejections",
        &evidence["observations"],
        "{subject}: {note}",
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
    out += &section(
        &format!("Finder: {}", text(&evidence["finder"])),
        finder(shown),
    );
    out += &listing("Kept", &evidence["findings"], "{kind}: {title}");
    out += &listing(
        "Dropped",
        &evidence["dropped"],
        "{kind}: {title} ({rule}: {reason})",
    );
    out += &listing("Filed", &evidence["filed"], "{action}: {place}");
    out += &section("Proposals", items(&record["proposals"]).map(proposal));
    out += &listing(
        "Proposed by earlier runs, and not applied yet",
        &evidence["waiting_elsewhere"],
        "{proposal_id} in {mission_slug}, for {signal_id}",
    );
    if items(&record["proposals"]).any(|proposal| proposal["state"]["status"] == "pending") {
        out += "\n\nDecide with `kittyc retrospect accept ID` or `kittyc retrospect reject ID`; `--all` takes all that are pending.";
    }
    out
}

fn signal(signal: &Value) -> String {
    const MOST_EVENTS: usize = 3;

    let mut entry = filled("{id}, count {count}, in {missions}", signal);
    match signal["description"].as_str() {
        Some(description) => entry += &format!("\n  {}", one_line(description)),
        None => entry += &filled("\n  {signature}\n  evidence: {evidence/0}", signal),
    }
    let events: Vec<String> = items(&signal["event_ids"]).map(text).collect();
    entry += &format!(
        "\n  events: {}",
        events[..events.len().min(MOST_EVENTS)].join(", ")
    );
    if events.len() > MOST_EVENTS {
        entry += &format!(" and {} more", events.len() - MOST_EVENTS);
    }
    entry
}

/// The counts, and how to get a finder if there is none. A record of Spec Kitty's has neither.
fn finder(shown: &Value) -> Vec<String> {
    let evidence = &shown["evidence"];
    let Some(counts) = evidence["counts"].as_object() else {
        return vec![];
    };
    let counts: Vec<String> = counts
        .iter()
        .map(|(name, count)| format!("{name}: {count}"))
        .collect();
    let mut lines = vec![counts.join(", ")];
    if evidence["finder"] != "answered" && items(&evidence["signals"]).next().is_some() {
        lines.push(filled(
            "Policy has found only what needs no judgement. `kittyc retrospect run --mission {mission_slug} --finder` asks an agent\n\
             for more, and `agents.finder` in `.kittify/kittyc.yaml` does so after every run.",
            shown,
        ));
    }
    lines
}

/// An artifact is shown as the words that would go into the prompts.
fn proposal(proposal: &Value) -> String {
    let mut entry = filled(
        "{id} {state/status} {kind}{category}\n  {rationale}{summary}",
        proposal,
    );
    let payload = &proposal["payload"];
    let Some(body) = payload["body"].as_str() else {
        return entry + &filled("\n  {payload}", proposal);
    };
    let scope = &payload["scope"];
    let readers: Vec<String> = (items(&scope["actions"]).chain(items(&scope["profiles"])))
        .map(text)
        .collect();
    let readers = if readers.is_empty() {
        "every step".to_owned()
    } else {
        listed(readers, "and")
    };
    entry += &format!(
        "\n  Adds `{}` to the prompts of {readers}:",
        text(&payload["artifact_id"])
    );
    for line in body.trim().lines() {
        entry += &format!("\n  | {line}");
    }
    entry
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
