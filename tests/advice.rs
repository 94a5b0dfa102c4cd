//! Messages say what is the matter, and the advice in them works when it is followed.

use regex::Regex;

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, RUN};
use crate::workspaces::planned;

const AGENT: &str = "agent_profile: scribe-sally";

/// The first command in a message that starts with these words, between backticks or on a line of its own.
#[track_caller]
fn advised(message: &str, start: &str) -> String {
    let command = Regex::new(&format!("(?m)(?:`|^ +)({}[^`\n]*)", regex::escape(start))).unwrap();
    match command.captures(message) {
        Some(found) => found[1].to_owned(),
        None => panic!("`{start}` is not advised in\n{message}"),
    }
}

#[test]
fn a_project_with_no_run_is_told_the_keys() {
    let project = Project::new();
    project.expect(DONE, "kittyc init");

    for command in ["status", "resume", "retrospect run"] {
        let said = project.sh(&format!("kittyc {command}")).text;
        assert!(
            said.contains("`hello`") && said.contains("`software-dev`"),
            "{said}"
        );
    }
    let run = advised(&project.expect(DONE, "kittyc status"), "kittyc run");
    project.expect(DONE, &(run.replace("KEY", "hello") + " --mode autonomous"));
}

#[test]
fn a_corrected_step_goes_on_with_the_advised_command() {
    let project = Project::with_steps(&["id: work, run: exit 1"], "");
    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("add `--accept-changes` if you edit the mission")
    );
    project.write(
        "mission.yaml",
        project.read("mission.yaml").replace("exit 1", "exit 0"),
    );

    let status = project.expect(DONE, "kittyc status --mission demo");

    assert!(
        project
            .expect(DONE, &advised(&status, "kittyc logs"))
            .contains("attempt 1 of `work`")
    );
    project.expect(DONE, &advised(&status, "kittyc resume"));
}

#[test]
fn a_completed_run_says_that_nothing_was_run_and_how_to_start_anew() {
    let project = Project::with_steps(&["id: work, run: echo old >> trace"], "");
    project.expect(DONE, RUN);
    project.write(
        "mission.yaml",
        project.read("mission.yaml").replace("old", "new"),
    );

    let said = project.expect(
        DONE,
        "mkdir below && cd below && kittyc run ../mission.yaml --mission demo",
    );

    assert!(said.contains("Nothing was run"), "{said}");
    project.expect(
        DONE,
        &format!(
            "cd below && {}",
            advised(&said, "kittyc run").replace("ROOT", "..")
        ),
    );
    assert_eq!(project.read("trace"), "old\nnew\n");
}

#[test]
fn the_printed_report_can_be_pasted_and_leaves_the_next_step_free() {
    let project = Project::with_steps(
        &[
            &format!("id: one, {AGENT}"),
            &format!("id: two, depends_on: one, {AGENT}"),
        ],
        "",
    );

    project.expect(DONE, &advised(&project.expect(PAUSED, RUN), "kittyc next"));

    assert_eq!(
        project.json(DONE, "next --agent ada --result success")["kind"],
        "terminal"
    );
}

#[test]
fn a_step_that_another_agent_holds_is_freed_with_the_advised_command() {
    let project = Project::with_steps(&[&format!("id: work, {AGENT}")], "");
    project.expect(PAUSED, RUN);
    project.expect(DONE, "kittyc next --agent gone --claim");

    let refused = project.expect(MISTAKE, "kittyc next --agent ada --result success");

    assert!(!refused.contains("--claim"), "{refused}");
    project.expect(PAUSED, &advised(&refused, "kittyc resume"));
    assert_eq!(
        project.json(DONE, "next --agent ada --result success")["kind"],
        "terminal"
    );
}

#[test]
fn with_two_unfinished_runs_one_is_to_be_named_or_canceled() {
    let project = Project::with_steps(&["id: work, run: test -e fixed"], "");
    project.expect(
        REFUSED,
        "kittyc run mission.yaml --mission one; kittyc run mission.yaml --mission two",
    );

    let said = project.expect(MISTAKE, "touch fixed; kittyc resume");

    assert!(said.contains("name one"), "{said}");
    project.expect(DONE, &advised(&said, "kittyc cancel"));
    project.expect(DONE, "kittyc resume");
}

