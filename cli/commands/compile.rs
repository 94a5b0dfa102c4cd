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
    let options = &program.options;
    mission["steps"] = (0..options.steps.len())
        .map(|at| program.step_json(at))
        .collect();
    for (at, input) in program.mission.inputs.iter().enumerate() {
        if let Some(ty) = options.input_types.get(&input.name) {
            mission["inputs"][at]["type"] = json!(ty);
        }
    }
    if !options.invariants.is_empty() {
        mission["invariants"] = program.invariants_json();
    }
    if !options.limits.is_empty() {
        mission["limits"] = json!(options.limits);
    }
    if let Some((output, ty)) = &options.output {
        mission["output"] = json!(output);
        mission["returns"] = json!(ty);
    }
    if console.is_human() {
        console.write_json(&format!("{mission:#}"));
    }
    console.add(json!({"mission": mission}));
    Ok(())
}
