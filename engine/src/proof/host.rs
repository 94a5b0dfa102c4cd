//! Gives the engine a trigger and applies what it decides, as the host of a real run does.

use jiff::Timestamp;

use super::budget::WorkBudget;
use super::node::{COST_OF_LINE, Node};
use super::search::{DeadEnd, Search};
use super::world::ProofWorld;
use crate::event::Event;
use crate::{Effect, Input, ProductState, TaskId, Trigger, decide, simulated};

/// In a proof, events are dated at the epoch and the time is this, so every `backoff` is over. That loses no run,
/// since any step may be held up anyway.
pub const AFTER_WAITS: Timestamp = Timestamp::constant(100_000_000_000, 0);
/// While work waits to be sent back, other steps may start. So such a failure is dated after `AFTER_WAITS`, and its
/// `backoff` lasts until `Move::Wait`.
const DATE_OF_WAITING_FAILURE: Timestamp = Timestamp::constant(150_000_000_000, 0);

impl Search<'_> {
    /// Says whether the engine had anything to record or do. `documents` are those of a step that begins.
    pub(super) fn apply_trigger(
        &self,
        node: &mut Node,
        trigger: &Trigger,
        documents: ProductState,
    ) -> Result<bool, DeadEnd> {
        self.budget
            .spend(WorkBudget::DECISION + node.state.schedule().size() / 32)?;
        let moment = ProofWorld {
            has_products: matches!(documents, ProductState::Present),
            ..ProofWorld::new(self, node)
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
                Effect::Fail(_) if !self.is_proving() => return Err(DeadEnd::Impossible),
                Effect::Fail(_) => node.state.advance(&Trigger::Drain, &[]),
                Effect::CancelJob(_) | Effect::Ended(_) | Effect::Tell(_) => {}
            }
        }
        Ok(has_moved)
    }

    fn date_of(&self, node: &mut Node, event: &Event) -> Timestamp {
        if !self.is_proving() {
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

    /// Brings what is assumed up to date with an event: the unknowns, the cost, and the tasks that have a history.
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
                self.maybe_treat_items_as_new(node, step_id);
                return Ok(());
            }
            _ => None,
        };
        let Some(id) = ended else { return Ok(()) };
        if assumed.tasks.contains_key(id) {
            assumed.of(id).ending = None;
        }
        if !self.is_proving() {
            assumed.cost += COST_OF_LINE;
        }
        if let Some(task) = node.state.schedule().task(id.as_str())
            && self.focus.has_repeats
            && (self.program.mission.steps[task.step].once
                || (self.focus.reads_attempts && self.focus.steps[task.step].is_read()))
            && !assumed.tasks_with_history.contains(id)
        {
            assumed.tasks_with_history.push(id.clone());
            assumed.tasks_with_history.sort();
        }
        Ok(())
    }

    /// A task is known by its item. So when a list is made again, each of its tasks may be a new one.
    fn maybe_treat_items_as_new(&self, node: &mut Node, list: &TaskId) {
        if !self.is_proving() {
            return;
        }
        for id in node.assumed.get_mut().tasks_with_history.clone() {
            if id != *list && node.state.run().is_within(&id, Some(list)) && self.choose_either() {
                node.state.make_new(&id);
            }
        }
    }
}
