//! Reads the terms of an agent's step: for the gate before it, for its prompt, and in its output.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use kittyc_compiler::{Diagnostic, StepGlossary};
use kittyc_engine::event::glossary::{OutputChecked, ScopeRef, TermUse};
use kittyc_engine::facts::ConflictType;
use kittyc_engine::{
    SeenTerm, SenseOrigin, TaskId, TermCheck, TermConflict, TermSources, TermsPurpose,
};

use super::check::{describe, judge};
use super::reading::{Document, Reading};
use super::uses::{TermFinder, is_discouraged};
use super::{Conflict, Hints, Lexicon};
use crate::context::accept;
use crate::error::checked;
use crate::threads::locked;
use crate::{Context, Result, clock, encoding};

/// So that the log is not flooded. It holds for a message, and for all documents together.
const MOST_OUTPUT_TERMS: usize = 50;

/// What the glossary is to read for one task.
pub(crate) struct StepTexts<'t> {
    pub task: &'t TaskId,
    pub settings: Option<&'t StepGlossary>,
    pub sources: &'t TermSources,
    /// It is called only if there is a glossary to check the files against.
    pub read_documents: Box<dyn Fn() -> Result<Vec<Document>> + 't>,
}

/// It keeps the glossary from the first step that needs it.
pub(crate) struct StepTerms {
    /// The value of `--strictness`.
    strictness: Option<String>,
    loaded: Mutex<Option<Arc<LoadedGlossary>>>,
    /// For each task that has passed the gate, the list for its prompt. That spares reading its files twice.
    prompt_lists: Mutex<HashMap<TaskId, String>>,
    /// The messages of the warnings that have been given.
    warned: Mutex<HashSet<String>>,
}

struct LoadedGlossary {
    lexicon: Lexicon,
    scopes: Vec<ScopeRef>,
}

