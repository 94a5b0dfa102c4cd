//! Patterns across all missions. Records are read and let go one at a time.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jiff::Timestamp;
use kittyc_compiler::{Diagnostic, Record};
use serde::Serialize;

use super::record::is_ulid;
use super::status::proposal_states;
use super::stored;
use super::trends::{FinderTotals, RecurringSignal, RunSignals, Runs, Trend};
use crate::store::{Journal, LaneRows, RetrospectiveEvent};
use crate::threads::locked;
use crate::{Disk, Lane, MissionFolder, Project, clock, history, threads};

/// Missions from before this day could have no retrospective.
const FIRST_RETROSPECTIVES: &str = "2026-04-27T00:00:00Z";

#[derive(Default, Serialize)]
pub struct Summary {
    pub project_path: String,
    pub generated_at: String,
    pub mission_count: usize,
    pub completed_count: usize,
    pub skipped_count: usize,
    pub failed_count: usize,
    pub legacy_no_retro_count: usize,
    pub in_flight_count: usize,
    pub terminus_no_retro_count: usize,
    pub malformed: Vec<Malformed>,
    pub not_helpful_top: Ranked,
    pub missing_terms_top: Ranked,
    pub missing_edges_top: Ranked,
    pub over_inclusion_top: Ranked,
    pub under_inclusion_top: Ranked,
    pub skip_reasons_top: Ranked,
    pub proposal_acceptance: Acceptance,
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
}

/// `Summary` is released and cannot grow, so what came later stands beside it.
#[derive(Serialize)]
pub struct FullSummary {
    #[serde(flatten)]
    pub summary: Summary,
    pub recurring: Vec<RecurringSignal>,
    pub trends: Vec<Trend>,
    pub finder: FinderTotals,
}

#[derive(Serialize)]
pub struct Malformed {
    pub mission_id: Option<String>,
    pub path: String,
    pub reason: String,
}

#[derive(Default, Serialize)]
pub struct Acceptance {
    pub total: usize,
    pub accepted: usize,
    pub rejected: usize,
    pub applied: usize,
    pub pending: usize,
    pub superseded: usize,
    /// Of those that have been decided. One that was applied was accepted.
    pub acceptance_rate: Option<f64>,
    pub rejection_rate: Option<f64>,
}

#[derive(Default)]
pub struct Ranked {
    /// What its JSON calls the thing counted.
    noun: &'static str,
    counts: BTreeMap<String, usize>,
    pub top: Vec<(String, usize)>,
}

impl Serialize for Ranked {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.top
                .iter()
                .map(|(key, count)| serde_json::json!({self.noun: key, "count": count})),
        )
    }
}

impl Ranked {
    fn add(&mut self, key: &str) {
        *self.counts.entry(key.to_owned()).or_default() += 1;
    }

    fn rank(&mut self, noun: &'static str, limit: usize) {
        self.noun = noun;
        self.top = std::mem::take(&mut self.counts).into_iter().collect();
        self.top.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        self.top.truncate(limit);
    }
}

/// `since` leaves out the missions that started earlier.
pub fn summarize(project: &Project, limit: usize, since: Option<Timestamp>) -> Summary {
    summarize_fully(project, limit, since).summary
}

