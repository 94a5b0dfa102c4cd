//! The files that a step builds on or has written: which they are, and their texts for the glossary.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use kittyc_compiler::limits::{self, MIB};
use kittyc_compiler::{Code, Diagnostic, Source};
use kittyc_engine::{TaskId, TermSources};

use super::workbench::Workbench;
use crate::error::OrFail;
use crate::glossary::Document;
use crate::workspaces::is_record;
use crate::{Context, Project, Result, files, globs};

const MOST_FILES: usize = 1000;
/// Of all the files of one step together.
const MOST_BYTES: usize = 16 * MIB;

/// The files of one entry of `reads`: those in the mission's folder, or else those from the project's root.
/// An item or an answer in the entry cannot lead out of the project.
fn files_of_entry(workbench: &Workbench, project: &Project, entry: &str) -> Vec<PathBuf> {
    if entry.trim().is_empty() {
        return vec![];
    }
    let documents = workbench.folder.documents(project);
    let allowed = [
        files::real_path(&documents),
        files::real_path(&project.root),
    ];
    let is_inside = |path: &Path| {
        let real = files::real_path(path);
        allowed.iter().any(|folder| real.starts_with(folder))
    };
    for start in [&documents, &project.root] {
        let named = start.join(entry);
        // A folder outside is not even walked.
        if named.exists() && !is_inside(&named) {
            continue;
        }
        let mut found = globs::files(start, entry);
        found.retain(|path| {
            let is_kittycs = path.strip_prefix(&documents).is_ok_and(is_record);
            is_meant(&named, path) && is_inside(path) && !is_kittycs
        });
        if !found.is_empty() {
            return found;
        }
    }
    vec![]
}

/// A folder stands for its documents, and a file such as `.env` is read only if it is named. Its lines would be quoted
/// in the log.
fn is_meant(named: &Path, found: &Path) -> bool {
    let is_hidden =
        (found.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    named.is_file() || (!is_hidden && (is_prose(found) || !named.is_dir()))
}

/// The paths for a step's prompt. It warns of each entry that names no file.
pub fn paths(
    workbench: &Workbench,
    context: &Context,
    task: &TaskId,
    reads: &[String],
) -> Vec<String> {
    let mut paths = IndexSet::new();
    for entry in reads {
        let found = files_of_entry(workbench, context.project, entry);
        if found.is_empty() && !entry.trim().is_empty() && !is_produced(workbench, entry) {
            let message = format!("`{task}` reads `{entry}`, and the project has no such file");
            let missing = Diagnostic::new(Code::ReadsNothing, message)
                .help("name it from the mission's folder or from the project's root")
                .detail("step_id", task);
            context.warn(&missing);
        }
        paths.extend(found.iter().map(|path| context.project.relative(path)));
    }
    paths.into_iter().take(MOST_FILES).collect()
}

/// Such a file is absent if its step was skipped, and that step warns if it leaves the file out.
fn is_produced(workbench: &Workbench, entry: &str) -> bool {
    let steps = workbench.program.options.steps.iter();
    steps
        .flat_map(|step| &step.produces)
        .any(|product| Path::new(entry).ends_with(product.name()))
}

/// The texts of the files among a step's sources. A file that is no text is left out.
pub fn documents(
    workbench: &Workbench,
    task: &TaskId,
    sources: &TermSources,
) -> Result<Vec<Document>> {
    let own_project = workbench.context.project;
    let in_workspace = sources
        .workspace
        .as_ref()
        .map(|opened| own_project.in_workspace(opened));
    // The gate comes before a new worktree is made.
    let project = in_workspace
        .as_ref()
        .filter(|project| project.root.exists())
        .unwrap_or(own_project);

    let mut paths = IndexSet::new();
    for entry in &sources.reads {
        paths.extend(files_of_entry(workbench, project, entry));
    }
    for name in &sources.documents {
        let written = globs::files(&workbench.folder.documents(project), name);
        paths.extend(written.into_iter().filter(|path| is_prose(path)));
    }
    check_size(task, &paths)?;

    let mut documents = Vec::new();
    for path in paths {
        let bytes = files::read(&path).or_fail("read", &path)?;
        let name = project.relative(&path);
        if bytes.contains(&0) {
            let message = format!("the glossary cannot check `{name}`, which is binary or UTF-16");
            let unread = Diagnostic::new(Code::ReadsNothing, message)
                .help("if it is text, save it as UTF-8; if not, leave it out of `reads`");
            workbench.terms.warn_once(&workbench.context, unread);
            continue;
        }
        let source = Source::new(path, String::from_utf8_lossy(&bytes).into_owned());
        documents.push(Document { name, source });
    }
    Ok(documents)
}

/// A folder also holds code, tables and pictures.
fn is_prose(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["md", "mdx", "markdown", "txt", "rst", "adoc"]
            .iter()
            .any(|known| ending == *known)
    })
}

fn check_size(task: &TaskId, paths: &IndexSet<PathBuf>) -> Result<()> {
    let sizes = paths.iter().filter_map(|path| path.metadata().ok());
    let exceeded = if paths.len() > MOST_FILES {
        let message = format!("`{task}` has more than {MOST_FILES} files for the glossary to read");
        limits::exceeded(message, "reads_files", MOST_FILES)
    } else if sizes.map(|file| file.len()).sum::<u64>() > MOST_BYTES as u64 {
        let message = format!("`{task}` has more than 16 MiB of files for the glossary to read");
        limits::exceeded(message, "reads_bytes", MOST_BYTES)
    } else {
        return Ok(());
    };
    Err(exceeded
        .help("narrow its `reads`, or give it `glossary_check: false`")
        .detail("step_id", task)
        .into())
}
