//! What a merge carries to the run's branch: the steps' own work, judged and checked, and nothing else.

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, RUN};
use crate::workspaces::{AT_HOME, ISOLATED, SOFTWARE_DEV, committed, isolated, planned, worktree};

const SETTINGS: &str = ".kittify/kittyc.yaml";

/// Every path that a commit on `main` has touched since the first.
fn paths_in_history(project: &Project) -> String {
    project.expect(
        DONE,
        "git log --format= --name-only --min-parents=1 main | sort -u",
    )
}

#[test]
fn what_no_rule_has_judged_stays_out_even_if_the_step_commits_it() {
    for commit in ["", "git add -A; git commit -qm All"] {
        let script = format!("touch new; mkdir .worktrees; touch .worktrees/x; {commit}");
        let project = isolated(
            &script,
            ", writes: [new], verify: echo checked >> list && test -e local",
        )
        .file("lock", "old\n")
        .file(
            SETTINGS,
            "workspace_setup: echo new > lock; echo secret > local",
        )
        .in_git();

        project.expect(DONE, RUN);

        assert_eq!(paths_in_history(&project), "new\n", "{commit}");
    }
}

#[test]
fn a_file_of_the_set_up_that_a_person_changes_is_merged() {
    let project = isolated("[ $KITTYC_ATTEMPT = 2 ]", "")
        .file(SETTINGS, "workspace_setup: echo setup >> list")
        .in_git();
    project.expect(REFUSED, RUN);

    project.expect(
        DONE,
        &format!("echo mine > {}/list && kittyc resume", worktree(&project)),
    );

    assert_eq!(committed(&project, "list"), "mine\n");
}

#[test]
fn an_ignored_file_that_a_step_adds_by_force_is_judged() {
    let project = isolated(
        "echo x > .env; git add -f .env; git commit -qm Env",
        ", writes: []",
    )
    .file(".gitignore", ".env\n")
    .in_git();

    assert!(project.expect(REFUSED, RUN).contains("`.env` was added"));
}

#[test]
fn a_refused_file_is_in_no_commit_of_the_branch() {
    let script = "touch new; if [ $KITTYC_ATTEMPT = 1 ]; then touch prod.key; else rm prod.key; fi; git add -A; git commit -qm Mine";
    let project = isolated(script, ", writes: [new], attempts: 2").in_git();

    project.expect(DONE, RUN);

    assert_eq!(paths_in_history(&project), "new\n");
}

#[test]
fn a_steps_own_commits_are_kept() {
    let project = isolated(
        "for n in 1 2; do echo $n >> list; git commit -qam Line$n; done",
        "",
    )
    .in_git();

    project.expect(DONE, RUN);

    assert_eq!(
        project.expect(DONE, "git log -2 --format=%s"),
        "Line2\nLine1\n"
    );
}

#[test]
fn the_merged_result_cannot_pass_thanks_to_a_file_that_a_check_has_made() {
    let verify = "test -e golden || { echo x > golden; false; }";
    for stage in ["", "git add golden"] {
        let script =
            format!("touch new; [ $KITTYC_ATTEMPT = 1 ] && exit; echo x > golden; {stage}");
        let project = isolated(&script, &format!(", attempts: 3, verify: '{verify}'")).in_git();

        project.expect(DONE, RUN);

        assert_eq!(committed(&project, "golden"), "x\n", "{stage}");
    }
}

#[test]
fn a_conflict_with_no_markers_is_not_taken_for_resolved() {
    let conflicts = [
        (
            r"printf '\0ours' > list",
            r"printf '\0theirs' > list",
            "git add list",
        ),
        ("rm list", "echo theirs > list", "rm list"),
        ("echo ours > list", "rm list", "echo ours > list"),
    ];
    for (ours, theirs, resolution) in conflicts {
        let script = format!(
            "[ $KITTYC_ATTEMPT = 1 ] || exit 0; {ours}; {AT_HOME} {theirs} && git commit -qam Theirs"
        );
        let project = isolated(&script, ", attempts: 2").in_git();

        let said = project.expect(REFUSED, RUN);
        assert!(
            said.contains("has left a conflict unresolved in `list`"),
            "{said}"
        );

        project.expect(
            DONE,
            &format!("cd {} && {resolution} && kittyc resume", worktree(&project)),
        );
    }
}

#[test]
fn a_review_cannot_excuse_the_clash_that_a_merge_was_refused_for() {
    let implement = r#"touch "$HOME.$wp"; until [ -e "$HOME.WP01" -a -e "$HOME.WP02" ]; do sleep 0.01; done; touch $wp"#;
    let project = planned(&["", ""], implement).file("test.sh", "! ls WP01 WP02");
    project.expect(DONE, "git commit -qm Test test.sh");

    project.expect(REFUSED, &format!("kittyc {SOFTWARE_DEV}"));

    project.expect(DONE, "sh test.sh");
}

