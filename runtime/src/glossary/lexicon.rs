//! Finds every known term in one pass: a trie of words, with each term's plural and singular in it already.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use kittyc_compiler::{Glossary, Sense, Status};
use kittyc_engine::facts::ConflictType;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::plural::other_forms;
use super::tokens::{Gap, for_each_token, is_in_word};

type Starts = FxHashMap<Box<[u8]>, u32>;

pub struct Lexicon {
    pub glossary: Arc<Glossary>,
    /// The surfaces, then the words to avoid, then a step's own hints.
    pub(super) entries: Vec<String>,
    /// Each word to avoid, with the terms to use.
    pub(super) preferred: BTreeMap<String, Vec<String>>,
    /// For each entry, what is wrong with using it. Empty for a step's own hints.
    pub(super) conflicts: Vec<Option<ConflictType>>,
    /// For each entry with a conflict, the terms whose definitions use it.
    defined_with: OnceLock<FxHashMap<String, Vec<String>>>,
    /// The node after each token that starts an entry. Most words of a text need no other look-up.
    starts: Starts,
    /// Those of the entries that are unclear, or have an unclear one in them. They are few, and so quick to look up.
    unclear_starts: OnceLock<Starts>,
    /// A number for each token that comes later in an entry.
    tokens: FxHashMap<Box<[u8]>, u32>,
    /// From a node, by a token and whether a space precedes it.
    edges: FxHashMap<(u32, u32, bool), u32>,
    /// The entry that ends at each node.
    ends: Vec<Option<u32>>,
}

impl Lexicon {
    pub fn new(glossary: Arc<Glossary>) -> Lexicon {
        let mut preferred: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (surface, sense) in glossary
            .terms
            .iter()
            .flat_map(|(surface, senses)| senses.iter().map(move |sense| (surface, sense)))
        {
            for word in sense
                .synonyms_to_avoid
                .iter()
                .filter(|word| sense.status != Status::Deprecated && *word != surface)
            {
                preferred
                    .entry(word.clone())
                    .or_default()
                    .push(surface.clone());
            }
        }
        let avoided = preferred
            .keys()
            .filter(|word| !glossary.terms.contains_key(*word));
        let entries = glossary.terms.keys().chain(avoided).cloned().collect();
        // The verb `replaces` may be one to avoid, which says nothing against `replace`.
        let is_discouraged = |word: &str| {
            glossary.terms.get(word).is_none_or(|senses| {
                senses
                    .iter()
                    .all(|sense| sense.status == Status::Deprecated)
            })
        };
        let is_wanted = |word: &str, form: &str| form.len() >= word.len() || !is_discouraged(word);
        let mut lexicon = Lexicon {
            preferred,
            ..Lexicon::with_forms(glossary.clone(), entries, is_wanted)
        };
        let entries = lexicon.entries.iter();
        lexicon.conflicts = entries.map(|entry| lexicon.conflict_of(entry)).collect();
        lexicon
    }

    pub(super) fn of_words(glossary: Arc<Glossary>, entries: Vec<String>) -> Lexicon {
        Lexicon::with_forms(glossary, entries, |_, _| true)
    }

    fn with_forms(
        glossary: Arc<Glossary>,
        entries: Vec<String>,
        is_wanted: impl Fn(&str, &str) -> bool,
    ) -> Lexicon {
        let (preferred, starts, tokens, edges) = Default::default();
        let mut lexicon = Lexicon {
            glossary,
            entries: vec![],
            preferred,
            conflicts: vec![],
            defined_with: OnceLock::new(),
            starts,
            unclear_starts: OnceLock::new(),
            tokens,
            edges,
            ends: vec![],
        };
        // A term as it is written goes in first, and so wins over another's plural.
        for (entry, surface) in (0..).zip(&entries) {
            lexicon.insert(surface, entry);
        }
        for (entry, surface) in (0..).zip(&entries) {
            let head = surface.trim_end_matches(is_in_word);
            let forms = other_forms(&surface[head.len()..])
                .into_iter()
                .map(|form| format!("{head}{form}"));
            for form in forms.filter(|form| is_wanted(surface, form)) {
                lexicon.insert(&form, entry);
            }
        }
        Lexicon { entries, ..lexicon }
    }

    fn insert(&mut self, surface: &str, entry: u32) {
        let mut node = None;
        for_each_token(surface, |token, _, gap| {
            let new_node = || {
                self.ends.push(None);
                self.ends.len() as u32 - 1
            };
            let next = match node {
                None => self.starts.entry(token.into()).or_insert_with(new_node),
                Some(node) => {
                    let next_token = self.tokens.len() as u32;
                    let token = *self.tokens.entry(token.into()).or_insert(next_token);
                    let edge = (node, token, gap == Gap::Space);
                    self.edges.entry(edge).or_insert_with(new_node)
                }
            };
            node = Some(*next);
        });
        if let Some(node) = node {
            self.ends[node as usize].get_or_insert(entry);
        }
    }

