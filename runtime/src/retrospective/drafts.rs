//! Turns a finding into the proposals that it makes.

use kittyc_compiler::counted;
use kittyc_engine::Actor;
use serde_json::{Value, json};

use super::change::{Artifact, Change, Reach};
use super::record::{
    Author, Proposal, ProposalProvenance, ProposalState, ProposalStatus, cited, clipped,
};
use super::signals::Signal;
use crate::clock;

/// Who has made the findings of a retrospective.
#[derive(Clone, Copy, PartialEq)]
pub enum FoundBy {
    Finder,
    Policy,
}

/// What all the proposals of one retrospective share.
pub struct Drafting<'d> {
    pub mission_id: &'d str,
    pub mission_key: &'d str,
    pub found_by: FoundBy,
}

impl Drafting<'_> {
    /// A policy finding is a directive for the steps that could have prevented its signal. Any finding may bring
    /// other proposals along. One that is not valid is given as the cause of that.
    pub fn proposals(&self, finding: &Value, signal: &Signal) -> Vec<Result<Proposal, String>> {
        let mut payloads = Vec::new();
        if finding["kind"] == "policy" {
            payloads.push(json!(self.directive(finding, signal)));
        }
        payloads.extend(
            finding["proposals"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned(),
        );
        let proposal = |payload: &Value| {
            let change = json!(Change::parse(payload)?);
            Ok(Proposal {
                id: clock::new_id(),
                kind: text(&change, "kind").to_owned(),
                payload: change.as_object().cloned().unwrap_or_default(),
                rationale: self.rationale(finding, signal),
                state: ProposalState::default(),
                provenance: ProposalProvenance {
                    source_mission_id: self.mission_id.to_owned(),
                    source_evidence_event_ids: cited(&signal.event_ids),
                    authored_by: self.author(),
                    approved_by: None,
                },
            })
        };
        payloads.iter().map(proposal).collect()
    }

    /// False if the record has this proposal already. A finder that is asked again may reword its own, and the new one
    /// then supersedes the one that still waits for a person.
    pub fn make_room(&self, new: &Proposal, earlier: &mut [Proposal]) -> bool {
        let name = |proposal: &Proposal| {
            let payload = &proposal.payload;
            payload
                .get("artifact_id")
                .or(payload.get("term_key"))
                .cloned()
        };
        let is_namesake =
            |old: &Proposal| old.kind == new.kind && name(new).is_some() && name(old) == name(new);
        let is_repeat = |old: &Proposal| match self.found_by {
            FoundBy::Finder => {
                old.payload == new.payload && old.state.status != ProposalStatus::Superseded
            }
            // Policy names a directive after its signal, so it is the same even if a person has reworded it.
            FoundBy::Policy => is_namesake(old),
        };
        if earlier.iter().any(is_repeat) {
            return false;
        }
        for old in earlier {
            if is_namesake(old) && old.state.status == ProposalStatus::Pending {
                old.state.status = ProposalStatus::Superseded;
            }
        }
        true
    }

    fn author(&self) -> Author {
        match self.found_by {
            FoundBy::Finder => Author::from(&Actor::agent("finder")),
            FoundBy::Policy => Author::runtime(),
        }
    }

    fn rationale(&self, finding: &Value, signal: &Signal) -> String {
        let mut rationale = format!(
            "{}. Seen {}: {}.",
            text(finding, "title"),
            counted(signal.count, "time"),
            signal.in_words().trim_end_matches('.')
        );
        // Policy names a document only because `anchors` asks for one.
        if self.found_by == FoundBy::Finder
            && let Some(path) = finding["doc_path"].as_str()
        {
            rationale += &format!(" It belongs with {path}.");
        }
        clipped(&format!("{rationale} {}", text(finding, "rationale")))
    }

    fn directive(&self, finding: &Value, signal: &Signal) -> Change {
        const MOST_WORDS: usize = 8;
        const LONGEST_NAME: usize = 120;

        let title = text(finding, "title").replace('\'', "");
        let words = title
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut artifact_id = Vec::from_iter(words.take(MOST_WORDS))
            .join("-")
            .to_lowercase();
        if artifact_id.is_empty() || artifact_id.len() > LONGEST_NAME {
            artifact_id.clone_from(&signal.id);
        } else if self.found_by == FoundBy::Policy {
            // One rule gives many signals the same title.
            artifact_id += &format!("-{}", &signal.id[signal.id.len().saturating_sub(6)..]);
        }
        let own_prefix = format!("{}/", self.mission_key);
        let mut actions: Vec<String> = (signal.actions.iter())
            .map(|action| {
                action
                    .strip_prefix(&own_prefix)
                    .unwrap_or(action)
                    .to_owned()
            })
            .collect();
        if actions.is_empty() {
            actions.extend(signal.steps.iter().cloned());
        }
        Change::SynthesizeDirective(Artifact {
            artifact_id,
            body: format!("{}\n", text(finding, "rule_text")),
            body_hash: String::new(),
            scope: Reach {
                actions,
                profiles: vec![],
            },
        })
    }
}

fn text<'v>(object: &'v Value, key: &str) -> &'v str {
    object[key].as_str().unwrap_or_default()
}
