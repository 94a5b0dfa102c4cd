//! The data that the page shows of one step. `page/src/types.ts` declares the same for the front end.

use std::collections::HashMap;

use kittyc_compiler::limits::MIB;
use kittyc_compiler::{Origin, RuleTrace, Verdict};
use kittyc_engine::TaskId;
use kittyc_runtime::service::{Explained, Inspection, StepDiff, TaskOutline};
use serde::Serialize;

use crate::render::{harmless, harmless_patch};
use crate::views::{changes, why};

/// The most that is shown of one step's patches. `kittyc diff` has the rest.
const PATCH_BYTES: usize = MIB;

#[derive(Serialize)]
pub struct StepPage {
    /// Why it is as it is.
    sentence: String,
    pub last_output: Option<String>,
    decisions: Vec<DecisionCard>,
}

#[derive(Serialize)]
struct DecisionCard {
    #[serde(flatten)]
    verdict: Verdict,
    /// Empty if the policy has changed since.
    rules: Vec<RuleCard>,
}

#[derive(Serialize)]
struct RuleCard {
    rule: String,
    fired: bool,
    why: String,
    source: Origin,
    /// The text of the line that has decided it.
    source_line: String,
}

#[derive(Serialize)]
pub struct ChangesPage {
    diffs: Vec<StepDiff>,
    /// Set if there are none.
    why_none: Option<String>,
}

/// It takes the task's own out of `decisions`.
pub fn step(
    inspection: &Inspection,
    id: &TaskId,
    decisions: &mut HashMap<String, Vec<Explained>>,
) -> StepPage {
    let decision_card = |explained: Explained| DecisionCard {
        verdict: explained.verdict,
        rules: explained.trace.into_iter().map(rule_card).collect(),
    };
    StepPage {
        sentence: why::about_task(id, &inspection.status_of(id)),
        last_output: inspection.failure_output(id).map(|text| harmless(&text)),
        decisions: decisions
            .remove(id.as_str())
            .into_iter()
            .flatten()
            .map(decision_card)
            .collect(),
    }
}

fn rule_card(trace: RuleTrace) -> RuleCard {
    let source = &trace.span.source;
    let mut lines = source.text().lines();
    // The span is the rule's name if it has fired, and otherwise the part of it that has failed.
    let line = trace.span.line();
    RuleCard {
        source_line: lines
            .nth(line.saturating_sub(1))
            .unwrap_or_default()
            .trim()
            .to_owned(),
        rule: trace.rule,
        fired: trace.fired,
        why: trace.why,
        source: trace.source,
    }
}

pub fn changes(inspection: &Inspection, task: &TaskOutline) -> ChangesPage {
    let steps = inspection.run().with_descendants(&task.id).len();
    let mut diffs = inspection.diffs(Some(&task.id), PATCH_BYTES / steps);
    for patch in diffs.iter_mut().filter_map(|diff| diff.patch.as_mut()) {
        *patch = harmless_patch(patch);
    }
    ChangesPage {
        why_none: diffs
            .is_empty()
            .then(|| changes::why_not_recorded(inspection, task)),
        diffs,
    }
}
