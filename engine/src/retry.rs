//! Decides what comes after a task has failed: another attempt and when, sending the work back, or giving up.

use std::time::Duration;

use jiff::Timestamp;
use kittyc_compiler::{Program, Step};

use crate::{FailureKind, Instance, Role, State, Task, TaskRecord};

/// The first wait after a provider's refusal, for a step with no `backoff`. Agents have retried by then themselves.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(2);
/// After this many waits in a row the run pauses, since a quota may take hours to come back.
const MOST_RATE_LIMIT_WAITS: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterFailure {
    TryAgain,
    /// The work goes back to the step at this position, which `rework` names.
    SendBack(usize),
    /// It stays failed, and the run goes on.
    Tolerate,
    /// It stays failed, and so does what it is in.
    GiveUp,
}

/// Which of its step's keys about failure hold for a task. A step can have a task for each item and round.
pub struct Rules<'p> {
    step: &'p Step,
    attempts: u32,
    pub rework: Option<usize>,
    tolerates: bool,
    /// A failure moves its work package.
    has_failure_lane: bool,
    backoff: Option<Duration>,
}

/// How often a task has failed, in its two ways.
#[derive(Clone, Copy)]
pub struct Failures {
    work: u32,
    agent: u32,
}

impl Failures {
    pub fn of(task: &TaskRecord) -> Failures {
        Failures {
            work: task.work_failures,
            agent: task.agent_failures,
        }
    }

    /// For a task that has failed. Only `resume` starts its counts over.
    pub fn were_forgiven(self) -> bool {
        self.work == 0 && self.agent == 0
    }

    pub fn with_one_more(self, kind: FailureKind) -> Failures {
        match kind {
            FailureKind::AgentBrokeOff => Failures {
                agent: self.agent + 1,
                ..self
            },
            FailureKind::Work(_) | FailureKind::Rejection => Failures {
                work: self.work + 1,
                ..self
            },
            FailureKind::Setup => self,
        }
    }
}

impl<'p> Rules<'p> {
    pub fn of(program: &'p Program, task: &Task) -> Rules<'p> {
        let step = &program.mission.steps[task.step];
        let flow = &program.options.steps[task.step].flow;
        // Each item and round has its own attempts. But work goes back for the step as a whole, or for one package.
        let owns_attempts = match step.rework {
            None => matches!(task.role, Role::Work | Role::Group),
            Some(_) => {
                matches!(task.instance, Instance::Whole | Instance::Package)
                    && task.role != Role::Packages
            }
        };
        let failure_lane = step
            .for_each
            .as_ref()
            .and_then(|lanes| lanes.failed.as_ref());
        Rules {
            step,
            attempts: if owns_attempts { step.attempts } else { 1 },
            rework: step.rework.filter(|_| owns_attempts),
            tolerates: flow.continues_on_failure && !matches!(task.instance, Instance::Round(_)),
            has_failure_lane: task.instance == Instance::Package && failure_lane.is_some(),
            backoff: flow.backoff_ms.map(Duration::from_millis),
        }
    }

    /// Whether it has a use for the failure of a task in it. If not, that failure is for the task around it.
    pub fn catches_failures(&self) -> bool {
        self.tolerates || self.attempts > 1 || self.has_failure_lane
    }

    pub fn after(&self, failures: Failures, kind: FailureKind) -> AfterFailure {
        let is_final_rejection = kind == FailureKind::Rejection && self.rework.is_none();
        match (kind, self.rework) {
            (FailureKind::Setup, _) => AfterFailure::GiveUp,
            _ if is_final_rejection || self.has_no_attempt_left(failures) => {
                if self.tolerates {
                    AfterFailure::Tolerate
                } else {
                    AfterFailure::GiveUp
                }
            }
            (_, None) => AfterFailure::TryAgain,
            // An agent that breaks off says nothing about the work.
            (FailureKind::AgentBrokeOff, Some(_)) => AfterFailure::TryAgain,
            (FailureKind::Work(_), Some(_)) if self.should_judge_again(failures) => {
                AfterFailure::TryAgain
            }
            (FailureKind::Work(_) | FailureKind::Rejection, Some(target)) => {
                AfterFailure::SendBack(target)
            }
        }
    }

    /// A person may have mended the work by hand, so after a `resume` it is judged again before it goes back.
    /// That cannot be done where a failure moves the package to another lane.
    fn should_judge_again(&self, failures: Failures) -> bool {
        let was_resumed = failures.work == 0;
        was_resumed && !self.has_failure_lane
    }

    fn has_no_attempt_left(&self, failures: Failures) -> bool {
        if self.rework.is_some() {
            // The two kinds are counted apart, each up to `attempts`,
            // so that an agent that breaks off uses none of the times that the work may go back.
            failures.work >= self.attempts || failures.agent >= self.attempts
        } else {
            failures.work + failures.agent >= self.attempts
        }
    }

    /// Whether a `once` step must wait for a person's `--rerun`, since it may have had its effect.
    pub fn awaits_rerun(&self, task: &TaskRecord) -> bool {
        self.step.once && task.may_have_acted && task.done_on_other_side.is_none()
    }

    /// The wait after so many failures.
    pub fn backoff(&self, failures: Failures) -> Option<Duration> {
        doubled(self.backoff?, failures.work + failures.agent)
    }

    /// The wait after so many refusals in a row. None if the run is to pause instead.
    pub fn rate_limit_wait(&self, refusals: u32) -> Option<Duration> {
        if refusals > MOST_RATE_LIMIT_WAITS {
            return None;
        }
        doubled(self.backoff.unwrap_or(RATE_LIMIT_WAIT), refusals)
    }
}

/// The wait for the nth time. There is none for the 0th.
fn doubled(first: Duration, times: u32) -> Option<Duration> {
    let factor = 2_u32.saturating_pow(times.checked_sub(1)?);
    Some(first.saturating_mul(factor).min(LONGEST_WAIT.max(first)))
}

/// Whether its agent's provider has refused it so often that it waits for a person's `resume`.
pub fn is_held_by_provider(task: &TaskRecord) -> bool {
    task.rate_limits > MOST_RATE_LIMIT_WAITS
}

/// The time before which a task is not tried again, if it has to wait.
pub fn not_before(program: &Program, state: &State, task: &Task) -> Option<Timestamp> {
    let record = state.run().task(&task.id);
    let wait = if record.rate_limits > 0 {
        Rules::of(program, task).rate_limit_wait(record.rate_limits)
    } else {
        record.state.failure()?;
        Rules::of(program, task).backoff(Failures::of(record))
    };
    Some(
        record
            .changed_at
            .saturating_add(wait? / state.session.clock_speed)
            .unwrap_or(Timestamp::MAX),
    )
}

/// The nearest task around this one that deals with its failure. None if that failure stops the run.
pub fn catcher<'s>(
    program: &Program,
    state: &'s State,
    task: &'s Task,
    kind: FailureKind,
) -> Option<&'s Task> {
    // Only a person can mend the set-up, so going on would be of no use.
    if kind == FailureKind::Setup {
        return None;
    }
    let mut around = state.schedule().with_parents(task).skip(1);
    around.find(|around| {
        around.role != Role::Packages && Rules::of(program, around).catches_failures()
    })
}

/// Whether a failure of this kind, were it recorded now, would stop the run.
pub fn would_stop_run(program: &Program, state: &State, task: &Task, kind: FailureKind) -> bool {
    let failures = Failures::of(state.run().task(&task.id)).with_one_more(kind);
    Rules::of(program, task).after(failures, kind) == AfterFailure::GiveUp
        && catcher(program, state, task, kind).is_none()
}
