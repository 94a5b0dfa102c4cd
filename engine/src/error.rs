//! Why a request is refused, or a run cannot go on.

use kittyc_compiler::{Code, Diagnostic};

/// At least one of the diagnostics is an error.
#[derive(Clone, Debug)]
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

impl Error {
    pub fn new(code: Code, message: impl Into<String>, help: impl Into<String>) -> Error {
        Diagnostic::new(code, message).help(help).into()
    }

    pub fn is(&self, code: Code) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.code == code)
    }

    fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// The messages of its errors, in one line.
    pub fn summary(&self) -> String {
        let messages: Vec<&str> = self.errors().map(|error| error.message.as_str()).collect();
        messages.join("; ")
    }

    /// A line for each error that has a place in a file, with its help, for whoever is to mend it.
    pub fn places(&self) -> String {
        let mut lines = Vec::new();
        for error in self.errors() {
            let Some(span) = error.span() else { continue };
            lines.push(format!(
                "{}:{}: {}",
                span.path().display(),
                span.line(),
                error.message
            ));
            if let Some(help) = &error.help {
                lines.push(format!("  help: {help}"));
            }
        }
        lines.join("\n")
    }
}
