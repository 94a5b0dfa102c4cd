//! How the tests stood before work started. The log has that, so that the work cannot change it. A package's baseline
//! is also written to Spec Kitty's file, which counts only for a package whose log has none.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kittyc_compiler::{Files, WorkPackage, limits};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::results::{Results, Status};
use super::tests_run::TestsRun;
use crate::exec::git;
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

/// A baseline as a log keeps it. Spec Kitty's file has the same fields, among others.
#[derive(Serialize, Deserialize)]
pub struct StoredBaseline {
    /// -1 for a baseline that could not be taken, as Spec Kitty marks it.
    failed: i64,
    failures: Vec<StoredFailure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kittyc_run: Option<EarlierRun>,
    /// The commit that work started on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredFailure {
    #[serde(default)]
    test: String,
}

impl StoredBaseline {
    /// It says that there is none, so that no file can stand in for one later.
    pub const NONE: StoredBaseline = StoredBaseline {
        failed: -1,
        failures: vec![],
        kittyc_run: None,
        base_commit: None,
    };

    /// With no run, there were no tests yet. A run that failed and named no failing test tells nothing.
    pub fn of(run: Option<&TestsRun>) -> StoredBaseline {
        let failing = run.iter().flat_map(|run| run.results.failures());
        let failures: Vec<_> = failing
            .map(|case| StoredFailure {
                test: case.name.clone(),
            })
            .collect();
        StoredBaseline {
            failed: if run.is_none_or(is_usable) {
                failures.len() as i64
            } else {
                -1
            },
            failures,
            kittyc_run: run.map(|run| EarlierRun {
                scope: run.scope.clone(),
                exit_status: run.exit_status(),
                suites: inventory(&run.results),
            }),
            base_commit: None,
        }
    }

    /// The same, for work that starts on the commit that is checked out.
    pub fn at_head(self, context: &Context) -> StoredBaseline {
        let head = context
            .project
            .checkout()
            .and_then(|repository| git::resolve(&repository.checkout, "HEAD"));
        StoredBaseline {
            base_commit: head,
            ..self
        }
    }

    pub fn in_file(folder: &MissionFolder, package: &WorkPackage) -> Option<StoredBaseline> {
        let text = files::read_text(&path(folder, package)).ok()?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
    }

    /// If the results of all tests are too large for a line of the log, it has only the names of those that failed.
    pub fn for_log(self) -> Value {
        let whole = json!(self);
        if whole.to_string().len() <= limits::LOG_LINE_BYTES / 2 {
            return whole;
        }
        json!(StoredBaseline {
            kittyc_run: None,
            ..self
        })
    }

    /// Whether the command failed without naming a test, and with the same exit status as in this run.
    pub fn failed_like(&self, run: &TestsRun) -> bool {
        let has_same_status = |earlier: &EarlierRun| earlier.exit_status == run.exit_status();
        self.failed < 0
            && run.unexplained.is_some()
            && self.kittyc_run.as_ref().is_some_and(has_same_status)
    }

    /// None if it cannot be trusted.
    pub fn usable(self) -> Option<Baseline> {
        match self.kittyc_run {
            _ if self.failed < 0 => None,
            Some(run) => Some(Baseline::Full(run)),
            None => Some(Baseline::Names(
                self.failures
                    .into_iter()
                    .map(|failure| failure.test)
                    .collect(),
            )),
        }
    }
}

/// `logged` is the baseline that the log has for the work, if it has one.
pub fn stored(
    logged: Option<&Value>,
    package: Option<(&MissionFolder, &WorkPackage)>,
) -> Option<StoredBaseline> {
    match (logged, package) {
        (Some(logged), _) => StoredBaseline::deserialize(logged).ok(),
        (None, Some((folder, package))) => StoredBaseline::in_file(folder, package),
        // With no work package there is no "before", and every failure is new.
        (None, None) => Some(StoredBaseline::of(None)),
    }
}

/// Writes Spec Kitty's file.
pub fn write(
    context: &Context,
    folder: &MissionFolder,
    package: &WorkPackage,
    stored: &StoredBaseline,
    run: Option<&TestsRun>,
) -> Result<()> {
    let no_results = Results::default();
    let results = run.map_or(&no_results, |run| &run.results);
    let failures: Vec<_> = results
        .failures()
        .map(|case| json!({"test": case.name, "error": case.message, "file": case.place}))
        .collect();
    let baseline = json!({
        "wp_id": package.id,
        "captured_at": clock::format(clock::now()),
        "base_branch": context.project.branch(),
        "base_commit": stored.base_commit.as_deref().unwrap_or_default(),
        "test_runner": "custom",
        "total": results.cases.len(),
        "passed": results.count(Status::Passed),
        "skipped": results.count(Status::Skipped),
        "failed": stored.failed,
        "failures": failures,
        "source_identity": "unknown",
        "kittyc_run": stored.kittyc_run,
    });
    files::write_atomically(&path(folder, package), format!("{baseline:#}\n"))
}

/// A report that covers only some of the tests still serves: any other failure then counts as new.
pub fn is_usable(run: &TestsRun) -> bool {
    run.unexplained.is_none() || (run.results.has_report && run.results.failures().next().is_some())
}
