//! The gate on a merged result, before that reaches the run's branch.

use kittyc_engine::facts::Permission;
use serde::Deserialize;
use serde_json::Value;

use super::baseline::StoredBaseline;
use super::decisions::{GateOutcome, MergedResult};
use super::report::RunState;
use super::{Gate, GateReport, GateRequest, Mover, Subject, tests_run};
use crate::exec::supervisor::Exit;
use crate::{Context, Error, Result};

fn request(is_skipped: bool) -> GateRequest {
    GateRequest {
        targets: vec![],
        skip: is_skipped,
        force: false,
        dry_run: false,
    }
}

/// False if the project has no gate. The decisions that show that are not worth a place in the log.
fn has_tests(context: &Context, subject: Subject) -> Result<bool> {
    let unrecorded = context.recording();
    let request = request(false);
    let mut gate = Gate::new(&unrecorded, subject.package, &request, Mover::Run);
    let launch = gate.assess(&request, Some(subject))?;
    Ok(
        launch.is_some()
            || gate.report.is_skipped
            || gate.report.outcome != GateOutcome::NoCoverage,
    )
}

/// How the tests stand in a new worktree that belongs to no work package. None if there are none to run.
pub fn baseline_of_workspace(context: &Context, is_skipped: bool) -> Result<Option<Value>> {
    if !has_tests(context, Subject::default())? {
        return Ok(None);
    }
    let request = request(is_skipped);
    let mut gate = Gate::new(context, None, &request, Mover::Run);
    let Some(launch) = gate.assess(&request, None)? else {
        return Ok(None);
    };
    let run = tests_run::run(
        context,
        "baseline",
        &launch.command,
        &gate.report.test_targets,
        launch.timeout,
    )?;
    if run.finished.exit == Exit::Interrupted {
        return Err(Error::interrupted());
    }
    Ok(Some(StoredBaseline::of(Some(&run)).for_log()))
}

/// The report, if the policy does not let the result be merged. `reviewed` are the failing tests that the
/// package's review knew of.
pub fn judge_merged(
    context: &Context,
    subject: Subject,
    reviewed: &[String],
    is_skipped: bool,
) -> Result<Option<GateReport>> {
    if !has_tests(context, subject)? {
        return Ok(None);
    }
    let request = request(is_skipped);
    let mut gate = Gate::new(context, subject.package, &request, Mover::Run);
    let mut failed_alike_before = false;
    if let Some(launch) = gate.assess(&request, Some(subject))? {
        let run = gate.test("merged result", &launch, subject)?;
        let baseline = subject
            .baseline
            .and_then(|logged| StoredBaseline::deserialize(logged).ok());
        failed_alike_before = baseline.is_some_and(|baseline| baseline.failed_like(&run));
    }
    let mut report = gate.report;
    if report.run_state == RunState::Cancelled {
        return Err(Error::interrupted());
    }
    let unreviewed = report
        .new_failure_nodeids
        .iter()
        .filter(|test| !reviewed.contains(test));
    let verdict = context.ask(&MergedResult {
        outcome: report.outcome,
        blocking: report.block_enabled,
        unreviewed_failures: unreviewed.count(),
        failed_alike_before,
    })?;
    report.refused_by = verdict.citation();
    Ok((verdict.value == Permission::Block).then_some(report))
}
