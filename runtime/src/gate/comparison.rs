//! Compares a run of the tests with the baseline: which failures are new, and which tests are gone.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::baseline::{Baseline, EarlierRun, Inventory, inventory};
use super::results::{Status, TestCase};
use super::tests_run::TestsRun;

#[derive(Default)]
pub struct Comparison<'r> {
    pub new_failures: Vec<&'r TestCase>,
    pub old_failure_count: usize,
    /// The names of tests that ran before, and are now missing or skipped.
    pub vanished: Vec<String>,
    /// The command fails, and fewer tests ran than before.
    pub fails_with_fewer_tests: bool,
    /// Why the old failures cannot be the only reason that the command fails. It follows "the test command".
    pub unexplained: Option<String>,
}

/// With no baseline, every failure is listed as new.
pub fn compare<'r>(root: &Path, baseline: Option<&Baseline>, run: &'r TestsRun) -> Comparison<'r> {
    let now = inventory(&run.results);
    let new_failures: Vec<&TestCase> = match baseline {
        None => run.results.failures().collect(),
        Some(Baseline::Names(names)) => failures_not_named(root, names, run),
        Some(Baseline::Full(earlier)) => new_failures(&earlier.suites, &now, &run.results.cases),
    };
    let mut comparison = Comparison {
        old_failure_count: run.results.failures().count() - new_failures.len(),
        new_failures,
        ..Comparison::default()
    };
    let Some(Baseline::Full(earlier)) = baseline else {
        return comparison;
    };
    if earlier.scope != run.scope {
        // Other tests were asked for then, so only one that the report calls skipped is known to be gone.
        comparison.vanished = newly_skipped(&earlier.suites, &now);
        return comparison;
    }
    let command_fails = run.exit_status() != Some(0);
    // Without a report, a test that passes now cannot be told from one that is gone.
    if run.results.has_report {
        comparison.vanished = vanished(&earlier.suites, &now);
        comparison.fails_with_fewer_tests = command_fails
            && !comparison.vanished.is_empty()
            && count_run(&now) < count_run(&earlier.suites);
    }
    if command_fails && comparison.new_failures.is_empty() {
        comparison.unexplained = hidden_failure(root, earlier, &now, run);
    }
    comparison
}

fn failures_not_named<'r>(
    root: &Path,
    names: &BTreeSet<String>,
    run: &'r TestsRun,
) -> Vec<&'r TestCase> {
    let root = format!("{}/", root.display());
    let names: BTreeSet<String> = names.iter().map(|name| name.replace(&root, "")).collect();
    // A baseline that was read from jest's console has the names of files.
    let is_named = |case: &TestCase| {
        names.contains(&case.name.replace(&root, "")) || names.contains(&case.suite)
    };
    run.results
        .failures()
        .filter(|case| !is_named(case))
        .collect()
}

/// Takes one from the count of that name, if any is left.
fn take_one(counts: &mut HashMap<&str, usize>, name: &str) -> bool {
    let Some(count) = counts.get_mut(name).filter(|count| **count > 0) else {
        return false;
    };
    *count -= 1;
    true
}

fn results_of<'i>(inventory: &'i Inventory, suite: &str, name: &str) -> &'i [Status] {
    inventory
        .get(suite)
        .and_then(|tests| tests.get(name))
        .map_or(&[], Vec::as_slice)
}

fn count_failures(results: &[Status]) -> usize {
    results.iter().filter(|status| status.is_failure()).count()
}

/// Every suite, name and result.
fn all_results(inventory: &Inventory) -> impl Iterator<Item = (&str, &str, Status)> {
    inventory.iter().flat_map(|(suite, tests)| {
        tests.iter().flat_map(move |(name, results)| {
            results
                .iter()
                .map(move |status| (suite.as_str(), name.as_str(), *status))
        })
    })
}

fn count_run(inventory: &Inventory) -> usize {
    all_results(inventory)
        .filter(|(.., status)| *status != Status::Skipped)
        .count()
}

