//! Which tasks a `stop` step passes over.

use kittyc_compiler::{Action, Program};

use crate::event::flow::Stopped;
use crate::{Run, State, Task, TaskId, TaskState};

/// The `stop` step because of which this task is skipped. Clean-ups and the retrospective still run.
pub fn stopped_by<'s>(program: &Program, state: &'s State, task: &'s Task) -> Option<&'s TaskId> {
    if matches!(
        program.mission.steps[task.step].action,
        Action::Retrospective
    ) {
        return None;
    }
    let mut stops = state.run().stops_around(&task.id);
    let stopped = stops.find(|stopped| !is_spared_as_cleanup(program, state, task, stopped))?;
    Some(&stopped.step_id)
}

/// Whether the task is in a clean-up of the stopped mission. A `stop` in that very clean-up does end it.
fn is_spared_as_cleanup(program: &Program, state: &State, task: &Task, stopped: &Stopped) -> bool {
    for around in state.schedule().with_parents(task) {
        if Some(&around.id) == stopped.call.as_ref() {
            return false;
        }
        if around.is_cleanup(program) && !state.run().is_within(&stopped.step_id, Some(&around.id))
        {
            return true;
        }
    }
    false
}

pub fn reason_to_skip(stop: &TaskId) -> String {
    format!("`{stop}` has stopped the mission")
}

/// Whether this is an open group, list or loop in which the `stop` has cut nothing short.
pub fn has_done_all_its_work(run: &Run, task: &Task, stop: &TaskId) -> bool {
    let record = run.task(&task.id);
    let reason = reason_to_skip(stop);
    let was_cut_short =
        |child| matches!(&run.task(child).state, TaskState::Skipped { why } if *why == reason);
    task.has_body(record)
        && matches!(record.state, TaskState::Pending)
        && !run.is_within(stop, Some(&task.id))
        && !record.children().iter().any(was_cut_short)
}
