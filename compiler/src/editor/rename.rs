//! Renames a step, in `depends_on`, `rework` and expressions.

use std::path::Path;

use crate::mission::document::Document;
use crate::project::{Db, FileKind, queries};
use crate::yaml::Dialect;
use crate::{Code, Compiler, Diagnostic, Source, Span, spelling, yaml};

impl Compiler {
    /// The id of the step at an offset, as it stands there.
    pub fn renamable(&self, path: &Path, offset: usize) -> Option<&Span> {
        if FileKind::of(path) != FileKind::Mission {
            return None;
        }
        let mention = self.mention_at(path, offset)?;
        self.step_ids(path)
            .contains(&mention.definition)
            .then_some(&mention.at)
    }

    /// The edits, or why there are none. They are tried first, and must add no mistake.
    pub fn rename(
        &self,
        path: &Path,
        offset: usize,
        new: &str,
    ) -> Result<Vec<(Span, String)>, String> {
        self.renamable(path, offset)
            .ok_or("only a step can be renamed")?;
        let places = self.references(path, offset);
        let before = queries::mission(&self.db, self.db.file(path));
        if let Some(unread) = before
            .diagnostics
            .iter()
            .find(|mistake| mistake.code == Code::PolicySyntax)
        {
            let line = unread.span().map_or(0, Span::line);
            return Err(format!(
                "the expression on line {line} cannot be read, and may name the step"
            ));
        }
        // A template file is not tried, and still has the old id.
        let is_tried = |mistake: &&Diagnostic| {
            mistake.is_error() && mistake.span().is_some_and(|span| span.path() == path)
        };
        let kind = |mistake: &Diagnostic| (mistake.code, mistake.span().map(Span::line));
        let mut refusal = String::new();
        // An expression in a quoted scalar needs the other kind of quotes.
        for quote in ['\'', '"'] {
            let edits: Vec<(Span, String)> =
                places.iter().map(|place| edit(place, new, quote)).collect();
            let mut text = queries::document(&self.db, self.db.file(path))
                .source
                .text()
                .to_owned();
            edits
                .iter()
                .rev()
                .filter(|(span, _)| span.path() == path)
                .for_each(|(span, new)| text.replace_range(span.range.clone(), new));
            let after = queries::compile(
                &self.db,
                &Document::read(Source::new(path, text), Dialect::Mission),
            )
            .diagnostics;
            match after
                .iter()
                .filter(is_tried)
                .find(|new| before.diagnostics.iter().all(|old| kind(old) != kind(new)))
            {
                None => return Ok(edits),
                Some(added) => refusal.clone_from(&added.message),
            }
        }
        Err(refusal)
    }
}

fn edit(place: &Span, new: &str, quote: char) -> (Span, String) {
    let written = place.text();
    let start = place.range.start;
    let is_word = new.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && new.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word && place.source.text()[..start].ends_with('.') {
        return (
            place.source.span(start - 1..place.range.end),
            format!("[{quote}{new}{quote}]"),
        );
    }
    let old = written.trim_matches(['"', '\'', '\\']);
    let plain =
        spelling::respell(written, old, new).unwrap_or_else(|| written.replacen(old, new, 1));
    (
        place.clone(),
        if yaml::mistaken_for(&plain).is_some() {
            format!("\"{plain}\"")
        } else {
            plain
        },
    )
}
