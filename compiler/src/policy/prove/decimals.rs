//! Puts decimals on the whole-numbered scale of the prover's variables.
//!
//! An even place is a number with up to 18 digits after the point. The odd place after it stands for
//! all that lie between it and the next. So every decimal has a place, and their order is kept.

use rust_decimal::Decimal;

use super::diagram::nearest_to_zero;
use crate::policy::value::Value;

const FRACTION_DIGITS: u32 = 18;

/// The two ends of the scale stand for all numbers beyond them.
pub const PLACES: (i128, i128) = (-i128::MAX / 2, i128::MAX / 2);

/// The place that this number has to itself. None if it is too fine or too large to have one.
pub fn place_of(number: Decimal) -> Option<i128> {
    let number = number.normalize();
    let padding = FRACTION_DIGITS.checked_sub(number.scale())?;
    let place = number.mantissa().checked_mul(2 * 10_i128.pow(padding))?;
    (PLACES.0 < place && place < PLACES.1).then_some(place)
}

/// Of the numbers at these places, one with the fewest digits after the point.
pub fn plainest_number(places: (i128, i128)) -> Value {
    let nearest = nearest_to_zero(places);
    let number = |mantissa, scale| {
        Value::number(Decimal::try_from_i128_with_scale(mantissa, scale).unwrap_or_default())
    };
    for digits in 0..=FRACTION_DIGITS {
        let unit = 2 * 10_i128.pow(FRACTION_DIGITS - digits);
        let units = nearest.signum() * ((nearest.abs() + unit - 1) / unit);
        if (places.0..=places.1).contains(&(units * unit)) {
            return number(units, digits);
        }
    }
    number(nearest.saturating_mul(5), FRACTION_DIGITS + 1)
}
