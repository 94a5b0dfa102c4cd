//! Proves what every run of a mission does, by trying its runs on the engine's own `decide`.
//!
//! `search` goes through the states of a run. `moves` and `outcomes` say what can happen in each, and `host` gives
//! that to the engine. `world`, `oracle`, `arguments`, `items` and `packages` stand in for all that is not known, and
//! `key` tells which states are alike.
//!
//! `focus`, with `stand_ins` and `item_counts`, keeps all of that to what one claim depends on.
//!
//! A search in any order of steps proves a claim. If it cannot, a search in the real order looks for a run that
//! breaks the claim, and `scenario` plays that as a test before `report` shows it.

mod agent_calls;
mod approvals;
mod arguments;
mod budget;
mod choices;
mod focus;
mod goal;
mod host;
mod invariants;
mod item_counts;
mod items;
mod key;
mod moves;
mod node;
mod oracle;
mod outcomes;
mod packages;
mod report;
mod rules;
mod scenario;
mod search;
mod stand_ins;
mod steps;
mod warnings;
mod world;

use kittyc_compiler::{Diagnostic, Program, Settings};

pub use self::agent_calls::max_agent_calls;
use self::budget::WorkBudget;
use self::invariants::Verdict;

/// All that the proofs have against a mission. `check`, `run` and the editor give this to the compiler as its prover.
pub fn check(program: &Program, settings: &Settings) -> Vec<Diagnostic> {
    let invariants = &program.options.invariants;
    let budget = WorkBudget::new(WorkBudget::FOR_INVARIANTS);
    let mut diagnostics = Vec::new();
    for (done, invariant) in invariants.iter().enumerate() {
        match invariants::verdict(program, invariant, &budget.share(invariants.len() - done)) {
            Verdict::Proved => {}
            Verdict::Broken(found) => diagnostics.push(report::broken(program, invariant, &found)),
            Verdict::Unproven(reason) => diagnostics.push(report::unproven(invariant, &reason)),
        }
    }
    diagnostics.extend(rules::broken_rules(program, settings));
    diagnostics.extend(warnings::unreachable_steps(program));
    diagnostics.extend(warnings::idle_audits(program));
    diagnostics
}
