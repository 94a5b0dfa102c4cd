//! Applies accepted proposals: all of them, or none.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use kittyc_compiler::{Code, Diagnostic, Doctrine, Edge, Glossary};
use serde::Serialize;
use serde_json::{Value, json};

use super::Change;
use super::rows::{Author, Rows};
use super::stored::{Stored, change_of};
use super::transaction::{self, Transaction};
use crate::decisions::{IdentifiedChange, ProposalBatch};
use crate::error::checked;
use crate::log::Journal;
use crate::run::event::Actor;
use crate::{Context, MissionFolder, Project, Result, clock, storage};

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
    #[serde(skip)]
    place: (usize, usize),
    #[serde(skip)]
    change: Change,
}

struct Source {
    stored: Stored,
    rows: Rows,
}

pub fn synthesize(
    context: &Context,
    folders: &[MissionFolder],
    only: &[String],
    applies: bool,
) -> Result<Synthesis> {
    let project = context.project;
    let _lock = applies.then(|| transaction::begin(project)).transpose()?;
    let (mut synthesis, mut sources) = (Synthesis { dry_run: !applies, ..Synthesis::default() }, Vec::new());
    for folder in folders {
        synthesis.gather(project, Stored::open(project, folder)?, only, &mut sources)?;
    }
    let known = |id: &&String| {
        sources.iter().any(|source| {
            source.stored.proposals().iter().any(|p| p["id"] == **id && p["state"]["status"] == "applied")
        })
    };
    if let Some(id) = only
        .iter()
        .find(|id| !known(id) && synthesis.planned.iter().all(|planned| planned.proposal_id != **id))
    {
        return Err(crate::Error::new(
            Code::ProposalInvalid,
            format!("no accepted proposal has the id `{id}`"),
            "`kittyc retrospect accept` comes first",
        ));
    }
    synthesis.planned.sort_by(|a, b| a.proposal_id.cmp(&b.proposal_id));
    let author = Author::from(&Actor::of(project, None));
    synthesis.find_conflicts(context, &mut sources, &author)?;
    if !applies {
        return Ok(synthesis);
    }
    let mut plan = Transaction::default();
    if synthesis.refusals.is_empty() {
        let doctrine = checked(project.compiler().doctrine())?;
        let mut applying = Applying {
            project,
            plan: &mut plan,
            author,
            added: doctrine.added.clone(),
            removed: doctrine.removed.clone(),
            doctrine: &doctrine,
        };
        synthesis.planned.iter().for_each(|planned| applying.apply(planned, &mut sources[planned.place.0]));
        applying.write_edges();
        synthesis.applied = synthesis.planned.iter().map(|planned| planned.proposal_id.clone()).collect();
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
            let (id, status) =
                (proposal["id"].as_str().unwrap_or_default().to_owned(), &proposal["state"]["status"]);
            let is_due =
                status == "accepted" || (status == "pending" && proposal["kind"] == "flag_not_helpful");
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
                        .help(format!("restore the log, or `kittyc retrospect reject {id}`"))
                        .detail("proposal_id", &id),
                );
                self.rejected.push(id.clone());
            }
            let (change, kind) =
                (change_of(proposal)?, proposal["kind"].as_str().unwrap_or_default().to_owned());
            self.planned.push(Planned {
                proposal_id: id,
                mission_slug: stored.folder.slug.clone(),
                kind,
                target_urn: change.target().0,
                place: (sources.len(), at),
                change,
            });
        }
        sources.push(Source { rows: Rows::read(&journal, stored.record.mission_id())?, stored });
        Ok(())
    }

    fn find_conflicts(&mut self, context: &Context, sources: &mut [Source], author: &Author) -> Result<()> {
        let proposals = self
            .planned
            .iter()
            .map(|planned| IdentifiedChange {
                id: planned.proposal_id.clone(),
                change: planned.change.clone(),
            })
            .collect();
        let mut involved = IndexSet::new();
        for violation in context.decide(&ProposalBatch { proposals })?.verdict.outcome.violations() {
            let ids: Vec<String> = violation
                .pair
                .iter()
                .flatten()
                .filter_map(|item| item["id"].as_str())
                .map(str::to_owned)
                .collect();
            let conflict = Diagnostic::new(
                Code::ProposalConflict,
                format!("the proposals {} conflict, by the rule `{}`", ids.join(" and "), violation.rule),
            );
            self.refusals.push(
                conflict
                    .note("nothing is applied")
                    .help("`kittyc retrospect reject` one of them")
                    .detail("proposal_ids", &ids),
            );
            self.conflicts.push(json!({"rule": violation.rule, "proposal_ids": ids}));
            involved.extend(ids);
        }
        for planned in self.planned.iter().filter(|planned| involved.contains(&planned.proposal_id)) {
            let payload = json!({"proposal_id": planned.proposal_id, "kind": planned.kind, "reason": "conflict", "detail": "nothing was applied", "rejected_by": author});
            sources[planned.place.0].rows.add("proposal.rejected", author, payload);
        }
        Ok(())
    }
}

