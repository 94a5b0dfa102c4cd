//! A checked entry of a mission's `tests`. The engine plays it.

use super::expression::Expression;
use crate::Span;

#[derive(Clone, Debug)]
pub struct MissionTest {
    pub name: String,
    pub span: Span,
    /// As `--input` would give them.
    pub inputs: Vec<(String, String)>,
    pub answers: Vec<ScriptedAnswers>,
    /// The paths that each of these changes.
    pub changes: Vec<(TaskPattern, Vec<String>)>,
    pub failures: Vec<ScriptedFailure>,
    pub order: Vec<TaskPattern>,
    /// As `--jobs` and `--isolate` would give them.
    pub jobs: Option<usize>,
    pub isolates: bool,
    /// None if the test says nothing of files.
    pub files: Option<Vec<String>>,
    pub work_packages: Vec<TestPackage>,
    pub expect: Vec<Expression>,
    /// The word that `status` has for the run's state.
    pub ends: String,
    pub ends_span: Span,
}

/// The tasks that a key such as `edit`, `edit[a.rs]` or `fix#2/edit` names.
#[derive(Clone, Debug)]
pub struct TaskPattern {
    pub step: usize,
    /// For the step or the groups around it, the one item or round that is meant.
    pub turns: Vec<(usize, TurnPattern)>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnPattern {
    /// The item as its task's name has it, or its position from 1.
    Item(String),
    /// The item at this index. Only a proof names one so, since it does not know the items yet.
    Index(usize),
    Round(u32),
}

#[derive(Clone, Debug)]
pub struct ScriptedAnswers {
    pub tasks: TaskPattern,
    /// What the step prints, or the word that an audit is given.
    pub answers: Vec<String>,
    /// Each answer serves one time. Otherwise there is one, for every time.
    pub is_sequence: bool,
}

#[derive(Clone, Debug)]
pub struct ScriptedFailure {
    pub tasks: TaskPattern,
    /// None for every attempt.
    pub attempt: Option<u32>,
    pub cause: FailureCause,
}

impl MissionTest {
    /// The value of `ends` that takes every ending.
    pub const ANY_ENDING: &str = "any";
}

/// What fails an attempt in a test or a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureCause {
    /// The command or the agent says that it has failed.
    Work,
    /// It is stopped, so it may have had its effect.
    Timeout,
    /// The agent breaks off, which says nothing of the work.
    Agent,
    /// Its worktree cannot be set up, or its work package cannot be taken up.
    Start,
    Verify,
    /// A guard or the review gate refuses to let its work package go on.
    Gate,
    Merge,
}

impl FailureCause {
    pub const ALL: [FailureCause; 7] = [
        FailureCause::Work,
        FailureCause::Timeout,
        FailureCause::Agent,
        FailureCause::Start,
        FailureCause::Verify,
        FailureCause::Gate,
        FailureCause::Merge,
    ];
    pub(crate) const NAMES: [&str; 7] = [
        "work", "timeout", "agent", "start", "verify", "gate", "merge",
    ];

    /// As `by` spells it.
    pub fn name(self) -> &'static str {
        FailureCause::NAMES[self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct TestPackage {
    pub id: String,
    pub title: String,
    pub lane: String,
    pub dependencies: Vec<String>,
}
