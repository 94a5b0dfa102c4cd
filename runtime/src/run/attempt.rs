//! One attempt at a step: its command, then `ensures` and `verify`, then the record of how it ended.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use kittyc_compiler::{Access, AgentSetup, StreamFormat};

use super::Driver;
use super::event::{Completed, Event, Fault, StepResult};
use super::failure::Failure;
use super::plan::Task;
use super::prompt::{FAILURE_FILE, PROMPT_FILE};
use super::verdict::reads_verdict;
use crate::exec::agent::{Invocation, StreamReader, Transcript};
use crate::exec::supervisor::{self, Job, Stopwatch};
use crate::parallel::locked;
use crate::retrospective::{TRACE_FILE, Trace};
use crate::{Notice, Result, StepEnd, storage};

pub struct Attempt {
    pub task: Task,
    pub number: u32,
    pub agent: Option<String>,
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
    watch: Stopwatch,
}

pub struct Launch {
    pub attempt: Attempt,
    pub work: Work,
}

pub enum Work {
    Command(String),
    Agent {
        agent: AgentSetup,
        access: Option<Access>,
        model: Option<String>,
    },
}

impl Attempt {
    pub fn new(driver: &Driver, task: Task, number: u32) -> Attempt {
        let (folder, watch) = (
            driver.attempt_folder(&task.id, number),
            Stopwatch::start(&driver.context),
        );
        Attempt {
            task,
            number,
            agent: None,
            folder,
            env: vec![],
            watch,
        }
    }
}

