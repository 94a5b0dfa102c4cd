//! Shapes: what each kind of file may hold, as data. The checker, the JSON Schema and the editor all read these.

use super::Node;

#[derive(Clone, Copy)]
pub enum Shape {
    Any,
    Text,
    NonEmpty,
    /// Text that YAML may take for something else without harm: a command, an expression, a value for `env`.
    Verbatim,
    Bool,
    Integer(i64, i64),
    /// From 0 to 3. Spec Kitty also takes a boolean for one.
    Score,
    /// From 0 to 1.
    Fraction,
    /// A number that is not negative, such as a price.
    Amount,
    Duration,
    Ulid,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    NonEmptyList(&'static Shape),
    /// A mapping whose keys the author chooses.
    Dictionary(&'static Shape),
    Block(&'static Block),
    /// A name, or what it would name.
    TextOr(&'static Shape),
    /// A value whose shape depends on its type, so a later pass checks it. The text describes it.
    Typed(&'static str),
    /// One of these words, or else code or a list that a later pass checks. The text describes it.
    WordOrCode(&'static [&'static str], &'static str),
    /// A mission's step. It can hold steps itself, so a function gives its shape.
    Step(fn() -> Shape),
}

pub const TEXTS: Shape = Shape::List(&Shape::Text);

pub struct Block {
    /// As in "a step needs `title`".
    pub noun: &'static str,
    pub fields: &'static [&'static [Field]],
    pub others: Others,
}

/// What becomes of a key that a block does not list.
pub enum Others {
    Refused,
    /// They belong to another tool. One that is nearly a watched key gets a warning.
    Ignored,
    /// A misspelt key is an error, and so is one that belongs in the place named; any other is a warning.
    Questioned(&'static [(&'static [Field], &'static str)]),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    pub doc: &'static str,
    /// What people write in its place, often from other tools' habits.
    pub synonyms: &'static [&'static str],
    /// In a block that is shared with another tool, a key that is nearly this one gets a warning.
    pub is_watched: bool,
    /// It came after the first release, when a mission could have a key of that name for its own use.
    /// So a key that is nearly this one, or a value of another shape, gets only a warning.
    pub is_recent: bool,
    /// Set for a recent key that changes how a run goes. It tells a value that is meant for kittyc, in which a
    /// mistake is an error, from one that a mission keeps there for its own use, which is ignored with a warning.
    pub is_meant: Option<fn(&Node) -> bool>,
}

impl Field {
    pub const fn mistaken_as(self, synonyms: &'static [&'static str]) -> Field {
        Field { synonyms, ..self }
    }

    pub const fn recent(self) -> Field {
        Field {
            is_recent: true,
            ..self
        }
    }

    pub const fn meant_if(self, is_meant: fn(&Node) -> bool) -> Field {
        Field {
            is_meant: Some(is_meant),
            ..self.recent()
        }
    }

    /// Whether a run in format 1 can have this value of a key that changes how a run goes. `workspace: auto` does
    /// nothing until a run is isolated, and that has an event of format 2. The built-in missions have `invariants`.
    pub fn fits_format_1(&self, value: &Node) -> bool {
        match self.name {
            "workspace" => value.text() == Some("auto"),
            "invariants" => self.is_meant.is_some_and(|is_meant| is_meant(value)),
            _ => false,
        }
    }

    pub const fn watched(self) -> Field {
        Field {
            is_watched: true,
            ..self
        }
    }
}

pub const fn required(name: &'static str, shape: Shape, doc: &'static str) -> Field {
    Field {
        name,
        shape,
        required: true,
        doc,
        synonyms: &[],
        is_watched: false,
        is_recent: false,
        is_meant: None,
    }
}

pub const fn optional(name: &'static str, shape: Shape, doc: &'static str) -> Field {
    Field {
        required: false,
        ..required(name, shape, doc)
    }
}

impl Block {
    pub fn all_fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.fields.iter().copied().flatten()
    }

    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.all_fields().find(|field| field.name == name)
    }

    pub fn field_with_synonym(&self, name: &str) -> Option<&'static Field> {
        let name = name.to_lowercase().replace('-', "_");
        self.all_fields()
            .find(|field| field.synonyms.contains(&name.as_str()))
    }
}

/// A block that refuses unknown keys.
macro_rules! closed {
    ($noun:literal: $($field:expr),+ $(,)?) => {
        $crate::yaml::shape::Shape::Block(&$crate::yaml::shape::Block {
            noun: $noun,
            fields: &[&[$($field),+]],
            others: $crate::yaml::shape::Others::Refused,
        })
    };
}

/// A block of which kittyc reads only some keys.
macro_rules! partial {
    ($noun:literal: $($field:expr),+ $(,)?) => {
        $crate::yaml::shape::Shape::Block(&$crate::yaml::shape::Block {
            noun: $noun,
            fields: &[&[$($field),+]],
            others: $crate::yaml::shape::Others::Ignored,
        })
    };
}

pub(crate) use {closed, partial};
