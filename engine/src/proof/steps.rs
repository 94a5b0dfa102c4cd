//! What a proof asks about the steps of a mission.

use kittyc_compiler::{Binding, Expression, Program, ValueType};
use rustc_hash::FxHashSet;

pub fn is_stop(program: &Program, step: usize) -> bool {
    matches!(
        program.options.steps[step].flow.binding,
        Some(Binding::Stop { .. })
    )
}

/// Whether it has items or rounds.
pub fn has_turns(program: &Program, step: usize) -> bool {
    let flow = &program.options.steps[step].flow;
    flow.items.is_some() || flow.repeat.is_some() || program.mission.steps[step].for_each.is_some()
}

pub fn repeats_work(program: &Program, step: usize) -> bool {
    let declared = &program.mission.steps[step];
    declared.rework.is_some()
        || (declared.attempts > 1 && program.options.steps[step].flow.has_body())
}

/// Whether a failure in this group may go no further, in any of its tasks. `retry::Rules` says so of one task.
pub fn catches_failures(program: &Program, group: usize) -> bool {
    let declared = &program.mission.steps[group];
    let has_failure_lane = declared
        .for_each
        .as_ref()
        .is_some_and(|lanes| lanes.failed.is_some());
    program.options.steps[group].flow.continues_on_failure
        || declared.attempts > 1
        || has_failure_lane
}

/// A step, and those beside it that wait for it, directly or not.
pub fn with_downstream(program: &Program, step: usize) -> FxHashSet<usize> {
    let mut found = FxHashSet::from_iter([step]);
    for later in program.mission.order.iter().copied() {
        if program.tree.nodes[later]
            .needs
            .iter()
            .any(|needed| found.contains(needed))
        {
            found.insert(later);
        }
    }
    found
}

pub fn checks_of(program: &Program, step: usize) -> impl Iterator<Item = &Expression> {
    let until = program.options.steps[step].flow.repeat.as_ref();
    program.mission.steps[step]
        .ensures
        .iter()
        .chain(until.map(|repeat| &repeat.until))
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

pub fn answer_type(program: &Program, step: usize) -> ValueType {
    let returns = program.options.steps[step].flow.returns.clone();
    returns.unwrap_or_else(|| ValueType::text(&program.policy))
}
