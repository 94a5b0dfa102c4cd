//! What stands for each item of a list in the name of its task.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::ItemKey;

/// A longer item does not stand in its task's name.
const LONGEST_KEY: usize = 60;
const HASH_BYTES: usize = 6;

/// The items themselves if all are plain and different, and otherwise their positions from 1.
pub fn readable(items: &[Value]) -> Vec<ItemKey> {
    let mut keys: Vec<String> = items.iter().filter_map(plain).collect();
    let are_all_plain = keys.len() == items.len();
    let are_all_different = FxHashSet::<&String>::from_iter(&keys).len() == keys.len();
    if !are_all_plain || !are_all_different {
        keys = (1..=items.len())
            .map(|position| position.to_string())
            .collect();
    }
    keys.iter().map(|key| key.as_str().into()).collect()
}

/// Keys that stay the same when the list is made again with other items around them. A `once` step needs
/// these, since the run remembers by its name that it has acted.
pub fn by_value(items: &[Value]) -> Vec<ItemKey> {
    let mut counts: FxHashMap<String, usize> = FxHashMap::default();
    let mut keys = Vec::new();
    for item in items {
        let key = plain(item).unwrap_or_else(|| short_hash(item));
        let count = counts.entry(key.clone()).or_default();
        *count += 1;
        let key = if *count == 1 {
            key
        } else {
            format!("{key}~{count}")
        };
        keys.push(key.as_str().into());
    }
    keys
}

/// The item as text, if that is short and can be told from the rest of a task's name.
fn plain(item: &Value) -> Option<String> {
    let text = match item {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => item.to_string(),
        _ => return None,
    };
    let is_plain = text
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./@+:= ".contains(c));
    (is_plain && text.trim() == text && (1..=LONGEST_KEY).contains(&text.len())).then_some(text)
}

fn short_hash(item: &Value) -> String {
    let hash = Sha256::digest(item.to_string());
    hash[..HASH_BYTES]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
