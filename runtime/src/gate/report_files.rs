//! Finds the reports that one run of the tests wrote. `review.report` is a file, a folder or a glob.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Error, Result, globs};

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
        let mut paths = globs::files(&self.root, &self.pattern);
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "xml"));
        paths
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path)
        .ok()
        .map(|file| (file.ctime(), file.ctime_nsec()))
}
