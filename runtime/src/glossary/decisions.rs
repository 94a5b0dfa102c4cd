//! The facts of the decisions in `stdlib/glossary.kitty`.

use kittyc_engine::decisions;
use kittyc_engine::facts::{ConflictType, Permission, Severity, Strictness};
use serde::{Deserialize, Serialize};

decisions! {
    "glossary_strictness": StrictnessSettings => Strictness,
    "glossary_severity": TermSeverity => Severity,
    "glossary_gate": GlossaryGate => Permission,
}

#[derive(Serialize, Deserialize)]
pub struct StrictnessSettings {
    pub flag: Option<Strictness>,
    pub step: Option<Strictness>,
    pub mission: Option<Strictness>,
    pub config: Option<Strictness>,
}

#[derive(Serialize, Deserialize)]
pub struct TermSeverity {
    pub conflict: ConflictType,
    pub critical: bool,
    pub watched: bool,
}

#[derive(Serialize, Deserialize)]
pub struct GlossaryGate {
    pub strictness: Strictness,
    pub conflicts: Vec<RatedTerm>,
}

/// The policy's `TermConflict`.
#[derive(Serialize, Deserialize)]
pub struct RatedTerm {
    pub term: String,
    pub severity: Severity,
}
