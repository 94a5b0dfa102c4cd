//! Two decisions of the standard library, and the same two in each peer.
//!
//! Every engine has its policy compiled beforehand, and keeps what it can between calls. Each is timed from the same
//! Rust value to its answer, as in a run, where every decision has a new input. The answer is checked first.

use std::hint::black_box;
use std::sync::Arc;

use kittyc_compiler::{NoTree, Policy};
use kittyc_engine::policy::{Facts, Recorder};
use kittyc_runtime::Project;
use serde_json::{Value, json};

use crate::seconds;

struct Case {
    input: Value,
    answer: &'static str,
    cel: &'static str,
    rego: &'static str,
    /// It permits where the others give the answer.
    cedar: &'static str,
}

fn cases() -> [Case; 2] {
    [
        Case {
            input: json!({"targets": ["tests/a", "tests/b", "tests/architectural", "tests/c", "tests/d"]}),
            answer: "oversized",
            cel: "'tests/architectural' in targets ? 'oversized' : 'unknown'",
            rego: r#"answer := "oversized" if { "tests/architectural" in input.targets } else := "unknown""#,
            cedar: r#"context.targets.contains("tests/architectural")"#,
        },
        Case {
            input: json!({"charter": null, "flag": null, "env": null, "parent": "cron"}),
            answer: "autonomous",
            cel: "charter != null ? charter : flag != null ? flag : env != null ? env \
                  : parent in ['github-actions', 'gitlab-runner', 'Runner.Listener', 'cron'] ? 'autonomous' : 'human_in_command'",
            rego: r#"unattended := {"github-actions", "gitlab-runner", "Runner.Listener", "cron"}
                answer := input.charter if { input.charter != null } else := input.flag if { input.flag != null }
                else := input.env if { input.env != null } else := "autonomous" if { input.parent in unattended }
                else := "human_in_command""#,
            cedar: r#"if context has charter then context.charter == "autonomous"
                else if context has flag then context.flag == "autonomous"
                else if context has env then context.env == "autonomous"
                else ["github-actions", "gitlab-runner", "Runner.Listener", "cron"].contains(context.parent)"#,
        },
    ]
}

#[derive(serde::Serialize)]
struct Budget(Value);

#[derive(serde::Serialize)]
struct Mode(Value);

kittyc_engine::decisions! {
    "budget": Budget => String,
    "mode": Mode => String,
}

pub fn compare(project: &Project) -> Value {
    let policy = project.compiler().policy().value.unwrap();
    let [budget, mode] = cases();
    json!({
        "budget": every_engine(&policy, &budget, &Budget(budget.input.clone())),
        "mode": every_engine(&policy, &mode, &Mode(mode.input.clone())),
    })
}

fn every_engine(policy: &Policy, case: &Case, facts: &impl Facts<Answer = String>) -> Value {
    // This is the call that a run makes. It also builds the record for the log.
    let ask = || {
        Recorder::default()
            .ask(policy, &NoTree, black_box(facts))
            .unwrap()
    };
    assert_eq!(ask().value, case.answer);
    json!({"kittyc": seconds(ask), "cel": cel(case), "regorus": regorus(case), "Cedar": cedar(case)})
}

fn cel(case: &Case) -> f64 {
    let env = Arc::new(cel::Env::stdlib());
    let program = env.compile(case.cel).unwrap();
    let mut context = cel::Context::with_env(env);
    let mut decide = || {
        for (name, value) in black_box(&case.input).as_object().unwrap() {
            context.add_variable(name, value).unwrap();
        }
        program.execute(&context).unwrap()
    };
    assert_eq!(decide(), case.answer.into());
    seconds(decide)
}

fn regorus(case: &Case) -> f64 {
    use regorus::languages::rego::compiler::Compiler;
    use serde::Deserialize;

    const ENTRY: &str = "data.bench.answer";
    let mut engine = regorus::Engine::new();
    let source = format!("package bench\n{}", case.rego);
    engine.add_policy("bench.rego".to_owned(), source).unwrap();
    let policy = engine.compile_with_entrypoint(&ENTRY.into()).unwrap();
    let mut machine = regorus::rvm::vm::RegoVM::new();
    machine.load_program(Compiler::compile_from_policy(&policy, &[ENTRY]).unwrap());
    let mut decide = || {
        machine.set_input(regorus::Value::deserialize(black_box(&case.input)).unwrap());
        machine.execute().unwrap()
    };
    assert_eq!(decide(), case.answer.into());
    seconds(decide)
}

fn cedar(case: &Case) -> f64 {
    use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};

    let source = format!(
        "permit(principal, action, resource) when {{ {} }};",
        case.cedar
    );
    let policies: PolicySet = source.parse().unwrap();
    let anyone: EntityUid = r#"Any::"one""#.parse().unwrap();
    let authorizer = Authorizer::new();
    let entities = Entities::empty();
    let decide = || {
        let fields = black_box(&case.input).as_object().unwrap().iter();
        let pairs = fields.filter_map(|(name, value)| Some((name.clone(), cedar_value(value)?)));
        let context = Context::from_pairs(pairs).unwrap();
        let request = Request::new(
            anyone.clone(),
            anyone.clone(),
            anyone.clone(),
            context,
            None,
        )
        .unwrap();
        authorizer
            .is_authorized(&request, &policies, &entities)
            .decision()
    };
    assert_eq!(decide(), Decision::Allow);
    seconds(decide)
}

/// Cedar takes its own values faster than JSON. It has no null.
fn cedar_value(value: &Value) -> Option<cedar_policy::RestrictedExpression> {
    use cedar_policy::RestrictedExpression;

    match value {
        Value::Array(items) => Some(RestrictedExpression::new_set(
            items.iter().filter_map(cedar_value),
        )),
        _ => Some(RestrictedExpression::new_string(value.as_str()?.to_owned())),
    }
}
