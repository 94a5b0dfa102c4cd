//! Source text and places in it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The folder that the files of the standard library appear to be in.
pub const STDLIB_ROOT: &str = "<stdlib>";

pub struct Source {
    path: PathBuf,
    text: String,
    had_mark: bool,
    line_starts: OnceLock<Vec<usize>>,
    /// Set if the text is a value in another file, as a mission's `policy` is. Its spans are then that file's.
    host: Option<(Arc<Source>, Placement)>,
}

impl Source {
    /// A byte order mark is dropped, and a lone CR ends a line, so that places are those that an editor shows.
    pub fn new(path: impl Into<PathBuf>, mut text: String) -> Arc<Source> {
        let had_mark = text.starts_with('\u{feff}');
        if had_mark {
            text.remove(0);
        }
        if memchr::memchr_iter(b'\r', text.as_bytes())
            .any(|at| text.as_bytes().get(at + 1) != Some(&b'\n'))
        {
            text = text
                .split("\r\n")
                .map(|part| part.replace('\r', "\n"))
                .collect::<Vec<_>>()
                .join("\r\n");
        }
        Arc::new(Source {
            path: path.into(),
            text,
            had_mark,
            line_starts: OnceLock::new(),
            host: None,
        })
    }

    /// The line ending that new lines in this file are to have.
    pub(crate) fn line_break(&self) -> &'static str {
        if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    /// A value of this file as a source of its own.
    pub(crate) fn embedded(self: &Arc<Self>, value: &str, placement: Placement) -> Arc<Source> {
        Arc::new(Source {
            path: self.path.clone(),
            text: value.to_owned(),
            had_mark: false,
            line_starts: OnceLock::new(),
            host: Some((self.clone(), placement)),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What to put back in front of the text when the file is rewritten.
    pub fn byte_order_mark(&self) -> &'static str {
        if self.had_mark { "\u{feff}" } else { "" }
    }

    /// The character at a line and a byte column, counted from 1, as JSON errors give them.
    pub fn at(self: &Arc<Self>, line: usize, column: usize) -> Span {
        let at = self
            .line_starts()
            .get(line.saturating_sub(1))
            .map_or(0, |start| start + column.saturating_sub(1));
        self.span(at..at + 1)
    }

    pub fn is_builtin(&self) -> bool {
        self.path.starts_with(STDLIB_ROOT)
    }

    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        if let Some((host, placement)) = &self.host {
            return host.span(placement.range(&range));
        }
        let start = self.text.floor_char_boundary(range.start);
        Span {
            source: self.clone(),
            range: start..self.text.ceil_char_boundary(range.end.max(start)),
        }
    }

    pub fn line_starts(&self) -> &[usize] {
        let after_newlines = || memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1);
        self.line_starts
            .get_or_init(|| std::iter::once(0).chain(after_newlines()).collect())
    }

    /// The line, counted from 0, and its text up to the offset.
    pub fn line_before(&self, offset: usize) -> (usize, &str) {
        let line = self.line_starts().partition_point(|start| *start <= offset) - 1;
        (line, &self.text[self.line_starts()[line]..offset])
    }

    /// The positions of rising offsets, without counting a long line again for each.
    pub fn positions(
        &self,
        offsets: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = (usize, usize)> {
        offsets.scan((0, 0, 0), |(last_line, last_offset, column), offset| {
            let (line, before) = self.line_before(offset);
            *column = if line == *last_line {
                *column + self.text[*last_offset..offset].chars().count()
            } else {
                before.chars().count()
            };
            *last_line = line;
            *last_offset = offset;
            Some((line + 1, *column + 1))
        })
    }

    /// Line and column, counted from 1, in characters.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let (line, before) = self.line_before(offset);
        (line + 1, before.chars().count() + 1)
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (self.path == other.path && self.text == other.text)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    pub fn path(&self) -> &Path {
        self.source.path()
    }

    pub fn line(&self) -> usize {
        self.source.line_before(self.range.start).0 + 1
    }

    pub(crate) fn touches(&self, path: &Path, offset: usize) -> bool {
        (self.range.start..=self.range.end).contains(&offset) && self.path() == path
    }
}

/// A use of a name and what it refers to. A definition is a mention of itself.
#[derive(Clone, Debug)]
pub struct Mention {
    pub at: Span,
    pub definition: Span,
}

/// Maps offsets in a scalar's value to offsets in the file, across quotes, escapes, folding and indentation.
pub(crate) struct Placement {
    /// The value's offset and the file's, wherever the distance between them changes.
    pub jumps: Vec<(usize, usize)>,
    pub end: usize,
}

impl Placement {
    pub fn identity() -> Self {
        Placement {
            jumps: vec![(0, 0)],
            end: usize::MAX,
        }
    }

    pub fn range(&self, range: &Range<usize>) -> Range<usize> {
        let place = |offset: usize| {
            let (from, to) =
                self.jumps[self.jumps.partition_point(|(from, _)| *from <= offset) - 1];
            (to + offset - from).min(self.end)
        };
        let start = place(range.start);
        start..if range.is_empty() {
            start
        } else {
            place(range.end - 1) + 1
        }
    }
}
