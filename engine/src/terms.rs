//! What the engine asks the glossary to read, and what the glossary reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use kittyc_compiler::Span;

use crate::event::glossary::{ScopeRef, TermUse};
use crate::event::workspace::WorkspaceOpened;
use crate::facts::{ConflictType, Severity, Strictness};
use crate::{Quotation, SenseOrigin};

/// The texts of one task that the glossary reads.
#[derive(Debug, Default)]
pub struct TermSources {
    pub step: usize,
    pub passages: Vec<Passage>,
    /// The step's `reads`, filled in.
    pub reads: Vec<String>,
    /// Files and folders in the mission's folder, as `produces` names them.
    pub documents: Vec<String>,
    /// The unclear terms in the last messages of the steps before it.
    pub carried: Vec<TermUse>,
    /// The worktree that has its files, if it has one.
    pub workspace: Option<Arc<WorkspaceOpened>>,
    /// The definitions that hold for this mission only, by term.
    pub mission_senses: BTreeMap<String, String>,
}

/// A text that is in no file of its own: a part of a step, an input, or an agent's message.
#[derive(Debug)]
pub struct Passage {
    /// Such as "the input `goal`".
    pub name: String,
    pub text: String,
    /// Where its template is written, if it has one.
    pub span: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TermsPurpose {
    /// The step is about to start.
    Gate,
    /// The step was stopped before, so a term may have been settled since the glossary was read.
    GateAgain,
    /// See whether the step's open questions are still needed.
    Review,
}

/// What the glossary found in a step's texts, and what policy made of it.
pub struct TermCheck {
    pub text_hash: String,
    pub scopes: Vec<ScopeRef>,
    /// The unclear terms, then the words that look like terms and are in no glossary.
    pub seen: Vec<SeenTerm>,
    /// The worst first.
    pub conflicts: Vec<TermConflict>,
    pub strictness: Strictness,
    pub is_blocked: bool,
    /// Spec Kitty's checkpoint event has these two.
    pub retry_token: String,
    pub timestamp: String,
}

pub struct SeenTerm {
    pub term: String,
    pub method: &'static str,
    pub confidence: f64,
    pub is_in_glossary: bool,
}

pub struct TermConflict {
    pub term: String,
    pub kind: ConflictType,
    pub severity: Severity,
    pub blocks: bool,
    /// What is wrong, and the word to use if there is one.
    pub description: String,
    /// Its first use. None for a watched term that the texts lack.
    pub quotation: Option<Quotation>,
    /// The definitions that a person can choose from.
    pub senses: Vec<(String, SenseOrigin)>,
}
