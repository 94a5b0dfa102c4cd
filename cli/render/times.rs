//! Lengths of time and moments, in a few characters.

use std::time::Duration;

use jiff::Timestamp;

pub fn duration(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        0..60 => format!("{:.1}s", elapsed.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// It is zero for a time that another machine's clock has put in the future.
pub fn since(time: Timestamp) -> Duration {
    Timestamp::now()
        .duration_since(time)
        .try_into()
        .unwrap_or_default()
}

/// Such as "5m ago".
pub fn ago(time: Timestamp) -> String {
    match since(time).as_secs() / 60 {
        0 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

pub fn moment(time: Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
}
