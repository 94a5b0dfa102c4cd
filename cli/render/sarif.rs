//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeMap;
use std::path::Path;

use kittyc_compiler::Diagnostic;
use serde_json::{Value, json};

use super::{Place, full_message};

fn location(place: Place, from: &Path) -> Option<Value> {
    let file = url::Url::from_file_path(from.join(place.file?)).ok()?;
    let relative = url::Url::from_directory_path(from)
        .ok()
        .and_then(|base| base.make_relative(&file))
        .filter(|uri| !uri.starts_with("../") && !uri.contains(':'));
    let mut location = json!({"artifactLocation": {"uri": relative.unwrap_or(file.into())}});
    if let Some(((line, column), (end_line, end_column))) = place.start.zip(place.end) {
        location["region"] = json!({"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column});
    }
    Some(json!({"physicalLocation": location}))
}

pub fn sarif(diagnostics: &[Diagnostic], from: &Path) -> Value {
    let result = |diagnostic: &Diagnostic| {
        let related = diagnostic
            .labels
            .iter()
            .enumerate()
            .skip(1)
            .filter_map(|(id, label)| {
                let mut related = location(Place::of_span(&label.span), from)?;
                related["id"] = id.into();
                related["message"] = json!({"text": label.text});
                Some(related)
            });
        json!({
            "ruleId": diagnostic.code.name(), "level": if diagnostic.is_error() { "error" } else { "warning" },
            "message": {"text": full_message(diagnostic)},
            "locations": Vec::from_iter(location(Place::of(diagnostic), from)), "relatedLocations": related.collect::<Vec<_>>(),
        })
    };
    let pages: BTreeMap<&str, &str> = diagnostics
        .iter()
        .map(|diagnostic| (diagnostic.code.name(), diagnostic.code.page()))
        .collect();
    let rule =
        |(id, page): (&&str, &&str)| json!({"id": id, "help": {"text": page, "markdown": page}});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "kittyc", "version": env!("CARGO_PKG_VERSION"), "rules": pages.iter().map(rule).collect::<Vec<_>>()}},
            "columnKind": "unicodeCodePoints",
            "results": diagnostics.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
