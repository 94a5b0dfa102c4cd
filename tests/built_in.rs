//! The built-in missions, with a script as their agent.

use serde_json::json;

use crate::lanes::lane;
use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, REPOSITORY};

const RUN: &str = "kittyc run software-dev --mission demo --input goal=Greet";
const SPEC: &str = "kitty-specs/demo/spec.md";
const BLOCKING: &str = "review: {fail_on_pre_review_regression: true}";

/// It does each step well, unless a file `on-STEP` has a script to run instead.
const AGENT: &str = r#"
    mkdir -p prompts "$KITTYC_MISSION_DIR/tasks"
    cat > prompts/$KITTYC_STEP
    echo $KITTYC_STEP >> ran
    [ -f on-$KITTYC_STEP ] && exec sh on-$KITTYC_STEP
    cd "$KITTYC_MISSION_DIR"
    case $KITTYC_STEP in
      specify) echo "By the agent" > spec.md ;;
      tasks) echo "By the agent" > tasks.md; echo "By the agent" > tasks/WP01-greet.md ;;
      discovery | research | plan) echo "By the agent" > $KITTYC_STEP.md ;;
      *) echo APPROVED ;;
    esac
"#;

fn project() -> Project {
    Project::new().autonomous().agent(AGENT)
}

fn ran(project: &Project) -> String {
    project.read("ran").trim().replace('\n', " ")
}

/// The tests fail while the file `broken` exists.
fn with_tests(project: Project, command: &str) -> Project {
    project.append(
        ".kittify/kittyc.yaml",
        &format!("review: {{command: {command}}}\n"),
    );
    project.file(
        "tests.sh",
        "[ ! -f broken ] || { echo 'FAIL greets: got Hi, wanted Hello'; exit 1; }",
    )
}

#[test]
fn a_refusal_at_the_end_stops_the_mission_and_is_shown() {
    for (mission, step) in [("software-dev", "accept"), ("plan", "review")] {
        let project = project().file(
            &format!("on-{step}"),
            "echo 'FR-002 is not met.'; echo REJECTED",
        );
        let said = project.expect(REFUSED, &format!("kittyc run {mission} --input goal=Greet"));
        assert!(said.contains("| FR-002 is not met."), "{said}");
    }
}

#[test]
fn a_mission_goes_on_from_what_is_written() {
    let cases: [(&[&str], &str); 3] = [
        (&["spec.md"], "plan tasks implement review accept"),
        (&["spec.md", "plan.md"], "tasks implement review accept"),
        (&["tasks/WP01-greet.md"], "implement review accept"),
    ];
    for (written, steps) in cases {
        let project = project();
        for name in written {
            project.write(&format!("kitty-specs/demo/{name}"), "By a person");
        }
        project.write(
            "kitty-specs/demo/meta.json",
            r#"{"mission": "software-dev"}"#,
        );
        let preview = project.json(DONE, "next --mission demo")["preview_step"].take();
        assert!(steps.starts_with(preview.as_str().unwrap()));
        project.expect(DONE, RUN);
        assert_eq!(ran(&project), steps);
        for name in written {
            assert_eq!(
                project.read(&format!("kitty-specs/demo/{name}")),
                "By a person"
            );
        }
    }
}

#[test]
fn what_fails_a_steps_checks_does_not_stand_in_for_it() {
    let project = project()
        .file(
            "kitty-specs/demo/meta.json",
            r#"{"change_mode": "bulk_edit"}"#,
        )
        .file("kitty-specs/demo/tasks/WP01-greet.md", "By a person");
    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("does not meet `ensures: occurrence_map_complete()`")
    );
}

#[test]
fn an_agents_early_draft_of_a_later_document_skips_no_step_before_it() {
    let project = project().file("on-discovery", "echo Draft > $KITTYC_MISSION_DIR/plan.md");
    project.expect(DONE, RUN);
    assert!(project.has(SPEC));
}

#[test]
fn a_reviewer_that_dies_uses_none_of_the_reviews() {
    let review = "case $KITTYC_ATTEMPT in 1|2|4) kill -KILL $$;; 3|5) echo REJECTED;; *) echo APPROVED;; esac";
    project().file("on-review", review).expect(DONE, RUN);
}

