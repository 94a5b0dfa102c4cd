//! What one run of the tests reported, whatever form it came in.

use serde::{Deserialize, Serialize};

const MESSAGE_CHARACTERS: usize = 200;

#[derive(Clone, Debug)]
pub struct TestCase {
    /// Its file and the suites around it. With the name, this identifies a test, though a runner may
    /// still report several under one identity.
    pub suite: String,
    /// `classname.name`, as Spec Kitty writes it.
    pub name: String,
    pub status: Status,
    /// The first line of the failure's message.
    pub message: String,
    /// `file:line`, as Spec Kitty writes it.
    pub place: String,
}

/// Baselines store this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Skipped,
    Failed,
    /// The test never got as far as failing.
    Error,
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Status::Failed | Status::Error)
    }
}

impl TestCase {
    /// A failure that was read from a runner's console, which gives no place.
    pub fn failed(suite: &str, name: &str, message: &str) -> TestCase {
        TestCase {
            suite: suite.to_owned(),
            name: name.to_owned(),
            status: Status::Failed,
            message: first_line(message),
            place: "unknown:?".to_owned(),
        }
    }
}

pub fn first_line(message: &str) -> String {
    let line = message.lines().map(str::trim).find(|line| !line.is_empty());
    line.unwrap_or("Unknown error")
        .chars()
        .take(MESSAGE_CHARACTERS)
        .collect()
}

#[derive(Default)]
pub struct Results {
    pub cases: Vec<TestCase>,
    /// They come from JUnit XML, which also names the tests that pass.
    pub has_report: bool,
    /// The report shows that the runner stopped before its last test.
    pub was_interrupted: bool,
}

impl Results {
    pub fn failures(&self) -> impl Iterator<Item = &TestCase> {
        self.cases.iter().filter(|case| case.status.is_failure())
    }

    pub fn count(&self, status: Status) -> usize {
        self.cases
            .iter()
            .filter(|case| case.status == status)
            .count()
    }
}
