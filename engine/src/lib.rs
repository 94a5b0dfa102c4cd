//! Gives a checked mission its meaning: [`decide`] says what a run records and does next.
//!
//! It has no files, processes, clocks, environment or threads, and `clippy.toml` keeps it so. What it
//! must know of the outside comes with each [`Input`].
//!
//! This crate is a part of the `kittyc` command, and is not for other programs.

#![forbid(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    clippy::disallowed_macros
)]

mod actor;
mod decide;
mod effect;
mod error;
pub mod event;
pub mod facts;
mod halt;
mod ids;
mod input;
mod limits;
mod next;
pub mod policy;
pub mod proof;
mod question;
mod retry;
mod run;
mod schedule;
mod simulated;
mod state;
mod status;
mod stop;
mod task;
mod terms;
pub mod testing;
mod used;
mod world;

pub use actor::{Actor, ActorType};
pub use decide::{
    AuditSubject, accepted_inputs, audit_subject, chosen_sense, decide, derives_gate_scope,
    first_needed_step, is_stopped_by, must_know_changes, term_settled,
};
pub use effect::{
    Attempt, AttemptEnd, ChangesRequest, Closing, Effect, Job, LaneMove, MendRequest, MergeRequest,
    MoveOccasion, Notice, Output, PreparePurpose, Prompt, RetrospectiveRequest, ReviewedWork,
    Transition, WatchRequest, Work,
};
pub use error::{Error, Result};
pub use ids::{ItemKey, LaneName, QuestionId, Segment, StepId, TaskId};
pub use input::{
    Change, FoundChanges, Input, Outcome, Report, ReportedResult, ResumeRequest, SettingsMoment,
    Trigger,
};
pub use limits::has_limits;
pub use question::{
    Answer, AnswerEffect, AnswerMode, LimitReached, Question, QuestionKind, Quotation, SenseOrigin,
    SenseReach, StoredQuestion, TermQuestion,
};
pub use run::{Cancellation, Divergence, Ending, Rejection, Run, RunState, TaskChanges, Workspace};
pub use schedule::{Instance, Role, Schedule, Task};
pub use state::{Session, State};
pub use status::{RerunReason, Stop, TaskStatus, stop_for_agent, stops, task_status};
pub use task::{
    Body, Contents, Failure, FailureKind, MergePhase, QueuedMerge, RecordedFailure, TaskRecord,
    TaskState,
};
pub use terms::{Passage, SeenTerm, TermCheck, TermConflict, TermSources, TermsPurpose};
pub use used::Used;
pub use world::{
    ChangeSource, MissionPlace, Oracle, PackageLane, Packages, ProductState, Remains,
    VariableLimits, World,
};
