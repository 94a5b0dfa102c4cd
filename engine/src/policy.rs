//! Asking a decision of the standard library. The only way to ask is one that records the answer.

use std::sync::Arc;

use kittyc_compiler::{
    Choice, Code, DecisionRecord, Diagnostic, Origin, Outcome, Policy, Tree, Verdict, Violation,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Result};

/// The input of one decision.
pub trait Facts: Serialize {
    const DECISION: &str;
    /// For `require` and `conflicts` it is a `bool`: whether no rule is broken.
    type Answer: DeserializeOwned;
}

/// Says which decision each struct of facts is for, and what it answers.
#[macro_export]
macro_rules! decisions {
    ($($decision:literal: $facts:ty => $answer:ty,)*) => {$(
        impl $crate::policy::Facts for $facts {
            const DECISION: &str = $decision;
            type Answer = $answer;
        }
    )*};
}

/// The decisions that have been made and are yet to go into the log, each once.
#[derive(Clone, Debug, Default)]
pub struct Recorder {
    records: Vec<Arc<DecisionRecord>>,
}

impl Recorder {
    pub fn ask<F: Facts>(
        &mut self,
        policy: &Policy,
        tree: &dyn Tree,
        facts: &F,
    ) -> Result<Decided<F::Answer>> {
        let verdict = policy
            .call_library(F::DECISION, &json!(facts))?
            .verdict(tree)?;
        let answer = match &verdict.outcome {
            Outcome::Chosen(choice) => choice.value.clone(),
            Outcome::Checked { violations } => Value::Bool(violations.is_empty()),
        };
        let value = serde_json::from_value(answer).map_err(|error| {
            let message = format!(
                "`{}` gave an answer that kittyc cannot use: {error}",
                F::DECISION
            );
            Diagnostic::new(Code::PolicyEvaluationFailed, message)
        })?;
        let record = Arc::new(DecisionRecord::from(verdict));
        self.add(&record);
        Ok(Decided { value, record })
    }

    pub fn extend(&mut self, other: &Recorder) {
        for record in &other.records {
            self.add(record);
        }
    }

    fn add(&mut self, record: &Arc<DecisionRecord>) {
        if !self.records.contains(record) {
            self.records.push(record.clone());
        }
    }

    pub fn records(&self) -> &[Arc<DecisionRecord>] {
        &self.records
    }
}

pub struct Decided<T> {
    pub value: T,
    record: Arc<DecisionRecord>,
}

impl<T> Decided<T> {
    pub fn verdict(&self) -> &Verdict {
        &self.record.first
    }

    fn choice(&self) -> Option<&Choice> {
        match &self.verdict().outcome {
            Outcome::Chosen(choice) => Some(choice),
            Outcome::Checked { .. } => None,
        }
    }

    /// The name of the rule that answered. Empty for `require` and `conflicts`.
    pub fn rule(&self) -> &str {
        self.choice().map_or("", |choice| &choice.rule)
    }

    /// The rule's own words, or else its name.
    pub fn because(&self) -> String {
        let own_words = self.choice().and_then(|choice| choice.because.clone());
        own_words.unwrap_or_else(|| format!("the rule `{}` says so", self.rule()))
    }

    /// The broken rules of a `require`.
    pub fn violations(&self) -> &[Violation] {
        self.verdict().outcome.violations()
    }

    /// None for a `require` of which no rule is broken.
    pub fn citation(&self) -> Option<Box<Citation>> {
        Citation::of(self.verdict())
    }

    /// Adds to a refusal which rule made it, and where that is written.
    pub fn cite(&self, refusal: Diagnostic) -> Diagnostic {
        match self.citation() {
            Some(citation) => citation.add_to(refusal),
            None => refusal,
        }
    }
}

/// The rule behind a refusal. Logs store this. It is kept in a box, since most failures have none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub decision: String,
    pub rule: String,
    pub source: Origin,
}

impl Citation {
    /// The rule that answered, or the first that is broken.
    pub fn of(verdict: &Verdict) -> Option<Box<Citation>> {
        let (rule, source) = match &verdict.outcome {
            Outcome::Chosen(choice) => (&choice.rule, &choice.source),
            Outcome::Checked { violations } => {
                let first = violations.first()?;
                (&first.rule, &first.source)
            }
        };
        Some(Box::new(Citation {
            decision: verdict.decision.clone(),
            rule: rule.clone(),
            source: source.clone(),
        }))
    }

    pub fn add_to(&self, refusal: Diagnostic) -> Diagnostic {
        let Citation {
            decision,
            rule,
            source,
        } = self;
        refusal
            .note(format!(
                "decided by the rule `{rule}` of `{decision}`, at {}:{}",
                source.file, source.line
            ))
            .detail("decision", decision)
            .detail("rule", rule)
            .detail("source", source)
    }

    /// What `add_to` has added to one of the error's diagnostics.
    pub fn in_error(error: &Error) -> Option<Box<Citation>> {
        let read = |refusal: &Diagnostic| serde_json::from_value(json!(refusal.details)).ok();
        error.0.iter().find_map(read)
    }
}

/// A broken rule's own words, or else its name.
pub fn reason_for(broken: &Violation) -> String {
    let own_words = broken.because.clone();
    own_words.unwrap_or_else(|| format!("the rule `{}` is broken", broken.rule))
}

/// The word that a policy has for a variant.
pub fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

pub fn from_word<T: DeserializeOwned>(word: &str) -> Option<T> {
    serde_json::from_value(word.into()).ok()
}
