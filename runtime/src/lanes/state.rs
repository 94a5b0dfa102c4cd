//! What a work package's rows add up to. It agrees with Spec Kitty's reducer, but compares times as instants.

use std::collections::{BTreeMap, BTreeSet};

use kittyc_engine::facts::Checkpoints;
use serde::{Deserialize, Serialize, Serializer};

use crate::Lane;
use crate::store::{GateFindings, LaneRows, MoveRow};

#[derive(Clone, Debug, Default, Serialize)]
pub struct PackageState {
    /// None if no row has moved it.
    #[serde(serialize_with = "lane_or_uninitialized")]
    pub lane: Option<Lane>,
    pub force_count: usize,
    /// The id of the row that put it in its lane.
    pub last_event_id: Option<String>,
    /// A person canceled it on purpose.
    #[serde(skip)]
    pub is_dropped: bool,
    #[serde(skip)]
    pub was_started: bool,
}

fn lane_or_uninitialized<S: Serializer>(
    lane: &Option<Lane>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match lane {
        Some(lane) => lane.serialize(serializer),
        None => "uninitialized".serialize(serializer),
    }
}

impl PackageState {
    pub fn of(rows: &LaneRows, package: &str) -> PackageState {
        let mut state = PackageState::default();
        let mut last: Option<(&str, &MoveRow)> = None;
        for (event_id, row) in rows.moves_of(package) {
            // A reviewer's rollback wins over a move made in the same instant.
            let is_overruled = last.is_some_and(|(_, last)| is_rollback(last) && last.at == row.at)
                && !is_rollback(row);
            if is_overruled {
                continue;
            }
            state.force_count += usize::from(row.is_forced);
            state.was_started |= row.to == Lane::InProgress;
            last = Some((event_id, row));
        }
        if let Some((event_id, row)) = last {
            state.lane = Some(row.to);
            state.last_event_id = Some(event_id.to_owned());
            state.is_dropped = row.is_canceled_on_purpose;
        }
        state
    }
}

fn is_rollback(row: &MoveRow) -> bool {
    let is_from_review =
        row.from == Lane::InReview || (row.from == Lane::ForReview && row.review_ref().is_some());
    row.to == Lane::InProgress && is_from_review
}

/// What the package has been through. `lane` is where it is now, which for one with no row is all that is known.
pub fn checkpoints(rows: &LaneRows, package: &str, lane: Lane) -> Checkpoints {
    let moves = rows.moves_of(package);
    let first_lane = moves.first().map_or(lane, |(_, row)| row.from);
    let mut checkpoints = Checkpoints::default().after_move_by_hand(&first_lane.name());
    for (_, row) in moves {
        checkpoints = if row.is_by_step {
            checkpoints.after_move_by_step(&row.to.name())
        } else {
            checkpoints.after_move_by_hand(&row.to.name())
        };
    }
    checkpoints
}

/// The state of every package that the log names.
pub fn logged_states(rows: &LaneRows) -> BTreeMap<String, PackageState> {
    rows.package_ids()
        .map(|id| (id.to_owned(), PackageState::of(rows, id)))
        .collect()
}

pub fn subtasks_done(rows: &LaneRows, package: &str) -> BTreeSet<String> {
    #[derive(Deserialize)]
    struct Delta {
        subtasks: BTreeMap<String, String>,
    }
    let mut latest = BTreeMap::new();
    for annotation in rows.annotations_of(package) {
        if let Some(json) = &annotation.subtasks_delta
            && let Ok(delta) = serde_json::from_str::<Delta>(json)
        {
            latest.extend(delta.subtasks);
        }
    }
    latest.retain(|_, lane| lane == "done");
    latest.into_keys().collect()
}

/// The review that sent the package back, if it has not been handed in again since.
pub fn open_review(rows: &LaneRows, package: &str) -> Option<String> {
    for (_, row) in rows.moves_of(package).into_iter().rev() {
        if (Lane::ForReview..=Lane::Done).contains(&row.to) {
            return None;
        }
        if let Some(review) = row.review_ref() {
            return Some(review.to_owned());
        }
    }
    None
}

/// The baseline that was taken when work on the package started. None if kittyc did not log one.
pub fn baseline(rows: &LaneRows, package: &str) -> Option<serde_json::Value> {
    rows.moves_of(package)
        .into_iter()
        .find_map(|(_, row)| row.baseline())
}

/// Everyone who has started work on the package or handed it in, the latest last.
pub fn builders<'r>(rows: &'r LaneRows, package: &str) -> Vec<&'r str> {
    let moves = rows.moves_of(package).into_iter();
    moves.filter_map(|(_, row)| rows.builder_of(row)).collect()
}

/// The tests that newly failed when the package was first handed in, or when a person forced it past the gate. One that
/// fails only in a later round may be the clash with other work that a merge has just been refused for.
pub fn accepted_failures(rows: &LaneRows, package: &str) -> Vec<String> {
    let moves = rows.moves_of(package).into_iter();
    let hand_ins = moves.filter(|(_, row)| row.to == Lane::ForReview);
    let mut failures = Vec::new();
    for (round, (_, row)) in hand_ins.enumerate() {
        if round == 0 || row.is_forced {
            failures.extend(row.gate_findings().unwrap_or_default().new_failure_nodeids);
        }
    }
    failures
}

/// What the gate found when the package was handed in, while it is still waiting for its review.
pub fn gate_findings(rows: &LaneRows, package: &str) -> Option<GateFindings> {
    let moves = rows.moves_of(package);
    let (_, last) = moves.last()?;
    if !matches!(last.to, Lane::ForReview | Lane::InReview) {
        return None;
    }
    let (_, handed_in) = moves.iter().rfind(|(_, row)| row.to == Lane::ForReview)?;
    handed_in.gate_findings()
}
