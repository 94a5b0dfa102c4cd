use kittyc_runtime::Result;
use serde_json::json;

use crate::console::Console;
use crate::target;

#[derive(clap::Args)]
pub struct Args {
    /// A mission file, its folder, or its key
    #[arg(value_name = "PATH or KEY")]
    target: String,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, target) = target::resolve(console, &args.target)?;
    let program = super::accept(console, project.compiler().compile(&target))?;
    let mut mission = json!(*program.mission);
    for (at, options) in program.options.steps.iter().enumerate() {
        mission["steps"][at]["options"] = json!(options);
    }
    if console.is_human() {
        console.write(&format!("{mission:#}\n"));
    }
    console.add(json!({"mission": mission}));
    Ok(())
}
