//! The learning loop: evidence from a run becomes anchored findings, and accepted proposals change the next run.

mod apply;
mod calibrate;
mod change;
mod emit;
mod finder;
mod lifecycle;
mod observations;
mod proposals;
mod rows;
mod signals;
mod stored;
mod summary;
mod synthesize;
mod transaction;

pub use calibrate::{Miscalibration, calibrate};
pub use change::Change;
pub use proposals::{decide, show, with_records};
pub(crate) use signals::{TRACE_FILE, Trace};
pub use summary::{Ranked, Summary, summarize};
pub use synthesize::{Synthesis, synthesize};
pub use transaction::finish_applying;
