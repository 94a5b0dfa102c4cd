//! Finds in the run what an expression reads of a step, an item, a round or an input.

use kittyc_compiler::{
    Action, Code, Diagnostic, Fact, Input, InputKind, PolicyValue, Reading, ValueType, counted,
};

use super::turn::Turn;
use crate::facts::StepState;
use crate::{Contents, Error, Instance, Result, Role, Segment, Task, TaskId, TaskState};

/// Why a step has no task for a reader.
pub enum Unseen<'a> {
    /// This group around the step has not begun.
    InUnopened(&'a Task),
    /// An edit of the mission has taken it away.
    Gone,
}

/// The task that a step's id means to a reader. With no reader, it is seen from the end of the run.
///
/// In a list or a loop that the reader is in, it is the one for the same item or round. In one that the reader is
/// outside of, it is the latest.
pub fn seen_from<'a>(
    turn: &Turn<'a>,
    reader: Option<&Task>,
    step: usize,
) -> Result<&'a Task, Unseen<'a>> {
    let schedule = turn.state.schedule();
    let mut group = None;
    if let Some(parent) = turn.program.options.steps[step].parent {
        let shared = reader.and_then(|reader| schedule.group_around(reader, parent));
        group = Some(match shared {
            Some(shared) => schedule.task(shared.id.as_str()).ok_or(Unseen::Gone)?,
            None => last_item_or_round(turn, seen_from(turn, reader, parent)?),
        });
    }
    if let Some(unopened) =
        group.filter(|group| group.role != Role::Group || !group.has_body(turn.task_record(group)))
    {
        return Err(Unseen::InUnopened(unopened));
    }
    let mut id = turn.run.step_task_id(
        group.map(|group| &group.id),
        &turn.program.mission.steps[step].id,
    );
    let mut around_reader = reader
        .into_iter()
        .flat_map(|reader| turn.with_parents(reader));
    if let Some(same_pipeline) = around_reader.find(|around| {
        around.instance == Instance::Package
            && turn.pipeline_of(around.step) == turn.pipeline_of(step)
    }) && let Some(package) = &same_pipeline.package
    {
        id = turn.run.child_id(&id, &Segment::Item(package.clone()));
    }
    schedule.task(id.as_str()).ok_or(Unseen::Gone)
}

/// The task itself, or else its last item or round.
fn last_item_or_round<'a>(turn: &Turn<'a>, task: &'a Task) -> &'a Task {
    let last = turn
        .task_record(task)
        .children()
        .last()
        .filter(|_| task.role != Role::Group);
    match last.and_then(|last| turn.state.schedule().task(last.as_str())) {
        Some(last) => last_item_or_round(turn, last),
        None => task,
    }
}

/// The steps of a group that was skipped whole count as skipped.
pub fn state_of(turn: &Turn, reader: Option<&Task>, step: usize) -> StepState {
    match seen_from(turn, reader, step) {
        Ok(task) => turn.run.step_state(&task.id),
        Err(Unseen::InUnopened(group)) if turn.run.is_finished(&group.id) => StepState::Skipped,
        Err(_) => StepState::Pending,
    }
}

/// The tasks that this one depends on: directly, through others, or through a group around it.
pub fn tasks_before<'a>(turn: &Turn<'a>, task: &Task) -> Vec<&'a Task> {
    let mut before = Vec::new();
    for around in turn
        .with_parents(task)
        .filter(|around| around.role != Role::Packages)
    {
        let mut upstream = Vec::from_iter(turn.program.tree.upstream_of(around.step));
        upstream.sort_unstable();
        before.extend(
            upstream
                .into_iter()
                .filter_map(|step| seen_from(turn, Some(task), step).ok()),
        );
    }
    before
}

/// Whether a person has said yes, and nothing that the audit depends on has started again since.
pub fn is_approved(turn: &Turn, audit: &Task) -> bool {
    let record = turn.task_record(audit);
    if !matches!(record.state, TaskState::Done { .. }) {
        return false;
    }
    let is_child_approved = |id| turn.task(id).is_ok_and(|child| is_approved(turn, child));
    match (audit.role, record.approval_event) {
        (Role::Loop, _) => record.children().last().is_some_and(is_child_approved),
        (Role::List | Role::Packages, _) => {
            !record.children().is_empty() && record.children().iter().all(is_child_approved)
        }
        (_, Some(approval)) => {
            let mut before = tasks_before(turn, audit).into_iter();
            before.all(|earlier| turn.task_record(earlier).last_start_event < approval)
        }
        (_, None) => false,
    }
}

