//! The retrospective step, its findings, and its proposals.

use serde_json::{Value, json};

use crate::project::{LOG, Project, RUN};

fn names(project: &Project) -> Vec<String> {
    project
        .rows()
        .iter()
        .filter_map(|row| Some(row["event_name"].as_str()?.replace("retrospective.", "")))
        .collect()
}

fn shown(project: &Project) -> Value {
    project.json(0, "retrospect show --mission demo")
}

/// A step fails twice in the same way, and the finder answers with these findings about it.
fn with_findings(findings: &Value) -> Project {
    let project = Project::with_steps(
        &["id: a, agent_profile: scribe-sally, prompt: Mind the lane, attempts: 3"],
        "",
    );
    let project = project
        .agent(
            "cat > prompt; echo \"cannot open /tmp/x$KITTYC_ATTEMPT\" >&2; [ $KITTYC_ATTEMPT = 3 ]",
        )
        .file("findings", findings.to_string());
    project.append(
        ".kittify/kittyc.yaml",
        "  finder: {command: [sh, finder.sh]}\n",
    );
    project.file(
        "finder.sh",
        "id=$(sed -n 's/^{\"id\":\"\\([^\"]*\\)\".*/\\1/p'); echo 'Here:'; sed \"s/SIGNAL/$id/g\" findings",
    )
}

fn bugfix(file: &str) -> Value {
    json!({"kind": "bugfix", "signal_id": "SIGNAL", "title": "Open it @everyone", "repro_command": "make", "repro_file": file, "error_excerpt": "cannot open"})
}

/// A finished run whose record has these proposals, accepted.
pub fn with_proposals(proposals: &Value) -> Project {
    let mut finding = bugfix("agent.sh");
    finding["proposals"] = proposals.clone();
    let project = with_findings(&json!([finding]));
    project.expect(0, &format!("{RUN} && kittyc retrospect accept --all"));
    project
}

pub fn edge(to: &str) -> Value {
    json!({"from_node": "action:demo/a", "to_node": to, "kind": "scope"})
}

#[test]
fn a_person_in_command_is_asked_and_a_skip_needs_a_note() {
    let project = Project::with_steps(&[], "").file(".kittify/charter/charter.md", "");
    assert_eq!(
        project.json(3, "run mission.yaml --mission demo")["next"]["options"],
        json!(["run", "skip"])
    );
    project.expect(2, "kittyc answer skip");
    project.expect(0, "kittyc answer skip --note 'no: time' && kittyc resume");
    assert_eq!(names(&project), ["requested", "skipped"]);
    assert_eq!(
        json!([
            shown(&project)["record"]["skip_reason"],
            shown(&project)["record"]["actor"]
        ]),
        json!(["no: time", {"kind": "human", "id": "tester"}])
    );
}

#[test]
fn an_autonomous_skip_needs_the_charters_clause() {
    for (clause, status) in [("false", 4), ("' '", 4), ("ops-may-skip", 0)] {
        let project = Project::with_steps(&[], "").file(
            ".kittify/charter/charter.md",
            format!("---\nmode: autonomous\nautonomous_allow_skip: {clause}\n---\n"),
        );
        let said = project.expect(status, &format!("{RUN} --skip-retrospective busy"));
        assert_eq!(
            said.contains("`autonomous_allow_skip`") && said.contains("--skip-retrospective busy"),
            status == 4
        );
        project.expect(0, "kittyc resume --mission demo");
        assert_eq!(
            shown(&project)["status"],
            if status == 0 { "skipped" } else { "completed" }
        );
    }
}

#[test]
fn a_record_that_cannot_be_written_never_completes() {
    let project = Project::with_steps(&[], "").file(".kittify/missions", "a file in the way");
    project.expect(1, RUN);
    assert_eq!(names(&project), ["requested", "started", "failed"]);
    project.expect(0, "rm .kittify/missions && kittyc resume");
}

