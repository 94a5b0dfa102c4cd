//! Workflow commands that GitHub Actions shows as annotations.

use std::path::Path;

use kittyc_compiler::Diagnostic;

use super::{Place, full_message, harmless, shortened};

fn escaped(text: &str) -> String {
    harmless(text).replace('%', "%25").replace('\n', "%0A")
}

pub fn github(diagnostics: &[Diagnostic], from: &Path) -> String {
    let line = |diagnostic: &Diagnostic| {
        let place = Place::of(diagnostic);
        let mut properties = vec![format!("title={}", diagnostic.code.name())];
        properties.extend(place.file.map(|file| {
            format!(
                "file={}",
                escaped(&shortened(&file, from))
                    .replace(':', "%3A")
                    .replace(',', "%2C")
            )
        }));
        if let Some(((line, column), (end_line, end_column))) = place.start.zip(place.end) {
            properties.push(format!("line={line},endLine={end_line}"));
            // GitHub takes columns only within one line.
            properties
                .extend((line == end_line).then(|| format!("col={column},endColumn={end_column}")));
        }
        let level = if diagnostic.is_error() {
            "error"
        } else {
            "warning"
        };
        format!(
            "::{level} {}::{}\n",
            properties.join(","),
            escaped(&full_message(diagnostic))
        )
    };
    diagnostics.iter().map(line).collect()
}
