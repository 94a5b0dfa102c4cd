//! One attempt at a command or an agent's step. The functions stand in the order of its phases:
//! `enter`, `prepare`, `issue`, `check`, `move_to_done_lane`, and then `succeed` or `fail`.

use std::sync::Arc;

use kittyc_compiler::{Action, Brief, Input, Step};

use super::lanes::Entry;
use super::turn::Turn;
use super::{expression, glossary, lanes, products, verdict};
use crate::event::{Completed, Event, Fault, Issued, StepResult};
use crate::{
    Attempt, AttemptEnd, Effect, Failure, MoveOccasion, Notice, Output, PreparePurpose, Prompt,
    Result, Task, Work,
};

/// How much of the end of a failure's details is kept for the next attempt.
const FEEDBACK_BYTES: usize = 16 << 10;

/// Chooses who does the attempt, and takes its work package through the step's first lanes.
pub fn enter(turn: &mut Turn, task: &Task) -> Result<()> {
    let agent = match turn.step(task).action {
        Action::Shell { .. } => Some("sh".to_owned()),
        _ => turn.world.agent_for(task.step, turn.run.agent.as_deref())?,
    };
    let attempt = Arc::new(Attempt {
        task: task.clone(),
        number: turn.next_attempt(task),
        is_handed_out: agent.is_none(),
        agent,
        env: vec![],
        feedback: turn.task_record(task).feedback.clone(),
    });
    match lanes::entry(turn, task)? {
        Entry::Moves(moves) if moves.is_empty() => prepare(turn, &attempt),
        Entry::Moves(moves) => {
            let occasion = MoveOccasion::Start;
            turn.start(
                &task.id,
                Work::Move {
                    attempt,
                    moves,
                    occasion,
                },
            );
            Ok(())
        }
        Entry::Refused(failure) => fail(turn, &attempt, &Output::default(), failure),
    }
}

/// Fills in the step's texts. That comes after the moves, so that they see the package's new lane.
pub fn prepare(turn: &mut Turn, attempt: &Attempt) -> Result<()> {
    if !turn.may_start_work() {
        return Ok(());
    }
    start_preparing(turn, attempt.clone(), PreparePurpose::Start)
}

pub fn start_preparing(
    turn: &mut Turn,
    mut attempt: Attempt,
    purpose: PreparePurpose,
) -> Result<()> {
    let task = attempt.task.clone();
    attempt.env = render_env(turn, &task)?;
    let prompt = match &turn.step(&task).action {
        Action::Agent(brief) => Some(render_prompt(turn, &task, brief)?),
        _ => None,
    };
    let attempt = Arc::new(attempt);
    turn.start(
        &task.id,
        Work::Prepare {
            attempt,
            prompt,
            purpose,
        },
    );
    Ok(())
}

pub fn render_env(turn: &mut Turn, task: &Task) -> Result<Vec<(String, String)>> {
    let mut env = Vec::new();
    for (name, template) in &turn.step(task).env {
        env.push((name.clone(), expression::render(turn, task, template)?));
    }
    Ok(env)
}

fn render_prompt(turn: &mut Turn, task: &Task, brief: &Brief) -> Result<Prompt> {
    let step = turn.step(task);
    let instructions = match &brief.prompt {
        // In Spec Kitty's templates, `$ARGUMENTS` stands for what the user asked for.
        Some(prompt) if turn.program.options.steps[task.step].has_team_template => {
            let goal = turn.run.inputs.get("goal").map_or("", String::as_str);
            expression::render(turn, task, prompt)?.replace("$ARGUMENTS", goal)
        }
        Some(prompt) => expression::render(turn, task, prompt)?,
        None => {
            let description = expression::render_optional(turn, task, step.description.as_ref())?;
            format!("{}\n\n{}", step.title, description.unwrap_or_default())
        }
    };
    let mut inputs = Vec::new();
    for input in &turn.program.mission.inputs {
        if input.name != Input::SLUG
            && let Some(text) = expression::input_text(turn, input)
        {
            inputs.push((input.name.clone(), text.clone()));
        }
    }
    Ok(Prompt {
        instructions,
        expected_output: expression::render_optional(turn, task, brief.expected_output.as_ref())?,
        inputs,
        glossary_text: glossary::text_to_check(turn, task)?,
    })
}

/// Records the start. From here on the step may have had its effect.
pub fn issue(turn: &mut Turn, attempt: &Arc<Attempt>) -> Result<()> {
    if !turn.may_start_work() {
        return Ok(());
    }
    turn.record(Event::NextStepIssued(Issued {
        step_id: attempt.task.id.clone(),
        attempt: attempt.number,
        agent_id: attempt.agent.clone(),
        handed_out: attempt.is_handed_out,
        host: turn.state.session.host.clone(),
        raci: turn.step(&attempt.task).raci.clone(),
    }));
    if !attempt.is_handed_out {
        turn.start(&attempt.task.id, Work::Execute(attempt.clone()));
    }
    Ok(())
}

/// The work itself went well. Evaluates `ensures`, and starts `verify`.
pub fn check(turn: &mut Turn, attempt: &Arc<Attempt>, output: &Output) -> Result<()> {
    if let Some(failure) = first_unmet_check(turn, &attempt.task, output)? {
        return fail(turn, attempt, output, failure);
    }
    if turn.step(&attempt.task).verify.is_none() {
        return move_to_done_lane(turn, attempt, output);
    }
    let verify = Work::Verify {
        attempt: attempt.clone(),
        output: output.clone(),
    };
    turn.start(&attempt.task.id, verify);
    Ok(())
}

