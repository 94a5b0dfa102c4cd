//! The state of a run, as its events give it. It needs no mission, so `status` compiles none.

mod attempts;
mod bodies;
mod changes;
mod fold;
mod fork;
mod questions;
mod reset;
mod workspaces;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::{DecisionRecord, Frozen, Input, Measure, Mission, Outcome, Target};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub use self::changes::TaskChanges;
pub(crate) use self::fold::Touched;
pub use self::workspaces::Workspace;
use crate::event::flow::{BrokenInvariant, Stopped};
use crate::event::glossary::OutputChecked;
use crate::event::settings::NotedSettings;
use crate::event::workspace::{CheckedMerge, Isolation};
use crate::event::{Completed, Issued, Started};
use crate::facts::{Mode, StepState};
use crate::policy::from_word;
use crate::{
    Actor, FailureKind, ItemKey, Question, QuestionId, RecordedFailure, Segment, StepId, TaskId,
    TaskRecord, TaskState, Used,
};

#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub started: Arc<Started>,
    pub key: String,
    pub target: Target,
    pub source: Arc<Frozen>,
    /// The hash of the standard library that it last went on with.
    pub stdlib: String,
    /// Those at the top, in dependency order.
    pub steps: IndexSet<StepId, FxBuildHasher>,
    pub inputs: BTreeMap<String, String>,
    /// The agent of `--agent`.
    pub agent: Option<String>,
    pub jobs: Option<usize>,
    pub mode_decision: Option<Arc<DecisionRecord>>,
    /// Set once the run's own mission has reached a `stop`.
    pub stopped: Option<Arc<Stopped>>,
    pub used: Used,
    /// The limits that a person has given, by the task that each is for. None stands for the run.
    pub raised_limits: BTreeMap<(Option<TaskId>, Measure), u64>,
    /// The `always` tasks that have been let go ahead of what they depend on.
    pub released_cleanups: IndexSet<TaskId, FxBuildHasher>,
    /// The tasks that a clean-up has undone, and that are yet to be done again.
    pub undone: IndexSet<TaskId, FxBuildHasher>,
    /// The tasks whose last attempt their agent's provider has refused.
    pub rate_limited: IndexSet<TaskId, FxBuildHasher>,
    pub ending: Option<Ending>,
    /// Set once a person has canceled the run, which may still have steps to stop and clean-ups to do.
    pub cancellation: Option<Arc<Cancellation>>,
    /// Those that were found broken since the run was last resumed.
    pub broken_invariants: Vec<BrokenInvariant>,
    /// How many events have been folded.
    event_count: u64,
    /// Every rejection of an audit, oldest first.
    pub rejections: Vec<Rejection>,
    /// The rejections on the sides of forks that were not kept.
    pub overruled_rejections: Vec<Rejection>,
    /// The version of each glossary scope that the log has announced.
    pub glossary_versions: BTreeMap<String, String>,
    pub observed_terms: IndexSet<String, FxBuildHasher>,
    /// The unclear terms that the run has met. A person is told of each once.
    pub noted_terms: FxHashSet<String>,
    /// The definitions that hold for this mission only, by term.
    pub mission_senses: BTreeMap<String, String>,
    /// For each task whose latest attempt had any, the unclear terms of its output.
    pub output_terms: FxHashMap<TaskId, Arc<OutputChecked>>,
    /// None for a run that an earlier kittyc started, until it goes on.
    pub settings: Option<NotedSettings>,
    /// None if no step gets a worktree.
    pub isolation: Option<Isolation>,
    /// The worktrees that have not been merged, each by the first of its tasks.
    pub workspaces: IndexMap<TaskId, Workspace, FxBuildHasher>,
    /// For each task that shares one of those, the first.
    workspace_ids: FxHashMap<TaskId, TaskId>,
    /// The tasks that have had a worktree at some time.
    pub(crate) once_isolated: FxHashSet<TaskId>,
    /// The tasks that wait for a merge, in the order of the queue.
    pub merge_queue: IndexSet<TaskId, FxBuildHasher>,
    /// Every merged result that has passed its checks, oldest first.
    pub checked_merges: Vec<CheckedMerge>,
    /// No reset takes a task's changes back, so they stand apart from its record.
    pub changes: IndexMap<TaskId, TaskChanges, FxBuildHasher>,
    tasks: IndexMap<TaskId, TaskRecord, FxBuildHasher>,
    /// The tasks that are running or handed out, in the order in which they started.
    active: IndexSet<TaskId, FxBuildHasher>,
    /// The tasks that have failed or need set-up, in the order in which that happened.
    failed: IndexSet<TaskId, FxBuildHasher>,
    questions: IndexMap<QuestionId, OpenQuestion, FxBuildHasher>,
}

