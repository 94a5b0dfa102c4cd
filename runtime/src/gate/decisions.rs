//! The facts of the decisions in `stdlib/review_gate.kitty`.

use kittyc_engine::decisions;
use kittyc_engine::facts::Permission;
use serde::{Deserialize, Serialize};

use crate::clock::Millis;

decisions! {
    "budget": TestScope => Budget,
    "gate_scope": ChangedPaths => Vec<String>,
    "gate_command": GateCommand => String,
    "gate_timeout": GateTime => Millis,
    "gate_skip": GateSkip => bool,
    "builder_skip": BuilderSkip => Permission,
    "gate_outcome": TestRun => GateOutcome,
    "gate_verdict": GateResult => Permission,
    "baseline_verdict": BaselineRun => Permission,
    "unverified_verdict": UnverifiedRun => Permission,
    "fewer_tests_outcome": FewerTests => GateOutcome,
    "merge_verdict": MergedResult => Permission,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Budget {
    Bounded,
    Oversized,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    NoCoverage,
    ScopeOversized,
    TimedOut,
    Cancelled,
    UnverifiedBaseline,
    NewFailures,
    NoNewFailures,
}

#[derive(Serialize, Deserialize)]
pub struct TestScope {
    pub targets: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ChangedPaths {
    pub files: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct GateCommand {
    pub configured: Option<String>,
    pub targets: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct GateTime {
    pub configured: Option<Millis>,
}

#[derive(Serialize, Deserialize)]
pub struct GateSkip {
    pub flag: bool,
    pub sync_disable: Option<String>,
    pub minimal_import: Option<String>,
    pub gate_disable: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TestRun {
    pub unexplained: bool,
    pub ran_nothing: bool,
    pub has_baseline: bool,
    pub new_failure_count: usize,
    pub alone: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct GateResult {
    pub outcome: GateOutcome,
    pub blocking: bool,
    pub force: bool,
}

#[derive(Serialize, Deserialize)]
pub struct BaselineRun {
    pub could_not_start: bool,
    pub blocking: bool,
}

#[derive(Serialize, Deserialize)]
pub struct UnverifiedRun {
    pub blocking: bool,
}

#[derive(Serialize, Deserialize)]
pub struct FewerTests {}

#[derive(Serialize, Deserialize)]
pub struct MergedResult {
    pub outcome: GateOutcome,
    pub blocking: bool,
    pub unreviewed_failures: usize,
    pub failed_alike_before: bool,
}

#[derive(Serialize, Deserialize)]
pub struct BuilderSkip {}
