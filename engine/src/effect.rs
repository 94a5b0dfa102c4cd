//! What comes out of the engine: events to record, and then effects to carry out.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use jiff::Timestamp;
use kittyc_compiler::{Action, DecisionRecord, Diagnostic, Product, Program};

use crate::event::changes::Watch;
use crate::event::workspace::{CheckedMerge, WorkspaceOpened};
use crate::event::{Event, Usage};
use crate::facts::{Band, ChangedFile, WorkingStep};
use crate::{
    Actor, Answer, Error, Failure, LaneName, Question, RecordedFailure, Task, TaskId, TermSources,
    TermsPurpose, Workspace,
};

/// The events must be on disk before any of the effects starts. A crash may let through only the first
/// few events, so each makes sense without those after it.
#[derive(Debug, Default)]
pub struct Transition {
    pub events: Vec<(Actor, Event)>,
    pub effects: Vec<Effect>,
    /// For a tick that had nothing to do: when to give the next one, even if nothing happens until then.
    pub wake_at: Option<Timestamp>,
}

impl Transition {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.effects.is_empty()
    }
}

#[derive(Debug)]
pub enum Effect {
    /// Do the job, and report its outcome with `Trigger::Finished`.
    Start(Job),
    /// End this task's job early. It still reports.
    CancelJob(TaskId),
    /// An attempt has ended: keep what it said, and show it.
    Ended(Box<AttemptEnd>),
    Tell(Notice),
    /// The request is refused, or the run cannot go on.
    Fail(Error),
}

/// Something that takes time or changes the world. A task has at most one job at a time.
#[derive(Clone, Debug)]
pub struct Job {
    pub task: TaskId,
    pub work: Arc<Work>,
    /// It is part of a step with `always`, so the first Ctrl-C does not stop it.
    pub is_cleanup: bool,
}

/// When an open attempt that no kittyc is driving gets its end recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Closing {
    /// Only if its result will never come.
    OnlyIfAbandoned,
    /// In any case, since its task is to be done again or is gone.
    TakeBack,
}

/// A task goes through the first nine in this order, and passes over those that it has no use for.
/// A `Move` comes once more at the end of an attempt.
#[derive(Debug)]
pub enum Work {
    /// Ask a person for an input that the step can do without.
    OfferInput(Question),
    /// Scan what a step builds on for unclear terms.
    CheckTerms {
        sources: TermSources,
        purpose: TermsPurpose,
    },
    /// Make the attempt's worktree, or make sure that it is still there.
    EnterWorkspace {
        attempt: Arc<Attempt>,
        /// If the earlier work is nowhere to be found, this task may do it again in a new worktree.
        may_start_over: bool,
    },
    /// Move the attempt's work package, as its step starts, succeeds or fails. A move may run the tests.
    Move {
        attempt: Arc<Attempt>,
        moves: Vec<LaneMove>,
        occasion: MoveOccasion,
        /// The files that the package's steps have changed, if the gate wants them and they are known.
        changed_paths: Option<Vec<String>>,
    },
    /// Make the attempt's folder, and write the prompt if it has one.
    Prepare {
        attempt: Arc<Attempt>,
        prompt: Option<Prompt>,
        purpose: PreparePurpose,
        /// Set if the attempt's changes are to be found afterwards.
        watch: Option<WatchRequest>,
    },
    /// Run the step's command or agent.
    Execute(Arc<Attempt>),
    /// Find out what the task has changed. It holds how the work ended until then.
    FindChanges {
        attempt: Arc<Attempt>,
        request: ChangesRequest,
        output: Output,
        failure: Option<Failure>,
    },
    /// Run the step's `verify` command.
    Verify {
        attempt: Arc<Attempt>,
        output: Output,
    },
    /// Scan what the attempt's agent has said and written for unclear terms.
    CheckOutputTerms {
        attempt: Arc<Attempt>,
        sources: TermSources,
        output: Output,
    },
    /// Ask the attempt's agent, in the same conversation, for an answer that fits its type.
    Mend {
        attempt: Arc<Attempt>,
        request: MendRequest,
    },
    /// Commit a worktree, merge the run's branch into it, and check the result.
    CheckMerge(MergeRequest),
    /// Move the run's branch to a checked result, unless it is there already, and remove the worktree.
    LandMerge {
        attempt: Arc<Attempt>,
        merge: CheckedMerge,
    },
    HoldRetrospective(RetrospectiveRequest),
    /// Write down what a term means, for every run from now on. The answer's value is the definition.
    SettleTerm {
        question: Question,
        answer: Answer,
    },
    /// End the processes that an earlier kittyc left of this attempt.
    StopRemains {
        attempt: u32,
        closing: Closing,
    },
}

