//! The built-in policies, missions, contracts and agent presets, as text.

/// Each file's path within this crate, and its text, sorted by path.
pub static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
