//! A checked entry of a mission's `invariants`. The engine proves it, and checks it in a run.

use super::expression::Expression;
use crate::Span;

#[derive(Clone, Debug)]
pub struct MissionInvariant {
    pub name: String,
    pub name_span: Span,
    /// The step at whose start it must hold. None for `at: end`.
    pub before: Option<usize>,
    pub holds: Expression,
}
