//! Agents, played from the streams that `agents/record_streams.py` recorded. No real agent is started.

use serde_json::Value;

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, REPOSITORY, RUN};

pub const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
const STEP: &str = "id: work, agent_profile: generic-agent";

pub fn recording(agent: &str, name: &str) -> String {
    std::fs::read_to_string(format!("{REPOSITORY}/tests/streams/{agent}/{name}.jsonl")).unwrap()
}

/// The preset's program is a script that notes how it was called, and prints the stream.
pub fn playing(agent: &str, stream: &str, steps: &[&str]) -> Project {
    let script = "echo \"$*\" \"$OPENCODE_PERMISSION\" >> calls; cat stream";
    Project::with_steps(steps, "")
        .file("agent.sh", script)
        .file("stream", stream)
        .file(
            ".kittify/kittyc.yaml",
            format!("agents:\n  default: {{preset: {agent}, command: [sh, agent.sh]}}\n"),
        )
}

fn attempt_ends(project: &Project) -> Vec<Value> {
    let rows = project.rows().into_iter();
    rows.filter(|row| row["event_type"] == "NextStepAutoCompleted")
        .map(|mut row| row["payload"].take())
        .collect()
}

#[test]
fn a_steps_output_is_the_last_message_alone_and_its_usage_is_logged() {
    for agent in AGENTS {
        let step = format!("{STEP}, ensures: output == 'All done.'");
        let project = playing(agent, &recording(agent, "finished"), &[&step]);
        project.expect(DONE, RUN);
        let end = &attempt_ends(&project)[0];
        // gemini also counts the request that picks its model.
        let requests = if agent == "gemini" { 4 } else { 3 };
        assert_eq!(end["usage"]["input_tokens"], 100 * requests, "{agent}");
        assert_eq!(end["usage"]["output_tokens"], 20 * requests, "{agent}");
        assert_eq!(
            end["usage"]["usd"].is_f64(),
            ["claude", "opencode"].contains(&agent)
        );
        assert!(recording(agent, "finished").contains(end["conversation_id"].as_str().unwrap()));
    }
}

#[test]
fn each_agents_tool_errors_reach_the_retrospective() {
    for agent in AGENTS {
        let project = playing(agent, &recording(agent, "finished"), &[STEP]);
        project.expect(DONE, RUN);
        let signals =
            project.json(DONE, "retrospect show --mission demo")["evidence"]["signals"].take();
        assert_eq!(signals.as_array().unwrap().len(), 1, "{agent}");
        assert_eq!(signals[0]["family"], "tool_error");
    }
}

#[test]
fn unfinished_work_fails_with_its_cause_and_fix() {
    let mut messages = String::new();
    for agent in AGENTS {
        for name in ["ended-on-refusal", "empty", "error", "logged-out"] {
            let failure = playing(agent, &recording(agent, name), &[STEP])
                .json(REFUSED, "run . --mission demo");
            let error = &failure["errors"][0];
            messages += &format!(
                "{agent} {name}\n  {}\n  {}\n",
                error["message"], error["help"]
            );
        }
    }
    insta::assert_snapshot!(messages);
}

#[test]
fn a_stream_that_is_cut_short_anywhere_fails() {
    for agent in AGENTS {
        let whole = recording(agent, "finished");
        let line_ends = whole.match_indices('\n').map(|(at, _)| at - 1);
        for cut in line_ends {
            let project = playing(agent, &whole[..cut], &[STEP]);
            assert!(
                project
                    .expect(REFUSED, RUN)
                    .contains("before its stream had a result"),
                "{agent} at {cut}"
            );
        }
    }
}

#[test]
fn noise_and_unknown_events_are_skipped() {
    let noise = "\nUpdate available!\r\n{\"type\": \"from_a_later_version\"}\r\n{\"type\": 7}\n[1]\n{broken\n";
    for agent in AGENTS {
        let stream = format!(
            "\u{feff}{}",
            recording(agent, "finished").replace('\n', &format!("\r{noise}"))
        );
        playing(
            agent,
            &stream,
            &[&format!("{STEP}, ensures: output == 'All done.'")],
        )
        .expect(DONE, RUN);
    }
}

