//! What a step has changed: `writes`, the `changes` policy, `files` and `diff`, and what a reviewer is given.

use serde_json::{Value, json};

use crate::project::{DONE, LOG, MISTAKE, PAUSED, Project, REFUSED, RUN};

const AGENT: &str = "agent_profile: generic-agent";
const POLICY: &str = ".kittify/policy/team.kitty";
const NO_MIGRATIONS: &str = r#"extend changes {
  no_migrations: each file in files: not file.path.glob("migrations/**") or step.profile == "dba" because "ask the DBA about {file.path}"
}
"#;

/// What the log says of the last attempt's changes.
fn last_changes(project: &Project) -> Value {
    let rows = project.rows().into_iter();
    let mut changes = rows.filter(|row| row["event_type"] == "StepChanged");
    changes.next_back().unwrap()["payload"].take()
}

fn paths(changes: &Value) -> Vec<&str> {
    let files = changes["files"].as_array().unwrap().iter();
    files.map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn every_kind_of_change_counts_and_nobody_elses_does() {
    let project = Project::with_steps(&[&format!("id: edit, {AGENT}")], "")
        .agent(
            r#"echo more >> kept; rm gone; git mv old new; printf '\0\1' > picture; ln -s kept link; chmod +x tool
            echo x > 'odd "name"
 é'; echo x > noise.log; echo x > committed; git add committed; git commit -qm Mine committed"#,
        )
        .file("kept", "one\n")
        .file("gone", "one\ntwo\n")
        .file("old", "moved\n")
        .file("tool", "")
        .file("mine", "")
        .file(".gitignore", "*.log\n")
        .in_git()
        .file("mine", "the user's own edit\n")
        .file("untracked", "the user's own file\n");

    project.expect(DONE, &format!("{RUN} > said 2>&1"));

    let file = |path, status, added, removed| json!({"path": path, "status": status, "added": added, "removed": removed});
    let expected = json!([
        file("committed", "added", 1, 0),
        file("gone", "deleted", 0, 2),
        file("kept", "modified", 1, 0),
        file("link", "added", 1, 0),
        file("new", "added", 1, 0),
        file("odd \"name\"\n é", "added", 1, 0),
        file("old", "deleted", 0, 1),
        file("picture", "added", 0, 0),
        file("tool", "modified", 0, 0),
    ]);
    assert_eq!(last_changes(&project)["files"], expected);
    assert!(
        !project.read(LOG).contains("+more"),
        "no expression reads the diff"
    );
}

#[test]
fn finding_changes_leaves_the_index_and_the_repository_alone() {
    let project = Project::with_steps(&["id: edit, run: echo x > new, writes: [new]"], "")
        .in_git()
        .file("private", "not for git\n");
    let state = "cksum .git/index; git count-objects";
    let before = project.expect(DONE, state);

    project.expect(DONE, RUN);

    assert_eq!(project.expect(DONE, state), before);
    assert_eq!(project.expect(DONE, "ls .git/kittyc-snapshots"), "");
}

#[test]
fn a_change_outside_writes_fails_until_it_is_gone() {
    let project = Project::with_steps(&[&format!("id: edit, {AGENT}, writes: [src/]")], "")
        .agent("mkdir -p src; echo x > src/a; [ $KITTYC_ATTEMPT != 1 ] || echo x > stray")
        .in_git();

    insta::assert_snapshot!(project.expect(REFUSED, RUN));
    project.expect(REFUSED, "kittyc resume");
    assert!(project.has("stray"));

    // What the user changes between attempts is not the step's.
    project.expect(DONE, "rm stray; echo mine > notes; kittyc resume");
    assert_eq!(paths(&last_changes(&project)), ["src/a"]);
}

#[test]
fn a_broken_rule_goes_to_the_next_attempt_and_into_why_and_replay() {
    let project = Project::with_steps(&[&format!("id: edit, {AGENT}, attempts: 2")], "")
        .agent("if grep -q 'ask the DBA about migrations/1.sql'; then rm -r migrations; else mkdir migrations; echo x > migrations/1.sql; fi")
        .file(POLICY, NO_MIGRATIONS)
        .in_git();

    project.expect(DONE, RUN);

    assert!(
        project
            .expect(DONE, "kittyc why edit")
            .contains("broken: `no_migrations`")
    );
    project.expect(DONE, "kittyc replay");
    project.write(POLICY, "");
    assert_eq!(
        project.json(DONE, "replay")["changed"][0]["decision"],
        "changes"
    );
}

#[test]
fn what_a_crashed_or_failed_attempt_changed_still_counts() {
    let project = Project::with_steps(&[&format!("id: edit, {AGENT}, writes: [pid]")], "")
        .agent("[ -e pid ] && exit; echo x > stray; echo $$ > pid; sleep 60")
        .in_git();
    project.crash_in_step("run mission.yaml --mission demo");

    assert!(
        project
            .expect(REFUSED, "kittyc resume")
            .contains("`stray` was added")
    );
}

#[test]
fn a_step_that_is_handed_out_is_judged_at_its_report() {
    let project = Project::with_steps(&[&format!("id: edit, {AGENT}, writes: []")], "").in_git();
    project.expect(PAUSED, RUN);
    project.write("stray", "");

    let next = project.json(1, "next --agent ada --result success");

    assert!(
        next["reason"]
            .as_str()
            .unwrap()
            .contains("this step may change no file")
    );
}

#[test]
fn parallel_steps_whose_writes_are_apart_do_not_fail_on_each_other() {
    let step = |own: &str, other: &str| {
        format!(
            "id: {own}, writes: [{own}.txt], run: 'echo x > {own}.txt && until [ -e {other}.txt ]; do sleep 0.01; done'"
        )
    };
    let project =
        Project::with_steps(&[&step("a", "b"), &step("b", "a")], "max_parallel: 2").in_git();

    project.expect(DONE, "kittyc check --deny-warnings mission.yaml");
    project.expect(DONE, RUN);

    assert_eq!(paths(&last_changes(&project)).len(), 1);
}

#[test]
fn a_step_that_only_reads_is_not_blamed_for_an_agent_beside_it() {
    let reader =
        "id: read, writes: [], run: 'touch ../started; until [ -e new ]; do sleep 0.01; done'";
    let project = Project::with_steps(&[reader, &format!("id: edit, {AGENT}")], "max_parallel: 2")
        .agent("until [ -e ../started ]; do sleep 0.01; done; touch new")
        .in_git();

    project.expect(DONE, RUN);
}

#[test]
fn an_item_in_writes_is_a_name_and_no_pattern() {
    let step = r#"id: edit, for_each: '["[id].txt", "*"]', writes: ["${{ item }}"], on_failure: continue, run: 'echo x > "$KITTYC_ITEM" && { [ "$KITTYC_ITEM" != "*" ] || touch other; }'"#;
    let project = Project::with_steps(&[step], "").in_git();

    project.expect(DONE, RUN);

    let steps = project.steps();
    assert_eq!(
        [&steps["edit[1]"]["state"], &steps["edit[2]"]["state"]],
        ["done", "failed"]
    );
}

#[test]
fn expressions_read_files_and_the_diff_of_a_step_or_a_group() {
    let project = Project::with_steps(
        &[
            "id: both, steps: [{id: a, title: A, run: echo one > a}, {id: b, title: B, depends_on: a, run: echo two | tee -a a > b}]",
            r#"id: tell, depends_on: both, run: cat > ../told, stdin: '${{ steps.both.files.map(f => f.path + text(f.added)) }} ${{ steps.a.diff }}'"#,
        ],
        "",
    )
    .in_git();

    project.expect(DONE, RUN);

    let told = project.read("../told");
    assert!(
        told.starts_with("a2, b1 diff --git a/a b/a") && told.ends_with("+one\n"),
        "{told}"
    );
}

#[test]
fn a_mission_test_can_say_what_a_step_changes() {
    let tests = r#"tests:
  - {name: code is tested, changes: {edit: [src/a.rs]}, expect: [steps.test.state == done]}
  - {name: no change needs no test, expect: [steps.test.state == skipped]}
  - {name: a stray change fails, changes: {edit: [README.md]}, ends: failed}"#;
    let steps = [
        &format!("id: edit, {AGENT}, writes: [src/**]"),
        "id: test, depends_on: edit, when: 'steps.edit.files != []', run: 'true'",
    ];

    assert!(
        Project::with_steps(&steps, tests)
            .expect(DONE, "kittyc test mission.yaml")
            .contains("3 passed")
    );
}

#[test]
fn a_project_in_a_subfolder_sees_paths_from_its_root() {
    let project = Project::with_steps(
        &["id: edit, run: touch inside ../outside, writes: ['**']"],
        "",
    );
    project.expect(
        DONE,
        "cd .. && git init -q && git add . && git commit -qm Start",
    );

    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("`../outside` was added")
    );
    assert_eq!(paths(&last_changes(&project)), ["../outside", "inside"]);
}

