//! The review gate: tests that run before a work package goes to review. Every choice in it is policy.

mod baseline;
mod report;
mod scope;
mod tests_run;

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, WorkPackage};

pub use self::report::GateReport;
pub(crate) use self::report::proposed_rule;
use self::report::{Assessment, RECOVERY};
pub(crate) use self::scope::normalize;
use self::tests_run::TestsRun;
use crate::decisions::{
    Budget, Decided, Facts, GateCommand, GateOutcome, GateResult, GateSkip, GateTimeout, Millis,
    Passage, Scope, TestRun, word,
};
use crate::error::OrFail;
use crate::lanes::Board;
use crate::log::Journal;
use crate::supervisor::Exit;
use crate::{Context, Error, MissionFolder, Result, clock, storage};

/// A mission's notes on its approach. The retrospective looks here for timeouts.
pub(crate) const APPROACH_FILE: &str = "traces/approach.md";
pub(crate) const CANDIDATE_MARK: &str = "Review gate timeout candidate";

pub struct GateRequest {
    pub targets: Vec<String>,
    pub skip: bool,
    pub force: bool,
    /// Only assess the scope.
    pub dry_run: bool,
}

/// The gate alone. A work package gives it its targets and its baseline.
pub fn run_gate(
    context: &Context,
    mission: Option<&MissionFolder>,
    package: Option<&str>,
    request: &GateRequest,
) -> Result<GateReport> {
    let board = mission
        .filter(|_| package.is_some())
        .map(|folder| Journal::open(context.project, folder))
        .transpose()?;
    let board = board.map(|journal| Board::read(context.project, &journal));
    let package = board
        .as_ref()
        .zip(package)
        .map(|(board, id)| board.get(id))
        .transpose()?;
    for_package(
        context,
        mission.map(|folder| (folder, package.map(|(file, _)| file))),
        request,
    )
}

struct Gate<'a> {
    context: &'a Context<'a>,
    report: GateReport,
}

pub(crate) fn for_package(
    context: &Context,
    subject: Option<(&MissionFolder, Option<&WorkPackage>)>,
    request: &GateRequest,
) -> Result<GateReport> {
    let package = subject.and_then(|(folder, package)| Some((folder, package?)));
    let mut gate = Gate::new(context, package.map(|(_, package)| package), request);
    if let Some((command, timeout)) = gate.assess(request)? {
        gate.announce();
        let run = tests_run::run(
            context,
            "review gate",
            &command,
            &gate.report.test_targets,
            timeout,
        )?;
        // With no work package there is no "before", and every failure is new.
        let baseline = package.map_or(Some(BTreeSet::new()), |(folder, package)| {
            baseline::read(folder, package)
        });
        gate.judge(&run, baseline)?;
        subject.map_or(Ok(()), |(folder, _)| gate.note_candidate(folder))?;
    }
    gate.conclude(request)
}

/// Once, when work starts. A later capture would hide what the work has broken. Returns a report if it was skipped.
pub(crate) fn capture_baseline(
    context: &Context,
    folder: &MissionFolder,
    package: &WorkPackage,
    request: &GateRequest,
) -> Result<Option<GateReport>> {
    if baseline::path(folder, package).exists() {
        return Ok(None);
    }
    let lacking = |cause: &str| {
        let lacking = Diagnostic::new(
            Code::GateWarning,
            format!("`{}` has no baseline: {cause}", package.id),
        );
        context.warn(
            &lacking.note("at review, failing tests cannot be told from those that failed before"),
        );
    };
    let mut gate = Gate::new(context, Some(package), request);
    let Some((command, timeout)) = gate.assess(request)? else {
        return Ok(Some(gate.report)
            .filter(|report| report.is_skipped)
            .inspect(|report| lacking(&report.summary())));
    };
    let test =
        |targets: &[String]| match tests_run::run(context, "baseline", &command, targets, timeout)?
        {
            run if run.finished.exit == Exit::Interrupted => Err(Error::interrupted()),
            run => Ok(run),
        };
    // The package may be the one to create a target, and what is not there yet has no failures.
    let is_to_come = |target: &&String| {
        let path = target.split("::").next().unwrap_or_default();
        path.contains(['/', '.']) && !context.project.root.join(path).exists()
    };
    let (to_come, present): (Vec<&String>, Vec<_>) =
        gate.report.test_targets.iter().partition(is_to_come);
    let mut run = Some(test(&gate.report.test_targets)?);
    if !to_come.is_empty()
        && run.as_ref().is_some_and(|run| {
            run.unexplained.is_some() && matches!(run.finished.exit, Exit::Code(_))
        })
    {
        let present: Vec<String> = present.into_iter().cloned().collect();
        run = (!present.is_empty()).then(|| test(&present)).transpose()?;
    }
    let (tally, unexplained) = run
        .map(|run| (run.tally, run.unexplained))
        .unwrap_or_default();
    unexplained
        .iter()
        .for_each(|cause| lacking(&format!("the test command {cause}")));
    baseline::write(context, folder, package, &tally, unexplained.is_none()).map(|()| None)
}