#[derive(Clone, Debug)]
struct OpenQuestion {
    question: Question,
    /// The other tasks that were stopped by the same term.
    also_holds: Vec<TaskId>,
}

#[derive(Clone, Debug)]
pub enum Ending {
    /// With the mission's `output`, if it has one.
    Completed(Option<serde_json::Value>),
    Rejected(Arc<RecordedFailure>),
    /// By a `stop: failed`.
    Stopped(Arc<Stopped>),
    Canceled(Arc<Cancellation>),
}

#[derive(Debug)]
pub struct Cancellation {
    pub by: Actor,
    pub reason: Option<String>,
    pub skips_cleanups: bool,
}

impl Cancellation {
    /// The rest of a sentence that starts with "the run".
    pub fn cause(&self) -> String {
        let mut cause = format!("was canceled by {}", self.by.actor_id);
        if self.skips_cleanups {
            cause += ", with its clean-ups skipped";
        }
        if let Some(reason) = &self.reason {
            cause += &format!(": {reason}");
        }
        cause
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    pub event_id: String,
    pub audit: TaskId,
    pub by: Actor,
    pub note: Option<String>,
}

/// A run in one word, as `status` gives it.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Completed,
    Rejected,
    Canceled,
    Running,
    Crashed,
    Failed,
    Paused,
}

/// What one side of a forked run did that the others did not.
#[derive(Clone, Debug, Default)]
pub struct Divergence {
    /// The id of the side's last event.
    pub last_event: String,
    /// The tasks that may have had their effect there.
    pub acted: Vec<TaskId>,
    /// The ends of those among them that succeeded.
    pub succeeded: Vec<Completed>,
    /// The work packages for which a task has failed there, as a review does that rejects one.
    pub failed_items: Vec<(TaskId, ItemKey)>,
    pub rejections: Vec<Rejection>,
}

impl Run {
    pub fn task(&self, id: &TaskId) -> &TaskRecord {
        static UNTOUCHED: TaskRecord = TaskRecord::NEW;
        self.tasks.get(id).unwrap_or(&UNTOUCHED)
    }

    pub fn is_finished(&self, id: &TaskId) -> bool {
        self.task(id).state.is_finished()
    }

    /// The id of a task in another.
    pub fn child_id(&self, parent: &TaskId, segment: &Segment) -> TaskId {
        parent.child(segment, |text| self.steps.contains(text))
    }

    /// The id of a step's task in a group, or at the top.
    pub fn step_task_id(&self, group: Option<&TaskId>, step: &str) -> TaskId {
        match group {
            Some(group) => self.child_id(group, &Segment::Step(step.into())),
            None => step.into(),
        }
    }

    /// A task, and then those that it is in from the inside out.
    pub fn with_parents<'r>(&'r self, id: &'r TaskId) -> impl Iterator<Item = &'r TaskId> {
        std::iter::successors(Some(id), |id| self.task(id).parent.as_ref())
    }

    /// Whether a task is this one or is in it. Every task is in the run, for which None stands.
    pub fn is_within(&self, id: &TaskId, scope: Option<&TaskId>) -> bool {
        scope.is_none_or(|scope| self.with_parents(id).any(|around| around == scope))
    }

    /// Every task that the log knows of, each followed by those in it.
    pub fn all_tasks(&self) -> Vec<TaskId> {
        let top = self.steps.iter().map(|step| step.as_str().into());
        self.depth_first(top)
    }

    /// The task and all those in it, each before the ones that it holds.
    pub fn with_descendants(&self, id: &TaskId) -> Vec<TaskId> {
        self.depth_first(std::iter::once(id.clone()))
    }

    fn depth_first(&self, roots: impl DoubleEndedIterator<Item = TaskId>) -> Vec<TaskId> {
        let mut unvisited: Vec<TaskId> = roots.rev().collect();
        let mut all = Vec::new();
        while let Some(id) = unvisited.pop() {
            unvisited.extend(self.task(&id).children().iter().rev().cloned());
            all.push(id);
        }
        all
    }

