//! Watches what a task changes, and has the `changes` policy judge that after each attempt.

use std::sync::Arc;

use indexmap::IndexSet;
use jiff::Timestamp;
use kittyc_compiler::{Access, Action, Policy, Program, Violation};

use super::turn::Turn;
use crate::event::changes::StepChanged;
use crate::event::workspace::Obstacle;
use crate::event::{Advice, Event, FailureSource};
use crate::facts::{ChangedFile, Changes};
use crate::policy::{Decided, reason_for};
use crate::{
    Attempt, ChangeSource, ChangesRequest, Failure, FoundChanges, Result, Task, TaskChanges,
    TaskId, WatchRequest,
};

/// Whether a rule or an expression depends on what this command or agent changes.
pub fn must_know_changes(program: &Program, step: usize) -> bool {
    let options = &program.options;
    let policy = &program.policy;
    let is_agent = matches!(program.mission.steps[step].action, Action::Agent(_));
    options.steps[step].flow.writes.is_some()
        || options
            .with_parents(step)
            .any(|around| options.steps[around].flow.keeps_files)
        || (is_agent && policy.own_rules_read("changes", "files"))
        || (policy.own_rules_read("approval", "files")
            && program.tree.before_audits.contains(&step))
}

/// Whether the review gate maps a package's changes to its tests. The standard library alone never does.
pub fn derives_gate_scope(policy: &Policy) -> bool {
    policy.has_own_rules("gate_scope")
}

/// A command is watched only where that is needed, since it would make a quick one many times slower.
fn is_watched(turn: &Turn, task: &Task) -> bool {
    task.is_done_by_agent(turn.program)
        || turn.workspace_of(task).is_some()
        || must_know_changes(turn.program, task.step)
        || turn.program.tree.before_audits.contains(&task.step)
        || (task.package.is_some() && derives_gate_scope(&turn.program.policy))
}

/// None if the attempt is not watched. It fails if it must be, and cannot be.
pub fn watch_request(turn: &Turn, task: &Task) -> Result<Option<WatchRequest>, Box<Failure>> {
    if !is_watched(turn, task) {
        return Ok(None);
    }
    match turn.world.change_source(task) {
        ChangeSource::LeftOut => Ok(None),
        ChangeSource::Missing => {
            let no_git = Obstacle {
                cause: "the project is not in a git repository".to_owned(),
                advice: "run `git init`".to_owned(),
            };
            match failure_if_needed(turn, task, &no_git) {
                Some(failure) => Err(Box::new(failure)),
                None => Ok(None),
            }
        }
        ChangeSource::Available => {
            let earlier = turn.run.changes.get(&task.id);
            Ok(Some(WatchRequest {
                earlier: earlier.and_then(|earlier| earlier.watch.clone()),
                own_paths: earlier
                    .into_iter()
                    .flat_map(TaskChanges::paths)
                    .cloned()
                    .collect(),
                is_unfinished: earlier.is_some_and(|earlier| earlier.unfinished.is_some()),
            }))
        }
    }
}

/// Whether the task has made changes that were refused, or that a crash has kept from the rules that need them.
pub fn awaits_judgement(turn: &Turn, task: &Task) -> bool {
    let Some(changes) = turn.run.changes.get(&task.id) else {
        return false;
    };
    let was_refused = changes
        .latest
        .as_ref()
        .is_some_and(|latest| !latest.refused.is_empty());
    was_refused || (changes.unfinished.is_some() && must_know_changes(turn.program, task.step))
}

/// Changes that cannot be found stop the run only if something depends on them.
pub fn failure_if_needed(turn: &Turn, task: &Task, obstacle: &Obstacle) -> Option<Failure> {
    let is_needed = must_know_changes(turn.program, task.step) || turn.workspace_of(task).is_some();
    if !is_needed {
        return None;
    }
    let cause = format!("cannot have its changes checked, since {}", obstacle.cause);
    Some(Failure::of_setup(cause, obstacle.advice.clone()))
}

/// Like `failure_if_needed`, once the work has had its effect.
pub fn failure_after_work(turn: &Turn, task: &Task, obstacle: &Obstacle) -> Option<Failure> {
    Some(Failure {
        failed_midway: true,
        ..failure_if_needed(turn, task, obstacle)?
    })
}

/// None if the task's open attempt is not watched.
pub fn request(turn: &Turn, task: &Task) -> Option<ChangesRequest> {
    let watch = turn.task_record(task).state.open_attempt()?.watch.clone()?;
    let changes = turn.run.changes.get(&task.id)?;
    let start = changes.unfinished?;
    // Only a change outside its own `writes` is put down to another task.
    let others_writes = match turn.flow(task).writes {
        Some(_) => writes_of_others(turn, task, start.at),
        None => vec![],
    };
    // The merge that was checked last before the attempt may have landed after its start.
    let merges = match turn.workspace_of(task) {
        None => &turn.run.checked_merges[start.checked_merges.saturating_sub(1)..],
        Some(_) => &[],
    };
    let mut around = turn.with_parents(task);
    Some(ChangesRequest {
        watch,
        own_paths: changes.paths().cloned().collect(),
        others_writes,
        merges: merges.to_vec(),
        keeps_diff: around.any(|around| turn.flow(around).keeps_diff),
    })
}

