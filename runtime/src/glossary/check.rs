//! The conflicts of a text, and what policy makes of them.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::{Glossary, Status, StepGlossary, listed};
use kittyc_engine::event::Event;
use kittyc_engine::facts::{ConflictType, Permission, Severity, Strictness};
use kittyc_engine::policy::{from_word, word};

use super::decisions::{GlossaryGate, RatedTerm, StrictnessSettings, TermSeverity};
use super::{Candidate, Lexicon, candidates};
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
        let term = &self.term;
        let instead = lexicon
            .preferred
            .get(&self.term)
            .map(|terms| listed(terms, "or"));
        match (self.kind, instead) {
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
}

fn conflict_of(lexicon: &Lexicon, term: &str) -> Option<ConflictType> {
    let senses = lexicon.senses(term);
    match senses
        .iter()
        .filter(|sense| sense.status == Status::Active)
        .count()
    {
        2.. => Some(ConflictType::Ambiguous),
        1 => None,
        0 if senses
            .iter()
            .any(|sense| sense.status == Status::Deprecated) =>
        {
            Some(ConflictType::Deprecated)
        }
        0 if lexicon.preferred.contains_key(term) => Some(ConflictType::Avoided),
        0 => senses.is_empty().then_some(ConflictType::Unknown),
    }
}

/// Each term with its places. A discouraged word inside a longer term is that term's business.
fn uses(lexicon: &Lexicon, text: &str) -> IndexMap<String, Vec<Range<usize>>> {
    let mut places: Vec<Vec<Range<usize>>> = vec![vec![]; lexicon.entries.len()];
    let mut phrases: BTreeMap<usize, usize> = BTreeMap::new();
    let is_phrase: Vec<bool> = lexicon
        .entries
        .iter()
        .map(|entry| !entry.chars().all(char::is_alphanumeric))
        .collect();
    lexicon.scan(text, |entry, range| places[entry].push(range));
    let is_discouraged = |term: &str| {
        matches!(
            conflict_of(lexicon, term),
            Some(ConflictType::Deprecated | ConflictType::Avoided)
        )
    };
    let mut found: Vec<_> = lexicon
        .entries
        .iter()
        .zip(is_phrase)
        .zip(places)
        .filter(|(_, places)| !places.is_empty())
        .collect();
    if found.iter().any(|((term, _), _)| is_discouraged(term)) {
        for range in found
            .iter()
            .filter(|((_, is_phrase), _)| *is_phrase)
            .flat_map(|(_, places)| places)
        {
            phrases
                .entry(range.start)
                .and_modify(|end| *end = range.end.max(*end))
                .or_insert(range.end);
        }
    }
    let is_inside = |use_: &Range<usize>| {
        phrases
            .range(..=use_.start)
            .rev()
            .take(4)
            .any(|(start, end)| *end >= use_.end && end - start > use_.len())
    };
    for ((term, _), places) in &mut found {
        if is_discouraged(term) {
            places.retain(|place| !is_inside(place));
        }
    }
    found.retain(|(_, places)| !places.is_empty());
    found.sort_by_key(|(_, places)| places[0].start);
    found
        .into_iter()
        .map(|((term, _), places)| (term.clone(), places))
        .collect()
}

pub fn assess(
    context: &Context,
    lexicon: &Lexicon,
    text: &str,
    hints: &Hints,
) -> Result<Assessment> {
    let plain = StepGlossary::default();
    let step = hints.step.unwrap_or(&plain);
    let canonical = |written: &String| {
        lexicon
            .lookup(written)
            .map_or_else(|| Glossary::surface(written), str::to_owned)
    };
    let mut found = uses(lexicon, text);
    // An alias stands for its term: it is neither unknown nor a word to avoid.
    let aliases = Lexicon::of_words(
        lexicon.glossary.clone(),
        step.aliases
            .keys()
            .map(|alias| Glossary::surface(alias))
            .collect(),
    );
    found.retain(|term, _| aliases.lookup(term).is_none());
    if !step.aliases.is_empty() {
        aliases.scan(text, |alias, range| {
            found
                .entry(canonical(&step.aliases[alias]))
                .or_default()
                .push(range)
        });
    }
    let watched: IndexSet<String> = step.watch_terms.iter().map(canonical).collect();
    for term in &watched {
        found.entry(term.clone()).or_default();
    }
    let excluded = Lexicon::of_words(
        lexicon.glossary.clone(),
        step.exclude_terms
            .iter()
            .map(|term| Glossary::surface(term))
            .collect(),
    );
    found.retain(|term, _| excluded.lookup(term).is_none());
    let mut candidates = if hints.wants_candidates {
        candidates::extract(lexicon, text)
    } else {
        vec![]
    };
    candidates.retain(|candidate| {
        excluded
            .lookup(&candidate.term)
            .or(aliases.lookup(&candidate.term))
            .is_none()
            && !found.contains_key(&candidate.term)
    });
    let terms = found
        .keys()
        .filter(|term| !lexicon.senses(term).is_empty())
        .cloned()
        .collect();

    let setting = |word: Option<&str>| word.and_then(from_word);
    let strictness = context.ask(&StrictnessSettings {
        flag: setting(hints.strictness),
        step: setting(step.strictness.as_deref()),
        mission: setting(step.mission_strictness.as_deref()),
        config: setting(context.settings.glossary_strictness.as_deref()),
    })?;
    let mut conflicts = Vec::new();
    for (term, places) in found {
        let Some(kind) = conflict_of(lexicon, &term) else {
            continue;
        };
        let severity = context.ask(&TermSeverity {
            conflict: kind,
            critical: hints.critical || step.critical,
            watched: watched.contains(&term),
        })?;
        conflicts.push(Conflict {
            term,
            kind,
            severity: severity.value,
            blocks: false,
            places,
        });
    }
    conflicts.sort_by_key(|conflict| std::cmp::Reverse(conflict.severity));
    let blocked = gate_blocks(context, strictness.value, &conflicts)?;
    if blocked {
        mark_blocking(context, strictness.value, &mut conflicts)?;
    }
    Ok(Assessment {
        conflicts,
        terms,
        candidates,
        blocked,
        strictness: strictness.value,
    })
}

fn gate_blocks(context: &Context, strictness: Strictness, conflicts: &[Conflict]) -> Result<bool> {
    let rated = |conflict: &Conflict| RatedTerm {
        term: conflict.term.clone(),
        severity: conflict.severity,
    };
    let gate = GlossaryGate {
        strictness,
        conflicts: conflicts.iter().map(rated).collect(),
    };
    Ok(context.ask(&gate)?.value == Permission::Block)
}

/// Marks the conflicts that block alone. A project's rule may block on several together, and then all are marked.
fn mark_blocking(
    context: &Context,
    strictness: Strictness,
    conflicts: &mut [Conflict],
) -> Result<()> {
    for conflict in conflicts.iter_mut() {
        conflict.blocks = gate_blocks(context, strictness, std::slice::from_ref(conflict))?;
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
