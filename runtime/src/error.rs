//! What stops a command: one or more diagnostics.

use std::io;
use std::path::Path;

use kittyc_compiler::{Checked, Code, Diagnostic};
use kittyc_engine::Failure;
use kittyc_engine::event::StepResult;

/// At least one is an error. Warnings that came with it stay with it.
#[derive(Debug)]
pub struct Error(pub Vec<Diagnostic>);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error(vec![diagnostic])
    }
}

impl From<Box<Diagnostic>> for Error {
    fn from(diagnostic: Box<Diagnostic>) -> Error {
        Error(vec![*diagnostic])
    }
}

impl From<kittyc_engine::Error> for Error {
    fn from(error: kittyc_engine::Error) -> Error {
        Error(error.0)
    }
}

impl From<Error> for kittyc_engine::Error {
    fn from(error: Error) -> kittyc_engine::Error {
        kittyc_engine::Error(error.0)
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, help: impl Into<String>) -> Error {
        Diagnostic::new(code, message).help(help).into()
    }

    /// `action` is a verb, as in "cannot read FILE".
    pub fn io(action: &str, path: &Path, error: &io::Error) -> Error {
        // The system uses that kind too, for a write past `ulimit -f`.
        let is_over_own_limit =
            error.kind() == io::ErrorKind::FileTooLarge && error.raw_os_error().is_none();
        let failed = Diagnostic::new(
            if is_over_own_limit {
                Code::LimitExceeded
            } else {
                Code::IoFailed
            },
            format!("cannot {action} `{}`: {error}", path.display()),
        );
        failed
            .help("remove the cause and give the same command again")
            .detail("file", path.to_string_lossy())
            .into()
    }

    pub(crate) fn is(&self, code: Code) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.code == code)
    }

    /// The messages of its errors, in one line.
    pub(crate) fn summary(&self) -> String {
        kittyc_engine::Error(self.0.clone()).summary()
    }

    pub(crate) fn interrupted() -> Error {
        Diagnostic::new(Code::Interrupted, "interrupted").into()
    }
}

/// How an attempt ends that Ctrl-C has stopped outside its command.
pub(crate) fn interruption() -> Failure {
    Failure::of_error(StepResult::Failed, &Error::interrupted().into())
}

pub(crate) trait OrFail<T> {
    fn or_fail(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> OrFail<T> for io::Result<T> {
    fn or_fail(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(action, path, &error))
    }
}

/// The value, if there is one. Its warnings are `check`'s to show.
pub(crate) fn checked<T>(checked: Checked<T>) -> Result<T> {
    checked.value.ok_or(Error(checked.diagnostics))
}
