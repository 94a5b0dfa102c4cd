//! The protocol for agents that do steps themselves: who holds a step, and what they report.

use kittyc_compiler::{Code, limits, listed};

use super::Driver;
use super::attempt::Attempt;
use super::event::{Event, Issued, StepResult};
use super::failure::Failure;
use super::plan::Planner;
use crate::exec::agent::Transcript;
use crate::{Error, Result};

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

fn not_held(message: String, help: impl Into<String>) -> Error {
    Error::new(Code::StepNotHeld, message, help)
}

impl Driver<'_> {
    fn handed_out(&self) -> Result<Vec<Issued>> {
        self.with_run(|run| {
            run.active
                .values()
                .filter(|issued| issued.handed_out && run.ending.is_none())
                .cloned()
                .collect()
        })
    }

    /// The hand-out that a report is about. With nothing out there is none, and the report means "go on".
    fn reported_on(&self, report: &Report) -> Result<Option<Issued>> {
        let out = self.handed_out()?;
        let ids = listed(out.iter().map(|issued| &issued.step_id), "and");
        let look = "`kittyc next` shows what is out";
        let issued = match (&report.step, out.as_slice()) {
            (None, []) => return Ok(None),
            (None, [only]) => only,
            (None, _) => {
                return Err(not_held(
                    format!("several steps are out: {ids}"),
                    "name yours with `--step`, or take one with `--claim`",
                ));
            }
            (Some(step), _) => {
                let named = out.iter().find(|issued| issued.step_id == *step);
                named.ok_or_else(|| {
                    not_held(
                        format!("`{step}` is not handed out, so this report is stale"),
                        look,
                    )
                })?
            }
        };
        match &issued.agent_id {
            Some(holder) if *holder != report.agent => Err(not_held(
                format!(
                    "`{}` was handed to `{holder}`, not to `{}`",
                    issued.step_id, report.agent
                ),
                "`--claim` asks for a step of your own",
            )),
            _ if report
                .attempt
                .is_some_and(|attempt| attempt != issued.attempt) =>
            {
                Err(not_held(
                    format!(
                        "`{}` is now at attempt {}, so this report is stale",
                        issued.step_id, issued.attempt
                    ),
                    look,
                ))
            }
            _ => Ok(Some(issued.clone())),
        }
    }

    pub fn report(&self, report: &Report) -> Result<()> {
        let Some(issued) = self.reported_on(report)? else {
            return Ok(());
        };
        let task = self.with_run(|run| {
            Planner::new(&self.program.mission, run)
                .task(&issued.step_id)
                .cloned()
        })?;
        let Some(task) = task else { return Ok(()) };
        let mut attempt = Attempt::new(self, task, issued.attempt);
        attempt.agent = Some(report.agent.clone());
        attempt.env = self.environment(&attempt, &mut vec![])?;
        let message = report.note.clone().unwrap_or_default();
        let failed = |word| {
            let cause = format!("was reported as {word} by {}", report.agent);
            Failure::new(StepResult::Failed, cause, message.clone())
        };
        let failure = match report.result {
            Reported::Success => None,
            Reported::Failed => Some(failed("failed")),
            Reported::Blocked => Some(failed("blocked")),
        };
        let is_cut = message.len() > limits::STEP_OUTPUT_BYTES;
        self.conclude(&attempt, failure, &Transcript::of_message(message, is_cut))
    }

    /// Gives the agent the first step that nobody holds, unless it holds one already.
    pub(super) fn claim(&self, agent: &str) -> Result<()> {
        let out = self.handed_out()?;
        let holds_one = out
            .iter()
            .any(|issued| issued.agent_id.as_deref() == Some(agent));
        let free = out
            .into_iter()
            .find(|issued| issued.agent_id.is_none() && !holds_one);
        self.record(free.map(|issued| Event::NextStepClaimed {
            step_id: issued.step_id,
            agent_id: agent.to_owned(),
        }))
    }
}
