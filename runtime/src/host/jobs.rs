//! Does the jobs that the engine starts. Each reports one outcome.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kittyc_compiler::{Action, Code, StreamFormat};
use kittyc_engine::event::StepResult;
use kittyc_engine::{
    Actor, Answer, AnswerMode, Attempt, Failure, Job, LaneMove, MoveOccasion, Outcome, Output,
    PreparePurpose, Prompt, RetrospectiveRequest, TaskId, Trigger, Work,
};

use super::agents::AgentChoice;
use super::workbench::{AttemptNotes, Workbench};
use super::{failure, products, prompt};
use crate::exec::agent::{StreamReader, Transcript};
use crate::exec::signals::StopSignal;
use crate::exec::supervisor::{self, Child, Stopwatch};
use crate::notice::Remark;
use crate::store::attempt_files::{COMMAND_FILE, PROMPT_FILE};
use crate::threads::locked;
use crate::{
    Context, Error, Lane, MoveRequest, Notice, Result, encoding, files, gate, glossary,
    retrospective,
};

/// Does a job, and returns its report. Every decision that was asked for it goes with that, so none is lost.
pub fn perform(
    workbench: &Workbench,
    job: &Job,
    chosen_agent: Option<&str>,
    stop: StopSignal,
) -> Trigger {
    let mut context = workbench.context.recording();
    context.stop = stop;
    let worker = Worker {
        workbench,
        context,
        chosen_agent,
    };
    let outcome = worker.work(&job.task, &job.work);
    Trigger::Finished {
        task: job.task.clone(),
        outcome: outcome.map_err(Into::into),
        decisions: worker.context.decisions(),
    }
}

struct Worker<'w, 'a> {
    workbench: &'w Workbench<'a>,
    context: Context<'a>,
    /// The run's `--agent`.
    chosen_agent: Option<&'w str>,
}

impl Worker<'_, '_> {
    fn work(&self, task: &TaskId, work: &Work) -> Result<Outcome> {
        match work {
            Work::OfferInput(question) => {
                let answer = self
                    .context
                    .observer
                    .ask(&question.into())
                    .map(|reply| Answer {
                        actor: self.workbench.actor.clone(),
                        value: reply.answer,
                        note: None,
                        mode: AnswerMode::Interactive,
                    });
                Ok(Outcome::InputOffered(answer))
            }
            Work::CheckTerms {
                step,
                text,
                purpose,
            } => {
                let Action::Agent(brief) = &self.workbench.program.mission.steps[*step].action
                else {
                    return Ok(Outcome::TermsChecked(None));
                };
                let check =
                    self.workbench
                        .terms
                        .check(&self.context, &brief.glossary, text, *purpose)?;
                Ok(Outcome::TermsChecked(check))
            }
            Work::Move {
                attempt,
                moves,
                occasion,
            } => self.move_package(attempt, moves, occasion),
            Work::Prepare {
                attempt,
                prompt,
                purpose,
            } => self.prepare(attempt, prompt.as_ref(), *purpose),
            Work::Execute(attempt) => self.execute(attempt),
            Work::Verify { attempt, .. } => self.verify(attempt),
            Work::HoldRetrospective(request) => self.hold_retrospective(task, request),
            Work::SettleTerm { question, answer } => {
                let term = question.term().unwrap_or_default();
                glossary::settle(self.context.project, term, &answer.value, &answer.actor)?;
                Ok(Outcome::Done)
            }
            Work::StopRemains { attempt, .. } => {
                self.context.remark(Remark::StoppingRemains {
                    task,
                    attempt: *attempt,
                });
                supervisor::stop_orphan(
                    &self.context.site(),
                    &self.workbench.attempts.folder(task, *attempt),
                );
                Ok(Outcome::Done)
            }
        }
    }

