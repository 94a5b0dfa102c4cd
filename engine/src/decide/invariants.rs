//! Checks a mission's invariants during a run. A broken one stops the run until `resume`.

use kittyc_compiler::MissionInvariant;

use super::expression;
use super::turn::Turn;
use crate::event::Event;
use crate::event::flow::BrokenInvariant;
use crate::{Role, Task};

/// Says whether the task may start. A list or a loop is checked at each of its items and rounds.
pub fn allow_start(turn: &mut Turn, task: &Task) -> bool {
    if !matches!(task.role, Role::Work | Role::Group) {
        return true;
    }
    if let Some(oracle) = turn.world.oracle() {
        oracle.starts(task);
        return true;
    }
    all_hold(turn, Some(task))
}

/// Says whether the run may end.
pub fn allow_end(turn: &mut Turn) -> bool {
    turn.world.oracle().is_some() || all_hold(turn, None)
}

/// Checks those that are due at the start of this task, or at the end for None.
fn all_hold(turn: &mut Turn, task: Option<&Task>) -> bool {
    let is_due = |invariant: &&MissionInvariant| invariant.before == task.map(|task| task.step);
    let step_id = task.map(|task| task.id.clone());
    let mut all_hold = true;
    for invariant in turn.program.options.invariants.iter().filter(is_due) {
        let mut known = turn.run.broken_invariants.iter();
        if known.any(|known| known.name == invariant.name && known.step_id == step_id) {
            all_hold = false;
            continue;
        }
        let (found, error) = match expression::check(turn, task, &invariant.holds) {
            Ok(None) => continue,
            Ok(Some(found)) => (found, None),
            Err(error) => (vec![], Some(error.summary())),
        };
        turn.record(Event::InvariantBroken(BrokenInvariant {
            name: invariant.name.clone(),
            step_id: step_id.clone(),
            holds: invariant.holds.text.clone(),
            found,
            error,
        }));
        all_hold = false;
    }
    all_hold
}
