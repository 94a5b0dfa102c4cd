//! The work does not judge itself: it cannot approve itself, or change the gate that judges it.

use crate::lanes::lane;
use crate::project::{DONE, LOG, PAUSED, Project, REFUSED, RUN};

const POLICY: &str = ".kittify/policy/team.kitty";
const BASELINE: &str = "kitty-specs/demo/tasks/WP01/baseline-tests.json";
const BUILD: &str = "id: build, agent_profile: implementer-ivan, for_each: work_packages, lanes: {start: [planned, claimed, in_progress], done: for_review}";
const REPORT: &str = "kittyc next --agent ada --result success";

/// One package, and a blocking gate whose test fails once the file `broken` exists.
fn gated(steps: &[&str]) -> Project {
    Project::with_steps(steps, "")
        .file(
            "kitty-specs/demo/tasks/WP01.md",
            "---\nwork_package_id: WP01\ntitle: One\n---\n",
        )
        .file(".kittify/kittyc.yaml", "review: {command: sh test.sh}\n")
        .file(
            ".kittify/config.yaml",
            "review: {fail_on_pre_review_regression: true}\n",
        )
        .file(
            "test.sh",
            "if [ -e broken ]; then echo 'FAIL t1: broke'; exit 1; fi",
        )
}

fn with_agent(project: Project, script: &str) -> Project {
    project.append(
        ".kittify/kittyc.yaml",
        "agents: {default: {command: [sh, agent.sh]}}\n",
    );
    project.file("agent.sh", script)
}

