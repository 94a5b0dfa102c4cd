//! What the fuzzers share.

mod one_file;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use self::one_file::OneFile;

pub fn scratch_folder() -> &'static Path {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    FOLDER.path()
}

/// A file that holds these bytes, until the next call.
pub fn on_disk(bytes: &[u8]) -> &'static Path {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| scratch_folder().join("input"));
    std::fs::write(&*FILE, bytes).unwrap();
    &FILE
}
