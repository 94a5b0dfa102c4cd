//! Lanes, moves, and `for_each`.

use serde_json::{Value, json};

use crate::project::{LOG, Project, RUN};

pub fn with_packages() -> Project {
    let file = |id: &str, needs: &str| {
        format!("---\nwork_package_id: {id}\ndependencies: [{needs}]\n---\n")
    };
    Project::new()
        .file("kitty-specs/demo/tasks/WP01-a.md", file("WP01", ""))
        .file("kitty-specs/demo/tasks/WP02-b.md", file("WP02", "WP01"))
}

pub fn lane(project: &Project, id: &str) -> Value {
    project.json(0, "status --mission demo")["missions"][0]["work_packages"][id]["lane"].take()
}

fn row(at: &str, to: &str) -> String {
    format!(
        "{}\n",
        json!({"event_id": at, "wp_id": "WP01", "at": at, "from_lane": "genesis", "to_lane": to, "actor": "x", "force": false})
    )
}

#[test]
fn guards_refuse_and_leave_the_log_alone() {
    let project = with_packages();
    project.expect(
        0,
        "for lane in claimed doing for_review in_review; do kittyc move WP01 --to $lane || exit; done",
    );
    let log = project.read(LOG);
    let refusals = [
        "WP02 --to claimed",
        "WP01 --to approved",
        "WP01 --to claimed",
        "WP01 --to claimed --force",
    ];
    let rules = refusals
        .map(|arguments| project.json(4, &format!("move {arguments}"))["details"]["rule"].take());
    assert_eq!(
        rules,
        [
            "dependencies_open",
            "review_missing",
            "no_such_edge",
            "force_without_reason"
        ]
    );
    assert_eq!(project.read(LOG), log);
    project.expect(
        0,
        "kittyc move WP01 --to approved --review PR-7 && kittyc move WP02 --to claimed",
    );
    assert_eq!(
        project.rows()[5]["evidence"],
        json!({"review": {"reference": "PR-7", "reviewer": "tester", "verdict": "approved"}})
    );
}

#[test]
fn a_row_dated_ahead_hides_no_later_move() {
    let project = with_packages().file(LOG, row("2999-01-01T00:00:00Z", "planned"));
    project.expect(0, "kittyc move WP01 --to claimed");
    assert_eq!(lane(&project, "WP01"), "claimed");
    assert!(project.rows()[1]["at"].as_str().unwrap() > "2999-01-01T00:00:00Z");
}

#[test]
fn other_writers_rows_are_skipped_and_bad_ones_named() {
    let foreign =
        "{\"event_type\": \"MissionCreated\", \"payload\": {}}\r\n\n{\"type\": \"Later\"}\n";
    let project = with_packages().file(
        LOG,
        format!(
            "\u{feff}{foreign}{}",
            row("2026-01-01T00:00:00Z", "planned")
        ),
    );
    assert_eq!(lane(&project, "WP01"), "planned");
    for (log, code) in [
        ("{\"to_lane\": \"done\"}\n", "LOG_DAMAGED"),
        ("{\"v\": 2}\n", "LOG_FORMAT_UNKNOWN"),
        ("version: 2", "LOG_DAMAGED"),
    ] {
        project.write("kitty-specs/bad/status.events.jsonl", log);
        let status = project.json(1, "status");
        assert_eq!(
            json!([
                status["error_code"],
                status["errors"][0]["line"],
                status["missions"][0]["mission_slug"]
            ]),
            json!([code, 1, "demo"])
        );
    }
}

#[test]
fn a_coordination_worktree_has_the_live_log() {
    let live = format!(".worktrees/demo-coord/{LOG}");
    let project = with_packages()
        .file(LOG, row("2026-01-02T00:00:00Z", "canceled"))
        .file(&live, row("2026-01-01T00:00:00Z", "planned"));
    project.expect(0, "kittyc move WP01 --to claimed");
    assert_eq!(
        (
            project.read(LOG).lines().count(),
            project.read(&live).lines().count()
        ),
        (1, 2)
    );
}

