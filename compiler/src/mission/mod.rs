//! Missions, from a YAML file to checked steps, in three stages.
//!
//! 1. `document` validates the file against `shapes`, and `syntax` gives typed views of the result.
//! 2. `resolve` ties each name of a step or an input to what it means.
//! 3. `lower` checks each step and builds the IR: `ir`, `options` and `block`.

pub(crate) mod block;
pub(crate) mod document;
pub(crate) mod expression;
pub(crate) mod ir;
pub(crate) mod legacy;
pub(crate) mod lower;
pub(crate) mod options;
mod resolve;
pub(crate) mod resources;
pub(crate) mod shapes;
pub(crate) mod syntax;
