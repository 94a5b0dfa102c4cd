//! Takes a package's baseline: once, when work starts. A later one would hide what the work has broken.

use kittyc_compiler::{Code, Diagnostic, WorkPackage};
use kittyc_engine::facts::Permission;

use serde_json::Value;

use super::baseline::StoredBaseline;
use super::decisions::BaselineRun;
use super::tests_run::{self, TestsRun};
use super::{Gate, GateReport, GateRequest, Launch, Mover, baseline};
use crate::exec::supervisor::Exit;
use crate::{Context, Error, MissionFolder, Result};

pub enum Capture {
    /// With what the log is to keep. Work may also start without a baseline, and this then says so.
    Done(Value),
    Skipped(GateReport),
    /// The policy lets no work start. The report is there to say that a person is needed.
    Refused(GateReport, Error),
}

pub fn capture_baseline(
    context: &Context,
    folder: &MissionFolder,
    package: &WorkPackage,
    request: &GateRequest,
    mover: Mover,
) -> Result<Capture> {
    // A person may have had Spec Kitty take it. In a run, the file may be the work of an earlier step.
    if mover == Mover::Person && baseline::path(folder, package).exists() {
        let in_file = StoredBaseline::in_file(folder, package);
        return Ok(Capture::Done(
            in_file.unwrap_or(StoredBaseline::NONE).for_log(),
        ));
    }
    let keep = |run: Option<&TestsRun>| {
        let stored = StoredBaseline::of(run).at_head(context);
        baseline::write(context, folder, package, &stored, run)?;
        Ok(Capture::Done(stored.for_log()))
    };
    let mut gate = Gate::new(context, Some(package), request, mover);
    let Some(Launch { command, timeout }) = gate.assess(request, None)? else {
        if !gate.report.is_skipped {
            return Ok(Capture::Done(no_baseline_for_log(context)));
        }
        context.warn(&no_baseline(package, &gate.report.summary()));
        return Ok(Capture::Skipped(gate.report));
    };
    let test = |targets: &[String]| {
        let run = tests_run::run(context, "baseline", &command, targets, timeout)?;
        if run.finished.exit == Exit::Interrupted {
            return Err(Error::interrupted());
        }
        Ok(run)
    };
    let targets = &gate.report.test_targets;
    let mut run = test(targets)?;

    // The package may be the one to create a target, and what is not there yet has no failures.
    let present: Vec<String> = targets
        .iter()
        .filter(|target| !is_yet_to_come(context, target))
        .cloned()
        .collect();
    let failed_over_targets =
        run.unexplained.is_some() && run.exit_status().is_some() && !run.could_not_start();
    if present.len() < targets.len() && failed_over_targets {
        if present.is_empty() {
            return keep(None);
        }
        run = test(&present)?;
    }
    if !baseline::is_usable(&run)
        && let Some(refusal) = judge_unusable(context, package, &command, &run, mover)?
    {
        gate.report.needs_person = true;
        return Ok(Capture::Refused(gate.report, refusal));
    }
    keep(Some(&run))
}

pub fn no_baseline_for_log(context: &Context) -> Value {
    StoredBaseline::NONE.at_head(context).for_log()
}

fn is_yet_to_come(context: &Context, target: &str) -> bool {
    let path = target.split("::").next().unwrap_or_default();
    path.contains(['/', '.']) && !context.project.root.join(path).exists()
}

/// The refusal, if the policy lets no work start without a baseline. Otherwise it warns.
fn judge_unusable(
    context: &Context,
    package: &WorkPackage,
    command: &str,
    run: &TestsRun,
    mover: Mover,
) -> Result<Option<Error>> {
    let failure = run.unexplained.as_deref().unwrap_or_default();
    let cause = if run.could_not_start() {
        format!(
            "the test command `{}` cannot be run (it {failure})",
            command.trim()
        )
    } else {
        format!("the test command {failure}")
    };
    let help = if run.could_not_start() {
        "install what it needs, or correct `review.command` in `.kittify/kittyc.yaml`"
    } else {
        "if there are tests already, check `review.command` in `.kittify/kittyc.yaml`"
    };
    if mover != Mover::Person {
        let verdict = context.ask(&BaselineRun {
            could_not_start: run.could_not_start(),
            blocking: context.gate.blocks_on_new_failures,
        })?;
        if verdict.value == Permission::Block {
            return Ok(Some(
                verdict
                    .cite(Diagnostic::new(Code::GateRefused, cause).help(help))
                    .into(),
            ));
        }
    }
    context.warn(&no_baseline(package, &cause).help(help));
    Ok(None)
}

fn no_baseline(package: &WorkPackage, cause: &str) -> Diagnostic {
    Diagnostic::new(
        Code::GateWarning,
        format!("`{}` has no baseline: {cause}", package.id),
    )
    .note("at review, failing tests cannot be told from those that failed before")
}
