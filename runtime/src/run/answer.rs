//! Answers to inputs and audits. They need only the log's lock, so a live run can be answered from elsewhere.

use kittyc_compiler::{Code, Diagnostic, Program, listed};

use super::Driver;
use super::driver::frozen_program;
use super::event::{Actor, ActorType, Answered, Event, Question};
use super::state::Run;
use crate::log::Journal;
use crate::parallel::locked;
use crate::{Error, MissionFolder, Project, Reply, Result, glossary};

struct Answering<'a> {
    project: &'a Project,
    program: &'a Program,
    agent: Option<&'a str>,
    /// `interactive` or `async`.
    manner: &'a str,
}

/// Returns the question that was answered.
pub fn answer(
    project: &Project,
    folder: &MissionFolder,
    decision: Option<&str>,
    reply: &Reply,
    agent: Option<&str>,
) -> Result<Question> {
    let mut journal = Journal::open(project, folder)?;
    let program = &frozen_program(project, journal.started()?)?;
    Answering {
        project,
        program,
        agent,
        manner: "async",
    }
    .record(&mut journal, decision, reply)
}

impl Driver<'_> {
    pub fn answer(
        &self,
        decision: Option<&str>,
        reply: &Reply,
        agent: Option<&str>,
    ) -> Result<Question> {
        self.answer_as(decision, reply, agent, "async")
    }

    pub(super) fn answer_as(
        &self,
        decision: Option<&str>,
        reply: &Reply,
        agent: Option<&str>,
        manner: &str,
    ) -> Result<Question> {
        Answering {
            project: self.context.project,
            program: &self.program,
            agent,
            manner,
        }
        .record(&mut locked(&self.journal), decision, reply)
    }
}

impl Answering<'_> {
    fn record(
        &self,
        journal: &mut Journal,
        decision: Option<&str>,
        reply: &Reply,
    ) -> Result<Question> {
        let actor = &Actor::of(self.project, self.agent);
        let reply = &Reply {
            answer: reply.answer.clone(),
            note: reply.note.clone().filter(|note| !note.trim().is_empty()),
        };
        journal.append(|journal, batch| {
            let question = pending(journal.started()?, decision)?;
            if question.term().is_some() {
                glossary::record_resolution(
                    self.project,
                    batch,
                    question,
                    reply,
                    actor,
                    self.manner,
                )?;
            } else {
                let reply = Reply {
                    answer: accepted(self.program, question, reply, actor)?,
                    note: reply.note.clone(),
                };
                batch.event_by(
                    actor,
                    Event::DecisionInputAnswered(Answered {
                        decision_id: question.decision_id.clone(),
                        reply,
                    }),
                );
            }
            Ok(question.clone())
        })
    }
}

fn invalid(message: String, help: impl Into<String>) -> Error {
    Error::new(Code::AnswerInvalid, message, help)
}

/// The prefix of a decision's id may be left out.
fn pending<'r>(run: &'r Run, decision: Option<&str>) -> Result<&'r Question> {
    let is_meant = |id: &str| {
        decision.is_none_or(|given| {
            id == given || id.split_once(':').is_some_and(|(_, bare)| bare == given)
        })
    };
    let open: Vec<&Question> = run
        .questions
        .values()
        .filter(|_| run.ending.is_none())
        .collect();
    let waiting = format!(
        "waiting for an answer: {}",
        listed(open.iter().map(|question| &question.decision_id), "and")
    );
    match (
        &open
            .iter()
            .filter(|question| is_meant(&question.decision_id))
            .collect::<Vec<_>>()[..],
        decision,
    ) {
        ([only], _) => Ok(only),
        ([], _) if open.is_empty() => Err(invalid(
            "no question is waiting for an answer".to_owned(),
            "`kittyc status` shows what the run waits for",
        )),
        ([], Some(decision)) => Err(invalid(
            format!("`{decision}` is not waiting for an answer"),
            waiting,
        )),
        _ => Err(invalid(
            "several questions are open, so name the one that you answer".to_owned(),
            waiting,
        )),
    }
}

fn accepted(
    program: &Program,
    question: &Question,
    reply: &Reply,
    actor: &Actor,
) -> Result<String> {
    let (id, answer) = (&question.decision_id, reply.answer.trim());
    if !question.effects.is_empty() && actor.actor_type != ActorType::Human {
        let help = format!(
            "a person must give `kittyc answer {id} VALUE`, without `--agent` and not from inside a step"
        );
        return Err(invalid(
            format!("`{id}` is an audit, which an agent cannot answer"),
            help,
        ));
    }
    if question.effects.is_empty()
        && reply.note.is_none()
        && question
            .wants_note
            .iter()
            .any(|word| word.eq_ignore_ascii_case(answer))
    {
        return Err(invalid(
            format!("`{answer}` needs a reason"),
            "add `--note TEXT`",
        ));
    }
    let wanted = match question
        .input_key
        .as_ref()
        .and_then(|name| program.mission.input(name))
    {
        Some(input) => input.accept(&reply.answer),
        None => question
            .options
            .iter()
            .find(|option| option.eq_ignore_ascii_case(answer))
            .cloned()
            .ok_or_else(|| listed(&question.options, "or")),
    };
    wanted.map_err(|wanted| {
        Diagnostic::new(
            Code::AnswerInvalid,
            format!("`{id}` takes {wanted}, not `{answer}`"),
        )
        .help("answer again")
        .into()
    })
}
