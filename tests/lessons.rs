//! The retrospective with no finder: its evidence, what policy makes of it, and what the summary says afterwards.

use serde_json::{Value, json};

use crate::project::{DONE, PAUSED, Project, REFUSED, RUN};
use crate::workspaces::isolated;

const APPLY: &str = "kittyc retrospect accept --all && kittyc retrospect synthesize --apply";
const AGENT_STEP: &str = "id: work, agent_profile: generic-agent";

fn after_messy_run() -> Project {
    let project = Project::copy_of("examples/learning-loop");
    project.expect(
        DONE,
        "rm -rf kitty-specs .kittify/missions .kittify/doctrine .kittify/drg",
    );
    project.expect(DONE, "kittyc run . --mission first");
    project
}

fn looked_back_on(project: &Project, slug: &str) -> Value {
    project.json(DONE, &format!("retrospect run --mission {slug}"))
}

fn each(list: &Value, pointer: &str) -> Vec<String> {
    let text = |item: &Value| item.pointer(pointer).unwrap().as_str().unwrap().to_owned();
    list.as_array().unwrap().iter().map(text).collect()
}

fn signals(project: &Project) -> Vec<String> {
    each(
        &looked_back_on(project, "demo")["evidence"]["signals"],
        "/description",
    )
}

fn directives(project: &Project, slug: &str) -> Vec<String> {
    each(
        &looked_back_on(project, slug)["record"]["proposals"],
        "/payload/body",
    )
}

#[test]
fn a_messy_run_gives_proposals_and_the_summary_shows_its_signals_falling() {
    let project = after_messy_run();
    let mut said = project.expect(DONE, "kittyc retrospect show");

    project.expect(DONE, APPLY);
    project.expect(DONE, "kittyc run . --mission second");
    said += &project.expect(DONE, "kittyc retrospect show | sed -n '/^Helped/,/^$/p'");
    said += &project.expect(
        DONE,
        "kittyc retrospect summary && kittyc status && kittyc replay --check",
    );

    insta::assert_snapshot!(said);
}

#[test]
fn a_signal_that_has_a_proposal_gets_no_second_one() {
    let project = after_messy_run();

    let said = project.expect(DONE, "kittyc run . --mission second");

    assert!(said.contains("0 proposals and 4 waiting from earlier runs"));
    assert!(project.expect(DONE, APPLY).contains("Applied 4 proposals."));
}

#[test]
fn the_summary_says_when_a_proposal_has_not_helped() {
    let project = after_messy_run();
    project.expect(DONE, APPLY);
    let verdicts = || {
        each(
            &project.json(DONE, "retrospect summary")["summary"]["trends"],
            "/verdict",
        )
    };
    assert_eq!(verdicts(), ["no_run_since"; 4]);

    project.expect(DONE, "rm -r .kittify/drg && kittyc run . --mission second");

    assert_eq!(verdicts(), ["no_rarer"; 4]);
}

#[test]
fn a_clean_run_has_all_its_lists_and_they_are_empty() {
    let project = Project::with_steps(&["id: a, run: 'true'"], "");
    project.expect(DONE, RUN);

    let record = project.json(DONE, "retrospect show")["record"].take();

    for list in ["helped", "not_helpful", "gaps", "proposals"] {
        assert_eq!(record[list], json!([]), "{list}");
    }
}

#[test]
fn a_plain_agents_errors_count_and_its_prose_does_not() {
    let agent = "echo 'I fixed the error: a typo.'; echo 'sh: 1: rg: not found' >&2";
    let project = Project::with_steps(&[AGENT_STEP], "").agent(agent);
    project.expect(DONE, "kittyc run mission.yaml --mission earlier");
    assert_eq!(directives(&project, "earlier"), [""; 0]);

    project.expect(DONE, RUN);

    assert_eq!(
        signals(&project),
        ["An agent prints the error: sh: 1: rg: not found"]
    );
    assert!(directives(&project, "demo")[0].starts_with("There is no `rg` command here"));
}

#[test]
fn a_command_that_keeps_failing_is_filed_and_its_document_follows_each_mission() {
    let flaky =
        "id: build, attempts: 3, run: 'test $KITTYC_ATTEMPT = 3 || { echo disk full; exit 1; }'";
    let project = Project::with_steps(&[flaky], "");

    project.expect(DONE, "kittyc run mission.yaml --mission earlier");
    project.expect(
        DONE,
        "for file in .kittify/findings/*; do echo 'A note of ours.' >> $file; done",
    );
    project.expect(DONE, &format!("{RUN} && kittyc retrospect run"));

    insta::assert_snapshot!(project.expect(DONE, "cat .kittify/findings/*"));
}