/// What the other tasks that have worked in the same tree since this moment were allowed to write.
fn writes_of_others(turn: &Turn, task: &Task, since: Timestamp) -> Vec<String> {
    let workspace_id = |id| {
        turn.run
            .workspace_of(id)
            .map(|workspace| &workspace.opened.step_id)
    };
    let mut globs = IndexSet::new();
    for (id, other) in &turn.run.changes {
        let record = turn.run.task(id);
        let has_run_meanwhile = record.state.open_attempt().is_some() || record.changed_at >= since;
        if *id != task.id && has_run_meanwhile && workspace_id(id) == workspace_id(&task.id) {
            globs.extend(may_write(turn, id, other));
        }
    }
    globs.into_iter().collect()
}

/// The globs of a task's `writes`. An agent with none may write anything, and a command with none is taken not to write.
fn may_write(turn: &Turn, id: &TaskId, changes: &TaskChanges) -> Vec<String> {
    if let Some(writes) = &changes.writes {
        return writes.clone();
    }
    let is_free_to_write = |task: &Task| {
        task.is_done_by_agent(turn.program)
            && turn.program.options.steps[task.step].access != Some(Access::Read)
    };
    if turn
        .state
        .schedule()
        .task(id.as_str())
        .is_some_and(is_free_to_write)
    {
        vec!["**".to_owned()]
    } else {
        vec![]
    }
}

/// Records the changes. Returns the attempt's failure if the policy refuses them.
pub fn judge(turn: &mut Turn, attempt: &Attempt, found: &FoundChanges) -> Result<Option<Failure>> {
    let task = &attempt.task;
    let is_judged = task.is_done_by_agent(turn.program) || attempt.writes.is_some();
    let decided = if is_judged {
        Some(ask_policy(turn, attempt, &found.files)?)
    } else {
        None
    };
    let broken = decided.as_ref().map_or(&[][..], Decided::violations);
    turn.record(Event::StepChanged(Arc::new(StepChanged {
        step_id: task.id.clone(),
        attempt: attempt.number,
        watch: found.watch.clone(),
        files: found.files.clone(),
        diff_hash: found.diff_hash.clone(),
        diff: found.diff.clone(),
        refused: refused_paths(broken, &found.files),
    })));
    Ok(decided.as_ref().and_then(refusal))
}

/// Where the changes cannot be found, the project's rules that read no file are still checked.
pub fn judge_without_files(turn: &mut Turn, attempt: &Attempt) -> Result<Option<Failure>> {
    let task = &attempt.task;
    let is_judged = task.is_done_by_agent(turn.program)
        && turn.program.policy.has_own_rules("changes")
        && turn.world.change_source(task) != ChangeSource::LeftOut;
    if !is_judged {
        return Ok(None);
    }
    Ok(refusal(&ask_policy(turn, attempt, &[])?))
}

fn ask_policy(turn: &mut Turn, attempt: &Attempt, files: &[ChangedFile]) -> Result<Decided<bool>> {
    let facts = Changes {
        step: attempt.working_step(turn.program),
        files: files.to_vec(),
    };
    turn.ask(&attempt.task, &facts)
}

/// A rule that is not about one file refuses them all.
fn refused_paths(broken: &[Violation], files: &[ChangedFile]) -> Vec<String> {
    let named: Option<IndexSet<&str>> = broken
        .iter()
        .map(|rule| rule.subject["path"].as_str())
        .collect();
    match named {
        Some(paths) => paths.into_iter().map(str::to_owned).collect(),
        None => files.iter().map(|file| file.path.clone()).collect(),
    }
}

fn refusal(decided: &Decided<bool>) -> Option<Failure> {
    let broken = decided.violations();
    if broken.is_empty() {
        return None;
    }
    let reasons: IndexSet<String> = broken.iter().map(reason_with_path).collect();
    let cause = "made changes that are refused".to_owned();
    let details =
        "These changes have not been undone. The step passes once they are gone.".to_owned();
    Some(Failure {
        source: Some(FailureSource::ChangesPolicy),
        refused_by: decided.citation(),
        advice: Some(Advice::Text(
            "undo those changes, or change the rule and add `--accept-changes`".to_owned(),
        )),
        ..Failure::of_broken_rules(cause, details, &Vec::from_iter(reasons))
    })
}

/// Whoever is to undo a change must know the file, also where the rule's words leave it out.
fn reason_with_path(broken: &Violation) -> String {
    let reason = reason_for(broken);
    match broken.subject["path"].as_str() {
        Some(path) if !reason.contains(path) => format!("{reason} (`{path}`)"),
        _ => reason,
    }
}

/// An attempt that has failed anyway keeps its own cause, and the next is told of the refusal too.
pub fn with_refusal(failure: Option<Failure>, refusal: Option<Failure>) -> Option<Failure> {
    match (failure, refusal) {
        (Some(mut failure), Some(refusal)) => {
            failure.details += &format!("\nIt also {}", refusal.cause);
            Some(failure)
        }
        (failure, refusal) => failure.or(refusal),
    }
}
