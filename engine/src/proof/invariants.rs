//! Proves an invariant, or finds the shortest run that breaks it.

use kittyc_compiler::{MissionInvariant, Program, Span};

use super::budget::{OutOfBudget, WorkBudget};
use super::focus::{Breadth, Focus};
use super::goal::Goal;
use super::scenario::{Counterexample, Replayer};
use super::search::{Order, Search, Suspect};

/// After so many suspects that no test confirms, the next would fare no better.
const MOST_UNCONFIRMED: usize = 20;

/// Into how many parts the budget that is left is split, for the first proof, for the search for a run, and for the
/// search for a shorter one. Each takes one part.
const PARTS_FOR_PROOF: usize = 2;
const PARTS_FOR_RUN: usize = 4;
const PARTS_FOR_SHORTER_RUN: usize = 32;

pub enum Verdict {
    Proved,
    Broken(Box<Counterexample>),
    Unproven(UnprovenReason),
}

/// Why there is neither a proof nor a counterexample.
pub enum UnprovenReason {
    OutOfBudget,
    /// It seems to fail for some outcome of this condition, which the prover only guesses at.
    Guess(Span),
    /// It seems to fail in a run that no test was found for.
    Unplayable,
}

/// The first moment at which the claim may fail, in any order of steps. None is a proof.
pub fn first_suspect(
    program: &Program,
    goal: &Goal,
    focus: &Focus,
    budget: &WorkBudget,
) -> Result<Option<Suspect>, OutOfBudget> {
    Search::new(program, goal, focus, Order::Any, budget)?.next_suspect()
}

pub fn verdict(program: &Program, invariant: &MissionInvariant, budget: &WorkBudget) -> Verdict {
    let goal = Goal::of(invariant);
    let narrow = Focus::new(program, &goal, Breadth::Narrow);
    let mut reason = match first_suspect(program, &goal, &narrow, &budget.share(PARTS_FOR_PROOF)) {
        Ok(None) => return Verdict::Proved,
        Ok(Some(suspect)) => UnprovenReason::about(suspect),
        Err(OutOfBudget) => UnprovenReason::OutOfBudget,
    };

    let whole = Focus::new(program, &goal, Breadth::Whole);
    let replayer = Replayer::new(program, invariant, budget);
    let finder = Finder {
        program,
        goal: &goal,
        replayer: &replayer,
    };
    for jobs in job_counts(program) {
        let order = Order::Declared { jobs };
        let mut found = finder.shortest(&narrow, order, u32::MAX, &budget.share(PARTS_FOR_RUN));
        if !narrow.is_whole() {
            // A bystander may shorten the run, or be needed for it.
            let (bound, parts) = found.as_ref().map_or((u32::MAX, PARTS_FOR_RUN), |found| {
                (found.cost, PARTS_FOR_SHORTER_RUN)
            });
            found = finder
                .shortest(&whole, order, bound, &budget.share(parts))
                .or(found);
        }
        if let Some(found) = found {
            return Verdict::Broken(Box::new(replayer.tidied(found)));
        }
    }

    // The suspect may have come from what the narrow search leaves out.
    if !narrow.is_whole() && !matches!(reason, UnprovenReason::OutOfBudget) {
        match first_suspect(program, &goal, &whole, budget) {
            Ok(None) => return Verdict::Proved,
            Ok(Some(suspect)) => reason = UnprovenReason::about(suspect),
            Err(OutOfBudget) => {}
        }
    }
    Verdict::Unproven(reason)
}

impl UnprovenReason {
    fn about(suspect: Suspect) -> UnprovenReason {
        suspect
            .guessed
            .map_or(UnprovenReason::Unplayable, UnprovenReason::Guess)
    }
}

/// The values of `--jobs` that a counterexample is looked for with. One that needs no flag is the best.
fn job_counts(program: &Program) -> Vec<Option<usize>> {
    const MOST_JOBS: usize = 1024;
    let others = [MOST_JOBS, 1, 2, 3]
        .into_iter()
        .filter(|jobs| *jobs != program.mission.max_parallel);
    [None].into_iter().chain(others.map(Some)).collect()
}

struct Finder<'f> {
    program: &'f Program,
    goal: &'f Goal<'f>,
    replayer: &'f Replayer<'f>,
}

impl Finder<'_> {
    /// The cheapest run that a test confirms, of those that cost less than `bound`. None too if the budget runs out.
    fn shortest(
        &self,
        focus: &Focus,
        order: Order,
        bound: u32,
        budget: &WorkBudget,
    ) -> Option<Counterexample> {
        let mut search = Search::new(self.program, self.goal, focus, order, budget).ok()?;
        for _ in 0..MOST_UNCONFIRMED {
            let suspect = search.next_suspect_below(bound).ok()??;
            if let Some(found) = self.replayer.confirm(&search, &suspect) {
                return Some(found);
            }
        }
        None
    }
}
