//! The log reader, the fold, and the planner on whatever state results.

#![no_main]

use std::sync::LazyLock;

use kittyc_runtime::{MissionFolder, Project, look, status};

static SCRATCH: LazyLock<(Project, MissionFolder)> = LazyLock::new(|| {
    let scratch = kittyc_fuzz::scratch_folder();
    std::fs::create_dir_all(scratch.join("kitty-specs/demo")).unwrap();
    let project = Project::find(scratch).unwrap();
    let folder = MissionFolder::select(&project, Some("demo")).unwrap();
    (project, folder)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (project, folder) = &*SCRATCH;
    std::fs::write(folder.log(), bytes).unwrap();
    if status(project, folder).is_ok_and(|status| status.run.is_some()) {
        let _ = look(project, folder);
    }
});
