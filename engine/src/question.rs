//! What a run asks, and the answers that it gets.

use std::collections::BTreeMap;

use kittyc_compiler::Measure;
use serde::{Deserialize, Serialize};

use crate::{Actor, QuestionId, TaskId};

const TERM_PREFIX: &str = "glossary:";
const RETROSPECTIVE_ID: &str = "retrospective";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredQuestion", into = "StoredQuestion")]
pub struct Question {
    pub id: QuestionId,
    /// The task that waits for the answer.
    pub task: TaskId,
    pub text: String,
    pub kind: QuestionKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QuestionKind {
    /// With no options, it takes any value of the input's type.
    Input { name: String, options: Vec<String> },
    Approval {
        details: Option<String>,
        /// Each word that may be answered, and what it does.
        answers: Vec<(String, AnswerEffect)>,
    },
    /// It takes the number of a sense, or a definition in one's own words.
    Term(TermQuestion),
    /// Whether to go on with a step whose text has changed since the glossary gate stopped it.
    ChangedText,
    /// Whether to run the retrospective or skip it.
    Retrospective,
    /// It takes a new limit.
    Limit(LimitReached),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TermQuestion {
    pub term: String,
    pub senses: Vec<String>,
    /// One for each sense, or none if an earlier kittyc asked.
    pub sense_origins: Vec<SenseOrigin>,
    pub quotation: Option<Quotation>,
}

/// A sentence that uses a term. Logs store this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quotation {
    /// A file's path, or else words such as "the input `goal`".
    pub origin: String,
    /// Only a file has one.
    pub line: Option<usize>,
    pub sentence: String,
}

impl Quotation {
    /// Such as `spec.md:3`.
    pub fn place(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.origin),
            None => self.origin.clone(),
        }
    }
}

/// The glossary that a sense stands in, and how sure that is of it. Logs store this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SenseOrigin {
    pub scope: String,
    pub confidence: f64,
}

/// For whom an answer about a term holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SenseReach {
    Project,
    Mission,
}

impl SenseReach {
    /// What a person types in front of an answer that is for one mission.
    pub const MISSION_PREFIX: &str = "here:";

    /// The reach that an answer asks for, and the answer without that.
    pub fn split(answer: &str) -> (SenseReach, &str) {
        let answer = answer.trim();
        match answer.split_at_checked(SenseReach::MISSION_PREFIX.len()) {
            Some((start, rest)) if start.eq_ignore_ascii_case(SenseReach::MISSION_PREFIX) => {
                (SenseReach::Mission, rest.trim())
            }
            _ => (SenseReach::Project, answer),
        }
    }
}

/// Logs store this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitReached {
    pub measure: Measure,
    /// The step or group whose limit it is. None for the run's.
    pub scope: Option<TaskId>,
    /// Both are in the units of `Measure`.
    pub limit: u64,
    pub used: u64,
}

/// What an answer to an audit does. Logs store this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerEffect {
    Approves,
    SendsBack,
    EndsRun,
    /// The audit fails, and the run goes on to a branch or to its clean-ups.
    Fails,
    Waits,
}

impl AnswerEffect {
    pub fn is_rejection(self) -> bool {
        matches!(
            self,
            AnswerEffect::SendsBack | AnswerEffect::EndsRun | AnswerEffect::Fails
        )
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub actor: Actor,
    pub value: String,
    pub note: Option<String>,
    pub mode: AnswerMode,
}

/// How an answer arrived. Logs store this for a term.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerMode {
    /// Typed at the run's own prompt.
    Interactive,
    /// Given by another command.
    Async,
}

impl QuestionId {
    pub fn of_input(name: &str) -> QuestionId {
        format!("input:{name}").as_str().into()
    }

    pub fn of_audit(task: &TaskId) -> QuestionId {
        format!("audit:{task}").as_str().into()
    }

    pub fn of_term(term: &str) -> QuestionId {
        format!("{TERM_PREFIX}{term}").as_str().into()
    }

    pub fn of_changed_text(task: &TaskId) -> QuestionId {
        format!("checkpoint:{task}").as_str().into()
    }

    pub fn of_limit(measure: Measure) -> QuestionId {
        format!("limit:{}", measure.name()).as_str().into()
    }

    pub fn of_retrospective() -> QuestionId {
        RETROSPECTIVE_ID.into()
    }

    /// Whether a person means this question, who may leave out its prefix.
    pub fn is_named_by(&self, name: &str) -> bool {
        let without_prefix = self.as_str().split_once(':').map(|(_, rest)| rest);
        self.as_str() == name || without_prefix == Some(name)
    }

