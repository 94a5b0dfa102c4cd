//! Two decisions of the standard library, and the same two in each peer. Every engine has its policy compiled and
//! its input converted beforehand, and its answer is checked before it is timed.

use std::hint::black_box;
use std::sync::Arc;

use kittyc_compiler::NoTree;
use kittyc_runtime::Project;
use serde_json::{Value, json};

use crate::seconds;

struct Case {
    decision: &'static str,
    input: Value,
    /// The rule that wins, and its value.
    answer: (&'static str, &'static str),
    cel: &'static str,
    rego: &'static str,
    /// It permits where the others give the answer.
    cedar: &'static str,
}

fn cases() -> [Case; 2] {
    [
        Case {
            decision: "budget",
            input: json!({"targets": ["tests/a", "tests/b", "tests/architectural", "tests/c", "tests/d"]}),
            answer: ("architectural_suite", "oversized"),
            cel: "'tests/architectural' in targets ? 'oversized' : 'unknown'",
            rego: r#"answer := "oversized" if { "tests/architectural" in input.targets } else := "unknown""#,
            cedar: r#"context.targets.contains("tests/architectural")"#,
        },
        Case {
            decision: "mode",
            input: json!({"charter": null, "flag": null, "env": null, "parent": "cron"}),
            answer: ("parent_process", "autonomous"),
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

pub fn compare(project: &Project) -> Value {
    let policy = project.compiler().policy().value.unwrap();
    let measure = |case: Case| {
        let call = policy.call(case.decision, &case.input).unwrap();
        assert_eq!(call.rule(&NoTree).unwrap(), Some(case.answer.0));
        let kittyc = seconds(|| black_box(&call).rule(&NoTree).is_ok());
        (
            case.decision,
            json!({"kittyc": kittyc, "cel": cel(&case), "regorus": regorus(&case), "Cedar": cedar(&case)}),
        )
    };
    cases().into_iter().map(measure).collect()
}

fn cel(case: &Case) -> f64 {
    let env = Arc::new(cel::Env::stdlib());
    let program = env.compile(case.cel).unwrap();
    let mut context = cel::Context::with_env(env);
    for (name, value) in case.input.as_object().unwrap().iter() {
        context.add_variable(name, value).unwrap();
    }
    assert_eq!(program.execute(&context).unwrap(), case.answer.1.into());
    seconds(|| black_box(&program).execute(&context).is_ok())
}

fn regorus(case: &Case) -> f64 {
    const ENTRY: &str = "data.bench.answer";
    let mut engine = regorus::Engine::new();
    engine
        .add_policy(
            "bench.rego".to_owned(),
            format!("package bench\n{}", case.rego),
        )
        .unwrap();
    let policy = engine.compile_with_entrypoint(&ENTRY.into()).unwrap();
    let mut machine = regorus::rvm::vm::RegoVM::new();
    machine.load_program(
        regorus::languages::rego::compiler::Compiler::compile_from_policy(&policy, &[ENTRY])
            .unwrap(),
    );
    machine.set_input(regorus::Value::from_json_str(&case.input.to_string()).unwrap());
    assert_eq!(machine.execute().unwrap(), case.answer.1.into());
    seconds(|| machine.execute().is_ok())
}

fn cedar(case: &Case) -> f64 {
    use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};
    let policies: PolicySet = format!(
        "permit(principal, action, resource) when {{ {} }};",
        case.cedar
    )
    .parse()
    .unwrap();
    let given = case
        .input
        .as_object()
        .unwrap()
        .clone()
        .into_iter()
        .filter(|(_, value)| !value.is_null());
    let anyone = || r#"Any::"one""#.parse::<EntityUid>().unwrap();
    let context = Context::from_json_value(given.collect(), None).unwrap();
    let request = Request::new(anyone(), anyone(), anyone(), context, None).unwrap();
    let authorizer = Authorizer::new();
    let entities = Entities::empty();
    let decide = || {
        authorizer
            .is_authorized(&request, &policies, &entities)
            .decision()
    };
    assert_eq!(decide(), Decision::Allow);
    seconds(decide)
}
