//! The protocol for agents that do steps themselves: who holds a step, and what they report.

use std::sync::Arc;

use kittyc_compiler::{Code, limits, listed, quoted};

use super::turn::Turn;
use super::{attempt, environment};
use crate::event::{Event, Issued, StepResult};
use crate::status::open_attempts_in_order;
use crate::{
    Attempt, Error, Failure, Instance, Output, PreparePurpose, Report, ReportedResult, Result,
    TaskId,
};

const HOW_TO_LOOK: &str = "`kittyc next` shows what is out";

fn not_held(message: String, help: &str) -> Error {
    Error::new(Code::StepNotHeld, message, help)
}

fn hand_outs<'a>(turn: &Turn<'a>) -> Vec<&'a Issued> {
    if turn.run.ending.is_some() {
        return vec![];
    }
    let open = open_attempts_in_order(turn.state).into_iter();
    open.filter(|issued| issued.handed_out)
        .map(|issued| &**issued)
        .collect()
}

pub fn on_report(turn: &mut Turn, report: &Report) -> Result<()> {
    let Some(issued) = reported_on(turn, report)? else {
        return Ok(());
    };
    let mut attempt = attempt_of(turn, issued)?;
    if let Some(ty) = &turn.flow(&attempt.task).returns
        && report.result == ReportedResult::Success
        && report.note.is_none()
    {
        let message = format!(
            "`{}` must answer with a value of the type `{}`",
            issued.step_id, ty.name
        );
        return Err(Error::new(
            Code::UsageInvalid,
            message,
            "give it as JSON with `--note`; the step is still out",
        ));
    }
    attempt.agent = Some(report.agent.clone());
    environment::fill_in(turn, &mut attempt)?;
    let attempt = Arc::new(attempt);
    let message = report.note.clone().unwrap_or_default();
    let output = Output {
        is_cut: message.len() > limits::STEP_OUTPUT_BYTES,
        message,
        ..Output::default()
    };
    let word = match report.result {
        ReportedResult::Success => return attempt::end_work(turn, &attempt, &output, None),
        ReportedResult::Failed => "failed",
        ReportedResult::Blocked => "blocked",
    };
    let cause = format!("was reported as {word} by {}", report.agent);
    let failure = Failure::new(StepResult::Failed, cause, output.message.clone());
    attempt::end_work(turn, &attempt, &output, Some(failure))
}

/// The hand-out that a report is about. With nothing out there is none, and the report means "go on".
fn reported_on<'a>(turn: &Turn<'a>, report: &Report) -> Result<Option<&'a Issued>> {
    let out = hand_outs(turn);
    let issued = match (&report.task, out.as_slice()) {
        (None, []) => return Ok(None),
        (None, [only]) => *only,
        (None, several) => {
            let ids = listed(several.iter().map(|issued| &issued.step_id), "and");
            let help = "name yours with `--step`, or take one with `--claim`";
            return Err(not_held(format!("several steps are out: {ids}"), help));
        }
        (Some(name), _) => out
            .iter()
            .find(|issued| issued.step_id.as_str() == name)
            .or_else(|| only_one_of_step(turn, &out, name))
            .ok_or_else(|| {
                not_held(
                    format!("`{name}` is not handed out, so this report is stale"),
                    HOW_TO_LOOK,
                )
            })?,
    };
    let task = &issued.step_id;
    if let Some(holder) = &issued.agent_id
        && *holder != report.agent
    {
        let message = format!(
            "`{task}` was handed to `{holder}`, not to `{}`",
            report.agent
        );
        return Err(not_held(message, &how_to_get_a_step(turn, task, holder)));
    }
    if report
        .attempt
        .is_some_and(|attempt| attempt != issued.attempt)
    {
        let message = format!(
            "`{task}` is now at attempt {}, so this report is stale",
            issued.attempt
        );
        return Err(not_held(message, HOW_TO_LOOK));
    }
    Ok(Some(issued))
}

/// For an agent that has reported on the step of another.
fn how_to_get_a_step(turn: &Turn, task: &TaskId, holder: &str) -> String {
    let take_back = format!(
        "if `{holder}` has gone, `kittyc resume --mission {} --rerun {}` frees the step",
        turn.state.session.slug,
        quoted(task.as_str())
    );
    if hand_outs(turn)
        .iter()
        .any(|issued| issued.agent_id.is_none())
    {
        format!("`--claim` asks for a step of your own; {take_back}")
    } else {
        take_back
    }
}

/// A step in a group may be named by its id alone. An item or a round may not, since a late report could then
/// be taken for the next one's.
fn only_one_of_step<'o, 'a>(
    turn: &Turn,
    out: &'o [&'a Issued],
    id: &str,
) -> Option<&'o &'a Issued> {
    let task = turn.state.schedule().task_named(turn.program, id)?;
    let is_repeated = turn
        .with_parents(task)
        .any(|around| around.instance != Instance::Whole);
    out.iter()
        .find(|issued| issued.step_id == task.id && !is_repeated)
}

fn attempt_of(turn: &Turn, issued: &Issued) -> Result<Attempt> {
    let task = turn.task(&issued.step_id)?;
    Ok(Attempt {
        number: issued.attempt,
        is_handed_out: true,
        ..attempt::new(turn, task, issued.agent_id.clone())
    })
}

/// Gives the agent the first step that nobody holds, unless it holds one already.
pub fn on_claim(turn: &mut Turn, agent: &str) -> Result<()> {
    let out = hand_outs(turn);
    let holds_one = out
        .iter()
        .any(|issued| issued.agent_id.as_deref() == Some(agent));
    if !holds_one && let Some(free) = out.iter().find(|issued| issued.agent_id.is_none()) {
        turn.record(Event::NextStepClaimed {
            step_id: free.step_id.clone(),
            agent_id: agent.to_owned(),
        });
    }
    Ok(())
}

/// Prompts are not committed, so a clone writes those of the hand-outs again.
pub fn rewrite_missing_prompts(turn: &mut Turn) -> Result<()> {
    for issued in hand_outs(turn) {
        if !turn.world.has_prompt(&issued.step_id, issued.attempt) {
            let attempt = attempt_of(turn, issued)?;
            attempt::start_preparing(turn, attempt, PreparePurpose::RewritePrompt)?;
        }
    }
    Ok(())
}
