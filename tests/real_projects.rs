//! Projects as older and newer versions of Spec Kitty, their migrations and their users have left them.

use std::fs::File;

use serde_json::{Value, json};

use crate::lanes::{lane, with_packages};
use crate::project::{DONE, LOG, MISTAKE, Project, REFUSED};

const COMMIT: &str = "git add -A && git commit -qm Work";

fn package(front_matter: &str) -> String {
    format!("---\n{front_matter}\n---\n")
}

fn moves(lanes: &[&str]) -> String {
    let row = |(number, pair): (usize, &[&str])| {
        let row = json!({
            "event_id": format!("E{number}"), "wp_id": "WP01", "at": format!("2026-01-01T00:00:0{number}Z"),
            "from_lane": pair[0], "to_lane": pair[1], "actor": "ada", "force": false,
        });
        format!("{row}\n")
    };
    lanes.windows(2).enumerate().map(row).collect()
}

fn warnings(project: &Project, command: &str) -> Vec<Value> {
    let warnings = project.json(DONE, command)["warnings"].take();
    warnings
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| warning["code"].clone())
        .collect()
}

#[test]
fn each_way_to_write_a_dependency_guards_the_package() {
    let ulid = "01KN5R6XJFRYN9B2XRA5FP2H06";
    for written in [
        "WP01",
        "'[WP01]'",
        "\"['WP01']\"",
        "[wp01]",
        "[WP01-a]",
        ulid,
    ] {
        let project = with_packages()
            .file(
                "kitty-specs/demo/tasks/WP01-a.md",
                package(&format!("work_package_id: {ulid}\ndependencies: '[]'")),
            )
            .file(
                "kitty-specs/demo/tasks/WP02-b.md",
                package(&format!("dependencies: {written}")),
            );
        project.expect(
            DONE,
            "kittyc check --deny-warnings && kittyc move WP01 --to claimed",
        );
        assert!(
            project
                .expect(REFUSED, "kittyc move WP02 --to claimed")
                .contains("it waits for WP01")
        );
    }
}

#[test]
fn each_way_to_write_subtasks_guards_the_review() {
    for written in [
        "[T1]",
        "'[T1]'",
        "[{id: T1, title: First}]",
        "[{T1: First}]",
    ] {
        let project = Project::new().file(
            "kitty-specs/demo/tasks/WP01a-first.md",
            package(&format!("work_package_id: WP01a\nsubtasks: {written}")),
        );
        project.expect(
            DONE,
            "kittyc move WP01a --to claimed && kittyc move WP01a --to doing",
        );
        assert!(
            project
                .expect(REFUSED, "kittyc move WP01a --to for_review")
                .contains("T1 must be done")
        );
    }
}

#[test]
fn a_letter_after_the_number_counts_only_where_it_tells_packages_apart() {
    let project = Project::new()
        .file("kitty-specs/demo/tasks/WP01a-alone.md", "")
        .file("kitty-specs/demo/tasks/WP02a-first.md", "")
        .file("kitty-specs/demo/tasks/WP02b-second.md", "");
    assert_eq!(
        project.json(DONE, "status")["missions"][0]["work_packages_without_lane"],
        json!(["WP01", "WP02a", "WP02b"])
    );
}

#[test]
fn a_lane_in_a_file_or_folder_counts_until_the_log_has_one() {
    let project = Project::new()
        .file(
            "kitty-specs/demo/tasks/done/phase-1/WP01-a.md",
            package("lane: planned"),
        )
        .file(
            "kitty-specs/demo/tasks/WP02-b.md",
            package("lane: doing\ndependencies: [WP01]"),
        )
        .file("kitty-specs/demo/tasks/WP03-c.md", package("lane: planned"));
    assert_eq!(
        ["WP01", "WP02", "WP03"].map(|id| lane(&project, id)),
        ["done", "in_progress", "planned"]
    );
    project.expect(
        DONE,
        "kittyc move WP02 --to for_review && kittyc move WP03 --to planned",
    );
    assert_eq!(lane(&project, "WP02"), "for_review");
}

#[test]
fn status_counts_and_names_the_packages_that_have_no_lane() {
    let project = with_packages().file("kitty-specs/demo/tasks/WP03-c.md", "");
    project.expect(DONE, "kittyc move WP01 --to claimed");
    assert!(
        project
            .expect(DONE, "kittyc status")
            .contains("1 of 3 in a lane: 1 claimed")
    );
    assert_eq!(
        project.json(DONE, "status")["missions"][0]["work_packages_without_lane"],
        json!(["WP02", "WP03"])
    );
}

