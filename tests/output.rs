//! Text from a user or an agent never acts on the terminal or the CI runner that shows it.

use crate::project::Project;

/// As YAML and `printf` both spell it.
const HOSTILE: &str = r"x\n::error::one\n \t::stop-commands::two\r::three ##[error]four ##vso[task.complete]\e[2A\e]0;five\a\b";

#[track_caller]
fn assert_harmless(project: &Project, command: &str) -> String {
    let said = project.sh(command).text;
    for line in said.lines() {
        let is_command =
            line.trim_start().starts_with("::") || line.contains("##[") || line.contains("##vso[");
        assert!(!is_command, "`{command}` said: {line}");
        assert!(
            !line.contains(|c: char| c.is_control() && c != '\t'),
            "`{command}` said: {line:?}"
        );
    }
    said
}

#[test]
fn what_a_run_holds_stays_text_in_every_command() {
    let mission = format!(
        r#"key: demo
name: "{HOSTILE}"
inputs: [{{name: topic, description: "{HOSTILE}", required: true}}]
steps:
  - {{id: write, title: "{HOSTILE}", agent_profile: scribe-sally, prompt: "{HOSTILE}"}}
  - {{id: fail, title: Fail, depends_on: approve, run: sh agent.sh; exit 1}}
  - {{id: retrospective, title: Retrospective, depends_on: fail}}
audit_steps:
  - {{id: approve, title: "{HOSTILE}", depends_on: write, audit: {{trigger_mode: manual, enforcement: blocking}}}}
"#
    );
    let print = format!("printf '{}\\n'", HOSTILE.replace(r"\e", r"\033"));
    let project = Project::new()
        .autonomous()
        .agent(&format!("{print}; {print} >&2; echo more >> notes"))
        .file("notes", "::context::line\n")
        .file("mission.yaml", mission)
        .in_git();
    for command in [
        "run mission.yaml --dry-run",
        "graph mission.yaml",
        "compile mission.yaml",
        "run mission.yaml --mission demo",
        &format!("answer \"$({print})\""),
        "resume --verbose",
        "status --mission demo",
        "next",
        &format!("answer approve --note \"$({print})\""),
        "resume",
        "logs fail",
        "logs write",
        "logs write --prompt",
        "logs write --json",
        "diff",
        "why",
        &format!("cancel --reason \"$({print})\""),
        "status --mission demo",
        &format!("\"$({print})\""),
        &format!("check \"$({print})\""),
    ] {
        assert_harmless(&project, &format!("kittyc {command}"));
    }
    let transcript = assert_harmless(&project, "kittyc logs write");
    assert!(transcript.contains(":\\:error::one"), "{transcript}");
}

#[test]
fn an_annotation_holds_no_second_command() {
    let project = Project::with_steps(
        &[&format!("id: a, run: make, depends_on: \"{HOSTILE}\"")],
        "",
    );
    let said = project.sh("kittyc check mission.yaml --format github").text;
    assert!(
        said.contains("##\\[error]") && !said.contains("##["),
        "{said}"
    );
    assert!(
        said.lines().all(|line| line.contains(" title=MISSION_")),
        "{said}"
    );
}

#[test]
fn json_has_the_exact_text() {
    let project = Project::with_steps(&["id: a, run: \"echo '##[error]'\""], "");
    let compiled = project.json(0, "compile mission.yaml");
    assert!(compiled.to_string().contains("echo '##[error]'"));
    assert_harmless(&project, "kittyc compile mission.yaml --json");
}
