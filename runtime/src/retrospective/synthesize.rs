//! Applies accepted proposals: all of them, or none.

use std::collections::HashSet;

use indexmap::IndexSet;
use kittyc_compiler::{Code, Diagnostic};
use serde::Serialize;
use serde_json::{Value, json};

use super::Change;
use super::apply::Applying;
use super::rows::{Author, Rows};
use super::stored::{Stored, change_of};
use super::transaction::{self, Transaction};
use crate::decisions::{IdentifiedChange, ProposalBatch};
use crate::error::checked;
use crate::log::Journal;
use crate::run::event::Actor;
use crate::{Context, MissionFolder, Project, Result};

#[derive(Default, Serialize)]
pub struct Synthesis {
    pub dry_run: bool,
    pub planned: Vec<Planned>,
    pub applied: Vec<String>,
    pub conflicts: Vec<Value>,
    /// Those whose evidence is stale.
    pub rejected: Vec<String>,
    #[serde(skip)]
    pub refusals: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub struct Planned {
    pub proposal_id: String,
    pub mission_slug: String,
    pub kind: String,
    pub target_urn: String,
    /// What a person should know first: it replaces something, or has no effect.
    pub caution: Option<String>,
    #[serde(skip)]
    pub(super) place: (usize, usize),
    #[serde(skip)]
    pub(super) change: Change,
}

pub(super) struct Source {
    pub stored: Stored,
    pub rows: Rows,
}

pub fn synthesize(
    context: &Context,
    folders: &[MissionFolder],
    only: &[String],
    applies: bool,
) -> Result<Synthesis> {
    let project = context.project;
    let _lock = applies.then(|| transaction::begin(project)).transpose()?;
    let (mut synthesis, mut sources) = (
        Synthesis {
            dry_run: !applies,
            ..Synthesis::default()
        },
        Vec::new(),
    );
    for folder in folders {
        synthesis.gather(project, Stored::open(project, folder)?, only, &mut sources)?;
    }
    let known = |id: &&String| {
        sources.iter().any(|source| {
            source
                .stored
                .proposals()
                .iter()
                .any(|p| p["id"] == **id && p["state"]["status"] == "applied")
        })
    };
    if let Some(id) = only.iter().find(|id| {
        !known(id)
            && synthesis
                .planned
                .iter()
                .all(|planned| planned.proposal_id != **id)
    }) {
        return Err(crate::Error::new(
            Code::ProposalInvalid,
            format!("no accepted proposal has the id `{id}`"),
            "`kittyc retrospect accept` comes first",
        ));
    }
    synthesis
        .planned
        .sort_by(|a, b| a.proposal_id.cmp(&b.proposal_id));
    let author = Author::from(&Actor::of(project, None));
    synthesis.find_conflicts(context, &mut sources, &author)?;
    let (mut plan, compiler) = (Transaction::default(), project.compiler());
    if synthesis.refusals.is_empty() {
        let (doctrine, glossary) = (checked(compiler.doctrine())?, checked(compiler.glossary())?);
        let mut applying = Applying::new(project, &mut plan, author, &doctrine, &glossary);
        for planned in &mut synthesis.planned {
            applying.apply(planned, &mut sources[planned.place.0]);
        }
        applying.finish(&mut synthesis.planned);
        synthesis.applied = synthesis
            .planned
            .iter()
            .filter(|_| applies)
            .map(|planned| planned.proposal_id.clone())
            .collect();
    }
    if !applies {
        return Ok(synthesis);
    }
    plan.rows.extend(
        sources
            .into_iter()
            .filter(|source| !source.rows.added.is_empty())
            .map(|source| (source.stored.folder.slug, source.rows.added)),
    );
    plan.commit(project).map(|()| synthesis)
}

impl Synthesis {
    /// A flag only informs, so it needs no approval.
    fn gather(
        &mut self,
        project: &Project,
        stored: Stored,
        only: &[String],
        sources: &mut Vec<Source>,
    ) -> Result<()> {
        if stored.proposals().is_empty() {
            return Ok(());
        }
        let journal = Journal::open(project, &stored.folder)?;
        let (mut logged, mut applied) = (HashSet::new(), HashSet::new());
        journal.rows(|row| {
            logged.extend(row.event_id.string());
            applied.extend(super::summary::applied_proposal(row));
        })?;
        for (at, proposal) in stored.proposals().iter().enumerate() {
            let (id, status) = (
                proposal["id"].as_str().unwrap_or_default().to_owned(),
                &proposal["state"]["status"],
            );
            let is_due = status == "accepted"
                || (status == "pending" && proposal["kind"] == "flag_not_helpful");
            if !is_due || applied.contains(&id) || !(only.is_empty() || only.contains(&id)) {
                continue;
            }
            let mut cited = proposal["provenance"]["source_evidence_event_ids"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            if let Some(gone) = cited.find(|event| !logged.contains(*event)) {
                let stale = Diagnostic::new(
                    Code::ProposalStale,
                    format!(
                        "the proposal {id} cites the event {gone}, which is not in the log of `{}`",
                        stored.folder.slug
                    ),
                );
                self.refusals.push(
                    stale
                        .note("nothing is applied")
                        .help(format!(
                            "restore the log, or `kittyc retrospect reject {id}`"
                        ))
                        .detail("proposal_id", &id),
                );
                self.rejected.push(id.clone());
            }
            let (change, kind) = (
                change_of(proposal)?,
                proposal["kind"].as_str().unwrap_or_default().to_owned(),
            );
            self.planned.push(Planned {
                proposal_id: id,
                mission_slug: stored.folder.slug.clone(),
                kind,
                target_urn: change.target().0,
                caution: None,
                place: (sources.len(), at),
                change,
            });
        }
        sources.push(Source {
            rows: Rows::read(&journal, stored.record.mission_id())?,
            stored,
        });
        Ok(())
    }

    fn find_conflicts(
        &mut self,
        context: &Context,
        sources: &mut [Source],
        author: &Author,
    ) -> Result<()> {
        let proposals = self
            .planned
            .iter()
            .map(|planned| IdentifiedChange {
                id: planned.proposal_id.clone(),
                change: planned.change.clone(),
            })
            .collect();
        let mut involved = IndexSet::new();
        for violation in context
            .decide(&ProposalBatch { proposals })?
            .verdict
            .outcome
            .violations()
        {
            let ids: Vec<String> = violation
                .pair
                .iter()
                .flatten()
                .filter_map(|item| item["id"].as_str())
                .map(str::to_owned)
                .collect();
            let conflict = Diagnostic::new(
                Code::ProposalConflict,
                format!(
                    "the proposals {} conflict, by the rule `{}`",
                    ids.join(" and "),
                    violation.rule
                ),
            );
            self.refusals.push(
                conflict
                    .note("nothing is applied")
                    .help("`kittyc retrospect reject` one of them")
                    .detail("proposal_ids", &ids),
            );
            self.conflicts
                .push(json!({"rule": violation.rule, "proposal_ids": ids}));
            involved.extend(ids);
        }
        for planned in self
            .planned
            .iter()
            .filter(|planned| involved.contains(&planned.proposal_id))
        {
            let payload = json!({"proposal_id": planned.proposal_id, "kind": planned.kind, "reason": "conflict", "detail": "nothing was applied", "rejected_by": author});
            sources[planned.place.0]
                .rows
                .add("proposal.rejected", author, payload);
        }
        Ok(())
    }
}