#[test]
fn a_document_of_the_first_release_keeps_its_words() {
    let flaky =
        "id: build, attempts: 3, run: 'test $KITTYC_ATTEMPT = 3 || { echo disk full; exit 1; }'";
    let project = Project::with_steps(&[flaky], "");
    project.expect(DONE, "kittyc run mission.yaml --mission earlier");
    let name = project.expect(DONE, "ls .kittify/findings/*");
    let old = "<!-- kittyc-class: x -->\r\n\r\n# `Old`\r\n\r\nSeen 9 times in `ancient`: `disk full`\r\n\r\n## Folded sites\r\n\r\n- `Old` (site: `a.py`)\r\n";
    project.write(name.trim(), old);

    project.expect(DONE, RUN);

    let document = project.read(name.trim());
    assert!(document.contains("Seen 4 times in `demo`, `earlier`"));
    assert!(old.lines().all(|line| document.contains(line)));
}

#[test]
fn a_refused_change_is_one_signal_with_its_rules_words() {
    let agent = "if [ $KITTYC_ATTEMPT = 3 ]; then rm LICENSE NOTICE; else touch LICENSE NOTICE; fi";
    let step = format!("{AGENT_STEP}, writes: [src/**], attempts: 3");
    let project = Project::with_steps(&[&step], "").agent(agent).in_git();
    project.expect(DONE, RUN);

    assert_eq!(
        signals(&project),
        [
            "Policy refuses a change to `LICENSE`: `LICENSE` was added, and this step may change only src/**"
        ]
    );
    assert_eq!(directives(&project, "demo").len(), 1);
}

#[test]
fn a_refused_call_is_one_signal_with_its_rules_words() {
    let agent = r#"for branch in main next; do
  echo "{\"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"git push origin $branch\"}}" | kittyc hook
done
echo '{"type": "result", "is_error": false, "result": "Done."}'"#;
    let project = Project::with_steps(&[AGENT_STEP], "")
        .file("agent.sh", agent)
        .file(
            ".kittify/kittyc.yaml",
            "agents: {default: {preset: claude, command: [sh, agent.sh]}}",
        )
        .file(
            ".kittify/policy/team.kitty",
            "override let TOOL_RULES: [ToolRule] = [no_push]",
        );
    project.expect(DONE, RUN);

    assert_eq!(
        signals(&project),
        ["Policy refuses the call `git push origin main`: only a person pushes"]
    );
    assert_eq!(directives(&project, "demo").len(), 1);
}

#[test]
fn a_merge_conflict_is_a_signal_that_needs_judgement() {
    let script = "echo ours > list; cd $KITTYC_PROJECT_ROOT; echo theirs > list; git add list; git commit -qm Theirs";
    let project = isolated(script, "").in_git();
    project.expect(REFUSED, RUN);

    assert_eq!(signals(&project), ["Merges conflict in `list`"]);
    assert_eq!(directives(&project, "demo"), [""; 0]);
}

#[test]
fn a_limit_is_a_signal() {
    let step = format!("{AGENT_STEP}, for_each: [a, b]");
    let project = Project::with_steps(&[&step], "limits: {agent_calls: 1}").agent("true");
    project.expect(PAUSED, RUN);

    assert_eq!(
        signals(&project),
        ["The limit on `agent_calls` is reached: the run has used 1 of 1"]
    );
}

#[test]
fn a_regression_that_the_gate_blocks_is_a_signal() {
    let project = Project::copy_of("examples/learning-loop").file(
        ".kittify/config.yaml",
        "review: {fail_on_pre_review_regression: true}",
    );
    project.expect(REFUSED, RUN);

    assert!(
        signals(&project)
            .contains(&"Work breaks tests that passed before: `login::remembers_me`".to_owned())
    );
}

#[test]
fn a_failure_in_a_group_counts_once() {
    let group = "id: outer, on_failure: continue, steps: [{title: Inner, 'id': inner, run: 'echo no disk; exit 1'}]";
    let project = Project::with_steps(&[group], "");
    project.expect(DONE, RUN);

    let evidence = looked_back_on(&project, "demo")["evidence"].take();

    assert_eq!(
        each(&evidence["signals"], "/description"),
        ["The step `inner` fails: no disk"]
    );
    assert_eq!(each(&evidence["observations"], "/subject"), ["outer/inner"]);
}

#[test]
fn a_directive_reaches_a_step_of_a_called_mission() {
    let called = "key: helper\nsteps:\n  - {id: work, title: Work, agent_profile: generic-agent, attempts: 3}\n  - {id: retrospective, title: R, depends_on: work}\n";
    let project = Project::with_steps(&["id: call, uses: helper"], "")
        .file(".kittify/missions/helper/mission.yaml", called)
        .agent("cat > prompt; [ $KITTYC_ATTEMPT = 3 ] || { echo 'Error: no folder' >&2; exit 1; }");

    project.expect(
        DONE,
        &format!("{RUN} && {APPLY} && kittyc run mission.yaml"),
    );

    assert!(
        project
            .read("prompt")
            .contains("has failed more than once with `Error: no folder`")
    );
}

