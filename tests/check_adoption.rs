//! `check` in a project that has a past: what `--fix` may touch, and leaving old mistakes out.

use serde_json::json;

use crate::project::{DONE, MISTAKE, Project};

const OLD_PACKAGE: &str = "kitty-specs/001-old/tasks/WP01.md";
const UNKNOWN_DEPENDENCY: &str = "---\ndependencies: [WP09]\n---\n";

#[test]
fn fix_leaves_all_that_is_more_than_a_slip() {
    let cases: [&[&str]; 9] = [
        &["id: a, run: x, when: is_unsafe('prod')"],
        &[
            "id: undeploy, run: x",
            "id: b, run: x, depends_on: [redeploy]",
        ],
        &[
            "id: deploy-eu, run: x",
            "id: b, run: x, depends_on: [deploy-us]",
        ],
        &["id: test-a, run: x", "id: b, run: x, depends_on: [test-b]"],
        &["id: testA, run: x", "id: b, run: x, depends_on: [testB]"],
        &["id: step1, run: x", "id: b, run: x, depends_on: [step2]"],
        &["id: tests, run: x, depends_on: [test]"],
        &[
            "id: build, run: x",
            "id: b, run: x, depends_on: [build, biuld]",
        ],
        &[
            "id: lint, run: x",
            "id: list, run: x",
            "id: b, run: x, depends_on: [lixt]",
        ],
    ];
    for steps in cases {
        let project = Project::with_steps(steps, "").file(
            ".kittify/policy/p.kitty",
            "fn is_safe(place: Text) -> Bool = true\n",
        );
        let before = project.read("mission.yaml");
        assert!(
            !project
                .expect(MISTAKE, "kittyc check")
                .contains("`--fix` corrects")
        );
        assert_eq!(
            project.json(MISTAKE, "check --fix")["fixed"],
            0,
            "{steps:?}"
        );
        assert_eq!(project.read("mission.yaml"), before);
    }
}

#[test]
fn fix_lists_its_edits_and_makes_no_repeat() {
    let mission = "\
steps:
  - {id: build, title: Build, run: x}
  - id: tests
    title: Test
    run: x
    depend_on:
      - biuld
      - buld
      - test
  - {id: retrospective, title: R, depends_on: tests}
";
    let project = Project::new().file("mission.yaml", mission);
    let said = project.expect(MISTAKE, "kittyc check --fix");
    assert!(said.starts_with("mission.yaml:6:5: `depend_on` is now `depends_on`\nmission.yaml:7:9: `biuld` is now `build`\nFixed 2 mistakes.\n"), "{said}");
    assert_eq!(
        project.read("mission.yaml"),
        mission
            .replace("depend_on", "depends_on")
            .replace("biuld", "build")
    );
}

#[test]
fn a_baseline_stops_only_new_mistakes() {
    let project = Project::new()
        .file(OLD_PACKAGE, UNKNOWN_DEPENDENCY)
        .file("kitty-specs/001-old/status.events.jsonl", "oops\n");
    project.expect(DONE, "kittyc check --write-baseline");
    assert!(
        !project
            .read(".kittify/check-baseline.json")
            .contains(project.root.to_str().unwrap())
    );

    project.write(
        OLD_PACKAGE,
        UNKNOWN_DEPENDENCY.replace("dep", "title: Lines have moved\ndep"),
    );
    assert_eq!(
        project.json(DONE, "check --deny-warnings")["in_baseline"],
        2
    );
    project.expect(MISTAKE, "kittyc check --all");

    project.write("kitty-specs/002-new/tasks/WP01.md", UNKNOWN_DEPENDENCY);
    let errors = project.json(MISTAKE, "check")["errors"].take();
    assert_eq!(errors.as_array().unwrap().len(), 1);
    assert!(errors[0]["file"].as_str().unwrap().contains("002-new"));
}

#[test]
fn paths_and_codes_can_be_ignored() {
    for block in [
        "{ignore_paths: kitty-specs/001-*}",
        "{ignore_paths: ['./kitty-specs/']}",
        "{ignore_codes: WP_DEPENDENCY_UNKNOWN}",
    ] {
        let project = Project::new()
            .file(OLD_PACKAGE, UNKNOWN_DEPENDENCY)
            .file(".kittify/kittyc.yaml", format!("check: {block}"));
        assert_eq!(project.json(DONE, "check")["ignored"], 1, "{block}");
        project.expect(MISTAKE, "kittyc move WP01 --to claimed");
    }
}

#[test]
fn a_folder_is_checked_by_its_bare_name_and_from_the_root() {
    let project = Project::new().file("missions/x/mission.yaml", "steps: []");
    assert_eq!(
        project.json(MISTAKE, "check missions")["error_code"],
        "MISSION_REQUIRED_FIELD_MISSING"
    );
    assert_eq!(
        project.json(DONE, "check .")["warnings"][0]["code"],
        "MISSION_NOT_DISCOVERED"
    );
    assert_eq!(
        project.expect(DONE, "kittyc check"),
        "Checked 0 files.\nNo mistakes.\n"
    );
}

#[test]
fn an_agent_named_nearly_like_a_profile_is_questioned() {
    let project = Project::new().file(
        ".kittify/kittyc.yaml",
        "agents: {reviewer: codex, defualt: claude, fast: gemini}",
    );
    let warnings = project.json(DONE, "check")["warnings"].take();
    let suggestions: Vec<_> = warnings
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| &warning["details"]["suggestion"])
        .collect();
    assert_eq!(suggestions, ["reviewer-renata", "default"]);
}

#[test]
fn another_tools_key_is_answered_with_ours() {
    let project = Project::with_steps(&["id: a, run: x, if: 'true', needs: []"], "");
    let warnings = project.json(DONE, "check")["warnings"].take();
    assert_eq!(
        json!([warnings[0]["help"], warnings[1]["help"]]),
        json!(["did you mean `when`?", "did you mean `depends_on`?"])
    );
}

#[test]
fn a_recursive_check_covers_the_projects_below_that_are_not_ignored() {
    let project = Project::new()
        .file("apps/shop/.kittify/policy/team.kitty", "let A = shop")
        .file(
            "fixtures/broken/.kittify/policy/team.kitty",
            "let A = broken",
        )
        .file(".kittify/kittyc.yaml", "check: {ignore_paths: fixtures}")
        .in_git();
    project.expect(0, "kittyc check");
    let said = project.expect(2, "kittyc check --recursive");
    assert!(
        said.contains("apps/shop/") && !said.contains("fixtures/"),
        "{said}"
    );
}