pub fn summarize_fully(project: &Project, limit: usize, since: Option<Timestamp>) -> FullSummary {
    let folders = MissionFolder::all(project)
        .into_iter()
        .map(|folder| (stored::find(project, &folder), Some(folder)));
    let mut missions: Vec<(Option<PathBuf>, Option<MissionFolder>)> = folders
        .filter(|(record, folder)| {
            record.is_some()
                || folder
                    .as_ref()
                    .is_some_and(|folder| folder.path.join("meta.json").exists())
        })
        .collect();
    let claimed: HashSet<PathBuf> = missions
        .iter()
        .filter_map(|(record, _)| record.clone())
        .collect();
    let without_folder = stored::own_records(project)
        .into_iter()
        .filter(|path| !claimed.contains(path));
    missions.extend(without_folder.map(|path| (Some(path), None)));
    let summary = Mutex::new(Summary::default());
    let runs = threads::map_in_parallel(&missions, |(record, folder)| match (record, folder) {
        (Some(path), _) => add_record(project, path, folder.as_ref(), since, &summary),
        (None, Some(folder)) => {
            add_recordless(project, folder, since, &summary);
            None
        }
        (None, None) => None,
    });
    let runs = Runs::new(runs.into_iter().flatten().collect());
    let summary = std::mem::take(&mut *locked(&summary));
    FullSummary {
        summary: summary.finished(project, limit),
        recurring: runs.recurring(limit),
        trends: runs.trends(limit),
        finder: runs.finder_totals(),
    }
}

fn is_before(started: Option<&str>, day: Option<Timestamp>) -> bool {
    started
        .and_then(clock::parse)
        .zip(day)
        .is_some_and(|(started, day)| started < day)
}

/// Returns the run's signals, if the record counts and has them.
fn add_record(
    project: &Project,
    path: &Path,
    folder: Option<&MissionFolder>,
    since: Option<Timestamp>,
    summary: &Mutex<Summary>,
) -> Option<RunSignals> {
    let read = Record::read(&Disk, path);
    let Some(record) = read.value else {
        let reason = stored::first_mistake(&read.diagnostics);
        let named = path
            .parent()
            .and_then(|folder| folder.file_name()?.to_str())
            .filter(|name| is_ulid(name))
            .map(str::to_owned);
        let malformed = Malformed {
            mission_id: folder
                .and_then(|folder| folder.meta_text("mission_id"))
                .or(named),
            path: stored::name_of(project, path),
            reason,
        };
        locked(summary).malformed.push(malformed);
        return None;
    };
    if is_before(Some(record.started_at()), since) {
        return None;
    }
    let mut applied = vec![];
    if let Some(folder) = folder
        && record.proposals().any(|(_, status)| status == "accepted")
        && let Ok(journal) = Journal::open(project, folder)
    {
        applied.clone_from(&journal.retrospective().applied);
    }
    let signals = RunSignals::read(&record, path);
    let mut summary = locked(summary);
    summary.warnings.extend(read.diagnostics);
    summary.add(&record, &applied);
    signals
}

fn add_recordless(
    project: &Project,
    folder: &MissionFolder,
    since: Option<Timestamp>,
    summary: &Mutex<Summary>,
) {
    let started = ["mission_started_at", "created_at", "started_at"]
        .iter()
        .find_map(|key| folder.meta_text(key));
    if is_before(started.as_deref(), since) {
        return;
    }
    let mut endings = Vec::new();
    let has_ended = Journal::open(project, folder).and_then(|journal| {
        // A dotted `completed` promises a record, and there is none.
        let is_ending = |event: &&RetrospectiveEvent| {
            event.name.ends_with("failed") || event.name.ends_with("skipped") || event.is_flat
        };
        endings.extend(
            journal
                .retrospective()
                .events
                .iter()
                .filter(is_ending)
                .cloned(),
        );
        match history::run_in(&journal)? {
            Some(run) => Ok(run.ending.is_some()),
            None => Ok(are_all_packages_closed(journal.lanes())),
        }
    });
    let last = endings
        .into_iter()
        .max_by_key(|event| (event.at, event.event_id.clone()));
    let mut summary = locked(summary);
    let ending = last
        .as_ref()
        .and_then(|event| event.name.rsplit('.').next());
    let counter = match (ending, has_ended) {
        (_, Err(error)) => {
            let path = stored::name_of(project, &folder.log());
            return summary.malformed.push(Malformed {
                mission_id: folder.meta_text("mission_id"),
                path,
                reason: error.summary(),
            });
        }
        (Some("completed"), _) => &mut summary.completed_count,
        (Some("skipped"), _) => &mut summary.skipped_count,
        (Some(_), _) => &mut summary.failed_count,
        _ if is_before(started.as_deref(), FIRST_RETROSPECTIVES.parse().ok()) => {
            &mut summary.legacy_no_retro_count
        }
        (None, Ok(true)) => &mut summary.terminus_no_retro_count,
        (None, Ok(false)) => &mut summary.in_flight_count,
    };
    *counter += 1;
}

