//! A mission's `invariants`: proved by `check`, and checked in each run.

use serde_json::{Value, json};

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, RUN};

const AUDIT: &str = "audit: {trigger_mode: manual, enforcement: blocking}";

fn mission(steps: &[&str], rest: &str) -> Project {
    Project::with_steps(steps, &rest.replace("AUDIT", &format!("title: T, {AUDIT}")))
}

#[track_caller]
fn assert_proved(project: &Project) {
    project.expect(DONE, "kittyc check mission.yaml --deny-warnings");
}

/// The counterexample, once it has been pasted into `tests` and has broken the invariant there too.
#[track_caller]
fn counterexample(project: &Project) -> Value {
    let report = project.json(MISTAKE, "check mission.yaml");
    assert_eq!(
        report["error_code"], "MISSION_INVARIANT_BROKEN",
        "{report:#}"
    );
    let run = report["details"]["run"].clone();
    let text = project.read("mission.yaml");
    let without_tests = text.split("\ntests:").next().unwrap();
    project.write("pasted.yaml", format!("{without_tests}\ntests: [{run}]\n"));
    let played = project.expect(REFUSED, "kittyc test pasted.yaml");
    assert!(played.contains("this run breaks the invariant"), "{played}");
    run
}

#[track_caller]
fn reason_for_no_proof(project: &Project) -> Value {
    let report = project.json(DONE, "check mission.yaml");
    assert_eq!(
        report["warnings"][0]["code"], "MISSION_INVARIANT_UNPROVEN",
        "{report:#}"
    );
    report["warnings"][0]["details"]["reason"].clone()
}

fn edit(project: &Project, old: &str, new: &str) {
    let text = project.read("mission.yaml");
    assert!(text.contains(old), "there is no `{old}`");
    project.write("mission.yaml", text.replacen(old, new, 1));
}

#[test]
fn each_way_around_the_release_approval_is_told() {
    let edits = [
        ("    depends_on: approval\n", ""),
        (
            "    depends_on: notes\n",
            "    depends_on: notes\n    when: not exists(\"HOTFIX\")\n",
        ),
        (
            "    depends_on: notes\n",
            "    depends_on: notes\n    on_failure: continue\n",
        ),
    ];
    let mut told = String::new();
    for (old, new) in edits {
        let project = Project::copy_of("examples/release");
        assert_proved(&project);
        edit(&project, old, new);

        counterexample(&project);
        told += &project.expect(MISTAKE, "kittyc check mission.yaml");
        project.expect(MISTAKE, RUN);
        assert!(!project.has("kitty-specs/demo"));
    }
    insta::assert_snapshot!(told);
}

#[test]
fn the_one_answer_that_skips_a_gate_is_found() {
    for (when, answer) in [
        (
            "steps.triage.output.score != 7777",
            json!({"score": 7777, "path": "other", "risk": 0}),
        ),
        (
            "steps.triage.output.score % 10000 != 4242",
            json!({"score": 4242, "path": "other", "risk": 0}),
        ),
        (
            "not steps.triage.output.path.glob('docs/*.md')",
            json!({"score": 0, "path": "docs/.md", "risk": 0}),
        ),
        (
            "steps.triage.output.risk <= 0.25 or steps.triage.output.risk >= 0.26",
            json!({"score": 0, "path": "other", "risk": 0.251}),
        ),
    ] {
        let project = mission(
            &[
                "id: triage, run: x, returns: Triage",
                "id: ship, depends_on: gate, run: x",
            ],
            &format!(
                r#"
policy: "type Triage {{ score: Int, path: Text, risk: Decimal }}"
audit_steps: [{{id: gate, depends_on: triage, when: "{when}", AUDIT}}]
invariants: [{{name: gated, before: ship, holds: steps.gate.approved}}]
"#
            ),
        );

        assert_eq!(
            counterexample(&project)["answers"]["triage"],
            answer,
            "{when}"
        );
    }
}

