//! Taking a run up again: an edited mission, fresh attempts, what a crash left, and the mode.

use std::sync::Arc;
use std::time::Duration;

use kittyc_compiler::{Code, DecisionRecord, Diagnostic, Outcome, Program, Verdict};

use super::turn::Turn;
use super::values::input_text;
use super::{accepted_inputs, body, glossary, limits, merge, retrospective, rework};
use crate::event::{Changed, Completed, Event, Issued, Resumed, StepResult, Successor};
use crate::facts::{Mode, ModeSignals};
use crate::next::{Next, next};
use crate::policy::{Decided, Recorder, word};
use crate::status::reason_to_wait_for_rerun;
use crate::{
    Change, Closing, Error, Notice, Remains, Result, ResumeRequest, Role, StepId, TaskId, Work,
    retry,
};

/// Ends a hand-out that has the old prompt, and what a crash left of a step that is gone.
pub fn take_back_outdated(turn: &mut Turn, earlier: Option<&Program>) -> Result<()> {
    for issued in turn.run.open_attempts() {
        let is_outdated = match turn.state.schedule().task(issued.step_id.as_str()) {
            None => true,
            Some(task) => {
                let step_id = &turn.program.options.steps[task.step].full_id;
                issued.handed_out
                    && earlier.is_none_or(|earlier| turn.program.step_differs(earlier, step_id))
            }
        };
        if is_outdated {
            stop_remains(turn, issued, Closing::TakeBack)?;
        }
    }
    Ok(())
}

pub fn adopt(turn: &mut Turn, change: &Change) -> Result<()> {
    let mission = &turn.program.mission;
    let mut taken_over_by = None;
    if mission.key != turn.run.key
        && let Some(target) = &change.target
    {
        taken_over_by = Some(Successor {
            key: mission.key.clone(),
            target: target.clone(),
        });
    }
    let changed = Changed {
        source: Arc::new(turn.program.frozen.clone()),
        steps: StepId::in_order(turn.program),
        stdlib: change.stdlib.clone(),
        taken_over_by,
    };
    turn.record_by(&turn.state.session.actor, Event::MissionRunChanged(changed));
    for group in turn
        .state
        .schedule()
        .tasks()
        .filter(|task| task.role == Role::Group)
    {
        let record = turn.task_record(group);
        let steps = body::steps_in(turn, group);
        let ids = steps
            .iter()
            .map(|step| turn.run.step_task_id(Some(&group.id), step.as_str()));
        if group.has_body(record) && !ids.eq(record.children().iter().cloned()) {
            turn.record(Event::GroupChanged {
                step_id: group.id.clone(),
                steps,
            });
        }
    }
    for task in turn.state.schedule().tasks() {
        if !turn.run.is_finished(&task.id) && body::has_outdated_items(turn, task) {
            turn.tell(Notice::KeepsItsItems {
                task: task.id.clone(),
            });
        }
    }
    if change.stdlib != turn.run.stdlib {
        turn.tell(Notice::StandardLibraryChanged);
    }
    Ok(())
}

/// Takes the inputs and flags of a `resume`, and gives failed tasks their attempts again.
pub fn on_resume(turn: &mut Turn, request: &ResumeRequest) -> Result<()> {
    let mission = &turn.program.mission;
    let mut inputs = accepted_inputs(turn.program, &request.inputs)?;
    for input in &mission.inputs {
        // A default counts as a value, since earlier steps may have used it.
        if let Some(first) = input_text(turn, input)
            && inputs.get(&input.name).is_some_and(|now| now != first)
        {
            return Err(Error::new(
                Code::InputInvalid,
                format!("`{}` is already `{first}` in this run", input.name),
                "start a new run to give it another value",
            ));
        }
    }
    inputs.retain(|name, _| !turn.run.inputs.contains_key(name));
    let resumed = Resumed {
        inputs,
        agent: request
            .agent
            .clone()
            .filter(|agent| Some(agent) != turn.run.agent.as_ref()),
        jobs: request.jobs.filter(|jobs| Some(*jobs) != turn.run.jobs),
    };
    let has_news = !resumed.inputs.is_empty() || resumed.agent.is_some() || resumed.jobs.is_some();
    let is_held = turn
        .run
        .rate_limited
        .iter()
        .any(|id| retry::is_held_by_provider(turn.run.task(id)));
    if has_news || is_held || turn.run.needs_resume() || will_go_on(turn) {
        turn.record_by(&turn.state.session.actor, Event::MissionRunResumed(resumed));
    }
    Ok(())
}

/// The log says who took a run further. A `resume` that finds nothing to do records nothing, so it cannot fork the run.
fn will_go_on(turn: &Turn) -> bool {
    // The event would also cut short the wait for a provider's rate limit.
    if !turn.run.rate_limited.is_empty() {
        return false;
    }
    let (program, state) = (turn.program, turn.state);
    let mut left_running = turn.run.open_attempts().filter(|issued| !issued.handed_out);
    left_running
        .any(|issued| reason_to_wait_for_rerun(program, state, turn.world, issued).is_none())
        || !matches!(next(program, state, turn.now), Next::Wait(_))
}

/// Deals with the attempts that the log shows as open, and that no kittyc is driving.
pub fn recover(turn: &mut Turn, rerun: &[String]) -> Result<()> {
    let resets = rework::plan_reruns(turn, rerun)?;
    for issued in turn.run.open_attempts() {
        let is_rerun = resets
            .iter()
            .any(|reset| rework::reaches(turn, reset, &issued.step_id));
        let task = turn.state.schedule().task(issued.step_id.as_str());
        let is_once = task.is_some_and(|task| turn.step(task).once);
        // A `once` step is better finished than cut off. Of a hand-out, only its `verify` can be left.
        if is_once && !is_rerun && !issued.handed_out {
            close_attempt(turn, &issued.step_id, Closing::OnlyIfAbandoned)?;
        } else {
            let closing = if is_rerun {
                Closing::TakeBack
            } else {
                Closing::OnlyIfAbandoned
            };
            stop_remains(turn, issued, closing)?;
        }
    }
    Ok(())
}

