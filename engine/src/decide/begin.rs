//! What happens when a task's turn comes: it is skipped, asked about, or sets out on an attempt.

use kittyc_compiler::{Action, Binding};

use super::turn::Turn;
use super::{
    attempt, audit, body, expression, glossary, inputs, invariants, lanes, limits, products,
    retrospective, term_sources, workspace,
};
use crate::event::{Completed, Event, StepResult};
use crate::{Instance, Notice, Result, Role, Task, TaskState, TermCheck, TermsPurpose, Work};

pub fn begin(turn: &mut Turn, task: &Task) -> Result<()> {
    let step = turn.step(task);
    if step.once
        && let Some(elsewhere) = &turn.task_record(task).done_on_other_side
    {
        adopt_success(turn, task, elsewhere);
        return Ok(());
    }
    if let Some(why) = reason_to_skip(turn, task)? {
        turn.skip(task, why);
        return Ok(());
    }
    let mission = &turn.program.mission;
    if let Some(name) = step
        .reads_inputs
        .iter()
        .find(|name| !turn.run.has_input(mission, name))
    {
        inputs::ask_for(turn, task, name);
        return Ok(());
    }
    if !invariants::allow_start(turn, task) {
        return Ok(());
    }
    if workspace::open_if_due(turn, task) {
        // The task begins again on the next tick, and then has its workspace.
        return Ok(());
    }
    if task.role != Role::Work {
        return attempt::enter(turn, task);
    }
    if let Some(Binding::Stop { is_failure }) = turn.flow(task).binding {
        body::stop(turn, task, is_failure);
        return Ok(());
    }
    if let Some(name) = inputs::recommended_and_missing(turn, task) {
        // The task begins again afterwards.
        inputs::offer(turn, task, name);
        return Ok(());
    }
    match &step.action {
        Action::Approval { significance } => audit::open(turn, task, significance.as_ref()),
        Action::Retrospective => retrospective::request(turn, task),
        _ if limits::ask_if_in_the_way(turn, task) => Ok(()),
        Action::Shell { .. } => attempt::enter(turn, task),
        Action::Agent(_) => check_terms(turn, task),
    }
}

fn reason_to_skip(turn: &mut Turn, task: &Task) -> Result<Option<String>> {
    if let Some(why) = nothing_to_undo(turn, task) {
        return Ok(Some(why));
    }
    if let Some(when) = &turn.step(task).when
        && evaluates_when(turn, task)
        && !expression::holds(turn, task, when)?
    {
        return Ok(Some(format!("`{}` is false", when.text)));
    }
    if let Some(why) = products::reason_to_skip(turn, task)? {
        return Ok(Some(why));
    }
    lanes::reason_to_skip(turn, task)
}

/// A step's `when` is evaluated once, unless it is about the work package or reads the item.
fn evaluates_when(turn: &Turn, task: &Task) -> bool {
    let is_filtered = turn
        .flow(task)
        .items
        .as_ref()
        .is_some_and(|items| items.is_filtered);
    match task.instance {
        Instance::Whole => !is_filtered,
        Instance::Item(_) => is_filtered,
        Instance::Package => true,
        Instance::Round(_) => false,
    }
}

fn nothing_to_undo(turn: &Turn, task: &Task) -> Option<String> {
    let undone = turn.undone_by(task)?;
    let record = turn.task_record(undone);
    let has_started = record.has_started || matches!(record.state, TaskState::Done { .. });
    (!has_started).then(|| {
        format!(
            "`{}` has not started, so there is nothing to undo",
            undone.id
        )
    })
}

/// A `once` step that succeeded on a dropped side of a fork has had its effect, so it counts as done here too.
fn adopt_success(turn: &mut Turn, task: &Task, elsewhere: &Completed) {
    turn.record(Event::NextStepAutoCompleted(Completed {
        agent_id: elsewhere.agent_id.clone(),
        output: elsewhere.output.clone(),
        ..Completed::new(
            task.id.clone(),
            turn.next_attempt(task),
            StepResult::Success,
        )
    }));
    turn.tell(Notice::DoneOnOtherSide {
        task: task.id.clone(),
    });
}

fn check_terms(turn: &mut Turn, task: &Task) -> Result<()> {
    let Some(sources) = term_sources::before(turn, task)? else {
        return attempt::enter(turn, task);
    };
    let purpose = match turn.task_record(task).blocked_text_hash {
        None => TermsPurpose::Gate,
        Some(_) => TermsPurpose::GateAgain,
    };
    turn.start(&task.id, Work::CheckTerms { sources, purpose });
    Ok(())
}

pub fn on_terms_checked(turn: &mut Turn, task: &Task, check: Option<&TermCheck>) -> Result<()> {
    if !turn.may_start_work(task) {
        return Ok(());
    }
    if let Some(check) = check
        && glossary::pass_gate(turn, task, check)? == glossary::Gate::Closed
    {
        return Ok(());
    }
    attempt::enter(turn, task)
}