#[test]
fn a_refused_tool_is_named_with_the_key_that_allows_it() {
    for agent in AGENTS {
        let project = playing(agent, &recording(agent, "refused"), &[STEP]);
        let warning = project.json(DONE, "run . --mission demo")["warnings"][0].take();
        assert_eq!(warning["code"], "AGENT_TOOL_REFUSED", "{agent}");
        assert_eq!(warning["details"]["calls"].as_array().unwrap().len(), 1);
        assert_eq!(
            warning["help"],
            "give the step `access: edit` or `access: shell`"
        );
    }
}

#[test]
fn access_and_model_become_each_agents_own_flags() {
    let steps = [
        "id: own, agent_profile: generic-agent",
        "id: read, agent_profile: generic-agent, access: read",
        "id: edit, agent_profile: generic-agent, access: edit",
        "id: shell, agent_profile: generic-agent, access: shell, model: large",
    ];
    let mut calls = String::new();
    for agent in AGENTS {
        let project = playing(agent, &recording(agent, "finished"), &steps);
        project.expect(DONE, RUN);
        calls += &format!(
            "{agent}\n{}",
            project.expect(DONE, "sed \"s|$HOME|HOME|\" calls")
        );
    }
    insta::assert_snapshot!(calls);
}

#[test]
fn an_entry_extends_a_preset_and_a_steps_model_wins() {
    let project = playing(
        "claude",
        &recording("claude", "finished"),
        &[STEP, "id: hard, agent_profile: generic-agent, model: large"],
    );
    project.write("agent.sh", "echo \"$TEAM $*\" >> calls; cat stream");
    project.write(
        ".kittify/kittyc.yaml",
        "agents:\n  default: ours\n  ours: {preset: claude, command: sh agent.sh, model: small, env: {TEAM: blue}, args: [--fast]}\n",
    );
    project.expect(DONE, RUN);
    assert_eq!(
        project.read("calls"),
        "blue -p --output-format stream-json --verbose --model small --fast\n\
         blue -p --output-format stream-json --verbose --model large --fast\n"
    );
}

#[test]
fn max_access_refuses_more_and_is_the_default() {
    let project = playing("codex", &recording("codex", "finished"), &[STEP]);
    project.append(".kittify/kittyc.yaml", "max_access: read\n");
    assert!(
        project
            .expect(DONE, RUN)
            .contains("`default` gets `read` access in `work`")
    );
    assert!(project.read("calls").contains("--sandbox read-only"));

    let greedy = project
        .read("mission.yaml")
        .replace(STEP, &format!("{STEP}, access: edit"));
    project.write("mission.yaml", greedy);
    for command in [
        "check",
        "run . --mission other",
        "run software-dev --dry-run",
    ] {
        assert_eq!(
            project.json(MISTAKE, command)["error_code"],
            "MISSION_ACCESS_EXCEEDED"
        );
    }
    assert!(!project.has("kitty-specs/other"));
}

#[test]
fn a_missions_own_keys_that_resemble_new_ones_stay_warnings() {
    let steps = [
        "id: a, run: 'true', mode: fast, access: admin",
        "id: b, agent_profile: generic-agent, acess: read, model: {name: x}",
    ];
    Project::with_steps(&steps, "based_on: ours").expect(DONE, "kittyc check");
}

#[test]
fn an_agent_does_not_run_with_an_access_that_is_misspelt() {
    let project = Project::with_steps(&[&format!("{STEP}, access: reed")], "");
    assert_eq!(
        project.json(MISTAKE, "run .")["details"]["suggestion"],
        "read"
    );
}

#[test]
fn an_agent_that_is_not_ready_uses_no_attempt_and_resume_goes_on() {
    let step = format!("{STEP}, attempts: 3");
    let project = playing("codex", &recording("codex", "logged-out"), &[&step]);
    project.expect(REFUSED, RUN);
    assert_eq!(project.read("calls").lines().count(), 1);
    let work = &project.steps()["work"];
    assert_eq!(work["state"], "failed");
    assert_eq!(work["attempts"], 0);

    project.write(
        ".kittify/kittyc.yaml",
        "agents: {default: {preset: codex, command: [no-such-program]}}",
    );
    assert!(
        project
            .expect(REFUSED, "kittyc resume")
            .contains("install it with `npm install -g @openai/codex`")
    );
    project.write(
        ".kittify/kittyc.yaml",
        "agents: {default: {command: no-such-program --quiet}}",
    );
    assert!(
        project
            .expect(REFUSED, "kittyc resume")
            .contains("there is no program `no-such-program`")
    );

    project.write(
        ".kittify/kittyc.yaml",
        "agents: {default: {command: echo done}}",
    );
    project.expect(DONE, "kittyc resume");
    let work = &project.steps()["work"];
    assert_eq!(work["state"], "done");
    assert_eq!(work["attempts"], 1);
}

