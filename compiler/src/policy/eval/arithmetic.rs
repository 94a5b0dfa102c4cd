//! The operators on numbers, durations and times, and `+` on text and lists.

use jiff::SignedDuration;
use kittyc_grammar::ast::Operator;
use rust_decimal::Decimal;

use super::builtin::fits;
use super::{Evaluated, Fault};
use crate::policy::builtin::Builtin;
use crate::policy::value::Value;

/// The least `i64` has no positive twin, so it could not be read back from a log.
fn duration(millis: Option<i64>) -> Option<Value> {
    millis
        .filter(|millis| *millis != i64::MIN)
        .map(Value::Millis)
}

fn on_decimals(
    left: &Value,
    right: &Value,
    apply: fn(Decimal, Decimal) -> Option<Decimal>,
) -> Option<Value> {
    apply(left.as_decimal()?, right.as_decimal()?).map(Value::number)
}

pub fn add_or_subtract(operator: Operator, left: &Value, right: &Value) -> Evaluated<Value> {
    let adds = operator == Operator::Add;
    let combine = if adds {
        i64::checked_add
    } else {
        i64::checked_sub
    };
    let result = match (left, right) {
        (Value::Int(a), Value::Int(b)) => combine(*a, *b).map(Value::Int),
        (Value::Int(_) | Value::Decimal(_), _) if adds => {
            on_decimals(left, right, Decimal::checked_add)
        }
        (Value::Int(_) | Value::Decimal(_), _) => on_decimals(left, right, Decimal::checked_sub),
        (Value::Millis(a), Value::Millis(b)) => duration(combine(*a, *b)),
        (Value::Time(time), Value::Millis(millis)) => combine(0, *millis)
            .and_then(|millis| time.checked_add(SignedDuration::from_millis(millis)).ok())
            .map(Value::Time),
        (Value::Time(a), Value::Time(b)) => {
            duration(a.duration_since(*b).as_millis().try_into().ok())
        }
        (Value::Text(a), Value::Text(b)) => {
            fits(a.len() + b.len())?;
            Some(Value::text(&format!("{a}{b}")))
        }
        _ => {
            fits((left.items().len() + right.items().len()) * size_of::<Value>())?;
            Some(Value::List(
                left.items().iter().chain(right.items()).cloned().collect(),
            ))
        }
    };
    result.ok_or(Fault::Overflow)
}

/// `*`, `/` or `%`.
pub fn multiply_or_divide(operator: Builtin, left: &Value, right: &Value) -> Evaluated<Value> {
    use Value::{Int, Millis};
    if operator != Builtin::Multiply && *right == Int(0) {
        return Err(Fault::DivisionByZero);
    }
    let result = match (operator, left, right) {
        (Builtin::Multiply, Int(a), Int(b)) => a.checked_mul(*b).map(Int),
        (Builtin::Multiply, Millis(a), Int(b)) | (Builtin::Multiply, Int(a), Millis(b)) => {
            duration(a.checked_mul(*b))
        }
        (Builtin::Multiply, ..) => on_decimals(left, right, Decimal::checked_mul),
        (Builtin::DivideWhole, Int(a), Int(b)) => a.checked_div(*b).map(Int),
        (Builtin::DivideWhole, Millis(a), Int(b)) => duration(a.checked_div(*b)),
        (Builtin::Divide, ..) => on_decimals(left, right, Decimal::checked_div),
        (Builtin::Remainder, ..) => on_decimals(left, right, Decimal::checked_rem),
        _ => return Err(Fault::Unchecked),
    };
    result.ok_or(Fault::Overflow)
}
