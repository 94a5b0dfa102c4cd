//! SARIF 2.1.0, with what GitHub's code scanning asks for beyond that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic};
use serde_json::{Value, json};
use url::Url;

use super::{CiPaths, Place, first_sentence, full_message, level};

/// GitHub takes no longer description of a rule.
const DESCRIPTION_CHARACTERS: usize = 1024;

pub fn sarif(diagnostics: &[Diagnostic], paths: &CiPaths) -> Value {
    let codes: BTreeMap<&str, Code> = diagnostics
        .iter()
        .map(|diagnostic| (diagnostic.code.name(), diagnostic.code))
        .collect();
    let rules: Vec<Value> = codes.into_values().map(rule).collect();
    let results: Vec<Value> = diagnostics
        .iter()
        .map(|diagnostic| result(diagnostic, paths))
        .collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "kittyc", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn rule(code: Code) -> Value {
    let page = code.page();
    let first_paragraph = page.split("\n\n").next().unwrap_or(page).replace('\n', " ");
    let description =
        |text: &str| json!({"text": String::from_iter(text.chars().take(DESCRIPTION_CHARACTERS))});
    json!({
        "id": code.name(),
        "shortDescription": description(first_sentence(&first_paragraph)),
        "fullDescription": description(&first_paragraph),
        "help": {"text": page, "markdown": page},
    })
}

fn result(diagnostic: &Diagnostic, paths: &CiPaths) -> Value {
    let mut related_locations = Vec::new();
    for (id, label) in diagnostic.labels.iter().enumerate().skip(1) {
        let mut related = location(Place::of_span(&label.span), paths);
        related["id"] = id.into();
        related["message"] = message(&label.text);
        related_locations.push(related);
    }
    json!({
        "ruleId": diagnostic.code.name(),
        "level": level(diagnostic),
        "message": message(&full_message(diagnostic)),
        "locations": [location(Place::of(diagnostic), paths)],
        "relatedLocations": related_locations,
    })
}

/// In a message, single braces are placeholders (section 3.11.5), and `[text](target)` is a link (3.11.6).
fn message(text: &str) -> Value {
    let literal = text
        .replace('{', "{{")
        .replace('}', "}}")
        .replace("](", "\\](");
    json!({"text": literal})
}

/// GitHub refuses a whole upload if one result has no location. A mistake that is in no file is put at `.kittify`.
fn location(place: Place, paths: &CiPaths) -> Value {
    let file: PathBuf = match place.file {
        Some(file) => paths.current.join(file),
        None => paths.project.join(".kittify"),
    };
    let (line, column) = place.start.unwrap_or((1, 1));
    let (end_line, end_column) = place.end.unwrap_or((1, 1));
    json!({"physicalLocation": {
        "artifactLocation": {"uri": uri(&file, &paths.top)},
        "region": {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column},
    }})
}

/// It is relative for a file below `top`.
fn uri(file: &Path, top: &Path) -> String {
    let (Ok(file), Ok(top)) = (Url::from_file_path(file), Url::from_directory_path(top)) else {
        return file.to_string_lossy().into_owned();
    };
    match top.make_relative(&file) {
        // A colon would make the start of a relative address look like its scheme.
        Some(relative) if !relative.starts_with("../") => relative.replace(':', "%3A"),
        _ => file.into(),
    }
}
