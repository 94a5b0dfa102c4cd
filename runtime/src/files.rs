//! Opening files safely, files that survive a crash, and locks.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kittyc_compiler::limits;
use rustix::fs::OFlags;
use rustix::io::Errno;
use serde::Serialize;

use crate::encoding::{self, sha256};
use crate::error::OrFail;
use crate::{Result, platform};

/// Opens a regular file. A named pipe or a device is an error, since it could keep kittyc waiting for ever.
pub fn open_with(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    open_with_flags(options, OFlags::empty(), path)
}

#[expect(clippy::disallowed_methods, reason = "this is the safe way to call it")]
fn open_with_flags(options: &mut OpenOptions, flags: OFlags, path: &Path) -> io::Result<File> {
    let not_regular =
        || io::Error::other("it is a pipe, a socket or a device, and not a regular file");
    // `NONBLOCK` keeps the opening of a pipe from waiting, and does nothing to a regular file.
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = match options.custom_flags(flags.bits().cast_signed()).open(path) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => {
            return Err(not_regular());
        }
        opened => opened?,
    };
    let kind = file.metadata()?.file_type();
    if kind.is_file() || kind.is_dir() {
        Ok(file)
    } else {
        Err(not_regular())
    }
}

pub fn open(path: &Path) -> io::Result<File> {
    open_with(File::options().read(true), path)
}

/// Opens what the user has named on the command line, which may be a pipe or a device.
#[doc(hidden)]
#[expect(
    clippy::disallowed_methods,
    reason = "the user has asked for this wait"
)]
pub fn open_named(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// An empty file that can be written and read. Its folder is made if need be.
pub fn create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(true);
    open_in_folder(&mut options, path)
}

fn open_in_folder(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    match (open_with(options, path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            open_with(options, path)
        }
        (opened, _) => opened,
    }
}

/// The start of what a reader has.
pub fn read_up_to(reader: impl Read, most_bytes: usize) -> io::Result<Vec<u8>> {
    /// With this much room, most files take one read.
    const USUAL_BYTES: usize = 16 << 10;

    let mut bytes = Vec::with_capacity(most_bytes.min(USUAL_BYTES));
    reader.take(most_bytes as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// All that a reader has. More than `most_bytes` is an error of the kind `FileTooLarge`.
#[doc(hidden)]
pub fn read_within(reader: impl Read, most_bytes: usize) -> io::Result<Vec<u8>> {
    let bytes = read_up_to(reader, most_bytes + 1)?;
    if bytes.len() > most_bytes {
        let message = format!("it is over the limit of {} MiB", most_bytes / limits::MIB);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// A whole file of up to `limits::FILE_BYTES`.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_within(open(path)?, limits::FILE_BYTES)
}

/// For a log or a document, which kittyc must be able to copy whatever its size.
pub fn read_unlimited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[doc(hidden)]
pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(&read(path)?[..])
}

pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = open(from)?;
    io::copy(&mut original, &mut create(to)?).map(drop)
}

/// The SHA-256 of a file of any size.
pub fn hash(path: &Path) -> io::Result<String> {
    encoding::sha256_of_stream(io::BufReader::new(open(path)?))
}

/// Puts on disk a file, or the names in a folder.
pub fn sync(path: &Path) -> io::Result<()> {
    platform::sync_all(&open(path)?)
}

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

/// The path with every link resolved. Its last parts need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => real_path(parent).join(name),
        (Err(_), ..) => path.to_owned(),
    }
}

/// Whether a folder has an entry of this name in this very case, also on a disk that ignores case.
pub fn has_exact_name(folder: &Path, name: &str) -> bool {
    let entries = || fs::read_dir(folder).into_iter().flatten().flatten();
    folder.join(name).exists() && entries().any(|entry| entry.file_name() == name)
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
        let mut options = File::options();
        let draft = open_with_flags(options.create(true).append(true), OFlags::NOFOLLOW, path)?;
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
        .and_then(|()| new.iter().try_for_each(|parent| sync(parent)))
        .or_fail("create", folder)
}

/// For what is cheap to lose in a crash.
pub fn write_scratch(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    create(path)
        .and_then(|mut file| file.write_all(content.as_ref()))
        .or_fail("write", path)
}

/// Like `write_scratch`, without holding the whole text in memory.
pub fn write_scratch_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let mut writer = BufWriter::new(create(path)?);
        serde_json::to_writer(&mut writer, value)?;
        writer.flush()
    };
    write().or_fail("write", path)
}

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

pub fn read_start(path: &Path, most: usize) -> io::Result<String> {
    let bytes = read_up_to(open(path)?, most)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The end of a file, and whether that is all of it. A missing file is empty.
pub fn read_tail(path: &Path, most: usize) -> (String, bool) {
    let mut bytes = Vec::new();
    let skipped = open(path).and_then(|mut file| {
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
