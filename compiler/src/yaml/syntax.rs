//! Typed views of a validated tree. They borrow its nodes, so every value still knows its place in the file.

use std::marker::PhantomData;
use std::ops::Range;
use std::time::Duration;

use super::{Kind, Node, Style};
use crate::source::Placement;

/// A type that a validated node can be read as.
pub trait Syntax<'d>: Sized {
    /// None if the node holds something else. Validation has reported that already.
    fn read(node: &'d Node) -> Option<Self>;
}

/// A key of a block and its value. The key may be absent, and the value may have been reported as invalid.
pub struct Field<'d, T> {
    entry: Option<&'d (Node, Node)>,
    value_type: PhantomData<T>,
}

impl<T> Clone for Field<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<'_, T> {}

/// The type of a field whose value is of no interest, so that fields of several types can share a list.
pub enum Unchecked {}

impl<'d, T> Field<'d, T> {
    pub fn of(block: &'d Node, name: &str) -> Self {
        let entry = block
            .entries()
            .iter()
            .find(|(key, _)| key.text() == Some(name));
        Field {
            entry,
            value_type: PhantomData,
        }
    }

    pub fn untyped(self) -> Field<'d, Unchecked> {
        Field {
            entry: self.entry,
            value_type: PhantomData,
        }
    }

    /// The key as it stands in the file, if it does.
    pub fn key(self) -> Option<Text<'d>> {
        Text::read(&self.entry?.0)
    }

    /// Where the value is. An absent one is at the start of the file.
    pub fn range(self) -> Range<usize> {
        self.entry.map_or(0..0, |(_, value)| value.range.clone())
    }

    /// Whether the author gave a value that is not blank, even an invalid one.
    pub fn is_set(self) -> bool {
        self.entry.is_some_and(|(_, value)| value.is_set())
    }

    pub fn is_invalid(self) -> bool {
        self.entry.is_some_and(|(_, value)| value.is_invalid())
    }

    /// The value with every scalar as text, for what kittyc records without reading it.
    pub fn to_json(self) -> serde_json::Value {
        self.entry
            .map(|(_, value)| value.to_json())
            .unwrap_or_default()
    }
}

impl<'d, T: Syntax<'d>> Field<'d, T> {
    /// None if it is absent or invalid.
    pub fn value(self) -> Option<T> {
        T::read(&self.entry?.1)
    }
}

impl<'d> Field<'d, Text<'d>> {
    pub fn as_str(self) -> Option<&'d str> {
        self.value().map(Text::as_str)
    }

    pub fn owned(self) -> Option<String> {
        self.as_str().map(str::to_owned)
    }

    pub fn non_blank(self) -> Option<Text<'d>> {
        self.value().filter(|text| !text.is_blank())
    }
}

impl<'d, T: Syntax<'d>> Field<'d, List<'d, T>> {
    /// The valid items. An absent list has none.
    pub fn items(self) -> impl Iterator<Item = T> + use<'d, T> {
        let nodes = self.value().map_or(&[][..], |list| list.0);
        nodes.iter().filter_map(T::read)
    }
}

impl<'d> Field<'d, List<'d, Text<'d>>> {
    /// The items that are not blank.
    pub fn strings(self) -> Vec<String> {
        self.items()
            .filter(|item| !item.is_blank())
            .map(|item| item.as_str().to_owned())
            .collect()
    }
}

impl<'d, T: Syntax<'d>> Field<'d, Entries<'d, T>> {
    /// Each key, with its value if that is valid.
    pub fn entries(self) -> impl Iterator<Item = (Text<'d>, Option<T>)> + use<'d, T> {
        let entries = self.value().map_or(&[][..], |mapping| mapping.0);
        entries
            .iter()
            .filter_map(|(key, value)| Some((Text::read(key)?, T::read(value))))
    }
}

/// A scalar, as text.
#[derive(Clone, Copy)]
pub struct Text<'d> {
    value: &'d str,
    node: &'d Node,
}

impl<'d> Text<'d> {
    pub fn as_str(self) -> &'d str {
        self.value
    }

    /// Whether it is written after `|` or `>`.
    pub fn is_block(self) -> bool {
        matches!(self.node.kind, Kind::Scalar(_, Style::Block))
    }

    pub fn is_blank(self) -> bool {
        self.value.trim().is_empty()
    }

    pub fn range(self) -> Range<usize> {
        self.node.range.clone()
    }

    /// Maps offsets in the value to offsets in the file's text.
    pub fn placement(self, file: &str) -> Placement {
        Placement::of(self.node, file)
    }
}

pub struct List<'d, T>(&'d [Node], PhantomData<T>);

/// A mapping whose keys the author chooses.
pub struct Entries<'d, T>(&'d [(Node, Node)], PhantomData<T>);

impl<'d> Syntax<'d> for Text<'d> {
    fn read(node: &'d Node) -> Option<Self> {
        let value = node.text()?;
        Some(Text { value, node })
    }
}

impl<'d, T> Syntax<'d> for List<'d, T> {
    fn read(node: &'d Node) -> Option<Self> {
        Some(List(node.items(), PhantomData))
    }
}

impl<'d, T> Syntax<'d> for Entries<'d, T> {
    fn read(node: &'d Node) -> Option<Self> {
        Some(Entries(node.entries(), PhantomData))
    }
}

/// For a value that only its type gives a shape.
impl<'d> Syntax<'d> for &'d Node {
    fn read(node: &'d Node) -> Option<Self> {
        (!node.is_invalid()).then_some(node)
    }
}

impl Syntax<'_> for bool {
    fn read(node: &Node) -> Option<bool> {
        node.boolean()
    }
}

impl Syntax<'_> for i64 {
    fn read(node: &Node) -> Option<i64> {
        node.integer()
    }
}

impl Syntax<'_> for Duration {
    fn read(node: &Node) -> Option<Duration> {
        node.millis().map(Duration::from_millis)
    }
}

/// Declares the view of a block: a struct with a `Field` for each key. A key is spelt like its
/// field, unless `as "KEY"` follows the field's name. An invalid block reads as one with no keys.
macro_rules! syntax {
    ($(
        $(#[$about:meta])*
        pub struct $name:ident<$tree:lifetime> { $($field:ident $(as $key:literal)?: $type:ty,)* }
    )*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy)]
        pub struct $name<$tree> {
            $(pub $field: $crate::yaml::syntax::Field<$tree, $type>,)*
        }

        impl<$tree> $name<$tree> {
            #[cfg(test)]
            #[allow(dead_code, reason = "tests compare only some blocks with their shapes")]
            pub const KEYS: &'static [&'static str] = &[$(syntax!(@key $field $($key)?)),*];

            pub fn of(block: &$tree $crate::yaml::Node) -> Self {
                $name {
                    $($field: $crate::yaml::syntax::Field::of(block, syntax!(@key $field $($key)?)),)*
                }
            }
        }

        impl<$tree> $crate::yaml::syntax::Syntax<$tree> for $name<$tree> {
            fn read(node: &$tree $crate::yaml::Node) -> Option<Self> {
                Some(Self::of(node))
            }
        }
    )*};
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:literal) => { $key };
}

pub(crate) use syntax;
