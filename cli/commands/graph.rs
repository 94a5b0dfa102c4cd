use kittyc_runtime::Result;
use serde_json::json;

use crate::console::Console;
use crate::target;
use crate::views::graph;

#[derive(clap::Args)]
pub struct Args {
    /// A mission file, its folder, or its key
    #[arg(value_name = "PATH or KEY")]
    target: String,
    /// How to draw it
    #[arg(long, value_enum, default_value = "text")]
    format: Drawing,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Drawing {
    Text,
    Mermaid,
    Dot,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, target) = target::resolve(console, &args.target)?;
    let program = super::accept(console, project.compiler().compile(&target))?;
    let graph = match args.format {
        Drawing::Text => graph::text(&program),
        Drawing::Mermaid => graph::mermaid(&program),
        Drawing::Dot => graph::dot(&program),
    };
    console.say(&graph);
    console.add(json!({"graph": graph}));
    Ok(())
}
