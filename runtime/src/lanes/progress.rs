//! How far a mission's work packages are, counted as Spec Kitty's `next` counts them.

use kittyc_compiler::WorkPackage;
use serde::Serialize;

use super::{Board, Lane};
use crate::log::Journal;
use crate::{MissionFolder, Project};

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

/// None if the mission has no work packages.
pub fn progress(project: &Project, folder: &MissionFolder) -> Option<Progress> {
    let board = Board::read(project, &Journal::open(project, folder).ok()?);
    let all = || board.packages.values();
    // The counts are of files, and the percentage is of the packages that have a lane.
    let has_files = all().any(|(package, _)| has_file(package));
    let counted: Vec<Option<Lane>> = all()
        .filter(|(package, _)| !has_files || has_file(package))
        .map(|(_, state)| state.lane)
        .collect();
    if counted.is_empty() {
        return None;
    }
    let count = |wanted: &[Lane]| {
        counted
            .iter()
            .flatten()
            .filter(|lane| wanted.contains(lane))
            .count()
    };
    let weights: Vec<f64> = all()
        .filter_map(|(_, state)| state.lane)
        .map(weight)
        .collect();
    let share = weights.iter().fold(0.0, |sum, weight| sum + weight) / weights.len().max(1) as f64;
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

/// A package that only the log knows has an empty path.
fn has_file(package: &WorkPackage) -> bool {
    package.path.file_name().is_some()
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