impl Driver<'_> {
    pub(super) fn environment(
        &self,
        attempt: &Attempt,
        events: &mut Vec<Event>,
    ) -> Result<Vec<(String, String)>> {
        let (task, step) = (&attempt.task, self.step(&attempt.task));
        let own = [
            (
                "KITTYC_MISSION_DIR",
                self.folder
                    .documents(self.context.project)
                    .to_string_lossy()
                    .into_owned(),
            ),
            ("KITTYC_STEP", step.id.clone()),
            ("KITTYC_ATTEMPT", attempt.number.to_string()),
            ("KITTYC_WORK_PACKAGE", task.item.clone().unwrap_or_default()),
            (
                "KITTYC_FEEDBACK",
                self.feedback(task)?.unwrap_or_default().replace('\0', ""),
            ),
        ];
        let given = step
            .env
            .iter()
            .map(|(name, value)| Ok((name.clone(), self.render(task, value, events)?)));
        own.into_iter()
            .map(|(name, value)| Ok((name.to_owned(), value)))
            .chain(given)
            .collect()
    }

    fn job<'j>(&self, attempt: &'j Attempt, mut command: Command, name: &'j str) -> Job<'j> {
        command.envs(attempt.env.iter().cloned());
        Job {
            id: &attempt.task.id,
            command,
            input: None,
            folder: &attempt.folder,
            name,
            timeout: self
                .step(&attempt.task)
                .timeout_ms
                .map(Duration::from_millis),
        }
    }

    pub(super) fn perform(&self, Launch { attempt, work }: Launch) -> Result<()> {
        self.context.observer.notice(Notice::Started {
            id: &attempt.task.id,
            title: &self.step(&attempt.task).title,
            attempt: attempt.number,
        });
        match work {
            Work::Command(script) => {
                let job = self.job(&attempt, supervisor::shell(&script), "step");
                let finished = supervisor::run(&self.context, job)?;
                let transcript = StreamReader::new(StreamFormat::Text).finish(&finished.stdout);
                self.conclude(&attempt, Failure::of_command(&finished), &transcript)
            }
            Work::Agent {
                agent,
                access,
                model,
            } => self.run_agent(
                &attempt,
                &Invocation {
                    agent: &agent,
                    access,
                    model: model.as_deref(),
                },
            ),
        }
    }

    fn run_agent(&self, attempt: &Attempt, invocation: &Invocation) -> Result<()> {
        let task = &attempt.task;
        let prompt = attempt.folder.join(PROMPT_FILE);
        let command = invocation.command(self.context.project, &attempt.folder)?;
        let job = Job {
            input: Some(&prompt),
            ..self.job(attempt, command, "step")
        };
        let turn = invocation.run(&self.context, job)?;
        if let Some(warning) =
            invocation.refusal_warning(self.context.project, &task.id, &turn.transcript)
        {
            self.context.warn(&warning);
        }
        let failure = turn
            .problem
            .map(|problem| Failure::of_agent(problem, &turn.finished.exit));
        self.conclude(attempt, failure, &turn.transcript)
    }

    /// Runs the checks if the work itself went well, and records the end.
    pub(super) fn conclude(
        &self,
        attempt: &Attempt,
        failure: Option<Failure>,
        said: &Transcript,
    ) -> Result<()> {
        let failure = match failure {
            None => self.check(attempt, said)?,
            failure => failure,
        };
        let has_succeeded = failure.is_none();
        self.end(attempt, failure, said)?;
        if has_succeeded {
            self.warn_of_missing_products(&attempt.task)?;
            self.warn_of_missing_verdict(&attempt.task, &said.message)?;
        }
        Ok(())
    }

    /// The first check that does not pass.
    fn check(&self, attempt: &Attempt, said: &Transcript) -> Result<Option<Failure>> {
        let task = &attempt.task;
        let step = self.step(task);
        if said.is_cut && step.is_output_read() {
            let cause =
                "printed more than the limit of 1 MiB that an expression can read".to_owned();
            return Ok(Some(Failure::new(
                StepResult::OutputTooLarge,
                cause,
                String::new(),
            )));
        }
        for ensures in &step.ensures {
            let mut events = Vec::new();
            let held = self.evaluate(task, ensures, &said.message, &mut events);
            self.record(events)?;
            match held {
                Ok(held) if held == true => {}
                Ok(_) => {
                    let cause = format!("does not meet `ensures: {}`", ensures.text);
                    let mut failure =
                        Failure::new(StepResult::CheckFailed, cause, said.message.clone());
                    if reads_verdict(ensures) {
                        self.explain_verdict(task, &said.message, &mut failure)?;
                    }
                    return Ok(Some(failure));
                }
                Err(error) => return Ok(Some(Failure::of(StepResult::CheckFailed, &error))),
            }
        }
        if let Some(verify) = &step.verify {
            let finished = supervisor::run(
                &self.context,
                self.job(attempt, supervisor::shell(verify), "verify"),
            )?;
            if let Some(failure) = Failure::of_verify(&finished) {
                return Ok(Some(failure));
            }
        }
        self.reach_goal_lane(attempt)
    }

    pub(super) fn end(
        &self,
        attempt: &Attempt,
        failure: Option<Failure>,
        transcript: &Transcript,
    ) -> Result<()> {
        let message = transcript.message.as_str();
        const FEEDBACK_BYTES: usize = 16 << 10;
        let failure = failure.as_ref();
        let fault = failure.and_then(|failure| failure.fault);
        let said = failure.map_or(message, |failure| &failure.details);
        let said = &said[said.ceil_char_boundary(said.len().saturating_sub(FEEDBACK_BYTES))..];
        if failure.is_some() {
            storage::write_scratch(&attempt.folder.join(FAILURE_FILE), said)?;
        }
        let result = failure.map_or(StepResult::Success, |failure| failure.result);
        let completed = Event::NextStepAutoCompleted(Completed {
            step_id: attempt.task.id.clone(),
            attempt: attempt.number,
            agent_id: attempt.agent.clone(),
            result,
            cause: failure.map(|failure| failure.cause.clone()),
            output: (failure.is_none() && self.step(&attempt.task).keeps_output)
                .then(|| message.to_owned()),
            fault,
            advice: failure.and_then(|failure| failure.advice.clone()),
            usage: transcript.usage,
            conversation_id: transcript.conversation_id.clone(),
        });
        let event_id = locked(&self.journal)
            .append(|journal, batch| journal.started().map(|_| batch.event(completed)))?;
        let trace = Trace {
            mission: self.folder.slug.clone(),
            step: self.step(&attempt.task).id.clone(),
            event_id,
            result,
            cause: failure
                .map(|failure| failure.cause.clone())
                .unwrap_or_default(),
            error: failure.map(|_| said.to_owned()).unwrap_or_default(),
            calls: transcript.calls.values().collect(),
        };
        storage::write_scratch_json(&attempt.folder.join(TRACE_FILE), &trace)?;
        let end = match failure {
            None => StepEnd::Done,
            Some(failure) if failure.is_interruption() => StepEnd::Interrupted,
            Some(failure) => StepEnd::Failed(&failure.cause),
        };
        let (id, elapsed) = (&attempt.task.id, attempt.watch.elapsed());
        self.context.observer.notice(Notice::Ended {
            id,
            elapsed,
            end,
            last_output: said,
            folder: &attempt.folder,
        });
        let stays_in_lane = match fault {
            None => false,
            Some(Fault::Setup) => true,
            // A reviewer that broke off has not judged the package, and is tried again.
            Some(Fault::Agent) => self.step(&attempt.task).rework.is_some(),
        };
        if matches!(end, StepEnd::Failed(_)) && !stays_in_lane {
            self.fall_back_lane(attempt, said)
        } else {
            Ok(())
        }
    }
}
