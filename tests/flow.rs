//! Groups, calls, stops, lists, loops, tolerated failures and clean-ups, as they run.

use serde_json::{Value, json};

use crate::project::{DONE, INTERRUPTED, PAUSED, Project, REFUSED, RUN};

const AUDIT: &str = "audit: {trigger_mode: manual, enforcement: blocking}";

/// A mission of these steps, written out in YAML, in which `note WORD` adds a line to the file `ran`.
fn mission(steps: &str) -> Project {
    let text = format!("key: demo\nshell: [sh, note.sh]\n{}\n", steps.trim_start());
    Project::new()
        .autonomous()
        .file("mission.yaml", text)
        .file("note.sh", "note() { echo \"$*\" >> ran; }\neval \"$1\"")
}

fn ran(project: &Project) -> Vec<String> {
    project.read("ran").lines().map(str::to_owned).collect()
}

#[test]
fn the_tree_shows_in_graph_dry_run_progress_status_and_why() {
    let project = Project::copy_of("tests/fix-issue");
    let mut said = String::new();
    for command in [
        "kittyc check && kittyc test",
        "kittyc graph .",
        "kittyc graph . --format mermaid",
        "kittyc graph . --format dot",
        "kittyc run . --dry-run",
        "kittyc run . --mission demo --input issue=Wrong",
        "kittyc status --mission demo",
        "kittyc why 'fix[b.txt]' --mission demo",
    ] {
        said += &format!("$ {command}\n{}\n", project.expect(DONE, command));
    }
    insta::assert_snapshot!(said);
}

#[test]
fn equal_items_and_items_with_any_characters_stay_apart_and_in_order() {
    let items = json!([
        "a",
        "a",
        "../../up",
        "$(touch hacked)",
        "x]#1/y",
        "two\nlines",
        "",
        "\u{1b}[31m"
    ]);
    let project = mission(r#"
max_parallel: 8
steps:
  - {id: list, title: List, run: cat items, returns: "[Text]"}
  - {id: each, title: Each, depends_on: list, for_each: steps.list.output, run: 'sleep 0.0$((9 - ${#KITTYC_ITEM} % 9)); printf "<%s>" "$KITTYC_ITEM"'}
  - {id: all, title: All, depends_on: each, stdin: "${{ json(steps.each.output) }}", run: cat > all}
  - {id: retrospective, title: Retrospective}"#)
    .file("items", items.to_string());

    let said = project.expect(DONE, RUN);

    let expected = items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| format!("<{}>", item.as_str().unwrap()));
    assert_eq!(project.read("all"), Value::from_iter(expected).to_string());
    assert!(!project.has("hacked"));
    assert!(!said.contains('\u{1b}'));
}

