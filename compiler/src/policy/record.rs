//! Decisions as a log keeps them. One expression may call a decision thousands of times, mostly with the
//! same large arguments, so the calls share a record that holds only how each differs from the first.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::eval::{Answers, Evaluator, Tree};
use super::verdict::{Call, Outcome, Verdict};
use crate::Diagnostic;
use crate::limits::MIB;

/// The most that the further calls may add to a record.
const MOST_STORED_BYTES: usize = MIB;
/// The most input that `replay` must read to make all of a record's calls again.
const MOST_REPLAYED_BYTES: usize = 64 * MIB;

/// One or more calls of one decision. Logs store it, so its fields are a format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecisionRecord {
    #[serde(flatten)]
    pub first: Verdict,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    more_calls: Vec<FurtherCall>,
    /// How many calls were past the record's limits, and so cannot be replayed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub omitted_calls: usize,
}

/// A call, by how it differs from the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FurtherCall {
    /// Only the arguments that differ.
    input: Map<String, Json>,
    /// None if it is the same as that of the call before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Answers::is_empty")]
    tree: Answers,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl From<Verdict> for DecisionRecord {
    fn from(first: Verdict) -> DecisionRecord {
        DecisionRecord {
            first,
            more_calls: vec![],
            omitted_calls: 0,
        }
    }
}

impl DecisionRecord {
    /// A record for each decision, in the order of their first calls.
    pub(crate) fn of_calls(
        calls: &[Call],
        tree: &dyn Tree,
    ) -> Result<Vec<DecisionRecord>, Box<Diagnostic>> {
        let mut by_decision: IndexMap<usize, Vec<&Call>> = IndexMap::new();
        for call in calls {
            by_decision.entry(call.decision).or_default().push(call);
        }
        by_decision
            .values()
            .map(|calls| DecisionRecord::of_one_decision(calls[0], &calls[1..], tree))
            .collect()
    }

    fn of_one_decision(
        first: &Call,
        others: &[&Call],
        tree: &dyn Tree,
    ) -> Result<DecisionRecord, Box<Diagnostic>> {
        let mut record = DecisionRecord::from(first.verdict(tree)?);
        if others.is_empty() {
            return Ok(record);
        }
        let most_calls = MOST_REPLAYED_BYTES / record.first.input.to_string().len();
        let mut last_outcome = record.first.outcome.clone();
        let mut stored_bytes = 0;
        for call in others.iter().take(most_calls) {
            let evaluator = Evaluator::new(call.policy, tree);
            let outcome = call
                .evaluate(&evaluator)
                .map_err(|fault| call.failed(fault))?;
            let further = FurtherCall {
                input: differing_arguments(call, first),
                outcome: (outcome != last_outcome).then(|| outcome.clone()),
                tree: evaluator.answers.take(),
            };
            stored_bytes += json!(further).to_string().len();
            if stored_bytes > MOST_STORED_BYTES {
                break;
            }
            record.more_calls.push(further);
            last_outcome = outcome;
        }
        record.omitted_calls = others.len() - record.more_calls.len();
        Ok(record)
    }

    /// Every recorded call in full, in the order in which they were made.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        let mut outcome = &self.first.outcome;
        let further = self.more_calls.iter().map(move |call| {
            outcome = call.outcome.as_ref().unwrap_or(outcome);
            let mut input = self.first.input.clone();
            if let Some(arguments) = input.as_object_mut() {
                arguments.extend(call.input.clone());
            }
            Verdict {
                decision: self.first.decision.clone(),
                outcome: outcome.clone(),
                input,
                tree: call.tree.clone(),
            }
        });
        std::iter::once(self.first.clone()).chain(further)
    }
}

fn differing_arguments(call: &Call, first: &Call) -> Map<String, Json> {
    let mut differing = Map::new();
    for (at, parameter) in call.declared().parameters.iter().enumerate() {
        let argument = &call.arguments[at];
        if *argument != first.arguments[at] {
            let written = call.policy.write(argument, &parameter.ty);
            differing.insert(parameter.name.text().to_owned(), written);
        }
    }
    differing
}
