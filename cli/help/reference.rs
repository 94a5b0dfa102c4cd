//! Writes `docs/commands.md` from the definitions of the commands, and checks that the file is up to date.

use clap::{Arg, Command, CommandFactory};

use super::{GROUPS, commands_in, examples_of};
use crate::Cli;

const INTRODUCTION: &str = "\
# Commands

<!-- This page is generated. To write it again: INSTA_UPDATE=always cargo test --bin kittyc -->

`kittyc COMMAND --help` prints the same. [Scripting](scripting.md) has the exit statuses and the JSON fields.
Every command takes these options:
";

fn page() -> String {
    let mut kittyc = Cli::command();
    kittyc.build();
    let global = kittyc.get_arguments().filter(|arg| arg.is_global_set());
    let mut page = format!("{INTRODUCTION}{}", table(global));
    for group in &GROUPS {
        page += &format!("\n## {}\n", group.title);
        for command in commands_in(&kittyc, group) {
            page += &section(command);
        }
    }
    page
}

fn section(command: &Command) -> String {
    let typed = command.get_bin_name().unwrap();
    let mut text = format!("\n### `{typed}`\n\n{}.\n", command.get_about().unwrap());
    if command.has_subcommands() {
        let inner = command
            .get_subcommands()
            .filter(|inner| inner.get_name() != "help");
        return text + &String::from_iter(inner.map(section));
    }
    let examples = examples_of(typed);
    assert!(!examples.is_empty(), "`{typed}` has no example");
    text += &format!("\n```sh\n{}\n```\n", examples.join("\n"));
    let is_own = |arg: &&Arg| !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help";
    text + &table(command.get_arguments().filter(is_own))
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows = String::from_iter(arguments.map(row));
    if rows.is_empty() {
        return rows;
    }
    format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
}

fn row(arg: &Arg) -> String {
    let mut spellings = format!("`{arg}`");
    if let (Some(short), Some(_)) = (arg.get_short(), arg.get_long()) {
        spellings = format!("`-{short}`, {spellings}");
    }
    let Some(help) = arg.get_help() else {
        panic!("`{arg}` has no help");
    };
    let mut meaning = help.to_string();
    let values = arg.get_possible_values();
    if arg.get_action().takes_values() && !values.is_empty() {
        let names = values.iter().map(|value| value.get_name());
        meaning += &format!(". One of {}", kittyc_compiler::listed(names, "or"));
    }
    if let ([default], true) = (arg.get_default_values(), arg.get_action().takes_values()) {
        meaning += &format!(". The default is `{}`", default.display());
    }
    format!("| {spellings} | {} |\n", meaning.replace('|', "\\|"))
}

#[test]
fn the_reference_of_commands_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "the top of {path} says how to write it again");
}

#[test]
fn every_command_is_in_one_group() {
    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let groups = GROUPS.iter().filter(|group| group.commands.contains(&name));
        assert_eq!(groups.count(), 1, "{name}");
    }
}
