//! `kittyc hook` and the `tool_call` policy. `tests/clients/test_agents.py` tries them with the real agents.

use serde_json::{Value, json};

use crate::project::{DONE, LOG, MISTAKE, Project, REFUSED, RUN};

const POLICY: &str = ".kittify/policy/team.kitty";
const STEP: &str = "id: edit, agent_profile: generic-agent";
const BUILT_IN_RULES: &str =
    "override let TOOL_RULES: [ToolRule] = [no_push, no_secrets, no_self_edits]";

/// What the hook says of a call outside a run. It is empty if the call is let through.
fn refusal(project: &Project, tool: &str, input: Value) -> String {
    project.write(
        "../call.json",
        json!({"tool_name": tool, "tool_input": input}).to_string(),
    );
    let ran = project.sh("kittyc hook < ../call.json");
    assert_eq!(ran.status, if ran.text.is_empty() { DONE } else { MISTAKE });
    ran.text
}

/// The call as the policy sees it.
fn seen(project: &Project, tool: &str, input: Value) -> String {
    project.write(POLICY, r#"extend tool_call { tell: block when call.tool != "" because "<{call.kind}|{call.paths}|{call.command ?? ""}>" }"#);
    let said = refusal(project, tool, input);
    said[said.find('<').unwrap() + 1..said.rfind('>').unwrap()].to_owned()
}

#[test]
fn a_call_may_start_with_a_byte_order_mark() {
    let call = "\u{feff}{\"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"ls\"}}\r\n";
    let project = Project::new().file("call.json", call);
    assert_eq!(project.expect(DONE, "kittyc hook < call.json"), "");
}

#[test]
fn each_agents_calls_look_the_same_to_the_policy() {
    let project = Project::new().file("src/a.rs", "").in_git();
    let file = project.root.join("src/a.rs");
    let patch = "*** Begin Patch\n*** Update File: src/a.rs\n@@\n-x\n+y\n*** End Patch\n";
    let writes = [
        ("Edit", json!({"file_path": file})),
        ("apply_patch", json!({"command": patch})),
        ("replace", json!({"file_path": "src/a.rs"})),
        ("write", json!({"filePath": file})),
        ("apply_patch", json!({"patchText": patch})),
    ];
    for (tool, input) in writes {
        assert_eq!(seen(&project, tool, input), "write|src/a.rs|");
    }
    for tool in ["Bash", "run_shell_command", "bash"] {
        assert_eq!(
            seen(&project, tool, json!({"command": "cat src/a.rs >new 2>&1"})),
            "shell|src/a.rs, new|cat src/a.rs >new 2>&1"
        );
    }
    assert_eq!(
        seen(&project, "read_file", json!({"file_path": file})),
        "read|src/a.rs|"
    );
    assert_eq!(
        seen(&project, "mcp__docs__search", json!({"query": "x"})),
        "other||"
    );
}

#[test]
fn a_path_is_resolved_through_dots_and_links() {
    let project = Project::new().file("deep/er/file", "").in_git();
    project.expect(
        DONE,
        "ln -s deep/er short && ln -s .env dangling && ln -s loop loop && ln -s /usr out",
    );
    let cases = [
        ("deep/../.env", ".env"),
        ("short/../x", "deep/x"),
        ("dangling", ".env"),
        ("new/../short/a", "deep/er/a"),
        ("out/x", "/usr/x"),
        ("loop", "loop"),
    ];
    for (written, real) in cases {
        assert_eq!(
            seen(&project, "Write", json!({"file_path": written})),
            format!("write|{real}|")
        );
    }
}

#[test]
fn the_built_in_rules_are_off_until_they_are_switched_on() {
    let project = Project::new().file(".env", "").file(POLICY, "");
    let calls = [
        (
            "Bash",
            json!({"command": "git -C . push origin"}),
            "only a person pushes",
        ),
        (
            "Read",
            json!({"file_path": ".env"}),
            "that file holds secrets",
        ),
        (
            "Bash",
            json!({"command": "cat .env"}),
            "that file holds secrets",
        ),
        (
            "Write",
            json!({"file_path": ".kittify/policy/z.kitty"}),
            "only a person changes",
        ),
        (
            "Bash",
            json!({"command": "rm .kittify/policy/team.kitty"}),
            "only a person changes",
        ),
    ];
    for (tool, input, _) in &calls {
        assert_eq!(refusal(&project, tool, input.clone()), "");
    }
    project.write(POLICY, BUILT_IN_RULES);
    project.expect(DONE, "kittyc check --deny-warnings");
    for (tool, input, because) in calls {
        assert!(refusal(&project, tool, input).contains(because));
    }
    assert_eq!(refusal(&project, "Read", json!({"file_path": POLICY})), "");
}

#[test]
fn a_call_that_cannot_be_judged_is_refused() {
    let project = Project::new();
    let call = r#"echo '{"tool_name": "Read"}' |"#;
    for script in [
        "echo nonsense | kittyc hook",
        "kittyc hook",
        r#"echo '{"tool_name": "Write", "tool_input": {}}' | kittyc hook"#,
        r#"echo '{"tool_name": "Bash", "tool_input": {}}' | kittyc hook"#,
        "yes | kittyc hook",
        &format!("{call} KITTYC_HOOK=no-socket kittyc hook"),
        &format!("mkdir .kittify/policy && echo 'extend {{' > {POLICY} && {call} kittyc hook"),
    ] {
        assert!(
            project
                .expect(MISTAKE, script)
                .contains("cannot judge this call"),
            "{script}"
        );
    }
}

/// A stand-in for claude. It makes each call in `calls`, and puts it to the hook first unless `no-hook` exists.
const CLAUDE: &str = r#"
number=0
while read -r call; do
  number=$((number + 1))
  echo "{\"type\": \"assistant\", \"message\": {\"content\": [{\"type\": \"tool_use\", \"id\": \"$number\", \"name\": \"Tool\", \"input\": {}}]}}"
  [ -e ../no-hook ] || echo "$call" | kittyc hook 2>> ../told ||
    echo "{\"type\": \"user\", \"message\": {\"content\": [{\"type\": \"tool_result\", \"tool_use_id\": \"$number\", \"is_error\": true, \"content\": \"no\"}]}}"
  : > .kittify/policy/team.kitty
done < ../calls
echo '{"type": "result", "subtype": "success", "result": "Done."}'
"#;

fn with_claude(calls: &[Value]) -> Project {
    Project::with_steps(&[STEP], "")
        .file("claude.sh", CLAUDE)
        .file(
            ".kittify/kittyc.yaml",
            "agents: {default: {preset: claude, command: [sh, claude.sh]}}",
        )
        .file(POLICY, BUILT_IN_RULES)
        .file(
            "../calls",
            calls
                .iter()
                .map(|call| format!("{call}\n"))
                .collect::<String>(),
        )
}

fn command(line: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": line}})
}

#[test]
fn a_run_answers_by_its_own_policy_and_records_only_refusals() {
    let project = with_claude(&[command("ls"), command("git push")]);

    let said = project.expect(DONE, RUN);

    assert!(
        said.contains("`edit` was refused `Bash git push`: only a person pushes"),
        "{said}"
    );
    assert!(project.read("../told").contains("only a person pushes"));
    assert!(!project.read(LOG).contains(r#""ls""#));
    assert!(
        project
            .expect(DONE, "kittyc why edit")
            .contains("by the rule `no_push`")
    );
    // The agent has emptied the policy's file.
    assert_eq!(project.json(DONE, "replay")["changed"][0]["now"], "allow");
}

#[test]
fn a_rule_sees_a_secret_that_the_log_does_not() {
    let rule = r#"extend tool_call { no_drop: block when call.command?.matches("dropdb postgre.") == true }"#;
    let project = with_claude(&[command("dropdb postgres"), command("git push postgres")])
        .file(".kittify/policy/drop.kitty", rule);

    let said = project.expect(DONE, &format!("POSTGRES_PASSWORD=postgres {RUN}"));

    assert!(project.read("../told").contains("no_drop"), "{said}");
    assert!(project.read(LOG).contains("git push ***"));
}

#[test]
fn a_step_fails_if_its_stream_has_calls_that_the_hook_never_saw() {
    let project = with_claude(&[command("git push")]).file("../no-hook", "");

    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("made 1 tool call that the hook never saw")
    );
}

#[test]
fn gemini_is_refused_until_the_one_command_has_set_its_hook_up() {
    let project = Project::with_steps(&[STEP], "")
        .file(POLICY, BUILT_IN_RULES)
        .file(
            ".gemini/settings.json",
            "\u{feff}{\"ui\": {\"theme\": \"dark\"}}\r\n",
        );
    let dry_run = format!("{RUN} --agent gemini --dry-run");

    assert!(
        project
            .expect(MISTAKE, &format!("{RUN} --agent gemini"))
            .contains("`kittyc hook --install gemini`")
    );
    assert!(!project.has("kitty-specs"));
    project.expect(MISTAKE, &dry_run);

    project.expect(
        DONE,
        "kittyc hook --install gemini && kittyc hook --install gemini",
    );
    project.expect(DONE, &dry_run);
    let settings: Value = serde_json::from_str(&project.read(".gemini/settings.json")).unwrap();
    assert_eq!(settings["ui"]["theme"], "dark");
    assert_eq!(settings["hooks"]["BeforeTool"].as_array().unwrap().len(), 1);
}

#[test]
fn settings_of_gemini_that_cannot_be_read_are_left_alone() {
    for text in ["{ // a comment\n}", "[]", r#"{"hooks": {"BeforeTool": 3}}"#] {
        let project = Project::new().file(".gemini/settings.json", text);
        assert!(
            project
                .expect(MISTAKE, "kittyc hook --install gemini")
                .contains("by hand")
        );
        assert_eq!(project.read(".gemini/settings.json"), text);
    }
}

#[test]
fn a_plain_command_cannot_be_hooked_and_the_run_says_so() {
    let project = Project::with_steps(&[STEP], "")
        .agent("true")
        .file(POLICY, BUILT_IN_RULES);

    assert!(
        project
            .expect(DONE, RUN)
            .contains("the `tool_call` rules cannot be enforced on the agent `default`")
    );
}
