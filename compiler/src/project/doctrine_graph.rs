//! The doctrine graph: which directives, tactics and procedures a step is shown, and which it ought to be.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::database::{Db, exists, files_under, read};
use super::settings::packs;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{TEXTS, closed, optional, partial, required};
use crate::yaml::{self, Node};
use crate::{Checked, Code, Diagnostic, Source};

const NODE: Shape = partial!("a node": required("urn", NonEmpty, ""), optional("label", Text, ""));
const EDGE: Shape = partial!("an edge": required("source", NonEmpty, ""), required("target", NonEmpty, ""), required("relation", NonEmpty, ""));
const GRAPH: Shape = partial!("a doctrine graph":
    optional("nodes", List(&NODE), ""), optional("edges", List(&EDGE), ""),
    optional("add_edge", List(&EDGE), ""), optional("remove_edge", List(&EDGE), ""),
);
const APPLIED: Shape = List(
    &partial!("an edge": required("from_node", NonEmpty, ""), required("to_node", NonEmpty, ""), required("kind", NonEmpty, "")),
);
pub const CALIBRATION: Shape = Dictionary(&Dictionary(&closed!("a step's calibration":
    optional("required", TEXTS, "URNs that the step must be shown."),
    optional("irrelevant", TEXTS, "URNs that it must not be shown."),
)));

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub from_node: String,
    pub to_node: String,
    pub kind: String,
}

#[derive(Debug, Default)]
pub struct Doctrine {
    /// Those of the graph files.
    pub declared: IndexSet<Edge>,
    /// What applied proposals have changed.
    pub added: IndexSet<Edge>,
    pub removed: IndexSet<Edge>,
    pub expectations: Vec<Expectation>,
    /// For each mission key, the edges that its overlay adds and removes.
    overlays: BTreeMap<String, [Vec<Edge>; 2]>,
    /// Of every node. It is empty for one that has none.
    labels: BTreeMap<String, String>,
    bodies: BTreeMap<String, Arc<Source>>,
}

#[derive(Debug)]
pub struct Expectation {
    pub mission: String,
    pub step: String,
    pub required: Vec<String>,
    pub irrelevant: Vec<String>,
    pub span: crate::Span,
}

impl Doctrine {
    pub const FOLDER: &str = ".kittify/doctrine";
    pub const ADDED_FILE: &str = ".kittify/drg/edges.yaml";
    pub const REMOVED_FILE: &str = ".kittify/drg/removed-edges.yaml";
    pub const CALIBRATION_FILE: &str = ".kittify/calibration.yaml";

    pub fn action(mission: &str, step: &str) -> String {
        format!("action:{mission}/{step}")
    }

    /// Each URN that a step is shown, with the edge that brings it in: the targets of its `scope` edges, all that
    /// those require, and what they suggest within two hops.
    pub fn scope(&self, mission: &str, step: &str, profile: Option<&str>) -> IndexMap<&str, &Edge> {
        let [overlaid, dropped] = self
            .overlays
            .get(mission)
            .map_or([&[][..]; 2], |[added, removed]| [added, removed]);
        let mut leaving: BTreeMap<(&str, &str), Vec<&Edge>> = BTreeMap::new();
        for edge in self
            .declared
            .iter()
            .chain(overlaid)
            .filter(|edge| !self.removed.contains(*edge) && !dropped.contains(edge))
            .chain(&self.added)
        {
            leaving
                .entry((&edge.from_node, &edge.kind))
                .or_default()
                .push(edge);
        }
        let from = |node: &str, kind: &str| leaving.get(&(node, kind)).cloned().unwrap_or_default();
        let sources = [
            Some(Self::action(mission, step)),
            Some(format!("mission_type:{mission}")),
            profile.map(|id| format!("agent_profile:{id}")),
        ];
        let direct: IndexMap<&str, &Edge> = sources
            .iter()
            .flatten()
            .flat_map(|node| from(node, "scope"))
            .map(|edge| (edge.to_node.as_str(), edge))
            .collect();
        let mut scope = direct.clone();
        for (relation, most_hops) in [("requires", usize::MAX), ("suggests", 2)] {
            let mut seen: IndexSet<&str> = direct.keys().copied().collect();
            let mut queue: VecDeque<(&str, usize)> = seen.iter().map(|node| (*node, 0)).collect();
            while let Some((node, hops)) = queue.pop_front().filter(|(_, hops)| *hops < most_hops) {
                for edge in from(node, relation)
                    .into_iter()
                    .filter(|edge| seen.insert(&edge.to_node))
                {
                    scope.entry(&edge.to_node).or_insert(edge);
                    queue.push_back((&edge.to_node, hops + 1));
                }
            }
        }
        scope
    }

