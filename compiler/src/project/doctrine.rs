//! Step contracts and agent profiles: built in, then an organisation's, then the project's. The later wins.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::database::{Db, files_under, read};
use super::settings::packs;
use crate::mission::ir::{Contract, ContractStep, Profile};
use crate::mission::resources::Contracts;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{closed, optional, partial, required};
use crate::yaml::{self, Dialect, Kind, Node};
use crate::{Code, Diagnostic, STDLIB_ROOT, Source, Span};

/// The name of the folder, and the ending of its files.
type Collection = (&'static str, &'static str);
pub const CONTRACTS: Collection = ("mission_step_contracts", ".step-contract.yaml");
pub const PROFILES: Collection = ("agent_profiles", ".agent.yaml");
const DEPTH: usize = 8;

const ARTIFACT_KINDS: &[&str] = &[
    "directive",
    "tactic",
    "styleguide",
    "toolguide",
    "paradigm",
    "procedure",
    "agent_profile",
    "mission_step_contract",
    "template",
    "asset",
    "glossary_pack",
    "anti_pattern",
];

const STEP: Shape = closed!("a contract's step":
    required("id", NonEmpty, ""),
    required("description", Text, "What the agent should do."),
    optional("command", Verbatim, "A command that is shown to the agent. kittyc does not run it."),
    optional("guidance", Text, "Advice for the agent."),
    optional("inputs", List(&closed!("an input": required("flag", Text, ""), required("source", Text, ""), optional("optional", Bool, ""))), ""),
    optional("delegates_to", closed!("`delegates_to`": required("kind", OneOf(ARTIFACT_KINDS), ""), required("candidates", NonEmptyList(&Text), "")), ""),
);

const GATE: Shape = closed!("a gate":
    required("on_transition", Text, ""),
    required("handler", Text, ""),
    required("schema_version", Text, ""),
    optional("handler_kind", OneOf(&["mission_step_contract", "asset"]), ""),
    optional("fail_open", Bool, ""),
    optional("provenance", Any, ""),
);

pub const CONTRACT: Shape = closed!("a contract":
    required("schema_version", Text, "Write \"1.0\"."),
    required("id", NonEmpty, "The name that `contract_ref` uses."),
    required("action", Text, ""),
    required("mission", Text, ""),
    required("steps", NonEmptyList(&STEP), "What the agent is told to do, in order."),
    optional("gates", List(&GATE), "Spec Kitty's gates. kittyc does not run them."),
);

const PROFILE: Shape = partial!("a profile": required("profile-id", NonEmpty, ""), optional("description", Any, ""), optional("purpose", Any, ""));

/// Where a run's frozen text keeps the file that defines this id.
pub fn frozen_name((folder, ending): Collection, id: &str) -> String {
    let name: String = id
        .bytes()
        .map(|b| {
            if b.is_ascii_alphanumeric() || b == b'-' {
                char::from(b).into()
            } else {
                format!("%{b:02x}")
            }
        })
        .collect();
    format!(".kittify/doctrine/{folder}/{name}{ending}")
}

fn paths(db: &dyn Db, (folder, ending): Collection) -> Vec<PathBuf> {
    let roots = packs(db)
        .org_roots
        .iter()
        .cloned()
        .chain([db.environment().root.join(".kittify/doctrine")]);
    roots
        .flat_map(|root| files_under(db, &root.join(folder), ending, DEPTH))
        .collect()
}

fn builtin(db: &dyn Db, file: &str) -> Option<(Arc<Source>, Node)> {
    let source = read(db, &Path::new(STDLIB_ROOT).join(file), &mut vec![])?;
    let root = yaml::parse(&source, 0..source.text().len(), &mut vec![]);
    Some((source, root))
}

#[salsa::tracked(no_eq)]
pub fn contracts(db: &dyn Db) -> Contracts {
    let mut all = Contracts::default();
    if let Some((source, root)) = builtin(db, "contracts.yaml") {
        all.valid
            .extend(root.items().iter().map(|entry| contract(&source, entry)));
    }
    for path in paths(db, CONTRACTS) {
        let Some(source) = read(db, &path, &mut all.diagnostics) else {
            continue;
        };
        let (root, mistakes) = check_contract(db, &source);
        let (id, mut defined) = contract(&source, &root);
        match mistakes.first() {
            None if root.key("steps").is_some() => drop(all.valid.insert(id, defined)),
            // It overrides other keys of a built-in contract, whose steps stay.
            None => {
                defined.0.steps = all
                    .valid
                    .get(&id)
                    .map_or(vec![], |(original, _)| original.steps.clone());
                all.valid.insert(id, defined);
            }
            Some(first) => {
                let named = path
                    .file_name()
                    .and_then(|name| name.to_str()?.strip_suffix(CONTRACTS.1));
                all.invalid.insert(
                    if id.is_empty() {
                        named.unwrap_or_default().to_owned()
                    } else {
                        id
                    },
                    first.clone(),
                );
            }
        }
        all.diagnostics.extend(mistakes);
    }
    all
}

