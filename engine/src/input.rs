//! What goes into the engine.

use jiff::Timestamp;
use kittyc_compiler::{Program, Target};

use crate::event::changes::Watch;
use crate::event::glossary::OutputChecked;
use crate::event::settings::ProjectSettings;
use crate::event::workspace::{CheckedMerge, Isolation, Obstacle, WorkspaceReady};
use crate::event::{CancelRequest, Usage};
use crate::facts::{ChangedFile, ModeSignals};
use crate::policy::Recorder;
use crate::{Answer, Error, Failure, Output, Result, TaskId, TermCheck, World};

pub struct Input<'a> {
    pub trigger: &'a Trigger,
    /// The world as it is at that moment.
    pub world: &'a dyn World,
    pub now: Timestamp,
}

/// What has just happened.
pub enum Trigger {
    /// Nothing new. It asks for the run's next move, and is given until there is none.
    Tick,
    /// A task's job has ended.
    Finished {
        task: TaskId,
        outcome: Result<Outcome>,
        /// The decisions that were made for the job, and that no lane row holds.
        decisions: Recorder,
    },
    /// What an agent that is still at work has used in this call so far.
    Progress { task: TaskId, usage: Usage },
    /// `question` may be left out if only one is open.
    Answer {
        question: Option<String>,
        answer: Answer,
    },
    /// An agent says how a step that was handed out went.
    Report(Report),
    /// An agent asks for a step that nobody holds.
    Claim { agent: String },
    /// Start nothing more but clean-ups, and let the jobs end by themselves. The second time, start no clean-up either.
    Drain,
    /// Like `Drain`, and stop the jobs. Only the second time stops those of clean-ups.
    Interrupt,
    /// A person wants the run to end for good.
    Cancel(CancelRequest),

    /// The project's files say this now.
    SettingsRead {
        settings: ProjectSettings,
        moment: SettingsMoment,
    },
    /// Give steps their worktrees from now on.
    Isolate(Isolation),

    // A run is taken up again with these, in this order. Each waits for the jobs of the one before.
    /// The mission has been edited: end the attempts that the edit has outdated.
    /// `earlier` is None if the old text no longer compiles.
    TakeBackOutdated { earlier: Option<Program> },
    /// Go on with the edited mission.
    Adopt(Change),
    /// Give the failed steps their attempts again.
    Resume(ResumeRequest),
    /// No other kittyc drives the run, so clear up the attempts that one left, and those that `rerun` resets.
    Recover { rerun: Vec<String> },
    /// Do these tasks again, and all that depend on them.
    Rerun(Vec<String>),
    /// Write the prompts of hand-outs again if they are gone, as they are in a clone or after `git clean`.
    RewritePrompts,
    /// Decide the mode, and withdraw the questions that no longer need an answer.
    Open {
        signals: ModeSignals,
        stdlib: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum SettingsMoment {
    /// A command takes the run up.
    Opening,
    /// A person takes it up with `--accept-changes`.
    Accepting,
    /// This process has run steps since the settings were last read.
    AfterSteps,
}

pub enum Outcome {
    /// The job is done, and has nothing to report.
    Done,
    /// None if nobody gave a value.
    InputOffered(Option<Answer>),
    /// None if there is no glossary to check against.
    TermsChecked(Option<TermCheck>),
    OutputTermsChecked(OutputChecked),
    Executed {
        output: Output,
        failure: Option<Failure>,
    },
    /// `verify` did not pass, a worktree cannot be used, or a merged result is not good.
    Failed(Failure),
    /// The worktree is a new one.
    WorkspaceMade(WorkspaceReady),
    /// The attempt is prepared, and this is how its tree stands.
    Watching(Watch),
    ChangesFound(FoundChanges),
    /// The tree could not be read, for this reason.
    ChangesUnknown(Obstacle),
    MergeChecked(CheckedMerge),
    /// The run's branch has moved since the merged result was checked.
    TargetMoved,
    MergeBlocked(Obstacle),
    /// git has refused a commit, as a hook makes it do. Either the step or a person can put that right.
    CommitRefused {
        failure: Failure,
        obstacle: Obstacle,
    },
    /// A guard or the review gate refused a move. The attempt fails this way if the move was needed.
    MoveRefused {
        reason: String,
        failure: Failure,
    },
    RetrospectiveHeld {
        /// Set if the `completion` policy does not let the mission end.
        failure: Option<Failure>,
        /// What kept the retrospective from being finished.
        error: Option<Error>,
    },
}

#[derive(Default)]
pub struct FoundChanges {
    pub watch: Watch,
    pub files: Vec<ChangedFile>,
    pub diff_hash: String,
    /// Only if it was asked for.
    pub diff: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub agent: String,
    /// It may be left out if only one step is out.
    pub task: Option<String>,
    pub attempt: Option<u32>,
    pub result: ReportedResult,
    /// The agent's last message.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReportedResult {
    Success,
    Failed,
    Blocked,
}

#[derive(Default)]
pub struct ResumeRequest {
    pub inputs: Vec<(String, String)>,
    pub agent: Option<String>,
    pub jobs: Option<usize>,
}

pub struct Change {
    /// What the person named, if they named the mission again.
    pub target: Option<Target>,
    pub stdlib: String,
}
