//! Finds the reports that one run of the tests wrote. `review.report` is a file, a folder or a glob.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, Result};

/// These hold other projects' reports, or other checkouts'.
const UNSEARCHED: [&str; 4] = [".git", ".kittify", ".worktrees", "node_modules"];

/// The time of a file's last change of any kind, which no program can set back.
type Stamp = (i64, i64);

pub struct ReportFiles {
    root: PathBuf,
    /// From the root.
    pattern: String,
    earlier: HashMap<PathBuf, Stamp>,
}

impl ReportFiles {
    /// Makes sure that no report of an earlier run can speak for the next.
    ///
    /// A folder or glob may match files that are not reports, so those stay, and count only if the run
    /// changes them. Gradle's own reports are removed, or it would not run tests that it thinks are up to date.
    pub fn prepare(root: &Path, pattern: &str) -> Result<ReportFiles> {
        let mut files = ReportFiles {
            root: root.to_owned(),
            pattern: pattern.trim_start_matches("./").to_owned(),
            earlier: HashMap::new(),
        };
        for path in files.matching() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_gradles = name.starts_with("TEST-")
                && path
                    .ancestors()
                    .any(|folder| folder.ends_with("build/test-results"));
            if path == root.join(&files.pattern) || is_gradles {
                fs::remove_file(&path).map_err(|error| Error::io("remove", &path, &error))?;
            } else if let Some(stamp) = stamp(&path) {
                files.earlier.insert(path, stamp);
            }
        }
        Ok(files)
    }

    pub fn written(&self) -> Vec<PathBuf> {
        let mut paths = self.matching();
        paths.retain(|path| self.earlier.get(path).copied() != stamp(path));
        paths
    }

    fn matching(&self) -> Vec<PathBuf> {
        let named = self.root.join(&self.pattern);
        if named.is_file() {
            return vec![named];
        }
        if named.is_dir() {
            return xml_files_under(&named).collect();
        }
        let is_literal = |part: &&str| !part.contains(['*', '?', '[', '{']);
        let literal: Vec<&str> = self.pattern.split('/').take_while(is_literal).collect();
        let base = self.root.join(literal.join("/"));
        let rest: Vec<&str> = self
            .pattern
            .trim_end_matches('/')
            .split('/')
            .skip(literal.len())
            .collect();
        let Ok(glob) = GlobBuilder::new(&rest.join("/"))
            .literal_separator(true)
            .build()
        else {
            return vec![];
        };
        let glob = glob.compile_matcher();
        // The glob may name the reports, or the folders that they are in.
        let is_match = |path: &PathBuf| {
            path.strip_prefix(&base)
                .is_ok_and(|below| below.ancestors().any(|part| glob.is_match(part)))
        };
        xml_files_under(&base).filter(is_match).collect()
    }
}

fn xml_files_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_searched = |entry: &DirEntry| {
        entry.depth() == 0 || !UNSEARCHED.iter().any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_searched);
    entries
        .flatten()
        .map(DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|ending| ending == "xml") && path.is_file())
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path)
        .ok()
        .map(|file| (file.ctime(), file.ctime_nsec()))
}
