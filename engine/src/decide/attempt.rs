//! One attempt at a command or an agent's step. The functions stand in the order of its phases:
//! `enter`, `take_up_package`, `prepare`, `issue`, `end_work`, `check`, `check_output_terms`,
//! `move_to_done_lane`, and then `succeed` or `failure::fail`.

use std::sync::Arc;

use kittyc_compiler::{Action, Brief, Measure, PolicyValue};

use super::failure::{fail, is_handled};
use super::lanes::Entry;
use super::turn::Turn;
use super::{
    body, changed_files, changes, environment, expression, lanes, limits, merge, products,
    term_sources, typed_answer, values, verdict,
};
use crate::event::changes::Watch;
use crate::event::{Completed, Event, Issued, StepResult};
use crate::{
    Attempt, AttemptEnd, Effect, Failure, MoveOccasion, Notice, Output, PreparePurpose, Prompt,
    Result, Role, Task, Work,
};

/// How much of the end of a failure's details is kept for the next attempt.
const FEEDBACK_BYTES: usize = 16 << 10;

/// The task's next attempt, with nothing filled in yet.
pub fn new(turn: &Turn, task: &Task, agent: Option<String>) -> Attempt {
    Attempt {
        task: task.clone(),
        number: turn.next_attempt(task),
        is_handed_out: task.is_done_by_agent(turn.program) && agent.is_none(),
        agent,
        env: vec![],
        stdin: None,
        cwd: None,
        budget: None,
        price_of_call: 0.0,
        workspace: turn.workspace_of(task).cloned(),
        writes: None,
        // The steps of a group that is done again are told why.
        feedback: turn
            .with_parents(task)
            .find_map(|around| turn.task_record(around).feedback.clone()),
    }
}

/// Chooses who does the attempt, and where.
pub fn enter(turn: &mut Turn, task: &Task) -> Result<()> {
    let agent = match turn.step(task).action {
        _ if task.role != Role::Work => None,
        Action::Shell { .. } => Some(Issued::COMMAND.to_owned()),
        _ => turn.world.agent_for(task.step, turn.run.agent.as_deref())?,
    };

    let attempt = Arc::new(new(turn, task, agent));
    let Some(workspace) = &attempt.workspace else {
        return take_up_package(turn, &attempt);
    };
    let may_start_over = workspace.opened.step_id == task.id;
    turn.start(
        &task.id,
        Work::EnterWorkspace {
            attempt,
            may_start_over,
        },
    );
    Ok(())
}

/// Takes the attempt's work package through the step's first lanes.
pub fn take_up_package(turn: &mut Turn, attempt: &Arc<Attempt>) -> Result<()> {
    let task = &attempt.task;
    if !turn.may_start_work(task) {
        return Ok(());
    }
    match lanes::entry(turn, task)? {
        Entry::Moves(moves) if moves.is_empty() => prepare(turn, attempt),
        Entry::Moves(moves) => {
            lanes::start_moves(turn, attempt, moves, MoveOccasion::Start);
            Ok(())
        }
        Entry::Refused(failure) => fail(turn, attempt, &Output::default(), failure),
    }
}

/// Fills in the step's texts. That comes after the moves, so that they see the package's new lane.
pub fn prepare(turn: &mut Turn, attempt: &Arc<Attempt>) -> Result<()> {
    if !turn.may_start_work(&attempt.task) {
        return Ok(());
    }
    if attempt.task.role != Role::Work {
        return body::open(turn, attempt);
    }
    let prepared = start_preparing(turn, Attempt::clone(attempt), PreparePurpose::Start);
    // An expression that cannot be evaluated stops the run, unless the mission deals with this task's failure.
    if let Err(error) = &prepared {
        let failure = Failure::of_error(StepResult::Failed, error);
        if is_handled(turn, &attempt.task, &failure) {
            return fail(turn, attempt, &Output::default(), failure);
        }
    }
    prepared
}

pub fn start_preparing(
    turn: &mut Turn,
    mut attempt: Attempt,
    purpose: PreparePurpose,
) -> Result<()> {
    let task = attempt.task.clone();
    environment::fill_in(turn, &mut attempt)?;
    if !attempt.is_handed_out
        && let Some(refusal) = environment::refusal(turn, &attempt)
    {
        return fail(turn, &Arc::new(attempt), &Output::default(), refusal);
    }
    let watch = match purpose {
        PreparePurpose::Start => changes::watch_request(turn, &task),
        PreparePurpose::RewritePrompt => Ok(None),
    };
    let watch = match watch {
        Ok(watch) => watch,
        Err(failure) => return fail(turn, &Arc::new(attempt), &Output::default(), *failure),
    };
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
            watch,
        },
    );
    Ok(())
}