#[test]
fn a_list_over_max_items_starts_no_item_and_an_empty_one_is_said_aloud() {
    let project = mission(r#"
steps:
  - {id: list, title: List, run: cat items, returns: "[Int]"}
  - {id: each, title: Each, depends_on: list, for_each: steps.list.output, max_items: 2, run: note $KITTYC_ITEM}
  - {id: retrospective, title: Retrospective}"#)
    .file("items", "[1, 2, 3]");

    let refusal = project.expect(REFUSED, RUN);
    assert!(
        refusal.contains("error[STEP_LIMIT_EXCEEDED]") && refusal.contains("`max_items: 3`"),
        "{refusal}"
    );

    project.write("items", "[]");
    let said = project.expect(DONE, "kittyc resume --rerun list");
    assert!(said.contains("`each`") && said.contains("empty"), "{said}");
    assert!(!project.has("ran"));
}

#[test]
fn a_steps_own_max_parallel_lowers_that_of_the_run() {
    let project = mission(
        r#"
max_parallel: 4
steps:
  - {id: serial, title: One at a time, for_each: [a, b, c], max_parallel: 1, run: mkdir lock && sleep 0.05 && rmdir lock}
  - {id: together, title: Each waits for the other, for_each: [a, b], timeout: 20s, run: 'touch $KITTYC_ITEM && until test -e a -a -e b; do sleep 0.01; done'}
  - {id: retrospective, title: Retrospective}"#,
    );

    project.expect(DONE, RUN);
}

#[test]
fn a_when_that_reads_the_item_skips_single_items() {
    let project = mission(
        r#"
output: steps.each.output
steps:
  - {id: each, title: Each, for_each: [1, 2, 3], when: item % 2 == 1, run: echo $((KITTYC_ITEM * 10)), returns: Int}
  - {id: retrospective, title: Retrospective}"#,
    );

    assert_eq!(
        project.json(DONE, "run mission.yaml")["output"],
        json!([10, null, 30])
    );
}

#[test]
fn a_round_sees_the_one_before_and_running_out_of_rounds_fails() {
    let project = mission(
        r#"
steps:
  - id: double
    title: Double
    until: output > 10
    rounds: 3
    env: {LAST: "${{ previous ?? 1 }}"}
    run: note "round $KITTYC_ROUND after $LAST" && echo $((LAST * 2))
    returns: Int
  - {id: retrospective, title: Retrospective}"#,
    );

    let said = project.expect(REFUSED, RUN);

    assert_eq!(
        ran(&project),
        ["round 1 after 1", "round 2 after 2", "round 3 after 4"]
    );
    assert!(
        said.contains("has run out of rounds: after 3, `output > 10` is still false"),
        "{said}"
    );
}

#[test]
fn resume_goes_on_in_the_item_and_the_round_that_failed() {
    let project = mission(
        r#"
steps:
  - id: fix
    title: Fix
    for_each: [a, b]
    until: round == 2
    rounds: 2
    steps:
      - {id: edit, title: Edit, run: note edit $KITTYC_ITEM$KITTYC_ROUND}
      - {id: test, title: Test, depends_on: edit, run: test ! -e broken-$KITTYC_ITEM$KITTYC_ROUND}
  - {id: retrospective, title: Retrospective}"#,
    )
    .file("broken-b2", "");

    let report = project.json(REFUSED, "run mission.yaml --mission demo");
    assert!(
        report["message"]
            .as_str()
            .unwrap()
            .contains("`fix[b]#2/test`")
    );
    project.expect(DONE, "rm broken-b2 && kittyc resume");

    assert_eq!(ran(&project), ["edit a1", "edit a2", "edit b1", "edit b2"]);
}

#[test]
fn a_tolerated_failure_is_a_branch_and_the_run_completes() {
    let project = mission(
        r#"
steps:
  - {id: test, title: Test, run: echo 2 tests fail; exit 1, on_failure: continue}
  - {id: mend, title: Mend, depends_on: test, when: steps.test.state == failed, stdin: "${{ steps.test.failure ?? '' }}", run: cat > told}
  - {id: ship, title: Ship, depends_on: test, when: steps.test.output != none, run: note ship}
  - {id: retrospective, title: Retrospective}"#,
    );

    project.expect(DONE, RUN);

    assert!(project.read("told").contains("2 tests fail"));
    assert_eq!(project.steps()["test"]["state"], "failed");
    assert_eq!(project.steps()["ship"]["state"], "skipped");
    assert_eq!(project.run_state(), "completed");
}

#[test]
fn a_stop_ends_only_the_innermost_mission() {
    let callee = r#"
inputs: [{name: size, type: integer, required: true}]
output: inputs.size * 2
steps:
  - {id: large, title: It is too large, when: inputs.size > 2, stop: failed}
  - {id: small, title: It is small, depends_on: large, when: inputs.size == 1, stop: completed}
  - {id: work, title: Work, depends_on: small, env: {SIZE: "${{ inputs.size }}"}, run: echo work $SIZE >> ran}
  - {id: tidy, title: Tidy, depends_on: work, always: true, run: echo tidy >> ran}
"#;
    let project = mission(r#"
output: steps.call.output
steps:
  - {id: call, title: Call, for_each: [1, 2, 3], uses: ./callee.yaml, with: {size: "${{ item }}"}, on_failure: continue}
  - {id: retrospective, title: Retrospective}"#)
    .file("callee.yaml", callee);

    let report = project.json(DONE, "run mission.yaml");

    assert_eq!(report["output"], json!([2, 4, null]));
    assert_eq!(ran(&project), ["tidy", "work 2", "tidy", "tidy"]);
}

#[test]
fn a_stop_that_fails_ends_the_run_for_good_after_its_clean_up_and_retrospective() {
    let project = mission(
        r#"
steps:
  - {id: halt, title: Nothing to release, stop: failed}
  - {id: ship, title: Ship, depends_on: halt, run: note ship}
  - {id: tidy, title: Tidy, depends_on: ship, always: true, run: note tidy}
  - {id: retrospective, title: Retrospective}"#,
    );

    let said = project.expect(REFUSED, RUN);
    project.expect(REFUSED, "kittyc resume --mission demo");

    assert!(
        said.contains("error[MISSION_STOPPED]") && said.contains("Nothing to release"),
        "{said}"
    );
    assert_eq!(ran(&project), ["tidy"]);
    assert_eq!(project.steps()["retrospective"]["state"], "done");
    assert_eq!(project.run_state(), "failed");
}

#[test]
fn questions_and_hand_outs_work_in_items_rounds_and_calls() {
    let callee = format!(
        r#"
inputs: [{{name: tone}}]
output: steps.draft.output
steps:
  - {{id: draft, title: Draft, agent_profile: scribe-sally, prompt: "Be ${{{{ inputs.tone }}}}.", returns: Bool}}
audit_steps:
  - {{id: look, title: Good?, depends_on: draft, {AUDIT}}}
"#
    );
    let project = mission(
        r#"
steps:
  - {id: write, title: Write, for_each: [en], uses: ./callee.yaml, until: output, rounds: 2}
  - {id: retrospective, title: Retrospective}"#,
    )
    .file("callee.yaml", callee);
    project.expect(PAUSED, RUN);

    let mut waited_for = Vec::new();
    for reply in [
        "",
        "--answer brief",
        "--agent ada --result success --note false",
        "--answer approve",
        "--agent ada --step 'write[en]#2/draft' --result success --note true",
        "--answer approve",
    ] {
        let next = project.json(DONE, &format!("next --mission demo {reply}"));
        waited_for.push(
            ["decision_id", "step_id", "kind"]
                .iter()
                .find_map(|key| next[key].as_str())
                .unwrap()
                .to_owned(),
        );
    }

    assert_eq!(
        waited_for,
        [
            "input:write.tone",
            "write[en]#1/draft",
            "audit:write[en]#1/look",
            "write[en]#2/draft",
            "audit:write[en]#2/look",
            "terminal"
        ]
    );
}

#[test]
fn a_run_keeps_the_text_of_the_missions_that_it_calls() {
    let project = mission("steps:\n  - {id: call, title: Call, requires_inputs: go, uses: ./callee.yaml}\n  - {id: retrospective, title: Retrospective}")
        .file("callee.yaml", "steps: [{id: say, title: Say, run: echo old >> ran}]");
    project.expect(PAUSED, RUN);
    project.write(
        "callee.yaml",
        "steps: [{id: say, title: Say, run: echo new >> ran}]",
    );

    let refusal = project.sh("kittyc resume --input go=yes").text;
    project.expect(
        DONE,
        "rm callee.yaml && kittyc resume --ignore-changes --input go=yes",
    );

    assert!(refusal.contains("call/say"), "{refusal}");
    assert_eq!(ran(&project), ["old"]);
}

fn with_server(test: &str, more: &str) -> Project {
    mission(&format!(
        "
steps:
  - {{id: start, title: Start, run: note start && test ! -e no-port}}
  - {{id: seed, title: Seed, depends_on: start, run: note seed}}
  - {{id: test, title: Test, depends_on: seed, {test}}}
  - {{id: stop, title: Stop, depends_on: test, always: true, undoes: start, run: note stop}}
  - {{id: retrospective, title: Retrospective}}
{more}"
    ))
}

#[test]
fn a_clean_up_hides_no_failure_and_resume_does_again_only_what_it_undid() {
    let project = with_server("run: note test && test -e mended", "");

    project.expect(REFUSED, RUN);
    assert_eq!(ran(&project), ["start", "seed", "test", "stop"]);
    assert_eq!(project.run_state(), "failed");

    project.expect(DONE, "rm ran && touch mended && kittyc resume");
    assert_eq!(ran(&project), ["start", "test", "stop"]);
}

#[test]
fn a_clean_up_runs_after_a_rejection_and_not_during_the_question() {
    let project = with_server(
        "steps: [{id: a, title: A, run: 'true'}], audit_steps: [{id: look, title: Good?, audit: {trigger_mode: manual, enforcement: blocking}}]",
        "",
    );

    project.expect(PAUSED, RUN);
    assert_eq!(ran(&project), ["start", "seed"]);

    project.expect(
        REFUSED,
        "kittyc answer reject; kittyc resume --mission demo",
    );
    assert_eq!(ran(&project), ["start", "seed", "stop"]);
    assert_eq!(project.run_state(), "rejected");
}

#[test]
fn a_clean_up_runs_after_the_first_interrupt() {
    let project = with_server("run: echo $$ > pid; sleep 60", "");
    let mut kittyc = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");

    project.expect(DONE, &format!("kill -INT {}", kittyc.id()));

    assert_eq!(kittyc.wait().unwrap().code(), Some(INTERRUPTED));
    assert_eq!(ran(&project), ["start", "seed", "stop"]);
}

#[test]
fn a_second_interrupt_stops_the_clean_up() {
    let project = mission(
        "
steps:
  - {id: work, title: Work, run: echo $$ > working; sleep 60}
  - {id: tidy, title: Tidy, depends_on: work, always: true, run: echo $$ > pid; sleep 60; note tidy}
  - {id: retrospective, title: Retrospective}",
    );
    let mut kittyc = project.spawn("run mission.yaml --mission demo");
    let interrupt = format!("kill -INT {}", kittyc.id());

    project.wait_for("working");
    project.expect(DONE, &interrupt);
    project.wait_for("pid");
    // Two signals in quick succession count as one.
    project.expect(DONE, &format!("sleep 0.3; {interrupt}"));

    assert_eq!(kittyc.wait().unwrap().code(), Some(INTERRUPTED));
    assert!(!project.is_alive("pid") && !project.has("ran"));
}

#[test]
fn a_clean_up_is_skipped_if_what_it_undoes_never_started() {
    let project = mission(
        "
steps:
  - {id: build, title: Build, run: 'false'}
  - {id: start, title: Start, depends_on: build, run: note start}
  - {id: stop, title: Stop, depends_on: start, always: true, undoes: start, run: note stop}
  - {id: retrospective, title: Retrospective}",
    );

    project.expect(REFUSED, RUN);

    assert!(!project.has("ran"));
}

#[test]
fn a_backoff_holds_no_slot_and_outlasts_a_crash() {
    let project = mission(
        "
steps:
  - {id: flaky, title: Flaky, run: note flaky; exit 1, attempts: 2, backoff: 1h}
  - {id: other, title: Other, run: echo $$ > pid}
  - {id: retrospective, title: Retrospective}",
    );
    let mut kittyc = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");
    kittyc.kill().and_then(|()| kittyc.wait()).unwrap();

    let said = project.sh("timeout 1 kittyc resume").text;
    assert!(said.contains("`flaky` is tried again in 35"), "{said}");
    assert_eq!(ran(&project), ["flaky"]);

    project.expect(REFUSED, "KITTYC_CLOCK_SPEED=1000000 kittyc resume");
    assert_eq!(ran(&project), ["flaky", "flaky"]);
}

#[test]
fn a_value_too_large_for_a_variable_is_refused_and_fits_stdin() {
    let large = "id: large, run: 'yes | head -c 200000'";
    let project = Project::with_steps(
        &[
            large,
            r#"id: read, depends_on: large, env: {TEXT: "${{ steps.large.output }}"}, run: touch started"#,
        ],
        "",
    );
    let refusal = project.expect(REFUSED, RUN);
    assert!(
        refusal.contains("error[STEP_LIMIT_EXCEEDED]") && refusal.contains("`stdin`"),
        "{refusal}"
    );
    assert!(!project.has("started"));

    let project = Project::with_steps(
        &[
            large,
            r#"id: read, depends_on: large, stdin: "${{ steps.large.output }}", run: cat > copy"#,
        ],
        "",
    );
    project.expect(DONE, RUN);
    assert_eq!(project.read("copy").len(), 199_999);
}

#[test]
fn a_computed_cwd_cannot_leave_the_project() {
    let step = r#"id: build, for_each: [web, ..], cwd: "${{ item }}", run: touch built, verify: test -e built"#;
    let project = Project::with_steps(&[step], "").file("web/index.html", "");

    let refusal = project.expect(REFUSED, RUN);

    assert!(project.has("web/built"));
    assert!(!project.has("../built"));
    assert!(refusal.contains("its `cwd`, `..`"), "{refusal}");
}

#[test]
fn a_steps_shell_and_env_win_over_the_missions() {
    let steps = [
        "id: strict, run: 'false | true', on_failure: continue",
        "id: plain, shell: sh -c, env: {WHO: step}, run: 'false | echo $WHO $WHERE > said'",
    ];
    let project = Project::with_steps(
        &steps,
        "shell: bash -o pipefail\nenv: {WHO: mission, WHERE: here}",
    );

    project.expect(DONE, RUN);

    assert_eq!(project.steps()["strict"]["state"], "failed");
    assert_eq!(project.read("said"), "step here\n");
}

#[test]
fn a_group_can_go_through_the_work_packages() {
    let project = mission(
        "
steps:
  - id: build
    title: Build
    for_each: work_packages
    lanes: {start: [planned, claimed, in_progress], done: for_review}
    until: round == 2
    rounds: 2
    steps:
      - {id: edit, title: Edit, run: note $KITTYC_WORK_PACKAGE $KITTYC_ROUND}
  - {id: retrospective, title: Retrospective}",
    )
    .file(
        "kitty-specs/demo/tasks/WP01.md",
        "---\nwork_package_id: WP01\n---\n",
    )
    .file(
        "kitty-specs/demo/tasks/WP02.md",
        "---\nwork_package_id: WP02\n---\n",
    );

    project.expect(DONE, RUN);

    assert_eq!(ran(&project), ["WP01 1", "WP01 2", "WP02 1", "WP02 2"]);
    assert_eq!(crate::lanes::lane(&project, "WP01"), "for_review");
}

#[test]
fn an_audit_can_ask_about_each_item() {
    let project = mission(&format!(
        "
output: steps.look.output
steps:
  - {{id: retrospective, title: Retrospective, depends_on: look}}
audit_steps:
  - {{id: look, title: Good?, for_each: [a, b], on_failure: continue, {AUDIT}}}"
    ));
    project.expect(PAUSED, RUN);

    project.expect(
        PAUSED,
        "kittyc answer 'audit:look[a]' reject --note Late && kittyc resume",
    );
    project.expect(DONE, "kittyc answer 'audit:look[b]' approve --note Fine");

    assert_eq!(
        project.json(DONE, "resume")["output"],
        json!(["Late", "Fine"])
    );
    assert_eq!(project.steps()["look[a]"]["state"], "failed");
}

#[test]
fn a_rework_cleans_up_before_it_starts_a_step_again() {
    let project = mission(
        "
steps:
  - {id: build, title: Build, run: note build}
  - {id: start, title: Start, depends_on: build, run: note start}
  - {id: test, title: Test, depends_on: start, run: test $KITTYC_ATTEMPT = 2, rework: build}
  - {id: stop, title: Stop, depends_on: test, always: true, undoes: start, run: note stop}
  - {id: retrospective, title: Retrospective}",
    );

    project.expect(DONE, RUN);

    assert_eq!(
        ran(&project),
        ["build", "start", "stop", "build", "start", "stop"]
    );
}

#[test]
fn resume_gets_past_a_clean_up_that_failed_because_its_step_did() {
    let project = mission(
        "
steps:
  - {id: start, title: Start, run: test -e mended && touch database}
  - {id: stop, title: Stop, depends_on: start, always: true, undoes: start, run: rm database}
  - {id: retrospective, title: Retrospective}",
    );
    project.expect(REFUSED, RUN);

    project.expect(DONE, "touch mended && kittyc resume");
}

#[test]
fn a_rerun_after_a_crash_in_a_clean_up_does_again_what_that_undid() {
    let project = mission("
steps:
  - {id: start, title: Start, run: touch database}
  - {id: test, title: Test, depends_on: start, run: test -e database}
  - {id: stop, title: Stop, depends_on: test, always: true, undoes: start, run: 'rm database && { test -e pid || { echo $$ > pid && sleep 60; }; }'}
  - {id: retrospective, title: Retrospective}");
    project.crash_in_step("run mission.yaml --mission demo");

    project.expect(DONE, "kittyc resume --rerun test");
}

#[test]
fn every_item_of_a_clean_up_runs_although_one_fails() {
    let project = mission("
steps:
  - {id: work, title: Work, run: 'false'}
  - {id: stop, title: Stop, depends_on: work, always: true, for_each: [a, b, c], run: note $KITTYC_ITEM && test $KITTYC_ITEM != a}
  - {id: retrospective, title: Retrospective}");

    project.expect(REFUSED, RUN);

    assert_eq!(ran(&project), ["a", "b", "c"]);
}

#[test]
fn a_rejection_is_final_while_its_clean_up_is_still_to_come() {
    let project = with_server(
        &format!(
            "steps: [{{id: a, title: A, run: 'true'}}], audit_steps: [{{id: look, title: Good?, {AUDIT}}}]"
        ),
        "",
    );
    project.expect(PAUSED, RUN);
    project.sh("kittyc answer reject");

    let refusal = project.json(REFUSED, "resume --mission demo --rerun look");

    assert_eq!(refusal["error_code"], "AUDIT_REJECTED");
}

#[test]
fn a_once_item_is_known_again_in_a_list_that_has_changed() {
    let project = mission(r#"
max_parallel: 4
steps:
  - {id: list, title: List, run: cat items, returns: "[Text]"}
  - {id: publish, title: Publish, depends_on: list, for_each: steps.list.output, once: true, run: note "$KITTYC_ITEM"}
  - {id: check, title: Check, depends_on: publish, run: 'false'}
  - {id: retrospective, title: Retrospective}"#)
    .file("items", r#"["a", "b!"]"#);
    project.expect(REFUSED, RUN);

    project.write("items", r#"["new!", "b!", "a"]"#);
    project.expect(PAUSED, "rm ran && kittyc resume --rerun list");

    assert_eq!(ran(&project), ["new!"]);
}

#[test]
fn a_loop_that_is_given_more_rounds_goes_on_where_it_was() {
    let looping = |rounds: u32| {
        format!(
            "key: demo\nsteps:\n  - {{id: a, title: A, until: round == 3, rounds: {rounds}, run: echo $KITTYC_ROUND >> ran}}\n  - {{id: retrospective, title: R}}"
        )
    };
    let project = Project::new().autonomous().file("mission.yaml", looping(2));
    project.expect(REFUSED, RUN);

    project.write("mission.yaml", looping(5));
    project.expect(DONE, "kittyc resume --accept-changes");

    assert_eq!(ran(&project), ["1", "2", "3"]);
}

#[test]
fn a_list_that_is_edited_after_it_began_says_how_to_take_the_new_items() {
    let project = Project::with_steps(
        &["id: a, for_each: [good, bad], run: test $KITTYC_ITEM != bad"],
        "",
    );
    project.expect(REFUSED, RUN);
    project.write(
        "mission.yaml",
        project
            .read("mission.yaml")
            .replace("[good, bad]", "[good, better]"),
    );

    let said = project.expect(REFUSED, "kittyc resume --accept-changes");

    assert!(
        said.contains("`--rerun a` starts it over with the new ones"),
        "{said}"
    );
    project.expect(DONE, "kittyc resume --rerun a");
}

#[test]
fn a_list_whose_items_were_all_at_work_is_not_skipped_by_a_stop() {
    let steps = [
        "id: slow, for_each: [a], run: sleep 0.3",
        "id: quick, run: 'true'",
        "id: enough, depends_on: quick, stop: completed",
    ];
    let project = Project::with_steps(&steps, "max_parallel: 2");

    project.expect(DONE, RUN);

    assert_eq!(project.steps()["slow"]["state"], "done");
}

#[test]
fn an_expression_that_fails_for_one_item_fails_only_that_item() {
    let step = r#"id: a, for_each: [5, 0], env: {SHARE: "${{ 10 / item }}"}, run: echo $SHARE, on_failure: continue"#;
    let project = Project::with_steps(&[step], "output: steps.a.output");

    assert_eq!(
        project.json(DONE, "run mission.yaml")["output"],
        json!(["2", null])
    );
}

#[test]
fn the_lines_of_a_file_are_the_same_items_however_it_was_saved() {
    let steps = [
        "id: list, run: cat list.txt",
        "id: each, depends_on: list, for_each: steps.list.output.lines(), run: printf $KITTYC_ITEM",
    ];
    let project = Project::with_steps(&steps, "output: steps.each.output")
        .file("list.txt", "\u{feff}a\r\nb\r\n");

    assert_eq!(
        project.json(DONE, "run mission.yaml")["output"],
        json!(["a", "b"])
    );
}

#[test]
fn an_agent_in_the_project_is_found_from_any_cwd_and_is_told_only_its_own_item() {
    let step = r#"id: a, cwd: web, for_each: inputs.pages, agent_profile: generic-agent, prompt: "Write ${{ item }}.""#;
    let project = Project::with_steps(
        &[step],
        r#"inputs: [{name: pages, type: "[Text]", default: [home, shop]}]"#,
    )
    .file("web/index.html", "")
    .file("agent", "#!/bin/sh\ncat > $KITTYC_ITEM")
    .file(
        ".kittify/kittyc.yaml",
        "agents: {default: {command: [./agent]}}",
    );

    project.expect(DONE, &format!("chmod +x agent && {RUN}"));

    let prompt = project.read("web/home");
    assert!(
        prompt.contains("Write home.") && !prompt.contains("shop"),
        "{prompt}"
    );
}

#[test]
fn a_rework_from_outside_a_group_waits_for_the_clean_up_in_it() {
    let project = mission("
max_parallel: 2
steps:
  - {id: build, title: Build, run: note build && test $KITTYC_ATTEMPT = 1}
  - {id: lint, title: Lint, depends_on: build, rework: build, run: 'until test -e up; do sleep 0.01; done; note lint; exit 1'}
  - id: group
    title: Test
    depends_on: build
    steps:
      - {id: start, title: Start, run: touch up}
      - {id: test, title: Test, depends_on: start, run: 'until grep -q lint ran; do sleep 0.01; done; sleep 0.3'}
      - {id: stop, title: Stop, depends_on: test, always: true, undoes: start, run: note stop}
  - {id: retrospective, title: Retrospective}");

    project.expect(REFUSED, RUN);

    assert_eq!(ran(&project), ["build", "lint", "stop", "build"]);
}
