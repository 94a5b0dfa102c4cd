//! Counts what the `tool_call` and `changes` policies have refused. The log leaves out a decision that only repeats the
//! task's last one, so the attempts say how often each was made.

use std::collections::{HashMap, HashSet};

use kittyc_compiler::{Outcome, Verdict};
use kittyc_engine::TaskId;
use kittyc_engine::event::Completed;
use kittyc_engine::policy::reason_for;

use super::signals::{Family, Occurrence, Signals, Site};
use super::sites::Sites;
use crate::encoding::excerpt;
use crate::store::attempt_files::Trace;
use crate::tool_calls::REFUSAL_START;

#[derive(Default)]
pub struct Refusals<'r> {
    by_task: HashMap<&'r TaskId, TaskDecisions<'r>>,
}

#[derive(Default)]
struct TaskDecisions<'r> {
    /// The refused calls of the attempt that is open, each with its event.
    new_calls: Vec<(&'r Verdict, &'r str)>,
    last_call: Option<&'r Verdict>,
    last_changes: Option<&'r Verdict>,
}

impl<'r> Refusals<'r> {
    pub fn note(&mut self, task: &'r TaskId, verdict: &'r Verdict, event_id: &'r str) {
        match verdict.decision.as_str() {
            // The log has only the calls that were refused.
            "tool_call" => {
                let decisions = self.by_task.entry(task).or_default();
                decisions.new_calls.push((verdict, event_id));
                decisions.last_call = Some(verdict);
            }
            "changes" => self.by_task.entry(task).or_default().last_changes = Some(verdict),
            _ => {}
        }
    }

    /// Adds the refusals of an attempt that has ended with this event.
    pub fn count(
        &mut self,
        sites: &Sites,
        ended: &Completed,
        event_id: &str,
        trace: Option<&Trace>,
        signals: &mut Signals,
    ) {
        let task = &ended.step_id;
        let Some(decisions) = self.by_task.get_mut(task) else {
            return;
        };
        let errors = trace
            .iter()
            .flat_map(|trace| &trace.calls)
            .flat_map(|call| &call.error);
        let refused = errors.filter(|error| error.contains(REFUSAL_START)).count();
        let repeats = refused.saturating_sub(decisions.new_calls.len());
        for (verdict, decision_id) in decisions.new_calls.drain(..) {
            add_call(signals, &sites.own(task, decision_id), verdict);
        }
        if let Some(verdict) = decisions.last_call {
            for _ in 0..repeats {
                add_call(signals, &sites.own(task, event_id), verdict);
            }
        }
        if ended.has_failed()
            && let Some(verdict) = decisions.last_changes
        {
            add_changes(signals, &sites.own(task, event_id), verdict);
        }
    }
}

fn add_call(signals: &mut Signals, site: &Site, verdict: &Verdict) {
    let Outcome::Chosen(choice) = &verdict.outcome else {
        return;
    };
    let call = &verdict.input["call"];
    let names = [&call["command"], &call["paths"][0], &call["tool"]];
    let subject = names
        .into_iter()
        .find_map(|name| name.as_str())
        .unwrap_or_default();
    let because = choice.because.as_deref().unwrap_or(&choice.rule);
    let occurrence = Occurrence {
        family: Family::RefusedCall,
        signature: format!("the rule {} of tool_call refuses a call", choice.rule),
        subject,
        gist: because,
        excerpt: &format!("{}: {because}", excerpt(subject)),
        ..Occurrence::default()
    };
    signals.add(site, occurrence);
}

/// One rule may refuse many files of an attempt, and that is one mistake.
fn add_changes(signals: &mut Signals, site: &Site, verdict: &Verdict) {
    let mut rules = HashSet::new();
    let violations = verdict.outcome.violations().iter();
    for broken in violations.filter(|broken| rules.insert(&broken.rule)) {
        let reason = reason_for(broken);
        let occurrence = Occurrence {
            family: Family::RefusedChange,
            signature: format!("the rule {} of changes refuses a change", broken.rule),
            subject: broken.subject["path"].as_str().unwrap_or("the files"),
            gist: &reason,
            excerpt: &reason,
            ..Occurrence::default()
        };
        signals.add(site, occurrence);
    }
}
