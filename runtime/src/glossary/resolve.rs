//! Settles what a term means, for every run from now on.

use kittyc_compiler::{Code, Diagnostic, Glossary};
use serde_json::json;

use super::Lexicon;
use super::event::{DECISION_PREFIX, Resolved, SenseUpdated};
use crate::error::checked;
use crate::log::{Batch, Journal};
use crate::run::event::{Actor, Event, Question};
use crate::{Error, MissionFolder, Project, Reply, Result, clock, encoding, storage};

/// As it is listed, too: `1.`
fn number_in(answer: &str) -> Option<usize> {
    answer.trim().trim_end_matches(['.', ')']).parse().ok()
}

/// A number picks one of the senses. Other text is a sense of its own.
fn chosen_sense(term: &str, senses: &[String], answer: &str) -> Result<String> {
    let answer = answer.trim();
    let chosen = match number_in(answer) {
        Some(number) => senses.get(number.wrapping_sub(1)).cloned(),
        None => Some(answer.to_owned()).filter(|own| !own.is_empty()),
    };
    chosen.ok_or_else(|| {
        let unclear = Diagnostic::new(Code::AnswerInvalid, format!("say what `{term}` means"));
        let listed = (1..).zip(senses).fold(unclear, |unclear, (number, sense)| {
            unclear.note(format!("{number}. {sense}"))
        });
        listed
            .help(if senses.is_empty() {
                "give its definition"
            } else {
                "give a sense's number, or a definition of your own"
            })
            .into()
    })
}

fn settle(project: &Project, term: &str, definition: &str, actor: &Actor) -> Result<()> {
    let key = encoding::safe_name(term);
    let settled = json!({"term_key": key, "surface": term, "definition": definition, "resolved_by": actor.actor_id, "resolved_at": clock::timestamp()});
    let (glossary, new) = (
        checked(project.compiler().glossary())?,
        project
            .root
            .join(Glossary::SETTLED_FOLDER)
            .join(format!("{key}.yaml")),
    );
    storage::write_atomically(
        glossary.settled_in(term).unwrap_or(&new),
        encoding::yaml(&settled),
    )
}

/// The file comes first. If a crash stops the events, `resume` finds the term settled and asks no more.
pub(crate) fn record_resolution(
    project: &Project,
    batch: &mut Batch,
    question: &Question,
    reply: &Reply,
    actor: &Actor,
    mode: &str,
) -> Result<()> {
    let term = question.term().unwrap_or_default();
    let sense = chosen_sense(term, &question.options, &reply.answer)?;
    settle(project, term, &sense, actor)?;
    record_settled(
        batch,
        question,
        &Reply {
            answer: sense,
            note: reply.note.clone(),
        },
        actor,
        mode,
    );
    Ok(())
}

fn record_settled(
    batch: &mut Batch,
    question: &Question,
    reply: &Reply,
    actor: &Actor,
    mode: &str,
) {
    let (term, actor_id) = (
        question.term().unwrap_or_default().to_owned(),
        actor.actor_id.clone(),
    );
    let sense = reply.answer.clone();
    if !question.options.contains(&sense) {
        let reason = reply
            .note
            .clone()
            .unwrap_or_else(|| "none of the senses applied".to_owned());
        let updated = SenseUpdated {
            term_surface: term.clone(),
            before: question.options.clone(),
            after: sense.clone(),
            reason,
            actor_id: actor_id.clone(),
        };
        batch.event_by(actor, Event::GlossarySenseUpdated(updated));
    }
    let resolved = Resolved {
        conflict_id: question.decision_id.clone(),
        term_surface: term,
        selected_sense: sense,
        actor_id,
        resolution_mode: mode.to_owned(),
    };
    batch.event_by(actor, Event::GlossaryClarificationResolved(resolved));
}

/// Returns the term, its definition, and the missions that were waiting for it.
pub fn resolve(
    project: &Project,
    written: &str,
    reply: &Reply,
) -> Result<(String, String, Vec<String>)> {
    let lexicon = Lexicon::new(checked(project.compiler().glossary())?);
    let written = Glossary::surface(written.strip_prefix(DECISION_PREFIX).unwrap_or(written));
    let term = lexicon.lookup(&written).unwrap_or(&written);
    let id = format!("{DECISION_PREFIX}{term}");
    let asked = |journal: &Journal| journal.run().ok()??.questions.get(&id).cloned();
    let journals = MissionFolder::all(project)
        .into_iter()
        .filter_map(|folder| Journal::open(project, &folder).ok());
    let mut waiting: Vec<Journal> = journals
        .filter(|journal| asked(journal).is_some())
        .collect();
    let in_force = || {
        lexicon
            .senses(term)
            .iter()
            .map(|sense| sense.definition.clone())
            .collect()
    };
    let senses: Vec<String> = waiting
        .first()
        .and_then(asked)
        .map_or_else(in_force, |question| question.options);
    if waiting.is_empty() && lexicon.lookup(term).is_none() {
        // A new term may be defined here, but a slip of the hand should not become one.
        let unknown = Diagnostic::new(
            Code::AnswerInvalid,
            format!("no glossary has the term `{term}`"),
        );
        let unknown = unknown.suggest(term, lexicon.entries.iter().map(String::as_str));
        if unknown.help.is_some() || term.is_empty() || number_in(&reply.answer).is_some() {
            return Err(Error::from(unknown.help("give its definition")));
        }
    }
    let (reply, actor) = (
        Reply {
            answer: chosen_sense(term, &senses, &reply.answer)?,
            note: reply.note.clone(),
        },
        Actor::of(project, None),
    );
    settle(project, term, &reply.answer, &actor)?;
    for journal in &mut waiting {
        journal.append(|journal, batch| {
            asked(journal)
                .inspect(|question| record_settled(batch, question, &reply, &actor, "async"));
            Ok(())
        })?;
    }
    Ok((
        term.to_owned(),
        reply.answer,
        waiting
            .into_iter()
            .map(|journal| journal.folder.slug)
            .collect(),
    ))
}