impl<'a> Gate<'a> {
    fn new(context: &'a Context, package: Option<&WorkPackage>, request: &GateRequest) -> Gate<'a> {
        let review = &context.settings.review;
        let given = [
            Some(&request.targets),
            package.map(|package| &package.test_scope),
            Some(&review.targets),
        ];
        let targets = given
            .into_iter()
            .flatten()
            .find(|targets| !targets.is_empty());
        Gate {
            context,
            report: GateReport::new(
                targets.cloned().unwrap_or_default(),
                review.blocks_on_new_failures,
            ),
        }
    }

    fn decide<F: Facts>(&mut self, facts: F) -> Result<Decided<F::Answer>> {
        self.context
            .decide(&facts)
            .inspect(|decided| self.report.decisions.push(decided.verdict.clone()))
    }

    /// The command and its time, unless nothing is to be launched.
    fn assess(&mut self, request: &GateRequest) -> Result<Option<(String, Duration)>> {
        let (project, review) = (self.context.project, &self.context.settings.review);
        let variable = |name| project.variable(name).map(str::to_owned);
        let skip = self.decide(GateSkip {
            flag: request.skip,
            sync_disable: variable("SPEC_KITTY_SYNC_DISABLE"),
            minimal_import: variable("SPEC_KITTY_SYNC_MINIMAL_IMPORT"),
            gate_disable: variable("SPEC_KITTY_PRE_REVIEW_GATE_DISABLE"),
        })?;
        if skip.value {
            self.report.is_skipped = true;
            self.report.reason = Some(format!("skipped by {}", skip.because()));
            return Ok(None);
        }
        let targets = self.report.normalized_targets.clone();
        let budget = self.decide(Scope {
            targets: targets.clone(),
        })?;
        let timeout = Duration::from_millis(
            self.decide(GateTimeout {
                configured: review.timeout_ms.map(Millis),
            })?
            .value
            .0,
        );
        self.report.assessment = Some(Assessment {
            budget_classification: budget.value,
            scope_identity: scope::identity(&targets),
            effective_budget_seconds: timeout.as_secs_f64(),
            matched_budget_rule: (budget.value != Budget::Unknown)
                .then(|| budget.rule().to_owned()),
            classification_candidate: false,
            observed_elapsed_seconds: None,
            classification_guidance: None,
        });
        let command = self
            .decide(GateCommand {
                configured: review.command.clone(),
                targets,
            })?
            .value;
        let report = &mut self.report;
        report.reason = Some(if budget.value == Budget::Oversized {
            (report.outcome, report.run_state, report.recovery_choices) = (
                GateOutcome::ScopeOversized,
                "not_started",
                RECOVERY.to_vec(),
            );
            format!(
                "the scope is oversized, by the rule `{}`: {}",
                budget.rule(),
                budget.because()
            )
        } else if request.dry_run {
            report.run_state = "not_started";
            format!(
                "the scope's budget is `{}`; nothing was run",
                word(budget.value)
            )
        } else if command.trim().is_empty() {
            "nothing was tested, since `.kittify/kittyc.yaml` has no `review.command`".to_owned()
        } else {
            return Ok(Some((command, timeout)));
        });
        Ok(None)
    }

    fn announce(&self) {
        let Some(assessed) = &self.report.assessment else {
            return;
        };
        let seconds = assessed.effective_budget_seconds;
        match &assessed.matched_budget_rule {
            Some(rule) => self.context.remark(&format!(
                "the scope is bounded, by the rule `{rule}`; it has {seconds}s"
            )),
            None => self.context.warn(&Diagnostic::new(
                Code::GateWarning,
                format!("this scope's budget is unknown; it gets {seconds}s"),
            )),
        }
    }

    fn judge(&mut self, run: &TestsRun, baseline: Option<BTreeSet<String>>) -> Result<()> {
        let report = &mut self.report;
        if let Exit::TimedOut | Exit::Interrupted = run.finished.exit {
            let timed_out = run.finished.exit == Exit::TimedOut;
            (report.outcome, report.run_state) = if timed_out {
                (GateOutcome::TimedOut, "timed_out")
            } else {
                (GateOutcome::Cancelled, "cancelled")
            };
            report.reason = run
                .finished
                .failure()
                .map(|cause| format!("the test command {cause}"));
            if let Some(assessed) = report.assessment.as_mut().filter(|_| timed_out) {
                assessed.observed_elapsed_seconds = Some(run.finished.elapsed.as_secs_f64());
                assessed.classification_candidate =
                    assessed.budget_classification == Budget::Unknown;
                let rule = || {
                    proposed_rule(
                        &report.normalized_targets,
                        assessed.effective_budget_seconds,
                    )
                };
                assessed.classification_guidance = assessed.classification_candidate.then(rule);
            }
            return Ok(());
        }
        let failed: BTreeSet<&String> = run
            .tally
            .failures
            .iter()
            .map(|failure| &failure.test)
            .collect();
        let is_old = |test: &&String| {
            baseline
                .as_ref()
                .is_some_and(|before| before.contains(*test))
        };
        report.new_failure_nodeids = failed
            .iter()
            .copied()
            .filter(|test| !is_old(test))
            .cloned()
            .collect();
        report.pre_existing_failure_count = failed.len() - report.new_failure_nodeids.len();
        let new_failure_count = report.new_failure_nodeids.len() as i64;
        if run.unexplained.is_some() {
            report.run_state = if matches!(run.finished.exit, Exit::NotStarted(_)) {
                "launch_failed"
            } else {
                "incomplete_output"
            };
            report
                .new_failure_nodeids
                .push("<declared-command>".to_owned());
        }
        report.new_failure_count = report.new_failure_nodeids.len();
        let outcome = self.decide(TestRun {
            unexplained: run.unexplained.is_some(),
            ran_nothing: run.ran_nothing,
            has_baseline: baseline.is_some(),
            new_failure_count,
        })?;
        let cause = run
            .unexplained
            .as_ref()
            .map(|cause| format!(" (it {cause})"))
            .unwrap_or_default();
        self.report.reason =
            (outcome.value != GateOutcome::NoNewFailures).then(|| outcome.because() + &cause);
        self.report.outcome = outcome.value;
        Ok(())
    }

    fn note_candidate(&self, folder: &MissionFolder) -> Result<()> {
        let Some(assessed) = self
            .report
            .assessment
            .as_ref()
            .filter(|assessed| assessed.classification_candidate)
        else {
            return Ok(());
        };
        let path = folder.path.join(APPROACH_FILE);
        // As indented JSON, a target stays text in Markdown whatever it holds.
        let fields = serde_json::json!({
            "scope_identity": assessed.scope_identity, "test_targets": self.report.test_targets, "budget_classification": "unknown",
            "effective_budget_seconds": assessed.effective_budget_seconds, "observed_elapsed_seconds": assessed.observed_elapsed_seconds,
        });
        let entry = format!(
            "\n## {CANDIDATE_MARK}, {}\n\n    {fields}\n",
            clock::format(clock::now())
        );
        storage::create_folder(path.parent().unwrap_or(&path))?;
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut file| file.write_all(entry.as_bytes()))
            .or_fail("write", &path)
    }

