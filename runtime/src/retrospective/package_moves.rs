//! The moves of work packages that a retrospective learns from.

use crate::store::row::{Class, Row};
use crate::store::{GateFindings, Journal};
use crate::{Lane, Result};

pub struct PackageMove {
    pub event_id: String,
    pub package: String,
    pub kind: MoveKind,
}

pub enum MoveKind {
    /// With what the review gate found.
    HandedIn(GateFindings),
    SentBack {
        /// None if the reviewer gave no words of their own.
        review: Option<String>,
        /// In a run, it names the attempt that made the move.
        reason: Option<String>,
    },
    Approved,
}

/// In the order of the log.
pub fn read(journal: &Journal) -> Result<Vec<PackageMove>> {
    let mut moves = Vec::new();
    if journal.lanes().package_ids().next().is_some() {
        journal.rows(|row| moves.extend(package_move(row)))?;
    }
    Ok(moves)
}

fn package_move(row: &Row) -> Option<PackageMove> {
    if row.class() != Class::Lane {
        return None;
    }
    let from: Lane = row.from_lane.parse()?;
    let to: Lane = row.to_lane.parse()?;
    let is_from_review =
        from == Lane::InReview || (from == Lane::ForReview && row.review_ref.is_set());
    let kind = if is_from_review && to < Lane::ForReview {
        let reason = row.reason.string();
        MoveKind::SentBack {
            review: row
                .review_ref
                .string()
                .filter(|review| Some(review) != reason.as_ref()),
            reason,
        }
    } else if to == Lane::ForReview {
        MoveKind::HandedIn(GateFindings::in_metadata(row.policy_metadata.json())?)
    } else if from == Lane::InReview && matches!(to, Lane::Approved | Lane::Done) {
        MoveKind::Approved
    } else {
        return None;
    };
    Some(PackageMove {
        event_id: row.event_id.string()?,
        package: row.wp_id.string()?,
        kind,
    })
}
