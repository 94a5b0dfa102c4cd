//! What an editor asks about a place in a file. It is all read off the queries that `check` uses.

mod complete;
mod misspellings;
mod rename;
mod schema;

use std::path::Path;

pub use complete::Completion;
use kittyc_grammar::ast::Item;
pub use schema::mission_schema;

use crate::mission::document;
use crate::policy::check::Module;
use crate::project::{
    Db, FileKind, discovery, doctrine, doctrine_graph, glossaries, queries, settings,
};
use crate::yaml::shape::{Block, Shape};
use crate::yaml::{self, Node};
use crate::{Compiler, Diagnostic, Doctrine, Mention, Span, Target};

pub struct Symbol {
    pub name: String,
    pub detail: String,
    pub is_type: bool,
    pub span: Span,
}

/// The shape of a YAML file of that kind.
fn shape_of(path: &Path, root: &Node) -> Option<Shape> {
    Some(match FileKind::of(path) {
        FileKind::Mission => document::dialect(root).0,
        FileKind::Settings if path.ends_with(settings::SETTINGS_FILE) => settings::SETTINGS,
        FileKind::Settings if path.ends_with(settings::CONFIG_FILE) => settings::CONFIG,
        FileKind::Doctrine if path.ends_with(Doctrine::CALIBRATION_FILE) => {
            doctrine_graph::CALIBRATION
        }
        FileKind::Manifest => discovery::MANIFEST,
        FileKind::Contract => doctrine::CONTRACT,
        FileKind::Glossary => glossaries::GLOSSARY,
        _ => return None,
    })
}

/// The key at an offset, with the mapping that it is in and that mapping's block.
fn key_at(node: &Node, shape: Shape, offset: usize) -> Option<(&Node, &Node, &'static Block)> {
    match shape {
        Shape::List(each) | Shape::NonEmptyList(each) => node
            .items()
            .iter()
            .find_map(|item| key_at(item, *each, offset)),
        Shape::Dictionary(each) => node
            .entries()
            .iter()
            .find_map(|(_, value)| key_at(value, *each, offset)),
        Shape::TextOr(other) => key_at(node, *other, offset),
        Shape::Step(shape) => key_at(node, shape(), offset),
        Shape::Block(block) => node.entries().iter().find_map(|(key, value)| {
            if (key.range.start..=key.range.end).contains(&offset) {
                Some((key, node, block))
            } else {
                key_at(value, block.field(key.text()?)?.shape, offset)
            }
        }),
        _ => None,
    }
}

impl Compiler {
    /// Whether kittyc has anything to do with this file. Other YAML is left alone.
    pub fn owns(&self, path: &Path) -> bool {
        let is_in = |folder: &str| path.iter().any(|part| part == folder);
        match FileKind::of(path) {
            FileKind::Mission => {
                path.ends_with(discovery::MISSION_FILE)
                    || path.ends_with(discovery::SIDECAR_FILE)
                    || self.missions().iter().any(|known| known == path)
                    || self.is_called(path)
            }
            FileKind::Doctrine | FileKind::Record | FileKind::Profile | FileKind::WorkPackage => {
                is_in(".kittify") || is_in("kitty-specs")
            }
            _ => true,
        }
    }

    /// Those of `check` that are in this file, or in a template that it uses.
    pub fn diagnostics_in(&self, path: &Path) -> Vec<Diagnostic> {
        let mut diagnostics = self.check(&Target::Path(path.to_owned()));
        for Diagnostic { labels, .. } in &mut diagnostics {
            let is_unowned = labels
                .first()
                .is_some_and(|first| !self.owns(first.span.path()));
            if let Some(here) = labels
                .iter()
                .position(|label| is_unowned && label.span.path() == path)
            {
                labels.swap(0, here);
            }
        }
        diagnostics.retain(|diagnostic| diagnostic.span().is_some_and(|span| span.path() == path));
        diagnostics
    }

    fn mentions_in(&self, path: &Path) -> &[Mention] {
        match FileKind::of(path) {
            FileKind::Mission => &queries::mission(&self.db, self.db.file(path)).mentions,
            FileKind::Policy => &self.policy_with(path).0.mentions,
            _ => &[],
        }
    }

    /// The name at an offset, and where it is defined.
    pub fn mention_at(&self, path: &Path, offset: usize) -> Option<&Mention> {
        self.mentions_in(path)
            .iter()
            .filter(|mention| mention.at.touches(path, offset))
            .min_by_key(|mention| mention.at.range.len())
    }

    /// The definition is among them.
    pub fn references(&self, path: &Path, offset: usize) -> Vec<Span> {
        let Some(wanted) = self
            .mention_at(path, offset)
            .map(|mention| &mention.definition)
        else {
            return vec![];
        };
        let missions = self.missions();
        let mentions = missions
            .iter()
            .flat_map(|path| self.mentions_in(path))
            .chain(self.mentions_in(path))
            .chain(&queries::policy(&self.db).0.mentions);
        let mut places: Vec<Span> = mentions
            .filter(|mention| mention.definition == *wanted)
            .map(|mention| mention.at.clone())
            .chain([wanted.clone()])
            .collect();
        places.sort_by_key(|place| (place.path().to_owned(), place.range.start));
        places.dedup();
        places
    }

    /// Markdown.
    pub fn hover(&self, path: &Path, offset: usize) -> Option<(Span, String)> {
        if let Some(Mention { at, definition }) = self.mention_at(path, offset) {
            return Some((
                at.clone(),
                self.about_step(path, definition)
                    .or_else(|| self.about_mission(definition))
                    .unwrap_or_else(|| declaration(definition)),
            ));
        }
        let source = self.source(path).value?;
        let root = yaml::parse(&source, 0..source.text().len(), &mut vec![]);
        let (key, _, block) = key_at(&root, shape_of(path, &root)?, offset)?;
        let field = block.field(key.text()?)?;
        Some((
            source.span(key.range.clone()),
            format!(
                "`{}`: {}\n\n{}",
                field.name,
                yaml::describe(field.shape),
                field.doc
            ),
        ))
    }

