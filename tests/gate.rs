//! The review gate, through the commands that run it.

use serde_json::{Value, json};

use crate::lanes::{lane, with_packages};
use crate::project::{DETACHED, LOG, Project};

const SUBMIT: &str = "move WP01 --to for_review";

/// Work has started under one test script, and another is now in place. New failures block.
fn started(before: &str, after: &str) -> Project {
    let project = with_packages().file("tests.sh", before);
    project.write(
        ".kittify/kittyc.yaml",
        "review: {command: 'sh tests.sh {output_file}', timeout: 100s}",
    );
    project.write(
        ".kittify/config.yaml",
        "review: {fail_on_pre_review_regression: true, pre_review_test_command: './b/ a'}",
    );
    project.expect(
        0,
        "kittyc move WP01 --to claimed && kittyc move WP01 --to in_progress",
    );
    project.file("tests.sh", after)
}

fn junit(failing: &[&str]) -> String {
    let cases: String = failing
        .iter()
        .map(|name| format!("<testcase classname=\"t\" name=\"{name}\"><failure/></testcase>"))
        .collect();
    format!(
        "echo '<testsuite>{cases}<testcase name=\"ok\"/></testsuite>' > $1; exit {}",
        failing.len().min(1)
    )
}

fn new_failures(project: &Project, status: i32) -> Value {
    project.json(status, SUBMIT)["pre_review_gate"]["new_failure_nodeids"].take()
}

#[test]
fn only_new_failures_block_and_force_lifts_that() {
    assert_eq!(
        new_failures(&started(&junit(&["old"]), &junit(&["old"])), 0),
        json!([])
    );
    let project = started(&junit(&["old"]), &junit(&["old", "new"]));
    let log = project.read(LOG);
    assert_eq!(new_failures(&project, 4), json!(["t.new"]));
    assert_eq!(project.read(LOG), log);
    project.expect(0, &format!("kittyc {SUBMIT} --force --reason known"));
    assert_eq!(
        project.rows().last().unwrap()["policy_metadata"]["pre_review_gate"]["force_bypassed"],
        true
    );
}

#[test]
fn a_failure_with_no_readable_report_is_never_a_pass() {
    let clean = junit(&[]);
    for (before, after) in [
        (clean.as_str(), "echo '<testsuite/>' > $1; exit 1"),
        (&clean, "exit 2"),
        ("exit 1", "exit 1"),
        (&clean, "echo '<test' > $1"),
    ] {
        assert_eq!(
            new_failures(&started(before, after), 4),
            json!(["<declared-command>"]),
            "{after}"
        );
    }
}

#[test]
fn text_output_keeps_whole_names_and_clean_baselines() {
    for before in ["echo 'FAIL a::one: boom'; exit 1", "true"] {
        let project = with_packages().file("tests.sh", before).file(
            ".kittify/config.yaml",
            "review: {test_command: sh tests.sh, fail_on_pre_review_regression: true}",
        );
        project.expect(
            0,
            "kittyc move WP01 --to claimed && kittyc move WP01 --to in_progress",
        );
        assert_eq!(
            new_failures(
                &project.file("tests.sh", "echo 'FAIL a::two: boom'; exit 1"),
                4
            ),
            json!(["a::two"])
        );
    }
}

#[test]
fn the_baseline_is_never_captured_again() {
    let project = started(&junit(&[]), &junit(&["new"]));
    project.expect(
        0,
        "kittyc move WP01 --to blocked && kittyc move WP01 --to in_progress",
    );
    assert_eq!(new_failures(&project, 4), json!(["t.new"]));
}

#[test]
fn the_command_gets_the_original_targets_and_an_oversized_scope_never_starts() {
    let project = started("true", "shift; printf '%s|' \"$@\" >> got");
    project.expect(0, "kittyc gate './x y/' '$(z)' && kittyc gate");
    assert_eq!(
        project.json(4, "gate ./tests/architectural/")["pre_review_gate"]["run_state"],
        "not_started"
    );
    assert_eq!(project.read("got"), "./x y/|$(z)|./b/|a|");
}

