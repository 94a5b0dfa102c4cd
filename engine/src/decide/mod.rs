//! The one function that decides, and the table that sends each input to its rule.

mod answer;
mod attempt;
mod audit;
mod begin;
mod body;
mod cancel;
mod changed_files;
mod changes;
mod environment;
pub(crate) mod expression;
mod failure;
mod glossary;
mod hand_out;
mod inputs;
mod invariants;
mod item_keys;
mod lanes;
mod limits;
mod merge;
mod products;
mod resume;
mod retrospective;
mod rework;
mod senses;
mod settings;
mod term_sources;
mod turn;
mod typed_answer;
pub(crate) mod values;
mod verdict;
mod workspace;

use kittyc_compiler::{Code, Diagnostic, Program};

pub use self::audit::{AuditSubject, audit_subject};
pub(crate) use self::changed_files::{steps_before, workers_in};
pub use self::changes::{derives_gate_scope, must_know_changes};
use self::failure::fail;
pub use self::inputs::accepted_inputs;
pub use self::products::first_needed_step;
pub use self::senses::{chosen_sense, term_settled};
pub(crate) use self::turn::Turn;
pub use self::turn::is_stopped_by;
pub(crate) use self::typed_answer::MOST_MENDS;
use crate::event::Event;
use crate::next::{Next, next};
use crate::{
    Closing, Effect, Ending, Error, Input, MergeRequest, MoveOccasion, Notice, Outcome, Output,
    PreparePurpose, Result, State, Task, TaskId, TermsPurpose, Transition, Trigger, Work, halt,
    stop,
};

/// What a run records and does because of one input. The same arguments always give the same answer.
///
/// The caller records the events and gives them to `State::apply`, calls `State::advance`, and then
/// carries out the effects.
pub fn decide(program: &Program, state: &State, input: Input) -> Transition {
    let mut turn = Turn::new(program, state, input.world, input.now);
    cancel::stop_jobs(&mut turn);
    if let Err(error) = on_trigger(&mut turn, input.trigger) {
        turn.effect(Effect::Fail(error));
    }
    turn.into_transition()
}

fn on_trigger(turn: &mut Turn, trigger: &Trigger) -> Result<()> {
    match trigger {
        Trigger::Tick => on_tick(turn),
        Trigger::Finished {
            task,
            outcome,
            decisions,
        } => {
            turn.record_decisions(task, decisions.records());
            match outcome {
                Ok(outcome) => on_finished(turn, task, outcome),
                Err(error) => Err(error.clone()),
            }
        }
        Trigger::Answer { question, answer } => {
            answer::on_answer(turn, question.as_deref(), answer)
        }
        Trigger::Report(report) => hand_out::on_report(turn, report),
        Trigger::Claim { agent } => hand_out::on_claim(turn, agent),
        Trigger::Drain => Ok(()),
        Trigger::Interrupt => {
            for (task, _) in turn.state.jobs() {
                if is_stopped_by(turn.state.interrupts() + 1, turn.is_in_cleanup(task)) {
                    turn.effect(Effect::CancelJob(task.clone()));
                }
            }
            Ok(())
        }
        Trigger::Cancel(request) => cancel::on_request(turn, request),
        Trigger::Progress { task, usage } => {
            limits::stop_agents_over_limit(turn, Some((task, *usage)));
            Ok(())
        }
        Trigger::SettingsRead { settings, moment } => settings::on_read(turn, settings, *moment),
        Trigger::Isolate(isolation) => {
            workspace::isolate(turn, isolation);
            Ok(())
        }
        Trigger::TakeBackOutdated { earlier } => resume::take_back_outdated(turn, earlier.as_ref()),
        Trigger::Adopt(change) => resume::adopt(turn, change),
        Trigger::Resume(request) => resume::on_resume(turn, request),
        Trigger::Recover { rerun } => resume::recover(turn, rerun),
        Trigger::Rerun(tasks) => rework::rerun(turn, tasks),
        Trigger::RewritePrompts => hand_out::rewrite_missing_prompts(turn),
        Trigger::Open { signals, stdlib } => resume::on_open(turn, signals, stdlib),
    }
}

