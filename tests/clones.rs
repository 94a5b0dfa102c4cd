//! Two clones go on with one mission, and git merges their logs.

use serde_json::Value;

use crate::lanes::{lane, with_packages};
use crate::project::{DONE, MISTAKE, PAUSED, Project, RUN};

const AUDIT: &str = "audit_steps:
  - {id: sign-off, title: Ship?, depends_on: build, audit: {trigger_mode: manual, enforcement: blocking}}";

/// Commits the project, with logs that merge by union, and clones it to `../clone`.
fn clone(project: &Project) {
    project.write(".gitattributes", "*.jsonl merge=union\n");
    project.expect(DONE, "git init -qb main");
    project.commit();
    project.expect(DONE, "git clone -q . ../clone");
}

fn merge_the_clone(project: &Project) {
    project.commit();
    project.expect(DONE, "cd ../clone && git add . && git commit -qm Theirs");
    project.expect(DONE, "git pull -q --no-rebase --no-edit ../clone");
}

/// Merges, and returns the command that goes on with this side.
fn merge_and_keep_ours(project: &Project) -> String {
    let our_last_event = project.rows().last().unwrap()["event_id"].clone();
    merge_the_clone(project);
    format!("resume --mission demo --keep {our_last_event}")
}

fn warning_codes(output: &Value) -> Vec<&str> {
    let warnings = output["warnings"].as_array().unwrap();
    warnings
        .iter()
        .map(|warning| warning["code"].as_str().unwrap())
        .collect()
}

/// The run waits for an input, and then runs this `once` command.
fn before_publishing(command: &str) -> Project {
    let publish = format!("id: publish, requires_inputs: go, once: true, run: {command}");
    let after = "id: after, depends_on: publish, requires_inputs: more, run: 'true'";
    let project = Project::with_steps(&[&publish, after], "");
    project.expect(PAUSED, RUN);
    clone(&project);
    project
}

#[test]
fn a_once_step_that_the_dropped_side_finished_is_not_repeated() {
    let project = before_publishing("echo x >> ../published");
    project.expect(PAUSED, "kittyc -C ../clone resume --input go=theirs");
    project.expect(DONE, "kittyc answer ours");
    let keep_ours = merge_and_keep_ours(&project);

    let resumed = project.json(PAUSED, &keep_ours);
    assert_eq!(warning_codes(&resumed), ["STEP_DONE_IN_OTHER_CLONE"]);
    assert_eq!(project.steps()["publish"]["state"], "done");
    assert_eq!(project.read("../published"), "x\n");

    project.expect(PAUSED, "kittyc resume --rerun publish");
    assert_eq!(project.read("../published"), "x\nx\n");
}

#[test]
fn a_once_step_that_the_dropped_side_began_waits_for_rerun() {
    let project = before_publishing("echo x >> ../published; kill -9 $PPID");
    project.sh("kittyc -C ../clone resume --input go=theirs");
    project.expect(DONE, "kittyc answer ours");
    let keep_ours = merge_and_keep_ours(&project);

    let said = project.expect(PAUSED, &format!("kittyc {keep_ours}"));
    assert!(said.contains("--rerun publish"), "{said}");
    assert_eq!(project.read("../published"), "x\n");
}

/// The clone has rejected the audit, and this side has approved it.
fn rejected_in_the_clone() -> (Project, String) {
    let project = Project::with_steps(&["id: build, run: 'true'"], AUDIT);
    project.write(
        "mission.yaml",
        project
            .read("mission.yaml")
            .replace("[build]", "[sign-off]"),
    );
    project.expect(PAUSED, RUN);
    clone(&project);
    project.expect(
        DONE,
        "KITTYC_ACTOR=reviewer kittyc -C ../clone answer reject --note 'it leaks'",
    );
    project.expect(DONE, "kittyc answer approve");
    let keep_ours = merge_and_keep_ours(&project);
    (project, keep_ours)
}

#[test]
fn a_fork_shows_a_rejection_before_and_after_it_is_settled() {
    let (project, keep_ours) = rejected_in_the_clone();
    for command in ["kittyc status", "kittyc check", "kittyc resume"] {
        let said = project.expect(MISTAKE, command);
        assert!(
            said.contains("RUN_FORKED") && said.contains("it leaks"),
            "{command}: {said}"
        );
    }

    let resumed = project.json(DONE, &keep_ours);
    assert_eq!(warning_codes(&resumed), ["RUN_REJECTION_OVERRULED"]);
    let said = project.expect(DONE, "kittyc status");
    assert!(
        said.contains("it leaks") && said.contains("reviewer"),
        "{said}"
    );
}

#[test]
fn an_agent_cannot_choose_the_side_without_the_rejection() {
    let (project, keep_ours) = rejected_in_the_clone();
    let said = project.expect(MISTAKE, &format!("KITTYC_STEP=build kittyc {keep_ours}"));
    assert!(said.contains("an agent cannot overrule"), "{said}");
    assert_eq!(project.json(MISTAKE, "resume")["error_code"], "RUN_FORKED");
}

