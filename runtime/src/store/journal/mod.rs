//! One mission's log, kept up with what others append to it and with what git erases from it.

mod write;

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, counted};
use kittyc_engine::event::Recorded;

use super::folder::MissionFolder;
use super::row::{self, BadRow, Class, Position, Row};
use super::write_ahead::{Comparison, Copies, LostRuns};
use super::{Chain, LaneRows, RetrospectiveRows};
use crate::error::OrFail;
use crate::{Project, Result, files};

pub struct Journal<'p> {
    project: &'p Project,
    pub folder: MissionFolder,
    /// The file that is read and written.
    pub path: PathBuf,
    /// It is kept open, so that it can be read again after git has put another file at its path.
    file: Option<File>,
    position: Position,
    contents: Contents,
    /// Incremented whenever the events must be read again from the start.
    generation: u64,
    /// The run that this journal has seen. It goes on with that one, whatever git does to the file.
    run_id: Option<String>,
    lost_runs: LostRuns,
    copies: Option<Copies>,
    copy_state: CopyState,
    /// The branch that has been noted beside the copy.
    noted_branch: Option<String>,
    /// The files whose last rows may not be on disk yet.
    unsynced: Vec<PathBuf>,
    /// What writing has had to do, or could not do.
    write_warnings: Vec<Diagnostic>,
}

#[derive(Default)]
struct Contents {
    chain: Chain,
    lanes: LaneRows,
    retrospective: RetrospectiveRows,
}

#[derive(PartialEq)]
enum CopyState {
    /// The write-ahead copy is the same as the file.
    Same,
    /// It is absent, differs or has not been compared, and has no row that the file lacks.
    NeedsRewrite,
    /// Only the copy has these lines. They have been read, and the next write puts them back.
    Erased(Vec<u8>),
    /// The file now holds another run, as after a change of branch. The copy alone serves until that ends.
    Displaced,
}

/// How far someone has read a journal's events.
#[derive(Clone, Copy, PartialEq)]
pub struct ReadMark {
    generation: u64,
    bytes: u64,
    events: usize,
}

pub enum Unread<'j> {
    Events(Vec<&'j Recorded>),
    /// The order may have changed, so all must be read again.
    Everything,
}

impl Contents {
    fn read(&mut self, row: &Row) -> Result<(), BadRow> {
        match row.class() {
            Class::Lane => self.lanes.read_move(row),
            Class::Annotation => self.lanes.read_annotation(row),
            Class::Typed => self.chain.read(row),
            Class::Retrospective => {
                self.retrospective.read(row);
                Ok(())
            }
            Class::Other => Ok(()),
            Class::Unrecognized => Err(BadRow::Unrecognized),
        }
    }
}

impl<'p> Journal<'p> {
    /// Reads without a lock, and writes nothing.
    pub fn open(project: &'p Project, folder: &MissionFolder) -> Result<Journal<'p>> {
        Journal::open_with(project, folder, LostRuns::Unfinished)
    }

    pub fn open_with(
        project: &'p Project,
        folder: &MissionFolder,
        lost_runs: LostRuns,
    ) -> Result<Journal<'p>> {
        let mut journal = Journal {
            project,
            folder: folder.clone(),
            path: PathBuf::new(),
            file: None,
            position: Position::default(),
            contents: Contents::default(),
            generation: 0,
            run_id: None,
            lost_runs,
            copies: None,
            copy_state: CopyState::NeedsRewrite,
            noted_branch: None,
            unsynced: vec![],
            write_warnings: vec![],
        };
        journal.catch_up()?;
        Ok(journal)
    }

    pub fn chain(&self) -> &Chain {
        &self.contents.chain
    }

    pub fn lanes(&self) -> &LaneRows {
        &self.contents.lanes
    }

    pub fn retrospective(&self) -> &RetrospectiveRows {
        &self.contents.retrospective
    }

    pub fn read_mark(&self) -> ReadMark {
        ReadMark {
            generation: self.generation,
            bytes: self.position.offset,
            events: self.chain().in_order().len(),
        }
    }

