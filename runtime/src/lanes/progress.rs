//! How far a mission's work packages are, counted as Spec Kitty's `next` counts them.

use serde::Serialize;

use super::Board;
use crate::Lane;

#[derive(Serialize)]
pub struct Progress {
    total_wps: usize,
    done_wps: usize,
    approved_wps: usize,
    in_progress_wps: usize,
    planned_wps: usize,
    for_review_wps: usize,
    weighted_percentage: f64,
}

impl Progress {
    /// None if the mission has no work packages.
    pub(crate) fn of(board: Board) -> Option<Progress> {
        let ids = board.ids();
        if ids.is_empty() {
            return None;
        }
        // The counts are of files if there are any, and the percentage is of the packages that have a lane.
        let has_files = ids.iter().any(|id| board.has_file(id));
        let counted: Vec<Option<Lane>> = ids
            .iter()
            .filter(|id| !has_files || board.has_file(id))
            .map(|id| board.state(id).lane)
            .collect();
        let count = |wanted: &[Lane]| {
            counted
                .iter()
                .flatten()
                .filter(|lane| wanted.contains(lane))
                .count()
        };
        let weights: Vec<f64> = ids
            .iter()
            .filter_map(|id| board.state(id).lane)
            .map(weight)
            .collect();
        // `sum` would give -0.0 for no weights.
        let total = weights.iter().fold(0.0, |sum, weight| sum + weight);
        let share = total / weights.len().max(1) as f64;
        Some(Progress {
            total_wps: counted.len(),
            done_wps: count(&[Lane::Done]),
            approved_wps: count(&[Lane::Approved]),
            in_progress_wps: count(&[Lane::Claimed, Lane::InProgress]),
            planned_wps: count(&[Lane::Planned]),
            for_review_wps: count(&[Lane::ForReview, Lane::InReview]),
            weighted_percentage: (share * 1000.0).round() / 10.0,
        })
    }
}

fn weight(lane: Lane) -> f64 {
    match lane {
        Lane::Genesis | Lane::Planned | Lane::Blocked | Lane::Canceled => 0.0,
        Lane::Claimed => 0.05,
        Lane::InProgress => 0.3,
        Lane::ForReview => 0.6,
        Lane::InReview => 0.7,
        Lane::Approved => 0.8,
        Lane::Done => 1.0,
    }
}
