//! Paths and offsets to the protocol's URIs and UTF-16 positions, and back.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gen_lsp_types::{
    self as lsp, DiagnosticRelatedInformation, DiagnosticSeverity, Location, Position, Range,
    TextEdit, Uri, WorkspaceEdit,
};
use kittyc_compiler::{Diagnostic, STDLIB_ROOT, Source, Span, normalize};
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

pub fn path(uri: &Uri) -> Option<PathBuf> {
    let path = normalize(&Url::parse(uri.as_ref()).ok()?.to_file_path().ok()?);
    match path.strip_prefix(stdlib_copy()) {
        Ok(name) => Some(Path::new(STDLIB_ROOT).join(name)),
        Err(_) => Some(path),
    }
}

pub fn file_uri(path: &Path) -> Option<Uri> {
    Some(Url::from_file_path(path).ok()?.as_str().into())
}

fn uri(source: &Source) -> Option<Uri> {
    let Ok(name) = source.path().strip_prefix(STDLIB_ROOT) else {
        return file_uri(source.path());
    };
    let copy = stdlib_copy().join(name);
    if kittyc_runtime::read_text(&copy).ok().as_deref() != Some(source.text()) {
        kittyc_runtime::write_atomically(&copy, source.text()).ok()?;
    }
    file_uri(&copy)
}

/// A position past the end of its line, or of the file, means that end.
pub fn offset(source: &Source, position: Position) -> usize {
    let Some(start) = source.line_starts().get(position.line as usize) else {
        return source.text().len();
    };
    let line = source.text()[*start..].lines().next().unwrap_or("");
    let mut passed = 0;
    let reached = line.char_indices().find(|(_, character)| {
        passed += character.len_utf16();
        passed > position.character as usize
    });
    start + reached.map_or(line.len(), |(at, _)| at)
}

pub fn range(span: &Span) -> Range {
    let position = |offset| {
        let (line, before) = span.source.line_before(offset);
        Position::new(line as u32, before.encode_utf16().count() as u32)
    };
    Range::new(position(span.range.start), position(span.range.end))
}

pub fn location(span: &Span) -> Option<Location> {
    Some(Location::new(uri(&span.source)?, range(span)))
}

/// None for a diagnostic that has no place.
pub fn diagnostic(diagnostic: &Diagnostic) -> Option<lsp::Diagnostic> {
    let related = diagnostic.labels.iter().skip(1).filter_map(|label| {
        Some(DiagnosticRelatedInformation {
            location: location(&label.span)?,
            message: label.text.clone(),
        })
    });
    let severity = if diagnostic.is_error() {
        DiagnosticSeverity::Error
    } else {
        DiagnosticSeverity::Warning
    };
    Some(lsp::Diagnostic {
        range: range(diagnostic.span()?),
        severity: Some(severity),
        code: Some(diagnostic.code.name().into()),
        code_description: None,
        source: Some("kittyc".to_owned()),
        message: full_message(diagnostic).into(),
        tags: None,
        related_information: Some(related.collect()),
        data: None,
    })
}

pub fn edits<'e>(edits: impl IntoIterator<Item = (&'e Span, &'e str)>) -> WorkspaceEdit {
    let mut changes = HashMap::<Uri, Vec<TextEdit>>::new();
    for (span, text) in edits {
        if let Some(uri) = uri(&span.source) {
            let edit = TextEdit::new(range(span), text.to_owned());
            changes.entry(uri).or_default().push(edit);
        }
    }
    WorkspaceEdit {
        changes: Some(changes),
        ..Default::default()
    }
}
