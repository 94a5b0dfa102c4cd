//! The log is a tracked file, and git erases nothing of a run.

use crate::project::{DONE, LOG, MISTAKE, PAUSED, Project, RUN};

/// Each undoes what has not been committed, in the log or in the whole folder.
const ERASERS: [&str; 5] = [
    "git reset -q --hard",
    "git stash -q --include-untracked",
    "git checkout -q -- .",
    "git clean -qfdx",
    "git reset -q --hard && git clean -qfdx",
];

const ABANDON: &str = r#"rm -rf kitty-specs/demo "$(git rev-parse --git-common-dir)/kittyc/$(git rev-parse --show-prefix)kitty-specs/demo""#;

/// It counts its runs outside the repository, where git cannot undo that.
const PUBLISH: &str = "id: publish, once: true, run: echo x >> ../published";

const WAIT: &str = "id: wait, depends_on: publish, requires_inputs: go, run: 'true'";

fn in_git(steps: &[&str], rest: &str) -> Project {
    let project = Project::with_steps(steps, rest);
    project.expect(DONE, "git init -qb main");
    project.commit();
    project
}

fn times_published(project: &Project) -> usize {
    project.read("../published").lines().count()
}

/// The run has published, and waits for the input `go`.
fn published_and_paused() -> Project {
    let project = in_git(&[PUBLISH, WAIT], "");
    project.expect(PAUSED, RUN);
    project
}

#[track_caller]
fn assert_a_clone_sees_the_whole_run(project: &Project) {
    project.commit();
    project.expect(DONE, "git clone -q . ../clone");
    let status = project.json(DONE, "-C ../clone status --mission demo");
    assert_eq!(status["missions"][0]["run"]["state"], "completed");
    assert_eq!(status["warnings"], serde_json::json!([]));
}

#[test]
fn a_step_that_rewinds_a_committed_log_repeats_nothing() {
    for eraser in ERASERS {
        let project = in_git(
            &[
                "id: commit, run: git add . && git commit -qm Early",
                &format!("{PUBLISH}, depends_on: commit"),
                &format!("id: erase, depends_on: publish, run: {eraser}"),
            ],
            "",
        );
        project.expect(DONE, RUN);
        project.expect(DONE, "kittyc resume --mission demo");
        assert_eq!(times_published(&project), 1, "{eraser}");
        assert_a_clone_sees_the_whole_run(&project);
    }
}

#[test]
fn a_step_that_removes_a_log_that_was_never_committed_repeats_nothing() {
    for eraser in ERASERS {
        let erase = format!("id: erase, depends_on: publish, run: {eraser}");
        let project = in_git(&[PUBLISH, &erase], "");
        project.expect(DONE, RUN);
        assert_eq!(times_published(&project), 1, "{eraser}");
        assert_a_clone_sees_the_whole_run(&project);
    }
}

#[test]
fn a_paused_run_outlives_the_removal_of_its_folder() {
    for command in ["kittyc resume --input go=1", &format!("{RUN} --input go=1")] {
        let project = published_and_paused();
        project.expect(DONE, "git clean -qfdx");
        assert!(!project.has(LOG));

        let said = project.expect(DONE, command);
        assert!(said.contains("LOG_ROWS_ERASED"), "{said}");
        assert_eq!(times_published(&project), 1, "{command}");
        assert_a_clone_sees_the_whole_run(&project);
    }
}

#[test]
fn a_command_that_only_reads_warns_of_erased_rows_and_writes_nothing() {
    let project = published_and_paused();
    project.commit();
    project.expect(DONE, "kittyc answer 1");
    project.expect(DONE, "git checkout -q -- .");

    let status = project.json(DONE, "status --mission demo");
    assert_eq!(status["warnings"][0]["code"], "LOG_ROWS_ERASED");
    assert_eq!(
        project.json(DONE, "check")["warnings"][0]["code"],
        "LOG_ROWS_ERASED"
    );
    assert_eq!(project.json(DONE, "next")["preview_step"], "wait");
    assert_eq!(project.expect(DONE, "git status --porcelain"), "");
}

