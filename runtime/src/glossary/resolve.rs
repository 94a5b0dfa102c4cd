//! Settles what a term means, for every run from now on or for one mission.

use std::fs::File;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, Glossary};
use kittyc_engine::{
    Actor, Answer, AnswerMode, Question, QuestionId, QuestionKind, SenseReach, TermQuestion,
    chosen_sense, term_settled,
};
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
    pub reach: SenseReach,
    /// The slugs of the missions that were waiting for it, or of the one that it holds for.
    pub missions: Vec<String>,
}

pub struct TermAnswer<'a> {
    pub actor: &'a Actor,
    /// As it was typed.
    pub term: &'a str,
    pub reply: &'a Reply,
    /// The one mission that the answer holds for. With none, it holds for every run from now on.
    pub only_for: Option<&'a MissionFolder>,
}

/// The file comes first. If a crash stops the events, `resume` finds the term settled and asks no more.
pub fn resolve_term(project: &Project, given: &TermAnswer) -> Result<Resolution> {
    let _turn = lock_terms(project)?;
    let lexicon = Lexicon::new(checked(project.compiler().glossary())?);
    let surface = Glossary::surface(QuestionId::term_in(given.term).unwrap_or(given.term));
    let term = lexicon.lookup(&surface).unwrap_or(&surface);
    let (typed_reach, typed) = SenseReach::split(&given.reply.answer);
    let (reach, mut journals) = match given.only_for {
        Some(folder) => (SenseReach::Mission, vec![journal_of_run(project, folder)?]),
        None => (typed_reach, journals_waiting_for(project, term)),
    };
    if reach == SenseReach::Mission && journals.len() != 1 {
        return Err(Error::new(
            Code::AnswerInvalid,
            format!("say for which mission `{term}` has this meaning"),
            "add `--mission SLUG`",
        ));
    }
    // A number means a sense as the question listed it.
    let asked = match journals
        .first()
        .and_then(|journal| open_question(journal, term))
    {
        Some(asked) => asked,
        None => unasked_question(&lexicon, term, typed)?,
    };
    let answer = Answer {
        actor: given.actor.clone(),
        value: chosen_sense(&asked, typed, AnswerMode::Async)?,
        note: given.reply.note.clone(),
        mode: AnswerMode::Async,
    };
    if reach == SenseReach::Project {
        settle(project, term, &answer.value, given.actor)?;
    }
    for journal in &mut journals {
        journal.append(|journal, batch| {
            let open = open_question(journal, term);
            // A mission keeps a sense of its own in its log, whether it has asked for one or not.
            if open.is_some() || reach == SenseReach::Mission {
                for event in term_settled(open.as_ref().unwrap_or(&asked), &answer, reach) {
                    batch.event(given.actor, &event);
                }
            }
            Ok(())
        })?;
    }
    let slugs = journals.into_iter().map(|journal| journal.folder.slug);
    Ok(Resolution {
        term: term.to_owned(),
        definition: answer.value,
        reach,
        missions: slugs.collect(),
    })
}

fn journal_of_run<'p>(project: &'p Project, folder: &MissionFolder) -> Result<Journal<'p>> {
    let journal = Journal::open(project, folder)?;
    if history::started_run(&journal)?.ending.is_some() {
        return Err(Error::new(
            Code::AnswerInvalid,
            format!(
                "the run of `{}` has ended, so it has no use for a term",
                folder.slug
            ),
            "leave `--mission` out to settle the term for every run",
        ));
    }
    Ok(journal)
}

fn journals_waiting_for<'p>(project: &'p Project, term: &str) -> Vec<Journal<'p>> {
    MissionFolder::all(project)
        .into_iter()
        .filter_map(|folder| Journal::open(project, &folder).ok())
        .filter(|journal| open_question(journal, term).is_some())
        .collect()
}

fn open_question(journal: &Journal, term: &str) -> Option<TermQuestion> {
    let run = history::run_in(journal).ok()??;
    match &run.question(&QuestionId::of_term(term))?.kind {
        QuestionKind::Term(asked) => Some(asked.clone()),
        _ => None,
    }
}

/// What a run would ask about the term.
fn unasked_question(lexicon: &Lexicon, term: &str, answer: &str) -> Result<TermQuestion> {
    if lexicon.lookup(term).is_none() {
        check_new_term(lexicon, term, answer)?;
    }
    let senses = lexicon.senses(term).iter();
    Ok(TermQuestion {
        term: term.to_owned(),
        senses: senses.map(|sense| sense.definition.clone()).collect(),
        ..TermQuestion::default()
    })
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
