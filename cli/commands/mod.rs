//! The commands, a file for each.

mod answer;
mod cancel;
mod check;
mod compile;
mod completions;
mod diff;
mod eval;
mod explain;
mod fmt;
mod gate;
mod glossary;
mod graph;
mod hook;
mod init;
mod logs;
mod lsp;
mod move_package;
mod next;
mod prune;
mod replay;
mod resume;
mod retrospect;
mod run;
mod run_flags;
mod schema;
mod status;
mod test;
#[cfg(feature = "page")]
mod ui;
mod why;

use std::path::Path;

use kittyc_compiler::{Checked, Code};
use kittyc_runtime::service::{all_missions, latest_run, select_run};
use kittyc_runtime::{Error, MissionFolder, Project, Result};

use crate::console::{Console, Format};

macro_rules! commands {
    ($($(#[$about:meta])* $name:ident($module:ident),)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command { $($(#[$about])* $name($module::Args)),* }

        impl Command {
            #[allow(unused_doc_comments, reason = "an arm needs its command's `cfg`, and gets its help with that")]
            pub fn run(self, console: &Console) -> Result<()> {
                match self { $($(#[$about])* Command::$name(args) => $module::run(args, console)),* }
            }
        }
    };
}

commands! {
    /// Write a first mission and policy, or copy a built-in mission
    Init(init),
    /// Find the mistakes in missions, policies and settings, and prove their invariants
    Check(check),
    /// Run a mission until it ends or needs a person
    Run(run),
    /// Continue a run after a pause, a failure or a crash
    Resume(resume),
    /// Report a step and get the next one, for an agent that drives the run itself
    Next(next),
    /// Answer a question, or approve or reject an audit
    Answer(answer),
    /// Show one mission's steps and lanes, or a row for each mission
    Status(status),
    /// Show what a step has printed, or its agent's transcript
    Logs(logs),
    /// Show what a step has changed
    Diff(diff),
    /// Follow and steer the runs in a browser, or export one as an HTML file
    #[cfg(feature = "page")]
    Ui(ui),
    /// End a run for good, whether it is live or paused
    Cancel(cancel),
    /// Remove the scratch files and merged worktrees of runs that have ended
    Prune(prune),
    /// Move a work package to another lane, if the rules and the review gate allow it
    Move(move_package),
    /// Run the review gate, which looks for newly failing tests
    Gate(gate),
    /// Allow or refuse an agent's tool call, which is read from standard input
    Hook(hook),
    /// Check, list and settle the meanings of terms
    Glossary(glossary),
    /// See what went wrong in runs, and turn it into advice for later ones
    Retrospect(retrospect),
    /// Ask one decision of the policy, with JSON as its input
    Eval(eval),
    /// Run the tests of missions and policies, with no agent
    Test(test),
    /// Format policies
    Fmt(fmt),
    /// Explain the state of a step or a work package, or a decision
    Why(why),
    /// List the past decisions that today's policy would make differently
    Replay(replay),
    /// Print a mission's checked form as JSON
    Compile(compile),
    /// Print a mission's steps as text, Mermaid or DOT
    Graph(graph),
    /// Explain the code of an error or a warning, and how to fix it
    Explain(explain),
    /// Print the JSON Schema of mission.yaml
    Schema(schema),
    /// Print a shell's completion script
    Completions(completions),
    /// Start the language server, on standard input and output
    Lsp(lsp),
}

impl Command {
    pub fn format(&self) -> Format {
        match self {
            Command::Check(args) => args.format,
            _ => Format::Human,
        }
    }
}

#[derive(clap::Args)]
pub struct Selector {
    /// The mission's folder under kitty-specs/, or its number or id. By default, the only unfinished run
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
}

impl Selector {
    fn open(&self, console: &Console) -> Result<(Project, MissionFolder)> {
        let project = here(console)?;
        let folder = select_run(&project, self.mission.as_deref())?;
        Ok((project, folder))
    }

    /// For a command that only looks. With no run unfinished, it takes the one that started last.
    fn open_or_latest(&self, console: &Console) -> Result<(Project, MissionFolder)> {
        let project = here(console)?;
        let folder = match select_run(&project, self.mission.as_deref()) {
            Err(error)
                if self.mission.is_none()
                    && error
                        .0
                        .iter()
                        .all(|each| each.code == Code::MissionNotFound) =>
            {
                latest_run(&project)?
            }
            selected => selected?,
        };
        Ok((project, folder))
    }
}

fn here(console: &Console) -> Result<Project> {
    console.project(Path::new("."))
}

/// The mission that is named, or else all of them.
fn one_or_all(project: &Project, selector: Option<&str>) -> Result<Vec<MissionFolder>> {
    match selector {
        Some(_) => Ok(vec![MissionFolder::select(project, selector)?]),
        None => Ok(all_missions(project)),
    }
}

/// Shows the warnings and returns the value, or fails with the errors.
fn accept<T>(console: &Console, checked: Checked<T>) -> Result<T> {
    let Some(value) = checked.value else {
        return Err(Error(checked.diagnostics));
    };
    console.report(checked.diagnostics);
    Ok(value)
}
