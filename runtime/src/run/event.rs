//! The events of a run. Logs keep them for good: add to these types, and change nothing that is there.
//! Where Spec Kitty has a name for an event, these have that name and its fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{Frozen, Target, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Reply;
use crate::exec::agent::Usage;
use crate::glossary::event as glossary;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    MissionRunStarted(Arc<Started>),
    MissionRunChanged {
        source: Arc<Frozen>,
        steps: Vec<String>,
        stdlib: String,
        /// Set when a copy of a built-in mission takes the run over.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        taken_over_by: Option<Successor>,
    },
    /// The failed steps get their attempts again.
    MissionRunResumed {
        inputs: BTreeMap<String, String>,
        agent: Option<String>,
        jobs: Option<usize>,
    },
    MissionRunForkResolved {
        keep: String,
        supersedes: Vec<String>,
    },
    MissionRunCompleted {
        mission_type: String,
    },
    NextStepIssued(Issued),
    NextStepClaimed {
        step_id: String,
        agent_id: String,
    },
    NextStepAutoCompleted(Completed),
    StepSkipped {
        step_id: String,
        why: String,
    },
    StepsExpanded {
        steps: Vec<String>,
        items: Vec<Item>,
    },
    StepsReset(Reset),
    DecisionInputRequested(Question),
    DecisionInputAnswered(Answered),
    DecisionInputWithdrawn {
        decision_id: String,
    },
    GlossaryScopeActivated {
        scope_id: String,
        glossary_version_id: String,
    },
    TermCandidateObserved(glossary::Observed),
    StepCheckpointed(glossary::Checkpoint),
    SemanticCheckEvaluated(glossary::Evaluated),
    GenerationBlockedBySemanticConflict(glossary::Blocked),
    GlossaryClarificationRequested(glossary::Clarification),
    GlossaryClarificationResolved(glossary::Resolved),
    GlossarySenseUpdated(glossary::SenseUpdated),
    PolicyDecided {
        step_id: Option<String>,
        #[serde(flatten)]
        verdict: Box<Verdict>,
    },
    /// A later kittyc wrote it. It is a link of the chain and nothing more.
    Unknown {},
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub mission_type: String,
    pub mission_id: String,
    pub name: String,
    /// What the user named, so that a change to it can be noticed.
    pub target: Target,
    pub source: Arc<Frozen>,
    pub stdlib: String,
    /// In order, so that `status` needs no compiler.
    pub steps: Vec<String>,
    pub inputs: BTreeMap<String, String>,
    pub agent: Option<String>,
    pub jobs: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Successor {
    pub key: String,
    pub target: Target,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issued {
    pub step_id: String,
    pub attempt: u32,
    /// None for a hand-out that any agent may take.
    pub agent_id: Option<String>,
    pub handed_out: bool,
    pub host: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub raci: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Completed {
    pub step_id: String,
    pub attempt: u32,
    pub agent_id: Option<String>,
    pub result: StepResult,
    /// In kittyc's own words. What the step printed stays out of the log.
    pub cause: Option<String>,
    /// Only if some expression reads it.
    pub output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// What a person can do about the cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
}

impl Completed {
    pub fn new(step_id: String, attempt: u32, result: StepResult) -> Completed {
        Completed {
            step_id,
            attempt,
            agent_id: None,
            result,
            cause: None,
            output: None,
            fault: None,
            advice: None,
            usage: None,
            conversation_id: None,
        }
    }
}

/// What an attempt failed of, if it was not the work itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The agent broke off. The step is tried again, and sends no work back.
    Agent,
    /// Something that the step needs is missing. The run stops, and the attempt does not count.
    Setup,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub depends_on: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reset {
    /// The step that sends the work back. None for `--rerun`.
    pub sent_by: Option<String>,
    pub back_to: Vec<String>,
    /// Those, and all below them.
    pub steps: Vec<String>,
    /// These keep their count of failures, which is what bounds a loop of reworks.
    pub counting: Vec<String>,
    /// `for_each` steps that must look for their work packages again.
    pub collapse: Vec<String>,
    /// For each of `back_to` that has a work package, the id of that package's latest move.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub last_moves: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Question {
    pub decision_id: String,
    pub step_id: String,
    pub question: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
    pub options: Vec<String>,
    pub input_key: Option<String>,
    /// What each answer to an audit does.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) effects: BTreeMap<String, Effect>,
    /// The answers after which a note is worth asking for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wants_note: Vec<String>,
    /// Other steps that are stopped by the same term.
    #[serde(skip)]
    pub(crate) also_holds: Vec<String>,
}

impl Question {
    /// The glossary term that it asks about. Such a question also takes an answer in one's own words.
    pub fn term(&self) -> Option<&str> {
        self.decision_id.strip_prefix(glossary::DECISION_PREFIX)
    }

    pub(crate) fn holds(&self, step: &str) -> bool {
        self.step_id == step || self.also_holds.iter().any(|other| other == step)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Approves,
    SendsBack,
    EndsRun,
    Waits,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answered {
    pub decision_id: String,
    #[serde(flatten)]
    pub reply: Reply,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    pub actor_id: String,
    pub actor_type: ActorType,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActorType {
    Human,
    Llm,
    Service,
}

impl Actor {
    pub fn runtime() -> Actor {
        Actor {
            actor_id: "kittyc".to_owned(),
            actor_type: ActorType::Service,
        }
    }

    /// Whoever gave the command.
    pub fn of(project: &crate::Project, agent: Option<&str>) -> Actor {
        match agent.or(project.variable("KITTYC_STEP")) {
            Some(agent) => Actor {
                actor_id: agent.to_owned(),
                actor_type: ActorType::Llm,
            },
            None => Actor {
                actor_id: project.user().to_owned(),
                actor_type: ActorType::Human,
            },
        }
    }
}

#[derive(Clone, Debug)]
pub struct Recorded {
    pub id: String,
    pub run_id: String,
    pub prev: Option<String>,
    pub at: Timestamp,
    pub actor: Actor,
    pub event: Event,
}

impl Event {
    pub fn decided(step: Option<&str>, verdict: Verdict) -> Event {
        Event::PolicyDecided {
            step_id: step.map(str::to_owned),
            verdict: Box::new(verdict),
        }
    }

    /// For those that show how far a run has got.
    pub fn summary(&self) -> Option<String> {
        Some(match self {
            Event::MissionRunStarted(_) => "the run started".to_owned(),
            Event::MissionRunCompleted { .. } => "the run completed".to_owned(),
            Event::NextStepIssued(issued) => {
                format!("`{}` started on {}", issued.step_id, issued.host)
            }
            Event::NextStepAutoCompleted(done) => {
                format!(
                    "`{}` ended: {}",
                    done.step_id,
                    crate::decisions::word(done.result)
                )
            }
            Event::DecisionInputRequested(question) => {
                format!("`{}` was asked", question.decision_id)
            }
            Event::DecisionInputAnswered(answered) => {
                format!(
                    "`{}` was answered `{}`",
                    answered.decision_id, answered.reply.answer
                )
            }
            _ => return None,
        })
    }
}
