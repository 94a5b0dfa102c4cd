//! Works out how few items of a list stand for any number of them.

use kittyc_compiler::{Fact, Reading};

use super::focus::Focus;
use super::goal::Goal;
use super::steps::{catches_failures, has_turns, is_stop, top_of};

impl Focus<'_> {
    /// Items do not see each other. So a run with many needs only one for each part that an item can play: one that
    /// is looked at, a witness for each `any` or `all`, one that fails and one that stops the mission.
    pub(super) fn count_items(&mut self, goal: &Goal) {
        let program = self.program;
        for step in program.mission.order.iter().copied() {
            let pipeline = program.tree.nodes[step].pipeline.as_ref();
            if pipeline.is_none() && program.options.steps[step].flow.items.is_none() {
                continue;
            }
            let members = pipeline.map_or(vec![step], |pipeline| pipeline.steps().collect());
            let any_within = |is_of_kind: &dyn Fn(usize) -> bool| {
                let mut members = members.iter();
                members.any(|member| program.tree.any_within(*member, &is_of_kind))
            };
            let is_whole_list = |reading: &Reading| match reading {
                Reading::Fact(Fact::Output(read)) => members.contains(read),
                _ => pipeline.is_some() && *reading == Reading::Fact(Fact::WorkPackages),
            };
            let quantifiers = self.quantifiers_over(&members, is_whole_list);
            let is_read_from_outside = |inner: usize| {
                let top = Some(top_of(program, step));
                !members.contains(&inner)
                    && self.steps[inner].readers.iter().any(|reader| {
                        *reader != top || program.options.steps[step].parent.is_some()
                    })
            };
            let is_looked_at =
                any_within(&|inner| goal.steps.contains(&inner) || is_read_from_outside(inner));
            let has_catcher = program
                .options
                .with_parents(step)
                .skip(1)
                .any(|around| catches_failures(program, around));
            let sends_back = pipeline.is_none() && program.mission.steps[step].rework.is_some();
            let does_failure_show = self.outlasts_failure || has_catcher || sends_back;
            let can_stop = any_within(&|inner| is_stop(program, inner));
            // A list of audits is `approved` if all of them are.
            let is_approval_read = members
                .iter()
                .any(|member| self.steps[*member].is_approval_read);
            let parts = [is_looked_at, does_failure_show, can_stop, is_approval_read];
            let count = quantifiers.unwrap_or(0) + parts.map(usize::from).iter().sum::<usize>();
            self.steps[step].items = count.max(1);
            self.steps[step].few_items_suffice = quantifiers.is_some();
        }
    }

    /// How many `any` and `all` a run can ask of a list. None if there is no bound, or the list is read in another way.
    fn quantifiers_over(
        &self,
        members: &[usize],
        is_the_list: impl Fn(&Reading) -> bool,
    ) -> Option<usize> {
        let program = self.program;
        let mut count = 0;
        for (reader, expression) in &self.expressions {
            let Some(at) = expression.readings().position(&is_the_list) else {
                continue;
            };
            // A step of the same pipeline sees one package's output, and not the list.
            let is_beside = reader.is_some_and(|reader| {
                program
                    .options
                    .with_parents(reader)
                    .any(|around| members.contains(&around))
            });
            if is_beside
                && expression
                    .readings()
                    .all(|reading| *reading != Reading::Fact(Fact::WorkPackages))
            {
                continue;
            }
            let asked = expression.quantifiers_over(&program.policy, at)?;
            let is_repeated = |reader| {
                self.has_repeats
                    || program
                        .options
                        .with_parents(reader)
                        .any(|around| has_turns(program, around))
            };
            if asked > 0 && reader.is_some_and(is_repeated) {
                return None;
            }
            count += asked;
        }
        Some(count)
    }
}
