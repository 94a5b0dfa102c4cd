//! The glossary: extract the terms of a text, check them, and let policy say whether that blocks.

mod candidates;
mod check;
pub(crate) mod decisions;
mod lexicon;
mod plural;
mod prose;
mod reading;
mod resolve;
mod step_terms;
mod tokens;
mod uses;
mod verbs;

pub use candidates::Candidate;
pub use check::{Assessment, Conflict, Hints, assess, drafts};
pub use lexicon::Lexicon;
pub(crate) use reading::Document;
#[doc(hidden)]
pub use resolve::{Resolution, TermAnswer, resolve_term};
pub(crate) use resolve::{lock_terms, settle};
pub(crate) use step_terms::{StepTerms, StepTexts};

use crate::{Project, Reply, Result};

/// Settles a term as whoever gave the command. Returns the term, its definition, and the missions that waited for it.
pub fn resolve(
    project: &Project,
    written: &str,
    reply: &Reply,
) -> Result<(String, String, Vec<String>)> {
    let answer = TermAnswer {
        actor: &project.actor(None),
        term: written,
        reply,
        only_for: None,
    };
    let resolution = resolve_term(project, &answer)?;
    Ok((resolution.term, resolution.definition, resolution.missions))
}
