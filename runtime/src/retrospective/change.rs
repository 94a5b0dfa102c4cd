//! The nine kinds of change that a proposal can make.

use kittyc_compiler::{Doctrine, Edge, Record, listed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::encoding::sha256;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    SynthesizeDirective(Artifact),
    SynthesizeTactic(Artifact),
    SynthesizeProcedure(Artifact),
    AddEdge { edge: Edge },
    RemoveEdge { edge: Edge },
    RewireEdge { edge_old: Edge, edge_new: Edge },
    AddGlossaryTerm(Term),
    UpdateGlossaryTerm(Term),
    FlagNotHelpful { target: Target },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    pub artifact_id: String,
    pub body: String,
    #[serde(default)]
    pub body_hash: String,
    #[serde(default)]
    pub scope: Reach,
}

/// With neither, an artifact reaches every step of its mission.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    pub actions: Vec<String>,
    pub profiles: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Term {
    pub term_key: String,
    pub definition: String,
    #[serde(default)]
    pub definition_hash: String,
    #[serde(default)]
    pub related_terms: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub kind: String,
    pub urn: String,
}

/// The record's format fixes how a text is hashed, whatever a project's policy counts as a conflict.
fn text_hash(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    format!(
        "sha256:{}",
        sha256(
            text.lines()
                .map(|line| line.trim_end_matches([' ', '\t']))
                .collect::<Vec<_>>()
                .join("\n")
                .trim_matches('\n')
        )
    )
}

impl Change {
    /// The hashes are always computed: a declared one proves nothing.
    pub fn parse(payload: &Value) -> Result<Change, String> {
        let mut change: Change =
            serde_json::from_value(payload.clone()).map_err(|error| error.to_string())?;
        let (name, text) = match &mut change {
            Change::SynthesizeDirective(artifact)
            | Change::SynthesizeTactic(artifact)
            | Change::SynthesizeProcedure(artifact) => {
                artifact.body_hash = text_hash(&artifact.body);
                (&artifact.artifact_id, &artifact.body)
            }
            Change::AddGlossaryTerm(term) | Change::UpdateGlossaryTerm(term) => {
                term.term_key.make_ascii_lowercase();
                term.definition_hash = text_hash(&term.definition);
                (&term.term_key, &term.definition)
            }
            Change::AddEdge { edge } | Change::RewireEdge { edge_new: edge, .. }
                if [&edge.from_node, &edge.to_node, &edge.kind]
                    .iter()
                    .any(|part| part.is_empty()) =>
            {
                return Err("a part of its edge is empty".to_owned());
            }
            Change::FlagNotHelpful { target }
                if !Record::TARGET_KINDS.contains(&target.kind.as_str()) =>
            {
                return Err(format!(
                    "its target's kind must be {}",
                    listed(Record::TARGET_KINDS, "or")
                ));
            }
            _ => return Ok(change),
        };
        let is_file_name = (1..=128).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            && !name.starts_with('.')
            && !name.contains("..");
        if !is_file_name {
            return Err(format!(
                "`{name}` cannot name a file: use letters, digits, `.`, `_` and `-`"
            ));
        }
        if text.trim().is_empty() {
            return Err("its text is blank".to_owned());
        }
        Ok(change)
    }

    pub fn artifact(&self) -> Option<(&'static str, &Artifact)> {
        match self {
            Change::SynthesizeDirective(artifact) => Some(("directive", artifact)),
            Change::SynthesizeTactic(artifact) => Some(("tactic", artifact)),
            Change::SynthesizeProcedure(artifact) => Some(("procedure", artifact)),
            _ => None,
        }
    }

    /// Its URN, and the name that its provenance is kept under.
    pub fn target(&self) -> (String, String) {
        match self {
            Change::AddEdge { edge }
            | Change::RemoveEdge { edge }
            | Change::RewireEdge { edge_new: edge, .. } => {
                let name = format!("{}-{}-{}", edge.from_node, edge.kind, edge.to_node);
                (format!("drg:edge:{name}"), name)
            }
            Change::AddGlossaryTerm(term) | Change::UpdateGlossaryTerm(term) => (
                format!("glossary:term:{}", term.term_key),
                term.term_key.clone(),
            ),
            Change::FlagNotHelpful { target } => (target.urn.clone(), target.urn.clone()),
            _ => self
                .artifact()
                .map(|(kind, artifact)| {
                    (
                        format!("charter:{kind}:{}", artifact.artifact_id),
                        artifact.artifact_id.clone(),
                    )
                })
                .unwrap_or_default(),
        }
    }
}

impl Reach {
    /// The nodes of the doctrine graph that get a `scope` edge to the artifact.
    pub fn sources(&self, mission: &str) -> Vec<String> {
        let action = |action: &String| {
            if action.contains('/') {
                format!("action:{}", action.trim_start_matches("action:"))
            } else {
                Doctrine::action(mission, action)
            }
        };
        let sources: Vec<String> = self
            .actions
            .iter()
            .map(action)
            .chain(self.profiles.iter().map(|id| format!("agent_profile:{id}")))
            .collect();
        if sources.is_empty() {
            vec![format!("mission_type:{mission}")]
        } else {
            sources
        }
    }
}
