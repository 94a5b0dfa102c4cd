//! Goes through the states that a run can reach, the nearest first, and finds those in which a goal's claim may fail.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use jiff::Timestamp;
use kittyc_compiler::{
    Origins, PolicyValue, Program, Set, Solver, Span, TaskPattern, TooHard, WorkspaceMode,
};
use rustc_hash::FxHashMap;

use super::budget::{OutOfBudget, WorkBudget};
use super::choices::Choices;
use super::focus::Focus;
use super::goal::Goal;
use super::key::{Key, Numbering};
use super::moves::Move;
use super::node::{Assumed, Node, TestEntry, Trace};
use crate::simulated::{self, Flags};
use crate::state::Pick;

/// The most tasks that the waiting states may have together. It bounds the memory of a search.
const MOST_WAITING_TASKS: usize = 150_000;

/// Which of the ready steps starts next.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Any, after any delay. This takes in every real run and some that cannot be, so it serves to prove.
    Any,
    /// As in a test with this `jobs`. It serves to find a run that can be played.
    Declared { jobs: Option<usize> },
}

pub struct Search<'s> {
    pub(super) program: &'s Program,
    pub(super) goal: &'s Goal<'s>,
    pub(super) focus: &'s Focus<'s>,
    pub(super) order: Order,
    pub(super) budget: &'s WorkBudget<'s>,
    pub(super) solver: RefCell<Solver<'s>>,
    /// What stands for each of the run's inputs, in their order.
    pub(super) inputs: Vec<PolicyValue>,
    /// The unknowns that are the same throughout a run.
    pub(super) constants: RefCell<Origins>,
    pub(super) choices: RefCell<Choices>,
    /// Why the current try cannot go on. The engine's questions have no other way to say so.
    pub(super) dead_end: Cell<Option<DeadEnd>>,
    pub(super) found: RefCell<Vec<Suspect>>,
    pub(super) numbering: RefCell<Numbering>,
    /// By cost, and then by the order in which they were found.
    waiting: BTreeMap<(u32, usize), Waiting>,
    added: usize,
    waiting_tasks: usize,
    visits: FxHashMap<Vec<u32>, Vec<Visit>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeadEnd {
    /// No run takes this way.
    Impossible,
    OutOfBudget,
}

/// A moment at which the claim fails, if the run can really get there.
pub struct Suspect {
    /// The step that starts. None at the end of the run.
    pub step: Option<usize>,
    pub values: Set,
    pub guessed: Option<Span>,
    pub cost: u32,
    pub trace: Trace,
    /// The commands and agents that are still at work.
    pub running: Vec<TaskPattern>,
}

enum Waiting {
    Node(Box<Node>),
    Suspect(Suspect),
}

struct Visit {
    spent: Vec<u32>,
    values: Set,
}

