//! The layout of `--help`: the commands in groups, and examples of each. `docs/commands.md` is made from it.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

struct Group {
    title: &'static str,
    commands: &'static [&'static str],
}

const GROUPS: [Group; 6] = [
    Group {
        title: "Write and check",
        commands: &["init", "check", "test", "fmt", "graph", "explain"],
    },
    Group {
        title: "Run",
        commands: &["run", "answer", "resume", "cancel", "next"],
    },
    Group {
        title: "Watch",
        commands: &["status", "logs", "diff", "why", "ui", "prune"],
    },
    Group {
        title: "Govern",
        commands: &["eval", "replay", "move", "gate", "glossary"],
    },
    Group {
        title: "Learn",
        commands: &["retrospect"],
    },
    Group {
        title: "For other programs",
        commands: &["lsp", "hook", "compile", "schema", "completions"],
    },
];

/// Each is shown in the help of the commands that it names. `tests/help.rs` runs them all.
const EXAMPLES: &[&str] = &[
    "kittyc init",
    "kittyc init our-flow --from software-dev",
    "kittyc check",
    "kittyc check release --deny-warnings",
    "kittyc check --format sarif > kittyc.sarif",
    "kittyc test",
    "kittyc fmt --check",
    "kittyc graph release --format mermaid",
    "kittyc explain MISSION_DEPENDENCY_CYCLE",
    "kittyc run release --mission v2 --input channel=beta",
    "kittyc run software-dev --agent claude --input goal='Add a discount code' --dry-run",
    "kittyc answer approve",
    "kittyc answer audit:sign-off reject --note 'Mention the new flag'",
    "kittyc resume",
    "kittyc resume --mission v1 --rerun notes",
    "kittyc cancel --reason 'The release is off'",
    "kittyc next --json",
    "kittyc next --agent helper --result success --note 'The notes are written'",
    "kittyc status",
    "kittyc status --mission v1",
    "kittyc logs notes",
    "kittyc logs notes --prompt",
    "kittyc diff notes --stat",
    "kittyc why publish",
    "kittyc ui --mission v1 --export run.html",
    "kittyc prune --older-than 7d --apply",
    "kittyc eval budget --input targets.json --trace",
    "kittyc replay --check",
    "kittyc move WP01 --to claimed --mission cart",
    "kittyc gate tests/cart",
    "kittyc glossary check README.md --strictness max",
    "kittyc glossary list",
    "kittyc glossary resolve workspace 'A git worktree for one work package'",
    "kittyc retrospect summary --since 2026-05-01",
    "kittyc retrospect run --mission v1",
    "kittyc retrospect show --mission v0",
    "kittyc retrospect accept --all",
    "kittyc retrospect reject --all --note 'We have fixed the cause'",
    "kittyc retrospect synthesize --apply",
    "kittyc retrospect calibrate",
    "kittyc lsp",
    "kittyc hook --install gemini",
    "kittyc compile release",
    "kittyc schema > mission.schema.json",
    "kittyc completions bash > kittyc.bash",
];

const FIRST_STEPS: [&str; 3] = ["kittyc init", "kittyc check", "kittyc status"];

pub fn with_groups_and_examples(kittyc: Command) -> Command {
    let header = kittyc.get_styles().get_header();
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{}{header}Options:{header:#}\n{{options}}{{after-help}}",
        grouped_commands(&kittyc).ansi()
    );
    let mut footer = examples_section(&kittyc, &FIRST_STEPS);
    footer.push_str(
        "\n`kittyc COMMAND --help` has more examples, and `kittyc explain CODE` explains an error.",
    );
    kittyc
        .mut_subcommands(|command| with_examples(command, "kittyc"))
        .help_template(template)
        .after_help(footer)
}

/// A build without the page has no `ui`, so a name in a group may be absent.
fn commands_in<'c>(kittyc: &'c Command, group: &Group) -> impl Iterator<Item = &'c Command> {
    let names = group.commands.iter();
    names.filter_map(|name| kittyc.find_subcommand(name))
}

fn grouped_commands(kittyc: &Command) -> StyledStr {
    let header = kittyc.get_styles().get_header();
    let literal = kittyc.get_styles().get_literal();
    let mut text = StyledStr::new();
    for group in &GROUPS {
        let _ = writeln!(text, "{header}{}:{header:#}", group.title);
        for command in commands_in(kittyc, group) {
            let about = command.get_about().cloned().unwrap_or_default();
            let _ = writeln!(
                text,
                "  {literal}{:<12}{literal:#} {about}",
                command.get_name()
            );
        }
        text.push_str("\n");
    }
    text
}

/// `parent` is what is typed before the command's own name.
fn with_examples(command: Command, parent: &str) -> Command {
    let typed = format!("{parent} {}", command.get_name());
    let section = examples_section(&command, &examples_of(&typed));
    command
        .mut_subcommands(|inner| with_examples(inner, &typed))
        .after_help(section)
}

fn examples_of(typed: &str) -> Vec<&'static str> {
    let names_it = |example: &&str| {
        let rest = example.strip_prefix(typed);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    EXAMPLES.iter().copied().filter(names_it).collect()
}

fn examples_section(command: &Command, examples: &[&str]) -> StyledStr {
    let header = command.get_styles().get_header();
    format!("{header}Examples:{header:#}\n  {}\n", examples.join("\n  ")).into()
}

#[cfg(test)]
mod reference;
