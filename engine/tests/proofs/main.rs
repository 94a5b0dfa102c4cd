//! On seeded random missions, the prover's verdict agrees with making every run on the engine.
//!
//! `KITTYC_SEEDS=10000` makes a long run, and `KITTYC_FIRST_SEED` says where it starts.

#![allow(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    clippy::disallowed_macros
)]

mod every_run;
mod missions;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use kittyc_compiler::{Code, Compiler, Environment, Files, Limits, Program, Settings, Target};
use kittyc_engine::{proof, testing};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::every_run::{AllRuns, all_runs};

struct Texts(String);

impl Files for Texts {
    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        match path.file_name().and_then(|name| name.to_str()) {
            Some("drawn.yaml") => Ok(self.0.clone().into()),
            Some("called.yaml") => Ok(missions::CALLED.into()),
            _ => Err(std::io::ErrorKind::NotFound.into()),
        }
    }

    fn list(&self, _: &Path) -> std::io::Result<Vec<(String, bool)>> {
        Ok(vec![])
    }
}

fn compile(mission: &Value) -> Option<Program> {
    let compiler = Compiler::new(Arc::new(Texts(mission.to_string())), Environment::default());
    compiler.compile(&Target::Path("drawn.yaml".into())).value
}

/// The first mission of a seed that has no mistake, and is small enough.
fn mission_for(seed: u64) -> (Value, Program, AllRuns) {
    let mut rng = Rng::with_seed(seed);
    loop {
        let mission = missions::draw(&mut rng);
        if let Some(program) = compile(&mission)
            && let Some(runs) = all_runs(&program)
        {
            return (mission, program, runs);
        }
    }
}

/// The prover's verdict in a word, or how it disagrees with the runs.
fn compare(mission: &Value, program: &Program, runs: &AllRuns) -> Result<&'static str, String> {
    let said = proof::check(program, &Settings::default());
    let with_code = |code| {
        said.iter()
            .filter(move |diagnostic| diagnostic.code == code)
    };
    for unreachable in with_code(Code::StepUnreachable) {
        let id = &unreachable.details["step_id"];
        if runs
            .started
            .iter()
            .any(|step| *id == program.options.steps[*step].full_id)
        {
            return Err(format!("{id} is said never to run, and does"));
        }
    }
    if proof::max_agent_calls(program, &Limits::default())
        .is_some_and(|most| most < runs.most_agent_calls)
    {
        return Err(format!(
            "a run makes {} calls, which is more than the bound",
            runs.most_agent_calls
        ));
    }
    if let Some(broken) = with_code(Code::InvariantBroken).next() {
        let mut with_test = mission.clone();
        with_test["tests"] = json!([broken.details["run"]]);
        let pasted =
            compile(&with_test).ok_or(format!("{} is no valid test", with_test["tests"]))?;
        let failures = testing::play(&pasted, &pasted.options.tests[0]).failures;
        if !failures
            .iter()
            .any(|failure| failure.details.contains_key("invariant"))
        {
            return Err(format!(
                "{} does not break the invariant",
                with_test["tests"]
            ));
        }
        if !runs.breaks_invariant {
            return Err(format!(
                "no run breaks the invariant, but {} does",
                with_test["tests"]
            ));
        }
        return Ok("broken");
    }
    match (
        with_code(Code::InvariantUnproven).next(),
        runs.breaks_invariant,
    ) {
        (None, true) => Err("the invariant is proved, and a run breaks it".to_owned()),
        (None, false) => Ok("proved"),
        (Some(_), true) => Ok("unproven, and broken"),
        (Some(_), false) => Ok("unproven, and not broken"),
    }
}

#[test]
fn the_prover_agrees_with_making_every_run() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count): (u64, u64) = (
        setting("KITTYC_FIRST_SEED", 0),
        setting("KITTYC_SEEDS", 200),
    );
    let mut verdicts: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    let mut disagreements = Vec::new();
    let try_seed = |seed| {
        let (mission, program, runs) = mission_for(seed);
        if count == 1 {
            println!("{mission}");
        }
        let verdict = compare(&mission, &program, &runs);
        (
            seed,
            verdict.map_err(|disagreement| format!("seed {seed}: {disagreement}\n{mission}")),
        )
    };
    let outcomes: Vec<_> = (first..first + count)
        .into_par_iter()
        .map(try_seed)
        .collect();
    for (seed, outcome) in outcomes {
        match outcome {
            Ok(verdict) => verdicts.entry(verdict).or_default().push(seed),
            Err(disagreement) => disagreements.push(disagreement),
        }
    }
    for (verdict, seeds) in &verdicts {
        println!(
            "{verdict}: {}, first {:?}",
            seeds.len(),
            &seeds[..seeds.len().min(12)]
        );
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    // A prover that said nothing but "unproven" would agree too.
    let share = |verdict| verdicts.get(verdict).map_or(0, Vec::len) as u64 * 100 / count;
    assert!(
        share("proved") >= 20 && share("broken") >= 20 && share("proved") + share("broken") >= 95
    );
}