impl Work {
    /// The attempt that the job is a part of, if it is one.
    pub fn attempt(&self) -> Option<&Attempt> {
        match self {
            Work::EnterWorkspace { attempt, .. }
            | Work::Move { attempt, .. }
            | Work::Prepare { attempt, .. }
            | Work::Execute(attempt)
            | Work::FindChanges { attempt, .. }
            | Work::Verify { attempt, .. }
            | Work::CheckOutputTerms { attempt, .. }
            | Work::Mend { attempt, .. }
            | Work::CheckMerge(MergeRequest { attempt, .. })
            | Work::LandMerge { attempt, .. } => Some(attempt),
            Work::OfferInput(_)
            | Work::CheckTerms { .. }
            | Work::HoldRetrospective(_)
            | Work::SettleTerm { .. }
            | Work::StopRemains { .. } => None,
        }
    }
}

#[derive(Debug)]
pub struct WatchRequest {
    /// None if the task has not worked in this tree before.
    pub earlier: Option<Watch>,
    /// The paths that its earlier attempts have changed. Any other change since then is someone else's.
    pub own_paths: Vec<String>,
    /// The last attempt's changes were never found, so every change since its start counts as the task's.
    pub is_unfinished: bool,
}

#[derive(Debug)]
pub struct ChangesRequest {
    pub watch: Watch,
    pub own_paths: Vec<String>,
    /// The `writes` of the tasks that have worked in the same tree meanwhile.
    pub others_writes: Vec<String>,
    /// The merges that may have reached the tree meanwhile.
    pub merges: Vec<CheckedMerge>,
    pub keeps_diff: bool,
}

#[derive(Debug)]
pub struct MergeRequest {
    /// That of the task that waits for the merge.
    pub attempt: Arc<Attempt>,
    /// One for each task of the workspace whose `verify` must pass on the merged result.
    pub to_verify: Vec<Attempt>,
    /// The paths that the workspace's steps have changed.
    pub changed_paths: IndexSet<String>,
    /// Those of them that the `changes` policy has refused.
    pub refused_paths: IndexSet<String>,
    /// For the commit of what is left.
    pub message: String,
}

#[derive(Debug)]
pub struct MendRequest {
    pub conversation_id: String,
    /// What is wrong with the last answer.
    pub mismatch: String,
    /// Counted from 1 in each attempt.
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PreparePurpose {
    Start,
    /// The attempt was handed out in another checkout, and only its prompt is wanted.
    RewritePrompt,
}

#[derive(Clone, Debug)]
pub struct LaneMove {
    pub to: LaneName,
    pub is_forced: bool,
}

#[derive(Debug)]
pub enum MoveOccasion {
    Start,
    /// It holds the attempt's output until the move is done.
    Success(Output),
    Failure {
        /// What the step said of the work, if that may go into the log.
        comments: Option<String>,
    },
    /// The package's worktree has been merged.
    Merged,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub task: Task,
    pub number: u32,
    /// `sh` for a command. None for a hand-out that no agent has taken.
    pub agent: Option<String>,
    pub is_handed_out: bool,
    /// The step's `env`, filled in, after the variables for its item and round.
    pub env: Vec<(String, String)>,
    pub stdin: Option<String>,
    pub cwd: Option<String>,
    /// The dollars that its agent may still spend, if a limit bounds them.
    pub budget: Option<f64>,
    /// The dollars that each call of its agent costs, whatever it uses.
    pub price_of_call: f64,
    /// Why the task is being done again, if it is.
    pub feedback: Option<Arc<RecordedFailure>>,
    /// None for the project's root.
    pub workspace: Option<Workspace>,
    /// The step's `writes`, filled in.
    pub writes: Option<Vec<String>>,
}

impl Attempt {
    /// The step as the `changes` and `tool_call` policies see it.
    pub fn working_step(&self, program: &Program) -> WorkingStep {
        let step = &program.mission.steps[self.task.step];
        let unit = program.options.steps[self.task.step].unit;
        let profile = match &step.action {
            Action::Agent(brief) => brief.profile.as_ref(),
            _ => None,
        };
        WorkingStep {
            id: step.id.clone(),
            mission: program.options.units[unit].key.clone(),
            profile: profile.map(|profile| profile.id.clone()),
            work_package: self.task.package.as_ref().map(ToString::to_string),
            writes: self.writes.clone(),
        }
    }
}

/// The parts of a prompt that come from the mission and its run.
#[derive(Debug)]
pub struct Prompt {
    pub instructions: String,
    pub expected_output: Option<String>,
    /// Each input that has a value, with that value.
    pub inputs: Vec<(String, String)>,
    /// The step's `reads`, filled in.
    pub reads: Vec<String>,
    /// The texts whose terms are to be explained. None if the step has the glossary switched off.
    pub term_sources: Option<TermSources>,
    /// The work that the step reviews, if it is a review.
    pub under_review: Vec<ReviewedWork>,
}

/// What one command or agent has done.
#[derive(Debug)]
pub struct ReviewedWork {
    pub task: TaskId,
    pub attempt: u32,
    /// None if its changes are not known.
    pub files: Option<Vec<ChangedFile>>,
}

/// What a command or an agent gave back.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// A command's standard output, or an agent's last message.
    pub message: String,
    /// The message is only a part of a longer one.
    pub is_cut: bool,
    pub usage: Option<Usage>,
    pub conversation_id: Option<String>,
    /// Its agent can be started again in that conversation.
    pub can_resume: bool,
}

