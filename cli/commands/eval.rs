use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, Origin, Outcome, Source};
use kittyc_runtime::{Error, Result};
use serde_json::{Value, json};

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Such as mode or budget
    decision: String,
    /// A JSON object, keyed by parameter. Left out: standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let policy = super::accept(console, project.compiler().policy())?;
    policy.parameters(&args.decision)?;
    let call = policy.call(&args.decision, &read_input(args.input.as_deref())?)?;
    let outcome = call.outcome(&project)?;
    say_outcome(console, &outcome);
    console.add(outcome);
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
    serde_json::from_str(source.text()).map_err(|error| {
        let invalid = Diagnostic::new(Code::PolicyInputInvalid, format!("the input is not JSON: {error}"))
            .at(source.at(error.line(), error.column()), "");
        invalid.help("give one object, such as {\"targets\": [\"tests\"]}").detail("path", "").into()
    })
}

pub fn say_outcome(console: &Console, outcome: &Outcome) {
    let cite = |rule: &str, because: &Option<String>, source: &Origin| {
        format!(
            "`{rule}` ({}:{}){}",
            source.file,
            source.line,
            because.as_ref().map(|because| format!(": {because}")).unwrap_or_default()
        )
    };
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match outcome {
        Outcome::Chosen(choice) => console.say(format!(
            "{}\n  by the rule {}",
            shown(&choice.value),
            cite(&choice.rule, &choice.because, &choice.source)
        )),
        Outcome::Checked { violations } if violations.is_empty() => console.say("No rule is broken."),
        Outcome::Checked { violations } => {
            for violation in violations {
                console
                    .say(format!("broken: {}", cite(&violation.rule, &violation.because, &violation.source)));
                let subjects = violation
                    .pair
                    .iter()
                    .flatten()
                    .chain([&violation.subject])
                    .filter(|subject| !subject.is_null());
                subjects.for_each(|subject| console.say(format!("  {}", shown(subject))));
            }
        }
    }
}
