//! Where a run stands when it cannot go on by itself, and why a task is as it is.

use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{Action, Program};

use crate::event::flow::{BrokenInvariant, Stopped};
use crate::event::workspace::{Obstacle, WorkspaceOpened};
use crate::event::{Issued, StepResult};
use crate::halt::{self, stopping_failures};
use crate::next::{Next, next};
use crate::retry::Rules;
use crate::{
    Cancellation, Ending, FailureKind, ItemKey, Question, RecordedFailure, Remains, State, Task,
    TaskId, TaskState, World, retry,
};

/// One thing that a run waits for.
#[derive(Clone, Debug)]
pub enum Stop {
    Completed,
    Interrupted,
    /// An audit has ended the run.
    Rejected(Arc<RecordedFailure>),
    /// A `stop: failed` has ended the run.
    Stopped(Arc<Stopped>),
    Canceled(Arc<Cancellation>),
    /// It has been canceled, and has steps to stop or clean-ups to do before it ends.
    Canceling(Arc<Cancellation>),
    InvariantBroken(BrokenInvariant),
    /// The provider of this task's agent has refused it again and again.
    RateLimited(TaskId),
    /// A task has no attempt left.
    Failed {
        failure: Arc<RecordedFailure>,
        is_retrospective: bool,
        /// A plain `resume` would not try it again.
        needs_rerun: bool,
    },
    /// Only a person can tell whether it is safe to start the task again.
    NeedsRerun {
        task: TaskId,
        reason: RerunReason,
    },
    /// A task's work is done, and a person must make way for its merge.
    MergePaused {
        task: TaskId,
        workspace: Arc<WorkspaceOpened>,
        obstacle: Obstacle,
    },
    HandedOut {
        issued: Arc<Issued>,
        package: Option<ItemKey>,
        /// The step has `returns`, so its report needs a note.
        needs_answer: bool,
        /// The check that the last attempt did not pass.
        failed_check: Option<Arc<RecordedFailure>>,
    },
    Question(Question),
    /// Another process is driving the run.
    Running(TaskId),
    /// Nothing is in the way. This task is next, if any is.
    Ready(Option<TaskId>),
}

