//! The glossary gate: extract the terms of a text, check them, and let policy say whether that blocks.

mod candidates;
mod check;
pub(crate) mod event;
mod gate;
mod lexicon;
mod plural;
mod resolve;

pub use candidates::Candidate;
pub use check::{Assessment, Conflict, Hints, assess, drafts};
pub use lexicon::Lexicon;
pub(crate) use resolve::record_resolution;
pub use resolve::resolve;
