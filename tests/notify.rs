//! The `notify` command of `kittyc.yaml`.

use crate::project::{DONE, PAUSED, Project, REFUSED, RUN};

const SETTINGS: &str = r#"notify: echo "$KITTYC_EVENT|$KITTYC_EVENT_STEP|$KITTYC_MESSAGE" >> told"#;
const AUDIT: &str = "audit_steps:\n  - {id: ok, title: 'Ship $(touch hacked)?', audit: {trigger_mode: manual, enforcement: blocking}}";

fn project(steps: &[&str], rest: &str) -> Project {
    Project::with_steps(steps, rest).file(".kittify/kittyc.yaml", SETTINGS)
}

#[test]
fn each_question_failure_and_end_is_told_once() {
    let project = project(&["id: work, depends_on: ok, run: test -e fixed"], AUDIT);
    project.expect(PAUSED, RUN);
    project.expect(PAUSED, "kittyc resume");
    project.expect(REFUSED, "kittyc answer approve && kittyc resume");
    project.expect(DONE, "touch fixed && kittyc resume && kittyc resume");

    insta::assert_snapshot!(project.read("told"), @r"
    question|ok|demo waits for an answer: Ship $(touch hacked)?
    failed|work|demo has failed: `work` exited with status 1
    completed||demo is complete
    ");
    assert!(!project.has("hacked"));
}

#[test]
fn a_question_is_told_while_other_steps_still_run() {
    let waits = "id: work, run: 'until [ -e told ]; do sleep 0.01; done'";
    let project = project(&[waits], &format!("max_parallel: 2\n{AUDIT}"));

    project.expect(PAUSED, RUN);

    assert_eq!(project.steps()["work"]["state"], "done");
}

#[test]
fn a_rejection_and_a_cancellation_are_told_by_the_command_that_ends_the_run() {
    for (command, told) in [
        (
            "kittyc answer reject --note no",
            "rejected|ok|demo has ended: `ok` was rejected by tester: no\n",
        ),
        ("kittyc cancel", "canceled||demo was canceled by tester\n"),
    ] {
        let project = project(&["id: work, depends_on: ok, run: 'true'"], AUDIT);
        project.expect(PAUSED, RUN);

        project.expect(DONE, &format!("rm told; {command}"));
        project.expect(REFUSED, "kittyc resume --mission demo");

        assert_eq!(project.read("told"), told);
    }
}

#[test]
fn a_command_that_hangs_is_stopped_and_the_run_is_not_affected() {
    let project =
        project(&["id: work, run: 'true'"], "").file(".kittify/kittyc.yaml", "notify: sleep 600");

    let said = project.expect(DONE, &format!("KITTYC_CLOCK_SPEED=100 {RUN}"));

    assert!(
        said.contains("warning[NOTIFY_FAILED]: the `notify` command timed out"),
        "{said}"
    );
}

#[test]
fn the_command_can_itself_take_the_run_further() {
    let notify = "notify: '[ $KITTYC_EVENT != failed ] || kittyc cancel --mission $KITTYC_MISSION'";
    let project = project(&["id: work, run: 'false'"], "").file(".kittify/kittyc.yaml", notify);

    assert!(!project.expect(REFUSED, RUN).contains("warning"));

    assert_eq!(project.run_state(), "canceled");
}
