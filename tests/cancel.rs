//! `kittyc cancel`.

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, RUN};

/// The exit status of a `next` that has nothing more to give.
const BLOCKED: i32 = 1;
const START: &str = "run mission.yaml --mission demo";
const SLOW: &str = "id: work, run: echo $$ > pid; sleep 600";
const TIDY: &str = "id: tidy, depends_on: work, always: true, run: echo tidied >> trace";
const ASKS: &str = "id: work, run: echo worked >> trace, requires_inputs: name";

#[test]
fn it_reaches_a_live_run_which_stops_its_step_and_cleans_up() {
    let later = "id: later, depends_on: work, run: touch later";
    let project = Project::with_steps(&[SLOW, later, TIDY], "");
    let mut run = project.spawn(START);
    project.wait_for("pid");

    let said = project.expect(
        DONE,
        "KITTYC_ACTOR=ada kittyc cancel --reason 'wrong branch'",
    );

    assert!(
        said.ends_with("demo was canceled by ada: wrong branch\n"),
        "{said}"
    );
    assert_eq!(run.wait().unwrap().code(), Some(REFUSED));
    assert!(!project.is_alive("pid") && !project.has("later"));
    assert_eq!(project.read("trace"), "tidied\n");
    assert_eq!(project.run_state(), "canceled");
    let resumed = project.json(REFUSED, "resume --mission demo");
    assert_eq!(resumed["error_code"], "RUN_CANCELED");
    assert_eq!(
        resumed["message"],
        "the run was canceled by ada: wrong branch"
    );
    assert_eq!(project.read("trace"), "tidied\n");
}

#[test]
fn it_stops_all_the_steps_of_a_run_that_has_no_clean_ups() {
    let other = "id: other, run: echo $$ > other-pid; sleep 600";
    let project = Project::with_steps(&[SLOW, other], "max_parallel: 2");
    let mut run = project.spawn(START);
    project.wait_for("pid");
    project.wait_for("other-pid");

    project.expect(DONE, "kittyc cancel");

    assert_eq!(run.wait().unwrap().code(), Some(REFUSED));
    assert!(!project.is_alive("pid") && !project.is_alive("other-pid"));
}

#[test]
fn it_ends_a_paused_run_even_if_the_mission_has_been_edited() {
    let project = Project::with_steps(&[ASKS, TIDY], "");
    project.expect(PAUSED, RUN);
    project.append("mission.yaml", "not yaml: [");

    project.expect(DONE, "kittyc cancel");

    assert_eq!(project.read("trace"), "tidied\n");
    project.expect(MISTAKE, "kittyc answer --mission demo ada");
    let rows = project.rows().len();
    project.expect(DONE, "kittyc cancel --mission demo");
    assert_eq!(
        project.rows().len(),
        rows,
        "a second `cancel` has written something"
    );
}

#[test]
fn it_ends_what_a_crash_has_left_even_of_a_once_step() {
    let project = Project::with_steps(&[&format!("{SLOW}, once: true"), TIDY], "");
    project.crash_in_step(START);

    project.expect(DONE, "kittyc cancel");

    assert!(!project.is_alive("pid"));
    assert_eq!(project.read("trace"), "tidied\n");
    assert_eq!(project.run_state(), "canceled");
}

#[test]
fn it_takes_back_a_step_that_is_handed_out() {
    let project = Project::with_steps(&["id: work, agent_profile: scribe-sally", TIDY], "");
    project.expect(PAUSED, RUN);

    project.expect(DONE, "kittyc cancel");

    assert_eq!(project.read("trace"), "tidied\n");
    let report = project.json(
        MISTAKE,
        "next --mission demo --agent ada --step work --result success",
    );
    assert_eq!(report["error_code"], "STEP_NOT_HELD");
}

#[test]
fn clean_ups_that_ran_after_a_failure_do_not_run_again() {
    let project = Project::with_steps(&["id: work, run: 'false'", TIDY], "");
    project.expect(REFUSED, RUN);

    project.expect(DONE, "kittyc cancel");

    assert_eq!(project.read("trace"), "tidied\n");
    assert_eq!(project.run_state(), "canceled");
}

