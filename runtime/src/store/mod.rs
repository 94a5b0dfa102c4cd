//! What a mission keeps on disk: its folder, and `status.events.jsonl` with its reader and its writer.
//! It reads, orders and keeps rows, and leaves it to the engine and the features to act on them.

pub(crate) mod attempt_files;
mod batch;
mod chain;
pub(crate) mod folder;
mod gate_findings;
mod journal;
mod lane_rows;
mod retrospective_rows;
pub(crate) mod row;
mod write_ahead;

pub(crate) use self::batch::Batch;
pub(crate) use self::chain::{Chain, Side, Unordered};
pub(crate) use self::gate_findings::{GateFindings, GateTimeout, WHOLE_COMMAND};
pub(crate) use self::journal::{Journal, ReadMark, Unread};
pub(crate) use self::lane_rows::{LaneRows, MoveRow};
pub(crate) use self::retrospective_rows::{RetrospectiveEvent, RetrospectiveRows};
pub(crate) use self::write_ahead::{LostRuns, has_copies, lost_folders};

/// The `kittyc_format` of lane rows, retrospective rows and records.
pub(crate) const FORMAT: u64 = 1;
/// The versions that a run's events carry as `payload.kittyc_format`. Each row has the oldest that can hold it.
const FORMATS: std::ops::RangeInclusive<u64> = 1..=2;
