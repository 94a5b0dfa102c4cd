//! Other programs: starting and stopping them, asking git, and reading what agents print.
//! Nothing here knows policy or the log.

pub(crate) mod agent;
pub(crate) mod git;
pub(crate) mod programs;
mod strays;
pub(crate) mod supervisor;
