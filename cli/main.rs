//! The `kittyc` command: arguments in, text out. It holds no rule.

mod commands;
mod console;
mod help;
mod lsp;
mod named_file;
mod progress;
mod prompt;
mod render;
mod target;
#[cfg(feature = "page")]
mod ui;
mod views;
mod watcher;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use kittyc_compiler::{Code, Diagnostic};
use kittyc_runtime::service::root_outside_worktree;
use kittyc_runtime::{Error, Result};

use crate::commands::Command;
use crate::console::{Console, Format};
use crate::progress::Progress;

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
    // To clap, `--help` is an error too. So an ordinary start never builds the groups and examples.
    let cli = match Cli::try_parse().or_else(|_| parse_with_full_help()) {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error),
    };
    let format = if cli.json {
        Format::Json
    } else {
        cli.command.format()
    };
    let console = Console::new(format);
    let result = run(cli, &console);
    console.finish(result)
}

fn parse_with_full_help() -> Result<Cli, clap::Error> {
    let mut kittyc = help::with_groups_and_examples(Cli::command());
    let matches = kittyc.try_get_matches_from_mut(std::env::args_os())?;
    Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut kittyc))
}

fn run(cli: Cli, console: &Console) -> Result<()> {
    if let Some(directory) = &cli.directory {
        enter(directory)?;
    }
    let takes_a_run_further = matches!(
        cli.command,
        Command::Cancel(_) | Command::Resume(_) | Command::Next(_) | Command::Answer(_)
    );
    if takes_a_run_further && let Some(root) = root_outside_worktree() {
        enter(&root)?;
    }
    cli.command.run(console)
}

fn enter(directory: &Path) -> Result<()> {
    std::env::set_current_dir(directory).map_err(|error| {
        Error::new(
            Code::UsageInvalid,
            format!("cannot enter `{}`: {error}", directory.display()),
            "give `-C` a folder",
        )
    })
}

/// clap words the message, which may quote an argument. A caller that asked for JSON gets JSON.
fn refuse_arguments(error: &clap::Error) -> ExitCode {
    let is_help_or_version = !error.use_stderr();
    if is_help_or_version {
        error.exit();
    }
    let text = error.render().to_string();
    if !std::env::args_os().any(|argument| argument == "--json") {
        Progress::default().print(&render::harmless(&text));
        return ExitCode::from(Code::UsageInvalid.exit_status());
    }
    let first_paragraph = text.split("\n\n").next().unwrap_or_default();
    let usage = Diagnostic::new(
        Code::UsageInvalid,
        first_paragraph.trim_start_matches("error: "),
    )
    .help("`--help` lists the arguments");
    Console::new(Format::Json).finish(Err(usage.into()))
}
