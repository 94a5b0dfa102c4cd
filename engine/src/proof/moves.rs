//! What can happen next in a run that is being explored. Each move is given to the engine's own `decide`.

use jiff::Timestamp;
use kittyc_compiler::Product;

use super::host::AFTER_WAITS;
use super::node::{COST_OF_FAILURE, Node, TestEntry};
use super::search::{DeadEnd, Order, Search};
use super::steps::top_of;
use super::world::ProofWorld;
use crate::next::{Next, next};
use crate::state::Pick;
use crate::{ProductState, QuestionId, Task, TaskId, Trigger, halt, retry, simulated};

/// So many forks in a row are followed before their results are compared with the states seen so far.
const MOST_CHOICES_IN_A_MOVE: usize = 4;

#[derive(Clone)]
pub enum Move {
    Open,
    /// The engine takes its next step, with this task as the only one that may start.
    Pick(TaskId),
    Tick,
    /// This task's job ends.
    Finish(TaskId),
    Answer(QuestionId),
    Wait(Timestamp),
}

impl Search<'_> {
    pub(super) fn moves(&self, node: &mut Node) -> Vec<Move> {
        if let Some(forced) = self.move_of_the_engine(node) {
            return vec![forced];
        }
        // A test must be able to end any step first, unless the search is cut down to what the goal depends on.
        if self.is_proving() || !self.focus.is_whole() {
            let goes_first = |step: usize| self.focus.steps[step].can_go_first;
            if let Some(first) = self.moves_of(node, goes_first, 1).pop() {
                return vec![first];
            }
        }
        let mut moves = self.moves_of(node, |_| true, usize::MAX);
        moves.extend(self.end_of_wait(node).map(Move::Wait));
        moves
    }

    /// In the declared order, the engine's own steps and the jobs that take no time come before all else.
    fn move_of_the_engine(&self, node: &Node) -> Option<Move> {
        if self.is_proving() {
            return None;
        }
        if !matches!(next(self.program, &node.state, node.now), Next::Wait(_)) {
            return Some(Move::Tick);
        }
        let instant = node.jobs.iter().find(|job| !self.takes_time(node, job))?;
        Some(Move::Finish(instant.task.clone()))
    }

    /// The first `most` moves of the tasks of some steps.
    fn moves_of(
        &self,
        node: &mut Node,
        is_wanted: impl Fn(usize) -> bool,
        most: usize,
    ) -> Vec<Move> {
        let state = &node.state;
        let is_wanted_task = |id: &TaskId| {
            state
                .schedule()
                .task(id.as_str())
                .is_some_and(|task| is_wanted(task.step))
        };
        let jobs = node.jobs.iter().filter(|job| is_wanted_task(&job.task));
        let mut moves = Vec::from_iter(jobs.map(|job| Move::Finish(job.task.clone())));
        let takes_answers = match self.order {
            Order::Any => state.run().ending.is_none(),
            Order::Declared { .. } => state.run().can_use_answers(),
        };
        let questions = state
            .run()
            .questions()
            .filter(|question| takes_answers && is_wanted_task(&question.task));
        moves.extend(questions.map(|question| Move::Answer(question.id.clone())));
        if self.is_proving() && moves.len() < most && self.can_go(node, Pick::First) {
            let ready = node
                .state
                .schedule()
                .ready()
                .filter(|task| is_wanted(task.step));
            for id in Vec::from_iter(ready.map(|task| task.id.clone())) {
                if moves.len() < most && self.can_go(node, Pick::Only(id.clone())) {
                    moves.push(Move::Pick(id));
                }
            }
        }
        moves.truncate(most);
        moves
    }

    fn can_go(&self, node: &mut Node, pick: Pick) -> bool {
        // A budget that runs out here does so again at the next decision.
        let _ = self.budget.spend(1 + node.state.schedule().size() / 32);
        let earlier = node.state.pick.replace(pick);
        let can_go = !matches!(next(self.program, &node.state, node.now), Next::Wait(_));
        node.state.pick = earlier;
        can_go
    }

    /// The time at which the first `backoff` is over, if the run may wait for it now.
    fn end_of_wait(&self, node: &Node) -> Option<Timestamp> {
        if !self.is_proving() {
            return match next(self.program, &node.state, node.now) {
                Next::Wait(time) if node.jobs.is_empty() => time,
                _ => None,
            };
        }
        let mut failed = halt::failed_tasks(self.program, &node.state);
        failed
            .any(|(task, ..)| self.is_waiting(node, task))
            .then_some(Timestamp::MAX)
    }

    pub(super) fn is_waiting(&self, node: &Node, task: &Task) -> bool {
        retry::not_before(self.program, &node.state, task).is_some_and(|time| time > node.now)
    }

    /// Makes a move, and then those that follow from it with nothing to choose.
    pub(super) fn make(&self, node: &mut Node, first: &Move) -> Result<(), DeadEnd> {
        let mut next_move = Some(first.clone());
        while let Some(current) = next_move {
            self.make_one(node, &current)?;
            next_move = match self.move_of_the_engine(node) {
                Some(forced) => {
                    (self.choices.borrow().count() < MOST_CHOICES_IN_A_MOVE).then_some(forced)
                }
                None => self
                    .moves_of(node, |step| !self.focus.steps[step].is_tracked, 1)
                    .pop(),
            };
        }
        if self.is_proving() {
            node.assumed.get_mut().cost += 1;
        }
        if self.goal.is_at_end() && self.has_stopped(node) {
            ProofWorld::new(self, node).check_claim(None)?;
        }
        Ok(())
    }

    fn has_stopped(&self, node: &Node) -> bool {
        halt::has_stopped(self.program, &node.state) && self.move_of_the_engine(node).is_none()
    }

    pub(super) fn may_reach_goal(&self, node: &Node) -> bool {
        let (program, state) = (self.program, &node.state);
        if self.focus.outlasts_failure {
            return !self.has_stopped(node);
        }
        let has_failed =
            state.is_draining() || halt::stopping_failures(program, state).next().is_some();
        let is_over = |step: &usize| {
            let top = &program.mission.steps[top_of(program, *step)].id;
            !self.focus.has_repeats && state.run().is_finished(&top.as_str().into())
        };
        state.run().ending.is_none() && !has_failed && !self.goal.steps.iter().all(is_over)
    }

    fn make_one(&self, node: &mut Node, next_move: &Move) -> Result<(), DeadEnd> {
        match next_move {
            Move::Open => {
                if self.is_proving() {
                    node.now = AFTER_WAITS;
                }
                self.apply_trigger(node, &simulated::opening(), ProductState::Missing)?;
            }
            Move::Pick(task) => {
                node.state.pick = Some(Pick::Only(task.clone()));
                self.tick(node)?;
                node.state.pick = Some(Pick::Nobody);
            }
            Move::Tick => self.tick(node)?,
            Move::Finish(task) => self.finish(node, task)?,
            Move::Answer(question) => self.answer(node, question)?,
            Move::Wait(time) => node.now = *time,
        }
        if self.is_proving() {
            self.settle(node)?;
        }
        Ok(())
    }

    /// Goes on until only the start of a step, a job that takes time or an answer can change anything.
    fn settle(&self, node: &mut Node) -> Result<(), DeadEnd> {
        loop {
            while self.apply_trigger(node, &Trigger::Tick, ProductState::Missing)? {}
            let Some(instant) = node.jobs.iter().find(|job| !self.takes_time(node, job)) else {
                return Ok(());
            };
            self.finish(node, &instant.task.clone())?;
        }
    }

    fn tick(&self, node: &mut Node) -> Result<(), DeadEnd> {
        let mut documents = ProductState::Missing;
        if let Next::Begin(task) = next(self.program, &node.state, node.now) {
            let products = &self.program.options.steps[task.step].produces;
            // A test can give documents, and not work packages.
            let can_be_there = self.is_proving() || !products.contains(&Product::WorkPackages);
            let may_matter = self.focus.steps[task.step].is_tracked
                && !node.state.run().task(&task.id).is_repeat();
            if !products.is_empty() && can_be_there && may_matter && self.choose_either() {
                documents = ProductState::Present;
                let names = products.iter().map(|product| product.name().to_owned());
                self.note(node, COST_OF_FAILURE, || {
                    TestEntry::Written(names.collect())
                });
            }
        }
        self.apply_trigger(node, &Trigger::Tick, documents)
            .map(drop)
    }

    /// Takes note of something that a test would have to say.
    pub(super) fn note(&self, node: &Node, cost: u32, entry: impl FnOnce() -> TestEntry) {
        if !self.is_proving() {
            let mut assumed = node.assumed.borrow_mut();
            assumed.cost += cost;
            assumed.trace.push(entry());
        }
    }
}
