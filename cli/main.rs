//! The `kittyc` command: arguments in, text out. It holds no rule.

mod commands;
mod console;
mod lsp;
mod progress;
mod render;
mod target;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use kittyc_compiler::{Code, Diagnostic};
use kittyc_runtime::Error;

use crate::commands::Command;
use crate::console::{Console, Format};

/// Check and run the missions that teams give to AI coding agents.
#[derive(Parser)]
#[command(name = "kittyc", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print exactly one JSON document, with no progress and no questions
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", display_order = 901)]
    directory: Option<PathBuf>,
}

fn main() -> ExitCode {
    kittyc_runtime::prepare_signals();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            let text = error.render().to_string();
            let message = text
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            let usage =
                Diagnostic::new(Code::UsageInvalid, message).help("`--help` lists the arguments");
            return Console::new(Format::Json).finish(Err(usage.into()));
        }
        Err(error) => error.exit(),
    };
    let console = Console::new(if cli.json {
        Format::Json
    } else {
        cli.command.format()
    });
    let entered = cli.directory.iter().try_for_each(|directory| {
        let absent = |error| {
            Error::new(
                Code::UsageInvalid,
                format!("cannot enter `{}`: {error}", directory.display()),
                "give `-C` a folder",
            )
        };
        std::env::set_current_dir(directory).map_err(absent)
    });
    console.finish(entered.and_then(|()| cli.command.run(&console)))
}
