//! A step's commands, and the settings that they run with. A mission or a group hands its own down.

use std::ops::Range;

use indexmap::IndexMap;

use super::Lowering;
use crate::mission::expression::Expression;
use crate::mission::scope::{Moment, Position};
use crate::mission::script;
use crate::mission::workspace::{Glob, WorkspaceMode};
use crate::yaml::Node;
use crate::yaml::syntax::{Entries, Field, Text};
use crate::{Code, Diagnostic, Fix};

/// What a step has, and hands down to the steps in it.
#[derive(Clone, Default)]
pub struct Inherited {
    /// The step's position in the program. None for the mission that is being compiled.
    pub position: Option<usize>,
    pub full_id: String,
    /// How many groups and calls the steps in it are in.
    pub depth: usize,
    pub env: IndexMap<String, Expression>,
    pub cwd: Option<Expression>,
    pub shell: Vec<String>,
    pub timeout_ms: Option<u64>,
    pub once: bool,
    pub writes: Option<Vec<Glob>>,
    /// The step has a worktree, or is in one, at least under `--isolate`.
    pub has_workspace: bool,
    /// The step's own. The steps in it do not inherit this, since they share its tree.
    pub workspace: WorkspaceMode,
}

impl Lowering<'_> {
    /// A mission's scripts are written for its own shell, so a caller's does not reach them.
    pub(super) fn mission_settings(&mut self, from_caller: Inherited) -> Inherited {
        let syntax = self.document.syntax();
        let mut settings = from_caller;
        settings.env.extend(self.env(Position::Start, syntax.env));
        settings.shell = self.shell(syntax.shell).unwrap_or_default();
        settings
    }

    pub(super) fn step_settings(&mut self, at: usize, from_above: &Inherited) -> Inherited {
        let syntax = self.syntax(at);
        let mut settings = from_above.clone();
        settings.position = Some(self.resolved.position(at));
        if from_above.position.is_some() {
            settings.full_id.push('/');
        }
        settings.full_id += self.id(at);
        settings.depth += 1;
        if self.resolved.graph.is_retrospective(at) {
            settings.env.clear();
        }
        settings
            .env
            .extend(self.env(Position::Step(at, Moment::Working), syntax.env));
        if let Some(cwd) = self.template(at, syntax.cwd.non_blank()) {
            settings.cwd = Some(cwd);
        }
        if let Some(shell) = self.shell(syntax.shell) {
            settings.shell = shell;
        }
        if let Some(timeout) = syntax.timeout.value() {
            settings.timeout_ms = Some(timeout.as_millis() as u64);
        }
        if let Some(once) = syntax.once.value() {
            settings.once = once;
        }
        if let Some(writes) = self.writes(at) {
            settings.writes = Some(writes);
        }
        settings.workspace = self.workspace(at, from_above);
        settings.has_workspace |= !settings.workspace.is_shared();
        settings
    }

    fn env<'d>(
        &mut self,
        position: Position,
        field: Field<'d, Entries<'d, Text<'d>>>,
    ) -> IndexMap<String, Expression> {
        let mut env = IndexMap::new();
        for (key, value) in field.entries() {
            let name = key.as_str();
            if !is_variable_name(name) {
                let message = format!("a shell cannot read a variable named `{name}`");
                let mut wrong = Diagnostic::new(Code::YamlMalformed, message)
                    .at(self.document.span(key.range()), "");
                if let Position::Step(at, _) = position {
                    wrong = wrong.detail("step_id", self.id(at));
                }
                self.report(wrong.help("use letters, digits and `_`, and start with a letter"));
            }
            if let Some(template) =
                value.and_then(|value| self.compiler_at(position).scalar_template(value))
            {
                env.insert(name.to_owned(), template);
            }
        }
        env
    }

    /// The words that a script follows. One text is split as a shell would split it.
    fn shell(&mut self, field: Field<&Node>) -> Option<Vec<String>> {
        let written = field.value()?.strings();
        let at = self.document.span(field.range());
        let words = match written.as_slice() {
            [line] => shlex::split(line).unwrap_or_default(),
            _ => written,
        };
        if words.is_empty()
            || words
                .iter()
                .any(|word| word.contains("${{") || word == "{0}")
        {
            let wrong = Diagnostic::new(
                Code::YamlMalformed,
                "`shell` must be a program and its flags",
            )
            .at(at, "");
            self.report(wrong.help(
                "write it like `bash -euo pipefail -c`; the script follows as the last argument",
            ));
            return None;
        }
        let lacks_flag = words.len() == 1 || script::has_only_options(&words);
        Some(
            words
                .into_iter()
                .chain(lacks_flag.then(|| "-c".to_owned()))
                .collect(),
        )
    }

    /// A shell command, in which `${{ }}` is refused.
    pub(super) fn command<'d>(
        &mut self,
        at: usize,
        field: Field<'d, Text<'d>>,
        settings: &Inherited,
    ) -> Option<String> {
        const MOST_REPORTED: usize = 20;
        let written = field.non_blank()?;
        let command = written.as_str();
        let key = field.key()?.as_str();
        for (open, _) in command.match_indices("${{").take(MOST_REPORTED) {
            let end = command[open..]
                .find("}}")
                .map_or(open + "${{".len(), |close| open + close + "}}".len());
            let placement = written.placement(self.document.source.text());
            let span = self.document.span(placement.range(&(open..end)));
            let message = format!("`{key}` cannot hold `${{{{ }}}}`");
            let pasted = Diagnostic::new(Code::ShellInterpolation, message)
                .at(span, "the shell would run whatever this holds")
                .help(format!(
                    "add `env: {{VALUE: '{}'}}` to the step, and write `\"$VALUE\"` here",
                    &command[open..end]
                ))
                .detail("step_id", self.id(at));
            self.report(pasted);
        }
        if let Some(unchecked) = script::first_unchecked_command(command, &settings.shell) {
            self.warn_of_lost_failure(at, written, unchecked);
        }
        Some(command.to_owned())
    }

    fn warn_of_lost_failure(&mut self, at: usize, script: Text, command: Range<usize>) {
        let source = &self.document.source;
        let placement = script.placement(source.text());
        let start = placement.range(&(command.start..command.start)).start;
        let indentation = source.line_before(start).1;
        let has_its_own_line = indentation.trim().is_empty()
            && script.as_str()[command.end..]
                .trim_start_matches([' ', '\t'])
                .starts_with('\n');
        let replacement = if has_its_own_line && script.is_block() {
            format!("set -e{}{indentation}", source.line_break())
        } else {
            "set -e; ".to_owned()
        };
        let message = "if this command fails, the script goes on and can still succeed".to_owned();
        let mut lost = self
            .problem(at, Code::FailureLost, message, placement.range(&command))
            .note("a shell gives the status of the last command only")
            .help("put `set -e` before it; if it may fail, add `|| true`");
        lost.fix = Some(Fix {
            span: source.span(start..start),
            replacement,
            safe: true,
        });
        self.report(lost);
    }
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(char::is_numeric)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
