//! The review gate on what real test runners printed and reported. `reports/record_reports.py` recorded it.

use serde_json::{Value, json};

use crate::project::{DONE, LOG, Project, REFUSED, REPOSITORY};

const SUBMIT: &str = "move WP01 --to for_review";
const TO_FILE: &str = "{command: 'sh replay.sh {output_file}'}";
const CONSOLE_ONLY: &str = "{command: sh replay.sh}";

/// Plays the recording that `state` names. Its report goes to the argument, or else to `build/reports`.
const REPLAY: &str = r#"
    recording=$(cat state)
    if [ -n "$1" ]; then
      cp "$recording"/*.xml "$1"
    else
      mkdir -p build/reports && cp "$recording"/*.xml build/reports
    fi
    cat "$recording/output"
    exit "$(cat "$recording/status")"
"#;

/// Work on a package has started under a blocking gate, with the tests as the recording has them.
fn started(review: &str, recording: &str) -> Project {
    let project = Project::new()
        .file("kitty-specs/demo/tasks/WP01.md", "")
        .file("cart.test.js", "")
        .file("replay.sh", REPLAY)
        .file(".kittify/kittyc.yaml", format!("review: {review}"))
        .file(
            ".kittify/config.yaml",
            "review: {fail_on_pre_review_regression: true}",
        );
    switch_to(&project, recording);
    project.expect(DONE, "kittyc move WP01 --to claimed");
    project.expect(DONE, "kittyc move WP01 --to in_progress");
    project
}

fn switch_to(project: &Project, recording: &str) {
    project.write("state", format!("{REPOSITORY}/tests/reports/{recording}"));
}

#[track_caller]
fn gate(project: &Project, recording: &str, status: i32) -> Value {
    switch_to(project, recording);
    project.json(status, SUBMIT)["pre_review_gate"].take()
}

#[test]
fn each_runners_new_failure_blocks_and_its_old_one_does_not() {
    let cases = [
        ("jest", "regression", "cart adds.cart adds"),
        ("vitest", "same-name", "cart.test.js.cart > known"),
        ("vitest", "same-name-swapped", "cart.test.js.cart > known"),
        ("vitest", "unhandled-rejection", "an error outside any test"),
        (
            "jest",
            "file-does-not-load",
            "./login.test.js › Test suite failed to run",
        ),
        ("node", "same-name", "test.known"),
        ("pytest", "regression", "test_cart.test_adds"),
        ("pytest", "interrupted", "<declared-command>"),
        ("nextest", "regression", "cart.adds"),
        ("gotestsum", "regression", "cart.TestAdds"),
    ];
    for (runner, state, failure) in cases {
        let project = started(TO_FILE, &format!("{runner}/before"));
        let broken = gate(&project, &format!("{runner}/{state}"), REFUSED);
        assert_eq!(
            broken["new_failure_nodeids"],
            json!([failure]),
            "{runner}/{state}"
        );
        let unchanged = gate(&project, &format!("{runner}/before"), DONE);
        assert_eq!(unchanged["outcome"], "no_new_failures", "{runner}");
        assert_eq!(unchanged["pre_existing_failure_count"], 1, "{runner}");
    }
}

#[test]
fn jest_and_vitest_are_read_from_their_console() {
    for (runner, state, failure) in [
        ("jest", "regression", "./cart.test.js › cart › adds"),
        ("vitest", "same-name", "cart.test.js > cart > known"),
    ] {
        let project = started(CONSOLE_ONLY, &format!("{runner}/before"));
        let broken = gate(&project, &format!("{runner}/{state}"), REFUSED);
        assert_eq!(broken["new_failure_nodeids"], json!([failure]));
        gate(&project, &format!("{runner}/before"), DONE);
    }
}

#[test]
fn jests_times_and_closing_summary_are_no_new_failures() {
    let project = started(CONSOLE_ONLY, "jest/before");
    let failure = "FAIL ./cart.test.js (5.9 s)\n  ● Console\n  ● cart › known\n";
    project.write(
        "said",
        format!("{failure}\nSummary of all failing tests\n{failure}"),
    );
    project.write("replay.sh", "cat said; exit 1");
    assert_eq!(
        project.json(DONE, SUBMIT)["pre_review_gate"]["pre_existing_failure_count"],
        1
    );
}

#[test]
fn maven_and_gradle_reports_are_found_by_folder_or_glob() {
    for runner in ["maven", "gradle"] {
        for report in [
            "build",
            "build/reports/",
            "build/reports/*.xml",
            "**/reports",
        ] {
            let review = format!("{{command: sh replay.sh, report: '{report}'}}");
            let project = started(&review, &format!("{runner}/before"));
            let broken = gate(&project, &format!("{runner}/regression"), REFUSED);
            assert_eq!(
                broken["new_failure_nodeids"],
                json!(["CartTest.adds"]),
                "{report}"
            );
            gate(&project, &format!("{runner}/before"), DONE);
        }
    }
}

