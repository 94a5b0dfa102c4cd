//! The one type for everything that kittyc has to complain about. Output formats are views of it.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Code, Span, spelling};

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    /// The first is the place of the mistake.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    pub help: Option<String>,
    pub fix: Option<Fix>,
    pub details: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub span: Span,
    pub replacement: String,
    /// Whether it can be applied without a person looking: there is no other likely reading.
    pub safe: bool,
}

impl Diagnostic {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Diagnostic {
            code,
            message,
            labels: vec![],
            notes: vec![],
            help: None,
            fix: None,
            details: Map::new(),
        }
    }

    pub fn at(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push(Label {
            span,
            text: text.into(),
        });
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// The first help given stays, so general advice can follow a suggestion that may not apply.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.get_or_insert(help.into());
        self
    }

    pub fn detail(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(
            key.to_owned(),
            serde_json::to_value(value).unwrap_or_default(),
        );
        self
    }

    /// Offers to replace the text at the first label.
    pub(crate) fn fix(mut self, replacement: String, safe: bool) -> Self {
        self.fix = self.span().map(|span| Fix {
            span: span.clone(),
            replacement,
            safe,
        });
        self
    }

    /// Adds "did you mean", with a fix, if one of the candidates is close to what was written. For a hole,
    /// it lists them all.
    pub fn suggest<'c>(self, written: &str, candidates: impl IntoIterator<Item = &'c str>) -> Self {
        if written == spelling::HOLE {
            return self.detail("candidates", Vec::from_iter(candidates));
        }
        if self.details.contains_key("suggestion") {
            return self;
        }
        let Some(nearest) = spelling::nearest(written, candidates) else {
            return self;
        };
        let replacement = self
            .span()
            .and_then(|span| spelling::respell(span.text(), written, nearest.name));
        let is_safe = nearest.is_slip
            && self
                .span()
                .is_some_and(|span| !spelling::is_listed_beside(span, nearest.name));
        let suggested = self
            .help(format!("did you mean `{}`?", nearest.name))
            .detail("suggestion", nearest.name);
        match replacement {
            Some(replacement) => suggested.fix(replacement, is_safe),
            None => suggested,
        }
    }

    /// Suggests a name that is no misspelling of what was written, so a person must confirm it.
    pub(crate) fn suggest_instead(self, name: &str) -> Self {
        self.help(format!("did you mean `{name}`?"))
            .detail("suggestion", name)
            .fix(name.to_owned(), false)
    }

    pub(crate) fn recoded(self, code: Code) -> Self {
        if self.code == Code::LimitExceeded {
            self
        } else {
            Diagnostic { code, ..self }
        }
    }

    pub fn span(&self) -> Option<&Span> {
        self.labels.first().map(|label| &label.span)
    }

    /// The file that it is about. A mistake in a log has a file and no span.
    #[doc(hidden)]
    pub fn file(&self) -> Option<&Path> {
        match self.span() {
            Some(span) => Some(span.path()),
            None => Some(Path::new(self.details.get("file")?.as_str()?)),
        }
    }

    pub fn is_error(&self) -> bool {
        self.code.exit_status() != 0
    }
}

/// A result together with all that was wrong on the way to it. The value is absent if any of that is an error.
#[derive(Clone, Debug)]
pub struct Checked<T> {
    pub value: Option<T>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<T> Checked<T> {
    pub(crate) fn new(value: Option<T>, diagnostics: Vec<Diagnostic>) -> Self {
        let has_error = diagnostics.iter().any(Diagnostic::is_error);
        Checked {
            value: if has_error { None } else { value },
            diagnostics,
        }
    }
}

/// A word that a shell takes as it is.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).map_or_else(|_| String::new(), Into::into)
}

/// "`a`, `b` or `c`", cut short when it is long.
pub fn listed(names: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    const MOST: usize = 12;
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names
        .by_ref()
        .take(MOST)
        .map(|name| format!("`{name}`"))
        .collect();
    shown.extend(
        Some(names.count())
            .filter(|more| *more > 0)
            .map(|more| format!("{more} more")),
    );
    match shown.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
