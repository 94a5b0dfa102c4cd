//! What the engine may look up about the world outside a run's own events.

use kittyc_compiler::{Computed, Diagnostic, Expression, PolicyValue, Product, Tree};
use serde_json::Value;

use crate::event::workspace::WorkspaceOpened;
use crate::event::{Issued, Usage};
use crate::facts::{DocumentFacts, LoggedRow, WorkPackage};
use crate::{Failure, ItemKey, LaneName, Result, Task, TaskId};

/// Quick questions that change nothing. A real run answers them from the disk, and a simulation from
/// memory. Anything that is slow, or has an effect, is a `Job`.
pub trait World: Tree {
    fn mission_place(&self) -> MissionPlace;

    /// Every work package, in dependency order.
    fn packages(&self) -> Result<Packages>;

    fn package(&self, id: &ItemKey) -> Result<WorkPackage>;

    fn lane_of(&self, id: &ItemKey) -> Result<PackageLane>;

    /// The rows of the mission's log, and those of its `mission-events.jsonl`.
    fn logged_rows(&self) -> Result<Vec<LoggedRow>>;

    fn product(&self, product: &Product) -> Result<ProductState>;

    /// The name of the agent that does a step, or None if the step is handed out. `chosen` is `--agent`.
    fn agent_for(&self, step: usize, chosen: Option<&str>) -> Result<Option<String>>;

    /// The dollars that each call of a step's agent costs, whatever it uses.
    fn price_of_call(&self, _step: usize, _chosen: Option<&str>) -> f64 {
        0.0
    }

    fn variable_limits(&self) -> VariableLimits {
        VariableLimits::LINUX
    }

    /// What is left of an attempt that an earlier kittyc started.
    fn remains_of(&self, task: &TaskId, attempt: u32) -> Remains;

    /// Whether this checkout has the prompt of an attempt. Prompts are not committed.
    fn has_prompt(&self, task: &TaskId, attempt: u32) -> bool;

    /// What the agent of an attempt that lost its kittyc had used, as far as its output is left to tell.
    fn usage_left_by(
        &self,
        _step: usize,
        _issued: &Issued,
        _chosen: Option<&str>,
    ) -> Option<Usage> {
        None
    }

    /// Whether the changes of a task can be found.
    fn change_source(&self, _task: &Task) -> ChangeSource {
        ChangeSource::LeftOut
    }

    /// The files of a worktree. None where the world has only one tree.
    fn tree_of(&self, _workspace: &WorkspaceOpened) -> Option<Box<dyn Tree>> {
        None
    }

    /// A mission's test stands for whoever may answer an audit.
    fn has_real_approvers(&self) -> bool {
        true
    }

    /// A mission's test may say what a group or a call gives, or that it fails. Its steps then do not run.
    fn stand_in(&self, _task: &Task) -> Option<Result<String, Failure>> {
        None
    }

    /// A mission's test may take a check for granted that it has nothing to judge by.
    fn excuses(&self, _task: &Task, _unmet: &Expression) -> bool {
        false
    }

    /// Only a proof has one.
    fn oracle(&self) -> Option<&dyn Oracle> {
        None
    }
}

/// In a proof, answers and inputs are not known. So the proof says what each expression gives, and tries each outcome.
pub trait Oracle {
    /// `task` is None at the end of the run.
    fn evaluate(&self, task: Option<&Task>, expression: &Expression) -> Result<PolicyValue>;

    /// Some JSON that fits a `with`, a `for_each` or an `output`.
    fn compute(&self, task: Option<&Task>, computed: &Computed) -> Result<Value>;

    /// What stands for a task's output. None if it follows from the log, or from the tasks in this one.
    fn output_of(&self, task: &Task) -> Option<PolicyValue>;

    /// Takes note that the task is about to start.
    fn starts(&self, task: &Task);
}

pub struct MissionPlace {
    /// The mission's folder, from the project's root.
    pub dir: String,
    pub change_mode: Option<String>,
}

pub struct Packages {
    pub all: Vec<WorkPackage>,
    pub warnings: Vec<Diagnostic>,
}

pub struct PackageLane {
    pub lane: LaneName,
    /// Where its next move starts. That differs from `lane` if only its file, and no row, says that it is planned.
    pub moves_from: LaneName,
    /// The id of the row that put it in its lane.
    pub last_move: Option<String>,
}

pub enum ProductState {
    Missing,
    /// A folder with something in it, or work packages.
    Present,
    /// A file, which may be no more than a template.
    Document(DocumentFacts),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remains {
    /// It was started in another checkout, so nobody here can tell whether it still runs.
    Elsewhere,
    /// One of its processes is alive.
    Alive,
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ChangeSource {
    Available,
    /// The project is not in git, so a rule about changes cannot be checked.
    Missing,
    /// The run is made up, and says nothing of this task's changes. It has then made none, and is not judged.
    LeftOut,
}

/// The tree that a task works in.
pub(crate) enum WorkingTree<'w> {
    Shared(&'w dyn World),
    Own(Box<dyn Tree>),
}

impl WorkingTree<'_> {
    fn files(&self) -> &dyn Tree {
        match self {
            WorkingTree::Shared(world) => *world,
            WorkingTree::Own(tree) => &**tree,
        }
    }
}

impl Tree for WorkingTree<'_> {
    fn exists(&self, path: &str) -> bool {
        self.files().exists(path)
    }

    fn is_file(&self, path: &str) -> bool {
        self.files().is_file(path)
    }
}

/// What the system takes when it starts a process. The total leaves some room for the variables that kittyc has and adds.
#[derive(Clone, Copy)]
pub struct VariableLimits {
    pub each_bytes: usize,
    pub total_bytes: usize,
}

impl VariableLimits {
    pub const LINUX: VariableLimits = VariableLimits {
        each_bytes: 128 << 10,
        total_bytes: 1900 << 10,
    };
}