#[test]
fn a_clean_up_that_fails_is_reported_and_the_run_still_ends() {
    let project = Project::with_steps(
        &[
            ASKS,
            "id: tidy, depends_on: work, always: true, run: exit 7",
        ],
        "",
    );
    project.expect(PAUSED, RUN);

    let canceled = project.json(REFUSED, "cancel");

    assert_eq!(canceled["message"], "the step `tidy` exited with status 7");
    assert_eq!(project.run_state(), "canceled");
}

#[test]
fn a_clean_up_that_hangs_is_given_up_with_no_cleanup() {
    let hangs = "id: tidy, depends_on: work, always: true, run: echo $$ > pid; sleep 600";
    let project = Project::with_steps(&[ASKS, hangs], "");
    project.expect(PAUSED, RUN);
    let mut first = project.spawn("cancel");
    project.wait_for("pid");

    project.expect(DONE, "kittyc cancel --no-cleanup");

    assert_eq!(first.wait().unwrap().code(), Some(DONE));
    assert!(!project.is_alive("pid"));
    assert_eq!(project.run_state(), "canceled");
}

#[test]
fn a_crash_in_a_clean_up_leaves_the_run_canceled_and_resume_only_cleans_up() {
    let tidy = "id: tidy, depends_on: work, always: true, run: sh tidy.sh";
    let project = Project::with_steps(&[ASKS, tidy], "").file(
        "tidy.sh",
        "[ -e pid ] || { echo $$ > pid; sleep 600; }; echo tidied >> trace",
    );
    project.expect(PAUSED, RUN);
    project.crash_in_step("cancel");

    project.expect(REFUSED, "kittyc resume --input name=ada");

    assert_eq!(project.read("trace"), "tidied\n");
    assert_eq!(project.run_state(), "canceled");
}

#[test]
fn a_clean_up_that_is_handed_out_is_waited_for() {
    let tidy = "id: tidy, depends_on: work, always: true, agent_profile: scribe-sally";
    let project = Project::with_steps(&[ASKS, tidy], "");
    project.expect(PAUSED, RUN);

    project.expect(PAUSED, "kittyc cancel");
    let reported = project.json(BLOCKED, "next --agent ada --result success");

    assert_eq!(reported["error_code"], "RUN_CANCELED");

    assert_eq!(project.steps()["tidy"]["state"], "done");
    assert_eq!(project.run_state(), "canceled");
}

#[test]
fn work_in_the_merge_queue_stays_in_its_worktree_and_holds_no_clean_up_back() {
    let blocked = "id: work, workspace: isolated, run: echo theirs > list";
    let isolated_tidy =
        "id: first, depends_on: work, always: true, workspace: isolated, run: touch made";
    let tidy = "id: tidy, depends_on: first, always: true, run: echo tidied >> trace";
    let project = Project::with_steps(&[blocked, isolated_tidy, tidy], "")
        .file("list", "old\n")
        .in_git()
        .file("list", "mine\n");
    project.expect(PAUSED, RUN);

    let canceled = project.json(DONE, "cancel");

    assert_eq!(canceled["worktrees"].as_array().unwrap().len(), 2);
    assert_eq!(project.read("trace"), "tidied\n");
    assert_eq!(project.read("list"), "mine\n");
    assert_eq!(project.steps()["work"]["state"], "done");
}

#[test]
fn a_step_cannot_cancel_and_a_completed_run_cannot_be_canceled() {
    let project = Project::with_steps(&["id: work, run: '! kittyc cancel 2> said'"], "");
    project.expect(DONE, RUN);

    assert!(
        project
            .read("said")
            .contains("cannot be canceled from inside a step")
    );
    project.expect(MISTAKE, "kittyc cancel --mission demo");
    assert_eq!(project.run_state(), "completed");
}