fn on_tick(turn: &mut Turn) -> Result<()> {
    limits::stop_agents_over_limit(turn, None);
    match next(turn.program, turn.state, turn.now) {
        Next::Begin(task) => begin::begin(turn, task)?,
        Next::AskForInput { task, name } => inputs::ask_for(turn, task, name),
        Next::Expand(task, pipeline) => lanes::expand(turn, task, pipeline)?,
        Next::Merge(task) => merge::go_on(turn, task)?,
        Next::Close(task) => body::close(turn, task)?,
        Next::SkipAfterStop { task, stop } => turn.skip(task, stop::reason_to_skip(stop)),
        Next::SendBack { sender, target } => on_send_back(turn, sender, target)?,
        Next::Tolerate(task) => {
            turn.record(Event::FailureTolerated {
                step_id: task.id.clone(),
            });
            turn.tell(Notice::Tolerated {
                task: task.id.clone(),
            });
        }
        Next::FailGroup(group, failure) => body::fail_because_of(turn, group, failure)?,
        Next::ReleaseCleanUp(task) => turn.record(Event::CleanUpReleased {
            step_id: task.id.clone(),
        }),
        Next::RewindCleanUp(task) => rework::rewind_cleanup(turn, task)?,
        Next::EndByRejection(audit) => turn.record(Event::MissionRunEnded {
            step_id: audit.clone(),
        }),
        Next::TakeBack(issued) => resume::stop_remains(turn, issued, Closing::TakeBack)?,
        Next::KeepWork(task) => cancel::keep_work(turn, task),
        Next::EndByCancellation => cancel::end(turn),
        Next::Complete => complete(turn)?,
        Next::Wait(until) => {
            if has_stopped_short(turn) {
                invariants::allow_end(turn);
            }
            turn.wake_at(until);
            turn.wake_at(turn.budget().deadline());
        }
    }
    Ok(())
}

/// A run that was canceled, or whose steps have all finished, had its invariants checked before its end was recorded.
fn has_stopped_short(turn: &Turn) -> bool {
    let is_past_its_check = matches!(
        turn.run.ending,
        Some(Ending::Completed(_) | Ending::Stopped(_) | Ending::Canceled(_))
    );
    !turn.program.options.invariants.is_empty()
        && !is_past_its_check
        && halt::has_stopped(turn.program, turn.state)
}

fn complete(turn: &mut Turn) -> Result<()> {
    if !invariants::allow_end(turn) {
        return Ok(());
    }
    if let Some(stopped) = turn
        .run
        .stopped
        .as_ref()
        .filter(|stopped| stopped.is_failure)
    {
        turn.record(Event::MissionRunEnded {
            step_id: stopped.step_id.clone(),
        });
        return Ok(());
    }
    let mut output = None;
    if let Some((computed, ty)) = &turn.program.options.output {
        let value = expression::compute(turn, None, computed, ty)?;
        output = Some(ty.write(&turn.program.policy, &value));
    }
    turn.record(Event::MissionRunCompleted {
        mission_type: turn.program.mission.key.clone(),
        output,
    });
    Ok(())
}

/// A person may have moved the work package since its step failed, and their decision stands.
fn on_send_back(turn: &mut Turn, sender: &Task, target: usize) -> Result<()> {
    if let Some(why) = lanes::reason_to_skip(turn, sender)? {
        turn.skip(sender, why);
        Ok(())
    } else if lanes::was_handed_in_again(turn, sender)? {
        begin::begin(turn, sender)
    } else {
        rework::send_back(turn, sender, target)
    }
}

