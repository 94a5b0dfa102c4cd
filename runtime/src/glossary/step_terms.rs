//! Reads the terms of an agent step's text: for the gate before the step, and for its prompt.

use std::sync::{Arc, Mutex};

use kittyc_compiler::StepGlossary;
use kittyc_engine::event::glossary::ScopeRef;
use kittyc_engine::facts::ConflictType;
use kittyc_engine::{SeenTerm, TermCheck, TermConflict, TermsPurpose};

use super::{Assessment, Conflict, Hints, Lexicon, assess};
use crate::context::accept;
use crate::error::checked;
use crate::threads::locked;
use crate::{Context, Result, clock, encoding};

/// So that the prompt is not flooded.
const MOST_TERMS_IN_PROMPT: usize = 40;

/// It keeps the glossary from the first step that needs it.
pub(crate) struct StepTerms {
    /// The value of `--strictness`.
    strictness: Option<String>,
    lexicon: Mutex<Option<Arc<Lexicon>>>,
}

struct Reading {
    lexicon: Arc<Lexicon>,
    assessment: Assessment,
}

impl StepTerms {
    pub fn new(strictness: Option<String>) -> StepTerms {
        StepTerms {
            strictness,
            lexicon: Mutex::default(),
        }
    }

    /// None if there is nothing to check the text against.
    pub fn check(
        &self,
        context: &Context,
        step: &StepGlossary,
        text: &str,
        purpose: TermsPurpose,
    ) -> Result<Option<TermCheck>> {
        if purpose == TermsPurpose::GateAgain {
            self.read_glossary_again(context)?;
        }
        let mut reading = self.read(context, step, text)?;
        // Another process may have settled the term since the glossary was read.
        if purpose == TermsPurpose::Gate
            && reading
                .as_ref()
                .is_some_and(|reading| reading.assessment.blocked)
        {
            self.read_glossary_again(context)?;
            reading = self.read(context, step, text)?;
        }
        Ok(reading.map(|reading| reading.into_check(text)))
    }

    /// The senses that apply to a step, as a list for its prompt.
    pub fn senses(
        &self,
        context: &Context,
        step: &StepGlossary,
        text: &str,
    ) -> Result<Option<String>> {
        let Some(Reading {
            lexicon,
            assessment,
        }) = self.read(context, step, text)?
        else {
            return Ok(None);
        };
        let mut list = String::new();
        for term in assessment.terms.iter().take(MOST_TERMS_IN_PROMPT) {
            let senses = lexicon.senses(term).iter();
            let definitions: Vec<String> = senses
                .map(|sense| encoding::one_line(&sense.definition))
                .collect();
            list += &format!("- {term}: {}\n", definitions.join(" OR "));
        }
        for conflict in assessment.conflicts.iter().take(MOST_TERMS_IN_PROMPT) {
            list += &format!("- Take care: {}.\n", conflict.describe(&lexicon));
        }
        Ok(Some(list))
    }

    fn read(&self, context: &Context, step: &StepGlossary, text: &str) -> Result<Option<Reading>> {
        let lexicon = self.lexicon(context)?;
        if lexicon.entries.is_empty() && step.watch_terms.is_empty() {
            return Ok(None);
        }
        let hints = Hints {
            step: Some(step),
            strictness: self.strictness.as_deref(),
            critical: false,
            wants_candidates: true,
        };
        let assessment = assess(context, &lexicon, text, &hints)?;
        Ok(Some(Reading {
            lexicon,
            assessment,
        }))
    }

    fn lexicon(&self, context: &Context) -> Result<Arc<Lexicon>> {
        let mut kept = locked(&self.lexicon);
        if let Some(lexicon) = &*kept {
            return Ok(lexicon.clone());
        }
        let glossary = accept(context.observer, context.project.compiler().glossary())?;
        Ok(kept.insert(Arc::new(Lexicon::new(glossary))).clone())
    }

    /// Its warnings are shown only the first time.
    fn read_glossary_again(&self, context: &Context) -> Result<()> {
        if let Some(lexicon) = &mut *locked(&self.lexicon) {
            *lexicon = Arc::new(Lexicon::new(checked(
                context.project.compiler().glossary(),
            )?));
        }
        Ok(())
    }
}

impl Reading {
    fn into_check(self, text: &str) -> TermCheck {
        let Reading {
            lexicon,
            assessment,
        } = self;
        let seen_term = |term: &str, method, confidence| SeenTerm {
            term: term.to_owned(),
            method,
            confidence,
            is_in_glossary: lexicon.lookup(term).is_some(),
        };
        let mut seen = Vec::new();
        for conflict in &assessment.conflicts {
            seen.push(seen_term(&conflict.term, "glossary_match", 1.0));
        }
        for candidate in &assessment.candidates {
            seen.push(seen_term(
                &candidate.term,
                candidate.method,
                candidate.confidence,
            ));
        }
        let scopes = lexicon
            .glossary
            .scopes
            .iter()
            .map(|(scope, source)| ScopeRef {
                scope: (*scope).to_owned(),
                version_id: encoding::sha256(source.text())[..16].to_owned(),
            });
        TermCheck {
            text_hash: encoding::sha256(text),
            scopes: scopes.collect(),
            seen,
            conflicts: assessment
                .conflicts
                .iter()
                .map(|conflict| with_senses(conflict, &lexicon))
                .collect(),
            strictness: assessment.strictness,
            is_blocked: assessment.blocked,
            retry_token: uuid::Uuid::new_v4().to_string(),
            timestamp: clock::timestamp(),
        }
    }
}

/// For a word that another should replace, that other's senses are on offer first.
fn with_senses(conflict: &Conflict, lexicon: &Lexicon) -> TermConflict {
    let mut terms = Vec::new();
    if matches!(
        conflict.kind,
        ConflictType::Deprecated | ConflictType::Avoided
    ) {
        terms.extend(lexicon.preferred.get(&conflict.term).into_iter().flatten());
    }
    terms.push(&conflict.term);
    let senses = terms.into_iter().flat_map(|term| lexicon.senses(term));
    TermConflict {
        term: conflict.term.clone(),
        kind: conflict.kind,
        severity: conflict.severity,
        blocks: conflict.blocks,
        description: conflict.describe(lexicon),
        senses: senses.map(|sense| sense.definition.clone()).collect(),
    }
}
