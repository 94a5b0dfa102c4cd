//! The protocol for agents that do steps themselves.

use serde_json::json;

use crate::project::{LOG, Project, RUN};

const A: &str = "id: a, agent_profile: scribe-sally";
const B: &str = "id: b, agent_profile: scribe-sally";

#[test]
fn a_second_agent_cannot_complete_the_first_agents_step() {
    let project = Project::with_steps(&[A, B], "");
    project.expect(3, RUN);
    assert_eq!(
        project.json(0, "next --agent one --result success")["step_id"],
        "b"
    );
    for flags in ["", "--step b"] {
        assert_eq!(
            project.json(2, &format!("next --agent two --result success {flags}"))["error_code"],
            "STEP_NOT_HELD"
        );
    }
    assert_eq!(
        project.json(2, "next --agent one --result success --step a")["error_code"],
        "STEP_NOT_HELD"
    );
    assert_eq!(
        project.json(0, "next --agent one --result success")["kind"],
        "terminal"
    );
}

#[test]
fn with_several_out_each_agent_names_its_own() {
    let project = Project::with_steps(&[A, B], "max_parallel: 2");
    project.expect(3, RUN);
    assert_eq!(
        ["one", "two"].map(|agent| {
            project.json(0, &format!("next --agent {agent} --claim"))["step_id"].take()
        }),
        ["a", "b"]
    );
    project.expect(2, "kittyc next --agent one --result success");
    assert_eq!(
        project.json(1, "next --agent one --result success --step a")["kind"],
        "blocked"
    );
    assert_eq!(
        project.json(0, "next --agent two --result success --step b")["kind"],
        "terminal"
    );
}

#[test]
fn a_failed_check_hands_the_step_out_again() {
    let project = Project::with_steps(
        &[&format!("{A}, attempts: 2, ensures: 'is_file(\"x\")'")],
        "",
    );
    project.expect(3, RUN);
    let again = project.json(0, "next --agent one --result success --step a --attempt 1");
    assert_eq!(
        again["guard_failures"],
        json!(["`a` does not meet `ensures: is_file(\"x\")`"])
    );
    project.expect(
        2,
        "kittyc next --agent one --result success --step a --attempt 1",
    );
    assert_eq!(
        project.json(1, "next --agent one --result success")["kind"],
        "blocked"
    );
}

#[test]
fn looking_writes_nothing_and_has_spec_kittys_fields() {
    let project = Project::new().file(
        "kitty-specs/demo/meta.json",
        r#"{"mission_type": "plan", "own": 1}"#,
    );
    let mut look = project.json(0, "next --mission demo");
    assert!(
        look["timestamp"]
            .take()
            .as_str()
            .unwrap()
            .ends_with("+00:00")
            && !project.has(LOG)
    );
    insta::assert_snapshot!(format!("{look:#}"));
    assert_eq!(
        project.json(0, "next --mission demo --agent one --result success")["step_id"],
        "specify"
    );
    assert!(
        project
            .read("kitty-specs/demo/meta.json")
            .contains("\"own\": 1")
    );
}