#[test]
fn an_empty_file_or_an_untouched_template_is_not_written() {
    let teams_template = "# Specification\n\nSay what is needed.\n";
    let unfilled =
        "# Specification: [FEATURE NAME]\n<!-- Fill in\nall of it. -->\n\n**Created**: [DATE]\n";
    for text in [
        "",
        "\u{feff}\r\n",
        unfilled,
        &teams_template.replace('\n', "\r\n"),
    ] {
        let project = project().file(SPEC, text).file(
            ".kittify/overrides/templates/spec-template.md",
            teams_template,
        );
        project.expect(DONE, RUN);
        assert_eq!(project.read(SPEC), "By the agent\n", "{text:?}");
        assert_eq!(
            project
                .sh("cat .kittify/runtime/kittyc/*/specify/1/earlier-spec.md")
                .text,
            text
        );
    }
}

#[test]
fn a_teams_template_replaces_the_brief_and_the_charter_follows() {
    let folder = ".kittify/overrides/missions/software-dev/command-templates";
    let project = with_tests(project(), "sh tests.sh")
        .file(
            &format!("{folder}/review.md"),
            "Review ${{ work_package.id }} our way, for $ARGUMENTS.\n",
        )
        .file(
            &format!("{folder}/plan.md"),
            "Use ${{ secrets.TOKEN }} in CI.\n",
        )
        .file(
            ".kittify/charter/charter.md",
            "---\nmode: autonomous\n---\n# Rules\n\nNever use `eval`.\n",
        );
    assert_eq!(
        project.json(DONE, "check")["warnings"][0]["code"],
        "MISSION_TEMPLATE_VERBATIM"
    );
    project.expect(DONE, RUN);
    assert!(
        project
            .read("prompts/plan")
            .starts_with("Use ${{ secrets.TOKEN }} in CI.\n")
    );
    insta::assert_snapshot!(project.read("prompts/review"));
}

#[test]
fn a_person_signs_off_and_a_rejection_goes_back_with_its_note() {
    let project = project();
    project.expect(PAUSED, &format!("{RUN} --input sign_off=true"));
    project.expect(DONE, "kittyc answer reject --note 'Cover the empty name.'");
    project.expect(PAUSED, "kittyc resume");
    assert!(
        project
            .read("prompts/specify")
            .contains("Cover the empty name.")
    );
    project.expect(
        PAUSED,
        "kittyc answer audit:spec-sign-off approve && kittyc resume",
    );
    project.expect(
        DONE,
        "kittyc answer audit:plan-sign-off approve && kittyc resume",
    );
    assert_eq!(
        ran(&project),
        "discovery specify specify plan tasks implement review accept"
    );
}

#[test]
fn a_copy_keeps_the_templates_and_takes_over_a_run() {
    let project = project()
        .file(
            ".kittify/overrides/missions/software-dev/command-templates/accept.md",
            "Accept it our way.",
        )
        .file("on-plan", "exit 1");
    project.expect(REFUSED, RUN);
    project.expect(
        DONE,
        "kittyc init --from software-dev && rm on-plan && kittyc check --deny-warnings",
    );
    let refusal = project.expect(MISTAKE, "kittyc run our-software-dev --mission demo");
    assert!(refusal.contains("`kittyc run our-software-dev --mission demo --accept-changes`"));

    project.write("on-tasks", "exit 1");
    project.expect(
        REFUSED,
        "kittyc run our-software-dev --mission demo --accept-changes",
    );
    project.expect(DONE, "rm on-tasks");
    assert_eq!(
        project.json(DONE, "resume")["mission_key"],
        "our-software-dev"
    );
    assert!(
        project
            .read("prompts/accept")
            .starts_with("Accept it our way.")
    );
}

#[test]
fn a_copy_of_each_mission_checks_cleanly() {
    let project = Project::new();
    for key in kittyc_compiler::BUILT_IN_KEYS {
        project.expect(DONE, &format!("kittyc init --from {key}"));
    }
    project.expect(DONE, "kittyc check --deny-warnings");
}

#[test]
fn an_empty_review_from_a_plain_command_approves_with_a_warning() {
    let said = project().file("on-review", "").expect(DONE, RUN);
    assert!(said.contains("the step `review[WP01]` passed, although it gave no verdict"));
}

