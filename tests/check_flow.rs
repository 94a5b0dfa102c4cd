//! What `check` says of typed answers, flow and limits.

use crate::project::{DONE, MISTAKE, Project};

fn check(status: i32, mission: &str) -> String {
    let callee = "inputs:\n  - {name: paths, type: '[Text]', required: true}\n  - {name: level, options: [low, high], default: low}\noutput: inputs.paths.count()\nsteps: [{id: lint, title: Lint, run: make}]";
    Project::new()
        .file("mission.yaml", mission.trim_start())
        .file("lint.yaml", callee)
        .expect(status, "kittyc check mission.yaml")
}

#[test]
fn mistakes_in_types_are_shown_at_their_line() {
    let said = check(
        MISTAKE,
        r#"
policy: |
  enum Kind { bug, question }
  type Triage { kind: Kind, files: [Text] }
  let MOST: Int = "three"
steps:
  - {id: triage, title: T, run: make, returns: Triage}
  - {id: a, title: T, depends_on: triage, run: make, when: steps.triage.output.knd == bug}
  - {id: b, title: T, depends_on: triage, run: make, when: steps.triage.output.kind == bugg}
  - {id: c, title: T, depends_on: triage, run: make, for_each: steps.triage.output.kind}
  - {id: d, title: T, run: make, returns: Triag}
  - {id: e, title: T, run: make, env: {FILE: "${{ item }}"}}
  - {id: f, title: T, run: make, returns: Int, on_failure: continue}
  - {id: g, title: T, depends_on: f, run: make, when: steps.f.output > 1}
  - {id: retrospective, title: T}
"#,
    );
    insta::assert_snapshot!(said);
}

#[test]
fn mistakes_in_flow_are_shown_at_their_line() {
    let said = check(
        MISTAKE,
        r#"
limits: {usd: -1, token: 5, time: 4}
steps:
  - id: group
    title: T
    steps:
      - {id: inner, title: T, run: make, depends_on: last}
      - {id: last, title: T, run: make, stop: completed}
  - {id: a, title: T, depends_on: inner, run: make}
  - {id: b, title: T, depends_on: group, run: make, when: steps.inner.output == ""}
  - {id: c, title: T, uses: ./lint.yaml, with: {paths: 3, level: hihg}}
  - {id: d, title: T, uses: ./lint.yaml}
  - {id: e, title: T, uses: lnt}
  - {id: f, title: T, run: make, until: output == "ok"}
  - {id: g, title: T, run: make, on_failure: contine, rounds: 2}
  - {id: h, title: T, run: make, always: true, undoes: a}
  - {id: retrospective, title: T}
"#,
    );
    insta::assert_snapshot!(said);
}

#[test]
fn the_four_warnings_of_flow() {
    let said = check(
        DONE,
        r#"
inputs: [{name: channel, options: [stable, beta]}]
steps:
  - {id: ask, title: T, agent_profile: generic-agent}
  - {id: a, title: T, depends_on: ask, run: make, when: steps.ask.output.trim() == "yes"}
  - {id: b, title: T, run: make, when: 'inputs.channel in ["stable", "bta"]'}
  - {id: c, title: T, depends_on: b, run: make, when: steps.b.state == failed}
  - id: d
    title: T
    run: |
      make build
      make test
  - {id: retrospective, title: T}
"#,
    );
    insta::assert_snapshot!(said);
}

#[test]
fn a_script_that_cannot_lose_a_failure_earns_no_warning() {
    for script in [
        "make build &&\nmake test",
        "set -eu\nmake build\nmake test",
        "make build \\\n  --quiet",
        "# Build it.\nmake build\n",
        "cat <<END\nmake\nmake\nEND",
        "echo 'one\ntwo'",
        "make build || exit 1\nmake test",
        "echo Building\nmake build",
    ] {
        let step = format!("id: a, run: {}", serde_json::json!(script));
        let said = Project::with_steps(&[&step], "").expect(DONE, "kittyc check");
        assert!(said.contains("No mistakes."), "{script}\n{said}");
    }
}

#[test]
fn a_cycle_of_calls_and_deep_nesting_are_refused() {
    let call = |next: usize| format!("steps: [{{id: call, title: T, uses: ./{next}.yaml}}]");
    let project = Project::with_steps(&["id: call, uses: ./0.yaml"], "");
    project.write("0.yaml", call(1));
    project.write("1.yaml", call(0));
    assert_eq!(
        project.json(MISTAKE, "run mission.yaml")["error_code"],
        "MISSION_CALL_CYCLE"
    );

    for number in 0..40 {
        project.write(&format!("{number}.yaml"), call(number + 1));
    }
    project.write("40.yaml", "steps: [{id: last, title: T, run: make}]");
    assert_eq!(
        project.json(MISTAKE, "run mission.yaml")["error_code"],
        "LIMIT_EXCEEDED"
    );
}

#[test]
fn calls_that_multiply_are_refused_before_they_are_copied() {
    let project = Project::with_steps(&["id: call, uses: ./0.yaml"], "");
    for number in 0..12 {
        let calls =
            (0..10).map(|id| format!("  - {{id: s{id}, title: T, uses: ./{}.yaml}}\n", number + 1));
        project.write(
            &format!("{number}.yaml"),
            format!("steps:\n{}", String::from_iter(calls)),
        );
    }
    project.write("12.yaml", "steps: [{id: last, title: T, run: make}]");

    assert_eq!(
        project.json(MISTAKE, "check mission.yaml")["error_code"],
        "LIMIT_EXCEEDED"
    );
}

#[test]
fn a_mission_that_had_these_keys_for_its_own_use_still_runs() {
    let step = "id: a, run: touch ran, output: report.md, returns: a short report, on_failure: notify the team, shell: true, until: friday, stop: true, always: be polite, backoff: exponential, steps: [read, write]";
    let project = Project::with_steps(
        &[step],
        "policy: no pushes (ever)\ntests: [tests/unit]\nlimits: none agreed",
    );

    project.expect(DONE, "kittyc run mission.yaml --mission demo");

    assert!(project.has("ran"));
    assert!(
        project
            .rows()
            .iter()
            .all(|row| row["payload"]["kittyc_format"] == 1)
    );
}
