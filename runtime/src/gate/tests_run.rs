//! Runs the tests once and reads which of them failed.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic};
use serde::{Deserialize, Serialize};

use crate::supervisor::{self, Exit, Finished, Job};
use crate::{Context, Error, Notice, Result, StepEnd, clock, encoding, storage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub test: String,
    pub error: String,
    pub file: String,
}

#[derive(Default)]
pub struct Tally {
    pub failures: Vec<Failure>,
    pub passed: usize,
    pub skipped: usize,
    pub is_junit: bool,
    /// The failures that are an `error`: the test never got as far as failing.
    errors: usize,
}

pub struct TestsRun {
    pub finished: Finished,
    pub tally: Tally,
    /// Why the run is a failure although no test is known to have failed.
    pub unexplained: Option<String>,
    /// It was to leave a report, and none names a test.
    pub ran_nothing: bool,
}

pub fn run(
    context: &Context,
    id: &str,
    command: &str,
    targets: &[String],
    timeout: Duration,
) -> Result<TestsRun> {
    let folder = context
        .project
        .prepare_scratch()?
        .join("gate")
        .join(clock::new_id());
    let own_report = folder.join("report.xml");
    let report: PathBuf = match &context.settings.review.report {
        Some(report) if !command.contains("{output_file}") => context.project.root.join(report),
        _ => own_report.clone(),
    };
    let _alone = (report != own_report)
        .then(|| hold_report(context, id, &report))
        .transpose()?;
    // A report left by an earlier run must not speak for this one.
    match std::fs::remove_file(&report) {
        Err(error) if report.exists() => return Err(Error::io("remove", &report, &error)),
        _ => {}
    }
    let script = script(context, command, targets);
    let mut shell = supervisor::shell(&script);
    shell
        .arg("sh")
        .args(targets)
        .env("KITTYC_REPORT", &report)
        .env("PWHEADLESS", "1");
    let title = format!("{} {}", command.trim_end(), targets.join(" "));
    context.observer.notice(Notice::Started {
        id,
        title: title.trim_end(),
        attempt: 1,
    });
    let job = Job {
        id,
        command: shell,
        input: None,
        folder: &folder,
        name: "tests",
        timeout: Some(timeout),
    };
    let finished = supervisor::run(context, job)?;
    let failure = finished.failure();
    let end = if finished.exit == Exit::Interrupted {
        StepEnd::Interrupted
    } else {
        failure.as_deref().map_or(StepEnd::Done, StepEnd::Failed)
    };
    context.observer.notice(Notice::Ended {
        id,
        elapsed: finished.elapsed,
        end,
        last_output: &finished.last_output(),
        folder: &folder,
    });
    let (tally, unreadable) = match std::fs::read(&report) {
        Ok(xml) => junit(&String::from_utf8_lossy(&xml)).map_or_else(
            |cause| (Tally::default(), Some(cause)),
            |tally| (tally, None),
        ),
        Err(_) => (
            Tally {
                failures: [&finished.stdout, &finished.stderr]
                    .into_iter()
                    .flat_map(|file| fail_lines(file))
                    .collect(),
                ..Tally::default()
            },
            None,
        ),
    };
    // One that was killed, or that never wrote the report expected of it, did not get through all its tests.
    let expects_report = report != own_report || command.contains("{output_file}");
    let is_complete =
        matches!(finished.exit, Exit::Code(..126)) && (tally.is_junit || !expects_report);
    // pytest runs no test at all once one file cannot be imported.
    let was_aborted = tally.is_junit && tally.passed == 0 && tally.errors == tally.failures.len();
    let unexplained =
        unreadable.or(failure.filter(|_| tally.failures.is_empty() || !is_complete || was_aborted));
    let ran_nothing =
        (expects_report || tally.is_junit) && tally.passed + tally.failures.len() == 0;
    Ok(TestsRun {
        finished,
        tally,
        unexplained,
        ran_nothing,
    })
}

/// Gates that share a report take turns.
fn hold_report(context: &Context, id: &str, report: &Path) -> Result<std::fs::File> {
    let lock = context
        .project
        .own_lock(&encoding::sha256(report.as_os_str().as_encoded_bytes())[..16]);
    for tenths in 0.. {
        if supervisor::is_interrupted() {
            break;
        }
        if let Some(held) = storage::lock(&lock, Duration::from_millis(100))? {
            return Ok(held);
        }
        if tenths % 200 == 0 {
            context.remark(&format!(
                "the {id} waits for another that writes `{}`",
                context.project.relative(report)
            ));
        }
    }
    Err(Error::interrupted())
}

fn script(context: &Context, command: &str, targets: &[String]) -> String {
    let mut script = command.trim_end().to_owned();
    for written in ["\"{output_file}\"", "'{output_file}'", "{output_file}"] {
        script = script.replace(written, "\"$KITTYC_REPORT\"");
    }
    if targets.is_empty() || script.contains("$@") {
        return script;
    }
    // After `| tee log`, a target would be overwritten.
    if script.contains(['|', ';', '&', '#', '\n']) {
        let unplaced = Diagnostic::new(
            Code::GateWarning,
            "the test command has several parts, so it is not given the targets",
        );
        context.warn(&unplaced.help("write `\"$@\"` where they belong"));
        return script;
    }
    script + " \"$@\""
}

fn junit(xml: &str) -> Result<Tally, String> {
    let document = roxmltree::Document::parse(xml)
        .map_err(|error| format!("left a report that is not XML: {error}"))?;
    let mut tally = Tally {
        is_junit: true,
        ..Tally::default()
    };
    for case in document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
    {
        let child = |names: &[&str]| {
            case.children()
                .find(|child| names.contains(&child.tag_name().name()))
        };
        let Some(failure) = child(&["failure", "error"]) else {
            *(if child(&["skipped"]).is_some() {
                &mut tally.skipped
            } else {
                &mut tally.passed
            }) += 1;
            continue;
        };
        tally.errors += usize::from(failure.has_tag_name("error"));
        let names: Vec<&str> = ["classname", "name"]
            .iter()
            .filter_map(|key| case.attribute(*key))
            .filter(|name| !name.is_empty())
            .collect();
        let message = failure
            .attribute("message")
            .and_then(|message| message.lines().next())
            .unwrap_or("Unknown error");
        tally.failures.push(Failure {
            test: names.join("."),
            error: message.chars().take(200).collect(),
            file: format!(
                "{}:{}",
                case.attribute("file").unwrap_or("unknown"),
                case.attribute("line").unwrap_or("?")
            ),
        });
    }
    Ok(tally)
}

/// Lines of the form `FAIL name: message`. A name may hold `::`.
fn fail_lines(output: &Path) -> Vec<Failure> {
    let (mut failures, mut line) = (Vec::new(), Vec::new());
    let Ok(mut reader) = std::fs::File::open(output).map(BufReader::new) else {
        return failures;
    };
    while failures.len() < 100_000
        && reader
            .by_ref()
            .take(1 << 16)
            .read_until(b'\n', &mut line)
            .is_ok_and(|read| read > 0)
    {
        if let Some(rest) = line.strip_prefix(b"FAIL ").map(String::from_utf8_lossy) {
            let (test, error) = rest
                .trim()
                .split_once(": ")
                .unwrap_or((rest.trim(), "Unknown error"));
            failures.push(Failure {
                test: test.to_owned(),
                error: error.chars().take(200).collect(),
                file: "unknown:?".to_owned(),
            });
        }
        line.clear();
    }
    failures
}
