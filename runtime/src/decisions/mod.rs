//! The facts that the runtime hands to each decision of the standard library, and the answer that it expects.

use kittyc_compiler::{Code, Diagnostic, Outcome, Policy, Tree, Verdict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Lane, Result};

pub trait Facts: Serialize {
    const DECISION: &str;
    type Answer: DeserializeOwned;
}

pub struct Decided<T> {
    /// For `require` and `conflicts`, whether no rule is broken.
    pub value: T,
    pub verdict: Verdict,
}

impl<T> Decided<T> {
    pub fn rule(&self) -> &str {
        if let Outcome::Chosen(choice) = &self.verdict.outcome {
            &choice.rule
        } else {
            ""
        }
    }

    /// The rule's own words, or else its name.
    pub fn because(&self) -> String {
        let because = if let Outcome::Chosen(choice) = &self.verdict.outcome {
            choice.because.clone()
        } else {
            None
        };
        because.unwrap_or_else(|| format!("the rule `{}` says so", self.rule()))
    }

    pub fn cite(&self, refusal: Diagnostic) -> Diagnostic {
        let Outcome::Chosen(choice) = &self.verdict.outcome else {
            return refusal;
        };
        let (decision, source) = (&self.verdict.decision, &choice.source);
        let note = format!(
            "decided by the rule `{}` of `{decision}`, at {}:{}",
            choice.rule, source.file, source.line
        );
        refusal
            .note(note)
            .detail("decision", decision)
            .detail("rule", &choice.rule)
    }
}

pub fn decide<F: Facts>(policy: &Policy, tree: &dyn Tree, facts: &F) -> Result<Decided<F::Answer>> {
    let verdict = policy
        .call_library(F::DECISION, &json!(facts))?
        .verdict(tree)?;
    let value = match &verdict.outcome {
        Outcome::Chosen(choice) => choice.value.clone(),
        Outcome::Checked { violations } => Value::Bool(violations.is_empty()),
    };
    let unexpected = |error| {
        Diagnostic::new(
            Code::PolicyEvaluationFailed,
            format!(
                "`{}` gave an answer that kittyc cannot use: {error}",
                F::DECISION
            ),
        )
    };
    Ok(Decided {
        value: serde_json::from_value(value).map_err(unexpected)?,
        verdict,
    })
}

/// Facts that can give an example of themselves with nothing left out, for the test that guards against drift.
#[cfg(test)]
trait Example {
    fn example() -> Self;
}

macro_rules! records {
    ($($name:ident { $($field:ident: $ty:ty),* $(,)? })*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $name { $(pub $field: $ty),* }

        #[cfg(test)]
        impl Example for $name {
            fn example() -> Self { $name { $($field: Example::example()),* } }
        }
    )*};
}

macro_rules! words {
    ($($name:ident { $first:ident $(, $variant:ident)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $first, $($variant),* }

        #[cfg(test)]
        impl Example for $name {
            fn example() -> Self { $name::$first }
        }
    )*

        #[cfg(test)]
        fn all_words() -> Vec<(&'static str, Value)> {
            vec![$((stringify!($name), json!([$name::$first, $($name::$variant),*]))),*]
        }
    };
}

macro_rules! decisions {
    ($($decision:literal: $name:ident $fields:tt -> $answer:ty;)*) => {
        records! { $($name $fields)* }
        $(impl Facts for $name {
            const DECISION: &str = $decision;
            type Answer = $answer;
        })*

        #[cfg(test)]
        fn all_examples(policy: &Policy) -> Vec<(Value, Verdict)> {
            vec![$((json!($name::example()), decide(policy, &kittyc_compiler::NoTree, &$name::example()).unwrap().verdict)),*]
        }
    };
}

words! {
    Passage { Allow, Block }
    Mode { Autonomous, HumanInCommand }
    Band { Low, Medium, High }
    AuditEffect { Approves, Rejects, Waits }
    ReviewVerdict { Approved, ChangesRequested }
    Budget { Bounded, Oversized, Unknown }
    GateOutcome { NoCoverage, ScopeOversized, TimedOut, Cancelled, UnverifiedBaseline, NewFailures, NoNewFailures }
    Strictness { Off, Medium, Max }
    Severity { Note, Low, Medium, High }
    ConflictType { Ambiguous, Deprecated, Avoided, Unknown }
    StepState { Pending, Running, Waiting, Done, Skipped, Failed }
}