#[test]
fn a_linked_worktree_writes_the_main_checkouts_log_under_its_lock() {
    let project = with_packages().file(".kittify/config.yaml", "");
    project.expect(0, "git init -q && git add . && git commit -qm Start && git worktree add -q ../linked && cd ../linked && kittyc move WP01 --to planned");
    assert!(
        project.has(LOG)
            && project.has(".git/spec-kitty-locks/demo.status.lock")
            && !project.has(&format!("../linked/{LOG}"))
    );
}

#[test]
fn software_dev_sends_one_package_back_once() {
    let agent = r#"
        cat > prompt; dir=$KITTYC_MISSION_DIR; wp=$KITTYC_WORK_PACKAGE
        echo $KITTYC_STEP $wp >> ran
        case $KITTYC_STEP in
          specify) touch $dir/spec.md ;;
          plan) touch $dir/plan.md ;;
          tasks) mkdir $dir/tasks; touch $dir/tasks.md
            printf -- '---\ndependencies: [WP02]\nsubtasks: [T001]\n---\n' > $dir/tasks/WP01-use.md
            printf -- '---\ndependencies: []\n---\n' > $dir/tasks/WP02-greet.md ;;
          implement) grep -q 'Say hello' prompt && echo 'echo hello' > $wp.sh || echo 'echo hi' > $wp.sh ;;
          review) [ $wp = WP02 ] && [ $(sh $wp.sh) = hi ] && echo 'Say hello.' || echo APPROVED ;;
        esac"#;
    let project = Project::new().autonomous().agent(agent);
    project.append(
        ".kittify/kittyc.yaml",
        "review: {command: echo tests >> ran}\n",
    );
    project.expect(
        0,
        "git init -q && kittyc run software-dev --mission demo --input goal=Greet",
    );
    let moves = project
        .rows()
        .into_iter()
        .filter(|row| row["to_lane"].is_string())
        .map(|row| format!("{} {}\n", row["wp_id"], row["to_lane"]));
    insta::assert_snapshot!(project.read("ran") + "\n" + &moves.collect::<String>());
}

/// WP01 is built by one command and reviewed by another.
fn built_and_reviewed(build: &str, review: &str) -> Project {
    let steps = [
        format!(
            "id: build, for_each: work_packages, attempts: 2, lanes: {{start: [claimed, in_progress], done: for_review}}, run: '{build}'"
        ),
        format!(
            "id: review, for_each: work_packages, depends_on: build, rework: build, ensures: review_approves(output), lanes: {{start: in_review, done: approved, failed: planned}}, run: '{review}'"
        ),
    ];
    Project::with_steps(&steps.each_ref().map(String::as_str), "")
        .file("kitty-specs/demo/tasks/WP01.md", "")
}

#[test]
fn a_step_may_move_its_package_past_the_goal_but_never_out_of_blocked() {
    built_and_reviewed("true", "kittyc move WP01 --to done --review ok > /dev/null").expect(0, RUN);
    let project = built_and_reviewed("test -f free || kittyc move WP01 --to blocked", "true");
    assert!(project.expect(4, RUN).contains("`WP01` cannot be taken up"));
    assert_eq!(lane(&project, "WP01"), "blocked");
    project.expect(
        0,
        "touch free && kittyc move WP01 --to in_progress && kittyc resume",
    );
}

#[test]
fn a_review_is_in_the_log_and_reaches_the_builder() {
    let project = built_and_reviewed(
        "echo \"$KITTYC_FEEDBACK\" >> told",
        "[ $KITTYC_ATTEMPT = 2 ] || echo Fix the leak.",
    );
    project.expect(0, "kittyc move WP01 --to in_review --force --reason x && kittyc move WP01 --to planned --review 'By hand'");
    project.expect(0, RUN);
    assert!(
        project
            .rows()
            .iter()
            .any(|row| row["review_ref"] == "Fix the leak.")
    );
    assert!(
        project
            .read("told")
            .starts_with("Its last review: By hand\n")
            && project.read("told").matches("leak").count() == 1
    );
}

#[test]
fn spec_kittys_own_copies_hide_no_built_in_mission() {
    let project = Project::new().file(
        "../home/.kittify/missions/plan/mission-runtime.yaml",
        "key: plan\nsteps: [{id: a, title: A}]",
    );
    project.expect(0, "kittyc check && kittyc run plan --dry-run");
}
