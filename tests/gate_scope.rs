//! The review gate's targets, derived from what a package has changed.

use serde_json::{Value, json};

use crate::project::{DONE, Project, REFUSED, RUN};

const POLICY: &str = ".kittify/policy/tests.kitty";
const MIRRORED: &str = r#"extend gate_scope {
  mirrored: files.map(path => path.replace("src/", "tests/")) when files.all(path => path.glob("src/**"))
}
"#;
const BUILD: &str = "id: build, for_each: work_packages, lanes: {start: [planned, claimed, in_progress], done: for_review}";

/// Two packages, each built by this script. The test command notes its targets in `../tested`.
fn project(script: &str, more_keys: &str) -> Project {
    let package = |id| format!("---\nwork_package_id: {id}\ntitle: T\n---\n");
    Project::with_steps(&[&format!("{BUILD}, run: sh build.sh{more_keys}")], "")
        .file("build.sh", script)
        .file("tests.sh", r#"echo "[$*]" >> "$HOME/../tested""#)
        .file("src/old", "")
        .file(".kittify/kittyc.yaml", "review: {command: sh tests.sh}")
        .file("kitty-specs/demo/tasks/WP01-a.md", package("WP01"))
        .file("kitty-specs/demo/tasks/WP02-b.md", package("WP02"))
        .file("../home/.keep", "")
        .file(POLICY, MIRRORED)
        .in_git()
}

fn gate_of_first_package(project: &Project, status: i32) -> Value {
    project.json(status, "move WP01 --to for_review --mission demo")["pre_review_gate"].take()
}

fn started_by_hand() -> Project {
    let project = project("", "");
    project.expect(DONE, "kittyc move WP01 --to claimed --mission demo");
    project.expect(DONE, "kittyc move WP01 --to in_progress --mission demo");
    project
}

#[test]
fn each_package_is_tested_for_its_own_changes_and_its_baseline_for_all() {
    let project = project("echo work > src/$KITTYC_WORK_PACKAGE", "");

    let said = project.expect(DONE, RUN);

    assert_eq!(
        project.read("../tested"),
        "[]\n[tests/WP01]\n[]\n[tests/WP02]\n"
    );
    assert!(said.contains("the rule `mirrored` picks `tests/WP01`"));
    project.expect(DONE, "kittyc replay --check");
}

#[test]
fn the_merged_result_is_tested_for_the_same_changes() {
    let project = project(
        "echo work > src/$KITTYC_WORK_PACKAGE",
        ", workspace: isolated",
    );

    project.expect(DONE, RUN);

    assert!(
        project
            .read("../tested")
            .starts_with("[]\n[tests/WP01]\n[tests/WP01]\n")
    );
}

#[test]
fn with_no_rule_or_none_that_answers_the_whole_command_runs() {
    let unmapped = project("echo work > README", "");
    let without_rule = project("echo work > src/a", "").file(POLICY, "");

    for project in [unmapped, without_rule] {
        project.expect(DONE, RUN);
        assert!(project.read("../tested").starts_with("[]\n[]\n"));
    }
}

#[test]
fn by_hand_the_changes_are_all_since_the_baseline_committed_or_not() {
    let project = started_by_hand().file("src/committed", "");
    project.commit();
    project.write("src/new", "");

    let gate = gate_of_first_package(&project, DONE);

    assert_eq!(
        gate["test_targets"],
        json!(["tests/committed", "tests/new"])
    );
    assert_eq!(gate["scope_rule"], "mirrored");
}

#[test]
fn explicit_targets_win() {
    let project = started_by_hand().file("src/new", "");
    project.write(
        ".kittify/config.yaml",
        "review: {pre_review_test_command: tests/all}",
    );

    let gate = gate_of_first_package(&project, DONE);

    assert_eq!(gate["test_targets"], json!(["tests/all"]));
    assert_eq!(gate["scope_rule"], Value::Null);
}

#[test]
fn the_budget_judges_a_derived_scope() {
    let project = started_by_hand().file("src/architectural", "");

    assert_eq!(
        gate_of_first_package(&project, REFUSED)["outcome"],
        "scope_oversized"
    );
}

#[test]
fn a_files_name_is_never_taken_for_a_flag() {
    let project = started_by_hand().file("--delete", "");
    project.write(POLICY, "extend gate_scope { same: files when files != [] }");

    assert_eq!(
        gate_of_first_package(&project, DONE)["test_targets"],
        json!(["./--delete"])
    );
}

#[test]
fn a_test_that_is_skipped_now_is_named_under_a_derived_scope() {
    let report = |inside: &str| {
        format!(
            r#"<testsuite name="s"><testcase classname="c" name="a"/><testcase classname="c" name="b">{inside}</testcase></testsuite>"#
        )
    };
    let project = project("cp skipped.xml src/report.xml", "")
        .file(
            ".kittify/kittyc.yaml",
            "review: {command: 'cp src/report.xml {output_file}; true \"$@\"'}",
        )
        .file("src/report.xml", report(""))
        .file("skipped.xml", report("<skipped/>"));

    let said = project.expect(DONE, RUN);

    assert!(said.contains("the rule `mirrored` picks"));
    assert!(said.contains("these tests no longer run: `c.b`"));
}

#[test]
fn a_rule_can_ask_whether_a_packages_worktree_has_the_test() {
    let rule = r#"extend gate_scope { written: ["tests/new"] when is_file("tests/new") }"#;
    let project =
        project("mkdir -p tests; touch tests/new", ", workspace: isolated").file(POLICY, rule);
    project.commit();

    project.expect(DONE, RUN);

    assert!(project.read("../tested").starts_with("[]\n[tests/new]\n"));
}
