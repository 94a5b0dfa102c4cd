//! Reads failures from what a test command prints.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::junit::without_terminal_codes;
use super::results::{TestCase, first_line};
use crate::files;

const MOST_FAILURES: usize = 100_000;
const LINE_BYTES: u64 = 1 << 16;
const JEST_LOAD_FAILURE: &str = "Test suite failed to run";
const VITEST_UNHANDLED: &str = "an error outside any test";

/// Understands `FAIL name: message`, and the default output of jest and vitest.
pub fn failures(output: &Path, command_succeeded: bool) -> Vec<TestCase> {
    let mut reader = Reader {
        command_succeeded,
        ..Reader::default()
    };
    let Ok(mut file) = files::open(output).map(BufReader::new) else {
        return vec![];
    };
    let mut line = Vec::new();
    while reader.failures.len() < MOST_FAILURES
        && file
            .by_ref()
            .take(LINE_BYTES)
            .read_until(b'\n', &mut line)
            .is_ok_and(|read| read > 0)
    {
        reader.read(without_terminal_codes(&String::from_utf8_lossy(&line)).trim_end());
        line.clear();
    }
    reader.failures
}

/// Whether this is a failure that jest and vitest print, and leave out of their reports.
pub fn is_missing_from_reports(failure: &TestCase) -> bool {
    failure.name.ends_with(JEST_LOAD_FAILURE) || failure.name == VITEST_UNHANDLED
}

#[derive(Default)]
struct Reader {
    command_succeeded: bool,
    failures: Vec<TestCase>,
    /// What the last `FAIL` line named. For jest that is a file, and its tests follow.
    heading: Option<String>,
    /// The last failure stands for that line, and gives way to the first test under it.
    is_heading_last: bool,
    wants_message: bool,
    /// jest repeats every failure at the end of a long run.
    is_in_summary: bool,
}

impl Reader {
    fn read(&mut self, line: &str) {
        // In colour, `FAIL` is a badge with a space on each side. Its runner then fails, so after a
        // success such a line is something else.
        let unpadded = match line.strip_prefix(' ') {
            Some(unpadded) if !self.command_succeeded => unpadded,
            _ => line,
        };
        if line == "Summary of all failing tests" || line.starts_with("Test Suites:") {
            self.is_in_summary = line.starts_with("Summary");
            self.heading = None;
        } else if self.is_in_summary {
            // Each of these has been counted.
        } else if let Some(rest) = unpadded.strip_prefix("FAIL ") {
            self.read_heading(rest);
        } else if unpadded.starts_with("PASS ") {
            self.heading = None;
        } else if let Some(test) = line.strip_prefix("  ● ") {
            self.read_jest_test(test);
        } else if line.starts_with('⎯')
            && (line.contains(" Unhandled Rejection ") || line.contains(" Uncaught Exception "))
        {
            self.add(TestCase::failed("", VITEST_UNHANDLED, ""));
        } else if self.wants_message && !line.is_empty() {
            self.wants_message = false;
            if let Some(last) = self.failures.last_mut() {
                last.message = first_line(line);
            }
        }
    }

    fn read_heading(&mut self, rest: &str) {
        static JEST_TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r" \([0-9.]+ ?m?s(, [^)]*)?\)$").expect("the pattern is valid")
        });
        let is_badge = rest.starts_with(' ');
        let (name, message) = match rest.trim().split_once(": ") {
            Some(parts) if !is_badge => parts,
            _ => (rest.trim(), ""),
        };
        let name = JEST_TIME.replace(name, "");
        self.add(TestCase::failed("", &name, message));
        self.wants_message = is_badge;
        self.heading = Some(name.into_owned());
        self.is_heading_last = true;
    }

    fn read_jest_test(&mut self, test: &str) {
        // Jest lists what a file printed as if that were a test.
        if test == "Console" {
            return;
        }
        let Some(file) = self.heading.clone() else {
            return;
        };
        if self.is_heading_last {
            self.failures.pop();
        }
        self.add(TestCase::failed(&file, &format!("{file} › {test}"), ""));
    }

    fn add(&mut self, failure: TestCase) {
        self.failures.push(failure);
        self.is_heading_last = false;
        self.wants_message = true;
    }
}
