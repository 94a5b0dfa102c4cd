//! Changed files, in words.

use kittyc_compiler::counted;
use kittyc_engine::TaskId;
use kittyc_engine::facts::ChangedFile;
use kittyc_engine::policy::word;
use kittyc_runtime::service::{Inspection, TaskKind, TaskOutline};

use crate::render::table;

/// Such as "2 changed files, +14 -3".
pub fn totals(files: &[ChangedFile]) -> String {
    let added: u64 = files.iter().map(|file| file.added).sum();
    let removed: u64 = files.iter().map(|file| file.removed).sum();
    format!(
        "{}, +{added} -{removed}",
        counted(files.len(), "changed file")
    )
}

/// An indented row for each of the first `most` files.
pub fn file_list(files: &[ChangedFile], most: usize) -> String {
    let row = |file: &ChangedFile| {
        vec![
            format!("  {}", word(file.status)),
            file.path.clone(),
            format!("+{} -{}", file.added, file.removed),
        ]
    };
    let mut list = table(&Vec::from_iter(files.iter().take(most).map(row)));
    if files.len() > most {
        list += &format!("\n  and {} more", files.len() - most);
    }
    list
}

/// For a task of which the log has no changes.
pub fn why_not_recorded(inspection: &Inspection, task: &TaskOutline) -> String {
    let id = &task.id;
    let run = inspection.run();
    let tasks = run.with_descendants(id);
    let is_at_work = |id: &TaskId| run.task(id).state.open_attempt().is_some();
    if inspection.timeline.task(id).started_at.is_none() {
        return format!("`{id}` has not started.");
    }
    if tasks.iter().any(is_at_work) {
        return format!("`{id}` is still at work. Its changes are recorded when the attempt ends.");
    }
    let was_cut_off = |id: &&TaskId| {
        run.changes
            .get(*id)
            .is_some_and(|changes| changes.unfinished.is_some())
    };
    if let Some(cut_off) = tasks.iter().find(was_cut_off) {
        let place = run
            .workspace_of(cut_off)
            .map_or("the project".to_owned(), |workspace| {
                workspace.opened.path()
            });
        return format!(
            "`{cut_off}` was cut off before its changes were recorded. Its work is in {place}."
        );
    }
    match task.kind {
        TaskKind::Audit | TaskKind::Stop | TaskKind::Retrospective => {
            format!("`{id}` is no command or agent, so it has no changes of its own.")
        }
        TaskKind::Agent => {
            format!("The changes of `{id}` were not recorded. That needs a git repository.")
        }
        TaskKind::Command | TaskKind::Group | TaskKind::List | TaskKind::Loop => format!(
            "The changes of `{id}` were not recorded. That needs a git repository, and for a command also `writes`, a worktree, a later audit, or an expression that reads its `files` or `diff`."
        ),
    }
}
