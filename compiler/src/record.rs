//! Retrospective records, in both schemas: the nested one that kittyc writes, and Spec Kitty's flat one.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::files::{Files, load};
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{TEXTS, closed, optional, partial, required};
use crate::yaml::{self, Dialect, Node};
use crate::{Checked, Code, Diagnostic, Source};

const ACTOR: Shape = closed!("an actor":
    required("kind", OneOf(&["human", "agent", "runtime"]), ""), required("id", Text, ""), optional("profile_id", Text, ""), optional("display", Text, ""),
);
const TARGET_KINDS: &[&str] = &[
    "doctrine_directive",
    "doctrine_tactic",
    "doctrine_procedure",
    "drg_edge",
    "drg_node",
    "glossary_term",
    "prompt_template",
    "test",
    "context_artifact",
];
const FINDINGS: Shape = List(&closed!("a finding":
    required("id", Text, ""),
    required("target", closed!("`target`": required("kind", OneOf(TARGET_KINDS), ""), required("urn", Text, "")), ""),
    required("note", Text, ""),
    required("provenance", closed!("`provenance`":
        required("source_mission_id", Ulid, ""), required("evidence_event_ids", NonEmptyList(&Ulid), ""),
        required("actor", ACTOR, ""), required("captured_at", NonEmpty, ""),
    ), ""),
));
const PROPOSAL_KINDS: &[&str] = &[
    "synthesize_directive",
    "synthesize_tactic",
    "synthesize_procedure",
    "add_edge",
    "remove_edge",
    "rewire_edge",
    "add_glossary_term",
    "update_glossary_term",
    "flag_not_helpful",
];
const PROPOSAL: Shape = closed!("a proposal":
    required("id", Ulid, ""),
    required("kind", OneOf(PROPOSAL_KINDS), ""),
    required("payload", Dictionary(&Any), ""),
    required("rationale", Text, ""),
    required("state", closed!("`state`":
        required("status", OneOf(&["pending", "accepted", "rejected", "applied", "superseded"]), ""),
        optional("decided_at", Text, ""), optional("decided_by", ACTOR, ""), optional("apply_attempts", List(&Dictionary(&Any)), ""),
    ), ""),
    required("provenance", closed!("`provenance`":
        required("source_mission_id", Ulid, ""), optional("source_evidence_event_ids", List(&Ulid), ""),
        required("authored_by", ACTOR, ""), optional("approved_by", ACTOR, ""),
    ), ""),
);
const NESTED: Shape = closed!("a retrospective record":
    required("schema_version", OneOf(&["1"]), ""),
    required("mission", closed!("`mission`":
        required("mission_id", Ulid, ""), required("mid8", Text, ""), required("mission_slug", Text, ""), required("mission_type", Text, ""),
        required("mission_started_at", NonEmpty, ""), optional("mission_completed_at", Text, ""),
    ), ""),
    required("mode", closed!("`mode`":
        required("value", OneOf(&["autonomous", "human_in_command"]), ""),
        required("source_signal", closed!("`source_signal`": required("kind", Text, ""), required("evidence", Text, "")), ""),
    ), ""),
    required("status", OneOf(&["completed", "skipped", "failed"]), ""),
    required("started_at", NonEmpty, ""),
    optional("completed_at", Text, ""),
    required("actor", ACTOR, ""),
    optional("skip_reason", Text, ""),
    optional("successor_mission_id", Ulid, ""),
    optional("helped", FINDINGS, ""), optional("not_helpful", FINDINGS, ""), optional("gaps", FINDINGS, ""),
    optional("proposals", List(&PROPOSAL), ""),
    required("provenance", closed!("`provenance`":
        required("authored_by", ACTOR, ""), required("runtime_version", Text, ""), required("written_at", NonEmpty, ""), required("schema_version", Text, ""),
    ), ""),
    optional("failure", closed!("`failure`": required("code", Text, ""), required("message", Text, ""), optional("error_chain", TEXTS, "")), ""),
);

const FLAT_FINDINGS: Shape = List(
    &partial!("a finding": required("id", Text, ""), required("category", Text, ""), required("summary", Text, "")),
);
const FLAT: Shape = partial!("a retrospective record":
    required("schema_version", OneOf(&["1"]), ""),
    required("mission_id", Text, ""), required("mission_slug", Text, ""), required("created_at", Text, ""), required("findings_status", Text, ""),
    optional("helped", FLAT_FINDINGS, ""), optional("not_helpful", FLAT_FINDINGS, ""), optional("gaps", FLAT_FINDINGS, ""),
    optional("proposals", List(&partial!("a proposal": required("id", Text, ""), optional("category", Text, ""), optional("summary", Text, ""))), ""),
);
const FLAT_KEYS: &str = "schema_version mission_id mission_slug friendly_name mission_type target_branch created_at generator_version \
    mission_number created_by provenance provenance_history policy_source findings_status helped not_helpful gaps proposals evidence_refs";
const FLAT_CATEGORIES: &str =
    "process tooling spec_quality review_loop design implementation doc other";
const LISTS: [&str; 3] = ["helped", "not_helpful", "gaps"];

pub struct Record {
    root: Node,
    pub is_flat: bool,
}

/// In a flat record, `kind` is the category and there is no URN.
pub struct RecordedFinding<'r> {
    pub kind: &'r str,
    pub urn: Option<&'r str>,
}