impl Stop {
    /// Whether a plain `resume` would try to take the run past it.
    pub fn is_for_resume(&self) -> bool {
        match self {
            Stop::Failed { needs_rerun, .. } => !needs_rerun,
            Stop::Ready(_)
            | Stop::Interrupted
            | Stop::InvariantBroken(_)
            | Stop::RateLimited(_)
            | Stop::MergePaused { .. }
            | Stop::Canceling(_) => true,
            Stop::Completed
            | Stop::Rejected(_)
            | Stop::Stopped(_)
            | Stop::Canceled(_)
            | Stop::NeedsRerun { .. }
            | Stop::HandedOut { .. }
            | Stop::Question(_)
            | Stop::Running(_) => false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum RerunReason {
    /// It is a `once` step.
    MayHaveActed,
    /// It was left running in another checkout, on this machine.
    RunningElsewhere { host: String },
    /// It has a process from before kittyc was stopped.
    StillAlive,
}

/// The most pressing first. There is always one. `is_live` says whether another kittyc is driving the run.
pub fn stops(program: &Program, state: &State, world: &dyn World, is_live: bool) -> Vec<Stop> {
    let run = state.run();
    let mut stops = match &run.ending {
        Some(Ending::Completed(_)) => return vec![Stop::Completed],
        Some(Ending::Stopped(stopped)) => vec![Stop::Stopped(stopped.clone())],
        Some(Ending::Rejected(failure)) => {
            with_failed_cleanups(program, state, Stop::Rejected(failure.clone()))
        }
        Some(Ending::Canceled(cancellation)) => {
            with_failed_cleanups(program, state, Stop::Canceled(cancellation.clone()))
        }
        None => stops_of_unfinished(program, state, world, is_live),
    };
    // It comes after what has failed or ended the run, and before what the run only waits for.
    let is_cause = |stop: &&Stop| {
        matches!(
            stop,
            Stop::Rejected(_) | Stop::Stopped(_) | Stop::Canceled(_) | Stop::Failed { .. }
        )
    };
    let causes = stops.iter().take_while(is_cause).count();
    stops.splice(
        causes..causes,
        run.broken_invariants
            .iter()
            .cloned()
            .map(Stop::InvariantBroken),
    );
    if state.is_interrupted() {
        stops.insert(0, Stop::Interrupted);
    }
    if stops.is_empty() {
        let next_task = match next(program, state, Timestamp::MAX) {
            Next::Begin(task)
            | Next::Merge(task)
            | Next::AskForInput { task, .. }
            | Next::ReleaseCleanUp(task) => Some(task.id.clone()),
            _ => None,
        };
        stops.push(Stop::Ready(next_task));
    }
    stops
}

/// The end of a run hides no clean-up that has failed.
fn with_failed_cleanups(program: &Program, state: &State, ending: Stop) -> Vec<Stop> {
    let mut stops = vec![ending];
    for (task, failure) in stopping_failures(program, state) {
        if halt::is_in_cleanup(program, state, task) {
            stops.extend(failed(program, state, task, failure));
        }
    }
    stops
}

fn stops_of_unfinished(
    program: &Program,
    state: &State,
    world: &dyn World,
    is_live: bool,
) -> Vec<Stop> {
    let run = state.run();
    let mut stops = Vec::new();
    for (task, failure) in stopping_failures(program, state) {
        stops.extend(failed(program, state, task, failure));
    }
    for task in state.schedule().ready() {
        if retry::is_held_by_provider(run.task(&task.id)) {
            stops.push(Stop::RateLimited(task.id.clone()));
        }
        if halt::is_held_as_once(program, state, task) {
            stops.push(Stop::NeedsRerun {
                task: task.id.clone(),
                reason: RerunReason::MayHaveActed,
            });
        }
    }
    for task in &run.merge_queue {
        match (run.task(task).state.obstacle(), run.workspace_of(task)) {
            (Some(obstacle), Some(workspace)) => stops.push(Stop::MergePaused {
                task: task.clone(),
                workspace: workspace.opened.clone(),
                obstacle: obstacle.clone(),
            }),
            _ if is_live => stops.push(Stop::Running(task.clone())),
            _ => {}
        }
    }
    for issued in open_attempts_in_order(state) {
        let task = issued.step_id.clone();
        let stop = if issued.handed_out {
            hand_out(program, state, issued)
        } else if is_live {
            Stop::Running(task)
        } else {
            match reason_to_wait_for_rerun(program, state, world, issued) {
                Some(reason) => Stop::NeedsRerun { task, reason },
                None => Stop::Ready(Some(task)),
            }
        };
        // One `resume` takes up all the attempts that a crash has left.
        let is_repeat = matches!(stop, Stop::Ready(_))
            && stops
                .iter()
                .any(|earlier| matches!(earlier, Stop::Ready(_)));
        if !is_repeat {
            stops.push(stop);
        }
    }
    stops.extend(run.questions().cloned().map(Stop::Question));
    if let Some(cancellation) = &run.cancellation {
        // Only a clean-up can still be out or ask something. All else is about to be stopped.
        stops.retain(|stop| matches!(stop, Stop::HandedOut { .. } | Stop::Question(_)));
        stops.push(Stop::Canceling(cancellation.clone()));
    }
    stops
}

/// For an attempt that has lost its kittyc. None if a plain `resume` clears it up.
pub(crate) fn reason_to_wait_for_rerun(
    program: &Program,
    state: &State,
    world: &dyn World,
    issued: &Issued,
) -> Option<RerunReason> {
    let task = state.schedule().task(issued.step_id.as_str());
    let is_once = task.is_some_and(|task| program.mission.steps[task.step].once);
    match world.remains_of(&issued.step_id, issued.attempt) {
        Remains::Elsewhere => Some(RerunReason::RunningElsewhere {
            host: issued.host.clone(),
        }),
        Remains::Alive if is_once => Some(RerunReason::StillAlive),
        Remains::Alive | Remains::Gone => None,
    }
}

/// None for a rejection, which ends the run once the clean-ups are done.
fn failed(
    program: &Program,
    state: &State,
    task: &Task,
    failure: &Arc<RecordedFailure>,
) -> Option<Stop> {
    (failure.kind != FailureKind::Rejection).then(|| Stop::Failed {
        failure: failure.clone(),
        is_retrospective: matches!(
            program.mission.steps[task.step].action,
            Action::Retrospective
        ),
        needs_rerun: Rules::of(program, task).awaits_rerun(state.run().task(&task.id)),
    })
}

/// In the schedule's order, since tasks that move work packages start in the order in which those moves end.
pub(crate) fn open_attempts_in_order(state: &State) -> Vec<&Arc<Issued>> {
    let mut attempts: Vec<_> = state.run().open_attempts().collect();
    attempts.sort_by_key(|issued| state.schedule().rank(&issued.step_id));
    attempts
}

fn hand_out(program: &Program, state: &State, issued: &Arc<Issued>) -> Stop {
    let task = state.schedule().task(issued.step_id.as_str());
    let feedback = state.run().task(&issued.step_id).feedback.clone();
    Stop::HandedOut {
        issued: issued.clone(),
        package: task.and_then(|task| task.package.clone()),
        needs_answer: task
            .is_some_and(|task| program.options.steps[task.step].flow.returns.is_some()),
        failed_check: feedback
            .filter(|failure| failure.kind == FailureKind::Work(StepResult::CheckFailed)),
    }
}

/// The stop that concerns an agent that asks what to do next. With no agent named, any hand-out does.
pub fn stop_for_agent<'s>(stops: &'s [Stop], agent: Option<&str>) -> &'s Stop {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Concern {
        RunHasStopped,
        OwnStep,
        FreeStep,
        Question,
        PausedMerge,
        OthersWork,
    }
    let concern = |stop: &&Stop| match stop {
        Stop::HandedOut { issued, .. } => match (issued.agent_id.as_deref(), agent) {
            (None, _) | (_, None) => Concern::FreeStep,
            (Some(holder), Some(agent)) if holder == agent => Concern::OwnStep,
            (Some(_), Some(_)) => Concern::OthersWork,
        },
        Stop::Question(_) => Concern::Question,
        Stop::MergePaused { .. } => Concern::PausedMerge,
        Stop::Running(_) | Stop::Ready(_) | Stop::Canceling(_) => Concern::OthersWork,
        Stop::Completed
        | Stop::Interrupted
        | Stop::Rejected(_)
        | Stop::Stopped(_)
        | Stop::Canceled(_)
        | Stop::InvariantBroken(_)
        | Stop::RateLimited(_)
        | Stop::Failed { .. }
        | Stop::NeedsRerun { .. } => Concern::RunHasStopped,
    };
    stops
        .iter()
        .min_by_key(concern)
        .unwrap_or(&Stop::Ready(None))
}

