//! Finds the terms that a text uses, and which of them are unclear, under one step's settings.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;
use kittyc_compiler::{Glossary, StepGlossary};
use kittyc_engine::facts::ConflictType;

use super::prose::{self, Prose};
use super::verbs::AvoidedVerb;
use super::{Candidate, Lexicon, candidates};
use crate::encoding::one_line;

/// A shorter definition could stand in a text by chance.
const FEWEST_DEFINITION_WORDS: usize = 4;
/// A text that quotes a word less often may just as well use it too.
const FEWEST_MENTIONS: usize = 3;

const MOST_CLEAR_TERMS_FOR_STEP: usize = 100;

pub struct TermFinder<'f> {
    pub lexicon: &'f Lexicon,
    /// The definitions that hold for this mission only, by term.
    pub mission_senses: &'f BTreeMap<String, String>,
    aliases: Lexicon,
    /// For each alias, the term that it stands for.
    aliased_terms: Vec<String>,
    excluded: Lexicon,
    pub watched: IndexSet<String>,
}

/// One term in one text.
pub struct Uses<'f> {
    pub term: &'f str,
    pub conflict: Option<ConflictType>,
    /// For a term with a conflict, only the places that are worth a person's look.
    pub places: Vec<Range<usize>>,
}

/// How much of what a text holds is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    EveryUse,
    /// One place of each unclear term, and more clear terms than a prompt has room for.
    ForStep,
}

impl<'f> TermFinder<'f> {
    pub fn new(
        lexicon: &'f Lexicon,
        step: Option<&StepGlossary>,
        mission_senses: &'f BTreeMap<String, String>,
    ) -> TermFinder<'f> {
        let plain = StepGlossary::default();
        let step = step.unwrap_or(&plain);
        let canonical = |written: &String| {
            lexicon
                .lookup(written)
                .map_or_else(|| Glossary::surface(written), str::to_owned)
        };
        let lexicon_of = |words: Vec<&String>| {
            let surfaces = words.into_iter().map(|word| Glossary::surface(word));
            Lexicon::of_words(lexicon.glossary.clone(), surfaces.collect())
        };
        let mut finder = TermFinder {
            lexicon,
            mission_senses,
            aliases: lexicon_of(step.aliases.keys().collect()),
            aliased_terms: step.aliases.values().map(canonical).collect(),
            excluded: lexicon_of(step.exclude_terms.iter().collect()),
            watched: IndexSet::new(),
        };
        let watched = step.watch_terms.iter().map(canonical);
        finder.watched = watched.filter(|term| !finder.is_excluded(term)).collect();
        finder
    }

    pub fn is_excluded(&self, term: &str) -> bool {
        self.excluded.lookup(term).is_some()
    }

    pub fn conflict_of(&self, term: &str) -> Option<ConflictType> {
        if self.mission_senses.contains_key(term) {
            return None;
        }
        self.lexicon.conflict_of(term)
    }

    /// The definitions that apply to a term.
    pub fn definitions(&self, term: &str) -> Vec<&str> {
        if let Some(definition) = self.mission_senses.get(term) {
            return vec![definition];
        }
        let senses = self.lexicon.senses(term).iter();
        senses.map(|sense| sense.definition.as_str()).collect()
    }

    /// In the order of their first use.
    pub fn uses(&self, text: &str, wanted: Wanted) -> Vec<Uses<'_>> {
        let mut all = self.matches(text, wanted);
        if all.iter().any(|uses| uses.conflict.is_some()) {
            self.drop_noise(text, &mut all, wanted);
        }
        all.retain(|uses| !uses.places.is_empty());
        all.sort_by_key(|uses| uses.places[0].start);
        all
    }

    /// The words that look like terms, and that neither the glossary nor the step knows.
    pub fn candidates(&self, text: &str) -> Vec<Candidate> {
        let mut candidates = candidates::extract(self.lexicon, text);
        candidates.retain(|Candidate { term, .. }| {
            let is_known = self.watched.contains(term)
                || self.aliased_terms.contains(term)
                || self.aliases.lookup(term).is_some();
            !is_known && !self.is_excluded(term)
        });
        candidates
    }

    fn matches(&self, text: &str, wanted: Wanted) -> Vec<Uses<'_>> {
        let enough = match wanted {
            Wanted::EveryUse => usize::MAX,
            Wanted::ForStep => MOST_CLEAR_TERMS_FOR_STEP,
        };
        let mut all = Vec::new();
        for (entry, places) in self.lexicon.places_by_entry(text, enough) {
            let term = self.lexicon.entries[entry].as_str();
            // An alias stands for its term, so it is neither unknown nor a word to avoid.
            if self.aliases.lookup(term).is_none() {
                let conflict = self.lexicon.conflicts[entry]
                    .filter(|_| !self.mission_senses.contains_key(term));
                all.push(Uses {
                    term,
                    conflict,
                    places,
                });
            }
        }
        for (alias, places) in self.aliases.places_by_entry(text, usize::MAX) {
            let term = self.aliased_terms[alias].as_str();
            match all.iter_mut().find(|uses| uses.term == term) {
                Some(uses) => {
                    uses.places.extend(places);
                    uses.places.sort_by_key(|place| place.start);
                }
                None => all.push(Uses {
                    term,
                    conflict: self.conflict_of(term),
                    places,
                }),
            }
        }
        all.retain(|uses| !self.is_excluded(uses.term));
        all
    }

    fn drop_noise(&self, text: &str, all: &mut [Uses], wanted: Wanted) {
        let prose = Prose::of(text);
        let phrases = Phrases::among(all);
        for uses in all {
            let Some(conflict) = uses.conflict else {
                continue;
            };
            let definitions = self.definitions_that_show(uses.term);
            let is_use = |place: &Range<usize>| {
                prose.holds(place) && !is_beside_any(text, place, &definitions)
            };
            // A discouraged word is judged by all its places together.
            if wanted == Wanted::ForStep && !is_discouraged(conflict) {
                let first = uses.places.iter().find(|place| is_use(place)).cloned();
                uses.places = Vec::from_iter(first);
                continue;
            }
            uses.places.retain(is_use);
            if !is_discouraged(conflict) {
                continue;
            }
            uses.places.retain(|place| !phrases.have_around(place));
            let is_mention = |place: &mut Range<usize>| prose::is_quoted_alone(text, place);
            let mentions = uses.places.extract_if(.., is_mention).count();
            // Such a text is about the word, as a plan to rename it is.
            if conflict == ConflictType::Avoided
                && mentions >= FEWEST_MENTIONS.max(uses.places.len())
            {
                uses.places.clear();
            }
            if conflict == ConflictType::Avoided
                && let Some(verb) = AvoidedVerb::of(self.lexicon, uses.term)
            {
                uses.places
                    .retain(|place| verb.stands_for_term(text, place));
            }
        }
    }

    /// The definitions that bring this term along when they are quoted: its own, those of the terms that are to be
    /// used in its place, and those that use it.
    fn definitions_that_show(&self, term: &str) -> Vec<String> {
        let lexicon = self.lexicon;
        let preferred = lexicon.preferred.get(term).into_iter().flatten();
        let related = preferred.chain(lexicon.terms_defined_with(term));
        related
            .map(String::as_str)
            .chain([term])
            .flat_map(|term| lexicon.senses(term))
            .filter(|sense| sense.definition.split_whitespace().count() >= FEWEST_DEFINITION_WORDS)
            .map(|sense| one_line(sense.definition.trim_end_matches('.')))
            .collect()
    }
}