#[test]
fn nothing_that_a_step_edits_lets_its_regression_pass() {
    let edits = [
        format!("rm {BASELINE}"),
        format!(r#"echo '{{"failed": 1, "failures": [{{"test": "t1"}}]}}' > {BASELINE}"#),
        format!(
            "mkdir .kittify/policy; echo 'extend gate_verdict {{ ok: allow when outcome == new_failures }}' > {POLICY}"
        ),
        "rm .kittify/config.yaml".to_owned(),
        "echo '{}' > .kittify/kittyc.yaml".to_owned(),
    ];
    for edit in edits {
        let project = gated(&[BUILD]);
        project.expect(PAUSED, RUN);
        project.expect(DONE, &format!("touch broken; {edit}"));

        project.expect(REFUSED, "kittyc move WP01 --to for_review");
        project.expect(1, REPORT);

        assert_eq!(lane(&project, "WP01"), "in_progress", "{edit}");
    }
}

#[test]
fn a_baseline_that_an_earlier_step_has_planted_does_not_count() {
    let project = with_agent(gated(&[BUILD]), "touch broken")
        .file(BASELINE, r#"{"failed": 1, "failures": [{"test": "t1"}]}"#);

    assert!(project.expect(REFUSED, RUN).contains("`t1`"));
}

#[test]
fn a_gate_that_a_step_has_weakened_holds_until_a_person_accepts_that() {
    let project = with_agent(gated(&[BUILD]), "touch broken; rm -f .kittify/config.yaml");

    let said = project.expect(REFUSED, RUN);
    assert!(
        said.contains("the review gate's settings changed while a step was at work"),
        "{said}"
    );
    assert!(
        project
            .expect(REFUSED, "kittyc resume")
            .contains("the run keeps the review gate that it had")
    );

    project.expect(DONE, "kittyc resume --accept-changes");
}

#[test]
fn a_gate_that_a_person_changes_between_steps_is_taken_over() {
    let project = with_agent(gated(&[BUILD]), "touch broken");
    project.expect(REFUSED, RUN);

    let said = project.expect(DONE, "rm .kittify/config.yaml; kittyc resume");

    assert!(!said.contains("RUN_SETTINGS_CHANGED"), "{said}");
}

#[test]
fn the_run_says_when_a_command_has_changed_the_charter_or_the_policy() {
    let step = "id: a, run: 'mkdir .kittify/policy && echo // > .kittify/policy/a.kitty && echo Rule >> .kittify/charter/charter.md'";

    let said = Project::with_steps(&[step], "").expect(DONE, RUN);

    assert!(
        said.contains("the charter and the policy changed while a step was at work"),
        "{said}"
    );
}

#[test]
fn a_step_cannot_approve_force_or_skip_its_own_package_past_the_gate() {
    let script = "touch broken
        for move in 'approved --review me --actor ada' 'done --force --reason mine' 'for_review --force --reason mine' 'for_review --skip-pre-review-gate'; do
          kittyc move WP01 --to $move; echo $? >> statuses
        done
        SPEC_KITTY_SYNC_DISABLE=1 kittyc move WP01 --to for_review; echo $? >> statuses
        rm broken; kittyc move WP01 --to for_review --actor ada";
    let project = with_agent(gated(&[BUILD]), script);

    project.expect(DONE, RUN);

    assert_eq!(project.read("statuses"), "4\n4\n4\n4\n4\n");
    let handed_in = project
        .rows()
        .into_iter()
        .find(|row| row["to_lane"] == "for_review")
        .unwrap();
    assert_eq!(handed_in["actor"], "build");
}

#[test]
fn an_agent_that_holds_the_step_cannot_approve_either_but_a_later_step_can() {
    let approve = "id: approve, depends_on: build, run: kittyc move WP01 --to approved --review ok --force --reason fine";
    let project = gated(&[BUILD, approve]);
    project.expect(PAUSED, RUN);
    project.expect(DONE, "kittyc next --agent ada --claim");

    let said = project.expect(
        REFUSED,
        "kittyc move WP01 --to approved --review ok --agent ada",
    );
    assert!(said.contains("a step cannot approve what it has built"));

    project.expect(DONE, REPORT);
    assert_eq!(lane(&project, "WP01"), "approved");
}

#[test]
fn a_command_in_a_step_goes_by_the_runs_policy() {
    let step = format!(
        "id: a, run: 'echo broken > {POLICY} && echo {{}} | kittyc eval gate_timeout > said'"
    );
    let project = Project::with_steps(&[&step], "").file(
        POLICY,
        "extend gate_timeout { ours: 7m when configured == none }",
    );

    project.expect(DONE, RUN);

    assert!(project.read("said").starts_with("7m"));
}

#[test]
fn four_eyes_is_one_line() {
    let rule = r#"extend lane_move { four_eyes: block when not force and to == approved and actor == built_by because "{package?.id ?? ""} is your own" }"#;
    let project = gated(&[BUILD]).file(POLICY, rule);
    project.expect(DONE, "for lane in claimed in_progress for_review; do kittyc move WP01 --to $lane --actor ada || exit; done");
    project.expect(DONE, "kittyc move WP01 --to in_review --actor bob");

    assert!(
        project
            .expect(
                REFUSED,
                "kittyc move WP01 --to approved --review ok --actor ada"
            )
            .contains("WP01 is your own")
    );
    project.expect(
        DONE,
        "kittyc move WP01 --to approved --review ok --actor bob",
    );
}

#[test]
fn four_eyes_holds_when_the_builder_hands_the_package_in_from_its_step() {
    let rule = "extend lane_move { four_eyes: block when not force and to == approved and actor == built_by }";
    let review = "id: review, depends_on: build, agent_profile: reviewer-renata, for_each: work_packages, lanes: {start: in_review, done: approved}";
    let script = "[ $KITTYC_STEP = review ] || kittyc move WP01 --to for_review";
    let project = with_agent(gated(&[BUILD, review]), script).file(POLICY, rule);

    assert!(project.expect(REFUSED, RUN).contains("four_eyes"));
}

#[test]
fn a_projects_own_name_wins_over_a_parameter_that_lane_move_has_gained() {
    let policy = "let actor = 3\nextend lane_move { ours: block when actor == 3 and to == blocked and not force }";

    Project::new()
        .file(POLICY, policy)
        .expect(DONE, "kittyc check --deny-warnings");
}

#[test]
fn who_may_answer_an_audit_depends_on_the_files_before_it() {
    let audit = "audit_steps: [{id: sign-off, title: Fine?, depends_on: test, audit: {trigger_mode: manual, enforcement: blocking}}]";
    let policy = r#"extend approval {
  billing: each file in files: not file.path.glob("billing/**") or approver == "ada" because "ada answers {audit} for {file.path}"
}"#;
    let steps = [
        "id: edit, run: mkdir billing && touch billing/tax",
        "id: test, depends_on: edit, run: 'true'",
    ];
    let project = Project::with_steps(&steps, audit)
        .file(POLICY, policy)
        .in_git();
    project.expect(PAUSED, RUN);

    insta::assert_snapshot!(project.expect(REFUSED, "kittyc answer approve"));
    project.expect(REFUSED, "kittyc next --answer reject");
    assert!(!project.read(LOG).contains("DecisionInputAnswered"));
    assert!(
        project
            .expect(DONE, "kittyc why sign-off")
            .contains("broken: `billing`")
    );

    project.expect(
        DONE,
        "KITTYC_ACTOR=ada kittyc answer approve && kittyc resume",
    );
}