#[test]
fn a_failure_that_the_review_knew_of_is_merged_under_a_gate_that_only_warns() {
    let project = planned(&[""], "echo '<<<<<<<' >> list");

    project.expect(DONE, &format!("kittyc {SOFTWARE_DEV}"));

    assert_eq!(committed(&project, "list"), "first\n<<<<<<<\n");
}

#[test]
fn a_test_command_that_failed_from_the_start_stops_only_what_fails_in_a_new_way() {
    let cases = [
        ("exit 5", DONE),
        ("exit 1", REFUSED),
        ("echo 'FAIL t: no'; exit 5", REFUSED),
    ];
    for (after_the_work, status) in cases {
        let project = isolated("touch new", "")
            .file("test.sh", format!("[ -e new ] || exit 5; {after_the_work}"))
            .file(SETTINGS, "review: {command: sh test.sh}")
            .in_git();

        project.expect(status, RUN);
    }
}

#[test]
fn in_a_group_the_last_verify_judges_the_merged_result_and_an_earlier_one_does_not() {
    let steps = "steps: [{id: a, title: A, run: touch a, verify: '! ls b'}, {id: b, title: B, depends_on: a, run: sh b.sh, verify: '! ls theirs'}]";
    for (users_file, status) in [("theirs", REFUSED), ("harmless", DONE)] {
        let script = format!(
            "touch b; {AT_HOME} touch {users_file} && git add {users_file} && git commit -qm Theirs"
        );
        let project = Project::with_steps(&[&format!("{ISOLATED}, {steps}")], "")
            .file("b.sh", script)
            .in_git();

        project.expect(status, RUN);
    }
}

#[test]
fn a_step_that_hands_its_own_package_in_is_still_judged() {
    let rule = r#"extend changes { no_sql: each file in files: not file.path.glob("*.sql") }"#;
    let implement = r#"touch 1.sql; kittyc move $wp --to for_review; [ $KITTYC_ATTEMPT != 1 ] || eval "$AFTERWARDS""#;
    for flags in ["--isolate", ""] {
        let run = SOFTWARE_DEV.replace("--isolate", flags);
        let project = planned(&[""], implement).file(".kittify/policy/team.kitty", rule);
        project.expect(REFUSED, &format!("kittyc {run}"));

        let crashed = planned(&[""], implement).file(".kittify/policy/team.kitty", rule);
        crashed.sh(&format!("AFTERWARDS='kill -9 $PPID' kittyc {run}"));
        crashed.expect(REFUSED, "kittyc resume");
    }
}

#[test]
fn a_run_that_is_taken_further_from_inside_a_worktree_goes_on_at_the_root() {
    let steps = [
        &format!("{ISOLATED}, agent_profile: generic-agent"),
        "id: after, depends_on: work, run: touch after",
    ];
    let project = Project::with_steps(&steps, "").in_git();
    project.expect(PAUSED, RUN);
    let inside = format!("cd {} &&", worktree(&project));

    project.expect(MISTAKE, &format!("{inside} {RUN}"));
    project.expect(
        DONE,
        &format!("{inside} touch new && kittyc next --agent ada --result success"),
    );

    assert!(project.has("new") && project.has("after"));
}

#[test]
fn a_groups_worktree_that_is_deleted_during_its_audit_comes_back_for_its_verify() {
    let audit = "{id: ok, title: Fine?, depends_on: a, audit: {trigger_mode: manual, enforcement: blocking}}";
    let group = format!(
        "{ISOLATED}, verify: test -e a, steps: [{{id: a, title: A, run: echo x >> a}}], audit_steps: [{audit}]"
    );
    let project = Project::with_steps(&[&group], "").in_git();
    project.expect(PAUSED, RUN);

    project.expect(
        DONE,
        &format!(
            "rm -rf {} && kittyc answer approve && kittyc resume",
            worktree(&project)
        ),
    );

    assert_eq!(committed(&project, "a"), "x\n");
}

#[test]
fn a_reviewer_also_sees_the_work_that_was_merged_before_it_was_sent_back() {
    let steps = [
        &format!("{ISOLATED}, run: touch round$KITTYC_ATTEMPT"),
        "id: look, depends_on: work, agent_profile: generic-agent, rework: work",
    ];
    let project = Project::with_steps(&steps, "")
        .agent("cat > ../prompt; test -e round2")
        .in_git();

    project.expect(DONE, RUN);

    let prompt = project.read("../prompt");
    assert!(
        prompt.contains("added round1") && prompt.contains("added round2"),
        "{prompt}"
    );
}

#[test]
fn a_script_among_the_documents_can_be_run_in_a_worktree() {
    let project = isolated("$KITTYC_MISSION_DIR/check", "")
        .in_git()
        .file("kitty-specs/demo/check", "#!/bin/sh\n");

    project.expect(DONE, &format!("chmod +x kitty-specs/demo/check && {RUN}"));
}

#[test]
fn a_dry_run_says_what_a_real_one_would_of_git() {
    let project = Project::with_steps(&["id: work, workspace: auto, run: touch new"], "");

    project.expect(DONE, &format!("{RUN} --dry-run"));
    project.expect(MISTAKE, &format!("{RUN} --dry-run --isolate"));
}