pub fn is_discouraged(conflict: ConflictType) -> bool {
    matches!(conflict, ConflictType::Deprecated | ConflictType::Avoided)
}

/// Whether the line of this place quotes one of the definitions.
fn is_beside_any(text: &str, place: &Range<usize>, definitions: &[String]) -> bool {
    if definitions.is_empty() {
        return false;
    }
    let line = prose::widened(text, place, |c| c == '\n');
    definitions
        .iter()
        .any(|definition| line.contains(definition.as_str()))
}

/// Where the terms of several words start and end. A discouraged word inside one is that term's business.
struct Phrases(BTreeMap<usize, usize>);

impl Phrases {
    fn among(all: &[Uses]) -> Phrases {
        let mut ends = BTreeMap::new();
        if all
            .iter()
            .any(|uses| uses.conflict.is_some_and(is_discouraged))
        {
            let phrases = all
                .iter()
                .filter(|uses| !uses.term.chars().all(char::is_alphanumeric));
            for place in phrases.flat_map(|uses| &uses.places) {
                let end = ends.entry(place.start).or_insert(place.end);
                *end = place.end.max(*end);
            }
        }
        Phrases(ends)
    }

    fn have_around(&self, place: &Range<usize>) -> bool {
        // Terms are short, so only the few that start last can reach this far.
        let mut nearest = self.0.range(..=place.start).rev().take(4);
        nearest.any(|(start, end)| *end >= place.end && end - start > place.len())
    }
}
