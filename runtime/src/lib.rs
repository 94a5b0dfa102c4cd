//! Runs checked missions against an append-only event log. It records, then acts, and leaves rendering to its caller.
//!
//! This crate is a part of the `kittyc` command and is released in step with it. What it exports is for the
//! command line.

mod clock;
mod context;
mod decisions;
mod encoding;
mod error;
mod exec;
mod gate;
pub mod glossary;
mod history;
mod lanes;
mod log;
mod mission_folder;
mod notice;
mod parallel;
mod project;
mod raw_json;
pub mod retrospective;
mod run;
mod status;
mod storage;

mod why;

pub use clock::timestamp;
pub use context::Context;
pub use error::{Error, Result};
pub use exec::supervisor::prepare_signals;
pub use gate::{GateReport, GateRequest, run_gate};
pub use history::{Replay, Replayed, replay};
pub use lanes::{Lane, MoveRequest, Moved, move_package};
pub use log::check_log;
pub use mission_folder::{LOG_FILE, MissionFolder};
pub use notice::{Notice, Observer, Reply, Silent, StepEnd};
pub use project::{Disk, Project};
pub use run::event::Question;
pub use run::prompt::quoted;
pub use run::{
    Driver, HandOut, Options, Report, Reported, Resume, Standing, Start, Stop, answer, dry_run,
    look,
};
pub use status::{MissionStatus, RunStatus, StepStatus, status, statuses};
pub use storage::write_atomically;
pub use why::{Explained, Why, why};

// These serve the command line, and are not for other programs.
#[doc(hidden)]
pub use {
    exec::agent::StreamReader,
    lanes::{Progress, progress},
    run::{Assignment, assignments},
};