    /// The work package that a task is for, if it is one of a `for_each: work_packages` step.
    fn package_of(&self, id: &TaskId) -> Option<ItemKey> {
        let step = self.task(self.task(id).parent.as_ref()?);
        let at = step.children().iter().position(|child| child == id)?;
        Some(step.packages()?[at].id.clone())
    }

    /// What a task has used, or the run for None.
    pub fn used_by(&self, scope: Option<&TaskId>) -> &Used {
        scope.map_or(&self.used, |id| &self.task(id).used)
    }

    /// The attempts that have begun and not ended.
    pub fn open_attempts(&self) -> impl Iterator<Item = &Arc<Issued>> {
        self.active
            .iter()
            .filter_map(|id| self.task(id).state.open_attempt())
    }

    pub fn open_attempt_count(&self) -> usize {
        self.active.len()
    }

    /// The failures of the tasks that have failed or need set-up.
    pub fn failures(&self) -> impl Iterator<Item = &Arc<RecordedFailure>> {
        self.failed
            .iter()
            .filter_map(|id| self.task(id).state.failure())
    }

    /// Whether something has stopped the run that `resume` tries again. A rejection only sends work back.
    pub fn needs_resume(&self) -> bool {
        !self.broken_invariants.is_empty()
            || self
                .failures()
                .any(|failure| failure.kind != FailureKind::Rejection && !failure.is_handled)
    }

    pub fn questions(&self) -> impl ExactSizeIterator<Item = &Question> {
        self.questions.values().map(|open| &open.question)
    }

    pub fn question(&self, id: &QuestionId) -> Option<&Question> {
        self.questions.get(id).map(|open| &open.question)
    }

    /// The open questions that a task waits for.
    pub fn questions_holding<'r>(&'r self, task: &'r TaskId) -> impl Iterator<Item = &'r Question> {
        self.questions
            .values()
            .filter(move |open| open.question.task == *task || open.also_holds.contains(task))
            .map(|open| &open.question)
    }

    /// Whether an answer could move the run on now.
    pub fn can_use_answers(&self) -> bool {
        self.ending.is_none()
            && self.broken_invariants.is_empty()
            && self.failures().all(|failure| failure.is_handled)
    }

    /// An unfinished group, list or loop shows what the tasks in it are doing.
    pub fn step_state(&self, id: &TaskId) -> StepState {
        match self.task(id).state {
            TaskState::Running(_) => StepState::Running,
            TaskState::HandedOut(_) => StepState::Waiting,
            TaskState::NeedsSetup(_) => StepState::Failed,
            _ if self.questions_holding(id).next().is_some() => StepState::Waiting,
            TaskState::Queued(_) if self.task(id).state.obstacle().is_some() => StepState::Waiting,
            TaskState::Queued(_) => StepState::Running,
            TaskState::Pending => self.state_within(id).unwrap_or(StepState::Pending),
            TaskState::Done { .. } => StepState::Done,
            TaskState::Skipped { .. } => StepState::Skipped,
            TaskState::Failed(_) | TaskState::Tolerated(_) => StepState::Failed,
        }
    }

    fn state_within(&self, id: &TaskId) -> Option<StepState> {
        let unfinished = self
            .task(id)
            .children()
            .iter()
            .filter(|child| !self.is_finished(child));
        unfinished
            .map(|child| self.step_state(child))
            .find(|state| *state != StepState::Pending)
    }

    /// `is_live` says whether a kittyc is driving it.
    pub fn state(&self, is_live: bool) -> RunState {
        match &self.ending {
            Some(Ending::Completed(_)) => RunState::Completed,
            Some(Ending::Stopped(_)) => RunState::Failed,
            Some(Ending::Rejected(_)) => RunState::Rejected,
            Some(Ending::Canceled(_)) => RunState::Canceled,
            None if is_live => RunState::Running,
            None if self.open_attempts().any(|issued| !issued.handed_out) => RunState::Crashed,
            None if self.needs_resume() && self.active.is_empty() => RunState::Failed,
            None => RunState::Paused,
        }
    }

    /// None until the mode has been decided.
    pub fn mode(&self) -> Option<Mode> {
        match &self.mode_decision.as_ref()?.first.outcome {
            Outcome::Chosen(choice) => from_word(choice.value.as_str()?),
            Outcome::Checked { .. } => None,
        }
    }

    pub fn has_input(&self, mission: &Mission, name: &str) -> bool {
        let has_default = mission
            .input(name)
            .is_some_and(|input| input.default.is_some());
        self.inputs.contains_key(name) || name == Input::SLUG || has_default
    }
}
