//! The gate on a merged result, before that reaches the run's branch.

use kittyc_engine::facts::Permission;
use serde_json::Value;

use super::baseline::StoredBaseline;
use super::decisions::MergedResult;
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

/// How the tests stand in a new worktree that belongs to no work package. None if there are none to run.
pub fn baseline_of_workspace(context: &Context, is_skipped: bool) -> Result<Option<Value>> {
    let request = request(is_skipped);
    let mut gate = Gate::new(context, None, &request, Mover::Run);
    let Some(launch) = gate.assess(&request)? else {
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

/// The report, if the policy does not let the result be merged. `reviewed` are the tests that failed already when the
/// package went to review.
pub fn judge_merged(
    context: &Context,
    subject: Subject,
    reviewed: &[String],
    is_skipped: bool,
) -> Result<Option<GateReport>> {
    let request = request(is_skipped);
    let mut gate = Gate::new(context, subject.package, &request, Mover::Run);
    if let Some(launch) = gate.assess(&request)? {
        gate.test("merged result", &launch, subject)?;
    }
    let report = gate.report;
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
    })?;
    Ok((verdict.value == Permission::Block).then_some(report))
}
