//! Reading a file through whatever holds it: the disk, an editor's buffers or a run's stored text.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use crate::{Code, Diagnostic, Source, limits};

/// The compiler's only view of the world.
pub trait Files: Send + Sync {
    /// It may stop once it has more than `limits::SOURCE_BYTES`.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// The names in a folder, each with whether it is a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>>;
}

/// `Ok(None)` if there is no such file.
pub type Content = Result<Option<Arc<Source>>, Box<Diagnostic>>;

pub fn load(files: &dyn Files, path: &Path) -> Content {
    let start = || Source::new(path, String::new()).span(0..0);
    let bytes = match files.read(path) {
        Ok(bytes) => bytes,
        Err(error) if is_absent(&error) => return Ok(None),
        Err(error) => {
            let unreadable =
                Diagnostic::new(Code::IoFailed, format!("cannot read this file: {error}"));
            return Err(unreadable
                .at(start(), "")
                .help(if error.kind() == ErrorKind::PermissionDenied {
                    "look at its permissions"
                } else {
                    "put a regular file in its place, or remove it"
                })
                .into());
        }
    };
    if bytes.len() > limits::SOURCE_BYTES {
        let large = limits::exceeded(
            "this file is over the limit of 16 MiB".into(),
            "source_bytes",
            limits::SOURCE_BYTES,
        );
        return Err(large.at(start(), "").help("split it").into());
    }
    String::from_utf8(bytes)
        .map(|text| Some(Source::new(path, text)))
        .map_err(|error| {
            let readable =
                Source::new(path, String::from_utf8_lossy(error.as_bytes()).into_owned());
            let at = readable.text().find('\u{fffd}').unwrap_or(0);
            let garbled = Diagnostic::new(Code::FileUnreadable, "this file is not UTF-8");
            garbled
                .at(readable.span(at..at + 1), "")
                .help("save it again with the encoding UTF-8")
                .into()
        })
}

pub fn is_absent(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        NotFound | NotADirectory | IsADirectory | InvalidFilename | InvalidInput
    )
}
