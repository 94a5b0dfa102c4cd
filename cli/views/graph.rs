//! A mission's steps as a table, or as a graph for Mermaid or Graphviz. Nodes are numbered, so an id is only ever a label.

use kittyc_compiler::{Binding, Program};

use super::plan::{flow_notes, outline};
use crate::render::{one_line, table};

pub fn text(program: &Program) -> String {
    let steps = &program.mission.steps;
    let mut rows = Vec::new();
    for (at, [number, id]) in outline(program) {
        let step = &steps[at];
        let mut notes = Vec::new();
        if !step.depends_on.is_empty() {
            let needs: Vec<&str> = step
                .depends_on
                .iter()
                .map(|needed| steps[*needed].id.as_str())
                .collect();
            notes.push(format!("after {}", needs.join(", ")));
        }
        notes.extend(
            step.rework
                .map(|back| format!("back to {}", steps[back].id)),
        );
        notes.extend(all_notes(program, at));
        rows.push(vec![number, id, step.title.clone(), notes.join("; ")]);
    }
    table(&rows)
}

fn all_notes(program: &Program, at: usize) -> Vec<String> {
    let binding = match &program.options.steps[at].flow.binding {
        Some(Binding::Uses { key, .. }) => Some(format!("uses {key}")),
        Some(Binding::Stop { is_failure: true }) => Some("stops as failed".to_owned()),
        Some(Binding::Stop { is_failure: false }) => Some("stops as completed".to_owned()),
        Some(Binding::Group { .. }) | None => None,
    };
    binding.into_iter().chain(flow_notes(program, at)).collect()
}

fn label(program: &Program, at: usize) -> String {
    let id = &program.mission.steps[at].id;
    match all_notes(program, at).join("; ").as_str() {
        "" => one_line(id),
        notes => one_line(&format!("{id} ({notes})")),
    }
}

/// How one format spells the parts of a graph.
struct Notation {
    node: fn(usize, &str, bool) -> String,
    /// The line that opens a group's box, and the one that closes it.
    group: fn(usize, &str) -> [String; 2],
    edge: fn(usize, usize) -> String,
    rework: fn(usize, usize) -> String,
}

fn draw(program: &Program, notation: &Notation) -> String {
    let mut lines = Vec::new();
    draw_nodes(
        program,
        &program.tree.top_in_order,
        notation,
        "  ",
        &mut lines,
    );
    let in_order = || {
        program
            .mission
            .order
            .iter()
            .map(|at| (*at, &program.mission.steps[*at]))
    };
    for (at, step) in in_order() {
        lines.extend(
            step.depends_on
                .iter()
                .map(|needed| format!("  {}", (notation.edge)(*needed, at))),
        );
    }
    for (at, step) in in_order() {
        lines.extend(
            step.rework
                .map(|back| format!("  {}", (notation.rework)(at, back))),
        );
    }
    lines.join("\n")
}

fn draw_nodes(
    program: &Program,
    steps: &[usize],
    notation: &Notation,
    indent: &str,
    lines: &mut Vec<String>,
) {
    for &at in steps {
        let label = label(program, at);
        if !program.options.steps[at].flow.has_body() {
            lines.push(format!(
                "{indent}{}",
                (notation.node)(at, &label, program.mission.steps[at].is_audit)
            ));
            continue;
        }
        let [opening, closing] = (notation.group)(at, &label);
        lines.push(format!("{indent}{opening}"));
        draw_nodes(
            program,
            &program.tree.nodes[at].children_in_order,
            notation,
            &format!("{indent}  "),
            lines,
        );
        lines.push(format!("{indent}{closing}"));
    }
}

pub fn mermaid(program: &Program) -> String {
    let notation = Notation {
        node: |at, label, is_audit| {
            let label = for_mermaid(label);
            if is_audit {
                format!("s{at}{{\"{label}\"}}")
            } else {
                format!("s{at}[\"{label}\"]")
            }
        },
        group: |at, label| {
            [
                format!("subgraph s{at}[\"{}\"]", for_mermaid(label)),
                "end".to_owned(),
            ]
        },
        edge: |from, to| format!("s{from} --> s{to}"),
        rework: |from, to| format!("s{from} -. rework .-> s{to}"),
    };
    format!("flowchart TD\n{}", draw(program, &notation))
}

fn for_mermaid(text: &str) -> String {
    let escaped = |c: char| {
        if c.is_alphanumeric() || " -_.".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    text.chars().map(escaped).collect()
}

pub fn dot(program: &Program) -> String {
    let notation = Notation {
        node: |at, label, is_audit| {
            format!(
                "s{at} [label=\"{}\", shape={}]",
                for_dot(label),
                if is_audit { "diamond" } else { "box" }
            )
        },
        // An edge cannot end at a box, so the group is a node in its own.
        group: |at, label| {
            [
                format!(
                    "subgraph cluster_{at} {{ s{at} [label=\"{}\", shape=plaintext]",
                    for_dot(label)
                ),
                "}".to_owned(),
            ]
        },
        edge: |from, to| format!("s{from} -> s{to}"),
        rework: |from, to| format!("s{from} -> s{to} [label=\"rework\", style=dashed]"),
    };
    format!("digraph {{\n{}\n}}", draw(program, &notation))
}

fn for_dot(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}
