//! Answers a run's question. That needs only the log's lock, so a live run can be answered from elsewhere.

use kittyc_engine::{Answer, AnswerMode, Question, Trigger};

use super::driver::{Caller, visiting_host};
use crate::host::Host;
use crate::store::Journal;
use crate::threads::locked;
use crate::{MissionFolder, Result, history};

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
    let mut host = visiting_host(caller, journal, run)?;
    let question = answer_in(&mut host, caller, request)?;
    let warnings = locked(&host.workbench.journal).take_write_warnings();
    host.workbench.context.warn_of_all(warnings);
    Ok(question)
}

pub(crate) fn answer_in(
    host: &mut Host,
    caller: &Caller,
    request: AnswerRequest,
) -> Result<Question> {
    // The answer is tied to the question that is open now, in case another takes its place in the meantime.
    let question = host
        .state()
        .run()
        .question_named(request.question.as_deref())?
        .clone();
    let answer = Answer {
        actor: caller.actor.clone(),
        value: request.value,
        note: request.note,
        mode: AnswerMode::Async,
    };
    host.handle(Trigger::Answer {
        question: Some(question.id.to_string()),
        answer,
    })?;
    Ok(question)
}
