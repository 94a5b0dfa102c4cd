//! Opening and reading files, with no endless wait and no endless input.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use kittyc_compiler::limits;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;

use crate::encoding;

/// Opens a regular file. A named pipe or a device is an error, since it could keep kittyc waiting for ever.
pub fn open_with(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    open_with_flags(options, OFlags::empty(), path)
}

#[expect(clippy::disallowed_methods, reason = "this is the safe way to call it")]
pub(super) fn open_with_flags(
    options: &mut OpenOptions,
    flags: OFlags,
    path: &Path,
) -> io::Result<File> {
    // `NONBLOCK` keeps the opening of a pipe from waiting.
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = match options.custom_flags(flags.bits().cast_signed()).open(path) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => {
            return Err(not_regular());
        }
        opened => opened?,
    };
    if is_stream(&file.metadata()?) {
        return Err(not_regular());
    }
    // A child may inherit the file, and some programs refuse one that has this flag.
    fcntl_setfl(&file, fcntl_getfl(&file)? - OFlags::NONBLOCK)?;
    Ok(file)
}

/// Whether it is a pipe, a socket or a device.
#[doc(hidden)]
pub fn is_stream(found: &fs::Metadata) -> bool {
    !found.is_file() && !found.is_dir()
}

pub(super) fn not_regular() -> io::Error {
    io::Error::other("it is a pipe, a socket or a device, and not a regular file")
}

pub fn open(path: &Path) -> io::Result<File> {
    open_with(File::options().read(true), path)
}

/// Opens what may be a pipe or a device: a path from the command line, or one that kittyc has just made.
#[doc(hidden)]
#[expect(clippy::disallowed_methods, reason = "the caller expects a pipe")]
pub fn open_named(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// An empty file that can be written and read. Its folder is made if need be.
pub fn create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(true);
    open_in_folder(&mut options, path)
}

pub(super) fn open_in_folder(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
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
    String::from_utf8(read(path)?)
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is not valid UTF-8"))
}

pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = open(from)?;
    // An earlier copy may be read-only.
    let _ = fs::remove_file(to);
    let mut copy = create(to)?;
    copy.set_permissions(original.metadata()?.permissions())?;
    io::copy(&mut original, &mut copy).map(drop)
}

/// The SHA-256 of a file of any size.
pub fn hash(path: &Path) -> io::Result<String> {
    encoding::sha256_of_stream(io::BufReader::new(open(path)?))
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
