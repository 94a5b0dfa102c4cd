//! Words to avoid that are ordinary verbs. A glossary may prefer `overrides` to `replaces` as the name of one relation,
//! and has nothing against "this replaces the old parser".

use std::ops::Range;

use kittyc_compiler::Sense;
use rustc_hash::FxHashSet;

use super::candidates::is_common;
use super::{Lexicon, prose};

/// A definition with fewer words of its own says too little about its subject.
const FEWEST_SUBJECT_WORDS: usize = 3;
/// A verb is used of a term's subject if this many of those words stand near it.
const SHARED_WORDS: usize = 2;
/// On each side. Farther off, a long sentence has a few of them by chance.
const NEAR_WORDS: usize = 4;

/// After one of these, a word that ends in `s` is a plural.
const BEFORE_A_NOUN: [&str; 16] = [
    "all", "any", "for", "in", "many", "no", "of", "our", "some", "the", "their", "these", "those",
    "three", "two", "your",
];

/// A word to avoid that is listed as a verb is, like the terms that are to be used in its place.
pub struct AvoidedVerb {
    /// Those terms, and the telling words of their definitions.
    subject_words: FxHashSet<String>,
    /// The definitions use a word to avoid as a verb. Without that, the word may as well be a plural.
    is_surely_verb: bool,
}

fn is_before_article(after: &str) -> bool {
    let next_word = after.split_whitespace().next().unwrap_or_default();
    after.starts_with(char::is_whitespace) && ["a", "an", "the"].contains(&next_word)
}

/// Whether the definition has one of the sense's own words to avoid with an object, as in "it replaces a built-in".
fn is_defined_by_verb(sense: &Sense) -> bool {
    sense.synonyms_to_avoid.iter().any(|word| {
        let mut after_each_use = sense.definition.split(word.as_str()).skip(1);
        after_each_use.any(is_before_article)
    })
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
        let is_surely_verb = senses.clone().any(is_defined_by_verb);
        let mut subject_words: FxHashSet<String> = senses
            .flat_map(|sense| telling_words(&sense.definition))
            .filter(|telling| telling != word)
            .collect();
        if subject_words.len() < FEWEST_SUBJECT_WORDS {
            return None;
        }
        subject_words.extend(preferred.iter().cloned());
        Some(AvoidedVerb {
            subject_words,
            is_surely_verb,
        })
    }

    /// Whether the word is used as a noun here, or of the term's subject.
    pub fn stands_for_term(&self, text: &str, place: &Range<usize>) -> bool {
        let (before, after) = prose::sides(text, place);
        let word_before = before.split_whitespace().next_back().unwrap_or_default();
        let is_verb = self.is_surely_verb || is_before_article(after);
        if !is_verb || BEFORE_A_NOUN.contains(&word_before.to_lowercase().as_str()) {
            return true;
        }
        let near_before = before.split_whitespace().rev().take(NEAR_WORDS);
        let near_after = after.split_whitespace().take(NEAR_WORDS);
        let near: FxHashSet<String> = near_before
            .chain(near_after)
            .flat_map(telling_words)
            .collect();
        near.intersection(&self.subject_words).count() >= SHARED_WORDS
    }
}