#[test]
fn an_acceptance_with_no_verdict_is_shown_in_a_warning() {
    let said = project()
        .file("on-accept", "echo FR-1 needs a look")
        .expect(DONE, RUN);
    assert!(said.contains("the step `accept` passed, although it gave no verdict"));
    assert!(said.contains("it said: FR-1 needs a look"));
}

#[test]
fn reviews_that_run_out_say_why_and_how_to_overrule_them() {
    for (review, cause) in [
        ("REJECTED", "rejected the work"),
        ("LGTM", "did not end with APPROVED or REJECTED"),
    ] {
        let project = project().file("on-review", format!("echo {review}"));
        let said = project.expect(REFUSED, RUN);
        assert!(
            said.contains(&format!("the step `review[WP01]` {cause}")),
            "{said}"
        );
        let advised = said
            .split('`')
            .find(|quoted| quoted.starts_with("kittyc move"));
        project.expect(DONE, advised.unwrap());
        project.expect(DONE, "kittyc resume");
    }
}

#[test]
fn a_package_that_cannot_be_read_is_named_with_its_line() {
    let write = r#"cd "$KITTYC_MISSION_DIR"; mkdir -p tasks; printf -- '---\ntitle: Cart: discount\n---\n' > tasks/WP01-cart.md"#;
    let said = project().file("on-tasks", write).expect(REFUSED, RUN);
    assert!(
        said.contains("tasks/WP01-cart.md:2: this is not valid YAML"),
        "{said}"
    );
}

#[test]
fn a_limit_or_a_charter_in_the_wrong_file_earns_a_warning() {
    let said = Project::new()
        .file(".kittify/config.yaml", "max_access: read\n")
        .file(".kittify/charter.md", "Test everything.\n")
        .file("kittyc.yaml", "max_access: read\n")
        .expect(DONE, "kittyc check");
    for ignored in ["`max_access`", "`.kittify/charter.md`", "`kittyc.yaml`"] {
        assert!(said.contains(&format!("{ignored} is ignored")), "{said}");
    }
}

#[test]
fn a_reviewer_that_dies_is_tried_again_and_one_that_exits_with_1_rejects() {
    for (ending, steps) in [
        ("kill -KILL $$", "implement review review accept"),
        ("exit 1", "implement review implement review accept"),
    ] {
        let project = project().file("on-review", format!("rm on-review; {ending}"));
        project.expect(DONE, RUN);
        assert_eq!(
            ran(&project),
            format!("discovery specify plan tasks {steps}")
        );
    }
}

#[test]
fn resume_after_a_reviewer_died_each_time_repeats_no_work() {
    let project = project().file("on-review", "kill -KILL $$");
    project.expect(REFUSED, RUN);
    assert_eq!(lane(&project, "WP01"), "in_review");
    project.expect(DONE, "rm on-review ran && kittyc resume");
    assert_eq!(ran(&project), "review accept");
}

#[test]
fn a_discovery_that_writes_nothing_and_a_missing_goal_are_warned_of() {
    let warnings = project()
        .file("on-discovery", "")
        .json(DONE, "run software-dev")["warnings"]
        .take();
    assert_eq!(warnings[0]["code"], "MISSION_INPUT_NOT_GIVEN");
    assert_eq!(
        warnings[1]["message"],
        "the step `discovery` is done, but has not written `discovery.md`"
    );
}

#[test]
fn a_persons_move_stands_when_the_run_goes_on() {
    for (stuck_in, moved_to, steps) in [
        ("review", "approved", "accept"),
        ("review", "for_review", "review accept"),
        ("implement", "approved", "accept"),
    ] {
        let project = project().file("on-review", "echo REJECTED");
        if stuck_in == "implement" {
            project.write("on-implement", "[ $KITTYC_ATTEMPT = 1 ]");
        }
        project.expect(REFUSED, RUN);
        project.expect(
            DONE,
            &format!("kittyc move WP01 --to {moved_to} --force --reason ok --review me"),
        );
        project.expect(DONE, "rm on-review ran && kittyc resume");
        assert_eq!(ran(&project), steps, "{stuck_in}, then {moved_to}");
        assert_eq!(lane(&project, "WP01"), "approved");
    }
}

