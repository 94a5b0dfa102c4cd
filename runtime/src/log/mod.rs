//! `status.events.jsonl`: the one reader and the one writer.

mod chain;
mod journal;
pub(crate) mod row;

use std::path::Path;

use kittyc_compiler::Diagnostic;

pub(crate) use journal::{Batch, Journal};

use crate::{MissionFolder, Project};

/// The version that kittyc's own rows carry as `payload.kittyc_format`.
pub(crate) const FORMAT: u64 = 1;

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
    let in_log = match Journal::open(project, &folder) {
        Ok(journal) => journal
            .torn()
            .into_iter()
            .chain(journal.run().err().into_iter().flat_map(|error| error.0))
            .collect(),
        Err(error) => error.0,
    };
    [in_log, folder.meta().err().map_or(vec![], |error| error.0)].concat()
}
