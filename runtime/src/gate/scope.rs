//! The identity of a set of test targets. The command always gets the originals.

use std::collections::BTreeSet;

use serde_json::json;

use crate::encoding::sha256;

/// A selector after `::` is the test's own text, and stays as it is.
pub fn normalize(targets: &[String]) -> Vec<String> {
    let normalized = |target: &String| {
        let (path, selector) = target.split_at(target.find("::").unwrap_or(target.len()));
        let path = path.replace('\\', "/");
        let path = path.trim_start_matches("./");
        format!(
            "{}{selector}",
            if selector.is_empty() {
                path.trim_end_matches('/')
            } else {
                path
            }
        )
    };
    targets
        .iter()
        .map(normalized)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// The same as Spec Kitty's, which hashes JSON written in ASCII.
pub fn identity(normalized: &[String]) -> String {
    let json =
        json!({"namespace": "spec-kitty.pre-review-budget/v1", "targets": normalized}).to_string();
    let escaped = |unit: u16| {
        if unit < 0x7f {
            char::from(unit as u8).to_string()
        } else {
            format!("\\u{unit:04x}")
        }
    };
    format!(
        "budget-v1:sha256:{}",
        sha256(json.encode_utf16().map(escaped).collect::<String>())
    )
}
