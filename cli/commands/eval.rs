use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, Source, limits};
use kittyc_runtime::service::policy_of_own_run;
use kittyc_runtime::{Error, Result};
use serde_json::{Value, json};

use crate::console::Console;
use crate::named_file;
use crate::views::decision::{say_outcome, say_trace};

#[derive(clap::Args)]
pub struct Args {
    /// The decision's name, such as mode or budget
    decision: String,
    /// A JSON object, keyed by parameter. By default, standard input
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
    // The process is about to end, and freeing a large input takes longer than deciding on it.
    let input = ManuallyDrop::new(read_input(args.input.as_deref())?);
    let call = ManuallyDrop::new(policy.call(&args.decision, &input)?);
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
    let name = file.unwrap_or(Path::new(named_file::STDIN_NAME));
    let bytes = match file.filter(|file| *file != Path::new("-")) {
        Some(file) => named_file::read(file, limits::FILE_BYTES)?,
        None if std::io::stdin().is_terminal() => vec![],
        None => named_file::read_stdin(limits::FILE_BYTES)?,
    };
    let text = String::from_utf8(bytes).map_err(|error| {
        Error::new(
            Code::FileUnreadable,
            format!("cannot read `{}`: {error}", name.display()),
            "give a JSON object in UTF-8",
        )
    })?;
    if limits::has_too_many_values(text.as_bytes()) {
        let message = "the input has more than 1,000,000 values".to_owned();
        let too_many = limits::exceeded(message, "json_values", limits::JSON_VALUES);
        return Err(too_many.help("evaluate it in parts").into());
    }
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
