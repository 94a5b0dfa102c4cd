//! `kittyc test` on a mission's `tests`.

use serde_json::json;

use crate::project::{DONE, MISTAKE, Project, REFUSED};

fn fix_issue_with(tests: &str) -> Project {
    let project = Project::copy_of("tests/fix-issue");
    project.append("mission.yaml", tests);
    project
}

#[test]
fn tests_start_no_process_and_write_nothing() {
    let project = fix_issue_with(
        r#"
  - name: each file has its own rounds
    inputs: {issue: Broken}
    answers:
      triage: {kind: bug, files: [a.rs, b.rs], reason: It crashes}
      test: {failing: 0}
      "fix[b.rs]#1/test": {failing: 3}
    fails: ["lint/check[2]"]
    expect:
      - steps.fix.output.all(progress => progress.failing == 0)
      - steps.lint.state == failed
      - steps.tidy.state == done
  - name: a call can be stood in for
    inputs: {issue: Broken}
    answers:
      triage: {kind: bug, files: [a.rs], reason: It crashes}
    fails: [lint, {step: serve, attempt: 2}]
    expect: [steps.lint.state == failed]
"#,
    );
    let files = || project.expect(DONE, "find . -type f | sort | xargs cksum");
    let before = files();

    let report = project.json(DONE, "test");

    assert_eq!(
        [&report["passed"], &report["unreached"]],
        [&json!(3), &json!([])]
    );
    assert_eq!(files(), before);
}

#[test]
fn a_failing_test_shows_its_run() {
    let project = fix_issue_with(
        "
  - name: the fix never works
    inputs: {issue: Broken}
    answers:
      triage: {kind: bug, files: [a.rs], reason: It crashes}
      test: {each: [{failing: 2}, {failing: 1}]}
  - name: a failed start is not cleaned up
    inputs: {issue: Broken}
    fails: [serve]
    expect: [steps.tidy.state == skipped]
",
    );
    insta::assert_snapshot!(project.expect(REFUSED, "kittyc test"));
}

#[test]
fn check_finds_the_mistakes_in_tests() {
    let project = fix_issue_with(
        r#"
  - name: mistakes
    inputs: {isue: Broken}
    answers:
      triage: {kind: bugg, files: a.rs, reason: It crashes}
      tests: {failing: 0}
      "triage#2": {kind: bug, files: [], reason: Again}
    fails: [lint/chek]
    expect: [steps.fix.sate == done]
    ends: complete
"#,
    );
    insta::assert_snapshot!(project.expect(MISTAKE, "kittyc check"));
}

#[test]
fn a_test_can_give_files_and_the_order_of_parallel_steps() {
    let steps = [
        "id: slow, run: make",
        "id: quick, run: make",
        "id: after_slow, depends_on: slow, when: exists('Makefile'), run: make",
    ];
    let tests = "
max_parallel: 2
tests:
  - {name: a, fails: [quick], order: [quick, slow], ends: failed, expect: [steps.after_slow.state == pending]}
  - {name: b, fails: [quick], order: [slow, after_slow, quick], files: [Makefile], ends: failed, expect: [steps.after_slow.state == done]}
  - {name: c, expect: [steps.after_slow.state == skipped]}";

    assert_eq!(
        Project::with_steps(&steps, tests).json(DONE, "test")["passed"],
        3
    );
}

#[test]
fn every_built_in_mission_has_tests_that_reach_all_its_steps() {
    let report = Project::new().json(DONE, "test --stdlib");

    for key in kittyc_compiler::BUILT_IN_KEYS {
        assert!(
            report["tests"]
                .as_array()
                .unwrap()
                .iter()
                .any(|test| test["mission_key"] == *key),
            "{key}"
        );
    }
    assert_eq!(report["unreached"], json!([]));
}

#[test]
fn a_mission_that_is_only_called_is_checked_and_tested_with_no_retrospective() {
    let called = "steps: [{id: lint, title: Lint, run: make}]\ntests: [{name: it fails, fails: [lint], ends: failed}]";
    let project = Project::with_steps(&["id: a, uses: ./called.yaml", "id: b, uses: shared"], "")
        .file("called.yaml", called)
        .file(".kittify/missions/shared/mission.yaml", called);

    project.expect(
        DONE,
        "kittyc check --deny-warnings && kittyc check called.yaml",
    );
    assert_eq!(project.json(DONE, "test")["passed"], 2);
    assert_eq!(
        project.json(MISTAKE, "run shared")["error_code"],
        "MISSION_RETROSPECTIVE_MISSING"
    );
}

#[test]
fn a_test_that_names_an_item_which_is_not_there_fails() {
    let step = "id: review, for_each: [security, style], run: make, on_failure: continue";
    let project = Project::with_steps(&[step], "tests: [{name: a, fails: ['review[securty]']}]");

    let said = project.expect(REFUSED, "kittyc test");

    assert!(
        said.contains("`review` has no item `securty` in this run"),
        "{said}"
    );
}

#[test]
fn a_test_can_fail_the_retrospective() {
    let project = Project::with_steps(
        &["id: a, run: make"],
        "tests: [{name: a, fails: [retrospective], ends: failed}]",
    );

    project.expect(DONE, "kittyc test");
}

#[test]
fn a_mission_that_cannot_be_read_fails_the_tests() {
    let project = Project::with_steps(&["id: a, run: make"], "tests: [{name: a, fails: [a[1]]}]");

    assert_eq!(
        project.json(MISTAKE, "test")["error_code"],
        "MISSION_YAML_MALFORMED"
    );
}
