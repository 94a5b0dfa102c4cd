//! Looking at a run from another terminal: `logs`, `diff`, `status`, `why`, and what an approval shows.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, REPOSITORY, RUN};

const AGENT: &str = "id: work, agent_profile: scribe-sally";
const AUDIT: &str = "audit_steps:\n  - {id: ok, title: Ship it?, depends_on: work, audit: {trigger_mode: manual, enforcement: blocking}}";

fn with_stream(agent: &str, file: &str) -> Project {
    let settings = format!("agents: {{default: {{command: [cat, '{file}'], stream: {agent}}}}}");
    Project::with_steps(&[AGENT], "").file(".kittify/kittyc.yaml", settings)
}

#[test]
fn each_agents_stream_reads_as_a_transcript() {
    let mut transcripts = String::new();
    for agent in ["claude", "codex", "gemini", "opencode"] {
        for recording in ["finished", "refused", "error"] {
            let project = with_stream(
                agent,
                &format!("{REPOSITORY}/tests/streams/{agent}/{recording}.jsonl"),
            );
            project.sh(RUN);
            transcripts += &format!(
                "# {agent}, {recording}\n{}\n",
                project.expect(DONE, "kittyc logs work")
            );
        }
    }
    insta::assert_snapshot!(transcripts);
}

#[test]
fn a_long_transcript_is_the_same_page_by_page_in_either_direction() {
    let mut stream = String::new();
    for number in 0..3000 {
        for (kind, status) in [
            ("item.started", "in_progress"),
            ("item.completed", "completed"),
        ] {
            let item = json!({"id": number, "type": "command_execution", "command": format!("echo {number}"), "aggregated_output": "é".repeat(number % 90), "status": status});
            stream += &format!("{}\n", json!({"type": kind, "item": item}));
        }
    }
    let project = with_stream("codex", "stream").file("stream", stream);
    project.sh(RUN);

    let forwards = project.expect(DONE, "kittyc logs work 2> /dev/null | grep '^> '");
    let backwards = project.json(DONE, "logs work")["outputs"][0]["entries"].take();

    let calls: String = (0..3000)
        .map(|number| format!("> command_execution echo {number}\n"))
        .collect();
    assert!(forwards == calls, "a call is lost or repeated");
    assert_eq!(backwards.as_array().unwrap().len(), 6000);
}

#[test]
fn logs_shows_any_attempt_with_its_errors_its_check_and_its_prompt() {
    let step = format!(
        "{AGENT}, prompt: Write a poem., attempts: 2, verify: echo checked; test -e second"
    );
    let project = Project::with_steps(&[&step], "")
        .agent("printf 'try \\033[31m%s\\033[0m' $KITTYC_ATTEMPT; echo note >&2; [ $KITTYC_ATTEMPT = 1 ] || touch second");
    project.expect(DONE, RUN);

    insta::assert_snapshot!(project.expect(DONE, "kittyc logs work --attempt 1"), @r"
    try 1
    --- step.stderr
    note
    --- verify.stdout
    checked
    --- attempt 1 of `work` failed `verify`, which exited with status 1
    ");
    assert!(
        project
            .expect(DONE, "kittyc logs work")
            .starts_with("try 2\n")
    );
    assert!(
        project
            .expect(DONE, "kittyc logs work --prompt")
            .contains("Write a poem.")
    );
    assert!(
        project
            .expect(MISTAKE, "kittyc logs work --attempt 3")
            .contains("it has had 2 attempts")
    );
    assert!(
        project
            .expect(MISTAKE, "kittyc logs wrok")
            .contains("did you mean `work`?")
    );
}

#[test]
fn follow_waits_for_the_step_and_goes_on_to_its_next_attempt() {
    let wait_for = |file: &str| format!("until [ -e {file} ]; do sleep 0.01; done");
    let first = format!("id: first, run: 'echo $$ > pid; {}'", wait_for("start"));
    let project = Project::with_steps(
        &[
            &first,
            "id: work, depends_on: first, run: sh work.sh, attempts: 2",
        ],
        "",
    )
    .file(
        "work.sh",
        format!(
            "echo attempt $KITTYC_ATTEMPT; {}; [ $KITTYC_ATTEMPT = 2 ]",
            wait_for("end")
        ),
    );
    let mut run = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");
    let mut follower = project
        .command("kittyc logs work --follow 2>&1")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);

    project.write("start", "");
    assert_eq!(lines.next().unwrap(), "attempt 1");
    project.write("end", "");

    assert_eq!(
        Vec::from_iter(lines),
        [
            "--- attempt 1 of `work` exited with status 1",
            "attempt 2",
            "--- attempt 2 of `work` is done"
        ]
    );
    assert!(follower.wait().unwrap().success() && run.wait().unwrap().success());
}

