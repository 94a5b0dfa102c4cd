//! The keys for typed answers, flow, limits and workspaces.
//!
//! A mission may have had one of these keys for its own use before kittyc gave it a meaning. So each has a
//! test that tells whether a value is meant for kittyc.

use super::testing::{INVARIANT, TEST, are_invariants, are_tests};
use super::{AUDIT_STEP, STEP};
use crate::mission::limits::Measure;
use crate::spelling;
use crate::yaml::Node;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{Field, closed, optional};

pub const LIMITS: Shape = closed!("`limits`":
    optional("usd", Amount, "The most that agents may cost, in dollars."),
    optional("tokens", Integer(0, i64::MAX), "The most tokens that agents may read and write."),
    optional("agent_calls", Integer(0, i64::MAX), "How often an agent may be started or asked to mend its answer."),
    optional("time", Duration, "How long steps may be at work, such as `4h`. Pauses do not count."),
);

const WORKSPACES: &[&str] = &["shared", "isolated", "auto"];

const LIMITS_FIELD: Field = optional(
    "limits",
    LIMITS,
    "Bounds on `usd`, `tokens`, `agent_calls` and `time`. At one of them the run pauses.",
)
.meant_if(are_limits);

const RETURNS: Field = optional(
    "returns",
    Typed("a type, such as `Int` or `\"[Text]\"`"),
    "The type of `output`. A command or an agent answers with JSON, which kittyc validates.",
)
.meant_if(is_type);

const SHELL: Field = optional(
    "shell",
    NonEmptyList(&Verbatim),
    "The program and flags in place of `sh -c`, such as `bash -euo pipefail -c`.",
)
.meant_if(is_program);

const ON_FAILURE: Field = optional(
    "on_failure",
    OneOf(&["continue"]),
    "With `continue`, the run goes on if this fails, and its `output` is optional.",
)
.meant_if(is_nearly_continue);

const ALWAYS: Field = optional(
    "always",
    Bool,
    "Run it after a failure, a rejection, a `stop` or Ctrl-C too.",
)
.meant_if(is_boolean);

/// For steps and audits alike.
pub const COMMON_FLOW: &[Field] = &[
    RETURNS,
    optional(
        "max_items",
        Integer(1, 100_000),
        "The longest list that `for_each` accepts. 100 by default.",
    )
    .meant_if(is_amount),
    optional(
        "max_parallel",
        Integer(1, 1024),
        "How many of its items or steps may run at once.",
    )
    .meant_if(is_amount),
    optional(
        "until",
        Verbatim,
        "Repeat the step until this holds. It sees this round's `output`.",
    )
    .meant_if(is_condition),
    optional(
        "rounds",
        Integer(1, 100_000),
        "The most times that `until` repeats the step.",
    )
    .meant_if(is_amount),
    ON_FAILURE,
    ALWAYS,
    optional(
        "undoes",
        Verbatim,
        "With `always`: the step that this one cleans up after.",
    )
    .meant_if(Node::is_scalar),
    LIMITS_FIELD,
];

pub const STEP_FLOW: &[Field] = &[
    optional(
        "steps",
        NonEmptyList(&Step(|| STEP)),
        "Makes the step a group of these steps.",
    )
    .meant_if(is_no_list_of_words),
    optional(
        "audit_steps",
        List(&AUDIT_STEP),
        "The approvals and advisory reviews of a group.",
    ),
    optional(
        "output",
        Typed("an expression"),
        "What a group gives, such as `steps.test.output`.",
    )
    .meant_if(is_expression),
    optional(
        "uses",
        Verbatim,
        "Another mission to run here: its key, or a path from this file.",
    )
    .meant_if(Node::is_scalar),
    optional(
        "with",
        Dictionary(&Typed("a value of the input's type")),
        "The inputs of the mission that `uses` names.",
    )
    .meant_if(Node::is_mapping),
    optional(
        "stop",
        OneOf(&["completed", "failed"]),
        "Ends the mission here, with the title as the reason.",
    )
    .meant_if(is_nearly_an_ending),
    optional(
        "backoff",
        Duration,
        "The wait before the second attempt. It doubles each time.",
    )
    .meant_if(is_amount),
    optional(
        "stdin",
        Verbatim,
        "Text for the command's standard input. It may hold `${{ expressions }}`.",
    )
    .meant_if(Node::is_scalar),
    optional(
        "cwd",
        Verbatim,
        "The folder that the step works in, from the project's root.",
    )
        .meant_if(Node::is_scalar),
    SHELL,
    optional("workspace", OneOf(WORKSPACES), "`isolated` gives the step a git worktree of its own, which is merged when it succeeds. `auto` does so under `--isolate`.").meant_if(is_nearly_a_workspace),
    optional("writes", List(&Verbatim), "Globs of the files that the step may change. `[]` means none.").meant_if(are_globs),
];

