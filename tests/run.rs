//! `run`, `resume` and `answer`.

use serde_json::json;

use crate::project::{DETACHED, LOG, Project, RUN};

const AUDIT: &str = "audit: {trigger_mode: manual, enforcement: blocking}";

#[test]
fn resume_tries_a_failed_step_again_and_repeats_nothing() {
    let project = Project::with_steps(
        &[
            "id: a, run: echo a >> ran",
            "id: b, run: 'echo b >> ran; echo no key >&2; test -f key'",
            "id: c, run: echo c >> ran",
        ],
        "",
    );
    insta::assert_snapshot!(project.expect(4, RUN));
    project.expect(0, "touch key && kittyc resume");
    assert_eq!(project.read("ran"), "a\nb\nb\nc\n");
    assert!(!project.read(LOG).contains("\"no key"));
}

#[test]
fn another_mission_cannot_take_a_slug() {
    let project = Project::with_steps(&["id: a, agent_profile: scribe-sally"], "");
    project.expect(3, RUN);
    let before = (
        project.read(LOG),
        project.read("kitty-specs/demo/meta.json"),
    );
    assert_eq!(
        project.json(2, "run plan --mission demo")["error_code"],
        "MISSION_SLUG_TAKEN"
    );
    assert_eq!(
        (
            project.read(LOG),
            project.read("kitty-specs/demo/meta.json")
        ),
        before
    );
}

#[test]
fn the_agent_gets_the_authors_prompt_and_why_it_is_tried_again() {
    let step = "id: write, agent_profile: scribe-sally, depends_on: list, prompt: 'Write about ${{ steps.list.output }}', expected_output: A page, requires_inputs: tone, ensures: 'is_file(\"page\")', attempts: 2";
    let project = Project::with_steps(&["id: list, run: echo cats", step], "")
        .agent("cat > prompt; [ $KITTYC_ATTEMPT = 2 ] && touch page; echo I tried");
    project.expect(0, &format!("{RUN} --input tone=warm"));
    insta::assert_snapshot!(project.read("prompt"));
}

#[test]
fn a_rejected_approval_holds_for_good() {
    let project = Project::with_steps(
        &["id: publish, run: touch published, depends_on: ok"],
        &format!("audit_steps: [{{id: ok, title: Ship?, {AUDIT}}}]"),
    );
    project.expect(3, RUN);
    project.expect(2, "kittyc answer approve --agent bot");
    project.expect(2, "KITTYC_STEP=x kittyc answer approve");
    project.expect(0, "kittyc answer reject");
    project.write(
        "mission.yaml",
        project.read("mission.yaml").replace(", depends_on: ok", ""),
    );
    for again in [
        RUN,
        "kittyc resume --mission demo",
        "kittyc resume --mission demo --accept-changes",
    ] {
        assert!(project.expect(4, again).contains("AUDIT_REJECTED"));
    }
    project.expect(2, "kittyc resume --mission demo --rerun ok");
    assert!(!project.has("published"));
}

#[test]
fn rework_goes_back_with_the_note_until_the_attempts_are_used() {
    let steps = [
        "id: draft, run: 'echo \"draft $KITTYC_FEEDBACK\" >> ran'",
        "id: lint, run: echo lint >> ran, depends_on: draft",
        "id: ship, run: echo ship >> ran, depends_on: ok",
    ];
    let project = Project::with_steps(
        &steps,
        &format!(
            "audit_steps: [{{id: ok, title: Good?, depends_on: lint, rework: draft, attempts: 2, {AUDIT}}}]"
        ),
    );
    project.expect(
        3,
        &format!("{RUN}; kittyc answer reject --note 'too long'; kittyc resume"),
    );
    project.expect(4, "kittyc answer reject; kittyc resume --mission demo");
    assert_eq!(
        project.read("ran"),
        "draft \nlint\ndraft The work came back, since `ok` was rejected by tester: too long\nlint\n"
    );
}