#[test]
fn an_audit_that_passes_unasked_is_not_approved() {
    let scores = "user_customer_impact: 0, architectural_system_impact: 0, data_security_compliance_impact: 0, operational_reliability_impact: 0, financial_commercial_impact: 0, cross_team_blast_radius: 0";
    let project = mission(
        &["id: ship, depends_on: gate, run: x"],
        &format!(
            "audit_steps: [{{id: gate, significance: {{dimensions: {{{scores}}}}}, AUDIT}}]
invariants: [{{name: gated, before: ship, holds: steps.gate.approved}}]"
        ),
    );

    assert!(
        project
            .expect(MISTAKE, "kittyc check mission.yaml")
            .contains("`gate` passes, and nobody is asked")
    );
}

#[test]
fn the_order_in_the_file_proves_nothing_since_jobs_can_change_it() {
    let project = mission(
        &["id: test, run: x", "id: ship, run: x"],
        "invariants: [{name: tested, before: ship, holds: steps.test.state == done}]",
    );

    assert_eq!(counterexample(&project)["jobs"], 2);
    edit(&project, "id: ship,", "id: ship, depends_on: test,");
    assert_proved(&project);
}

#[test]
fn a_race_comes_with_its_order() {
    let project = mission(
        &[
            "id: a, run: x",
            "id: b, run: x",
            "id: c, depends_on: b, run: x",
        ],
        "max_parallel: 2\ninvariants: [{name: a_first, before: c, holds: steps.a.state == done}]",
    );

    assert_eq!(counterexample(&project)["order"], json!(["b", "a"]));
}

#[test]
fn a_rework_can_outdate_an_approval() {
    let project = mission(
        &[
            "id: serve, run: x",
            "id: build, depends_on: serve, run: x",
            "id: test, depends_on: build, run: x, rework: build",
            "id: tidy, depends_on: [serve, build], always: true, undoes: serve, run: x",
            "id: ship, depends_on: [gate, test], run: x",
        ],
        "audit_steps: [{id: gate, depends_on: serve, AUDIT}]
invariants: [{name: gated, before: ship, holds: steps.gate.approved}]",
    );

    let told = project.expect(MISTAKE, "kittyc check mission.yaml");

    assert!(
        told.contains("`test` sends the work back to `build`"),
        "{told}"
    );
    assert_eq!(
        counterexample(&project)["fails"],
        json!([{"step": "test", "attempt": 1}])
    );
}

#[test]
fn a_clean_up_is_proved_to_run_whatever_fails() {
    let project = mission(
        &[
            "id: serve, run: x",
            "id: test, depends_on: serve, run: x",
            "id: tidy, depends_on: test, always: true, undoes: serve, run: x",
        ],
        "invariants: [{name: tidied, at: end, holds: steps.serve.state != done or steps.tidy.state != pending}]",
    );

    assert_proved(&project);
    edit(&project, " always: true, undoes: serve,", "");
    let run = counterexample(&project);
    assert_eq!(run["fails"], json!(["test"]));
}

#[test]
fn every_item_of_a_long_list_is_covered() {
    let project = mission(
        &[
            r#"id: guard, when: "inputs.hosts.any(host => host.starts_with('prod'))", stop: failed"#,
            "id: wipe, depends_on: guard, for_each: inputs.hosts, max_items: 1000, run: x, returns: Int, ensures: output == 0",
            "id: report, depends_on: wipe, run: x",
        ],
        r#"
inputs: [{name: hosts, type: "[Text]", required: true}]
invariants:
  - {name: spares_production, before: wipe, holds: item != "prod-1"}
  - {name: all_wiped, before: report, holds: steps.wipe.output.all(left => left == 0)}
"#,
    );

    assert_proved(&project);
    edit(&project, "starts_with('prod')", "ends_with('prod')");
    assert_eq!(
        counterexample(&project)["inputs"],
        json!({"hosts": ["prod-1"]})
    );
}

#[test]
fn a_loop_of_many_rounds_costs_no_more_than_one_of_few() {
    let project = mission(
        &[
            "id: poll, run: x, returns: Int, until: output >= 3, rounds: 100000",
            "id: ship, depends_on: poll, run: x",
        ],
        "invariants: [{name: ready, before: ship, holds: steps.poll.output > 2}]",
    );

    assert_proved(&project);
    edit(&project, "> 2}", "> 3}");
    assert_eq!(counterexample(&project)["answers"], json!({"poll": 3}));
}