    /// The attempt's folder is how a later kittyc knows that it ran in this checkout.
    fn prepare(
        &self,
        attempt: &Attempt,
        parts: Option<&Prompt>,
        purpose: PreparePurpose,
    ) -> Result<Outcome> {
        let folder = self.workbench.folder_of(attempt);
        // A step may have run `git clean -x`.
        self.context.project.prepare_scratch()?;
        match (&self.workbench.step(&attempt.task).action, parts) {
            (Action::Agent(brief), Some(parts)) => {
                let text = prompt::write(self.workbench, &self.context, attempt, brief, parts)?;
                files::write_scratch(&folder.join(PROMPT_FILE), text)?;
            }
            (Action::Shell { command }, _) => {
                files::write_scratch(&folder.join(COMMAND_FILE), command)?
            }
            _ => {}
        }
        if purpose == PreparePurpose::Start {
            let documents = self.workbench.folder.documents(self.context.project);
            let produces = &self.workbench.program.options.steps[attempt.task.step].produces;
            products::back_up(&documents, produces, &folder)?;
        }
        Ok(Outcome::Done)
    }

    fn execute(&self, attempt: &Attempt) -> Result<Outcome> {
        let step = self.workbench.step(&attempt.task);
        self.start_stopwatch(attempt);
        self.context.observer.notice(Notice::Started {
            id: attempt.task.id.as_str(),
            title: &step.title,
            attempt: attempt.number,
        });
        let folder = self.workbench.folder_of(attempt);
        let (transcript, failure) = match &step.action {
            Action::Shell { command } => self.run_command(attempt, &folder, command)?,
            _ => self.run_agent(attempt, &folder)?,
        };
        if let Some(notes) = locked(&self.workbench.attempt_notes).get_mut(&attempt.task.id) {
            notes.calls = transcript.calls.into_values().collect();
        }
        let output = Output {
            message: transcript.message,
            is_cut: transcript.is_cut,
            usage: transcript.usage,
            conversation_id: transcript.conversation_id,
        };
        Ok(Outcome::Executed { output, failure })
    }

    fn run_command(
        &self,
        attempt: &Attempt,
        folder: &Path,
        script: &str,
    ) -> Result<(Transcript, Option<Failure>)> {
        let child = self.child(attempt, supervisor::shell(script), folder, "step");
        let finished = supervisor::run(&self.context.site(), child)?;
        let transcript = StreamReader::new(StreamFormat::Text).finish(&finished.stdout);
        Ok((transcript, failure::of_command(&finished)))
    }

    fn run_agent(&self, attempt: &Attempt, folder: &Path) -> Result<(Transcript, Option<Failure>)> {
        let site = self.context.site();
        let task = attempt.task.id.as_str();
        let choice = AgentChoice::new(
            &self.context.settings,
            &self.workbench.program,
            self.chosen_agent,
        )?;
        let Some(invocation) = choice.invocation(attempt.task.step) else {
            let message = format!("no agent is there for the step `{task}`");
            return Err(Error::new(
                Code::AgentUnknown,
                message,
                "name one with `--agent`",
            ));
        };
        let prompt = folder.join(PROMPT_FILE);
        let mut child = self.child(attempt, invocation.command(&site, folder)?, folder, "step");
        child.input = Some(&prompt);
        let turn = invocation.run(&site, child)?;
        self.context
            .warn_of_all(invocation.refusal_warning(&site, task, &turn.transcript));
        let failure = turn
            .problem
            .map(|problem| failure::of_agent(problem, &turn.finished.exit, &turn.transcript));
        Ok((turn.transcript, failure))
    }

    fn verify(&self, attempt: &Attempt) -> Result<Outcome> {
        self.start_stopwatch(attempt);
        let script = self
            .workbench
            .step(&attempt.task)
            .verify
            .as_deref()
            .unwrap_or_default();
        let folder = self.workbench.folder_of(attempt);
        let child = self.child(attempt, supervisor::shell(script), &folder, "verify");
        let finished = supervisor::run(&self.context.site(), child)?;
        Ok(failure::of_verify(&finished).map_or(Outcome::Done, Outcome::Failed))
    }

    /// An attempt is timed from its first job that a person would call its work.
    fn start_stopwatch(&self, attempt: &Attempt) {
        let notes = AttemptNotes {
            stopwatch: Stopwatch::start(&self.context.site()),
            calls: vec![],
        };
        locked(&self.workbench.attempt_notes)
            .entry(attempt.task.id.clone())
            .or_insert(notes);
    }