#[test]
fn a_change_inside_a_submodule_counts() {
    let project = Project::with_steps(&["id: edit, run: echo x >> library/code, writes: []"], "")
        .file("library/code", "");
    project.expect(
        DONE,
        "cd library && git init -q && git add . && git commit -qm Library",
    );
    let project = project.in_git();

    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("`library` was modified")
    );
}

#[test]
fn outside_git_only_a_rule_that_needs_the_changes_is_an_error() {
    let project = Project::with_steps(&[&format!("id: edit, {AGENT}")], "").agent("true");
    project.expect(DONE, "kittyc run mission.yaml");

    project.write(POLICY, NO_MIGRATIONS);
    assert!(project.expect(MISTAKE, RUN).contains("[GIT_REQUIRED]"));
    assert!(!project.has(LOG));

    project.write(
        POLICY,
        r#"extend changes { known: step.profile == "dba" because "only the DBA works here" }"#,
    );
    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("only the DBA works here")
    );
}

#[test]
fn another_clone_goes_by_the_commit_that_the_step_started_on() {
    let project = Project::with_steps(&[&format!("id: edit, {AGENT}, writes: [a]")], "")
        .agent("touch a; [ $KITTYC_ATTEMPT != 1 ] || touch stray")
        .in_git();
    project.expect(REFUSED, RUN);
    project.expect(
        DONE,
        "touch mine && git add . && git commit -qm Half && git clone -q --no-local . ../clone",
    );

    let said = project.expect(REFUSED, "cd ../clone && kittyc resume");

    assert!(
        said.contains("`stray` was added") && !said.contains("`mine`"),
        "{said}"
    );
    project.expect(DONE, "cd ../clone && rm stray && kittyc resume");
}

