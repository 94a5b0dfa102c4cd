//! What the runtime tells whoever is watching, and asks them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use kittyc_compiler::{Access, Diagnostic};
use kittyc_engine::facts::{Band, ChangedFile};
use kittyc_engine::{AnswerEffect, QuestionId, QuestionKind, SenseOrigin, StoredQuestion, TaskId};
use serde::{Deserialize, Serialize};

pub enum Notice<'a> {
    RunOpened {
        slug: &'a str,
        name: &'a str,
        is_new: bool,
    },
    /// Something that takes time has begun: a step, the review gate or its baseline.
    Started {
        id: &'a str,
        title: &'a str,
        attempt: u32,
    },
    Heartbeat {
        id: &'a str,
        elapsed: Duration,
    },
    Ended {
        id: &'a str,
        elapsed: Duration,
        end: StepEnd<'a>,
        last_output: &'a str,
        folder: &'a Path,
    },
    Skipped {
        id: &'a str,
        why: &'a str,
    },
    /// One line about something that was decided or done.
    Remark(&'a str),
    Warning(&'a Diagnostic),
}

#[derive(Clone, Copy)]
pub enum StepEnd<'a> {
    Done,
    Failed(&'a str),
    Interrupted,
}

/// Something that was decided or done, which is worth one line. The observer chooses the words.
#[doc(hidden)]
pub enum Remark<'a> {
    /// A `for_each` has nothing to go through.
    NoItems {
        task: &'a TaskId,
    },
    /// The run goes on although the task has failed.
    Tolerated {
        task: &'a TaskId,
    },
    Stopped {
        task: &'a TaskId,
        reason: &'a str,
    },
    /// The task's next attempt starts after this wait.
    Waiting {
        task: &'a TaskId,
        wait: Duration,
    },
    Mending {
        task: &'a TaskId,
        mismatch: &'a str,
    },
    /// A clean-up has undone the task, so it is done again.
    Redoing {
        task: &'a TaskId,
    },
    /// An edit would give this list other items than those that it has begun with.
    KeepsItsItems {
        task: &'a TaskId,
    },
    SentBack {
        by: &'a TaskId,
        to: &'a [TaskId],
    },
    AuditPassedUnasked {
        audit: &'a TaskId,
        band: Band,
    },
    /// A task goes on with these conflicts and new terms, which the run has not met before.
    TermsTolerated {
        task: &'a TaskId,
        conflicts: &'a [String],
        drafts: &'a [String],
    },
    /// A typed answer, or the move that puts a package back, was refused.
    Refused {
        reason: &'a str,
    },
    /// A question is open while steps run, so it can only be answered from elsewhere.
    QuestionOpen {
        slug: &'a str,
        question: &'a kittyc_engine::Question,
    },
    /// `cancel` waits for the kittyc that drives the run to stop its steps and clean up.
    WaitsForDriver,
    /// A person has canceled the run that this process drives.
    Canceling {
        by: &'a str,
    },
    AccessGranted {
        agent: &'a str,
        access: Access,
        steps: &'a [String],
        is_enforced: bool,
    },
    /// The run goes on with the built-in mission of the kittyc that started it.
    KeepsEarlierBuiltIn {
        key: &'a str,
    },
    StoppingRemains {
        task: &'a TaskId,
        attempt: u32,
    },
    /// The `tool_call` policy has refused a call of this task's agent.
    CallRefused {
        task: &'a str,
        call: String,
        because: &'a str,
    },
    WorktreeMade {
        task: &'a TaskId,
        path: &'a str,
    },
    /// Its folder was gone.
    WorktreeRestored {
        task: &'a TaskId,
    },
    /// `target` is None for a detached HEAD.
    Merged {
        task: &'a TaskId,
        target: Option<&'a str>,
    },
    NotMerged {
        task: &'a TaskId,
        why: &'a str,
    },
    /// This rule of `gate_scope` has given the targets.
    ScopeDerived {
        rule: &'a str,
        targets: &'a [String],
    },
    ScopeBounded {
        rule: &'a str,
        seconds: f64,
    },
    /// The review gate, or its baseline, waits for another that writes the same report.
    WaitsForReport {
        who: &'a str,
        report: &'a str,
    },
    GatePassed {
        summary: &'a str,
    },
    FindingNotFiled {
        cause: &'a str,
    },
    TermSettled {
        term: &'a str,
        definition: &'a str,
    },
    /// A malformed record has been moved to this path, to make room for a new one.
    RecordSetAside {
        path: &'a str,
    },
    RetrospectiveSkipped,
    RetrospectiveFoundNothing,
    RetrospectiveFinished {
        slug: &'a str,
        counts: RetrospectiveCounts,
    },
}

