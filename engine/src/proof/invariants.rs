//! Proves an invariant, or finds the shortest run that breaks it.

use kittyc_compiler::{MissionInvariant, Program, Span};

use super::budget::{Budget, OutOfBudget};
use super::focus::{Breadth, Focus};
use super::goal::Goal;
use super::scenario::{Counterexample, Stage};
use super::search::{Order, Search, Suspect};

/// After so many suspects that no test confirms, the next would fare no better.
const MOST_UNCONFIRMED: usize = 20;

pub enum Verdict {
    Proved,
    Broken(Box<Counterexample>),
    Unproven(Doubt),
}

/// Why there is neither a proof nor a counterexample.
pub enum Doubt {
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
    budget: &Budget,
) -> Result<Option<Suspect>, OutOfBudget> {
    Search::new(program, goal, focus, Order::Any, budget)?.next_suspect()
}

pub fn verdict(program: &Program, invariant: &MissionInvariant, budget: &Budget) -> Verdict {
    let goal = Goal::of(invariant);
    let narrow = Focus::new(program, &goal, Breadth::Narrow);
    let mut doubt = match first_suspect(program, &goal, &narrow, &budget.share(2)) {
        Ok(None) => return Verdict::Proved,
        Ok(Some(suspect)) => Doubt::about(suspect),
        Err(OutOfBudget) => Doubt::OutOfBudget,
    };

    let whole = Focus::new(program, &goal, Breadth::Whole);
    let stage = Stage::new(program, invariant, budget);
    let finder = Finder {
        program,
        goal: &goal,
        stage: &stage,
    };
    for jobs in job_counts(program) {
        let order = Order::Declared { jobs };
        let mut found = finder.shortest(&narrow, order, u32::MAX, &budget.share(4));
        if !narrow.is_whole() {
            // A bystander may shorten the run, or be needed for it.
            let (bound, parts) = found
                .as_ref()
                .map_or((u32::MAX, 4), |found| (found.cost, 32));
            found = finder
                .shortest(&whole, order, bound, &budget.share(parts))
                .or(found);
        }
        if let Some(found) = found {
            return Verdict::Broken(Box::new(stage.tidied(found)));
        }
    }

    // The suspect may have come from what the narrow search leaves out.
    if !narrow.is_whole() && !matches!(doubt, Doubt::OutOfBudget) {
        match first_suspect(program, &goal, &whole, budget) {
            Ok(None) => return Verdict::Proved,
            Ok(Some(suspect)) => doubt = Doubt::about(suspect),
            Err(OutOfBudget) => {}
        }
    }
    Verdict::Unproven(doubt)
}

impl Doubt {
    fn about(suspect: Suspect) -> Doubt {
        suspect.guessed.map_or(Doubt::Unplayable, Doubt::Guess)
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
    stage: &'f Stage<'f>,
}

impl Finder<'_> {
    /// The cheapest run that a test confirms, of those that cost less than `bound`.
    fn shortest(
        &self,
        focus: &Focus,
        order: Order,
        bound: u32,
        budget: &Budget,
    ) -> Option<Counterexample> {
        let mut search = Search::new(self.program, self.goal, focus, order, budget).ok()?;
        for _ in 0..MOST_UNCONFIRMED {
            let suspect = search.next_suspect_below(bound).ok()??;
            if let Some(found) = self.stage.confirm(&search, &suspect) {
                return Some(found);
            }
        }
        None
    }
}
