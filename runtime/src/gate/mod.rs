//! The review gate: tests that run before a work package goes to review. Every choice in it is policy.

mod baseline;
mod capture;
mod comparison;
pub(crate) mod console;
pub(crate) mod decisions;
mod derived;
pub(crate) mod junit;
mod merged;
mod report;
mod report_files;
pub(crate) mod results;
mod scope;
mod tests_run;
mod timeouts;

use std::collections::BTreeSet;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, WorkPackage};
use kittyc_engine::facts::Permission;
use kittyc_engine::policy::word;

use self::baseline::{Baseline, StoredBaseline};
pub(crate) use self::capture::{Capture, capture_baseline, no_baseline_for_log};
use self::comparison::{Comparison, compare};
use self::decisions::{
    Budget, BuilderSkip, FewerTests, GateCommand, GateOutcome, GateResult, GateSkip, GateTime,
    TestRun, TestScope, UnverifiedRun,
};
pub(crate) use self::merged::{baseline_of_workspace, judge_merged};
pub(crate) use self::report::DETAILS_FILE;
pub use self::report::GateReport;
use self::report::{Assessment, RECOVERY, RunState, proposed_rule};
use self::tests_run::TestsRun;
pub(crate) use self::timeouts::timeouts;
use crate::clock::Millis;
use crate::exec::supervisor::Exit;
use crate::notice::Remark;
use crate::store::WHOLE_COMMAND;
use crate::{Context, MissionFolder, Result, files};

pub struct GateRequest {
    pub targets: Vec<String>,
    pub skip: bool,
    pub force: bool,
    /// Only assess the scope.
    pub dry_run: bool,
}

/// Who has asked for a move. A person reads the gate's warnings, and in a run nobody may.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mover {
    Person,
    Run,
    /// A command that was given from within a step that built the package.
    Builder,
}

/// What the gate judges. A work package gives it its targets.
#[derive(Clone, Copy, Default)]
pub(crate) struct Subject<'s> {
    pub folder: Option<&'s MissionFolder>,
    pub package: Option<&'s WorkPackage>,
    /// The baseline that the log has for it.
    pub baseline: Option<&'s serde_json::Value>,
    /// The files that it has changed, if a run knows them. Otherwise git is asked, where they are needed.
    pub changed_paths: Option<&'s [String]>,
}

struct Gate<'a> {
    context: &'a Context<'a>,
    report: GateReport,
    mover: Mover,
}

/// The tests' command, and how long it may take.
struct Launch {
    command: String,
    timeout: Duration,
}

pub(crate) fn run(
    context: &Context,
    subject: Subject,
    request: &GateRequest,
    mover: Mover,
) -> Result<GateReport> {
    let mut gate = Gate::new(context, subject.package, request, mover);
    let launch = gate.assess(request, Some(subject))?;
    gate.announce_derived_scope();
    if let Some(launch) = launch {
        gate.announce();
        gate.test("review gate", &launch, subject)?;
    }
    gate.conclude(request)
}

