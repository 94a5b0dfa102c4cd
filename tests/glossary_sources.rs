//! What the glossary reads: a step's `reads`, the output of the steps before it, and only the prose of either.

use serde_json::{Value, json};

use crate::project::{DONE, MISTAKE, PAUSED, Project, RUN};

const TEAM: &str = ".kittify/glossaries/team_domain.yaml";
const TERMS: &str = "terms:
  - {surface: workspace, definition: A git worktree for one package, status: active, confidence: 0.9}
  - {surface: workspace, definition: An editor window, status: active, confidence: 0.7}
  - {surface: work package, definition: What some teams call a ticket in the tracker, status: active, synonyms_to_avoid: [ticket]}
  - surface: overrides
    definition: A field by which a pack artifact fully stands in for a built-in artifact
    status: active
    synonyms_to_avoid: [replaces]
";
const SPEC: &str =
    "# Login\n\nUsers log in. Each user gets\na workspace of their own. Then they leave.\n";
const PLAN: &str = "id: plan, agent_profile: scribe-sally, critical_step: true";

fn with_terms(steps: &[&str]) -> Project {
    Project::with_steps(steps, "")
        .agent("cat > prompt")
        .file(TEAM, TERMS)
}

fn stopped_by_the_spec() -> Project {
    let project = with_terms(&[&format!("{PLAN}, reads: [spec.md]")]).file("spec.md", SPEC);
    project.expect(PAUSED, RUN);
    project
}

fn question(project: &Project) -> Value {
    project.json(PAUSED, "resume --mission demo")["next"].take()
}

/// A built-in mission whose agent writes this as its specification.
fn software_dev(spec: &str) -> Project {
    let agent = "echo $KITTYC_STEP >> ran; [ $KITTYC_STEP != specify ] || cp draft $KITTYC_MISSION_DIR/spec.md";
    Project::new()
        .autonomous()
        .agent(agent)
        .file("draft", spec)
        .file(TEAM, TERMS)
}

/// Each place that `glossary check` reports, as its line.
fn reported_lines(text: &str) -> Vec<String> {
    let project = Project::new().file(TEAM, TERMS).file("text.md", text);
    let found = project.json(DONE, "glossary check text.md")["conflicts"].take();
    let lines: Vec<&str> = text.lines().collect();
    let line_of =
        |conflict: &Value| lines[conflict["line"].as_u64().unwrap() as usize - 1].to_owned();
    found.as_array().unwrap().iter().map(line_of).collect()
}

#[test]
fn an_ambiguous_goal_stops_specify() {
    let project = software_dev("");

    let said = project.expect(
        PAUSED,
        "kittyc run software-dev --mission demo --input 'goal=Delete stale workspaces'",
    );

    assert_eq!(project.read("ran"), "discovery\n");
    assert!(said.contains("the input `goal`: Delete stale workspaces"));
}

#[test]
fn an_ambiguous_spec_stops_plan_with_its_sentence_and_its_senses() {
    let project = software_dev(SPEC);

    let said = project.expect(
        PAUSED,
        "kittyc run software-dev --mission demo --input goal=Login",
    );

    assert_eq!(project.read("ran"), "discovery\nspecify\n");
    insta::assert_snapshot!(said[said.find("start specify").unwrap()..]);
}

#[test]
fn the_words_of_a_built_in_prompt_stop_nothing() {
    let project =
        software_dev("Users log in.\n").file(TEAM, TERMS.replace("workspace", "requirement"));

    project.sh("kittyc run software-dev --mission demo --input goal=Login");

    assert!(
        project
            .read("ran")
            .starts_with("discovery\nspecify\nplan\n")
    );
}

#[test]
fn a_question_has_its_place_and_its_senses_origins_in_json() {
    let asked = question(&stopped_by_the_spec());

    assert_eq!(
        asked["question_details"],
        "spec.md:4: Each user gets a workspace of their own."
    );
    assert_eq!(
        asked["sense_origins"][1],
        json!({"scope": "team_domain", "confidence": 0.7})
    );
}