/// `none` for a task that has failed, was skipped or has not ended.
pub fn output_of(turn: &Turn, task: &Task) -> Result<PolicyValue> {
    if let Some(unknown) = turn
        .world
        .oracle()
        .and_then(|oracle| oracle.output_of(task))
    {
        return Ok(unknown);
    }
    let record = turn.task_record(task);
    let event_id = record.last_end_event.as_deref().unwrap_or_default();
    let output_of_child = |id: &TaskId| output_of(turn, turn.task(id)?);
    match (&record.state, task.role) {
        (TaskState::Done { .. }, Role::List | Role::Packages) => {
            turn.state.value(event_id, "output", || {
                let outputs = record.children().iter().map(output_of_child);
                outputs.collect::<Result<_>>().map(PolicyValue::List)
            })
        }
        // It has failed before any item started.
        (TaskState::Tolerated(_), Role::List | Role::Packages) => Ok(PolicyValue::List([].into())),
        (TaskState::Done { .. }, Role::Loop) => record
            .children()
            .last()
            .map_or(Ok(PolicyValue::None), output_of_child),
        (
            TaskState::Done {
                output: Some(output),
            },
            _,
        ) => match &turn.flow(task).returns {
            None => Ok(PolicyValue::text(output)),
            Some(ty) => turn.state.value(event_id, "output", || {
                let mismatch = |mismatch| {
                    outdated(
                        &task.id,
                        format!("does not fit `{}` any more: {mismatch}", ty.name),
                    )
                };
                ty.parse(&turn.program.policy, output, "it")
                    .map_err(mismatch)
            }),
        },
        (TaskState::Done { output: None }, _) => Err(outdated(
            &task.id,
            "was not kept, as nothing read it then".to_owned(),
        )),
        (TaskState::Tolerated(rejection), _)
            if matches!(turn.step(task).action, Action::Approval { .. }) =>
        {
            Ok(rejection
                .output
                .as_deref()
                .map_or(PolicyValue::None, PolicyValue::text))
        }
        _ => Ok(PolicyValue::None),
    }
}

/// The error for an output that an edit of the mission has left of no use.
fn outdated(id: &TaskId, what: String) -> Error {
    Diagnostic::new(
        Code::PolicyEvaluationFailed,
        format!("the output of `{id}` {what}"),
    )
    .help(format!("`kittyc resume --rerun {id}` runs it again"))
    .into()
}

/// Why the task, or the first task in it, has failed, with the end of what that printed.
pub fn failure_of(turn: &Turn, id: &TaskId) -> Option<String> {
    let record = turn.run.task(id);
    let (TaskState::Failed(failure)
    | TaskState::NeedsSetup(failure)
    | TaskState::Tolerated(failure)) = &record.state
    else {
        return record
            .children()
            .iter()
            .find_map(|child| failure_of(turn, child));
    };
    let within = record
        .children()
        .iter()
        .rev()
        .find(|child| matches!(turn.run.task(child).state, TaskState::Tolerated(_)));
    within
        .and_then(|child| failure_of(turn, child))
        .or_else(|| {
            let printed = failure.output.as_deref().unwrap_or_default();
            Some(
                format!("`{}` {}\n{printed}", failure.task, failure.cause)
                    .trim_end()
                    .to_owned(),
            )
        })
}

/// The task of a step's item or round that the reader is in.
pub fn item_or_round_around<'t, 'a: 't>(
    turn: &Turn<'a>,
    reader: Option<&'t Task>,
    step: usize,
    is_wanted: fn(Instance) -> bool,
) -> Option<&'t Task> {
    turn.with_parents(reader?)
        .find(|around| around.step == step && is_wanted(around.instance))
}

/// The value of the item that this task is for.
pub fn item_of(turn: &Turn, task: &Task) -> Result<PolicyValue> {
    match (task.item(turn.run), &turn.flow(task).items) {
        (Some(item), Some(items)) => read_again(turn, task, &items.item_type, &item.value),
        _ => Ok(PolicyValue::None),
    }
}

/// Reads a value that the log holds for a task. It fitted its type then.
fn read_again(
    turn: &Turn,
    task: &Task,
    ty: &ValueType,
    json: &serde_json::Value,
) -> Result<PolicyValue> {
    ty.read(&turn.program.policy, json, "it")
        .map_err(|mismatch| {
            let message = format!(
                "a value of `{}` does not fit `{}` any more: {mismatch}",
                task.id, ty.name
            );
            let step = &turn.program.options.steps[task.step].full_id;
            Error::new(
                Code::PolicyEvaluationFailed,
                message,
                format!("`kittyc resume --rerun {step}` starts it over"),
            )
        })
}

