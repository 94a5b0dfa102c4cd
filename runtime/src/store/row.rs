//! Reads a log a row at a time. Fields stay as raw JSON until someone wants them.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use kittyc_compiler::{Code, Diagnostic, Verdict, limits};
use serde::{Deserialize, Serialize};

use super::FORMATS;
use crate::error::OrFail;
use crate::raw_json::{Raw, lenient};
use crate::{Error, Result, files};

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
        if self.kind.json() == "\"annotation\"" {
            Class::Annotation
        } else if starts(self.event_name, "\"retrospective.")
            || starts(self.r#type, "\"Retrospective")
        {
            Class::Retrospective
        } else if self.event_type.is_present() {
            Class::Typed
        } else if self.kind.is_set() {
            Class::Other
        } else if self.to_lane.is_set() || self.from_lane.is_set() {
            Class::Lane
        } else if self.r#type.is_set() || self.event_name.is_set() {
            Class::Other
        } else {
            Class::Unrecognized
        }
    }

    /// The decisions that kittyc recorded with a move or a proposal. None if it did not write the row.
    pub fn decisions(&self) -> Option<Vec<Verdict>> {
        #[derive(Deserialize)]
        struct Holder {
            kittyc_decisions: Vec<Verdict>,
        }
        let field = match self.class() {
            Class::Lane => self.policy_metadata,
            Class::Retrospective => self.payload,
            _ => return None,
        };
        if !field.json().contains("\"kittyc_decisions\"") {
            return None;
        }
        field.parse().map(|holder: Holder| holder.kittyc_decisions)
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
    tail: Vec<u8>,
    /// After the offset stands the start of a row that a crash cut short.
    pub is_torn: bool,
}

impl Position {
    const TAIL_BYTES: usize = 256;

    /// Whether the file still has what was last read, in the same place.
    pub fn is_still_in(&self, file: &File) -> bool {
        let mut tail = vec![0; self.tail.len()];
        let at = self.offset - tail.len() as u64;
        file.read_exact_at(&mut tail, at).is_ok() && tail == self.tail
    }

    /// An editor may save a file with no line break after its last row.
    pub fn lacks_line_break(&self) -> bool {
        self.tail.last().is_some_and(|last| *last != b'\n')
    }

    fn pass(&mut self, line: &[u8]) {
        self.offset += line.len() as u64;
        if line.ends_with(b"\n") {
            self.lines += 1;
        }
        self.tail.clear();
        self.tail
            .extend_from_slice(&line[line.len().saturating_sub(Self::TAIL_BYTES)..]);
    }
}

const MOST_BAD_LINES: usize = 20;

/// Why a line cannot be used.
#[derive(PartialEq)]
pub enum BadRow {
    ConflictMarker,
    /// The text follows "line 3 is".
    Damaged(String),
    /// It holds the row's `kittyc_format`.
    NewerFormat(String),
    Unrecognized,
}

/// Visits each whole row from the position on.
pub fn scan(
    reader: impl BufRead,
    path: &Path,
    position: &mut Position,
    mut visit: impl FnMut(&Row) -> Result<(), BadRow>,
) -> Result<()> {
    let mut lines = Lines::of(reader);
    let mut bad_rows: Vec<(usize, BadRow)> = Vec::new();
    position.is_torn = false;
    while bad_rows.len() < MOST_BAD_LINES {
        let line = lines.next().or_fail("read", path)?;
        if line.is_empty() {
            break;
        }
        let number = position.lines + 1;
        let is_ended = line.ends_with(b"\n");
        if line.len() > limits::LOG_LINE_BYTES && !is_ended {
            let message = format!(
                "line {number} of `{}` is over the limit of 16 MiB",
                path.display()
            );
            let too_long = limits::exceeded(message, "log_line_bytes", limits::LOG_LINE_BYTES);
            return Err(placed(too_long, path, number).into());
        }
        let content = content_of(line);
        let visited = match parse(content) {
            _ if content.is_empty() => Ok(()),
            Ok(row) => visit(&row),
            Err(_) if !is_ended && could_be_cut_short(content) => {
                position.is_torn = true;
                break;
            }
            Err(bad_row) => Err(bad_row),
        };
        if let Err(bad_row) = visited {
            bad_rows.push((number, bad_row));
        }
        position.pass(line);
    }
    if bad_rows.is_empty() {
        return Ok(());
    }
    // A conflict has three markers, and a foreign file is foreign on every line.
    bad_rows.dedup_by(|(_, later), (_, first)| later == first);
    let errors = bad_rows
        .iter()
        .map(|(number, bad_row)| bad_row.diagnostic(path, *number));
    Err(Error(errors.collect()))
}

