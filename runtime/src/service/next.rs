//! The `next` protocol, for agents that do the steps themselves: report one, and get the next.

use kittyc_compiler::Target;
use kittyc_engine::{Actor, Question, Report, ReportedResult, Stop, Trigger, stop_for_agent};

use super::answer::{AnswerRequest, answer_in};
use super::driver::{Caller, Driver};
use super::isolation::Isolate;
use super::resume::Resume;
use super::start::Start;
use super::view::{RunView, key_in_meta, view};
use crate::host::Options;
use crate::store::Journal;
use crate::threads::locked;
use crate::{MissionFolder, Result, history};

pub struct NextRequest {
    /// The agent that calls. An answer is then that agent's.
    pub agent: Option<String>,
    pub result: Option<ReportedResult>,
    /// The step that the result is for.
    pub step: Option<String>,
    pub attempt: Option<u32>,
    /// Take a step without reporting on one.
    pub claims: bool,
    pub answer: Option<String>,
    /// The question that the answer is for.
    pub question: Option<String>,
    /// The agent's last message, or a note on the answer.
    pub note: Option<String>,
    pub options: Options,
}

impl NextRequest {
    pub fn only_looks(&self) -> bool {
        self.result.is_none() && self.answer.is_none() && !self.claims
    }

    /// With no agent named, it is the report of `actor`.
    fn report(&self, actor: &Actor) -> Option<Report> {
        // Spec Kitty's agents send `--result success` with every answer, and mean no step by it.
        if self.answer.is_some() && self.step.is_none() {
            return None;
        }
        Some(Report {
            agent: self.agent.as_ref().unwrap_or(&actor.actor_id).clone(),
            task: self.step.clone(),
            attempt: self.attempt,
            result: self.result?,
            note: self.note.clone(),
        })
    }
}

pub struct NextResponse {
    /// An answer stays recorded even if the run then fails to go on.
    pub answered: Option<Question>,
    pub view: Result<RunView>,
}

pub fn next(caller: &Caller, folder: &MissionFolder, request: &NextRequest) -> NextResponse {
    let mut answered = None;
    let view = if request.only_looks() {
        view(caller.project, folder)
    } else {
        go_on(caller, folder, request, &mut answered)
    };
    NextResponse { answered, view }
}

fn go_on(
    caller: &Caller,
    folder: &MissionFolder,
    request: &NextRequest,
    answered: &mut Option<Question>,
) -> Result<RunView> {
    let driver = open(
        caller,
        folder,
        Options {
            hands_out: true,
            ..request.options.clone()
        },
    )?;
    if let Some(value) = &request.answer {
        let answerer = Caller {
            actor: caller.project.actor(request.agent.as_deref()),
            ..caller.clone()
        };
        let answer = AnswerRequest {
            question: request.question.clone(),
            value: value.clone(),
            note: request.note.clone(),
        };
        *answered = Some(answer_in(&mut locked(&driver.host), &answerer, answer)?);
    }
    if let Some(mut report) = request.report(&caller.actor) {
        let mut host = locked(&driver.host);
        report.note = report
            .note
            .map(|note| host.workbench.context.secrets.masked(&note));
        host.handle(Trigger::Report(report))?;
    }
    driver.go_on(request.agent.as_deref())
}

/// `next` never adopts an edit or gives a failed step its attempts again. Those are for a person's `resume`.
fn open<'a>(caller: &Caller<'a>, folder: &MissionFolder, options: Options) -> Result<Driver<'a>> {
    let resume = Resume {
        ignore_changes: true,
        keeps_failures: true,
        ..Resume::default()
    };
    if history::run_in(&Journal::open(caller.project, folder)?)?.is_some() {
        return Driver::resume_as(caller, folder, &resume, options, Isolate::AsConfigured);
    }
    let start = Start {
        target: Target::Key(key_in_meta(folder)?),
        slug: Some(folder.slug.clone()),
        resume,
    };
    Driver::start_as(caller, &start, options, Isolate::AsConfigured)
}

/// What `next` tells one agent.
pub struct NextAction<'v> {
    pub kind: NextKind,
    /// The stop that concerns the agent.
    pub stop: &'v Stop,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NextKind {
    /// The stop is a hand-out that the agent may do.
    Step,
    DecisionRequired,
    Terminal,
    /// The agent can do nothing now.
    Blocked,
}

impl RunView {
    pub fn next_action(&self, agent: Option<&str>) -> NextAction<'_> {
        let stop = stop_for_agent(&self.stops, agent);
        let kind = match stop {
            Stop::Completed => NextKind::Terminal,
            Stop::Question(_) => NextKind::DecisionRequired,
            Stop::HandedOut { issued, .. } => match (issued.agent_id.as_deref(), agent) {
                (Some(holder), Some(agent)) if holder != agent => NextKind::Blocked,
                _ => NextKind::Step,
            },
            _ => NextKind::Blocked,
        };
        NextAction { kind, stop }
    }
}
