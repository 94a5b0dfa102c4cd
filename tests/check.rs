//! `check`, and the commands that show what it compiled.

use crate::project::Project;

const MISTAKES: &str = r#"mission: {key: ship, name: Ship, version: 1.10}
steps:
  - {id: build, title: Build, run: make, depends_on: [tag]}
  - id: test
    title: Test
    run: make test ${{ inputs.suite }}
    depend_on: [build]
    timeout: 30
  - {id: tag, title: Tag, agent_profile: scribe-saly, depends_on: [test, lnit]}
  - {id: lint, title: Lint}
  - {id: lint, title: Lint again, run: make lint}
  - {id: retrospective, title: Retrospective}
"#;

#[test]
fn every_mistake_is_reported_at_once() {
    insta::assert_snapshot!(
        Project::new()
            .file("mission.yaml", MISTAKES)
            .expect(2, "kittyc check")
    );
}

#[test]
fn carets_land_inside_every_style_of_scalar() {
    let mission = r#"inputs: [{name: count, type: integer}]
steps:
  - id: first-step
    title: Plain
    run: "true"
    when: inputs.cuont > 1
  - id: b
    title: Quoted
    depends_on: [first-step]
    agent_profile: scribe-sally
    prompt: "Größe \"é\"\t${{ inputs.count == \"x\" }} ${{ steps.first-step.output }}"
    ensures: 'output == ''it''s'' or'
  - id: c
    title: Block
    agent_profile: scribe-sally
    prompt: |
      One
        two ${{ steps.b.output }}
    when: >
      inputs.count > 1 and
      is_fiel("x")
  - {id: retrospective, title: Retrospective}
"#;
    let clean = Project::new()
        .file("mission.yaml", mission)
        .expect(2, "kittyc check");
    let resaved = format!("\u{feff}{}", mission.replace('\n', "\r\n"));
    assert_eq!(
        Project::new()
            .file("mission.yaml", resaved)
            .expect(2, "kittyc check"),
        clean
    );
    insta::assert_snapshot!(clean);
}

#[test]
fn an_invalid_file_is_not_reported_as_not_found() {
    let project = Project::new().file(".kittify/missions/ship/mission.yaml", "steps: [\n");
    assert_eq!(
        project.json(2, "run ship")["error_code"],
        "MISSION_YAML_MALFORMED"
    );
    project.write(
        ".kittify/missions/other/mission.yaml",
        "key: tag\nsteps:\n  - {id: retrospective}\n",
    );
    assert_eq!(
        project.json(2, "run tag")["error_code"],
        "MISSION_REQUIRED_FIELD_MISSING"
    );
}

#[test]
fn fix_changes_only_what_is_certain() {
    let before = "\u{feff}# Ours\r\nsteps:\r\n  - {id: step-1,   title: 1.10, run: a}  # first\r\n  - {id: build, title: B, run: b, depend_on: ['biuld2', step-2]}\r\n  - {id: retrospective, title: R, depends_on: \"buld\"}\r\n";
    let project = Project::new().file("mission.yaml", before);
    project.expect(2, "kittyc check --fix");
    assert_eq!(
        project.read("mission.yaml"),
        before
            .replace("1.10", "\"1.10\"")
            .replace("depend_on", "depends_on")
            .replace("buld", "build")
    );
}

#[test]
fn limits_are_named() {
    let laughs: String = (1..12)
        .map(|n| {
            format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 9].join(", ")
            )
        })
        .collect();
    let cases = [
        ("mission.yaml", format!("a0: &a0 x\n{laughs}"), "yaml_nodes"),
        ("mission.yaml", "[".repeat(100_000), "nesting"),
        ("mission.yaml", "#".repeat((16 << 20) + 1), "source_bytes"),
        (
            ".kittify/glossaries/team_domain.yaml",
            format!("a0: &a0 x\n{laughs}"),
            "yaml_nodes",
        ),
        (
            "kitty-specs/demo/retrospective.yaml",
            format!("a0: &a0 x\n{laughs}"),
            "yaml_nodes",
        ),
        (
            ".kittify/policy/deep.kitty",
            format!("let A = {}", "(".repeat(100_000)),
            "nesting",
        ),
        (
            ".kittify/policy/long.kitty",
            format!("let A = 1{}", " + 1".repeat(10_000)),
            "nesting",
        ),
        (
            ".kittify/policy/wide.kitty",
            format!("let A = [{}]", "1,".repeat(1 << 19)),
            "policy_bytes",
        ),
        (
            "mission.yaml",
            format!(
                "steps: [{{id: a, title: a, run: x, when: '{}'}}, {{id: retrospective, title: a}}]",
                "1".repeat(2 << 20)
            ),
            "policy_bytes",
        ),
        (
            "mission.yaml",
            format!(
                "steps: [{{id: a, title: a, run: x, description: '${{{{ [{}] }}}}'}}, {{id: retrospective, title: a}}]",
                "\"a long item of text\",".repeat(1 << 16)
            ),
            "policy_bytes",
        ),
        (
            "kitty-specs/demo/status.events.jsonl",
            "x".repeat((16 << 20) + 1),
            "log_line_bytes",
        ),
    ];
    for (file, text, limit) in cases {
        let refusal = Project::new()
            .file(file, text)
            .json(2, &format!("check {file}"));
        assert_eq!(
            (&refusal["error_code"], &refusal["details"]["limit"]),
            (&"LIMIT_EXCEEDED".into(), &limit.into()),
            "{file}"
        );
    }
}

