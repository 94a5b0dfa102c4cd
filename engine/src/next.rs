//! Chooses what a run does next: which task's turn it is, within `max_parallel`.

use std::sync::Arc;

use kittyc_compiler::{ForEachGroup, Mission, NodeKind, Program, Step};

use crate::retry::{self, AfterFailure};
use crate::schedule::items_of;
use crate::{PreparePurpose, QuestionId, RecordedFailure, State, Task, Work};

pub enum Next<'a> {
    Begin(&'a Task),
    AskForInput {
        task: &'a Task,
        name: &'a str,
    },
    /// Find the work packages of this group.
    Expand(&'a ForEachGroup),
    /// A `for_each` step has been through all its items.
    EndForEach(&'a Task),
    /// A task has failed, and its work goes back to the step at this position.
    SendBack {
        sender: &'a Task,
        target: usize,
    },
    Complete,
    /// Nothing can start until a job ends, a question is answered or a person steps in.
    Wait,
}

pub fn next<'a>(program: &'a Program, state: &'a State) -> Next<'a> {
    let run = state.run();
    if run.ending.is_some()
        || state.is_draining()
        || stopping_failures(program, state).next().is_some()
    {
        return Next::Wait;
    }
    // A task that is tried again needs nothing here: it is among the ready tasks below.
    for (sender, _, after) in failed_tasks(program, state) {
        if let AfterFailure::SendBack(target) = after {
            // A reset must not pull the ground from under a task that is at work.
            let is_quiet = run.open_attempt_count() == 0 && !state.has_jobs();
            return if is_quiet {
                Next::SendBack { sender, target }
            } else {
                Next::Wait
            };
        }
    }
    if state.schedule().is_all_finished() {
        return if state.has_jobs() {
            Next::Wait
        } else {
            Next::Complete
        };
    }
    if state.jobs().any(|(_, work)| holds_the_queue(work)) {
        return Next::Wait;
    }

    let mut free_slots = free_slots(&program.mission, state);
    for task in state.schedule().ready() {
        if free_slots == 0 {
            break;
        }
        if is_occupied(&program.mission, state, task) {
            continue;
        }
        if retry::awaits_rerun(&program.mission.steps[task.step], run.task(&task.id)) {
            // It keeps its slot, so that the declared order holds after a crash too.
            free_slots -= 1;
            continue;
        }
        return first_action(program, state, task);
    }
    Next::Wait
}

fn first_action<'a>(program: &'a Program, state: &State, task: &'a Task) -> Next<'a> {
    let mission = &program.mission;
    let run = state.run();
    if let NodeKind::ForEach(group) = &program.body.nodes[task.step].kind {
        if items_of(program, run, group).is_none() {
            return Next::Expand(group);
        }
        if task.item().is_none() {
            return Next::EndForEach(task);
        }
    }
    match inputs_needed_first(mission, &mission.steps[task.step])
        .find(|name| !run.has_input(mission, name))
    {
        Some(name) => Next::AskForInput { task, name },
        None => Next::Begin(task),
    }
}

fn failed_tasks<'a>(
    program: &'a Program,
    state: &'a State,
) -> impl Iterator<Item = (&'a Task, &'a Arc<RecordedFailure>, AfterFailure)> {
    state.run().failures().filter_map(|failure| {
        let task = state.schedule().task(failure.task.as_str())?;
        let step = &program.mission.steps[task.step];
        let after = retry::after_failure(step, state.run().task(&task.id), failure);
        Some((task, failure, after))
    })
}

/// The failures that stop the run until a person gives `resume`.
pub fn stopping_failures<'a>(
    program: &'a Program,
    state: &'a State,
) -> impl Iterator<Item = (&'a Task, &'a Arc<RecordedFailure>)> {
    failed_tasks(program, state)
        .filter(|(.., after)| *after == AfterFailure::StopRun)
        .map(|(task, failure, _)| (task, failure))
}

/// No other task begins during one of these jobs, so that tasks ask and start in their declared order.
/// A lane move is not among them, since it may run the tests.
fn holds_the_queue(work: &Work) -> bool {
    matches!(
        work,
        Work::OfferInput(_)
            | Work::CheckTerms { .. }
            | Work::Prepare {
                purpose: PreparePurpose::Start,
                ..
            }
    )
}

/// An open attempt takes a slot, and so do a job outside an attempt and an open question.
fn free_slots(mission: &Mission, state: &State) -> usize {
    let run = state.run();
    let other_jobs = state
        .jobs()
        .filter(|(task, _)| run.task(task).state.open_attempt().is_none())
        .count();
    let taken = run.open_attempt_count() + other_jobs + run.questions().len();
    run.jobs
        .unwrap_or(mission.max_parallel)
        .saturating_sub(taken)
}

/// Whether the task is at work already, or waits for an answer.
fn is_occupied(mission: &Mission, state: &State, task: &Task) -> bool {
    let run = state.run();
    if run.task(&task.id).state.open_attempt().is_some() || state.job_of(&task.id).is_some() {
        return true;
    }
    let step = &mission.steps[task.step];
    let mut inputs =
        inputs_needed_first(mission, step).chain(step.reads_inputs.iter().map(String::as_str));
    let waits_for_input = inputs.any(|name| run.question(&QuestionId::of_input(name)).is_some());
    waits_for_input || run.questions_holding(&task.id).next().is_some()
}

/// The inputs that must have a value before the step's `when` is evaluated.
fn inputs_needed_first<'m>(mission: &'m Mission, step: &'m Step) -> impl Iterator<Item = &'m str> {
    let required = mission
        .inputs
        .iter()
        .filter(|input| input.required == Some(true));
    required
        .map(|input| &input.name)
        .chain(&step.requires_inputs)
        .map(String::as_str)
}
