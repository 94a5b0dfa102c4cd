//! Values at run time. They carry no names: the checker has turned those into positions.

use std::cmp::Ordering;
use std::sync::Arc;

use rust_decimal::Decimal;

/// An optional is its value or `None`, with no wrapper.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    /// Never a number that an `Int` can hold, so that equal numbers are equal values.
    Decimal(Decimal),
    Text(Arc<str>),
    Time(jiff::Timestamp),
    Millis(i64),
    Enum(u32),
    List(Arc<[Value]>),
    /// The variant (0 outside a union) and its fields.
    Record(u32, Arc<[Value]>),
    /// Only in the proof of a mission: something that may have several values, by its number there.
    Symbolic(u32),
}

/// Only values of one type are ever compared, and `none` comes before the rest.
impl Ord for Value {
    fn cmp(&self, other: &Value) -> Ordering {
        use Value::*;
        match (self, other) {
            (Int(a), Int(b)) | (Millis(a), Millis(b)) => a.cmp(b),
            (Bool(a), Bool(b)) => a.cmp(b),
            (Text(a), Text(b)) => a.cmp(b),
            (Time(a), Time(b)) => a.cmp(b),
            (Enum(a), Enum(b)) => a.cmp(b),
            (List(a), List(b)) => a.cmp(b),
            (Record(a, a_fields), Record(b, b_fields)) => (a, a_fields).cmp(&(b, b_fields)),
            (None, _) | (_, None) => (*self != None).cmp(&(*other != None)),
            _ => self.as_decimal().cmp(&other.as_decimal()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Value {
    pub fn number(number: Decimal) -> Value {
        match i64::try_from(number) {
            Ok(whole) if number.is_integer() => Value::Int(whole),
            _ => Value::Decimal(number.normalize()),
        }
    }

    /// Reads `1.5` or `15e-1`. None if it has more digits than a `Decimal` holds.
    pub fn parse_number(text: &str) -> Option<Value> {
        let number = if text.contains(['e', 'E']) {
            Decimal::from_scientific(text)
        } else {
            Decimal::from_str_exact(text)
        };
        number.ok().map(Value::number)
    }

    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Value::Int(whole) => Some(Decimal::from(*whole)),
            Value::Decimal(number) => Some(*number),
            _ => None,
        }
    }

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

    pub(crate) const BYTES_PER_WEIGHT: usize = 64;

    /// About what it costs to compare or print.
    #[inline]
    pub fn weight(&self) -> usize {
        match self {
            Value::List(parts) | Value::Record(_, parts) => 1 + weight_of(parts),
            Value::Text(text) => 1 + text.len() / Value::BYTES_PER_WEIGHT,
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
