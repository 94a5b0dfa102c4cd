//! Fails if the facts in Rust and the standard library's types drift apart.

use std::sync::Arc;

use kittyc_compiler::{Compiler, Environment, NoTree, Policy, listed};
use kittyc_engine::facts::*;
use kittyc_engine::policy::{Facts, Recorder, word};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::gate::decisions::*;
use crate::glossary::decisions::*;
use crate::lanes::decisions::*;
use crate::retrospective::decisions::*;
use crate::{Disk, Lane};

/// The standard library, and for each type named a decision that hands back a list of it.
fn policy_echoing(types: &[&str]) -> Arc<Policy> {
    let root = tempfile::tempdir().unwrap();
    let echo =
        |name: &&str| format!("precedence echo_{name}(it: [{name}]) -> [{name}] {{ same: it }}\n");
    let file = root.path().join(".kittify/policy/echo.kitty");
    crate::write_atomically(&file, types.iter().map(echo).collect::<String>()).unwrap();
    let environment = Environment {
        root: root.path().to_owned(),
        ..Environment::default()
    };
    let checked = Compiler::new(Arc::new(Disk), environment).policy();
    checked
        .value
        .unwrap_or_else(|| panic!("{:#?}", checked.diagnostics))
}

/// The example leaves nothing out. A field that only one side has is then refused, or changes the input.
#[track_caller]
fn assert_takes<F: Facts + DeserializeOwned>(policy: &Policy, example: Value) {
    let facts: F = serde_json::from_value(example).unwrap();
    let decided = Recorder::default().ask(policy, &NoTree, &facts).unwrap();
    assert_eq!(decided.verdict().input, json!(facts), "{}", F::DECISION);
}