fn in_review() -> Project {
    let project = with_packages();
    for lane in ["claimed", "in_progress", "for_review", "in_review"] {
        project.expect(DONE, &format!("kittyc move WP01 --to {lane}"));
    }
    clone(&project);
    project
}

#[test]
fn an_approval_that_overtakes_a_rejection_is_warned_of_until_a_person_settles_it() {
    let project = in_review();
    project.expect(
        DONE,
        "kittyc -C ../clone move WP01 --to planned --review 'it leaks'",
    );
    project.expect(DONE, "kittyc move WP01 --to approved --review fine");
    merge_the_clone(&project);

    assert_eq!(lane(&project, "WP01"), "approved");
    for command in ["status", "check"] {
        let output = project.json(DONE, command);
        assert_eq!(warning_codes(&output), ["LANES_DISAGREE"]);
        assert!(
            output["warnings"][0]["notes"]
                .to_string()
                .contains("it leaks")
        );
    }

    project.expect(
        DONE,
        "kittyc move WP01 --to planned --force --reason 'the leak is real'",
    );
    assert_eq!(warning_codes(&project.json(DONE, "status")), [""; 0]);
}

#[test]
fn clones_that_make_the_same_move_do_not_disagree() {
    let project = in_review();
    project.expect(
        DONE,
        "kittyc -C ../clone move WP01 --to approved --review good",
    );
    project.expect(DONE, "kittyc move WP01 --to approved --review fine");
    merge_the_clone(&project);
    project.expect(DONE, "kittyc move WP01 --to done --review merged");
    assert_eq!(warning_codes(&project.json(DONE, "status")), [""; 0]);
}

#[test]
fn a_rejection_is_not_hidden_because_the_package_is_in_review_again() {
    let project = in_review();
    project.expect(
        DONE,
        "kittyc -C ../clone move WP01 --to planned --review 'it leaks'",
    );
    for lane in ["claimed", "in_progress", "for_review", "in_review"] {
        project.expect(DONE, &format!("kittyc -C ../clone move WP01 --to {lane}"));
    }
    project.expect(DONE, "kittyc move WP01 --to approved --review fine");
    merge_the_clone(&project);

    let said = project.expect(DONE, "kittyc check");
    assert!(
        said.contains("LANES_DISAGREE") && said.contains("it leaks"),
        "{said}"
    );
}

#[test]
fn a_forced_move_settles_only_what_its_author_had_seen() {
    let project = in_review();
    project.expect(
        DONE,
        "kittyc -C ../clone move WP01 --to planned --review 'it leaks'",
    );
    project.expect(DONE, "kittyc move WP01 --to done --force --reason deadline");
    merge_the_clone(&project);
    assert_eq!(
        warning_codes(&project.json(DONE, "check")),
        ["LANES_DISAGREE"]
    );
}

#[test]
fn the_side_that_rejected_a_package_is_kept_only_once_its_lane_is_settled() {
    let project = with_packages().autonomous().file(
        "mission.yaml",
        "key: demo
steps:
  - id: build
    title: Build
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}
    run: echo $KITTYC_WORK_PACKAGE >> ../built
  - id: review
    title: Review
    depends_on: build
    for_each: work_packages
    lanes: {start: in_review, done: approved, failed: planned}
    agent_profile: reviewer-renata
    rework: build
  - {id: retrospective, title: Retrospective, depends_on: review}",
    );
    project.expect(PAUSED, RUN);
    clone(&project);
    project.expect(
        DONE,
        "kittyc next --agent strict --result failed --note 'it leaks'",
    );
    project.expect(DONE, "kittyc -C ../clone next --agent lax --result success");
    let keep_ours = merge_and_keep_ours(&project);

    let said = project.expect(MISTAKE, &format!("kittyc {keep_ours}"));
    assert!(
        said.contains("the lane of `WP01` must be settled first"),
        "{said}"
    );

    project.expect(
        DONE,
        "kittyc move WP01 --mission demo --to in_review --force --reason 'it leaks'",
    );
    project.expect(PAUSED, &format!("kittyc {keep_ours}"));
    assert_eq!(project.steps()["review[WP01]"]["state"], "waiting");
}

#[test]
fn a_resume_that_does_nothing_writes_nothing_that_could_fork_the_run() {
    let project = Project::new().file(
        "mission.yaml",
        "key: demo
steps:
  - {id: wait, title: Wait, requires_inputs: go, run: 'true'}
  - {id: retrospective, title: Retrospective}",
    );
    project.expect(PAUSED, RUN);
    let rows = project.rows();
    // `timeout` is another parent process, which is one of the signals for the mode.
    project.expect(PAUSED, "timeout 60 kittyc resume");
    assert_eq!(project.rows(), rows);
}
