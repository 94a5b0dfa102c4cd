//! The editor's open files laid over the disk, and a compiler for each project that they are in.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use kittyc_compiler::{Compiler, Files};
use kittyc_runtime::{Disk, Project};
use serde_json::{Value, json};

use super::convert;
use crate::progress::locked;

#[derive(Default)]
struct Buffers(Mutex<BTreeMap<PathBuf, String>>);

impl Files for Buffers {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        locked(&self.0)
            .get(path)
            .map_or_else(|| Disk.read(path), |text| Ok(text.clone().into_bytes()))
    }

    /// A file that has never been saved is in its folder too.
    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        let mut entries = Disk.list(folder).unwrap_or_default();
        for mut below in locked(&self.0)
            .keys()
            .filter_map(|path| Some(path.strip_prefix(folder).ok()?.iter()))
        {
            let entry = below
                .next()
                .map(|name| (name.to_string_lossy().into_owned(), below.next().is_some()));
            entries.extend(entry.filter(|entry| !entries.contains(entry)));
        }
        Ok(entries)
    }
}

struct Open {
    uri: String,
    root: PathBuf,
    version: Value,
    /// None after an edit, which always gets an answer.
    published: Option<Vec<Value>>,
}

#[derive(Default)]
pub struct Workspace {
    buffers: Arc<Buffers>,
    compilers: BTreeMap<PathBuf, Compiler>,
    open: BTreeMap<PathBuf, Open>,
    closed: Vec<String>,
    may_have_changed: bool,
}

impl Workspace {
    /// The file that a message is about and its compiler, if it is kittyc's.
    pub fn file(&self, params: &Value) -> Option<(PathBuf, &Compiler)> {
        let path = convert::path(&params["textDocument"]["uri"])?;
        let compiler = self.open.get(&path).map_or_else(
            || self.compilers.values().next(),
            |open| self.compilers.get(&open.root),
        )?;
        compiler.owns(&path).then_some((path, compiler))
    }

    pub fn notice(&mut self, method: &str, params: &Value) {
        let document = &params["textDocument"];
        let path = convert::path(&document["uri"]).filter(|path| path.is_absolute());
        let changed = params["contentChanges"]
            .as_array()
            .and_then(|changes| changes.last())
            .map(|change| &change["text"]);
        match (method, path) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(path)) => {
                if let Some(text) = changed.unwrap_or(&document["text"]).as_str() {
                    self.edit(path, document, text);
                }
            }
            ("textDocument/didClose", Some(path)) => {
                locked(&self.buffers.0).remove(&path);
                self.closed.extend(
                    self.open
                        .remove(&path)
                        .filter(|open| open.published.is_some())
                        .map(|open| open.uri),
                );
                self.reread_disk();
            }
            ("textDocument/didSave" | "workspace/didChangeWatchedFiles", _) => self.reread_disk(),
            _ => {}
        }
    }

    fn edit(&mut self, path: PathBuf, document: &Value, text: &str) {
        let is_new = locked(&self.buffers.0)
            .insert(path.clone(), text.to_owned())
            .is_none();
        if is_new && let Ok(project) = Project::find(&path) {
            self.compilers
                .entry(project.root.clone())
                .or_insert_with(|| project.compiler_of(self.buffers.clone()));
            let uri = document["uri"].as_str().unwrap_or_default().to_owned();
            self.open.insert(
                path.clone(),
                Open {
                    uri,
                    root: project.root,
                    version: Value::Null,
                    published: None,
                },
            );
        }
        self.open.entry(path.clone()).and_modify(|open| {
            (open.version, open.published) = (document["version"].clone(), None)
        });
        for compiler in self.compilers.values_mut() {
            compiler.refresh(|seen| is_new || seen == path);
        }
        self.may_have_changed = true;
    }

    pub fn reread_disk(&mut self) {
        for compiler in self.compilers.values_mut() {
            compiler.refresh(|_| true);
        }
        self.may_have_changed = true;
    }

    /// The parameters of a `publishDiagnostics` for each file whose diagnostics are not as the editor has them.
    pub fn changed_diagnostics(&mut self) -> Vec<Value> {
        let mut changed: Vec<Value> = self
            .closed
            .drain(..)
            .map(|uri| json!({"uri": uri, "diagnostics": []}))
            .collect();
        if !std::mem::take(&mut self.may_have_changed) {
            return changed;
        }
        for (path, open) in &mut self.open {
            let Some(compiler) = self
                .compilers
                .get(&open.root)
                .filter(|compiler| compiler.owns(path))
            else {
                continue;
            };
            let diagnostics: Vec<Value> = compiler
                .diagnostics_in(path)
                .iter()
                .filter_map(convert::diagnostic)
                .collect();
            if open.published.as_ref() != Some(&diagnostics) {
                changed.push(
                    json!({"uri": open.uri, "version": open.version, "diagnostics": diagnostics}),
                );
                open.published = Some(diagnostics);
            }
        }
        changed
    }
}
