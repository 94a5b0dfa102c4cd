//! What the service returns, in words and in JSON.

pub mod decision;
pub mod graph;
pub mod next;
pub mod plan;
pub mod remarks;
pub mod retrospective;
pub mod stops;
pub mod summary;
pub mod usage;
pub mod why;
pub mod worktrees;