impl<'s> Search<'s> {
    pub fn new(
        program: &'s Program,
        goal: &'s Goal<'s>,
        focus: &'s Focus<'s>,
        order: Order,
        budget: &'s WorkBudget<'s>,
    ) -> Result<Search<'s>, OutOfBudget> {
        let mut solver = Solver::new(&program.policy);
        let mut inputs = Vec::new();
        let mut constants = Origins::new();
        let mut values = Solver::ALL;
        for input in &program.mission.inputs {
            let ty = program.type_of_input(input);
            let unknown = solver.unknown(input_name(&input.name), &ty)?;
            let accepted = solver.accepted_by(input, &ty, &unknown)?;
            values = solver.and(values, accepted)?;
            solver.add_origins(&unknown, &mut constants);
            inputs.push(unknown);
        }
        let mut search = Search {
            program,
            goal,
            focus,
            order,
            budget,
            solver: RefCell::new(solver),
            inputs,
            constants: RefCell::new(constants),
            choices: RefCell::default(),
            dead_end: Cell::new(None),
            found: RefCell::default(),
            numbering: RefCell::default(),
            waiting: BTreeMap::new(),
            added: 0,
            waiting_tasks: 0,
            visits: FxHashMap::default(),
        };
        let may_isolate = |step: &usize| {
            focus.steps[*step].is_tracked
                && program.options.steps[*step].flow.workspace == WorkspaceMode::Auto
        };
        search.start(values, false)?;
        if program.mission.order.iter().any(may_isolate) {
            search.start(values, true)?;
        }
        Ok(search)
    }

    fn start(&mut self, values: Set, isolates: bool) -> Result<(), OutOfBudget> {
        let (jobs, pick) = match self.order {
            Order::Any => (Some(usize::MAX), Pick::Nobody),
            Order::Declared { jobs } => (jobs, Pick::First),
        };
        let flags = Flags {
            inputs: placeholder_inputs(self.program),
            jobs,
            isolates,
        };
        let mut state = simulated::new_state(self.program, flags);
        state.pick = Some(pick);
        let mut trace = Trace::default();
        if isolates {
            trace.push(TestEntry::Isolated);
        }
        let assumed = Assumed {
            values,
            in_use: Origins::new(),
            tasks: FxHashMap::default(),
            packages: None,
            tasks_with_history: vec![],
            guessed: None,
            cost: u32::from(isolates),
            trace,
        };
        let node = Node {
            state,
            jobs: vec![],
            now: Timestamp::UNIX_EPOCH,
            events: 0,
            assumed: RefCell::new(assumed),
        };
        self.try_each_way(&node, &Move::Open)
    }

    /// Otherwise it looks for a run that can be played as a test.
    pub(super) fn is_proving(&self) -> bool {
        self.order == Order::Any
    }

    /// None once every state has been seen.
    pub fn next_suspect(&mut self) -> Result<Option<Suspect>, OutOfBudget> {
        self.next_suspect_below(u32::MAX)
    }

    /// The next one that costs less than this.
    pub fn next_suspect_below(&mut self, cost: u32) -> Result<Option<Suspect>, OutOfBudget> {
        while let Some(next) = self
            .waiting
            .first_entry()
            .filter(|next| next.key().0 < cost)
        {
            match next.remove() {
                Waiting::Suspect(suspect) => return Ok(Some(suspect)),
                Waiting::Node(mut node) => {
                    self.waiting_tasks -= node.state.schedule().size();
                    for next_move in self.moves(&mut node) {
                        self.try_each_way(&node, &next_move)?;
                    }
                }
            }
        }
        Ok(None)
    }

    fn try_each_way(&mut self, from: &Node, next_move: &Move) -> Result<(), OutOfBudget> {
        loop {
            self.budget
                .spend(WorkBudget::DECISION + from.state.schedule().size())?;
            let mut node = from.clone();
            let outcome = self.make(&mut node, next_move);
            for suspect in self.found.take() {
                // A proof is over at its first suspect, so that one waits for nothing.
                let cost = if self.is_proving() { 0 } else { suspect.cost };
                self.add(cost, Waiting::Suspect(suspect));
            }
            match outcome {
                Ok(()) if self.may_reach_goal(&node) => self.visit(node)?,
                Ok(()) | Err(DeadEnd::Impossible) => {}
                Err(DeadEnd::OutOfBudget) => return Err(OutOfBudget),
            }
            if !self.choices.get_mut().try_next() {
                return Ok(());
            }
        }
    }

    /// Lets a node wait for its turn, unless earlier ones can do all that it can.
    fn visit(&mut self, mut node: Node) -> Result<(), OutOfBudget> {
        let Key {
            state,
            spent,
            in_use,
        } = self.key(&node);
        let is_proving = self.is_proving();
        let solver = self.solver.get_mut();
        let assumed = node.assumed.get_mut();
        let values = solver.projected(assumed.values, &in_use)?;
        // A run that is to be played needs all that was assumed on its way.
        if is_proving {
            assumed.values = values;
            assumed.in_use = in_use;
        }
        let visits = self.visits.entry(state).or_default();
        self.budget.spend(visits.len() / 4)?;
        let mut new_values = values;
        for visit in visits.iter() {
            if visit
                .spent
                .iter()
                .zip(&spent)
                .all(|(then, now)| then <= now)
            {
                new_values = solver.without(new_values, visit.values)?;
            }
        }
        if new_values == Solver::EMPTY {
            return Ok(());
        }
        visits.push(Visit { spent, values });
        self.waiting_tasks += node.state.schedule().size();
        if self.waiting_tasks > MOST_WAITING_TASKS {
            return Err(OutOfBudget);
        }
        let cost = node.assumed.get_mut().cost;
        self.add(cost, Waiting::Node(Box::new(node)));
        Ok(())
    }

    fn add(&mut self, cost: u32, waiting: Waiting) {
        self.added += 1;
        self.waiting.insert((cost, self.added), waiting);
    }

    /// One of these, each in a try of its own. With none, no run comes this way.
    pub(super) fn choose<T>(&self, mut options: Vec<T>) -> Result<T, DeadEnd> {
        if options.is_empty() {
            return Err(DeadEnd::Impossible);
        }
        let chosen = self.choices.borrow_mut().choose(options.len());
        Ok(options.swap_remove(chosen))
    }

    pub(super) fn choose_either(&self) -> bool {
        self.choices.borrow_mut().choose(2) == 1
    }
}

impl From<OutOfBudget> for DeadEnd {
    fn from(_: OutOfBudget) -> DeadEnd {
        DeadEnd::OutOfBudget
    }
}

impl From<TooHard> for DeadEnd {
    fn from(_: TooHard) -> DeadEnd {
        DeadEnd::OutOfBudget
    }
}

/// The name of the unknown that stands for an input.
pub fn input_name(input: &str) -> String {
    format!("input {input}")
}

/// The engine must find a value for each input, or it would ask for one. No expression reads these.
fn placeholder_inputs(program: &Program) -> BTreeMap<String, String> {
    let policy = &program.policy;
    let mut inputs = BTreeMap::new();
    for input in &program.mission.inputs {
        let ty = program.type_of_input(input).present(policy);
        inputs.insert(
            input.name.clone(),
            ty.json_text(policy, &ty.emptiest_value(policy)),
        );
    }
    inputs
}
