//! Missions, from a YAML file to checked steps, in three stages.
//!
//! 1. `document` validates the file against `shapes`, and `syntax` gives typed views of the result.
//!    `calls` finds the missions that it uses.
//! 2. `resolve` ties each name of a step or an input to what it means.
//! 3. `lower` checks each step and builds the IR: `ir`, `options`, `flow` and `tree`.

mod analysis;
pub(crate) mod answer;
pub(crate) mod calls;
pub(crate) mod compiling;
pub(crate) mod document;
pub(crate) mod expression;
pub(crate) mod flow;
pub(crate) mod invariant;
pub(crate) mod ir;
mod last_json;
pub(crate) mod legacy;
pub(crate) mod limits;
pub(crate) mod lower;
pub(crate) mod options;
mod resolve;
pub(crate) mod resources;
mod scope;
mod script;
pub(crate) mod shapes;
pub(crate) mod solver;
pub(crate) mod syntax;
pub(crate) mod test_case;
pub(crate) mod tree;
pub(crate) mod workspace;
pub(crate) mod writers;
mod yaml_value;
