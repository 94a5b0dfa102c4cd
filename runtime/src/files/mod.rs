//! All that kittyc does with files. This file has paths and scratch files.

mod durable;
mod lock;
mod open;

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::durable::{Durable, append, create_folder, drop_tail, sync, write_atomically};
pub use self::lock::{is_locked, lock};
pub use self::open::{
    copy, create, hash, is_stream, open, open_named, open_with, read, read_start, read_tail,
    read_text, read_unlimited, read_up_to, read_within,
};
use crate::Result;
use crate::error::OrFail;

/// The path with every link resolved. Its last parts need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => real_path(parent).join(name),
        (Err(_), ..) => path.to_owned(),
    }
}

/// Whether a folder has an entry of this name in this very case, also on a disk that ignores case.
pub fn has_entry_in_same_case(folder: &Path, name: &str) -> bool {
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
