//! Writes a move as the rows that Spec Kitty would write. Their fields stand in alphabetical order, as its do.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kittyc_compiler::{Verdict, WorkPackage};
use serde::Serialize;
use serde_json::Value;

use super::decisions::{Review, ReviewVerdict};
use super::disagreement::histories;
use super::guards::{AllowedMove, Hop};
use crate::store::{Batch, FORMAT, Journal};
use crate::{Context, Lane, clock};

/// What a move's rows carry that the lanes know nothing of.
pub struct Extras {
    /// The review gate's report, if it had a part in the move.
    pub gate_report: Option<Value>,
    /// How the tests stood, if this move starts the work.
    pub baseline: Option<Value>,
    /// The commit at the tip of the package's branch.
    pub lane_head: Option<String>,
    /// A person has forced the move, which settles what clones disagree about.
    pub is_final_word: bool,
}

#[derive(Serialize)]
struct NewMoveRow<'a> {
    actor: &'a str,
    at: String,
    event_id: String,
    evidence: Option<Evidence<'a>>,
    execution_mode: &'static str,
    force: bool,
    from_lane: Lane,
    mission_id: Option<String>,
    mission_slug: &'a str,
    policy_metadata: PolicyMetadata<'a>,
    reason: Option<&'a str>,
    review_ref: Option<&'a str>,
    review_result: Option<&'a Review>,
    to_lane: Lane,
    wp_id: &'a str,
}

#[derive(Serialize)]
struct Evidence<'a> {
    review: &'a Review,
}

#[derive(Serialize)]
struct PolicyMetadata<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    kittyc_baseline: Option<&'a Value>,
    kittyc_decisions: Vec<&'a Verdict>,
    /// The moves that this one is made after, so that a merge shows which it had not seen.
    kittyc_follows: Vec<String>,
    kittyc_format: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lane_head: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pre_review_gate: Option<&'a Value>,
}

#[derive(Serialize)]
struct AnnotationRow<'a> {
    actor: &'a str,
    at: String,
    delta: Delta<'a>,
    event_id: String,
    kind: &'static str,
    wp_id: &'a str,
}

#[derive(Default, Serialize)]
struct Delta<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    release_runtime_claim: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<BlankReview>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    subtasks: BTreeMap<&'a str, Lane>,
}

/// It takes the place of a review that no longer counts.
#[derive(Default, Serialize)]
struct BlankReview {
    actor: String,
    at: String,
    reason: String,
    wp_id: String,
}

/// Stamps each new row later than every row that the package has.
struct Stamps {
    latest: Option<Timestamp>,
}

impl Stamps {
    fn next(&mut self) -> String {
        let at = clock::after(self.latest);
        self.latest = Some(at);
        clock::format(at)
    }
}

/// Every decision that the context has recorded goes into the rows.
pub fn write_move(
    context: &Context,
    journal: &Journal,
    allowed: &AllowedMove,
    extras: &Extras,
    batch: &mut Batch,
) {
    let package = &allowed.package;
    let mut stamps = Stamps {
        latest: journal.lanes().latest(&package.id),
    };
    let annotation = |delta, at| AnnotationRow {
        actor: &allowed.actor,
        at,
        delta,
        event_id: clock::new_id(),
        kind: "annotation",
        wp_id: &package.id,
    };
    if !allowed.subtasks_to_mark.is_empty() {
        let subtasks = in_lane(&allowed.subtasks_to_mark, Lane::Done);
        batch.row(&annotation(
            Delta {
                subtasks,
                ..Delta::default()
            },
            stamps.next(),
        ));
    }

    let recorded = context.decisions();
    let is_of_a_hop = |verdict: &&Verdict| allowed.hops.iter().any(|hop| hop.verdict == **verdict);
    let all_verdicts = recorded.records().iter().map(|record| &record.first);
    let other_verdicts: Vec<&Verdict> = all_verdicts
        .filter(|verdict| !is_of_a_hop(verdict))
        .collect();
    let is_in_worktree = context.project.root != context.project.home;
    let mut follows = moves_followed(journal, &package.id, extras);
    for (at, Hop { lane_move, verdict }) in allowed.hops.iter().enumerate() {
        let event_id = clock::new_id();
        let mut policy_metadata = PolicyMetadata {
            kittyc_follows: std::mem::replace(&mut follows, vec![event_id.clone()]),
            kittyc_decisions: vec![verdict],
            kittyc_format: FORMAT,
            kittyc_baseline: None,
            lane_head: extras.lane_head.as_deref(),
            pre_review_gate: None,
        };
        if at + 1 == allowed.hops.len() {
            policy_metadata.kittyc_decisions.extend(&other_verdicts);
            policy_metadata.pre_review_gate = extras.gate_report.as_ref();
            policy_metadata.kittyc_baseline = extras.baseline.as_ref();
        }
        let review = lane_move.review.as_ref();
        let approval = review.filter(|review| review.verdict == ReviewVerdict::Approved);
        batch.row(&NewMoveRow {
            actor: &allowed.actor,
            at: stamps.next(),
            event_id,
            evidence: approval.map(|review| Evidence { review }),
            execution_mode: if is_in_worktree {
                "worktree"
            } else {
                "direct_repo"
            },
            force: lane_move.force,
            from_lane: lane_move.from,
            mission_id: journal.folder.meta_text("mission_id"),
            mission_slug: &journal.folder.slug,
            policy_metadata,
            reason: lane_move.reason.as_deref(),
            review_ref: review.map(|review| review.reference.as_str()),
            review_result: if lane_move.from == Lane::InReview {
                review
            } else {
                approval
            },
            to_lane: lane_move.to,
            wp_id: &package.id,
        });
        if lane_move.to == Lane::Planned && lane_move.from != Lane::Genesis {
            batch.row(&annotation(rollback(package), stamps.next()));
        }
    }
}

fn moves_followed(journal: &Journal, package: &str, extras: &Extras) -> Vec<String> {
    let histories = histories(journal.lanes(), package);
    let last_moves = histories
        .iter()
        .map(|history| history.last_event_id.to_owned());
    if extras.is_final_word {
        last_moves.collect()
    } else {
        last_moves.rev().take(1).collect()
    }
}

fn in_lane(subtasks: &[String], lane: Lane) -> BTreeMap<&str, Lane> {
    subtasks
        .iter()
        .map(|subtask| (subtask.as_str(), lane))
        .collect()
}

/// After a move back to `planned` the subtasks are open again, nobody holds the package, and an earlier
/// review no longer counts.
fn rollback(package: &WorkPackage) -> Delta<'_> {
    Delta {
        release_runtime_claim: Some(true),
        review: Some(BlankReview::default()),
        subtasks: in_lane(&package.subtasks, Lane::Planned),
    }
}
