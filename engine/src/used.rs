//! What a run, a group or a step has used, as the log adds it up.

use jiff::Timestamp;
use kittyc_compiler::Measure;

use crate::event::Usage;

#[derive(Clone, Debug)]
pub struct Used {
    /// In the units of `Measure::Usd`.
    cost: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub agent_calls: u64,
    /// The calls that were handed out, or whose agent has told no cost.
    pub calls_without_cost: u64,
    /// When a step was at work, in milliseconds: spans that do not overlap, the latest last.
    busy: Vec<(i64, i64)>,
    busy_millis: u64,
}

impl Used {
    pub const NOTHING: Used = Used {
        cost: 0,
        input_tokens: 0,
        output_tokens: 0,
        agent_calls: 0,
        calls_without_cost: 0,
        busy: Vec::new(),
        busy_millis: 0,
    };

    pub fn amount(&self, measure: Measure) -> u64 {
        match measure {
            Measure::Usd => self.cost,
            Measure::Tokens => self.input_tokens.saturating_add(self.output_tokens),
            Measure::AgentCalls => self.agent_calls,
            Measure::Time => self.busy_millis,
        }
    }

    /// Adds what one call of an agent has used.
    pub(crate) fn add_call(&mut self, usage: Option<Usage>) {
        let usage = usage.unwrap_or_default();
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        match usage.usd {
            Some(usd) => self.cost = self.cost.saturating_add(Measure::from_dollars(usd)),
            None => self.calls_without_cost += 1,
        }
    }

    /// Steps that work side by side use the time once. Each span ends no earlier than those before it.
    pub(crate) fn add_time(&mut self, from: Timestamp, to: Timestamp) {
        let (mut start, mut end) = (
            from.as_millisecond(),
            to.as_millisecond().max(from.as_millisecond()),
        );
        while let Some((earlier_start, earlier_end)) =
            self.busy.pop_if(|(_, earlier_end)| *earlier_end >= start)
        {
            self.busy_millis -= earlier_end.abs_diff(earlier_start);
            start = start.min(earlier_start);
            end = end.max(earlier_end);
        }
        self.busy_millis += end.abs_diff(start);
        self.busy.push((start, end));
    }

    /// The time used, with a step that has been at work since `from` and still is.
    pub(crate) fn time_with(&self, from: Timestamp, now: Timestamp) -> u64 {
        let start = from.as_millisecond();
        let overlapping = self.busy.iter().rev().take_while(|(_, end)| *end > start);
        let counted: u64 = overlapping
            .map(|(begin, end)| end.abs_diff(start.max(*begin)))
            .sum();
        self.busy_millis - counted
            + now
                .as_millisecond()
                .saturating_sub(start)
                .max(0)
                .unsigned_abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).expect("a time")
    }

    #[test]
    fn steps_side_by_side_use_the_time_once_and_pauses_use_none() {
        let mut used = Used::NOTHING;
        used.add_time(at(2), at(3));
        used.add_time(at(4), at(5));
        used.add_time(at(0), at(10));
        used.add_time(at(100), at(105));

        assert_eq!(used.amount(Measure::Time), 15_000);
        assert_eq!(used.time_with(at(103), at(110)), 20_000);
    }
}
