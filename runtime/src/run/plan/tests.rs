//! The planner against a plain model, over seeded random graphs with failures, rework, parallelism and restarts.

use std::sync::Arc;

use fastrand::Rng;
use kittyc_compiler::{Frozen, Target};
use serde_json::json;

use super::*;
use crate::run::event::{Actor, Event, Recorded, Started};

fn random_mission(rng: &mut Rng) -> Frozen {
    let (mut steps, mut audits) = (Vec::new(), Vec::new());
    for n in 0..rng.usize(1..12) {
        let needs: Vec<String> = (0..n)
            .filter(|_| rng.u8(0..3) == 0)
            .map(|needed| format!("s{needed}"))
            .collect();
        let mut step = json!({"id": format!("s{n}"), "title": "S", "depends_on": needs, "attempts": rng.u8(1..4), "rework": rng.choice(&needs).filter(|_| rng.bool())});
        let is_audit = rng.u8(0..4) == 0;
        step[if is_audit { "audit" } else { "run" }] = if is_audit {
            json!({"trigger_mode": "manual", "enforcement": "blocking"})
        } else {
            json!("x")
        };
        if is_audit {
            audits.push(step)
        } else {
            steps.push(step)
        }
    }
    rng.shuffle(&mut steps);
    steps.push(json!({"id": "retrospective", "title": "R", "depends_on": steps.iter().map(|step| &step["id"]).collect::<Vec<_>>()}));
    Frozen {
        entry: "m/mission.yaml".to_owned(),
        files: [(
            "m/mission.yaml".to_owned(),
            json!({"steps": steps, "audit_steps": audits}).to_string(),
        )]
        .into(),
    }
}

struct World {
    run: Option<Run>,
    events: usize,
}

impl World {
    fn record(&mut self, event: serde_json::Value) {
        self.events += 1;
        let (id, event): (_, Event) = (
            self.events.to_string(),
            serde_json::from_value(event).unwrap(),
        );
        Run::fold(
            &mut self.run,
            &Recorded {
                id,
                run_id: String::new(),
                prev: None,
                at: Default::default(),
                actor: Actor::runtime(),
                event,
            },
        );
    }

    fn run(&self) -> &Run {
        self.run.as_ref().unwrap()
    }
}

#[test]
fn no_step_starts_before_its_dependencies_or_past_an_unapproved_audit() {
    let mut completed = 0;
    for seed in 0..std::env::var("KITTYC_SEEDS").map_or(150, |seeds| seeds.parse().unwrap()) {
        let rng = &mut Rng::with_seed(seed);
        let (source, capacity) = (random_mission(rng), rng.usize(1..5));
        let mission = source.compile("/p".as_ref()).value.unwrap().mission;
        let (mission_type, mission_id, name, stdlib, steps, inputs, agent, jobs) =
            Default::default();
        let started = Started {
            mission_type,
            mission_id,
            name,
            target: Target::Key("m".into()),
            source: Arc::new(source),
            stdlib,
            steps,
            inputs,
            agent,
            jobs,
        };
        let mut world = World {
            run: None,
            events: 0,
        };
        world.record(json!({"MissionRunStarted": started}));
        // The model: which steps have succeeded since anything above them last started.
        let (mut planner, mut is_good) = (
            Planner::new(&mission, world.run()),
            vec![false; mission.steps.len()],
        );
        while world.run().ending.is_none() {
            assert!(world.events < 100_000, "seed {seed} never ends");
            if rng.u8(0..10) == 0 {
                planner = Planner::new(&mission, world.run());
            }
            let (next, run) = (planner.next(world.run(), capacity), world.run());
            let busy: Vec<String> = run
                .active
                .keys()
                .chain(run.questions.keys())
                .cloned()
                .collect();
            assert!(busy.len() <= capacity, "seed {seed}");
            let event = match next {
                Move::Begin(Task { id, step, .. }) => {
                    assert!(
                        mission.steps[step]
                            .depends_on
                            .iter()
                            .all(|needed| is_good[*needed])
                            && !is_good[step]
                            && !busy.contains(&id),
                        "seed {seed}"
                    );
                    let has_rework = mission.steps[step].rework.is_some()
                        && run.step(&id).failures + 1 < mission.steps[step].attempts;
                    let effects = json!({"approve": "approves", "reject": if has_rework { "sends_back" } else { "ends_run" }});
                    match mission.steps[step].is_audit {
                        true => {
                            json!({"DecisionInputRequested": {"decision_id": id, "step_id": id, "question": "", "options": [], "effects": effects}})
                        }
                        false => {
                            json!({"NextStepIssued": {"step_id": id, "attempt": run.step(&id).attempts + 1, "handed_out": false, "host": ""}})
                        }
                    }
                }
                Move::Rework(reset) => {
                    assert!(run.active.is_empty(), "seed {seed}");
                    is_good[planner.task(&reset.back_to[0]).unwrap().step] = false;
                    for step in &mission.order {
                        let is_last = mission.steps[*step].id == "retrospective";
                        is_good[*step] &= mission.steps[*step]
                            .depends_on
                            .iter()
                            .all(|needed| is_good[*needed])
                            && !(is_last && reset.steps.contains(&"retrospective".to_owned()));
                    }
                    json!({"StepsReset": reset})
                }
                Move::Complete => {
                    assert!(is_good.iter().all(|is_good| *is_good), "seed {seed}");
                    completed += 1;
                    json!({"MissionRunCompleted": {"mission_type": ""}})
                }
                _ if busy.is_empty() => {
                    assert!(planner.exhausted(run).count() > 0, "seed {seed} is stuck");
                    json!({"MissionRunResumed": {"inputs": {}}})
                }
                _ => {
                    let (id, result) = (
                        rng.choice(&busy).unwrap(),
                        ["failed", "interrupted"]
                            .get(rng.usize(0..7))
                            .copied()
                            .unwrap_or("success"),
                    );
                    is_good[planner.task(id).unwrap().step] = result == "success"
                        || (result == "interrupted" && run.questions.contains_key(id));
                    match run.active.get(id) {
                        Some(issued) => {
                            json!({"NextStepAutoCompleted": {"step_id": id, "attempt": issued.attempt, "result": result}})
                        }
                        None => {
                            json!({"DecisionInputAnswered": {"decision_id": id, "answer": if result == "failed" { "reject" } else { "approve" }}})
                        }
                    }
                }
            };
            world.record(event);
        }
    }
    assert!(completed > 50);
}
