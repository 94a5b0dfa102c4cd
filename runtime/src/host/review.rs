//! What a reviewer is told of the work that it judges.

use kittyc_engine::ReviewedWork;
use kittyc_engine::facts::ChangedFile;
use kittyc_engine::policy::word;

use super::workbench::Workbench;
use crate::encoding::{fenced, safe_name};
use crate::store::attempt_files::{DIFF_FILE, MESSAGE_FILE};
use crate::workspaces::cut;
use crate::{Context, Result, files};

/// The most of the diffs that stands in a prompt.
const DIFF_BYTES: usize = 64 << 10;
const MOST_FILES_LISTED: usize = 200;
/// A review of more tasks than this is told of the last ones.
const MOST_TASKS: usize = 20;

/// For each task, its last message and its changes.
pub fn section(
    workbench: &Workbench,
    context: &Context,
    reviewed: &[ReviewedWork],
) -> Result<String> {
    let reviewed = &reviewed[reviewed.len().saturating_sub(MOST_TASKS)..];
    let mut text = String::new();
    for work in reviewed {
        let folder = workbench.attempts.folder(&work.task, work.attempt);
        // The attempt's files are not committed, so another checkout has only the list.
        let read = |name| files::read_text(&folder.join(name)).unwrap_or_default();
        let (message, diff) = (read(MESSAGE_FILE), read(DIFF_FILE));
        if !message.trim().is_empty() {
            text += &format!(
                "`{}` ended with this message:\n\n{}\n\n",
                work.task,
                fenced(&message)
            );
        }
        match work.files.as_deref() {
            None => continue,
            Some([]) => text += &format!("`{}` has changed no file.\n\n", work.task),
            Some(files) => {
                text += &format!(
                    "`{}` has changed these files:\n\n{}\n\n",
                    work.task,
                    fenced(&list(files))
                )
            }
        }
        let room = DIFF_BYTES / reviewed.len();
        if !diff.is_empty() {
            text += &format!("{}\n\n", fenced(&cut(&diff, room)));
        }
        if diff.len() > room {
            text += &format!(
                "The whole diff is in `{}`.\n\n",
                put_in_reach(context, work, &diff)?
            );
        }
    }
    Ok(text)
}

fn list(files: &[ChangedFile]) -> String {
    let line = |file: &ChangedFile| {
        format!(
            "{} {} (+{} -{})",
            word(file.status),
            file.path.escape_debug(),
            file.added,
            file.removed
        )
    };
    let mut lines: Vec<String> = files.iter().take(MOST_FILES_LISTED).map(line).collect();
    if files.len() > MOST_FILES_LISTED {
        lines.push(format!("and {} more", files.len() - MOST_FILES_LISTED));
    }
    lines.join("\n")
}

/// Writes the diff inside the reviewer's own tree, which it may not be able to leave. Returns its path there.
fn put_in_reach(context: &Context, work: &ReviewedWork, diff: &str) -> Result<String> {
    let ignored_folder = context.project.root.join(".kittify/runtime");
    let name = format!(
        "{}-{}.diff",
        safe_name(work.task.as_str()),
        &crate::encoding::sha256(diff)[..12]
    );
    let file = ignored_folder.join("diffs").join(name);
    files::keep_out_of_git(&ignored_folder)?;
    files::write_scratch(&file, diff)?;
    Ok(context.project.relative(&file))
}
