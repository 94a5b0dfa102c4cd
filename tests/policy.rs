//! Policies, from their mistakes to their proofs and their part in a run.

use serde_json::json;

use crate::project::{LOG, Project, RUN};

const FILE: &str = ".kittify/policy/team.kitty";

#[test]
fn one_broken_rule_hides_no_other() {
    let policy = "classify size(lines: Int) -> Text {\n  tiny: \"XS\" when lines <\n  small: \"S\" when lines < 10 && lines > 0\n  large: \"L\" when linse > 100\n  rest: \"M\" otherwise\n}\n\nfn broken(a Int) -> Int = a\nfn uses_it() -> Int = broken(1)\nlet NAME = \"unclosed\nclasify other() -> Int {\n  a: 1\n}\n";
    insta::assert_snapshot!(Project::new().file(FILE, policy).expect(2, "kittyc check"));
}

#[test]
fn type_mistakes_earn_one_message_each() {
    let policy = r#"type Account { name: Text, owner: Account2?, tier: Tier? }
enum Tier { free, paid }
fn a(account: Account?) -> Text = account.name
fn b(account: Account) -> Bool = account.tier == "paid"
fn c(account: Account) -> Int = match account.tier { free => 0 }
fn d(account: Account) -> Bool = account.nmae == "x" and account.tier == pade
fn e(n: Int?) -> Bool = n > 1
fn f(n: Int) -> Int = g(n)
fn g(n: Int) -> Int = f(n, 2)
extend budgte { a: unknown otherwise }
override let UNATTENDED = "cron"
"#;
    insta::assert_snapshot!(Project::new().file(FILE, policy).expect(2, "kittyc check"));
}

#[test]
fn proofs_show_their_counterexamples() {
    let policy = r#"classify size(lines: Int, draft: Bool) -> Text {
  small: "S" when lines < 10
  large: "L" when lines > 10 or draft
  huge: "XL" when lines > 1000 or lines < 0
}
extend mode { always_ci: autonomous when env == "autonomous" and charter == none }
extend completion { lenient: allow when mode == autonomous and skip_clause != none }
extend glossary_gate { paranoid: block when conflicts.count() > 2 }
override fn lanes_after(lane: Lane) -> [Lane] = [planned]
"#;
    insta::assert_snapshot!(Project::new().file(FILE, policy).expect(2, "kittyc check"));
}

#[test]
fn the_standard_library_passes_its_tests_and_is_formatted() {
    let project = Project::new();
    assert_eq!(project.json(0, "test")["failed"], 0);
    project.expect(
        0,
        &format!("kittyc fmt --check '{}/stdlib'", crate::project::REPOSITORY),
    );
    project.expect(
        0,
        "kittyc check --deny-warnings software-dev research documentation plan",
    );
}

#[test]
fn the_standard_library_is_proved() {
    // An `extend` makes a decision the project's, and so has it proved. This one changes no answer.
    let decisions = kittyc_compiler::stdlib_files()
        .iter()
        .filter(|(name, _)| name.ends_with(".kitty") && !name.contains('/'))
        .flat_map(|(_, text)| text.lines());
    let names = decisions.filter_map(|line| {
        line.strip_prefix("classify ")
            .or(line.strip_prefix("precedence "))?
            .split('(')
            .next()
    });
    let policy: String = names
        .map(|name| format!("invariant touched on {name}: true\n"))
        .collect();
    assert!(policy.lines().count() > 15);
    Project::new()
        .file(FILE, policy)
        .expect(0, "kittyc check --deny-warnings");
}

#[test]
fn an_unproven_invariant_is_checked_at_each_evaluation() {
    let policy = "classify pick(n: Int) -> Int { all: n + n otherwise }\ninvariant odd_one_out on pick: result - n - 5 - 70 != n - n + 930\n";
    let project = Project::new().file(FILE, policy);
    assert_eq!(
        project.json(0, "check")["warnings"][0]["code"],
        "POLICY_UNPROVEN"
    );
    project.expect(0, "echo '{\"n\": 1}' | kittyc eval pick");
    assert!(
        project
            .expect(4, "echo '{\"n\": 1005}' | kittyc eval pick")
            .contains("breaks an invariant")
    );
}

#[test]
fn a_line_of_policy_changes_what_run_does() {
    let scores = "user_customer_impact architectural_system_impact data_security_compliance_impact operational_reliability_impact financial_commercial_impact cross_team_blast_radius";
    let audit = format!(
        "audit_steps: [{{id: ok, title: Ok?, audit: {{trigger_mode: manual, enforcement: blocking}}, significance: {{dimensions: {{{}: 1}}}}}}]",
        scores.replace(' ', ": 1, ")
    );
    let project = Project::with_steps(&["id: a, run: echo a >> ran, depends_on: ok"], &audit);
    project.expect(0, "kittyc run mission.yaml");
    project.write(
        FILE,
        "extend significance { any_score: high when (scores ?? []).sum() > 0 }",
    );
    project.expect(3, "kittyc run mission.yaml");
    project.write(FILE, "extend significance { any_score: hihg }");
    project.expect(2, RUN);
    assert!(!project.has(LOG) && project.read("ran") == "a\n");
}

