//! The files that kittyc and Spec Kitty write for themselves. They are nobody's changes.

use std::path::Path;

use crate::LOG_FILE;
use crate::store::folder::MISSIONS;

/// `path` and `project` both start at the top of the working tree.
pub fn is_own_file(project: &Path, path: &Path) -> bool {
    if path.starts_with(".worktrees") {
        return true;
    }
    let Ok(path) = path.strip_prefix(project) else {
        return false;
    };
    if path.starts_with(".kittify/runtime") || path.starts_with(".worktrees") {
        return true;
    }
    let Ok(in_missions) = path.strip_prefix(MISSIONS) else {
        return false;
    };
    let mut in_mission = in_missions.components();
    in_mission.next();
    is_record(in_mission.as_path())
}

/// Whether a file in a mission's folder is a record of the run, and no document. `path` starts at that folder.
pub fn is_record(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_draft = name.starts_with(".kittyc-");
    is_draft
        || name == "baseline-tests.json"
        || [LOG_FILE, "meta.json", "status.json"]
            .map(Path::new)
            .contains(&path)
}