    /// In a graph file or an overlay.
    pub fn has_edge(&self, edge: &Edge) -> bool {
        self.declared.contains(edge)
            || self
                .overlays
                .values()
                .any(|[added, _]| added.contains(edge))
    }

    /// Whether the project has a text for it, or a node in a graph file.
    #[doc(hidden)]
    pub fn has_artifact(&self, urn: &str) -> bool {
        self.bodies.contains_key(urn) || self.labels.contains_key(urn)
    }

    /// The artifact's own text, or else its node's label.
    pub fn text(&self, urn: &str) -> &str {
        self.bodies
            .get(urn)
            .map(|body| body.text())
            .or(self.labels.get(urn).map(String::as_str))
            .unwrap_or_default()
    }
}

fn edges(list: &Node, [from, to, kind]: [&str; 3]) -> Vec<Edge> {
    let edge = |edge: &Node| Edge {
        from_node: edge.get(from).string(),
        to_node: edge.get(to).string(),
        kind: edge.get(kind).string(),
    };
    list.items().iter().map(edge).collect()
}

#[salsa::tracked(no_eq)]
pub fn doctrine(db: &dyn Db) -> Checked<Arc<Doctrine>> {
    let root = &db.environment().root;
    let own = root.join(Doctrine::FOLDER);
    let mut doctrine = Doctrine::default();
    let mut out = Vec::<Diagnostic>::new();
    let mut load = |path: &Path, shape| {
        let source = read(db, path, &mut out)?;
        let mut mistakes = Vec::new();
        let tree = yaml::read(&source, shape, Code::ConfigInvalid, &mut mistakes);
        out.extend(mistakes);
        Some((source, tree))
    };
    let graph_files = |folder: &PathBuf| {
        Some(folder.join("graph.yaml"))
            .filter(|whole| exists(db, whole))
            .map_or_else(
                || files_under(db, folder, ".graph.yaml", 0),
                |whole| vec![whole],
            )
    };
    let graphs = packs(db)
        .org_roots
        .iter()
        .chain([&own])
        .flat_map(graph_files)
        .chain(files_under(db, &own.join("overlays"), ".yaml", 0));
    for (source, graph) in graphs
        .filter_map(|path| load(&path, GRAPH))
        .collect::<Vec<_>>()
    {
        let listed = |key| edges(graph.get(key), ["source", "target", "relation"]);
        for node in graph.get("nodes").items() {
            let label = doctrine.labels.entry(node.get("urn").string()).or_default();
            if node.get("label").is_set() {
                *label = node.get("label").string();
            }
        }
        doctrine.declared.extend(listed("edges"));
        let overlaid = source
            .path()
            .file_stem()
            .and_then(|name| name.to_str()?.strip_prefix("calibration-"));
        doctrine.overlays.extend(overlaid.map(|mission| {
            (
                mission.to_owned(),
                [listed("add_edge"), listed("remove_edge")],
            )
        }));
    }
    [doctrine.added, doctrine.removed] =
        [Doctrine::ADDED_FILE, Doctrine::REMOVED_FILE].map(|file| {
            load(&root.join(file), APPLIED)
                .iter()
                .flat_map(|(_, list)| edges(list, ["from_node", "to_node", "kind"]))
                .collect()
        });
    if let Some((source, missions)) = load(&root.join(Doctrine::CALIBRATION_FILE), CALIBRATION) {
        for (mission, (step, lists)) in missions
            .entries()
            .iter()
            .flat_map(|(key, steps)| steps.entries().iter().map(move |step| (key, step)))
        {
            let [required, irrelevant] =
                ["required", "irrelevant"].map(|list| lists.get(list).strings());
            doctrine.expectations.push(Expectation {
                mission: mission.string(),
                step: step.string(),
                required,
                irrelevant,
                span: source.span(step.range.clone()),
            });
        }
    }
    for kind in ["directive", "tactic", "procedure"] {
        for source in files_under(db, &own.join(kind), ".md", 0)
            .iter()
            .filter_map(|path| read(db, path, &mut out))
        {
            doctrine.bodies.insert(
                format!(
                    "{kind}:{}",
                    source.path().file_stem().unwrap_or_default().display()
                ),
                source,
            );
        }
    }
    Checked::new(Some(Arc::new(doctrine)), out)
}
