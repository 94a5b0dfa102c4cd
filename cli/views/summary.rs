//! The summary of all retrospectives, in words.

use kittyc_compiler::counted;
use kittyc_runtime::retrospective::{FullSummary, Period, Trend, TrendVerdict};

use super::retrospective::section;
use crate::render::{one_line, table};

/// A table of counts, as the one entry of a section.
fn counts(rows: &[(usize, &str)]) -> [String; 1] {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|(count, what)| vec![count.to_string(), (*what).to_owned()])
        .collect();
    [table(&rows)]
}

pub fn text(full: &FullSummary) -> String {
    let summary = &full.summary;
    let proposals = &summary.proposal_acceptance;
    let mut text = counted(summary.mission_count, "mission");
    text += &section("What keeps going wrong", recurring(full));
    text += &section(
        "Since proposals were applied",
        full.trends.iter().map(trend),
    );
    text += &section("Finder", finder(full));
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
    let mut heading = format!("Proposals: {}", proposals.total);
    if let Some((accepted, rejected)) = proposals.acceptance_rate.zip(proposals.rejection_rate) {
        heading += &format!(
            "; of those decided, {} accepted and {} rejected",
            percentage(accepted),
            percentage(rejected)
        );
    }
    text += &section(
        &heading,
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
            // The first section has the signals, in words.
            .filter(|(key, _)| !key.starts_with("signal:"))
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

fn percentage(rate: f64) -> String {
    format!("{:.0}%", 100.0 * rate)
}

fn recurring(full: &FullSummary) -> Vec<String> {
    let mut entries = Vec::new();
    for signal in &full.recurring {
        let missions = match signal.missions.as_slice() {
            [only] => format!("`{only}`"),
            [.., last] => format!(
                "{}, last in `{last}`",
                counted(signal.missions.len(), "mission")
            ),
            [] => continue,
        };
        entries.push(format!(
            "{}\n  {} in {}",
            one_line(&signal.description),
            counted(signal.count, "time"),
            one_line(&missions)
        ));
    }
    entries
}

fn trend(trend: &Trend) -> String {
    let period = |period: &Period| {
        format!(
            "{} in {}",
            counted(period.count, "time"),
            counted(period.runs, "run")
        )
    };
    let before = period(&trend.before);
    let after = period(&trend.after);
    let outcome = match trend.verdict {
        TrendVerdict::NoRunSince => {
            format!("too early to tell: {before} before, and no run has reached its step since")
        }
        TrendVerdict::Gone => format!("gone: {before} before, and {after} since"),
        TrendVerdict::Rarer => format!("rarer: {before} before, and {after} since"),
        TrendVerdict::NoRarer => format!("no rarer: {before} before, and {after} since"),
    };
    format!("{}\n  {outcome}", one_line(&trend.description))
}

fn finder(full: &FullSummary) -> Option<String> {
    let finder = &full.finder;
    if let Some(drop_rate) = finder.drop_rate {
        return Some(format!(
            "drop rate {}: {} of {} dropped",
            percentage(drop_rate),
            finder.dropped,
            counted(finder.findings, "finding")
        ));
    }
    if full.recurring.is_empty() {
        return None;
    }
    Some("No finder has made a finding, so there is no drop rate. `agents.finder` in `.kittify/kittyc.yaml` adds one.".to_owned())
}
