//! Missions: from a YAML file to checked steps.

pub(crate) mod document;
pub(crate) mod expression;
mod inputs;
pub(crate) mod ir;
pub(crate) mod legacy;
pub(crate) mod lower;
pub(crate) mod options;
pub(crate) mod prompt;
pub(crate) mod shapes;
mod step_graph;