#[test]
fn a_term_in_a_prompt_is_shown_at_its_line_in_the_mission() {
    let project = with_terms(&[&format!("{PLAN}, prompt: Tidy the workspace.")]);
    project.expect(PAUSED, RUN);

    assert_eq!(
        question(&project)["question_details"],
        "mission.yaml:3: Tidy the workspace."
    );
}

#[test]
fn rewording_the_file_lets_the_run_go_on() {
    let project = stopped_by_the_spec().file("spec.md", "Each user gets a folder.\n");

    project.expect(DONE, "kittyc resume");

    assert!(
        project
            .read("prompt")
            .contains("## Files to read first\n\n```\nspec.md\n```")
    );
}

#[test]
fn an_answer_for_a_file_that_has_changed_since_is_confirmed() {
    let project = stopped_by_the_spec();
    project.expect(DONE, "kittyc answer 1");
    project.append("spec.md", "Each workspace has tabs.\n");

    assert_eq!(question(&project)["decision_id"], "checkpoint:plan");
}

#[test]
fn a_file_saved_on_windows_is_the_same_file() {
    let project = stopped_by_the_spec();
    project.write("spec.md", format!("\u{feff}{}", SPEC.replace('\n', "\r\n")));

    project.expect(DONE, "kittyc answer 1 && kittyc resume");
}

#[test]
fn an_answer_can_hold_for_one_mission() {
    for answer in [
        "glossary resolve workspace 2 --mission demo",
        "answer 'here: 2'",
    ] {
        let project = stopped_by_the_spec();

        project.expect(DONE, &format!("kittyc {answer} && kittyc resume"));

        assert!(
            project
                .read("prompt")
                .contains("- workspace: An editor window\n")
        );
        assert!(!project.has(".kittify/glossary"));
        project.expect(PAUSED, "kittyc run mission.yaml --mission next");
    }
}

#[test]
fn one_letter_is_no_definition() {
    let project = stopped_by_the_spec();

    for answer in ["answer c", "answer 1q", "glossary resolve workspace d"] {
        assert!(
            project
                .expect(MISTAKE, &format!("kittyc {answer}"))
                .contains("is no definition")
        );
    }
    assert!(!project.has(".kittify/glossary"));
}

#[test]
fn a_message_feeds_the_next_gate_also_through_an_approval() {
    let audit = "audit_steps: [{id: ok, title: Fine, depends_on: ask, audit: {trigger_mode: manual, enforcement: blocking}}]";
    let steps = [
        "id: ask, agent_profile: scribe-sally",
        &format!("{PLAN}, depends_on: ok"),
    ];
    let project = Project::with_steps(&steps, audit)
        .agent("echo 'Done. I made a workspace.'")
        .file(TEAM, TERMS);

    assert!(
        project
            .expect(PAUSED, RUN)
            .contains("`workspace` has 2 meanings (the last message of `ask`)")
    );
    // The log has it, so another checkout is stopped too.
    project.expect(DONE, "kittyc answer approve && rm -rf .kittify/runtime");

    assert_eq!(
        question(&project)["question_details"],
        "the last message of `ask`: I made a workspace."
    );
}

#[test]
fn a_document_that_a_step_produces_feeds_the_next_gate() {
    let steps = [
        "id: write, agent_profile: scribe-sally, produces: notes.md",
        &format!("{PLAN}, depends_on: write"),
    ];
    let project = with_terms(&steps).agent("echo A workspace. > $KITTYC_MISSION_DIR/notes.md");
    project.expect(PAUSED, RUN);

    assert_eq!(
        question(&project)["question_details"],
        "kitty-specs/demo/notes.md:1: A workspace."
    );
}

#[test]
fn a_step_whose_fields_leave_out_its_output_feeds_no_gate() {
    let steps = [
        "id: ask, agent_profile: scribe-sally, glossary_fields: [prompt]",
        &format!("{PLAN}, depends_on: ask"),
    ];

    with_terms(&steps)
        .agent("echo A workspace.")
        .expect(DONE, RUN);
}

