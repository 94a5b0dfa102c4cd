//! `limits`, prices, totals and a provider's rate limit.

use serde_json::{Value, json};

use crate::agents::{AGENTS, playing, recording};
use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, RUN};

const THREE_CALLS: &str = "id: work, for_each: [a, b, c], agent_profile: generic-agent";

fn priced(project: Project, more_settings: &str) -> Project {
    let agents = "agents: {default: {command: [sh, agent.sh], price: {call: 0.1}}}";
    project
        .agent("echo $KITTYC_ITEM >> calls")
        .file(".kittify/kittyc.yaml", format!("{agents}\n{more_settings}"))
}

fn usage(project: &Project) -> Value {
    project.json(DONE, "status --mission demo")["missions"][0]["run"]["usage"].take()
}

#[test]
fn only_a_person_raises_a_limit_and_only_above_what_is_used() {
    let project = priced(
        Project::with_steps(&[THREE_CALLS], "limits: {usd: 0.2}"),
        "",
    );

    let paused = project.json(PAUSED, "run mission.yaml --mission demo");
    assert_eq!(paused["next"]["decision_id"], "limit:usd");
    assert_eq!(project.read("calls"), "a\nb\n");

    project.expect(PAUSED, "kittyc resume");
    assert_ne!(
        project.sh("kittyc next --agent ada --answer 5").status,
        DONE
    );
    project.expect(MISTAKE, "kittyc answer 0.2");
    project.expect(MISTAKE, "kittyc answer more");
    let said = project.expect(DONE, "kittyc answer 0.3 && kittyc resume");

    assert!(said.contains("Used: 3 agent calls, $0.30."), "{said}");
    assert_eq!(usage(&project)["usd"], 0.3);
    assert_eq!(project.steps()["work[b]"]["usage"]["usd"], 0.1);
}

#[test]
fn a_limit_on_a_step_counts_only_that_step() {
    let steps = [
        "id: first, agent_profile: generic-agent",
        &format!("{THREE_CALLS}, limits: {{agent_calls: 2}}"),
    ];
    let project = priced(Project::with_steps(&steps, "max_parallel: 4"), "");

    let said = project.expect(PAUSED, RUN);

    assert!(
        said.contains("`work` has reached its limit `agent_calls: 2`"),
        "{said}"
    );
    assert_eq!(usage(&project)["agent_calls"], 3);
}

#[test]
fn the_projects_limit_holds_where_the_mission_has_none() {
    let project = priced(
        Project::with_steps(&[THREE_CALLS], "limits: {usd: 9}"),
        "limits: {usd: 0.1, agent_calls: 2}",
    );

    let paused = project.json(PAUSED, "run mission.yaml --mission demo");

    assert_eq!(paused["next"]["decision_id"], "limit:agent_calls");
}

#[test]
fn totals_hold_over_a_rerun_and_in_a_clone() {
    let steps = [THREE_CALLS, "id: last, depends_on: work, run: 'false'"];
    let project = priced(Project::with_steps(&steps, "limits: {agent_calls: 4}"), "");
    project.expect(REFUSED, RUN);
    project.expect(
        DONE,
        "git init -q && git add . && git commit -qm Work && git clone -q . ../clone",
    );

    let paused = project.json(PAUSED, "-C ../clone resume --rerun work");

    assert_eq!(paused["usage"]["agent_calls"], 4);
}

#[test]
fn a_dollar_limit_needs_a_price_before_anything_runs() {
    let steps = ["id: first, run: touch started", THREE_CALLS];
    let project = Project::with_steps(&steps, "limits: {usd: 1}").agent("true");

    assert_eq!(
        project.json(MISTAKE, "run mission.yaml")["error_code"],
        "AGENT_PRICE_MISSING"
    );
    assert!(!project.has("started") && !project.has("kitty-specs"));
}

#[test]
fn a_price_for_tokens_gives_the_cost() {
    let project = playing(
        "codex",
        &recording("codex", "finished"),
        &["id: work, agent_profile: generic-agent"],
    );
    project.write(".kittify/kittyc.yaml", "agents: {default: {preset: codex, command: [sh, agent.sh], price: {input: 1000, output: 5000}}}");

    project.expect(DONE, RUN);

    let usage = usage(&project);
    assert_eq!(
        [
            &usage["input_tokens"],
            &usage["output_tokens"],
            &usage["usd"]
        ],
        [&json!(300), &json!(60), &json!(0.6)]
    );
}

#[test]
fn an_agent_whose_stream_passes_a_limit_is_stopped_and_uses_no_attempt() {
    let whole = recording("opencode", "finished");
    let step = "id: work, agent_profile: generic-agent, limits: {tokens: 150}";
    let project = playing("opencode", &whole, &[step]);
    project.write("agent.sh", "echo $$ > pid; sed '$d' stream; sleep 60");

    let said = project.expect(PAUSED, RUN);
    assert!(said.contains("limit:tokens"), "{said}");
    assert!(!project.is_alive("pid"));
    assert_eq!(usage(&project)["input_tokens"], 200);

    project.write("agent.sh", "cat stream");
    project.expect(DONE, "kittyc answer 1000 && kittyc resume");
    assert_eq!(usage(&project)["input_tokens"], 500);
}

#[test]
fn an_agent_is_stopped_when_its_time_is_up() {
    let project = Project::with_steps(
        &["id: work, agent_profile: generic-agent"],
        "limits: {time: 200ms}",
    )
    .agent("sleep 60");

    let paused = project.json(PAUSED, "run mission.yaml");

    assert_eq!(paused["next"]["decision_id"], "limit:time");
}

#[test]
fn a_hand_out_is_a_call_with_no_cost_and_the_run_says_so() {
    let project = Project::with_steps(&[THREE_CALLS], "limits: {usd: 1, agent_calls: 1}");
    project.expect(PAUSED, RUN);

    let next = project.json(DONE, "next --agent ada --result success");

    assert_eq!(next["decision_id"], "limit:agent_calls");
    assert!(
        project
            .expect(PAUSED, "kittyc resume")
            .contains("Used: 1 agent call")
    );
    assert_eq!(usage(&project)["calls_without_cost"], 1);
}

#[test]
fn a_rate_limit_is_waited_out_then_pauses_and_uses_no_attempt() {
    for agent in AGENTS {
        let project = playing(
            agent,
            &recording(agent, "rate-limited"),
            &["id: work, agent_profile: generic-agent"],
        );

        let said = project.expect(PAUSED, &format!("KITTYC_CLOCK_SPEED=1000 {RUN}"));
        assert!(said.contains("rate limit"), "{agent}: {said}");
        assert_eq!(project.read("calls").lines().count(), 4, "{agent}");

        project.write("stream", recording(agent, "finished"));
        project.expect(DONE, "kittyc resume");
        assert_eq!(project.steps()["work"]["attempts"], 1, "{agent}");
    }
}

#[test]
fn calls_side_by_side_count_with_their_price_before_they_end() {
    let project = priced(
        Project::with_steps(&[THREE_CALLS], "limits: {usd: 0.1}\nmax_parallel: 3"),
        "",
    );

    project.expect(PAUSED, RUN);

    assert_eq!(project.read("calls"), "a\n");
}

#[test]
fn a_limit_in_the_way_of_a_mend_pauses_the_run() {
    let step = "id: work, agent_profile: generic-agent, returns: Int, limits: {agent_calls: 1}";
    let project = playing("codex", &recording("codex", "finished"), &[step]);

    let paused = project.json(PAUSED, "run mission.yaml");

    assert_eq!(paused["next"]["decision_id"], "limit:agent_calls");
}