#[test]
fn signals_come_from_errors_and_never_from_calls_that_did_not_end() {
    let call = |id: usize| json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "cargo build"}}]}});
    let error = json!([{"type": "text", "text": "Exit code 101\nerror: cannot open src/lib.rs:42 after 1.5s"}]);
    let result = json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": 2, "is_error": true, "content": error}]}});
    let claude: String = (1..5)
        .map(call)
        .chain([
            result,
            json!({"type": "result", "is_error": false, "result": "Done."}),
        ])
        .map(|line| format!("{line}\n"))
        .collect();
    let item = |id, status| json!({"type": "item.completed", "item": {"id": id, "type": "command_execution", "command": id, "status": status, "aggregated_output": "can't link, won't retry"}});
    let codex = format!(
        "{}\n{}\nnoise\n{}\n{}",
        item("a", "failed"),
        item("b", "in_progress"),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}),
        json!({"type": "turn.completed"})
    );
    let project = Project::with_steps(
        &[
            "id: a, agent_profile: scribe-sally",
            "id: b, agent_profile: python-pedro",
        ],
        "",
    )
    .file("one", claude)
    .file("two", codex);
    project.write(".kittify/kittyc.yaml", "agents:\n  scribe-sally: {command: [cat, one], stream: claude}\n  default: {command: [cat, two], stream: codex}\n  finder: {command: exit 3}");
    project.expect(
        0,
        &format!("kittyc run mission.yaml --mission earlier && {RUN}"),
    );
    let said = project.expect(0, "kittyc retrospect show --mission demo");
    assert!(said.contains("tool_error-c1c076a08e"));
    insta::assert_snapshot!(said);
}

#[test]
fn findings_are_dropped_capped_filed_and_folded() {
    let findings = json!([bugfix("absent.rs"), {"kind": "advice"}, bugfix("agent.sh"), bugfix("finder.sh"), bugfix("agent.sh"), bugfix("findings")]);
    let project = with_findings(&findings);
    project.expect(0, RUN);
    assert_eq!(
        shown(&project)["evidence"]["counts"],
        json!({"signals": 1, "kept": 3, "filed": 3, "policy": 0, "dropped": 2, "unparseable": 1, "capped": 1, "errors": 0})
    );
    insta::assert_snapshot!(project.expect(0, "cat .kittify/findings/*"));
}

#[test]
fn findings_go_to_github_when_configured() {
    let project = with_findings(&json!([bugfix("agent.sh"), bugfix("finder.sh")]));
    project.append(".kittify/kittyc.yaml", "findings: {file_to: github}\n");
    let gh = "#!/bin/sh\necho \"$2\" >> calls\ncase $2 in\n  list) test -f body && printf '[{\"number\": 7, \"body\": \"%s\"}]' \"$(head -n 1 body)\" || echo '[]' ;;\n  create) cat > body ;;\nesac\n";
    let project = project.file("bin/gh", gh);
    project.expect(0, &format!("chmod +x bin/gh && PATH=$PWD/bin:$PATH {RUN}"));
    assert_eq!(project.read("calls"), "list\ncreate\nlist\nedit\ncomment\n");
    assert!(!project.has(".kittify/findings"));
}

/// Runs the mission in a fork, with a `gh` that notes how it is called and then asks for a login.
fn calls_of_gh_in_a_fork(set_up: &str) -> (String, String) {
    let gh = "#!/bin/sh\necho \"$* $CLICOLOR_FORCE$GH_FORCE_TTY\" > calls\necho 'please run gh auth login' >&2; exit 4\n";
    let project = with_findings(&json!([bugfix("agent.sh")]))
        .file("bin/gh", gh)
        .file("bin/ssh", "#!/bin/sh\necho hostname example.com\n");
    project.append(".kittify/kittyc.yaml", "findings: {file_to: github}\n");
    project.expect(0, "chmod +x bin/* && git init -q");
    project.expect(0, "git remote add origin git@work:fork/shop.git");
    project.expect(
        0,
        "git remote add upstream https://example.com/team/shop.git",
    );
    let forced_colour = "CLICOLOR_FORCE=1 GH_FORCE_TTY=1 NO_COLOR=1";
    let said = project.expect(
        0,
        &format!("{set_up}; {forced_colour} PATH=$PWD/bin:$PATH {RUN}"),
    );
    (project.read("calls"), said)
}

#[test]
fn the_findings_of_a_fork_go_to_the_fork_and_a_failure_of_gh_gives_its_cause() {
    let (calls, said) = calls_of_gh_in_a_fork("true");
    assert_eq!(
        calls,
        "issue list --state open --limit 1000000 --json number,body --repo example.com/fork/shop \n"
    );
    assert!(said.contains("please run gh auth login"), "{said}");
}

#[test]
fn a_repository_that_the_user_has_chosen_for_gh_holds() {
    for choice in [
        "git config remote.upstream.gh-resolved base",
        "export GH_REPO=team/shop",
    ] {
        let (calls, _) = calls_of_gh_in_a_fork(choice);
        assert!(
            calls.starts_with("issue list") && !calls.contains("--repo"),
            "{calls}"
        );
    }
}

