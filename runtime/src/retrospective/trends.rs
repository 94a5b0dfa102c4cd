//! What keeps going wrong across missions, and whether it went wrong less once its proposal was applied.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use indexmap::IndexMap;
use jiff::Timestamp;
use kittyc_compiler::Record;
use serde::Serialize;

use super::companion::{Companion, FinderTally};
use super::remedies::{self, Remedy};
use super::signals::Family;
use crate::clock;

/// What one retrospective has counted in its own run.
pub struct RunSignals {
    slug: String,
    key: String,
    started_at: Option<Timestamp>,
    /// By the signal's id.
    signals: IndexMap<String, CountedSignal>,
    /// None if its `findings.json` does not say.
    steps_tried: Option<BTreeSet<String>>,
    remedies: Vec<Remedy>,
    tally: FinderTally,
}

struct CountedSignal {
    family: Family,
    description: String,
    count: usize,
    steps: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct RecurringSignal {
    pub signal_id: String,
    family: Family,
    pub description: String,
    pub count: usize,
    /// The earliest first.
    pub missions: Vec<String>,
}

/// A signal before and after the first proposal for it was applied, in the runs of one mission key.
#[derive(Serialize)]
pub struct Trend {
    pub signal_id: String,
    pub description: String,
    pub mission_key: String,
    pub proposal_id: String,
    pub applied_at: Timestamp,
    /// From the first run that had it.
    pub before: Period,
    pub after: Period,
    pub verdict: TrendVerdict,
}

#[derive(Default, Serialize)]
pub struct Period {
    pub runs: usize,
    pub count: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrendVerdict {
    NoRunSince,
    Gone,
    Rarer,
    NoRarer,
}

#[derive(Default, Serialize)]
pub struct FinderTotals {
    pub findings: usize,
    pub dropped: usize,
    /// From 0 to 1. None if no finder has made a finding.
    pub drop_rate: Option<f64>,
}

impl RunSignals {
    /// None unless kittyc has completed the retrospective, and its `findings.json` can be read.
    pub fn read(record: &Record, path: &Path) -> Option<RunSignals> {
        if record.is_flat || record.status() != "completed" {
            return None;
        }
        let companion = Companion::beside(path).ok()??;
        let mut signals = IndexMap::new();
        for signal in &companion.signals {
            let counted = CountedSignal {
                family: signal.family,
                description: signal.in_words(),
                count: signal.own_count(),
                steps: signal.steps.clone(),
            };
            signals.insert(signal.id.clone(), counted);
        }
        Some(RunSignals {
            slug: record.mission_slug().to_owned(),
            key: record.mission_key().to_owned(),
            started_at: clock::parse(record.started_at()),
            signals,
            remedies: remedies::in_record(record, &companion.proposal_signals),
            tally: companion.tally(),
            steps_tried: companion.steps_tried,
        })
    }

    /// Whether the run got as far as a step where the signal arises.
    fn could_have_had(&self, signal: &CountedSignal) -> bool {
        let tried = self.steps_tried.as_ref();
        signal.steps.is_empty() || tried.is_none_or(|tried| !tried.is_disjoint(&signal.steps))
    }
}

/// The runs of a project, the earliest first.
pub struct Runs(Vec<RunSignals>);

impl Runs {
    pub fn new(mut runs: Vec<RunSignals>) -> Runs {
        runs.sort_by(|a, b| (a.started_at, &a.slug).cmp(&(b.started_at, &b.slug)));
        Runs(runs)
    }

    /// The signals that were seen more than once: first those of the most missions, then the most frequent.
    pub fn recurring(&self, limit: usize) -> Vec<RecurringSignal> {
        let mut by_id: IndexMap<&str, RecurringSignal> = IndexMap::new();
        for run in &self.0 {
            for (id, signal) in &run.signals {
                let recurring = by_id.entry(id).or_insert_with(|| RecurringSignal {
                    signal_id: id.clone(),
                    family: signal.family,
                    description: signal.description.clone(),
                    count: 0,
                    missions: vec![],
                });
                recurring.count += signal.count;
                recurring.missions.push(run.slug.clone());
            }
        }
        let mut all: Vec<RecurringSignal> = by_id
            .into_values()
            .filter(|signal| signal.count > 1)
            .collect();
        all.sort_by_key(|signal| Reverse((signal.missions.len(), signal.count)));
        all.truncate(limit);
        all
    }

    /// Those that were most frequent come first.
    pub fn trends(&self, limit: usize) -> Vec<Trend> {
        let mut first_applied: BTreeMap<(&str, &str), (Timestamp, &Remedy)> = BTreeMap::new();
        for remedy in self.0.iter().flat_map(|run| &run.remedies) {
            let Some(at) = remedy.applied_at else {
                continue;
            };
            let first = first_applied
                .entry((&remedy.mission_key, &remedy.signal_id))
                .or_insert((at, remedy));
            if at < first.0 {
                *first = (at, remedy);
            }
        }
        let mut trends: Vec<Trend> = (first_applied.into_values())
            .filter_map(|(applied_at, remedy)| self.trend(remedy, applied_at))
            .collect();
        trends.sort_by_key(|trend| Reverse((trend.before.count, trend.applied_at)));
        trends.truncate(limit);
        trends
    }

    /// None if no run has the signal any more.
    fn trend(&self, remedy: &Remedy, applied_at: Timestamp) -> Option<Trend> {
        let id = &remedy.signal_id;
        let runs: Vec<&RunSignals> = (self.0.iter())
            .filter(|run| run.key == remedy.mission_key)
            .skip_while(|run| !run.signals.contains_key(id))
            .collect();
        let signal = &runs.first()?.signals[id];
        let mut before = Period::default();
        let mut after = Period::default();
        for run in &runs {
            if !run.signals.contains_key(id) && !run.could_have_had(signal) {
                continue;
            }
            let period = if run.started_at > Some(applied_at) {
                &mut after
            } else {
                &mut before
            };
            period.runs += 1;
            period.count += run.signals.get(id).map_or(0, |signal| signal.count);
        }
        let verdict = if after.runs == 0 {
            TrendVerdict::NoRunSince
        } else if after.count == 0 {
            TrendVerdict::Gone
        } else if after.count_per_run() < before.count_per_run() {
            TrendVerdict::Rarer
        } else {
            TrendVerdict::NoRarer
        };
        Some(Trend {
            signal_id: id.clone(),
            description: signal.description.clone(),
            mission_key: remedy.mission_key.clone(),
            proposal_id: remedy.proposal_id.clone(),
            applied_at,
            before,
            after,
            verdict,
        })
    }

    pub fn finder_totals(&self) -> FinderTotals {
        let mut tally = FinderTally::default();
        for run in &self.0 {
            tally.add(run.tally);
        }
        FinderTotals {
            findings: tally.findings,
            dropped: tally.dropped,
            drop_rate: (tally.findings > 0).then(|| tally.dropped as f64 / tally.findings as f64),
        }
    }
}

impl Period {
    pub fn count_per_run(&self) -> f64 {
        self.count as f64 / self.runs.max(1) as f64
    }
}
