//! How much a search may do. It is counted in work and not in time, so that a verdict is the same on every machine.

use std::cell::Cell;

use kittyc_compiler::TooHard;

/// The search has gone past its budget, so nothing is known.
pub struct OutOfBudget;

impl From<TooHard> for OutOfBudget {
    fn from(_: TooHard) -> OutOfBudget {
        OutOfBudget
    }
}

/// A unit is about what it takes to copy one task of a state.
pub struct WorkBudget<'b> {
    left: Cell<usize>,
    /// The budget that this one is a share of.
    whole: Option<&'b WorkBudget<'b>>,
}

impl WorkBudget<'_> {
    /// For all the invariants of one mission. The manual states it.
    pub const FOR_INVARIANTS: usize = 1_500_000;
    /// For the approvals that `mission_rules` sees.
    pub const FOR_APPROVALS: usize = 600_000;
    /// For finding the steps that can never run. Every mission pays this, so it is small.
    pub const FOR_WARNINGS: usize = 40_000;

    /// What one call of `decide` costs.
    pub const DECISION: usize = 8;

    pub fn new(units: usize) -> WorkBudget<'static> {
        WorkBudget {
            left: Cell::new(units),
            whole: None,
        }
    }

    /// One of so many equal parts of what is left. What the part does not use stays in the whole.
    pub fn share(&self, parts: usize) -> WorkBudget<'_> {
        WorkBudget {
            left: Cell::new(self.left.get() / parts),
            whole: Some(self),
        }
    }

    pub fn spend(&self, units: usize) -> Result<(), OutOfBudget> {
        let left = self.left.get().checked_sub(units).ok_or(OutOfBudget)?;
        self.left.set(left);
        self.whole.map_or(Ok(()), |whole| whole.spend(units))
    }
}