#[test]
fn the_gate_says_what_it_has_found_and_no_more() {
    let gate = |command: &str| {
        let settings = format!("review: {{command: {command:?}}}");
        Project::new()
            .file(".kittify/kittyc.yaml", settings)
            .sh("kittyc gate")
            .text
    };
    let failing = r#"echo '<testsuite><testcase name="t"><failure/></testcase></testsuite>' > {output_file}; exit 1"#;

    assert!(gate(failing).contains("there is no baseline, and these tests fail: `t`"));
    assert!(!gate("true").contains("warning"));
    assert!(
        gate("pytets -q").contains("(`pytets -q` exited with status 127"),
        "{}",
        gate("pytets -q")
    );
}

#[test]
fn a_key_of_config_yaml_in_kittyc_yaml_is_pointed_there() {
    for settings in [
        "fail_on_pre_review_regression: true",
        "review: {fail_on_pre_review_regression: true}",
    ] {
        let project = Project::new().file(".kittify/kittyc.yaml", settings);

        let said = project.expect(MISTAKE, "kittyc check");

        assert!(
            said.contains("it belongs in `.kittify/config.yaml`, under `review:`"),
            "{said}"
        );
    }
}

#[test]
fn a_move_that_lacks_a_review_names_the_flag_that_gives_one() {
    let project = planned(&[""], "true");
    project.expect(
        DONE,
        "kittyc move WP01 --to approved --force --reason ready",
    );

    let refused = project.json(REFUSED, "move WP01 --to done");

    let flag = advised(refused["errors"][0]["help"].as_str().unwrap(), "--review");
    project.expect(DONE, &format!("kittyc move WP01 --to done {flag}"));
}

#[test]
fn only_the_last_rejection_is_warned_of() {
    let audit = "audit_steps:\n  - {id: ok, title: Fine?, depends_on: work, rework: work, attempts: 2, audit: {trigger_mode: manual, enforcement: blocking}}";
    for cleanup in [
        None,
        Some("id: tidy, depends_on: ok, always: true, run: 'true'"),
    ] {
        let steps = Vec::from_iter(["id: work, run: 'true'"].into_iter().chain(cleanup));
        let project = Project::with_steps(&steps, audit);
        let warning = "`reject` ends the run for good";

        assert!(!project.expect(PAUSED, RUN).contains(warning));
        assert!(
            project
                .expect(PAUSED, "kittyc answer reject && kittyc resume")
                .contains(warning)
        );
        project.expect(REFUSED, "kittyc answer reject && kittyc resume");
        assert_eq!(project.run_state(), "rejected");
    }
}

#[test]
fn accepting_all_of_no_proposals_says_that_there_are_none() {
    let project = Project::with_steps(&["id: work, run: 'true'"], "");
    project.expect(DONE, RUN);

    assert_eq!(
        project.expect(DONE, "kittyc retrospect accept --all"),
        "There are no pending proposals.\n"
    );
}

#[test]
fn a_mode_that_the_charter_overrules_is_warned_of() {
    let project = Project::with_steps(&["id: work, run: 'true'"], "");

    let overruled = project.expect(DONE, "kittyc run mission.yaml --mode hic");
    let agreed = project.expect(DONE, "kittyc run mission.yaml --mode autonomous");

    assert!(
        overruled
            .contains("`--mode hic` is ignored, since the charter makes the mode `autonomous`"),
        "{overruled}"
    );
    assert!(!agreed.contains("warning"), "{agreed}");
}

#[test]
fn status_counts_the_items_that_are_done_and_has_times_and_paths() {
    let project = Project::with_steps(
        &["id: work, for_each: [a, b], run: test $KITTYC_ITEM = a"],
        "",
    );
    project.expect(REFUSED, RUN);

    assert!(
        project
            .expect(DONE, "kittyc status --mission demo")
            .contains("1 of 2 done")
    );
    let failed = project.steps()["work[b]"].take();
    assert!(failed["started_at"].is_string() && failed["ended_at"].is_string());
    assert!(
        project
            .root
            .join(failed["output_dir"].as_str().unwrap())
            .join("step.stderr")
            .exists()
    );
}

#[test]
fn pruning_is_offered_once_many_runs_have_left_files() {
    let project = Project::with_steps(&["id: work, run: 'true'"], "");
    assert!(
        !project
            .expect(
                DONE,
                "for number in $(seq 30); do kittyc run mission.yaml --mission m$number; done"
            )
            .contains("prune")
    );

    let said = project.expect(DONE, RUN);

    let prune = advised(&said, "kittyc prune");
    assert!(project.expect(DONE, &prune).contains("Add `--apply`"));
    project.expect(DONE, &format!("{prune} --apply"));
    assert!(!project.expect(DONE, "kittyc status").contains("prune"));
}
