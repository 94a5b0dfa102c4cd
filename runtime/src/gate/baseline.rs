//! How the tests stood before work on a package started, in Spec Kitty's file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kittyc_compiler::{Files, WorkPackage};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::results::{Results, Status};
use super::tests_run::TestsRun;
use crate::{Context, Disk, MissionFolder, Result, clock, encoding, files};

const FILE: &str = "baseline-tests.json";

/// For each suite and name, the result of each test that has them, in the report's order.
pub type Inventory = BTreeMap<String, BTreeMap<String, Vec<Status>>>;

pub enum Baseline {
    /// The names of the failing tests, which is all that Spec Kitty keeps.
    Names(BTreeSet<String>),
    Full(EarlierRun),
}

/// Stored under `kittyc_run`.
#[derive(Default, Serialize, Deserialize)]
pub struct EarlierRun {
    pub scope: String,
    pub exit_status: Option<i32>,
    pub suites: Inventory,
}

pub fn inventory(results: &Results) -> Inventory {
    let mut suites = Inventory::new();
    for case in &results.cases {
        let suite = suites.entry(case.suite.clone()).or_default();
        suite
            .entry(case.name.clone())
            .or_default()
            .push(case.status);
    }
    suites
}

pub fn path(folder: &MissionFolder, package: &WorkPackage) -> PathBuf {
    let name = package.path.file_stem().map_or_else(
        || encoding::safe_name(&package.id).into(),
        std::ffi::OsStr::to_owned,
    );
    let tasks = folder.path.join("tasks");
    let own = tasks.join(name).join(FILE);
    if own.exists() {
        return own;
    }
    // The package's file may have been renamed since.
    let entries = Disk.list(&tasks).unwrap_or_default().into_iter();
    entries
        .filter(|(name, _)| name.split('-').next() == Some(&package.id))
        .map(|(name, _)| tasks.join(name).join(FILE))
        .find(|path| path.exists())
        .unwrap_or(own)
}

/// None if there is none that can be trusted.
pub fn read(folder: &MissionFolder, package: &WorkPackage) -> Option<Baseline> {
    #[derive(Deserialize)]
    struct Stored {
        failed: i64,
        failures: Vec<Failure>,
        kittyc_run: Option<EarlierRun>,
    }
    #[derive(Deserialize)]
    struct Failure {
        #[serde(default)]
        test: String,
    }
    let text = std::fs::read_to_string(path(folder, package)).ok()?;
    let stored: Stored = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    // Spec Kitty marks a baseline that could not be taken with -1.
    if stored.failed < 0 {
        return None;
    }
    match stored.kittyc_run {
        Some(run) => Some(Baseline::Full(run)),
        None => Some(Baseline::Names(
            stored
                .failures
                .into_iter()
                .map(|failure| failure.test)
                .collect(),
        )),
    }
}

/// With no run, there were no tests yet. A run that failed and named no failing test tells nothing.
pub fn write(
    context: &Context,
    folder: &MissionFolder,
    package: &WorkPackage,
    run: Option<&TestsRun>,
) -> Result<()> {
    let no_results = Results::default();
    let results = run.map_or(&no_results, |run| &run.results);
    let failures: Vec<_> = results
        .failures()
        .map(|case| json!({"test": case.name, "error": case.message, "file": case.place}))
        .collect();
    let earlier = run.map(|run| EarlierRun {
        scope: run.scope.clone(),
        exit_status: run.exit_status(),
        suites: inventory(results),
    });
    let failed = if run.is_none_or(is_usable) {
        json!(failures.len())
    } else {
        json!(-1)
    };
    let baseline = json!({
        "wp_id": package.id,
        "captured_at": clock::format(clock::now()),
        "base_branch": context.project.branch(),
        "base_commit": "",
        "test_runner": "custom",
        "total": results.cases.len(),
        "passed": results.count(Status::Passed),
        "skipped": results.count(Status::Skipped),
        "failed": failed,
        "failures": failures,
        "source_identity": "unknown",
        "kittyc_run": earlier,
    });
    files::write_atomically(&path(folder, package), format!("{baseline:#}\n"))
}

/// A report that covers only some of the tests still serves: any other failure then counts as new.
pub fn is_usable(run: &TestsRun) -> bool {
    run.unexplained.is_none() || (run.results.has_report && run.results.failures().next().is_some())
}
