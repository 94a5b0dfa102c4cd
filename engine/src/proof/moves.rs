//! What can happen next in a run that is being explored. Each move is given to the engine's own `decide`.

use jiff::Timestamp;
use kittyc_compiler::{FailureCause, NoTree, Product};

use super::budget::Budget;
use super::goal::top_of;
use super::node::{Fact, Node};
use super::oracle::{Moment, answer_name};
use super::search::{DeadEnd, Order, Search};
use crate::event::Event;
use crate::facts::{LaneEdge, Permission};
use crate::next::{Next, next};
use crate::policy::Recorder;
use crate::state::Pick;
use crate::{
    AnswerEffect, Effect, Input, Job, LaneMove, Outcome, QuestionId, Role, Task, TaskId, Trigger,
    Work, decide, halt, retry, simulated,
};

/// What a thing adds to the length of a run. Of two runs with as many lines, the one with less gone wrong is shorter.
const COST_OF_LINE: u32 = 10;
const COST_OF_FAILURE: u32 = 1;

/// So many forks in a row are followed before their results are compared with the states seen so far.
const MOST_CHOICES_IN_A_MOVE: usize = 4;

/// In any order, a wait only holds a step up, so the clock stands where all are over. A wait before a `rework` also lets
/// other steps start, so its failure is dated later, and `Move::Wait` ends it.
const AFTER_WAITS: Timestamp = Timestamp::constant(100_000_000_000, 0);
const DATE_OF_WAITING_FAILURE: Timestamp = Timestamp::constant(150_000_000_000, 0);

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
        if self.order == Order::Any || !self.focus.is_whole() {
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
        if self.order == Order::Any {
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
        if self.order == Order::Any && moves.len() < most && self.can_go(node, Pick::First) {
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
        if self.order != Order::Any {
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
        if self.order == Order::Any {
            node.assumed.get_mut().cost += 1;
        }
        if self.goal.is_at_end() && self.has_stopped(node) {
            Moment::new(self, node).check_claim(None)?;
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
                if self.order == Order::Any {
                    node.now = AFTER_WAITS;
                }
                self.give(node, &simulated::opening(), false)?;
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
        while self.order == Order::Any {
            while self.give(node, &Trigger::Tick, false)? {}
            let Some(instant) = node.jobs.iter().find(|job| !self.takes_time(node, job)) else {
                break;
            };
            self.finish(node, &instant.task.clone())?;
        }
        Ok(())
    }

    fn tick(&self, node: &mut Node) -> Result<(), DeadEnd> {
        let mut has_products = false;
        if let Next::Begin(task) = next(self.program, &node.state, node.now) {
            let products = &self.program.options.steps[task.step].produces;
            // A test can give documents, and not work packages.
            let can_be_there =
                self.order == Order::Any || !products.contains(&Product::WorkPackages);
            let may_matter = self.focus.steps[task.step].is_tracked
                && !node.state.run().task(&task.id).is_repeat();
            has_products =
                !products.is_empty() && can_be_there && may_matter && self.choose_either();
            if has_products {
                let names = products.iter().map(|product| product.name().to_owned());
                self.note(node, COST_OF_FAILURE, || Fact::Written(names.collect()));
            }
        }
        self.give(node, &Trigger::Tick, has_products).map(drop)
    }

    /// Whether other things can happen while a job is at work. That shows only if it can fail.
    fn takes_time(&self, node: &Node, job: &Job) -> bool {
        let may_fail_late =
            |task: &Task| self.focus.outlasts(task.step) && !self.causes_of(task, job).is_empty();
        match *job.work {
            Work::Execute(_) => true,
            Work::HoldRetrospective(_) => false,
            _ => {
                self.order == Order::Any
                    && node
                        .state
                        .schedule()
                        .task(job.task.as_str())
                        .is_some_and(may_fail_late)
            }
        }
    }

    /// The ways in which a job can fail that the goal can tell apart.
    fn causes_of(&self, task: &Task, job: &Job) -> Vec<FailureCause> {
        let step = &self.program.mission.steps[task.step];
        let focus = &self.focus.steps[task.step];
        let is_work = task.role == Role::Work;
        let shows_retry = step.rework.is_some()
            || step.for_each.is_some()
            || focus.is_read()
            || !is_work
            || self.goal.steps.contains(&task.step);
        if !focus.is_tracked
            || !(self.focus.outlasts(task.step) || (step.attempts > 1 && shows_retry))
        {
            return vec![];
        }
        let is_distinct = |cause: &&FailureCause| match cause {
            FailureCause::Work | FailureCause::Merge => true,
            FailureCause::Timeout => step.once,
            FailureCause::Agent => step.rework.is_some() && task.is_done_by_agent(self.program),
            FailureCause::Start => {
                !is_work || focus.is_read() || matches!(*job.work, Work::Move { .. })
            }
            FailureCause::Verify | FailureCause::Gate => !is_work,
        };
        simulated::causes_of(&job.work)
            .iter()
            .filter(is_distinct)
            .copied()
            .collect()
    }

    fn finish(&self, node: &mut Node, id: &TaskId) -> Result<(), DeadEnd> {
        let at = node
            .jobs
            .iter()
            .position(|job| job.task == *id)
            .ok_or(DeadEnd::Impossible)?;
        let job = node.jobs.remove(at);
        let mut outcome = simulated::success(self.program, &job);
        if let Some(task) = node.state.schedule().task(id.as_str()) {
            let pattern = || simulated::pattern_of(self.program, &node.state, task);
            let attempt = simulated::attempt_of(&node.state, &job);
            let causes = self.causes_of(task, &job).into_iter().map(Some);
            if let Some(cause) = self.choose([None].into_iter().chain(causes).collect())? {
                outcome = simulated::failing(&job.work, cause);
                let cost = COST_OF_FAILURE + u32::from(cause != FailureCause::Work);
                self.note(node, cost, || Fact::Failed {
                    task: pattern(),
                    attempt,
                    cause,
                });
            } else if let Work::Execute(_) = *job.work {
                self.note(node, 0, || {
                    Fact::Succeeded(pattern(), answer_name(id, attempt))
                });
            } else if let Work::Move { moves, .. } = &*job.work {
                outcome = self.move_package(node, task, &job, moves);
            }
        }
        let finished = Trigger::Finished {
            task: job.task,
            outcome: Ok(outcome),
            decisions: Recorder::default(),
        };
        self.give(node, &finished, false).map(drop)
    }

    /// A move with no edge is refused, unless the project has rules of its own that might allow it.
    fn move_package(&self, node: &Node, task: &Task, job: &Job, moves: &[LaneMove]) -> Outcome {
        let policy = &self.program.policy;
        let mut assumed = node.assumed.borrow_mut();
        let mut packages = assumed.packages.iter_mut().flatten();
        let Some(package) = packages.find(|package| {
            Some(package.facts.id.as_str()) == task.package.as_ref().map(|id| id.as_str())
        }) else {
            return Outcome::Done;
        };
        for lane_move in moves {
            // The first move of a package goes through `planned`.
            let from = match package.facts.lane.as_str() {
                "genesis" => "planned".into(),
                _ => package.facts.lane.clone(),
            };
            let edge = LaneEdge {
                from,
                to: lane_move.to.clone(),
            };
            let is_blocked = || {
                let decided = Recorder::default().ask(policy, &NoTree, &edge);
                decided.is_ok_and(|decided| decided.value == Permission::Block)
            };
            if edge.from != edge.to
                && !lane_move.is_forced
                && !policy.has_own_rules("lane_move")
                && is_blocked()
            {
                return simulated::failing(&job.work, FailureCause::Gate);
            }
            if package.facts.lane != edge.to {
                package.move_to(&edge.to);
            }
        }
        Outcome::Done
    }

    fn answer(&self, node: &mut Node, id: &QuestionId) -> Result<(), DeadEnd> {
        let question = node.state.run().question(id).ok_or(DeadEnd::Impossible)?;
        let audit = node
            .state
            .schedule()
            .task(question.task.as_str())
            .ok_or(DeadEnd::Impossible)?;
        let first_word = |is_wanted: fn(AnswerEffect) -> bool| {
            let mut words = question.options().into_iter();
            words.find(|word| question.effect_of(word).is_some_and(is_wanted))
        };
        let mut words = Vec::from_iter(first_word(|effect| effect == AnswerEffect::Approves));
        if self.focus.steps[audit.step].is_tracked || words.is_empty() {
            words.extend(first_word(AnswerEffect::is_rejection));
        }
        let word = self.choose(words)?.to_owned();
        let cost = u32::from(question.effect_of(&word) != Some(AnswerEffect::Approves));
        self.note(node, cost, || {
            Fact::Answered(
                simulated::pattern_of(self.program, &node.state, audit),
                word.clone(),
            )
        });
        let trigger = simulated::answering(question, word);
        self.give(node, &trigger, false).map(drop)
    }

    /// Takes note of something that a test would have to say.
    pub(super) fn note(&self, node: &Node, cost: u32, fact: impl FnOnce() -> Fact) {
        if self.order != Order::Any {
            let mut assumed = node.assumed.borrow_mut();
            assumed.cost += cost;
            assumed.trace.push(fact());
        }
    }

    /// Does what a host does with a trigger, and says whether the engine had anything to record or do.
    fn give(
        &self,
        node: &mut Node,
        trigger: &Trigger,
        has_products: bool,
    ) -> Result<bool, DeadEnd> {
        self.budget
            .spend(Budget::DECISION + node.state.schedule().size() / 32)?;
        let moment = Moment {
            has_products,
            ..Moment::new(self, node)
        };
        let input = Input {
            trigger,
            world: &moment,
            now: node.now,
        };
        let transition = decide(self.program, &node.state, input);
        if let Some(dead_end) = self.dead_end.take() {
            return Err(dead_end);
        }
        let has_moved = !transition.is_empty();
        for (actor, event) in transition.events {
            self.budget.spend(1)?;
            node.events += 1;
            let at = self.date_of(node, &event);
            let recorded = simulated::recorded(node.events, at, actor, event);
            node.state.apply(self.program, &recorded);
            self.on_event(node, &recorded.event)?;
        }
        node.state.advance(trigger, &transition.effects);
        for effect in transition.effects {
            match effect {
                Effect::Start(job) => node.jobs.push(job),
                // A test that meets an error is over.
                Effect::Fail(_) if self.order != Order::Any => return Err(DeadEnd::Impossible),
                Effect::Fail(_) => node.state.advance(&Trigger::Drain, &[]),
                Effect::CancelJob(_) | Effect::Ended(_) | Effect::Tell(_) => {}
            }
        }
        Ok(has_moved)
    }

    fn date_of(&self, node: &mut Node, event: &Event) -> Timestamp {
        if self.order != Order::Any {
            return node.now;
        }
        if let Event::NextStepAutoCompleted(ended) = event
            && ended.has_failed()
            && let Some(task) = node.state.schedule().task(ended.step_id.as_str())
            && self.program.mission.steps[task.step].rework.is_some()
            && self.program.options.steps[task.step]
                .flow
                .backoff_ms
                .is_some()
        {
            node.now = AFTER_WAITS;
            return DATE_OF_WAITING_FAILURE;
        }
        Timestamp::UNIX_EPOCH
    }

    /// Forgets the unknowns that an event has outdated.
    fn on_event(&self, node: &mut Node, event: &Event) -> Result<(), DeadEnd> {
        let assumed = node.assumed.get_mut();
        let ended = match event {
            Event::NextStepIssued(issued) => {
                assumed.tasks.remove(&issued.step_id);
                None
            }
            Event::NextStepAutoCompleted(ended) => Some(&ended.step_id),
            Event::StepSkipped { step_id, .. } => Some(step_id),
            Event::MissionStopped(stopped) => Some(&stopped.step_id),
            Event::DecisionInputRequested(question) => Some(&question.task),
            Event::ItemsListed { step_id, items } => {
                self.budget.spend(items.len())?;
                self.forget_some_acts(node, step_id);
                return Ok(());
            }
            _ => None,
        };
        let Some(id) = ended else { return Ok(()) };
        if assumed.tasks.contains_key(id) {
            assumed.of(id).ending = None;
        }
        if self.order != Order::Any {
            assumed.cost += COST_OF_LINE;
        }
        if let Some(task) = node.state.schedule().task(id.as_str())
            && self.focus.has_repeats
            && (self.program.mission.steps[task.step].once
                || (self.focus.reads_attempts && self.focus.steps[task.step].is_read()))
            && !assumed.remembering.contains(id)
        {
            assumed.remembering.push(id.clone());
            assumed.remembering.sort();
        }
        Ok(())
    }

    /// A task is known by its item. So when a list is made again, each of its tasks may be a new one.
    fn forget_some_acts(&self, node: &mut Node, list: &TaskId) {
        if self.order != Order::Any {
            return;
        }
        for id in node.assumed.get_mut().remembering.clone() {
            if id != *list && node.state.run().is_within(&id, Some(list)) && self.choose_either() {
                node.state.make_new(&id);
            }
        }
    }
}