#[test]
fn a_dry_run_executes_and_writes_nothing() {
    let project = Project::with_steps(&["id: a, run: touch ran, verify: touch verified"], "");
    let before = project.expect(0, "find . | sort");
    assert_eq!(
        project.json(0, "run mission.yaml --dry-run")["order"],
        json!(["a", "retrospective"])
    );
    assert_eq!(project.expect(0, "find . | sort"), before);
}

#[test]
fn parallel_steps_overlap_and_a_failure_waits_for_them() {
    let meet =
        |own: &str, other: &str| format!("touch {own}; until test -f {other}; do sleep 0.01; done");
    let (a, b) = (
        format!("id: a, timeout: 30s, run: '{}; exit 1'", meet("a", "b")),
        format!("id: b, timeout: 30s, run: '{}; sleep 0.3'", meet("b", "a")),
    );
    let project = Project::with_steps(&[&a, &b, "id: c, run: touch c"], "max_parallel: 2");
    project.expect(4, RUN);
    assert_eq!(
        ["a", "b", "c"].map(|id| project.steps()[id]["state"].clone()),
        ["failed", "done", "pending"]
    );
}

#[test]
fn a_timeout_ends_the_whole_group_even_if_it_ignores_term() {
    let project = Project::with_steps(
        &["id: a, timeout: 70s, run: 'trap \"\" TERM; sleep 600 & echo $! > pid; wait'"],
        "",
    );
    let said = project.expect(4, &format!("KITTYC_CLOCK_SPEED=100 {RUN}"));
    assert!(
        said.contains("timed out") && said.matches(" running a ").count() == 2,
        "{said}"
    );
    assert!(!project.is_alive("pid"));
}

