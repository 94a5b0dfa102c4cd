//! One state of a run that is being explored: the engine's own state, and what is assumed of all that is not known.

use std::cell::RefCell;
use std::rc::Rc;

use jiff::Timestamp;
use kittyc_compiler::{FailureCause, Origins, PolicyValue, Set, Span, TaskPattern};
use rustc_hash::FxHashMap;

use crate::simulated::Package;
use crate::{Job, State, TaskId};

/// What a thing adds to the length of a run. Of two runs with as many lines, the one with less gone wrong is shorter.
pub const COST_OF_LINE: u32 = 10;
pub const COST_OF_FAILURE: u32 = 1;

#[derive(Clone)]
pub struct Node {
    pub state: State,
    /// Those that have started and not ended.
    pub jobs: Vec<Job>,
    pub now: Timestamp,
    pub events: usize,
    /// The engine asks its questions through a shared reference, and each answer adds to this.
    pub assumed: RefCell<Assumed>,
}

#[derive(Clone)]
pub struct Assumed {
    /// The values that the unknowns can have together, in a run that gets here.
    pub values: Set,
    /// The unknowns that may still be read. The name of any other is free to stand for something new.
    pub in_use: Origins,
    pub tasks: FxHashMap<TaskId, Rc<TaskUnknowns>>,
    /// None until the run has looked for them.
    pub packages: Option<Vec<Package>>,
    /// The tasks that remember something even when the group around them starts over.
    pub tasks_with_history: Vec<TaskId>,
    /// The last condition on the way here that was only guessed at.
    pub guessed: Option<Span>,
    /// How long the run is to tell.
    pub cost: u32,
    pub trace: Trace,
}

/// What stands for the things that one task gives or is given.
#[derive(Clone, Default)]
pub struct TaskUnknowns {
    pub output: Option<PolicyValue>,
    /// It stands for this ending of the task. Its files, its diff and the like follow from it.
    pub ending: Option<PolicyValue>,
    pub items: Vec<PolicyValue>,
    /// The list may have more items than those.
    pub has_more_items: bool,
    pub arguments: Vec<(String, PolicyValue)>,
}

impl Assumed {
    pub fn of(&mut self, task: &TaskId) -> &mut TaskUnknowns {
        Rc::make_mut(self.tasks.entry(task.clone()).or_default())
    }
}

/// What a test would have to say to get a run to a node. Nodes share the part that they have in common.
#[derive(Clone, Default)]
pub struct Trace(Option<Rc<(Trace, TestEntry)>>);

#[derive(Clone)]
pub enum TestEntry {
    /// A command or an agent has succeeded. The text names the unknown that stands for its answer.
    Succeeded(TaskPattern, String),
    Failed {
        task: TaskPattern,
        attempt: u32,
        cause: FailureCause,
    },
    /// An audit is given this word.
    Answered(TaskPattern, String),
    /// The text names the unknown that stands for the files which a task has changed.
    Changed(TaskPattern, String),
    /// These documents are there from the start.
    Written(Vec<String>),
    /// There is a work package, which starts in this lane.
    Package {
        id: String,
        lane: String,
    },
    Isolated,
}

impl Trace {
    pub fn push(&mut self, entry: TestEntry) {
        *self = Trace(Some(Rc::new((self.clone(), entry))));
    }

    /// The earliest first.
    pub fn entries(&self) -> Vec<&TestEntry> {
        let mut entries = Vec::new();
        let mut rest = self;
        while let Some((earlier, entry)) = rest.0.as_deref() {
            entries.push(entry);
            rest = earlier;
        }
        entries.reverse();
        entries
    }
}

/// One link at a time, since a long chain would otherwise overflow the stack.
impl Drop for Trace {
    fn drop(&mut self) {
        while let Some((mut earlier, _)) = self.0.take().and_then(Rc::into_inner) {
            self.0 = earlier.0.take();
        }
    }
}