#[test]
fn a_value_is_followed_into_a_called_mission_and_back() {
    let project = mission(
        &[
            "id: triage, run: x, returns: Change, ensures: output.risk != high",
            r#"id: deploy, depends_on: triage, uses: deploy.yaml, with: {change: "${{ steps.triage.output }}"}"#,
            "id: announce, depends_on: deploy, run: x",
        ],
        r#"
policy: "enum Risk { low, high }\ntype Change { size: Int, risk: Risk }"
invariants: [{name: small, before: announce, holds: steps.deploy.output == steps.triage.output.size}]
"#,
    )
    .file(
        "deploy.yaml",
        r#"
policy: "enum Risk { high, low }\ntype Change { risk: Risk, size: Int }"
inputs: [{name: change, type: Change, required: true}]
steps: [{id: push, title: Push, run: x}]
output: inputs.change.size
invariants: [{name: not_risky, before: push, holds: inputs.change.risk == low}]
"#,
    );

    assert_proved(&project);
    edit(&project, ", ensures: output.risk != high", "");
    assert_eq!(
        counterexample(&project)["answers"]["triage"]["risk"],
        "high"
    );
}

#[test]
fn a_missing_output_counts_against_an_invariant_that_does_not_allow_for_it() {
    let project = mission(
        &[
            "id: scan, run: x, returns: Int, ensures: output < 5, on_failure: continue",
            "id: ship, depends_on: scan, run: x",
        ],
        "invariants: [{name: few, before: ship, holds: steps.scan.output < 5}]",
    );

    assert_eq!(counterexample(&project)["fails"], json!(["scan"]));
    edit(
        &project,
        "holds: steps",
        "holds: steps.scan.output == none or steps",
    );
    assert_proved(&project);
}

#[test]
fn files_and_changes_are_inputs_too() {
    let project = mission(
        &["id: edit, run: x", "id: ship, depends_on: gate, run: x"],
        r#"
audit_steps:
  - {id: gate, depends_on: edit, when: "steps.edit.files.any(file => file.path.glob('billing/*')) and not exists('WAIVER')", AUDIT}
invariants:
  - {name: gated, before: ship, holds: "steps.gate.approved or steps.edit.files.all(file => file.path != 'billing/a')"}
"#,
    );

    let run = counterexample(&project);
    assert_eq!(
        [&run["files"], &run["changes"]],
        [&json!(["WAIVER"]), &json!({"edit": ["billing/a"]})]
    );
    edit(&project, " and not exists('WAIVER')", "");
    assert_proved(&project);
}

#[test]
fn sixty_parallel_steps_are_proved_and_refuted() {
    let names = Vec::from_iter((0..60).map(|number| format!("s{number}")));
    let mut steps = Vec::from_iter(
        names
            .iter()
            .map(|name| format!("id: {name}, run: x, attempts: 3")),
    );
    steps.push("id: ship, depends_on: gate, run: x".to_owned());
    let all_done = Vec::from_iter(
        names
            .iter()
            .map(|name| format!("steps.{name}.state == done")),
    )
    .join(" and ");
    let project = mission(
        &Vec::from_iter(steps.iter().map(String::as_str)),
        &format!(
            "max_parallel: 60
audit_steps: [{{id: gate, depends_on: [{}], AUDIT}}]
invariants:
  - {{name: gated, before: ship, holds: steps.gate.approved}}
  - {{name: all_done, before: ship, holds: {all_done}}}
  - {{name: shipped, at: end, holds: not steps.gate.approved or steps.ship.state != pending}}",
            names.join(", ")
        ),
    );

    assert_proved(&project);
    edit(&project, "id: s41,", "id: s41, on_failure: continue,");
    assert_eq!(counterexample(&project)["fails"], json!(["s41"]));
}

#[test]
fn steps_for_packages_that_the_invariant_does_not_name_hide_no_run() {
    let review =
        "id: review, for_each: work_packages, lanes: {start: in_review, done: approved}, run: x";
    let after = mission(
        &[review, "id: ship, depends_on: review, run: x"],
        "inputs: [{name: safe, type: boolean, default: true}]
invariants: [{name: safe, before: ship, holds: inputs.safe}]",
    );
    let between = mission(
        &[
            "id: close, when: inputs.closes, for_each: work_packages, lanes: {done: canceled}, run: x",
            "id: pause, depends_on: close, run: x",
            "id: build, depends_on: pause, for_each: work_packages, lanes: {start: claimed, done: in_progress}, run: x",
        ],
        "inputs: [{name: closes, type: boolean, default: true}]
invariants: [{name: never, before: build, holds: 1 == 2}]",
    );

    assert_eq!(counterexample(&after)["inputs"], json!({"safe": false}));
    assert_eq!(counterexample(&between)["inputs"], json!({"closes": false}));
}

