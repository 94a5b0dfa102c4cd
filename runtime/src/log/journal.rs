//! One mission's log, folded, and kept up with what others append to it.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, limits};
use serde_json::{Value, json};

use super::chain::{self, Chain};
use super::row::{self, Class, Complaint, Position, Row};
use crate::error::OrFail;
use crate::exec::git;
use crate::lanes::Lanes;
use crate::run::event::{Actor, Event};
use crate::run::state::Run;
use crate::{Error, MissionFolder, Project, Result, clock, storage};

/// As long as Spec Kitty waits.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

pub struct Journal<'p> {
    project: &'p Project,
    pub folder: MissionFolder,
    pub path: PathBuf,
    position: Position,
    pub folded: Folded,
    /// Why the last rows could not be committed in the coordination worktree.
    commit_failure: Option<String>,
}

#[derive(Default)]
pub struct Folded {
    pub chain: Chain,
    pub lanes: Lanes,
}

impl Folded {
    fn read(&mut self, row: &Row) -> Result<(), Complaint> {
        match row.class() {
            Class::Lane => self.lanes.read_move(row),
            Class::Annotation => self.lanes.read_annotation(row),
            Class::Typed => self.chain.read(row),
            Class::Retrospective | Class::Other => Ok(()),
            Class::Unrecognized => Err((
                Code::LogFormatUnknown,
                "a row in no format that kittyc knows".to_owned(),
            )),
        }
    }
}

/// Rows to be appended together. Whatever part of them a crash lets through must make sense alone.
pub struct Batch {
    slug: String,
    /// The run and its last event.
    pub link: Option<(String, Option<String>)>,
    lines: Vec<String>,
}

impl Batch {
    pub fn row(&mut self, row: &Value) {
        self.lines.push(row::encode(row));
    }

    /// Returns its id.
    pub fn event(&mut self, event: Event) -> String {
        self.event_by(&Actor::runtime(), event);
        self.link
            .as_ref()
            .and_then(|(_, last)| last.clone())
            .unwrap_or_default()
    }

    /// The next event of the run.
    pub fn event_by(&mut self, actor: &Actor, event: Event) {
        let Value::Object(tagged) = json!(event) else {
            return;
        };
        for (name, mut payload) in tagged {
            let (run_id, prev) = self.link.clone().unzip();
            (payload["run_id"], payload["prev"], payload["actor"]) =
                (json!(run_id), json!(prev.flatten()), json!(actor));
            let id = self.typed(&name, payload);
            self.link
                .iter_mut()
                .for_each(|(_, prev)| *prev = Some(id.clone()));
        }
    }

    /// A row in the envelope that Spec Kitty passes over. Returns its id.
    fn typed(&mut self, name: &str, mut payload: Value) -> String {
        let id = clock::new_id();
        payload["kittyc_format"] = super::FORMAT.into();
        self.row(&json!({
            "aggregate_id": self.slug, "aggregate_type": "Mission", "event_id": id, "event_type": name,
            "payload": payload, "schema_version": "5.0.0", "timestamp": clock::format(clock::now()),
        }));
        id
    }
}

impl<'p> Journal<'p> {
    /// Reads without a lock, and writes nothing.
    pub fn open(project: &'p Project, folder: &MissionFolder) -> Result<Journal<'p>> {
        let (position, folded) = Default::default();
        let mut journal = Journal {
            project,
            folder: folder.clone(),
            path: PathBuf::new(),
            position,
            folded,
            commit_failure: None,
        };
        journal.catch_up()?;
        Ok(journal)
    }

    /// None if no run has started. A run that has forked or lost events is an error.
    pub fn run(&self) -> Result<Option<&Run>> {
        match self.folded.chain.run()? {
            None if self.folder.meta_text("run_id").is_some() => Err(chain::missing(
                &self.folder.slug,
                "`meta.json` names a run, and the log has none",
            )
            .into()),
            run => Ok(run),
        }
    }

    pub fn started(&self) -> Result<&Run> {
        self.run()?.ok_or_else(|| self.unstarted())
    }

    pub fn unstarted(&self) -> Error {
        let slug = &self.folder.slug;
        Error::new(
            Code::MissionNotFound,
            format!("`{slug}` has no run"),
            format!("start one with `kittyc run KEY --mission {slug}`"),
        )
    }

    pub fn torn(&self) -> Option<Diagnostic> {
        self.position.is_torn.then(|| {
            let torn = Diagnostic::new(
                Code::LogTorn,
                format!(
                    "the last line of `{}` is incomplete, and is ignored",
                    self.path.display()
                ),
            );
            row::placed(
                torn.help("the next write moves it aside"),
                &self.path,
                self.position.lines + 1,
            )
        })
    }

    /// Every row again, for those who need more than the fold keeps.
    pub fn rows(&self, mut visit: impl FnMut(&Row)) -> Result<()> {
        row::scan_file(&self.path, |row| {
            visit(row);
            Ok(())
        })
    }

    pub fn catch_up(&mut self) -> Result<()> {
        let (superseded, live) = self.folder.logs(self.project);
        let file = match File::open(&live) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            file => Some(file.or_fail("read", &live)?),
        };
        let mut tail = vec![0; self.position.tail.len()];
        let at = self.position.offset - tail.len() as u64;
        let is_same = file
            .as_ref()
            .is_some_and(|file| file.read_exact_at(&mut tail, at).is_ok())
            && tail == self.position.tail;
        let head = self.folded.chain.head().map(|head| head.id.clone());
        if !is_same || live != self.path {
            (self.position, self.folded, self.path) =
                (Position::default(), Folded::default(), live);
            // Its lanes are out of date, but a run that began there goes on.
            let chain = &mut self.folded.chain;
            superseded.map_or(Ok(()), |path| row::scan_file(&path, |row| chain.read(row)))?;
        }
        if let Some(mut file) = file {
            file.seek(SeekFrom::Start(self.position.offset))
                .or_fail("read", &self.path)?;
            let reader = BufReader::with_capacity(1 << 16, file);
            row::scan(reader, &self.path, &mut self.position, |row| {
                self.folded.read(row)
            })?;
        }
        self.folded.chain.settle(&self.folder.slug);
        match head {
            Some(head) if !self.folded.chain.has(&head) => {
                Err(chain::missing(&self.folder.slug, "it was rewritten just now").into())
            }
            _ => Ok(()),
        }
    }

