//! Workflow commands that GitHub Actions shows as annotations.

use kittyc_compiler::Diagnostic;

use super::{CiPaths, Place, full_message, guarded, harmless, level, shortened};

pub fn github(diagnostics: &[Diagnostic], paths: &CiPaths) -> String {
    diagnostics
        .iter()
        .map(|diagnostic| annotation(diagnostic, paths))
        .collect()
}

fn annotation(diagnostic: &Diagnostic, paths: &CiPaths) -> String {
    let place = Place::of(diagnostic);
    let mut properties = format!("title={}", diagnostic.code.name());
    if let Some(file) = place.file {
        let name = shortened(&paths.current.join(file), &paths.top);
        let name = escaped(&name).replace(':', "%3A").replace(',', "%2C");
        properties += &format!(",file={name}");
    }
    if let Some(((line, column), (end_line, end_column))) = place.start.zip(place.end) {
        properties += &format!(",line={line},endLine={end_line}");
        // GitHub takes columns only within one line.
        if line == end_line {
            properties += &format!(",col={column},endColumn={end_column}");
        }
    }
    let level = level(diagnostic);
    let message = escaped(&full_message(diagnostic));
    format!("::{level} {properties}::{message}\n")
}

fn escaped(text: &str) -> String {
    guarded(&harmless(text).replace('%', "%25").replace('\n', "%0A"))
}
