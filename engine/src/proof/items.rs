//! Chooses how long a `for_each` list is, and what stands for its items.

use kittyc_compiler::{Items, PolicyValue, Solver, ValueType};
use serde_json::Value as Json;

use super::search::DeadEnd;
use super::world::{NoValue, ProofWorld};
use crate::{Result, Task};

/// The lengths that are tried for a list in a run that is to be played, beside those that the mission names.
const SHORT_LENGTHS: [usize; 4] = [1, 0, 2, 3];

/// A longer list makes a counterexample that nobody would read.
pub const LONGEST_NAMED_LENGTH: usize = 25;

/// A length that a list may have.
#[derive(Clone, Copy)]
struct Length {
    /// How many items the run goes through. None if there are too many, which fails the step.
    items: Option<usize>,
    least: usize,
    most: usize,
}

impl ProofWorld<'_, '_> {
    pub(super) fn list(&self, task: &Task, items: &Items) -> Result<Json, NoValue> {
        let program = self.search.program;
        let list_type = items.item_type.list(&program.policy);
        self.may_fault(task, || items.list.may_fail(&program.policy, &list_type))?;
        let mut list = None;
        if self.search.focus.steps[task.step].is_followed || !self.search.is_proving() {
            list = Some(self.computed(task, &items.list, &list_type)?);
        }
        let mut ways = Vec::new();
        for length in self.lengths(task, list.as_ref()) {
            let values = match &list {
                Some(list) => {
                    self.search
                        .solver
                        .borrow_mut()
                        .has_length(list, length.least, length.most)?
                }
                None => Solver::ALL,
            };
            ways.push((length, values));
        }
        let length = self.branch(task, ways)?;
        if !self.search.is_proving() {
            self.node.assumed.borrow_mut().cost += length.least as u32;
        }
        // A test fails on a fault, so it gets a list that is really too long.
        let count = match length.items {
            None if self.search.is_proving() => return Err(NoValue::Fault),
            None => length.least,
            Some(count) => count,
        };
        if let Some(list) = &list {
            self.take_items(task, list, &items.item_type, length)?;
        }
        Ok(vec![self.emptiest(&items.item_type); count].into())
    }

    fn lengths(&self, task: &Task, list: Option<&PolicyValue>) -> Vec<Length> {
        let (program, focus) = (self.search.program, self.search.focus);
        let most = program.options.steps[task.step]
            .flow
            .max_items
            .unwrap_or(usize::MAX - 1);
        let exactly = |length| Length {
            items: Some(length),
            least: length,
            most: length,
        };
        let mut lengths = Vec::new();
        if !self.search.is_proving() {
            let known = list.map(|list| self.search.solver.borrow().known_lengths(list));
            let mut tried = [&SHORT_LENGTHS[..], &known.unwrap_or_default()].concat();
            let numbers = focus
                .expressions
                .iter()
                .flat_map(|(_, expression)| expression.whole_numbers(&program.policy));
            let named = numbers
                .filter_map(|number| usize::try_from(number).ok())
                .filter(|number| *number < LONGEST_NAMED_LENGTH);
            tried.extend(named.flat_map(|number| [number, number + 1]));
            let tried = indexmap::IndexSet::<usize>::from_iter(tried).into_iter();
            lengths.extend(tried.filter(|length| *length <= most).map(exactly));
        } else {
            let enough = focus.steps[task.step].items.min(most);
            lengths.push(Length {
                most,
                ..exactly(enough)
            });
            lengths.extend((0..enough).map(exactly));
        }
        lengths.push(Length {
            items: None,
            least: most + 1,
            most: usize::MAX,
        });
        lengths
    }

    fn take_items(
        &self,
        task: &Task,
        list: &PolicyValue,
        ty: &ValueType,
        length: Length,
    ) -> Result<(), DeadEnd> {
        let count = length.items.unwrap_or(0);
        let mut solver = self.search.solver.borrow_mut();
        let is_longer = solver.has_length(list, count + 1, usize::MAX)?;
        let has_more_items =
            solver.and(self.node.assumed.borrow().values, is_longer)? != Solver::EMPTY;
        let longest_known = solver.known_lengths(list).into_iter().max().unwrap_or(0);
        let all_items = (0..count.max(longest_known)).map(|index| solver.item(list, index, ty));
        let mut items = all_items.collect::<Result<Vec<_>, _>>()?;
        drop(solver);
        // The items of an unknown list are all alike. Of a known one, each that is gone through stands for any.
        if has_more_items && longest_known > count {
            let any_item = |_| {
                self.new_unknown(format!("item among {items:?}"), |solver, name| {
                    solver.one_of(name, &items)
                })
            };
            items = (0..count).map(any_item).collect::<Result<_, _>>()?;
        }
        items.truncate(count);
        let mut assumed = self.node.assumed.borrow_mut();
        let unknowns = assumed.of(&task.id);
        unknowns.items = items;
        unknowns.has_more_items = has_more_items;
        Ok(())
    }
}