#[test]
fn a_reviewer_gets_the_message_and_the_diff_with_the_whole_of_a_long_one_in_a_file() {
    let steps = [
        format!("id: build, {AGENT}"),
        format!("id: review, {AGENT}, depends_on: build, rework: build"),
    ];
    let project = Project::with_steps(&[&steps[0], &steps[1]], "")
        .agent("if [ $KITTYC_STEP = build ]; then seq 30000 > numbers; echo I counted; else cat > ../prompt; fi")
        .in_git();

    project.expect(DONE, RUN);

    let prompt = project.read("../prompt");
    for part in [
        "I counted",
        "added numbers (+30000 -0)",
        "\n+1\n",
        "[The diff is cut here, at 64 KiB.]",
    ] {
        assert!(prompt.contains(part), "{part}");
    }
    let whole = prompt
        .split("The whole diff is in `")
        .nth(1)
        .unwrap()
        .split('`')
        .next()
        .unwrap();
    assert!(!prompt.contains("+30000\n") && project.read(whole).ends_with("+30000\n"));
}

#[test]
fn secrets_are_masked_in_what_is_logged_and_shown() {
    let project = Project::with_steps(
        &[
            r#"id: leak, run: 'echo "$API_TOKEN" | tee leaked'"#,
            "id: fail, depends_on: leak, run: 'cat && cat leaked && false', stdin: '${{ steps.leak.output }} ${{ steps.leak.diff }}'",
        ],
        "",
    )
    .in_git();

    let said = project.expect(REFUSED, &format!("API_TOKEN=s3cr3t-value {RUN} --verbose"));

    assert!(
        said.contains("| ***") && project.read(LOG).contains("+***"),
        "{said}"
    );
    let all =
        said + &project.read(LOG) + &project.expect(DONE, "kittyc why fail; kittyc next --json");
    assert!(!all.contains("s3cr3t"));
}

