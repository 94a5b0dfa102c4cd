//! Reads a log a row at a time. Fields stay as raw JSON until someone wants them.

use std::io::{BufRead, Read};
use std::path::Path;

use kittyc_compiler::{Code, Diagnostic, limits};

use crate::error::OrFail;
use crate::raw_json::{Raw, lenient};
use crate::{Error, Result};

lenient!(pub Row {
    event_id, kind, event_name, r#type, event_type, name, at, timestamp, actor, payload, wp_id,
    from_lane, to_lane, force, reason, reason_source, review_ref, policy_metadata, delta,
});

#[derive(PartialEq)]
pub enum Class {
    Lane,
    Annotation,
    /// It has an `event_type`: kittyc's own rows, and other writers'.
    Typed,
    Retrospective,
    /// It says what it is, and that is nothing kittyc knows.
    Other,
    Unrecognized,
}

impl Row<'_> {
    pub fn class(&self) -> Class {
        let starts = |field: Raw, prefix| field.json().starts_with(prefix);
        match () {
            () if self.kind.json() == "\"annotation\"" => Class::Annotation,
            () if starts(self.event_name, "\"retrospective.")
                || starts(self.r#type, "\"Retrospective") =>
            {
                Class::Retrospective
            }
            () if self.event_type.is_present() => Class::Typed,
            () if self.kind.is_set() => Class::Other,
            () if self.to_lane.is_set() || self.from_lane.is_set() => Class::Lane,
            () if self.r#type.is_set() || self.event_name.is_set() => Class::Other,
            () => Class::Unrecognized,
        }
    }

    pub fn time(&self) -> Option<jiff::Timestamp> {
        crate::clock::parse(&self.at.text().or_else(|| self.timestamp.text())?)
    }
}

/// How far a log has been read.
#[derive(Clone, Default)]
pub struct Position {
    pub offset: u64,
    pub lines: usize,
    /// The last bytes before the offset, by which a log that was rewritten is noticed.
    pub tail: Vec<u8>,
    /// After the offset stands the start of a row that a crash cut short.
    pub is_torn: bool,
}

const MOST_BAD_LINES: usize = 20;

/// A row that a visitor cannot use.
pub type Complaint = (Code, String);

pub fn damaged(cause: impl Into<String>) -> Complaint {
    (Code::LogDamaged, cause.into())
}

/// Visits each whole row from the position on.
pub fn scan(
    mut reader: impl BufRead,
    path: &Path,
    position: &mut Position,
    mut visit: impl FnMut(&Row) -> Result<(), Complaint>,
) -> Result<()> {
    let (mut line, mut problems) = (Vec::new(), Vec::new());
    position.is_torn = false;
    while problems.len() < MOST_BAD_LINES {
        line.clear();
        reader
            .by_ref()
            .take(limits::LOG_LINE_BYTES as u64 + 1)
            .read_until(b'\n', &mut line)
            .or_fail("read", path)?;
        let (number, is_ended) = (position.lines + 1, line.ends_with(b"\n"));
        if line.len() > limits::LOG_LINE_BYTES && !is_ended {
            let message = format!(
                "line {number} of `{}` is over the limit of 16 MiB",
                path.display()
            );
            return Err(placed(
                limits::exceeded(message, "log_line_bytes", limits::LOG_LINE_BYTES),
                path,
                number,
            )
            .into());
        }
        let content = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&line)
            .trim_ascii();
        let outcome = match parse(content) {
            _ if line.is_empty() => break,
            _ if content.is_empty() => Ok(()),
            Ok(row) => visit(&row),
            // Only the start of a row, or the zeros of a lost block, can be what a crash left.
            Err(_) if !is_ended && matches!(content[0], b'{' | 0) && !content.contains(&b'\r') => {
                position.is_torn = true;
                break;
            }
            Err(complaint) => Err(complaint),
        };
        problems.extend(
            outcome
                .err()
                .map(|complaint| bad_line(complaint, path, number)),
        );
        position.offset += line.len() as u64;
        position.lines += usize::from(is_ended);
        position.tail.clear();
        position
            .tail
            .extend_from_slice(&line[line.len().saturating_sub(256)..]);
    }
    // A conflict has three markers, and a foreign file is foreign on every line.
    problems.dedup_by(|later, first| later.details.get("cause") == first.details.get("cause"));
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error(problems))
    }
}

fn parse(content: &[u8]) -> Result<Row<'_>, Complaint> {
    if !content.starts_with(b"{") {
        let is_marker = [b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"]
            .iter()
            .any(|marker| content.starts_with(*marker));
        return Err(damaged(if is_marker {
            "a git conflict marker"
        } else {
            "not a JSON object"
        }));
    }
    let text = std::str::from_utf8(content).map_err(|_| damaged("not UTF-8"))?;
    serde_json::from_str(text).map_err(|error| match text.contains('\r') {
        true => damaged("several rows, with CR between them where LF belongs"),
        false => damaged(format!("not valid JSON at column {}", error.column())),
    })
}

pub fn placed(diagnostic: Diagnostic, path: &Path, line: usize) -> Diagnostic {
    diagnostic
        .detail("file", path.to_string_lossy())
        .detail("line", line)
}

fn bad_line((code, cause): Complaint, path: &Path, number: usize) -> Diagnostic {
    let help = match code {
        _ if cause.contains("git conflict") => {
            "finish the merge: keep the rows of both sides, and delete the markers"
        }
        Code::LogFormatUnknown => {
            "if a newer kittyc wrote it, upgrade; otherwise move that row out of the log"
        }
        _ => "restore the line from git, or remove it",
    };
    let bad = Diagnostic::new(
        code,
        format!("line {number} of `{}` is {cause}", path.display()),
    );
    placed(bad.help(help).detail("cause", cause), path, number)
}

/// Spec Kitty's reader would split a line at any of these three.
pub fn encode(row: &serde_json::Value) -> String {
    let mut line = row.to_string();
    if !line.is_ascii() {
        line = line
            .replace('\u{85}', "\\u0085")
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
    }
    line + "\n"
}

/// Visits the rows of a whole file. One that is not there has none.
pub fn scan_file(path: &Path, visit: impl FnMut(&Row) -> Result<(), Complaint>) -> Result<()> {
    match std::fs::File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        file => scan(
            std::io::BufReader::new(file.or_fail("read", path)?),
            path,
            &mut Position::default(),
            visit,
        ),
    }
}
