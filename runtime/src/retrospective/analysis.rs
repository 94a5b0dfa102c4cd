//! The work of a retrospective: gather the evidence, get findings, and turn those into proposals and documents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use kittyc_compiler::{AgentSetup, Program};
use kittyc_engine::TaskId;
use serde_json::Value;

use super::companion::{ANSWERED, Companion, Counts, WaitingProposal};
use super::decisions::{AskBounds, Bounds};
use super::drafts::{Drafting, FoundBy};
use super::emit::{self, Filed, FilingAction};
use super::entries::{self, Entry};
use super::evidence::{self, History};
use super::finder::{self, FinderResult};
use super::findings::{Findings, UNPARSEABLE};
use super::observations::{self, Observation, ObservationKind};
use super::record::{Content, Proposal, ProposalStatus};
use super::remedies::{self, Remedy};
use super::signals::Signal;
use super::{lessons, package_moves, recurrence};
use crate::notice::{Remark, RetrospectiveCounts};
use crate::store::{FORMAT, GateTimeout, Journal};
use crate::threads::locked;
use crate::{Context, MissionFolder, Result, history};

/// The run that a retrospective looks back on.
pub struct Subject<'s, 'a> {
    pub folder: &'s MissionFolder,
    pub journal: &'s Mutex<Journal<'a>>,
    pub program: &'s Program,
    /// The `retrospective` step. None if a person has asked for the retrospective by itself.
    pub task: Option<&'s TaskId>,
    pub finder: Option<&'s AgentSetup>,
    /// Whether findings of the kinds that are filed become documents or issues.
    pub files_findings: bool,
    /// A folder for the finder's prompt and output.
    pub scratch: PathBuf,
    pub gate_timeouts: Vec<GateTimeout>,
}

/// What has been learned of a run. Nothing is written yet.
pub struct Analysis {
    signals: Vec<Signal>,
    observations: Vec<Observation>,
    gate_timeouts: Vec<GateTimeout>,
    helped: Vec<Entry>,
    not_helpful: Vec<Entry>,
    gaps: Vec<Entry>,
    steps_tried: BTreeSet<String>,
    /// The proposals that other runs of this mission's key have made.
    remedies: Vec<Remedy>,
    /// What became of the finder.
    finder: String,
    found_by: FoundBy,
    findings: Findings,
}

/// What is to be written.
pub struct Conclusion {
    pub content: Content,
    pub companion: Companion,
    /// How many of the record's proposals are from earlier retrospectives of this run. They come first.
    pub earlier_proposals: usize,
    /// None if nothing went wrong in the run.
    pub counts: Option<RetrospectiveCounts>,
}

/// `record_path` is where the run's record is, or will be.
pub fn analyze(context: &Context, subject: &Subject, record_path: &Path) -> Result<Analysis> {
    let project = context.project;
    let bounds = context.ask(&AskBounds {})?.value;
    let recorded = Companion::beside_or_empty(record_path);
    let mut remedies = remedies::outside(project, record_path);
    remedies.retain(|remedy| remedy.mission_key == subject.program.mission.key);

    let journal = locked(subject.journal);
    let history = History {
        journal: &journal,
        run: &history::started_run(&journal)?,
        moves: &package_moves::read(&journal)?,
        program: Some(subject.program),
    };
    let evidence = evidence::gather(project, &history, &bounds);
    let steps_tried = evidence.steps_tried.clone();
    let signals = recurrence::count(
        project,
        subject.folder,
        evidence,
        &recorded.signals,
        &bounds,
    );
    let observations = observations::observe(&history);
    let mut analysis = Analysis {
        gate_timeouts: observations::with_events(&journal, &subject.gate_timeouts),
        helped: entries::helped(&history, &signals, &remedies),
        not_helpful: entries::not_helpful(&history, &signals, &observations),
        gaps: entries::gaps(&history, &signals),
        signals,
        observations,
        steps_tried,
        remedies,
        finder: String::new(),
        found_by: FoundBy::Policy,
        findings: Findings::default(),
    };
    // The finder takes minutes, and other steps may want the log meanwhile.
    drop(journal);
    analysis.find(context, subject, &bounds)?;
    Ok(analysis)
}

impl Analysis {
    /// Asks the finder. Without one, or if it gives no findings that can be read, policy finds what it can.
    fn find(&mut self, context: &Context, subject: &Subject, bounds: &Bounds) -> Result<()> {
        let result = match subject.finder {
            None => FinderResult::NoAnswer("none is configured".to_owned()),
            Some(_) if self.signals.is_empty() => {
                FinderResult::NoAnswer("not asked, as there are no signals".to_owned())
            }
            Some(agent) => finder::ask(context, agent, &subject.scratch, &self.signals, bounds)?,
        };
        let by_policy = || {
            lessons::draw(
                context,
                subject.folder,
                subject.program,
                &self.signals,
                &self.remedies,
            )
        };
        match result {
            FinderResult::Answered(findings) => {
                self.findings = findings;
                self.found_by = FoundBy::Finder;
                self.finder = ANSWERED.to_owned();
            }
            FinderResult::Unparseable => {
                let cause = "the answer holds no JSON array".to_owned();
                self.findings = by_policy()?;
                self.findings
                    .add_dropped(&Value::Null, UNPARSEABLE, cause.clone());
                self.finder = cause;
            }
            FinderResult::NoAnswer(cause) => {
                self.findings = by_policy()?;
                self.finder = cause;
            }
        }
        Ok(())
    }

