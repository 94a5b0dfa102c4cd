//! Puts decimals on the whole-numbered scale of the prover's variables.
//!
//! An even place is a number with up to six digits after the point. The odd place after it stands for
//! all that lie between it and the next. So every decimal has a place, and their order is kept.

use rust_decimal::Decimal;

use crate::policy::value::Value;

const FRACTION_DIGITS: u32 = 6;

/// The place that this number has to itself. None if it is too fine or too large to have one.
pub fn place_of(number: Decimal) -> Option<i128> {
    let number = number.normalize();
    let padding = FRACTION_DIGITS.checked_sub(number.scale())?;
    let place = 2 * number.mantissa() * 10_i128.pow(padding);
    // The two ends of the scale stand for all numbers beyond them.
    (place.abs() < i128::from(i64::MAX) - 2).then_some(place)
}

/// A number that has this place.
pub fn number_at(place: i64) -> Value {
    Value::number(Decimal::from_i128_with_scale(
        i128::from(place) * 5,
        FRACTION_DIGITS + 1,
    ))
}
