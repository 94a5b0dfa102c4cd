//! Views of diagnostics, and text made fit for a terminal.

mod ci_guard;
mod github;
mod human;
mod json;
mod sarif;
pub mod times;

use std::path::{Path, PathBuf};

pub use ci_guard::{CiGuard, guarded};
pub use github::github;
pub use human::{human, snippet};
pub use json::envelope;
use kittyc_compiler::Diagnostic;
pub use sarif::sarif;
use serde_json::Value;

fn is_unsafe(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Colour codes are dropped, and every other control character is spelt out.
pub fn harmless(text: &str) -> String {
    if !text.contains(is_unsafe) {
        return text.to_owned();
    }
    spelt_out(&console::strip_ansi_codes(text).replace("\r\n", "\n"))
}

/// Like `harmless`, for a patch: it keeps its line endings, and a colour code in a file is shown like any other text.
pub fn harmless_patch(patch: &str) -> String {
    let pieces: Vec<String> = patch.split("\r\n").map(spelt_out).collect();
    pieces.join("\r\n")
}

fn spelt_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// JSON escapes only some of what a terminal or a CI runner obeys.
pub fn harmless_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if is_unsafe(character) || (character == '[' && ci_guard::ends_in_marker(&escaped)) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

pub fn one_line(text: &str) -> String {
    harmless(text.trim_end()).replace(['\n', '\t'], " ")
}

/// A text with a bar in front of each line. A long one keeps its first few lines, and its last.
pub fn quotation(text: &str, most_lines: usize) -> String {
    let mut lines: Vec<&str> = text.trim_end().lines().collect();
    if lines.len() > most_lines {
        let first = most_lines / 3;
        lines.splice(first..lines.len() - (most_lines - first), ["..."]);
    }
    Vec::from_iter(lines.iter().map(|line| format!("  | {line}"))).join("\n")
}

pub fn shortened(path: &Path, from: &Path) -> String {
    let relative = path.strip_prefix(from).unwrap_or(path);
    if relative.as_os_str().is_empty() {
        return ".".to_owned();
    }
    relative.to_string_lossy().into_owned()
}

/// Columns padded to the widest cell.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| one_line(cell)).collect())
        .collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| console::measure_text_width(cell))
            .max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| console::pad_str(cell, *width, console::Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn first_sentence(text: &str) -> &str {
    let line = text.lines().next().unwrap_or_default();
    line.find(". ").map_or(line, |stop| &line[..=stop])
}

/// As SARIF and GitHub both spell it.
fn level(diagnostic: &Diagnostic) -> &'static str {
    if diagnostic.is_error() {
        "error"
    } else {
        "warning"
    }
}

/// The folders that a report for CI names its files by.
pub struct CiPaths {
    /// The repository's root, from which CI counts paths. Outside git it is the current folder.
    pub top: PathBuf,
    pub project: PathBuf,
    /// A diagnostic's relative path starts here.
    pub current: PathBuf,
}

/// Where a diagnostic is, counted from 1. A line of a log has no columns, and some have no line.
#[derive(Default)]
struct Place {
    file: Option<PathBuf>,
    start: Option<(usize, usize)>,
    end: Option<(usize, usize)>,
}

impl Place {
    fn of_span(span: &kittyc_compiler::Span) -> Place {
        Place {
            file: Some(span.path().to_owned()),
            start: Some(span.source.position(span.range.start)),
            end: Some(span.source.position(span.range.end)),
        }
    }

    fn of(diagnostic: &Diagnostic) -> Place {
        if let Some(span) = diagnostic.span() {
            return Place::of_span(span);
        }
        let file = diagnostic.details.get("file").and_then(Value::as_str);
        let line = diagnostic.details.get("line").and_then(Value::as_u64);
        let start_of_line = line.map(|line| (line as usize, 1));
        Place {
            file: file.map(PathBuf::from),
            start: start_of_line,
            end: start_of_line,
        }
    }
}

/// The message with its notes and help, for formats that have one text.
pub fn full_message(diagnostic: &Diagnostic) -> String {
    let mut lines = vec![diagnostic.message.clone()];
    if let Some(label) = diagnostic.labels.first()
        && !label.text.is_empty()
    {
        lines.push(label.text.clone());
    }
    for note in &diagnostic.notes {
        lines.push(format!("note: {note}"));
    }
    if let Some(help) = &diagnostic.help {
        lines.push(format!("help: {help}"));
    }
    lines.join("\n")
}
