//! Times and ids as logs spell them.

use std::sync::Mutex;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use ulid::{Generator, Ulid};

use crate::threads::locked;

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
    text.parse()
        .ok()
        .or_else(|| jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok())
}

/// Those of one process rise, so that proposals are applied in the order in which they were made.
pub fn new_id() -> String {
    static IDS: Mutex<Generator> = Mutex::new(Generator::new());
    locked(&IDS)
        .generate()
        .unwrap_or_else(|_| Ulid::generate())
        .to_string()
}

/// 32 hexadecimal digits, as Spec Kitty has them. It starts with its time.
pub fn new_run_id() -> String {
    format!("{:032x}", u128::from(Ulid::generate()))
}

pub fn timestamp() -> String {
    format(now())
}

/// A policy's `Duration`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Millis(pub u64);

impl From<Millis> for Duration {
    fn from(millis: Millis) -> Duration {
        Duration::from_millis(millis.0)
    }
}

impl From<Millis> for String {
    fn from(millis: Millis) -> String {
        kittyc_compiler::show_millis(millis.0.try_into().unwrap_or(i64::MAX))
    }
}

impl TryFrom<String> for Millis {
    type Error = String;

    fn try_from(text: String) -> Result<Millis, String> {
        match kittyc_compiler::duration_millis(&text) {
            Some(millis) => Ok(Millis(millis.unsigned_abs())),
            None => Err(text),
        }
    }
}
