//! What the review gate stores and others read back.

use kittyc_compiler::listed;
use serde::{Deserialize, Serialize};

/// Spec Kitty's name, among the failing tests, for a command that fails and does not say why.
pub const WHOLE_COMMAND: &str = "<declared-command>";

/// What a gate found, as a lane row of kittyc's or Spec Kitty's keeps it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GateFindings {
    pub outcome: String,
    pub reason: Option<String>,
    pub new_failure_nodeids: Vec<String>,
    pub pre_existing_failure_count: usize,
    pub vanished_tests: Vec<String>,
    pub output_dir: Option<String>,
}

impl GateFindings {
    pub fn in_metadata(policy_metadata: &str) -> Option<GateFindings> {
        #[derive(Deserialize)]
        struct Metadata {
            pre_review_gate: GateFindings,
        }
        let metadata: Metadata = serde_json::from_str(policy_metadata).ok()?;
        Some(metadata.pre_review_gate)
    }

    pub fn is_regression(&self) -> bool {
        self.outcome == "new_failures"
    }

    /// The gate could not tell whether the work has broken anything.
    pub fn is_inconclusive(&self) -> bool {
        ["no_coverage", "unverified_baseline"].contains(&self.outcome.as_str())
    }

    pub fn summary(&self) -> String {
        let tests: Vec<&String> = self
            .new_failure_nodeids
            .iter()
            .filter(|name| *name != WHOLE_COMMAND)
            .collect();
        let mut summary = match &self.reason {
            Some(reason) if tests.is_empty() => reason.clone(),
            Some(reason) => format!("{reason}: {}", listed(tests, "and")),
            None if self.is_regression() => format!(
                "these tests fail: {}",
                listed(&self.new_failure_nodeids, "and")
            ),
            None if self.pre_existing_failure_count == 0 => "the tests pass".to_owned(),
            None => format!(
                "no new failures ({} failed before work started)",
                self.pre_existing_failure_count
            ),
        };
        if !self.vanished_tests.is_empty() {
            summary += &format!(
                "; these tests no longer run: {}",
                listed(&self.vanished_tests, "and")
            );
        }
        summary
    }
}

/// A scope whose tests ran out of time, as the mission's notes and its retrospective have it.
#[derive(Clone, Serialize, Deserialize)]
pub struct GateTimeout {
    pub scope_identity: String,
    pub test_targets: Vec<String>,
    pub effective_budget_seconds: f64,
    #[serde(default)]
    pub count: usize,
    #[serde(default)]
    pub disposition: String,
    /// A refused move leaves no event, but the failure of a step that made it does.
    #[serde(default)]
    pub event_ids: Vec<String>,
}
