use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, Source};
use kittyc_runtime::service::policy_of_own_run;
use kittyc_runtime::{Error, Result};
use serde_json::{Value, json};

use crate::console::Console;
use crate::views::decision::{say_outcome, say_trace};

#[derive(clap::Args)]
pub struct Args {
    /// Such as mode or budget
    decision: String,
    /// A JSON object, keyed by parameter. Left out: standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Show why each rule did or did not fire
    #[arg(long)]
    trace: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let policy = match policy_of_own_run(&project)? {
        Some(of_the_run) => of_the_run,
        None => super::accept(console, project.compiler().policy())?,
    };
    policy.parameters(&args.decision)?;
    let call = policy.call(&args.decision, &read_input(args.input.as_deref())?)?;
    let outcome = call.outcome(&project)?;
    say_outcome(console, &outcome);
    console.add(outcome);
    if args.trace {
        let trace = call.trace(&project)?;
        say_trace(console, &trace);
        console.add(json!({"trace": trace}));
    }
    Ok(())
}

fn read_input(file: Option<&Path>) -> Result<Value> {
    let name = file.unwrap_or(Path::new("<stdin>"));
    let mut text = String::new();
    let read = match file.filter(|file| *file != Path::new("-")) {
        Some(file) => std::fs::File::open(file).and_then(|mut file| file.read_to_string(&mut text)),
        None if std::io::stdin().is_terminal() => Ok(0),
        None => std::io::stdin().read_to_string(&mut text),
    };
    read.map_err(|error| {
        Error::new(
            Code::FileUnreadable,
            format!("cannot read `{}`: {error}", name.display()),
            "give a JSON object in UTF-8",
        )
    })?;
    let source = Source::new(name, text);
    if source.text().trim().is_empty() {
        return Ok(json!({}));
    }
    kittyc_compiler::parse_json(source.text()).map_err(|error| {
        let invalid = Diagnostic::new(
            Code::PolicyInputInvalid,
            format!("the input is not JSON: {error}"),
        )
        .at(source.at(error.line(), error.column()), "");
        invalid
            .help("give one object, such as {\"targets\": [\"tests\"]}")
            .detail("path", "")
            .into()
    })
}
