//! Where a step works, and what it may write there.

use serde::{Serialize, Serializer};

use super::expression::Expression;
use crate::policy::ir::Expr;
use crate::policy::pattern::Pattern;
use crate::policy::types::Type;
use crate::policy::value::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceMode {
    /// The tree of whatever it is in. At the top of a mission, that is the project's root.
    #[default]
    Shared,
    Isolated,
    /// Isolated if the run is.
    Auto,
}

impl WorkspaceMode {
    pub(crate) fn parse(word: &str) -> Option<WorkspaceMode> {
        match word {
            "shared" => Some(WorkspaceMode::Shared),
            "isolated" => Some(WorkspaceMode::Isolated),
            "auto" => Some(WorkspaceMode::Auto),
            _ => None,
        }
    }

    pub fn is_shared(&self) -> bool {
        *self == WorkspaceMode::Shared
    }
}

/// One entry of `writes` or `reads`. What a `${{ }}` in it gives is a part of a path, and never a wildcard.
#[derive(Clone, Debug)]
pub struct Glob {
    /// It gives a list with the text of each `${{ }}`.
    pub values: Expression,
    /// The text between those. None stands for the next of the values.
    parts: Vec<Option<String>>,
}

impl Serialize for Glob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values.serialize(serializer)
    }
}

impl Glob {
    pub(crate) fn of_template(template: Expression) -> Glob {
        let pieces = match &template.expr {
            Expr::Show(pieces) => pieces.clone(),
            verbatim => vec![(verbatim.clone(), Type::Text)],
        };
        let mut parts = Vec::new();
        let mut values = Vec::new();
        for piece in pieces {
            if let (Expr::Literal(written), Type::Text) = &piece {
                parts.push(Some(written.as_text().to_owned()));
            } else {
                parts.push(None);
                values.push(Expr::Show(vec![piece]));
            }
        }
        let values = Expression {
            expr: Expr::List(values),
            ty: Type::Text.list(),
            ..template
        };
        Glob { values, parts }
    }

    /// The pattern, given what `values` has evaluated to.
    pub fn filled_in(&self, values: &Value) -> String {
        self.joined(
            values
                .items()
                .iter()
                .map(|value| literal_pattern(value.as_text())),
        )
    }

    /// The pattern with the same text for each `${{ }}`.
    pub(crate) fn with_stand_in(&self, stand_in: &str) -> String {
        self.joined(std::iter::repeat(stand_in.to_owned()))
    }

    pub(crate) fn is_computed(&self) -> bool {
        self.parts.contains(&None)
    }

    /// Why it is no glob, if it is none.
    pub(crate) fn problem(&self) -> Option<String> {
        Pattern::glob(&self.with_stand_in("x")).err()
    }

    /// Paths never start with `./`, and a folder stands for all that is in it.
    fn joined(&self, mut values: impl Iterator<Item = String>) -> String {
        let pattern: String = self
            .parts
            .iter()
            .filter_map(|part| part.clone().or_else(|| values.next()))
            .collect();
        let pattern = pattern.trim_start_matches("./");
        if pattern.ends_with('/') {
            format!("{pattern}**")
        } else {
            pattern.to_owned()
        }
    }
}

/// The pattern that matches only this text.
fn literal_pattern(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        if r"\*?[]{},".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}
