//! Times and ids as logs spell them.

use jiff::{SignedDuration, Timestamp};

pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}

/// The present, or just after `earlier` if a clock elsewhere has run ahead.
pub fn after(earlier: Option<Timestamp>) -> Timestamp {
    let now = now();
    let Some(earlier) = earlier else { return now };
    // Spec Kitty compares times as text, where `:05Z` follows every `:05.nnn+00:00`.
    let step = if earlier.subsec_nanosecond() == 0 {
        SignedDuration::from_secs(1)
    } else {
        SignedDuration::from_micros(1)
    };
    earlier.checked_add(step).map_or(now, |next| next.max(now))
}

pub fn format(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}

/// A time with no offset is UTC.
pub fn parse(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok())
}

pub fn new_id() -> String {
    ulid::Ulid::generate().to_string()
}

pub fn timestamp() -> String {
    format(now())
}
