//! The one way that kittyc starts git.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::exec::Site;
use crate::exec::supervisor::{self, Child, Exit};

/// Why git, or the work on its files, failed. It is mostly in git's own words.
#[derive(Debug)]
pub struct GitError(pub String);

pub type GitResult<T> = Result<T, GitError>;

impl From<std::io::Error> for GitError {
    fn from(error: std::io::Error) -> GitError {
        GitError(error.to_string())
    }
}

impl From<crate::Error> for GitError {
    fn from(error: crate::Error) -> GitError {
        GitError(error.summary())
    }
}

pub struct Git {
    command: Command,
    input: Vec<u8>,
}

pub fn git(folder: &Path) -> Git {
    let mut command = Command::new("git");
    command.current_dir(folder);
    // Inside a git hook these name the hook's repository, which may not be this folder's.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    // A worktree that has lost its `.git` must not be taken for a part of the checkout around it.
    if let Some(worktrees) = folder
        .ancestors()
        .find(|above| above.ends_with(kittyc_engine::event::workspace::WorkspaceOpened::FOLDER))
    {
        command.env("GIT_CEILING_DIRECTORIES", worktrees);
    }
    // Otherwise even a look at the status may write the user's index.
    command.env("GIT_OPTIONAL_LOCKS", "0");
    Git {
        command,
        input: vec![],
    }
}

impl Git {
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Git {
        self.command.args(arguments);
        self
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Git {
        self.args([argument])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    /// Gives it these on standard input, each followed by a NUL.
    pub fn input(mut self, fields: impl IntoIterator<Item: AsRef<OsStr>>) -> Git {
        for field in fields {
            self.input.extend(field.as_ref().as_bytes());
            self.input.push(0);
        }
        self
    }

    /// What it prints. It has a process group of its own, so that Ctrl-C does not cut it off.
    pub fn bytes(mut self) -> GitResult<Vec<u8>> {
        let mut stdin = Stdio::null();
        if !self.input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(&self.input)?;
            file.rewind()?;
            stdin = file.into();
        }
        let started = self.command.stdin(stdin).process_group(0).output();
        let output = started.map_err(|error| GitError(format!("cannot run git: {error}")))?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(GitError(text_of(&output.stderr)))
        }
    }

    pub fn text(self) -> GitResult<String> {
        Ok(text_of(&self.bytes()?))
    }

    /// For a command that prints paths with `-z`.
    pub fn paths(self) -> GitResult<Vec<PathBuf>> {
        Ok(fields(&self.bytes()?).map(path_of).collect())
    }

    /// For a command that changes a repository, and may run the user's hooks. It outlives a kittyc that is killed,
    /// and the next one can wait for it in `folder`.
    pub fn supervised(self, site: &Site, folder: &Path) -> GitResult<()> {
        let child = Child {
            id: "git",
            command: self.command,
            input: None,
            folder,
            name: "git",
            timeout: None,
        };
        let finished = supervisor::run(site, child)?;
        match finished.exit {
            Exit::Code(0) => Ok(()),
            Exit::Code(_) => Err(GitError(finished.last_output())),
            _ => Err(GitError(format!(
                "git {}",
                finished.failure().unwrap_or_default()
            ))),
        }
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// The parts of output in which each ends with a NUL.
pub fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
