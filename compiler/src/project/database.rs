//! The salsa database. Files and folders become inputs when a query first asks for them.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use salsa::Setter;
use serde::{Deserialize, Serialize};

use crate::files::{Content, Files, is_absent, load};
use crate::{Code, Diagnostic, STDLIB_ROOT, Source};

#[derive(Clone, Default)]
pub struct Environment {
    pub root: PathBuf,
    pub variables: std::collections::HashMap<String, String>,
}

/// What a run stores beside its files. Logs hold this, so its fields are a format.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredRun {
    /// False for a run in format 1, which stores nothing of this.
    pub has_flow_keys: bool,
    /// For each stored mission, the stored file that each of its `uses` names.
    pub calls: BTreeMap<String, BTreeMap<String, String>>,
}

#[salsa::input]
pub struct File {
    pub content: Content,
}

#[salsa::input]
pub struct Folder {
    pub entries: Vec<(String, bool)>,
    /// Why it could not be listed, if it is there.
    pub error: Option<String>,
}

#[salsa::db]
pub trait Db: salsa::Database {
    fn environment(&self) -> &Environment;
    /// Set if the files are those that a run keeps in its log.
    fn stored_run(&self) -> Option<&StoredRun>;
    fn file(&self, path: &Path) -> File;
    fn folder(&self, path: &Path) -> Folder;
}

#[salsa::db]
pub struct Database {
    storage: salsa::Storage<Self>,
    environment: Environment,
    pub stored_run: Option<StoredRun>,
    world: Arc<dyn Files>,
    files: Mutex<FxHashMap<PathBuf, File>>,
    folders: Mutex<FxHashMap<PathBuf, Folder>>,
}

#[salsa::db]
impl salsa::Database for Database {}

/// Locks a mutex even if a thread has panicked while holding it. That panic is reported where it happened.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[salsa::db]
impl Db for Database {
    fn environment(&self) -> &Environment {
        &self.environment
    }

    fn stored_run(&self) -> Option<&StoredRun> {
        self.stored_run.as_ref()
    }

    fn file(&self, path: &Path) -> File {
        *locked(&self.files)
            .entry(path.to_owned())
            .or_insert_with(|| File::new(self, self.load(path)))
    }

    fn folder(&self, path: &Path) -> Folder {
        *locked(&self.folders)
            .entry(path.to_owned())
            .or_insert_with(|| {
                let (entries, error) = self.list(path);
                Folder::new(self, entries, error)
            })
    }
}

impl Database {
    pub fn new(
        world: Arc<dyn Files>,
        environment: Environment,
        storage: salsa::Storage<Self>,
    ) -> Self {
        Database {
            storage,
            environment,
            stored_run: None,
            world,
            files: Mutex::default(),
            folders: Mutex::default(),
        }
    }

    fn world_of(&self, path: &Path) -> &dyn Files {
        if path.starts_with(STDLIB_ROOT) {
            &Stdlib
        } else {
            &*self.world
        }
    }

    fn load(&self, path: &Path) -> Content {
        load(self.world_of(path), path)
    }

    fn list(&self, path: &Path) -> (Vec<(String, bool)>, Option<String>) {
        match self.world_of(path).list(path) {
            Ok(mut entries) => {
                entries.sort();
                (entries, None)
            }
            Err(error) if is_absent(&error) => (vec![], None),
            Err(error) => (vec![], Some(error.to_string())),
        }
    }