#[test]
fn a_note_is_given_once_in_a_run_also_across_a_pause() {
    let step = |id| format!("id: {id}, agent_profile: scribe-sally, reads: spec.md");
    let project = Project::with_steps(&[&step("a"), &step("b")], "")
        .file(TEAM, TERMS)
        .file("spec.md", SPEC);

    let mut said = project.expect(PAUSED, RUN);
    said += &project.expect(
        DONE,
        "kittyc next --agent one --result success --note 'A workspace.'",
    );

    assert_eq!(said.matches("has 2 meanings").count(), 1);
}

#[test]
fn reads_takes_globs_warns_of_a_slip_and_stays_in_the_project() {
    let project = with_terms(&[&format!(
        "{PLAN}, reads: ['docs/*.md', sepc.md, ../outside.md]"
    )])
    .file("docs/a.md", "Clear.")
    .file("docs/b.md", b"\xff\xfeA\0")
    .file("../outside.md", "A workspace.");

    insta::assert_snapshot!(project.expect(DONE, RUN));
}

#[test]
fn too_much_to_read_is_refused() {
    let project = with_terms(&[&format!("{PLAN}, reads: big.md")]);
    project.expect(DONE, "dd if=/dev/null of=big.md bs=1048576 seek=17");

    assert!(project.expect(MISTAKE, RUN).contains("more than 16 MiB"));
}

#[test]
fn every_use_in_prose_is_found() {
    let text = "# The workspace
A *workspace* is emphasised.
A [workspace](docs/a.md) is a link.
- An item

    - a nested workspace
> A quoted workspace
| a | workspace |
The \"workspace\" is in quotes.
A workspace/folder is either.
The specify/workspace/plan order.
A workspace-level setting.
It ends with the workspace.Then more.
(workspace) comes first: `code` does not matter.
The workspace's root... and
...workspace again.
<div>
A workspace in HTML.
</div>
";
    let expected: Vec<&str> = text
        .lines()
        .filter(|line| line.contains("workspace"))
        .collect();

    assert_eq!(reported_lines(text), expected);
}

#[test]
fn code_paths_and_definitions_are_no_uses() {
    let text = "Run `workspace list`, or ``the `workspace` one``.

```sh
workspace list
```

    workspace list

See src/workspace, ./workspace, a/workspace/, C:\\workspace, workspace.py and a/workspace/b.rs.
Call workspace(), config.workspace, app::workspace or --workspace.
Read [this](docs/workspace) and https://example.com/workspace too.

<!-- a workspace -->

- workspace: A git worktree for one package
- A work package is this: What some teams call a ticket in the tracker.

We do not say \"ticket\" here.
";

    assert_eq!(reported_lines(text), [""; 0]);
}

#[test]
fn the_glossarys_own_file_has_no_uses() {
    let project = Project::new().file(TEAM, TERMS);

    project.expect(
        DONE,
        &format!("kittyc glossary check {TEAM} --strictness max"),
    );
}

#[test]
fn a_verb_to_avoid_counts_only_where_it_stands_for_the_term() {
    let about_packs = "A pack artifact replaces the built-in one.";

    assert_eq!(
        reported_lines(&format!("This replaces the old parser.\n{about_packs}\n")),
        [about_packs]
    );
}

#[test]
fn a_text_about_a_word_to_avoid_is_left_alone() {
    let text = "Drop \"ticket\". Nobody knows what a \"ticket\" is, so remove \"ticket\" and all ticket wording.\n";

    assert_eq!(reported_lines(text), [""; 0]);
}

#[test]
fn a_plural_to_avoid_is_no_verb() {
    let terms = "terms: [{surface: issues, definition: Reports that track defects in software, status: active, synonyms_to_avoid: [tickets]}]";
    let project = Project::new().file(TEAM, terms).file(
        "text.md",
        "Create tickets when a build breaks. Support closes tickets daily.",
    );

    let found = project.json(DONE, "glossary check text.md")["conflicts"].take();

    assert_eq!(found.as_array().unwrap().len(), 2);
}

