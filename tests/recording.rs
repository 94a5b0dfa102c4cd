//! What a run records: every decision, at a bounded cost, under ids that cannot be mistaken.

use crate::lanes::{lane, with_packages};
use crate::project::{DONE, LOG, PAUSED, Project, REFUSED, RUN};

const POLICY: &str = ".kittify/policy/team.kitty";
const BUILD: &str = "id: build, title: Build, for_each: work_packages, \
    lanes: {start: [planned, claimed, in_progress], done: for_review}";

fn with_mission(mission: &str) -> Project {
    with_packages().autonomous().file("mission.yaml", mission)
}

/// One `when` asks `is_known` about each of 1,000 lines, and gives it all of them each time.
fn after_a_thousand_calls() -> Project {
    let when = "let all = steps.list.output.lines(); all.count(line => is_known(line, all)) > 0";
    let project = Project::with_steps(
        &[
            "id: list, run: seq 1000",
            &format!("id: use, depends_on: list, when: '{when}', run: 'true'"),
        ],
        "",
    );
    project.write(POLICY, is_known("all.first() == line"));
    project.expect(DONE, RUN);
    project
}

fn is_known(condition: &str) -> String {
    format!(
        "classify is_known(line: Text, all: [Text]) -> Bool {{
  known: true when {condition}
  unknown: false otherwise
}}
"
    )
}

#[test]
fn a_decision_in_a_lambda_does_not_multiply_the_log() {
    let bytes = after_a_thousand_calls().read(LOG).len();
    assert!(bytes < 100_000, "the log has {bytes} bytes");
}

