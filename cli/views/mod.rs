//! What the service returns, in words and in JSON.

pub mod decision;
pub mod next;
pub mod plan;
pub mod remarks;
pub mod retrospective;
pub mod stops;
pub mod why;
