//! `limits`: bounds on what a run, a group or a step may use.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use crate::policy::value::show_millis;
use crate::yaml::Node;

/// Money is counted in billionths of a dollar, so that sums are exact.
const UNITS_PER_DOLLAR: f64 = 1e9;

/// What a limit bounds. Logs store this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Usd,
    Tokens,
    AgentCalls,
    /// In milliseconds.
    Time,
}

impl Measure {
    pub const ALL: [Measure; 4] = [
        Measure::Usd,
        Measure::Tokens,
        Measure::AgentCalls,
        Measure::Time,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Measure::Usd => "usd",
            Measure::Tokens => "tokens",
            Measure::AgentCalls => "agent_calls",
            Measure::Time => "time",
        }
    }

    pub fn from_dollars(dollars: f64) -> u64 {
        (dollars * UNITS_PER_DOLLAR).round() as u64
    }

    pub fn to_dollars(amount: u64) -> f64 {
        amount as f64 / UNITS_PER_DOLLAR
    }

    /// Reads an amount as `limits` spells it.
    pub fn parse(self, text: &str) -> Option<u64> {
        let text = text.trim();
        match self {
            Measure::Usd => {
                let dollars: f64 = text.trim_start_matches('$').parse().ok()?;
                (dollars.is_finite() && dollars >= 0.0).then(|| Measure::from_dollars(dollars))
            }
            Measure::Tokens | Measure::AgentCalls => text.parse().ok(),
            Measure::Time => kittyc_grammar::duration_millis(text).map(i64::unsigned_abs),
        }
    }

    /// Spells an amount as `parse` reads it.
    pub fn show(self, amount: u64) -> String {
        match self {
            Measure::Usd => Measure::to_dollars(amount).to_string(),
            Measure::Tokens | Measure::AgentCalls => amount.to_string(),
            Measure::Time => show_millis(amount.try_into().unwrap_or(i64::MAX)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits(pub BTreeMap<Measure, u64>);

impl Limits {
    /// `limits` has been validated.
    pub(crate) fn read(limits: Option<&Node>) -> Limits {
        let amount = |measure: Measure| {
            let written = limits?.get(measure.name());
            let amount = match measure {
                Measure::Tokens | Measure::AgentCalls => written.integer()?.unsigned_abs(),
                Measure::Usd | Measure::Time => measure.parse(written.text()?)?,
            };
            Some((measure, amount))
        };
        Limits(Measure::ALL.into_iter().filter_map(amount).collect())
    }

    pub fn get(&self, measure: Measure) -> Option<u64> {
        self.0.get(&measure).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Limits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.0
                .iter()
                .map(|(measure, amount)| (measure, measure.show(*amount))),
        )
    }
}
