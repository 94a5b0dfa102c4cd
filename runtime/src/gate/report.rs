//! What the gate found, and what it tells a person to do about it.

use kittyc_compiler::{Code, Diagnostic};
use kittyc_engine::event::FailureSource;
use kittyc_engine::policy::{Citation, word};
use serde::Serialize;
use serde_json::json;

use super::decisions::{Budget, GateOutcome};
use crate::Error;
use crate::store::{GateFindings, WHOLE_COMMAND};

/// Spec Kitty's `pre_review_gate`.
#[derive(Debug, Serialize)]
pub struct GateReport {
    pub(crate) outcome: GateOutcome,
    pub(crate) reason: Option<String>,
    pub(crate) run_state: RunState,
    pub(crate) test_targets: Vec<String>,
    pub(crate) normalized_targets: Vec<String>,
    /// The rule of `gate_scope` that gave the targets, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scope_rule: Option<String>,
    pub(crate) new_failure_count: usize,
    pub(crate) new_failure_nodeids: Vec<String>,
    pub(crate) pre_existing_failure_count: usize,
    pub(crate) vanished_test_count: usize,
    /// The first hundred.
    pub(crate) vanished_tests: Vec<String>,
    /// Where the command's output is, from the project's root.
    pub(crate) output_dir: Option<String>,
    /// The new failures with their messages. What tests print stays out of the log.
    #[serde(skip)]
    pub(crate) details: String,
    /// These three describe Spec Kitty's own CI layout, which kittyc does not read.
    affected_shard_count: usize,
    matched_shard_groups: [(); 0],
    matched_composite_dirs: [(); 0],
    pub(crate) block_enabled: bool,
    pub(crate) blocked: bool,
    pub(crate) force_bypassed: bool,
    #[serde(flatten)]
    pub(crate) assessment: Option<Assessment>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) recovery_choices: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) transition_applied: Option<bool>,
    #[serde(skip)]
    pub(crate) is_refused: bool,
    #[serde(skip)]
    pub(crate) refused_by: Option<Box<Citation>>,
    #[serde(skip)]
    pub(crate) is_skipped: bool,
    /// It refuses for a reason that another attempt at the work would not change.
    #[serde(skip)]
    pub(crate) needs_person: bool,
}

/// How far the test command got.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// Also when the gate was skipped, or had nothing to run.
    Completed,
    NotStarted,
    TimedOut,
    Cancelled,
    LaunchFailed,
    IncompleteOutput,
}

impl RunState {
    pub fn has_result(self) -> bool {
        matches!(
            self,
            RunState::Completed | RunState::LaunchFailed | RunState::IncompleteOutput
        )
    }
}

#[derive(Debug, Serialize)]
pub struct Assessment {
    pub budget_classification: Budget,
    pub scope_identity: String,
    pub effective_budget_seconds: f64,
    pub matched_budget_rule: Option<String>,
    pub classification_candidate: bool,
    pub observed_elapsed_seconds: Option<f64>,
    pub classification_guidance: Option<String>,
}

/// In a gate's folder, the text of `GateReport::details`.
pub const DETAILS_FILE: &str = "failures.txt";

pub const RECOVERY: [&str; 2] = [
    "narrow the scope: name smaller targets, as arguments or in the work package's `pre_review_test_scope`",
    "skip the gate on purpose with `--skip-pre-review-gate`, which is recorded",
];

impl GateReport {
    pub(crate) fn new(test_targets: Vec<String>, block_enabled: bool) -> GateReport {
        GateReport {
            outcome: GateOutcome::NoCoverage,
            reason: None,
            run_state: RunState::Completed,
            normalized_targets: super::scope::normalize(&test_targets),
            test_targets,
            scope_rule: None,
            new_failure_count: 0,
            new_failure_nodeids: vec![],
            pre_existing_failure_count: 0,
            vanished_test_count: 0,
            vanished_tests: vec![],
            output_dir: None,
            details: String::new(),
            affected_shard_count: 0,
            matched_shard_groups: [],
            matched_composite_dirs: [],
            block_enabled,
            blocked: false,
            force_bypassed: false,
            assessment: None,
            recovery_choices: vec![],
            transition_applied: None,
            is_refused: false,
            refused_by: None,
            is_skipped: false,
            needs_person: false,
        }
    }