#[test]
fn the_mode_is_recorded_with_its_source() {
    let cases = [
        ("", "", "parent_process"),
        ("SPEC_KITTY_MODE=autonomous", "", "environment"),
        ("SPEC_KITTY_MODE=autonomous", "--mode hic", "explicit_flag"),
    ];
    for (variable, flag, rule) in cases {
        let project = Project::with_steps(&["id: a, agent_profile: scribe-sally"], "")
            .file(".kittify/charter/charter.md", "# No front matter");
        project.expect(3, &format!("{variable} {RUN} {flag}"));
        assert_eq!(project.json(0, "why mode")["decisions"][0]["rule"], rule);
    }
}

#[test]
fn expressions_read_the_log_and_the_tree() {
    let steps = [
        r#"id: a, run: 'echo "{\"type\": \"seen\"}" > $KITTYC_MISSION_DIR/mission-events.jsonl; ln -s /etc out'"#,
        r#"id: b, depends_on: a, run: touch b, when: 'event_count("seen", 1) and events.any(e => e.step == "a") and artifact_exists("meta.json")'"#,
        r#"id: c, depends_on: a, run: touch c, when: 'exists("out/passwd") or exists("/etc") or exists("../project")'"#,
        r#"id: d, depends_on: c, env: {C: '${{ steps.c.output ?? "skipped" }}'}, run: echo $C > d"#,
    ];
    let project = Project::with_steps(&steps, "");
    project.expect(0, RUN);
    assert!(project.has("b") && !project.has("c") && project.read("d") == "skipped\n");
}

#[test]
fn evaluation_ends_and_blocks_on_what_it_cannot_do() {
    let doubling: String = (1..60)
        .map(|n| format!("fn f{n}(t: Text) -> Text = f{}(t + t)\n", n - 1))
        .collect();
    let project = Project::new().file(
        FILE,
        format!(
            "fn f0(t: Text) -> Text = t\n{doubling}require big(t: Text) {{ fits: f59(t) != \"\" }}"
        ),
    );
    assert!(
        project
            .expect(4, "echo '{\"t\": \"x\"}' | kittyc eval big")
            .contains("more than 16 MiB")
    );
}

#[test]
fn why_explains_a_refused_move_and_a_waiting_step() {
    let project = Project::with_steps(
        &[
            "id: a, requires_inputs: x",
            "id: b, run: 'true', depends_on: a",
        ],
        "",
    )
    .file("kitty-specs/demo/tasks/WP01.md", "");
    project.expect(
        4,
        &format!("{RUN}; kittyc move WP01 --to planned; kittyc move WP01 --to done"),
    );
    let said = project.expect(
        0,
        "kittyc why a; kittyc why b; kittyc why WP01 | sed 's/ at 20.*//'",
    );
    insta::assert_snapshot!(said);
}

#[test]
fn replay_uses_the_recorded_tree_and_says_what_it_cannot_decide() {
    let project = Project::with_steps(&["id: a, run: 'true', when: ready()"], "").file("flag", "");
    project.write(
        FILE,
        "classify ready() -> Bool { it: is_file(\"flag\") otherwise }",
    );
    project.expect(0, &format!("{RUN} && rm flag && kittyc replay --check"));
    project.write(
        FILE,
        "classify ready() -> Bool { it: is_file(\"other\") otherwise }\n\
         extend lane_edge { frozen: block when to == claimed }",
    );
    project.append(LOG, "{\"event_id\": \"x\", \"wp_id\": \"WP01\", \"at\": \"2026-01-01T00:00:00Z\", \"from_lane\": \"planned\", \"to_lane\": \"claimed\", \"force\": false}\n");
    let log = project.read(LOG);
    let replay = project.json(4, "replay --check");
    assert_eq!(
        json!([
            replay["undecidable"][0]["decision"],
            replay["changed"][0]["decision"],
            replay["changed"][0]["now"]
        ]),
        json!(["ready", "lane_edge", "block"])
    );
    assert_eq!(project.read(LOG), log);
}

#[test]
fn a_mistake_at_the_start_of_a_line_costs_only_that_line() {
    let policy = "classify a(x: Int) -> Int {\n  one: 1 if x > 3\n  two 2 when x > 9\n  three: nope when x > 2\n  # a comment\n  rest: 0 otherwise\n}\nfn b() -> Int = c(1)\nclasify c(x: Int) -> Int {\n  all: 1\n}\n";
    let errors = Project::new().file(FILE, policy).json(2, "check")["errors"].take();
    assert_eq!(
        errors
            .as_array()
            .unwrap()
            .iter()
            .map(|error| error["line"].clone())
            .collect::<Vec<_>>(),
        [2, 3, 4, 5, 9]
    );
}