#[test]
fn unclear_terms_and_an_untested_package_are_gaps() {
    let step = format!(
        "{AGENT_STEP}, prompt: Pick a lane., for_each: work_packages, lanes: {{start: [planned, claimed, in_progress], done: for_review}}"
    );
    let terms = "terms: [{surface: lane, definition: A column, status: active}, {surface: lane, definition: A worktree, status: active}]";
    let project = Project::with_steps(&[&step], "")
        .agent("true")
        .file(
            "kitty-specs/demo/tasks/WP01-a.md",
            "---\nwork_package_id: WP01\n---\n",
        )
        .file(".kittify/glossaries/team_domain.yaml", terms);
    project.expect(DONE, RUN);

    let gaps = project.json(DONE, "retrospect show")["record"]["gaps"].take();
    let summary = project.json(DONE, "retrospect summary")["summary"].take();

    assert_eq!(
        each(&gaps, "/target/urn"),
        ["glossary:term:lane", "review_gate:no_verdict"]
    );
    assert_eq!(
        each(&summary["missing_terms_top"], "/key"),
        ["glossary:term:lane"]
    );
}

#[test]
fn a_projects_own_lesson_passes_the_same_anchors() {
    let policy = r#"extend lesson {
  ours: [{ kind: policy, title: "Ours", doc_path: "absent.md", rule_text: "Do it." }] when signal.family == "crash"
}"#;
    let project = Project::with_steps(&["id: a, attempts: 2, run: test $KITTYC_ATTEMPT = 2"], "")
        .file(".kittify/policy/team.kitty", policy);
    project.expect(DONE, RUN);

    let shown = project.json(DONE, "retrospect show");

    assert_eq!(each(&shown["evidence"]["dropped"], "/rule"), ["doc_path"]);
    assert_eq!(
        project.json(DONE, "retrospect summary")["summary"]["finder"]["drop_rate"],
        Value::Null
    );
}

#[test]
fn a_run_that_never_reached_the_step_says_nothing_of_a_proposal() {
    let project = after_messy_run().file("plan.sh", "exit 1");
    project.expect(DONE, APPLY);
    project.expect(REFUSED, "kittyc run . --mission second");
    looked_back_on(&project, "second");

    let summary = project.json(DONE, "retrospect summary");

    assert_eq!(
        each(&summary["summary"]["trends"], "/verdict"),
        ["no_run_since"; 4]
    );
}

fn directives_after_failing(step_keys: &str, agent: &str) -> Vec<String> {
    let project = Project::with_steps(&[&format!("{AGENT_STEP}, {step_keys}")], "").agent(agent);
    project.expect(REFUSED, RUN);
    directives(&project, "demo")
}

#[test]
fn a_directive_for_a_check_quotes_what_the_check_said() {
    let said_twice = directives_after_failing(
        "attempts: 2, verify: 'echo tasks.md is missing; false'",
        "true",
    );
    let two_faults = directives_after_failing(
        "attempts: 2, verify: 'echo $KITTYC_ATTEMPT | tr 12 ab; false'",
        "true",
    );
    let silent = directives_after_failing("attempts: 2, verify: 'false'", "true");

    assert!(said_twice[0].ends_with("The check of work said: `tasks.md is missing`\n"));
    assert_eq!(two_faults, [""; 0]);
    assert_eq!(silent, [""; 0]);
    assert_eq!(
        directives_after_failing("attempts: 2, ensures: output == 'yes'", "echo no"),
        [""; 0]
    );
}

#[test]
fn a_failure_that_shows_no_error_needs_judgement() {
    assert_eq!(
        directives_after_failing("attempts: 2", "echo Goodbye; exit 1"),
        [""; 0]
    );
    assert_eq!(
        directives_after_failing("attempts: 2, timeout: 200ms", "echo Error: slow; sleep 5"),
        [""; 0]
    );
}

#[test]
fn the_errors_of_usual_tools_count_with_their_colours() {
    let errors = [
        "src/a.ts(3,1): error TS2304: no name",
        "src/b.ts:3:1 - error TS2305: no member",
        "./main.go:5:2: undefined: foo",
        "make: *** [Makefile:3: all] Error 2",
        "\x1b[31merror[E0308]\x1b[0m: mismatched types",
    ];
    let project = Project::with_steps(&[AGENT_STEP], "")
        .agent("cat errors")
        .file("errors", errors.join("\n"));
    project.expect(DONE, RUN);

    let found = signals(&project);

    assert_eq!(found.len(), errors.len());
    assert!(found[4].ends_with("error[E0308]: mismatched types"));
}

#[test]
fn two_shells_words_for_one_program_give_one_proposal_in_all_runs() {
    let project = Project::with_steps(&[AGENT_STEP], "")
        .agent("cat errors errors")
        .file(
            "errors",
            "sh: 1: rg: not found\nbash: rg: command not found\n",
        );
    project.expect(DONE, RUN);
    project.expect(DONE, "kittyc run mission.yaml --mission later");

    assert_eq!(directives(&project, "demo").len(), 1);
    assert_eq!(directives(&project, "later"), [""; 0]);
    project.expect(DONE, "kittyc retrospect accept $(grep -oh 'do-not-call-rg-[0-9a-f]*' .kittify/missions/*/retrospective.yaml)");
}
