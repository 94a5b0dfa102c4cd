//! Seeded random missions in which groups, calls, lists, loops, stops and clean-ups nest.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::missions::RandomMission;

const DEEPEST: u8 = 2;

/// What the model is told of a step. Ids are unique over all the files of a mission.
#[derive(Clone, Default)]
pub struct Outline {
    /// The steps beside it that it depends on, directly or not.
    pub upstream: Vec<String>,
    pub depends_on: Vec<String>,
    pub is_cleanup: bool,
    pub undoes: Option<String>,
    pub most_rounds: u32,
    pub runs_one_at_a_time: bool,
}

pub type Outlines = BTreeMap<String, Outline>;

struct Builder<'r> {
    rng: &'r mut Rng,
    outlines: Outlines,
    files: BTreeMap<String, String>,
}

pub fn random(rng: &mut Rng) -> (RandomMission, Outlines) {
    let mut builder = Builder {
        rng,
        outlines: Outlines::new(),
        files: BTreeMap::new(),
    };
    let (mut file, ids) = builder.body(0);
    let retrospective = json!({"id": "retrospective", "title": "Look back", "depends_on": ids});
    file["steps"]
        .as_array_mut()
        .expect("a list")
        .push(retrospective);
    file["max_parallel"] = json!(builder.rng.usize(1..4));
    if builder.rng.u8(0..4) == 0 {
        file["limits"] = json!({"agent_calls": 2});
    }
    let mut files = builder.files;
    files.insert("random/mission.yaml".to_owned(), format!("{file:#}"));
    // A stored run of format 2 says which file each `uses` names. Here it is the name of that file.
    let names: BTreeMap<&String, &String> = files.keys().map(|name| (name, name)).collect();
    let calls: BTreeMap<_, _> = files.keys().map(|name| (name, &names)).collect();
    let stored_run = json!({"has_flow_keys": true, "calls": calls});
    files.insert(".kittify/run.json".to_owned(), stored_run.to_string());
    (RandomMission::compile(files, vec![]), builder.outlines)
}

impl Builder<'_> {
    /// The steps and audits of a mission or a group, and their ids.
    fn body(&mut self, depth: u8) -> (Value, Vec<String>) {
        let mut steps = Vec::new();
        let mut audits = Vec::new();
        let mut earlier: Vec<String> = Vec::new();
        let mut plain_commands: Vec<String> = Vec::new();
        for _ in 0..self.rng.usize(1..5 - usize::from(depth.min(1))) {
            let id = self.add_outline(&earlier);
            let needs = self.outlines[&id].depends_on.clone();
            let mut step = json!({"id": id, "title": "A step", "depends_on": needs});
            match self.rng.u8(0..12) {
                0 if !steps.is_empty() => {
                    step["audit"] = json!({"trigger_mode": "manual", "enforcement": "blocking"});
                    if self.rng.bool() {
                        step["on_failure"] = json!("continue");
                    }
                    self.add_flow(&id, &mut step);
                    audits.push(step);
                    earlier.push(id);
                    continue;
                }
                1 if !needs.is_empty() => {
                    step["stop"] = json!(if self.rng.u8(0..4) == 0 {
                        "failed"
                    } else {
                        "completed"
                    });
                    step["when"] = json!(self.rng.bool().to_string());
                }
                2..=4 if !needs.is_empty() => self.make_cleanup(&id, &mut step, &plain_commands),
                5 | 6 => {
                    step["run"] = json!("start");
                    plain_commands.push(id.clone());
                }
                _ => {
                    self.add_binding(depth, &id, &mut step);
                    self.add_flow(&id, &mut step);
                }
            }
            steps.push(step);
            earlier.push(id);
        }
        (json!({"steps": steps, "audit_steps": audits}), earlier)
    }

    fn add_outline(&mut self, earlier: &[String]) -> String {
        let id = format!("s{}", self.outlines.len());
        let mut outline = Outline::default();
        for needed in earlier {
            if self.rng.u8(0..3) > 0 {
                outline.depends_on.push(needed.clone());
                outline.upstream.push(needed.clone());
                outline
                    .upstream
                    .extend(self.outlines[needed].upstream.clone());
            }
        }
        self.outlines.insert(id.clone(), outline);
        id
    }

    fn make_cleanup(&mut self, id: &str, step: &mut Value, plain_commands: &[String]) {
        let is_free = |command: &&String| {
            self.outlines
                .values()
                .all(|other| other.undoes.as_ref() != Some(command))
        };
        let upstream = &self.outlines[id].upstream;
        let undoes = plain_commands
            .iter()
            .filter(is_free)
            .find(|command| upstream.contains(command))
            .cloned();
        step["run"] = json!("tidy");
        step["always"] = json!(true);
        step["undoes"] = json!(undoes);
        let outline = self.outlines.get_mut(id).expect("an outline");
        outline.is_cleanup = true;
        outline.undoes = undoes;
    }

    fn add_binding(&mut self, depth: u8, id: &str, step: &mut Value) {
        match self.rng.u8(0..6) {
            0 | 1 if depth < DEEPEST => {
                let (mut body, _) = self.body(depth + 1);
                step["steps"] = body["steps"].take();
                step["audit_steps"] = body["audit_steps"].take();
            }
            2 if depth < DEEPEST => {
                let (body, _) = self.body(depth + 1);
                let name = format!("random/{id}.yaml");
                step["uses"] = json!(name);
                // Such a call would fail again after every `resume`.
                if body.to_string().contains(r#""stop":"failed""#) {
                    step["on_failure"] = json!("continue");
                }
                self.files.insert(name, format!("{body:#}"));
            }
            3 => step["agent_profile"] = json!("scribe-sally"),
            _ => {
                step["run"] = json!("work");
                step["once"] = json!(self.rng.u8(0..8) == 0);
            }
        }
    }

    fn add_flow(&mut self, id: &str, step: &mut Value) {
        let rng = &mut *self.rng;
        let outline = self.outlines.get_mut(id).expect("an outline");
        if rng.u8(0..3) == 0 {
            step["for_each"] = json!(rng.choice([r#"["a"]"#, r#"["a", "b"]"#, r#"["a", "a"]"#]));
        }
        if step["for_each"].is_string() && rng.u8(0..3) == 0 {
            step["max_parallel"] = json!(1);
            outline.runs_one_at_a_time = true;
        }
        let is_once = step["once"] == true;
        if rng.u8(0..3) == 0 && !is_once {
            outline.most_rounds = rng.u32(1..3);
            step["until"] = json!(format!("round == {}", outline.most_rounds));
            step["rounds"] = json!(2);
        }
        if rng.u8(0..4) == 0 {
            step["on_failure"] = json!("continue");
        }
        if rng.u8(0..3) == 0 && !is_once {
            step["attempts"] = json!(2);
            match rng.u8(0..4) {
                0 => step["backoff"] = json!("1m"),
                1 | 2 => step["rework"] = json!(rng.choice(&outline.upstream)),
                _ => {}
            }
        }
    }
}
