//! Runs the tests once and reads which of them failed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic};

use super::report_files::ReportFiles;
use super::results::{Results, Status};
use super::{console, junit};
use crate::exec::supervisor::{self, Child, Exit, Finished};
use crate::notice::Remark;
use crate::{Context, Error, Notice, Result, clock, encoding, files};

pub struct TestsRun {
    /// With its targets, as a person is shown it.
    pub command: String,
    pub finished: Finished,
    /// Where its output is.
    pub folder: PathBuf,
    /// A hash of the command and its targets. Two runs should have the same tests only if it is the same.
    pub scope: String,
    pub results: Results,
    /// Why the run is a failure that its failing tests do not account for.
    pub unexplained: Option<String>,
    /// It was to leave a report, and none names a test.
    pub ran_nothing: bool,
}

impl TestsRun {
    /// A shell exits with 126 or 127 for a command that it cannot run or find.
    pub fn could_not_start(&self) -> bool {
        matches!(
            self.finished.exit,
            Exit::NotStarted(_) | Exit::Code(126 | 127)
        ) && self.results.cases.is_empty()
    }

    pub fn exit_status(&self) -> Option<i32> {
        match self.finished.exit {
            Exit::Code(code) => Some(code),
            _ => None,
        }
    }
}

pub fn run(
    context: &Context,
    id: &str,
    command: &str,
    targets: &[String],
    timeout: Duration,
) -> Result<TestsRun> {
    context.project.prepare_scratch()?;
    let folder = context.project.gate_output().join(clock::new_id());
    let root = &context.project.root;
    let has_output_file = command.contains("{output_file}");
    let shared_report = if has_output_file {
        None
    } else {
        context.gate.report.as_ref()
    };
    let report = shared_report.map_or(folder.join("report.xml"), |report| root.join(report));
    let _alone = shared_report
        .map(|_| hold_report(context, id, &report))
        .transpose()?;
    let report_files = match shared_report {
        Some(pattern) => ReportFiles::prepare(root, pattern)?,
        None => ReportFiles::prepare(&folder, "report.xml")?,
    };
    // Without this, pytest runs no test at all once one file cannot be imported.
    let pytest_options = format!(
        "{} --continue-on-collection-errors",
        context
            .project
            .variable("PYTEST_ADDOPTS")
            .unwrap_or_default()
    );
    let script = script(context, command, targets);
    let mut shell = supervisor::shell(&script);
    shell
        .arg("sh")
        .args(targets)
        .env("KITTYC_REPORT", &report)
        .env("PYTEST_ADDOPTS", pytest_options.trim_start())
        .env("PWHEADLESS", "1");
    let title = format!("{} {}", command.trim_end(), targets.join(" "));
    context.observer.notice(Notice::Started {
        id,
        title: title.trim_end(),
        attempt: 1,
    });
    let child = Child {
        id,
        command: shell,
        input: None,
        folder: &folder,
        name: "tests",
        timeout: Some(timeout),
    };
    let finished = supervisor::run(&context.site(), child)?;
    let failure = finished.failure();
    finished.announce_end(context.observer, id, &folder);

    let expects_report = shared_report.is_some() || has_output_file;
    let (results, unexplained) = match read_results(root, &report_files, &finished) {
        Ok(mut results) => {
            for case in &mut results.cases {
                context.secrets.mask(&mut case.name);
                context.secrets.mask(&mut case.message);
            }
            let unexplained = failure
                .and_then(|failure| unexplained(failure, &finished, &results, expects_report));
            (results, unexplained)
        }
        Err(unreadable) => (Results::default(), Some(unreadable)),
    };
    let ran_nothing = (expects_report || results.has_report)
        && results.count(Status::Skipped) == results.cases.len();
    let scope = encoding::sha256(format!("{command} {targets:?}"))[..16].to_owned();
    Ok(TestsRun {
        command: encoding::one_line(&context.secrets.masked(&title)),
        finished,
        folder,
        scope,
        results,
        unexplained,
        ran_nothing,
    })
}

/// The error follows "the test command".
fn read_results(
    root: &Path,
    reports: &ReportFiles,
    finished: &Finished,
) -> Result<Results, String> {
    let origin = junit::Origin {
        root: &format!("{}/", root.display()),
        command_succeeded: finished.exit == Exit::Code(0),
    };
    let mut results = Results::default();
    for path in reports.written() {
        let name = path.file_name().unwrap_or_default().display();
        let xml = files::read(&path)
            .map_err(|error| format!("left a report that cannot be read: `{name}`: {error}"))?;
        junit::read(&String::from_utf8_lossy(&xml), &origin, &mut results)
            .map_err(|problem| format!("left a report, `{name}`, that {problem}"))?;
    }
    if results.has_report && origin.command_succeeded {
        return Ok(results);
    }
    let mut printed = [
        console::failures(&finished.stdout, origin.command_succeeded),
        console::failures(&finished.stderr, origin.command_succeeded),
    ]
    .concat();
    if results.has_report {
        printed.retain(console::is_missing_from_reports);
    }
    results.cases.extend(printed);
    Ok(results)
}

/// The command's failure, unless it got through all its tests and some of them failed.
fn unexplained(
    failure: String,
    finished: &Finished,
    results: &Results,
    expects_report: bool,
) -> Option<String> {
    if results.was_interrupted {
        return Some(format!("{failure} before it had run every test"));
    }
    let ended_by_itself = matches!(finished.exit, Exit::Code(..126));
    let lacks_report = expects_report && !results.has_report;
    let reached_no_test =
        results.has_report && results.count(Status::Passed) + results.count(Status::Failed) == 0;
    let is_explained =
        ended_by_itself && results.failures().next().is_some() && !lacks_report && !reached_no_test;
    (!is_explained).then_some(failure)
}

/// Gates that share a report take turns.
fn hold_report(context: &Context, id: &str, report: &Path) -> Result<std::fs::File> {
    let lock = context
        .project
        .own_lock(&encoding::sha256(files::real_path(report).as_os_str().as_encoded_bytes())[..16]);
    for tenths in 0.. {
        if context.stop.is_raised() {
            break;
        }
        if let Some(held) = files::lock(&lock, Duration::from_millis(100))? {
            return Ok(held);
        }
        if tenths % 200 == 0 {
            context.remark(Remark::WaitsForReport {
                who: id,
                report: &context.project.relative(report),
            });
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
