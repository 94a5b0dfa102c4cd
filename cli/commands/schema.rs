use kittyc_compiler::mission_schema;
use kittyc_runtime::Result;
use serde_json::json;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, console: &Console) -> Result<()> {
    console.say(format!("{:#}", mission_schema()));
    console.add(json!({"schema": mission_schema()}));
    Ok(())
}