fn are_all_packages_closed(rows: &LaneRows) -> bool {
    let is_closed = |package| {
        let last_move = rows.moves_of(package).pop();
        last_move.is_some_and(|(_, row)| matches!(row.to, Lane::Done | Lane::Canceled))
    };
    rows.package_ids().next().is_some() && rows.package_ids().all(is_closed)
}

impl Summary {
    fn add(&mut self, record: &Record, applied: &[String]) {
        *match record.status() {
            "completed" => &mut self.completed_count,
            "skipped" => &mut self.skipped_count,
            _ => &mut self.failed_count,
        } += 1;
        if record.status() == "skipped"
            && let Some(reason) = record.skip_reason()
        {
            self.skip_reasons_top.add(reason);
        }
        for finding in record.findings("not_helpful") {
            self.not_helpful_top.add(&finding.urn.map_or_else(
                || format!("retrospective:not_helpful:{}", finding.kind),
                str::to_owned,
            ));
        }
        for gap in record.findings("gaps") {
            // Whole words, so that `coverage` is no over-inclusion.
            let says = |word: &str| {
                gap.urn.is_some_and(|urn| {
                    urn.split(|c: char| !c.is_alphanumeric())
                        .any(|part| part.eq_ignore_ascii_case(word))
                })
            };
            match (gap.kind, gap.urn) {
                ("glossary_term", Some(urn)) => self.missing_terms_top.add(urn),
                ("drg_edge" | "drg_node", Some(urn)) => self.missing_edges_top.add(urn),
                (_, Some(urn)) if says("over") => self.over_inclusion_top.add(urn),
                (_, Some(urn)) if says("under") => self.under_inclusion_top.add(urn),
                ("spec_quality", None) => self
                    .under_inclusion_top
                    .add("retrospective:gaps:spec_quality"),
                _ => {}
            }
        }
        let proposals = &mut self.proposal_acceptance;
        for state in proposal_states(record, applied) {
            proposals.total += 1;
            *match state {
                "accepted" => &mut proposals.accepted,
                "rejected" => &mut proposals.rejected,
                "applied" => &mut proposals.applied,
                "superseded" => &mut proposals.superseded,
                _ => &mut proposals.pending,
            } += 1;
        }
    }

    fn finished(mut self, project: &Project, limit: usize) -> Summary {
        self.project_path = project.home.to_string_lossy().into_owned();
        self.generated_at = clock::timestamp();
        let with_retrospective =
            self.completed_count + self.skipped_count + self.failed_count + self.malformed.len();
        self.mission_count = with_retrospective
            + self.legacy_no_retro_count
            + self.in_flight_count
            + self.terminus_no_retro_count;
        self.malformed.sort_by(|a, b| a.path.cmp(&b.path));
        self.warnings
            .sort_by_key(|warning| warning.span().map(|span| span.path().to_owned()));
        for by_urn in [
            &mut self.not_helpful_top,
            &mut self.missing_edges_top,
            &mut self.over_inclusion_top,
            &mut self.under_inclusion_top,
        ] {
            by_urn.rank("urn", limit);
        }
        self.missing_terms_top.rank("key", limit);
        self.skip_reasons_top.rank("reason", limit);
        let proposals = &mut self.proposal_acceptance;
        let rate = |count: usize| {
            Some(proposals.total - proposals.pending)
                .filter(|decided| *decided > 0)
                .map(|decided| count as f64 / decided as f64)
        };
        proposals.acceptance_rate =
            rate(proposals.accepted + proposals.applied + proposals.superseded);
        proposals.rejection_rate = rate(proposals.rejected);
        self
    }
}
