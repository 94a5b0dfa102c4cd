//! Diagnostics with their source lines and carets.

use std::ops::Range;
use std::path::Path;

use codespan_reporting::diagnostic::{self as codespan, LabelStyle, Severity};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::{self, Chars, Config, termcolor::Buffer};
use kittyc_compiler::{Diagnostic, Label, Source};

use super::{harmless, is_unsafe, one_line, shortened};

/// A file of JSON may be one line of a megabyte, which no caret makes readable.
const LONGEST_LINE: usize = 2000;
const MOST_LABELS: usize = 40;

struct Sources<'a> {
    sources: Vec<&'a Source>,
    from: &'a Path,
}

impl<'a> Files<'a> for Sources<'a> {
    type FileId = usize;
    type Name = String;
    type Source = &'a str;

    fn name(&'a self, id: usize) -> Result<String, Error> {
        Ok(one_line(&shortened(self.sources[id].path(), self.from)))
    }

    fn source(&'a self, id: usize) -> Result<&'a str, Error> {
        Ok(self.sources[id].text())
    }

    fn line_index(&'a self, id: usize, offset: usize) -> Result<usize, Error> {
        Ok(self.sources[id]
            .line_starts()
            .partition_point(|start| *start <= offset)
            - 1)
    }

    fn line_range(&'a self, id: usize, line: usize) -> Result<Range<usize>, Error> {
        Ok(line_range(self.sources[id], line))
    }
}

fn line_range(source: &Source, line: usize) -> Range<usize> {
    let start = |line: usize| {
        source
            .line_starts()
            .get(line)
            .copied()
            .unwrap_or(source.text().len())
    };
    start(line)..start(line + 1)
}

pub fn human(diagnostic: &Diagnostic, from: &Path) -> String {
    let severity = if diagnostic.is_error() {
        Severity::Error
    } else {
        Severity::Warning
    };
    let notes = diagnostic
        .notes
        .iter()
        .map(|note| format!("note: {note}"))
        .chain(diagnostic.help.iter().map(|help| format!("help: {help}")));
    let head = codespan::Diagnostic::new(severity)
        .with_code(diagnostic.code.name())
        .with_message(one_line(&diagnostic.message));
    emit(
        head.with_notes_iter(notes.map(|note| harmless(&note))),
        &diagnostic.labels,
        from,
        console::colors_enabled_stderr(),
    )
}

/// Source lines under a heading that is no complaint.
pub fn snippet(heading: &str, labels: &[Label], from: &Path) -> String {
    emit(
        codespan::Diagnostic::note().with_message(one_line(heading)),
        labels,
        from,
        console::colors_enabled(),
    )
}

fn emit(
    mut diagnostic: codespan::Diagnostic<usize>,
    labels: &[Label],
    from: &Path,
    in_colour: bool,
) -> String {
    let mut files = Sources {
        sources: vec![],
        from,
    };
    let mut copies = Vec::new();
    for (number, Label { span, text }) in labels.iter().take(MOST_LABELS).enumerate() {
        let lines = line_range(&span.source, span.line().saturating_sub(2)).start
            ..line_range(&span.source, span.source.position(span.range.end).0).end;
        if line_range(&span.source, span.line() - 1).len() > LONGEST_LINE {
            let (line, column) = span.source.position(span.range.start);
            diagnostic.notes.insert(
                0,
                one_line(&format!(
                    "at {}:{line}:{column} {text}",
                    shortened(span.path(), from)
                )),
            );
            continue;
        }
        let id = files
            .sources
            .iter()
            .position(|known| known.path() == span.path())
            .unwrap_or(files.sources.len());
        files
            .sources
            .extend((id == files.sources.len()).then_some(&*span.source));
        copies.extend(
            span.source.text()[lines]
                .replace("\r\n", "")
                .contains(is_unsafe)
                .then_some(id),
        );
        let style = if number == 0 {
            LabelStyle::Primary
        } else {
            LabelStyle::Secondary
        };
        diagnostic
            .labels
            .push(codespan::Label::new(style, id, span.range.clone()).with_message(one_line(text)));
    }
    // Offsets must stay as they are, so a control character is replaced byte for byte.
    let masked = |character: char| {
        if is_unsafe(character) {
            " ".repeat(character.len_utf8())
        } else {
            character.to_string()
        }
    };
    let copies: Vec<_> = copies
        .into_iter()
        .map(|id| {
            (
                id,
                Source::new(
                    files.sources[id].path(),
                    files.sources[id].text().chars().map(masked).collect(),
                ),
            )
        })
        .collect();
    let mut sources = files.sources.clone();
    for (id, copy) in copies.iter() {
        sources[*id] = copy;
    }
    let mut buffer = if in_colour {
        Buffer::ansi()
    } else {
        Buffer::no_color()
    };
    let config = Config {
        chars: Chars::ascii(),
        ..Config::default()
    };
    match term::emit_to_write_style(
        &mut buffer,
        &config,
        &Sources { sources, from },
        &diagnostic,
    ) {
        Ok(()) => {
            String::from_utf8_lossy(buffer.as_slice())
                .trim_end()
                .to_owned()
                + "\n\n"
        }
        Err(_) => format!("{}\n", diagnostic.message),
    }
}
