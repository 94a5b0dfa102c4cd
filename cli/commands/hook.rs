use std::path::Path;

use kittyc_compiler::{Code, Diagnostic};
use kittyc_runtime::Result;
use kittyc_runtime::service::{HookAnswer, install_gemini_hook, judge_call};
use serde_json::json;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Add the hook to this agent's settings in the current folder. The other agents get it for each run
    #[arg(long, value_name = "AGENT", value_parser = ["gemini"])]
    install: Option<String>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    if args.install.is_some() {
        return install(console);
    }
    // To let a call through, it says nothing. An explicit "allow" would make claude skip its own checks.
    match judge_call(std::io::stdin().lock()) {
        HookAnswer::Allow => Ok(()),
        HookAnswer::Refuse(reason) => Err(Diagnostic::new(Code::ToolCallRefused, reason).into()),
    }
}

fn install(console: &Console) -> Result<()> {
    let written = install_gemini_hook(Path::new("."))?;
    console.add(json!({"file": written}));
    match written {
        Some(file) => console.say(format!(
            "Added the hook to {}. Commit it.",
            console.path(file.strip_prefix(".").unwrap_or(&file))
        )),
        None => console.say("gemini has the hook already."),
    }
    Ok(())
}
