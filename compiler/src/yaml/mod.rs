//! YAML as people write it: a tree with a span on every key and value, and shapes to check it against.

mod parse;
mod read;
mod scalar;
pub(crate) mod shape;
pub(crate) mod syntax;
mod validate;
mod watched;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use parse::{after_front_matter, parse};
pub(crate) use read::{read, read_front_matter};
pub(crate) use scalar::{boolean, mistaken_for};
pub(crate) use validate::{Dialect, describe, is_ulid, validate};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub range: Range<usize>,
    /// It, or something in it, has an anchor.
    pub holds_anchor: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Null,
    Scalar(Arc<str>, Style),
    List(Arc<[Node]>),
    Map(Arc<[(Node, Node)]>),
    /// Validation has reported it. Later passes say no more about it.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Plain,
    Quoted,
    Block,
}

static ABSENT: Node = Node {
    kind: Kind::Null,
    range: 0..0,
    holds_anchor: false,
};

/// These never fail: on a validated tree, whatever is not there is absent or was reported.
impl Node {
    pub fn with(&self, kind: Kind) -> Node {
        Node {
            kind,
            range: self.range.clone(),
            holds_anchor: self.holds_anchor,
        }
    }

    pub fn entries(&self) -> &[(Node, Node)] {
        if let Kind::Map(entries) = &self.kind {
            entries
        } else {
            &[]
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Kind::List(items) = &self.kind {
            items
        } else {
            &[]
        }
    }

    pub fn key(&self, name: &str) -> Option<&Node> {
        self.entries()
            .iter()
            .map(|(key, _)| key)
            .find(|key| key.text() == Some(name))
    }

    pub fn get(&self, name: &str) -> &Node {
        self.entries()
            .iter()
            .find(|(key, _)| key.text() == Some(name))
            .map_or(&ABSENT, |(_, value)| value)
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    pub fn is_mapping(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.kind, Kind::Scalar(..))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self.kind, Kind::Invalid)
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Scalar(text, _) = &self.kind {
            Some(text)
        } else {
            None
        }
    }

    pub fn non_blank(&self) -> Option<&str> {
        self.text().filter(|text| !text.trim().is_empty())
    }

    /// It says something, or tried to.
    pub fn is_set(&self) -> bool {
        self.non_blank().is_some()
            || !self.items().is_empty()
            || !self.entries().is_empty()
            || self.is_invalid()
    }

    pub fn string(&self) -> String {
        self.text().unwrap_or_default().to_owned()
    }

    pub fn strings(&self) -> Vec<String> {
        self.items()
            .iter()
            .filter_map(Node::non_blank)
            .map(str::to_owned)
            .collect()
    }

    pub fn integer(&self) -> Option<i64> {
        self.text().and_then(scalar::integer)
    }

    pub fn boolean(&self) -> Option<bool> {
        self.text().and_then(scalar::boolean)
    }

    pub fn millis(&self) -> Option<u64> {
        self.text()
            .and_then(kittyc_grammar::duration_millis)
            .map(i64::unsigned_abs)
    }

    /// Every scalar is text.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.kind {
            Kind::Null | Kind::Invalid => serde_json::Value::Null,
            Kind::Scalar(text, _) => text.as_ref().into(),
            Kind::List(items) => items.iter().map(Node::to_json).collect(),
            Kind::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.string(), value.to_json()))
                .collect(),
        }
    }
}
