//! The settings that judge a run's work, as the log remembers them. Logs keep these for good.

use serde::{Deserialize, Serialize};

/// The review gate's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GateSettings {
    pub command: Option<String>,
    pub report: Option<String>,
    pub timeout_ms: Option<u64>,
    pub targets: Vec<String>,
    pub blocks_on_new_failures: bool,
}

/// What the project's files say at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectSettings {
    pub gate: GateSettings,
    pub charter_hash: String,
    pub policy_hash: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotedSettings {
    pub in_files: ProjectSettings,
    /// The gate that the run goes by, if that is not the one in the files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_gate: Option<GateSettings>,
    /// A step has weakened the gate, so `earlier_gate` holds until a person accepts the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_held: bool,
}

impl NotedSettings {
    pub fn new(in_files: ProjectSettings) -> NotedSettings {
        NotedSettings {
            in_files,
            earlier_gate: None,
            is_held: false,
        }
    }

    pub fn gate_in_force(&self) -> &GateSettings {
        self.earlier_gate.as_ref().unwrap_or(&self.in_files.gate)
    }
}