/// A file with the id of a built-in contract overrides it key by key, and so needs no other key.
pub fn check_contract(db: &dyn Db, source: &Arc<Source>) -> (Node, Vec<Diagnostic>) {
    let mut mistakes = Vec::new();
    let written = yaml::parse(source, 0..source.text().len(), &mut mistakes);
    let mut root = yaml::validate(source, &written, CONTRACT, Dialect::Mission, &mut mistakes);
    let id = root.get("id").text();
    let overrides = || {
        builtin(db, "contracts.yaml")
            .is_some_and(|(_, all)| all.items().iter().any(|c| c.get("id").text() == id))
    };
    let lacks_top_key = |mistake: &Diagnostic| {
        mistake.details.contains_key("missing_fields")
            && mistake.details["field"]
                .as_str()
                .is_some_and(|f| !f.contains('.'))
    };
    if mistakes.iter().any(lacks_top_key) && overrides() {
        mistakes.retain(|mistake| !lacks_top_key(mistake));
        root = root.with(Kind::Map(
            root.entries()
                .iter()
                .filter(|(_, value)| !value.is_invalid())
                .cloned()
                .collect(),
        ));
    }
    let ids: Vec<&Node> = root
        .get("steps")
        .items()
        .iter()
        .map(|step| step.get("id"))
        .collect();
    let mut seen = rustc_hash::FxHashMap::default();
    for (id, first) in ids
        .iter()
        .filter_map(|id| Some((id, seen.insert(id.text()?, *id)?)))
    {
        let twice = Diagnostic::new(
            Code::ContractInvalid,
            format!("two steps have the id `{}`", id.string()),
        );
        let twice = twice
            .at(source.span(id.range.clone()), "again here")
            .at(source.span(first.range.clone()), "first here");
        mistakes.push(twice.help("give one of them another id"));
    }
    // Contracts are YAML 1.2, where the unquoted words that a mission is warned about are text.
    (
        root,
        mistakes
            .into_iter()
            .filter(Diagnostic::is_error)
            .map(|mistake| mistake.recoded(Code::ContractInvalid))
            .collect(),
    )
}

fn contract(source: &Arc<Source>, root: &Node) -> (String, (Contract, Span)) {
    let step = |step: &Node| {
        let kind = step.get("delegates_to").get("kind").string();
        let candidates = step.get("delegates_to").get("candidates");
        ContractStep {
            id: step.get("id").string(),
            description: step.get("description").string(),
            command: step.get("command").non_blank().map(str::to_owned),
            guidance: step.get("guidance").non_blank().map(str::to_owned),
            delegates_to: candidates
                .strings()
                .iter()
                .map(|candidate| format!("{kind}:{candidate}"))
                .collect(),
        }
    };
    let id = root.get("id").string();
    let contract = Contract {
        id: id.clone(),
        synthesized: false,
        steps: root.get("steps").items().iter().map(step).collect(),
    };
    (id, (contract, source.span(root.get("id").range.clone())))
}

#[salsa::tracked(no_eq)]
pub fn profiles(db: &dyn Db) -> IndexMap<String, (Profile, Span)> {
    let mut all = IndexMap::new();
    let mut add = |source: &Arc<Source>, id: &Node, description: String| {
        all.insert(
            id.string(),
            (
                Profile {
                    id: id.string(),
                    description,
                },
                source.span(id.range.clone()),
            ),
        );
    };
    if let Some((source, root)) = builtin(db, "profiles.yaml") {
        for (id, description) in root.entries().iter() {
            add(&source, id, description.string());
        }
    }
    let own = files_under(
        db,
        &db.environment().root.join(".kittify/profiles"),
        PROFILES.1,
        DEPTH,
    );
    // A profile that cannot be read shows as unknown where a mission uses it.
    for source in paths(db, PROFILES)
        .iter()
        .chain(&own)
        .filter_map(|path| read(db, path, &mut vec![]))
    {
        let root = check_profile(&source, &mut vec![]);
        let about: Vec<&str> = ["description", "purpose"]
            .iter()
            .filter_map(|key| root.get(key).non_blank())
            .map(str::trim)
            .collect();
        if root.get("profile-id").text().is_some() {
            add(&source, root.get("profile-id"), about.join("\n\n"));
        }
    }
    all
}

pub fn check_profile(source: &Arc<Source>, out: &mut Vec<Diagnostic>) -> Node {
    yaml::read(source, PROFILE, Code::ConfigInvalid, out)
}
