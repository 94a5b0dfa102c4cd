//! `produces`: a mission whose documents or work packages exist goes on from there.

use kittyc_compiler::{Mission, Product, Program, listed};

use super::turn::Turn;
use super::{expression, values};
use crate::facts::DocumentFacts;
use crate::policy::Recorder;
use crate::{Instance, Notice, ProductState, Result, Task, World};

/// Asks `document_written`.
type IsWritten<'a> = &'a mut dyn FnMut(&DocumentFacts) -> Result<bool>;

/// Only what was there before the step first started counts. A step that is tried again, sent back or
/// rerun is done whatever the folder holds.
pub fn reason_to_skip(turn: &mut Turn, task: &Task) -> Result<Option<String>> {
    let program = turn.program;
    if products_of(program, task.step).is_empty() || is_repeat(turn, task) {
        return Ok(None);
    }
    let world = turn.world;
    let mut written = written_steps(program, world, task.step, &mut |facts| {
        Ok(turn.ask(task, facts)?.value)
    })?;
    // Once an agent has been at work, a later step's document may be only a draft of its own.
    if has_any_producer_started(turn) {
        written.retain(|step| *step == task.step);
    }
    for step in written {
        if !breaks_ensures(turn, task, step) {
            return Ok(Some(already_written(products_of(program, step))));
        }
    }
    Ok(None)
}

/// Another item or an earlier round may have written the documents.
fn is_repeat(turn: &Turn, task: &Task) -> bool {
    turn.with_parents(task).any(|around| {
        turn.task_record(around).is_repeat()
            || !matches!(around.instance, Instance::Whole | Instance::Round(1))
    })
}

pub fn warn_of_missing(turn: &mut Turn, task: &Task) -> Result<()> {
    let promised = products_of(turn.program, task.step);
    let products = missing(turn.world, promised, &mut |facts| {
        Ok(turn.ask(task, facts)?.value)
    })?;
    if !products.is_empty() {
        turn.tell(Notice::ProductsMissing {
            task: task.id.clone(),
            products,
        });
    }
    Ok(())
}

/// The step that a new run would start with, as far as the folder alone can tell. It is only a preview,
/// so its decisions go into no log.
pub fn first_needed_step(program: &Program, world: &dyn World) -> Result<Option<usize>> {
    let mut recorder = Recorder::default();
    let mut is_written =
        |facts: &DocumentFacts| Ok(recorder.ask(&program.policy, world, facts)?.value);
    let mut has_skipped = false;
    for &at in &program.tree.top_in_order {
        let is_producer = !products_of(program, at).is_empty();
        if is_producer && !written_steps(program, world, at, &mut is_written)?.is_empty() {
            has_skipped = true;
            continue;
        }
        // A sign-off that follows a skipped step is not known to be wanted.
        let step = &program.mission.steps[at];
        let is_optional_audit = step.is_audit && step.when.is_some();
        if !(has_skipped && is_optional_audit) {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

fn products_of(program: &Program, step: usize) -> &[Product] {
    &program.options.steps[step].produces
}

/// Of a step and the steps that depend on it, those whose products are all there.
fn written_steps(
    program: &Program,
    world: &dyn World,
    step: usize,
    is_written: IsWritten,
) -> Result<Vec<usize>> {
    let mut written = Vec::new();
    for later in with_dependents(&program.mission, step) {
        let products = products_of(program, later);
        if !products.is_empty() && missing(world, products, is_written)?.is_empty() {
            written.push(later);
        }
    }
    Ok(written)
}

fn missing(world: &dyn World, products: &[Product], is_written: IsWritten) -> Result<Vec<Product>> {
    let mut missing = Vec::new();
    for product in products {
        let is_there = match world.product(product)? {
            ProductState::Missing => false,
            ProductState::Present => true,
            ProductState::Document(facts) => is_written(&facts)?,
        };
        if !is_there {
            missing.push(product.clone());
        }
    }
    Ok(missing)
}

/// A step and all that depend on it, in order.
fn with_dependents(mission: &Mission, step: usize) -> Vec<usize> {
    let mut found = vec![step];
    for &later in &mission.order {
        if mission.steps[later]
            .depends_on
            .iter()
            .any(|needed| found.contains(needed))
        {
            found.push(later);
        }
    }
    found
}

fn has_any_producer_started(turn: &Turn) -> bool {
    turn.state.schedule().tasks().any(|task| {
        !products_of(turn.program, task.step).is_empty() && turn.task_record(task).attempts > 0
    })
}

/// Whether what is in the folder fails a check of the step. A check that cannot be evaluated yet is left
/// to report its error when it is due.
fn breaks_ensures(turn: &mut Turn, reader: &Task, step: usize) -> bool {
    let declared = &turn.program.mission.steps[step];
    let Ok(task) = values::seen_from(turn, Some(reader), step) else {
        return false;
    };
    declared
        .ensures
        .iter()
        .filter(|ensures| !ensures.reads_own_output())
        .any(|ensures| matches!(expression::holds(turn, task, ensures), Ok(false)))
}

fn already_written(products: &[Product]) -> String {
    match products {
        [Product::WorkPackages] => "the work packages are already written".to_owned(),
        [only] => format!("`{}` is already written", only.name()),
        several => format!(
            "{} are already written",
            listed(several.iter().map(Product::name), "and")
        ),
    }
}
