//! Words to avoid that are ordinary verbs. A glossary may prefer `overrides` to `replaces` as the name of one relation,
//! and has nothing against "this replaces the old parser".

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::candidates::is_common;
use super::{Lexicon, prose};

/// A definition with fewer words of its own says too little about its subject.
const FEWEST_SUBJECT_WORDS: usize = 3;
/// A sentence is about a term's subject if it has this many of them.
const SHARED_WORDS: usize = 3;

/// After one of these, a word that ends in `s` is a plural.
const BEFORE_A_NOUN: [&str; 16] = [
    "all", "any", "for", "in", "many", "no", "of", "our", "some", "the", "their", "these", "those",
    "three", "two", "your",
];

/// A word to avoid that is listed as a verb is, like the terms that are to be used in its place.
pub struct AvoidedVerb {
    /// Those terms, and the telling words of their definitions.
    subject_words: FxHashSet<String>,
}

fn looks_like_verb(word: &str) -> bool {
    word.ends_with('s')
        && !word.contains(' ')
        && !["ss", "us", "is"]
            .iter()
            .any(|ending| word.ends_with(ending))
}

fn telling_words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '-')
        .map(str::to_lowercase)
        .filter(|word| word.len() > 3 && !is_common(word))
}

impl AvoidedVerb {
    pub fn of(lexicon: &Lexicon, word: &str) -> Option<AvoidedVerb> {
        let preferred = lexicon.preferred.get(word)?;
        if !looks_like_verb(word) || !preferred.iter().all(|term| looks_like_verb(term)) {
            return None;
        }
        let senses = preferred.iter().flat_map(|term| lexicon.senses(term));
        let mut subject_words: FxHashSet<String> = senses
            .flat_map(|sense| telling_words(&sense.definition))
            .filter(|telling| telling != word)
            .collect();
        if subject_words.len() < FEWEST_SUBJECT_WORDS {
            return None;
        }
        subject_words.extend(preferred.iter().cloned());
        Some(AvoidedVerb { subject_words })
    }

    /// Whether the word is used as a noun here, or in a sentence about the term's subject.
    pub fn stands_for_term(&self, text: &str, place: &Range<usize>) -> bool {
        let (before, _) = prose::sides(text, place);
        let word_before = before.split_whitespace().next_back().unwrap_or_default();
        if BEFORE_A_NOUN.contains(&word_before.to_lowercase().as_str()) {
            return true;
        }
        let in_sentence: FxHashSet<String> = telling_words(&prose::sentence(text, place)).collect();
        in_sentence.intersection(&self.subject_words).count() >= SHARED_WORDS
    }
}
