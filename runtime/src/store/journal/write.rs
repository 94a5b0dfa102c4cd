//! Appending to a log: under its lock, to the write-ahead copy first, and on disk before anyone acts.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, limits};

use super::{CopyState, Journal};
use crate::error::OrFail;
use crate::exec::git;
use crate::files::Durable;
use crate::store::Batch;
use crate::{Error, Result, clock, files};

/// As long as Spec Kitty waits.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

impl Journal<'_> {
    /// Takes the lock, catches up, lets `choose_rows` fill a batch, and has that on disk before it returns.
    pub fn append<T>(
        &mut self,
        choose_rows: impl FnOnce(&Journal, &mut Batch) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.lock()?;
        self.catch_up()?;
        let mut batch = Batch::new(&self.folder.slug, self.chain().head());
        let chosen = choose_rows(self, &mut batch)?;
        if batch
            .lines
            .iter()
            .any(|line| line.len() > limits::LOG_LINE_BYTES)
        {
            let message = "this would write a log line over the limit of 16 MiB".to_owned();
            let too_long = limits::exceeded(message, "log_line_bytes", limits::LOG_LINE_BYTES)
                .help("a run stores its mission, templates and policies in one line; make them smaller");
            return Err(too_long.into());
        }
        if !batch.lines.is_empty() {
            let lines = batch.lines.concat();
            self.write(batch.run_id.as_deref(), lines.as_bytes(), batch.durable)?;
        }
        Ok(chosen)
    }

    /// Gives the log the rows that git has erased, and the copy those that git has brought, as with a pull.
    /// Any other write does that too.
    pub fn restore(&mut self) -> Result<()> {
        self.catch_up()?;
        let needs_copy = self.copy_state == CopyState::NeedsRewrite
            && self.copies.is_some()
            && !self.is_copy_final();
        if self.erased_lines().is_empty() && !needs_copy {
            return Ok(());
        }
        let _lock = self.lock()?;
        self.catch_up()?;
        let run_id = self.run_id.clone();
        let no_new_lines = b"";
        self.write(run_id.as_deref(), no_new_lines, Durable::Now)
    }

    /// Moves after a run's end are no part of it, and belong to the branch that they are made on.
    fn is_copy_final(&self) -> bool {
        let (Some(copies), Some(head)) = (&self.copies, self.chain().head()) else {
            return false;
        };
        self.chain().is_completed_or_canceled() && copies.has_event(&head.run_id, &head.id)
    }

    /// What the writes since the last call have had to do, or could not do.
    pub fn take_write_warnings(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.write_warnings)
    }

    fn warn(&mut self, warning: Diagnostic) {
        self.write_warnings
            .retain(|earlier| earlier.code != warning.code);
        self.write_warnings.push(warning);
    }

    fn lock(&self) -> Result<File> {
        if self.project.repository().is_none() {
            self.project.prepare_scratch()?;
        }
        let path = self.project.log_lock(&self.folder.slug);
        files::lock(&path, LOCK_PATIENCE)?.ok_or_else(|| {
            Error::new(
                Code::RunBusy,
                format!(
                    "another program has held the log of `{}` for 30 seconds",
                    self.folder.slug
                ),
                format!("`fuser {}` names it", path.display()),
            )
        })
    }

    fn write(&mut self, run_id: Option<&str>, lines: &[u8], durable: Durable) -> Result<()> {
        let is_plain_append = self.is_plain_append(run_id);
        if self.position.is_torn {
            self.move_torn_line_aside()?;
        }
        let copy = self.write_ahead(run_id, lines, durable)?;
        if let Err(error) = self.write_file(lines, durable) {
            // A write that fails leaves the log as it was, so its rows must not come back from the copy.
            if let Some(copy) = copy {
                files::drop_tail(&copy, lines.len());
            }
            return Err(error);
        }
        if copy.is_some() && self.erased_lines().is_empty() {
            self.copy_state = CopyState::Same;
        }
        self.commit_if_coordinated();
        if is_plain_append {
            self.read_own_lines(lines)
        } else {
            self.catch_up()
        }
    }

    /// Whether a write only adds lines to the file and the run that the journal has read. Any other write creates or
    /// repairs the file, or starts a run, and the file must then be read again.
    fn is_plain_append(&self, run_id: Option<&str>) -> bool {
        let needs_repair = self.position.is_torn
            || self.position.lacks_line_break()
            || !self.erased_lines().is_empty();
        self.file.is_some() && self.run_id.as_deref() == run_id && !needs_repair
    }

    /// Makes the run's copy hold the whole log and the new lines. Returns its path, if the run has one.
    fn write_ahead(
        &mut self,
        run_id: Option<&str>,
        lines: &[u8],
        durable: Durable,
    ) -> Result<Option<PathBuf>> {
        let (Some(copies), Some(run_id)) = (&self.copies, run_id) else {
            return Ok(None);
        };
        if self.copy_state == CopyState::Displaced || self.is_copy_final() {
            return Ok(None);
        }
        // This comes first, so that no error can leave rows in the copy that were reported as not written.
        let branch = copies.branch();
        if self.noted_branch.as_ref() != Some(&branch) {
            copies.note_branch(run_id, &branch)?;
            self.noted_branch = Some(branch);
        }
        let path = copies.path(run_id);
        if self.copy_state == CopyState::Same {
            self.append_to(&path, lines, durable)?;
        } else {
            files::write_atomically(&path, self.whole_log_with(lines)?)?;
        }
        Ok(Some(path))
    }

    fn whole_log_with(&self, lines: &[u8]) -> Result<Vec<u8>> {
        Ok([&self.bytes_read()?, self.erased_lines(), lines].concat())
    }

    fn write_file(&mut self, lines: &[u8], durable: Durable) -> Result<()> {
        if !self.erased_lines().is_empty() {
            return self.write_with_erased_rows(lines);
        }
        if lines.is_empty() {
            return Ok(());
        }
        if self.copy_state == CopyState::Displaced {
            self.warn(self.displaced_warning());
        }
        let path = self.path.clone();
        if self.position.lacks_line_break() {
            self.append_to(&path, &[b"\n", lines].concat(), durable)
        } else {
            self.append_to(&path, lines, durable)
        }
    }

    fn append_to(&mut self, path: &Path, lines: &[u8], durable: Durable) -> Result<()> {
        files::append(path, lines, durable)?;
        // A sync covers the earlier rows of its file too.
        self.unsynced.retain(|unsynced| unsynced != path);
        if durable == Durable::Later {
            self.unsynced.push(path.to_owned());
        }
        Ok(())
    }

    /// Puts on disk the rows of any batch that was to be synced later.
    pub fn sync(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        // A sync that has failed is not tried again, since the system may then report success for data that it has lost.
        for path in std::mem::take(&mut self.unsynced) {
            match files::sync(&path) {
                // A step may have removed the log, and the next write deals with that.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                synced => outcome = outcome.and(synced.or_fail("write", &path)),
            }
        }
        outcome
    }

    /// The file is replaced and not appended to, since git may still be writing the one that is there.
    fn write_with_erased_rows(&mut self, lines: &[u8]) -> Result<()> {
        files::write_atomically(&self.path, self.whole_log_with(lines)?)?;
        let message = format!(
            "`{}` had lost {} of its run, which kittyc has put back from its own copy",
            self.project.relative(&self.path),
            self.count_erased()
        );
        let restored = Diagnostic::new(Code::LogErased, message)
            .help("if you meant to give the run up, `kittyc explain LOG_ROWS_ERASED` says how");
        self.warn(restored);
        // Whatever erased the rows may have taken `meta.json` too.
        match self.chain().in_order().next() {
            Some(first) => self.folder.record_identity(self.project, first),
            None => Ok(()),
        }
    }

    fn displaced_warning(&self) -> Diagnostic {
        let log = self.project.relative(&self.folder.log());
        Diagnostic::new(
            Code::LogDisplaced,
            format!("`{log}` now holds another run, so this one is written only to kittyc's own copy"),
        )
        .help(format!(
            "go back to the branch of this run; `kittyc resume --mission {}` then puts its rows in the log",
            self.folder.slug
        ))
    }

    fn move_torn_line_aside(&mut self) -> Result<()> {
        let path = &self.path;
        let mut file = files::open_with(File::options().read(true).write(true), path)
            .or_fail("write", path)?;
        let mut torn = Vec::new();
        file.seek(SeekFrom::Start(self.position.offset))
            .and_then(|_| file.read_to_end(&mut torn))
            .or_fail("read", path)?;
        let name = format!("torn/{}-{}", self.folder.slug, clock::new_id());
        files::write_atomically(&self.project.prepare_scratch()?.join(name), torn)?;
        file.set_len(self.position.offset).or_fail("write", path)
    }

    /// Spec Kitty resets its coordination worktree when it merges, so rows there last only once committed.
    fn commit_if_coordinated(&mut self) {
        let worktree = self.folder.coordination_worktree(self.project);
        if !self.path.starts_with(&worktree) || !worktree.join(".git").exists() {
            return;
        }
        let message = format!("chore({}): record status events", self.folder.slug);
        self.write_warnings
            .retain(|earlier| earlier.code != Code::LogUncommitted);
        if let Err(failure) = git::commit_file(&self.path, &message) {
            let message = format!(
                "`{}` could not be committed",
                self.project.relative(&self.path)
            );
            let uncommitted = Diagnostic::new(Code::LogUncommitted, message)
                .note(failure.0)
                .help("commit it by hand before `spec-kitty merge`, which discards what is not committed there");
            self.warn(uncommitted);
        }
    }
}
