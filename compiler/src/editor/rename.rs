//! Renames a step, in `depends_on`, `rework` and expressions.

use std::path::Path;

use crate::mission::document::Document;
use crate::project::{Db, FileKind, queries};
use crate::{Compiler, Source, Span, spelling, yaml};

impl Compiler {
    /// The id of the step at an offset, as it stands there.
    pub fn renamable(&self, path: &Path, offset: usize) -> Option<&Span> {
        let mention = self.mention_at(path, offset).filter(|_| FileKind::of(path) == FileKind::Mission)?;
        self.step_ids(path).contains(&mention.definition).then_some(&mention.at)
    }

    /// The edits, or why there are none. They are tried first, and must add no mistake.
    pub fn rename(&self, path: &Path, offset: usize, new: &str) -> Result<Vec<(Span, String)>, String> {
        self.renamable(path, offset).ok_or("only a step can be renamed")?;
        let (places, before) =
            (self.references(path, offset), queries::mission(&self.db, self.db.file(path)));
        let errors = |compiled: &queries::Compiled| {
            compiled
                .diagnostics
                .iter()
                .filter(|d| d.is_error())
                .map(|d| d.message.clone())
                .collect::<Vec<_>>()
        };
        let mut refusal = String::new();
        // An expression in a quoted scalar needs the other kind of quotes.
        for quote in ['\'', '"'] {
            let edits: Vec<(Span, String)> = places.iter().map(|place| edit(place, new, quote)).collect();
            let mut text = queries::document(&self.db, self.db.file(path)).source.text().to_owned();
            edits
                .iter()
                .rev()
                .filter(|(span, _)| span.path() == path)
                .for_each(|(span, new)| text.replace_range(span.range.clone(), new));
            let after = errors(&queries::compile(&self.db, &Document::read(Source::new(path, text))));
            // A template file is not tried, and still has the old id.
            let in_templates = edits.iter().filter(|(span, _)| span.path() != path).count();
            match after.into_iter().nth(errors(before).len() + in_templates) {
                None => return Ok(edits),
                Some(added) => refusal = added,
            }
        }
        Err(refusal)
    }
}

fn edit(place: &Span, new: &str, quote: char) -> (Span, String) {
    let (written, start) = (place.text(), place.range.start);
    let is_word = new.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && new.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word && place.source.text()[..start].ends_with('.') {
        return (place.source.span(start - 1..place.range.end), format!("[{quote}{new}{quote}]"));
    }
    let old = written.trim_matches(['"', '\'', '\\']);
    let plain = spelling::respell(written, old, new).unwrap_or_else(|| written.replacen(old, new, 1));
    (place.clone(), if yaml::mistaken_for(&plain).is_some() { format!("\"{plain}\"") } else { plain })
}
