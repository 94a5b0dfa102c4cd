//! Paths and offsets to the protocol's URIs and UTF-16 positions, and back.

use std::path::{Path, PathBuf};

use kittyc_compiler::{Diagnostic, STDLIB_ROOT, Source, Span, normalize};
use serde_json::{Value, json};
use url::Url;

use crate::render::full_message;

/// An editor can open only real files, so the standard library is written out here when it is wanted.
fn stdlib_copy() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    cache
        .unwrap_or_else(std::env::temp_dir)
        .join(concat!("kittyc/stdlib-", env!("CARGO_PKG_VERSION")))
}

pub fn path(uri: &Value) -> Option<PathBuf> {
    let path = normalize(&Url::parse(uri.as_str()?).ok()?.to_file_path().ok()?);
    Some(
        path.strip_prefix(stdlib_copy())
            .map_or_else(|_| path.clone(), |name| Path::new(STDLIB_ROOT).join(name)),
    )
}

pub fn uri(source: &Source) -> Option<String> {
    let Ok(name) = source.path().strip_prefix(STDLIB_ROOT) else {
        return Url::from_file_path(source.path()).ok().map(Into::into);
    };
    let copy = stdlib_copy().join(name);
    if std::fs::read_to_string(&copy).ok().as_deref() != Some(source.text()) {
        kittyc_runtime::write_atomically(&copy, source.text()).ok()?;
    }
    Url::from_file_path(copy).ok().map(Into::into)
}

/// A position past the end of its line, or of the file, means that end.
pub fn offset(source: &Source, position: &Value) -> usize {
    let number = |key: &str| {
        position[key]
            .as_u64()
            .and_then(|number| usize::try_from(number).ok())
            .unwrap_or(0)
    };
    let Some(start) = source.line_starts().get(number("line")) else {
        return source.text().len();
    };
    let line = source.text()[*start..].lines().next().unwrap_or("");
    let mut passed = 0;
    let reached = line.char_indices().find(|(_, character)| {
        passed += character.len_utf16();
        passed > number("character")
    });
    start + reached.map_or(line.len(), |(at, _)| at)
}

pub fn range(span: &Span) -> Value {
    let [start, end] = [span.range.start, span.range.end].map(|offset| {
        let (line, before) = span.source.line_before(offset);
        json!({"line": line, "character": before.encode_utf16().count()})
    });
    json!({"start": start, "end": end})
}

pub fn location(span: &Span) -> Option<Value> {
    Some(json!({"uri": uri(&span.source)?, "range": range(span)}))
}

pub fn diagnostic(diagnostic: &Diagnostic) -> Option<Value> {
    let related = diagnostic.labels.iter().skip(1).filter_map(|label| {
        Some(json!({"location": location(&label.span)?, "message": label.text}))
    });
    Some(json!({
        "range": range(diagnostic.span()?), "severity": if diagnostic.is_error() { 1 } else { 2 }, "code": diagnostic.code.name(),
        "source": "kittyc", "message": full_message(diagnostic), "relatedInformation": related.collect::<Vec<_>>(),
    }))
}

pub fn edits<'e>(edits: impl IntoIterator<Item = (&'e Span, &'e str)>) -> Value {
    let mut changes = std::collections::BTreeMap::<String, Vec<Value>>::new();
    for (span, text) in edits {
        changes
            .entry(uri(&span.source).unwrap_or_default())
            .or_default()
            .push(json!({"range": range(span), "newText": text}));
    }
    json!({"changes": changes})
}
