//! On seeded random policies, brute force with the evaluator never contradicts a proof.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use kittyc_compiler::{Code, Compiler, Diagnostic, Environment, Files, NoTree, Outcome, Policy};
use serde_json::{Value, json};

struct OneFile(String);

impl Files for OneFile {
    fn read(&self, _: &Path) -> std::io::Result<Vec<u8>> {
        Ok(self.0.clone().into_bytes())
    }

    fn list(&self, _: &Path) -> std::io::Result<Vec<(String, bool)>> {
        Ok(vec![])
    }
}

fn compile(text: String) -> (Option<Arc<Policy>>, Vec<Diagnostic>) {
    let checked = Compiler::new(Arc::new(OneFile(text)), Environment::default())
        .policy_of(&["p.kitty".into()]);
    (checked.value, checked.diagnostics)
}

const HEAD: &str = "enum E { x, y, z }\ntype R { e: E?, n: Int }\nfn big(n: Int) -> Bool = n > 1\nfn odd(n: Int) -> Bool = n + n == 2\n";
const PARAMETERS: &str = "(b: Bool, e: E, o: E?, n: Int, t: Text?, r: R?)";
const EXACT: [&str; 18] = [
    "b",
    "e == x",
    "e >= y",
    "o == none",
    "o == e",
    "o in [y, z]",
    "(o ?? x) < e",
    "n < 1",
    "n == 2",
    "big(n)",
    "t == \"a\"",
    "t in [none, \"b\"]",
    "r?.e == o",
    "r != none and r.n >= 1",
    "(match o { none => b\n x or y => true\n _ => n != 0 })",
    "(if b then n else 0) > 1",
    "e in [o, z]",
    "big(r?.n ?? 2)",
];
const OPAQUE: [&str; 5] = [
    "odd(n)",
    "n + n == 2",
    "(t ?? \"\").length() == n",
    "r?.n == n",
    "[n].any(i => i > (r?.n ?? 0))",
];

fn condition(rng: &mut Rng, atoms: &[&str], depth: usize) -> String {
    match if depth == 0 { 0 } else { rng.u8(0..5) } {
        0 | 1 => format!("({})", rng.choice(atoms).unwrap()),
        2 => format!("(not {})", condition(rng, atoms, depth - 1)),
        joint => format!(
            "({} {} {})",
            condition(rng, atoms, depth - 1),
            if joint == 3 { "and" } else { "or" },
            condition(rng, atoms, depth - 1)
        ),
    }
}

/// Every class of input that the conditions can tell apart.
fn inputs() -> Vec<Value> {
    let options = [json!(null), json!("x"), json!("y"), json!("z")];
    let records = options
        .iter()
        .flat_map(|e| (0..3).map(move |n| json!({"e": e, "n": n})))
        .chain([json!(null)]);
    let domains = [
        ("b", vec![json!(true), json!(false)]),
        ("e", options[1..].to_vec()),
        ("o", options.to_vec()),
        ("n", (-1..4).map(Value::from).collect()),
        ("t", vec![json!(null), json!("a"), json!("b"), json!("c")]),
        ("r", records.collect()),
    ];
    domains
        .iter()
        .fold(vec![json!({})], |inputs, (name, values)| {
            let with = |input: &Value, value: &Value| {
                input
                    .as_object()
                    .unwrap()
                    .clone()
                    .into_iter()
                    .chain([((*name).to_owned(), value.clone())])
                    .collect::<Value>()
            };
            inputs
                .iter()
                .flat_map(|input| values.iter().map(move |value| with(input, value)))
                .collect()
        })
}

#[test]
fn brute_force_agrees_with_every_proof_and_confirms_every_counterexample() {
    let inputs = inputs();
    let mut outcomes = BTreeSet::new();
    for seed in 0..std::env::var("KITTYC_SEEDS").map_or(40, |seeds| seeds.parse().unwrap()) {
        let rng = &mut Rng::with_seed(seed);
        let atoms: Vec<&str> = EXACT
            .iter()
            .chain(OPAQUE.iter().filter(|_| seed % 2 == 1))
            .copied()
            .collect();
        let rules: String = (0..rng.usize(2..7))
            .map(|n| {
                format!(
                    "r{n}: {} when {}\n",
                    rng.choice(["x", "y", "e", "o"]).unwrap(),
                    condition(rng, &atoms, 2)
                )
            })
            .collect();
        let claim = format!(
            "{} or {}",
            rng.choice(["result == e", "result != z", "result in [e, o, x, y]"])
                .unwrap(),
            condition(rng, &atoms, 2)
        );
        let said = compile(format!(
            "{HEAD}classify d{PARAMETERS} -> E {{\n{rules}}}\ninvariant i on d: {claim}"
        ))
        .1;
        // The same rules, made total, with the claim as a requirement.
        let oracle = format!(
            "{HEAD}classify d{PARAMETERS} -> E {{\n{rules}gap: x otherwise }}\nrequire c{PARAMETERS} {{ i: let result = d(b, e, o, n, t, r); {claim} }}"
        );
        let (oracle, mistakes) = compile(oracle);
        let oracle = oracle.unwrap_or_else(|| panic!("seed {seed}:\n{rules}{claim}\n{mistakes:?}"));
        let rule = |input: &Value| {
            oracle
                .call("d", input)
                .unwrap()
                .rule(&NoTree)
                .unwrap()
                .unwrap()
                .to_owned()
        };
        let breaks = |input: &Value| {
            oracle.call("c", input).unwrap().outcome(&NoTree).unwrap()
                != Outcome::Checked { violations: vec![] }
                && rule(input) != "gap"
        };
        let fired: BTreeSet<String> = inputs.iter().map(rule).collect();
        let about = |code| {
            said.iter()
                .filter(move |diagnostic| diagnostic.code == code)
        };
        assert!(
            about(Code::PolicyRuleUnreachable)
                .all(|dead| !fired.contains(dead.details["rule"].as_str().unwrap())),
            "seed {seed}"
        );
        assert!(
            about(Code::PolicyNotExhaustive)
                .all(|gap| rule(&gap.details["counterexample"]) == "gap"),
            "seed {seed}"
        );
        assert!(
            about(Code::PolicyInvariantBroken)
                .all(|broken| breaks(&broken.details["counterexample"])),
            "seed {seed}"
        );
        let doubts = |invariant: bool| {
            about(Code::PolicyUnproven)
                .any(|doubt| doubt.details.contains_key("invariant") == invariant)
        };
        assert!(
            !fired.contains("gap")
                || about(Code::PolicyNotExhaustive).count() == 1
                || doubts(false),
            "seed {seed}"
        );
        assert!(
            about(Code::PolicyInvariantBroken).count() == 1
                || doubts(true)
                || !inputs.iter().any(breaks),
            "seed {seed}"
        );
        assert!(
            seed % 2 == 1 || about(Code::PolicyUnproven).count() == 0,
            "seed {seed} is exact"
        );
        outcomes.extend(said.iter().map(|diagnostic| diagnostic.code.name()));
    }
    assert!(outcomes.len() >= 3, "{outcomes:?}");
}
