//! The conflicts of a text, and what policy makes of them.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;
use kittyc_compiler::{StepGlossary, listed};
use kittyc_engine::event::Event;
use kittyc_engine::facts::{ConflictType, Permission, Severity, Strictness};
use kittyc_engine::policy::{Citation, Decided, from_word, word};

use super::decisions::{GlossaryGate, RatedTerm, StrictnessSettings, TermSeverity};
use super::uses::{TermFinder, Uses, Wanted};
use super::{Candidate, Lexicon};
use crate::store::Journal;
use crate::{Context, MissionFolder, Project, Result};

/// What a step, or the command line, says about a text.
#[derive(Default)]
pub struct Hints<'a> {
    pub step: Option<&'a StepGlossary>,
    pub strictness: Option<&'a str>,
    pub critical: bool,
    /// Look for words that no glossary has, too.
    pub wants_candidates: bool,
}

pub struct Conflict {
    pub term: String,
    pub(crate) kind: ConflictType,
    pub(crate) severity: Severity,
    pub blocks: bool,
    /// Set if it blocks.
    #[doc(hidden)]
    pub refused_by: Option<Box<Citation>>,
    /// Empty for a watched term that the text lacks.
    pub places: Vec<Range<usize>>,
}

pub struct Assessment {
    /// The worst first.
    pub conflicts: Vec<Conflict>,
    /// Every known term of the text.
    pub terms: IndexSet<String>,
    pub candidates: Vec<Candidate>,
    pub blocked: bool,
    pub(crate) strictness: Strictness,
}

impl Conflict {
    pub fn conflict_type(&self) -> String {
        word(self.kind)
    }

    pub fn severity(&self) -> String {
        word(self.severity)
    }

    /// What is wrong, and the word to use if there is one.
    pub fn describe(&self, lexicon: &Lexicon) -> String {
        describe(lexicon, &self.term, self.kind)
    }
}

pub(super) fn describe(lexicon: &Lexicon, term: &str, kind: ConflictType) -> String {
    let instead = lexicon.preferred.get(term).map(|terms| listed(terms, "or"));
    match (kind, instead) {
        (ConflictType::Ambiguous, _) => {
            format!("`{term}` has {} meanings", lexicon.senses(term).len())
        }
        (ConflictType::Unknown, _) => format!("`{term}` is in no glossary"),
        (ConflictType::Deprecated, None) => format!("`{term}` is deprecated"),
        (ConflictType::Deprecated, Some(instead)) => {
            format!("`{term}` is deprecated; use {instead}")
        }
        (ConflictType::Avoided, instead) => {
            format!(
                "`{term}` is a word to avoid; use {}",
                instead.unwrap_or_default()
            )
        }
    }
}

/// The conflicts of one text.
pub fn assess(
    context: &Context,
    lexicon: &Lexicon,
    text: &str,
    hints: &Hints,
) -> Result<Assessment> {
    let no_senses = BTreeMap::new();
    let finder = TermFinder::new(lexicon, hints.step, &no_senses);
    let mut all = finder.uses(text, Wanted::EveryUse);
    for term in &finder.watched {
        if all.iter().all(|uses| uses.term != term) {
            all.push(Uses {
                term,
                conflict: finder.conflict_of(term),
                places: vec![],
            });
        }
    }
    let terms = all
        .iter()
        .filter(|uses| !lexicon.senses(uses.term).is_empty())
        .map(|uses| uses.term.to_owned())
        .collect();
    let mut assessment = judge(context, &finder, all, hints)?;
    assessment.terms = terms;
    if hints.wants_candidates {
        assessment.candidates = finder.candidates(text);
    }
    Ok(assessment)
}

/// Asks how severe each conflict is, and whether they block. It leaves `terms` and `candidates` empty.
pub(super) fn judge(
    context: &Context,
    finder: &TermFinder,
    all: Vec<Uses>,
    hints: &Hints,
) -> Result<Assessment> {
    let plain = StepGlossary::default();
    let step = hints.step.unwrap_or(&plain);
    let setting = |word: Option<&str>| word.and_then(from_word);
    let strictness = context.ask(&StrictnessSettings {
        flag: setting(hints.strictness),
        step: setting(step.strictness.as_deref()),
        mission: setting(step.mission_strictness.as_deref()),
        config: setting(context.settings.glossary_strictness.as_deref()),
    })?;
    let mut conflicts = Vec::new();
    for uses in all {
        let Some(kind) = uses.conflict else {
            continue;
        };
        let severity = context.ask(&TermSeverity {
            conflict: kind,
            critical: hints.critical || step.critical,
            watched: finder.watched.contains(uses.term),
        })?;
        conflicts.push(Conflict {
            term: uses.term.to_owned(),
            kind,
            severity: severity.value,
            blocks: false,
            refused_by: None,
            places: uses.places,
        });
    }
    conflicts.sort_by_key(|conflict| std::cmp::Reverse(conflict.severity));
    let verdict = ask_gate(context, strictness.value, &conflicts)?;
    let blocked = verdict.value == Permission::Block;
    if blocked {
        mark_blocking(context, strictness.value, &mut conflicts)?;
        for conflict in conflicts.iter_mut().filter(|conflict| conflict.blocks) {
            conflict.refused_by = verdict.citation();
        }
    }
    Ok(Assessment {
        conflicts,
        terms: IndexSet::new(),
        candidates: vec![],
        blocked,
        strictness: strictness.value,
    })
}

fn ask_gate(
    context: &Context,
    strictness: Strictness,
    conflicts: &[Conflict],
) -> Result<Decided<Permission>> {
    let rated = |conflict: &Conflict| RatedTerm {
        term: conflict.term.clone(),
        severity: conflict.severity,
    };
    let gate = GlossaryGate {
        strictness,
        conflicts: conflicts.iter().map(rated).collect(),
    };
    context.ask(&gate)
}

/// Marks the conflicts that block alone. A project's rule may block on several together, and then all are marked.
fn mark_blocking(
    context: &Context,
    strictness: Strictness,
    conflicts: &mut [Conflict],
) -> Result<()> {
    for conflict in conflicts.iter_mut() {
        let alone = ask_gate(context, strictness, std::slice::from_ref(conflict))?;
        conflict.blocks = alone.value == Permission::Block;
    }
    if !conflicts.iter().any(|conflict| conflict.blocks) {
        for conflict in conflicts {
            conflict.blocks = true;
        }
    }
    Ok(())
}

/// The terms that runs have met and no glossary has yet, each with the missions that met it.
pub fn drafts(project: &Project, lexicon: &Lexicon) -> BTreeMap<String, Vec<String>> {
    let mut drafts: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for journal in MissionFolder::all(project)
        .iter()
        .filter_map(|folder| Journal::open(project, folder).ok())
    {
        for recorded in journal.chain().in_order() {
            if let Event::TermCandidateObserved(observed) = &recorded.event
                && lexicon.lookup(&observed.term).is_none()
            {
                drafts
                    .entry(observed.term.clone())
                    .or_default()
                    .push(journal.folder.slug.clone());
            }
        }
    }
    drafts
}
