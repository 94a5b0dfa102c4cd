//! Answers a run's question. That needs only the log's lock, so a live run can be answered from elsewhere.

use kittyc_engine::{Answer, AnswerMode, Question, Trigger};

use super::driver::{Caller, host_without_driver_lock};
use crate::host::Host;
use crate::store::Journal;
use crate::threads::locked;
use crate::{MissionFolder, Result, glossary, history};

pub struct AnswerRequest {
    /// The question's id. It may be left out if only one is open.
    pub question: Option<String>,
    pub value: String,
    pub note: Option<String>,
}

/// Returns the question that was answered.
pub fn answer_question(
    caller: &Caller,
    folder: &MissionFolder,
    request: AnswerRequest,
) -> Result<Question> {
    let journal = Journal::open(caller.project, folder)?;
    let run = history::started_run(&journal)?;
    let mut host = host_without_driver_lock(caller, journal, run)?;
    let question = answer_in(&mut host, caller, request)?;
    // A rejection can end the run, and then no later command tells of that.
    if host.state().run().ending.is_some() {
        host.notify_of_stop();
    }
    let warnings = locked(&host.workbench.journal).take_write_warnings();
    host.workbench.context.warn_of_all(warnings);
    Ok(question)
}

pub(crate) fn answer_in(
    host: &mut Host,
    caller: &Caller,
    request: AnswerRequest,
) -> Result<Question> {
    let question = host
        .state()
        .run()
        .question_named(request.question.as_deref())?
        .clone();
    // A term's file is written outside the log's lock, so two answers to one term must take turns.
    let _turn = match question.term() {
        Some(_) => Some(glossary::lock_terms(caller.project)?),
        None => None,
    };
    let answer = Answer {
        actor: caller.actor.clone(),
        value: request.value,
        note: request
            .note
            .map(|note| host.workbench.context.secrets.masked(&note)),
        mode: AnswerMode::Async,
    };
    host.handle(Trigger::Answer {
        question: Some(question.id.to_string()),
        answer,
    })?;
    Ok(question)
}
