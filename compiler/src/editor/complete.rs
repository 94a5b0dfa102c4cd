//! Completion. A made-up name is put at the cursor, and the checker, which knows what could have been meant there,
//! lists it. So completion can never offer what `check` would refuse.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{key_at, shape_of};
use crate::mission::document::Document;
use crate::policy::check::Module;
use crate::project::{FileKind, queries};
use crate::spelling::HOLE;
use crate::yaml::{self, Dialect};
use crate::{Code, Compiler, Diagnostic, Source, Span};

/// What a half-typed line may still lack.
const ENDINGS: [&str; 21] = [
    "",
    ":",
    "]",
    " }}",
    " }}\"",
    ")",
    "}",
    ": }",
    "]}",
    "\"",
    ") }}",
    ") }}\"",
    "))",
    " => 1",
    " }}\"}",
    "\"]",
    " {}",
    ": true",
    " = 1",
    "() -> Int = 1",
    ") -> Int = 1",
];
const KEYWORDS: &str =
    "let fn enum type union precedence classify conflicts require extend override test invariant";

pub struct Completion {
    pub label: String,
    pub doc: String,
    pub is_key: bool,
}

fn names<'n>(labels: impl IntoIterator<Item = &'n str>) -> Vec<Completion> {
    let labels: std::collections::BTreeSet<&str> = labels
        .into_iter()
        .filter(|label| !label.contains(HOLE))
        .collect();
    labels
        .into_iter()
        .map(|label| Completion {
            label: label.to_owned(),
            doc: String::new(),
            is_key: false,
        })
        .collect()
}

fn offered(diagnostics: &[Diagnostic]) -> Vec<Completion> {
    let candidates = diagnostics
        .iter()
        .find_map(|diagnostic| diagnostic.details.get("candidates")?.as_array());
    names(
        candidates
            .into_iter()
            .flatten()
            .filter_map(|name| name.as_str()),
    )
}

impl Compiler {
    /// The word that is being typed, and what could stand in its place.
    pub fn completions(&self, path: &Path, offset: usize) -> Option<(Span, Vec<Completion>)> {
        let source = self.source(path).value?;
        let text = source.text();
        let is_policy = FileKind::of(path) == FileKind::Policy;
        let in_word = |c: char| c.is_alphanumeric() || c == '_' || (c == '-' && !is_policy);
        let typed = &text[text[..offset].trim_end_matches(in_word).len()..offset];
        let word: Range<usize> = offset - typed.trim_start_matches('-').len()
            ..text.len() - text[offset..].trim_start_matches(in_word).len();
        let before = source.line_before(word.start).1;
        let line_end = text[word.end..]
            .find('\n')
            .map_or(text.len(), |at| word.end + at);
        let probes = [word.end, line_end].into_iter().flat_map(|rest| {
            ENDINGS.map(|ending| format!("{}{HOLE}{ending}{}", &text[..word.start], &text[rest..]))
        });
        let mut probes = probes.map(|probe| Source::new(path, probe));
        let found = match is_policy {
            true if before.is_empty() => Some(names(KEYWORDS.split(' '))),
            true => probes
                .find_map(|probe| Some(self.in_policy(probe)).filter(|found| !found.is_empty())),
            false if self.starts_declaration(path, word.start, before) => {
                Some(names(KEYWORDS.split(' ')))
            }
            false => probes.find_map(|probe| {
                Some(self.in_yaml(probe, word.start)).filter(|found| !found.is_empty())
            }),
        };
        Some((source.span(word), found?))
    }

    /// Whether the cursor starts a line of a mission's `policy` block, outside of any declaration.
    fn starts_declaration(&self, path: &Path, cursor: usize, before: &str) -> bool {
        let Some(source) = self.source(path).value else {
            return false;
        };
        let above = &source.text()[..cursor - before.len()];
        let lines_of_block: Vec<&str> = above
            .lines()
            .rev()
            .take_while(|line| line.is_empty() || line.starts_with(' '))
            .collect();
        let is_in_block = above
            .lines()
            .rev()
            .nth(lines_of_block.len())
            .is_some_and(|header| header.starts_with("policy: |"));
        let count = |bracket| {
            lines_of_block
                .iter()
                .map(|line| line.matches(bracket).count())
                .sum::<usize>()
        };
        is_in_block && !before.is_empty() && before.trim().is_empty() && count('{') == count('}')
    }

    fn in_policy(&self, probe: Arc<Source>) -> Vec<Completion> {
        let own = Module::parse(probe);
        let others = queries::modules(&self.db, &self.policy_files(None));
        let modules: Vec<&Module> = others
            .into_iter()
            .filter(|other| other.source.path() != own.source.path())
            .chain([&own])
            .collect();
        offered(&crate::policy::check::check(&modules).1)
    }

    fn in_yaml(&self, probe: Arc<Source>, cursor: usize) -> Vec<Completion> {
        let Some((probe, root)) = parsed_despite_other_lines(probe, cursor) else {
            return vec![];
        };
        let Some(shape) = shape_of(probe.path(), &root) else {
            return vec![];
        };
        if let Some((_, mapping, block)) =
            key_at(&root, shape, cursor).filter(|(key, ..)| key.text() == Some(HOLE))
        {
            let is_offered = |field: &&yaml::shape::Field| {
                mapping.key(field.name).is_none()
                    && !field.name.contains('-')
                    && !matches!(field.shape, yaml::shape::Shape::Any)
            };
            return block
                .all_fields()
                .filter(is_offered)
                .map(|field| Completion {
                    label: field.name.to_owned(),
                    doc: field.doc.to_owned(),
                    is_key: true,
                })
                .collect();
        }
        if FileKind::of(probe.path()) != FileKind::Mission {
            let mut diagnostics = Vec::new();
            yaml::validate(
                &probe,
                &root,
                shape,
                Dialect::Other(Code::ConfigInvalid),
                &mut diagnostics,
            );
            return offered(&diagnostics);
        }
        let compiled = queries::compile(&self.db, &Document::read(probe, Dialect::Mission));
        // Any name makes an input in `requires_inputs`, so nothing is reported there.
        let inputs: Vec<&str> = compiled
            .mission
            .iter()
            .flat_map(|mission| &mission.inputs)
            .map(|input| input.name.as_str())
            .collect();
        let is_required = compiled
            .mission
            .iter()
            .flat_map(|mission| &mission.steps)
            .any(|step| step.requires_inputs.iter().any(|name| name == HOLE));
        if is_required {
            names(inputs)
        } else {
            offered(&compiled.diagnostics)
        }
    }
}

/// Blanks out a few lines that do not parse, as long as the cursor's line is not one of them.
fn parsed_despite_other_lines(
    mut probe: Arc<Source>,
    cursor: usize,
) -> Option<(Arc<Source>, yaml::Node)> {
    for _ in 0..4 {
        let mut mistakes = Vec::new();
        let root = yaml::parse(&probe, 0..probe.text().len(), &mut mistakes);
        if !root.is_invalid() {
            return Some((probe, root));
        }
        let line = mistakes.last()?.span()?.line() - 1;
        // A line that is not finished is often noticed only on the next.
        if (0..=1).contains(&line.wrapping_sub(probe.line_before(cursor).0)) {
            return None;
        }
        let start = probe.line_starts()[line];
        let mut text = probe.text().to_owned();
        let length = text[start..].find('\n').unwrap_or(text.len() - start);
        text.replace_range(start..start + length, &" ".repeat(length));
        probe = Source::new(probe.path(), text);
    }
    None
}
