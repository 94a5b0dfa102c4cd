//! Regular expressions and globs, what it costs to match one, and whether two globs overlap.

use std::sync::{Arc, OnceLock};

use regex::bytes::Regex;
use regex_syntax::hir::{Hir, HirKind};

use super::automata::{self, Automaton};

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
        let automata: Option<Vec<Automaton>> = [self, other]
            .iter()
            .map(|glob| Automaton::new(&glob.regex))
            .collect();
        let mut steps_left = automata::MOST_STEPS;
        let Some(classes) =
            automata.and_then(|automata| automata::classes(&automata, &mut steps_left))
        else {
            return Overlap::Unknown;
        };
        let common = classes
            .into_iter()
            .find(|class| class.is_path && class.matches == [true, true]);
        common.map_or(Overlap::None, |class| Overlap::Example(class.example))
    }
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
