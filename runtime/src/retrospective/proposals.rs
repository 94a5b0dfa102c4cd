//! Showing a retrospective, and a person's yes or no to its proposals.

use kittyc_compiler::{Code, listed};
use kittyc_engine::Actor;
use kittyc_engine::policy::word;
use serde_json::{Value, json};

use super::companion;
use super::record::{Author, Proposal, ProposalStatus};
use super::rows::Rows;
use super::stored::{self, ProposalPlace, Stored, name_of};
use super::transaction::{self, Transaction};
use crate::store::Journal;
use crate::{Error, MissionFolder, Project, Result, clock};

/// The record, and its companion if kittyc wrote one.
pub fn show(project: &Project, folder: &MissionFolder) -> Result<Value> {
    transaction::finish_applying(project)?;
    let stored = Stored::open(project, folder)?;
    let mut companion = Value::Null;
    if stored.record.status() == "completed" {
        companion = companion::read_beside(&stored.path)?.unwrap_or_default();
    }
    Ok(json!({
        "mission_slug": folder.slug,
        "record_path": name_of(project, &stored.path),
        "status": stored.record.status(),
        "record": stored.record.to_json(),
        "evidence": companion,
    }))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ruling {
    Accept,
    Reject,
}

pub struct RulingRequest<'a> {
    pub actor: &'a Actor,
    pub ruling: Ruling,
    /// The start or end of each proposal's id, or the name of its artifact. With none, all that are pending are meant.
    pub names: &'a [String],
    pub note: Option<&'a str>,
}

/// Returns the ids of the proposals that were ruled on.
pub fn rule_on_proposals(
    project: &Project,
    folders: &[MissionFolder],
    request: &RulingRequest,
) -> Result<Vec<String>> {
    if !request.actor.is_person() {
        return Err(Error::new(
            Code::ProposalInvalid,
            "a proposal waits for a person, and cannot be decided from inside a step",
            "give the command yourself",
        ));
    }
    let _lock = transaction::begin(project)?;
    let opened = folders.iter().map(|folder| Stored::open(project, folder));
    let mut records = opened.collect::<Result<Vec<_>>>()?;
    let mut plan = Transaction::default();
    let mut ids = Vec::new();
    for place in chosen(&records, request.names)? {
        let stored = &mut records[place.record];
        ids.push(stored.proposals()[place.proposal].id.clone());
        rule_on(project, stored, place.proposal, request, &mut plan)?;
    }
    plan.commit(project)?;
    Ok(ids)
}

fn chosen(records: &[Stored], names: &[String]) -> Result<Vec<ProposalPlace>> {
    let mut all: Vec<(ProposalPlace, &Proposal)> = Vec::new();
    for (record, stored) in records.iter().enumerate() {
        for (at, proposal) in stored.proposals().iter().enumerate() {
            all.push((
                ProposalPlace {
                    record,
                    proposal: at,
                },
                proposal,
            ));
        }
    }
    let places_where = |is_meant: &dyn Fn(&Proposal) -> bool| -> Vec<ProposalPlace> {
        all.iter()
            .filter(|(_, proposal)| is_meant(proposal))
            .map(|(place, _)| *place)
            .collect()
    };
    if names.is_empty() {
        return Ok(places_where(&|proposal| {
            proposal.state.status == ProposalStatus::Pending
        }));
    }
    let mut places = Vec::new();
    for name in names {
        let id = name.to_uppercase();
        let [only] = places_where(&|proposal| {
            let is_live = proposal.state.status != ProposalStatus::Superseded;
            let is_its_artifact = proposal
                .payload
                .get("artifact_id")
                .is_some_and(|artifact| artifact == name);
            proposal.id.starts_with(&id)
                || proposal.id.ends_with(&id)
                || (is_live && is_its_artifact)
        })[..] else {
            return Err(Error::new(
                Code::ProposalInvalid,
                format!("`{name}` does not pick out one proposal"),
                format!(
                    "there are {}",
                    listed(all.iter().map(|(_, proposal)| &proposal.id), "and")
                ),
            ));
        };
        places.push(only);
    }
    Ok(places)
}

fn rule_on(
    project: &Project,
    stored: &mut Stored,
    at: usize,
    request: &RulingRequest,
    plan: &mut Transaction,
) -> Result<()> {
    let author = Author::from(request.actor);
    let status = match request.ruling {
        Ruling::Accept => ProposalStatus::Accepted,
        Ruling::Reject => ProposalStatus::Rejected,
    };
    let proposal = &stored.proposals()[at];
    match proposal.state.status {
        same if same == status => return Ok(()),
        last @ (ProposalStatus::Applied | ProposalStatus::Superseded) => {
            let message = format!("the proposal {} is already {}", proposal.id, word(last));
            return Err(Error::new(
                Code::ProposalInvalid,
                message,
                "edit what it wrote instead",
            ));
        }
        _ => {}
    }
    if request.ruling == Ruling::Accept {
        proposal.change()?;
    } else {
        let mut rows = Rows::read(
            &Journal::open(project, &stored.folder)?,
            stored.record.mission_id(),
        );
        rows.add_rejection(
            proposal,
            &author,
            "human_decline",
            request.note.unwrap_or_default(),
        );
        plan.rows
            .entry(stored.folder.slug.clone())
            .or_default()
            .extend(rows.added);
    }
    let proposal = &mut stored.proposals_mut()[at];
    proposal.state.status = status;
    proposal.state.decided_at = Some(clock::timestamp());
    proposal.state.decided_by = Some(author.clone());
    proposal.provenance.approved_by = (request.ruling == Ruling::Accept).then_some(author);
    plan.write(project, &stored.path, stored.to_yaml());
    Ok(())
}

/// Those whose record is malformed too: it may hold one side of a conflict.
pub fn with_records(project: &Project) -> Vec<MissionFolder> {
    let mut folders = MissionFolder::all(project);
    folders.retain(|folder| stored::find(project, folder).is_some());
    folders
}