    /// Whether the command failed in a way that no failing test accounts for.
    pub(crate) fn is_unexplained(&self) -> bool {
        self.new_failure_nodeids
            .iter()
            .any(|name| name == WHOLE_COMMAND)
    }

    /// One line for a person.
    pub fn summary(&self) -> String {
        let findings = GateFindings {
            outcome: word(self.outcome),
            reason: self.reason.clone(),
            new_failure_nodeids: self.new_failure_nodeids.clone(),
            pre_existing_failure_count: self.pre_existing_failure_count,
            vanished_tests: self.vanished_tests.clone(),
            output_dir: self.output_dir.clone(),
        };
        findings.summary()
    }

    pub fn refusal(&self) -> Option<Error> {
        let code = if self.outcome == GateOutcome::Cancelled {
            Code::Interrupted
        } else {
            Code::GateRefused
        };
        let mut refused =
            Diagnostic::new(code, format!("the review gate refuses: {}", self.summary()))
                .detail("outcome", word(self.outcome));
        if let Some(citation) = &self.refused_by {
            refused = citation.add_to(refused);
        }
        if let Some(assessed) = self
            .assessment
            .as_ref()
            .filter(|assessed| assessed.classification_candidate)
        {
            refused = refused.note(format!(
                "scope {}, of unknown budget",
                assessed.scope_identity
            ));
            refused
                .notes
                .extend(assessed.classification_guidance.clone());
        }
        self.is_refused.then(|| match self.outcome {
            GateOutcome::ScopeOversized => refused
                .help(format!("{}\nor {}", RECOVERY[0], RECOVERY[1]))
                .into(),
            GateOutcome::TimedOut => refused
                .help(format!(
                    "try again, raise `review.timeout`, or {}",
                    RECOVERY[0]
                ))
                .into(),
            GateOutcome::Cancelled => refused.into(),
            _ => refused
                .help("make the tests pass, or move it with `--force --reason TEXT`")
                .into(),
        })
    }

    /// The identity of the scope, if its tests ran out of time.
    pub(crate) fn timed_out_scope(&self) -> Option<String> {
        let assessed = self.assessment.as_ref()?;
        (self.run_state == RunState::TimedOut).then(|| assessed.scope_identity.clone())
    }

    /// For the failure of the attempt whose work it has refused.
    pub(crate) fn failure_source(&self) -> Option<FailureSource> {
        if self.outcome != GateOutcome::NewFailures {
            return None;
        }
        let tests = self
            .new_failure_nodeids
            .iter()
            .take(FailureSource::MOST_NAMED);
        Some(FailureSource::FailingTests(tests.cloned().collect()))
    }

    /// Whether it is for want of a baseline that the gate cannot judge.
    pub(crate) fn lacks_baseline(&self) -> bool {
        self.outcome == GateOutcome::UnverifiedBaseline
    }
}

/// One timeout proves nothing, so this is only ever printed.
pub fn proposed_rule(normalized: &[String], seconds: f64) -> String {
    let quoted: Vec<String> = normalized
        .iter()
        .map(|target| json!(target).to_string())
        .collect();
    let digest = super::scope::identity(normalized);
    format!(
        "if this scope is always too slow, propose this rule for `.kittify/policy/`:\n\
         extend budget {{\n  slow_{}: oversized when targets == [{}]\n    because \"it timed out after {seconds:.0} seconds\"\n}}",
        &digest[digest.len() - 8..],
        quoted.join(", "),
    )
}
