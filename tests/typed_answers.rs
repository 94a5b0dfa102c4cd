//! `returns`, a mission's own `policy`, and inputs of any type.

use serde_json::json;

use crate::project::{DONE, MISTAKE, PAUSED, Project, REFUSED, RUN};

const TRIAGE: &str = "policy: |
  enum Kind { bug, question }
  type Triage { kind: Kind, files: [Text], score: Decimal, reason: NonBlank? }";

/// The step `show` writes what it reads of the first step's answer to the file `seen`.
fn answering(first_step: &str) -> Project {
    let show = r#"id: show, depends_on: triage, stdin: "${{ json(steps.triage.output) }}", run: cat > seen"#;
    Project::with_steps(
        &[&format!("id: triage, returns: Triage, {first_step}"), show],
        TRIAGE,
    )
}

#[test]
fn a_wrong_answer_names_its_path_what_was_expected_and_what_was_found() {
    let project = answering("run: cat answer");
    let mut said = String::new();
    for answer in [
        r#"{"kind": "bugg", "files": [], "score": 1}"#,
        r#"{"kind": "bug", "score": 1}"#,
        r#"{"kind": "bug", "files": "a.rs", "score": 1}"#,
        r#"{"kind": "bug", "files": ["a.rs", null], "score": 1}"#,
        r#"{"kind": "bug", "files": [], "score": "high"}"#,
        r#"{"kind": "bug", "files": [], "score": 1, "reason": " "}"#,
        r#"{"kind": "bug", "#,
        "[]",
        "It is a bug.",
        "",
    ] {
        project.write("answer", answer);
        let report = project.json(REFUSED, "run mission.yaml --mission demo");
        said += &format!("{answer}\n  {}\n", report["message"].as_str().unwrap());
    }
    insta::assert_snapshot!(said);
}

#[test]
fn an_answer_is_kept_exactly_and_without_the_fields_that_its_type_lacks() {
    let answer =
        "\u{feff}{\"kind\": \"bug\", \"files\": [\"é\"],\r\n\"score\": 0.1, \"other\": 1}\r\n";
    let project = answering("run: cat answer").file("answer", answer);

    project.expect(DONE, RUN);

    assert_eq!(
        project.read("seen"),
        r#"{"kind":"bug","files":["é"],"score":0.1,"reason":null}"#
    );
}