fn first_unmet_check(turn: &mut Turn, task: &Task, output: &Output) -> Result<Option<Failure>> {
    let step = turn.step(task);
    if output.is_cut && step.is_output_read() {
        let cause = "printed more than the limit of 1 MiB that an expression can read".to_owned();
        return Ok(Some(Failure::new(
            StepResult::OutputTooLarge,
            cause,
            String::new(),
        )));
    }
    for ensures in &step.ensures {
        match expression::holds_of_output(turn, task, ensures, &output.message) {
            Ok(true) => {}
            Ok(false) => {
                let cause = format!("does not meet `ensures: {}`", ensures.text);
                let mut failure =
                    Failure::new(StepResult::CheckFailed, cause, output.message.clone());
                if verdict::is_read_by(ensures) {
                    verdict::explain(turn, task, &output.message, &mut failure)?;
                }
                return Ok(Some(failure));
            }
            Err(error) => return Ok(Some(Failure::of_error(StepResult::CheckFailed, &error))),
        }
    }
    Ok(None)
}

/// The checks have passed. Moves the work package to the step's goal, which may run the review gate.
pub fn move_to_done_lane(turn: &mut Turn, attempt: &Arc<Attempt>, output: &Output) -> Result<()> {
    let Some(goal) = lanes::move_to_goal(turn, &attempt.task)? else {
        return succeed(turn, attempt, output);
    };
    let work = Work::Move {
        attempt: attempt.clone(),
        moves: vec![goal],
        occasion: MoveOccasion::Success(output.clone()),
    };
    turn.start(&attempt.task.id, work);
    Ok(())
}

pub fn on_move_refused(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    occasion: &MoveOccasion,
    reason: &str,
    failure: &Failure,
) -> Result<()> {
    match occasion {
        MoveOccasion::Start => fail(turn, attempt, &Output::default(), failure.clone()),
        MoveOccasion::Success(output) => fail(turn, attempt, output, failure.clone()),
        // The attempt has failed already.
        MoveOccasion::Failure { .. } => {
            turn.tell(Notice::Refused {
                reason: reason.to_owned(),
            });
            Ok(())
        }
    }
}

pub fn succeed(turn: &mut Turn, attempt: &Arc<Attempt>, output: &Output) -> Result<()> {
    let task = &attempt.task;
    let mut completed = completed(attempt, output, StepResult::Success);
    if turn.step(task).keeps_output {
        completed.output = Some(output.message.clone());
    }
    turn.record(Event::NextStepAutoCompleted(completed));
    turn.effect(Effect::Ended(Box::new(AttemptEnd {
        attempt: attempt.clone(),
        failure: None,
        last_output: tail(&output.message),
    })));
    products::warn_of_missing(turn, task)?;
    verdict::warn_if_missing(turn, task, &output.message)
}

/// Records the failure, and puts the work package back. Whether there is another attempt is for `retry` to say.
pub fn fail(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    output: &Output,
    failure: Failure,
) -> Result<()> {
    let step = turn.step(&attempt.task);
    turn.record(Event::NextStepAutoCompleted(Completed {
        cause: Some(failure.cause.clone()),
        fault: failure.fault,
        failed_midway: failure.failed_midway,
        advice: failure.advice.clone(),
        timed_out_scope: failure.timed_out_scope.clone(),
        ..completed(attempt, output, failure.result)
    }));
    let stays_in_lane = keeps_package_in_lane(step, &failure);
    let last_output = tail(&failure.details);
    // Only an output that an expression reads may go into the log.
    let comments = step.is_output_read().then(|| last_output.clone());
    turn.effect(Effect::Ended(Box::new(AttemptEnd {
        attempt: attempt.clone(),
        failure: Some(failure),
        last_output,
    })));
    if !stays_in_lane && let Some(back) = lanes::move_after_failure(turn, &attempt.task) {
        let work = Work::Move {
            attempt: attempt.clone(),
            moves: vec![back],
            occasion: MoveOccasion::Failure { comments },
        };
        turn.start(&attempt.task.id, work);
    }
    Ok(())
}

/// Whether the package stays where it is after this failure, and does not go to `lanes.failed`.
fn keeps_package_in_lane(step: &Step, failure: &Failure) -> bool {
    if failure.is_interruption() {
        return true;
    }
    match failure.fault {
        None => false,
        Some(Fault::Setup | Fault::Gate) => true,
        // An agent's step with `rework` is a review. A reviewer that broke off has not judged the package.
        Some(Fault::Agent) => step.rework.is_some(),
    }
}

fn completed(attempt: &Attempt, output: &Output, result: StepResult) -> Completed {
    Completed {
        agent_id: attempt.agent.clone(),
        usage: output.usage,
        conversation_id: output.conversation_id.clone(),
        ..Completed::new(attempt.task.id.clone(), attempt.number, result)
    }
}

fn tail(text: &str) -> String {
    let start = text.ceil_char_boundary(text.len().saturating_sub(FEEDBACK_BYTES));
    text[start..].to_owned()
}