#[test]
fn each_decision_takes_exactly_the_facts_that_it_is_given() {
    let policy = &policy_echoing(&[]);
    let edge = json!({"from": "planned", "to": "claimed"});
    let package = json!({"id": "WP01", "title": "T", "file": "f", "lane": "done", "dependencies": ["WP00"], "dropped": true, "passed_gate": true, "reached_review": false});
    let review = json!({"reviewer": "ada", "reference": "r", "verdict": "approved"});
    let event =
        json!({"event_id": "1", "at": "2026-01-01T00:00:00Z", "name": "n", "actor_kind": "human"});
    let finding = json!({"kind": "policy", "signal_id": "s", "title": "t", "doc_path": "d", "rule_text": "r"});
    let proposal = json!({"id": "1", "kind": "add_edge", "edge": {"from_node": "a", "to_node": "b", "kind": "scope"}});

    assert_takes::<ModeSignals>(
        policy,
        json!({"charter": "autonomous", "flag": "f", "env": "e", "parent": "p", "surroundings": {"ancestors": ["a"], "ci_values": ["1"], "has_terminal": true}}),
    );
    let step = json!({"id": "a", "path": "g/a", "kind": "agent", "run": "r", "profile": "p", "model": "m", "once": true, "access": "shell", "writes": ["w"], "verify": "v", "timeout": "5s", "attempts": 1, "approvals": ["b"]});
    assert_takes::<MissionRules>(
        policy,
        json!({"key": "k", "limits": {"usd": 1.5, "tokens": 2, "agent_calls": 3, "time": "4h"}, "max_agent_calls": 5, "steps": [step]}),
    );
    assert_takes::<Stakes>(policy, json!({"scores": [1], "hard_triggers": ["t"]}));
    assert_takes::<AuditBand>(policy, json!({"band": "high"}));
    assert_takes::<StepNeeded>(policy, json!({"lane": "planned", "goal": "done"}));
    assert_takes::<StepEntry>(policy, json!({"lane": "planned"}));
    assert_takes::<LaneEdge>(policy, edge.clone());
    assert_takes::<StepReopens>(
        policy,
        json!({"from": "done", "to": "planned", "is_repeat": true}),
    );
    assert_takes::<HandedInAgain>(
        policy,
        json!({"put_back_to": "planned", "lane": "for_review"}),
    );

    assert_takes::<DocumentFacts>(
        policy,
        json!({"title": "t", "lines": 2, "placeholder_lines": 1, "is_copy_of_template": true}),
    );

    assert_takes::<LaneMove>(
        policy,
        json!({
            "from": "planned", "to": "claimed", "force": true, "reason": "r",
            "review": review, "dependencies": [package], "open_subtasks": ["T001"],
            "package": package, "actor": "a", "built_by": "b",
        }),
    );
    assert_takes::<MoveIsReview>(policy, edge);
    assert_takes::<ReviewOfMove>(policy, json!({"to": "done"}));
    assert_takes::<FirstMove>(policy, json!({"to": "claimed"}));

    assert_takes::<TestScope>(policy, json!({"targets": ["t"]}));
    assert_takes::<ChangedPaths>(policy, json!({"files": ["f"]}));
    assert_takes::<GateCommand>(policy, json!({"configured": "c", "targets": ["t"]}));
    assert_takes::<GateTime>(policy, json!({"configured": "1500ms"}));
    assert_takes::<GateSkip>(
        policy,
        json!({"flag": true, "sync_disable": "1", "minimal_import": "1", "gate_disable": "1"}),
    );
    assert_takes::<TestRun>(
        policy,
        json!({"unexplained": true, "ran_nothing": true, "has_baseline": true, "new_failure_count": 1}),
    );
    assert_takes::<GateResult>(
        policy,
        json!({"outcome": "timed_out", "blocking": true, "force": true}),
    );
    assert_takes::<BaselineRun>(policy, json!({"could_not_start": true, "blocking": true}));
    assert_takes::<UnverifiedRun>(policy, json!({"blocking": true}));
    assert_takes::<MergedResult>(
        policy,
        json!({"outcome": "new_failures", "blocking": true, "unreviewed_failures": 1, "failed_alike_before": false}),
    );
    assert_takes::<GateChange>(
        policy,
        json!({"blocking_switched_off": true, "command_removed": true}),
    );
    assert_takes::<MergeWanted>(policy, json!({"lane": "approved"}));
    assert_takes::<MergedLane>(policy, json!({"lane": "approved"}));
    let step =
        json!({"id": "i", "mission": "m", "profile": "p", "work_package": "WP01", "writes": ["w"]});
    let file = json!({"path": "p", "status": "added", "added": 1, "removed": 2});
    let call = json!({"kind": "shell", "tool": "t", "paths": ["p"], "command": "c"});
    assert_takes::<Changes>(policy, json!({"step": step, "files": [file]}));
    assert_takes::<Approval>(
        policy,
        json!({"audit": "a", "approver": "b", "files": [file]}),
    );
    assert_takes::<ToolCallFacts>(policy, json!({"call": call, "step": step}));
    assert_takes::<BuilderSkip>(policy, json!({}));
    assert_takes::<BuilderMove>(policy, json!({"to": "done", "force": true}));
    assert_takes::<FewerTests>(policy, json!({}));

    assert_takes::<StrictnessSettings>(
        policy,
        json!({"flag": "off", "step": "off", "mission": "off", "config": "off"}),
    );
    assert_takes::<TermSeverity>(
        policy,
        json!({"conflict": "avoided", "critical": true, "watched": true}),
    );
    assert_takes::<GlossaryGate>(
        policy,
        json!({"strictness": "max", "conflicts": [{"term": "t", "severity": "low"}]}),
    );

    assert_takes::<Completion>(
        policy,
        json!({"mode": "autonomous", "skip_clause": "c", "events": [event]}),
    );
    assert_takes::<AskBounds>(policy, json!({}));
    assert_takes::<Anchors>(
        policy,
        json!({"finding": finding, "signals": [{"id": "s", "count": 1, "evidence": ["e"]}]}),
    );
    let seen = json!({
        "id": "s", "family": "crash", "count": 2, "repeats": 1, "subject": "make", "gist": "g", "excerpt": "e",
        "shows_error": true, "proposals": ["pending"],
        "steps": ["a"], "by_agent": true,
    });
    assert_takes::<LessonFacts>(
        policy,
        json!({"signal": seen, "mission_file": "m", "log": "l", "found_so_far": 0}),
    );
    assert_takes::<ProposalBatch>(policy, json!({"proposals": [proposal]}));
    assert_takes::<Calibration>(
        policy,
        json!({"resolved": ["a"], "required": ["b"], "irrelevant": ["c"], "absent": ["b"]}),
    );
}

