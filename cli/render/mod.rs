//! Views of diagnostics, and text made fit for a terminal.

pub mod decision;
mod github;
mod human;
mod json;
pub mod next;
pub mod retrospective;
mod sarif;

use std::path::{Path, PathBuf};

pub use github::github;
pub use human::{human, snippet};
pub use json::envelope;
use kittyc_compiler::Diagnostic;
pub use sarif::sarif;

fn is_unsafe(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Colour codes are dropped, and every other control character is spelt out.
pub fn harmless(text: &str) -> String {
    if !text.contains(is_unsafe) {
        return text.to_owned();
    }
    let shown = |character: char| {
        if is_unsafe(character) {
            character.escape_default().to_string()
        } else {
            character.to_string()
        }
    };
    console::strip_ansi_codes(text)
        .replace("\r\n", "\n")
        .chars()
        .map(shown)
        .collect()
}

/// JSON escapes only some of the characters that a terminal obeys.
pub fn harmless_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        match is_unsafe(character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

pub fn one_line(text: &str) -> String {
    harmless(text.trim_end()).replace(['\n', '\t'], " ")
}

pub fn shortened(path: &Path, from: &Path) -> String {
    Some(path.strip_prefix(from).unwrap_or(path).to_string_lossy())
        .filter(|path| !path.is_empty())
        .map_or(".".to_owned(), Into::into)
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

/// Where a diagnostic is, counted from 1. A line of a log has no columns, and some have no line.
#[derive(Default)]
struct Place {
    file: Option<PathBuf>,
    start: Option<(usize, usize)>,
    end: Option<(usize, usize)>,
}

impl Place {
    fn of_span(span: &kittyc_compiler::Span) -> Place {
        let [start, end] =
            [span.range.start, span.range.end].map(|offset| Some(span.source.position(offset)));
        Place {
            file: Some(span.path().to_owned()),
            start,
            end,
        }
    }

    fn of(diagnostic: &Diagnostic) -> Place {
        diagnostic.span().map_or_else(
            || {
                let line = diagnostic
                    .details
                    .get("line")
                    .and_then(|line| Some((line.as_u64()? as usize, 1)));
                Place {
                    file: diagnostic
                        .details
                        .get("file")
                        .and_then(|file| file.as_str())
                        .map(PathBuf::from),
                    start: line,
                    end: line,
                }
            },
            Place::of_span,
        )
    }
}

/// The message with its notes and help, for formats that have one text.
pub fn full_message(diagnostic: &Diagnostic) -> String {
    let label = diagnostic
        .labels
        .first()
        .map(|label| label.text.clone())
        .filter(|text| !text.is_empty());
    let notes = diagnostic.notes.iter().map(|note| format!("note: {note}"));
    let lines = [diagnostic.message.clone()]
        .into_iter()
        .chain(label)
        .chain(notes)
        .chain(diagnostic.help.iter().map(|help| format!("help: {help}")));
    lines.collect::<Vec<_>>().join("\n")
}