#[test]
fn indented_sentences_and_the_words_after_a_comment_are_prose() {
    let text = ".. note::\n\n    Delete each workspace.\n\nCode:\n\n    rm workspace\n\n<!-- workspace --> Keep one workspace.\n";

    assert_eq!(
        reported_lines(text),
        [
            "    Delete each workspace.",
            "<!-- workspace --> Keep one workspace."
        ]
    );
}

#[test]
fn a_folder_stands_for_its_documents_and_a_glob_for_no_hidden_file() {
    let project = with_terms(&[&format!("{PLAN}, reads: [docs, 'settings/*']")])
        .file("docs/guide.md", "Clear words.")
        .file("docs/build.py", "workspace = 1")
        .file("settings/.env", "workspace TOKEN=1")
        .file("settings/names.yaml", "a: b");

    project.expect(DONE, RUN);

    assert!(project.read("prompt").contains("docs/guide.md"));
    assert!(project.read("prompt").contains("settings/names.yaml"));
}

#[test]
fn a_secret_is_masked_before_its_sentence_is_cut_out() {
    let project = with_terms(&[&format!("{PLAN}, reads: spec.md")]).file(
        "spec.md",
        "The workspace has the password hunter2hunter2|tail99 now.",
    );

    let said = project.expect(
        PAUSED,
        &format!("MY_PASSWORD='hunter2hunter2|tail99' {RUN}"),
    );

    assert!(said.contains("spec.md:1: The workspace has the password"));
    assert!(
        !project
            .read("kitty-specs/demo/status.events.jsonl")
            .contains("hunter2")
    );
}

#[test]
fn a_step_that_is_stopped_still_gives_its_notes() {
    let project = with_terms(&[&format!("{PLAN}, reads: spec.md")])
        .file("spec.md", "A workspace for each ticket.");

    assert!(
        project
            .expect(PAUSED, RUN)
            .contains("`ticket` is a word to avoid")
    );
}

#[test]
fn words_that_are_meant_for_kittyc_are_no_definition() {
    let project = stopped_by_the_spec();

    for slip in ["later", "here 2", "1 please", "Not sure"] {
        project.expect(MISTAKE, &format!("kittyc answer '{slip}'"));
    }

    let said = project.expect(DONE, "kittyc answer 'A desk'");
    assert!(said.contains("from now on `workspace` means: A desk"));
}

#[test]
fn a_rewording_is_confirmed_if_another_term_has_got_an_answer() {
    let project = with_terms(&[&format!(
        "{PLAN}, reads: spec.md, glossary_check_strictness: max"
    )])
    .file("spec.md", "A workspace for each ticket.");
    project.expect(PAUSED, RUN);
    project.expect(DONE, "kittyc glossary resolve workspace 1");

    project.write("spec.md", "A workspace for each editor.");

    assert!(
        project
            .expect(PAUSED, "kittyc resume")
            .contains("has changed since")
    );
}

#[test]
fn a_glossary_or_a_text_that_cannot_be_read_is_not_passed_in_silence() {
    let project = Project::new()
        .file(".kittify/glossaries/team_domain.yml", TERMS)
        .file("wide.md", "w\0o\0r\0k\0");

    let said = project.expect(MISTAKE, "kittyc glossary check wide.md");

    assert!(said.contains("rename it to `team_domain.yaml`"));
    assert!(said.contains("binary or UTF-16"));
}

#[test]
fn unclear_terms_are_found_after_hundreds_of_clear_ones() {
    let mut terms = TERMS.to_owned();
    let mut spec = String::new();
    for surface in (0..300)
        .map(|n| format!("term{n}"))
        .chain(["golden ticket".to_owned()])
    {
        terms += &format!("  - {{surface: {surface}, definition: Clear, status: active}}\n");
        spec += &format!("{surface}\n");
    }
    let project = with_terms(&[&format!("{PLAN}, reads: spec.md")])
        .file(TEAM, terms)
        .file("spec.md", spec + "\nTwo Workspaces.");

    let said = project.expect(PAUSED, RUN);

    assert!(said.contains("spec.md:303: Two Workspaces."));
    assert!(!said.contains("`ticket`"));
}
