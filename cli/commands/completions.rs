use clap::CommandFactory;
use kittyc_runtime::Result;
use serde_json::json;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "kittyc",
        &mut script,
    );
    let script = String::from_utf8_lossy(&script);
    console.say(script.trim_end());
    console.add(json!({"script": script}));
    Ok(())
}