#[test]
fn a_mission_answers_to_its_number_and_its_name() {
    let project = Project::new()
        .file("kitty-specs/004-shop/meta.json", "{}")
        .file(
            "kitty-specs/login-01KTXAAA/meta.json",
            r#"{"mission_number": 12}"#,
        );
    for (handle, slug) in [
        ("004", "004-shop"),
        ("4", "004-shop"),
        ("shop", "004-shop"),
        ("login", "login-01KTXAAA"),
        ("12", "login-01KTXAAA"),
    ] {
        assert_eq!(
            project.json(DONE, &format!("status --mission {handle}"))["missions"][0]["mission_slug"],
            slug
        );
    }
    assert_eq!(
        warnings(&project, "run plan --mission shop --dry-run"),
        ["MISSION_SLUG_SIMILAR"]
    );
    assert_eq!(
        warnings(&project, "run plan --mission 4 --dry-run"),
        ["MISSION_SLUG_SIMILAR"]
    );
    assert!(warnings(&project, "run plan --mission 004 --dry-run").is_empty());
    project.write("kitty-specs/005-shop/meta.json", "{}");
    assert_eq!(
        project.json(MISTAKE, "status --mission shop")["error_code"],
        "MISSION_AMBIGUOUS_SELECTOR"
    );
}

#[test]
fn a_guard_is_never_off_in_silence() {
    let second = "kitty-specs/demo/tasks/WP02-b.md";
    let cases = [
        (second, package("depends_on: [WP01]")),
        (second, package("Dependencies: [WP01]")),
        (second, package("dependencies: []\ndependancies: [WP01]")),
        (second, package("sub_tasks: [T1]")),
        (
            second,
            format!("<!-- Note -->\n{}", package("dependencies: [WP01]")),
        ),
        (
            second,
            format!("```markdown\n{}```\n", package("dependencies: [WP01]")),
        ),
        ("kitty-specs/demo/tasks/wp03-c.md", String::new()),
        (
            ".kittify/config.yaml",
            "review: {fail_on_pre_review_regressions: true}".to_owned(),
        ),
        (
            ".kittify/config.yaml",
            "review:\nfail_on_pre_review_regression: true".to_owned(),
        ),
        (
            ".kittify/config.yaml",
            "review.fail_on_pre_review_regression: true".to_owned(),
        ),
        (
            ".kittify/config.yaml",
            "reveiw: {fail_on_pre_review_regression: true}".to_owned(),
        ),
        (".kittify/config.yml", String::new()),
        (
            ".kittify/charter/charter.md",
            package("Mode: human_in_command"),
        ),
    ];
    for (file, text) in cases {
        let project = with_packages().file(file, &text);
        for command in ["check", "move WP01 --to claimed"] {
            assert_eq!(
                warnings(&project, command),
                ["SETTING_IGNORED"],
                "{command} with {text}"
            );
        }
    }
}

#[test]
fn a_second_key_that_adds_nothing_is_no_mistake() {
    let front_matter = package("dependencies: [WP01]\ndepends_on: [WP01]\nreviewer: ada\nphase: 1");
    with_packages()
        .file("kitty-specs/demo/tasks/WP02-b.md", front_matter)
        .expect(DONE, "kittyc check --deny-warnings");
}

#[test]
fn a_link_to_nothing_is_no_absent_file() {
    for link in [
        ".kittify/config.yaml",
        ".kittify/policy",
        "kitty-specs/demo/tasks/WP03-c.md",
    ] {
        let project = with_packages();
        project.expect(DONE, &format!("ln -s gone {link}"));
        assert_eq!(
            project.json(1, "move WP01 --to claimed")["error_code"],
            "IO_FAILED",
            "{link}"
        );
    }
}

#[test]
fn a_copy_of_spec_kittys_mission_stops_nothing() {
    let copy = ".kittify/overrides/missions/plan/mission-runtime.yaml";
    let project = Project::new().file(copy, "mission: {key: plan, title: Theirs, steps: []}");
    for command in ["check", &format!("check {copy}"), "run plan --dry-run"] {
        assert_eq!(warnings(&project, command), ["MISSION_BUILT_IN_COPY"]);
    }
}

#[test]
fn an_edge_that_an_older_spec_kitty_allowed_is_no_change() {
    let project = with_packages().file(
        LOG,
        moves(&["claimed", "in_progress", "for_review", "done"]),
    );
    project.expect(DONE, "kittyc replay --check");
}

#[test]
fn a_project_in_a_subfolder_shares_its_log_with_a_worktree() {
    let project = Project::new()
        .file("web/.kittify/config.yaml", "")
        .file("web/kitty-specs/demo/tasks/WP01.md", "");
    project.expect(
        DONE,
        &format!("git init -q && {COMMIT} && git worktree add -q ../linked"),
    );
    project.expect(DONE, "kittyc -C ../linked/web move WP01 --to claimed");
    assert!(project.has(&format!("web/{LOG}")));
    assert!(!project.has(&format!("../linked/web/{LOG}")));
}

#[test]
fn a_mission_that_only_a_worktree_has_is_found_there() {
    let project = Project::new().file(".kittify/config.yaml", "");
    project.expect(
        DONE,
        &format!("git init -q && {COMMIT} && git worktree add -q ../linked"),
    );
    project.write(&format!("../linked/{LOG}"), moves(&["genesis", "planned"]));
    assert!(
        project
            .expect(DONE, "kittyc -C ../linked status")
            .contains("1 planned")
    );
}

