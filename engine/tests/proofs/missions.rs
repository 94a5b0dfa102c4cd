//! Draws small missions, each with one invariant.

use fastrand::Rng;
use serde_json::{Value, json};

/// Every condition here tells only these answers apart, so they stand for all.
pub const ANSWERS: [&str; 3] = [r#"{"n":0}"#, r#"{"n":7}"#, r#"{"n":8}"#];
pub const LISTS: [&str; 10] = [
    "[]",
    "[0]",
    "[7]",
    "[0,0]",
    "[0,7]",
    "[7,0]",
    "[7,7]",
    "[0,7,0]",
    "[7,0,7]",
    "[0,0,0,0]",
];
const POLICY: &str = "type Score { n: Int }";

/// The mission that a `uses` step calls.
pub const CALLED: &str = r#"
key: called
inputs: [{name: n, type: integer, required: true}]
steps:
  - {id: quit, title: T, when: inputs.n == 7, stop: completed}
  - {id: work, title: T, depends_on: quit, run: x}
output: inputs.n != 7
"#;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Score,
    Lister,
    Audit,
    Stop,
    Group,
    Call,
    Packages,
}

#[derive(Clone)]
struct Drawn {
    id: String,
    kind: Kind,
    is_list: bool,
    is_loop: bool,
    is_in_list: bool,
    /// The steps that it can read.
    upstream: Vec<String>,
}

struct Drawer<'r> {
    rng: &'r mut Rng,
    steps: Vec<Drawn>,
    /// How many more steps there may be.
    room: usize,
}

/// The mission as JSON, which is YAML too. It may well have a mistake, and must then be drawn again.
pub fn draw(rng: &mut Rng) -> Value {
    let room = rng.usize(2..=5);
    let mut drawer = Drawer {
        rng,
        steps: vec![],
        room,
    };
    let (mut steps, audits) = drawer.body(&[], false, 0);
    let ids = Vec::from_iter(steps.iter().map(|step| step["id"].clone()));
    steps.push(json!({"id": "retrospective", "title": "T", "depends_on": ids}));
    json!({
        "key": "drawn",
        "max_parallel": drawer.rng.usize(1..=3),
        "inputs": [{"name": "flag", "type": "boolean", "default": false}],
        "policy": POLICY,
        "steps": steps,
        "audit_steps": audits,
        "invariants": [drawer.invariant()],
    })
}