    fn conclude(mut self, request: &GateRequest) -> Result<GateReport> {
        let (outcome, blocking) = (self.report.outcome, self.report.block_enabled);
        let is_refused = self
            .decide(GateResult {
                outcome,
                blocking,
                force: request.force,
            })?
            .value
            == Passage::Block;
        let unforced = self
            .context
            .decide(&GateResult {
                outcome,
                blocking,
                force: false,
            })?
            .value;
        let mut report = self.report;
        // A person who pressed Ctrl-C wants nothing more done, whatever the policy says.
        report.is_refused = is_refused || outcome == GateOutcome::Cancelled;
        report.blocked = is_refused
            && !matches!(
                outcome,
                GateOutcome::ScopeOversized | GateOutcome::TimedOut | GateOutcome::Cancelled
            );
        report.force_bypassed = !is_refused && unforced == Passage::Block;
        report.transition_applied = report.is_refused.then_some(false);
        match outcome {
            _ if report.is_refused => {}
            _ if request.dry_run || outcome == GateOutcome::NoNewFailures => self
                .context
                .remark(&format!("review gate: {}", report.summary())),
            _ => self.context.warn(
                &Diagnostic::new(
                    Code::GateWarning,
                    format!("review gate: {}", report.summary()),
                )
                .detail("outcome", word(outcome)),
            ),
        }
        Ok(report)
    }
}
