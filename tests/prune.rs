//! `kittyc prune`.

use crate::project::{DONE, PAUSED, Project, REFUSED, RUN};
use crate::workspaces::{assert_tidy, isolated};

fn has_logs(project: &Project, slug: &str) -> bool {
    project
        .sh(&format!("kittyc logs work --mission {slug}"))
        .status
        == DONE
}

#[test]
fn it_shows_first_and_keeps_the_latest_runs_and_the_unfinished() {
    let project = Project::with_steps(&["id: work, run: test ! -e broken"], "");
    project.expect(
        REFUSED,
        "touch broken; kittyc run mission.yaml --mission unfinished",
    );
    project.expect(
        DONE,
        "rm broken; for slug in old new; do kittyc run mission.yaml --mission $slug; done",
    );

    let shown = project.expect(DONE, "kittyc prune --keep 1");
    assert!(
        shown.starts_with("old  .kittify/runtime/kittyc/RUN"),
        "{shown}"
    );
    assert!(has_logs(&project, "old"));
    assert_eq!(
        project.json(DONE, "prune --older-than 1h")["removable"],
        serde_json::json!([])
    );

    project.expect(DONE, "kittyc prune --keep 1 --apply");
    assert!(!has_logs(&project, "old") && has_logs(&project, "new"));

    project.expect(DONE, "kittyc prune --older-than 0s --apply");
    assert!(!has_logs(&project, "new") && has_logs(&project, "unfinished"));
    project.expect(
        DONE,
        "kittyc resume && kittyc status --mission old && kittyc why work --mission old",
    );
}

#[test]
fn a_worktree_stays_until_all_its_work_is_merged() {
    let project = isolated("echo work > made; exit 1", "").in_git();
    project.expect(REFUSED, RUN);
    let in_worktree = |script: &str| {
        project.expect(
            DONE,
            &format!("cd .kittify/runtime/worktrees/*/ && {script}"),
        )
    };
    let prune = || project.expect(DONE, "kittyc prune --keep 0 --apply");

    assert_eq!(prune(), "There is nothing to remove.\n");
    project.expect(DONE, "kittyc cancel");
    assert!(prune().contains("since it has changes that are not committed"));
    in_worktree("git add made && git commit -qm Made");
    assert!(prune().contains("since it has commits that `main` lacks"));
    project.expect(
        DONE,
        "git merge -q $(git branch --list --format='%(refname)' 'kittyc/*')",
    );
    in_worktree("echo note > kitty-specs/demo/notes.md");
    assert!(prune().contains("since it has changes that are not committed"));
    assert!(has_logs(&project, "demo"));
    in_worktree("rm kitty-specs/demo/notes.md");
    prune();

    assert_tidy(&project);
    assert_eq!(project.read("made"), "work\n");
}

#[test]
fn the_files_of_a_run_that_no_log_here_names_stay_for_a_month() {
    let project = Project::with_steps(&["id: work, agent_profile: scribe-sally"], "");
    project.expect(PAUSED, RUN);
    let removable = || {
        project.json(DONE, "prune --keep 0")["removable"]
            .as_array()
            .unwrap()
            .len()
    };

    project.expect(DONE, "rm -r kitty-specs/demo");
    assert_eq!(removable(), 0);
    project.expect(DONE, "touch -t 202001010000 .kittify/runtime/kittyc/*");
    assert!(
        project
            .expect(DONE, "kittyc prune --older-than 36500d")
            .contains("nothing to remove")
    );
    assert_eq!(removable(), 1);
    project.expect(DONE, "kittyc prune --apply");
    assert_eq!(removable(), 0);
}

#[test]
fn a_recent_run_keeps_its_worktree_with_the_files_that_git_ignores() {
    let project = isolated("echo costly > result.out; exit 1", "")
        .file(".gitignore", "*.out\n")
        .in_git();
    project.expect(REFUSED, RUN);
    project.expect(DONE, "kittyc cancel && kittyc prune --apply");

    assert_eq!(
        project.expect(DONE, "cat .kittify/runtime/worktrees/*/result.out"),
        "costly\n"
    );
    assert!(
        project
            .expect(DONE, "kittyc prune --keep 0")
            .contains("the files in it that git ignores")
    );
}

#[test]
fn the_gates_output_stays_while_an_unfinished_run_may_need_it() {
    let project = Project::with_steps(&["id: work, run: kittyc gate; false"], "")
        .file(".kittify/kittyc.yaml", "review: {command: 'true'}");
    project.expect(REFUSED, RUN);
    let gate_folders = || {
        project
            .expect(
                DONE,
                "kittyc prune --keep 0 --apply > /dev/null; ls .kittify/runtime/kittyc/gate",
            )
            .lines()
            .count()
    };

    assert_eq!(gate_folders(), 1);
    project.expect(DONE, "kittyc cancel");
    assert_eq!(gate_folders(), 0);
}

#[test]
fn the_branch_of_a_deleted_worktree_goes_if_it_has_no_work() {
    let project = isolated("exit 1", "").in_git();
    project.expect(REFUSED, RUN);

    project.expect(
        DONE,
        "kittyc cancel && rm -r .kittify/runtime/worktrees/* && kittyc prune --keep 0 --apply",
    );

    assert_tidy(&project);
}