    /// The project's files that have been read so far.
    pub fn files_read(&self) -> Vec<PathBuf> {
        let files = locked(&self.files);
        let is_read = |path: &Path, file: &File| {
            !path.starts_with(STDLIB_ROOT) && !matches!(file.content(self), Ok(None))
        };
        files
            .iter()
            .filter(|(path, file)| is_read(path, file))
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// Reads the chosen files and folders again. Only a real change makes a query run again.
    pub fn refresh(&mut self, chosen: impl Fn(&Path) -> bool) {
        let files: Vec<_> = locked(&self.files)
            .iter()
            .filter(|(path, _)| chosen(path))
            .map(|(p, f)| (p.clone(), *f))
            .collect();
        for (path, file) in files {
            let content = self.load(&path);
            if *file.content(self) != content {
                _ = file.set_content(self).to(content);
            }
        }
        let folders: Vec<_> = locked(&self.folders)
            .iter()
            .filter(|(path, _)| chosen(path))
            .map(|(p, f)| (p.clone(), *f))
            .collect();
        for (path, folder) in folders {
            let (entries, error) = self.list(&path);
            if *folder.error(self) != error {
                folder.set_error(self).to(error);
            }
            if *folder.entries(self) != entries {
                folder.set_entries(self).to(entries);
            }
        }
    }
}

/// The text of a file, or None if it is absent or was reported as unreadable.
pub fn text(db: &dyn Db, file: File, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Source>> {
    file.content(db)
        .clone()
        .map_err(|unreadable| diagnostics.push(*unreadable))
        .ok()?
}

pub fn read(db: &dyn Db, path: &Path, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Source>> {
    text(db, db.file(path), diagnostics)
}

/// A query of its own, so that those who ask are not run again at each edit.
#[salsa::tracked(returns(copy))]
fn is_present(db: &dyn Db, file: File) -> bool {
    !matches!(file.content(db), Ok(None))
}

pub fn exists(db: &dyn Db, path: &Path) -> bool {
    is_present(db, db.file(path))
}

pub fn subfolders(db: &dyn Db, folder: &Path) -> Vec<PathBuf> {
    db.folder(folder)
        .entries(db)
        .iter()
        .filter(|(_, is_folder)| *is_folder)
        .map(|(name, _)| folder.join(name))
        .collect()
}

/// The files with that ending, down to `depth` folders below, in the order of their names.
pub fn files_under(db: &dyn Db, folder: &Path, ending: &str, depth: usize) -> Vec<PathBuf> {
    let below = |(name, is_folder): &(String, bool)| match is_folder {
        _ if name.starts_with('.') => vec![],
        true if depth > 0 => files_under(db, &folder.join(name), ending, depth - 1),
        false if name.ends_with(ending) => vec![folder.join(name)],
        _ => vec![],
    };
    db.folder(folder)
        .entries(db)
        .iter()
        .flat_map(below)
        .collect()
}

/// An error for the folder, and for each down to `depth` below it, that cannot be listed. Its files
/// may hold guards, so it must not pass for an empty one.
pub fn unreadable_folders(db: &dyn Db, folder: &Path, depth: usize) -> Vec<Diagnostic> {
    if let Some(error) = db.folder(folder).error(db) {
        let unreadable = Diagnostic::new(
            Code::IoFailed,
            format!("cannot list `{}`: {error}", folder.display()),
        );
        return vec![
            unreadable
                .help("look at its permissions")
                .detail("file", folder),
        ];
    }
    if depth == 0 {
        return vec![];
    }
    subfolders(db, folder)
        .iter()
        .flat_map(|below| unreadable_folders(db, below, depth - 1))
        .collect()
}

/// Removes `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

/// Lists a folder of a world that is only a set of paths.
pub fn children<'p>(paths: impl Iterator<Item = &'p Path>, folder: &Path) -> Vec<(String, bool)> {
    let child = |path: &Path| {
        let mut below = path.strip_prefix(folder).ok()?.iter();
        Some((
            below.next()?.to_string_lossy().into_owned(),
            below.next().is_some(),
        ))
    };
    let mut children: Vec<_> = paths.filter_map(child).collect();
    children.dedup();
    children
}

struct Stdlib;

impl Files for Stdlib {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let name = path.strip_prefix(STDLIB_ROOT).ok().and_then(Path::to_str);
        let found = kittyc_stdlib::FILES
            .iter()
            .find(|(known, _)| Some(*known) == name);
        found
            .map(|(_, text)| text.as_bytes().to_vec())
            .ok_or(ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        let paths = kittyc_stdlib::FILES.iter().map(|(name, _)| Path::new(name));
        Ok(children(
            paths,
            folder.strip_prefix(STDLIB_ROOT).unwrap_or(folder),
        ))
    }
}