/// The table of phases: for each job and how it ended, what its task does next.
fn on_finished(turn: &mut Turn, id: &TaskId, outcome: &Outcome) -> Result<()> {
    let Some(work) = turn.state.job_of(id) else {
        return Err(unexpected_outcome(id));
    };
    match (work, outcome) {
        (Work::OfferInput(question), Outcome::InputOffered(answer)) => {
            inputs::on_offered(turn, question, answer.as_ref())
        }
        (
            Work::CheckTerms {
                purpose: TermsPurpose::Review,
                ..
            },
            Outcome::TermsChecked(check),
        ) => glossary::withdraw_settled(turn, id, check.as_ref()),
        (Work::CheckTerms { .. }, Outcome::TermsChecked(check)) => {
            begin::on_terms_checked(turn, turn.task(id)?, check.as_ref())
        }
        (
            Work::Move {
                attempt, occasion, ..
            },
            Outcome::Done,
        ) => match occasion {
            MoveOccasion::Start => attempt::prepare(turn, attempt),
            MoveOccasion::Success(output) => attempt::succeed(turn, attempt, output),
            MoveOccasion::Failure { .. } => Ok(()),
            MoveOccasion::Merged => {
                merge::finish(turn, &attempt.task);
                Ok(())
            }
        },
        (
            Work::Move {
                attempt, occasion, ..
            },
            Outcome::MoveRefused { reason, failure },
        ) => attempt::on_move_refused(turn, attempt, occasion, reason, failure),
        (
            Work::Prepare {
                attempt, purpose, ..
            },
            Outcome::Done,
        ) => match purpose {
            PreparePurpose::Start => attempt::issue(turn, attempt, None),
            PreparePurpose::RewritePrompt => Ok(()),
        },
        (Work::Prepare { attempt, .. }, Outcome::Watching(watch)) => {
            attempt::issue(turn, attempt, Some(watch))
        }
        (Work::Prepare { attempt, .. }, Outcome::ChangesUnknown(obstacle)) => {
            match changes::failure_if_needed(turn, &attempt.task, obstacle) {
                Some(failure) => fail(turn, attempt, &Output::default(), failure),
                None => attempt::issue(turn, attempt, None),
            }
        }
        (Work::EnterWorkspace { attempt, .. }, Outcome::Done) => {
            attempt::take_up_package(turn, attempt)
        }
        (Work::EnterWorkspace { attempt, .. }, Outcome::WorkspaceMade(ready)) => {
            workspace::on_made(turn, attempt, ready)
        }
        (Work::EnterWorkspace { attempt, .. }, Outcome::Failed(failure)) => {
            fail(turn, attempt, &Output::default(), failure.clone())
        }
        (
            Work::FindChanges {
                attempt,
                output,
                failure,
                ..
            },
            Outcome::ChangesFound(found),
        ) => {
            let refusal = changes::judge(turn, attempt, found)?;
            attempt::after_work(
                turn,
                attempt,
                output,
                changes::with_refusal(failure.clone(), refusal),
            )
        }
        (
            Work::FindChanges {
                attempt,
                output,
                failure,
                ..
            },
            Outcome::ChangesUnknown(obstacle),
        ) => {
            let mut refusal = changes::failure_after_work(turn, &attempt.task, obstacle);
            if refusal.is_none() {
                refusal = changes::judge_without_files(turn, attempt)?;
            }
            attempt::after_work(turn, attempt, output, failure.clone().or(refusal))
        }
        (
            Work::CheckMerge(MergeRequest { attempt, .. }) | Work::LandMerge { attempt, .. },
            outcome,
        ) => merge::on_finished(turn, attempt, outcome),
        (Work::Execute(attempt), Outcome::Executed { output, failure }) => {
            attempt::on_executed(turn, attempt, output, failure.as_ref(), 0)
        }
        (Work::Mend { attempt, request }, Outcome::Executed { output, failure }) => {
            attempt::on_executed(turn, attempt, output, failure.as_ref(), request.number)
        }
        (Work::Verify { attempt, output }, Outcome::Done) => {
            attempt::check_output_terms(turn, attempt, output)
        }
        (
            Work::CheckOutputTerms {
                attempt, output, ..
            },
            Outcome::OutputTermsChecked(checked),
        ) => {
            glossary::on_output_checked(turn, checked);
            attempt::move_to_done_lane(turn, attempt, output)
        }
        (Work::Verify { attempt, output }, Outcome::Failed(failure)) => {
            fail(turn, attempt, output, failure.clone())
        }
        (Work::HoldRetrospective(_), Outcome::RetrospectiveHeld { failure, error }) => {
            retrospective::on_held(turn, turn.task(id)?, failure.as_ref(), error.as_ref())
        }
        (Work::SettleTerm { question, answer }, Outcome::Done) => {
            senses::on_term_settled(turn, question, answer)
        }
        (Work::StopRemains { closing, .. }, Outcome::Done) => {
            resume::close_attempt(turn, id, *closing)
        }
        _ => Err(unexpected_outcome(id)),
    }
}

fn unexpected_outcome(task: &TaskId) -> Error {
    let message = format!("`{task}` has reported on a job that it was not given");
    Diagnostic::new(Code::IoFailed, message)
        .help("this is a fault of kittyc; `resume` goes on from the log")
        .into()
}