fn render_prompt(turn: &mut Turn, task: &Task, brief: &Brief) -> Result<Prompt> {
    let step = turn.step(task);
    let inputs = values::inputs_of(turn, Some(task))?;
    let instructions = match &brief.prompt {
        // In Spec Kitty's templates, `$ARGUMENTS` stands for what the user asked for.
        Some(prompt) if turn.program.options.steps[task.step].has_team_template => {
            let goal = inputs
                .iter()
                .find(|(name, _)| name == "goal")
                .map_or("", |(_, goal)| goal);
            expression::render(turn, task, prompt)?.replace("$ARGUMENTS", goal)
        }
        Some(prompt) => expression::render(turn, task, prompt)?,
        None => {
            let description = expression::render_optional(turn, task, step.description.as_ref())?;
            format!("{}\n\n{}", step.title, description.unwrap_or_default())
        }
    };
    Ok(Prompt {
        instructions,
        expected_output: expression::render_optional(turn, task, brief.expected_output.as_ref())?,
        inputs,
        reads: term_sources::reads(turn, task)?,
        term_sources: term_sources::before(turn, task)?,
        under_review: changed_files::under_review(turn, task),
    })
}

/// Records the start. From here on the step may have had its effect.
pub fn issue(turn: &mut Turn, attempt: &Arc<Attempt>, watch: Option<&Watch>) -> Result<()> {
    // Another task may have used up a limit while this one moved its work package.
    if !turn.may_start_work(&attempt.task) || limits::ask_if_in_the_way(turn, &attempt.task) {
        return Ok(());
    }
    let is_agent = attempt.task.is_done_by_agent(turn.program);
    turn.record(Event::NextStepIssued(Issued {
        step_id: attempt.task.id.clone(),
        attempt: attempt.number,
        agent_id: attempt.agent.clone(),
        handed_out: attempt.is_handed_out,
        host: turn.state.session.host.clone(),
        raci: turn.step(&attempt.task).raci.clone(),
        is_agent_named_sh: is_agent && attempt.agent.as_deref() == Some(Issued::COMMAND),
        watch: watch.cloned(),
        writes: attempt.writes.clone(),
    }));
    if !attempt.is_handed_out {
        turn.start(&attempt.task.id, Work::Execute(attempt.clone()));
    } else if attempt.budget.is_some()
        || turn.budget().left(&attempt.task, Measure::Tokens).is_some()
    {
        turn.tell(Notice::CostUnknown {
            task: attempt.task.id.clone(),
        });
    }
    Ok(())
}

/// The step's command or agent has ended. `mends` is how often the agent has been asked to mend its answer.
pub fn on_executed(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    output: &Output,
    failure: Option<&Failure>,
    mends: u32,
) -> Result<()> {
    if let Some(failure) = failure {
        let at_limit = limits::as_stop_at_limit(turn, &attempt.task, output.usage, failure);
        let mut failure = at_limit.unwrap_or_else(|| failure.clone());
        // The work itself was done before the first request to mend its answer.
        failure.failed_midway |= mends > 0;
        return end_work(turn, attempt, output, Some(failure));
    }
    if let Some(request) = typed_answer::mend_request(turn, &attempt.task, output, mends) {
        if let Some(failure) = limits::as_stop_before_mend(turn, &attempt.task, output.usage) {
            return end_work(turn, attempt, output, Some(failure));
        }
        typed_answer::ask_to_mend(turn, attempt, output, request);
        return Ok(());
    }
    end_work(turn, attempt, output, None)
}

/// The work is over, whether it went well or not. What it has changed is found first, if the task is watched.
pub fn end_work(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    output: &Output,
    failure: Option<Failure>,
) -> Result<()> {
    if let Some(request) = changes::request(turn, &attempt.task) {
        let work = Work::FindChanges {
            attempt: attempt.clone(),
            request,
            output: output.clone(),
            failure,
        };
        turn.start(&attempt.task.id, work);
        return Ok(());
    }
    let refusal = changes::judge_without_files(turn, attempt)?;
    after_work(turn, attempt, output, failure.or(refusal))
}

pub fn after_work(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    output: &Output,
    failure: Option<Failure>,
) -> Result<()> {
    match failure {
        Some(failure) => fail(turn, attempt, output, failure),
        None => check(turn, attempt, output),
    }
}

