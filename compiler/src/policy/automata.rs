//! Sorts all texts by which of some patterns match them, by walking the patterns' automata in step.

use std::collections::VecDeque;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind};
use rustc_hash::FxHashSet;

/// The length of a thorough walk.
pub const MOST_STEPS: usize = 3_000_000;

pub struct Automaton(DFA);

/// All the texts that the same patterns match.
pub struct Class {
    /// One for each pattern.
    pub matches: Vec<bool>,
    /// The shortest of them that is a path, or else the shortest.
    pub example: String,
    pub is_path: bool,
}

/// A path is made of names that are not empty, with a `/` between them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PathState {
    BeforeName,
    InName,
    NoPath,
}

impl PathState {
    fn after(self, byte: u8) -> PathState {
        match (self, byte) {
            (PathState::NoPath, _) | (PathState::BeforeName, b'/') | (_, 0) => PathState::NoPath,
            (_, b'/') => PathState::BeforeName,
            _ => PathState::InName,
        }
    }
}

impl Automaton {
    /// It accepts the texts in which the regex finds a match. None if there is no such automaton, as for `\b`.
    pub fn new(regex: &str) -> Option<Automaton> {
        Automaton::of_whole_text(&format!("(?s-u:.)*(?:{regex})(?s-u:.)*"))
    }

    /// It gives up, and does not start over, when its memory is full.
    fn of_whole_text(regex: &str) -> Option<Automaton> {
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder()
            .configure(config)
            .syntax(syntax::Config::new().utf8(false))
            .thompson(thompson::Config::new().utf8(false))
            .build(&format!("{regex}$"));
        dfa.ok().map(Automaton)
    }
}

/// Every class that has a text, each once. None if the patterns are too intricate to tell in the steps that are
/// left. A step is one byte given to one automaton.
pub fn classes(patterns: &[Automaton], steps_left: &mut usize) -> Option<Vec<Class>> {
    static VALID_UTF8: LazyLock<Option<Automaton>> =
        LazyLock::new(|| Automaton::of_whole_text("(?s:.)*"));
    let automata: Vec<&DFA> = [VALID_UTF8.as_ref()?]
        .into_iter()
        .chain(patterns)
        .map(|automaton| &automaton.0)
        .collect();
    let mut caches: Vec<Cache> = automata.iter().map(|dfa| dfa.create_cache()).collect();
    let anchored = start::Config::new().anchored(Anchored::Yes);
    let mut first = Vec::new();
    for (dfa, cache) in automata.iter().zip(&mut caches) {
        first.push(dfa.start_state(cache, &anchored).ok()?);
    }

    let alphabet = telling_bytes(&automata);
    let mut found: IndexMap<Vec<bool>, Class> = IndexMap::new();
    let mut seen = FxHashSet::default();
    let mut unvisited = VecDeque::from([(first, PathState::BeforeName, Vec::new())]);
    while let Some((states, path_state, text)) = unvisited.pop_front() {
        let mut matches = Vec::new();
        for ((dfa, cache), state) in automata.iter().zip(&mut caches).zip(&states) {
            matches.push(dfa.next_eoi_state(cache, *state).ok()?.is_match());
        }
        let is_valid = matches.remove(0);
        let is_path = path_state == PathState::InName;
        if is_valid
            && found
                .get(&matches)
                .is_none_or(|known| is_path && !known.is_path)
        {
            let class = Class {
                matches: matches.clone(),
                example: String::from_utf8_lossy(&text).into_owned(),
                is_path,
            };
            found.insert(matches, class);
        }

        *steps_left = steps_left.checked_sub(alphabet.len() * automata.len())?;
        for &byte in &alphabet {
            let mut next: Vec<LazyStateID> = Vec::with_capacity(states.len());
            for ((dfa, cache), state) in automata.iter().zip(&mut caches).zip(&states) {
                next.push(dfa.next_state(cache, *state, byte).ok()?);
            }
            let path_state = path_state.after(byte);
            if !next[0].is_dead() && seen.insert((next.clone(), path_state)) {
                unvisited.push_back((next, path_state, [&text[..], &[byte]].concat()));
            }
        }
    }
    Some(found.into_values().collect())
}

/// One of each group of bytes that nothing tells apart. Letters come first, so that an example reads well.
fn telling_bytes(automata: &[&DFA]) -> Vec<u8> {
    let mut groups = FxHashSet::default();
    let mut bytes: Vec<u8> = (b'a'..=b'z')
        .chain(b'!'..=b'~')
        .chain(0..=u8::MAX)
        .collect();
    bytes.retain(|&byte| {
        let classes = automata.iter().map(|dfa| dfa.byte_classes().get(byte));
        groups.insert((Vec::from_iter(classes), PathState::InName.after(byte)))
    });
    bytes
}
