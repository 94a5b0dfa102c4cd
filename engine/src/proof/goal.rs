//! What a search sets out to show.

use kittyc_compiler::{Expression, MissionInvariant, Program};

use super::steps::is_in_cleanup;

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
