//! The tests that failed before work on a package started, in Spec Kitty's file.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kittyc_compiler::WorkPackage;
use serde::Deserialize;
use serde_json::json;

use super::tests_run::{Failure, TestsRun};
use crate::{Context, MissionFolder, Result, clock, storage};

pub fn path(folder: &MissionFolder, package: &WorkPackage) -> PathBuf {
    let name = package
        .path
        .file_stem()
        .map_or_else(|| storage::safe_name(&package.id).into(), std::ffi::OsStr::to_owned);
    folder.path.join("tasks").join(name).join("baseline-tests.json")
}

/// None if there is none that can be trusted.
pub fn read(folder: &MissionFolder, package: &WorkPackage) -> Option<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Baseline {
        failed: i64,
        failures: Vec<Failure>,
    }
    let baseline: Baseline = serde_json::from_slice(&std::fs::read(path(folder, package)).ok()?).ok()?;
    (baseline.failed >= 0).then(|| baseline.failures.into_iter().map(|failure| failure.test).collect())
}

pub fn write(context: &Context, folder: &MissionFolder, package: &WorkPackage, run: &TestsRun) -> Result<()> {
    let tally = &run.tally;
    let baseline = json!({
        "wp_id": package.id, "captured_at": clock::format(clock::now()), "base_branch": context.project.branch(),
        "base_commit": "", "test_runner": "custom", "total": tally.passed + tally.skipped + tally.failures.len(),
        "passed": tally.passed, "skipped": tally.skipped, "failures": tally.failures, "source_identity": "unknown",
        "failed": if run.unexplained.is_some() { json!(-1) } else { json!(tally.failures.len()) },
    });
    storage::write_atomically(&path(folder, package), format!("{baseline:#}\n"))
}
