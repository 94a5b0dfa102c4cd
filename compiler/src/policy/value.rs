//! Values at run time. They carry no names: the checker has turned those into positions.

use std::sync::Arc;

/// An optional is its value or `None`, with no wrapper.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Text(Arc<str>),
    Time(jiff::Timestamp),
    Millis(i64),
    Enum(u32),
    List(Arc<[Value]>),
    /// The variant (0 outside a union) and its fields.
    Record(u32, Arc<[Value]>),
}

impl Value {
    pub fn text(text: &str) -> Value {
        Value::Text(text.into())
    }

    pub fn as_text(&self) -> &str {
        if let Value::Text(text) = self {
            text
        } else {
            ""
        }
    }

    pub fn items(&self) -> &[Value] {
        if let Value::List(items) = self {
            items
        } else {
            &[]
        }
    }

    pub fn variant(&self) -> Option<u32> {
        if let Value::Enum(variant) | Value::Record(variant, _) = self {
            Some(*variant)
        } else {
            None
        }
    }

    /// About what it costs to compare or print.
    #[inline]
    pub fn weight(&self) -> usize {
        match self {
            Value::List(parts) | Value::Record(_, parts) => 1 + weight_of(parts),
            Value::Text(text) => 1 + text.len() / 64,
            _ => 1,
        }
    }
}

fn weight_of(values: &[Value]) -> usize {
    values.iter().map(Value::weight).sum()
}

pub fn show_millis(millis: i64) -> String {
    let units = [("h", 3_600_000), ("m", 60_000), ("s", 1_000)];
    let (unit, scale) = units
        .into_iter()
        .find(|(_, scale)| millis % scale == 0 && millis != 0)
        .unwrap_or(("ms", 1));
    format!("{}{unit}", millis / scale)
}
