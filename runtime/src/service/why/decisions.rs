//! The decisions that a log holds, each traced rule by rule in the policy that made it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kittyc_compiler::{DecisionRecord, Frozen, Outcome, Policy, RuleTrace, Verdict};
use kittyc_engine::TaskId;
use kittyc_engine::event::Event;

use super::inquiry::{Inquiry, inquire};
use crate::service::replay::{RecordedTree, effective_answer};
use crate::{MissionFolder, Project, Result};

pub struct Explained {
    /// None for a refused move, which leaves no event.
    pub event_id: Option<String>,
    pub verdict: Verdict,
    /// Empty if the policy that decided is no longer to be had.
    pub trace: Vec<RuleTrace>,
}

/// A decision that was made, and for whom.
pub struct LoggedDecision {
    pub event_id: Option<String>,
    /// A task or a work package.
    pub subject: Option<String>,
    pub verdict: Verdict,
    /// The text that a run had at the time. A move is decided by the project's policy.
    source: Option<Arc<Frozen>>,
}

/// The decisions that were made for each task that is wanted, oldest first.
pub fn decisions_by_task(
    project: &Project,
    folder: &MissionFolder,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<HashMap<String, Vec<Explained>>> {
    inquire(project, folder, |inquiry| {
        let mut by_subject: HashMap<String, Vec<LoggedDecision>> = HashMap::new();
        for made in inquiry.decisions()? {
            if let Some(subject) = made.subject.clone().filter(|subject| is_wanted(subject)) {
                by_subject.entry(subject).or_default().push(made);
            }
        }
        let explained = by_subject
            .into_iter()
            .map(|(subject, made)| (subject, inquiry.explained(made)));
        Ok(explained.collect())
    })
}

impl Inquiry<'_> {
    /// Those of the run, then those in other rows, and last those of refused moves.
    pub fn decisions(&self) -> Result<Vec<LoggedDecision>> {
        let mut made = Vec::new();
        let mut source = None;
        for recorded in self.journal.chain().in_order() {
            match &recorded.event {
                Event::MissionRunStarted(started) => source = Some(started.source.clone()),
                Event::MissionRunChanged(changed) => source = Some(changed.source.clone()),
                Event::PolicyDecided { step_id, record } => {
                    made.extend(one_of_each_answer(record).into_iter().map(|verdict| {
                        LoggedDecision {
                            event_id: Some(recorded.id.clone()),
                            subject: step_id.as_ref().map(TaskId::to_string),
                            verdict,
                            source: source.clone(),
                        }
                    }));
                }
                _ => {}
            }
        }
        self.journal.rows(|row| {
            for verdict in row.decisions().unwrap_or_default() {
                made.push(LoggedDecision {
                    event_id: row.event_id.string(),
                    subject: row.wp_id.string(),
                    verdict,
                    source: None,
                });
            }
        })?;
        for id in self.board.ids() {
            for verdict in self.last_refusal(id) {
                made.push(LoggedDecision {
                    event_id: None,
                    subject: Some(id.to_owned()),
                    verdict,
                    source: None,
                });
            }
        }
        Ok(made)
    }

    /// The same decision on the same input is told once, at its last time.
    pub fn explained(&self, made: Vec<LoggedDecision>) -> Vec<Explained> {
        let mut told = HashSet::new();
        let mut explained = Vec::new();
        for made in made.into_iter().rev() {
            if !told.insert((
                made.verdict.decision.clone(),
                made.verdict.input.to_string(),
            )) {
                continue;
            }
            let policy = match &made.source {
                Some(source) => self.policy_of(source),
                None => self
                    .present_policy
                    .get_or_init(|| self.project.compiler().policy().value)
                    .clone(),
            };
            let trace = policy
                .and_then(|policy| trace(&policy, &made.verdict))
                .unwrap_or_default();
            explained.push(Explained {
                event_id: made.event_id,
                verdict: made.verdict,
                trace,
            });
        }
        explained.reverse();
        explained
    }

    fn policy_of(&self, source: &Arc<Frozen>) -> Option<Arc<Policy>> {
        match &self.run {
            Some((program, state)) if Arc::ptr_eq(source, &state.run().source) => {
                Some(program.policy.clone())
            }
            _ => Some(source.compile(&self.project.root).value?.policy),
        }
    }
}

/// Of the calls that an expression made to one decision, the first that each rule answered.
fn one_of_each_answer(record: &DecisionRecord) -> Vec<Verdict> {
    let mut seen = HashSet::new();
    record
        .verdicts()
        .filter(|verdict| seen.insert(rules_of(&verdict.outcome)))
        .collect()
}

/// The rule that answered, or those that were broken.
fn rules_of(outcome: &Outcome) -> Vec<String> {
    match outcome {
        Outcome::Chosen(choice) => vec![choice.rule.clone()],
        Outcome::Checked { violations } => violations
            .iter()
            .map(|broken| broken.rule.clone())
            .collect(),
    }
}

/// Only a policy that gives the recorded answer, by the same rule, can explain it.
fn trace(policy: &Policy, verdict: &Verdict) -> Option<Vec<RuleTrace>> {
    let tree = RecordedTree::of(verdict);
    let call = policy.call_again(verdict).ok()?;
    let now = call.outcome(&tree).ok()?;
    if rules_of(&now) != rules_of(&verdict.outcome)
        || effective_answer(&now) != effective_answer(&verdict.outcome)
    {
        return None;
    }
    call.trace(&tree).ok()
}
