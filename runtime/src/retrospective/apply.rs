//! The files that each kind of proposal writes, as a plan that nothing has carried out yet.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use kittyc_compiler::{Doctrine, Edge, Glossary};
use serde_json::json;

use super::Change;
use super::record::{Author, ProposalStatus};
use super::synthesize::{Origin, Planned};
use super::transaction::Transaction;
use crate::{Project, clock, encoding, files};

pub struct Applying<'a> {
    project: &'a Project,
    plan: &'a mut Transaction,
    author: Author,
    doctrine: &'a Doctrine,
    glossary: &'a Glossary,
    added: IndexSet<Edge>,
    removed: IndexSet<Edge>,
}

impl<'a> Applying<'a> {
    pub fn new(
        project: &'a Project,
        plan: &'a mut Transaction,
        author: Author,
        doctrine: &'a Doctrine,
        glossary: &'a Glossary,
    ) -> Self {
        Applying {
            project,
            plan,
            author,
            doctrine,
            glossary,
            added: doctrine.added.clone(),
            removed: doctrine.removed.clone(),
        }
    }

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
        self.plan
            .write(self.project, &self.project.root.join(path), text);
    }

    /// Returns the file that the change is made in.
    fn make(&mut self, planned: &mut Planned, mission: &str) -> PathBuf {
        let (path, text) = match &planned.change {
            Change::AddGlossaryTerm(term) | Change::UpdateGlossaryTerm(term) => {
                let settled = self
                    .glossary
                    .settled_in(&term.term_key)
                    .map(|path| self.project.relative(path));
                let new = || format!("{}/{}.yaml", Glossary::SETTLED_FOLDER, term.term_key);
                (settled.unwrap_or_else(new), encoding::yaml(term))
            }
            Change::FlagNotHelpful { target } => {
                let flag = json!({"target_urn": target.urn, "flag": "not_helpful", "proposal_id": planned.proposal_id});
                (
                    format!(
                        "{}/.flags/{}.yaml",
                        Doctrine::FOLDER,
                        encoding::safe_name(&target.urn)
                    ),
                    encoding::yaml(&flag),
                )
            }
            change if let Some((kind, artifact)) = change.artifact() => {
                let to_node = format!("{kind}:{}", artifact.artifact_id);
                for from_node in artifact.scope.sources(mission) {
                    self.add(Edge {
                        from_node,
                        to_node: to_node.clone(),
                        kind: "scope".to_owned(),
                    });
                }
                (
                    format!("{}/{kind}/{}.md", Doctrine::FOLDER, artifact.artifact_id),
                    artifact.body.clone(),
                )
            }
            change => {
                if let Change::RemoveEdge { edge } | Change::RewireEdge { edge_old: edge, .. } =
                    change
                {
                    let is_there = self.added.contains(edge) || self.doctrine.has_edge(edge);
                    planned.caution =
                        (!is_there).then(|| "the edge to remove is not there".to_owned());
                    self.remove(edge);
                }
                if let Change::AddEdge { edge } | Change::RewireEdge { edge_new: edge, .. } = change
                {
                    self.add(edge.clone());
                }
                return Doctrine::ADDED_FILE.into();
            }
        };
        let is_replaced =
            files::read(&self.project.root.join(&path)).is_ok_and(|old| old != text.as_bytes());
        planned.caution = is_replaced.then(|| format!("replaces {path}"));
        self.write(Path::new(&path), text);
        path.into()
    }

    pub fn apply(&mut self, planned: &mut Planned, Origin { stored, rows }: &mut Origin) {
        let (_, name) = planned.change.target();
        let now = clock::timestamp();
        let made_in = self.make(planned, stored.mission_key());
        let sidecar = made_in
            .with_file_name(".provenance")
            .join(encoding::safe_name(&name) + ".yaml");
        let proposal = &mut stored.proposals_mut()[planned.place.proposal];
        let provenance = json!({
            "artifact_id": name,
            "source": "retrospective",
            "source_mission_id": proposal.provenance.source_mission_id,
            "source_proposal_id": proposal.id,
            "source_evidence_event_ids": proposal.provenance.source_evidence_event_ids,
            "applied_by": self.author,
            "applied_at": now,
            "re_applied": false,
        });
        self.write(&sidecar, encoding::yaml(&provenance));

        proposal.state.status = ProposalStatus::Applied;
        let attempt = json!({"attempt_id": clock::new_id(), "at": now, "outcome": "applied"});
        proposal.state.apply_attempts.push(attempt);
        self.plan
            .write(self.project, &stored.path, stored.to_yaml());
        let applied = json!({
            "proposal_id": planned.proposal_id,
            "kind": planned.kind,
            "target_urn": planned.target_urn,
            "provenance_ref": sidecar,
            "applied_by": self.author,
        });
        rows.add("proposal.applied", &self.author, applied);
    }

    pub fn finish(mut self, all: &mut [Planned]) {
        let artifacts = all.iter().filter_map(|planned| planned.change.artifact());
        let written: Vec<String> = artifacts
            .map(|(kind, artifact)| format!("{kind}:{}", artifact.artifact_id))
            .collect();
        for Planned {
            change, caution, ..
        } in all
        {
            if let Change::AddEdge { edge } | Change::RewireEdge { edge_new: edge, .. } = change
                && self.doctrine.text(&edge.to_node).is_empty()
                && !written.contains(&edge.to_node)
            {
                caution.get_or_insert(format!("the project has no text for {}", edge.to_node));
            }
        }
        if self.added != self.doctrine.added {
            self.write(Path::new(Doctrine::ADDED_FILE), encoding::yaml(&self.added));
        }
        if self.removed != self.doctrine.removed {
            self.write(
                Path::new(Doctrine::REMOVED_FILE),
                encoding::yaml(&self.removed),
            );
        }
    }
}