#[test]
fn each_list_that_a_step_may_go_through_is_covered() {
    let project = mission(
        &[
            "id: a, run: x, on_failure: continue",
            r#"id: each, depends_on: a, run: x, for_each: 'if steps.a.state == done then ["dev", "qa"] else ["prod", "eu"]'"#,
        ],
        r#"invariants: [{name: never_prod, before: each, holds: item != "prod"}]"#,
    );

    assert_eq!(counterexample(&project)["fails"], json!(["a"]));
}

#[test]
fn files_that_were_there_earlier_prove_nothing() {
    let project = mission(
        &[
            "id: look, output: inputs.files.all(f => exists(f)), steps: [{id: a, title: T, run: x}]",
            "id: ship, depends_on: look, when: steps.look.output, run: x",
        ],
        r#"
inputs: [{name: files, type: "[Text]", required: true}]
invariants: [{name: there, before: ship, holds: inputs.files.all(f => exists(f))}]
"#,
    );

    assert_eq!(reason_for_no_proof(&project), "unplayable");
}

#[test]
fn an_invariant_that_may_divide_by_zero_is_broken() {
    let project = mission(
        &["id: ship, run: x"],
        "inputs: [{name: n, type: integer, required: true}]
invariants: [{name: rate, before: ship, holds: 10 / inputs.n > 1 or inputs.n == inputs.n}]",
    );

    assert_eq!(counterexample(&project)["inputs"], json!({"n": 0}));
    edit(&project, "holds: ", "holds: inputs.n == 0 or ");
    assert_proved(&project);
}

#[test]
fn a_when_that_may_divide_by_zero_may_end_the_run() {
    let project = mission(
        &["id: ship, when: 10 / inputs.n > 1, run: x"],
        "inputs: [{name: n, type: integer, required: true}]
invariants: [{name: decided, at: end, holds: steps.ship.state != pending}]",
    );

    assert_eq!(reason_for_no_proof(&project), "inexact");
    edit(&project, "when: ", "when: inputs.n != 0 and ");
    assert_proved(&project);
}

#[test]
fn a_list_may_have_items_that_end_in_different_ways() {
    for holds in [
        "steps.each.approved or steps.each.output.all(note => note == none)",
        "steps.each.state == skipped or steps.each.output.all(note => note != none)",
    ] {
        let project = mission(
            &["id: ship, depends_on: each, run: x"],
            &format!(
                r#"
inputs: [{{name: sizes, type: "[Int]", required: true}}]
audit_steps: [{{id: each, for_each: inputs.sizes, when: item > 1, AUDIT}}]
invariants: [{{name: alike, before: ship, holds: "{holds}"}}]
"#
            ),
        );

        counterexample(&project);
    }
}

#[test]
fn a_counterexample_never_lists_thousands_of_packages() {
    let project = mission(
        &["id: review, for_each: work_packages, max_items: 100000, run: x"],
        "invariants: [{name: few, at: end, holds: steps.review.state != failed or work_packages.count() < 100}]",
    );

    assert!(
        project
            .expect(DONE, "kittyc check mission.yaml")
            .contains("MISSION_INVARIANT_UNPROVEN")
    );
}

#[test]
fn a_pasted_counterexample_passes_once_the_mission_is_mended() {
    let project = mission(
        &[
            "id: test, run: x, on_failure: continue",
            "id: ship, depends_on: test, run: x",
        ],
        "invariants: [{name: tested, before: ship, holds: steps.test.state == done}]",
    );
    counterexample(&project);

    project.expect(
        DONE,
        "sed 's/, on_failure: continue//' pasted.yaml > mission.yaml && kittyc test mission.yaml",
    );
}

