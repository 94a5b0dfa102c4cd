//! How a child has ended, and what it printed last.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::exec::secrets::Secrets;
use crate::{Notice, Observer, StepEnd, files};

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Interrupted,
    WantedTerminal,
    /// Its output showed that waiting for it was of no use.
    GivenUp,
    NotStarted(String),
}

pub struct Finished {
    pub exit: Exit,
    pub elapsed: Duration,
    pub stdout: PathBuf,
    pub stderr: PathBuf,
    pub(super) secrets: Arc<Secrets>,
}

impl Finished {
    /// None if it succeeded.
    pub fn failure(&self) -> Option<String> {
        Some(match &self.exit {
            Exit::Code(0) => return None,
            Exit::Code(code) => format!("exited with status {code}"),
            Exit::Signal(signal) => format!("was ended by signal {signal}"),
            Exit::TimedOut => format!("timed out after {:.1}s", self.elapsed.as_secs_f64()),
            Exit::Interrupted => "was interrupted".to_owned(),
            Exit::WantedTerminal => {
                "tried to read the terminal, which steps do not have".to_owned()
            }
            Exit::GivenUp => "was stopped".to_owned(),
            Exit::NotStarted(cause) => format!("could not start: {cause}"),
        })
    }

    /// Tells the observer that what it saw start under this id has ended.
    pub fn announce_end(&self, observer: &dyn Observer, id: &str, folder: &Path) {
        let failure = self.failure();
        let end = match &self.exit {
            Exit::Interrupted => StepEnd::Interrupted,
            _ => failure.as_deref().map_or(StepEnd::Done, StepEnd::Failed),
        };
        observer.notice(Notice::Ended {
            id,
            elapsed: self.elapsed,
            end,
            last_output: &self.last_output(),
            folder,
        });
    }

    /// For output that people will read. It comes after kittyc's own reading, which looks for the secrets too.
    pub fn mask_output_files(&self) {
        for file in [&self.stdout, &self.stderr] {
            // The step has done its work all the same, and a reader masks the secrets that it knows.
            let _ = self.secrets.mask_file(file);
        }
    }

    pub fn last_output(&self) -> String {
        self.secrets
            .masked(&last_lines(&[&self.stdout, &self.stderr]))
    }
}

pub fn last_lines(files: &[&Path]) -> String {
    const LINES: usize = 15;
    let tails: Vec<String> = files
        .iter()
        .map(|file| files::read_tail(file, 4096).0)
        .collect();
    let last = |tail: &'_ String| {
        let lines: Vec<&str> = tail.trim_end().lines().collect();
        lines[lines.len().saturating_sub(LINES)..].join("\n")
    };
    tails
        .iter()
        .map(last)
        .filter(|lines| !lines.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}