#[test]
fn all_nine_kinds_apply_once_and_take_effect() {
    let artifact = |kind: &str| json!({"kind": format!("synthesize_{kind}"), "artifact_id": "x", "body": format!("The {kind}.\n"), "scope": {"actions": ["a"]}});
    let term =
        |kind: &str, key: &str| json!({"kind": kind, "term_key": key, "definition": "A column"});
    let project = with_proposals(&json!([
        artifact("directive"), artifact("tactic"), artifact("procedure"), term("add_glossary_term", "lane"), term("update_glossary_term", "board"),
        {"kind": "add_edge", "edge": edge("tactic:new")}, {"kind": "remove_edge", "edge": edge("tactic:gone")},
        {"kind": "rewire_edge", "edge_old": edge("tactic:old"), "edge_new": edge("tactic:rewired")},
        {"kind": "flag_not_helpful", "target": {"kind": "doctrine_tactic", "urn": "tactic:x"}}, term("add_glossary_term", "../../x"),
    ]));
    let graph = |to: &str| json!({"source": "action:demo/a", "target": to, "relation": "scope"});
    project.write(
        ".kittify/doctrine/graph.yaml",
        json!({"edges": [graph("tactic:gone"), graph("tactic:old")]}).to_string(),
    );
    let snapshot = "find .kittify/doctrine .kittify/drg .kittify/glossary kitty-specs -type f 2>/dev/null | sort | xargs cksum";
    let before = project.expect(0, snapshot);
    assert_eq!(
        project.json(0, "retrospect synthesize")["planned"]
            .as_array()
            .unwrap()
            .len(),
        9
    );
    assert_eq!(project.expect(0, snapshot), before);
    let after = project.expect(
        0,
        &format!("kittyc retrospect synthesize --apply >/dev/null && {snapshot}"),
    );
    assert_eq!(
        project.expect(
            0,
            &format!("kittyc retrospect synthesize --apply >/dev/null && {snapshot}")
        ),
        after
    );
    assert!(
        project.has(".kittify/doctrine/.flags/tactic_x-38c6d0c59984.yaml")
            && project.has(".kittify/glossary/.provenance/lane.yaml")
    );
    project.expect(0, "kittyc run mission.yaml");
    let prompt = project.read("prompt");
    assert!(
        [
            "The directive.",
            "The tactic.",
            "The procedure.",
            "lane: A column",
            "tactic:new",
            "tactic:rewired"
        ]
        .iter()
        .all(|part| prompt.contains(part)),
        "{prompt}"
    );
    assert!(!prompt.contains("tactic:gone") && !prompt.contains("tactic:old"));
}

#[test]
fn a_conflict_or_stale_evidence_applies_nothing() {
    let harmless = json!({"kind": "add_edge", "edge": edge("tactic:b")});
    let project = with_proposals(
        &json!([{"kind": "add_edge", "edge": edge("tactic:a")}, {"kind": "remove_edge", "edge": edge("tactic:a")}, harmless]),
    );
    let refused = project.json(4, "retrospect synthesize --apply");
    project.expect(
        0,
        &format!(
            "kittyc retrospect reject {}",
            refused["conflicts"][0]["proposal_ids"][0]
        ),
    );
    let cited =
        shown(&project)["record"]["proposals"][2]["provenance"]["source_evidence_event_ids"][0]
            .take();
    project.write(
        LOG,
        project
            .read(LOG)
            .replace(cited.as_str().unwrap(), "01KQ8000000000000000000001"),
    );
    assert_eq!(
        project.json(4, "retrospect synthesize --apply")["error_code"],
        "PROPOSAL_EVIDENCE_STALE"
    );
    assert!(!project.has(".kittify/drg"));
}

#[test]
fn the_summary_tells_missions_apart_by_their_logs() {
    let project = with_proposals(&json!([{"kind": "add_edge", "edge": edge("tactic:a")}]));
    let lane = |to: &str| {
        json!({"event_id": "1", "wp_id": "WP01", "at": "2026-06-01T00:00:00Z", "from_lane": "planned", "to_lane": to}).to_string()
    };
    for (slug, created, to) in [
        ("old", "2026-01-01", "done"),
        ("open", "2026-06-01", "approved"),
        ("over", "2026-06-01", "done"),
        ("bad", "2026-06-01", "done"),
    ] {
        project.write(
            &format!("kitty-specs/{slug}/meta.json"),
            json!({"created_at": format!("{created}T00:00:00Z")}).to_string(),
        );
        project.write(&format!("kitty-specs/{slug}/status.events.jsonl"), lane(to));
    }
    project.write("kitty-specs/bad/retrospective.yaml", "schema_version: 1\nmission_id: x\nmission_slug: bad\ncreated_at: x\nfindings_status: has_findings\ngaps: 3\n");
    insta::assert_snapshot!(project.expect(0, "kittyc retrospect summary"));
}

