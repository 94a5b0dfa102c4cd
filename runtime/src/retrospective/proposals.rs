//! Showing a retrospective, and a person's yes or no to its proposals.

use kittyc_compiler::{Code, Source, listed};
use serde_json::{Value, json};

use super::rows::{Author, Rows};
use super::stored::{self, COMPANION_FILE, Stored, change_of, name_of};
use super::transaction::{self, Transaction};
use crate::error::OrFail;
use crate::log::Journal;
use crate::run::event::{Actor, ActorType};
use crate::{Error, MissionFolder, Project, Result, clock, encoding};

/// The record, and its companion if kittyc wrote one.
pub fn show(project: &Project, folder: &MissionFolder) -> Result<Value> {
    transaction::finish_applying(project)?;
    let stored = Stored::open(project, folder)?;
    let path = stored.path.with_file_name(COMPANION_FILE);
    let read = |text| {
        Ok(serde_json::from_str::<Value>(
            Source::new(&path, text).text(),
        )?)
    };
    let companion = path
        .exists()
        .then(|| std::fs::read_to_string(&path).and_then(read))
        .transpose()
        .or_fail("read", &path)?;
    let companion = companion.filter(|_| stored.record.status() == "completed");
    Ok(
        json!({"mission_slug": folder.slug, "record_path": name_of(project, &stored.path), "status": stored.record.status(), "record": stored.json, "evidence": companion}),
    )
}

/// Accepts or rejects the proposals named by the end or start of their ids, or with none named, all that are
/// pending. Returns their ids.
pub fn decide(
    project: &Project,
    folders: &[MissionFolder],
    named: &[String],
    accepts: bool,
    note: Option<&str>,
) -> Result<Vec<String>> {
    let actor = Actor::of(project, None);
    if actor.actor_type != ActorType::Human {
        return Err(Error::new(
            Code::ProposalInvalid,
            "a proposal waits for a person, and cannot be decided from inside a step",
            "give the command yourself",
        ));
    }
    let _lock = transaction::begin(project)?;
    let (mut records, author) = (
        folders
            .iter()
            .map(|folder| Stored::open(project, folder))
            .collect::<Result<Vec<_>>>()?,
        Author::from(&actor),
    );
    let all = records.iter().enumerate().flat_map(|(record, stored)| {
        stored
            .proposals()
            .iter()
            .enumerate()
            .map(move |(at, proposal)| (record, at, proposal))
    });
    let all: Vec<(usize, usize, &Value)> = all.collect();
    let id = |proposal: &Value| proposal["id"].as_str().unwrap_or_default().to_owned();
    let one = |name: &String| {
        let name = name.to_uppercase();
        match &all
            .iter()
            .filter(|(.., proposal)| {
                id(proposal).starts_with(&name) || id(proposal).ends_with(&name)
            })
            .collect::<Vec<_>>()[..]
        {
            [(record, at, _)] => Ok((*record, *at)),
            _ => Err(Error::new(
                Code::ProposalInvalid,
                format!("`{name}` does not pick out one proposal"),
                format!(
                    "there are {}",
                    listed(all.iter().map(|(.., p)| id(p)), "and")
                ),
            )),
        }
    };
    let pending = all
        .iter()
        .filter(|(.., proposal)| named.is_empty() && proposal["state"]["status"] == "pending")
        .map(|(record, at, _)| Ok((*record, *at)));
    let chosen = named
        .iter()
        .map(one)
        .chain(pending)
        .collect::<Result<Vec<_>>>()?;
    let (mut plan, mut decided, status) = (
        Transaction::default(),
        Vec::new(),
        if accepts { "accepted" } else { "rejected" },
    );
    for (record, at) in chosen {
        let stored = &mut records[record];
        let proposal = &mut stored.json["proposals"][at];
        decided.push(id(proposal));
        match proposal["state"]["status"].as_str().unwrap_or_default() {
            same if same == status => continue,
            last @ ("applied" | "superseded") => {
                return Err(Error::new(
                    Code::ProposalInvalid,
                    format!("the proposal {} is already {last}", id(proposal)),
                    "edit what it wrote instead",
                ));
            }
            _ => {}
        }
        let state = &mut proposal["state"];
        (state["status"], state["decided_at"], state["decided_by"]) =
            (status.into(), clock::timestamp().into(), json!(author));
        proposal["provenance"]["approved_by"] = json!(accepts.then_some(&author));
        if accepts {
            change_of(proposal)?;
        } else {
            let mut rows = Rows::read(
                &Journal::open(project, &stored.folder)?,
                stored.record.mission_id(),
            )?;
            let payload = json!({"proposal_id": proposal["id"], "kind": proposal["kind"], "reason": "human_decline", "detail": note.unwrap_or_default(), "rejected_by": author});
            rows.add("proposal.rejected", &author, payload);
            plan.rows
                .entry(stored.folder.slug.clone())
                .or_default()
                .extend(rows.added);
        }
        plan.write(project, &stored.path, encoding::yaml(&stored.json));
    }
    plan.commit(project).map(|()| decided)
}

/// Those whose record is malformed too: it may hold one side of a conflict.
pub fn with_records(project: &Project) -> Vec<MissionFolder> {
    MissionFolder::all(project)
        .into_iter()
        .filter(|folder| stored::find(project, folder).is_some())
        .collect()
}
