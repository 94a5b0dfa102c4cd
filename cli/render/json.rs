//! The one JSON envelope.

use kittyc_compiler::Diagnostic;
use serde_json::{Map, Value, json};

use super::Place;

fn located(place: &Place) -> Map<String, Value> {
    let ((line, column), (end_line, end_column)) = (place.start.unzip(), place.end.unzip());
    let numbers = [
        ("line", line),
        ("column", column),
        ("end_line", end_line),
        ("end_column", end_column),
    ];
    let file = (
        "file".to_owned(),
        json!(place.file.as_ref().map(|file| file.to_string_lossy())),
    );
    [file]
        .into_iter()
        .chain(numbers.map(|(name, number)| (name.to_owned(), json!(number))))
        .collect()
}

fn diagnostic(diagnostic: &Diagnostic) -> Value {
    let place = located(&Place::of(diagnostic));
    let mut json = json!({"code": diagnostic.code.name(), "message": diagnostic.message, "details": diagnostic.details});
    if !place["file"].is_null() {
        json["details"]["file"] = place["file"].clone();
    }
    let related = diagnostic.labels.iter().skip(1).map(|label| {
        let mut related = located(&Place::of_span(&label.span));
        related.insert("message".to_owned(), label.text.as_str().into());
        related
    });
    place
        .into_iter()
        .for_each(|(name, value)| json[name] = value);
    (json["help"], json["notes"], json["related"]) = (
        json!(diagnostic.help),
        json!(diagnostic.notes),
        related.collect(),
    );
    json
}

/// `denies_warnings` makes the warnings errors where there are no others.
pub fn envelope(
    fields: Map<String, Value>,
    diagnostics: &[Diagnostic],
    denies_warnings: bool,
) -> Value {
    let all = |is_error: bool| -> Vec<Value> {
        diagnostics
            .iter()
            .filter(|d| d.is_error() == is_error)
            .map(diagnostic)
            .collect()
    };
    let errors = Some(all(true))
        .filter(|errors| !errors.is_empty() || !denies_warnings)
        .unwrap_or_else(|| all(false));
    let mut envelope = match errors.first() {
        None => json!({"result": "success"}),
        Some(first) => {
            json!({"result": "error", "error_code": first["code"], "message": first["message"], "details": first["details"], "errors": errors})
        }
    };
    fields
        .into_iter()
        .for_each(|(name, value)| envelope[name] = value);
    envelope["warnings"] = all(false).into();
    envelope
}