    /// The proposals of the findings that were kept, each with the id of its signal.
    fn draft(&mut self, drafting: &Drafting) -> Vec<(Proposal, String)> {
        let mut drafts = Vec::new();
        for finding in self.findings.kept.clone() {
            let Some(signal) = signal_of(&self.signals, &finding) else {
                continue;
            };
            for drafted in drafting.proposals(&finding, signal) {
                match drafted {
                    Ok(proposal) => drafts.push((proposal, signal.id.clone())),
                    Err(cause) => {
                        let reason = format!("a proposal of it: {cause}");
                        self.findings.add_dropped(&finding, UNPARSEABLE, reason);
                    }
                }
            }
        }
        drafts
    }

    fn file_findings(&self, context: &Context, subject: &Subject) -> Vec<Filed> {
        let mut all = Vec::new();
        for finding in &self.findings.kept {
            if !is_policy(finding)
                && let Some(signal) = signal_of(&self.signals, finding)
            {
                let filed = emit::file(
                    context,
                    &subject.folder.slug,
                    &subject.scratch,
                    finding,
                    signal,
                );
                if filed.action == FilingAction::Failed {
                    context.remark(Remark::FindingNotFiled {
                        cause: &filed.place,
                    });
                }
                all.push(filed);
            }
        }
        all
    }

    /// Files the findings, and adds what is new to what the run's record and its companion hold already.
    pub fn conclude(
        mut self,
        context: &Context,
        subject: &Subject,
        mission_id: &str,
        earlier: Content,
        mut companion: Companion,
    ) -> Conclusion {
        let mut proposals = earlier.proposals.unwrap_or_default();
        let earlier_proposals = proposals.len();
        companion
            .proposal_signals
            .retain(|id, _| proposals.iter().any(|proposal| proposal.id == *id));
        let drafting = Drafting {
            mission_id,
            mission_key: &subject.program.mission.key,
            found_by: self.found_by,
        };
        for (new, signal_id) in self.draft(&drafting) {
            if drafting.make_room(&new, &mut proposals[..earlier_proposals]) {
                companion.proposal_signals.insert(new.id.clone(), signal_id);
                proposals.push(new);
            }
        }
        let mut filed = Vec::new();
        if subject.files_findings {
            filed = self.file_findings(context, subject);
        }

        let counts = self.counts(&filed);
        let mut tally = companion.tally();
        if self.found_by == FoundBy::Finder {
            tally.add(counts.tally());
        }
        let waiting_elsewhere = self.waiting_elsewhere();
        let is_regression = |seen: &&Observation| seen.kind == ObservationKind::Regression;
        let told = RetrospectiveCounts {
            regressions: self.observations.iter().filter(is_regression).count(),
            signals: counts.signals,
            kept: counts.kept,
            dropped: counts.dropped,
            proposals: proposals.len(),
            waiting_elsewhere: waiting_elsewhere.len(),
            lacks_finder: subject.finder.is_none(),
        };
        let went_wrong = counts.signals + self.observations.len() + self.gate_timeouts.len() > 0;
        Conclusion {
            content: Content {
                helped: Some(entries::numbered(
                    'h',
                    mission_id,
                    earlier.helped,
                    self.helped,
                )),
                not_helpful: Some(entries::numbered(
                    'n',
                    mission_id,
                    earlier.not_helpful,
                    self.not_helpful,
                )),
                gaps: Some(entries::numbered('g', mission_id, earlier.gaps, self.gaps)),
                proposals: Some(proposals),
                successor_mission_id: earlier.successor_mission_id,
                ..Content::default()
            },
            companion: Companion {
                kittyc_format: FORMAT,
                counts,
                signals: self.signals,
                observations: self.observations,
                gate_timeouts_absent: (self.gate_timeouts.is_empty())
                    .then_some("the review gate never timed out on an unknown scope"),
                gate_timeouts: self.gate_timeouts,
                steps_tried: Some(self.steps_tried),
                finder: self.finder,
                findings: self.findings.kept,
                dropped: self.findings.dropped,
                filed,
                finder_tally: Some(tally),
                proposal_signals: companion.proposal_signals,
                waiting_elsewhere,
            },
            earlier_proposals,
            counts: went_wrong.then_some(told),
        }
    }

    fn counts(&self, filed: &[Filed]) -> Counts {
        let Findings {
            kept,
            dropped,
            capped,
        } = &self.findings;
        let errors = filed
            .iter()
            .filter(|filed| filed.action == FilingAction::Failed)
            .count();
        Counts {
            signals: self.signals.len(),
            kept: kept.len(),
            filed: filed.len() - errors,
            policy: kept.iter().filter(|finding| is_policy(finding)).count(),
            dropped: dropped.len(),
            unparseable: dropped
                .iter()
                .filter(|dropped| dropped.rule == UNPARSEABLE)
                .count(),
            capped: *capped,
            errors,
        }
    }

    fn waiting_elsewhere(&self) -> Vec<WaitingProposal> {
        let mut waiting = Vec::new();
        for remedy in &self.remedies {
            let waits = matches!(
                remedy.status,
                ProposalStatus::Pending | ProposalStatus::Accepted
            );
            let is_answer = self
                .signals
                .iter()
                .any(|signal| signal.id == remedy.signal_id);
            if waits && is_answer {
                waiting.push(WaitingProposal {
                    proposal_id: remedy.proposal_id.clone(),
                    mission_slug: remedy.mission_slug.clone(),
                    signal_id: remedy.signal_id.clone(),
                });
            }
        }
        waiting
    }
}

fn signal_of<'s>(signals: &'s [Signal], finding: &Value) -> Option<&'s Signal> {
    signals
        .iter()
        .find(|signal| finding["signal_id"] == signal.id)
}

/// Such a finding becomes a proposal, and any other is filed.
fn is_policy(finding: &Value) -> bool {
    finding["kind"] == "policy"
}
