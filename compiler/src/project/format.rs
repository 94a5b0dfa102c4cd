//! Formats policy text, in a file of its own or in a mission.

use std::sync::Arc;

use crate::mission::document::Document;
use crate::policy::check::syntax_error;
use crate::yaml::Dialect;
use crate::{Checked, Source};

/// A file keeps the line endings that it was saved with.
pub fn format_policy(source: &Arc<Source>) -> Checked<String> {
    match kittyc_grammar::format(source.text()) {
        Ok(formatted) => Checked::new(Some(formatted.replace('\n', source.line_break())), vec![]),
        Err(errors) => {
            let errors = errors
                .into_iter()
                .map(|error| syntax_error(source.span(error.span.clone()), error));
            Checked::new(None, errors.collect())
        }
    }
}

/// The mission with its `policy` formatted, and all else as it is. Only a block after `|` has lines to lay out.
pub fn format_mission(source: &Arc<Source>) -> Checked<String> {
    let unchanged = || Checked::new(Some(source.text().to_owned()), vec![]);
    let document = Document::read(source.clone(), Dialect::Mission);
    if document.root.is_invalid() {
        return Checked::new(None, document.diagnostics);
    }
    let Some(block) = document.policy_block() else {
        return unchanged();
    };
    let of_block = format_policy(&block);
    let Some(formatted) = &of_block.value else {
        return of_block;
    };
    let code = block.text().trim();
    let start = block.text().len() - block.text().trim_start().len();
    let written = block.span(start..start + code.len());
    let indentation = source.line_before(written.range.start).1;
    let has_the_same_lines = written
        .text()
        .lines()
        .map(str::trim)
        .eq(code.lines().map(str::trim));
    let is_literal_block = source.text()[..written.range.start]
        .trim_end()
        .lines()
        .last()
        .is_some_and(|header| header.contains(": |"));
    if !is_literal_block || !has_the_same_lines {
        return unchanged();
    }
    let indented = |line: &str| {
        if line.is_empty() {
            String::new()
        } else {
            format!("{indentation}{line}")
        }
    };
    let lines: Vec<String> = formatted.lines().map(indented).collect();
    let mut text = source.text().to_owned();
    text.replace_range(written.range, lines.join(source.line_break()).trim_start());
    Checked::new(Some(text), vec![])
}
