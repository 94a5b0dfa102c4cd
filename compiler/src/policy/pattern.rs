//! Regular expressions and globs, what it costs to match one, and whether two globs overlap.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, OnceLock};

use regex::bytes::Regex;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, nfa::thompson};
use regex_syntax::hir::{Hir, HirKind};

/// With no more classes than this, a pattern's automaton is small, and each byte takes one step.
const MOST_CHEAP_CLASSES: usize = 12;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: Arc<str>,
    compiled: Arc<OnceLock<Option<Regex>>>,
    /// How many states the matcher may have to follow at once, where it cannot use a small automaton.
    width: usize,
    /// A Unicode `\b` rules out the automaton for text that is not ASCII.
    has_word_boundary: bool,
}

impl Pattern {
    pub fn regex(regex: &str) -> Result<Pattern, String> {
        let compiled = Regex::new(regex).map_err(|error| error.to_string())?;
        let mut parser = regex_syntax::ParserBuilder::new().utf8(false).build();
        let tree = parser.parse(regex).map_err(|error| error.to_string())?;
        Ok(Pattern {
            regex: regex.into(),
            compiled: Arc::new(OnceLock::from(Some(compiled))),
            width: count_classes(&tree),
            has_word_boundary: tree.properties().look_set().contains_word_unicode(),
        })
    }

    pub fn glob(glob: &str) -> Result<Pattern, String> {
        let glob = globset::GlobBuilder::new(glob)
            .literal_separator(true)
            .build()
            .map_err(|error| error.kind().to_string())?;
        // A glob's regex is over bytes, where `?` would take half a letter and `**` stop at a line break.
        Pattern::regex(&format!(
            "(?s){}",
            glob.regex().replace("[^/]", "(?u:[^/])")
        ))
    }

    /// For the standard library, whose patterns a test checks. Compiling them all would double the
    /// time that every command takes to start.
    pub fn compiled_on_use(regex: &str) -> Pattern {
        Pattern {
            regex: regex.into(),
            compiled: Arc::default(),
            width: 0,
            has_word_boundary: false,
        }
    }

    /// The most fuel that a match against this text can be worth.
    pub fn cost(&self, text: &str) -> usize {
        let needs_slow_matcher =
            self.width > MOST_CHEAP_CLASSES || (self.has_word_boundary && !text.is_ascii());
        if needs_slow_matcher {
            4 + text.len().saturating_mul(self.width + 4) / 2
        } else {
            4 + text.len() / 8
        }
    }

    pub fn is_match(&self, text: &str) -> bool {
        let compiled = self.compiled.get_or_init(|| Regex::new(&self.regex).ok());
        compiled
            .as_ref()
            .is_some_and(|regex| regex.is_match(text.as_bytes()))
    }
}

/// Whether two globs match some path in common.
#[derive(Debug, PartialEq)]
pub enum Overlap {
    None,
    /// One of the shortest such paths.
    Example(String),
    /// They are too intricate to tell.
    Unknown,
}

impl Pattern {
    /// Both must be globs.
    pub fn overlap(&self, other: &Pattern) -> Overlap {
        search_for_common_path([self, other]).unwrap_or(Overlap::Unknown)
    }

    /// It gives up, and does not start over, when its memory is full.
    fn automaton(&self) -> Option<DFA> {
        DFA::builder()
            .configure(DFA::config().minimum_cache_clear_count(Some(0)))
            .syntax(syntax::Config::new().utf8(false))
            .thompson(thompson::Config::new().utf8(false))
            .build(&self.regex)
            .ok()
    }
}

/// Walks both automata in step, breadth first. None if the search was given up.
fn search_for_common_path(patterns: [&Pattern; 2]) -> Option<Overlap> {
    const MOST_STATES: usize = 10_000;

    let [one, other] = [patterns[0].automaton()?, patterns[1].automaton()?];
    let (mut one_cache, mut other_cache) = (one.create_cache(), other.create_cache());
    let anchored = start::Config::new().anchored(Anchored::Yes);
    let first = (
        one.start_state(&mut one_cache, &anchored).ok()?,
        other.start_state(&mut other_cache, &anchored).ok()?,
    );
    let mut seen = HashSet::new();
    let mut unvisited = VecDeque::from([(first, Vec::new())]);
    while let Some(((in_one, in_other), path)) = unvisited.pop_front() {
        let is_in_a_name = path.last().is_some_and(|last| *last != b'/');
        if is_in_a_name
            && one.next_eoi_state(&mut one_cache, in_one).ok()?.is_match()
            && other
                .next_eoi_state(&mut other_cache, in_other)
                .ok()?
                .is_match()
        {
            return Some(Overlap::Example(
                String::from_utf8_lossy(&path).into_owned(),
            ));
        }
        // Letters come first, so that the example reads well.
        for byte in (b'a'..=b'z').chain(1..=u8::MAX) {
            let next = (
                one.next_state(&mut one_cache, in_one, byte).ok()?,
                other.next_state(&mut other_cache, in_other, byte).ok()?,
            );
            let leaves_a_name_empty = byte == b'/' && !is_in_a_name;
            let is_dead = next.0.is_dead() || next.1.is_dead();
            if !is_dead && !leaves_a_name_empty && seen.insert((next, byte == b'/')) {
                unvisited.push_back((next, [&path[..], &[byte]].concat()));
            }
        }
        if seen.len() > MOST_STATES {
            return None;
        }
    }
    Some(Overlap::None)
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.regex == other.regex
    }
}

/// The places at which a pattern has a choice, with each counted repetition written out.
fn count_classes(tree: &Hir) -> usize {
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Literal(_) => 0,
        HirKind::Class(_) => 1,
        HirKind::Capture(capture) => count_classes(&capture.sub),
        HirKind::Repetition(repetition) => {
            let times = repetition.max.unwrap_or(repetition.min).max(1) as usize;
            count_classes(&repetition.sub).max(1).saturating_mul(times)
        }
        HirKind::Concat(parts) => parts.iter().map(count_classes).sum(),
        HirKind::Alternation(parts) => 1 + parts.iter().map(count_classes).sum::<usize>(),
    }
}