    pub fn unread_since(&self, mark: ReadMark) -> Unread<'_> {
        if mark.generation == self.generation {
            Unread::Events(self.chain().after(mark.events).collect())
        } else {
            Unread::Everything
        }
    }

    /// Every row again, for those who need more of them than the journal keeps.
    pub fn rows(&self, mut visit: impl FnMut(&Row)) -> Result<()> {
        let mut visit = |row: &Row| {
            visit(row);
            Ok(())
        };
        if let Some(mut file) = self.file.as_ref() {
            file.rewind().or_fail("read", &self.path)?;
            let read_so_far = BufReader::new(file.take(self.position.offset));
            row::scan(
                read_so_far,
                &self.path,
                &mut Position::default(),
                &mut visit,
            )?;
        }
        self.erased_rows(visit)
    }

    /// The rows that only the write-ahead copy has.
    pub fn erased_rows(&self, visit: impl FnMut(&Row) -> Result<(), BadRow>) -> Result<()> {
        row::scan(
            self.erased_lines(),
            &self.path,
            &mut Position::default(),
            visit,
        )
    }

    fn erased_lines(&self) -> &[u8] {
        match &self.copy_state {
            CopyState::Erased(lines) => lines,
            _ => &[],
        }
    }

    /// Reads what has been appended, or all of the log again if it has been rewritten.
    pub fn catch_up(&mut self) -> Result<()> {
        let last_head = self.chain().head_id();
        let logs = self.folder.logs(self.project);
        let file = open_if_present(&logs.live)?;
        let has_only_grown = logs.live == self.path
            && self.erased_lines().is_empty()
            && file
                .as_ref()
                .is_some_and(|file| self.position.is_still_in(file));
        if !has_only_grown {
            self.start_over(logs.live);
            // Rows in a coordination worktree are committed at once, so they need no copy.
            self.copies = None;
            match &logs.superseded {
                // Its lanes are out of date, but a run that began there goes on.
                Some(superseded) => {
                    row::scan_file(superseded, |row| self.contents.chain.read(row))?
                }
                None => self.copies = Copies::of(self.project, &self.folder),
            }
        }
        self.read_new_rows(file)?;
        self.consult_copies()?;
        self.index_new_rows();
        if last_head.is_some_and(|head| !self.chain().has(&head)) {
            return Err(self.lost_events("it was rewritten just now").into());
        }
        if let Some(head) = self.contents.chain.head() {
            self.run_id = Some(head.run_id.clone());
        }
        Ok(())
    }

    /// Takes in the lines that have just been appended, without reading them back. If git has replaced the file
    /// meanwhile, the next `catch_up` finds that.
    fn read_own_lines(&mut self, lines: &[u8]) -> Result<()> {
        row::scan(lines, &self.path, &mut self.position, |row| {
            self.contents.read(row)
        })?;
        self.index_new_rows();
        Ok(())
    }

    fn index_new_rows(&mut self) {
        self.contents.lanes.index_new_moves();
        if self.contents.chain.put_in_order() {
            self.generation += 1;
        }
    }

    fn start_over(&mut self, path: PathBuf) {
        self.path = path;
        self.position = Position::default();
        self.contents = Contents::default();
        self.copy_state = CopyState::NeedsRewrite;
        self.generation += 1;
    }

    fn read_new_rows(&mut self, file: Option<File>) -> Result<()> {
        self.file = file;
        let Some(mut file) = self.file.as_ref() else {
            return Ok(());
        };
        file.seek(SeekFrom::Start(self.position.offset))
            .or_fail("read", &self.path)?;
        let reader = BufReader::with_capacity(1 << 16, file);
        row::scan(reader, &self.path, &mut self.position, |row| {
            self.contents.read(row)
        })
    }

    /// Adds the rows that only a write-ahead copy still has.
    fn consult_copies(&mut self) -> Result<()> {
        let Some(copies) = &self.copies else {
            return Ok(());
        };
        // Writers append the same lines to both, so equal lengths mean that they are still the same.
        let copy_length = self
            .run_id
            .as_ref()
            .and_then(|run_id| copies.length(run_id));
        if self.copy_state == CopyState::Same && copy_length == Some(self.position.offset) {
            return Ok(());
        }
        self.copy_state = CopyState::NeedsRewrite;
        if !copies.exist() {
            return Ok(());
        }
        let in_file = self.chain().run_ids();
        if let Some(own) = &self.run_id
            && copy_length.is_some()
            && !in_file.is_empty()
            && !in_file.contains(own)
        {
            return self.read_copy_alone(copies.path(own));
        }

        let mut file_and_erased = self.bytes_read()?;
        let read_from_file = file_and_erased.len();
        for run_id in self.runs_in_folder(copies) {
            match copies.compare(&run_id, &file_and_erased)? {
                Comparison::Same if self.chain().run_ids().len() == 1 => {
                    self.copy_state = CopyState::Same
                }
                Comparison::Same => {}
                Comparison::Differs { erased } => file_and_erased.extend(erased),
            }
        }
        let erased = file_and_erased.split_off(read_from_file);
        if !erased.is_empty() {
            row::scan(&erased[..], &self.path, &mut Position::default(), |row| {
                self.contents.read(row)
            })?;
            self.copy_state = CopyState::Erased(erased);
        }
        Ok(())
    }

    /// The runs that belong in the file, by the best evidence that git has left.
    fn runs_in_folder(&self, copies: &Copies) -> Vec<String> {
        let in_file = self.chain().run_ids();
        if !in_file.is_empty() {
            return in_file.iter().cloned().collect();
        }
        let expected = self
            .run_id
            .clone()
            .or_else(|| self.folder.meta_text("run_id"));
        Vec::from_iter(expected.or_else(|| copies.lost_run(&self.folder, self.lost_runs)))
    }

    fn read_copy_alone(&mut self, copy: PathBuf) -> Result<()> {
        let file = open_if_present(&copy)?;
        self.start_over(copy);
        self.copy_state = CopyState::Displaced;
        self.read_new_rows(file)
    }

    /// The whole rows that have been read from the file, with a line break at the end.
    fn bytes_read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.position.offset as usize];
        if let Some(file) = &self.file {
            file.read_exact_at(&mut bytes, 0)
                .or_fail("read", &self.path)?;
        }
        if self.position.lacks_line_break() {
            bytes.push(b'\n');
        }
        Ok(bytes)
    }

    /// The error for a log whose run has a hole in it.
    pub fn lost_events(&self, cause: &str) -> Diagnostic {
        let message = format!(
            "the log of `{}` has lost events of its run: {cause}",
            self.folder.slug
        );
        Diagnostic::new(Code::RunLogMissing, message).help(
            "restore `status.events.jsonl` from git; after `spec-kitty doctor --fix`, the rows are in \
             `.kittify/migrations/mission-state/quarantine/`",
        )
    }

    pub fn torn_warning(&self) -> Option<Diagnostic> {
        if !self.position.is_torn {
            return None;
        }
        let message = format!(
            "the last line of `{}` is incomplete, and is ignored",
            self.path.display()
        );
        let torn = Diagnostic::new(Code::LogTorn, message).help("the next write moves it aside");
        Some(row::placed(torn, &self.path, self.position.lines + 1))
    }

    /// For a command that only reads, and so cannot put the rows back.
    pub fn erased_warning(&self) -> Option<Diagnostic> {
        if self.erased_lines().is_empty() || self.is_being_written() {
            return None;
        }
        let message = format!(
            "`{}` has lost {} of its run, which kittyc reads from its own copy",
            self.project.relative(&self.path),
            self.count_erased()
        );
        let erased = Diagnostic::new(Code::LogErased, message)
            .help(format!(
                "`kittyc resume --mission {}` puts them back; `kittyc explain LOG_ROWS_ERASED` says how to give the run up instead",
                self.folder.slug
            ))
            .detail("file", self.path.to_string_lossy());
        Some(erased)
    }

    fn count_erased(&self) -> String {
        counted(
            memchr::memchr_iter(b'\n', self.erased_lines()).count(),
            "row",
        )
    }

    /// A writer is ahead in the copy for a moment, and that is nothing to warn of.
    fn is_being_written(&self) -> bool {
        let length = |file: std::io::Result<std::fs::Metadata>| file.map_or(0, |file| file.len());
        let has_grown =
            !self.position.is_torn && length(self.path.metadata()) != self.position.offset;
        files::is_locked(&self.project.log_lock(&self.folder.slug)) || has_grown
    }
}

fn open_if_present(path: &Path) -> Result<Option<File>> {
    match files::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some).or_fail("read", path),
    }
}
