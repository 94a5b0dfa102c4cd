//! Takes one task through the merge queue: check the merged result, land it, and move the work package.
//!
//! Each job can be done again after a crash. The check changes only the worktree, and its result is in the log before
//! the run's branch moves, so the landing can tell whether it has happened already.

use std::sync::Arc;

use indexmap::IndexSet;

use super::failure::fail;
use super::turn::Turn;
use super::{attempt, environment, lanes, unexpected_outcome};
use crate::event::Event;
use crate::event::workspace::Obstacle;
use crate::facts::{MergeWanted, MergedLane};
use crate::{
    Attempt, FailureKind, MergePhase, MergeRequest, MoveOccasion, Notice, Outcome, Output, Result,
    Task, TaskId, TaskState, Work, Workspace, retry, stop,
};

/// If the run's branch moves during this many checks in a row, another would fare no better.
const MOST_CHECKS: u32 = 5;

pub fn go_on(turn: &mut Turn, task: &Task) -> Result<()> {
    let record = turn.task_record(task);
    let (Some(queued), Some(workspace)) = (record.state.queued_merge(), turn.workspace_of(task))
    else {
        return Err(unexpected_outcome(&task.id));
    };
    // A failure of the merge counts against the attempt that has just ended.
    let attempt = Arc::new(last_attempt(turn, task));
    if let MergePhase::Checked(merge) = &queued.phase {
        turn.start(
            &task.id,
            Work::LandMerge {
                attempt,
                merge: merge.clone(),
            },
        );
    } else if let Some(why) = reason_not_to_merge(turn, task, workspace, &queued.afterwards)? {
        turn.tell(Notice::NotMerged {
            workspace: workspace.opened.clone(),
            why: why.clone(),
        });
        turn.record(Event::WorkKept {
            step_id: task.id.clone(),
            why,
        });
    } else if queued.checks >= MOST_CHECKS {
        let obstacle = Obstacle {
            cause: format!("the branch got new commits during each of {MOST_CHECKS} checks"),
            advice: "stop whatever commits there".to_owned(),
        };
        turn.record(Event::MergePaused {
            step_id: task.id.clone(),
            obstacle,
        });
    } else {
        let request = request(turn, attempt, workspace)?;
        turn.start(&task.id, Work::CheckMerge(request));
    }
    Ok(())
}

fn last_attempt(turn: &Turn, task: &Task) -> Attempt {
    Attempt {
        number: turn.task_record(task).attempts.max(1),
        ..attempt::new(turn, task, None)
    }
}

fn reason_not_to_merge(
    turn: &mut Turn,
    task: &Task,
    workspace: &Workspace,
    afterwards: &TaskState,
) -> Result<Option<String>> {
    let has_failed = |id: &&_| matches!(turn.run.task(id).state, TaskState::Tolerated(_));
    if let Some(failed) = workspace.opened.steps.iter().find(has_failed) {
        return Ok(Some(format!("`{failed}` has failed")));
    }
    if let TaskState::Skipped { why } = afterwards
        && stop::stopped_by(turn.program, turn.state, task)
            .is_some_and(|stop| stop::reason_to_skip(stop) == *why)
    {
        return Ok(Some(why.clone()));
    }
    let Some(package) = task.own_package() else {
        return Ok(None);
    };
    let lane = turn.world.lane_of(package)?.lane;
    if turn.ask(task, &MergeWanted { lane: lane.clone() })?.value {
        Ok(None)
    } else {
        Ok(Some(format!("`{package}` is `{lane}`")))
    }
}

fn request(turn: &mut Turn, attempt: Arc<Attempt>, workspace: &Workspace) -> Result<MergeRequest> {
    let mut to_verify = Vec::new();
    let mut verified = last_workers(turn, workspace);
    verified.extend(&workspace.opened.steps);
    for id in verified {
        let Some(task) = turn.state.schedule().task(id.as_str()) else {
            continue;
        };
        if turn.step(task).verify.is_some() && turn.task_record(task).has_started {
            let mut check = last_attempt(turn, task);
            environment::fill_in(turn, &mut check)?;
            to_verify.push(check);
        }
    }
    let mut changed_paths = IndexSet::new();
    let mut refused_paths = IndexSet::new();
    for changes in workspace
        .workers
        .iter()
        .filter_map(|worker| turn.run.changes.get(worker))
    {
        changed_paths.extend(changes.paths().cloned());
        refused_paths.extend(
            changes
                .latest
                .iter()
                .flat_map(|latest| latest.refused.clone()),
        );
    }
    Ok(MergeRequest {
        message: commit_message(turn, &attempt.task, workspace)?,
        attempt,
        to_verify,
        changed_paths,
        refused_paths,
    })
}

