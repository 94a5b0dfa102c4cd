//! The mission's documents in a worktree. They are copies, since they need not be committed and an agent may not
//! leave its folder. They never go through git: what a step changes in them is copied back after the merge.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::own_files::is_record;
use crate::exec::git::GitResult;
use crate::files;

/// The hash of each document, by its path in the mission's folder.
type Hashes = BTreeMap<String, String>;

pub struct Documents {
    /// The mission's folder.
    pub original: PathBuf,
    pub copy: PathBuf,
    /// Where the copy is while git merges.
    pub aside: PathBuf,
    /// The file that says how each document was when it was last copied.
    pub record: PathBuf,
}

fn hashes_in(folder: &Path) -> io::Result<Hashes> {
    let mut hashes = Hashes::new();
    for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        if entry.path().is_file()
            && !is_record(path)
            && let Some(name) = path.to_str()
        {
            hashes.insert(name.to_owned(), files::hash(entry.path())?);
        }
    }
    Ok(hashes)
}

fn copy_file(from: &Path, to: &Path) -> GitResult<()> {
    files::write_atomically(to, files::read_unlimited(from)?)?;
    Ok(fs::set_permissions(to, fs::metadata(from)?.permissions())?)
}

impl Documents {
    fn as_copied(&self) -> Hashes {
        serde_json::from_slice(&files::read(&self.record).unwrap_or_default()).unwrap_or_default()
    }

    fn note_as_copied(&self, hashes: &Hashes) -> GitResult<()> {
        Ok(files::write_atomically(
            &self.record,
            serde_json::json!(hashes).to_string(),
        )?)
    }

    /// For a new worktree: the versions that git has checked out are nobody's work.
    pub fn start(&self) -> GitResult<()> {
        self.note_as_copied(&hashes_in(&self.copy)?)
    }

    /// Brings the copy up to date, except for the documents that a step has changed in it.
    pub fn refresh(&self) -> GitResult<()> {
        fs::create_dir_all(&self.copy)?;
        let before = self.as_copied();
        let in_copy = hashes_in(&self.copy)?;
        let mut copied = before.clone();
        for (name, hash) in hashes_in(&self.original)? {
            let present = in_copy.get(&name);
            if present != Some(&hash) {
                let was_edited = present.is_some() && present != before.get(&name);
                if was_edited {
                    continue;
                }
                copy_file(&self.original.join(&name), &self.copy.join(&name))?;
            }
            copied.insert(name, hash);
        }
        if copied == before {
            Ok(())
        } else {
            self.note_as_copied(&copied)
        }
    }

    /// The documents that a step has added or changed in the copy.
    pub fn edited(&self) -> GitResult<Hashes> {
        let copied = self.as_copied();
        let mut edited = hashes_in(&self.copy)?;
        edited.retain(|name, hash| copied.get(name) != Some(hash));
        Ok(edited)
    }

    /// Copies the edited documents to the mission's folder. One that has changed there too is put beside it, with
    /// `suffix` added to its name. Returns the paths of those.
    pub fn hand_back(&self, suffix: &str) -> GitResult<Vec<PathBuf>> {
        let copied = self.as_copied();
        let originals = hashes_in(&self.original)?;
        let mut put_beside = Vec::new();
        for (name, hash) in self.edited()? {
            let mut destination = self.original.join(&name);
            match originals.get(&name) {
                Some(original) if *original == hash => continue,
                Some(original) if Some(original) != copied.get(&name) => {
                    destination.add_extension(suffix);
                    put_beside.push(destination.clone());
                }
                _ => {}
            }
            copy_file(&self.copy.join(&name), &destination)?;
        }
        Ok(put_beside)
    }

    pub fn put_aside(&self) -> GitResult<()> {
        fs::create_dir_all(&self.copy)?;
        Ok(fs::rename(&self.copy, &self.aside)?)
    }

    /// It does nothing unless the copy is aside, so it also serves after a crash.
    pub fn put_back(&self) -> GitResult<()> {
        if !self.aside.exists() {
            return Ok(());
        }
        fs::create_dir_all(&self.copy)?;
        fs::remove_dir_all(&self.copy)?;
        Ok(fs::rename(&self.aside, &self.copy)?)
    }
}
