//! Locks on files, which end with the process that holds them.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::open::{open, open_in_folder};
use crate::Result;
use crate::error::OrFail;

/// An exclusive `flock`, held until the file is dropped. None if another holds it for all of `patience`.
pub fn lock(path: &Path, patience: Duration) -> Result<Option<File>> {
    let open =
        || open_in_folder(File::options().create(true).append(true), path).or_fail("open", path);
    let mut file = open()?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) if is_still_named(&file, path) => return Ok(Some(file)),
            // Python's `filelock` deletes the file when it lets go, and a lock on that keeps nobody out.
            Ok(()) => file = open()?,
            Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(None),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error).or_fail("lock", path),
        }
    }
}

pub fn is_locked(path: &Path) -> bool {
    open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Whether a path still leads to a file that was opened through it.
pub(super) fn is_still_named(file: &File, path: &Path) -> bool {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    fs::metadata(path)
        .is_ok_and(|named| file.metadata().map(identity).ok() == Some(identity(named)))
}
