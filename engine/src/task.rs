//! What the log says of one task: the table of its states, and what is remembered beside its state.

use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{Code, DecisionRecord};
use serde_json::{Map, Value};

use crate::event::flow::{ListItem, Stopped};
use crate::event::workspace::{CheckedMerge, Obstacle};
use crate::event::{Advice, Completed, FailureSource, Fault, Issued, Item, StepResult};
use crate::policy::Citation;
use crate::{Actor, Error, TaskId, Used};

#[derive(Clone, Debug)]
pub enum TaskState {
    /// It has not started, or is to be done again. It may be waiting for an answer, or for the tasks in it.
    Pending,
    Running(Arc<Issued>),
    /// An agent that kittyc did not start is to do it, and report with `next`.
    HandedOut(Arc<Issued>),
    Done {
        /// None unless an expression reads it.
        output: Option<String>,
    },
    Skipped {
        why: String,
    },
    /// `retry` says what comes of that.
    Failed(Arc<RecordedFailure>),
    /// It cannot be tried until a person has put something right.
    NeedsSetup(Arc<RecordedFailure>),
    /// It has failed for good, and the run has gone on.
    Tolerated(Arc<RecordedFailure>),
    /// Its work has ended, and it is finished once its worktree has been merged.
    Queued(Box<QueuedMerge>),
}

#[derive(Clone, Debug)]
pub struct QueuedMerge {
    pub phase: MergePhase,
    /// How often a merged result has passed its checks since the last pause.
    pub checks: u32,
    /// The task's state after the merge: done, or skipped.
    pub afterwards: TaskState,
}

#[derive(Clone, Debug)]
pub enum MergePhase {
    Unchecked,
    /// It may be on the run's branch already, if kittyc was stopped.
    Checked(CheckedMerge),
    Paused(Obstacle),
}

/// What an event means for one task.
pub(crate) enum TaskEvent {
    Issued(Arc<Issued>),
    Claimed {
        agent: String,
    },
    Succeeded {
        output: Option<String>,
    },
    Skipped {
        why: String,
    },
    Failed(Arc<RecordedFailure>),
    LackedSetup(Arc<RecordedFailure>),
    Tolerated(Arc<RecordedFailure>),
    Interrupted,
    Opened,
    Asked,
    Resumed,
    Reset,
    /// It follows the event that would have finished the task.
    Queued,
    MergeMoved(MergePhase),
    Dequeued,
}

impl TaskState {
    /// The transition table. A log is a record of what happened, so no event is ever refused here.
    pub(crate) fn after(self, event: TaskEvent) -> TaskState {
        use TaskState::*;
        match (self, event) {
            (_, TaskEvent::Issued(issued)) if issued.handed_out => HandedOut(issued),
            (_, TaskEvent::Issued(issued)) => Running(issued),
            (HandedOut(mut issued), TaskEvent::Claimed { agent }) => {
                Arc::make_mut(&mut issued).agent_id = Some(agent);
                HandedOut(issued)
            }
            (_, TaskEvent::Succeeded { output }) => Done { output },
            (_, TaskEvent::Skipped { why }) => Skipped { why },
            (_, TaskEvent::Failed(failure)) => Failed(failure),
            (_, TaskEvent::LackedSetup(failure)) => NeedsSetup(failure),
            (_, TaskEvent::Tolerated(failure)) => Tolerated(failure),
            (_, TaskEvent::Interrupted | TaskEvent::Opened | TaskEvent::Reset) => Pending,
            // It is being tried again, and must not look failed while it waits for the answer.
            (Failed(_), TaskEvent::Asked) => Pending,
            (NeedsSetup(_), TaskEvent::Resumed) => Pending,
            (afterwards, TaskEvent::Queued) => Queued(Box::new(QueuedMerge {
                phase: MergePhase::Unchecked,
                checks: 0,
                afterwards,
            })),
            (Queued(mut queued), TaskEvent::MergeMoved(phase)) => {
                match phase {
                    MergePhase::Checked(_) => queued.checks += 1,
                    MergePhase::Paused(_) => queued.checks = 0,
                    MergePhase::Unchecked => {}
                }
                queued.phase = phase;
                Queued(queued)
            }
            (Queued(queued), TaskEvent::Dequeued) => queued.afterwards,
            (
                state,
                TaskEvent::Claimed { .. }
                | TaskEvent::Asked
                | TaskEvent::Resumed
                | TaskEvent::MergeMoved(_)
                | TaskEvent::Dequeued,
            ) => state,
        }
    }

    /// Whether the tasks that depend on it may start.
    pub fn is_finished(&self) -> bool {
        matches!(
            self,
            TaskState::Done { .. } | TaskState::Skipped { .. } | TaskState::Tolerated(_)
        )
    }

