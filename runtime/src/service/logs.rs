//! What an attempt was given and what it printed. Its output is read a page at a time, so its size does not matter.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_compiler::StreamFormat;
use kittyc_compiler::limits::MIB;
use kittyc_engine::TaskId;
use serde::Serialize;

use crate::context::secrets_of;
use crate::error::OrFail;
use crate::exec::agent::entries::{Entry, EntryReader};
use crate::exec::secrets::Secrets;
use crate::store::attempt_files::{
    AttemptFolders, COMMAND_FILE, MERGED_VERIFY_NAME, PROMPT_FILE, STREAM_FORMAT_FILE, VERIFY_NAME,
    call_name,
};
use crate::{MissionFolder, Project, Result, files, history};

/// A page ends with the first line that reaches this length.
const PAGE_BYTES: u64 = 128 << 10;
/// A longer line is read in pieces, and so is no event.
const LINE_BYTES: u64 = 2 * MIB as u64;
/// The most that is shown of a prompt.
const PROMPT_BYTES: usize = 4 * MIB;

pub struct AttemptFiles {
    pub folder: PathBuf,
    secrets: Secrets,
}

/// What one process of an attempt has written to one of its two streams.
#[derive(Clone, Serialize)]
pub struct OutputFile {
    /// Such as `step.stdout` or `verify.stderr`.
    pub name: String,
    pub bytes: u64,
    #[serde(skip)]
    format: StreamFormat,
}

/// Which page of a file is wanted, by an offset in bytes.
#[derive(Clone, Copy)]
pub enum PageAt {
    From(u64),
    Before(u64),
}

#[derive(Serialize)]
pub struct TranscriptPage {
    pub start: u64,
    /// Where the next page starts.
    pub end: u64,
    pub entries: Vec<Entry>,
}

impl AttemptFiles {
    /// It reads no log, so it is cheap enough to ask again and again.
    pub fn of(
        project: &Project,
        mission: &MissionFolder,
        task: &TaskId,
        attempt: u32,
    ) -> Result<AttemptFiles> {
        let run_id = mission
            .meta_text("run_id")
            .ok_or_else(|| history::no_run(&mission.slug))?;
        let folder = AttemptFolders::of(project, &run_id).folder(task, attempt);
        Ok(AttemptFiles::in_folder(
            folder,
            secrets_of(project, &project.settings_or_default()),
        ))
    }

    pub(super) fn in_folder(folder: PathBuf, secrets: Secrets) -> AttemptFiles {
        AttemptFiles { folder, secrets }
    }

    /// An agent's prompt, or a command's text. None if the attempt was made in another checkout, or has been pruned.
    pub fn prompt(&self) -> Option<String> {
        let mut files = [PROMPT_FILE, COMMAND_FILE]
            .map(|name| self.folder.join(name))
            .into_iter();
        let (text, _) =
            files::read_tail(&files.find(|file| length_of(file).is_some())?, PROMPT_BYTES);
        Some(self.secrets.masked(&text))
    }

    /// Those that are not empty, in the order in which their processes ran.
    pub fn outputs(&self) -> Vec<OutputFile> {
        let (noted, _) = files::read_tail(&self.folder.join(STREAM_FORMAT_FILE), 100);
        let of_agent = serde_json::from_str(&noted).unwrap_or(StreamFormat::Text);
        let calls = (0..)
            .map(call_name)
            .take_while(|call| self.folder.join(format!("{call}.stdout")).exists());
        let processes = calls.map(|call| (call, of_agent)).chain(
            [VERIFY_NAME, MERGED_VERIFY_NAME].map(|check| (check.to_owned(), StreamFormat::Text)),
        );
        let mut outputs = Vec::new();
        for (process, of_stdout) in processes {
            for (stream, format) in [("stdout", of_stdout), ("stderr", StreamFormat::Text)] {
                let name = format!("{process}.{stream}");
                if let Some(bytes @ 1..) = length_of(&self.folder.join(&name)) {
                    outputs.push(OutputFile {
                        name,
                        bytes,
                        format,
                    });
                }
            }
        }
        outputs
    }

