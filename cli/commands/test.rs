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
    if let Some(filter) = args.filter.filter(|_| results.is_empty()) {
        return Err(Error::new(
            Code::UsageInvalid,
            format!("no test has `{filter}` in its name"),
            "leave it out to run them all",
        ));
    }
    let row = |test: &TestResult| json!({"name": test.name, "passed": test.failures.is_empty(), "file": test.span.path(), "line": test.span.line()});
    let failed = results
        .iter()
        .filter(|test| !test.failures.is_empty())
        .count();
    console.add(json!({"passed": results.len() - failed, "failed": failed, "tests": results.iter().map(row).collect::<Vec<_>>()}));
    results.iter().for_each(|test| {
        console.say(format!(
            "{} {}",
            if test.failures.is_empty() {
                "ok    "
            } else {
                "FAILED"
            },
            test.name
        ))
    });
    console.report(results.iter().flat_map(|test| test.failures.clone()));
    console.say(format!(
        "{} passed, {failed} failed",
        results.len() - failed
    ));
    Ok(())
}
