//! Words that look like terms and are in no glossary. They are only ever drafts.

use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::Lexicon;

const REPEATS: usize = 3;

/// Words that are frequent in any English text, of four letters or more.
const COMMON: &str = "about above across after again against also always among another anything around back because been before being \
    below best better between both came cannot case come could does doing done down during each either else enough even every first \
    following from gets give given gives goes going good have having here however instead into itself just keep keeps know last later \
    least less like likely long look made make makes many mean means might more most much must need needed needs never next none nothing \
    often once only other others otherwise over part rather read same says several shall should show shows since some something still such \
    take takes than that their them then there these they thing things this those though three through time times together under unless \
    until upon used uses using very want well were what when where whether which while whole whose will with within without work would \
    write your";

#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    pub term: String,
    pub method: &'static str,
    pub confidence: f64,
    #[serde(skip)]
    pub range: Range<usize>,
}

/// The likeliest first.
pub fn extract(lexicon: &Lexicon, text: &str) -> Vec<Candidate> {
    let mut found: IndexMap<String, Candidate> = IndexMap::new();
    let mut add = |written: &str, method, confidence| {
        let term = kittyc_compiler::Glossary::surface(written);
        let start = written.as_ptr() as usize - text.as_ptr() as usize;
        if !is_common(&term) && lexicon.lookup(&term).is_none() {
            found.entry(term.clone()).or_insert(Candidate {
                term,
                method,
                confidence,
                range: start..start + written.len(),
            });
        }
    };
    // Line by line, so that a stray quote shifts no later pair.
    for phrase in text.lines().flat_map(|line| {
        line.split(['"', '“', '”'])
            .skip(1)
            .step_by(2)
            .take(line.matches(['"', '“', '”']).count() / 2)
    }) {
        let is_name = phrase
            .chars()
            .all(|c| c.is_alphanumeric() || " -_".contains(c))
            && phrase.trim().starts_with(char::is_alphabetic);
        if is_name && phrase.trim().len() > 2 && phrase.split_whitespace().count() <= 4 {
            add(phrase.trim(), "quoted_phrase", 0.8);
        }
    }
    let mut counts: IndexMap<String, (usize, &str)> = IndexMap::new();
    for word in text
        .split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c))
        .map(|word| word.trim_matches(['.', '-', '_']))
    {
        let is_made_of = |signs: &str| {
            word.chars()
                .all(|c| c.is_ascii_alphabetic() || signs.contains(c))
        };
        let has_capital = word.contains(|c: char| c.is_ascii_uppercase());
        if (2..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase()) {
            add(word, "acronym", 0.8);
        } else if word.starts_with(|c: char| c.is_ascii_lowercase())
            && is_made_of("-_")
            && has_capital != word.contains(['-', '_'])
        {
            add(word, "casing_pattern", 0.8);
        } else if word.len() > 3 && is_made_of("") {
            let lower = word.to_lowercase();
            let known = super::plural::other_forms(&lower)
                .into_iter()
                .find(|form| counts.contains_key(form));
            counts.entry(known.unwrap_or(lower)).or_insert((0, word)).0 += 1;
        }
    }
    counts.sort_by(|_, (a, _), _, (b, _)| b.cmp(a));
    for (count, word) in counts.values() {
        if *count >= REPEATS {
            add(word, "repeated_noun", 0.5);
        }
    }
    found.into_values().collect()
}

pub(super) fn is_common(term: &str) -> bool {
    static WORDS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| COMMON.split(' ').collect());
    WORDS.contains(term)
}
