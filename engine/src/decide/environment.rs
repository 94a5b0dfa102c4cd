//! What an attempt's commands run with: variables, standard input and a folder.

use kittyc_compiler::{Action, Measure};

use super::turn::Turn;
use super::{expression, values};
use crate::{Attempt, Failure, Instance, Result, Task};

const ITEM_VARIABLE: &str = "KITTYC_ITEM";

/// Fills in the attempt's `env`, `stdin`, `cwd`, `writes`, `budget` and `price_of_call`.
pub fn fill_in(turn: &mut Turn, attempt: &mut Attempt) -> Result<()> {
    let task = &attempt.task;
    let step = turn.step(task);
    let flow = turn.flow(task);
    attempt.stdin = expression::render_optional(turn, task, flow.stdin.as_ref())?;
    attempt.cwd = expression::render_optional(turn, task, flow.cwd.as_ref())?;
    if let Some(globs) = &flow.writes {
        let patterns = globs
            .iter()
            .map(|glob| expression::render_glob(turn, task, glob));
        attempt.writes = Some(patterns.collect::<Result<_>>()?);
    }
    attempt.budget = turn
        .budget()
        .left(task, Measure::Usd)
        .map(Measure::to_dollars);
    if attempt.budget.is_some() && task.is_done_by_agent(turn.program) {
        attempt.price_of_call = turn
            .world
            .price_of_call(task.step, turn.run.agent.as_deref());
    }
    attempt.env.clear();
    // A step that gets its item in another way does without a variable that could not be set.
    let has_another_way = attempt.stdin.is_some()
        || !matches!(&step.action, Action::Shell { command } if !command.is_empty());
    if let Some(item) = item_text(turn, task)?
        && !(has_another_way && problem_with(turn, ITEM_VARIABLE, &item).is_some())
    {
        attempt.env.push((ITEM_VARIABLE.to_owned(), item));
    }
    let round = turn
        .with_parents(task)
        .find_map(|around| match around.instance {
            Instance::Round(round) => Some(round),
            _ => None,
        });
    attempt
        .env
        .extend(round.map(|round| ("KITTYC_ROUND".to_owned(), round.to_string())));
    for (name, template) in &step.env {
        attempt
            .env
            .push((name.clone(), expression::render(turn, task, template)?));
    }
    Ok(())
}

/// The item of the innermost `for_each` around the task: text as it is, and a record or a list as JSON.
fn item_text(turn: &Turn, task: &Task) -> Result<Option<String>> {
    for around in turn.with_parents(task) {
        match (around.instance, &turn.flow(around).items) {
            (Instance::Package, _) => return Ok(around.package.as_ref().map(ToString::to_string)),
            (Instance::Item(_), Some(items)) => {
                let item = values::item_of(turn, around)?;
                return Ok(Some(
                    items.item_type.plain_text(&turn.program.policy, &item),
                ));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn problem_with(turn: &Turn, name: &str, value: &str) -> Option<String> {
    let most_bytes = turn.world.variable_limits().each_bytes;
    // The system counts the name, the `=` and a closing byte.
    if name.len() + value.len() + 2 > most_bytes {
        Some(format!(
            "`{name}` has {} bytes, and a variable holds {} KiB at most",
            value.len(),
            most_bytes >> 10
        ))
    } else if value.contains('\0') {
        Some(format!(
            "`{name}` holds a NUL character, which no variable can"
        ))
    } else {
        None
    }
}

/// Why no process could be started with the attempt's variables, if none could.
pub fn refusal(turn: &Turn, attempt: &Attempt) -> Option<Failure> {
    let bytes: usize = attempt
        .env
        .iter()
        .map(|(name, value)| name.len() + value.len())
        .sum();
    let mut problem = attempt
        .env
        .iter()
        .find_map(|(name, value)| problem_with(turn, name, value));
    let most_bytes = turn.world.variable_limits().total_bytes;
    if bytes > most_bytes {
        let (largest, _) = attempt.env.iter().max_by_key(|(_, value)| value.len())?;
        problem.get_or_insert(format!(
            "its variables have {bytes} bytes, of {} KiB at most; the largest is `{largest}`",
            most_bytes >> 10
        ));
    }
    let other_way = match turn.step(&attempt.task).action {
        Action::Agent(_) => "prompt",
        _ => "stdin",
    };
    let advice = format!("pass the value in `{other_way}`, which has room for it");
    Some(Failure::too_large(
        format!("cannot start: {}", problem?),
        advice,
    ))
}
