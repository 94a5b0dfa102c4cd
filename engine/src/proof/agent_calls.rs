//! The most calls of agents that one `run` of a mission can make.

use kittyc_compiler::{Action, Limits, Measure, Program};

use super::steps::with_downstream;
use crate::decide::MOST_MENDS;

/// It counts every attempt, round, item, rework and mended answer as if all came about in one run.
/// None if nothing bounds the number of work packages.
pub fn max_agent_calls(program: &Program, default_limits: &Limits) -> Option<u64> {
    let calls = calls_in(program, &program.tree.top);
    least(
        calls,
        limit_of_run(program, default_limits, Measure::AgentCalls),
    )
}

/// The mission's own limit, or else the project's.
pub fn limit_of_run(program: &Program, default_limits: &Limits, measure: Measure) -> Option<u64> {
    program
        .options
        .limits
        .get(measure)
        .or(default_limits.get(measure))
}

/// None stands for no bound.
type Bound = Option<u64>;

fn least(a: Bound, b: Bound) -> Bound {
    a.into_iter().chain(b).min()
}

fn product(a: Bound, b: Bound) -> Bound {
    if a == Some(0) || b == Some(0) {
        return Some(0);
    }
    a?.checked_mul(b?)
}

/// Of one pass through the steps of a group.
fn calls_in(program: &Program, siblings: &[usize]) -> Bound {
    let mut passes = vec![Some(1_u64); siblings.len()];
    for sender in siblings.iter().copied() {
        let Some(target) = program.mission.steps[sender].rework else {
            continue;
        };
        let (reset, later) = (
            with_downstream(program, target),
            with_downstream(program, sender),
        );
        let is_reset = |step: usize| {
            let has_waited =
                step != sender && later.contains(&step) && !program.options.steps[step].flow.always;
            reset.contains(&step) && !has_waited
        };
        let undone = Vec::from_iter(
            reset
                .iter()
                .filter_map(|step| program.options.steps[*step].flow.undoes),
        );
        for (step, passes) in siblings.iter().copied().zip(&mut passes) {
            if is_reset(step) || undone.contains(&step) {
                *passes = passes
                    .zip(times_sent_back(program, sender, step))
                    .and_then(|(so_far, more)| so_far.checked_add(more));
            }
        }
    }
    let mut calls = 0_u64;
    for (step, passes) in siblings.iter().copied().zip(passes) {
        let limit = program.options.steps[step]
            .flow
            .limits
            .get(Measure::AgentCalls);
        calls = calls.checked_add(least(product(passes, calls_of_pass(program, step)), limit)?)?;
    }
    Some(calls)
}

/// How often the sender has this step done again. A work package goes back alone, and each has its own count.
fn times_sent_back(program: &Program, sender: usize, step: usize) -> Bound {
    let steps = &program.mission.steps;
    let times = Some(u64::from(steps[sender].attempts - 1));
    let pipeline_of = |step: usize| steps[step].for_each.as_ref().map(|lanes| lanes.group);
    match pipeline_of(sender) {
        Some(pipeline) if pipeline_of(step) != Some(pipeline) => {
            product(times, items(program, sender))
        }
        _ => times,
    }
}

fn items(program: &Program, step: usize) -> Bound {
    let flow = &program.options.steps[step].flow;
    if let Some(pipeline) = &program.tree.nodes[step].pipeline {
        let bounds = pipeline
            .steps()
            .filter_map(|member| program.options.steps[member].flow.max_items);
        return bounds.min().map(|most| most as u64);
    }
    match &flow.items {
        Some(items) => items
            .list
            .length(&program.policy)
            .or(flow.max_items)
            .map(|most| most as u64),
        None => Some(1),
    }
}

fn calls_of_pass(program: &Program, step: usize) -> Bound {
    let (declared, flow) = (
        &program.mission.steps[step],
        &program.options.steps[step].flow,
    );
    let of_attempt = match &declared.action {
        _ if flow.has_body() => {
            let limit = flow
                .callee_limits()
                .and_then(|limits| limits.get(Measure::AgentCalls));
            least(calls_in(program, &program.tree.nodes[step].children), limit)
        }
        Action::Agent(_) if flow.returns.is_some() => Some(u64::from(1 + MOST_MENDS)),
        Action::Agent(_) => Some(1),
        _ => Some(0),
    };
    // With `rework`, a failure goes back at once. Only an agent that breaks off is tried again in the same pass.
    let is_one_agent = !flow.has_body() && flow.items.is_none() && flow.repeat.is_none();
    let attempts = if declared.rework.is_none() || is_one_agent {
        declared.attempts
    } else {
        1
    };
    let rounds = flow.repeat.as_ref().map_or(1, |repeat| repeat.rounds);
    product(
        product(of_attempt, Some(u64::from(attempts) * u64::from(rounds))),
        items(program, step),
    )
}
