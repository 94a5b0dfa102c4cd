use kittyc_compiler::{Code, TestResult};
use kittyc_runtime::{Error, Result};
use serde_json::json;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose name holds this
    filter: Option<String>,
    /// Run the standard library's tests too, with this project's changes to it
    #[arg(long)]
    stdlib: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let compiler = project.compiler();
    let policy = super::accept(console, compiler.policy())?;
    // A project's `extend` may rightly change what the built-in tests expect.
    let with_stdlib = args.stdlib || compiler.policy_files(None).is_empty();
    let is_chosen = |test: &TestResult| {
        (with_stdlib || !test.span.source.is_builtin())
            && test.name.contains(args.filter.as_deref().unwrap_or(""))
    };
    let results: Vec<TestResult> = policy
        .run_tests(&project)
        .into_iter()
        .filter(is_chosen)
        .collect();
    if results.is_empty()
        && let Some(filter) = args.filter
    {
        return Err(Error::new(
            Code::UsageInvalid,
            format!("no test has `{filter}` in its name"),
            "leave it out to run them all",
        ));
    }
    let mut rows = Vec::new();
    for test in &results {
        let has_passed = test.failures.is_empty();
        let verdict = if has_passed { "ok" } else { "FAILED" };
        console.say(format!("{verdict:6} {}", test.name));
        rows.push(json!({
            "name": test.name,
            "passed": has_passed,
            "file": test.span.path(),
            "line": test.span.line(),
        }));
    }
    let passed = results
        .iter()
        .filter(|test| test.failures.is_empty())
        .count();
    let failed = results.len() - passed;
    console.add(json!({"passed": passed, "failed": failed, "tests": rows}));
    console.report(results.into_iter().flat_map(|test| test.failures));
    console.say(format!("{passed} passed, {failed} failed"));
    Ok(())
}
