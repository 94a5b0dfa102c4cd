//! The editor's open files laid over the disk, and a compiler for each project that they are in.

use std::collections::BTreeMap;
use std::io;
use std::mem::{replace, take};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gen_lsp_types::{
    Diagnostic, DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    PublishDiagnosticsParams, TextDocumentContentChangeEvent, Uri,
};
use kittyc_compiler::{Compiler, Files, Source, locked};
use kittyc_runtime::{Disk, Project};

use super::convert;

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

struct OpenFile {
    /// As the editor spells it.
    uri: Uri,
    root: PathBuf,
    version: i32,
    /// An edit always gets an answer, even if the diagnostics are the same.
    awaits_answer: bool,
}

#[derive(Default)]
pub struct Workspace {
    buffers: Arc<Buffers>,
    /// By the root of each project that has an open file.
    compilers: BTreeMap<PathBuf, Compiler>,
    open: BTreeMap<PathBuf, OpenFile>,
    /// The diagnostics that the editor has for each file.
    published: BTreeMap<PathBuf, PublishDiagnosticsParams>,
    /// The mistakes in missions and policies that are not open. They are looked for only when the editor is idle.
    in_closed_files: BTreeMap<PathBuf, Vec<Diagnostic>>,
    may_have_changed: bool,
    may_affect_closed_files: bool,
}

impl Workspace {
    /// The compiler of the file's project, if the file is kittyc's.
    pub fn compiler_of(&self, path: &Path) -> Option<&Compiler> {
        let compiler = match self.open.get(path) {
            Some(open) => self.compilers.get(&open.root),
            None => self.compilers.values().next(),
        };
        compiler.filter(|compiler| compiler.owns(path))
    }

    pub fn open(&mut self, params: DidOpenTextDocumentParams) {
        let document = params.text_document;
        self.set_text(document.uri, document.version, document.text);
    }

    /// The server asks for whole documents, but some editors send only the part that has changed.
    pub fn change(&mut self, params: DidChangeTextDocumentParams) {
        use TextDocumentContentChangeEvent::*;

        let uri = params.text_document.text_document_identifier.uri;
        let Some(path) = convert::path(&uri) else {
            return;
        };
        let mut text = locked(&self.buffers.0)
            .get(&path)
            .cloned()
            .unwrap_or_default();
        for change in params.content_changes {
            text = match change {
                TextDocumentContentChangeWholeDocument(whole) => whole.text,
                TextDocumentContentChangePartial(part) => {
                    let source = Source::new(&path, text);
                    let start = convert::offset(&source, part.range.start);
                    let end = convert::offset(&source, part.range.end).max(start);
                    [&source.text()[..start], &part.text, &source.text()[end..]].concat()
                }
            };
        }
        self.set_text(uri, params.text_document.version, text);
    }

    pub fn close(&mut self, params: DidCloseTextDocumentParams) {
        let Some(path) = convert::path(&params.text_document.uri) else {
            return;
        };
        locked(&self.buffers.0).remove(&path);
        self.open.remove(&path);
        self.compilers
            .retain(|root, _| self.open.values().any(|open| open.root == *root));
        self.disk_has_changed();
    }

    fn set_text(&mut self, uri: Uri, version: i32, text: String) {
        let Some(path) = convert::path(&uri).filter(|path| path.is_absolute()) else {
            return;
        };
        let is_new = !self.open.contains_key(&path);
        let root = if is_new {
            let Ok(project) = Project::find(&path) else {
                return;
            };
            self.compilers
                .entry(project.root.clone())
                .or_insert_with(|| project.compiler_of(self.buffers.clone()));
            project.root
        } else {
            self.open[&path].root.clone()
        };
        let file = OpenFile {
            uri,
            root,
            version,
            awaits_answer: true,
        };
        locked(&self.buffers.0).insert(path.clone(), text);
        self.open.insert(path.clone(), file);
        self.in_closed_files.remove(&path);
        // A new file may change what its folder lists.
        self.refresh(|seen| is_new || seen == path);
        self.may_affect_closed_files = true;
    }

    pub fn disk_has_changed(&mut self) {
        self.refresh(|_| true);
        self.may_affect_closed_files = true;
    }

    fn refresh(&mut self, is_stale: impl Fn(&Path) -> bool) {
        for compiler in self.compilers.values_mut() {
            compiler.refresh(&is_stale);
        }
        self.may_have_changed = true;
    }

    /// Reads the disk again. After an edit it checks the closed files too, since a policy can break a mission.
    pub fn use_idle_time(&mut self) {
        self.refresh(|_| true);
        let was_edited = take(&mut self.may_affect_closed_files);
        // Another program may have corrected those.
        let shows_mistakes_in_closed_files = !self.in_closed_files.is_empty();
        if !was_edited && !shows_mistakes_in_closed_files {
            return;
        }
        self.in_closed_files.clear();
        for compiler in self.compilers.values() {
            for path in [compiler.missions(), compiler.policy_files(None)].concat() {
                if self.open.contains_key(&path) || !path.starts_with(compiler.root()) {
                    continue;
                }
                let diagnostics = diagnostics_in(compiler, &path);
                if !diagnostics.is_empty() {
                    self.in_closed_files.insert(path, diagnostics);
                }
            }
        }
    }

    /// The diagnostics that differ from what the editor has.
    pub fn changed_diagnostics(&mut self) -> Vec<PublishDiagnosticsParams> {
        if !take(&mut self.may_have_changed) {
            return vec![];
        }
        let current = self.current_diagnostics();
        let mut changed = Vec::new();
        for (path, params) in &current {
            let awaits_answer = match self.open.get_mut(path) {
                Some(open) => take(&mut open.awaits_answer),
                None => false,
            };
            if awaits_answer || self.published.get(path) != Some(params) {
                changed.push(params.clone());
            }
        }
        let published_earlier = replace(&mut self.published, current);
        for (path, earlier) in published_earlier {
            if !self.published.contains_key(&path) {
                changed.push(PublishDiagnosticsParams::new(earlier.uri, None, vec![]));
            }
        }
        changed
    }

    fn current_diagnostics(&self) -> BTreeMap<PathBuf, PublishDiagnosticsParams> {
        let mut current = BTreeMap::new();
        for (path, open) in &self.open {
            if let Some(compiler) = self.compiler_of(path) {
                let params = PublishDiagnosticsParams {
                    uri: open.uri.clone(),
                    version: Some(open.version),
                    diagnostics: diagnostics_in(compiler, path),
                };
                current.insert(path.clone(), params);
            }
        }
        for (path, diagnostics) in &self.in_closed_files {
            if let Some(uri) = convert::file_uri(path) {
                let params = PublishDiagnosticsParams::new(uri, None, diagnostics.clone());
                current.insert(path.clone(), params);
            }
        }
        current
    }
}

fn diagnostics_in(compiler: &Compiler, path: &Path) -> Vec<Diagnostic> {
    let diagnostics = compiler.diagnostics_in(path);
    diagnostics.iter().filter_map(convert::diagnostic).collect()
}
