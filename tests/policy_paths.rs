//! What the policy prover decides about patterns, lists and decimals.

use serde_json::{Value, json};

use crate::project::{DONE, MISTAKE, Project};

fn with_policy(text: &str) -> Project {
    Project::new().file(".kittify/policy/own.kitty", text)
}

/// Null if `claim` is proved of all inputs for which `given` holds, and otherwise the input that refutes it.
#[track_caller]
fn refutation(parameters: &str, given: &str, claim: &str) -> Value {
    let project = with_policy(&format!(
        "classify d({parameters}) -> Bool {{\n  given: true when {given}\n  other: false otherwise\n}}\ninvariant i on d: not result or ({claim})\n"
    ));
    if project
        .sh("kittyc check --deny-warnings")
        .text
        .contains("No mistakes.")
    {
        return Value::Null;
    }
    project.json(MISTAKE, "check")["details"]["counterexample"].clone()
}

#[test]
fn literal_patterns_are_compared_exactly() {
    let of_path = |given, claim| refutation("p: Text", given, claim)["p"].clone();

    assert_eq!(
        of_path(
            "p.glob('src/**/*.rs')",
            "p.starts_with('src/') and p.ends_with('.rs')"
        ),
        json!(null)
    );
    assert_eq!(of_path("p.glob('*')", "not p.contains('/')"), json!(null));
    assert_eq!(of_path("p in ['a/b', 'a/c']", "p.glob('a/?')"), json!(null));
    assert_eq!(
        of_path("p.matches('^[a-z]+$')", "not p.contains('..')"),
        json!(null)
    );
    assert_eq!(
        of_path(
            "['a/**', 'b/**'].any(glob => p.glob(glob))",
            "p.contains('/')"
        ),
        json!(null)
    );
    assert_eq!(
        of_path("p.starts_with('.kittify/')", "p.glob('.kittify/*')"),
        ".kittify/a/a"
    );
    assert_eq!(of_path("p.glob('**/.env')", "p.ends_with('/.env')"), ".env");
    assert_eq!(
        of_path(
            "p.starts_with('ab') and p.ends_with('bc')",
            "p.contains('abb') or p != 'abc'"
        ),
        "abc"
    );
}

#[test]
fn any_and_all_see_the_same_items() {
    let of_list = |given, claim| refutation("l: [Int]", given, claim)["l"].clone();

    assert_eq!(
        of_list("l.any(n => n > 5)", "not l.all(n => n < 3) and l != []"),
        json!(null)
    );
    assert_eq!(of_list("7 in l", "l.count(n => n > 5) > 0"), json!(null));
    assert_eq!(
        of_list(
            "l.any(n => n > 500) and l.any(n => n < -500)",
            "l.any(n => n == 0)"
        ),
        json!([501, -501])
    );
}

#[test]
fn decimals_are_exact() {
    assert_eq!(
        refutation("x: Decimal", "x > 0.00000001", "x > 0 and x != 0.000000001"),
        json!(null)
    );
    assert_eq!(refutation("n: Int", "n > 1.5", "n >= 2"), json!(null));
    assert_eq!(
        refutation("x: Decimal", "x > 1", "x >= 2"),
        json!({"x": 1.1})
    );
}

#[test]
fn an_invariant_of_a_require_is_proved_or_refuted() {
    let rules = "extend changes { keep_out: each file in files: not file.path.glob('.kittify/**') }
extend approval { only_ada: audit != 'ship' or approver == 'ada' }
invariant safe on changes: result != [] or files.all(file => not file.path.starts_with('.kittify/'))
invariant not_bob on approval: audit != 'ship' or approver != 'bob' or 'only_ada' in result
";

    with_policy(rules).expect(DONE, "kittyc check --deny-warnings");
    let refuted = with_policy(&rules.replace("/**", "/*")).json(MISTAKE, "check");
    assert_eq!(
        refuted["details"]["counterexample"]["files"][0]["path"],
        ".kittify/a/a"
    );
}

#[test]
fn a_rule_that_an_earlier_pattern_covers_can_never_fire() {
    let project = with_policy(
        "classify owner(path: Text) -> Text {
  code: 'a' when path.starts_with('src/')
  rust: 'b' when path.glob('src/**/*.rs')
  rest: 'c' when not path.glob('src/**')
}",
    );

    let warnings = project.json(DONE, "check")["warnings"].clone();

    assert_eq!(warnings.as_array().unwrap().len(), 1);
    assert_eq!(warnings[0]["details"]["covered_by"], json!(["code"]));
}

#[test]
fn the_standard_guards_let_no_package_past_a_review_or_a_blocking_gate_unless_it_is_forced() {
    let project = with_policy(
        "invariant reviewed on lane_move: result == block or force or to not in [approved, done] or review?.verdict == approved
invariant gated on gate_verdict: result == block or force or not blocking or outcome != new_failures
invariant merged on merge_verdict: result == block or not blocking or outcome != new_failures or unreviewed_failures <= 0
",
    );

    project.expect(DONE, "kittyc check --deny-warnings");
}
