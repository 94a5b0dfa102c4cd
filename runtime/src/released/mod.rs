//! What the first release exported and today's design has no use for, kept as thin views of the service.
//!
//! They are for other programs, and new code should not use them. Their words do not follow the command line's.

mod remarks;
mod standing;
mod why;

use kittyc_engine::{ReportedResult, Trigger};

pub use self::standing::{HandOut, Standing, Stop, look};
pub use self::why::{Why, why};
use crate::service::{AnswerRequest, Caller, Isolate, answer_question};
use crate::threads::locked;
use crate::{
    Driver, MissionFolder, Observer, Options, Project, Question, Reply, Result, Resume, Silent,
    Start,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Reported {
    Success,
    Failed,
    Blocked,
}

pub struct Report {
    pub agent: String,
    pub step: Option<String>,
    pub attempt: Option<u32>,
    pub result: Reported,
    /// The agent's last message.
    pub note: Option<String>,
}

fn whoever_gave_the_command<'a>(project: &'a Project, observer: &'a dyn Observer) -> Caller<'a> {
    Caller {
        project,
        observer,
        actor: project.actor(None),
    }
}

/// Returns the question that was answered.
pub fn answer(
    project: &Project,
    folder: &MissionFolder,
    decision: Option<&str>,
    reply: &Reply,
    agent: Option<&str>,
) -> Result<Question> {
    let caller = Caller {
        project,
        observer: &Silent,
        actor: project.actor(agent),
    };
    Ok((&answer_question(&caller, folder, answer_request(decision, reply))?).into())
}

fn answer_request(decision: Option<&str>, reply: &Reply) -> AnswerRequest {
    AnswerRequest {
        question: decision.map(str::to_owned),
        value: reply.answer.clone(),
        note: reply.note.clone(),
    }
}

impl<'a> Driver<'a> {
    pub fn start(
        project: &'a Project,
        observer: &'a dyn Observer,
        start: &Start,
        options: Options,
    ) -> Result<Driver<'a>> {
        Driver::start_as(
            &whoever_gave_the_command(project, observer),
            start,
            options,
            Isolate::AsConfigured,
        )
    }

    pub fn resume(
        project: &'a Project,
        observer: &'a dyn Observer,
        folder: &MissionFolder,
        resume: &Resume,
        options: Options,
    ) -> Result<Driver<'a>> {
        Driver::resume_as(
            &whoever_gave_the_command(project, observer),
            folder,
            resume,
            options,
            Isolate::AsConfigured,
        )
    }

    /// Goes on until the run ends or needs someone.
    pub fn drive(&self) -> Result<Standing> {
        self.drive_for(None)
    }

    /// The agent named is then given a step, if one is free.
    pub fn drive_for(&self, agent: Option<&str>) -> Result<Standing> {
        self.go_on(agent).map(Standing::of)
    }

    /// It goes through the log alone, so it works while another thread is in `drive`.
    pub fn answer(
        &self,
        decision: Option<&str>,
        reply: &Reply,
        agent: Option<&str>,
    ) -> Result<Question> {
        answer(self.project, self.folder(), decision, reply, agent)
    }

    pub fn report(&self, report: &Report) -> Result<()> {
        locked(&self.host).handle(Trigger::Report(kittyc_engine::Report {
            agent: report.agent.clone(),
            task: report.step.clone(),
            attempt: report.attempt,
            result: match report.result {
                Reported::Success => ReportedResult::Success,
                Reported::Failed => ReportedResult::Failed,
                Reported::Blocked => ReportedResult::Blocked,
            },
            note: report.note.clone(),
        }))
    }
}
