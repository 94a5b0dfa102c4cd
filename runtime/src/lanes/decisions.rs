//! The facts of the decisions in `stdlib/lanes.kitty` that a move asks.

use kittyc_engine::decisions;
use kittyc_engine::facts::{Permission, WorkPackage};
use serde::{Deserialize, Serialize};

use crate::Lane;

decisions! {
    "lane_move": LaneMove => Permission,
    "builder_move": BuilderMove => Permission,
    "move_is_review": MoveIsReview => bool,
    "review_verdict": ReviewOfMove => ReviewVerdict,
    "first_lane": FirstMove => Lane,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LaneMove {
    pub from: Lane,
    pub to: Lane,
    pub force: bool,
    pub reason: Option<String>,
    pub review: Option<Review>,
    pub dependencies: Vec<WorkPackage>,
    pub open_subtasks: Vec<String>,
    pub package: Option<WorkPackage>,
    pub actor: Option<String>,
    pub built_by: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Review {
    pub reviewer: String,
    pub reference: String,
    pub verdict: ReviewVerdict,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approved,
    ChangesRequested,
}

#[derive(Serialize, Deserialize)]
pub struct MoveIsReview {
    pub from: Lane,
    pub to: Lane,
}

#[derive(Serialize, Deserialize)]
pub struct ReviewOfMove {
    pub to: Lane,
}

#[derive(Serialize, Deserialize)]
pub struct FirstMove {
    pub to: Lane,
}

#[derive(Serialize, Deserialize)]
pub struct BuilderMove {
    pub to: Lane,
    pub force: bool,
}
