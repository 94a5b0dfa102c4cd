//! A mission file read as far as its shape, which is enough to know its key.

use std::ops::Range;
use std::sync::Arc;

use super::syntax::{HeaderSyntax, MissionSyntax};
use super::{legacy, shapes};
use crate::yaml::shape::Shape;
use crate::yaml::{self, Dialect, Node};
use crate::{Diagnostic, Source, Span};

/// No project's mission may have one of these keys.
pub const BUILT_IN_KEYS: &[&str] = &["documentation", "plan", "research", "software-dev"];

#[derive(Debug)]
pub struct Document {
    pub source: Arc<Source>,
    pub root: Node,
    pub has_steps: bool,
    pub key: String,
    pub key_span: Span,
    pub diagnostics: Vec<Diagnostic>,
}

/// The shape that a file's keys call for, and whether it is the dialect that runs.
pub fn dialect(root: &Node) -> (Shape, bool) {
    let has = |key| root.key(key).is_some();
    let has_phases =
        root.get("workflow").key("phases").is_some() || (has("workflow") && has("domain"));
    match (
        has("steps"),
        has("states") || has("transitions"),
        has_phases,
    ) {
        (false, true, true) => (legacy::MACHINE_WITH_PHASES, false),
        (false, true, false) => (legacy::MACHINE, false),
        (false, false, true) => (legacy::PHASES, false),
        _ if has("mission") => (shapes::MISSION, true),
        _ => (shapes::SHORTHAND, true),
    }
}

impl Document {
    pub fn read(source: Arc<Source>, keys: Dialect) -> Document {
        let mut diagnostics = Vec::new();
        let written = yaml::parse(&source, 0..source.text().len(), &mut diagnostics);
        let (shape, has_steps) = dialect(&written);
        let root = yaml::validate(&source, &written, shape, keys, &mut diagnostics);
        let named = match root.key("mission") {
            _ if !has_steps => None,
            Some(_) => Some(root.get("mission").get("key")),
            None => [root.get("key"), root.get("name")]
                .into_iter()
                .find(|name| name.is_set()),
        };
        let key = named
            .and_then(Node::text)
            .map_or_else(|| folder_name(&source), str::to_owned);
        let key_span = source.span(named.map_or(0..0, |name| name.range.clone()));
        Document {
            source,
            root,
            has_steps,
            key,
            key_span,
            diagnostics,
        }
    }

    pub fn syntax(&self) -> MissionSyntax<'_> {
        MissionSyntax::of(&self.root)
    }

    /// The `mission` block, or the top level in shorthand.
    pub fn header(&self) -> HeaderSyntax<'_> {
        let block = self.syntax().mission.value();
        block.unwrap_or_else(|| HeaderSyntax::of(&self.root))
    }

    /// Also true for the copy of a built-in mission that a run keeps in its log.
    pub fn is_built_in(&self) -> bool {
        BUILT_IN_KEYS.contains(&self.key.as_str())
    }

    /// The text of the mission's own `policy`, whose spans are places in this file.
    pub fn policy_block(&self) -> Option<Arc<Source>> {
        let block = self.syntax().policy.non_blank()?;
        Some(
            self.source
                .embedded(block.as_str(), block.placement(self.source.text())),
        )
    }

    pub fn based_on(&self) -> Option<&str> {
        self.header().based_on.as_str()
    }

    pub fn first_error(&self) -> Option<&Diagnostic> {
        self.diagnostics
            .iter()
            .find(|diagnostic| diagnostic.is_error())
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        self.source.span(range)
    }
}

pub fn folder_name(source: &Source) -> String {
    source
        .path()
        .parent()
        .and_then(|folder| folder.file_name())
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
