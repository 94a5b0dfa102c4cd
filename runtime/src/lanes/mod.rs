//! Work packages and the lanes that they are in.

mod board;
pub(crate) mod decisions;
mod disagreement;
mod guards;
mod package_files;
mod progress;
mod rows;
mod spec_kitty;
mod state;

pub(crate) use board::Board;
pub(crate) use disagreement::{disagreement, disagreements};
pub use guards::MoveRequest;
pub(crate) use guards::{allowed_move, check_builders_move};
pub(crate) use package_files::{PackageCache, PackageFiles};
pub use progress::Progress;
pub(crate) use rows::{Extras, write_move};
pub(crate) use spec_kitty::lane_head;
pub(crate) use state::{
    PackageState, accepted_failures, baseline, builders, gate_findings, logged_states, open_review,
};
