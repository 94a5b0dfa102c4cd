//! When two clones both go on with one run: what each side did alone.

use indexmap::IndexMap;

use super::{Divergence, Run};
use crate::event::{Event, Recorded, StepResult};

impl Divergence {
    /// `side` is a side's events from the start of its run. The first `shared` of them are not its alone.
    pub fn of(side: &[&Recorded], shared: usize) -> Divergence {
        let mut divergence = Divergence::default();
        let Some(run) = Run::replay(side.iter().copied(), &[]) else {
            return divergence;
        };
        divergence.last_event.clone_from(&side[side.len() - 1].id);
        let own_events = &side[shared..];
        // Each task that started or ended on this side, with its success there, if it had one.
        let mut worked_on = IndexMap::new();
        for recorded in own_events {
            match &recorded.event {
                Event::NextStepIssued(issued) => {
                    worked_on.insert(&issued.step_id, None);
                }
                Event::NextStepAutoCompleted(completed) => {
                    let has_succeeded = completed.result == StepResult::Success;
                    worked_on.insert(&completed.step_id, has_succeeded.then_some(completed));
                    let has_failed = !has_succeeded && completed.result != StepResult::Interrupted;
                    if has_failed && let Some(item) = run.package_of(&completed.step_id) {
                        divergence
                            .failed_items
                            .push((completed.step_id.clone(), item));
                    }
                }
                _ => {}
            }
        }
        for (id, success) in worked_on {
            if !run.task(id).may_have_acted {
                continue;
            }
            divergence.acted.push(id.clone());
            // Work that was sent back or rerun afterwards does not count as done.
            if run.is_finished(id) {
                divergence.succeeded.extend(success.cloned());
            }
        }
        for rejection in run.rejections {
            if own_events
                .iter()
                .any(|recorded| recorded.id == rejection.event_id)
            {
                divergence.rejections.push(rejection);
            }
        }
        divergence
    }
}
