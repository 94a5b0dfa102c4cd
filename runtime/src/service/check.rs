//! What is wrong with a mission's log.

use std::path::Path;

use kittyc_compiler::Diagnostic;
use kittyc_engine::Run;

use crate::store::Journal;
use crate::{MissionFolder, Project, history, lanes};

/// All that is wrong with a log file, and with the `meta.json` beside it.
pub fn check_log(project: &Project, path: &Path) -> Vec<Diagnostic> {
    let folder = path.parent().unwrap_or(path);
    let folder = MissionFolder {
        slug: folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        path: folder.to_owned(),
    };
    let mut diagnostics = Vec::new();
    match Journal::open(project, &folder) {
        Err(error) => diagnostics.extend(error.0),
        Ok(journal) => {
            let run = read_run(&journal, &mut diagnostics);
            // An overruled rejection cannot be put right after the run has ended, and must not fail every later commit.
            if let Some(run) = run
                && run.ending.is_none()
            {
                diagnostics.extend(history::overruled_rejections(&journal, &run));
            }
        }
    }
    if let Err(error) = folder.meta() {
        diagnostics.extend(error.0);
    }
    diagnostics
}

/// The run, if the log has one that can be read. All that is wrong with the log is added to `diagnostics`.
pub(super) fn read_run(journal: &Journal, diagnostics: &mut Vec<Diagnostic>) -> Option<Run> {
    diagnostics.extend(journal.torn_warning());
    diagnostics.extend(journal.erased_warning());
    diagnostics.extend(lanes::disagreements(journal));
    history::run_in(journal).unwrap_or_else(|error| {
        diagnostics.extend(error.0);
        None
    })
}