#[test]
fn an_agent_that_resets_before_it_reports_loses_nothing() {
    let project = in_git(
        &[
            "id: plan, agent_profile: scribe-sally",
            &format!("{PUBLISH}, depends_on: plan"),
            "id: announce, depends_on: publish, agent_profile: scribe-sally",
        ],
        "",
    );
    project.expect(PAUSED, RUN);
    project.commit();
    project.expect(DONE, "kittyc next --agent a --result success");
    project.expect(DONE, "git reset -q --hard");

    let next = project.json(DONE, "next --agent a --result success");
    assert_eq!(next["kind"], "terminal");
    assert_eq!(times_published(&project), 1);
}

#[test]
fn resets_that_race_with_other_steps_lose_no_event() {
    let mut steps = vec![
        "id: commit, run: git add . && git commit -qm Early".to_owned(),
        "id: erase, depends_on: commit, run: 'for n in $(seq 40); do git reset -q --hard; done; true'".to_owned(),
    ];
    for n in 0..30 {
        steps.push(format!(
            "id: p{n}, depends_on: commit, once: true, run: echo x >> ../published"
        ));
    }
    let steps: Vec<&str> = steps.iter().map(String::as_str).collect();
    let project = in_git(&steps, "max_parallel: 2");
    project.expect(DONE, RUN);
    assert_eq!(times_published(&project), 30);
    assert_a_clone_sees_the_whole_run(&project);
}

#[test]
fn a_stash_that_is_taken_back_doubles_no_step() {
    let project = published_and_paused();
    project.commit();
    project.expect(DONE, "kittyc answer 1");
    project.expect(DONE, "git stash -q");
    project.expect(DONE, "kittyc status");
    project.expect(DONE, "git stash pop -q");

    let said = project.expect(DONE, "kittyc resume");
    assert!(!said.contains("warning"), "{said}");
    assert_eq!(times_published(&project), 1);
}

#[test]
fn each_branch_keeps_its_own_run_of_one_mission() {
    let project = published_and_paused();
    project.expect(DONE, "git checkout -qb first");
    project.commit();
    let first_log = project.read(LOG);

    project.expect(DONE, "git checkout -q main");
    assert_eq!(
        project.json(MISTAKE, "resume --mission demo")["error_code"],
        "MISSION_NOT_FOUND"
    );
    project.expect(DONE, &format!("{RUN} --input go=1"));
    project.commit();
    assert!(
        !project
            .read(LOG)
            .contains(first_log.lines().next().unwrap())
    );

    project.expect(DONE, "git checkout -q first");
    project.expect(PAUSED, "kittyc resume");
    assert_eq!(project.read(LOG), first_log);
}

#[test]
fn a_step_that_changes_to_a_branch_with_another_run_mixes_nothing() {
    let project = in_git(&["id: switch, run: git checkout -qf other"], "");
    project.expect(DONE, "git checkout -qb other");
    project.expect(DONE, RUN);
    project.commit();
    let other_log = project.read(LOG);
    project.expect(DONE, "git checkout -q main");

    let said = project.expect(DONE, RUN);
    assert!(said.contains("LOG_HOLDS_OTHER_RUN"), "{said}");
    assert_eq!(project.read(LOG), other_log);

    project.expect(DONE, "git checkout -qf main");
    project.expect(DONE, "kittyc resume --mission demo");
    assert_ne!(project.read(LOG), other_log);
    assert_eq!(project.steps()["switch"]["attempts"], 1);
}

#[test]
fn a_run_that_is_abandoned_as_the_manual_says_stays_gone() {
    let project = published_and_paused();
    project.expect(DONE, ABANDON);
    assert_eq!(
        project.json(MISTAKE, "resume")["error_code"],
        "MISSION_NOT_FOUND"
    );

    project.expect(PAUSED, RUN);
    assert_eq!(times_published(&project), 2);
}

#[test]
fn a_run_whose_removal_was_committed_stays_gone() {
    let project = published_and_paused();
    project.commit();
    project.expect(DONE, "git rm -qr kitty-specs");
    project.commit();
    assert_eq!(
        project.json(MISTAKE, "resume --mission demo")["error_code"],
        "MISSION_NOT_FOUND"
    );
}

