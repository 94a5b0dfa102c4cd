//! A signal is something that went wrong, counted over all the times that it went wrong in more or less the same way.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use kittyc_engine::policy::word;
use serde::{Deserialize, Serialize};

use super::decisions::SignalFact;
use crate::encoding;

const MOST_EVIDENCE: usize = 3;
/// Of a subject or a gist, which stand in one sentence.
const BRIEF_CHARACTERS: usize = 400;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    ToolError,
    ToolThrash,
    PrintedError,
    Crash,
    FailedCheck,
    Regression,
    Rejection,
    RefusedCall,
    RefusedChange,
    MergeConflict,
    Limit,
    UnclearTerm,
    /// A later kittyc wrote it.
    #[default]
    #[serde(other)]
    Other,
}

/// `findings.json` stores this. Format 1 may have only the fields up to `evidence`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Signal {
    pub id: String,
    pub family: Family,
    pub signature: String,
    /// Over this run and those before it.
    pub count: usize,
    pub missions: BTreeSet<String>,
    /// The steps and events of this run alone.
    pub steps: BTreeSet<String>,
    pub event_ids: BTreeSet<String>,
    pub evidence: Vec<String>,
    pub count_in_run: usize,
    /// For each of the earlier runs that had it, by slug.
    pub earlier_counts: BTreeMap<String, usize>,
    /// The most times that one call failed this way in one attempt.
    pub repeats: usize,
    /// What it is about: a command, a test, a file, a term or a rule.
    pub subject: String,
    /// The evidence in a line.
    pub gist: String,
    /// What `in_words` gives, for those who read the file.
    pub description: String,
    /// The agents' steps that could have prevented it, each as `KEY/STEP`.
    pub actions: BTreeSet<String>,
}

/// What one event shows of a signal.
#[derive(Default)]
pub struct Occurrence<'o> {
    pub family: Family,
    pub signature: String,
    pub subject: &'o str,
    pub gist: &'o str,
    pub excerpt: &'o str,
    /// How often a call was repeated, where that is the point.
    pub repeats: usize,
}

/// Where in a run something occurred.
#[derive(Default)]
pub struct Site {
    pub event_id: String,
    pub step: Option<String>,
    pub actions: Vec<String>,
}

/// The signals of one run, by their ids.
#[derive(Default)]
pub struct Signals(pub IndexMap<String, Signal>);

impl Signals {
    pub fn add(&mut self, site: &Site, occurrence: Occurrence) {
        let family = word(occurrence.family);
        let hash = encoding::sha256(format!("{family}:{}", occurrence.signature));
        let id = format!("{family}-{}", &hash[..10]);
        let signal = self.0.entry(id.clone()).or_insert_with(|| Signal {
            id,
            family: occurrence.family,
            signature: occurrence.signature,
            subject: brief(occurrence.subject),
            gist: brief(occurrence.gist),
            ..Signal::default()
        });
        if occurrence.repeats > signal.repeats {
            signal.repeats = occurrence.repeats;
            signal.subject = brief(occurrence.subject);
            signal.gist = brief(occurrence.gist);
        }
        signal.count_in_run += occurrence.repeats.max(1);
        signal.event_ids.insert(site.event_id.clone());
        signal.steps.extend(site.step.clone());
        signal.actions.extend(site.actions.iter().cloned());
        signal.add_evidence(occurrence.excerpt);
    }
}

/// The start of a text, on one line and with no control character.
fn brief(text: &str) -> String {
    let plain = console::strip_ansi_codes(text);
    let line = encoding::one_line(&encoding::excerpt(&plain)).replace(char::is_control, "");
    match line.char_indices().nth(BRIEF_CHARACTERS) {
        Some((end, _)) => format!("{} ...", &line[..end]),
        None => line,
    }
}

impl Signal {
    pub fn fact(&self) -> SignalFact {
        SignalFact {
            id: self.id.clone(),
            count: self.count,
            evidence: self.evidence.clone(),
        }
    }

    /// Where a file has no `count_in_run`, the events stand in.
    pub fn own_count(&self) -> usize {
        self.count_in_run.max(self.event_ids.len())
    }

    /// Takes in the same signal of an earlier run.
    pub fn add_earlier(&mut self, slug: &str, earlier: &Signal) {
        self.earlier_counts
            .insert(slug.to_owned(), earlier.own_count());
        for excerpt in &earlier.evidence {
            self.add_evidence(excerpt);
        }
    }

    /// Works out `count`, `missions` and `description`, for the run with this slug.
    pub fn add_up(&mut self, slug: &str) {
        self.count = self.own_count() + self.earlier_counts.values().sum::<usize>();
        self.missions = self.earlier_counts.keys().cloned().collect();
        self.missions.insert(slug.to_owned());
        self.description = self.in_words();
    }

    fn add_evidence(&mut self, excerpt: &str) {
        let is_new = !excerpt.is_empty() && !self.evidence.iter().any(|known| known == excerpt);
        if is_new && self.evidence.len() < MOST_EVIDENCE {
            self.evidence.push(excerpt.to_owned());
        }
    }

    /// What goes wrong, as a sentence with no full stop.
    pub fn in_words(&self) -> String {
        let Signal { subject, gist, .. } = self;
        let step = self.steps.first().map_or("", String::as_str);
        // A file of format 1 may have neither, and a rejection may give no reason.
        if subject.is_empty() && gist.is_empty() {
            return self.signature.clone();
        }
        match self.family {
            Family::ToolError => format!("The call `{subject}` fails: {gist}"),
            Family::ToolThrash => format!("An agent repeats `{subject}` within one attempt"),
            Family::PrintedError => format!("An agent prints the error: {gist}"),
            Family::Crash => format!("The step `{step}` fails: {gist}"),
            Family::FailedCheck if subject.is_empty() => format!("The step `{step}` {gist}"),
            Family::FailedCheck => format!("The step `{step}` {gist}: {subject}"),
            Family::Regression => format!("Work breaks tests that passed before: {subject}"),
            Family::Rejection => format!("A review sends work back: {gist}"),
            Family::RefusedCall => format!("Policy refuses the call `{subject}`: {gist}"),
            Family::RefusedChange => format!("Policy refuses a change to `{subject}`: {gist}"),
            Family::MergeConflict => format!("Merges conflict in `{subject}`"),
            Family::Limit => format!("The limit on `{subject}` is reached: {gist}"),
            Family::UnclearTerm => format!("The term `{subject}` is unclear: {gist}"),
            Family::Other => self.signature.clone(),
        }
    }
}