fn coordinated() -> Project {
    let project = with_packages()
        .file(LOG, moves(&["genesis", "planned"]))
        .file(".gitignore", ".worktrees\n");
    project.expect(
        DONE,
        &format!("git init -q && {COMMIT} && git worktree add -q .worktrees/demo-coord"),
    );
    project
}

#[test]
fn the_log_alone_is_committed_and_only_in_a_coordination_worktree() {
    let project = coordinated().file(".worktrees/demo-coord/staged", "");
    project.expect(
        DONE,
        "git -C .worktrees/demo-coord add staged && kittyc move WP01 --to claimed",
    );
    assert_eq!(
        project.expect(DONE, "git -C .worktrees/demo-coord status --short"),
        "A  staged\n"
    );
    project.expect(DONE, "git -C .worktrees/demo-coord reset -q --hard");
    assert_eq!(lane(&project, "WP01"), "claimed");
    assert_eq!(project.expect(DONE, "git rev-list --count HEAD"), "1\n");
}

#[test]
fn a_merged_mission_is_read_from_the_main_checkout() {
    let project = coordinated().file(LOG, moves(&["approved", "done"])).file(
        "kitty-specs/demo/meta.json",
        r#"{"baseline_merge_commit": "abcdef1"}"#,
    );
    assert_eq!(lane(&project, "WP01"), "done");
}

#[test]
fn a_move_back_to_planned_opens_the_subtasks_again() {
    let project = Project::new().file("kitty-specs/demo/tasks/WP01.md", package("subtasks: [T1]"));
    let start = "kittyc move WP01 --to claimed && kittyc move WP01 --to doing";
    project.expect(
        DONE,
        &format!("{start} --done && kittyc move WP01 --to planned --reason again"),
    );
    assert_eq!(
        project.rows().last().unwrap()["delta"]["release_runtime_claim"],
        true
    );
    project.expect(
        REFUSED,
        &format!("{start} && kittyc move WP01 --to for_review"),
    );
}

#[test]
fn an_approval_has_its_verdict_and_the_head_of_its_lane() {
    let manifest = json!({"mission_slug": "007-demo-01KTXAAA", "lanes": [{"lane_id": "lane-a", "wp_ids": ["WP01"]}]});
    let project = with_packages().file("kitty-specs/demo/lanes.json", manifest.to_string());
    project.expect(
        DONE,
        &format!("git init -q && {COMMIT} && git branch kitty/mission-demo-01KTXAAA-lane-a"),
    );
    project.expect(
        DONE,
        "kittyc move WP01 --to claimed && kittyc move WP01 --to doing",
    );
    project.expect(DONE, "kittyc move WP01 --to approved --review PR-7");
    let approval = project.rows().pop().unwrap();
    assert_eq!(approval["review_result"]["verdict"], "approved");
    assert_eq!(
        approval["policy_metadata"]["lane_head"],
        project.expect(DONE, "git rev-parse HEAD").trim()
    );
}

#[test]
fn progress_counts_files_and_weighs_the_logged_packages() {
    let project = with_packages()
        .file("kitty-specs/demo/tasks/WP03-c.md", "")
        .file(
            "kitty-specs/demo/meta.json",
            r#"{"mission_type": "software-dev"}"#,
        );
    project.expect(
        DONE,
        "kittyc move WP01 --to in_review --force --reason x && kittyc move WP03 --to claimed",
    );
    assert_eq!(
        project.json(DONE, "next")["progress"],
        json!({
            "total_wps": 3, "done_wps": 0, "approved_wps": 0, "in_progress_wps": 1, "planned_wps": 0,
            "for_review_wps": 1, "weighted_percentage": 37.5,
        })
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_lock_file_that_its_holder_deleted_is_opened_again() {
    let project = with_packages()
        .in_git()
        .file(".git/spec-kitty-locks/demo.status.lock", "");
    let path = project.root.join(".git/spec-kitty-locks/demo.status.lock");
    let first_holder = File::open(&path).unwrap();
    first_holder.lock().unwrap();
    let mut mover = project.spawn("move WP01 --to claimed");
    let open_files = format!("ls -l /proc/{}/fd", mover.id());
    project.expect(
        DONE,
        &format!("until {open_files} | grep -q status.lock; do sleep 0.01; done"),
    );

    std::fs::remove_file(&path).unwrap();
    let second_holder = File::create(&path).unwrap();
    second_holder.lock().unwrap();
    drop(first_holder);
    project.expect(
        DONE,
        &format!("while {open_files} | grep -q 'status.lock (deleted)'; do sleep 0.01; done"),
    );
    assert!(!project.has(LOG));

    drop(second_holder);
    assert!(mover.wait().unwrap().success());
}