#[derive(Debug)]
pub struct RetrospectiveRequest {
    pub requester: Actor,
    /// None to run it.
    pub skip_reason: Option<String>,
    pub mode_decision: Option<Arc<DecisionRecord>>,
}

#[derive(Debug)]
pub struct AttemptEnd {
    pub attempt: Arc<Attempt>,
    pub failure: Option<Failure>,
    /// The end of the failure's details, or else of the message.
    pub last_output: String,
}

/// Something that a person who watches the run should hear of.
#[derive(Debug)]
pub enum Notice {
    Skipped {
        task: TaskId,
        why: String,
    },
    /// An edit would give this list other items than those that it has begun with.
    KeepsItsItems {
        task: TaskId,
    },
    /// A group, a list or a loop has begun.
    Opened {
        task: Task,
        attempt: u32,
    },
    /// A `for_each` has nothing to go through.
    NoItems {
        task: TaskId,
    },
    Tolerated {
        task: TaskId,
    },
    Stopped {
        task: TaskId,
        reason: String,
    },
    /// The next attempt starts after this wait.
    Waiting {
        task: TaskId,
        wait: Duration,
    },
    Mending {
        task: TaskId,
        mismatch: String,
    },
    /// The task is handed out under a limit on cost or tokens, which it cannot be held to.
    CostUnknown {
        task: TaskId,
    },
    /// A clean-up has undone this task, so it is done again.
    Redoing {
        task: TaskId,
    },
    SentBack {
        by: TaskId,
        to: Vec<TaskId>,
    },
    AuditPassedUnasked {
        audit: TaskId,
        band: Band,
    },
    /// The task goes on with these conflicts and new terms, which the run has not met before.
    TermsTolerated {
        task: TaskId,
        conflicts: Vec<String>,
        drafts: Vec<String>,
    },
    /// The answer that was just typed, or the move that puts a package back, was refused.
    Refused {
        reason: String,
    },
    InputNotGiven {
        task: TaskId,
        name: String,
    },
    ProductsMissing {
        task: TaskId,
        products: Vec<Product>,
    },
    VerdictMissing {
        task: TaskId,
        message: String,
    },
    /// A `once` step counts as done, since it succeeded on a side of a fork that was not kept.
    DoneOnOtherSide {
        task: TaskId,
    },
    Merged {
        workspace: Arc<WorkspaceOpened>,
        target: Option<String>,
    },
    NotMerged {
        workspace: Arc<WorkspaceOpened>,
        why: String,
    },
    /// These were changed while a step was at work.
    SettingsChanged(Vec<&'static str>),
    /// The run goes on with the gate that it had, for this reason.
    GateHeld {
        because: String,
    },
    StandardLibraryChanged,
    Warning(Box<Diagnostic>),
}
