//! Why an attempt did not succeed.

use kittyc_compiler::Code;

use super::event::{Fault, StepResult};
use crate::Error;
use crate::exec::agent::{Problem, ProblemKind};
use crate::exec::supervisor::{Exit, Finished};

pub struct Failure {
    pub result: StepResult,
    /// For the log: it follows "the step", and holds nothing that the step printed.
    pub cause: String,
    /// For the next attempt and the person watching.
    pub details: String,
    pub fault: Option<Fault>,
    pub advice: Option<String>,
}

impl Failure {
    pub fn new(result: StepResult, cause: String, details: String) -> Failure {
        Failure {
            result,
            cause,
            details,
            fault: None,
            advice: None,
        }
    }

    pub fn of(result: StepResult, error: &Error) -> Failure {
        let result = if error.is(Code::Interrupted) {
            StepResult::Interrupted
        } else {
            result
        };
        Failure::new(
            result,
            format!("was stopped: {}", error.summary()),
            error.places(),
        )
    }

    /// Something is missing that only a person can supply. The first release reads the result
    /// `interrupted` as an attempt that does not count, which is what this is.
    pub fn of_setup(cause: String, advice: Option<String>, details: String) -> Failure {
        Failure {
            result: StepResult::Interrupted,
            cause,
            details,
            fault: Some(Fault::Setup),
            advice,
        }
    }

    pub fn is_interruption(&self) -> bool {
        self.result == StepResult::Interrupted && self.fault != Some(Fault::Setup)
    }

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
        Some(Failure::new(
            result,
            format!("failed `verify`, which {cause}"),
            finished.last_output(),
        ))
    }

    pub fn of_agent(problem: Problem, exit: &Exit) -> Failure {
        let Problem {
            kind,
            cause,
            advice,
            details,
            was_cut_off,
        } = problem;
        let fault = match kind {
            ProblemKind::NotReady => return Failure::of_setup(cause, advice, details),
            ProblemKind::BrokeOff => Some(Fault::Agent),
            ProblemKind::SaidNo => None,
        };
        let result = if was_cut_off {
            result_of(exit)
        } else {
            StepResult::Failed
        };
        Failure {
            result,
            cause,
            details,
            fault,
            advice,
        }
    }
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