/// The output of the round before this one.
pub fn previous_of(turn: &Turn, round: &Task) -> Result<PolicyValue> {
    match (round.instance, &round.parent) {
        (Instance::Round(number @ 2..), Some(whole)) => output_of(
            turn,
            turn.task(&turn.run.child_id(whole, &Segment::Round(number - 1)))?,
        ),
        _ => Ok(PolicyValue::None),
    }
}

/// The value that the `uses` step at `call` has given to an input.
pub fn argument(
    turn: &Turn,
    reader: Option<&Task>,
    call: usize,
    name: &str,
) -> Result<PolicyValue> {
    let Some(call) = reader.and_then(|reader| turn.state.schedule().group_around(reader, call))
    else {
        return Ok(PolicyValue::None);
    };
    let (Some(body), Some(argument)) =
        (&turn.task_record(call).body, turn.flow(call).argument(name))
    else {
        return Ok(PolicyValue::None);
    };
    let Contents::Steps(given) = &body.contents else {
        return Ok(PolicyValue::None);
    };
    let json = given.get(name).unwrap_or(&serde_json::Value::Null);
    turn.state.value(&body.event_id, name, || {
        read_again(turn, call, &argument.ty, json)
    })
}

/// The value of one of the run's inputs as it was given, if it has one.
pub fn input_text<'a>(turn: &Turn<'a>, input: &'a Input) -> Option<&'a String> {
    if let Some(given) = turn.run.inputs.get(&input.name) {
        Some(given)
    } else if input.name == Input::SLUG {
        Some(&turn.state.session.slug)
    } else {
        input.default.as_ref()
    }
}

pub fn input(turn: &Turn, name: &str) -> Result<PolicyValue> {
    let input = turn.program.mission.input(name);
    let Some((input, text)) = input.zip(input.and_then(|input| input_text(turn, input))) else {
        return Ok(PolicyValue::None);
    };
    let misfit = |mismatch: String| {
        Error::new(
            Code::InputInvalid,
            format!("the input `{name}` does not fit its type: {mismatch}"),
            "start a new run",
        )
    };
    match (turn.program.options.input_types.get(name), input.kind) {
        (Some(ty), _) => turn.state.value(&turn.run.id, name, || {
            ty.parse(&turn.program.policy, text, "it").map_err(misfit)
        }),
        (None, InputKind::String) => Ok(PolicyValue::text(text)),
        (None, InputKind::Boolean) => text
            .parse()
            .map(PolicyValue::Bool)
            .map_err(|_| misfit(text.clone())),
        (None, InputKind::Integer) => text
            .parse()
            .map(PolicyValue::Int)
            .map_err(|_| misfit(text.clone())),
    }
}

/// Each input of the task's own mission that has a value, with that value as text. The slug is left out.
///
/// A task for one item gets only the length of a list. Otherwise each item's prompt would hold all the others.
pub fn inputs_of(turn: &Turn, task: Option<&Task>) -> Result<Vec<(String, String)>> {
    let mut around = task.into_iter().flat_map(|task| turn.with_parents(task));
    let is_for_an_item = around.any(|around| matches!(around.instance, Instance::Item(_)));
    let unit = task.map_or(0, |task| turn.program.options.steps[task.step].unit);
    let policy = &turn.program.policy;
    let mut inputs = Vec::new();
    for (name, reading) in &turn.program.options.units[unit].inputs {
        let (value, ty) = match reading {
            _ if name == Input::SLUG => continue,
            Reading::Argument { call, .. } => {
                let given = turn.program.options.steps[*call].flow.argument(name);
                (
                    argument(turn, task, *call, name)?,
                    given.map(|given| &given.ty),
                )
            }
            Reading::Fact(Fact::Input(of_the_run)) => {
                match turn.program.options.input_types.get(of_the_run) {
                    Some(ty) => (input(turn, of_the_run)?, Some(ty)),
                    None => {
                        let text = turn
                            .program
                            .mission
                            .input(of_the_run)
                            .and_then(|input| input_text(turn, input));
                        inputs.extend(text.map(|text| (name.clone(), text.clone())));
                        continue;
                    }
                }
            }
            _ => continue,
        };
        let text = match (&value, ty) {
            (PolicyValue::None, _) | (_, None) => continue,
            (PolicyValue::List(list), _) if is_for_an_item => {
                format!("a list of {}", counted(list.len(), "item"))
            }
            (_, Some(ty)) => ty.plain_text(policy, &value),
        };
        inputs.push((name.clone(), text));
    }
    Ok(inputs)
}