pub const MISSION_FLOW: &[Field] = &[
    optional(
        "policy",
        Verbatim,
        "Declarations in the policy language that only this mission sees.",
    )
    .meant_if(is_policy),
    optional(
        "output",
        Typed("an expression"),
        "The mission's result, such as `steps.last.output`.",
    )
    .meant_if(is_expression),
    RETURNS,
    optional(
        "env",
        Dictionary(&Verbatim),
        "Environment variables for every step.",
    )
    .meant_if(Node::is_mapping),
    SHELL,
    LIMITS_FIELD,
    optional(
        "tests",
        List(&TEST),
        "Runs that `kittyc test` plays with made-up answers.",
    )
    .meant_if(are_tests),
    optional(
        "invariants",
        List(&INVARIANT),
        "What must hold in every run, each as `{name, before, holds}` or `{name, at: end, holds}`. `kittyc check` proves each, or shows a run that breaks it.",
    )
    .meant_if(are_invariants),
];

fn is_boolean(value: &Node) -> bool {
    value.boolean().is_some()
        || value
            .text()
            .is_some_and(|word| is_nearly(word, &["true", "false"]))
}

/// Other tools have `shell: true`.
fn is_program(value: &Node) -> bool {
    !value.is_mapping() && value.boolean().is_none()
}

/// Not a word such as `auto` or `exponential`.
fn is_amount(value: &Node) -> bool {
    value
        .text()
        .is_some_and(|text| text.contains(|c: char| c.is_ascii_digit()) || text == spelling::HOLE)
}

fn is_no_list_of_words(value: &Node) -> bool {
    value.is_list() && (value.items().is_empty() || !value.items().iter().all(Node::is_scalar))
}

fn is_nearly_an_ending(value: &Node) -> bool {
    value
        .text()
        .is_some_and(|word| is_nearly(word, &["completed", "failed"]))
}

fn is_nearly_a_workspace(value: &Node) -> bool {
    value
        .text()
        .is_some_and(|word| word == "worktree" || is_nearly(word, WORKSPACES))
}

/// Not a sentence, or `true`.
fn are_globs(value: &Node) -> bool {
    let is_one_glob = |text: &str| !text.contains(' ') || text.contains(['*', '$']);
    value.is_list() || (value.boolean().is_none() && value.text().is_some_and(is_one_glob))
}

/// Not mere words, unless one of them is a name that a loop has.
fn is_condition(value: &Node) -> bool {
    let Some(text) = value.text() else {
        return false;
    };
    let is_prose = text.chars().all(|c| c.is_alphabetic() || c == ' ');
    !is_prose
        || text
            .split(' ')
            .any(|word| is_nearly(word, &["output", "previous", "item", "true", "false"]))
}

fn is_nearly(written: &str, names: &[&str]) -> bool {
    names.contains(&written)
        || written == spelling::HOLE
        || spelling::nearest(written, names.iter().copied()).is_some()
}

fn is_nearly_continue(value: &Node) -> bool {
    value
        .text()
        .is_some_and(|word| is_nearly(word, &["continue"]))
}

fn are_limits(value: &Node) -> bool {
    let names = Measure::ALL.map(Measure::name);
    let mut keys = value.entries().iter().filter_map(|(key, _)| key.text());
    keys.any(|key| is_nearly(key, &names))
}

/// Not a sentence or a file's name. YAML reads an unquoted `[Text]` as a list.
fn is_type(value: &Node) -> bool {
    let is_one_name = |text: &str| {
        !text
            .trim_matches(['[', ']', '?', ' '])
            .contains([' ', '.', '/'])
    };
    match value.items() {
        [element] => is_type(element),
        _ => value.text().is_some_and(is_one_name),
    }
}

/// Not a word, a sentence or a file's name.
fn is_expression(value: &Node) -> bool {
    let Some(text) = value.text() else {
        let mut parts = value
            .items()
            .iter()
            .chain(value.entries().iter().map(|(_, part)| part));
        return parts.any(is_expression);
    };
    let reads_the_run = ["steps.", "inputs.", spelling::HOLE]
        .iter()
        .any(|name| text.contains(name));
    let first_word = text
        .split(|c: char| !c.is_alphanumeric())
        .next()
        .unwrap_or_default();
    let is_short_value = ["item", "round", "previous", "true", "false"].contains(&first_word)
        || text.parse::<f64>().is_ok();
    reads_the_run || is_short_value || text.contains(['(', '[', '{', '"'])
}

/// Not a word, a sentence or a file's name.
fn is_policy(value: &Node) -> bool {
    let has_code = |text: &str| {
        text.contains(['{', '='])
            || text.contains("->")
            || text.contains(spelling::HOLE)
            || text.starts_with("//")
    };
    value.text().is_some_and(has_code)
}
