//! What the engine tells each decision that it asks, and what a mission's expressions see.
//! Each type here mirrors one in `stdlib/*.kitty`, where its meaning is written down.

use jiff::Timestamp;
use kittyc_compiler::Access;
use serde::{Deserialize, Serialize};

use crate::{LaneName, decisions};

decisions! {
    "mode": ModeSignals => Mode,
    "significance": Stakes => Band,
    "audit_answers": AuditBand => Vec<AuditAnswer>,
    "step_needed": StepNeeded => bool,
    "step_entry": StepEntry => Permission,
    "lane_edge": LaneEdge => Permission,
    "step_reopens": StepReopens => bool,
    "handed_in_again": HandedInAgain => bool,
    "document_written": DocumentFacts => bool,
    "changes": Changes => bool,
    "tool_call": ToolCallFacts => Permission,
    "approval": Approval => bool,
    "merge_wanted": MergeWanted => bool,
    "merged_lane": MergedLane => LaneName,
    "gate_change": GateChange => Permission,
    "mission_rules": MissionRules => bool,
}

/// The policy's `Verdict`: the answer of every decision that lets something through or stops it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Allow,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Autonomous,
    HumanInCommand,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModeSignals {
    pub charter: Option<Mode>,
    pub flag: Option<String>,
    pub env: Option<String>,
    pub parent: Option<String>,
    pub surroundings: Option<Surroundings>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Surroundings {
    pub ancestors: Vec<String>,
    pub ci_values: Vec<String>,
    pub has_terminal: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Stakes {
    pub scores: Option<Vec<i64>>,
    pub hard_triggers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Low,
    Medium,
    High,
}

#[derive(Serialize, Deserialize)]
pub struct AuditBand {
    pub band: Band,
}

#[derive(Serialize, Deserialize)]
pub struct AuditAnswer {
    pub word: String,
    pub effect: AuditEffect,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditEffect {
    Approves,
    Rejects,
    Waits,
}

#[derive(Serialize, Deserialize)]
pub struct StepNeeded {
    pub lane: LaneName,
    pub goal: Option<LaneName>,
}

#[derive(Serialize, Deserialize)]
pub struct StepEntry {
    pub lane: LaneName,
}

#[derive(Serialize, Deserialize)]
pub struct LaneEdge {
    pub from: LaneName,
    pub to: LaneName,
}

#[derive(Serialize, Deserialize)]
pub struct StepReopens {
    pub from: LaneName,
    pub to: LaneName,
    pub is_repeat: bool,
}

#[derive(Serialize, Deserialize)]
pub struct HandedInAgain {
    pub put_back_to: LaneName,
    pub lane: LaneName,
}

#[derive(Serialize, Deserialize)]
pub struct DocumentFacts {
    pub title: String,
    pub lines: usize,
    pub placeholder_lines: usize,
    pub is_copy_of_template: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Changes {
    pub step: WorkingStep,
    pub files: Vec<ChangedFile>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkingStep {
    pub id: String,
    pub mission: String,
    pub profile: Option<String>,
    pub work_package: Option<String>,
    pub writes: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub status: FileStatus,
    pub added: u64,
    pub removed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

#[derive(Serialize, Deserialize)]
pub struct ToolCallFacts {
    pub call: PlannedCall,
    pub step: WorkingStep,
}

/// The policy's `ToolCall`.
#[derive(Serialize, Deserialize)]
pub struct PlannedCall {
    pub kind: ToolKind,
    pub tool: String,
    pub paths: Vec<String>,
    pub command: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Write,
    Shell,
    Other,
}

#[derive(Serialize, Deserialize)]
pub struct Approval {
    pub audit: String,
    pub approver: String,
    pub files: Vec<ChangedFile>,
}

#[derive(Serialize, Deserialize)]
pub struct MergeWanted {
    pub lane: LaneName,
}

#[derive(Serialize, Deserialize)]
pub struct MergedLane {
    pub lane: LaneName,
}

#[derive(Serialize, Deserialize)]
pub struct GateChange {
    pub blocking_switched_off: bool,
    pub command_removed: bool,
}

/// An expression's `mission`.
#[derive(Serialize, Deserialize)]
pub struct Mission {
    pub key: String,
    pub slug: String,
    pub dir: String,
    pub inputs: Vec<String>,
    pub change_mode: Option<String>,
}

/// An expression's `work_package`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkPackage {
    pub id: String,
    pub title: String,
    pub file: Option<String>,
    pub lane: LaneName,
    pub dependencies: Vec<String>,
    pub dropped: bool,
    #[serde(flatten)]
    pub checkpoints: Checkpoints,
}

/// What a work package has been through since a step last took it into work.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoints {
    pub passed_gate: bool,
    pub reached_review: bool,
}

impl Checkpoints {
    /// The review gate guards the way into `for_review`, and no other.
    pub fn after_move_by_step(self, to: &str) -> Checkpoints {
        match to {
            "planned" | "claimed" | "in_progress" => Checkpoints::default(),
            _ => Checkpoints {
                passed_gate: self.passed_gate || to == "for_review",
                reached_review: self.reached_review || to == "in_review",
            },
        }
    }

    /// Whoever moves a package by hand answers for the lanes that it passes over.
    pub fn after_move_by_hand(self, to: &str) -> Checkpoints {
        let is_past_hand_in = matches!(to, "in_review" | "approved" | "done");
        Checkpoints {
            passed_gate: self.passed_gate || is_past_hand_in || to == "for_review",
            reached_review: self.reached_review || is_past_hand_in,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct MissionRules {
    pub key: String,
    pub limits: MissionLimits,
    pub max_agent_calls: Option<u64>,
    pub steps: Vec<MissionStep>,
}

#[derive(Serialize, Deserialize)]
pub struct MissionLimits {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    pub agent_calls: Option<u64>,
    pub time: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct MissionStep {
    pub id: String,
    pub path: String,
    pub kind: StepKind,
    pub run: Option<String>,
    pub profile: Option<String>,
    pub model: Option<String>,
    pub once: bool,
    pub access: Option<Access>,
    pub writes: Option<Vec<String>>,
    pub verify: Option<String>,
    pub timeout: Option<String>,
    pub attempts: u32,
    pub approvals: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Command,
    Agent,
    Audit,
    Group,
    Call,
    Stop,
    Retrospective,
}

/// The policy's `Event`: an item of an expression's `events`.
#[derive(Serialize, Deserialize)]
pub struct LoggedRow {
    pub r#type: String,
    pub name: Option<String>,
    pub at: Option<Timestamp>,
    pub step: Option<String>,
    pub work_package: Option<String>,
}

/// An expression's `steps.ID.state`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Pending,
    Running,
    Waiting,
    Done,
    Skipped,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strictness {
    Off,
    Medium,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Note,
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConflictType {
    Ambiguous,
    Deprecated,
    Avoided,
    Unknown,
}