struct Applying<'a> {
    project: &'a Project,
    plan: &'a mut Transaction,
    author: Author,
    doctrine: &'a Doctrine,
    added: IndexSet<Edge>,
    removed: IndexSet<Edge>,
}

impl Applying<'_> {
    fn add(&mut self, edge: Edge) {
        self.removed.shift_remove(&edge);
        self.added.insert(edge);
    }

    /// The graph files are their authors', so an edge of theirs is only listed as removed.
    fn remove(&mut self, edge: &Edge) {
        if !self.added.shift_remove(edge) || self.doctrine.declared.contains(edge) {
            self.removed.insert(edge.clone());
        }
    }

    fn write(&mut self, path: &Path, text: String) {
        self.plan.write(self.project, &self.project.root.join(path), text);
    }

    /// Returns the file that the change is made in.
    fn make(&mut self, planned: &Planned, mission: &str) -> PathBuf {
        let (path, text) = match &planned.change {
            Change::AddGlossaryTerm(term) | Change::UpdateGlossaryTerm(term) => {
                (format!("{}/{}.yaml", Glossary::SETTLED_FOLDER, term.term_key), storage::yaml(&json!(term)))
            }
            Change::FlagNotHelpful { target } => {
                let flag = json!({"target_urn": target.urn, "flag": "not_helpful", "proposal_id": planned.proposal_id});
                (
                    format!("{}/.flags/{}.yaml", Doctrine::FOLDER, storage::safe_name(&target.urn)),
                    storage::yaml(&flag),
                )
            }
            change if let Some((kind, artifact)) = change.artifact() => {
                let to_node = format!("{kind}:{}", artifact.artifact_id);
                artifact.scope.sources(mission).into_iter().for_each(|from_node| {
                    self.add(Edge { from_node, to_node: to_node.clone(), kind: "scope".to_owned() })
                });
                (format!("{}/{kind}/{}.md", Doctrine::FOLDER, artifact.artifact_id), artifact.body.clone())
            }
            change => {
                if let Change::RemoveEdge { edge } | Change::RewireEdge { edge_old: edge, .. } = change {
                    self.remove(edge);
                }
                if let Change::AddEdge { edge } | Change::RewireEdge { edge_new: edge, .. } = change {
                    self.add(edge.clone());
                }
                return Doctrine::ADDED_FILE.into();
            }
        };
        self.write(Path::new(&path), text);
        path.into()
    }

    fn apply(&mut self, planned: &Planned, Source { stored, rows }: &mut Source) {
        let (name, now) = (planned.change.target().1, clock::timestamp());
        let made_in = self.make(planned, stored.json["mission"]["mission_type"].as_str().unwrap_or_default());
        let sidecar = made_in.with_file_name(".provenance").join(storage::safe_name(&name) + ".yaml");
        let proposal = &mut stored.json["proposals"][planned.place.1];
        let provenance = json!({
            "artifact_id": name, "source": "retrospective", "source_mission_id": proposal["provenance"]["source_mission_id"],
            "source_proposal_id": planned.proposal_id, "source_evidence_event_ids": proposal["provenance"]["source_evidence_event_ids"],
            "applied_by": self.author, "applied_at": now, "re_applied": false,
        });
        self.write(&sidecar, storage::yaml(&provenance));
        let mut attempts = proposal["state"]["apply_attempts"].as_array().cloned().unwrap_or_default();
        attempts.push(json!({"attempt_id": clock::new_id(), "at": now, "outcome": "applied"}));
        (proposal["state"]["status"], proposal["state"]["apply_attempts"]) =
            ("applied".into(), attempts.into());
        self.plan.write(self.project, &stored.path, storage::yaml(&stored.json));
        let payload = json!({"proposal_id": planned.proposal_id, "kind": planned.kind, "target_urn": planned.target_urn, "provenance_ref": sidecar, "applied_by": self.author});
        rows.add("proposal.applied", &self.author, payload);
    }

    fn write_edges(mut self) {
        let changed = [
            (Doctrine::ADDED_FILE, json!(self.added), self.added != self.doctrine.added),
            (Doctrine::REMOVED_FILE, json!(self.removed), self.removed != self.doctrine.removed),
        ];
        for (file, edges, _) in changed.into_iter().filter(|(.., is_changed)| *is_changed) {
            self.write(Path::new(file), storage::yaml(&edges));
        }
    }
}
