use kittyc_compiler::{Mission, Step};
use kittyc_runtime::Result;
use serde_json::json;

use crate::console::Console;
use crate::render::{one_line, table};
use crate::target;

#[derive(clap::Args)]
pub struct Args {
    /// A mission file, its folder, or its key
    #[arg(value_name = "PATH or KEY")]
    target: String,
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
    let mission = super::accept(console, project.compiler().compile(&target))?.mission;
    let graph = match args.format {
        Drawing::Text => text(&mission),
        Drawing::Mermaid => mermaid(&mission),
        Drawing::Dot => dot(&mission),
    };
    console.say(&graph);
    console.add(json!({"graph": graph}));
    Ok(())
}

fn in_order(mission: &Mission) -> impl Iterator<Item = (usize, &Step)> {
    mission.order.iter().map(|at| (*at, &mission.steps[*at]))
}

fn text(mission: &Mission) -> String {
    let row = |(number, (_, step)): (usize, (usize, &Step))| {
        let needs: Vec<&str> = step
            .depends_on
            .iter()
            .map(|needed| mission.steps[*needed].id.as_str())
            .collect();
        let after = (!needs.is_empty()).then(|| format!("after {}", needs.join(", ")));
        let back = step
            .rework
            .map(|back| format!("back to {}", mission.steps[back].id));
        vec![
            format!("{number}."),
            step.id.clone(),
            step.title.clone(),
            after.into_iter().chain(back).collect::<Vec<_>>().join("; "),
        ]
    };
    table(&(1..).zip(in_order(mission)).map(row).collect::<Vec<_>>())
}

/// Nodes are numbered, so an id is only ever a label.
fn draw(
    mission: &Mission,
    node: impl Fn(&Step) -> String,
    edge: &str,
    back: impl Fn(usize, usize) -> String,
) -> String {
    let nodes = in_order(mission).map(|(at, step)| format!("  s{at}{}\n", node(step)));
    let edges = in_order(mission).flat_map(|(at, step)| {
        step.depends_on
            .iter()
            .map(move |needed| format!("  s{needed} {edge} s{at}\n"))
    });
    nodes
        .chain(edges)
        .chain(in_order(mission).filter_map(|(at, step)| Some(back(at, step.rework?))))
        .collect()
}

fn mermaid(mission: &Mission) -> String {
    let escaped = |c: char| {
        if c.is_alphanumeric() || " -_.".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    let node = |step: &Step| {
        let label: String = one_line(&step.id).chars().map(escaped).collect();
        if step.is_audit {
            format!("{{\"{label}\"}}")
        } else {
            format!("[\"{label}\"]")
        }
    };
    format!(
        "flowchart TD\n{}",
        draw(mission, node, "-->", |from, to| format!(
            "  s{from} -. rework .-> s{to}\n"
        ))
        .trim_end()
    )
}

fn dot(mission: &Mission) -> String {
    let node = |step: &Step| {
        let label = one_line(&step.id)
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;");
        format!(
            " [label=\"{label}\", shape={}]",
            if step.is_audit { "diamond" } else { "box" }
        )
    };
    format!(
        "digraph {{\n{}}}",
        draw(mission, node, "->", |from, to| format!(
            "  s{from} -> s{to} [label=\"rework\", style=dashed]\n"
        ))
    )
}