#[test]
fn json_errors_differ_by_their_strings() {
    let step = r#"id: a, attempts: 3, run: 'set -- limited full; shift $((KITTYC_ATTEMPT - 1)); [ $# = 0 ] || { echo "{\"error\":\"$1\"}"; exit 1; }'"#;
    let project = Project::with_steps(&[step], "");
    project.expect(0, RUN);
    assert_eq!(shown(&project)["evidence"]["counts"]["signals"], 2);
}

#[test]
fn synthesis_says_what_it_replaces_and_what_has_no_effect() {
    let project = with_proposals(&json!([
        {"kind": "add_glossary_term", "term_key": "Work-Package", "definition": "New"},
        {"kind": "add_edge", "edge": edge("tactic:nope")}, {"kind": "remove_edge", "edge": edge("tactic:absent")},
        {"kind": "flag_not_helpful", "target": {"kind": "tactic", "urn": "tactic:x"}},
    ]));
    project.expect(0, "kittyc glossary resolve 'work package' Old");
    insta::assert_snapshot!(project.expect(
        0,
        "kittyc retrospect synthesize; kittyc retrospect synthesize --apply | tail -n 1; kittyc glossary list"
    ));
}

#[test]
fn a_malformed_record_or_a_file_in_the_way_applies_nothing() {
    let project = with_proposals(
        &json!([{"kind": "add_edge", "edge": edge("tactic:a")}, {"kind": "add_glossary_term", "term_key": "x", "definition": "X"}]),
    );
    project.write("kitty-specs/other/retrospective.yaml", "status: complete");
    assert_eq!(
        project.json(2, "retrospect synthesize --apply")["error_code"],
        "RETROSPECTIVE_RECORD_INVALID"
    );
    project.expect(
        1,
        "touch .kittify/glossary && kittyc retrospect synthesize --apply --mission demo",
    );
    assert!(
        !project.has(".kittify/drg/edges.yaml")
            && shown(&project)["record"]["proposals"][0]["state"]["status"] == "accepted"
    );
}

#[test]
fn findings_are_read_after_a_byte_order_mark_and_never_silently_left_out() {
    let project = with_findings(&json!([bugfix("agent.sh")]));
    project.expect(0, RUN);
    let before = shown(&project);
    let path = before["record_path"]
        .as_str()
        .unwrap()
        .replace("retrospective.yaml", "findings.json");
    project.write(&path, format!("\u{feff}{}", project.read(&path)));
    assert_eq!(shown(&project), before);
    project.write(&path, "<<<<<<< ours");
    assert!(
        project
            .expect(1, "kittyc retrospect show")
            .contains("findings.json")
    );
}

#[test]
fn adding_and_updating_one_term_differently_is_a_conflict() {
    let term =
        |kind, definition| json!({"kind": kind, "term_key": "lane", "definition": definition});
    let project = with_proposals(&json!([
        term("update_glossary_term", "A worktree"),
        term("add_glossary_term", "A column"),
    ]));

    let refused = project.json(4, "retrospect synthesize --apply");

    assert_eq!(refused["conflicts"][0]["rule"], "added_and_updated");
    assert!(!project.has(".kittify/glossary"));
}

#[test]
fn calibrate_passes_only_once_the_artifact_exists() {
    let graph = "edges: [{source: action:plan/review, target: tactic:premortem, relation: scope}]";
    let project = Project::new()
        .file(
            ".kittify/calibration.yaml",
            "plan: {review: {required: [tactic:premortem]}}",
        )
        .file(".kittify/doctrine/graph.yaml", graph);

    let said = project.expect(4, "kittyc retrospect calibrate");
    assert!(said.contains("write it in `.kittify/doctrine/tactic/premortem.md`"));

    project.write(
        ".kittify/doctrine/tactic/premortem.md",
        "Imagine that it has failed.",
    );
    project.expect(0, "kittyc retrospect calibrate");
}
