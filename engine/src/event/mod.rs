//! The events of a run. Logs keep them for good: add to these types, and
//! change nothing that is there. Where Spec Kitty has a name for an event, these have that name and its fields.

pub mod changes;
pub mod flow;
pub mod glossary;
pub mod settings;
pub mod workspace;

use std::collections::BTreeMap;
use std::ops::Not;
use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{DecisionRecord, Frozen, Target};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy::Citation;
use crate::{Actor, ItemKey, LaneName, Question, QuestionId, QuestionKind, StepId, TaskId};

/// An event in its place in a log.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub id: String,
    pub run_id: String,
    /// The id of the event before it.
    pub prev: Option<String>,
    pub at: Timestamp,
    pub actor: Actor,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize, strum::VariantNames)]
pub enum Event {
    MissionRunStarted(Arc<Started>),
    MissionRunChanged(Changed),
    /// The failed steps get their attempts again.
    MissionRunResumed(Resumed),
    MissionRunForkResolved {
        keep: String,
        /// The last event of each side that no longer counts.
        supersedes: Vec<String>,
    },
    MissionRunCompleted {
        mission_type: String,
        /// The mission's `output`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<Value>,
    },
    /// The run has ended for good, by the rejection of this audit or by this `stop: failed`.
    MissionRunEnded {
        step_id: TaskId,
    },
    /// A person wants the run to end. From here on nothing starts but clean-ups.
    MissionRunCancelRequested(CancelRequest),
    /// The steps of a canceled run have stopped, and its clean-ups are done. It has ended for good.
    MissionRunCanceled {},
    /// From here on the run is decided by the standard library with this hash.
    StandardLibraryChanged {
        stdlib: String,
    },
    NextStepIssued(Issued),
    NextStepClaimed {
        step_id: TaskId,
        agent_id: String,
    },
    NextStepAutoCompleted(Completed),
    StepSkipped {
        step_id: TaskId,
        why: String,
    },
    /// These `for_each` steps go through these work packages.
    StepsExpanded {
        steps: Vec<TaskId>,
        items: Arc<[Item]>,
    },
    GroupOpened(flow::GroupOpened),
    /// An edit of the mission has given an open group other steps.
    GroupChanged {
        step_id: TaskId,
        steps: Vec<StepId>,
    },
    ItemsListed {
        step_id: TaskId,
        items: Arc<[flow::ListItem]>,
    },
    /// Round 1 starts the loop over, if it has had rounds before.
    RoundStarted {
        step_id: TaskId,
        round: u32,
    },
    /// The run goes on although this task has failed.
    FailureTolerated {
        step_id: TaskId,
    },
    MissionStopped(Arc<flow::Stopped>),
    /// This `always` task goes ahead, although some of what it depends on has not finished.
    CleanUpReleased {
        step_id: TaskId,
    },
    AnswerRefused(flow::AnswerRefused),
    /// Nothing but clean-ups starts until the run is resumed.
    InvariantBroken(flow::BrokenInvariant),
    StepsReset(Reset),
    StepChanged(Arc<changes::StepChanged>),
    SettingsNoted(settings::NotedSettings),
    /// A run that began without isolation has it from here on.
    IsolationStarted(workspace::Isolation),
    WorkspaceOpened(Arc<workspace::WorkspaceOpened>),
    WorkspaceReady {
        step_id: TaskId,
        #[serde(flatten)]
        ready: Arc<workspace::WorkspaceReady>,
    },
    /// In this and the next four, `step_id` is the task that waits for the merge.
    MergeChecked {
        step_id: TaskId,
        #[serde(flatten)]
        merge: workspace::CheckedMerge,
    },
    MergePaused {
        step_id: TaskId,
        #[serde(flatten)]
        obstacle: workspace::Obstacle,
    },
    /// The merge is to be checked again, after a pause or because the run's branch has moved.
    MergeRestarted {
        step_id: TaskId,
    },
    /// The work is on the run's branch, and its worktree is gone.
    WorkMerged {
        step_id: TaskId,
    },
    /// The task has finished, and its worktree stays unmerged.
    WorkKept {
        step_id: TaskId,
        why: String,
    },
    DecisionInputRequested(Question),
    DecisionInputAnswered(Answered),
    DecisionInputWithdrawn {
        decision_id: QuestionId,
    },
    GlossaryScopeActivated {
        scope_id: String,
        glossary_version_id: String,
    },
    TermCandidateObserved(glossary::Observed),
    StepCheckpointed(glossary::Checkpoint),
    SemanticCheckEvaluated(glossary::Evaluated),
    OutputTermsChecked(Arc<glossary::OutputChecked>),
    GenerationBlockedBySemanticConflict(glossary::Blocked),
    GlossaryClarificationRequested(glossary::Clarification),
    GlossaryClarificationResolved(glossary::Resolved),
    GlossarySenseUpdated(glossary::SenseUpdated),
    PolicyDecided {
        /// None for a decision about the whole run.
        step_id: Option<TaskId>,
        #[serde(flatten)]
        record: Arc<DecisionRecord>,
    },
    /// A later kittyc wrote it. It is a link of the chain and nothing more.
    Unknown {},
}

