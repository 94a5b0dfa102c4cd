//! Counts a run's signals over the runs before it.

use std::cmp::Reverse;

use super::companion::Companion;
use super::decisions::Bounds;
use super::evidence::{self, Evidence, History};
use super::signals::{Signal, Signals};
use super::{package_moves, stored};
use crate::store::Journal;
use crate::{MissionFolder, Project, history, threads};

/// The signals of a run, the most frequent first. `recorded` are those of its last retrospective, if it has had one.
pub fn count(
    project: &Project,
    folder: &MissionFolder,
    evidence: Evidence,
    recorded: &[Signal],
    bounds: &Bounds,
) -> Vec<Signal> {
    let mut signals = with_recorded(evidence, recorded);
    if signals.is_empty() {
        return signals;
    }
    let earlier_runs = runs_before(
        project,
        folder,
        usize::try_from(bounds.runs - 1).unwrap_or(0),
    );
    let of_earlier =
        threads::map_in_parallel(&earlier_runs, |run| signals_of(project, run, bounds));
    for signal in &mut signals {
        for (run, earlier) in earlier_runs.iter().zip(&of_earlier) {
            if let Some(same) = earlier.iter().find(|other| other.id == signal.id) {
                signal.add_earlier(&run.slug, same);
            }
        }
        signal.add_up(&folder.slug);
    }
    signals.sort_by_key(|signal| Reverse(signal.count));
    signals
}

/// Traces are not committed. Where they are gone, what a retrospective has once read from them stands.
fn with_recorded(evidence: Evidence, recorded: &[Signal]) -> Vec<Signal> {
    let Evidence {
        signals: Signals(mut fresh),
        untraced,
        ..
    } = evidence;
    let without_trace: Vec<&Signal> = recorded
        .iter()
        .filter(|signal| signal.event_ids.iter().any(|id| untraced.contains(id)))
        .collect();
    let is_recorded = |id: &String| {
        without_trace
            .iter()
            .any(|signal| signal.event_ids.contains(id))
    };
    // With no trace, the log alone gives a vaguer signal for the same events.
    fresh.retain(|_, signal| !signal.event_ids.iter().all(is_recorded));
    for signal in without_trace {
        fresh
            .entry(signal.id.clone())
            .or_insert_with(|| signal.clone());
    }
    fresh.into_values().collect()
}

/// The latest first.
fn runs_before(project: &Project, folder: &MissionFolder, most: usize) -> Vec<MissionFolder> {
    let earlier = MissionFolder::with_runs_latest_first(project)
        .into_iter()
        .skip_while(|run| run.slug != folder.slug)
        .skip(1);
    earlier.take(most).collect()
}

/// A run whose log or record cannot be read adds nothing.
fn signals_of(project: &Project, folder: &MissionFolder, bounds: &Bounds) -> Vec<Signal> {
    let read = || {
        let journal = Journal::open(project, folder).ok()?;
        let earlier = History {
            run: &history::run_in(&journal).ok()??,
            moves: &package_moves::read(&journal).ok()?,
            journal: &journal,
            program: None,
        };
        let path = stored::own_path(project, &earlier.run.started.mission_id);
        let recorded = Companion::beside(&path).ok()?.unwrap_or_default();
        Some(with_recorded(
            evidence::gather(project, &earlier, bounds),
            &recorded.signals,
        ))
    };
    read().unwrap_or_default()
}