#[test]
fn an_old_report_in_the_folder_does_not_count_and_other_files_stay() {
    let project = started("{command: sh replay.sh, report: build}", "maven/before");
    let stale = "<testsuite><testcase name='stale'><failure/></testcase></testsuite>";
    project.write("build/TEST-Gone.xml", stale);
    project.write("build/fixture.xml", stale);
    gate(&project, "maven/before", DONE);
    assert_eq!(project.read("build/fixture.xml"), stale);
    assert_eq!(project.read("build/TEST-Gone.xml"), stale);
}

#[test]
fn a_suite_that_is_missing_from_a_failing_run_blocks() {
    let project = started(TO_FILE, "jest/before");
    project.write("replay.sh", REPLAY.replace("cat \"$recording/output\"", ""));
    let gate = gate(&project, "jest/file-does-not-load", REFUSED);
    assert_eq!(gate["vanished_tests"], json!(["login works.login works"]));
    assert!(
        gate["reason"]
            .as_str()
            .unwrap()
            .contains("the tests of `login` are missing")
    );
}

#[test]
fn an_old_failure_under_the_files_name_hides_no_new_one() {
    let project = started(TO_FILE, "vitest/after-all-fails");
    gate(&project, "vitest/file-does-not-load", REFUSED);
}

#[test]
fn a_test_that_is_newly_skipped_is_reported() {
    let project = started(TO_FILE, "pytest/before");
    switch_to(&project, "pytest/skipped");
    let said = project.expect(DONE, &format!("kittyc {SUBMIT}"));
    assert!(
        said.contains("these tests no longer run: `test_cart.test_adds`"),
        "{said}"
    );
    assert!(!said.contains("no new failures"));
}

#[test]
fn a_baseline_with_an_import_error_still_blocks() {
    let project = started(TO_FILE, "pytest/import-error");
    assert_eq!(
        gate(&project, "pytest/regression", REFUSED)["outcome"],
        "new_failures"
    );
}

#[test]
fn a_test_that_passes_on_its_rerun_has_not_failed() {
    let project = started(TO_FILE, "gotestsum/before");
    assert_eq!(
        gate(&project, "gotestsum/passes-on-rerun", DONE)["outcome"],
        "no_new_failures"
    );
}

#[test]
fn colour_codes_and_a_byte_order_mark_do_not_spoil_a_report() {
    let project = started(TO_FILE, "pytest/before");
    let case = "<testcase name='t'><failure message='&#27;[31mred\x1b[0m &#x0;\x07'/></testcase>";
    project.write(
        "said.xml",
        format!("\u{feff}\r\n<?xml version='1.0'?><testsuite>{case}</testsuite>"),
    );
    project.write("replay.sh", "cp said.xml $1; exit 1");
    assert_eq!(
        project.json(REFUSED, SUBMIT)["pre_review_gate"]["new_failure_nodeids"],
        json!(["t"])
    );
}

#[test]
fn a_baseline_of_names_alone_still_serves() {
    let project = started(TO_FILE, "pytest/regression");
    // An earlier kittyc has kept the baseline in its file alone.
    let without_baseline = |mut row: Value| {
        if let Some(metadata) = row["policy_metadata"].as_object_mut() {
            metadata.remove("kittyc_baseline");
        }
        format!("{row}\n")
    };
    project.write(
        LOG,
        String::from_iter(project.rows().into_iter().map(without_baseline)),
    );
    let names_alone = json!({"failed": 1, "failures": [{"test": "test_cart.test_known"}]});
    project.write(
        "kitty-specs/demo/tasks/WP01/baseline-tests.json",
        names_alone.to_string(),
    );
    gate(&project, "pytest/regression", REFUSED);
    gate(&project, "pytest/before", DONE);
}