    /// Every whole-word use, those inside a longer term too, in the order in which they end.
    pub(super) fn scan(&self, text: &str, found: impl FnMut(usize, Range<usize>)) {
        self.scan_narrowing(text, usize::MAX, found);
    }

    /// Once it has met `enough` entries, it may pass over those that have no bearing on a conflict.
    fn scan_narrowing(
        &self,
        text: &str,
        enough: usize,
        mut found: impl FnMut(usize, Range<usize>),
    ) {
        if self.entries.is_empty() {
            return;
        }
        // For each entry that may be under way, its node so far and where it starts.
        let mut open: Vec<(u32, usize)> = Vec::new();
        let mut met = FxHashSet::default();
        let mut starts = &self.starts;
        for_each_token(text, |token, range, gap| {
            open.retain_mut(|(node, _)| {
                let next = self.follow(*node, token, gap);
                next.map(|next| *node = next).is_some()
            });
            if let Some(node) = starts.get(token) {
                open.push((*node, range.start));
            }
            for (node, start) in &open {
                if let Some(entry) = self.ends[*node as usize] {
                    found(entry as usize, *start..range.end);
                    if enough < self.entries.len() && met.insert(entry) && met.len() == enough {
                        starts = self.unclear_starts();
                    }
                }
            }
        });
    }

    fn unclear_starts(&self) -> &Starts {
        self.unclear_starts.get_or_init(|| {
            let has_unclear = |entry: &&String| {
                let mut has_unclear = false;
                self.scan(entry, |inner, _| {
                    has_unclear |= self.conflicts[inner].is_some()
                });
                has_unclear
            };
            let entries = self.entries.iter().filter(has_unclear).cloned().collect();
            let only_those = Lexicon::of_words(self.glossary.clone(), entries);
            let with_own_node = |token| Some((Box::clone(token), *self.starts.get(token)?));
            only_those.starts.keys().filter_map(with_own_node).collect()
        })
    }

    /// The places of each entry that the text uses. Past the first `enough` entries, only the unclear ones are sure to be there.
    pub(super) fn places_by_entry(
        &self,
        text: &str,
        enough: usize,
    ) -> IndexMap<usize, Vec<Range<usize>>, FxBuildHasher> {
        let mut by_entry: IndexMap<usize, Vec<Range<usize>>, _> = IndexMap::default();
        self.scan_narrowing(text, enough, |entry, place| {
            by_entry.entry(entry).or_default().push(place)
        });
        by_entry
    }

    /// The node that a token leads to from another. No term goes on past a blank line.
    fn follow(&self, node: u32, token: &[u8], gap: Gap) -> Option<u32> {
        if gap == Gap::Paragraph {
            return None;
        }
        let edge = (node, *self.tokens.get(token)?, gap == Gap::Space);
        self.edges.get(&edge).copied()
    }

    /// The entry that is the whole of this text, in either number.
    pub(super) fn lookup(&self, text: &str) -> Option<&str> {
        let text = text.trim();
        let mut whole = None;
        self.scan(text, |entry, range| {
            whole = whole.or((range.len() == text.len()).then_some(entry))
        });
        whole.map(|entry| self.entries[entry].as_str())
    }

    pub fn senses(&self, term: &str) -> &[Sense] {
        self.glossary.terms.get(term).map_or(&[], Vec::as_slice)
    }

    /// Whether the glossary itself is written in this file. Its definitions are no uses.
    #[doc(hidden)]
    pub fn is_glossary_file(path: &Path) -> bool {
        let folders = [".kittify/glossaries", Glossary::SETTLED_FOLDER];
        path.parent()
            .is_some_and(|folder| folders.iter().any(|name| folder.ends_with(name)))
    }

    pub(super) fn conflict_of(&self, term: &str) -> Option<ConflictType> {
        let senses = self.senses(term);
        let count = |status| senses.iter().filter(|sense| sense.status == status).count();
        match count(Status::Active) {
            2.. => Some(ConflictType::Ambiguous),
            1 => None,
            0 if count(Status::Deprecated) > 0 => Some(ConflictType::Deprecated),
            0 if self.preferred.contains_key(term) => Some(ConflictType::Avoided),
            0 if senses.is_empty() => Some(ConflictType::Unknown),
            0 => None,
        }
    }

    /// The terms whose definitions use this unclear one.
    pub(super) fn terms_defined_with(&self, unclear: &str) -> &[String] {
        let all = self.defined_with.get_or_init(|| {
            let mut all: FxHashMap<String, Vec<String>> = FxHashMap::default();
            for (term, senses) in &self.glossary.terms {
                for sense in senses {
                    self.scan(&sense.definition, |entry, _| {
                        if self.conflicts[entry].is_some() {
                            let users = all.entry(self.entries[entry].clone()).or_default();
                            users.push(term.clone());
                        }
                    });
                }
            }
            all
        });
        all.get(unclear).map_or(&[], Vec::as_slice)
    }
}
