//! Seeded random missions, with every kind of step that the engine schedules.

use std::collections::BTreeMap;

use fastrand::Rng;
use kittyc_compiler::{Frozen, Program};
use serde_json::{Value, json};

pub struct RandomMission {
    pub program: Program,
    /// The mission's files, for the message of a failed test.
    pub text: String,
    pub packages: Vec<Package>,
}

impl RandomMission {
    pub fn compile(files: BTreeMap<String, String>, packages: Vec<Package>) -> RandomMission {
        let text: String = files
            .iter()
            .filter(|(name, _)| name.ends_with(".yaml"))
            .map(|(name, text)| {
                format!("{name}: {}\n", text.split_whitespace().collect::<String>())
            })
            .collect();
        let source = Frozen {
            entry: "random/mission.yaml".to_owned(),
            files,
        };
        let compiled = source.compile("/project".as_ref());
        let Some(program) = compiled.value else {
            let messages = compiled
                .diagnostics
                .iter()
                .map(|diagnostic| &diagnostic.message);
            panic!("{:#?}\n{text}", Vec::from_iter(messages));
        };
        RandomMission {
            program,
            text,
            packages,
        }
    }
}

pub struct Package {
    pub id: String,
    pub dependencies: Vec<String>,
}

pub fn random(rng: &mut Rng) -> RandomMission {
    let mut steps = Vec::new();
    let mut audits = Vec::new();
    let mut earlier: Vec<String> = Vec::new();
    let count = rng.usize(1..7);
    let for_each_at = rng.usize(0..count * 2);
    for number in 0..count {
        let needs: Vec<String> = earlier.iter().filter(|_| rng.bool()).cloned().collect();
        let id = format!("s{number}");
        if number == for_each_at {
            steps.extend(implement_and_review(rng, &id, &needs));
            earlier.push(format!("{id}-implement"));
        } else if rng.u8(0..4) == 0 {
            let mut audit = common_keys(rng, &id, &needs);
            audit["audit"] = json!({"trigger_mode": "manual", "enforcement": "blocking"});
            audits.push(audit);
        } else {
            steps.push(work_step(rng, &id, &needs));
        }
        earlier.push(id);
    }
    rng.shuffle(&mut steps);
    steps.push(json!({"id": "retrospective", "title": "Look back", "depends_on": earlier}));

    let file = json!({"max_parallel": rng.usize(1..4), "steps": steps, "audit_steps": audits});
    let files = [("random/mission.yaml".to_owned(), format!("{file:#}"))];
    RandomMission::compile(files.into(), packages(rng))
}

fn common_keys(rng: &mut Rng, id: &str, needs: &[String]) -> Value {
    let rework = if rng.bool() { rng.choice(needs) } else { None };
    json!({"id": id, "title": "A step", "depends_on": needs, "attempts": rng.u8(1..4), "rework": rework})
}

fn work_step(rng: &mut Rng, id: &str, needs: &[String]) -> Value {
    let mut step = common_keys(rng, id, needs);
    add_work(rng, &mut step);
    match rng.u8(0..8) {
        0 => step["when"] = json!("false"),
        1 => step["requires_inputs"] = json!("channel"),
        _ => {}
    }
    step
}

fn add_work(rng: &mut Rng, step: &mut Value) {
    if rng.u8(0..3) == 0 {
        step["agent_profile"] = json!("scribe-sally");
    } else {
        step["run"] = json!("work");
    }
    if rng.u8(0..3) == 0 {
        step["verify"] = json!("check");
    }
    step["once"] = json!(rng.u8(0..4) == 0);
}

/// The review has the given id, so that later steps depend on the whole group.
fn implement_and_review(rng: &mut Rng, id: &str, needs: &[String]) -> [Value; 2] {
    let implement_id = format!("{id}-implement");
    let mut implement = json!({
        "id": implement_id,
        "title": "Implement",
        "depends_on": needs,
        "for_each": "work_packages",
        "lanes": {"start": ["planned", "claimed", "in_progress"], "done": "for_review"},
    });
    let mut review = json!({
        "id": id,
        "title": "Review",
        "depends_on": implement_id,
        "for_each": "work_packages",
        "lanes": {"start": "in_review", "done": "approved", "failed": "planned"},
        "rework": implement_id,
    });
    add_work(rng, &mut implement);
    add_work(rng, &mut review);
    [implement, review]
}

fn packages(rng: &mut Rng) -> Vec<Package> {
    let mut packages: Vec<Package> = Vec::new();
    for number in 1..=rng.usize(0..4) {
        let earlier = packages.iter().map(|package| package.id.clone());
        packages.push(Package {
            id: format!("WP0{number}"),
            dependencies: earlier.filter(|_| rng.bool()).collect(),
        });
    }
    packages
}
