//! Carries out what the engine decides, against an append-only event log. It leaves rendering to its caller.
//!
//! This crate is a part of the `kittyc` command and is released in step with it. What it exports is for the
//! command line.

mod clock;
mod context;
#[cfg(test)]
mod decision_tests;
mod disk;
mod encoding;
mod error;
mod error_lines;
mod exec;
mod files;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gate;
mod globs;
pub mod glossary;
mod history;
mod host;
mod lane;
mod lanes;
mod moves;
mod notice;
mod platform;
mod project;
mod raw_json;
mod released;
pub mod retrospective;
#[doc(hidden)]
pub mod service;
mod store;
mod threads;
mod tool_calls;
mod workspaces;

pub use clock::timestamp;
pub use context::Context;
pub use disk::Disk;
pub use error::{Error, Result};
#[doc(hidden)]
pub use exec::agent::StreamReader;
pub use exec::signals::prepare_signals;
pub use files::write_atomically;
#[doc(hidden)]
pub use files::{is_stream, open_named, read_text, read_within};
pub use gate::{GateReport, GateRequest};
pub use host::Options;
pub use lane::Lane;
pub use lanes::MoveRequest;
pub use moves::Moved;
pub use notice::{Notice, Observer, Question, Reply, Silent, StepEnd};
#[doc(hidden)]
pub use platform::has_input;
pub use project::Project;
pub use released::{HandOut, Report, Reported, Standing, Stop, Why, answer, look, why};
pub use service::{
    Driver, Explained, MissionStatus, Replay, Replayed, Resume, RunStatus, Start, StepStatus,
    check_log, dry_run, move_package, replay, run_gate, status, statuses,
};
pub use store::folder::{LOG_FILE, MissionFolder};

/// A word that a shell takes as it is.
pub fn quoted(word: &str) -> String {
    encoding::quoted(word)
}
