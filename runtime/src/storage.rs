//! Files that survive a crash, locks, and names that stay inside their folder.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use crate::Result;
use crate::error::OrFail;

/// Afterwards the file is whole: as it was, or as it should be.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(Path::new("."));
    create_folder(folder)?;
    let permissions = fs::metadata(path).map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let write = || {
        let mut draft =
            tempfile::Builder::new().prefix(".kittyc-").permissions(permissions).tempfile_in(folder)?;
        draft.as_file_mut().write_all(content.as_ref())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().or_fail("write", path)
}

/// A folder whose name is on disk too, as is that of each new folder above it.
pub fn create_folder(folder: &Path) -> Result<()> {
    let new: Vec<&Path> =
        folder.ancestors().take_while(|above| !above.exists()).filter_map(Path::parent).collect();
    fs::create_dir_all(folder)
        .and_then(|()| new.iter().try_for_each(|parent| File::open(parent)?.sync_all()))
        .or_fail("create", folder)
}

/// For what is cheap to lose in a crash.
pub fn write_scratch(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, content))
        .or_fail("write", path)
}

/// An exclusive `flock`, held until the file is dropped. None if another holds it for all of `patience`.
pub fn lock(path: &Path, patience: Duration) -> Result<Option<File>> {
    let open = || File::options().create(true).append(true).open(path);
    let file = open()
        .or_else(|_| path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| open()))
        .or_fail("open", path)?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(None),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error).or_fail("lock", path),
        }
    }
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The end of a file, and whether that is all of it. A missing file is empty.
pub fn read_tail(path: &Path, most: usize) -> (String, bool) {
    let mut bytes = Vec::new();
    let skipped = File::open(path).and_then(|mut file| {
        let skipped = file.metadata()?.len().saturating_sub(most as u64);
        file.seek(SeekFrom::Start(skipped))?;
        file.take(most as u64).read_to_end(&mut bytes).map(|_| skipped)
    });
    (String::from_utf8_lossy(&bytes).into_owned(), skipped.unwrap_or(0) == 0)
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    base16ct::lower::encode_string(&Sha256::digest(bytes))
}

/// Any text as one file name, by Spec Kitty's recipe. Different texts get different names.
pub fn safe_name(text: &str) -> String {
    let runs =
        text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).filter(|run| !run.is_empty());
    let mut safe = runs.collect::<Vec<_>>().join("_").trim_matches(['.', '_']).replace("..", "__");
    if safe != text || safe.len() > 128 || safe.is_empty() {
        safe.truncate(115);
        safe = format!("{safe}-{}", &sha256(text)[..12]);
    }
    safe
}

/// YAML that Python's readers take as it was meant.
pub fn yaml(value: &serde_json::Value) -> String {
    // JSON is YAML too.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}
