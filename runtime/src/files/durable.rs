//! Writes that survive a crash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rustix::fs::OFlags;

use super::lock::is_still_named;
use super::open::{is_stream, not_regular, open, open_with, open_with_flags};
use crate::encoding::sha256;
use crate::error::OrFail;
use crate::{Result, platform};

/// Puts on disk a file, or the names in a folder.
pub fn sync(path: &Path) -> io::Result<()> {
    platform::sync_all(&open(path)?)
}

/// Afterwards the file is whole: as it was, or as it should be.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if path.metadata().is_ok_and(|found| is_stream(&found)) {
        return Err(not_regular()).or_fail("replace", path);
    }
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(Path::new("."));
    create_folder(folder)?;
    let name = path.file_name().unwrap_or_default();
    // The same name each time, so that the retry after a crash takes up the draft that was left.
    let draft_path = folder.join(format!(
        ".kittyc-{}",
        &sha256(name.as_encoded_bytes())[..12]
    ));
    let mut draft = open_draft(&draft_path).or_fail("write", path)?;
    let mut write = || {
        draft.set_len(0)?;
        fs::metadata(path).map_or(Ok(()), |old| draft.set_permissions(old.permissions()))?;
        draft.write_all(content.as_ref())?;
        platform::sync_all(&draft)?;
        fs::rename(&draft_path, path)
    };
    if let Err(error) = write() {
        let _ = fs::remove_file(&draft_path);
        return Err(error).or_fail("write", path);
    }
    sync(folder).or_fail("write", path)
}

/// When appended bytes must be on disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Durable {
    Now,
    /// With the next append that is durable now, or with `sync`.
    Later,
}

/// Appends to a file. A write that fails leaves the file as it was.
pub fn append(path: &Path, bytes: &[u8], durable: Durable) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let open = || open_with(File::options().append(true).create(true), path);
    let opened = match open() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            create_folder(folder)?;
            open()
        }
        opened => opened,
    };
    let mut file = opened.or_fail("write", path)?;
    let length_before = file.metadata().or_fail("read", path)?.len();
    let mut write = || {
        file.write_all(bytes)?;
        if durable == Durable::Now {
            platform::sync_data(&file)?;
        }
        if length_before == 0 {
            sync(folder)?;
        }
        Ok(())
    };
    let written = write();
    if written.is_err() {
        let _ = file.set_len(length_before);
    }
    written.or_fail("write", path)
}

/// Takes back the last bytes of a file, as far as that is possible after a failure.
pub fn drop_tail(path: &Path, bytes: usize) {
    if let Ok(file) = open_with(File::options().write(true), path)
        && let Ok(metadata) = file.metadata()
    {
        let _ = file.set_len(metadata.len().saturating_sub(bytes as u64));
        let _ = platform::sync_data(&file);
    }
}

/// Waits for any other writer of the same file.
fn open_draft(path: &Path) -> std::io::Result<File> {
    loop {
        let mut options = File::options();
        let draft = open_with_flags(options.create(true).append(true), OFlags::NOFOLLOW, path)?;
        draft.lock()?;
        // The writer before may have renamed it.
        if is_still_named(&draft, path) {
            return Ok(draft);
        }
    }
}

/// A folder whose name is on disk too, as is that of each new folder above it.
pub fn create_folder(folder: &Path) -> Result<()> {
    let new: Vec<&Path> = folder
        .ancestors()
        .take_while(|above| !above.exists())
        .filter_map(Path::parent)
        .collect();
    fs::create_dir_all(folder)
        .and_then(|()| new.iter().try_for_each(|parent| sync(parent)))
        .or_fail("create", folder)
}