#[test]
fn only_so_many_mistakes_are_listed_and_an_error_is_among_them() {
    let strays: String = (0..3000).map(|n| format!("zzz{n}: 1\n")).collect();
    let unknown = format!(
        "{{id: a, title: a, run: x, depends_on: [{}]}}",
        ["k"; 60].join(",")
    );
    for (file, text) in [
        (
            "mission.yaml",
            format!("{strays}steps: [{{id: retrospective, title: []}}]"),
        ),
        (
            "mission.yaml",
            format!("steps: [&s {unknown}{}]", ", *s".repeat(60)),
        ),
        ("mission.yaml", "k: a\n".repeat(3000)),
        (
            ".kittify/policy/a.kitty",
            "this is no policy\n".repeat(3000),
        ),
        (
            ".kittify/policy/a.kitty",
            format!("let A = [{}]", "zzz, ".repeat(3000)),
        ),
    ] {
        let refusal = Project::new()
            .file(file, text)
            .json(2, &format!("check {file}"));
        let listed: usize = ["errors", "warnings"]
            .iter()
            .map(|kind| refusal[kind].as_array().unwrap().len())
            .sum();
        assert!(listed < 1010, "{listed} in {file}");
    }
}

#[test]
fn a_flood_of_empty_items_costs_little_memory_and_hides_no_good_one() {
    let project = Project::new().file(
        "mission.yaml",
        format!("steps: [{}]", "1,{},".repeat(150_000)),
    );
    let said = project.expect(2, "ulimit -v 200000; kittyc check mission.yaml");
    assert!(said.contains("the rest are not listed"));
    let terms = format!(
        "terms: [{}{{surface: lane, definition: A column.}}]",
        "{},".repeat(3000)
    );
    project.write(".kittify/glossaries/team_domain.yaml", terms);
    assert!(
        project
            .expect(0, "kittyc glossary list")
            .contains("A column.")
    );
}