    /// A command of the attempt, with its environment and its time limit.
    fn child<'c>(
        &self,
        attempt: &'c Attempt,
        mut command: Command,
        folder: &'c Path,
        name: &'c str,
    ) -> Child<'c> {
        let step = self.workbench.step(&attempt.task);
        let package = attempt.task.item().map_or("", |package| package.as_str());
        let feedback = prompt::feedback(self.workbench, attempt).unwrap_or_default();
        command
            .env(
                "KITTYC_MISSION_DIR",
                self.workbench.folder.documents(self.context.project),
            )
            .env("KITTYC_STEP", &step.id)
            .env("KITTYC_ATTEMPT", attempt.number.to_string())
            .env("KITTYC_WORK_PACKAGE", package)
            .env("KITTYC_FEEDBACK", feedback.replace('\0', ""))
            .envs(attempt.env.iter().cloned());
        Child {
            id: attempt.task.id.as_str(),
            command,
            input: None,
            folder,
            name,
            timeout: step.timeout_ms.map(Duration::from_millis),
        }
    }

    fn move_package(
        &self,
        attempt: &Attempt,
        moves: &[LaneMove],
        occasion: &MoveOccasion,
    ) -> Result<Outcome> {
        let Some(package) = attempt.task.item() else {
            return Ok(Outcome::Done);
        };
        let has_succeeded = matches!(occasion, MoveOccasion::Success(_));
        if has_succeeded {
            self.start_stopwatch(attempt);
        }
        let comments = match occasion {
            MoveOccasion::Failure { comments } => comments.as_deref().unwrap_or_default().trim(),
            MoveOccasion::Start | MoveOccasion::Success(_) => "",
        };
        let package_moves = self.workbench.moves();
        for lane_move in moves {
            let Some(to) = Lane::parse(lane_move.to.as_str()) else {
                continue;
            };
            let current_lane = package_moves.with_board(package.as_str(), |board| {
                Ok(board.lane_before_move(package.as_str()))
            })?;
            if current_lane == to {
                continue;
            }
            let reference = format!("step {}, attempt {}", attempt.task.id, attempt.number);
            let review = match comments {
                "" => reference.clone(),
                _ => encoding::excerpt(comments),
            };
            let request = MoveRequest {
                package: package.to_string(),
                to,
                actor: Some(attempt.agent.as_deref().unwrap_or("kittyc").to_owned()),
                force: lane_move.is_forced,
                reason: Some(reference),
                review: Some(review),
                done: has_succeeded.then_some(MoveRequest::ALL_SUBTASKS),
                skip_gate: self.workbench.options.skip_gate,
            };
            let moved = package_moves.make(&self.context, &request)?;
            if let Some(refusal) = moved.refusal {
                let reason = refusal.summary();
                let failure = failure::of_move(package, refusal, moved.gate, occasion);
                return Ok(Outcome::MoveRefused { reason, failure });
            }
        }
        Ok(Outcome::Done)
    }

    fn hold_retrospective(&self, task: &TaskId, request: &RetrospectiveRequest) -> Result<Outcome> {
        let workbench = self.workbench;
        let mut gate_timeouts = Vec::new();
        if request.skip_reason.is_none() {
            let is_automatic = request.requester == Actor::runtime();
            let owner = if is_automatic {
                self.context.project.user()
            } else {
                &request.requester.actor_id
            };
            gate_timeouts = gate::timeouts(&self.context, &workbench.folder, owner)?;
        }
        let subject = retrospective::Subject {
            folder: &workbench.folder,
            journal: &workbench.journal,
            mission_key: &workbench.program.mission.key,
            task,
            run_folder: &workbench.attempts.run_folder,
            scratch: workbench.attempts.folder(task, 1),
            gate_timeouts,
        };
        let held = retrospective::run_or_skip(&self.context, &subject, request)?;
        let failure = held.refusal.map(|because| {
            let mut cause = format!("does not let the mission end: {because}");
            if let Some(reason) = &request.skip_reason {
                cause += &format!(
                    "; `--skip-retrospective {}` is refused, so leave it out",
                    encoding::quoted(reason)
                );
            }
            Failure::new(StepResult::Failed, cause, String::new())
        });
        Ok(Outcome::RetrospectiveHeld {
            failure,
            error: held.error.map(Into::into),
        })
    }
}