pub fn stop_remains(turn: &mut Turn, issued: &Issued, closing: Closing) -> Result<()> {
    if turn.world.remains_of(&issued.step_id, issued.attempt) != Remains::Alive {
        return close_attempt(turn, &issued.step_id, closing);
    }
    turn.start(
        &issued.step_id,
        Work::StopRemains {
            attempt: issued.attempt,
            closing,
        },
    );
    Ok(())
}

/// Records the end of an open attempt if its result will never come, or if it is taken back.
pub fn close_attempt(turn: &mut Turn, id: &TaskId, closing: Closing) -> Result<()> {
    let Some(issued) = turn.run.task(id).state.open_attempt() else {
        return Ok(());
    };
    if closing == Closing::OnlyIfAbandoned && !is_abandoned(turn, issued)? {
        return Ok(());
    }
    let cause = if issued.handed_out {
        "was taken back"
    } else {
        "lost its kittyc"
    };
    let task = turn.state.schedule().task(id.as_str());
    turn.record(Event::NextStepAutoCompleted(Completed {
        was_abandoned: true,
        usage: task.and_then(|task| {
            turn.world
                .usage_left_by(task.step, issued, turn.run.agent.as_deref())
        }),
        agent_id: issued.agent_id.clone(),
        cause: Some(cause.to_owned()),
        ..Completed::new(id.clone(), issued.attempt, StepResult::Interrupted)
    }));
    Ok(())
}

fn is_abandoned(turn: &Turn, issued: &Issued) -> Result<bool> {
    if !issued.handed_out {
        return Ok(turn.world.remains_of(&issued.step_id, issued.attempt) == Remains::Gone);
    }
    match (
        turn.state.schedule().task(issued.step_id.as_str()),
        &issued.agent_id,
    ) {
        (None, _) => Ok(true),
        (Some(_), Some(_holder)) => Ok(false),
        // Nobody has taken it, and now there may be an agent that kittyc can start for it.
        (Some(task), None) => Ok(turn
            .world
            .agent_for(task.step, turn.run.agent.as_deref())?
            .is_some()),
    }
}

pub fn on_open(turn: &mut Turn, signals: &ModeSignals, stdlib: &str) -> Result<()> {
    if turn.run.ending.is_some() {
        return Ok(());
    }
    if turn.run.stdlib != stdlib {
        turn.record(Event::StandardLibraryChanged {
            stdlib: stdlib.to_owned(),
        });
        turn.tell(Notice::StandardLibraryChanged);
    }
    // `--mode` holds for the rest of the run, until it is given again.
    let last = turn.run.mode_decision.as_ref();
    let earlier_flag = last.and_then(|last| last.first.input["flag"].as_str());
    let has_new_flag = signals.flag.is_some();
    let signals = ModeSignals {
        flag: signals.flag.clone().or(earlier_flag.map(str::to_owned)),
        ..signals.clone()
    };
    let is_logged =
        |now: &DecisionRecord| last.is_some_and(|last| is_same_mode(&last.first, &now.first));
    let decided = turn.ask_for_run(&signals, is_logged)?;
    if has_new_flag {
        warn_if_flag_is_overruled(turn, &signals, &decided)?;
    }
    let mode = decided.value;
    tell_of_waits(turn);
    merge::restart_paused(turn);
    retrospective::withdraw_if_moot(turn, mode);
    limits::withdraw_moot_questions(turn);
    glossary::review_open_questions(turn)
}

/// Policy is asked what the flag would have given without the charter. That decides nothing, so it is not recorded.
fn warn_if_flag_is_overruled(
    turn: &mut Turn,
    signals: &ModeSignals,
    decided: &Decided<Mode>,
) -> Result<()> {
    let without_charter = ModeSignals {
        charter: None,
        ..signals.clone()
    };
    let wanted = Recorder::default().ask(&turn.program.policy, turn.world, &without_charter)?;
    if wanted.value != decided.value {
        let message = format!(
            "`--mode {}` is ignored, since the charter makes the mode `{}`",
            signals.flag.as_deref().unwrap_or_default(),
            word(decided.value)
        );
        let warning = Diagnostic::new(Code::SettingIgnored, message)
            .help("leave the flag out, or change `mode` in `.kittify/charter/charter.md`");
        turn.tell(Notice::Warning(decided.cite(warning).into()));
    }
    Ok(())
}

/// A run that is taken up in the middle of a `backoff` would otherwise seem to hang.
fn tell_of_waits(turn: &mut Turn) {
    for task in turn.state.schedule().ready() {
        let Some(time) = retry::not_before(turn.program, turn.state, task) else {
            continue;
        };
        if let Ok(seconds @ 1..) = u64::try_from(time.duration_since(turn.now).as_secs()) {
            turn.tell(Notice::Waiting {
                task: task.id.clone(),
                wait: Duration::from_secs(seconds),
            });
        }
    }
}

/// The other signals, such as the parent process, differ from one command to the next, and are no news.
fn is_same_mode(earlier: &Verdict, now: &Verdict) -> bool {
    let (Outcome::Chosen(was), Outcome::Chosen(is)) = (&earlier.outcome, &now.outcome) else {
        return false;
    };
    was.value == is.value && was.rule == is.rule && earlier.input["flag"] == now.input["flag"]
}
