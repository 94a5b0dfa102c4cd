//! Puts how a command, an agent or a move ended into the engine's terms.

use kittyc_engine::event::{Advice, FailureSource, Fault, StepResult};
use kittyc_engine::{Failure, ItemKey, MoveOccasion};

use crate::exec::agent::{Problem, ProblemKind, Transcript};
use crate::exec::supervisor::{Exit, Finished};
use crate::{Error, GateReport};

/// None if the step's own command succeeded.
pub fn of_command(finished: &Finished) -> Option<Failure> {
    let cause = finished.failure()?;
    Some(Failure::new(
        result_of(&finished.exit),
        cause,
        finished.last_output(),
    ))
}

/// None if `verify` succeeded.
pub fn of_verify(finished: &Finished) -> Option<Failure> {
    let cause = finished.failure()?;
    let result = match result_of(&finished.exit) {
        StepResult::Failed | StepResult::Killed => StepResult::CheckFailed,
        other => other,
    };
    let cause = format!("failed `verify`, which {cause}");
    Some(Failure {
        source: Some(FailureSource::Verify),
        ..Failure::new(result, cause, finished.last_output())
    })
}

pub fn of_agent(problem: Problem, exit: &Exit, transcript: &Transcript) -> Failure {
    let result = if problem.was_cut_off {
        result_of(exit)
    } else {
        StepResult::Failed
    };
    let mut failure = Failure::new(result, problem.cause, problem.details);
    failure.advice = problem.advice.map(Advice::Text);
    failure.failed_midway = transcript.has_used_tools();
    failure.is_over_budget = transcript.is_out_of_budget;
    match problem.kind {
        ProblemKind::NotReady => failure.not_counting(Fault::Setup),
        ProblemKind::RateLimited => failure.not_counting(Fault::RateLimit),
        ProblemKind::BrokeOff => Failure {
            fault: Some(Fault::Agent),
            ..failure
        },
        ProblemKind::SaidNo => failure,
    }
}

/// `gate` is the review gate's report, if the gate had a part in the move.
pub fn of_move(
    package: &ItemKey,
    refusal: Error,
    gate: Option<GateReport>,
    occasion: &MoveOccasion,
) -> Failure {
    let (result, fault_if_stuck) = match occasion {
        MoveOccasion::Start => (StepResult::Failed, Fault::Setup),
        MoveOccasion::Success(_) | MoveOccasion::Failure { .. } | MoveOccasion::Merged => {
            (StepResult::CheckFailed, Fault::Gate)
        }
    };
    let help = refusal
        .0
        .first()
        .and_then(|diagnostic| diagnostic.help.clone());
    let mut failure = Failure::of_error(result, &refusal.into());
    let Some(gate) = gate else {
        return failure;
    };
    failure.details.clone_from(&gate.details);
    failure.source = gate.failure_source();
    failure.timed_out_scope = gate.timed_out_scope();
    if gate.needs_person {
        failure.advice = if gate.lacks_baseline() {
            Some(Advice::AcceptFailingTests {
                package: package.clone(),
            })
        } else {
            help.map(Advice::Text)
        };
        return failure.not_counting(fault_if_stuck);
    }
    if gate.is_unexplained() {
        let advice = "make the tests run, or correct `review.command` in `.kittify/kittyc.yaml`";
        failure.advice = Some(Advice::Text(advice.to_owned()));
    }
    failure
}

fn result_of(exit: &Exit) -> StepResult {
    match exit {
        Exit::Interrupted => StepResult::Interrupted,
        Exit::TimedOut => StepResult::TimedOut,
        // A shell reports its child's signal as 128 and its number.
        Exit::Signal(_) | Exit::Code(129..=192) | Exit::WantedTerminal => StepResult::Killed,
        Exit::Code(_) | Exit::GivenUp | Exit::NotStarted(_) => StepResult::Failed,
    }
}