#[test]
fn an_agents_answer_is_the_last_json_in_its_message() {
    let right = r#"{"kind": "question", "files": [], "score": 2}"#;
    let example = r#"{"kind": "bug", "files": [], "score": 1}"#;
    for message in [
        right.to_owned(),
        format!("Here it is:\n```json\n{right}\n```\nI hope that helps [1]."),
        format!("Not this:\n```\n{example}\n```\nbut this:\n```JSON\r\n{right}\r\n```"),
        format!("I first thought {example}, but {{on reflection}} it is {right}"),
    ] {
        let project = answering("agent_profile: generic-agent")
            .agent("cat > prompt; cat message")
            .file("message", &message);

        project.expect(DONE, RUN);

        assert!(project.read("seen").contains("question"), "{message}");
        assert!(
            project
                .read("prompt")
                .contains(r#""enum":["bug","question"]"#)
        );
    }
}

#[test]
fn the_next_attempt_is_told_what_did_not_fit() {
    let script = r#"cat > prompt-$KITTYC_ATTEMPT
        [ $KITTYC_ATTEMPT = 1 ] && kind=feature || kind=bug
        echo "{\"kind\": \"$kind\", \"files\": [], \"score\": 1}""#;
    let project = answering("agent_profile: generic-agent, attempts: 2").agent(script);

    project.expect(DONE, RUN);

    assert!(project.read("prompt-2").contains("`kind` must be"));
    assert!(project.read("prompt-2").contains("feature"));
}

#[test]
fn an_agent_is_asked_twice_to_mend_its_answer_and_then_the_attempt_fails() {
    let stream = [
        json!({"type": "thread.started", "thread_id": "talk-7"}),
        json!({"type": "item.completed", "item": {"id": "a", "type": "agent_message", "text": "It is a bug."}}),
        json!({"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}}),
    ];
    let project = answering("agent_profile: generic-agent")
        .agent(r#"echo "$*" >> calls; cat > prompt; cat stream"#)
        .file("stream", stream.map(|event| format!("{event}\n")).concat())
        .file(
            ".kittify/kittyc.yaml",
            "agents: {default: {preset: codex, command: [sh, agent.sh]}}",
        );

    project.expect(REFUSED, RUN);

    let calls = project.read("calls");
    let resumes: Vec<bool> = calls
        .lines()
        .map(|call| call.contains("resume talk-7"))
        .collect();
    assert_eq!(resumes, [false, true, true]);
    assert!(calls.lines().all(|call| call.contains("--output-schema")));
    assert!(project.read("prompt").contains("Do not do the work again"));
    assert_eq!(project.steps()["triage"]["attempts"], 1);
}

#[test]
fn a_step_that_is_handed_out_answers_with_its_note() {
    let project = answering("agent_profile: generic-agent, attempts: 2");
    assert!(
        project
            .expect(PAUSED, RUN)
            .contains("--result success --note JSON")
    );
    project.expect(MISTAKE, "kittyc next --agent ada --result success");

    let again = project.json(
        DONE,
        "next --agent ada --result success --note 'It is a bug.'",
    );
    assert_eq!(
        (&again["step_id"], &again["attempt"]),
        (&json!("triage"), &json!(2))
    );

    let note = r#"{"kind": "bug", "files": [], "score": 1}"#;
    let end = project.json(
        DONE,
        &format!("next --agent ada --result success --note '{note}'"),
    );
    assert_eq!(end["kind"], "terminal");
    assert!(project.read("seen").contains("bug"));
}

#[test]
fn an_input_of_any_type_is_given_as_json() {
    let step =
        r#"id: show, stdin: "${{ inputs.sizes.sum() }} ${{ inputs.kind }}", run: cat > seen"#;
    let inputs =
        r#"inputs: [{name: sizes, type: "[Decimal]"}, {name: kind, type: Kind, default: bug}]"#;
    let project = Project::with_steps(&[step], &format!("{inputs}\n{TRIAGE}"));

    let refusal = project.expect(MISTAKE, &format!("{RUN} --input 'sizes=[1, true]'"));
    assert!(refusal.contains("[1]"), "{refusal}");

    project.expect(PAUSED, RUN);
    project.expect(DONE, "kittyc answer '[0.1, 0.2]' && kittyc resume");
    assert_eq!(project.read("seen"), "0.3 bug");
}

#[test]
fn one_missions_policy_is_not_seen_by_another() {
    let project = Project::with_steps(&["id: a, uses: ./other.yaml"], TRIAGE).file(
        "other.yaml",
        "steps: [{id: b, title: B, run: make, returns: Triage}]",
    );

    let report = project.json(MISTAKE, "check mission.yaml");

    assert_eq!(
        report["errors"][0]["file"],
        json!(project.root.join("other.yaml"))
    );
    assert!(report["message"].as_str().unwrap().contains("`Triage`"));
}

#[test]
fn fmt_lays_out_the_policy_block_and_nothing_else() {
    let project = Project::with_steps(
        &["id: a,   run: make"],
        "policy: |\n    enum Kind{bug,question}\n    let  MOST=3\n# The end",
    );

    project.expect(DONE, "kittyc fmt && kittyc fmt --check");

    let text = project.read("mission.yaml");
    assert!(text.contains("id: a,   run: make"));
    assert!(
        text.ends_with("policy: |\n    enum Kind { bug, question }\n    let MOST = 3\n# The end\n"),
        "{text}"
    );
}
