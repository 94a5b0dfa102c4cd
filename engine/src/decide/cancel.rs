//! Canceling a run. The request is an event, so it reaches a run in another process and survives a crash.

use kittyc_compiler::Code;

use super::invariants;
use super::turn::{Turn, is_stopped_by};
use crate::event::{CancelRequest, Event};
use crate::{Effect, Ending, Error, Notice, Result, TaskId};

pub fn on_request(turn: &mut Turn, request: &CancelRequest) -> Result<()> {
    let session = &turn.state.session;
    if !session.actor.is_person() {
        return Err(Error::new(
            Code::UsageInvalid,
            "a run cannot be canceled from inside a step",
            "give the command yourself; a mission ends itself with a `stop` step",
        ));
    }
    match &turn.run.ending {
        None => {}
        Some(Ending::Canceled(_)) => return Ok(()),
        Some(_) => {
            return Err(Error::new(
                Code::UsageInvalid,
                format!("the run of `{}` has ended already", session.slug),
                format!("`kittyc status --mission {}` shows how", session.slug),
            ));
        }
    }
    let is_news = match &turn.run.cancellation {
        None => true,
        Some(earlier) => request.skips_cleanups && !earlier.skips_cleanups,
    };
    if is_news {
        let event = Event::MissionRunCancelRequested(request.clone());
        turn.record_by(&session.actor, event);
    }
    Ok(())
}

/// The request may have come from another process, so every turn looks for jobs that it stops.
pub fn stop_jobs(turn: &mut Turn) {
    if turn.run.cancellation.is_none() {
        return;
    }
    for (task, _) in turn.state.jobs() {
        let must_stop = is_stopped_by(turn.state.stop_level(), turn.is_in_cleanup(task));
        if must_stop && !turn.state.is_told_to_stop(task) {
            turn.effect(Effect::CancelJob(task.clone()));
        }
    }
}

pub fn keep_work(turn: &mut Turn, task: &TaskId) {
    let why = "the run is canceled".to_owned();
    if let Some(workspace) = turn.run.workspace_of(task) {
        turn.tell(Notice::NotMerged {
            workspace: workspace.opened.clone(),
            why: why.clone(),
        });
    }
    turn.record(Event::WorkKept {
        step_id: task.clone(),
        why,
    });
}

/// An invariant that does not hold is recorded, and does not keep the run from ending.
pub fn end(turn: &mut Turn) {
    invariants::allow_end(turn);
    turn.record(Event::MissionRunCanceled {});
}
