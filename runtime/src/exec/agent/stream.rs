//! Follows the file that an agent's standard output goes to, a line at a time, while it grows.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use kittyc_compiler::{StreamFormat, limits};

use super::event::{AgentError, AgentEvent, Emit};
use super::transcript::{self, Transcript, Unfinished};
use super::{claude, codex, gemini, opencode};
use crate::files;

/// A longer line is skipped. That does no harm unless it holds the result.
const LINE_BYTES: usize = 16 * limits::MIB;
/// A line with more objects than this is skipped too, since each costs memory to parse.
const MOST_OBJECTS: usize = 50_000;
/// The most that is read at one time while the agent runs, so that its timeout is still noticed.
const BYTES_PER_LOOK: u64 = 8 * limits::MIB as u64;

/// Turns one line into events. It gives `None` for a line that it has no use for.
pub(super) type ReadLine = fn(&str, Emit) -> Option<()>;

/// None for plain text.
pub(super) fn reader_of(format: StreamFormat) -> Option<ReadLine> {
    match format {
        StreamFormat::Text => None,
        StreamFormat::Claude => Some(claude::read),
        StreamFormat::Codex => Some(codex::read),
        StreamFormat::Gemini => Some(gemini::read),
        StreamFormat::Opencode => Some(opencode::read),
    }
}

pub struct StreamReader {
    /// None if the output is plain text.
    read_line: Option<ReadLine>,
    offset: u64,
    /// The part of a line that has been read.
    line: Vec<u8>,
    is_line_too_long: bool,
    was_last_line_skipped: bool,
    pub transcript: Transcript,
}

impl StreamReader {
    pub fn new(format: StreamFormat) -> StreamReader {
        StreamReader {
            read_line: reader_of(format),
            offset: 0,
            line: vec![],
            is_line_too_long: false,
            was_last_line_skipped: false,
            transcript: Transcript::default(),
        }
    }

    /// Takes in what has been written since the last look.
    pub fn look(&mut self, stdout: &Path) {
        if self.read_line.is_some() {
            self.read(stdout, BYTES_PER_LOOK);
        } else {
            self.transcript.activity = transcript::last_line(&files::read_tail(stdout, 1024).0);
        }
    }

    /// Reads the rest, once the agent has ended.
    pub fn finish(mut self, stdout: &Path) -> Transcript {
        if self.read_line.is_none() {
            let (text, is_whole) = files::read_tail(stdout, limits::STEP_OUTPUT_BYTES);
            return Transcript::of_message(
                text.trim_end_matches(['\n', '\r']).to_owned(),
                !is_whole,
            );
        }
        self.read(stdout, u64::MAX);
        if !self.line.is_empty() {
            self.end_line();
        }
        if self.was_last_line_skipped && self.transcript.unfinished() == Some(Unfinished::CutShort)
        {
            let message = "its last line is over the limit of 16 MiB or 50,000 objects".to_owned();
            self.transcript
                .apply(AgentEvent::Error(AgentError::new(message, None)));
        }
        self.transcript
    }

    /// Output that cannot be read is treated as absent, so the stream counts as cut short.
    fn read(&mut self, stdout: &Path, most: u64) {
        let Ok(mut file) = files::open(stdout) else {
            return;
        };
        if file.seek(SeekFrom::Start(self.offset)).is_err() {
            return;
        }
        let mut reader = BufReader::with_capacity(1 << 16, file.take(most));
        while let Ok(buffer) = reader.fill_buf()
            && !buffer.is_empty()
        {
            let newline = memchr::memchr(b'\n', buffer);
            let taken = newline.map_or(buffer.len(), |at| at + 1);
            self.is_line_too_long |= self.line.len() + taken > LINE_BYTES;
            if !self.is_line_too_long {
                self.line.extend_from_slice(&buffer[..taken]);
            }
            reader.consume(taken);
            self.offset += taken as u64;
            if newline.is_some() {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.was_last_line_skipped = self.is_line_too_long || has_too_many_objects(&self.line);
        if let Some(read_line) = self.read_line
            && !self.was_last_line_skipped
            && let Ok(line) = str::from_utf8(&self.line)
        {
            let line = line.trim_start_matches('\u{feff}').trim_start();
            if line.starts_with('{') {
                read_line(line, &mut |event| self.transcript.apply(event));
            }
        }
        self.line.clear();
        self.is_line_too_long = false;
    }
}

pub(super) fn has_too_many_objects(line: &[u8]) -> bool {
    line.len() > MOST_OBJECTS && memchr::memchr_iter(b'{', line).count() > MOST_OBJECTS
}
