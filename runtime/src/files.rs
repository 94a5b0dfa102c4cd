//! Files that survive a crash, and locks.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use serde::Serialize;

use crate::Result;
use crate::encoding::sha256;
use crate::error::OrFail;

/// Afterwards the file is whole: as it was, or as it should be.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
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
        draft.sync_all()?;
        fs::rename(&draft_path, path)
    };
    if let Err(error) = write() {
        let _ = fs::remove_file(&draft_path);
        return Err(error).or_fail("write", path);
    }
    File::open(folder)
        .and_then(|folder| folder.sync_all())
        .or_fail("write", path)
}

/// Appends to a file, and has that on disk. A write that fails leaves the file as it was.
pub fn append_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let open = || File::options().append(true).create(true).open(path);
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
        file.sync_data()?;
        if length_before == 0 {
            File::open(folder)?.sync_all()?;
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
    if let Ok(file) = File::options().write(true).open(path)
        && let Ok(metadata) = file.metadata()
    {
        let _ = file.set_len(metadata.len().saturating_sub(bytes as u64));
        let _ = file.sync_data();
    }
}

/// The path with every link resolved. Its last parts need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => real_path(parent).join(name),
        (Err(_), ..) => path.to_owned(),
    }
}

/// The way from a folder to a path, with `..` where it leads out. Both start at the same place.
pub fn path_from(folder: &Path, path: &Path) -> String {
    let mut way = PathBuf::new();
    for above in folder.ancestors() {
        if let Ok(below) = path.strip_prefix(above) {
            way.extend(below);
            break;
        }
        way.push("..");
    }
    way.to_string_lossy().into_owned()
}

/// Makes a folder ignore itself in git, so that nothing in it gets committed.
pub fn keep_out_of_git(folder: &Path) -> Result<()> {
    let ignore = folder.join(".gitignore");
    if fs::metadata(&ignore).is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    write_scratch(&ignore, "*\n")
}

/// Waits for any other writer of the same file.
fn open_draft(path: &Path) -> std::io::Result<File> {
    loop {
        let no_link = OFlags::NOFOLLOW.bits().cast_signed();
        let draft = File::options()
            .create(true)
            .append(true)
            .custom_flags(no_link)
            .open(path)?;
        draft.lock()?;
        // The writer before may have renamed it.
        if is_still_named(&draft, path) {
            return Ok(draft);
        }
    }
}

/// Whether a path still leads to a file that was opened through it.
fn is_still_named(file: &File, path: &Path) -> bool {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    fs::metadata(path)
        .is_ok_and(|named| file.metadata().map(identity).ok() == Some(identity(named)))
}

/// A folder whose name is on disk too, as is that of each new folder above it.
pub fn create_folder(folder: &Path) -> Result<()> {
    let new: Vec<&Path> = folder
        .ancestors()
        .take_while(|above| !above.exists())
        .filter_map(Path::parent)
        .collect();
    fs::create_dir_all(folder)
        .and_then(|()| {
            new.iter()
                .try_for_each(|parent| File::open(parent)?.sync_all())
        })
        .or_fail("create", folder)
}

/// For what is cheap to lose in a crash.
pub fn write_scratch(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    create_scratch(path)
        .and_then(|mut file| file.write_all(content.as_ref()))
        .or_fail("write", path)
}

/// Like `write_scratch`, without holding the whole text in memory.
pub fn write_scratch_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let mut writer = BufWriter::new(create_scratch(path)?);
        serde_json::to_writer(&mut writer, value)?;
        writer.flush()
    };
    write().or_fail("write", path)
}

fn create_scratch(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create(path)
}

/// An exclusive `flock`, held until the file is dropped. None if another holds it for all of `patience`.
pub fn lock(path: &Path, patience: Duration) -> Result<Option<File>> {
    let open = || File::options().create(true).append(true).open(path);
    let open_in_folder = || {
        open()
            .or_else(|_| {
                path.parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| open())
            })
            .or_fail("open", path)
    };
    let mut file = open_in_folder()?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) if is_still_named(&file, path) => return Ok(Some(file)),
            // Python's `filelock` deletes the file when it lets go, and a lock on that keeps nobody out.
            Ok(()) => file = open_in_folder()?,
            Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(None),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error).or_fail("lock", path),
        }
    }
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub fn read_start(path: &Path, most: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(most as u64)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The end of a file, and whether that is all of it. A missing file is empty.
pub fn read_tail(path: &Path, most: usize) -> (String, bool) {
    let mut bytes = Vec::new();
    let skipped = File::open(path).and_then(|mut file| {
        let skipped = file.metadata()?.len().saturating_sub(most as u64);
        file.seek(SeekFrom::Start(skipped))?;
        file.take(most as u64)
            .read_to_end(&mut bytes)
            .map(|_| skipped)
    });
    (
        String::from_utf8_lossy(&bytes).into_owned(),
        skipped.unwrap_or(0) == 0,
    )
}
