//! Work packages and the lanes that they are in.

mod board;
mod moves;
mod progress;
mod reduce;
mod spec_kitty;

use serde::{Deserialize, Serialize};

pub(crate) use board::Board;
pub use moves::{MoveRequest, Moved, move_package};
pub(crate) use moves::{record_move, refusal_file};
pub use progress::{Progress, progress};
pub(crate) use reduce::{Lanes, PackageState};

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
        crate::decisions::word(self)
    }

    /// As a person types it.
    pub fn parse(typed: &str) -> Option<Lane> {
        let name = typed.trim().to_lowercase().replace('-', "_");
        crate::decisions::from_word(if name == "doing" {
            "in_progress"
        } else {
            &name
        })
        .filter(|lane| *lane != Lane::Genesis)
    }
}
