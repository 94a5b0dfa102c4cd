//! Fails if the Rust facts and the standard library's types drift apart.

use std::sync::Arc;

use kittyc_compiler::{Compiler, Environment};

use super::*;
use crate::Disk;

macro_rules! examples {
    ($($ty:ty = $value:expr),* $(,)?) => { $(impl Example for $ty { fn example() -> Self { $value } })* };
}

examples!(
    String = "text".to_owned(),
    bool = true,
    i64 = 1,
    Millis = Millis(1500),
    Time = Time::UNIX_EPOCH,
    Lane = Lane::Planned
);

examples!(
    Finding =
        Finding(json!({"kind": "policy", "signal_id": "s", "title": "t", "doc_path": "d", "rule_text": "r"})),
    IdentifiedChange = serde_json::from_value(
        json!({"id": "1", "kind": "add_edge", "edge": {"from_node": "a", "to_node": "b", "kind": "scope"}})
    )
    .unwrap(),
);

impl<T: Example> Example for Option<T> {
    fn example() -> Self {
        Some(T::example())
    }
}

impl<T: Example> Example for Vec<T> {
    fn example() -> Self {
        vec![T::example()]
    }
}

/// The standard library, and a decision that hands back a value of each type named.
fn policy_echoing(types: &[&str]) -> Arc<Policy> {
    let root = tempfile::tempdir().unwrap();
    let echo =
        |name: &&str| format!("precedence echo_{name}(it: [{name}]) -> [{name}] {{ same: it }}\n");
    crate::write_atomically(
        &root.path().join(".kittify/policy/echo.kitty"),
        types.iter().map(echo).collect::<String>(),
    )
    .unwrap();
    let checked = Compiler::new(
        Arc::new(Disk),
        Environment {
            root: root.path().to_owned(),
            ..Environment::default()
        },
    )
    .policy();
    checked
        .value
        .unwrap_or_else(|| panic!("{:#?}", checked.diagnostics))
}

#[test]
fn each_decision_takes_exactly_the_facts_that_the_runtime_gives() {
    for (given, verdict) in all_examples(&policy_echoing(&[])) {
        assert_eq!(given, verdict.input, "{}", verdict.decision);
    }
}

#[test]
fn what_missions_see_has_exactly_the_declared_fields() {
    let policy = policy_echoing(&["Mission", "Event"]);
    for (name, given) in [
        ("Mission", json!(Mission::example())),
        ("Event", json!(Event::example())),
    ] {
        let input = json!({"it": [given]});
        assert_eq!(
            policy
                .call(&format!("echo_{name}"), &input)
                .unwrap()
                .verdict(&kittyc_compiler::NoTree)
                .unwrap()
                .input,
            input
        );
    }
}

#[test]
fn each_enum_has_exactly_the_declared_variants() {
    let lanes: Vec<Lane> = [Lane::Genesis].into_iter().chain(Lane::BOARD).collect();
    for (name, words) in all_words().into_iter().chain([("Lane", json!(lanes))]) {
        let name = name.replace("Passage", "Verdict");
        let refusal = policy_echoing(&[&name])
            .call(&format!("echo_{name}"), &json!({"it": ["?"]}))
            .err()
            .unwrap();
        let words = words
            .as_array()
            .unwrap()
            .iter()
            .map(|word| word.as_str().unwrap());
        assert_eq!(
            refusal.message,
            format!(
                "`it[0]` must be {}, not \"?\"",
                kittyc_compiler::listed(words, "or")
            )
        );
    }
}