#[track_caller]
fn assert_has_fields<T: Serialize + DeserializeOwned>(type_name: &str, example: Value) {
    let value: T = serde_json::from_value(example).unwrap();
    let input = json!({"it": [value]});
    let policy = policy_echoing(&[type_name]);
    let echoed = policy
        .call(&format!("echo_{type_name}"), &input)
        .unwrap()
        .verdict(&NoTree)
        .unwrap();
    assert_eq!(echoed.input, input);
}

#[test]
fn what_missions_see_has_exactly_the_declared_fields() {
    assert_has_fields::<Mission>(
        "Mission",
        json!({"key": "k", "slug": "s", "dir": "d", "inputs": ["i"], "change_mode": "c"}),
    );
    assert_has_fields::<LoggedRow>(
        "Event",
        json!({"type": "t", "name": "n", "at": "2026-01-01T00:00:00Z", "step": "s", "work_package": "WP01"}),
    );
}

/// The policy's refusal of a wrong word lists its variants.
#[track_caller]
fn assert_has_variants(type_name: &str, variants: &[impl Serialize]) {
    let policy = policy_echoing(&[type_name]);
    let refusal = policy
        .call(&format!("echo_{type_name}"), &json!({"it": ["?"]}))
        .err()
        .unwrap();
    let expected = listed(variants.iter().map(word), "or");
    assert_eq!(
        refusal.message,
        format!("`it[0]` must be {expected}, not \"?\"")
    );
}

#[test]
fn each_enum_has_exactly_the_declared_variants() {
    use GateOutcome::*;
    assert_has_variants("Verdict", &[Permission::Allow, Permission::Block]);
    assert_has_variants("Mode", &[Mode::Autonomous, Mode::HumanInCommand]);
    assert_has_variants("Band", &[Band::Low, Band::Medium, Band::High]);
    assert_has_variants(
        "AuditEffect",
        &[
            AuditEffect::Approves,
            AuditEffect::Rejects,
            AuditEffect::Waits,
        ],
    );
    assert_has_variants(
        "ReviewVerdict",
        &[ReviewVerdict::Approved, ReviewVerdict::ChangesRequested],
    );
    assert_has_variants(
        "Budget",
        &[Budget::Bounded, Budget::Oversized, Budget::Unknown],
    );
    assert_has_variants(
        "GateOutcome",
        &[
            NoCoverage,
            ScopeOversized,
            TimedOut,
            Cancelled,
            UnverifiedBaseline,
            NewFailures,
            NoNewFailures,
        ],
    );
    assert_has_variants(
        "Strictness",
        &[Strictness::Off, Strictness::Medium, Strictness::Max],
    );
    assert_has_variants(
        "Severity",
        &[
            Severity::Note,
            Severity::Low,
            Severity::Medium,
            Severity::High,
        ],
    );
    assert_has_variants(
        "ConflictType",
        &[
            ConflictType::Ambiguous,
            ConflictType::Deprecated,
            ConflictType::Avoided,
            ConflictType::Unknown,
        ],
    );
    assert_has_variants(
        "StepState",
        &[
            StepState::Pending,
            StepState::Running,
            StepState::Waiting,
            StepState::Done,
            StepState::Skipped,
            StepState::Failed,
        ],
    );
    assert_has_variants(
        "FileStatus",
        &[FileStatus::Added, FileStatus::Modified, FileStatus::Deleted],
    );
    assert_has_variants(
        "ToolKind",
        &[
            ToolKind::Read,
            ToolKind::Write,
            ToolKind::Shell,
            ToolKind::Other,
        ],
    );
    assert_has_variants("Access", &kittyc_compiler::Access::ALL);
    assert_has_variants(
        "StepKind",
        &[
            StepKind::Command,
            StepKind::Agent,
            StepKind::Audit,
            StepKind::Group,
            StepKind::Call,
            StepKind::Stop,
            StepKind::Retrospective,
        ],
    );
    assert_has_variants("Lane", &[&[Lane::Genesis][..], &Lane::BOARD].concat());
}
