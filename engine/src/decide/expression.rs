//! Evaluates a mission's expression: gathers what it reads, and records the decisions that it calls.

use std::sync::Arc;

use kittyc_compiler::{Code, Diagnostic, Expression, Fact, Input, InputKind};
use serde_json::{Value, json};

use super::turn::Turn;
use crate::{Result, StepId, Task, TaskId, TaskState, facts};

/// Evaluates a `when`, or an `ensures` that does not read `output`.
pub fn holds(turn: &mut Turn, task: &Task, condition: &Expression) -> Result<bool> {
    holds_of_output(turn, task, condition, "")
}

pub fn holds_of_output(
    turn: &mut Turn,
    task: &Task,
    condition: &Expression,
    output: &str,
) -> Result<bool> {
    Ok(evaluate(turn, task, condition, output)? == true)
}

/// Fills in the `${{ }}` of a text.
pub fn render(turn: &mut Turn, task: &Task, template: &Expression) -> Result<String> {
    match evaluate(turn, task, template, "")? {
        Value::String(text) => Ok(text),
        _ => Ok(String::new()),
    }
}

pub fn render_optional(
    turn: &mut Turn,
    task: &Task,
    template: Option<&Expression>,
) -> Result<Option<String>> {
    template
        .map(|template| render(turn, task, template))
        .transpose()
}

fn evaluate(turn: &mut Turn, task: &Task, expression: &Expression, output: &str) -> Result<Value> {
    let mut given = Vec::new();
    for fact in expression.facts() {
        given.push(match fact {
            Fact::OwnOutput => output.into(),
            Fact::Input(name) => input_value(turn, name),
            Fact::Output(step) => step_output(turn, &seen_from(turn, task, *step), expression)?,
            Fact::State(step) => json!(turn.run.step_state(&seen_from(turn, task, *step))),
            Fact::Attempts(step) => json!(turn.run.task(&seen_from(turn, task, *step)).attempts),
            Fact::WorkPackage => json!(task.item().map(|id| turn.world.package(id)).transpose()?),
            Fact::WorkPackages => json!(turn.world.packages()?.all),
            Fact::Events => json!(turn.world.logged_rows()?),
            Fact::Mission => json!(mission_facts(turn)),
        });
    }
    let (value, records) = expression.evaluate_for_log(&turn.program.policy, &given, turn.world)?;
    let records: Vec<_> = records.into_iter().map(Arc::new).collect();
    turn.record_decisions(&task.id, &records);
    Ok(value)
}

/// The task that a step's id means to another task. Within a `for_each` group, it is the one for the same item.
pub fn seen_from(turn: &Turn, task: &Task, step: usize) -> TaskId {
    let group_of = |step: usize| {
        let for_each = turn.program.mission.steps[step].for_each.as_ref();
        for_each.map(|for_each| for_each.group)
    };
    let id = turn.program.mission.steps[step].id.as_str();
    match task.item() {
        Some(item) if group_of(step) == group_of(task.step) => {
            turn.run.item_task_id(&StepId::from(id), item)
        }
        _ => id.into(),
    }
}

/// The input's value as text, if it has one.
pub fn input_text<'a>(turn: &Turn<'a>, input: &'a Input) -> Option<&'a String> {
    if let Some(given) = turn.run.inputs.get(&input.name) {
        Some(given)
    } else if input.name == Input::SLUG {
        Some(&turn.state.session.slug)
    } else {
        input.default.as_ref()
    }
}

fn input_value(turn: &Turn, name: &str) -> Value {
    let Some(input) = turn.program.mission.input(name) else {
        return Value::Null;
    };
    match (input_text(turn, input), input.kind) {
        (None, _) => Value::Null,
        (Some(text), InputKind::String) => json!(text),
        (Some(text), InputKind::Boolean | InputKind::Integer) => {
            text.parse().unwrap_or_else(|_| json!(text))
        }
    }
}

fn step_output(turn: &Turn, id: &TaskId, reader: &Expression) -> Result<Value> {
    match &turn.run.task(id).state {
        TaskState::Done {
            output: Some(output),
        } => Ok(json!(output)),
        TaskState::Done { output: None } => {
            let message = format!("the output of `{id}` was not kept, as nothing read it then");
            let lost = Diagnostic::new(Code::PolicyEvaluationFailed, message)
                .at(reader.span.clone(), "")
                .help(format!("`kittyc resume --rerun {id}` runs it again"));
            Err(lost.into())
        }
        _ => Ok(Value::Null),
    }
}

fn mission_facts(turn: &Turn) -> facts::Mission {
    let mission = &turn.program.mission;
    let place = turn.world.mission_place();
    let names = mission.inputs.iter().map(|input| input.name.clone());
    facts::Mission {
        key: mission.key.clone(),
        slug: turn.state.session.slug.clone(),
        dir: place.dir,
        inputs: names
            .filter(|name| turn.run.has_input(mission, name))
            .collect(),
        change_mode: place.change_mode,
    }
}
