//! What a project demands of every mission, and the bound on a mission's agent calls.

use serde_json::{Value, json};

use crate::project::{DONE, MISTAKE, Project, RUN};

const RULES: &str = ".kittify/policy/missions.kitty";

#[test]
fn each_rule_of_the_example_is_enforced_at_its_step() {
    let project = Project::copy_of("examples/mission-rules");
    let mut text = project.read("mission.yaml");
    for line in ["limits: {agent_calls: 10}\n", "    writes: [NOTES.md]\n"] {
        text = text.replace(line, "");
    }
    project.write(
        "mission.yaml",
        text.replace("blocking}\n", "blocking}\n    on_failure: continue\n"),
    );

    insta::assert_snapshot!(project.expect(MISTAKE, "kittyc check mission.yaml"));
    assert_eq!(
        project.json(MISTAKE, "run mission.yaml")["error_code"],
        "MISSION_RULE_BROKEN"
    );
    assert!(!project.has("kitty-specs"));
}

#[test]
fn approvals_are_those_that_are_proved() {
    let project = Project::with_steps(
        &[
            "id: plain, depends_on: sure, run: x",
            "id: loose, depends_on: [sure, maybe], run: x",
            "id: guarded, depends_on: maybe, when: steps.maybe.approved, run: x",
            "id: call, depends_on: sure, uses: called.yaml",
            "id: tidy, depends_on: sure, always: true, run: x",
        ],
        "audit_steps:
  - {id: sure, title: T, audit: {trigger_mode: manual, enforcement: blocking}}
  - {id: maybe, title: T, on_failure: continue, audit: {trigger_mode: manual, enforcement: blocking}}",
    )
    .file("called.yaml", "steps: [{id: inner, title: T, run: x}]")
    .file(RULES, r#"extend mission_rules { tell: each step in steps: step.kind != command because "{step.path}: {step.approvals}." }"#);

    let told = project.expect(MISTAKE, "kittyc check mission.yaml");

    for line in [
        "plain: sure.",
        "loose: sure.",
        "guarded: maybe.",
        "call/inner: sure.",
        "tidy: .",
    ] {
        assert!(
            told.contains(&format!("]: {line}\n")),
            "{line} is not in\n{told}"
        );
    }
}

#[test]
fn a_built_in_mission_is_held_to_the_rules_with_the_projects_limits() {
    let project = Project::new().file(
        RULES,
        "extend mission_rules { bounded: max_agent_calls != none }",
    );

    assert!(
        project
            .expect(MISTAKE, "kittyc run software-dev --dry-run")
            .contains("kittyc init --from software-dev")
    );
    project.write(".kittify/kittyc.yaml", "limits: {agent_calls: 40}\n");
    assert_eq!(
        project.json(DONE, "run software-dev --dry-run")["max_agent_calls"],
        40
    );
}

#[test]
fn a_rule_that_cannot_be_evaluated_blocks() {
    let project = Project::with_steps(&["id: a, run: touch ran"], "").file(
        RULES,
        "extend mission_rules { broken: 1 / (max_agent_calls ?? 0) > 0 }",
    );

    assert!(project.sh(RUN).text.contains("POLICY_EVALUATION_FAILED"));
    assert!(!project.has("ran"));
}

fn max_agent_calls(steps: &[&str]) -> Value {
    let as_agent = |step: &&str| step.replace("AGENT", "agent_profile: researcher-robbie");
    let steps = Vec::from_iter(steps.iter().map(as_agent));
    let project = Project::with_steps(&Vec::from_iter(steps.iter().map(String::as_str)), "");
    project.json(DONE, "run mission.yaml --dry-run")["max_agent_calls"].clone()
}

#[test]
fn the_bound_on_agent_calls_counts_every_way_to_repeat() {
    assert_eq!(max_agent_calls(&["id: a, run: x"]), 0);
    assert_eq!(
        max_agent_calls(&["id: a, AGENT, attempts: 2", "id: b, AGENT"]),
        3
    );
    assert_eq!(max_agent_calls(&["id: a, AGENT, returns: Int"]), 3);
    assert_eq!(
        max_agent_calls(&["id: a, AGENT, for_each: [x, y], until: output != '', rounds: 5"]),
        10
    );
    assert_eq!(
        max_agent_calls(&[
            "id: a, AGENT",
            "id: b, depends_on: a, run: x, rework: a, attempts: 4"
        ]),
        4
    );
    assert_eq!(
        max_agent_calls(&["id: a, AGENT, for_each: work_packages, max_items: 7"]),
        7
    );
    assert_eq!(
        max_agent_calls(&["id: a, AGENT, for_each: work_packages, limits: {agent_calls: 9}"]),
        9
    );
    assert_eq!(
        max_agent_calls(&["id: a, AGENT, for_each: work_packages"]),
        json!(null)
    );
}
