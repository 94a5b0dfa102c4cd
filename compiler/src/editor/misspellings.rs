//! The slips of the fingers that `spelling` is certain about, as a JSON Schema.

use serde_json::{Value, json};

/// In a shorter word, a missing letter leaves too little to be certain.
const SHORTEST_WORD: usize = 4;

/// Matches a text that is one of `words` with one letter wrong, missing, extra or swapped, and is not in `known`.
pub fn slips_of<'w>(words: impl IntoIterator<Item = &'w str>, known: &[&str]) -> Value {
    let words: Vec<&str> = words.into_iter().collect();
    let mut patterns = Vec::new();
    for word in &words {
        // A slip of this word could as well be one of its neighbour, and then neither is certain.
        let has_neighbour = known
            .iter()
            .any(|other| !is_same_word(word, other) && strsim::osa_distance(word, other) <= 2);
        if word.len() >= SHORTEST_WORD && !word.contains('-') && !has_neighbour {
            patterns.extend(slips(word));
        }
    }
    if patterns.is_empty() {
        return json!(false);
    }
    let mut spelt_right = [known, &words].concat();
    spelt_right.sort_unstable();
    spelt_right.dedup();
    json!({
        "type": "string",
        "pattern": format!("^({})$", patterns.join("|")),
        "not": {"enum": spelt_right},
    })
}

fn is_same_word(one: &str, other: &str) -> bool {
    one.replace('-', "_") == other.replace('-', "_")
}

/// The words are keys and keywords, so they are ASCII and need no escaping.
fn slips(word: &str) -> Vec<String> {
    let mut patterns = vec![format!("{word}[a-zA-Z_-]")];
    for at in 0..word.len() {
        let (before, from_here) = word.split_at(at);
        let (letter, after) = from_here.split_at(1);
        // The letter is missing or wrong, or has an extra one before it.
        patterns.push(format!("{before}[a-zA-Z_-]?{letter}?{after}"));
        if let Some((next, rest)) = after.split_at_checked(1) {
            patterns.push(format!("{before}{next}{letter}{rest}"));
        }
    }
    patterns
}