#[test]
fn replay_sees_each_call_in_a_lambda() {
    let project = after_a_thousand_calls();
    project.write(POLICY, is_known(r#"all.first() == line or line == "777""#));

    let replay = project.json(REFUSED, "replay --check");
    assert_eq!(replay["changed"].as_array().unwrap().len(), 1);
    assert_eq!(replay["changed"][0]["input"]["line"], "777");
}

#[test]
fn replay_sees_the_decision_that_lets_a_step_take_a_package() {
    let project = with_mission(&format!(
        "key: demo
steps:
  - {{{BUILD}, run: 'true'}}
  - {{id: retrospective, title: Retrospective, depends_on: build}}"
    ));
    project.expect(DONE, "rm kitty-specs/demo/tasks/WP02-b.md");
    project.expect(DONE, RUN);
    project.write(
        POLICY,
        "extend step_entry {\n  frozen: block when lane < done\n}\n",
    );

    let replay = project.json(REFUSED, "replay --check");
    assert_eq!(replay["changed"][0]["decision"], "step_entry");
}

#[test]
fn a_step_named_like_an_item_is_a_task_of_its_own() {
    let project = with_mission(
        "key: demo
steps:
  - {id: 'a[WP01]', title: Plain, run: echo plain >> ran}
  - {id: a, title: Each, for_each: work_packages, run: echo $KITTYC_WORK_PACKAGE >> ran}
  - {id: retrospective, title: Retrospective, depends_on: [a, 'a[WP01]']}",
    );
    project.expect(DONE, RUN);
    assert_eq!(project.read("ran"), "plain\nWP01\nWP02\n");
}

#[test]
fn a_rejected_package_is_taken_back_from_review_and_built_again() {
    let project = with_mission(&format!(
        "key: demo
steps:
  - {{{BUILD}, run: echo built >> ran}}
  - {{id: retrospective, title: Retrospective, depends_on: sign-off}}
audit_steps:
  - {{id: sign-off, title: Ship?, depends_on: build, rework: build, audit: {{trigger_mode: manual, enforcement: blocking}}}}"
    ));
    project.expect(DONE, "rm kitty-specs/demo/tasks/WP02-b.md");
    project.expect(PAUSED, RUN);
    project.expect(DONE, "kittyc answer reject --note again");

    project.expect(PAUSED, "kittyc resume");
    assert_eq!(project.read("ran"), "built\nbuilt\n");
    assert_eq!(lane(&project, "WP01"), "for_review");
}

#[test]
fn a_baseline_holds_up_no_other_step() {
    let project = with_mission(&format!(
        "key: demo
max_parallel: 2
steps:
  - {{{BUILD}, run: 'true'}}
  - {{id: first, title: First, run: until test -f testing; do sleep 0.01; done}}
  - {{id: second, title: Second, depends_on: first, run: touch go-on}}
  - {{id: retrospective, title: Retrospective, depends_on: [build, second]}}"
    ));
    project.expect(DONE, "rm kitty-specs/demo/tasks/WP02-b.md");
    // The baseline ends only once `second` has started, which it can do only while the baseline runs.
    project.write(
        ".kittify/kittyc.yaml",
        "review: {command: 'touch testing; until test -f go-on; do sleep 0.01; done', timeout: 60s}",
    );
    let said = project.expect(DONE, RUN);
    assert!(said.contains("done baseline"), "{said}");
}

#[test]
fn a_change_of_the_standard_library_is_said_once_and_recorded() {
    let project = Project::with_steps(&["id: a, requires_inputs: x, run: 'true'"], "");
    project.expect(PAUSED, RUN);
    project.write(
        LOG,
        project
            .read(LOG)
            .replace(r#""stdlib":""#, r#""stdlib":"other"#),
    );

    assert_eq!(
        project.json(PAUSED, "resume")["warnings"][0]["code"],
        "RUN_STDLIB_CHANGED"
    );
    assert_eq!(
        project.rows().last().unwrap()["event_type"],
        "StandardLibraryChanged"
    );
    assert_eq!(
        project.json(PAUSED, "resume")["warnings"],
        serde_json::json!([])
    );
}

#[test]
fn a_project_keeps_the_names_that_kittyc_has_set_aside_for_itself() {
    let policy = "\
enum Decimal { whole, half }
let item = 2
fn round(n: Int, part: Decimal) -> Int = if part == half then n + 1 else n

classify changes(n: Int) -> Bool {
  many: true when round(n, half) > item
  few: false otherwise
}

classify approval(n: Int) -> Bool {
  needed: true when changes(n)
  spared: false otherwise
}
";
    let project = Project::with_steps(
        &[
            "id: big, when: approval(item), run: echo big >> ran",
            "id: small, when: 'approval(round(1, whole))', run: echo small >> ran",
        ],
        "",
    );
    project.write(POLICY, policy);
    project.expect(DONE, "kittyc check --deny-warnings");
    project.expect(DONE, RUN);
    assert_eq!(project.read("ran"), "big\n");
}

#[test]
fn a_reviewers_message_stays_out_of_the_log() {
    let project = Project::with_steps(
        &["id: review, run: cat message, ensures: review_approves(output)"],
        "",
    );
    project.write("message", "The token is hunter2.\nAPPROVED\n");
    project.expect(DONE, RUN);
    assert!(!project.read(LOG).contains("hunter2"));
}

#[test]
fn a_crash_just_after_the_retrospective_does_not_repeat_it() {
    let project = Project::with_steps(&["id: a, run: 'true'"], "");
    project.expect(DONE, RUN);
    let log = project.read(LOG);
    let last_row = log.find("retrospective.completed").unwrap();
    let end_of_row = last_row + log[last_row..].find('\n').unwrap();
    project.write(LOG, &log[..=end_of_row]);

    project.expect(DONE, "kittyc resume");
    let is_start = |row: &&serde_json::Value| row["event_name"] == "retrospective.started";
    assert_eq!(project.rows().iter().filter(is_start).count(), 1);
}

#[test]
fn of_two_answers_to_one_term_at_once_only_one_counts() {
    let project = Project::with_steps(
        &["id: a, agent_profile: scribe-sally, critical_step: true, glossary_watch_terms: lane"],
        "",
    );
    project.expect(PAUSED, RUN);
    let said = project.expect(DONE, "kittyc answer column & kittyc answer branch & wait");
    assert_eq!(said.matches("Recorded the answer").count(), 1, "{said}");
}

#[test]
fn a_signal_stops_a_step_while_another_program_holds_the_logs_lock() {
    let project = Project::with_steps(&["id: a, run: echo $$ > pid; exec sleep 100"], "");
    project.expect(DONE, "git init -q");
    let mut kittyc = project.spawn("run mission.yaml --mission demo");
    project.wait_for("pid");
    let lock =
        std::fs::File::open(project.root.join(".git/spec-kitty-locks/demo.status.lock")).unwrap();
    lock.lock().unwrap();

    // By now the loop has looked at the log at least once.
    project.expect(DONE, &format!("sleep 1.5; kill {}", kittyc.id()));
    project.expect(
        DONE,
        "timeout 20 sh -c 'while kill -0 $(cat pid); do sleep 0.01; done'",
    );
    drop(lock);
    kittyc.wait().unwrap();
    assert_eq!(
        project.rows().last().unwrap()["payload"]["result"],
        "interrupted"
    );
}