    fn step_ids(&self, path: &Path) -> Vec<Span> {
        let file = queries::document(&self.db, self.db.file(path));
        let steps = file.syntax().all_steps();
        steps
            .iter()
            .map(|step| file.span(step.syntax.id.range()))
            .collect()
    }

    fn about_step(&self, path: &Path, id: &Span) -> Option<String> {
        if FileKind::of(path) != FileKind::Mission {
            return None;
        }
        let compiled = queries::mission(&self.db, self.db.file(path));
        let mission = compiled.mission.as_ref()?;
        let at = compiled
            .options
            .steps
            .iter()
            .position(|step| step.id_span.as_ref() == Some(id))?;
        let (step, options) = (&mission.steps[at], &compiled.options.steps[at]);
        let beside = || {
            mission
                .order
                .iter()
                .filter(|other| compiled.options.steps[**other].parent == options.parent)
        };
        let mut place = format!(
            "Step {} of {}",
            beside().position(|other| *other == at)? + 1,
            beside().count()
        );
        if let Some(parent) = options.parent {
            place += &format!(" in `{}`", mission.steps[parent].id);
        }
        let needs = crate::listed(
            step.depends_on
                .iter()
                .map(|needed| &mission.steps[*needed].id),
            "and",
        );
        let mut text = format!(
            "{}\n\n{place}. Depends on: {needs}.",
            indented(&format!("{}: {}", step.id, step.title))
        );
        if let Some(ty) = &options.flow.returns {
            text += &format!(" Returns `{}`.", ty.name);
        }
        if let Some(items) = &options.flow.items {
            text += &format!(" Each `item` is `{}`.", items.item_type.name);
        }
        Some(text)
    }

    /// The key and description of a mission that a `uses` names, with its inputs.
    fn about_mission(&self, key: &Span) -> Option<String> {
        if FileKind::of(key.path()) != FileKind::Mission {
            return None;
        }
        let document = queries::document(&self.db, self.db.file(key.path()));
        if document.key_span != *key {
            return None;
        }
        let inputs = document
            .syntax()
            .inputs
            .items()
            .filter_map(|input| input.name.as_str());
        let description = document.header().description.as_str().unwrap_or_default();
        let heading = format!("mission {}\n{description}", document.key);
        Some(format!(
            "{}\n\nInputs: {}.",
            indented(heading.trim_end()),
            crate::listed(inputs, "and")
        ))
    }

    pub fn symbols(&self, path: &Path) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        if FileKind::of(path) == FileKind::Policy {
            symbols = declarations(queries::module(&self.db, self.db.file(path)));
        } else if let Some(source) = self.source(path).value {
            let root = yaml::parse(&source, 0..source.text().len(), &mut vec![]);
            for (list, name, detail) in [
                ("inputs", "name", "description"),
                ("tests", "name", "ends"),
                ("states", "name", "display_name"),
                ("terms", "surface", "status"),
            ] {
                symbols.extend(root.get(list).items().iter().map(|entry| {
                    symbol(
                        source.span(entry.get(name).range.clone()),
                        &entry.get(detail).string(),
                        false,
                    )
                }));
            }
        }
        if FileKind::of(path) == FileKind::Mission {
            let document = queries::document(&self.db, self.db.file(path));
            for step in document.syntax().all_steps().iter().map(|step| step.syntax) {
                symbols.push(symbol(
                    document.span(step.id.range()),
                    step.title.as_str().unwrap_or_default(),
                    false,
                ));
            }
            symbols.extend(
                document
                    .policy_block()
                    .into_iter()
                    .flat_map(|block| declarations(&Module::parse(block))),
            );
            symbols.sort_by_key(|symbol| symbol.span.range.start);
        }
        symbols.retain(|symbol| !symbol.name.trim().is_empty());
        symbols
    }
}

fn symbol(span: Span, detail: &str, is_type: bool) -> Symbol {
    Symbol {
        name: span.text().trim_matches(['"', '\'']).to_owned(),
        detail: detail.to_owned(),
        is_type,
        span,
    }
}

fn declarations(module: &Module) -> Vec<Symbol> {
    let declaration = |item: &Item| {
        let keyword = module.source.line_before(item.name.span.start).1.trim();
        symbol(
            module.source.span(item.name.span.clone()),
            keyword,
            ["enum", "type", "union"].contains(&keyword),
        )
    };
    module.items.iter().map(declaration).collect()
}

fn indented(code: &str) -> String {
    code.lines()
        .map(|line| format!("    {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The lines that declare a name, and the `///` comment above them.
fn declaration(name: &Span) -> String {
    let text = name.source.text();
    let start = name.source.line_starts()[name.line() - 1];
    let lines: Vec<&str> = text[start..].lines().take(12).collect();
    // Parameters may take a line each.
    let length = if lines.first().is_some_and(|first| first.ends_with('(')) {
        lines
            .iter()
            .position(|line| line.starts_with(')'))
            .unwrap_or(0)
            + 1
    } else {
        1
    };
    let mut docs: Vec<&str> = text[..start]
        .lines()
        .rev()
        .map_while(|line| line.trim().strip_prefix("///"))
        .map(str::trim)
        .collect();
    docs.reverse();
    format!(
        "{}\n\n{}",
        indented(
            lines[..length.min(lines.len())]
                .join("\n")
                .trim()
                .trim_end_matches(['{', '=', ' '])
        ),
        docs.join("\n")
    )
    .trim_end()
    .to_owned()
}