/// The commands and agents that are done, and after which no other has changed a file. What their `verify` passed is
/// the finished work. That of an earlier one may hold only midway, as when a new test must fail at first.
fn last_workers<'w>(turn: &Turn, workspace: &'w Workspace) -> IndexSet<&'w TaskId> {
    let mut last = IndexSet::new();
    for id in workspace.workers.iter().rev() {
        if matches!(turn.run.task(id).state, TaskState::Done { .. }) {
            last.insert(id);
        }
        if turn
            .run
            .changes
            .get(id)
            .is_some_and(|changes| changes.paths().next().is_some())
        {
            break;
        }
    }
    last.reverse();
    last
}

fn commit_message(turn: &Turn, task: &Task, workspace: &Workspace) -> Result<String> {
    let subject = match &task.package {
        Some(package) => format!("{package}: {}", turn.world.package(package)?.title),
        None => turn.step(task).title.clone(),
    };
    Ok(format!(
        "{subject}\n\nThe step {} of the mission {}.",
        workspace.opened.step_id, turn.state.session.slug
    ))
}

/// The check or the landing has ended. The next tick starts whichever comes next.
pub fn on_finished(turn: &mut Turn, attempt: &Arc<Attempt>, outcome: &Outcome) -> Result<()> {
    let step_id = attempt.task.id.clone();
    match outcome {
        Outcome::MergeChecked(merge) => turn.record(Event::MergeChecked {
            step_id,
            merge: merge.clone(),
        }),
        Outcome::TargetMoved => turn.record(Event::MergeRestarted { step_id }),
        Outcome::MergeBlocked(obstacle) => turn.record(Event::MergePaused {
            step_id,
            obstacle: obstacle.clone(),
        }),
        Outcome::CommitRefused { failure, obstacle } => {
            if retry::would_stop_run(
                turn.program,
                turn.state,
                &attempt.task,
                FailureKind::Work(failure.result),
            ) {
                turn.record(Event::MergePaused {
                    step_id,
                    obstacle: obstacle.clone(),
                });
            } else {
                fail(turn, attempt, &Output::default(), failure.clone())?;
            }
        }
        // The task keeps its place in the queue.
        Outcome::Failed(failure) if failure.is_interruption() => {}
        Outcome::Failed(failure) => fail(turn, attempt, &Output::default(), failure.clone())?,
        Outcome::Done => move_package(turn, attempt)?,
        _ => return Err(unexpected_outcome(&step_id)),
    }
    Ok(())
}

fn move_package(turn: &mut Turn, attempt: &Arc<Attempt>) -> Result<()> {
    let task = &attempt.task;
    if let Some(package) = task.own_package() {
        let lane = turn.world.lane_of(package)?.lane;
        let next_lane = turn.ask(task, &MergedLane { lane: lane.clone() })?.value;
        if next_lane != lane {
            // The worktree is gone.
            let at_root = Arc::new(Attempt {
                workspace: None,
                ..Attempt::clone(attempt)
            });
            let moves = vec![lanes::unforced(next_lane.as_str())];
            lanes::start_moves(turn, &at_root, moves, MoveOccasion::Merged);
            return Ok(());
        }
    }
    finish(turn, task);
    Ok(())
}

pub fn finish(turn: &mut Turn, task: &Task) {
    if let Some(workspace) = turn.workspace_of(task) {
        turn.tell(Notice::Merged {
            workspace: workspace.opened.clone(),
            target: workspace.target.clone(),
        });
    }
    turn.record(Event::WorkMerged {
        step_id: task.id.clone(),
    });
}

/// Whoever takes the run up again may have cleared the way.
pub fn restart_paused(turn: &mut Turn) {
    for task in &turn.run.merge_queue {
        if turn.run.task(task).state.obstacle().is_some() {
            turn.record(Event::MergeRestarted {
                step_id: task.clone(),
            });
        }
    }
}
