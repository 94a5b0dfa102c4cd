//! What a search sets out to show.

use kittyc_compiler::{Expression, MissionInvariant, Program};

pub struct Goal<'p> {
    /// The steps at whose start the claim must hold, in order. With none, it must hold at the end of the run.
    pub steps: Vec<usize>,
    pub claim: Claim<'p>,
}

#[derive(Clone, Copy)]
pub enum Claim<'p> {
    Holds(&'p Expression),
    /// The audit at this position is `approved`.
    Approved(usize),
    /// The run never gets there.
    Never,
}

impl<'p> Goal<'p> {
    pub fn of(invariant: &'p MissionInvariant) -> Goal<'p> {
        Goal {
            steps: Vec::from_iter(invariant.before),
            claim: Claim::Holds(&invariant.holds),
        }
    }

    pub fn is_at_end(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the claim can be due after the run has failed.
    pub fn outlasts_failure(&self, program: &Program) -> bool {
        self.is_at_end() || self.steps.iter().any(|step| is_in_cleanup(program, *step))
    }
}

/// Whether a step has `always`, or is in one that has.
pub fn is_in_cleanup(program: &Program, step: usize) -> bool {
    let mut around = program.options.with_parents(step);
    around.any(|around| program.options.steps[around].flow.always)
}

/// The step at the top of the mission that this one is, or is in.
pub fn top_of(program: &Program, step: usize) -> usize {
    program.options.with_parents(step).last().unwrap_or(step)
}