/// The agent makes the tool calls of a finished turn, and then the turn ends as the other recording does.
fn tool_calls_and_then(agent: &str, ending: &str) -> String {
    let finished = recording(agent, "finished");
    let (before_the_result, _) = finished.trim_end().rsplit_once('\n').unwrap();
    format!("{before_the_result}\n{}", recording(agent, ending))
}

#[test]
fn a_once_step_whose_agent_used_tools_and_broke_off_waits_for_rerun() {
    let step = format!("{STEP}, once: true, attempts: 3");
    for agent in AGENTS {
        // A missing login fails the run. After an error the step has attempts left, so the run pauses.
        for (ending, status) in [("logged-out", REFUSED), ("error", PAUSED)] {
            let project = playing(agent, &tool_calls_and_then(agent, ending), &[&step]);
            let said = project.expect(status, RUN);
            assert!(said.contains("--rerun work"), "{agent} {ending}: {said}");

            project.write("stream", recording(agent, "finished"));
            project.expect(PAUSED, "kittyc resume");
            assert_eq!(project.read("calls").lines().count(), 1, "{agent} {ending}");

            project.expect(DONE, "kittyc resume --rerun work");
            assert_eq!(project.read("calls").lines().count(), 2, "{agent} {ending}");
        }
    }
}

#[test]
fn a_once_step_whose_agent_used_no_tool_is_tried_again_by_a_plain_resume() {
    let step = format!("{STEP}, once: true");
    for agent in AGENTS {
        for ending in ["logged-out", "error"] {
            let project = playing(agent, &recording(agent, ending), &[&step]);
            project.expect(REFUSED, RUN);
            project.write("stream", recording(agent, "finished"));
            project.expect(DONE, "kittyc resume");
        }
    }
}

#[test]
fn a_dry_run_names_each_agent_and_warns_of_a_missing_one() {
    let settings = "agents:\n  default: {preset: claude, command: [no-such-program], model: small}\n  reviewer-renata: {command: [cat]}\n";
    let project = Project::new().file(".kittify/kittyc.yaml", settings);
    insta::assert_snapshot!(project.expect(DONE, "kittyc run software-dev --dry-run"));
}

/// The script starts two commands in sessions of their own, one of them with an empty environment.
const STARTS_STRAYS: &str = r#"
    setsid sh -c 'echo $$ > marked; exec sleep 600' &
    setsid env -i sh -c 'echo $$ > unmarked; exec sleep 600' &
    until [ -s marked ] && [ -s unmarked ]; do sleep 0.01; done
    echo $$ > pid
"#;

#[test]
#[cfg(target_os = "linux")]
fn an_agents_commands_end_with_its_step() {
    let project =
        Project::with_steps(&[STEP], "").agent(&format!("{STARTS_STRAYS} kill $(cat unmarked)"));
    project.expect(DONE, RUN);
    assert!(!project.is_alive("marked"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_agents_commands_end_on_an_interrupt_and_after_a_crash() {
    let script = format!("[ -e pid ] && exit\n{STARTS_STRAYS} sleep 600");
    let interrupted = Project::with_steps(&[STEP], "").agent(&script);
    let mut kittyc = interrupted.spawn("run . --mission demo");
    interrupted.wait_for("pid");
    interrupted.expect(DONE, &format!("kill -INT {}", kittyc.id()));
    kittyc.wait().unwrap();

    let crashed = Project::with_steps(&[STEP], "").agent(&script);
    crashed.crash_in_step("run . --mission demo");
    crashed.expect(DONE, "kittyc resume");

    for project in [interrupted, crashed] {
        assert!(!project.is_alive("marked"));
        assert!(!project.is_alive("unmarked"));
    }
}
