//! Finds the files that a glob names.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use walkdir::{DirEntry, WalkDir};

/// These hold other projects' files, or other checkouts'. A glob gets into one only by naming it.
const UNSEARCHED: [&str; 4] = [".git", ".kittify", ".worktrees", "node_modules"];

/// The regular files that match, or are in a folder that matches, in the order of their names.
pub fn files(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let named = root.join(pattern);
    if named.exists() {
        return files_under(&named).collect();
    }
    let parts: Vec<&str> = pattern.trim_end_matches('/').split('/').collect();
    let is_literal = |part: &&&str| !part.contains(['*', '?', '[', '{', '\\']);
    let (literal, rest) = parts.split_at(parts.iter().take_while(is_literal).count());
    let Ok(glob) = GlobBuilder::new(&rest.join("/"))
        .literal_separator(true)
        .build()
    else {
        return vec![];
    };
    let glob = glob.compile_matcher();
    let base = root.join(literal.join("/"));
    let is_match = |path: &PathBuf| {
        path.strip_prefix(&base)
            .is_ok_and(|below| below.ancestors().any(|part| glob.is_match(part)))
    };
    // Without `**`, only the folders that match are worth a look below the pattern's own depth.
    let mut found = Vec::new();
    if rest.iter().any(|part| part.contains("**")) {
        found.extend(files_under(&base).filter(is_match));
    } else {
        let at_depth = walk(WalkDir::new(&base).max_depth(rest.len()));
        for path in at_depth.filter(is_match) {
            found.extend(files_under(&path));
        }
    }
    found
}

/// A file stands for itself.
fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walk(WalkDir::new(folder)).filter(|path| path.is_file())
}

fn walk(folder: WalkDir) -> impl Iterator<Item = PathBuf> {
    let is_searched = |entry: &DirEntry| {
        entry.depth() == 0 || !UNSEARCHED.iter().any(|name| entry.file_name() == *name)
    };
    let entries = folder.sort_by_file_name().into_iter();
    entries
        .filter_entry(is_searched)
        .flatten()
        .map(DirEntry::into_path)
}