#[test]
fn ctrl_c_stops_the_children_and_is_recorded() {
    let project = Project::with_steps(
        &["id: a, run: 'test -f pid || { sleep 600 & echo $! > pid; wait; }'"],
        "",
    );
    let mut run = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");
    assert_eq!(project.json(2, "resume")["error_code"], "RUN_BUSY");
    project.expect(0, &format!("kill -INT {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert!(!project.is_alive("pid"));
    assert_eq!(
        project.rows().last().unwrap()["payload"]["result"],
        "interrupted"
    );
    project.expect(0, "kittyc resume");
}

#[test]
fn after_sigkill_a_step_is_stopped_and_repeated_unless_it_is_once() {
    for once in [false, true] {
        let project = Project::with_steps(
            &[&format!(
                "id: a, once: {once}, run: 'echo a >> ran; test -f pid || {{ echo $$ > pid; sleep 600; }}'"
            )],
            "",
        );
        project.crash_in_step("run mission.yaml --mission demo");
        if once {
            assert!(
                project
                    .expect(3, "kittyc resume")
                    .contains("kittyc resume --mission demo --rerun a")
            );
            assert!(project.is_alive("pid"));
        }
        project.expect(
            0,
            if once {
                "kittyc resume --rerun a"
            } else {
                "kittyc resume"
            },
        );
        assert!(!project.is_alive("pid"));
        assert_eq!(project.read("ran"), "a\na\n");
    }
}

#[test]
fn a_clone_shows_the_same_status_and_finishes_the_run() {
    let steps = [
        "id: a, run: echo from a",
        "id: b, requires_inputs: x, depends_on: a, env: {A: '${{ steps.a.output }}'}, run: 'echo \"$A\" > got'",
    ];
    let project = Project::with_steps(&steps, "");
    project.expect(3, &format!("git init -q && {RUN}"));
    project.expect(
        0,
        "git add . && git commit -qm Pause && git clone -q . ../clone",
    );
    assert_eq!(
        project.json(0, "-C ../clone status"),
        project.json(0, "status")
    );
    project.expect(0, "cd ../clone && kittyc answer 1 && kittyc resume");
    assert_eq!(project.read("../clone/got"), "from a\n");
}

#[test]
fn only_a_change_of_meaning_needs_accepting() {
    let project = Project::with_steps(&["id: a, run: echo a >> ran", "id: b, run: exit 1"], "");
    project.expect(4, RUN);
    project.append("mission.yaml", "# a comment\n");
    project.expect(4, "kittyc resume");
    project.write(
        "mission.yaml",
        project
            .read("mission.yaml")
            .replace("exit 1", "echo b >> ran"),
    );
    assert_eq!(
        project.json(2, "resume")["details"]["changes"],
        json!(["the step `b`"])
    );
    project.expect(0, "kittyc resume --accept-changes");
    assert_eq!(project.read("ran"), "a\nb\n");
}

#[test]
fn hostile_text_does_no_harm() {
    let steps = [
        r#"id: ../../x, requires_inputs: v, env: {V: '${{ inputs.v }}'}, run: 'printf %s "$V" > got'"#,
        r#"id: noisy, run: 'head -c 50000000 /dev/zero; printf "\377\033]0;title\007\033[2J"; exit 1'"#,
    ];
    let project = Project::with_steps(&steps, "");
    let said = project.expect(4, &format!("{RUN} --input 'v=$(touch pwned)\u{2028}'"));
    assert!(!said.contains(['\u{1b}', '\u{7}', '\0']));
    assert_eq!(project.read("got"), "$(touch pwned)\u{2028}");
    assert!(!project.has("pwned") && !project.read(LOG).contains('\u{2028}'));
    assert_eq!(project.expect(0, "find .. -name x"), "");
}

#[test]
fn output_that_an_expression_reads_is_limited() {
    let project = Project::with_steps(
        &[
            "id: a, run: yes | head -c 1100000",
            "id: b, run: 'true', depends_on: a, when: steps.a.output != ''",
        ],
        "",
    );
    assert_eq!(
        project.json(2, "run mission.yaml")["error_code"],
        "LIMIT_EXCEEDED"
    );
}

#[test]
fn an_agent_that_reports_failure_has_failed_whatever_its_status() {
    let project = Project::with_steps(&["id: a, agent_profile: scribe-sally"], "");
    for (stream, line) in [
        (
            "claude",
            r#"{"type":"result","subtype":"success","is_error":true,"result":"out of credit"}"#,
        ),
        (
            "codex",
            r#"{"type":"turn.failed","error":{"message":"out of credit"}}"#,
        ),
    ] {
        project.write("said", line);
        project.write(
            ".kittify/kittyc.yaml",
            format!("agents: {{mine: {{command: [cat, said], stream: {stream}}}}}"),
        );
        assert!(
            project
                .expect(4, "kittyc run mission.yaml --agent mine")
                .contains("| out of credit")
        );
    }
}

#[test]
fn an_event_too_large_to_read_is_named() {
    let project = Project::with_steps(&["id: a, agent_profile: scribe-sally"], "")
        .file(
            "said",
            format!(
                r#"{{"type": "result", "more": [{}1]}}"#,
                "{},".repeat(1_000_000)
            ),
        )
        .file(
            ".kittify/kittyc.yaml",
            "agents: {default: {command: [cat, said], stream: claude}}",
        );
    assert!(project.expect(4, RUN).contains("over the limit"));
}

#[test]
fn json_holds_no_character_that_a_terminal_obeys() {
    let project = Project::with_steps(&[r#"id: a, run: x, depends_on: "\x9b\x7f""#], "");
    assert!(
        project
            .expect(2, "kittyc check mission.yaml --json")
            .contains(r"`\u009b\u007f`")
    );
}

#[test]
fn a_once_step_that_a_signal_ended_waits_for_rerun() {
    for kill in ["kill -9 $$", "sh -c ''kill -9 $$''; exit $?"] {
        let project = Project::with_steps(
            &[&format!("id: a, once: true, run: 'echo a >> ran; {kill}'")],
            "",
        );
        assert!(
            project
                .expect(4, RUN)
                .contains("`kittyc resume --mission demo --rerun a` tries it again")
        );
        project.expect(3, "kittyc resume");
        assert_eq!(project.read("ran"), "a\n");
    }
}

#[test]
fn a_once_step_that_is_sent_back_gets_the_note_when_it_is_rerun() {
    let audit =
        format!("audit_steps: [{{id: ok, title: Good?, depends_on: a, rework: a, {AUDIT}}}]");
    let project = Project::with_steps(
        &["id: a, once: true, run: 'echo \"$KITTYC_FEEDBACK\" > told'"],
        &audit,
    );
    project.expect(0, &format!("{RUN}; kittyc answer reject --note typo"));
    assert_eq!(
        project.json(0, "status")["missions"][0]["run"]["state"],
        "paused"
    );
    project.expect(3, "kittyc resume; kittyc resume --rerun a");
    assert!(project.read("told").ends_with(": typo\n"));
}

#[test]
fn an_edit_takes_back_the_hand_outs_that_it_changes() {
    let steps = [
        "id: a, agent_profile: scribe-sally, prompt: OLD",
        "id: b, agent_profile: scribe-sally",
    ];
    let project = Project::with_steps(&steps, "max_parallel: 2");
    project.expect(3, RUN);
    project.write(
        "mission.yaml",
        project.read("mission.yaml").replace("OLD", "NEW"),
    );
    project.expect(3, "kittyc resume --accept-changes");
    assert_eq!(
        ["a", "b"].map(|id| project.steps()[id]["attempts"].take()),
        [2, 1]
    );
    assert_eq!(
        project.expect(0, "head -n 1 .kittify/runtime/kittyc/*/a/2/prompt.md"),
        "NEW\n"
    );
}

#[test]
fn what_a_crash_left_is_stopped_even_if_its_step_is_gone_or_handed_out() {
    let lingers = "'test -f pid || { echo $$ > pid; sleep 600; }'";
    let project = Project::with_steps(&[&format!("id: old, run: {lingers}")], "");
    project.crash_in_step("run mission.yaml");
    project.write(
        "mission.yaml",
        project.read("mission.yaml").replace("old", "new"),
    );
    project.expect(0, "kittyc resume --accept-changes");
    assert!(!project.is_alive("pid"));

    let project = Project::with_steps(
        &[&format!(
            "id: a, agent_profile: scribe-sally, verify: {lingers}"
        )],
        "",
    );
    project.expect(3, RUN);
    project.crash_in_step("next --agent one --result success");
    project.expect(0, "kittyc next --agent one --result success");
    assert!(!project.is_alive("pid"));
}

#[test]
fn a_default_holds_for_the_whole_run() {
    let project = Project::with_steps(
        &["id: a, run: exit 1"],
        "inputs: [{name: channel, default: beta}]",
    );
    project.expect(4, RUN);
    assert!(
        project
            .expect(2, "kittyc resume --input channel=stable")
            .contains("is already `beta`")
    );
}

#[test]
fn git_clean_in_a_step_loses_neither_its_output_nor_the_lock() {
    let steps = [
        "id: a, run: 'git clean -fdXq; kittyc resume --json > busy; echo hello'",
        "id: b, depends_on: a, env: {A: '${{ steps.a.output }}'}, run: echo $A > got",
    ];
    let project = Project::with_steps(&steps, "");
    project.expect(0, &format!("git init -q && {RUN}"));
    assert!(
        project.read("busy").contains("RUN_BUSY") && project.has(".kittify/runtime/.gitignore")
    );
    assert_eq!(project.read("got"), "hello\n");
}

#[test]
fn a_server_in_a_session_of_its_own_outlives_its_step() {
    let project = Project::with_steps(&["id: a, run: sh start.sh"], "")
        .file("start.sh", format!("{DETACHED} sleep 600 & echo $! > pid"));
    project.expect(0, RUN);
    assert!(project.is_alive("pid"));
    project.expect(0, "kill $(cat pid)");
}

#[test]
fn a_question_is_announced_and_answered_while_a_step_runs() {
    let step = "id: a, timeout: 60s, run: 'until grep -q audit:ok said; do sleep 0.05; done; env -u KITTYC_STEP kittyc answer approve'";
    let project = Project::with_steps(
        &[step],
        &format!("max_parallel: 2\naudit_steps: [{{id: ok, title: Ship?, {AUDIT}}}]"),
    );
    project.expect(0, &format!("{RUN} 2> said"));
    assert!(
        project
            .read("said")
            .contains("audit:ok VALUE` answers: Ship?")
    );
}
