//! Warns of a watched key that would have no effect. Another tool's keys are passed over in silence,
//! but a guard must not be off because its key is misspelt or stands in the wrong place.

use std::sync::Arc;

use super::shape::{Block, Field, Shape};
use super::{Kind, Node};
use crate::{Code, Diagnostic, Source, spelling};

/// A warning if a key that the block does not have looks like a watched one, misspelt or one level too high.
pub fn ignored_key(
    source: &Arc<Source>,
    mapping: &Node,
    block: &'static Block,
    key: &Node,
    value: &Node,
    key_path: &str,
) -> Option<Diagnostic> {
    let name = key.text()?;
    let ignored = || {
        Diagnostic::new(Code::SettingIgnored, format!("`{name}` is ignored"))
            .at(source.span(key.range.clone()), "")
            .detail("field", key_path)
    };
    let synonym_of = block.field_with_synonym(name);
    let Some(meant) = synonym_of.or_else(|| nearly_watched(block, name)) else {
        let (parent, field) = watched_below(block, name)?;
        let help = format!("write `{}` under `{}:`, indented", field.name, parent.name);
        return Some(ignored().help(help));
    };
    let is_harmless = is_subset(value, mapping.get(meant.name));
    if is_harmless {
        return None;
    }
    Some(if mapping.key(meant.name).is_some() {
        ignored().help(format!("merge it into `{}`", meant.name))
    } else if synonym_of.is_some() {
        ignored().suggest_instead(meant.name)
    } else {
        ignored().suggest(name, [meant.name])
    })
}

/// A warning if a watched key stands near the top of a file that does not start with front matter.
/// That happens when a comment comes first, or an agent wraps the file in a code fence.
pub fn displaced_front_matter(source: &Arc<Source>, shape: Shape) -> Option<Diagnostic> {
    const LINES_SEARCHED: usize = 40;
    let Shape::Block(block) = shape else {
        return None;
    };
    let lines = source.line_starts().iter().zip(source.text().lines());
    let (start, key) = lines.take(LINES_SEARCHED).find_map(|(start, line)| {
        let (key, _) = line.split_once(':')?;
        block.field(key)?.is_watched.then_some((*start, key))
    })?;
    let message = format!("`{key}` is ignored, because the file does not start with front matter");
    let ignored = Diagnostic::new(Code::SettingIgnored, message)
        .at(source.span(start..start + key.len()), "")
        .help("put these keys between two `---` lines, with nothing above the first");
    Some(ignored)
}

/// Whether a list is empty, or has only items that another list has too.
fn is_subset(list: &Node, other: &Node) -> bool {
    let known = other.strings();
    matches!(list.kind, Kind::List(_))
        && list
            .items()
            .iter()
            .all(|item| known.contains(&item.string()))
}

/// The watched field that has this name, or very nearly.
fn nearly_watched(block: &Block, name: &str) -> Option<&'static Field> {
    let is_close = |field: &Field| {
        field.name == name
            || spelling::nearest(name, [field.name]).is_some_and(|nearest| nearest.certain)
    };
    block
        .all_fields()
        .find(|field| field.is_watched && is_close(field))
}

/// The watched field of an inner block that a key such as `strictness` or `glossary.strictness` names.
fn watched_below(block: &Block, name: &str) -> Option<(&'static Field, &'static Field)> {
    let name = name.rsplit('.').next()?;
    block.all_fields().find_map(|parent| match parent.shape {
        Shape::Block(inner) => Some((parent, nearly_watched(inner, name)?)),
        _ => None,
    })
}
