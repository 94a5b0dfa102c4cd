//! Decides which tasks get a worktree, and which share one.

use std::hash::BuildHasher;
use std::sync::Arc;

use kittyc_compiler::{Action, Pipeline, WorkspaceMode};
use rustc_hash::FxBuildHasher;

use super::turn::Turn;
use super::values::seen_from;
use super::{attempt, lanes};
use crate::event::Event;
use crate::event::workspace::{Isolation, WorkspaceOpened, WorkspaceReady};
use crate::{Attempt, Instance, Result, Role, Task, TaskId};

/// A run keeps the branch that it first had.
pub fn isolate(turn: &mut Turn, wanted: &Isolation) {
    let isolation = match &turn.run.isolation {
        _ if turn.run.ending.is_some() => return,
        None => wanted.clone(),
        Some(earlier) if wanted.covers_auto && !earlier.covers_auto => Isolation {
            covers_auto: true,
            ..earlier.clone()
        },
        Some(_) => return,
    };
    turn.record(Event::IsolationStarted(isolation));
}

/// Opens a workspace for a task that is to have one and has none, and says whether it did.
pub fn open_if_due(turn: &mut Turn, task: &Task) -> bool {
    // Each item of a list has its own, and the rounds of a loop share one.
    let can_own_one = task.role != Role::List && !matches!(task.instance, Instance::Round(_));
    let is_approval = matches!(turn.step(task).action, Action::Approval { .. });
    let mode = turn.flow(task).workspace;
    if mode.is_shared() || !can_own_one || is_approval || turn.workspace_of(task).is_some() {
        return false;
    }
    let sharing = tasks_sharing_with(turn, task);
    let covers_auto = turn
        .run
        .isolation
        .as_ref()
        .is_some_and(|isolation| isolation.covers_auto);
    let is_isolated = mode == WorkspaceMode::Isolated || covers_auto;
    if !is_isolated || has_work_in_shared_tree(turn, task, &sharing) {
        return false;
    }
    let step_id = sharing[0].id.clone();
    turn.record(Event::WorkspaceOpened(Arc::new(WorkspaceOpened {
        name: name_for(turn, &step_id),
        step_id,
        steps: sharing.iter().map(|task| task.id.clone()).collect(),
    })));
    true
}

/// A new worktree would lack that work, which is perhaps not committed.
fn has_work_in_shared_tree(turn: &Turn, task: &Task, sharing: &[&Task]) -> bool {
    let began_before_isolation = |task: &&Task| {
        turn.task_record(task).has_started && !turn.run.once_isolated.contains(&task.id)
    };
    // A package that skips the first step, and goes straight to its review, was built somewhere else.
    let only_judges = sharing[0].id != task.id && lanes::takes_into_review(turn.step(task));
    only_judges
        || (turn.flow(task).workspace == WorkspaceMode::Auto
            && sharing.iter().any(began_before_isolation))
}

/// For a work package, the tasks of the isolated steps that follow each other with none in between. In order.
fn tasks_sharing_with<'t>(turn: &Turn<'t>, task: &'t Task) -> Vec<&'t Task> {
    let Some(pipeline) = &turn.program.tree.nodes[task.step].pipeline else {
        return vec![task];
    };
    let is_isolated = |step: &usize| !turn.program.options.steps[*step].flow.workspace.is_shared();
    let mut linked = vec![task.step];
    let mut next = 0;
    while let Some(&step) = linked.get(next) {
        for neighbour in neighbours_of(pipeline, step) {
            if is_isolated(&neighbour) && !linked.contains(&neighbour) {
                linked.push(neighbour);
            }
        }
        next += 1;
    }
    let in_order = pipeline.steps().filter(|step| linked.contains(step));
    in_order
        .filter_map(|step| seen_from(turn, Some(task), step).ok())
        .collect()
}

/// The steps of a pipeline that this one needs, and those that need it.
fn neighbours_of(pipeline: &Pipeline, step: usize) -> Vec<usize> {
    let mut neighbours = Vec::new();
    for (member, needs) in &pipeline.members {
        if *member == step {
            neighbours.extend(needs);
        } else if needs.contains(&step) {
            neighbours.push(*member);
        }
    }
    neighbours
}

/// Such as `shop-implement-WP01-3fa9c1`. It serves as a folder and in a branch's name, and no other worktree has it.
fn name_for(turn: &Turn, id: &TaskId) -> String {
    const MOST_CHARACTERS: usize = 40;

    let in_words = |text: &str| {
        let words = text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let joined = Vec::from_iter(words).join("-");
        joined[..joined.len().min(MOST_CHARACTERS)].to_owned()
    };
    let hash = FxBuildHasher.hash_one((&turn.run.id, id, turn.run.checked_merges.len()));
    format!(
        "{}-{}-{:08x}",
        in_words(&turn.state.session.slug),
        in_words(id.as_str()),
        hash as u32
    )
}

pub fn on_made(turn: &mut Turn, attempt: &Attempt, ready: &WorkspaceReady) -> Result<()> {
    let mut attempt = attempt.clone();
    if let Some(workspace) = &mut attempt.workspace {
        let ready = Arc::new(ready.clone());
        workspace.ready = Some(ready.clone());
        turn.record(Event::WorkspaceReady {
            step_id: workspace.opened.step_id.clone(),
            ready,
        });
    }
    attempt::take_up_package(turn, &Arc::new(attempt))
}
