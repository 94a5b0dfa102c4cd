//! The one JSON envelope.

use kittyc_compiler::Diagnostic;
use serde_json::{Map, Value, json};

use super::Place;

fn place_fields(place: &Place) -> Map<String, Value> {
    let (line, column) = place.start.unzip();
    let (end_line, end_column) = place.end.unzip();
    let file = place.file.as_ref().map(|file| file.to_string_lossy());
    let mut fields = Map::new();
    fields.insert("file".to_owned(), json!(file));
    fields.insert("line".to_owned(), json!(line));
    fields.insert("column".to_owned(), json!(column));
    fields.insert("end_line".to_owned(), json!(end_line));
    fields.insert("end_column".to_owned(), json!(end_column));
    fields
}

fn diagnostic(diagnostic: &Diagnostic) -> Value {
    let mut json = json!({
        "code": diagnostic.code.name(),
        "message": diagnostic.message,
        "details": diagnostic.details,
    });
    for (name, value) in place_fields(&Place::of(diagnostic)) {
        json[name] = value;
    }
    if !json["file"].is_null() {
        json["details"]["file"] = json["file"].clone();
    }
    let mut related = Vec::new();
    for label in diagnostic.labels.iter().skip(1) {
        let mut fields = place_fields(&Place::of_span(&label.span));
        fields.insert("message".to_owned(), json!(label.text));
        related.push(fields);
    }
    json["help"] = json!(diagnostic.help);
    json["notes"] = json!(diagnostic.notes);
    json["related"] = json!(related);
    json
}

/// `denies_warnings` makes the warnings errors where there are no others.
pub fn envelope(
    fields: Map<String, Value>,
    diagnostics: &[Diagnostic],
    denies_warnings: bool,
) -> Value {
    let mut errors = Vec::new();
    let mut warnings = Vec::new();
    for each in diagnostics {
        if each.is_error() {
            errors.push(diagnostic(each));
        } else {
            warnings.push(diagnostic(each));
        }
    }
    if denies_warnings && errors.is_empty() {
        errors = warnings.clone();
    }
    let mut envelope = match errors.first() {
        None => json!({"result": "success"}),
        Some(first) => json!({
            "result": "error",
            "error_code": first["code"],
            "message": first["message"],
            "details": first["details"],
            "errors": errors,
        }),
    };
    for (name, value) in fields {
        envelope[name] = value;
    }
    envelope["warnings"] = warnings.into();
    envelope
}