#[test]
fn what_would_silently_change_a_meaning_is_refused() {
    let policy = r#"let WAIVERS = []
fn limit() -> Int = WAIVERS.first()?.limit
fn removes(p: Proposal) -> Bool = p.kind == "remove_egde" or p.kind in [add_edge, rewire]
fn between(low: Int, high: Int) -> Bool = low < high
override fn between(high: Int, low: Int) -> Bool = low < high
override let GUARD_DIRS: Nonsense = ["a/"]
override let WAIVERS = ["a"]
classify maybe(x: Int?) -> Int? { given: x }
"#;
    insta::assert_snapshot!(Project::new().file(FILE, policy).expect(2, "kittyc check"));
}

#[test]
fn a_project_cannot_get_round_a_built_in_invariant() {
    let ways = [
        "override let ENDINGS = [\"retrospective.completed\"]",
        "override fn is_blank(value: Text?) -> Bool = false",
        "override fn lanes_after(lane: Lane) -> [Lane] = [planned]",
        "extend completion { long: allow when events.count() > 7 }",
        "extend lane_edge { odd: allow when from == done and exists(\"a\") and not exists(\"b\") }",
    ];
    for policy in ways {
        let refused = Project::new().file(FILE, policy).json(2, "check");
        assert_eq!(refused["error_code"], "POLICY_INVARIANT_BROKEN", "{policy}");
        assert!(
            refused["details"]["file"].as_str().unwrap().ends_with(FILE),
            "{policy}"
        );
    }
    let circular = Project::new()
        .file(
            FILE,
            "invariant same on budget: rule_of(budget(targets)) != \"x\"",
        )
        .json(2, "check");
    assert!(
        circular["error_code"] == "POLICY_RECURSION"
            && circular["details"]["file"]
                .as_str()
                .unwrap()
                .ends_with(FILE)
    );
}

#[test]
fn text_globs_tags_and_durations_mean_what_they_say() {
    let policy = r#"fn names() -> [NonBlank] = ["a"]
fn more() -> [NonBlank] = names() + ["b"]
test "all of these" {
  (names() + [" b "]).join("") == "a b " and names() != [" a "] and not names().contains(" a ")
  "migrations/a\nb.sql".glob("migrations/**") and "é.md".glob("?.md") and not "a/b".glob("*")
  let flag: Proposal = { kind: flag_not_helpful, id: "1" }
  flag.kind == flag_not_helpful and flag.kind not in ["add_edge", remove_edge]
  0s - 5m == -5m
}"#;
    Project::new().file(FILE, policy).expect(0, "kittyc test");
}

#[test]
fn a_failing_test_shows_each_assertion_and_its_rule() {
    let policy = "let WANTED = oversized\ntest \"t\" {\n  WANTED == budget([])\n  9223372036854775807 + 1 > 0\n  let got = budget([])\n  got == oversized\n}\n";
    insta::assert_snapshot!(Project::new().file(FILE, policy).expect(4, "kittyc test"));
}

#[test]
fn an_argument_that_is_written_goes_to_its_own_parameter() {
    let project = Project::with_steps(
        &[
            "id: a, run: echo ERROR",
            "id: b, depends_on: a, run: echo fine, ensures: is_clean(steps.a.output)",
        ],
        "",
    );
    project
        .file(
            FILE,
            "fn is_clean(output: Text, ignoring: Text?) -> Bool = not output.contains(\"ERROR\")",
        )
        .expect(4, RUN);
}

#[test]
fn comparing_large_values_uses_fuel() {
    let project = Project::new().file(
        FILE,
        "require same(a: [Text], b: [Text]) { all: a.all(x => a.all(y => a == b)) }",
    );
    project.write(
        "input",
        json!({"a": vec!["x".repeat(6400); 300], "b": vec!["x".repeat(6400); 300]}).to_string(),
    );
    assert!(
        project
            .expect(4, "kittyc eval same --input input")
            .contains("too many operations")
    );
}

#[test]
fn an_optional_that_is_known_to_be_present_can_still_be_matched_as_one() {
    let policy = r#"
type Box { n: Int? }
fn plain(n: Int?) -> Bool = n == none or match n { none => false, some m => m > 1 }
fn inside(b: Box) -> Bool = b.n == none or match b.n { none => false, some m => m > 1 }
test "both" { plain(2) and not plain(1) and inside({ n: 2 }) and not inside({ n: 1 }) }
"#;
    assert_eq!(
        Project::new()
            .file(".kittify/policy/a.kitty", policy)
            .json(0, "test")["passed"],
        1
    );
}
