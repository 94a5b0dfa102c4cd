//! `findings.json`, which stands beside a record and holds what the record's schema has no room for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kittyc_compiler::{Code, Source};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::emit::Filed;
use super::findings::Dropped;
use super::observations::Observation;
use super::signals::Signal;
use crate::error::OrFail;
use crate::store::GateTimeout;
use crate::{Error, Result, files};

const FILE: &str = "findings.json";
/// The `finder` of a retrospective whose findings are an agent's.
pub const ANSWERED: &str = "answered";

/// Only a person reads the fields that are not deserialized.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Companion {
    pub kittyc_format: u64,
    pub counts: Counts,
    pub signals: Vec<Signal>,
    #[serde(skip_deserializing)]
    pub observations: Vec<Observation>,
    #[serde(skip_deserializing)]
    pub gate_timeouts: Vec<GateTimeout>,
    #[serde(skip_deserializing)]
    pub gate_timeouts_absent: Option<&'static str>,
    /// The steps that the run has tried. A signal of any other step had no chance to come. Older files lack this.
    pub steps_tried: Option<BTreeSet<String>>,
    /// What became of the finder.
    pub finder: String,
    #[serde(skip_deserializing)]
    pub findings: Vec<Value>,
    #[serde(skip_deserializing)]
    pub dropped: Vec<Dropped>,
    #[serde(skip_deserializing)]
    pub filed: Vec<Filed>,
    /// The finder's findings over every time that it was asked about this run.
    pub finder_tally: Option<FinderTally>,
    /// For each proposal, by its id, the signal that it answers.
    pub proposal_signals: BTreeMap<String, String>,
    /// The proposals of other missions that answer signals of this run, and still wait for a person.
    #[serde(skip_deserializing)]
    pub waiting_elsewhere: Vec<WaitingProposal>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub signals: usize,
    pub kept: usize,
    pub filed: usize,
    pub policy: usize,
    pub dropped: usize,
    pub unparseable: usize,
    pub capped: usize,
    pub errors: usize,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FinderTally {
    pub findings: usize,
    pub dropped: usize,
}

impl FinderTally {
    pub fn add(&mut self, other: FinderTally) {
        self.findings += other.findings;
        self.dropped += other.dropped;
    }
}

#[derive(Serialize)]
pub struct WaitingProposal {
    pub proposal_id: String,
    pub mission_slug: String,
    pub signal_id: String,
}

impl Counts {
    pub fn tally(&self) -> FinderTally {
        FinderTally {
            findings: self.kept + self.dropped + self.capped,
            dropped: self.dropped,
        }
    }
}

impl Companion {
    /// None if the record at this path has none, as Spec Kitty's have not.
    pub fn beside(record: &Path) -> Result<Option<Companion>> {
        read_beside(record)
    }

    /// For one that is about to be replaced, so it is no error if it cannot be read.
    pub fn beside_or_empty(record: &Path) -> Companion {
        Companion::beside(record).ok().flatten().unwrap_or_default()
    }

    pub fn write_beside(&self, record: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self).expect("its keys are all text");
        files::write_atomically(&record.with_file_name(FILE), text + "\n")
    }

    /// A file with no tally is of a run whose finder was asked at most once.
    pub fn tally(&self) -> FinderTally {
        match self.finder_tally {
            Some(tally) => tally,
            None if self.finder == ANSWERED => self.counts.tally(),
            None => FinderTally::default(),
        }
    }
}

/// The file as any type that fits it.
pub fn read_beside<T: DeserializeOwned>(record: &Path) -> Result<Option<T>> {
    let path = record.with_file_name(FILE);
    if !path.exists() {
        return Ok(None);
    }
    let source = Source::new(&path, files::read_text(&path).or_fail("read", &path)?);
    serde_json::from_str(source.text()).map_err(|error| {
        Error::new(
            Code::IoFailed,
            format!("`{}` is damaged: {error}", path.display()),
            "restore it from git, or have `kittyc retrospect run` write a new one",
        )
    })
}
