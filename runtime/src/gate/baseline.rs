//! The tests that failed before work on a package started, in Spec Kitty's file.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kittyc_compiler::{Files, WorkPackage};
use serde::Deserialize;
use serde_json::json;

use super::tests_run::{Failure, Tally};
use crate::{Context, Disk, MissionFolder, Result, clock, encoding, storage};

const FILE: &str = "baseline-tests.json";

pub fn path(folder: &MissionFolder, package: &WorkPackage) -> PathBuf {
    let name = package.path.file_stem().map_or_else(
        || encoding::safe_name(&package.id).into(),
        std::ffi::OsStr::to_owned,
    );
    let tasks = folder.path.join("tasks");
    // The package's file may have been renamed since.
    let listed = Disk.list(&tasks).unwrap_or_default();
    let earlier = listed
        .iter()
        .map(|(name, _)| name)
        .filter(|name| name.split('-').next() == Some(&package.id));
    let own = tasks.join(name).join(FILE);
    [own.clone()]
        .into_iter()
        .chain(earlier.map(|name| tasks.join(name).join(FILE)))
        .find(|path| path.exists())
        .unwrap_or(own)
}

/// None if there is none that can be trusted.
pub fn read(folder: &MissionFolder, package: &WorkPackage) -> Option<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Baseline {
        failed: i64,
        failures: Vec<Failure>,
    }
    let baseline: Baseline =
        serde_json::from_slice(&std::fs::read(path(folder, package)).ok()?).ok()?;
    (baseline.failed >= 0).then(|| {
        baseline
            .failures
            .into_iter()
            .map(|failure| failure.test)
            .collect()
    })
}

pub fn write(
    context: &Context,
    folder: &MissionFolder,
    package: &WorkPackage,
    tally: &Tally,
    is_usable: bool,
) -> Result<()> {
    let baseline = json!({
        "wp_id": package.id, "captured_at": clock::format(clock::now()), "base_branch": context.project.branch(),
        "base_commit": "", "test_runner": "custom", "total": tally.passed + tally.skipped + tally.failures.len(),
        "passed": tally.passed, "skipped": tally.skipped, "failures": tally.failures, "source_identity": "unknown",
        "failed": if is_usable { json!(tally.failures.len()) } else { json!(-1) },
    });
    storage::write_atomically(&path(folder, package), format!("{baseline:#}\n"))
}