#[test]
fn a_regression_that_does_not_block_reaches_the_reviewer_and_the_retrospective() {
    let project = with_tests(project(), "sh tests.sh").file("on-implement", "touch broken");
    let said = project.expect(DONE, RUN);
    assert!(
        project
            .read("prompts/review")
            .contains("greets: got Hi, wanted Hello")
    );
    assert!(
        said.contains("retrospective: 1 regression at the review gate"),
        "{said}"
    );
    assert!(!project.read(crate::project::LOG).contains("got Hi"));
}

#[test]
fn a_blocked_attempt_is_told_the_message_and_where_the_output_is() {
    let project = with_tests(project(), "sh tests.sh")
        .file(".kittify/config.yaml", BLOCKING)
        .file(
            "on-implement",
            "touch broken; echo 'rm broken' > on-implement",
        );
    project.expect(DONE, RUN);
    let prompt = project.read("prompts/implement");
    assert!(prompt.contains("greets: got Hi, wanted Hello"));
    let output_file = prompt
        .split_whitespace()
        .find(|word| word.ends_with("tests.stdout"))
        .unwrap();
    assert!(project.read(output_file).starts_with("FAIL greets"));
}

#[test]
fn a_test_command_that_cannot_run_stops_a_blocking_mission_before_the_work() {
    let project = with_tests(project(), "pytets")
        .file(".kittify/config.yaml", BLOCKING)
        .file("on-implement", "touch broken");
    let said = project.expect(REFUSED, RUN);
    assert!(
        said.contains("the test command `pytets` cannot be run"),
        "{said}"
    );
    assert_eq!(ran(&project), "discovery specify plan tasks");

    project.write(
        ".kittify/kittyc.yaml",
        project
            .read(".kittify/kittyc.yaml")
            .replace("pytets", "sh tests.sh"),
    );
    assert!(
        project
            .expect(REFUSED, "kittyc resume")
            .contains("did not fail when work started: `greets`")
    );
}

#[test]
fn a_test_command_that_cannot_run_is_warned_of_first_when_nothing_blocks() {
    let said = with_tests(project(), "pytets").expect(DONE, RUN);
    assert!(
        said.find("there is no program `pytets`").unwrap() < said.find("start discovery").unwrap()
    );
}

#[test]
fn a_blocking_run_does_not_pass_failing_tests_for_lack_of_a_baseline() {
    let project = with_tests(project(), "pytets").file("on-implement", "touch broken; exit 1");
    project.expect(REFUSED, RUN);
    project.write(
        ".kittify/kittyc.yaml",
        project
            .read(".kittify/kittyc.yaml")
            .replace("pytets", "sh tests.sh"),
    );
    project.write(".kittify/config.yaml", BLOCKING);
    project.write("on-implement", "");
    let said = project.expect(REFUSED, "rm ran && kittyc resume");
    assert!(said.contains("there is no baseline"));
    assert_eq!(ran(&project), "implement");

    let advice = "kittyc move WP01 --to for_review --done --mission demo";
    assert!(said.contains(advice));
    project.expect(DONE, &format!("{advice} && kittyc resume"));
}

#[test]
fn a_projects_own_names_win_over_new_ones_and_change_no_built_in_mission() {
    let policy = "fn review_refuses(count: Int) -> Int = count\n\
                  classify document_written() -> Int { ours: 7 otherwise }\n\
                  test \"ours\" { review_refuses(document_written()) == 7 }\n";
    let project = project()
        .file(".kittify/policy/ours.kitty", policy)
        .file(SPEC, "By a person")
        .file("on-accept", "echo REJECTED");
    project.expect(DONE, "kittyc test");
    project.expect(REFUSED, RUN);
    project.expect(DONE, "rm on-accept && kittyc resume");
    assert_eq!(
        project.json(DONE, "replay --check")["undecidable"],
        json!([])
    );
}

#[test]
fn a_run_that_the_first_release_started_goes_on_with_a_plain_resume() {
    let project = Project::new();
    project.expect(
        DONE,
        &format!("cp -R '{REPOSITORY}/tests/stored/software-dev-1.0'/. ."),
    );
    let said = project.expect(DONE, "touch mended && kittyc resume");
    assert!(
        said.contains("gets `shell` access in `implement`"),
        "{said}"
    );
    assert_eq!(lane(&project, "WP01"), "approved");
    project.expect(DONE, "kittyc replay --check");
}