impl StepTerms {
    pub fn new(strictness: Option<String>) -> StepTerms {
        StepTerms {
            strictness,
            loaded: Mutex::default(),
            prompt_lists: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    /// None if there is nothing to check the texts against.
    pub fn check(
        &self,
        context: &Context,
        texts: &StepTexts,
        purpose: TermsPurpose,
    ) -> Result<Option<TermCheck>> {
        if purpose == TermsPurpose::GateAgain {
            self.read_glossary_again(context)?;
        }
        let check = self.check_once(context, texts)?;
        // Another process may have settled the term since the glossary was read.
        if purpose == TermsPurpose::Gate && check.as_ref().is_some_and(|check| check.is_blocked) {
            self.read_glossary_again(context)?;
            return self.check_once(context, texts);
        }
        Ok(check)
    }

    fn check_once(&self, context: &Context, texts: &StepTexts) -> Result<Option<TermCheck>> {
        let glossary = self.glossary(context)?;
        let Some(finder) = glossary.finder(texts) else {
            return Ok(None);
        };
        let reading = Reading::of_step(context, &finder, texts.sources, &(texts.read_documents)()?);
        let hints = Hints {
            step: texts.settings,
            strictness: self.strictness.as_deref(),
            ..Hints::default()
        };
        let assessment = judge(context, &finder, reading.unclear_terms(), &hints)?;
        if !assessment.blocked {
            locked(&self.prompt_lists).insert(texts.task.clone(), reading.prompt_list());
        }
        let mut seen = Vec::new();
        for conflict in &assessment.conflicts {
            seen.push(SeenTerm {
                term: conflict.term.clone(),
                method: "glossary_match",
                confidence: 1.0,
                is_in_glossary: conflict.kind != ConflictType::Unknown,
            });
        }
        // A document has hundreds of words that look like terms, so only the step's own text gives drafts.
        for candidate in finder.candidates(&reading.own_text) {
            seen.push(SeenTerm {
                term: candidate.term,
                method: candidate.method,
                confidence: candidate.confidence,
                is_in_glossary: false,
            });
        }
        let conflicts = assessment.conflicts.iter();
        Ok(Some(TermCheck {
            scopes: glossary.scopes.clone(),
            seen,
            conflicts: conflicts
                .map(|conflict| with_senses(conflict, &glossary.lexicon, &reading))
                .collect(),
            text_hash: reading.text_hash,
            strictness: assessment.strictness,
            is_blocked: assessment.blocked,
            retry_token: uuid::Uuid::new_v4().to_string(),
            timestamp: clock::timestamp(),
        }))
    }

    /// The senses that apply to a step, as a list for its prompt.
    pub fn senses(&self, context: &Context, texts: &StepTexts) -> Result<Option<String>> {
        if let Some(list) = locked(&self.prompt_lists).remove(texts.task) {
            return Ok(Some(list));
        }
        let glossary = self.glossary(context)?;
        let Some(finder) = glossary.finder(texts) else {
            return Ok(None);
        };
        let reading = Reading::of_step(context, &finder, texts.sources, &(texts.read_documents)()?);
        Ok(Some(reading.prompt_list()))
    }

    /// The work is done by now, so what cannot be read does not fail it. The gate of a step that needs it will say so.
    pub fn check_output(&self, context: &Context, texts: &StepTexts) -> OutputChecked {
        let mut checked = OutputChecked::clean(texts.task.clone());
        let Ok(glossary) = self.glossary(context) else {
            return checked;
        };
        let Some(finder) = glossary.finder(texts) else {
            return checked;
        };
        let mut of_message = Reading::new(context, &finder);
        of_message.add_passages(&texts.sources.passages);
        checked.in_message = quoted_uses(&of_message, &glossary.lexicon);

        let mut of_documents = Reading::new(context, &finder);
        of_documents.add_documents(&(texts.read_documents)().unwrap_or_default());
        checked.in_documents = quoted_uses(&of_documents, &glossary.lexicon);
        checked
    }

    /// Several steps may read one file.
    pub fn warn_once(&self, context: &Context, warning: Diagnostic) {
        if locked(&self.warned).insert(warning.message.clone()) {
            context.warn(&warning);
        }
    }

    fn glossary(&self, context: &Context) -> Result<Arc<LoadedGlossary>> {
        let mut kept = locked(&self.loaded);
        if let Some(loaded) = &*kept {
            return Ok(loaded.clone());
        }
        let glossary = accept(context.observer, context.project.compiler().glossary())?;
        Ok(kept
            .insert(LoadedGlossary::new(Lexicon::new(glossary)))
            .clone())
    }

    /// Its warnings are shown only the first time.
    fn read_glossary_again(&self, context: &Context) -> Result<()> {
        if let Some(loaded) = &mut *locked(&self.loaded) {
            let glossary = checked(context.project.compiler().glossary())?;
            *loaded = LoadedGlossary::new(Lexicon::new(glossary));
        }
        Ok(())
    }
}

impl LoadedGlossary {
    fn new(lexicon: Lexicon) -> Arc<LoadedGlossary> {
        let mut scopes = Vec::new();
        for (scope, source) in &lexicon.glossary.scopes {
            scopes.push(ScopeRef {
                scope: (*scope).to_owned(),
                version_id: encoding::sha256(source.text())[..16].to_owned(),
            });
        }
        Arc::new(LoadedGlossary { lexicon, scopes })
    }

    /// None if neither the glossary nor the step has a term.
    fn finder<'f>(&'f self, texts: &StepTexts<'f>) -> Option<TermFinder<'f>> {
        let finder = TermFinder::new(&self.lexicon, texts.settings, &texts.sources.mission_senses);
        if self.lexicon.entries.is_empty() && finder.watched.is_empty() {
            return None;
        }
        Some(finder)
    }
}

fn quoted_uses(reading: &Reading, lexicon: &Lexicon) -> Vec<TermUse> {
    let mut all = Vec::new();
    for uses in reading.unclear_terms().into_iter().take(MOST_OUTPUT_TERMS) {
        if let Some((conflict_type, quotation)) = uses.conflict.zip(reading.quotation(uses.term)) {
            all.push(TermUse {
                term: uses.term.to_owned(),
                conflict_type,
                description: describe(lexicon, uses.term, conflict_type),
                quotation: quotation.clone(),
            });
        }
    }
    all
}

/// For a word that another should replace, that other's senses are on offer first.
fn with_senses(conflict: &Conflict, lexicon: &Lexicon, reading: &Reading) -> TermConflict {
    let mut terms = Vec::new();
    if is_discouraged(conflict.kind) {
        terms.extend(lexicon.preferred.get(&conflict.term).into_iter().flatten());
    }
    terms.push(&conflict.term);
    let mut senses = Vec::new();
    for sense in terms.into_iter().flat_map(|term| lexicon.senses(term)) {
        let origin = SenseOrigin {
            scope: sense.scope.to_owned(),
            confidence: sense.confidence,
        };
        senses.push((sense.definition.clone(), origin));
    }
    TermConflict {
        term: conflict.term.clone(),
        kind: conflict.kind,
        severity: conflict.severity,
        blocks: conflict.blocks,
        description: conflict.describe(lexicon),
        quotation: reading.quotation(&conflict.term).cloned(),
        senses,
    }
}
