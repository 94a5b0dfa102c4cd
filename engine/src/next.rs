//! Chooses what a run does next: which task's turn it is, within `max_parallel`.

use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{Mission, Pipeline, Program, Step};

use crate::event::Issued;
use crate::halt::{self, Halts};
use crate::retry::{self, AfterFailure};
use crate::schedule::has_packages;
use crate::{
    FailureKind, PreparePurpose, QuestionId, QuestionKind, RecordedFailure, Role, Run, State, Task,
    TaskId, TaskState, Work, stop,
};

pub enum Next<'a> {
    Begin(&'a Task),
    AskForInput {
        task: &'a Task,
        name: &'a str,
    },
    /// Find the work packages of this task's pipeline.
    Expand(&'a Task, &'a Pipeline),
    /// It is this task's turn in the merge queue.
    Merge(&'a Task),
    /// All the tasks in this one have finished.
    Close(&'a Task),
    /// The task is skipped, since that `stop` step has been reached.
    SkipAfterStop {
        task: &'a Task,
        stop: &'a TaskId,
    },
    /// A task has failed, and its work goes back to the step at this position.
    SendBack {
        sender: &'a Task,
        target: usize,
    },
    Tolerate(&'a Task),
    /// The group fails, because of this failure in it.
    FailGroup(&'a Task, &'a Arc<RecordedFailure>),
    ReleaseCleanUp(&'a Task),
    RewindCleanUp(&'a Task),
    /// This audit was rejected, and the clean-ups are done.
    EndByRejection(&'a TaskId),
    /// The run is canceled, and no job of this process will end this attempt.
    TakeBack(&'a Issued),
    /// The run is canceled, so this task leaves the merge queue and its work stays in its worktree.
    KeepWork(&'a TaskId),
    EndByCancellation,
    Complete,
    /// Nothing can start until a job ends, a question is answered, a person steps in or this time comes.
    Wait(Option<Timestamp>),
}

pub fn next<'a>(program: &'a Program, state: &'a State, now: Timestamp) -> Next<'a> {
    if state.run().ending.is_some() {
        return Next::Wait(None);
    }
    if let Some(next) = wind_down(program, state) {
        return next;
    }
    if state.has_given_up(program) {
        return Next::Wait(None);
    }
    // A merge is the end of a step's work. So it goes ahead in a halt, and before anything new branches off.
    if let Some(task) = next_to_merge(state) {
        return Next::Merge(task);
    }
    let halts = Halts::of(program, state);
    if let Some(next) = deal_with_failures(program, state, &halts, now) {
        return next;
    }
    let is_halted = halts.of_whole_run().next().is_some();
    if is_halted && halts.are_cleanups_done() {
        let mut failures = halts.of_whole_run().filter_map(|halt| halt.failure);
        return match failures.find(|failure| failure.kind == FailureKind::Rejection) {
            Some(rejection) if !state.has_jobs() && state.run().cancellation.is_none() => {
                Next::EndByRejection(&rejection.task)
            }
            _ => Next::Wait(None),
        };
    }
    if state.schedule().is_all_finished() && !state.has_jobs() {
        return Next::Complete;
    }
    if state.jobs().any(|(_, work)| holds_the_queue(work)) {
        return Next::Wait(None);
    }
    first_ready(program, state, &halts, now)
}

/// What a canceled run does besides its clean-ups, which go ahead as in any halt.
fn wind_down<'a>(program: &'a Program, state: &'a State) -> Option<Next<'a>> {
    let cancellation = state.run().cancellation.as_ref()?;
    let is_awaited_cleanup = |issued: &Issued| {
        let task = state.schedule().task(issued.step_id.as_str());
        issued.handed_out
            && !cancellation.skips_cleanups
            && task.is_some_and(|task| halt::is_in_cleanup(program, state, task))
    };
    for issued in state.run().open_attempts() {
        if state.job_of(&issued.step_id).is_none() && !is_awaited_cleanup(issued) {
            return Some(Next::TakeBack(issued));
        }
    }
    let mut queued = state.run().merge_queue.iter();
    if let Some(task) = queued.find(|task| state.job_of(task).is_none()) {
        return Some(Next::KeepWork(task));
    }
    let is_quiet = !state.has_jobs() && state.run().open_attempt_count() == 0;
    let is_over =
        is_quiet && (cancellation.skips_cleanups || Halts::of(program, state).are_cleanups_done());
    is_over.then_some(Next::EndByCancellation)
}

/// One merge is made at a time.
fn next_to_merge(state: &State) -> Option<&Task> {
    let is_under_way = |task| state.job_of(task).is_some();
    if state.run().merge_queue.iter().any(is_under_way) {
        return None;
    }
    halt::due_merges(state).next()
}

/// A task that is tried again needs nothing here: it is among the ready tasks.
fn deal_with_failures<'a>(
    program: &'a Program,
    state: &'a State,
    halts: &Halts<'a>,
    now: Timestamp,
) -> Option<Next<'a>> {
    let mut failed = halt::failed_tasks(program, state);
    if let Some((task, ..)) = failed.find(|(task, _, after)| {
        *after == AfterFailure::Tolerate && state.job_of(&task.id).is_none()
    }) {
        return Some(Next::Tolerate(task));
    }
    if let Some(cleanup) = halts.cleanup_to_release() {
        return Some(Next::ReleaseCleanUp(cleanup));
    }
    if let Some((group, failure)) = halts.group_to_fail() {
        return Some(Next::FailGroup(group, failure));
    }
    if let Some(cleanup) = halts.cleanup_to_rewind() {
        return Some(Next::RewindCleanUp(cleanup));
    }
    for (sender, _, after) in halt::failed_tasks(program, state) {
        let AfterFailure::SendBack(target) = after else {
            continue;
        };
        if halts.hold_back(sender) || must_wait(program, state, sender, now).is_some() {
            continue;
        }
        if let Some(stop) = stop::stopped_by(program, state, sender) {
            return Some(Next::SkipAfterStop { task: sender, stop });
        }
        // A reset must not pull the ground from under a task that is at work.
        let is_quiet = state.run().open_attempt_count() == 0 && !state.has_jobs();
        return Some(if is_quiet {
            Next::SendBack { sender, target }
        } else {
            Next::Wait(None)
        });
    }
    None
}

fn first_ready<'a>(
    program: &'a Program,
    state: &'a State,
    halts: &Halts,
    now: Timestamp,
) -> Next<'a> {
    let run = state.run();
    let is_halted = halts.of_whole_run().next().is_some();
    let is_at_limit = run
        .questions()
        .any(|question| matches!(question.kind, QuestionKind::Limit(_)));
    if is_at_limit && !is_halted {
        return Next::Wait(None);
    }
    let mut free_slots = run
        .jobs
        .unwrap_or(program.mission.max_parallel)
        .saturating_sub(slot_holders(state, is_halted).len());
    let mut wake_at: Option<Timestamp> = None;
    let mut ready = state.schedule().ready();
    while free_slots > 0
        && let Some(task) = ready.next()
    {
        if !state.may_pick(&task.id) {
            continue;
        }
        if let Some(full) = full_task_around(program, state, task, is_halted) {
            ready.leave(full);
            continue;
        }
        if halts.hold_back(task) {
            if let Some(list) = list_without_cleanups_around(program, state, task) {
                ready.leave(list);
            }
            continue;
        }
        if is_occupied(&program.mission, state, task)
            || halts.must_follow_a_cleanup(task)
            || waits_for_undone(program, state, task)
        {
            continue;
        }
        if let Some(stop) = stop::stopped_by(program, state, task)
            && !stop::has_done_all_its_work(state.run(), task, stop)
        {
            return Next::SkipAfterStop { task, stop };
        }
        if halt::is_held_as_once(program, state, task) {
            // It keeps its slot, so that the declared order holds after a crash too.
            free_slots -= 1;
        } else if let Some(time) = must_wait(program, state, task, now) {
            wake_at = Some(wake_at.map_or(time, |earlier| earlier.min(time)));
        } else if !retry::is_held_by_provider(run.task(&task.id)) {
            return first_action(program, state, task);
        }
    }
    // An agent that has asked for a step gets it at once, and is not kept waiting for another step's backoff.
    let has_hand_out = run.open_attempts().any(|issued| issued.handed_out);
    if has_hand_out && !state.has_jobs() {
        return Next::Wait(None);
    }
    Next::Wait(wake_at)
}

/// The list that this task is an item of, if a halt that holds back one of its items holds back all of them.
fn list_without_cleanups_around<'s>(
    program: &Program,
    state: &'s State,
    item: &Task,
) -> Option<&'s Task> {
    let list = state.schedule().parent_of(item)?;
    let has_cleanups = program
        .tree
        .any_within(list.step, &|step| program.options.steps[step].flow.always);
    (list.role == Role::List && !has_cleanups).then_some(list)
}

/// When the task's wait before its next attempt ends, if that is still to come.
fn must_wait(program: &Program, state: &State, task: &Task, now: Timestamp) -> Option<Timestamp> {
    retry::not_before(program, state, task).filter(|time| *time > now)
}

/// Whether the task depends, directly or not, on one that a clean-up has undone.
fn waits_for_undone(program: &Program, state: &State, task: &Task) -> bool {
    let schedule = state.schedule();
    let mut undone = state
        .run()
        .undone
        .iter()
        .filter_map(|id| schedule.task(id.as_str()));
    undone.any(|undone| {
        let beside = schedule
            .with_parents(task)
            .find(|around| around.parent == undone.parent);
        beside.is_some_and(|beside| {
            !beside.is_cleanup(program)
                && program.tree.upstream_of(beside.step).contains(&undone.step)
        })
    })
}

fn first_action<'a>(program: &'a Program, state: &State, task: &'a Task) -> Next<'a> {
    let mission = &program.mission;
    let run = state.run();
    let record = run.task(&task.id);
    if let Some(pipeline) = &program.tree.nodes[task.step].pipeline
        && task.role == Role::Packages
    {
        return if has_packages(program, run, task.parent.as_ref(), pipeline) {
            Next::Close(task)
        } else {
            Next::Expand(task, pipeline)
        };
    }
    // One that has failed is not closed. It begins again below.
    let is_open = matches!(record.state, TaskState::Pending);
    if task.has_body(record) && (is_open || has_been_given_more_rounds(program, run, task)) {
        return Next::Close(task);
    }
    match inputs_needed_first(mission, &mission.steps[task.step])
        .find(|name| !run.has_input(mission, name))
    {
        Some(name) => Next::AskForInput { task, name },
        None => Next::Begin(task),
    }
}

/// Whether a loop whose last round went well may have another, since an edit has raised its `rounds`.
fn has_been_given_more_rounds(program: &Program, run: &Run, task: &Task) -> bool {
    let (Role::Loop, Some(repeat)) = (task.role, &program.options.steps[task.step].flow.repeat)
    else {
        return false;
    };
    let rounds = run.task(&task.id).children();
    let is_done = |round| matches!(run.task(round).state, TaskState::Done { .. });
    rounds.len() < repeat.rounds as usize && rounds.last().is_some_and(is_done)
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

/// A task for each slot that is taken: by an open attempt, a job outside an attempt, or an open question.
/// In a halt, neither a question nor a hand-out may keep the clean-ups waiting.
fn slot_holders(state: &State, is_halted: bool) -> Vec<&TaskId> {
    let run = state.run();
    let mut holders: Vec<&TaskId> = state.jobs().map(|(task, _)| task).collect();
    if !is_halted {
        holders.retain(|task| run.task(task).state.open_attempt().is_none());
        holders.extend(run.open_attempts().map(|issued| &issued.step_id));
        holders.extend(run.questions().map(|question| &question.task));
    }
    holders
}

/// A list, group or call around this task in which as many are at work as its own `max_parallel` allows.
fn full_task_around<'s>(
    program: &Program,
    state: &'s State,
    task: &'s Task,
    is_halted: bool,
) -> Option<&'s Task> {
    let is_full = |around: &&Task| {
        let Some(most) = around.max_parallel(program) else {
            return false;
        };
        let mut holders = slot_holders(state, is_halted);
        holders.retain(|holder| state.run().is_within(holder, Some(&around.id)));
        holders.len() >= most
    };
    state.schedule().with_parents(task).skip(1).find(is_full)
}

/// Whether the task is at work already, or waits for a merge or an answer.
fn is_occupied(mission: &Mission, state: &State, task: &Task) -> bool {
    let run = state.run();
    if run.task(&task.id).state.open_attempt().is_some()
        || state.job_of(&task.id).is_some()
        || run.merge_queue.contains(&task.id)
    {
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
