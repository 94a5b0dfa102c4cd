//! What a mission needs from a person. It comes from the log alone, so that a list of hundreds compiles none.

use kittyc_engine::{QuestionId, Run, RunState, TaskId};
use serde::Serialize;

use super::status::MissionStatus;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Attention {
    Question {
        decision_id: QuestionId,
        question: String,
    },
    Merge {
        step_id: TaskId,
    },
    /// With no step, it is an invariant that has stopped the run.
    Failure {
        step_id: Option<TaskId>,
    },
    Crash,
    /// Its log cannot be read.
    Damaged,
    HandOut {
        step_id: TaskId,
        agent: Option<String>,
    },
    /// It has been canceled, and nobody is taking it to its end.
    UnfinishedCancel,
    /// Nothing is in its way, and nobody is taking it further.
    Resume,
    Proposals {
        count: usize,
    },
}

/// The order in which missions are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    WaitsForPerson,
    Broken,
    Paused,
    Running,
    HasProposals,
    AtRest,
}

impl Attention {
    pub(super) fn of_run(run: &Run, state: RunState) -> Option<Attention> {
        if run.ending.is_some() {
            return None;
        }
        if let Some(question) = run.questions().next()
            && run.can_use_answers()
        {
            return Some(Attention::Question {
                decision_id: question.id.clone(),
                question: question.text.clone(),
            });
        }
        if state == RunState::Running {
            return None;
        }
        if run.cancellation.is_some() {
            return Some(Attention::UnfinishedCancel);
        }
        if state == RunState::Crashed {
            return Some(Attention::Crash);
        }
        if run.needs_resume() {
            let failure = run.failures().find(|failure| !failure.is_handled);
            return Some(Attention::Failure {
                step_id: failure.map(|failure| failure.task.clone()),
            });
        }
        let mut queued = run.merge_queue.iter();
        if let Some(task) = queued.find(|task| run.task(task).state.obstacle().is_some()) {
            return Some(Attention::Merge {
                step_id: task.clone(),
            });
        }
        Some(match run.open_attempts().next() {
            Some(issued) => Attention::HandOut {
                step_id: issued.step_id.clone(),
                agent: issued.agent_id.clone(),
            },
            None => Attention::Resume,
        })
    }
}

impl MissionStatus {
    #[doc(hidden)]
    pub fn urgency(&self) -> Urgency {
        let is_running = self
            .run
            .as_ref()
            .is_some_and(|run| run.state == <&str>::from(RunState::Running));
        match &self.attention {
            Some(Attention::Question { .. } | Attention::Merge { .. }) => Urgency::WaitsForPerson,
            Some(Attention::Failure { .. } | Attention::Crash | Attention::Damaged) => {
                Urgency::Broken
            }
            Some(Attention::HandOut { .. } | Attention::UnfinishedCancel | Attention::Resume) => {
                Urgency::Paused
            }
            _ if is_running => Urgency::Running,
            Some(Attention::Proposals { .. }) => Urgency::HasProposals,
            None => Urgency::AtRest,
        }
    }
}