    /// The attempt that has begun and not ended.
    pub fn open_attempt(&self) -> Option<&Arc<Issued>> {
        match self {
            TaskState::Running(issued) | TaskState::HandedOut(issued) => Some(issued),
            _ => None,
        }
    }

    pub fn queued_merge(&self) -> Option<&QueuedMerge> {
        match self {
            TaskState::Queued(queued) => Some(queued),
            _ => None,
        }
    }

    /// What its merge waits for, if it is paused.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        match &self.queued_merge()?.phase {
            MergePhase::Paused(obstacle) => Some(obstacle),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&Arc<RecordedFailure>> {
        match self {
            TaskState::Failed(failure) | TaskState::NeedsSetup(failure) => Some(failure),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct TaskRecord {
    pub state: TaskState,
    /// The number of its latest attempt that counts. A rework or a `resume` does not start it over.
    pub attempts: u32,
    /// How often its work has failed or been rejected. `resume` starts this count over, unless it is an audit's.
    pub work_failures: u32,
    /// How often its agent has broken off, since the last `resume` or reset.
    pub agent_failures: u32,
    /// It may have had its effect, so a `once` step is not started again.
    pub may_have_acted: bool,
    /// How it ended on a side of a fork that was not kept, if it succeeded there.
    pub done_on_other_side: Option<Box<Completed>>,
    /// Set from when it is sent back or rerun until it finishes.
    pub redo: Option<Redo>,
    /// What the next attempt is told. It may be the failure of the task that sent this one back.
    pub feedback: Option<Arc<RecordedFailure>>,
    /// The answer to a question of its own that is neither an input nor an audit.
    pub reply: Option<Box<Reply>>,
    /// The hash of its text when the glossary gate stopped it.
    pub blocked_text_hash: Option<String>,
    /// A term that stopped it has been settled since.
    pub has_answered_term: bool,
    /// The id of the event that ended its latest attempt.
    pub last_end_event: Option<String>,
    /// How many events the run had when it, or a task in it, last began an attempt.
    pub last_start_event: u64,
    /// The same for when a person approved it, if it is an audit.
    pub approval_event: Option<u64>,
    /// The latest record of each decision that was made for it.
    pub decisions: Vec<Arc<DecisionRecord>>,
    /// The group, list or loop that it is in.
    pub parent: Option<TaskId>,
    /// Set once a group, list or loop has begun.
    pub body: Option<Box<Body>>,
    /// It has been started, and no clean-up has undone it since.
    pub has_started: bool,
    /// When its latest attempt began, or ended if it has.
    pub changed_at: Timestamp,
    /// How many attempts in a row its agent's provider has refused.
    pub rate_limits: u32,
    /// By itself and by the tasks in it, over all attempts.
    pub used: Used,
}

/// The tasks in a task.
#[derive(Clone, Debug)]
pub struct Body {
    pub children: Vec<TaskId>,
    pub contents: Contents,
    /// The id of the event that began it.
    pub event_id: String,
    /// Set if it is a called mission that has reached a `stop`.
    pub stopped: Option<Arc<Stopped>>,
}

#[derive(Clone, Debug)]
pub enum Contents {
    /// The steps of a group, or of a called mission with the values of its `with`.
    Steps(Map<String, Value>),
    Items(Arc<[ListItem]>),
    Packages(Arc<[Item]>),
    Rounds,
}

impl TaskRecord {
    pub(crate) const NEW: TaskRecord = TaskRecord {
        state: TaskState::Pending,
        attempts: 0,
        work_failures: 0,
        agent_failures: 0,
        may_have_acted: false,
        done_on_other_side: None,
        redo: None,
        feedback: None,
        reply: None,
        blocked_text_hash: None,
        has_answered_term: false,
        last_end_event: None,
        last_start_event: 0,
        approval_event: None,
        decisions: Vec::new(),
        parent: None,
        body: None,
        has_started: false,
        changed_at: Timestamp::UNIX_EPOCH,
        rate_limits: 0,
        used: Used::NOTHING,
    };

    pub fn children(&self) -> &[TaskId] {
        self.body.as_ref().map_or(&[], |body| &body.children)
    }

    /// The work packages that it goes through, once it has looked for them.
    pub fn packages(&self) -> Option<&[Item]> {
        match &self.body.as_ref()?.contents {
            Contents::Packages(packages) => Some(packages),
            _ => None,
        }
    }

    /// For a task whose work has failed. The failure added to `work_failures`, so only `resume` can have made it zero.
    pub fn was_resumed_since_failure(&self) -> bool {
        self.work_failures == 0
    }

    /// Whether this is not the first time that the task is due.
    pub fn is_repeat(&self) -> bool {
        self.attempts > 0 || self.redo.is_some()
    }
}

/// The task is wanted again, whatever its documents or its work package's lane say.
#[derive(Clone, Debug)]
pub struct Redo {
    /// Its work package's latest move at that time. After a newer move, the lane counts again.
    pub last_move: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub actor: Actor,
    pub answer: String,
    pub note: Option<String>,
}

/// A failure as the log has it.
#[derive(Clone, Debug)]
pub struct RecordedFailure {
    pub task: TaskId,
    pub attempt: u32,
    pub kind: FailureKind,
    /// It follows "the step".
    pub cause: String,
    pub advice: Option<Advice>,
    pub refused_by: Option<Box<Citation>>,
    /// The end of what the attempt printed, if an expression reads it. For an audit, the note.
    pub output: Option<String>,
    /// It does not stop the run, so `resume` has nothing to do about it.
    pub is_handled: bool,
    pub is_too_large: bool,
}

impl RecordedFailure {
    pub(crate) fn new(
        task: TaskId,
        attempt: u32,
        kind: FailureKind,
        cause: String,
    ) -> RecordedFailure {
        RecordedFailure {
            task,
            attempt,
            kind,
            cause,
            advice: None,
            refused_by: None,
            output: None,
            is_handled: false,
            is_too_large: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    Work(StepResult),
    AgentBrokeOff,
    Setup,
    /// A person rejected the audit.
    Rejection,
}

/// Why an attempt that has just ended did not succeed.
#[derive(Clone, Debug)]
pub struct Failure {
    pub result: StepResult,
    /// For the log: it follows "the step", and holds nothing that the step printed.
    pub cause: String,
    /// For the next attempt and the person watching.
    pub details: String,
    pub fault: Option<Fault>,
    pub source: Option<FailureSource>,
    /// Set if a policy has failed the attempt.
    pub refused_by: Option<Box<Citation>>,
    /// Its agent had used tools before it failed.
    pub failed_midway: bool,
    pub advice: Option<Advice>,
    /// If the review gate ran out of time, the identity of its scope.
    pub timed_out_scope: Option<String>,
    /// Something was too long or too large for the task to start.
    pub is_too_large: bool,
    /// The agent stopped by itself, at the budget that it was given.
    pub is_over_budget: bool,
}

impl Failure {
    pub fn new(result: StepResult, cause: String, details: String) -> Failure {
        Failure {
            result,
            cause,
            details,
            fault: None,
            source: None,
            refused_by: None,
            failed_midway: false,
            advice: None,
            timed_out_scope: None,
            is_too_large: false,
            is_over_budget: false,
        }
    }

    /// `advice` is the way out.
    pub(crate) fn too_large(cause: String, advice: String) -> Failure {
        Failure {
            advice: Some(Advice::Text(advice)),
            is_too_large: true,
            ..Failure::new(StepResult::Failed, cause, String::new())
        }
    }

    /// Only the first few reasons go into the log. The others follow the details, for the next attempt.
    pub(crate) fn of_broken_rules(
        mut cause: String,
        mut details: String,
        reasons: &[String],
    ) -> Failure {
        const MOST_REASONS_LOGGED: usize = 5;

        let (logged, others) = reasons.split_at(reasons.len().min(MOST_REASONS_LOGGED));
        if !logged.is_empty() {
            cause += &format!(": {}", logged.join("; "));
        }
        if !others.is_empty() {
            cause += &format!("; and {} more", others.len());
            details += &format!("\n{}", others.join("\n"));
        }
        Failure::new(StepResult::CheckFailed, cause, details)
    }

    /// Something that the work needs is missing, so another attempt is of no use until a person has followed `advice`.
    pub fn of_setup(cause: String, advice: String) -> Failure {
        Failure {
            advice: Some(Advice::Text(advice)),
            ..Failure::new(StepResult::Failed, cause, String::new())
        }
        .not_counting(Fault::Setup)
    }

    /// The failure of an attempt that an error has stopped.
    pub fn of_error(result: StepResult, error: &Error) -> Failure {
        let result = if error.is(Code::Interrupted) {
            StepResult::Interrupted
        } else {
            result
        };
        let cause = format!("was stopped: {}", error.summary());
        Failure {
            refused_by: Citation::in_error(error),
            ..Failure::new(result, cause, error.places())
        }
    }

    /// Makes it one that is not the work's fault. The first release reads the result `interrupted`
    /// as an attempt that does not count, which is what this is.
    pub fn not_counting(self, fault: Fault) -> Failure {
        Failure {
            result: StepResult::Interrupted,
            fault: Some(fault),
            ..self
        }
    }

    pub fn is_interruption(&self) -> bool {
        self.result == StepResult::Interrupted
            && !matches!(
                self.fault,
                Some(Fault::Setup | Fault::Gate | Fault::RateLimit)
            )
    }
}