impl Drawer<'_> {
    fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    fn any<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn step(&self, id: &str) -> &Drawn {
        self.steps.iter().find(|step| step.id == id).unwrap()
    }

    /// The steps and the audits of the mission or of a group.
    fn body(
        &mut self,
        outer: &[String],
        is_in_list: bool,
        depth: usize,
    ) -> (Vec<Value>, Vec<Value>) {
        let (mut steps, mut audits, mut siblings) = (vec![], vec![], Vec::<String>::new());
        while steps.is_empty() || (self.room > 0 && (depth == 0 || self.rng.bool())) {
            self.room = self.room.saturating_sub(1);
            let needs =
                Vec::from_iter(siblings.iter().filter(|_| self.rng.usize(..5) < 3).cloned());
            let (id, entry) = self.entry(&needs, &siblings, outer, is_in_list, depth);
            if self.step(&id).kind == Kind::Audit {
                audits.push(entry);
            } else {
                steps.push(entry);
            }
            siblings.push(id);
        }
        (steps, audits)
    }

    fn entry(
        &mut self,
        needs: &[String],
        siblings: &[String],
        outer: &[String],
        is_in_list: bool,
        depth: usize,
    ) -> (String, Value) {
        use Kind::*;
        let id = format!("s{}", self.steps.len());
        let mut upstream = [outer, needs].concat();
        upstream.extend(
            needs
                .iter()
                .flat_map(|needed| self.step(needed).upstream.clone()),
        );
        let mut kind = self.any(&[
            Plain, Plain, Plain, Score, Score, Score, Lister, Audit, Audit, Audit, Stop, Group,
            Group, Call, Packages,
        ]);
        if (kind == Group && (depth == 2 || self.room == 0)) || (kind == Packages && depth > 0) {
            kind = Plain;
        }
        let can_repeat = matches!(kind, Plain | Score | Group | Audit);
        let drawn = Drawn {
            id: id.clone(),
            kind,
            is_list: can_repeat && !is_in_list && self.one_in(5),
            is_loop: matches!(kind, Score | Group) && self.one_in(5),
            is_in_list,
            upstream,
        };
        self.steps.push(drawn.clone());
        let mut entry = json!({"id": id, "title": "T", "depends_on": needs});
        self.add_work(&mut entry, &drawn, depth);
        if self.one_in(3) || (kind == Stop && !self.one_in(6)) {
            entry["when"] = json!(self.condition(&drawn.upstream, drawn.is_list, 1));
        }
        if kind != Stop {
            let earlier = Vec::from_iter(
                siblings
                    .iter()
                    .filter(|other| drawn.upstream.contains(other))
                    .cloned(),
            );
            self.add_failure_handling(&mut entry, kind, &earlier);
        }
        (id, entry)
    }

    fn add_work(&mut self, entry: &mut Value, step: &Drawn, depth: usize) {
        match step.kind {
            Kind::Audit => {
                entry["audit"] = json!({"trigger_mode": "manual", "enforcement": "blocking"})
            }
            Kind::Stop => entry["stop"] = json!(self.any(&["completed", "failed"])),
            Kind::Call => {
                entry["uses"] = json!("called.yaml");
                let scores = self.readable(&step.upstream, Kind::Score);
                let given = scores
                    .first()
                    .map(|score| format!("${{{{ steps.{score}.output?.n ?? 0 }}}}"));
                entry["with"] = json!({"n": given.map_or(json!(self.any(&[0, 7])), Value::from)});
            }
            Kind::Group => {
                let (steps, audits) =
                    self.body(&step.upstream, step.is_in_list || step.is_list, depth + 1);
                let inner = Vec::from_iter(
                    steps
                        .iter()
                        .map(|inner| inner["id"].as_str().unwrap().to_owned()),
                );
                let scores = self.readable(&inner, Kind::Score);
                entry["output"] = json!(scores.first().map_or("0".to_owned(), |score| format!(
                    "steps.{score}.output?.n ?? 0"
                )));
                entry["steps"] = json!(steps);
                entry["audit_steps"] = json!(audits);
                if self.one_in(6) {
                    entry["verify"] = json!("x");
                }
            }
            _ if self.one_in(3) => entry["agent_profile"] = json!("implementer-ivan"),
            _ => entry["run"] = json!("x"),
        }
        match step.kind {
            Kind::Score => entry["returns"] = json!("Score"),
            Kind::Lister => entry["returns"] = json!("[Int]"),
            Kind::Packages => {
                entry["for_each"] = json!("work_packages");
                entry["lanes"] =
                    json!({"start": ["planned", "claimed", "in_progress"], "done": "for_review"});
            }
            _ => {}
        }
        let number = if step.kind == Kind::Group {
            "output"
        } else {
            "output.n"
        };
        if step.is_loop {
            entry["until"] = json!(format!(
                "{number} {}",
                self.any(&["== 7", "> 0", "!= 0 or round == 2"])
            ));
            entry["rounds"] = json!(self.rng.usize(2..=3));
        } else if matches!(step.kind, Kind::Score | Kind::Group) && self.one_in(5) {
            entry["ensures"] = json!(format!(
                "{number} {}",
                self.any(&["!= 7", "> 0", "> 0 or inputs.flag"])
            ));
        }
        if step.is_list {
            let listers = self.readable(&step.upstream, Kind::Lister);
            let list = listers
                .first()
                .map(|lister| format!("steps.{lister}.output ?? []"));
            let condition = self.condition(&step.upstream, false, 0);
            let one_of_two = format!("if {condition} then [0, 0] else [7, 0]");
            let literal = self.any(&["[0, 7]", "[7, 0, 7]", &one_of_two]).to_owned();
            entry["for_each"] = json!(list.unwrap_or(literal));
            entry["max_items"] = json!(3);
        }
        if !matches!(step.kind, Kind::Audit | Kind::Stop) && self.one_in(12) {
            entry["workspace"] = json!("isolated");
        }
    }

    fn add_failure_handling(&mut self, entry: &mut Value, kind: Kind, earlier: &[String]) {
        if self.one_in(4) {
            entry["on_failure"] = json!("continue");
        }
        if !earlier.is_empty() && self.one_in(5) {
            entry["rework"] = json!(self.any(earlier));
        } else if kind != Kind::Audit && self.one_in(5) {
            entry["attempts"] = json!(2);
        }
        if kind != Kind::Audit
            && (entry["rework"].is_string() || entry["attempts"].is_number())
            && self.one_in(4)
        {
            entry["backoff"] = json!("1s");
        }
        if !earlier.is_empty() && entry["rework"].is_null() && self.one_in(4) {
            entry["always"] = json!(true);
            if self.rng.bool() {
                entry["undoes"] = json!(self.any(earlier));
            }
        }
        if matches!(kind, Kind::Plain | Kind::Score) && self.one_in(6) {
            entry["once"] = json!(true);
        }
    }

    /// Those of these steps that are of a kind, and have one output.
    fn readable(&self, ids: &[String], kind: Kind) -> Vec<String> {
        let is_readable = |id: &&String| self.step(id).kind == kind && !self.step(id).is_list;
        ids.iter().filter(is_readable).cloned().collect()
    }

    fn condition(&mut self, readable: &[String], has_item: bool, depth: usize) -> String {
        if depth > 0 && self.rng.bool() {
            let [a, b] = [(); 2].map(|()| self.condition(readable, has_item, depth - 1));
            return format!("({a}) {} ({b})", self.any(&["and", "or", "or"]));
        }
        let atom = if has_item && self.one_in(3) {
            "item == 7".to_owned()
        } else if readable.is_empty() || self.one_in(8) {
            "inputs.flag".to_owned()
        } else {
            let id = self.any(readable);
            self.atom(&id)
        };
        if self.one_in(3) {
            format!("not ({atom})")
        } else {
            atom
        }
    }

    fn atom(&mut self, id: &str) -> String {
        let step = self.step(id).clone();
        let state = self.any(&[
            "== done",
            "== done",
            "!= failed",
            "!= pending",
            "== skipped",
            "!= running",
        ]);
        let mut fields = vec![format!("state {state}")];
        let mut add = |field: &str| fields.push(field.to_owned());
        match (step.kind, step.is_list) {
            (Kind::Audit, true) if self.one_in(3) => {
                return format!("(steps.{id}.output ?? []).all(note => note == none)");
            }
            (Kind::Audit, _) => (0..2).for_each(|_| add("approved")),
            (Kind::Score, false) => ["output?.n == 7", "output?.n != 0"]
                .into_iter()
                .for_each(add),
            (Kind::Group, false) => ["output == 7", "output != 0"].into_iter().for_each(add),
            (Kind::Call, _) => add("output == true"),
            (Kind::Lister, _) => return format!("(steps.{id}.output ?? []).any(n => n == 7)"),
            (Kind::Score, true) if self.rng.bool() => {
                return format!("(steps.{id}.output ?? []).all(score => score?.n != 7)");
            }
            _ => {}
        }
        if self.one_in(10) {
            let count = if step.is_loop && !step.is_list {
                "rounds"
            } else {
                "attempts"
            };
            return format!("steps.{id}.{count} <= 1");
        }
        format!("steps.{id}.{}", self.any(&fields))
    }

    fn invariant(&mut self) -> Value {
        let all = Vec::from_iter(self.steps.iter().map(|step| step.id.clone()));
        if self.one_in(3) {
            return json!({"name": "drawn", "at": "end", "holds": self.condition(&all, false, 2)});
        }
        let later = self.rng.usize(..all.len()).max(self.rng.usize(..all.len()));
        let anchor = self.steps[later].clone();
        // One about the steps before it is likelier to hold.
        let readable = if self.rng.bool() {
            &anchor.upstream
        } else {
            &all
        };
        let holds = self.condition(readable, anchor.is_list || anchor.is_in_list, 2);
        json!({"name": "drawn", "before": anchor.id, "holds": holds})
    }
}