impl Record {
    pub const TARGET_KINDS: &[&str] = TARGET_KINDS;

    /// A record that is not valid has one error, its first. It is not kept, so that thousands can be read in turn.
    pub fn read(files: &dyn Files, path: &Path) -> Checked<Record> {
        match load(files, path) {
            Ok(Some(source)) => Record::parse(&source),
            Ok(None) => Checked::new(
                None,
                vec![Diagnostic::new(
                    Code::RecordMissing,
                    format!("there is no file `{}`", path.display()),
                )],
            ),
            Err(unreadable) => Checked::new(None, vec![*unreadable]),
        }
    }

    pub fn parse(source: &Arc<Source>) -> Checked<Record> {
        let mut out = Vec::new();
        let written = yaml::parse(source, 0..source.text().len(), &mut out);
        let is_flat =
            written.key("findings_status").is_some() || written.key("mission_id").is_some();
        let root = yaml::validate(
            source,
            &written,
            if is_flat { FLAT } else { NESTED },
            Dialect::Other(Code::RecordInvalid),
            &mut out,
        );
        let record = Record { root, is_flat };
        let remark = match out.into_iter().next() {
            Some(first) => Some(first.recoded(Code::RecordInvalid)),
            None if is_flat => extra_word(source, &written),
            None => record.inconsistency(source),
        };
        Checked::new(Some(record), Vec::from_iter(remark))
    }

    fn inconsistency(&self, source: &Arc<Source>) -> Option<Diagnostic> {
        let invalid = |message: String, at: &Node, help| {
            Diagnostic::new(Code::RecordInvalid, message)
                .at(source.span(at.range.clone()), "")
                .help(help)
        };
        let needed = match self.status() {
            "completed" => "completed_at",
            "skipped" => "skip_reason",
            _ => "failure",
        };
        if !self.root.get(needed).is_set() {
            return Some(invalid(
                format!("a {} record needs `{needed}`", self.status()),
                self.root.get("status"),
                "add it",
            ));
        }
        let mut seen = HashSet::new();
        let mut ids = LISTS
            .iter()
            .chain(&["proposals"])
            .flat_map(|list| self.root.get(list).items())
            .map(|entry| entry.get("id"));
        ids.find(|id| !seen.insert(id.text())).map(|id| {
            invalid(
                format!("the id `{}` is used twice", id.string()),
                id,
                "give each its own",
            )
        })
    }

    fn header(&self, key: &str) -> &str {
        if self.is_flat {
            &self.root
        } else {
            self.root.get("mission")
        }
        .get(key)
        .text()
        .unwrap_or_default()
    }

    pub fn mission_id(&self) -> &str {
        self.header("mission_id")
    }

    pub fn mission_slug(&self) -> &str {
        self.header("mission_slug")
    }

    #[doc(hidden)]
    pub fn mission_key(&self) -> &str {
        self.header("mission_type")
    }

    pub fn started_at(&self) -> &str {
        self.header(if self.is_flat {
            "created_at"
        } else {
            "mission_started_at"
        })
    }

    pub fn status(&self) -> &str {
        self.root.get("status").text().unwrap_or("completed")
    }

    pub fn skip_reason(&self) -> Option<&str> {
        self.root.get("skip_reason").text()
    }

    /// `list` is `helped`, `not_helpful` or `gaps`.
    pub fn findings(&self, list: &str) -> impl Iterator<Item = RecordedFinding<'_>> {
        self.root
            .get(list)
            .items()
            .iter()
            .map(|entry| RecordedFinding {
                kind: entry
                    .get("target")
                    .get("kind")
                    .text()
                    .or(entry.get("category").text())
                    .unwrap_or_default(),
                urn: entry.get("target").get("urn").text(),
            })
    }

    /// The id and status of each proposal.
    pub fn proposals(&self) -> impl Iterator<Item = (&str, &str)> {
        let proposals = self.root.get("proposals").items().iter();
        proposals.map(|entry| {
            (
                entry.get("id").text().unwrap_or_default(),
                entry.get("state").get("status").text().unwrap_or("pending"),
            )
        })
    }

    /// Every value of a nested record is text.
    pub fn to_json(&self) -> Value {
        self.root.to_json()
    }
}

/// Authors add words of their own to flat records. Spec Kitty then refuses the whole record.
fn extra_word(source: &Arc<Source>, written: &Node) -> Option<Diagnostic> {
    let is_extra =
        |node: &&Node, known: &str| !known.split(' ').any(|word| Some(word) == node.text());
    let key = written
        .entries()
        .iter()
        .map(|(key, _)| key)
        .find(|key| is_extra(key, FLAT_KEYS));
    let status = Some(written.get("findings_status"))
        .filter(|status| is_extra(status, "has_findings ran_no_findings"));
    let mut categories = LISTS
        .iter()
        .flat_map(|list| written.get(list).items())
        .map(|entry| entry.get("category"));
    let word = key
        .or(status)
        .or_else(|| categories.find(|category| is_extra(category, FLAT_CATEGORIES)))?;
    let extra = Diagnostic::new(
        Code::RecordNonstandard,
        format!("`{}` is not a word of the record's schema", word.string()),
    );
    Some(
        extra
            .at(source.span(word.range.clone()), "")
            .help("kittyc counts the record all the same; Spec Kitty does not"),
    )
}