    /// Takes the lock, catches up, lets `decide` choose rows, and has them on disk before it returns.
    pub fn append<T>(
        &mut self,
        decide: impl FnOnce(&Journal, &mut Batch) -> Result<T>,
    ) -> Result<T> {
        let lock_path = self.project.log_lock(&self.folder.slug)?;
        let _lock = storage::lock(&lock_path, LOCK_PATIENCE)?.ok_or_else(|| {
            let message = format!(
                "another program has held the log of `{}` for 30 seconds",
                self.folder.slug
            );
            Error::new(
                Code::RunBusy,
                message,
                format!("`fuser {}` names it", lock_path.display()),
            )
        })?;
        self.catch_up()?;
        let link = self
            .folded
            .chain
            .head()
            .map(|head| (head.run_id.clone(), Some(head.id.clone())));
        let mut batch = Batch {
            slug: self.folder.slug.clone(),
            link,
            lines: vec![],
        };
        let decided = decide(self, &mut batch)?;
        if batch
            .lines
            .iter()
            .any(|line| line.len() > limits::LOG_LINE_BYTES)
        {
            let large = limits::exceeded(
                "this would write a log line over the limit of 16 MiB".into(),
                "log_line_bytes",
                limits::LOG_LINE_BYTES,
            );
            return Err(large
                .help("a run stores its mission, templates and policies in one line; make them smaller")
                .into());
        }
        if !batch.lines.is_empty() {
            self.write(&batch.lines.concat())?;
            self.commit_if_coordinated();
            // What is on disk is the truth, even for the one who wrote it.
            self.catch_up()?;
        }
        Ok(decided)
    }

    /// Spec Kitty resets its coordination worktree when it merges, so rows there last only once committed.
    fn commit_if_coordinated(&mut self) {
        let worktree = self.folder.coordination_worktree(self.project);
        if self.path.starts_with(&worktree) && worktree.join(".git").exists() {
            let message = format!("chore({}): record status events", self.folder.slug);
            self.commit_failure = git::commit_file(&self.path, &message).err();
        }
    }

    pub fn uncommitted(&self) -> Option<Diagnostic> {
        let failure = self.commit_failure.as_ref()?;
        let warning = Diagnostic::new(Code::LogUncommitted, format!("`{}` could not be committed", self.project.relative(&self.path)))
            .note(failure)
            .help("commit it by hand before `spec-kitty merge`, which discards what is not committed there");
        Some(warning)
    }

    pub fn record(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.append(|journal, batch| {
            journal
                .started()
                .map(|_| events.into_iter().for_each(|event| _ = batch.event(event)))
        })
    }

    fn write(&self, lines: &str) -> Result<()> {
        let (path, is_new) = (&self.path, self.position.offset == 0);
        let folder = path.parent().unwrap_or(path);
        if is_new {
            storage::create_folder(folder)?;
        }
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .or_fail("write", path)?;
        if self.position.is_torn {
            self.move_torn_line_aside(&mut file)?;
        }
        let before = file.metadata().or_fail("read", path)?.len();
        let newline = if self.position.tail.last().is_some_and(|last| *last != b'\n') {
            "\n"
        } else {
            ""
        };
        let written = file
            .write_all(format!("{newline}{lines}").as_bytes())
            .and_then(|()| file.sync_data());
        let written = written.and_then(|()| {
            if is_new {
                File::open(folder)?.sync_all()
            } else {
                Ok(())
            }
        });
        written
            .inspect_err(|_| _ = file.set_len(before))
            .or_fail("write", path)
    }

    fn move_torn_line_aside(&self, file: &mut File) -> Result<()> {
        let mut torn = Vec::new();
        file.seek(SeekFrom::Start(self.position.offset))
            .and_then(|_| file.read_to_end(&mut torn))
            .or_fail("read", &self.path)?;
        let aside = self.project.prepare_scratch()?.join(format!(
            "torn/{}-{}",
            self.folder.slug,
            clock::new_id()
        ));
        storage::write_atomically(&aside, torn)?;
        file.set_len(self.position.offset)
            .or_fail("write", &self.path)
    }
}
