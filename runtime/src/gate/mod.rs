//! The review gate: tests that run before a work package goes to review. Every choice in it is policy.

mod baseline;
mod capture;
mod comparison;
mod console;
mod junit;
mod report;
mod report_files;
mod results;
mod scope;
mod tests_run;

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, WorkPackage};

use self::baseline::Baseline;
pub(crate) use self::capture::{Capture, capture_baseline};
use self::comparison::{Comparison, compare};
pub use self::report::GateReport;
use self::report::{Assessment, RECOVERY, WHOLE_COMMAND};
pub(crate) use self::report::{DETAILS_FILE, Findings, proposed_rule};
pub(crate) use self::scope::normalize;
use self::tests_run::TestsRun;
use crate::decisions::{
    Budget, Decided, Facts, FewerTests, GateCommand, GateOutcome, GateResult, GateSkip,
    GateTimeout, Millis, Passage, Scope, TestRun, UnverifiedRun, word,
};
use crate::error::OrFail;
use crate::exec::supervisor::Exit;
use crate::lanes::Board;
use crate::log::Journal;
use crate::{Context, MissionFolder, Result, clock, storage};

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

/// Who has asked for a move. A person reads the gate's warnings, and in a run nobody may.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mover {
    Person,
    Run,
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
        Mover::Person,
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
    mover: Mover,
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
        let baseline = package.map_or(
            Some(Baseline::Names(BTreeSet::new())),
            |(folder, package)| baseline::read(folder, package),
        );
        gate.judge(&run, baseline.as_ref())?;
        subject.map_or(Ok(()), |(folder, _)| gate.note_candidate(folder))?;
    }
    gate.conclude(request, mover)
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

    fn judge(&mut self, run: &TestsRun, baseline: Option<&Baseline>) -> Result<()> {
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
        let comparison = compare(&self.context.project.root, baseline, run);
        let unexplained = run.unexplained.as_ref().or(comparison.unexplained.as_ref());
        self.describe(run, &comparison, unexplained.is_some())?;
        let mut outcome = self.decide(TestRun {
            unexplained: unexplained.is_some(),
            ran_nothing: run.ran_nothing,
            has_baseline: baseline.is_some(),
            new_failure_count: comparison.new_failures.len() as i64,
        })?;
        if outcome.value == GateOutcome::NoNewFailures && comparison.fails_with_fewer_tests {
            outcome = self.decide(FewerTests {})?;
        }
        let cause = unexplained
            .map(|cause| format!(" (it {cause})"))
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
                "launch_failed"
            } else {
                "incomplete_output"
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
        storage::write_scratch(&run.folder.join(DETAILS_FILE), &report.details)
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

    fn conclude(mut self, request: &GateRequest, mover: Mover) -> Result<GateReport> {
        let (outcome, blocking) = (self.report.outcome, self.report.block_enabled);
        if mover == Mover::Run
            && outcome == GateOutcome::UnverifiedBaseline
            && self.decide(UnverifiedRun { blocking })?.value == Passage::Block
        {
            self.report.is_refused = true;
            self.report.needs_person = true;
            return Ok(self.report);
        }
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
        let is_clean = outcome == GateOutcome::NoNewFailures && report.vanished_tests.is_empty();
        match outcome {
            _ if report.is_refused => {}
            _ if request.dry_run || is_clean => self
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
