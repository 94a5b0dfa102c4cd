//! The policy language: its checker, its IR, and the evaluator that gives the IR meaning.
//! Nothing here knows what any policy is about.

mod automata;
pub(crate) mod builtin;
pub(crate) mod check;
mod eval;
pub(crate) mod ir;
mod json;
mod own_rules;
pub(crate) mod pattern;
pub(crate) mod prove;
mod record;
mod schema;
mod testing;
mod trace;
pub(crate) mod types;
pub(crate) mod value;
mod verdict;

pub use eval::{NoTree, Tree};
pub use ir::Policy;
pub use json::parse_json;
pub use record::DecisionRecord;
pub use testing::TestResult;
pub use trace::RuleTrace;
pub use verdict::{Call, Choice, Origin, Outcome, Verdict, Violation};
