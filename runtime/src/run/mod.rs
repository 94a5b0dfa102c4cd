//! The interpreter of missions. `state` folds the log and `plan` says what comes next; both are pure.
//! `driver` records what they decide and then acts on it.

mod answer;
mod assignments;
mod attempt;
mod begin;
mod change;
mod driver;
pub(crate) mod event;
mod facts;
mod failure;
mod for_each;
mod hand_out;
mod mode;
pub(crate) mod plan;
mod products;
pub(crate) mod prompt;
mod recommended;
mod resume;
mod standing;
mod start;
pub(crate) mod state;
mod verdict;

pub use answer::answer;
pub use assignments::{Assignment, assignments};
pub(crate) use driver::frozen_program;
pub use driver::{Driver, Options};
pub use hand_out::{Report, Reported};
pub use resume::Resume;
pub use standing::{HandOut, Standing, Stop, look};
pub use start::{Start, dry_run};
