//! Where a run stands when it cannot go on by itself, and why a task is as it is.

use std::sync::Arc;

use kittyc_compiler::{Action, Program};

use crate::event::{Issued, StepResult};
use crate::next::{Next, next, stopping_failures};
use crate::{
    Ending, FailureKind, ItemKey, Question, RecordedFailure, Remains, State, TaskId, TaskState,
    World, retry,
};

/// One thing that a run waits for.
#[derive(Clone, Debug)]
pub enum Stop {
    Completed,
    Interrupted,
    /// An audit has ended the run.
    Rejected(Arc<RecordedFailure>),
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
    HandedOut {
        issued: Arc<Issued>,
        package: Option<ItemKey>,
        /// The check that the last attempt did not pass.
        failed_check: Option<Arc<RecordedFailure>>,
    },
    Question(Question),
    /// Another process is driving the run.
    Running(TaskId),
    /// Nothing is in the way. This task is next, if any is.
    Ready(Option<TaskId>),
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
        Some(Ending::Completed) => return vec![Stop::Completed],
        Some(Ending::Rejected(failure)) => vec![Stop::Rejected(failure.clone())],
        None => stops_of_unfinished(program, state, world, is_live),
    };
    if state.is_interrupted() {
        stops.insert(0, Stop::Interrupted);
    }
    if stops.is_empty() {
        let next_task = match next(program, state) {
            Next::Begin(task) | Next::AskForInput { task, .. } => Some(task.id.clone()),
            _ => None,
        };
        stops.push(Stop::Ready(next_task));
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
        let step = &program.mission.steps[task.step];
        stops.push(Stop::Failed {
            failure: failure.clone(),
            is_retrospective: matches!(step.action, Action::Retrospective),
            needs_rerun: retry::awaits_rerun(step, run.task(&task.id)),
        });
    }
    for task in state.schedule().ready() {
        if is_held_as_once(program, state, &task.id) {
            stops.push(Stop::NeedsRerun {
                task: task.id.clone(),
                reason: RerunReason::MayHaveActed,
            });
        }
    }
    for issued in open_attempts_in_order(state) {
        let task = issued.step_id.clone();
        let stop = if issued.handed_out {
            hand_out(state, issued)
        } else if is_live {
            Stop::Running(task)
        } else {
            match world.remains_of(&task, issued.attempt) {
                Remains::Gone => Stop::Ready(Some(task)),
                Remains::Alive => Stop::NeedsRerun {
                    task,
                    reason: RerunReason::StillAlive,
                },
                Remains::Elsewhere => {
                    let host = issued.host.clone();
                    Stop::NeedsRerun {
                        task,
                        reason: RerunReason::RunningElsewhere { host },
                    }
                }
            }
        };
        stops.push(stop);
    }
    stops.extend(run.questions().cloned().map(Stop::Question));
    stops
}

/// In the schedule's order, since tasks that move work packages start in the order in which those moves end.
pub(crate) fn open_attempts_in_order(state: &State) -> Vec<&Arc<Issued>> {
    let mut attempts: Vec<_> = state.run().open_attempts().collect();
    attempts.sort_by_key(|issued| state.schedule().position(&issued.step_id));
    attempts
}

fn is_held_as_once(program: &Program, state: &State, id: &TaskId) -> bool {
    let record = state.run().task(id);
    let Some(task) = state.schedule().task(id.as_str()) else {
        return false;
    };
    record.state.open_attempt().is_none()
        && retry::awaits_rerun(&program.mission.steps[task.step], record)
}

fn hand_out(state: &State, issued: &Arc<Issued>) -> Stop {
    let task = state.schedule().task(issued.step_id.as_str());
    let feedback = state.run().task(&issued.step_id).feedback.clone();
    Stop::HandedOut {
        issued: issued.clone(),
        package: task.and_then(|task| task.item().cloned()),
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
        OthersWork,
    }
    let concern = |stop: &&Stop| match stop {
        Stop::HandedOut { issued, .. } => match (issued.agent_id.as_deref(), agent) {
            (None, _) | (_, None) => Concern::FreeStep,
            (Some(holder), Some(agent)) if holder == agent => Concern::OwnStep,
            (Some(_), Some(_)) => Concern::OthersWork,
        },
        Stop::Question(_) => Concern::Question,
        Stop::Running(_) | Stop::Ready(_) => Concern::OthersWork,
        Stop::Completed
        | Stop::Interrupted
        | Stop::Rejected(_)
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
    NeedsSetup(Arc<RecordedFailure>),
    HandedOut {
        agent: Option<String>,
    },
    Running {
        host: String,
    },
    WaitsForAnswers(Vec<Question>),
    RunHasEnded,
    WaitsForTasks(Vec<TaskId>),
    WaitsForRerun,
    /// It is ready, but the failure of this task has stopped the run.
    StoppedBy(TaskId),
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
        TaskState::Failed(failure) => TaskStatus::Failed(failure.clone()),
        TaskState::NeedsSetup(failure) => TaskStatus::NeedsSetup(failure.clone()),
        TaskState::HandedOut(issued) => TaskStatus::HandedOut {
            agent: issued.agent_id.clone(),
        },
        TaskState::Running(issued) => TaskStatus::Running {
            host: issued.host.clone(),
        },
        TaskState::Pending => why_pending(program, state, id),
    }
}

fn why_pending(program: &Program, state: &State, id: &TaskId) -> TaskStatus {
    let run = state.run();
    let questions: Vec<Question> = run.questions_holding(id).cloned().collect();
    let unfinished_needs: Vec<TaskId> = state.schedule().waits_for(id).cloned().collect();
    if !questions.is_empty() {
        TaskStatus::WaitsForAnswers(questions)
    } else if run.ending.is_some() {
        TaskStatus::RunHasEnded
    } else if !unfinished_needs.is_empty() {
        TaskStatus::WaitsForTasks(unfinished_needs)
    } else if is_held_as_once(program, state, id) {
        TaskStatus::WaitsForRerun
    } else if let Some((failed, _)) = stopping_failures(program, state).next() {
        TaskStatus::StoppedBy(failed.id.clone())
    } else if run.open_attempt_count() > 0 || run.questions().len() > 0 {
        TaskStatus::WaitsForSlot
    } else {
        TaskStatus::Ready
    }
}
