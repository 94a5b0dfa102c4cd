//! Worktrees and the merge queue.

use crate::lanes::lane;
use crate::project::{DONE, LOG, MISTAKE, PAUSED, Project, REFUSED, RUN};

pub const SOFTWARE_DEV: &str =
    "run software-dev --mission demo --input goal=Parts --jobs 3 --isolate";
pub const ISOLATED: &str = "id: work, workspace: isolated";
/// In a step, this runs a command in the user's checkout.
pub const AT_HOME: &str = r#"cd "$KITTYC_PROJECT_ROOT" &&"#;

/// A project whose documents are written and not committed. `implement` is the script that builds `$wp`.
pub fn planned(dependencies: &[&str], implement: &str) -> Project {
    let script = format!(
        "wp=$KITTYC_WORK_PACKAGE\ncase $KITTYC_STEP in\n implement) test -e kitty-specs/demo/spec.md || exit\n{implement}\n;;\n *) echo APPROVED ;;\nesac\n"
    );
    let project = Project::new()
        .autonomous()
        .agent(&script)
        .file("list", "first\n")
        .file("test.sh", "! grep '<<<<<<<' list");
    project.append(".kittify/kittyc.yaml", "review: {command: sh test.sh}\n");
    let project = project.in_git();
    for document in ["spec.md", "plan.md", "tasks.md"] {
        project.write(&format!("kitty-specs/demo/{document}"), "Written.\n");
    }
    for (number, needs) in (1..).zip(dependencies) {
        let text = format!(
            "---\nwork_package_id: WP0{number}\ntitle: Part {number}\ndependencies: [{needs}]\n---\n"
        );
        project.write(&format!("kitty-specs/demo/tasks/WP0{number}.md"), text);
    }
    project
}

/// One isolated step with this script.
pub fn isolated(script: &str, more: &str) -> Project {
    Project::with_steps(&[&format!("{ISOLATED}, run: sh work.sh{more}")], "")
        .file("work.sh", script)
        .file("list", "first\n")
}

#[track_caller]
pub fn assert_tidy(project: &Project) {
    let left = project.expect(
        DONE,
        "git worktree list | sed 1d; git branch --list 'kittyc/*'; ls .kittify/runtime/worktrees",
    );
    assert_eq!(left, "");
}

pub fn committed(project: &Project, file: &str) -> String {
    project
        .sh(&format!("git show main:{file} 2> /dev/null"))
        .text
}