#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct RetrospectiveCounts {
    pub regressions: usize,
    pub signals: usize,
    pub kept: usize,
    pub dropped: usize,
    pub proposals: usize,
    /// The proposals of other missions that answer this run's signals, and are not applied yet.
    pub waiting_elsewhere: usize,
    pub lacks_finder: bool,
}

/// A question as it is put to a person, with the same fields for every kind.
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
    effects: BTreeMap<String, AnswerEffect>,
    /// The answers after which a note is worth asking for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wants_note: Vec<String>,
    /// For a term, where each of the options comes from.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sense_origins: Vec<SenseOrigin>,
    /// For an audit, what is being approved.
    #[doc(hidden)]
    #[serde(skip)]
    pub approval: Option<Approval>,
}

/// The work that an audit is about.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    pub files: Vec<ChangedFile>,
    /// The steps that have changed those files.
    pub changed_by: Vec<TaskId>,
    /// What the steps that it follows directly have said.
    pub outputs: Vec<StepOutput>,
    /// The answers that would end the run for good.
    pub final_answers: Vec<String>,
}

#[doc(hidden)]
#[derive(Clone, Debug, Serialize)]
pub struct StepOutput {
    pub step_id: TaskId,
    /// Its end, if it is long.
    pub text: String,
}

impl Question {
    /// The glossary term that it asks about. Such a question also takes an answer in one's own words.
    pub fn term(&self) -> Option<&str> {
        QuestionId::term_in(&self.decision_id)
    }
}

impl From<&kittyc_engine::Question> for Question {
    fn from(question: &kittyc_engine::Question) -> Question {
        let mut stored = StoredQuestion::from(question.clone());
        let mut sense_origins = vec![];
        if let QuestionKind::Term(asked) = &question.kind {
            let quotation = asked.quotation.as_ref();
            stored.details = quotation.map(|used| format!("{}: {}", used.place(), used.sentence));
            sense_origins.clone_from(&asked.sense_origins);
        }
        Question {
            decision_id: stored.decision_id.to_string(),
            step_id: stored.step_id.to_string(),
            question: stored.question,
            details: stored.details,
            options: stored.options,
            input_key: stored.input_key,
            effects: stored.effects,
            wants_note: stored.wants_note,
            sense_origins,
            approval: None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub answer: String,
    pub note: Option<String>,
}

pub trait Observer: Sync {
    fn notice(&self, notice: Notice);

    /// An observer that has no words of its own gets a `Notice::Remark`.
    #[doc(hidden)]
    fn remark(&self, remark: &Remark) {
        self.notice(Notice::Remark(&remark.to_string()));
    }

    /// What a running agent is doing now: its latest tool call or line.
    #[doc(hidden)]
    fn activity(&self, _id: &str, _text: &str) {}

    /// None leaves the question for later. It is asked only while no step runs.
    fn ask(&self, _question: &Question) -> Option<Reply> {
        None
    }

    /// Like `ask`, and it gives up once `is_moot` says so, as after an answer from elsewhere.
    #[doc(hidden)]
    fn ask_until(&self, question: &Question, _is_moot: &dyn Fn() -> bool) -> Option<Reply> {
        self.ask(question)
    }
}

pub struct Silent;

impl Observer for Silent {
    fn notice(&self, _: Notice) {}
}