/// Why a task is as it is.
#[derive(Debug)]
pub enum TaskStatus {
    Done {
        attempts: u32,
    },
    Skipped {
        why: String,
    },
    Failed(Arc<RecordedFailure>),
    /// It has failed, and the run has gone on.
    Tolerated(Arc<RecordedFailure>),
    /// It has failed, and is tried again at this time.
    BacksOff(Arc<RecordedFailure>, Timestamp),
    NeedsSetup(Arc<RecordedFailure>),
    RateLimited,
    /// It is a group, a list or a loop that has begun, and these tasks in it are unfinished.
    InProgress(Vec<TaskId>),
    HandedOut {
        agent: Option<String>,
    },
    Running {
        host: String,
    },
    /// With what is in the way, if its merge is paused.
    WaitsForMerge(Option<Obstacle>),
    WaitsForAnswers(Vec<Question>),
    /// It had begun when the run was canceled.
    CutShort,
    RunHasEnded,
    WaitsForTasks(Vec<TaskId>),
    WaitsForRerun,
    /// It is ready, but the failure of this task has stopped the run.
    StoppedBy(TaskId),
    /// It is ready, but this broken invariant has stopped the run.
    StoppedByInvariant(BrokenInvariant),
    WaitsForSlot,
    Ready,
}

pub fn task_status(program: &Program, state: &State, id: &TaskId) -> TaskStatus {
    let record = state.run().task(id);
    match &record.state {
        TaskState::Done { .. } => TaskStatus::Done {
            attempts: record.attempts,
        },
        TaskState::Skipped { why } => TaskStatus::Skipped { why: why.clone() },
        TaskState::Failed(failure) => {
            let task = state
                .schedule()
                .task(id.as_str())
                .filter(|_| failure.is_handled);
            match task.and_then(|task| retry::not_before(program, state, task)) {
                Some(time) => TaskStatus::BacksOff(failure.clone(), time),
                None => TaskStatus::Failed(failure.clone()),
            }
        }
        TaskState::Tolerated(failure) => TaskStatus::Tolerated(failure.clone()),
        TaskState::NeedsSetup(failure) => TaskStatus::NeedsSetup(failure.clone()),
        TaskState::HandedOut(issued) => TaskStatus::HandedOut {
            agent: issued.agent_id.clone(),
        },
        TaskState::Running(issued) => TaskStatus::Running {
            host: issued.host.clone(),
        },
        TaskState::Queued(_) => TaskStatus::WaitsForMerge(record.state.obstacle().cloned()),
        TaskState::Pending => why_pending(program, state, id),
    }
}

fn why_pending(program: &Program, state: &State, id: &TaskId) -> TaskStatus {
    let run = state.run();
    let questions: Vec<Question> = run.questions_holding(id).cloned().collect();
    let unfinished_needs: Vec<TaskId> = state.schedule().waits_for(id).cloned().collect();
    let children = run.task(id).children().iter();
    let unfinished_children: Vec<TaskId> = children
        .filter(|child| !run.is_finished(child))
        .cloned()
        .collect();
    let task = state.schedule().task(id.as_str());
    if !questions.is_empty() {
        TaskStatus::WaitsForAnswers(questions)
    } else if run.cancellation.is_some() && run.task(id).attempts > 0 {
        TaskStatus::CutShort
    } else if run.ending.is_some() {
        TaskStatus::RunHasEnded
    } else if !unfinished_needs.is_empty() {
        TaskStatus::WaitsForTasks(unfinished_needs)
    } else if !unfinished_children.is_empty() {
        TaskStatus::InProgress(unfinished_children)
    } else if run.task(id).rate_limits > 0 {
        TaskStatus::RateLimited
    } else if task.is_some_and(|task| halt::is_held_as_once(program, state, task)) {
        TaskStatus::WaitsForRerun
    } else if let Some((failed, _)) = stopping_failures(program, state).next() {
        TaskStatus::StoppedBy(failed.id.clone())
    } else if let Some(broken) = run.broken_invariants.first() {
        TaskStatus::StoppedByInvariant(broken.clone())
    } else if run.open_attempt_count() > 0 || run.questions().len() > 0 {
        TaskStatus::WaitsForSlot
    } else {
        TaskStatus::Ready
    }
}
