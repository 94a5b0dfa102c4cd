//! `retrospect run`, and what `status` and `check` say of a record.

use serde_json::{Value, json};

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, RUN};

const AUDIT: &str = "audit_steps: [{id: ok, title: Good, depends_on: work, audit: {trigger_mode: manual, enforcement: blocking}}]";

/// An agent that fails in the same way until the file `fixed` is there. As the finder, it answers with `findings`.
fn failed_run() -> Project {
    let agent = r#"if [ $KITTYC_STEP = finder ]; then
  cat > finder-prompt
  sed "s/SIGNAL/$(sed -n 's/^{"id":"\([^"]*\)".*/\1/p' finder-prompt)/g" findings
  exit
fi
test -e fixed || { echo 'Error: no folder' >&2; exit 1; }"#;
    let project = Project::with_steps(&["id: work, agent_profile: generic-agent, attempts: 2"], "")
        .agent(agent);
    project.expect(REFUSED, RUN);
    project
}

fn bugfix(title: &str, file: &str) -> Value {
    json!({"kind": "bugfix", "signal_id": "SIGNAL", "title": title, "repro_command": "make", "repro_file": file, "error_excerpt": "no folder"})
}

fn refreshed(project: &Project) -> Value {
    project.json(DONE, "retrospect run")
}

fn status(project: &Project) -> Value {
    project.json(DONE, "status")["missions"][0]["retrospective"].take()
}

#[test]
fn a_failed_run_gets_a_record_and_can_still_be_resumed() {
    let project = failed_run();
    assert!(
        project
            .expect(DONE, "kittyc status --mission demo")
            .contains("`kittyc retrospect run --mission demo`")
    );

    let early = refreshed(&project)["record"].take();
    project.expect(
        DONE,
        "kittyc retrospect accept --all && touch fixed && kittyc resume",
    );

    let late = project.json(DONE, "retrospect show")["record"].take();
    assert_eq!(early["mission"]["mission_completed_at"], Value::Null);
    assert!(late["mission"]["mission_completed_at"].is_string());
    assert_eq!(late["proposals"].as_array().unwrap().len(), 1);
    assert_eq!(late["proposals"][0]["id"], early["proposals"][0]["id"]);
    assert_eq!(late["proposals"][0]["state"]["status"], "accepted");
    project.expect(DONE, "kittyc check && kittyc replay --check");
}

#[test]
fn a_rejected_run_shows_its_reviewers_reason() {
    let steps =
        "steps: [{id: work, title: W, run: 'true'}, {id: retrospective, title: R, depends_on: ok}]";
    let project = Project::new().file("mission.yaml", format!("{steps}\n{AUDIT}"));
    project.expect(PAUSED, RUN);
    project.sh("kittyc answer reject --note 'Wrong design'");

    let said = project.expect(DONE, "kittyc retrospect show");

    assert!(said.contains("A review sends work back: Wrong design"));
    assert_eq!(
        project.json(DONE, "status")["missions"][0]["run"]["state"],
        "rejected"
    );
}

#[test]
fn a_record_made_while_a_person_is_asked_does_not_answer_for_them() {
    let project = Project::with_steps(&[], "").file(".kittify/charter/charter.md", "");
    project.expect(PAUSED, RUN);
    project.expect(MISTAKE, "kittyc retrospect show --mission demo");

    refreshed(&project);

    assert_eq!(
        project.json(PAUSED, "resume")["next"]["decision_id"],
        "retrospective"
    );
    project.expect(DONE, "kittyc answer skip --note Enough && kittyc resume");
    assert_eq!(status(&project)["reason"], "Enough");
}

#[test]
fn a_refresh_without_the_traces_loses_nothing() {
    let project = failed_run();
    let before = refreshed(&project);

    project.expect(DONE, "rm -rf .kittify/runtime");
    let after = refreshed(&project);

    assert_eq!(after["evidence"]["signals"], before["evidence"]["signals"]);
    assert_eq!(after["record"]["proposals"], before["record"]["proposals"]);
}

#[test]
fn a_clone_that_never_had_the_traces_learns_from_the_log() {
    let project = failed_run();
    project.expect(DONE, "rm -rf .kittify/runtime");

    assert_eq!(refreshed(&project)["evidence"]["signals"][0]["count"], 2);
}

#[test]
fn a_refresh_keeps_what_a_person_has_added() {
    let project = failed_run();
    let shown = refreshed(&project);
    let mut record = shown["record"].clone();
    let mut own = record["not_helpful"][0].clone();
    own["id"] = json!("g-001");
    own["provenance"]["actor"] = json!({"kind": "human", "id": "tester"});
    record["gaps"] = json!([own]);
    project.write(shown["record_path"].as_str().unwrap(), record.to_string());

    assert_eq!(refreshed(&project)["record"]["gaps"], record["gaps"]);
}

#[test]
fn the_default_agent_can_be_the_finder_and_is_told_every_kind_of_proposal() {
    let findings = json!([
        bugfix("Lint", "agent.sh"),
        bugfix("Crash", "agent.sh"),
        bugfix("Made up", "absent.c"),
        {}
    ]);
    let project = failed_run().file("findings", findings.to_string());
    refreshed(&project);
    assert!(!project.has("finder-prompt"));

    project.expect(
        DONE,
        "kittyc retrospect run --finder && kittyc retrospect run",
    );

    insta::assert_snapshot!(project.read("finder-prompt"));
    let filed = project.expect(DONE, "cat .kittify/findings/*");
    assert!(filed.contains("## `Lint`") && filed.contains("## `Crash`"));
    assert!(
        project
            .expect(DONE, "kittyc retrospect summary")
            .contains("drop rate 50%: 2 of 4 findings dropped")
    );
}

#[test]
fn a_finder_needs_an_agent() {
    let project = failed_run().file(".kittify/kittyc.yaml", "");

    assert_eq!(
        project.json(MISTAKE, "retrospect run --finder")["error_code"],
        "AGENT_UNKNOWN"
    );
}

#[test]
fn a_record_that_fails_its_schema_is_malformed_until_it_is_made_anew() {
    let project = failed_run();
    let path = refreshed(&project)["record_path"]
        .as_str()
        .unwrap()
        .to_owned();
    project.append(&path, "mood: fine\n");

    let said = project.expect(
        DONE,
        "kittyc status && kittyc status --mission demo | grep Retrospective",
    );

    insta::assert_snapshot!(said);
    assert_eq!(
        project.json(MISTAKE, "check")["error_code"],
        "RETROSPECTIVE_RECORD_INVALID"
    );
    project.expect(DONE, "kittyc retrospect run && kittyc check");
    assert_eq!(status(&project)["status"], "completed");
    assert!(
        project
            .read(&path.replace(".yaml", ".malformed.yaml"))
            .contains("mood: fine")
    );
}

#[test]
fn a_record_that_is_gone_is_missing() {
    let project = failed_run();
    assert_eq!(status(&project)["status"], "absent");
    refreshed(&project);

    project.expect(DONE, "rm -r .kittify/missions");

    assert_eq!(status(&project)["status"], "missing");
}

#[test]
fn showing_a_failed_run_files_nothing_and_says_when_it_is_out_of_date() {
    let project = Project::with_steps(&["id: work, attempts: 2, run: 'echo disk full; false'"], "");
    project.expect(REFUSED, RUN);

    let said = project.expect(
        DONE,
        "kittyc retrospect show && test ! -e .kittify/findings",
    );
    project.expect(REFUSED, "kittyc resume");

    assert!(said.contains("bugfix: The step work keeps failing"));
    assert!(
        project
            .expect(DONE, "kittyc retrospect show")
            .contains("More has gone wrong since")
    );
    let said = project.expect(DONE, "kittyc retrospect run && test -e .kittify/findings");
    assert!(!said.contains("More has gone wrong since"));
}

#[test]
fn a_finder_that_answers_in_prose_leaves_the_findings_to_policy() {
    let project = failed_run().file("findings", "Sorry, I cannot help with that.");

    let shown = project.json(DONE, "retrospect run --finder");

    assert_eq!(shown["evidence"]["counts"]["unparseable"], 1);
    assert_eq!(shown["record"]["proposals"].as_array().unwrap().len(), 1);
}

#[test]
fn a_finders_reworded_proposal_supersedes_the_one_that_waits() {
    let project = failed_run();
    for rule in ["Make the folder.", "Make the folder first."] {
        let finding = json!({"kind": "policy", "signal_id": "SIGNAL", "title": "Folders", "doc_path": "mission.yaml", "rule_text": rule});
        project.write("findings", json!([finding]).to_string());
        project.expect(DONE, "kittyc retrospect run --finder");
    }

    let said = project.expect(
        DONE,
        "kittyc retrospect accept --all && kittyc retrospect synthesize --apply",
    );

    assert!(said.contains("Applied 1 proposal."));
    assert!(
        project
            .read(".kittify/doctrine/directive/folders.md")
            .contains("folder first")
    );
}

#[test]
fn each_malformed_record_is_kept() {
    let project = failed_run();
    refreshed(&project);

    for word in ["one", "two"] {
        project.expect(
            DONE,
            &format!("echo 'mood: {word}' | tee -a .kittify/missions/*/retrospective.yaml"),
        );
        refreshed(&project);
    }

    let kept = project.expect(DONE, "grep -h mood .kittify/missions/*/*malformed* | sort");
    assert_eq!(kept, "mood: one\nmood: two\n");
}

#[test]
fn a_run_that_was_interrupted_can_be_shown_and_one_that_waits_is_left_alone() {
    let interrupted = Project::with_steps(&["id: work, run: 'kill -INT $PPID; sleep 30'"], "");
    let waiting = Project::with_steps(&["id: work, agent_profile: generic-agent"], "");
    interrupted.expect(130, RUN);
    waiting.expect(PAUSED, RUN);

    interrupted.expect(DONE, "kittyc retrospect show");
    waiting.expect(MISTAKE, "kittyc retrospect show");
}
