//! Does the jobs that the engine starts. Each reports one outcome.

use kittyc_compiler::Action;
use kittyc_engine::event::{StepResult, Usage};
use kittyc_engine::{
    Actor, Answer, AnswerMode, Attempt, Failure, Job, LaneMove, MoveOccasion, Outcome,
    PreparePurpose, Prompt, RetrospectiveRequest, TaskId, Trigger, Work,
};

use super::commands::Worker;
use super::workbench::Workbench;
use super::{failure, products, prompt};
use crate::exec::signals::StopSignal;
use crate::exec::supervisor;
use crate::moves::Moves;
use crate::notice::Remark;
use crate::store::attempt_files::{COMMAND_FILE, PROMPT_FILE, attempt_reference};
use crate::{Lane, MoveRequest, Result, encoding, files, gate, glossary, retrospective};

/// Does a job, and returns its report. Every decision that was asked for it goes with that, so none is lost.
pub fn perform(
    workbench: &Workbench,
    job: &Job,
    chosen_agent: Option<&str>,
    stop: StopSignal,
    on_usage: &dyn Fn(Usage),
) -> Trigger {
    let mut context = workbench.context.recording();
    context.stop = stop;
    let workspace = job
        .work
        .attempt()
        .and_then(|attempt| attempt.workspace.as_ref());
    let in_workspace = workspace.map(|workspace| context.project.in_workspace(&workspace.opened));
    let worker = Worker {
        workbench,
        context: context.at(in_workspace.as_ref().unwrap_or(context.project)),
        outer: &context,
        chosen_agent,
        on_usage,
    };
    let outcome = worker.work(&job.task, &job.work);
    Trigger::Finished {
        task: job.task.clone(),
        outcome: outcome.map_err(Into::into),
        decisions: worker.context.decisions(),
    }
}

impl Worker<'_, '_> {
    fn work(&self, task: &TaskId, work: &Work) -> Result<Outcome> {
        match work {
            Work::OfferInput(question) => {
                let answer = self
                    .context
                    .observer
                    .ask_until(&question.into(), &|| self.context.stop.is_raised())
                    .map(|reply| Answer {
                        actor: self.workbench.actor.clone(),
                        value: reply.answer,
                        note: None,
                        mode: AnswerMode::Interactive,
                    });
                Ok(Outcome::InputOffered(answer))
            }
            Work::CheckTerms { sources, purpose } => {
                let texts = self.workbench.step_texts(task, sources);
                let check = self
                    .workbench
                    .terms
                    .check(&self.context, &texts, *purpose)?;
                Ok(Outcome::TermsChecked(check))
            }
            Work::CheckOutputTerms { sources, .. } => {
                let texts = self.workbench.step_texts(task, sources);
                let checked = self.workbench.terms.check_output(self.outer, &texts);
                Ok(Outcome::OutputTermsChecked(checked))
            }
            Work::EnterWorkspace {
                attempt,
                may_start_over,
            } => self.enter_workspace(attempt, *may_start_over),
            Work::Move {
                attempt,
                moves,
                occasion,
                changed_paths,
            } => self.as_a_check(attempt, || {
                self.move_package(attempt, moves, occasion, changed_paths.as_deref())
            }),
            Work::Prepare {
                attempt,
                prompt,
                purpose,
                watch,
            } => {
                self.prepare(attempt, prompt.as_ref(), *purpose)?;
                Ok(watch
                    .as_ref()
                    .map_or(Outcome::Done, |request| self.watch(attempt, request)))
            }
            Work::FindChanges {
                attempt, request, ..
            } => self.find_changes(attempt, request),
            Work::CheckMerge(request) => self.check_merge(request),
            Work::LandMerge { attempt, merge } => Ok(self.land_merge(attempt, merge)),
            Work::Execute(attempt) => self.execute(attempt),
            Work::Mend { attempt, request } => self.mend(attempt, request),
            Work::Verify { attempt, .. } => self.as_a_check(attempt, || self.verify(attempt)),
            Work::HoldRetrospective(request) => self.hold_retrospective(task, request),
            Work::SettleTerm { question, answer } => {
                let term = question.term().unwrap_or_default();
                glossary::settle(self.context.project, term, &answer.value, &answer.actor)?;
                self.context.remark(Remark::TermSettled {
                    term,
                    definition: &answer.value,
                });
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
    ) -> Result<()> {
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
        Ok(())
    }

    fn move_package(
        &self,
        attempt: &Attempt,
        moves: &[LaneMove],
        occasion: &MoveOccasion,
        changed_paths: Option<&[String]>,
    ) -> Result<Outcome> {
        let Some(package) = &attempt.task.package else {
            return Ok(Outcome::Done);
        };
        let has_succeeded = matches!(occasion, MoveOccasion::Success(_));
        if has_succeeded {
            self.start_stopwatch(attempt);
        }
        let comments = match occasion {
            MoveOccasion::Failure { comments } => comments.as_deref().unwrap_or_default().trim(),
            MoveOccasion::Start | MoveOccasion::Success(_) | MoveOccasion::Merged => "",
        };
        let package_moves = Moves {
            changed_paths,
            ..self.workbench.moves()
        };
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
            let reference = attempt_reference(&attempt.task.id, attempt.number);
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
            program: &workbench.program,
            task: Some(task),
            finder: self.context.settings.agent_setup_for(retrospective::FINDER),
            files_findings: true,
            scratch: workbench.attempts.folder(task, 1),
            gate_timeouts,
        };
        let held = retrospective::run_or_skip(&self.context, &subject, request)?;
        let failure = held.refusal.map(|refusal| {
            let mut cause = format!("does not let the mission end: {}", refusal.because());
            if let Some(reason) = &request.skip_reason {
                cause += &format!(
                    "; `--skip-retrospective {}` is refused, so leave it out",
                    encoding::quoted(reason)
                );
            }
            Failure {
                refused_by: refusal.citation(),
                ..Failure::new(StepResult::Failed, cause, String::new())
            }
        });
        Ok(Outcome::RetrospectiveHeld {
            failure,
            error: held.error.map(Into::into),
        })
    }
}