#[test]
fn a_link_to_the_project_or_into_its_repository_takes_the_same_lock() {
    let project = Project::with_steps(
        &["id: a, run: echo $$ > pid; until test -f stop; do sleep 0.01; done"],
        "",
    );
    // The project is a folder of the repository, so a link to it does not lead through the repository's top.
    project.expect(DONE, "git init -q ..");
    let elsewhere = Project::new();
    elsewhere.expect(DONE, &format!("ln -s '{}' link", project.root.display()));
    let mut first = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");

    let second = elsewhere.sh("kittyc run link/mission.yaml --mission demo");
    project.write("stop", "");
    assert!(second.text.contains("RUN_BUSY"), "{}", second.text);
    assert!(first.wait().unwrap().success());
}

#[test]
fn rows_that_a_pull_brought_are_kept_once_a_command_has_gone_on_from_them() {
    let project = in_git(&[&format!("{PUBLISH}, requires_inputs: first"), WAIT], "");
    project.expect(PAUSED, RUN);
    project.commit();
    project.expect(DONE, "git clone -q . ../clone");
    project.expect(PAUSED, "kittyc -C ../clone resume --input first=1");
    project.expect(
        DONE,
        "git -C ../clone commit -qam Publish && git pull -q --ff-only ../clone",
    );
    project.expect(PAUSED, "kittyc resume");

    project.expect(DONE, "git reset -q --hard HEAD~");
    project.expect(PAUSED, "kittyc resume --input first=1");
    assert_eq!(times_published(&project), 1);
}

#[test]
fn a_run_that_was_never_committed_follows_its_user_to_a_new_branch() {
    let project = published_and_paused();
    project.expect(DONE, "git checkout -qb feature && git clean -qfd");
    project.expect(DONE, "kittyc resume --input go=1");
    assert_eq!(times_published(&project), 1);
}

#[test]
fn a_run_that_was_stashed_on_one_branch_stays_off_another() {
    let project = published_and_paused();
    project.expect(
        DONE,
        "git stash -q --include-untracked && git checkout -qb feature",
    );
    assert_eq!(
        project.json(MISTAKE, "resume")["error_code"],
        "MISSION_NOT_FOUND"
    );
}

#[test]
fn status_and_replay_see_a_run_whose_folder_is_gone() {
    let project = published_and_paused();
    project.expect(DONE, "git clean -qfd");

    let status = project.json(DONE, "status");
    assert_eq!(status["missions"][0]["steps"]["publish"]["state"], "done");
    assert_eq!(status["warnings"][0]["code"], "LOG_ROWS_ERASED");
    assert_eq!(project.json(DONE, "replay")["checked"], 1);
}

#[test]
fn run_does_not_publish_again_after_git_has_removed_a_completed_run() {
    let project = in_git(&[PUBLISH], "");
    project.expect(DONE, RUN);
    project.expect(DONE, "git clean -qfd");
    project.expect(DONE, RUN);
    assert_eq!(times_published(&project), 1);
}

#[test]
fn a_deleted_run_with_no_once_step_leaves_its_folder_free() {
    let project = in_git(&["id: build, run: echo x >> ../built"], "");
    project.expect(DONE, RUN);
    project.expect(DONE, "rm -r kitty-specs/demo");
    project.write("kitty-specs/demo/tasks/WP01-new.md", "");

    assert!(project.json(DONE, "status")["missions"][0]["run"].is_null());
    project.expect(DONE, RUN);
    assert_eq!(project.read("../built"), "x\nx\n");
}

#[test]
fn a_deleted_run_does_not_take_over_a_new_mission_of_its_name() {
    let project = published_and_paused();
    project.expect(DONE, "rm -r kitty-specs/demo");
    project.write(
        "kitty-specs/demo/meta.json",
        r#"{"mission_id": "01KQ8000000000000000000001"}"#,
    );
    assert!(project.json(DONE, "status")["missions"][0]["run"].is_null());
}