pub fn worktree(project: &Project) -> String {
    let status = project.json(DONE, "status --mission demo");
    status["missions"][0]["worktrees"][0]["path"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn three_packages_with_a_conflict_end_on_a_green_branch_in_the_order_of_their_dependencies() {
    // The first two wait for each other, so they do run side by side, and from the same commit.
    let implement = r#"
        touch "$HOME.$wp"; until [ -e "$HOME.WP01" -a -e "$HOME.WP02" ]; do sleep 0.01; done
        if grep -q 'Resolve the conflicts'; then grep -v '^[<=>]' list > new && mv new list; else echo $wp >> list; fi
        [ $wp != WP03 ] || cp list seen-by-WP03"#;
    let project = planned(&["", "", "WP01, WP02"], implement);

    let said = project.expect(DONE, &format!("kittyc {SOFTWARE_DEV}"));

    assert!(said.contains("conflicts with `main` in `list`"), "{said}");
    assert_eq!(
        project.expect(DONE, "git show main:seen-by-WP03 | sort"),
        "WP01\nWP02\nWP03\nfirst\n"
    );
    assert_eq!(
        ["WP01", "WP02", "WP03"].map(|package| lane(&project, package)),
        ["done"; 3]
    );
    project.expect(DONE, "sh test.sh && git diff --quiet HEAD");
    assert_eq!(
        project.expect(DONE, "git log --format=%s -- kitty-specs"),
        ""
    );
    assert_tidy(&project);
}

#[test]
fn without_isolate_nothing_is_committed_and_several_jobs_name_the_flag() {
    let project = planned(&["", ""], "touch $wp");

    let said = project.expect(
        DONE,
        &format!("kittyc {}", SOFTWARE_DEV.replace("--isolate", "")),
    );

    assert!(said.contains("add `--isolate`"), "{said}");
    assert_eq!(project.expect(DONE, "git rev-list --count main"), "1\n");
    assert_eq!(lane(&project, "WP01"), "approved");
    assert!(!project.read(LOG).contains(r#""kittyc_format":2"#));
}

#[test]
fn two_changes_that_pass_alone_and_fail_together_never_reach_the_branch() {
    let implement = r#"touch "$HOME.$wp"; until [ -e "$HOME.WP01" -a -e "$HOME.WP02" ]; do sleep 0.01; done; touch $wp"#;
    let project = planned(&["", ""], implement).file(
        "test.sh",
        "[ -e WP01 -a -e WP02 ] || exit 0; echo 'FAIL both: too many'; exit 1",
    );
    project.expect(DONE, "git commit -qm Test test.sh");
    project.write(
        ".kittify/config.yaml",
        "review: {fail_on_pre_review_regression: true}",
    );

    let said = project.expect(REFUSED, &format!("kittyc {SOFTWARE_DEV}"));

    assert!(
        said.contains("does not pass once it is merged with `main`"),
        "{said}"
    );
    project.expect(DONE, "sh test.sh");
    assert!(
        project
            .expect(DONE, "kittyc status --mission demo")
            .contains(".kittify/runtime/worktrees/demo-implement-WP0")
    );
}

#[test]
fn verify_and_the_gate_judge_the_merged_result_of_any_step() {
    let users_commit = format!(
        "touch mine; [ $KITTYC_ATTEMPT = 2 ] && rm mine || ({AT_HOME} touch theirs && git add theirs && git commit -qm Theirs)"
    );
    let not_both = "! ls mine theirs";
    let by_verify = isolated(
        &users_commit,
        &format!(", attempts: 2, verify: '{not_both}'"),
    );
    let by_gate = isolated(&users_commit, ", attempts: 2").file(
        ".kittify/kittyc.yaml",
        format!("review: {{command: '{not_both}'}}"),
    );
    for project in [by_verify, by_gate].map(Project::in_git) {
        assert!(
            project
                .expect(DONE, RUN)
                .contains("does not pass once it is merged")
        );
        assert!(project.has("theirs") && !project.has("mine"));
    }
}

#[test]
fn a_conflict_that_nobody_resolves_is_kept_and_named() {
    let script = format!(
        "[ $KITTYC_ATTEMPT = 1 ] || exit 0; echo ours > list; {AT_HOME} echo theirs > list && git commit -qam Theirs"
    );
    let project = isolated(&script, "").in_git();

    insta::assert_snapshot!(project.expect(
        REFUSED,
        &format!(
            "{RUN} > ../said 2>&1 || {{ sed -E 's/-[0-9a-f]{{8}}/-HASH/g' ../said; exit 4; }}"
        )
    ));
    project.expect(
        DONE,
        &format!("cd {} && git commit -qam Markers", worktree(&project)),
    );
    assert!(
        project
            .expect(REFUSED, "kittyc resume")
            .contains("has left a conflict unresolved in `list`")
    );

    project.expect(
        DONE,
        &format!("echo both > {}/list && kittyc resume", worktree(&project)),
    );
    assert_eq!(committed(&project, "list"), "both\n");
    assert_tidy(&project);
}

#[test]
fn the_users_uncommitted_work_is_never_touched() {
    for users_edit in [
        "echo mine >> list",
        "echo mine >> list && git add list",
        "rm list",
        "echo mine > new",
    ] {
        let project = isolated(
            "echo step >> list; echo step > new; echo ran >> $HOME.ran",
            "",
        )
        .file("other", "")
        .in_git();
        project.expect(
            DONE,
            &format!("git config merge.autoStash true; echo mine > other; {users_edit}"),
        );
        let state = "git status --short -- list new other; cat list new other; git stash list; git rev-parse HEAD";
        let before = project.sh(state).text;

        let said = project.expect(PAUSED, RUN);
        assert_eq!(project.sh(state).text, before, "{users_edit}");

        let advice = said
            .split('`')
            .find(|part| part.starts_with("git stash push"))
            .unwrap();
        project.expect(DONE, &format!("{advice} && kittyc resume"));
        assert_eq!(committed(&project, "list"), "first\nstep\n");
        assert_eq!(
            [
                project.read("other"),
                committed(&project, "other"),
                project.read("../home.ran")
            ],
            ["mine\n", "", "ran\n"]
        );
    }
}

#[test]
fn a_commit_by_the_user_during_the_check_has_the_merge_checked_again() {
    let verify = format!(
        "echo >> $HOME.checks; [ $(wc -l < $HOME.checks) != 2 ] || ({AT_HOME} git commit -q --allow-empty -m Mine)"
    );
    let project = isolated("touch new", ", verify: sh verify.sh")
        .file("verify.sh", verify)
        .in_git();

    project.expect(DONE, RUN);

    assert_eq!(project.read("../home.checks").len(), 3);
    project.expect(
        DONE,
        "git log --format=%s | grep -x Mine && git cat-file -e main:new",
    );
}

#[test]
fn work_goes_to_the_branch_that_the_run_started_on() {
    let project = isolated(&format!("echo x > new; {AT_HOME} git switch -qc other"), "").in_git();

    project.expect(DONE, RUN);

    assert_eq!(committed(&project, "new"), "x\n");
    assert!(!project.has("new"));
    assert_tidy(&project);
}

#[test]
fn a_branch_that_was_rewritten_does_not_get_its_old_commit_back() {
    let project = isolated(
        &format!("touch new; {AT_HOME} git reset -q --hard HEAD~"),
        "",
    )
    .in_git()
    .file("regretted", "");
    project.commit();

    let said = project.expect(PAUSED, RUN);

    let rebase = said
        .split('`')
        .find(|part| part.starts_with("git rebase"))
        .unwrap();
    project.expect(
        DONE,
        &format!(
            "cd {} && git add new && git commit -qm New && {rebase}",
            worktree(&project)
        ),
    );
    project.expect(DONE, "kittyc resume");
    assert!(project.has("new") && !project.has("regretted"));
}

#[test]
fn a_detached_head_is_merged_into_and_warned_of() {
    let project = isolated("echo x > new", "").in_git();

    assert!(
        project
            .expect(DONE, &format!("git switch -q --detach && {RUN}"))
            .contains("HEAD is detached")
    );

    assert_eq!(project.expect(DONE, "git show HEAD:new"), "x\n");
    assert_eq!(committed(&project, "new"), "");
    assert_tidy(&project);
}

#[test]
fn a_project_in_a_subfolder_works_in_that_subfolder() {
    let project = isolated(
        "echo x > new; test -d kitty-specs/demo",
        r#", ensures: 'exists("new")'"#,
    );
    project.expect(
        DONE,
        "cd .. && git init -q -b main && git add . && git commit -qm Start",
    );

    project.expect(DONE, RUN);

    assert_eq!(committed(&project, "project/new"), "x\n");
    assert_tidy(&project);
}

fn with_submodule(script: &str) -> Project {
    let project = isolated(script, "")
        .file("../library/code", "library\n")
        .in_git();
    project.expect(
        DONE,
        "cd ../library && git init -q && git add . && git commit -qm Library",
    );
    project.expect(DONE, "git -c protocol.file.allow=always submodule -q add ../library && git commit -qm Submodule && rm -rf ../library");
    project
}

#[test]
fn a_worktree_has_the_submodules() {
    let project = with_submodule("cp library/code copy");

    project.expect(DONE, RUN);

    assert_eq!(committed(&project, "copy"), "library\n");
    assert_tidy(&project);
}

#[test]
fn work_inside_a_submodule_is_kept_until_the_users_copy_has_it() {
    let project = with_submodule("echo more >> library/code");
    assert!(
        project
            .expect(PAUSED, RUN)
            .contains("`library` is a repository of its own")
    );

    let inner = format!("{}/library", worktree(&project));
    project.expect(
        PAUSED,
        &format!("git -C {inner} commit -qam More && kittyc resume"),
    );
    project.expect(
        DONE,
        &format!("git -C library fetch -q {inner} HEAD:refs/heads/more && kittyc resume"),
    );

    assert_eq!(
        project.expect(
            DONE,
            "git -C library show $(git rev-parse main:library):code"
        ),
        "library\nmore\n"
    );
}

#[test]
fn a_commit_hook_that_fails_goes_back_to_the_step_and_then_to_a_person() {
    let project = isolated(
        r#"touch new; echo "$KITTYC_FEEDBACK" >> $HOME.told"#,
        ", attempts: 2",
    )
    .in_git();
    project.write(
        ".git/hooks/pre-commit",
        "#!/bin/sh\necho The linter objects; exit 1",
    );

    let said = project.expect(PAUSED, &format!("chmod +x .git/hooks/pre-commit && {RUN}"));

    assert!(project.read("../home.told").contains("The linter objects"));
    assert!(
        said.contains("has refused the commit: The linter objects")
            && said.contains("Its work is kept in"),
        "{said}"
    );
    project.expect(
        DONE,
        "rm .git/hooks/pre-commit && kittyc resume && git cat-file -e main:new",
    );
}

#[test]
fn without_an_identity_the_run_pauses_and_goes_on_once_there_is_one() {
    let project = isolated("touch new", "").in_git();
    let nobody = "unset GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL; git config user.useConfigOnly true";

    assert!(
        project
            .expect(PAUSED, &format!("{nobody}; {RUN}"))
            .contains("git config user.name")
    );

    project.expect(DONE, "kittyc resume && git cat-file -e main:new");
}

#[test]
fn a_worktree_that_is_deleted_by_hand_is_restored_with_its_work() {
    let deletions = [
        "rm -rf $tree",
        "git worktree remove --force $tree",
        "rm -rf .kittify/runtime; git worktree prune; git branch -D $branch",
        "rm $tree/.git",
    ];
    for deletion in deletions {
        let project = isolated("echo $KITTYC_ATTEMPT >> new; [ $KITTYC_ATTEMPT = 2 ]", "").in_git();
        project.expect(REFUSED, RUN);
        let tree = worktree(&project);
        project.expect(
            DONE,
            &format!("tree={tree}; branch=kittyc/${{tree##*/}}; {deletion}"),
        );

        project.expect(DONE, "kittyc resume");

        assert_eq!(committed(&project, "new"), "1\n2\n", "{deletion}");
        // The files of a worktree that has lost its link are put aside, and a warning names them.
        project.expect(DONE, "rm -rf .kittify/runtime/worktrees/*.broken-*");
        assert_tidy(&project);
    }
}

#[test]
fn a_worktree_that_is_deleted_after_its_merge_was_built_undoes_nobodys_work() {
    let project = isolated(&format!("echo step >> list; {AT_HOME} touch theirs && git add theirs && git commit -qm Theirs && echo mine >> list"), "").in_git();
    project.expect(PAUSED, RUN);

    project.expect(
        DONE,
        &format!(
            "rm -rf {} && git checkout list && kittyc resume",
            worktree(&project)
        ),
    );

    assert_eq!(committed(&project, "list"), "first\nstep\n");
    assert!(project.has("theirs"));
}

#[test]
fn another_clone_does_not_take_a_missing_worktree_for_finished_work() {
    let steps = "steps: [{id: a, title: A, run: touch a}, {id: b, title: B, depends_on: a, run: test -e $HOME.go}]";
    let project = Project::with_steps(&[&format!("{ISOLATED}, {steps}")], "").in_git();
    project.expect(REFUSED, RUN);
    project.commit();
    project.expect(DONE, "touch $HOME.go && git clone -q --no-local . ../clone");

    assert!(
        project
            .expect(REFUSED, "cd ../clone && kittyc resume")
            .contains("the work of `work` is not in this checkout")
    );

    project.expect(
        DONE,
        "cd ../clone && kittyc resume --rerun work && git cat-file -e main:a",
    );
}

#[test]
fn spec_kittys_own_worktrees_are_left_alone_and_can_be_run_in() {
    let project = isolated("touch new", ", writes: [new]").in_git();
    project.expect(DONE, "git worktree add -q .worktrees/lane && git worktree add -q .worktrees/away && rm -r .worktrees/away");

    project.expect(DONE, &format!("cd .worktrees/lane && {RUN}"));

    assert!(project.has(".worktrees/lane/new") && !project.has("new"));
    assert_eq!(
        project.expect(DONE, "git worktree list | wc -l").trim(),
        "3"
    );
}

#[test]
fn what_the_set_up_and_the_checks_leave_is_not_committed() {
    let project = isolated("cp settings copy", ", verify: touch report")
        .file(
            ".kittify/kittyc.yaml",
            r#"workspace_setup: cp "$KITTYC_PROJECT_ROOT/settings" ."#,
        )
        .in_git();
    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("`workspace_setup` exited with status 1")
    );

    project.expect(DONE, "echo local > settings && kittyc resume");

    assert_eq!(
        project.expect(DONE, "git diff --name-only main~ main"),
        "copy\n"
    );
}

#[test]
fn documents_go_into_a_worktree_and_back_without_a_commit() {
    let script = "cd $KITTYC_MISSION_DIR; cat spec.md > plan.md; echo step >> notes.md; git add -A; git commit -qm All
        echo user >> $KITTYC_PROJECT_ROOT/kitty-specs/demo/notes.md";
    let project = isolated(script, "")
        .file("kitty-specs/demo/spec.md", "old\n")
        .in_git();
    project.write("kitty-specs/demo/spec.md", "new\n");
    project.write("kitty-specs/demo/notes.md", "");

    let said = project.expect(DONE, RUN);

    assert_eq!(project.read("kitty-specs/demo/plan.md"), "new\n");
    assert_eq!(committed(&project, "kitty-specs/demo/spec.md"), "old\n");
    assert!(
        said.contains("has also changed in the mission's folder"),
        "{said}"
    );
    assert_eq!(
        project.expect(
            DONE,
            "cat kitty-specs/demo/notes.md kitty-specs/demo/notes.md.*"
        ),
        "user\nstep\n"
    );
}

#[test]
fn refused_work_is_not_merged_even_if_its_failure_is_tolerated() {
    let steps = "steps: [{id: a, title: A, run: touch stray, writes: [], on_failure: continue}]";
    let project = Project::with_steps(&[&format!("{ISOLATED}, {steps}")], "").in_git();

    assert!(
        project
            .expect(REFUSED, RUN)
            .contains("holds changes that were refused: `stray`")
    );
    assert!(!project.has("stray"));
}

#[test]
fn each_item_has_a_worktree_and_that_of_a_failure_stays() {
    let project = isolated(
        "touch $KITTYC_ITEM; [ $KITTYC_ITEM != bad ]",
        ", for_each: [a, bad, c], on_failure: continue",
    )
    .in_git();

    let said = project.expect(DONE, &format!("{RUN} --jobs 3"));

    assert!(project.has("a") && project.has("c") && !project.has("bad"));
    assert!(
        said.contains("Worktrees that are not merged\n  work[bad]"),
        "{said}"
    );
    assert!(project.has(&format!("{}/bad", worktree(&project))));
}

#[test]
fn a_merge_is_no_change_of_a_step_in_the_shared_tree() {
    let waits = "id: waits, writes: [], run: 'until [ -e new ]; do sleep 0.01; done'";
    let project = Project::with_steps(
        &[waits, &format!("{ISOLATED}, run: touch new")],
        "max_parallel: 2",
    )
    .in_git();

    project.expect(DONE, RUN);
}

#[test]
fn a_hand_out_gives_its_workspace_and_the_gate_runs_there() {
    let project = planned(&[""], "").file(
        ".kittify/kittyc.yaml",
        "isolate: true\nreview: {command: test -e built}",
    );
    project.expect(
        PAUSED,
        "kittyc run software-dev --mission demo --input goal=Parts",
    );
    let workspace = project.json(DONE, "next")["workspace_path"]
        .as_str()
        .unwrap()
        .to_owned();
    project.expect(REFUSED, "echo 'review: {fail_on_pre_review_regression: true}' > .kittify/config.yaml; kittyc resume > /dev/null; kittyc gate --wp WP01");

    project.expect(
        DONE,
        &format!("touch {workspace}/built && kittyc gate --wp WP01"),
    );
    project.expect(
        DONE,
        &format!("cd {workspace} && kittyc next --agent ada --result success"),
    );
    project.expect(
        DONE,
        "kittyc next --agent ada --result success --note APPROVED",
    );

    assert!(project.has("built"));
    assert_eq!(lane(&project, "WP01"), "done");
}

#[test]
fn a_person_who_overrules_the_review_gets_the_package_merged_and_one_who_cancels_it_does_not() {
    for (to, is_merged) in [("approved", true), ("canceled", false)] {
        let project = planned(&[""], "touch built");
        project.expect(DONE, "sed -i.old 's/ \\*)/ review) echo REJECTED ;; *)/' agent.sh && git commit -qm Strict agent.sh");
        project.expect(REFUSED, &format!("kittyc {SOFTWARE_DEV}"));

        project.expect(
            DONE,
            &format!(
                "kittyc move WP01 --to {to} --force --reason Mine --review me && kittyc resume"
            ),
        );

        assert_eq!(project.has("built"), is_merged);
    }
}

#[test]
fn an_audit_of_each_package_comes_before_its_merge() {
    let audit = "audit_steps: [{id: ok, title: Fine?, for_each: work_packages, depends_on: work, audit: {trigger_mode: manual, enforcement: blocking}}]";
    let project = Project::with_steps(
        &[&format!(
            "{ISOLATED}, for_each: work_packages, run: touch built"
        )],
        audit,
    )
    .file(
        "kitty-specs/demo/tasks/WP01.md",
        "---\nwork_package_id: WP01\ntitle: One\n---\n",
    )
    .in_git();
    project.expect(PAUSED, RUN);
    assert!(!project.has("built"));

    project.expect(DONE, "kittyc answer approve && kittyc resume");

    assert_eq!(
        project.expect(DONE, "git log -1 --format=%s -- built"),
        "WP01: One\n"
    );
}

#[test]
fn a_worktree_needs_a_repository_with_a_commit() {
    let project = isolated("", "");
    assert!(
        project
            .expect(MISTAKE, RUN)
            .contains("git does not track this project")
    );
    assert!(
        project
            .expect(MISTAKE, &format!("git init -q && {RUN}"))
            .contains("this repository has none")
    );
    assert!(!project.has("kitty-specs"));
}
