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

fn run_state(project: &Project) -> Value {
    project.json(DONE, "status --mission demo")["missions"][0]["run"]["state"].take()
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
    assert_eq!(run_state(&project), "completed");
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
    assert_eq!(run_state(&project), "failed");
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
    assert_eq!(run_state(&project), "failed");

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
    assert_eq!(run_state(&project), "rejected");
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

    project.sh("timeout 0.5 kittyc resume");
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