impl Event {
    /// Whether this kittyc has an event of that name.
    pub fn is_known(name: &str) -> bool {
        <Event as strum::VariantNames>::VARIANTS.contains(&name)
    }

    /// The oldest format that can hold it. A reader of format 1 skips what it does not know, and refuses a
    /// row of format 2. So an event is of format 2 if skipping it, or a part of it, would give another run.
    pub fn format(&self) -> u64 {
        let needs_format_2 = match self {
            Event::MissionRunStarted(started) => {
                started.source.needs_format_2() || started.isolation.is_some()
            }
            Event::SettingsNoted(noted) => noted.is_held,
            Event::MissionRunChanged(changed) => changed.source.needs_format_2(),
            Event::DecisionInputRequested(question) => {
                matches!(question.kind, QuestionKind::Limit(_))
            }
            Event::MissionRunEnded { .. }
            | Event::MissionRunCancelRequested(_)
            | Event::MissionRunCanceled {}
            | Event::GroupOpened(_)
            | Event::GroupChanged { .. }
            | Event::ItemsListed { .. }
            | Event::RoundStarted { .. }
            | Event::FailureTolerated { .. }
            | Event::MissionStopped(_)
            | Event::CleanUpReleased { .. }
            | Event::IsolationStarted(_)
            | Event::WorkspaceOpened(_)
            | Event::WorkspaceReady { .. }
            | Event::MergeChecked { .. }
            | Event::MergePaused { .. }
            | Event::MergeRestarted { .. }
            | Event::WorkMerged { .. }
            | Event::WorkKept { .. }
            | Event::InvariantBroken(_)
            | Event::AnswerRefused(_) => true,
            _ => false,
        };
        if needs_format_2 { 2 } else { 1 }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub mission_type: String,
    pub mission_id: String,
    pub name: String,
    /// What the user named, so that a change to it can be noticed.
    pub target: Target,
    pub source: Arc<Frozen>,
    /// The hash of the standard library.
    pub stdlib: String,
    /// In order, so that `status` needs no compiler.
    pub steps: Vec<StepId>,
    pub inputs: BTreeMap<String, String>,
    pub agent: Option<String>,
    pub jobs: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<workspace::Isolation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<settings::ProjectSettings>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    pub source: Arc<Frozen>,
    pub steps: Vec<StepId>,
    pub stdlib: String,
    /// Set when a copy of a built-in mission takes the run over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_over_by: Option<Successor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Successor {
    pub key: String,
    pub target: Target,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CancelRequest {
    pub reason: Option<String>,
    /// The `always` steps are stopped too, and none starts.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub skips_cleanups: bool,
}

/// It holds only what is new.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resumed {
    pub inputs: BTreeMap<String, String>,
    pub agent: Option<String>,
    pub jobs: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issued {
    pub step_id: TaskId,
    pub attempt: u32,
    /// None for a hand-out that any agent may take.
    pub agent_id: Option<String>,
    pub handed_out: bool,
    pub host: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub raci: Value,
    /// Set where `agent_id` is that of a command, and yet names an agent.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_agent_named_sh: bool,
    /// Set if its changes are to be found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<changes::Watch>,
    /// Its `writes`, filled in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes: Option<Vec<String>>,
}

impl Issued {
    /// The `agent_id` of a command.
    pub const COMMAND: &str = "sh";

    pub fn is_agent_call(&self) -> bool {
        self.agent_id.as_deref() != Some(Issued::COMMAND) || self.is_agent_named_sh
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Completed {
    pub step_id: TaskId,
    pub attempt: u32,
    pub agent_id: Option<String>,
    pub result: StepResult,
    /// In kittyc's own words. What the step printed stays out of the log.
    pub cause: Option<String>,
    /// Only if some expression reads it. It is JSON if the step has a type. After a failure it is the end of what
    /// the attempt printed, if some expression reads the step's `failure`.
    pub output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<FailureSource>,
    /// Set if a policy has failed the attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<Box<Citation>>,
    /// Its agent had used tools before it failed, so some of the work may be done.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub failed_midway: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
    /// If the review gate ran out of time, the identity of its scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_out_scope: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
    /// This failure does not stop the run: another attempt follows, or `on_failure` or a group deals with it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_handled: bool,
    /// The task failed before it started, since something was too long or too large.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_too_large: bool,
    /// A later kittyc has recorded this, so nobody knows when the attempt ended.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub was_abandoned: bool,
}

impl Completed {
    /// An attempt that was interrupted has neither succeeded nor failed.
    pub fn has_failed(&self) -> bool {
        !matches!(self.result, StepResult::Success | StepResult::Interrupted)
    }

    pub fn new(step_id: TaskId, attempt: u32, result: StepResult) -> Completed {
        Completed {
            step_id,
            attempt,
            agent_id: None,
            result,
            cause: None,
            output: None,
            fault: None,
            source: None,
            refused_by: None,
            failed_midway: false,
            advice: None,
            timed_out_scope: None,
            usage: None,
            conversation_id: None,
            is_handled: false,
            is_too_large: false,
            was_abandoned: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepResult {
    Success,
    /// The step itself said that it failed.
    Failed,
    /// It ran, and then a check did not pass.
    CheckFailed,
    TimedOut,
    /// A signal ended it, at a point that nobody chose.
    Killed,
    OutputTooLarge,
    /// Nobody knows how far it got. It uses up no attempt.
    Interrupted,
}

/// What an attempt failed of, if it was not the work itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The agent broke off. The step is tried again, and sends no work back.
    Agent,
    /// Something that the work needs is missing. The run stops, and the attempt does not count.
    Setup,
    /// Like `Setup`, but the work is done, and it is the review gate that cannot judge it.
    Gate,
    /// The provider refused the agent for now. The attempt does not count, and is made again after a wait.
    RateLimit,
}

/// Who or what has failed an attempt, if that is neither its own command or agent nor its `ensures`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureSource {
    /// Its `verify` command.
    Verify,
    /// The attempt is a review, and does not approve.
    Review,
    /// The `changes` policy has refused its files.
    ChangesPolicy,
    /// The review gate found that these tests newly fail. They are the first few.
    FailingTests(Vec<String>),
    /// Its merge conflicts in these files. They are the first few.
    MergeConflict(Vec<String>),
    /// It is a group, and a task in it has failed.
    InnerTask,
}

impl FailureSource {
    pub const MOST_NAMED: usize = 20;
}

/// What a person can do about a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    /// Put the work right, or force the package into the lane that an approval would have taken it to.
    OverruleReview { package: ItemKey, lane: LaneName },
    /// Make the tests pass, or hand the package in although they fail.
    AcceptFailingTests { package: ItemKey },
    #[serde(untagged)]
    Text(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// None if the agent reports no cost.
    pub usd: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub id: ItemKey,
    pub depends_on: Vec<ItemKey>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reset {
    /// The task that sends the work back. None for `--rerun`.
    pub sent_by: Option<TaskId>,
    /// The tasks that are to be done again.
    pub back_to: Vec<TaskId>,
    /// The tasks to reset: `back_to`, and those that depend on them and may have begun.
    pub steps: Vec<TaskId>,
    /// These keep their count of failures, which is what bounds a loop of reworks.
    pub counting: Vec<TaskId>,
    /// `for_each` steps that must look for their work packages again.
    pub collapse: Vec<TaskId>,
    /// For each of `back_to` that has a work package, the id of that package's latest move.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub last_moves: BTreeMap<TaskId, String>,
    /// The groups, lists and loops around `back_to`. They are unfinished again, and keep what is in them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reopen: Vec<TaskId>,
    /// Those of `steps` that a clean-up has undone. Nothing that depends on one starts before it is done again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<TaskId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answered {
    pub decision_id: QuestionId,
    pub answer: String,
    pub note: Option<String>,
}