    /// Whether it is about an audit in a group, of which a person has given only the id.
    pub fn is_loosely_named_by(&self, name: &str) -> bool {
        let id = name.strip_prefix("audit:").unwrap_or(name);
        self.as_str().starts_with("audit:") && self.as_str().ends_with(&format!("/{id}"))
    }

    /// The term in the id of a question about one.
    pub fn term_in(id: &str) -> Option<&str> {
        id.strip_prefix(TERM_PREFIX)
    }
}

impl Question {
    pub const SKIP_RETROSPECTIVE: &str = "skip";

    /// The number in an answer that picks a term's sense. It may be written as it is listed: `1.`
    pub fn sense_number(answer: &str) -> Option<usize> {
        answer.trim().trim_end_matches(['.', ')']).parse().ok()
    }

    /// The answers on offer.
    pub fn options(&self) -> Vec<&str> {
        match &self.kind {
            QuestionKind::Input { options, .. } => options.iter().map(String::as_str).collect(),
            QuestionKind::Approval { answers, .. } => {
                answers.iter().map(|(word, _)| word.as_str()).collect()
            }
            QuestionKind::Term(asked) => asked.senses.iter().map(String::as_str).collect(),
            QuestionKind::Limit(_) => vec![],
            QuestionKind::ChangedText => vec!["continue"],
            QuestionKind::Retrospective => vec!["run", Question::SKIP_RETROSPECTIVE],
        }
    }

    /// The answers after which a note is worth asking for.
    fn options_with_note(&self) -> Vec<&str> {
        match &self.kind {
            QuestionKind::Approval { answers, .. } => answers
                .iter()
                .filter(|(_, effect)| effect.is_rejection())
                .map(|(word, _)| word.as_str())
                .collect(),
            QuestionKind::Retrospective => vec![Question::SKIP_RETROSPECTIVE],
            _ => vec![],
        }
    }

    /// What this word does, if the question is an audit that offers it.
    pub fn effect_of(&self, word: &str) -> Option<AnswerEffect> {
        let QuestionKind::Approval { answers, .. } = &self.kind else {
            return None;
        };
        let (_, effect) = answers.iter().find(|(offered, _)| offered == word)?;
        Some(*effect)
    }

    pub fn term(&self) -> Option<&str> {
        match &self.kind {
            QuestionKind::Term(asked) => Some(&asked.term),
            _ => None,
        }
    }
}

/// A question as a log has it, where every kind has the same fields.
#[derive(Serialize, Deserialize)]
pub struct StoredQuestion {
    pub decision_id: QuestionId,
    pub step_id: TaskId,
    pub question: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
    pub options: Vec<String>,
    pub input_key: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub effects: BTreeMap<String, AnswerEffect>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wants_note: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<LimitReached>,
}

impl From<StoredQuestion> for Question {
    fn from(stored: StoredQuestion) -> Question {
        let id = stored.decision_id.as_str();
        let options = stored.options;
        let kind = if let Some(name) = stored.input_key {
            QuestionKind::Input { name, options }
        } else if let Some(reached) = stored.limit {
            QuestionKind::Limit(reached)
        } else if !stored.effects.is_empty() {
            let with_effect = |word: String| Some((word.clone(), *stored.effects.get(&word)?));
            QuestionKind::Approval {
                details: stored.details,
                answers: options.into_iter().filter_map(with_effect).collect(),
            }
        } else if let Some(term) = QuestionId::term_in(id) {
            QuestionKind::Term(TermQuestion {
                term: term.to_owned(),
                senses: options,
                ..TermQuestion::default()
            })
        } else if id == RETROSPECTIVE_ID {
            QuestionKind::Retrospective
        } else {
            QuestionKind::ChangedText
        };
        Question {
            id: stored.decision_id,
            task: stored.step_id,
            text: stored.question,
            kind,
        }
    }
}

impl From<Question> for StoredQuestion {
    fn from(question: Question) -> StoredQuestion {
        let owned = |words: Vec<&str>| words.into_iter().map(str::to_owned).collect();
        let mut stored = StoredQuestion {
            options: owned(question.options()),
            wants_note: owned(question.options_with_note()),
            decision_id: question.id,
            step_id: question.task,
            question: question.text,
            details: None,
            input_key: None,
            effects: BTreeMap::new(),
            limit: None,
        };
        match question.kind {
            QuestionKind::Input { name, .. } => stored.input_key = Some(name),
            QuestionKind::Approval { details, answers } => {
                stored.details = details;
                stored.effects = answers.into_iter().collect();
            }
            QuestionKind::Limit(reached) => stored.limit = Some(reached),
            QuestionKind::Term(_) | QuestionKind::ChangedText | QuestionKind::Retrospective => {}
        }
        stored
    }
}
