//! The compiler's view of the real disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use kittyc_compiler::{Files, limits, normalize};

use crate::files;
use crate::threads::locked;

pub struct Disk;

/// What the pipes and devices on the command line have given. Each can be read only once, and several passes want it.
static STREAMED: Mutex<BTreeMap<PathBuf, Vec<u8>>> = Mutex::new(BTreeMap::new());

impl Disk {
    /// Lets a path be read even if it is a pipe or a device, as in `kittyc check <(generate)`. Call this only for a
    /// path that the user has named, since it waits for the writer.
    #[doc(hidden)]
    pub fn admit(path: &Path) {
        let is_stream = path.metadata().is_ok_and(|found| files::is_stream(&found));
        // If it cannot be read, the pass that wants it reports that.
        if is_stream
            && let Ok(absolute) = std::path::absolute(path)
            && !locked(&STREAMED).contains_key(&normalize(&absolute))
            && let Ok(bytes) = files::open_named(path).and_then(read_source)
        {
            locked(&STREAMED).insert(normalize(&absolute), bytes);
        }
    }
}

/// It reads one byte past the limit, by which the compiler sees that the file is too large.
fn read_source(file: File) -> io::Result<Vec<u8>> {
    files::read_up_to(file, limits::SOURCE_BYTES + 1)
}

/// A link that leads nowhere was meant to be read, so it must not pass for a file that is absent.
fn unless_broken_link(path: &Path, error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::NotFound && path.is_symlink() {
        return io::Error::other("it is a link to something that is not there");
    }
    error
}

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if let Some(bytes) = locked(&STREAMED).get(path) {
            return Ok(bytes.clone());
        }
        read_source(files::open(path).map_err(|error| unless_broken_link(path, error))?)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        let entry = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let kind = entry.file_type()?;
            Ok((
                entry.file_name().to_string_lossy().into_owned(),
                kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()),
            ))
        };
        fs::read_dir(folder)
            .map_err(|error| unless_broken_link(folder, error))?
            .map(entry)
            .collect()
    }
}