impl<'a> Gate<'a> {
    fn new(
        context: &'a Context,
        package: Option<&WorkPackage>,
        request: &GateRequest,
        mover: Mover,
    ) -> Gate<'a> {
        let review = &context.gate;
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
            mover,
            report: GateReport::new(
                targets.cloned().unwrap_or_default(),
                review.blocks_on_new_failures,
            ),
        }
    }

    /// None if nothing is to be launched. The report then says why. `work` is None for a baseline, which comes
    /// before there are changes to derive a scope from.
    fn assess(&mut self, request: &GateRequest, work: Option<Subject>) -> Result<Option<Launch>> {
        let project = self.context.project;
        let review = &self.context.gate;
        let variable = |name| project.variable(name).map(str::to_owned);
        let skip = self.context.ask(&GateSkip {
            flag: request.skip,
            sync_disable: variable("SPEC_KITTY_SYNC_DISABLE"),
            minimal_import: variable("SPEC_KITTY_SYNC_MINIMAL_IMPORT"),
            gate_disable: variable("SPEC_KITTY_PRE_REVIEW_GATE_DISABLE"),
        })?;
        if skip.value && self.may_skip()? {
            self.report.is_skipped = true;
            self.report.reason = Some(format!("skipped by {}", skip.because()));
            return Ok(None);
        }
        if self.report.test_targets.is_empty()
            && let Some(work) = work
            && let Some(derived) = derived::scope(self.context, work)?
        {
            self.report = GateReport::new(derived.targets, review.blocks_on_new_failures);
            self.report.scope_rule = Some(derived.rule);
        }
        let targets = self.report.normalized_targets.clone();
        let budget = self.context.ask(&TestScope {
            targets: targets.clone(),
        })?;
        let configured = review.timeout_ms.map(Millis);
        let timeout = Duration::from(self.context.ask(&GateTime { configured })?.value);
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
            .context
            .ask(&GateCommand {
                configured: review.command.clone(),
                targets,
            })?
            .value;
        let report = &mut self.report;
        if budget.value == Budget::Oversized {
            report.outcome = GateOutcome::ScopeOversized;
            report.run_state = RunState::NotStarted;
            report.recovery_choices = RECOVERY.to_vec();
            report.refused_by = budget.citation();
            report.reason = Some(format!(
                "the scope is oversized, by the rule `{}`: {}",
                budget.rule(),
                budget.because()
            ));
        } else if request.dry_run {
            report.run_state = RunState::NotStarted;
            report.reason = Some(format!(
                "the scope's budget is `{}`; nothing was run",
                word(budget.value)
            ));
        } else if command.trim().is_empty() {
            let reason = "nothing was tested, since `.kittify/kittyc.yaml` has no `review.command`";
            report.reason = Some(reason.to_owned());
        } else {
            return Ok(Some(Launch { command, timeout }));
        }
        Ok(None)
    }

    fn may_skip(&self) -> Result<bool> {
        Ok(self.mover != Mover::Builder
            || self.context.ask(&BuilderSkip {})?.value == Permission::Allow)
    }

    fn announce_derived_scope(&self) {
        if let Some(rule) = &self.report.scope_rule {
            let targets = &self.report.test_targets;
            self.context.remark(Remark::ScopeDerived { rule, targets });
        }
    }

    fn announce(&self) {
        let Some(assessed) = &self.report.assessment else {
            return;
        };
        let seconds = assessed.effective_budget_seconds;
        if let Some(rule) = &assessed.matched_budget_rule {
            self.context.remark(Remark::ScopeBounded { rule, seconds });
        }
    }

    /// Runs the tests under this name, and compares them with the subject's baseline.
    fn test(&mut self, name: &str, launch: &Launch, subject: Subject) -> Result<TestsRun> {
        let run = tests_run::run(
            self.context,
            name,
            &launch.command,
            &self.report.test_targets,
            launch.timeout,
        )?;
        let stored = baseline::stored(subject.baseline, subject.folder.zip(subject.package));
        let baseline = stored.and_then(StoredBaseline::usable);
        let is_alone = subject.package.is_none() && subject.baseline.is_none();
        self.judge(&run, baseline.as_ref(), is_alone)?;
        if let Some(folder) = subject.folder {
            timeouts::note_if_candidate(folder, &self.report)?;
        }
        Ok(run)
    }

    /// For a test command that was stopped before it had a result.
    fn note_stop(&mut self, run: &TestsRun) {
        let report = &mut self.report;
        report.reason = run
            .finished
            .failure()
            .map(|cause| format!("the test command {cause}"));
        if run.finished.exit == Exit::Interrupted {
            report.outcome = GateOutcome::Cancelled;
            report.run_state = RunState::Cancelled;
            return;
        }
        report.outcome = GateOutcome::TimedOut;
        report.run_state = RunState::TimedOut;
        let Some(assessed) = &mut report.assessment else {
            return;
        };
        assessed.observed_elapsed_seconds = Some(run.finished.elapsed.as_secs_f64());
        if assessed.budget_classification == Budget::Unknown {
            assessed.classification_candidate = true;
            assessed.classification_guidance = Some(proposed_rule(
                &report.normalized_targets,
                assessed.effective_budget_seconds,
            ));
        }
    }

    /// `is_alone` says that the tests are run for no work, so that there is no "before".
    fn judge(&mut self, run: &TestsRun, baseline: Option<&Baseline>, is_alone: bool) -> Result<()> {
        if matches!(run.finished.exit, Exit::TimedOut | Exit::Interrupted) {
            self.note_stop(run);
            return Ok(());
        }
        let comparison = compare(&self.context.project.root, baseline, run);
        let unexplained = run.unexplained.as_ref().or(comparison.unexplained.as_ref());
        self.describe(run, &comparison, unexplained.is_some())?;
        let mut outcome = self.context.ask(&TestRun {
            unexplained: unexplained.is_some(),
            ran_nothing: run.ran_nothing,
            has_baseline: baseline.is_some(),
            new_failure_count: comparison.new_failures.len(),
            alone: Some(is_alone),
        })?;
        if outcome.value == GateOutcome::NoNewFailures && comparison.fails_with_fewer_tests {
            outcome = self.context.ask(&FewerTests {})?;
        }
        let cause = unexplained
            .map(|cause| format!(" (`{}` {cause})", run.command))
            .unwrap_or_default();
        self.report.reason =
            (outcome.value != GateOutcome::NoNewFailures).then(|| outcome.because() + &cause);
        self.report.outcome = outcome.value;
        Ok(())
    }

    /// Puts the comparison into the report, and the failures' messages into a file beside the output.
    fn describe(
        &mut self,
        run: &TestsRun,
        comparison: &Comparison,
        is_unexplained: bool,
    ) -> Result<()> {
        const MOST_NAMED: usize = 100;
        const MOST_DETAILED: usize = 30;
        let report = &mut self.report;
        let names: BTreeSet<&String> = comparison
            .new_failures
            .iter()
            .map(|case| &case.name)
            .collect();
        report.new_failure_nodeids = names.into_iter().cloned().collect();
        report.new_failure_count = comparison.new_failures.len();
        report.pre_existing_failure_count = comparison.old_failure_count;
        report.vanished_test_count = comparison.vanished.len();
        report.vanished_tests = comparison
            .vanished
            .iter()
            .take(MOST_NAMED)
            .cloned()
            .collect();
        report.output_dir = Some(self.context.project.relative(&run.folder));

        let mut lines = Vec::new();
        for case in comparison.new_failures.iter().take(MOST_DETAILED) {
            if case.name.contains(&case.suite) {
                lines.push(format!("{}: {}", case.name, case.message));
            } else {
                lines.push(format!(
                    "{} (in {}): {}",
                    case.name, case.suite, case.message
                ));
            }
        }
        if is_unexplained {
            report.run_state = if matches!(run.finished.exit, Exit::NotStarted(_)) {
                RunState::LaunchFailed
            } else {
                RunState::IncompleteOutput
            };
            report.new_failure_nodeids.push(WHOLE_COMMAND.to_owned());
            report.new_failure_count += 1;
            lines.push(run.finished.last_output());
        }
        if lines.is_empty() {
            return Ok(());
        }
        let [stdout, stderr] = [&run.finished.stdout, &run.finished.stderr]
            .map(|path| self.context.project.relative(path));
        lines.push(format!(
            "The tests' whole output is in {stdout} and {stderr}"
        ));
        report.details = lines.join("\n").trim().to_owned();
        files::write_scratch(&run.folder.join(DETAILS_FILE), &report.details)
    }

    /// Asks whether the move may be made.
    fn conclude(self, request: &GateRequest) -> Result<GateReport> {
        let Gate {
            context,
            mut report,
            mover,
        } = self;
        let outcome = report.outcome;
        let blocking = report.block_enabled;
        if mover != Mover::Person && outcome == GateOutcome::UnverifiedBaseline {
            let verdict = context.ask(&UnverifiedRun { blocking })?;
            if verdict.value == Permission::Block {
                report.is_refused = true;
                report.refused_by = verdict.citation();
                report.needs_person = true;
                return Ok(report);
            }
        }
        let ask = |force| {
            context.ask(&GateResult {
                outcome,
                blocking,
                force,
            })
        };
        let mut verdict = ask(false)?;
        let blocks_unforced = verdict.value == Permission::Block;
        if request.force {
            verdict = ask(true)?;
        }
        let is_blocked = verdict.value == Permission::Block;
        // An oversized scope has the rule of `budget` behind it, which says more.
        if is_blocked && report.refused_by.is_none() {
            report.refused_by = verdict.citation();
        }
        // Ctrl-C ends the command, and is not for policy to overrule.
        report.is_refused = is_blocked || report.run_state == RunState::Cancelled;
        // Spec Kitty's field means that the tests' result blocked the move.
        report.blocked = is_blocked && report.run_state.has_result();
        report.force_bypassed = blocks_unforced && !is_blocked;
        if report.is_refused {
            report.transition_applied = Some(false);
            return Ok(report);
        }
        let summary = report.summary();
        let is_clean = outcome == GateOutcome::NoNewFailures && report.vanished_tests.is_empty();
        if is_clean || request.dry_run {
            context.remark(Remark::GatePassed { summary: &summary });
        } else {
            let warning = Diagnostic::new(Code::GateWarning, format!("review gate: {summary}"));
            context.warn(&warning.detail("outcome", word(outcome)));
        }
        Ok(report)
    }
}