#[test]
fn what_a_test_makes_up_is_not_held_against_an_invariant() {
    let project = mission(
        &[
            "id: count, run: x, returns: Int, ensures: output > 0",
            "id: build, depends_on: count, output: '1', steps: [{id: make, title: T, run: x}]",
            "id: ship, depends_on: build, run: x",
        ],
        "invariants: [{name: ready, before: ship, holds: steps.count.output > 0 and steps.make.state == done}]
tests: [{name: no answer}, {name: a whole group, answers: {count: 1, build: 1}}]",
    );

    assert_proved(&project);
    project.expect(DONE, "kittyc test mission.yaml");
}

#[test]
fn what_cannot_be_decided_says_why() {
    let arithmetic = mission(
        &[
            "id: count, run: x, returns: Int, ensures: output > 10",
            "id: ship, depends_on: count, run: x",
        ],
        "invariants: [{name: enough, before: ship, holds: steps.count.output / 2 >= 5}]",
    );
    let order = mission(
        &["id: a, agent_profile: researcher-robbie", "id: b, run: x"],
        "invariants: [{name: a_first, before: b, holds: steps.a.state != pending}]",
    );

    assert_eq!(reason_for_no_proof(&arithmetic), "inexact");
    assert_eq!(reason_for_no_proof(&order), "unplayable");
}

#[test]
fn an_invariant_that_fails_in_a_run_blocks_its_step_until_it_holds() {
    let project = mission(
        &[
            "id: count, run: cat count, returns: Int",
            "id: ship, depends_on: count, run: touch shipped, on_failure: continue",
            "id: tidy, depends_on: ship, always: true, run: touch tidied",
        ],
        "invariants: [{name: not_square, before: ship, holds: steps.count.output * steps.count.output != 152399025}]",
    )
    .autonomous()
    .file("count", "12345");

    let refused = project.json(REFUSED, "run mission.yaml --mission demo");

    assert_eq!(refused["error_code"], "MISSION_INVARIANT_BROKEN");
    assert!(!project.has("shipped") && project.has("tidied"));
    assert!(
        project
            .expect(DONE, "kittyc status --mission demo")
            .contains("(`steps.count.output` is 12345)")
    );
    assert!(
        project
            .expect(DONE, "kittyc why ship")
            .contains("the invariant `not_square`")
    );
    project.expect(REFUSED, "kittyc resume");
    project.expect(DONE, "echo 1 > count && kittyc resume --rerun count");
    assert!(project.has("shipped"));
}

#[test]
fn an_invariant_at_the_end_keeps_the_run_from_completing() {
    let project = mission(
        &["id: count, run: cat count, returns: Int"],
        "invariants: [{name: not_square, at: end, holds: '(steps.count.output ?? 0) * (steps.count.output ?? 0) != 152399025'}]",
    )
    .autonomous()
    .file("count", "12345");

    project.expect(REFUSED, RUN);

    assert_eq!(
        project.json(DONE, "status --mission demo")["missions"][0]["run"]["state"],
        "failed"
    );
    project.expect(DONE, "echo 1 > count && kittyc resume --rerun count");
}

#[test]
fn an_approval_is_outdated_when_resume_does_an_undone_step_again() {
    let project = mission(
        &[
            "id: serve, run: 'true'",
            "id: ship, depends_on: gate, run: test -e ready",
            "id: tidy, depends_on: ship, always: true, undoes: serve, run: 'true'",
        ],
        "audit_steps: [{id: gate, depends_on: serve, AUDIT}]
invariants: [{name: gated, before: ship, holds: steps.gate.approved}]",
    )
    .autonomous();
    project.expect(PAUSED, RUN);
    project.expect(REFUSED, "kittyc answer approve && kittyc resume");

    let blocked = project.expect(REFUSED, "touch ready && kittyc resume");

    assert!(
        blocked.contains("the invariant `gated` keeps `ship` from starting"),
        "{blocked}"
    );
    project.expect(PAUSED, "kittyc resume --rerun gate");
    project.expect(DONE, "kittyc answer approve && kittyc resume");
}

#[test]
fn an_edit_that_breaks_an_invariant_is_not_adopted() {
    let project = Project::copy_of("examples/release");
    project.expect(PAUSED, RUN);
    edit(&project, "    depends_on: approval\n", "");

    let refused = project.json(MISTAKE, "resume --accept-changes");

    assert_eq!(refused["error_code"], "MISSION_INVARIANT_BROKEN");
    assert!(!project.has("PUBLISHED.md"));
}