/// Gives a reader's lines, and copies only those that are split between two fillings of its buffer.
struct Lines<R> {
    reader: R,
    /// The length of the line that was last lent from the reader's buffer.
    lent: usize,
    joined: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    fn of(reader: R) -> Self {
        Lines {
            reader,
            lent: 0,
            joined: vec![],
        }
    }

    /// The line with its break, or empty at the end. One that is over the limit is cut just past that.
    fn next(&mut self) -> io::Result<&[u8]> {
        const MOST_BYTES: usize = limits::LOG_LINE_BYTES + 1;

        self.reader.consume(std::mem::take(&mut self.lent));
        if let Some(end) = memchr::memchr(b'\n', self.reader.fill_buf()?)
            && end < MOST_BYTES
        {
            self.lent = end + 1;
            return Ok(&self.reader.fill_buf()?[..self.lent]);
        }
        self.joined.clear();
        let mut within_limit = self.reader.by_ref().take(MOST_BYTES as u64);
        within_limit.read_until(b'\n', &mut self.joined)?;
        Ok(&self.joined)
    }
}

/// A line without its byte order mark and the blank space around it.
pub fn content_of(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(line)
        .trim_ascii()
}

/// Only the start of a row, or the zeros of a lost block, can be what a crash left.
fn could_be_cut_short(content: &[u8]) -> bool {
    matches!(content.first(), Some(b'{' | 0)) && !content.contains(&b'\r')
}

pub fn parse(content: &[u8]) -> Result<Row<'_>, BadRow> {
    if !content.starts_with(b"{") {
        let markers = [b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"];
        if markers.iter().any(|marker| content.starts_with(*marker)) {
            return Err(BadRow::ConflictMarker);
        }
        return Err(BadRow::Damaged("not a JSON object".to_owned()));
    }
    let text = std::str::from_utf8(content).map_err(|_| BadRow::Damaged("not UTF-8".to_owned()))?;
    serde_json::from_str(text).map_err(|error| {
        BadRow::Damaged(if text.contains('\r') {
            "several rows, with CR between them where LF belongs".to_owned()
        } else {
            format!("not valid JSON at column {}", error.column())
        })
    })
}

pub fn placed(diagnostic: Diagnostic, path: &Path, line: usize) -> Diagnostic {
    diagnostic
        .detail("file", path.to_string_lossy())
        .detail("line", line)
}

/// Refuses a `kittyc_format` that this kittyc cannot read.
pub fn check_format(format: Raw) -> Result<(), BadRow> {
    match format.parse() {
        Some(number) if FORMATS.contains(&number) => Ok(()),
        _ => Err(BadRow::NewerFormat(format.json().to_owned())),
    }
}

impl BadRow {
    fn diagnostic(&self, path: &Path, number: usize) -> Diagnostic {
        const UPGRADE: &str =
            "if a newer kittyc wrote it, upgrade; otherwise move that row out of the log";
        let (code, cause, help) = match self {
            BadRow::ConflictMarker => (
                Code::LogDamaged,
                "a git conflict marker".to_owned(),
                "finish the merge: keep the rows of both sides, and delete the markers",
            ),
            BadRow::Damaged(cause) => (
                Code::LogDamaged,
                cause.clone(),
                "restore the line from git, or remove it",
            ),
            BadRow::NewerFormat(format) => (
                Code::LogFormatUnknown,
                format!(
                    "in format {format}, and this kittyc reads up to format {}",
                    FORMATS.end()
                ),
                UPGRADE,
            ),
            BadRow::Unrecognized => (
                Code::LogFormatUnknown,
                "a row in no format that kittyc knows".to_owned(),
                UPGRADE,
            ),
        };
        let bad = Diagnostic::new(
            code,
            format!("line {number} of `{}` is {cause}", path.display()),
        );
        placed(bad.help(help).detail("cause", cause), path, number)
    }
}

/// Spec Kitty's reader would split a line at any of these three.
pub fn encode(row: &impl Serialize) -> String {
    let mut line = serde_json::to_string(row).expect("a row has only text for keys");
    if !line.is_ascii() {
        line = line
            .replace('\u{85}', "\\u0085")
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
    }
    line + "\n"
}

/// Visits the rows of a whole file. One that is not there has none.
pub fn scan_file(path: &Path, visit: impl FnMut(&Row) -> Result<(), BadRow>) -> Result<()> {
    match files::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        file => scan(
            std::io::BufReader::new(file.or_fail("read", path)?),
            path,
            &mut Position::default(),
            visit,
        ),
    }
}
