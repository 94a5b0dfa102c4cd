//! Answers to inputs and audits. They need only the log's lock, so a live run can be answered from elsewhere.

use kittyc_compiler::{Code, Diagnostic, Program, listed};

use super::driver::frozen_program;
use super::event::{Actor, ActorType, Answered, Event, Question};
use super::state::Run;
use crate::error::checked;
use crate::log::Journal;
use crate::{Context, Error, MissionFolder, Observer, Project, Reply, Result};

/// Returns the question that was answered.
pub fn answer(
    project: &Project,
    observer: &dyn Observer,
    folder: &MissionFolder,
    decision: Option<&str>,
    reply: &Reply,
    agent: Option<&str>,
) -> Result<Question> {
    let mut journal = Journal::open(project, folder)?;
    let program = frozen_program(project, journal.started()?)?;
    let context = Context {
        project,
        policy: program.policy.clone(),
        settings: checked(project.compiler().settings())?,
        observer,
    };
    record(&context, &mut journal, &program, decision, reply, &Actor::of(project, agent))
}

impl super::Driver<'_> {
    pub fn answer(&self, decision: Option<&str>, reply: &Reply, agent: Option<&str>) -> Result<Question> {
        let actor = Actor::of(self.context.project, agent);
        record(&self.context, &mut super::locked(&self.journal), &self.program, decision, reply, &actor)
    }
}

fn record(
    _context: &Context,
    journal: &mut Journal,
    program: &Program,
    decision: Option<&str>,
    reply: &Reply,
    actor: &Actor,
) -> Result<Question> {
    journal.append(|journal, batch| {
        let question = pending(journal.started()?, decision)?;
        let answer = accepted(program, question, reply, actor)?;
        let reply = Reply { answer, note: reply.note.clone().filter(|note| !note.trim().is_empty()) };
        batch.event_by(
            actor,
            Event::DecisionInputAnswered(Answered { decision_id: question.decision_id.clone(), reply }),
        );
        Ok(question.clone())
    })
}

fn invalid(message: String, help: impl Into<String>) -> Error {
    Error::new(Code::AnswerInvalid, message, help)
}

/// The prefix of a decision's id may be left out.
fn pending<'r>(run: &'r Run, decision: Option<&str>) -> Result<&'r Question> {
    let is_meant = |id: &str| {
        decision.is_none_or(|given| id == given || id.split_once(':').is_some_and(|(_, bare)| bare == given))
    };
    let open: Vec<&Question> = run.questions.values().filter(|_| run.ending.is_none()).collect();
    let waiting = format!(
        "waiting for an answer: {}",
        listed(open.iter().map(|question| &question.decision_id), "and")
    );
    match (&open.iter().filter(|question| is_meant(&question.decision_id)).collect::<Vec<_>>()[..], decision)
    {
        ([only], _) => Ok(only),
        ([], _) if open.is_empty() => Err(invalid(
            "no question is waiting for an answer".to_owned(),
            "`kittyc status` shows what the run waits for",
        )),
        ([], Some(decision)) => Err(invalid(format!("`{decision}` is not waiting for an answer"), waiting)),
        _ => Err(invalid("several questions are open, so name the one that you answer".to_owned(), waiting)),
    }
}

fn accepted(program: &Program, question: &Question, reply: &Reply, actor: &Actor) -> Result<String> {
    let (id, answer) = (&question.decision_id, reply.answer.trim());
    if !question.effects.is_empty() && actor.actor_type != ActorType::Human {
        let help = format!(
            "a person must give `kittyc answer {id} VALUE`, without `--agent` and not from inside a step"
        );
        return Err(invalid(format!("`{id}` is an audit, which an agent cannot answer"), help));
    }
    let wanted = match question.input_key.as_ref().and_then(|name| program.mission.input(name)) {
        Some(input) => input.accept(&reply.answer),
        None => question
            .options
            .iter()
            .find(|option| option.eq_ignore_ascii_case(answer))
            .cloned()
            .ok_or_else(|| listed(&question.options, "or")),
    };
    wanted.map_err(|wanted| {
        Diagnostic::new(Code::AnswerInvalid, format!("`{id}` takes {wanted}, not `{answer}`"))
            .help("answer again")
            .into()
    })
}
