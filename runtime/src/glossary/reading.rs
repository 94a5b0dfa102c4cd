//! The terms of several texts together, with a sentence that shows each unclear one in use.

use std::ops::Range;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::Source;
use kittyc_engine::facts::ConflictType;
use kittyc_engine::{Passage, Quotation, TermSources};
use rustc_hash::FxBuildHasher;

use super::check::describe;
use super::uses::{TermFinder, Uses, Wanted};
use super::{Lexicon, prose};
use crate::{Context, encoding};

/// So that the prompt is not flooded.
const MOST_TERMS_IN_PROMPT: usize = 40;

/// A file that a step reads or has written.
pub(crate) struct Document {
    /// Its path from the project's root.
    pub name: String,
    pub source: Arc<Source>,
}

pub struct Reading<'r> {
    context: &'r Context<'r>,
    finder: &'r TermFinder<'r>,
    /// The terms that have no conflict, in the order in which they were met.
    clear: IndexSet<&'r str, FxBuildHasher>,
    unclear: IndexMap<&'r str, UnclearTerm>,
    /// The passages, joined.
    pub own_text: String,
    /// Of the passages and the documents.
    pub text_hash: String,
}

struct UnclearTerm {
    conflict: ConflictType,
    quotation: Option<Quotation>,
}

impl<'r> Reading<'r> {
    pub fn new(context: &'r Context<'r>, finder: &'r TermFinder<'r>) -> Reading<'r> {
        Reading {
            context,
            finder,
            clear: IndexSet::default(),
            unclear: IndexMap::new(),
            own_text: String::new(),
            text_hash: String::new(),
        }
    }

    /// All that a step builds on.
    pub fn of_step(
        context: &'r Context<'r>,
        finder: &'r TermFinder<'r>,
        sources: &'r TermSources,
        documents: &[Document],
    ) -> Reading<'r> {
        let mut reading = Reading::new(context, finder);
        reading.add_passages(&sources.passages);
        reading.add_documents(documents);
        for carried in &sources.carried {
            if !finder.is_excluded(&carried.term) && finder.lexicon.lookup(&carried.term).is_some()
            {
                let conflict = finder.conflict_of(&carried.term);
                reading.add(&carried.term, conflict, || Some(carried.quotation.clone()));
            }
        }
        for term in &finder.watched {
            reading.add(term, finder.conflict_of(term), || None);
        }

        let passages = sources.passages.iter().map(|passage| passage.text.as_str());
        reading.own_text = Vec::from_iter(passages).join("\n\n");
        let mut hashed = reading.own_text.clone();
        for document in documents {
            // Another checkout may have other line endings.
            hashed.extend(document.source.text().split('\r'));
        }
        reading.text_hash = encoding::sha256(hashed);
        reading
    }

    pub fn add_passages(&mut self, passages: &[Passage]) {
        let (context, finder) = (self.context, self.finder);
        for passage in passages {
            for uses in finder.uses(&passage.text, Wanted::ForStep) {
                self.add(uses.term, uses.conflict, || {
                    let mut quotation =
                        quote(context, &passage.name, &passage.text, &uses.places[0]);
                    if let Some((file, line)) =
                        place_in_mission(context, finder, passage, uses.term)
                    {
                        quotation.origin = file;
                        quotation.line = Some(line);
                    }
                    Some(quotation)
                });
            }
        }
    }

    pub fn add_documents(&mut self, documents: &[Document]) {
        let (context, finder) = (self.context, self.finder);
        for Document { name, source } in documents {
            if Lexicon::is_glossary_file(source.path()) {
                continue;
            }
            for uses in finder.uses(source.text(), Wanted::ForStep) {
                self.add(uses.term, uses.conflict, || {
                    let (line, _) = source.position(uses.places[0].start);
                    Some(Quotation {
                        line: Some(line),
                        ..quote(context, name, source.text(), &uses.places[0])
                    })
                });
            }
        }
    }

    /// A term keeps its first quotation.
    fn add(
        &mut self,
        term: &'r str,
        conflict: Option<ConflictType>,
        quote: impl FnOnce() -> Option<Quotation>,
    ) {
        let Some(conflict) = conflict else {
            self.clear.insert(term);
            return;
        };
        self.unclear.entry(term).or_insert_with(|| UnclearTerm {
            conflict,
            quotation: quote(),
        });
    }

    /// They have no places, since they come from several texts.
    pub fn unclear_terms(&self) -> Vec<Uses<'r>> {
        let without_places = |(term, unclear): (&&'r str, &UnclearTerm)| Uses {
            term,
            conflict: Some(unclear.conflict),
            places: vec![],
        };
        self.unclear.iter().map(without_places).collect()
    }

    pub fn quotation(&self, term: &str) -> Option<&Quotation> {
        self.unclear.get(term)?.quotation.as_ref()
    }

    /// The senses that apply, and then what to take care over. What a person has settled for this mission comes first.
    pub fn prompt_list(&self) -> String {
        let finder = self.finder;
        let settled = finder.mission_senses.keys().map(String::as_str);
        let terms: IndexSet<&str> = settled
            .filter(|term| self.clear.contains(term))
            .chain(self.unclear.keys().copied())
            .chain(self.clear.iter().copied())
            .filter(|term| !finder.definitions(term).is_empty())
            .take(MOST_TERMS_IN_PROMPT)
            .collect();
        let mut list = String::new();
        for term in terms {
            let definitions = encoding::one_line(&finder.definitions(term).join(" OR "));
            list += &format!("- {term}: {definitions}\n");
        }
        for (term, unclear) in self.unclear.iter().take(MOST_TERMS_IN_PROMPT) {
            list += &format!(
                "- Take care: {}.\n",
                describe(finder.lexicon, term, unclear.conflict)
            );
        }
        list
    }
}

fn quote(context: &Context, origin: &str, text: &str, place: &Range<usize>) -> Quotation {
    Quotation {
        origin: origin.to_owned(),
        line: None,
        sentence: masked_sentence(context, text, place),
    }
}

/// Secrets are masked before the sentence is cut out, since a secret may hold what looks like a sentence's end.
fn masked_sentence(context: &Context, text: &str, place: &Range<usize>) -> String {
    const LONGEST_SECRET_BYTES: usize = 16 * 1024;

    let start = text.ceil_char_boundary(place.start.saturating_sub(LONGEST_SECRET_BYTES));
    let end = text.floor_char_boundary(place.end + LONGEST_SECRET_BYTES);
    let masked = context.secrets.masked(&text[start..end]);
    let masked_start = context.secrets.masked(&text[start..place.start]).len();
    let masked_place = masked_start..masked_start + place.len();
    let word = &text[place.clone()];
    if masked.get(masked_place.clone()) != Some(word) {
        // The word is itself part of a secret.
        return word.to_owned();
    }
    prose::sentence(&masked, &masked_place)
}

/// The file and line where a passage's template has the term. None if a `${{ }}` has brought it in.
fn place_in_mission(
    context: &Context,
    finder: &TermFinder,
    passage: &Passage,
    term: &str,
) -> Option<(String, usize)> {
    let span = passage.span.as_ref()?;
    let mut first = None;
    finder.lexicon.scan(span.text(), |entry, place| {
        if finder.lexicon.entries[entry] == term {
            first.get_or_insert(place.start);
        }
    });
    let (line, _) = span.source.position(span.range.start + first?);
    Some((context.project.relative(span.path()), line))
}