/// The work itself went well. Checks the answer's type and `ensures`, and starts `verify`.
pub fn check(turn: &mut Turn, attempt: &Arc<Attempt>, output: &Output) -> Result<()> {
    let task = &attempt.task;
    if output.is_cut && (turn.step(task).is_output_read() || turn.flow(task).returns.is_some()) {
        let cause = "printed more than the limit of 1 MiB that an expression can read".to_owned();
        return fail(
            turn,
            attempt,
            output,
            Failure::new(StepResult::OutputTooLarge, cause, String::new()),
        );
    }
    let (value, message) = match typed_answer::read(turn, task, output) {
        Ok(answer) => answer,
        Err(mismatch) => {
            let ty = turn.flow(task).returns.as_ref().map_or("", |ty| &ty.name);
            let cause = format!("gave an answer that is no `{ty}`: {mismatch}");
            return fail(
                turn,
                attempt,
                output,
                Failure::new(StepResult::CheckFailed, cause, output.message.clone()),
            );
        }
    };
    if let Some(failure) = first_unmet_check(turn, task, output, &value)? {
        return fail(turn, attempt, output, failure);
    }
    let output = Output {
        message,
        ..output.clone()
    };
    if turn.step(task).verify.is_none() {
        return check_output_terms(turn, attempt, &output);
    }
    turn.start(
        &task.id,
        Work::Verify {
            attempt: attempt.clone(),
            output,
        },
    );
    Ok(())
}

fn first_unmet_check(
    turn: &mut Turn,
    task: &Task,
    output: &Output,
    value: &PolicyValue,
) -> Result<Option<Failure>> {
    for ensures in &turn.step(task).ensures {
        let objections = match expression::objections(turn, task, ensures, value) {
            Ok(None) => continue,
            Ok(Some(_)) if turn.world.excuses(task, ensures) => continue,
            Ok(Some(objections)) => objections,
            Err(error) => return Ok(Some(Failure::of_error(StepResult::CheckFailed, &error))),
        };
        let cause = format!("does not meet `ensures: {}`", ensures.text);
        let mut failure =
            Failure::of_broken_rules(cause, output.message.clone(), &objections.reasons);
        failure.refused_by = objections.citation;
        if verdict::is_read_by(ensures) {
            verdict::explain(turn, task, &output.message, &mut failure)?;
        }
        return Ok(Some(failure));
    }
    Ok(None)
}

/// The checks have passed, so the output is what later steps will build on.
pub fn check_output_terms(turn: &mut Turn, attempt: &Arc<Attempt>, output: &Output) -> Result<()> {
    let Some(sources) = term_sources::after(turn, &attempt.task, output) else {
        return move_to_done_lane(turn, attempt, output);
    };
    let work = Work::CheckOutputTerms {
        attempt: attempt.clone(),
        sources,
        output: output.clone(),
    };
    turn.start(&attempt.task.id, work);
    Ok(())
}

/// Moves the work package to the step's goal, which may run the review gate.
pub fn move_to_done_lane(turn: &mut Turn, attempt: &Arc<Attempt>, output: &Output) -> Result<()> {
    let Some(goal) = lanes::move_to_goal(turn, &attempt.task)? else {
        return succeed(turn, attempt, output);
    };
    lanes::start_moves(
        turn,
        attempt,
        vec![goal],
        MoveOccasion::Success(output.clone()),
    );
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
        MoveOccasion::Merged if failure.is_interruption() => Ok(()),
        // The work is on the branch, whichever lane its package stays in.
        MoveOccasion::Merged => {
            turn.tell(Notice::Refused {
                reason: reason.to_owned(),
            });
            merge::finish(turn, &attempt.task);
            Ok(())
        }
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
    if turn.keeps_output(task) {
        completed.output = Some(output.message.clone());
    }
    turn.record(Event::NextStepAutoCompleted(completed));
    turn.effect(Effect::Ended(Box::new(AttemptEnd {
        attempt: attempt.clone(),
        failure: None,
        last_output: tail(&output.message),
    })));
    if task.role != Role::Work {
        return Ok(());
    }
    // What is written in a worktree reaches the mission's folder only with the merge.
    if attempt.workspace.is_none() {
        products::warn_of_missing(turn, task)?;
    }
    verdict::warn_if_missing(turn, task, &output.message)
}

pub fn completed(attempt: &Attempt, output: &Output, result: StepResult) -> Completed {
    Completed {
        agent_id: attempt.agent.clone(),
        usage: output.usage,
        conversation_id: output.conversation_id.clone(),
        ..Completed::new(attempt.task.id.clone(), attempt.number, result)
    }
}

pub fn tail(text: &str) -> String {
    let start = text.ceil_char_boundary(text.len().saturating_sub(FEEDBACK_BYTES));
    text[start..].to_owned()
}
