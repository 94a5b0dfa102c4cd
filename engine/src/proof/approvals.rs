//! Proves which audits have been approved whenever a step starts, for `mission_rules`.

use kittyc_compiler::{Action, Program};

use super::budget::{OutOfBudget, WorkBudget};
use super::focus::{Breadth, Focus};
use super::goal::{Claim, Goal};
use super::invariants::first_suspect;
use super::search::{Order, Search};
use super::steps::is_in_cleanup;
use crate::decide::steps_before;

pub struct Approvals {
    /// For each step, the audits that are proved `approved` whenever it starts.
    pub proved: Vec<Vec<usize>>,
    /// Each step with an audit that it waits for, and that is not among those.
    pub unproved: Vec<(usize, usize)>,
}

impl Approvals {
    pub fn of(program: &Program, is_needed: bool) -> Approvals {
        let mut approvals = Approvals {
            proved: vec![vec![]; program.mission.steps.len()],
            unproved: vec![],
        };
        if !is_needed {
            return approvals;
        }
        let order = &program.mission.order;
        let is_audit = |step: &&usize| {
            matches!(
                program.mission.steps[**step].action,
                Action::Approval { .. }
            )
        };
        let audits = Vec::from_iter(order.iter().filter(is_audit).copied());
        let budget = WorkBudget::new(WorkBudget::FOR_APPROVALS);
        for (done, audit) in audits.iter().copied().enumerate() {
            let budget = budget.share(audits.len() - done);
            let later = steps_after(program, audit);
            let proved_together =
                proved_in_one_search(program, audit, &later, &budget.share(2)).unwrap_or_default();
            for step in later {
                if proved_together.contains(&step) || is_proved(program, audit, step, &budget) {
                    approvals.proved[step].push(audit);
                } else {
                    approvals.unproved.push((step, audit));
                }
            }
        }
        approvals
    }
}

/// The steps that wait for an audit. One in a list guards only the steps of its own item, since a list may be empty.
fn steps_after(program: &Program, audit: usize) -> Vec<usize> {
    let options = &program.options;
    let has_items = |step: &usize| {
        options.steps[*step].flow.items.is_some() || program.mission.steps[*step].for_each.is_some()
    };
    let list = options.with_parents(audit).skip(1).find(has_items);
    let mut later = program.mission.order.clone();
    later.retain(|step| {
        let is_in_list =
            list.is_none_or(|list| options.with_parents(*step).any(|around| around == list));
        is_in_list && steps_before(program, *step).contains(&audit)
    });
    later
}

/// Those of the steps that start approved even with no regard to their `when`. One search does for them all.
fn proved_in_one_search(
    program: &Program,
    audit: usize,
    steps: &[usize],
    budget: &WorkBudget,
) -> Result<Vec<usize>, OutOfBudget> {
    let mut steps = steps.to_vec();
    steps.retain(|step| !is_in_cleanup(program, *step));
    // This search starts each of the steps as early as it can. With an `undoes`, a later start may find the approval outdated.
    let has_undoes = program
        .options
        .steps
        .iter()
        .any(|step| step.flow.undoes.is_some());
    if steps.len() < 2 || has_undoes {
        return Ok(vec![]);
    }
    let goal = Goal {
        steps: steps.clone(),
        claim: Claim::Approved(audit),
    };
    let focus = Focus::new(program, &goal, Breadth::Narrow);
    let mut search = Search::new(program, &goal, &focus, Order::Any, budget)?;
    while let Some(suspect) = search.next_suspect()? {
        steps.retain(|step| Some(*step) != suspect.step);
    }
    Ok(steps)
}

fn is_proved(program: &Program, audit: usize, step: usize, budget: &WorkBudget) -> bool {
    let goal = Goal {
        steps: vec![step],
        claim: Claim::Approved(audit),
    };
    budget.spend(program.mission.steps.len()).is_ok()
        && matches!(
            first_suspect(
                program,
                &goal,
                &Focus::new(program, &goal, Breadth::Narrow),
                budget
            ),
            Ok(None)
        )
}
