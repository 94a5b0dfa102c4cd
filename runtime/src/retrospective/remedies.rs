//! The proposals that answer a signal, in the records of all missions, and what became of each.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use kittyc_compiler::Record;
use serde::Deserialize;

use super::record::{NestedRecord, ProposalStatus};
use super::{companion, stored};
use crate::{Disk, Project, clock};

pub struct Remedy {
    pub proposal_id: String,
    pub signal_id: String,
    pub mission_slug: String,
    pub mission_key: String,
    pub status: ProposalStatus,
    pub applied_at: Option<Timestamp>,
    /// For a directive, a tactic or a procedure, its kind and id.
    pub artifact: Option<(&'static str, String)>,
    /// The words of such an artifact.
    pub body: Option<String>,
    /// The steps that such an artifact reaches, as the nodes of the doctrine graph.
    pub reaches: Vec<String>,
}

/// The one part of `findings.json` that is needed here.
#[derive(Deserialize)]
struct Links {
    #[serde(default)]
    proposal_signals: BTreeMap<String, String>,
}

/// Those of every record but one. A record that cannot be read adds none, and `status` and `check` report it.
pub fn outside(project: &Project, own_record: &Path) -> Vec<Remedy> {
    let read = |path: &Path| {
        let links: Links = companion::read_beside(path).ok()??;
        if links.proposal_signals.is_empty() {
            return None;
        }
        Some(in_record(
            &Record::read(&Disk, path).value?,
            &links.proposal_signals,
        ))
    };
    let records = stored::own_records(project);
    records
        .iter()
        .filter(|path| *path != own_record)
        .filter_map(|path| read(path))
        .flatten()
        .collect()
}

/// `signals` gives the id of the signal for the id of a proposal.
pub fn in_record(record: &Record, signals: &BTreeMap<String, String>) -> Vec<Remedy> {
    if signals.is_empty() {
        return vec![];
    }
    let Ok(record) = serde_json::from_value::<NestedRecord>(record.to_json()) else {
        return vec![];
    };
    let mission = &record.mission;
    let mut remedies = Vec::new();
    for proposal in record.content.proposals.iter().flatten() {
        let Some(signal_id) = signals.get(&proposal.id) else {
            continue;
        };
        let mut attempts = proposal.state.apply_attempts.iter();
        let applied = attempts.find(|attempt| attempt["outcome"] == "applied");
        let change = proposal.change().ok();
        let artifact = change.as_ref().and_then(|change| change.artifact());
        remedies.push(Remedy {
            proposal_id: proposal.id.clone(),
            signal_id: signal_id.clone(),
            mission_slug: mission.mission_slug.clone(),
            mission_key: mission.mission_type.clone(),
            status: proposal.state.status,
            applied_at: applied.and_then(|attempt| clock::parse(attempt["at"].as_str()?)),
            artifact: artifact.map(|(kind, artifact)| (kind, artifact.artifact_id.clone())),
            body: artifact.map(|(_, artifact)| artifact.body.trim().to_owned()),
            reaches: artifact
                .map(|(_, artifact)| artifact.scope.sources(&mission.mission_type))
                .unwrap_or_default(),
        });
    }
    remedies
}
