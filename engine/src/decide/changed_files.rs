//! What expressions, audits and reviewers are told of the changes that steps have made.

use std::collections::BTreeMap;

use kittyc_compiler::{Code, Program};
use rustc_hash::FxHashSet;

use super::lanes;
use super::turn::Turn;
use super::values::{seen_from, tasks_before};
use crate::event::changes::StepChanged;
use crate::facts::{ChangedFile, FileStatus};
use crate::{ChangeSource, Error, Result, ReviewedWork, Role, Task, TaskChanges, TaskId};

/// The files that a task, or the tasks in it, have changed.
pub fn files_of(turn: &Turn, task: &Task) -> Result<Vec<ChangedFile>> {
    Ok(combined(known_changes(turn, &workers_in(turn, task))?))
}

/// For several tasks, it is the diff of each in turn.
pub fn diff_of(turn: &Turn, task: &Task) -> Result<String> {
    let mut whole = String::new();
    for changed in known_changes(turn, &workers_in(turn, task))? {
        match &changed.diff {
            Some(diff) => whole += diff,
            None if changed.files.is_empty() => {}
            None => return Err(unknown(&changed.step_id)),
        }
    }
    Ok(whole)
}

/// The steps that this one depends on, directly, through others or through a group around it, and the steps in those.
pub fn steps_before(program: &Program, step: usize) -> FxHashSet<usize> {
    program.tree.steps_before(&program.options, [step])
}

/// The files that were changed by the steps that an audit depends on. Unless the list must be complete, it leaves
/// out the steps whose changes are not known.
pub fn before_audit(turn: &Turn, audit: &Task, must_be_complete: bool) -> Result<Vec<ChangedFile>> {
    let before = tasks_before(turn, audit).into_iter();
    let mut workers = Vec::from_iter(before.flat_map(|task| workers_in(turn, task)));
    if !must_be_complete {
        workers.retain(|worker| is_known(turn, worker));
    }
    Ok(combined(known_changes(turn, &workers)?))
}

/// The paths that all steps have changed for this task's work package. None unless all of them are known.
pub fn paths_of_package(turn: &Turn, task: &Task) -> Option<Vec<String>> {
    let just_found = turn.changes_just_found();
    let tasks = turn.state.schedule().tasks();
    let others: Vec<&Task> = tasks
        .filter(|other| other.role == Role::Work && other.package == task.package)
        .filter(|other| just_found.is_none_or(|found| found.step_id != other.id))
        .flat_map(|other| workers_in(turn, other))
        .collect();
    let mut changes = known_changes(turn, &others).ok()?;
    changes.extend(just_found);
    if changes.is_empty() {
        return None;
    }
    let files = combined(changes);
    Some(files.into_iter().map(|file| file.path).collect())
}

/// A step is a review if it can send work back, or takes a package into review.
pub fn under_review(turn: &Turn, reviewer: &Task) -> Vec<ReviewedWork> {
    let step = turn.step(reviewer);
    let reviewed = match &step.rework {
        Some(target) => std::slice::from_ref(target),
        None if lanes::takes_into_review(step) => &step.depends_on,
        None => &[],
    };
    let tasks = reviewed
        .iter()
        .filter_map(|step| seen_from(turn, Some(reviewer), *step).ok());
    tasks
        .flat_map(|task| workers_in(turn, task))
        .flat_map(|worker| work_of(turn, worker))
        .collect()
}

/// One for each tree that the task has worked in, since its work may have been merged and then sent back.
fn work_of(turn: &Turn, worker: &Task) -> Vec<ReviewedWork> {
    let all_changes = turn
        .run
        .changes
        .get(&worker.id)
        .into_iter()
        .flat_map(TaskChanges::all);
    let mut work = Vec::from_iter(all_changes.map(|changed| ReviewedWork {
        task: worker.id.clone(),
        attempt: changed.attempt,
        files: Some(changed.files.clone()),
    }));
    if work.is_empty() {
        work.push(ReviewedWork {
            task: worker.id.clone(),
            attempt: turn.task_record(worker).attempts,
            files: None,
        });
    }
    work
}

/// The commands and agents that have started, of a task and those in it.
pub fn workers_in<'t>(turn: &Turn<'t>, task: &'t Task) -> Vec<&'t Task> {
    if task.role != Role::Work {
        let children = turn.task_record(task).children().iter();
        return children
            .filter_map(|child| turn.state.schedule().task(child.as_str()))
            .flat_map(|child| workers_in(turn, child))
            .collect();
    }
    let does_work = turn.step(task).action.is_command_or_agent();
    let has_started = turn.task_record(task).has_started || turn.run.changes.contains_key(&task.id);
    if does_work && has_started {
        vec![task]
    } else {
        vec![]
    }
}

fn is_known(turn: &Turn, worker: &Task) -> bool {
    match turn.run.changes.get(&worker.id) {
        Some(changes) => changes.unfinished.is_none(),
        None => turn.world.change_source(worker) == ChangeSource::LeftOut,
    }
}

/// In the order in which the tasks first started.
fn known_changes<'t>(turn: &Turn<'t>, workers: &[&Task]) -> Result<Vec<&'t StepChanged>> {
    if let Some(worker) = workers.iter().find(|worker| !is_known(turn, worker)) {
        return Err(unknown(&worker.id));
    }
    let all = &turn.run.changes;
    let mut positions: Vec<usize> = workers
        .iter()
        .filter_map(|worker| all.get_index_of(&worker.id))
        .collect();
    positions.sort_unstable();
    positions.dedup();
    Ok(positions
        .into_iter()
        .flat_map(|at| all[at].all())
        .map(|changed| &**changed)
        .collect())
}

fn unknown(task: &TaskId) -> Error {
    Error::new(
        Code::PolicyEvaluationFailed,
        format!("the changes of `{task}` are not known"),
        format!("`kittyc resume --rerun {task}` runs it again"),
    )
}

/// One entry for each path, with the lines of all its changes added up.
fn combined(changes: Vec<&StepChanged>) -> Vec<ChangedFile> {
    let mut by_path: BTreeMap<&str, ChangedFile> = BTreeMap::new();
    for later in changes.into_iter().flat_map(|changed| &changed.files) {
        let Some(earlier) = by_path.remove(later.path.as_str()) else {
            by_path.insert(&later.path, later.clone());
            continue;
        };
        let status = match (earlier.status, later.status) {
            (FileStatus::Added, FileStatus::Deleted) => continue,
            (FileStatus::Added, _) => FileStatus::Added,
            (_, FileStatus::Deleted) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        let both = ChangedFile {
            status,
            added: earlier.added + later.added,
            removed: earlier.removed + later.removed,
            ..earlier
        };
        by_path.insert(&later.path, both);
    }
    by_path.into_values().collect()
}