records! {
    AuditAnswer { word: String, effect: AuditEffect }
    WorkPackage { id: String, title: String, file: Option<String>, lane: Lane, dependencies: Vec<String>, dropped: bool }
    TermConflict { term: String, severity: Severity }
    RetrospectiveEvent { event_id: String, at: Time, name: String, actor_kind: Option<String> }
    Bounds { runs: i64, thrash_repeats: i64, evidence_characters: i64, findings: i64, finder_time: Millis }
    SignalFact { id: String, count: i64, evidence: Vec<String> }
    Review { reviewer: String, reference: String, verdict: ReviewVerdict }
    Mission { key: String, slug: String, dir: String, inputs: Vec<String>, change_mode: Option<String> }
    Event { r#type: String, name: Option<String>, at: Option<Time>, step: Option<String>, work_package: Option<String> }
}

decisions! {
    "mode": ModeSignals { charter: Option<Mode>, flag: Option<String>, env: Option<String>, parent: Option<String> } -> Mode;
    "significance": Stakes { scores: Option<Vec<i64>>, hard_triggers: Vec<String> } -> Band;
    "audit_answers": AuditBand { band: Band } -> Vec<AuditAnswer>;
    "lane_edge": LaneEdge { from: Lane, to: Lane } -> Passage;
    "lane_move": LaneMove {
        from: Lane, to: Lane, force: bool, reason: Option<String>, review: Option<Review>,
        dependencies: Vec<WorkPackage>, open_subtasks: Vec<String>,
    } -> Passage;
    "step_entry": StepEntry { lane: Lane } -> Passage;
    "step_needed": StepNeeded { lane: Lane, goal: Option<Lane> } -> bool;
    "glossary_strictness": StrictnessSettings {
        flag: Option<Strictness>, step: Option<Strictness>, mission: Option<Strictness>, config: Option<Strictness>,
    } -> Strictness;
    "glossary_severity": TermSeverity { conflict: ConflictType, critical: bool, watched: bool } -> Severity;
    "glossary_gate": GlossaryGate { strictness: Strictness, conflicts: Vec<TermConflict> } -> Passage;
    "completion": Completion { mode: Mode, skip_clause: Option<String>, events: Vec<RetrospectiveEvent> } -> Passage;
    "retrospective_bounds": AskBounds {} -> Bounds;
    "anchors": Anchors { finding: Finding, signals: Vec<SignalFact> } -> bool;
    "proposal_conflicts": ProposalBatch { proposals: Vec<IdentifiedChange> } -> bool;
    "calibration": Calibration { resolved: Vec<String>, required: Vec<String>, irrelevant: Vec<String> } -> bool;
    "budget": Scope { targets: Vec<String> } -> Budget;
    "gate_command": GateCommand { configured: Option<String>, targets: Vec<String> } -> String;
    "gate_timeout": GateTimeout { configured: Option<Millis> } -> Millis;
    "gate_skip": GateSkip { flag: bool, sync_disable: Option<String>, minimal_import: Option<String>, gate_disable: Option<String> } -> bool;
    "gate_outcome": TestRun { unexplained: bool, ran_nothing: bool, has_baseline: bool, new_failure_count: i64 } -> GateOutcome;
    "gate_verdict": GateResult { outcome: GateOutcome, blocking: bool, force: bool } -> Passage;
    "baseline_verdict": BaselineRun { could_not_start: bool, blocking: bool } -> Passage;
    "unverified_verdict": UnverifiedRun { blocking: bool } -> Passage;
    "fewer_tests_outcome": FewerTests {} -> GateOutcome;
    "verdict_given": LastMessage { message: String } -> bool;
    "document_written": DocumentFacts { title: String, lines: i64, placeholder_lines: i64, is_copy_of_template: bool } -> bool;
}

/// A policy's `Duration`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Millis(pub u64);

impl From<Millis> for String {
    fn from(millis: Millis) -> String {
        kittyc_compiler::show_millis(millis.0.try_into().unwrap_or(i64::MAX))
    }
}

impl TryFrom<String> for Millis {
    type Error = String;

    fn try_from(text: String) -> Result<Millis, String> {
        kittyc_compiler::duration_millis(&text)
            .map(|millis| Millis(millis.unsigned_abs()))
            .ok_or(text)
    }
}

/// As the finder wrote it: whether it is a finding at all is for the policy's type to say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding(pub Value);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IdentifiedChange {
    pub id: String,
    #[serde(flatten)]
    pub change: crate::retrospective::Change,
}

/// A policy's `Time`.
pub type Time = jiff::Timestamp;

/// The word that a policy has for a value.
pub fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

pub fn from_word<T: DeserializeOwned>(word: &str) -> Option<T> {
    serde_json::from_value(word.into()).ok()
}

#[cfg(test)]
mod tests;