#[test]
fn the_built_in_missions_prove_their_invariants_and_a_copy_that_skips_the_review_does_not() {
    let project = Project::new();
    project.expect(
        DONE,
        "kittyc check software-dev plan research documentation --deny-warnings",
    );
    project.expect(
        DONE,
        "kittyc init own --from software-dev && mv .kittify/missions/own/mission.yaml .",
    );
    edit(&project, "done: for_review", "done: approved");

    let told = project.expect(MISTAKE, "kittyc check mission.yaml");

    assert!(
        told.contains("`approved_only_after_gate_and_review` does not hold"),
        "{told}"
    );
}

#[test]
fn mistakes_in_invariants_are_reported_at_their_place() {
    let project = mission(
        &["id: ship, run: x"],
        "invariants:
  - {name: a, before: shpi, holds: 'true'}
  - {name: a, before: ship, at: end, holds: 'true'}
  - {name: b, at: start, holds: 'true'}
  - {name: c, before: ship, holds: steps.ship.approved}
  - {name: d, before: ship, holds: steps.ship.attempts}
  - {name: e, before: ship}
  - {name: f, before: end, holds: 'true'}
  - {name: g, before: [ship], holds: 'true'}",
    );

    insta::assert_snapshot!(project.expect(MISTAKE, "kittyc check mission.yaml"));
}

#[test]
fn an_older_mission_may_keep_sentences_under_that_key() {
    let project = mission(&["id: ship, run: 'true'"], "invariants: [Nothing is lost]").autonomous();

    assert!(project.expect(DONE, RUN).contains("MISSION_FIELD_UNKNOWN"));
    edit(
        &project,
        "[Nothing is lost]",
        "{never: {before: ship, holds: 'false'}}",
    );
    project.expect(MISTAKE, "kittyc check mission.yaml");
}

#[test]
fn a_step_that_no_run_starts_is_a_warning() {
    let project = mission(
        &[
            "id: a, run: x, when: inputs.fast",
            "id: b, depends_on: a, run: x, when: steps.a.state == done and not inputs.fast",
            "id: c, depends_on: a, run: x, when: steps.a.state == done",
            "id: end, depends_on: [b, c], stop: completed",
            "id: d, depends_on: end, run: x",
            "id: e, depends_on: d, run: x",
        ],
        "inputs: [{name: fast, type: boolean, default: false}]",
    );

    insta::assert_snapshot!(project.expect(DONE, "kittyc check mission.yaml"));
}

#[test]
fn an_audit_that_guards_nothing_is_a_warning_only_beside_a_once_step() {
    let project = mission(
        &["id: ship, run: x, once: true"],
        "audit_steps: [{id: gate, AUDIT}]",
    );

    assert_eq!(
        project.json(DONE, "check mission.yaml")["warnings"][0]["code"],
        "MISSION_AUDIT_GUARDS_NOTHING"
    );
    edit(&project, "id: gate,", "id: gate, depends_on: ship,");
    assert_proved(&project);
}

#[test]
fn a_rework_goes_ahead_after_a_clean_up_that_was_skipped() {
    let project = mission(
        &[
            "id: serve, run: 'true'",
            "id: test, depends_on: serve, rework: serve, run: 'test -e again || { touch again; false; }'",
            "id: tidy, depends_on: test, always: true, undoes: serve, when: steps.test.state == done, run: echo >> tidied",
        ],
        "",
    )
    .autonomous();

    project.expect(DONE, &format!("timeout 20 {RUN}"));

    assert_eq!(project.read("tidied"), "\n");
}

#[test]
fn a_once_step_whose_timeout_is_tolerated_does_not_have_the_clean_up_run_twice() {
    let project = mission(
        &[
            "id: try, on_failure: continue, steps: [{id: push, title: T, once: true, run: 'true', verify: 'false'}]",
            "id: tidy, depends_on: try, always: true, run: echo >> tidied",
        ],
        "",
    )
    .autonomous();

    project.expect(DONE, RUN);

    assert_eq!(project.read("tidied"), "\n");
}
