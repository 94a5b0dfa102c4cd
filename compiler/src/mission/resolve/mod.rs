//! Resolution: ties the names in a mission's syntax to the steps and inputs that they mean.

mod pipelines;
mod step_graph;

use indexmap::IndexMap;

pub use self::step_graph::{RETROSPECTIVE, StepGraph};
use super::document::Document;
use super::expression::Reading;
use super::ir::Input;
use crate::Span;
use crate::policy::check::Found;
use crate::policy::types::Type;

/// By the names that the file gives them.
pub type Inputs = IndexMap<String, DeclaredInput>;

pub struct DeclaredInput {
    pub input: Input,
    pub ty: Type,
    /// Where its value comes from: the run, or the step that calls this mission.
    pub reading: Reading,
    pub declared_at: Span,
}

/// One mission file in one place of a program.
pub struct Resolved<'d> {
    pub graph: StepGraph<'d>,
    pub inputs: Inputs,
    /// The position in the program of the file's first step.
    first_position: usize,
}

impl<'d> Resolved<'d> {
    /// It has no inputs yet, since their types and defaults are compiled.
    pub fn new(document: &'d Document, first_position: usize, found: &mut Found) -> Resolved<'d> {
        let is_called = first_position > 0;
        Resolved {
            graph: StepGraph::build(document, is_called, found),
            inputs: Inputs::new(),
            first_position,
        }
    }

    /// The position in the program of one of the file's steps.
    pub fn position(&self, step: usize) -> usize {
        self.first_position + step
    }

    /// The file's step that has this position in the program.
    pub fn step_at(&self, position: usize) -> usize {
        position - self.first_position
    }
}
