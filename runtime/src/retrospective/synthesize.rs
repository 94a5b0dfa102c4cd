//! Applies accepted proposals: all of them, or none.

use std::collections::HashSet;

use indexmap::IndexSet;
use kittyc_compiler::{Code, Diagnostic};
use kittyc_engine::Actor;
use serde::Serialize;
use serde_json::{Value, json};

use super::Change;
use super::apply::Applying;
use super::decisions::{IdentifiedChange, ProposalBatch};
use super::record::{Author, Proposal, ProposalStatus};
use super::rows::Rows;
use super::stored::{ProposalPlace, Stored};
use super::transaction::{self, Transaction};
use crate::error::checked;
use crate::store::Journal;
use crate::{Context, Error, MissionFolder, Project, Result};

pub struct SynthesisRequest<'a> {
    pub actor: &'a Actor,
    /// The ids of the proposals to take. With none, all that are due are taken.
    pub only: &'a [String],
    /// Otherwise it is a dry run.
    pub applies: bool,
}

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
    pub(super) place: ProposalPlace,
    #[serde(skip)]
    pub(super) change: Change,
}

/// A mission that has proposals: its record, and the rows that are to be added to its log.
pub(super) struct Origin {
    pub stored: Stored,
    pub rows: Rows,
}

pub fn synthesize_proposals(
    context: &Context,
    folders: &[MissionFolder],
    request: &SynthesisRequest,
) -> Result<Synthesis> {
    let project = context.project;
    let _lock = if request.applies {
        Some(transaction::begin(project)?)
    } else {
        None
    };
    let mut synthesis = Synthesis {
        dry_run: !request.applies,
        ..Synthesis::default()
    };
    let mut origins = Vec::new();
    for folder in folders {
        synthesis.gather(
            project,
            Stored::open(project, folder)?,
            request.only,
            &mut origins,
        )?;
    }
    synthesis.check_named(request.only, &origins)?;
    synthesis
        .planned
        .sort_by(|a, b| a.proposal_id.cmp(&b.proposal_id));
    let author = Author::from(request.actor);
    synthesis.find_conflicts(&context.recording(), &mut origins, &author)?;

    let mut plan = Transaction::default();
    if synthesis.refusals.is_empty() {
        let compiler = project.compiler();
        let doctrine = checked(compiler.doctrine())?;
        let glossary = checked(compiler.glossary())?;
        let mut applying = Applying::new(project, &mut plan, author, &doctrine, &glossary);
        for planned in &mut synthesis.planned {
            applying.apply(planned, &mut origins[planned.place.record]);
            if request.applies {
                synthesis.applied.push(planned.proposal_id.clone());
            }
        }
        applying.finish(&mut synthesis.planned);
    }
    if request.applies {
        for Origin { stored, rows } in origins {
            if !rows.added.is_empty() {
                plan.rows.insert(stored.folder.slug, rows.added);
            }
        }
        plan.commit(project)?;
    }
    Ok(synthesis)
}

/// A flag only informs, so it needs no approval.
fn is_due(proposal: &Proposal) -> bool {
    match proposal.state.status {
        ProposalStatus::Accepted => true,
        ProposalStatus::Pending => proposal.kind == "flag_not_helpful",
        _ => false,
    }
}

impl Synthesis {
    /// Plans the proposals of one record that are due.
    fn gather(
        &mut self,
        project: &Project,
        stored: Stored,
        only: &[String],
        origins: &mut Vec<Origin>,
    ) -> Result<()> {
        if stored.proposals().is_empty() {
            return Ok(());
        }
        let slug = &stored.folder.slug;
        let journal = Journal::open(project, &stored.folder)?;
        let mut logged = HashSet::new();
        journal.rows(|row| logged.extend(row.event_id.string()))?;
        let applied = &journal.retrospective().applied;
        for (at, proposal) in stored.proposals().iter().enumerate() {
            let id = &proposal.id;
            let is_wanted = only.is_empty() || only.contains(id);
            if !is_wanted || !is_due(proposal) || applied.contains(id) {
                continue;
            }
            let cited = &proposal.provenance.source_evidence_event_ids;
            if let Some(gone) = cited.iter().find(|event| !logged.contains(*event)) {
                let message = format!(
                    "the proposal {id} cites the event {gone}, which is not in the log of `{slug}`"
                );
                let stale = Diagnostic::new(Code::ProposalStale, message)
                    .note("nothing is applied")
                    .help(format!(
                        "restore the log, or `kittyc retrospect reject {id}`"
                    ))
                    .detail("proposal_id", id);
                self.refusals.push(stale);
                self.rejected.push(id.clone());
            }
            let change = proposal.change()?;
            self.planned.push(Planned {
                proposal_id: id.clone(),
                mission_slug: slug.clone(),
                kind: proposal.kind.clone(),
                target_urn: change.target().0,
                caution: None,
                place: ProposalPlace {
                    record: origins.len(),
                    proposal: at,
                },
                change,
            });
        }
        origins.push(Origin {
            rows: Rows::read(&journal, stored.record.mission_id()),
            stored,
        });
        Ok(())
    }

    /// Each proposal that is named must be planned, or have been applied already.
    fn check_named(&self, named: &[String], origins: &[Origin]) -> Result<()> {
        for id in named {
            let is_planned = self
                .planned
                .iter()
                .any(|planned| planned.proposal_id == *id);
            let mut all = origins.iter().flat_map(|origin| origin.stored.proposals());
            let was_applied = all.any(|proposal| {
                proposal.id == *id && proposal.state.status == ProposalStatus::Applied
            });
            if !is_planned && !was_applied {
                return Err(Error::new(
                    Code::ProposalInvalid,
                    format!("no accepted proposal has the id `{id}`"),
                    "`kittyc retrospect accept` comes first",
                ));
            }
        }
        Ok(())
    }

    fn find_conflicts(
        &mut self,
        context: &Context,
        origins: &mut [Origin],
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
        let decided = context.ask(&ProposalBatch { proposals })?;
        for violation in decided.verdict().outcome.violations() {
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
                    .detail("decision", &decided.verdict().decision)
                    .detail("rule", &violation.rule)
                    .detail("proposal_ids", &ids),
            );
            self.conflicts
                .push(json!({"rule": violation.rule, "proposal_ids": ids}));
            involved.extend(ids);
        }
        let conflicting: Vec<&Planned> = self
            .planned
            .iter()
            .filter(|planned| involved.contains(&planned.proposal_id))
            .collect();
        // One decision covers all the missions, so it is recorded once, in the first row that it leads to.
        if let Some(first) = conflicting.first().copied().or(self.planned.first()) {
            origins[first.place.record].rows.decisions = context.decisions();
        }
        for planned in conflicting {
            let Origin { stored, rows } = &mut origins[planned.place.record];
            let proposal = &stored.proposals()[planned.place.proposal];
            rows.add_rejection(proposal, author, "conflict", "nothing was applied");
        }
        Ok(())
    }
}
