//! The log reader, the fold, and the planner on whatever state results.

#![no_main]

use std::sync::LazyLock;

use kittyc_runtime::{MissionFolder, Project, look, status};

static SCRATCH: LazyLock<(tempfile::TempDir, Project, MissionFolder)> = LazyLock::new(|| {
    let scratch = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(scratch.path().join("kitty-specs/demo")).unwrap();
    let project = Project::find(scratch.path()).unwrap();
    let folder = MissionFolder::select(&project, Some("demo")).unwrap();
    (scratch, project, folder)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (_, project, folder) = &*SCRATCH;
    std::fs::write(folder.log(), bytes).unwrap();
    if status(project, folder).is_ok_and(|status| status.run.is_some()) {
        let _ = look(project, folder);
    }
});