fn new_failures<'r>(
    before: &Inventory,
    now: &Inventory,
    cases: &'r [TestCase],
) -> Vec<&'r TestCase> {
    // An old failure whose suite has gone may turn up under the suite's new name.
    let mut displaced: HashMap<&str, usize> = HashMap::new();
    for (suite, name, status) in all_results(before) {
        if status.is_failure() && !now.contains_key(suite) {
            *displaced.entry(name).or_default() += 1;
        }
    }
    let mut seen: HashMap<(&str, &str), Vec<Status>> = HashMap::new();
    let mut new = Vec::new();
    for case in cases {
        let so_far = seen.entry((&case.suite, &case.name)).or_default();
        so_far.push(case.status);
        if !case.status.is_failure() {
            continue;
        }
        let earlier = results_of(before, &case.suite, &case.name);
        let has_same_number = earlier.len() == results_of(now, &case.suite, &case.name).len();
        let is_old = if !before.contains_key(&case.suite) {
            take_one(&mut displaced, &case.name)
        } else if has_same_number {
            // Tests that share a name are told apart by their order, while their number stays the same.
            earlier[so_far.len() - 1].is_failure()
        } else {
            count_failures(so_far) <= count_failures(earlier)
        };
        if !is_old {
            new.push(case);
        }
    }
    new
}

/// A test that has only moved to another suite has not vanished. Nor has a file's failure to load,
/// which is reported like a test and goes away when it is fixed.
fn vanished(before: &Inventory, now: &Inventory) -> Vec<String> {
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    for (_, name, status) in all_results(now) {
        if status != Status::Skipped {
            *unmatched.entry(name).or_default() += 1;
        }
    }
    let mut vanished = BTreeSet::new();
    for (_, name, status) in all_results(before) {
        let had_run = matches!(status, Status::Passed | Status::Failed);
        if had_run && !take_one(&mut unmatched, name) {
            vanished.insert(name.to_owned());
        }
    }
    vanished.into_iter().collect()
}

fn newly_skipped(before: &Inventory, now: &Inventory) -> Vec<String> {
    let mut names = BTreeSet::new();
    for (suite, name, status) in all_results(now) {
        let earlier = results_of(before, suite, name);
        if status == Status::Skipped && !earlier.is_empty() && !earlier.contains(&Status::Skipped) {
            names.insert(name.to_owned());
        }
    }
    names.into_iter().collect()
}

/// An old failure makes the command fail either way, so other signs must show a failure that the report leaves out.
fn hidden_failure(
    root: &Path,
    earlier: &EarlierRun,
    now: &Inventory,
    run: &TestsRun,
) -> Option<String> {
    let (status_before, status_now) = earlier.exit_status.zip(run.exit_status())?;
    if status_before != 0 && status_now > status_before {
        return Some(format!(
            "exited with status {status_now}, where the old failures gave {status_before}"
        ));
    }
    if !run.results.has_report {
        return None;
    }
    let lost = lost_suite(root, &earlier.suites, now)?;
    Some(format!(
        "failed, and the tests of `{lost}` are missing from its report"
    ))
}

/// A suite that had passing tests and now has none of them, as when its file no longer loads.
fn lost_suite<'b>(root: &Path, before: &'b Inventory, now: &Inventory) -> Option<&'b str> {
    let new_suites = now.iter().filter(|(suite, _)| !before.contains_key(*suite));
    let mut new_suite_sizes: Vec<usize> = new_suites.map(|(_, tests)| tests.len()).collect();
    for (suite, tests) in before {
        let passed_before = tests
            .values()
            .any(|results| results.contains(&Status::Passed));
        let still_has_tests = now
            .get(suite)
            .is_some_and(|tests| tests.values().flatten().any(|status| !status.is_failure()));
        if !passed_before || still_has_tests || was_deleted(root, suite) {
            continue;
        }
        // A new suite of the same size is taken to be this one, renamed.
        match new_suite_sizes.iter().position(|size| *size == tests.len()) {
            Some(renamed) if !now.contains_key(suite) => {
                new_suite_sizes.swap_remove(renamed);
            }
            _ => return Some(suite),
        }
    }
    None
}

/// Whether the suite is named after a source file that is no longer there.
fn was_deleted(root: &Path, suite: &str) -> bool {
    const SOURCE_ENDINGS: [&str; 10] = [
        "js", "jsx", "cjs", "mjs", "ts", "tsx", "mts", "py", "rb", "php",
    ];
    let file = Path::new(suite.split(" > ").next().unwrap_or(suite));
    let is_source = file
        .extension()
        .is_some_and(|ending| SOURCE_ENDINGS.iter().any(|known| ending == *known));
    // The name may start at a folder below the root, so its folder must be found for its absence to count.
    is_source && root.join(file).parent().is_some_and(Path::is_dir) && !root.join(file).exists()
}