#[test]
fn a_reader_without_the_runs_secrets_does_not_see_them() {
    let project = Project::with_steps(
        &["id: work, run: 'head -c 1048570 /dev/zero | tr \"\\0\" x; echo $API_TOKEN'"],
        "",
    );
    project.expect(DONE, &format!("API_TOKEN=0123456789ab {RUN}"));

    assert!(
        project
            .expect(DONE, "kittyc logs work")
            .contains("x************\n")
    );
}

#[test]
fn logs_follows_no_link_that_a_step_has_put_in_the_place_of_its_output() {
    let project =
        Project::with_steps(&["id: work, run: echo said"], "").file("private", "private\n");
    project.expect(DONE, RUN);
    project.expect(DONE, "cd .kittify/runtime/kittyc/*/work/1 && ln -sf \"$OLDPWD/private\" step.stdout && rm step.stderr && mkfifo step.stderr");

    assert!(
        project
            .expect(DONE, "kittyc logs work")
            .contains("it has printed nothing")
    );
}

#[test]
fn diff_gives_a_patch_that_git_can_apply_and_a_clone_gets_the_files() {
    let each = format!("{AGENT}, for_each: [a, b]");
    let project = Project::with_steps(&[&each, "id: plain, run: touch other"], "")
        .agent(r"printf '%s\r\n' $KITTYC_ITEM > $KITTYC_ITEM.txt")
        .in_git();
    project.expect(DONE, RUN);

    project.expect(
        DONE,
        "kittyc diff 'work[a]' | git apply -R && test ! -e a.txt && test -e b.txt",
    );
    assert!(
        project
            .expect(DONE, "kittyc diff plain")
            .starts_with("The changes of `plain` were not recorded.")
    );
    project.expect(DONE, "rm -r .kittify/runtime");
    insta::assert_snapshot!(project.expect(DONE, "kittyc diff work 2> /dev/null"), @r"
    `work[a]`: 1 changed file, +1 -0
      added  a.txt  +1 -0
    `work[b]`: 1 changed file, +1 -0
      added  b.txt  +1 -0
    ");
}

#[test]
fn status_tells_who_holds_a_step_and_whether_its_process_is_alive() {
    let project = Project::with_steps(&[AGENT], "").agent("echo $$ > pid; exec sleep 600");
    project.crash_in_step("run mission.yaml --mission demo");
    let status = || project.json(DONE, "status --mission demo")["missions"][0].take();

    let holder = status()["steps"]["work"]["holder"].take();
    assert_eq!(
        (&holder["agent"], &holder["is_alive"]),
        (&json!("default"), &json!(true))
    );
    assert_eq!(
        status()["next_commands"],
        json!(["kittyc resume --mission demo"])
    );
    project.expect(DONE, "kill -9 $(cat pid); while kittyc status --mission demo | grep -q 'is alive'; do sleep 0.01; done");
    assert!(
        project
            .expect(DONE, "kittyc status --mission demo")
            .contains("its process is gone")
    );
    assert_eq!(status()["attention"]["kind"], "crash");
}

#[test]
fn the_list_puts_what_needs_attention_first() {
    let project = Project::with_steps(
        &[
            "id: work, run: test $name = good, env: {name: '${{ inputs.name }}'}, requires_inputs: name",
        ],
        "",
    );
    for (slug, input) in [
        ("a", "--input name=good"),
        ("b", "--input name=bad"),
        ("c", ""),
    ] {
        project.sh(&format!("kittyc run mission.yaml --mission {slug} {input}"));
    }

    insta::assert_snapshot!(project.expect(DONE, "kittyc status"), @r"
    MISSION  RUN        STEPS  UPDATED   RETROSPECTIVE  NEEDS
    c        paused     0/2    just now  an answer to `input:name`
    b        failed     0/2    just now  a fix for `work`
    a        completed  2/2    just now  completed

    2 of 3 need attention. To see what to do:
      kittyc status --mission c
    ");
}

#[test]
fn an_approval_shows_the_files_and_the_output_and_why_names_the_approver() {
    let project = Project::with_steps(&[AGENT], AUDIT)
        .agent("echo text > notes.md; echo I have written the notes.")
        .in_git();

    insta::assert_snapshot!(project.expect(PAUSED, &format!("{RUN} 2> /dev/null")), @r"
    Used: 1 agent call. No cost is known for 1 call.
    Paused for an answer: Ship it?
    It covers 1 changed file, +1 -0:
      added  notes.md  +1 -0
    To see the changes:
      kittyc diff --mission demo work
    `work` said:
      | I have written the notes.
    Take care: `reject` ends the run for good, and sends no work back.
    To go on, with `approve` or `reject` as VALUE:
      kittyc answer --mission demo audit:ok VALUE
      kittyc resume --mission demo
    ");
    assert_eq!(
        project.json(DONE, "next")["approval"]["files"][0]["path"],
        "notes.md"
    );
    project.expect(
        DONE,
        "KITTYC_ACTOR=ada kittyc answer approve --note 'read it twice' && kittyc resume",
    );

    let why = project.expect(DONE, "kittyc why ok");
    assert!(
        why.contains("ada answered `approve` to `audit:ok` at ")
            && why.contains("with the note: read it twice"),
        "{why}"
    );
    assert_eq!(project.json(DONE, "why ok")["answers"][0]["by"], "ada");
}

#[test]
fn why_quotes_the_last_output_of_a_failed_step() {
    let project = Project::with_steps(&["id: work, run: 'echo disk is full >&2; exit 3'"], "");
    project.expect(REFUSED, RUN);

    assert!(
        project
            .expect(DONE, "kittyc why")
            .contains("The last output of `work`:\n  | disk is full\n")
    );
    assert_eq!(
        project.json(DONE, "why work")["last_outputs"],
        json!([{"step_id": "work", "text": "disk is full"}])
    );
}

#[test]
fn a_refusal_by_policy_names_its_decision_and_rule() {
    let policy = "require tidy(text: Text) {\n  short: text == \"\" because \"say nothing\"\n}\n\
        extend changes {\n  no_locks: each file in files: file.path != \"lock\" because \"no locks\"\n}\n";
    for (step, script, flags, decision, rule) in [
        (
            AGENT.to_owned(),
            "true",
            "--skip-retrospective hurry",
            "completion",
            "silent_skip_attempted",
        ),
        (AGENT.to_owned(), "touch lock", "", "changes", "no_locks"),
        (
            format!("{AGENT}, ensures: tidy(output)"),
            "echo words",
            "",
            "tidy",
            "short",
        ),
    ] {
        let project = Project::with_steps(&[&step], "")
            .agent(script)
            .file(".kittify/policy/rules.kitty", policy)
            .in_git();

        let details =
            project.json(REFUSED, &format!("run mission.yaml --mission demo {flags}"))["details"]
                .take();

        assert_eq!(
            (&details["decision"], &details["rule"]),
            (&json!(decision), &json!(rule))
        );
        let status = project.expect(DONE, "kittyc status --mission demo");
        assert!(
            status.contains(&format!("decided by the rule `{rule}` of `{decision}`")),
            "{status}"
        );
    }
}

#[test]
fn an_approval_covers_what_a_command_has_changed() {
    let project = Project::with_steps(&["id: work, run: echo 2.0 > VERSION"], AUDIT).in_git();

    assert!(project.expect(PAUSED, RUN).contains("added  VERSION"));
    assert!(project.expect(DONE, "kittyc diff work").contains("+2.0"));
}

#[test]
fn follow_waits_for_an_item_of_a_list_that_has_not_begun() {
    let first = "id: first, run: 'echo $$ > pid; until [ -e start ]; do sleep 0.01; done'";
    let project = Project::with_steps(
        &[
            first,
            "id: each, depends_on: first, for_each: [a, b], run: echo item $KITTYC_ITEM",
        ],
        "",
    );
    let mut run = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");

    project.expect(MISTAKE, "kittyc logs --follow typo");
    let followed = project.expect(
        DONE,
        "(sleep 0.3; touch start) & kittyc logs --follow 'each[b]'",
    );

    assert!(followed.starts_with("item b\n"), "{followed}");
    assert!(run.wait().unwrap().success());
}

#[test]
fn an_export_leaves_out_output_whose_secrets_nothing_has_masked() {
    let project = Project::with_steps(
        &[
            "id: work, run: 'echo $API_TOKEN; echo $$ > pid; sleep 600', env: {API_TOKEN: not-for-your-eyes}",
        ],
        "",
    );
    project.crash_in_step("run mission.yaml --mission demo");

    for before in ["true", "kittyc cancel"] {
        project.expect(
            DONE,
            &format!("{before} && kittyc ui --export run.html --transcripts"),
        );
        assert!(!project.read("run.html").contains("not-for-your-eyes"));
    }
}

#[test]
fn follow_shows_a_line_that_has_no_end_yet() {
    let project = Project::with_steps(
        &["id: work, run: 'printf ...; echo $$ > pid; sleep 600'"],
        "",
    );
    let mut run = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");
    let mut follower = project
        .command("exec kittyc logs work --follow > followed 2>&1")
        .spawn()
        .unwrap();

    project.wait_for("followed");

    assert_eq!(project.read("followed"), "...");
    project.expect(DONE, "kittyc cancel");
    assert!(follower.wait().unwrap().success());
    assert_eq!(run.wait().unwrap().code(), Some(REFUSED));
}
