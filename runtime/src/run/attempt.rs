//! One attempt at a step: its command, then `ensures` and `verify`, then the record of how it ended.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use kittyc_compiler::{Action, Code, Stream};

use super::Driver;
use super::event::{Completed, Event, StepResult};
use super::plan::Task;
use super::prompt::{FAILURE_FILE, PROMPT_FILE};
use crate::agent::Transcript;
use crate::parallel::locked;
use crate::retrospective::{TRACE_FILE, Trace};
use crate::supervisor::{self, Exit, Finished, Job, Stopwatch};
use crate::{Error, Notice, Result, StepEnd, storage};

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
    pub command: Command,
    pub stream: Stream,
}

pub struct Failure {
    pub result: StepResult,
    /// For the log: it follows "the step", and holds nothing that the step printed.
    pub cause: String,
    /// For the next attempt and the person watching.
    pub details: String,
}

impl Failure {
    pub fn of(result: StepResult, error: &Error) -> Failure {
        let result = if error.is(Code::Interrupted) {
            StepResult::Interrupted
        } else {
            result
        };
        Failure {
            result,
            cause: format!("was stopped: {}", error.summary()),
            details: String::new(),
        }
    }

    fn of_command(
        finished: &Finished,
        otherwise: StepResult,
        subject: &str,
    ) -> Result<(), Failure> {
        let Some(failure) = finished.failure() else {
            return Ok(());
        };
        let result = match finished.exit {
            Exit::Interrupted => StepResult::Interrupted,
            Exit::TimedOut => StepResult::TimedOut,
            // A shell reports its child's signal as 128 and its number.
            Exit::Signal(_) | Exit::Code(129..=192) | Exit::WantedTerminal
                if otherwise == StepResult::Failed =>
            {
                StepResult::Killed
            }
            _ => otherwise,
        };
        Err(Failure {
            result,
            cause: format!("{subject}{failure}"),
            details: finished.last_output(),
        })
    }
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

    fn run_command(
        &self,
        attempt: &Attempt,
        mut command: Command,
        name: &str,
        input: Option<PathBuf>,
    ) -> Result<Finished> {
        command.envs(attempt.env.iter().cloned());
        let timeout = self
            .step(&attempt.task)
            .timeout_ms
            .map(Duration::from_millis);
        supervisor::run(
            &self.context,
            Job {
                id: &attempt.task.id,
                command,
                input: input.as_deref(),
                folder: &attempt.folder,
                name,
                timeout,
            },
        )
    }

    pub(super) fn perform(
        &self,
        Launch {
            attempt,
            command,
            stream,
        }: Launch,
    ) -> Result<()> {
        let step = self.step(&attempt.task);
        self.context.observer.notice(Notice::Started {
            id: &attempt.task.id,
            title: &step.title,
            attempt: attempt.number,
        });
        let prompt =
            matches!(step.action, Action::Agent(_)).then(|| attempt.folder.join(PROMPT_FILE));
        let finished = self.run_command(&attempt, command, "step", prompt)?;
        let transcript = Transcript::read(&finished.stdout, stream);
        let mut ran = Failure::of_command(&finished, StepResult::Failed, "");
        if stream != Stream::Text {
            let said = [
                transcript.error.clone().unwrap_or_default(),
                supervisor::last_lines(&[&finished.stderr]),
            ];
            let details = said.join("\n").trim().to_owned();
            ran = match ran {
                Err(failure) => Err(Failure { details, ..failure }),
                Ok(()) if transcript.error.is_some() => Err(Failure {
                    result: StepResult::Failed,
                    cause: "had its agent report a failure".to_owned(),
                    details,
                }),
                Ok(()) => Ok(()),
            };
        }
        self.conclude(&attempt, ran, &transcript)
    }

    /// Runs the checks if the work itself went well, and records the end.
    pub(super) fn conclude(
        &self,
        attempt: &Attempt,
        ran: Result<(), Failure>,
        said: &Transcript,
    ) -> Result<()> {
        let outcome = match ran {
            Ok(()) => self.check(attempt, said)?,
            failed => failed,
        };
        self.end(attempt, outcome, said)
    }

    fn check(&self, attempt: &Attempt, said: &Transcript) -> Result<Result<(), Failure>> {
        let (task, step) = (&attempt.task, self.step(&attempt.task));
        let failed = |result, cause, details: &str| {
            Ok(Err(Failure {
                result,
                cause,
                details: details.to_owned(),
            }))
        };
        if said.is_cut && step.is_output_read() {
            return failed(
                StepResult::OutputTooLarge,
                "printed more than the limit of 1 MiB that an expression can read".to_owned(),
                "",
            );
        }
        for ensures in &step.ensures {
            let mut events = Vec::new();
            let held = self.evaluate(task, ensures, &said.message, &mut events);
            self.record(events)?;
            match held {
                Ok(held) if held == true => {}
                Ok(_) => {
                    return failed(
                        StepResult::CheckFailed,
                        format!("does not meet `ensures: {}`", ensures.text),
                        &said.message,
                    );
                }
                Err(error) => return Ok(Err(Failure::of(StepResult::CheckFailed, &error))),
            }
        }
        if let Some(verify) = &step.verify {
            let finished = self.run_command(attempt, supervisor::shell(verify), "verify", None)?;
            if let Err(failure) = Failure::of_command(
                &finished,
                StepResult::CheckFailed,
                "failed `verify`, which ",
            ) {
                return Ok(Err(failure));
            }
        }
        Ok(self.reach_goal_lane(attempt)?.map_or(Ok(()), |refusal| {
            Err(Failure::of(StepResult::CheckFailed, &refusal))
        }))
    }

    pub(super) fn end(
        &self,
        attempt: &Attempt,
        outcome: Result<(), Failure>,
        transcript: &Transcript,
    ) -> Result<()> {
        let message = transcript.message.as_str();
        const FEEDBACK_BYTES: usize = 16 << 10;
        let failure = outcome.as_ref().err();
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
            calls: transcript.calls.values().cloned().collect(),
        };
        storage::write_scratch(
            &attempt.folder.join(TRACE_FILE),
            serde_json::json!(trace).to_string(),
        )?;
        let end = match failure {
            None => StepEnd::Done,
            Some(_) if result == StepResult::Interrupted => StepEnd::Interrupted,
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
        if matches!(end, StepEnd::Failed(_)) {
            self.fall_back_lane(attempt, said)
        } else {
            Ok(())
        }
    }
}
