//! Runs every example that `--help` shows.

use std::collections::BTreeSet;

use crate::project::{DONE, PAUSED, Project};

const RELEASE: &str = r#"key: release
inputs: [{name: channel, default: stable}]
steps:
  - {id: notes, title: Write the notes, agent_profile: scribe-sally}
  - {id: publish, title: Publish, depends_on: sign-off, run: "true"}
  - {id: retrospective, title: Retrospective, depends_on: publish}
audit_steps:
  - id: sign-off
    title: Are the notes good?
    depends_on: notes
    audit: {trigger_mode: manual, enforcement: blocking}
    rework: notes
"#;

/// The run `v0` is complete, `v1` waits for its sign-off, and `cart` has a work package.
fn project_of_the_examples() -> Project {
    let project = Project::new()
        .autonomous()
        .agent("echo Notes >> NOTES.md; echo Written.")
        .file(".kittify/missions/release/mission.yaml", RELEASE)
        .file(
            ".kittify/calibration.yaml",
            "release: {notes: {irrelevant: [tactic:other]}}",
        )
        .file(
            ".kittify/glossaries/team_domain.yaml",
            "terms: [{surface: workspace, definition: A folder, status: active}]",
        )
        .file("kitty-specs/cart/tasks/WP01-total.md", "")
        .file("README.md", "A shop.")
        .file("targets.json", r#"{"targets": ["tests"]}"#);
    project.append(".kittify/kittyc.yaml", "review: {command: 'true'}\n");
    let project = project.in_git();
    project.expect(PAUSED, "kittyc run release --mission v0");
    project.expect(DONE, "kittyc answer approve && kittyc resume");
    project.expect(PAUSED, "kittyc run release --mission v1");
    project
}

/// The indented lines under each heading that passes the test.
fn lines_under(help: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
    let sections = help
        .split("\n\n")
        .filter_map(|section| section.split_once(":\n"));
    let wanted = sections.filter(|(heading, _)| is_wanted(heading));
    wanted
        .flat_map(|(_, lines)| lines.lines())
        .map(str::trim)
        .collect()
}

#[test]
fn the_commands_are_listed_in_groups() {
    insta::assert_snapshot!(Project::new().expect(DONE, "kittyc --help"));
}

#[test]
fn every_command_has_examples_that_work() {
    let template = project_of_the_examples();
    let overview = template.expect(DONE, "kittyc --help");
    let mut examples = BTreeSet::new();
    for line in lines_under(&overview, |heading| {
        !["Options", "Examples"].contains(&heading)
    }) {
        let (name, _) = line.split_once(' ').unwrap();
        let help = template.expect(DONE, &format!("kittyc {name} --help"));
        let own = lines_under(&help, |heading| heading == "Examples");
        assert!(!own.is_empty(), "`{name}` has no example");
        examples.extend(own.into_iter().map(str::to_owned));
    }
    for example in examples {
        let project = template.copy();
        // This one reports on a step that has been handed out.
        if example.contains("--result") {
            project.expect(
                PAUSED,
                "rm .kittify/kittyc.yaml; kittyc resume --rerun notes",
            );
        }
        let ran = project.sh(&example);
        assert!(
            [DONE, PAUSED].contains(&ran.status),
            "`{example}` said:\n{}",
            ran.text
        );
    }
}
