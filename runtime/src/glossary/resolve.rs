//! Settles what a term means, for every run from now on.

use std::fs::File;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, Glossary};
use kittyc_engine::{Actor, Answer, AnswerMode, Question, QuestionId, chosen_sense, term_settled};
use serde::Serialize;

use super::Lexicon;
use crate::error::checked;
use crate::store::Journal;
use crate::{Error, MissionFolder, Project, Reply, Result, clock, encoding, files, history};

/// The file of a settled term.
#[derive(Serialize)]
struct SettledTerm<'a> {
    term_key: &'a str,
    surface: &'a str,
    definition: &'a str,
    resolved_by: &'a str,
    resolved_at: String,
}

pub(crate) fn settle(project: &Project, term: &str, definition: &str, actor: &Actor) -> Result<()> {
    let key = encoding::safe_name(term);
    let settled = SettledTerm {
        term_key: &key,
        surface: term,
        definition,
        resolved_by: &actor.actor_id,
        resolved_at: clock::timestamp(),
    };
    let glossary = checked(project.compiler().glossary())?;
    let new_file = project
        .root
        .join(Glossary::SETTLED_FOLDER)
        .join(format!("{key}.yaml"));
    files::write_atomically(
        glossary.settled_in(term).unwrap_or(&new_file),
        encoding::yaml(&settled),
    )
}

/// Whoever settles a term holds this until the answer is in the log too.
pub(crate) fn lock_terms(project: &Project) -> Result<File> {
    project.prepare_scratch()?;
    let lock = files::lock(&project.own_lock("terms"), Duration::from_secs(30))?;
    lock.ok_or_else(|| {
        Error::new(
            Code::RunBusy,
            "another kittyc is settling a term",
            "try again when it has ended",
        )
    })
}

pub struct Resolution {
    pub term: String,
    pub definition: String,
    /// The slugs of the missions that were waiting for it.
    pub missions: Vec<String>,
}

/// The file comes first. If a crash stops the events, `resume` finds the term settled and asks no more.
pub fn resolve_term(
    project: &Project,
    actor: &Actor,
    typed: &str,
    reply: &Reply,
) -> Result<Resolution> {
    let _turn = lock_terms(project)?;
    let lexicon = Lexicon::new(checked(project.compiler().glossary())?);
    let surface = Glossary::surface(QuestionId::term_in(typed).unwrap_or(typed));
    let term = lexicon.lookup(&surface).unwrap_or(&surface);
    let id = QuestionId::of_term(term);
    let mut waiting: Vec<Journal> = MissionFolder::all(project)
        .into_iter()
        .filter_map(|folder| Journal::open(project, &folder).ok())
        .filter(|journal| open_question(journal, &id).is_some())
        .collect();
    if waiting.is_empty() && lexicon.lookup(term).is_none() {
        check_new_term(&lexicon, term, &reply.answer)?;
    }
    // A number means a sense as the question listed it.
    let senses: Vec<String> = match waiting
        .first()
        .and_then(|journal| open_question(journal, &id))
    {
        Some(question) => question.options().into_iter().map(str::to_owned).collect(),
        None => lexicon
            .senses(term)
            .iter()
            .map(|sense| sense.definition.clone())
            .collect(),
    };
    let answer = Answer {
        actor: actor.clone(),
        value: chosen_sense(term, &senses, &reply.answer)?,
        note: reply.note.clone(),
        mode: AnswerMode::Async,
    };
    settle(project, term, &answer.value, actor)?;
    for journal in &mut waiting {
        journal.append(|journal, batch| {
            if let Some(question) = open_question(journal, &id) {
                for event in term_settled(&question, &answer) {
                    batch.event(actor, &event);
                }
            }
            Ok(())
        })?;
    }
    Ok(Resolution {
        term: term.to_owned(),
        definition: answer.value,
        missions: waiting
            .into_iter()
            .map(|journal| journal.folder.slug)
            .collect(),
    })
}

fn open_question(journal: &Journal, id: &QuestionId) -> Option<Question> {
    history::run_in(journal).ok()??.question(id).cloned()
}

/// A new term may be defined here, but a slip of the hand should not become one.
fn check_new_term(lexicon: &Lexicon, term: &str, answer: &str) -> Result<()> {
    let unknown = Diagnostic::new(
        Code::AnswerInvalid,
        format!("no glossary has the term `{term}`"),
    )
    .suggest(term, lexicon.entries.iter().map(String::as_str));
    let is_near_a_known_term = unknown.details.contains_key("suggestion");
    if is_near_a_known_term || term.is_empty() || Question::sense_number(answer).is_some() {
        return Err(unknown.help("give its definition").into());
    }
    Ok(())
}
