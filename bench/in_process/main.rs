//! What must be timed inside one process. Each command prints one JSON object of seconds.

mod decisions;

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use kittyc_compiler::NoTree;
use kittyc_runtime::glossary::{Hints, Lexicon, assess};
use kittyc_runtime::{Context, MissionFolder, Project, Silent};
use serde_json::{Value, json};

/// The median of seven batches, each of about 50 ms.
fn seconds<T>(mut work: impl FnMut() -> T) -> f64 {
    let mut batch = |calls: u32| {
        let start = Instant::now();
        for _ in 0..calls {
            drop(black_box(work()));
        }
        start.elapsed().as_secs_f64() / f64::from(calls)
    };
    let calls = (0..)
        .map(|power| 1 << power)
        .find(|calls| batch(*calls) * f64::from(*calls) > 0.05)
        .unwrap();
    let mut times = [(); 7].map(|()| batch(calls));
    times.sort_by(f64::total_cmp);
    times[3]
}

/// Reads each log and checks that its lines are JSON, in the fastest way that `serde_json` has.
fn validate_logs(project: &Project) -> Value {
    let validate = || {
        for folder in MissionFolder::all(project) {
            let log = std::fs::read_to_string(folder.log()).unwrap_or_default();
            for line in log.lines().filter(|line| !line.is_empty()) {
                serde_json::from_str::<serde::de::IgnoredAny>(line).unwrap();
            }
        }
    };
    json!({"validate": seconds(validate)})
}

fn glossary(project: &Project) -> Value {
    let context = Context::open(project, &Silent).unwrap();
    let text = std::fs::read_to_string("text.md").unwrap();
    let lexicon = Lexicon::new(project.compiler().glossary().value.unwrap());
    let check = |text, wants_candidates| {
        assess(
            &context,
            &lexicon,
            text,
            &Hints {
                wants_candidates,
                ..Hints::default()
            },
        )
        .unwrap()
    };
    json!({"scan": seconds(|| check(&text, false)), "step": seconds(|| check(&text[..4000], true))})
}

fn conflicts(project: &Project) -> Value {
    let policy = project.compiler().policy().value.unwrap();
    let input: Value = serde_json::from_slice(&std::fs::read("proposals.json").unwrap()).unwrap();
    json!({"check": seconds(|| policy.call("proposal_conflicts", &input).unwrap().outcome(&NoTree).unwrap())})
}

fn main() {
    let project = Project::find(Path::new(".")).unwrap();
    let measured = match std::env::args().nth(1).as_deref() {
        Some("decisions") => decisions::compare(&project),
        Some("validate-logs") => validate_logs(&project),
        Some("glossary") => glossary(&project),
        Some("conflicts") => conflicts(&project),
        _ => panic!("`bench/run` calls this"),
    };
    println!("{measured}");
}