#[test]
fn a_timeout_beats_until_it_ends_and_proposes_a_rule() {
    let project = started("true", "sleep 600 & echo $! > pid; wait");
    let log = project.read(LOG);
    let said = project.expect(4, &format!("KITTYC_CLOCK_SPEED=40 kittyc {SUBMIT}"));
    let beats: Vec<&str> = said
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .filter(|verb| ["start", "running", "failed"].contains(verb))
        .collect();
    assert_eq!(
        beats,
        ["start", "running", "running", "running", "failed"],
        "{said}"
    );
    assert!(
        project.read(LOG) == log && !project.is_alive("pid") && !project.has(".kittify/policy")
    );
    assert!(
        project
            .read("kitty-specs/demo/traces/approach.md")
            .contains("\"test_targets\":[\"./b/\",\"a\"]")
    );
    let report: Value = serde_json::from_str(
        &project.expect(4, &format!("KITTYC_CLOCK_SPEED=400 kittyc {SUBMIT} --json")),
    )
    .unwrap();
    let guidance = report["pre_review_gate"]["classification_guidance"]
        .as_str()
        .unwrap();
    project.write(
        ".kittify/policy/slow.kitty",
        guidance.split_once('\n').unwrap().1,
    );
    assert_eq!(
        project.json(4, SUBMIT)["pre_review_gate"]["outcome"],
        "scope_oversized"
    );
}

#[test]
fn a_cancelled_gate_leaves_the_lane() {
    let project = started("true", "sleep 600 & echo $! > pid; wait");
    let mut moving = project.spawn(SUBMIT);
    project.wait_for("pid");
    project.expect(0, &format!("kill -INT {}", moving.id()));
    assert_eq!(moving.wait().unwrap().code(), Some(130));
    assert!(lane(&project, "WP01") == "in_progress" && !project.is_alive("pid"));
}

#[test]
fn a_detached_child_holding_the_output_does_not_hang_it() {
    let project = started(
        "true",
        &format!(
            "{DETACHED} sh -c 'echo $$ > pid; exec sleep 600' & until test -s pid; do sleep 0.01; done"
        ),
    );
    project.expect(0, &format!("kittyc {SUBMIT}"));
    assert!(project.is_alive("pid"));
    project.expect(0, "kill $(cat pid)");
}

#[test]
fn a_skip_is_printed_and_recorded_with_its_cause() {
    let project = started("true", "touch ran");
    let said = project.expect(
        0,
        &format!(
            "SPEC_KITTY_PRE_REVIEW_GATE_DISABLE=1 SPEC_KITTY_SYNC_MINIMAL_IMPORT=' Yes' kittyc {SUBMIT}"
        ),
    );
    let cause = "skipped by SPEC_KITTY_SYNC_MINIMAL_IMPORT";
    assert!(said.contains(cause) && project.read(LOG).contains(cause) && !project.has("ran"));
}

#[test]
fn targets_never_follow_a_pipe() {
    let project = Project::new().file("kept", "mine").file(
        ".kittify/kittyc.yaml",
        "review: {command: echo ran | tee log}",
    );
    assert!(
        project
            .expect(0, "kittyc gate kept")
            .contains("is not given the targets")
    );
    assert_eq!(project.read("kept"), "mine");
}

#[test]
fn a_run_that_reached_no_test_is_no_pass() {
    let aborted =
        "echo '<testsuite><testcase name=\"b\"><error/></testcase></testsuite>' > $1; exit 2";
    assert_eq!(
        started(aborted, aborted).json(4, SUBMIT)["pre_review_gate"]["run_state"],
        "incomplete_output"
    );
    for idle in ["true", "echo '<testsuite/>' > $1"] {
        assert_eq!(
            started(idle, idle).json(0, SUBMIT)["pre_review_gate"]["outcome"],
            "no_coverage"
        );
    }
}

#[test]
fn a_target_that_the_package_creates_starts_with_no_failures() {
    let project = started("shift; case $* in *b/*) exit 4;; esac", &junit(&["new"]));
    project.expect(
        0,
        "cd kitty-specs/demo/tasks && mv WP01-a.md WP01-renamed.md",
    );
    assert_eq!(new_failures(&project, 4), json!(["t.new"]));
}

#[test]
fn a_skipped_baseline_is_printed_and_recorded() {
    let project = with_packages();
    let said = project.expect(
        0,
        "kittyc move WP01 --to claimed && kittyc move WP01 --to doing --skip-pre-review-gate",
    );
    assert!(
        said.contains("has no baseline: skipped by")
            && project.read(LOG).contains("skipped by --skip")
    );
}

#[test]
fn gates_that_share_a_report_take_turns() {
    let script = "[ $1 = slow ] && failure='<failure/>'; echo \"<testcase name='t'>$failure</testcase>\" > out.xml\n\
        [ $1 = slow ] || exit 0; echo > started; until test -s waits; do sleep 0.02; done; exit 1";
    let project = Project::new().file("tests.sh", script).file(
        ".kittify/kittyc.yaml",
        "review: {command: sh tests.sh, report: out.xml, timeout: 60s}",
    );
    let second = "until test -f started; do sleep 0.02; done; kittyc gate quick 2>&1 | while read line; do case $line in *waits*) echo > waits;; esac; done";
    assert!(
        project
            .expect(0, &format!("({second}) & kittyc gate slow; wait"))
            .contains("these tests fail: `t`")
    );
}
