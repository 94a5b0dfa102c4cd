//! The state of a run, as its events give it. It needs no mission, so `status` compiles none.

mod fold;
mod fork;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::{DecisionRecord, Frozen, Input, Mission, Outcome, Target};
use rustc_hash::FxBuildHasher;

pub(crate) use self::fold::Touched;
use crate::event::{Completed, Issued, Item, Started};
use crate::facts::{Mode, StepState};
use crate::policy::from_word;
use crate::{
    Actor, FailureKind, ItemKey, Question, QuestionId, RecordedFailure, Segment, StepId, TaskId,
    TaskRecord, TaskState,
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
    /// In dependency order.
    pub steps: IndexSet<StepId, FxBuildHasher>,
    pub inputs: BTreeMap<String, String>,
    /// The agent of `--agent`.
    pub agent: Option<String>,
    pub jobs: Option<usize>,
    pub mode_decision: Option<Arc<DecisionRecord>>,
    /// The work packages that each `for_each` step goes through, once it has looked for them.
    pub items: BTreeMap<StepId, Arc<[Item]>>,
    pub ending: Option<Ending>,
    /// Every rejection of an audit, oldest first.
    pub rejections: Vec<Rejection>,
    /// The rejections on the sides of forks that were not kept.
    pub overruled_rejections: Vec<Rejection>,
    /// The version of each glossary scope that the log has announced.
    pub glossary_versions: BTreeMap<String, String>,
    pub observed_terms: IndexSet<String, FxBuildHasher>,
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
    Completed,
    Rejected(Arc<RecordedFailure>),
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

    pub fn task_id(&self, path: &[Segment]) -> TaskId {
        TaskId::of_path(path, |text| self.steps.contains(text))
    }

    /// The id of a `for_each` step's task for one item.
    pub fn item_task_id(&self, step: &StepId, item: &ItemKey) -> TaskId {
        self.task_id(&[Segment::Step(step.clone()), Segment::Item(item.clone())])
    }

    /// The item that a task is for, if it is one of a `for_each` step.
    fn item_of(&self, task: &TaskId) -> Option<ItemKey> {
        self.items.iter().find_map(|(step, items)| {
            let item = items
                .iter()
                .find(|item| self.item_task_id(step, &item.id) == *task)?;
            Some(item.id.clone())
        })
    }

    /// The tasks of a `for_each` step, one for each item. Any other step has none.
    pub fn item_tasks(&self, step: &StepId) -> Vec<TaskId> {
        let items = self.items.get(step).map_or(&[][..], |items| items);
        items
            .iter()
            .map(|item| self.item_task_id(step, &item.id))
            .collect()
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

    /// Whether a task has failed in a way that `resume` tries again. A rejection only sends work back.
    pub fn needs_resume(&self) -> bool {
        self.failures()
            .any(|failure| failure.kind != FailureKind::Rejection)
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
        self.ending.is_none() && self.failed.is_empty()
    }

    pub fn step_state(&self, id: &TaskId) -> StepState {
        match self.task(id).state {
            TaskState::Running(_) => StepState::Running,
            TaskState::HandedOut(_) => StepState::Waiting,
            TaskState::NeedsSetup(_) => StepState::Failed,
            _ if self.questions_holding(id).next().is_some() => StepState::Waiting,
            TaskState::Pending => StepState::Pending,
            TaskState::Done { .. } => StepState::Done,
            TaskState::Skipped { .. } => StepState::Skipped,
            TaskState::Failed(_) => StepState::Failed,
        }
    }

    /// `is_live` says whether a kittyc is driving it.
    pub fn state(&self, is_live: bool) -> RunState {
        match &self.ending {
            Some(Ending::Completed) => RunState::Completed,
            Some(Ending::Rejected(_)) => RunState::Rejected,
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
