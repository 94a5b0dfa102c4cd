//! The glossary gate and `glossary check`.

use serde_json::json;

use crate::project::{Project, RUN};

const TEAM: &str = ".kittify/glossaries/team_domain.yaml";

fn ambiguous(terms: &[&str]) -> String {
    let senses = terms.iter().flat_map(|term| {
        ["One", "Two"].map(|sense| {
            format!("  - {{surface: '{term}', definition: {sense}, status: active}}\n")
        })
    });
    format!("terms:\n{}", senses.collect::<String>())
}

fn blocked_on_workspace() -> Project {
    let step = "agent_profile: scribe-sally, critical_step: true, prompt: 'Tidy the \"build cache\" of each workspace. ${{ exists(\"flag\") }}'";
    let project = Project::with_steps(
        &[&format!("id: a, {step}"), &format!("id: b, {step}")],
        "max_parallel: 2",
    )
    .agent("cat > prompt")
    .file(TEAM, ambiguous(&["workspace"]));
    assert_eq!(
        project.json(3, "run mission.yaml --mission demo")["next"]["decision_id"],
        "glossary:workspace"
    );
    assert!(!project.has("prompt"));
    project
}

#[test]
fn an_answer_from_another_process_holds_from_then_on() {
    let project = blocked_on_workspace();
    project.expect(
        0,
        "kittyc glossary resolve workspaces 'A folder' && kittyc resume",
    );
    assert!(project.read("prompt").contains("- workspace: A folder\n"));
    project.expect(0, "kittyc run mission.yaml");
    assert_eq!(
        project.json(0, "glossary list --drafts")["drafts"]["build cache"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let events = project
        .rows()
        .into_iter()
        .filter_map(|row| row["event_type"].as_str().map(str::to_owned));
    insta::assert_snapshot!(
        events
            .take_while(|name| name != "NextStepIssued")
            .collect::<Vec<_>>()
            .join("\n")
    );
}

#[test]
fn editing_the_glossary_or_the_strictness_unblocks_too() {
    blocked_on_workspace().expect(0, "kittyc resume --strictness off");
    blocked_on_workspace()
        .file(
            TEAM,
            "terms: [{surface: workspace, definition: One, status: active}]",
        )
        .expect(0, "kittyc resume");
}

#[test]
fn changed_text_needs_confirmation() {
    let project = blocked_on_workspace().file("flag", "");
    project.expect(0, "kittyc answer 2");
    assert_eq!(
        project.json(3, "resume")["next"]["decision_id"],
        "checkpoint:a"
    );
    project.expect(
        0,
        "kittyc answer checkpoint:a continue && kittyc answer checkpoint:b continue && kittyc resume",
    );
}

#[test]
fn an_unknown_term_blocks_only_if_it_is_watched() {
    let step = "id: a, agent_profile: scribe-sally, critical_step: true, glossary_check_strictness: max, prompt: Fix the SLA and the WP";
    let mission = |more: &str| {
        Project::with_steps(&[&format!("{step}{more}")], "")
            .agent("true")
            .file(TEAM, ambiguous(&["work package"]))
    };
    mission("").expect(0, RUN);
    mission(", glossary_aliases: {PKG: work package}").expect(0, RUN);
    mission(", glossary_watch_terms: [SLA]").expect(3, RUN);
    mission(", glossary_aliases: {WP: work package}").expect(3, RUN);
    mission(", glossary_aliases: {WP: work package}, glossary_exclude_terms: work packages")
        .expect(0, RUN);
}

#[test]
fn plurals_fold_on_both_sides() {
    let project = Project::new().file(
        TEAM,
        ambiguous(&[
            "policy",
            "branches",
            "work package",
            "status",
            "new",
            "c++",
            "収穫",
            "../../x",
        ]),
    );
    project.write(
        "text.md",
        "é Policies, a branch; two Work\r\n  Packages, work\n\npackage, statu, news, statuses, C++ 大収穫祭",
    );
    let found = project.json(0, "glossary check text.md")["conflicts"].take();
    let found: Vec<_> = found
        .as_array()
        .unwrap()
        .iter()
        .map(|c| json!([c["term"], c["line"], c["column"]]))
        .collect();
    assert_eq!(
        json!(found),
        json!([
            ["policy", 1, 3],
            ["branches", 1, 15],
            ["work package", 1, 27],
            ["status", 4, 23],
            ["c++", 4, 33],
            ["収穫", 4, 38]
        ])
    );
    assert_eq!(
        project.expect(
            0,
            "kittyc glossary resolve ../../x 1 >/dev/null; find .. -name 'x*'"
        ),
        "../project/.kittify/glossary/x-9cdf6a50100a.yaml\n"
    );
}

#[test]
fn one_bad_term_is_one_diagnostic_and_empties_nothing() {
    let more = "  - {surface: lost}\n  - {surface: feature, definition: Old, status: deprecated}\n  - {surface: feature branch, definition: A branch, status: active}\n  - {surface: mission, definition: New, status: active, synonyms_to_avoid: [feature, epic]}\n";
    let project = Project::new().file(TEAM, ambiguous(&["lane"]) + more).file(
        "text.md",
        "The feature branch of this feature has two lanes and an epic.\n",
    );
    assert_eq!(
        project.json(2, "check")["errors"].as_array().unwrap().len(),
        1
    );
    insta::assert_snapshot!(project.expect(4, "kittyc glossary check text.md --critical"));
}

#[test]
fn emphasis_hides_no_term_and_an_avoided_verb_has_no_singular() {
    let project = Project::new().file(
        TEAM,
        ambiguous(&["lane"])
            + "  - {surface: overrides, definition: D, status: active, synonyms_to_avoid: replaces}",
    );
    project.write("text.md", "_lane_ __lanes__ lane_id os.replace() replaces");
    let found = project.json(0, "glossary check text.md")["conflicts"].take();
    assert_eq!(
        found
            .as_array()
            .unwrap()
            .iter()
            .map(|conflict| conflict["column"].clone())
            .collect::<Vec<_>>(),
        [2, 10, 39]
    );
}

#[test]
fn a_slip_of_the_hand_settles_nothing() {
    let project = blocked_on_workspace();
    assert!(
        project
            .expect(2, "kittyc glossary resolve workspce 'A tree'")
            .contains("did you mean `workspace`?")
    );
    assert_eq!(
        project.json(0, "glossary resolve workspace 2.")["definition"],
        "Two"
    );
}

#[test]
fn a_word_to_avoid_offers_the_sense_of_the_term_to_use() {
    let project = Project::with_steps(
        &["id: a, agent_profile: scribe-sally, prompt: Close the ticket"],
        "",
    );
    project.write(
        TEAM,
        "terms: [{surface: work package, definition: A unit, status: active, synonyms_to_avoid: ticket}]",
    );
    let asked = project.json(3, "run mission.yaml --strictness max")["next"].take();
    assert!(
        asked["options"] == json!(["A unit"])
            && asked["question"].as_str().unwrap().contains("Reword")
    );
}