#[test]
fn a_guard_that_names_no_lane_or_input_is_questioned_and_fixed() {
    let when = r#"all_wp_status("approved_or_done") or any_wp_status('for_reveiw') and input_provided("chanel")"#;
    let machine = "mission: {name: m, version: '1', description: d}\ninitial: a\nstates: [{name: a}]\n\
        transitions: [{trigger: go, source: a, dest: a, conditions: [all_wp_status(doen), input_provided(any)]}]";
    let project = Project::with_steps(
        &[&format!("id: a, run: x, when: {when}")],
        "inputs: [{name: channel}]",
    )
    .file("machine/mission.yaml", machine);
    insta::assert_snapshot!(project.expect(0, "kittyc check mission.yaml machine/mission.yaml"));
    project.expect(
        0,
        "kittyc check --fix --deny-warnings mission.yaml machine/mission.yaml",
    );
    assert!(
        project
            .read("mission.yaml")
            .contains(r#"('for_review') and input_provided("channel")"#)
    );
}

#[test]
fn ids_stay_text_in_every_format() {
    let project = Project::with_steps(
        &[r#"id: "a\"; b --> c\e[2J %0A", run: x, depends_on: []"#],
        "",
    );
    project.write(
        "mission.yaml",
        project
            .read("mission.yaml")
            .replace(r#"["a\"; b --> c\e[2J %0A"]"#, "[]"),
    );
    let drawn = project.expect(
        0,
        "for f in text mermaid dot; do kittyc graph mission.yaml --format $f; done",
    );
    project.write(
        "mission.yaml",
        "steps:\n  - {id: retrospective, title: R, depends_on: \"x\\n::stop-commands::y\\e]0;z\\a\"}\n",
    );
    insta::assert_snapshot!(
        drawn + &project.expect(2, "kittyc check --format github; kittyc check")
    );
}

#[test]
fn the_schema_and_the_checker_agree_on_keys() {
    let project = Project::new();
    let schema = project.json(0, "schema")["schema"].take();
    let keys = |list: &str| -> Vec<String> {
        let list = &schema["properties"][list];
        list["anyOf"].get(0).unwrap_or(list)["items"]["properties"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect()
    };
    for (list, other) in [("steps", "audit_steps"), ("audit_steps", "steps")] {
        let all: std::collections::BTreeSet<String> =
            keys(list).into_iter().chain(keys(other)).collect();
        project.write(
            "mission.yaml",
            format!(
                "{list}:\n  - {{{}}}\n",
                all.iter()
                    .map(|key| format!("{key}: ~"))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        );
        let report = project.json(2, "check mission.yaml");
        // A key that is newer than the first release only earns a warning.
        let said = ["errors", "warnings"]
            .iter()
            .flat_map(|kind| report[kind].as_array().unwrap());
        let refused =
            said.filter(|mistake| mistake["message"].as_str().unwrap().contains("has no key"));
        let mut refused: Vec<&str> = refused
            .map(|error| {
                error["details"]["field"]
                    .as_str()
                    .unwrap()
                    .rsplit('.')
                    .next()
                    .unwrap()
            })
            .collect();
        refused.sort_unstable();
        assert_eq!(
            all.iter()
                .filter(|key| !keys(list).contains(key))
                .collect::<Vec<_>>(),
            refused
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    let project = Project::new();
    assert_eq!(project.expect(0, "kittyc schema | true"), "");
    assert!(
        project
            .expect(1, "kittyc schema > /dev/full")
            .contains("cannot write to standard output")
    );
    assert_eq!(project.json(2, "run")["error_code"], "USAGE_INVALID");
}

#[test]
fn a_fix_never_makes_things_worse() {
    let steps = [
        "id: my-step, run: a",
        "id: b, run: b, depend_on: [my-step], dependson: [my-step], when: steps.my-step.output == 'x'",
    ];
    let project = Project::with_steps(&steps, "");
    let before = project.read("mission.yaml");
    assert_eq!(
        project.json(2, "check --fix")["errors"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        project.read("mission.yaml"),
        before.replace("depend_on", "depends_on")
    );
}

#[test]
fn every_file_means_the_same_however_it_was_saved() {
    let files = [
        (
            ".kittify/charter/charter.md",
            "---\nmode: autonomous\n---\n",
        ),
        (".kittify/policy/p.kitty", "// Ours\nlet ON = true\n"),
        (
            ".kittify/kittyc.yaml",
            "agents:\n  default:\n    command: [tee, prompt]\n",
        ),
        (
            ".kittify/glossaries/team_domain.yaml",
            "terms:\n  - surface: lane\n    definition: A column\n",
        ),
        ("kitty-specs/demo/tasks/WP01.md", "---\ntitle: Café\n---\n"),
        (
            "mission.yaml",
            "steps:\n  - id: a\n    title: A\n    agent_profile: scribe-sally\n    for_each: work_packages\n    when: ON\n    prompt: |\n      The lane of\n      ${{ work_package.title }}\n  - {id: retrospective, title: R}\n",
        ),
    ];
    let prompt = |(start, ending): (&str, &str)| {
        let project = files.iter().fold(Project::new(), |project, (name, text)| {
            project.file(name, format!("{start}{}", text.replace('\n', ending)))
        });
        project.expect(0, crate::project::RUN);
        project.read("prompt")
    };
    let clean = prompt(("", "\n"));
    assert!(clean.starts_with("The lane of\nCafé\n") && clean.contains("lane: A column"));
    assert_eq!(
        [("\u{feff}", "\r\n"), ("\n\n", "\r")].map(prompt),
        [clean.as_str(); 2]
    );
}

#[test]
fn a_broken_meta_file_or_log_is_never_taken_for_an_empty_one() {
    let project = Project::new().file("kitty-specs/demo/meta.json", r#"{"mission_type": "plan",}"#);
    assert_eq!(
        ["check", "next"].map(|command| project.json(2, command)["error_code"].take()),
        ["CONFIG_INVALID"; 2]
    );
    project.write(
        crate::project::LOG,
        "{\"type\": \"a\"}\r{\"type\": \"b\"}\r",
    );
    assert!(
        project
            .expect(1, "kittyc status")
            .contains("with CR between them")
    );
}
