//! The lanes that a work package can be in. `stdlib/lanes.kitty` says how it may move between them.

use kittyc_engine::LaneName;
use kittyc_engine::policy::{from_word, word};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Genesis,
    Planned,
    Claimed,
    InProgress,
    ForReview,
    InReview,
    Approved,
    Done,
    Blocked,
    Canceled,
}

impl Lane {
    pub const BOARD: [Lane; 9] = {
        use Lane::*;
        [
            Planned, Claimed, InProgress, ForReview, InReview, Approved, Done, Blocked, Canceled,
        ]
    };

    pub fn name(self) -> String {
        word(self)
    }

    /// As a person types it.
    pub fn parse(typed: &str) -> Option<Lane> {
        let name = typed.trim().to_lowercase().replace('-', "_");
        from_word(if name == "doing" {
            "in_progress"
        } else {
            &name
        })
        .filter(|lane| *lane != Lane::Genesis)
    }
}

impl From<Lane> for LaneName {
    fn from(lane: Lane) -> LaneName {
        lane.name().as_str().into()
    }
}