#[test]
fn a_password_in_an_address_is_a_secret_and_a_projects_key_is_none() {
    let project = Project::with_steps(
        &["id: show, run: echo $DATABASE_URL $SONAR_PROJECT_KEY"],
        "",
    );
    let variables =
        "DATABASE_URL=postgres://app:s3cr3t-value@db/shop SONAR_PROJECT_KEY=billing-service";

    let said = project.expect(DONE, &format!("{variables} {RUN} --verbose"));

    assert!(
        said.contains("| postgres://app:***@db/shop billing-service"),
        "{said}"
    );
}

/// The pairs that `check` warns of, in a mission that runs several steps at once.
fn overlaps(steps: &[&str]) -> Vec<String> {
    let checked = Project::with_steps(steps, "max_parallel: 4").json(DONE, "check mission.yaml");
    let warnings = checked["warnings"].as_array().unwrap().iter();
    let pair = |warning: &Value| {
        format!(
            "{} {}",
            warning["details"]["other_step_id"], warning["details"]["step_id"]
        )
        .replace('"', "")
    };
    warnings
        .filter(|warning| warning["code"] == "MISSION_WRITERS_OVERLAP")
        .map(pair)
        .collect()
}

#[test]
fn check_warns_of_parallel_writers_whose_globs_can_overlap() {
    let cases = [
        ("src/**", "docs/**", false),
        ("src/**", "**/*.rs", true),
        ("**/*.md", "**/*.rs", false),
        ("src/*", "src/a/*", false),
        ("*.{js,ts}", "index.*", true),
        ("[ab]*", "[cd]*", false),
        ("${{ mission.dir }}/a.md", "${{ mission.dir }}/b.md", false),
    ];
    for (one, other, is_overlap) in cases {
        let found = overlaps(&[
            &format!("id: a, run: x, writes: ['{one}']"),
            &format!("id: b, run: x, writes: ['{other}']"),
        ]);
        assert_eq!(!found.is_empty(), is_overlap, "{one} and {other}");
    }
}

#[test]
fn check_warns_only_of_writers_that_can_meet_in_one_tree() {
    let agents = |one: &str, other: &str| {
        overlaps(&[
            &format!("id: a, {AGENT}{one}"),
            &format!("id: b, {AGENT}{other}"),
        ])
    };
    assert_eq!(agents("", ""), ["a b"]);
    assert_eq!(agents(", writes: [x]", ""), ["a b"]);
    for apart in [
        ", depends_on: a",
        ", workspace: isolated",
        ", writes: []",
        ", access: read",
    ] {
        assert_eq!(agents("", apart), [""; 0], "{apart}");
    }
    assert_eq!(
        overlaps(&[&format!("id: a, {AGENT}"), "id: b, run: x"]),
        [""; 0]
    );

    let items = |more: &str| overlaps(&[&format!("id: a, {AGENT}, for_each: [x, y]{more}")]);
    assert_eq!(items(""), ["a a"]);
    assert_eq!(items(", writes: [x]"), ["a a"]);
    for apart in [
        ", max_parallel: 1",
        ", workspace: isolated",
        ", writes: ['${{ item }}/**']",
    ] {
        assert_eq!(items(apart), [""; 0], "{apart}");
    }
}

#[test]
fn the_mistakes_in_writes_and_workspace_are_told_at_their_place() {
    let steps = [
        "id: a, run: x, writes: ['src/[', '!secret', /etc/x], workspace: isolatd",
        "id: b, workspace: isolated, steps: [{id: c, title: C, run: x, workspace: isolated}]",
    ];
    insta::assert_snapshot!(
        Project::with_steps(&steps, "").expect(MISTAKE, "kittyc check mission.yaml")
    );
}
