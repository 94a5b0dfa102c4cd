//! Resolution: ties the names in a mission's syntax to the steps and inputs that they mean.

mod inputs;
mod step_graph;

pub use self::inputs::{DeclaredInput, Inputs};
pub use self::step_graph::{RETROSPECTIVE, StepGraph};
use super::document::Document;
use crate::policy::check::Found;

pub struct Resolved<'d> {
    pub graph: StepGraph<'d>,
    pub inputs: Inputs,
}

pub fn resolve<'d>(document: &'d Document, found: &mut Found) -> Resolved<'d> {
    let graph = StepGraph::build(document, found);
    let inputs = inputs::gather(document, &graph.steps, &mut found.diagnostics);
    Resolved { graph, inputs }
}
