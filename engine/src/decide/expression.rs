//! Evaluates a mission's expression: gathers what it reads, and records the decisions that it calls.

use std::sync::Arc;

use kittyc_compiler::{
    Code, Computed, DecisionRecord, Expression, Fact, Glob, Input, PolicyValue, Program, Reading,
    ValueType,
};
use serde_json::{Value, json};

use super::turn::Turn;
use super::{changed_files, values};
use crate::event::Event;
use crate::policy::{Citation, reason_for};
use crate::{Ending, Error, Instance, Result, Task, facts};

const TRUE: PolicyValue = PolicyValue::Bool(true);

/// Who evaluates an expression.
#[derive(Clone, Copy)]
struct Reader<'r> {
    /// None at the end of the run.
    task: Option<&'r Task>,
    /// What `output` stands for.
    output: &'r PolicyValue,
}

impl<'r> Reader<'r> {
    fn of(task: Option<&'r Task>) -> Reader<'r> {
        Reader {
            task,
            output: &PolicyValue::None,
        }
    }
}

/// Evaluates a condition that does not read `output`.
pub fn holds(turn: &mut Turn, task: &Task, condition: &Expression) -> Result<bool> {
    Ok(evaluate(turn, Reader::of(Some(task)), condition)?.0 == TRUE)
}

/// Why a condition does not hold.
pub struct Objections {
    /// The `because` of each rule that it found broken.
    pub reasons: Vec<String>,
    /// The first of those rules, or else the last rule that answered.
    pub citation: Option<Box<Citation>>,
}

/// None if the condition holds of this output.
pub fn objections(
    turn: &mut Turn,
    task: &Task,
    condition: &Expression,
    output: &PolicyValue,
) -> Result<Option<Objections>> {
    let (value, records) = evaluate(
        turn,
        Reader {
            task: Some(task),
            output,
        },
        condition,
    )?;
    if value == TRUE {
        return Ok(None);
    }
    let verdicts = Vec::from_iter(records.iter().flat_map(|record| record.verdicts()));
    let broken = verdicts
        .iter()
        .flat_map(|verdict| verdict.outcome.violations());
    let reasons = broken.map(reason_for).collect();
    let first_broken = verdicts
        .iter()
        .find(|verdict| !verdict.outcome.violations().is_empty());
    let citation = first_broken.or(verdicts.last()).and_then(Citation::of);
    Ok(Some(Objections { reasons, citation }))
}

/// Fills in the `${{ }}` of a text.
pub fn render(turn: &mut Turn, task: &Task, template: &Expression) -> Result<String> {
    let (text, _) = evaluate(turn, Reader::of(Some(task)), template)?;
    Ok(text.as_text().to_owned())
}

/// Fills in the `${{ }}` of an entry of `writes` or `reads`.
pub fn render_glob(turn: &mut Turn, task: &Task, glob: &Glob) -> Result<String> {
    let (values, _) = evaluate(turn, Reader::of(Some(task)), &glob.values)?;
    Ok(glob.filled_in(&values))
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

/// The JSON of a `with`, a `for_each` or an `output`.
pub fn compute_json(turn: &mut Turn, task: Option<&Task>, computed: &Computed) -> Result<Value> {
    if let Some(oracle) = turn.world.oracle() {
        return oracle.compute(task, computed);
    }
    computed.to_json(&mut |expression| {
        let (value, _) = evaluate(turn, Reader::of(task), expression)?;
        Ok(expression.to_json(&turn.program.policy, &value))
    })
}

/// Like `compute_json`, as a value of the type that is wanted. That can ask more than the checker knows, such
/// as text that is not blank.
pub fn compute(
    turn: &mut Turn,
    task: Option<&Task>,
    computed: &Computed,
    ty: &ValueType,
) -> Result<PolicyValue> {
    let json = compute_json(turn, task, computed)?;
    ty.read(&turn.program.policy, &json, "the value")
        .map_err(|mismatch| {
            Error::new(
                Code::PolicyEvaluationFailed,
                mismatch,
                format!("give it a value of the type `{}`", ty.name),
            )
        })
}

/// Evaluates an invariant or a test's `expect`. If it does not hold, returns what it has read, each as a clause.
pub fn check(
    turn: &Turn,
    task: Option<&Task>,
    condition: &Expression,
) -> Result<Option<Vec<String>>> {
    const MOST_CHARACTERS_SHOWN: usize = 200;
    let program = turn.program;
    let mut output = PolicyValue::None;
    if let (Some(Ending::Completed(Some(json))), Some((_, ty))) =
        (&turn.run.ending, &program.options.output)
    {
        output = ty
            .read(&program.policy, json, "the output")
            .unwrap_or(output);
    }
    let reader = Reader {
        task,
        output: &output,
    };
    let arguments = gather(turn, reader, condition)?;
    let (value, _) =
        condition.evaluate_for_log(&program.policy, &arguments, &turn.tree_of(task))?;
    if value == TRUE {
        return Ok(None);
    }
    let mut clauses = Vec::new();
    for (at, (reading, value)) in condition.readings().zip(&arguments).enumerate() {
        if let Some(name) = name_of(program, reading) {
            let shown = condition.show_argument(&program.policy, at, value);
            let shown = String::from_iter(shown.chars().take(MOST_CHARACTERS_SHOWN));
            clauses.push(format!("`{name}` is {shown}"));
        }
    }
    Ok(Some(clauses))
}

/// As an expression spells it. None for what is too large to be worth showing.
fn name_of(program: &Program, reading: &Reading) -> Option<String> {
    let field = |step: &usize, name: &str| {
        let id = &program.mission.steps[*step].id;
        if id.chars().all(|c| c.is_alphanumeric() || c == '_') {
            format!("steps.{id}.{name}")
        } else {
            format!("steps[{id:?}].{name}")
        }
    };
    Some(match reading {
        Reading::Fact(Fact::Output(step)) => field(step, "output"),
        Reading::Fact(Fact::State(step)) => field(step, "state"),
        Reading::Fact(Fact::Attempts(step)) => field(step, "attempts"),
        Reading::Approved(step) => field(step, "approved"),
        Reading::Rounds(step) => field(step, "rounds"),
        Reading::Failure(step) => field(step, "failure"),
        Reading::Files(step) => field(step, "files"),
        Reading::Fact(Fact::Input(name)) | Reading::Argument { name, .. } => {
            format!("inputs.{name}")
        }
        Reading::Fact(Fact::OwnOutput) => "output".to_owned(),
        Reading::Fact(Fact::WorkPackage) => "work_package".to_owned(),
        Reading::Fact(Fact::WorkPackages) => "work_packages".to_owned(),
        Reading::Item(_) => "item".to_owned(),
        Reading::Round(_) => "round".to_owned(),
        Reading::Previous(_) => "previous".to_owned(),
        Reading::Diff(_) | Reading::Fact(Fact::Events | Fact::Mission) => return None,
    })
}

/// The value of one of an expression's readings, by its position. `output` is not among those that it can give.
pub fn argument(
    turn: &Turn,
    task: Option<&Task>,
    expression: &Expression,
    at: usize,
) -> Result<PolicyValue> {
    let from_json =
        |json: Value| Ok(expression.argument_from_json(&turn.program.policy, at, &json)?);
    let reading = expression.readings().nth(at);
    reading.map_or(Ok(PolicyValue::None), |reading| {
        read(turn, Reader::of(task), reading, from_json)
    })
}

fn evaluate(
    turn: &mut Turn,
    reader: Reader,
    expression: &Expression,
) -> Result<(PolicyValue, Vec<Arc<DecisionRecord>>)> {
    if let Some(oracle) = turn.world.oracle() {
        return Ok((oracle.evaluate(reader.task, expression)?, vec![]));
    }
    let arguments = gather(turn, reader, expression)?;
    let tree = turn.tree_of(reader.task);
    let (value, records) = expression.evaluate_for_log(&turn.program.policy, &arguments, &tree)?;
    let records: Vec<_> = records.into_iter().map(Arc::new).collect();
    match reader.task {
        Some(task) => turn.record_decisions(&task.id, &records),
        None => {
            for record in &records {
                turn.record(Event::PolicyDecided {
                    step_id: None,
                    record: record.clone(),
                });
            }
        }
    }
    Ok((value, records))
}

fn gather(turn: &Turn, reader: Reader, expression: &Expression) -> Result<Vec<PolicyValue>> {
    let mut arguments = Vec::new();
    for (at, reading) in expression.readings().enumerate() {
        let from_json =
            |json: Value| Ok(expression.argument_from_json(&turn.program.policy, at, &json)?);
        arguments.push(
            read(turn, reader, reading, from_json).map_err(|error| placed(error, expression))?,
        );
    }
    Ok(arguments)
}

/// `from_json` reads JSON as the type that the expression has for this.
fn read(
    turn: &Turn,
    reader: Reader,
    reading: &Reading,
    from_json: impl Fn(Value) -> Result<PolicyValue>,
) -> Result<PolicyValue> {
    const NONE: Result<PolicyValue> = Ok(PolicyValue::None);
    let task_of = |step: &usize| values::seen_from(turn, reader.task, *step).ok();
    let round_of = |step: &usize| {
        values::item_or_round_around(turn, reader.task, *step, |instance| {
            matches!(instance, Instance::Round(_))
        })
    };
    let count = |count: usize| Ok(PolicyValue::Int(count as i64));
    match reading {
        Reading::Fact(Fact::OwnOutput) => Ok(reader.output.clone()),
        Reading::Fact(Fact::Input(name)) => values::input(turn, name),
        Reading::Fact(Fact::Output(step)) => {
            task_of(step).map_or(NONE, |task| values::output_of(turn, task))
        }
        Reading::Fact(Fact::State(step)) => {
            from_json(json!(values::state_of(turn, reader.task, *step)))
        }
        Reading::Fact(Fact::Attempts(step)) => {
            count(task_of(step).map_or(0, |task| turn.task_record(task).attempts as usize))
        }
        Reading::Fact(Fact::WorkPackage) => {
            let package = reader.task.and_then(|task| task.package.as_ref());
            from_json(json!(package.map(|id| turn.world.package(id)).transpose()?))
        }
        Reading::Fact(Fact::WorkPackages) => from_json(json!(turn.world.packages()?.all)),
        Reading::Fact(Fact::Events) => from_json(json!(turn.world.logged_rows()?)),
        Reading::Fact(Fact::Mission) => from_json(json!(mission_facts(turn, reader.task)?)),
        Reading::Item(step) => {
            let task = values::item_or_round_around(turn, reader.task, *step, |instance| {
                matches!(instance, Instance::Item(_))
            });
            task.map_or(NONE, |task| values::item_of(turn, task))
        }
        Reading::Round(step) => match round_of(step).map(|round| round.instance) {
            Some(Instance::Round(round)) => count(round as usize),
            // A loop's own description is read before its first round.
            _ => count(1),
        },
        Reading::Previous(step) => {
            round_of(step).map_or(NONE, |round| values::previous_of(turn, round))
        }
        Reading::Rounds(step) => {
            count(task_of(step).map_or(0, |task| turn.task_record(task).children().len()))
        }
        Reading::Approved(step) => Ok(PolicyValue::Bool(
            task_of(step).is_some_and(|audit| values::is_approved(turn, audit)),
        )),
        Reading::Failure(step) => from_json(json!(
            task_of(step).and_then(|task| values::failure_of(turn, &task.id))
        )),
        Reading::Files(step) => from_json(json!(
            task_of(step).map_or(Ok(vec![]), |task| changed_files::files_of(turn, task))?
        )),
        Reading::Diff(step) => {
            from_json(json!(task_of(step).map_or(Ok(String::new()), |task| {
                changed_files::diff_of(turn, task)
            })?))
        }
        Reading::Argument { call, name } => values::argument(turn, reader.task, *call, name),
    }
}

/// Gives an error that has no place that of the expression which met it.
fn placed(mut error: Error, expression: &Expression) -> Error {
    for diagnostic in &mut error.0 {
        if diagnostic.code == Code::PolicyEvaluationFailed && diagnostic.labels.is_empty() {
            *diagnostic = diagnostic.clone().at(expression.span.clone(), "");
        }
    }
    error
}

fn mission_facts(turn: &Turn, task: Option<&Task>) -> Result<facts::Mission> {
    let unit = task.map_or(0, |task| turn.program.options.steps[task.step].unit);
    let place = turn.world.mission_place();
    let given = values::inputs_of(turn, task)?
        .into_iter()
        .map(|(name, _)| name);
    Ok(facts::Mission {
        key: turn.program.options.units[unit].key.clone(),
        slug: turn.state.session.slug.clone(),
        dir: place.dir,
        inputs: given.chain([Input::SLUG.to_owned()]).collect(),
        change_mode: place.change_mode,
    })
}