    /// The end of a file as one page, of about `most_bytes` at most.
    pub fn read_end(&self, output: &OutputFile, most_bytes: u64) -> Result<TranscriptPage> {
        let mut pages = Vec::new();
        let mut start = output.bytes;
        while start > 0 && output.bytes - start < most_bytes {
            let page = self.read(output, PageAt::Before(start), true)?;
            start = page.start;
            pages.push(page.entries);
        }
        Ok(TranscriptPage {
            start,
            end: output.bytes,
            entries: pages.into_iter().rev().flatten().collect(),
        })
    }

    /// Until the attempt has ended, a last line without a line break is left for later, since it may grow.
    /// Plain text is held back only while it is being written, so that a test runner's dots show.
    pub fn read(&self, output: &OutputFile, at: PageAt, has_ended: bool) -> Result<TranscriptPage> {
        let path = self.folder.join(&output.name);
        let read = || {
            let mut file = BufReader::new(files::open(&path)?);
            let (start, limit) = match at {
                PageAt::From(start) => (start.min(output.bytes), output.bytes),
                PageAt::Before(end) => {
                    let end = end.min(output.bytes);
                    (start_of_page_before(&mut file, end)?, end)
                }
            };
            let mut reader = EntryReader::new(output.format);
            // The reader is shown the page before, so that it knows which events of this one are repeats.
            if output.format != StreamFormat::Text {
                let earlier = start_of_page_before(&mut file, start)?;
                reader.read(&String::from_utf8_lossy(&bytes_between(
                    &mut file, earlier, start,
                )?));
            }
            let mut bytes = match at {
                PageAt::From(_) => page_from(&mut file, start, limit)?,
                PageAt::Before(_) => bytes_between(&mut file, start, limit)?,
            };
            let is_last_line_whole =
                has_ended || (output.format == StreamFormat::Text && is_at_rest(&path));
            if !is_last_line_whole && start + bytes.len() as u64 == output.bytes {
                bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1));
            }
            Ok(TranscriptPage {
                start,
                end: start + bytes.len() as u64,
                entries: reader.read(&self.secrets.masked(&String::from_utf8_lossy(&bytes))),
            })
        };
        read().or_fail("read", &path)
    }
}

fn is_at_rest(path: &Path) -> bool {
    const PAUSE: Duration = Duration::from_millis(200);

    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|idle| idle >= PAUSE))
}

/// None unless it is a plain file. A step could put a link or a pipe in the place of its output.
fn length_of(path: &Path) -> Option<u64> {
    let metadata = fs::symlink_metadata(path).ok()?;
    metadata.is_file().then_some(metadata.len())
}

fn bytes_between(file: &mut BufReader<File>, start: u64, end: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take(end - start).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn page_from(file: &mut BufReader<File>, start: u64, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = bytes_between(file, start, limit.min(start + PAGE_BYTES))?;
    if !bytes.ends_with(b"\n") {
        let rest = limit - start - bytes.len() as u64;
        file.take(rest.min(LINE_BYTES))
            .read_until(b'\n', &mut bytes)?;
    }
    Ok(bytes)
}

/// The start of the line that is a page's length before `end`.
fn start_of_page_before(file: &mut BufReader<File>, end: u64) -> std::io::Result<u64> {
    const STEP_BYTES: u64 = 32 << 10;

    let wanted = end.saturating_sub(PAGE_BYTES);
    let mut searched_from = wanted;
    while searched_from > 0 {
        if wanted - searched_from >= LINE_BYTES {
            return Ok(wanted);
        }
        let earlier = searched_from.saturating_sub(STEP_BYTES);
        if let Some(at) = memchr::memrchr(b'\n', &bytes_between(file, earlier, searched_from)?) {
            return Ok(earlier + at as u64 + 1);
        }
        searched_from = earlier;
    }
    Ok(0)
}
