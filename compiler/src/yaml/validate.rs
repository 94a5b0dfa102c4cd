//! Checks a tree against a shape, and returns it cleaned: a misspelt key stands as the key that was meant, one
//! value as a list of one, and whatever was reported as `Invalid`. So one mistake earns one message.

use std::sync::Arc;

use super::shape::{Block, Field, Others, Shape};
use super::{Kind, Node, Style, scalar, watched};
use crate::{Code, Diagnostic, Source, limits, listed, spelling};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Missions have a code for each kind of mistake, and are also read by YAML 1.1 tools.
    Mission,
    /// The mission of a run in format 1. It goes on without the keys that it did not know then.
    Format1Mission,
    Other(Code),
}

pub fn validate(
    source: &Arc<Source>,
    root: &Node,
    shape: Shape,
    dialect: Dialect,
    out: &mut Vec<Diagnostic>,
) -> Node {
    let empty = root.with(if let Shape::List(_) = shape {
        Kind::List(Arc::new([]))
    } else {
        Kind::Map(Arc::new([]))
    });
    let root = if root.is_null() { &empty } else { root };
    Validator {
        source,
        dialect,
        route: vec![],
        out,
    }
    .value(root, shape)
}

enum Turn {
    Key(Arc<str>),
    Field(&'static str),
    Index(usize),
}

struct Validator<'a> {
    source: &'a Arc<Source>,
    dialect: Dialect,
    route: Vec<Turn>,
    out: &'a mut Vec<Diagnostic>,
}

impl Validator<'_> {
    fn problem(&self, code: Code, message: String, node: &Node, label: &str) -> Diagnostic {
        let code = if let Dialect::Other(own) = self.dialect {
            own
        } else {
            code
        };
        let first_key = node.entries().first().map_or(node, |(key, _)| key);
        let line = self.source.text()[first_key.range.clone()]
            .lines()
            .next()
            .unwrap_or("");
        let start = first_key.range.start;
        Diagnostic::new(code, message).at(self.source.span(start..start + line.len()), label)
    }

    fn report(&mut self, mistake: Diagnostic) {
        limits::report(self.out, mistake);
    }

    /// Such as `steps.0.title`.
    fn path_to(&self, last: Option<&str>) -> String {
        let turns = self.route.iter().map(|turn| match turn {
            Turn::Key(key) => key.to_string(),
            Turn::Field(name) => name.to_string(),
            Turn::Index(index) => index.to_string(),
        });
        turns
            .chain(last.map(str::to_owned))
            .collect::<Vec<_>>()
            .join(".")
    }

    fn subject(&self) -> String {
        match self.route.as_slice() {
            [.., Turn::Field(name)] => format!("`{name}`"),
            [.., Turn::Key(name)] => format!("`{name}`"),
            [.., Turn::Field(name), Turn::Index(_)] => format!("each item of `{name}`"),
            [.., Turn::Index(_)] => "each item".to_owned(),
            [] => "this file".to_owned(),
        }
    }

    fn inside(&mut self, turn: Turn, node: &Node, shape: Shape) -> Node {
        self.route.push(turn);
        let cleaned = self.value(node, shape);
        self.route.pop();
        cleaned
    }

    fn value(&mut self, node: &Node, shape: Shape) -> Node {
        let kind = match (shape, &node.kind) {
            (Shape::Any | Shape::Typed(_) | Shape::WordOrCode(..), _) | (_, Kind::Invalid) => {
                node.kind.clone()
            }
            (Shape::Step(shape), _) => self.value(node, shape()).kind,
            (Shape::Block(block), Kind::Map(_)) => self.block(node, block),
            (Shape::TextOr(other), Kind::Map(_)) => self.value(node, *other).kind,
            (Shape::Dictionary(each), Kind::Map(entries)) => {
                let entry = |(key, value): &(Node, Node)| {
                    (
                        key.clone(),
                        self.inside(Turn::Key(key.string().into()), value, *each),
                    )
                };
                Kind::Map(entries.iter().map(entry).collect())
            }
            (Shape::NonEmptyList(_), Kind::List(items)) if items.is_empty() => {
                let empty = self.problem(
                    Code::RequiredFieldMissing,
                    format!("{} is empty", self.subject()),
                    node,
                    "",
                );
                self.report(
                    empty
                        .help("it needs at least one item")
                        .detail("field", self.path_to(None)),
                );
                Kind::Invalid
            }
            (Shape::List(each) | Shape::NonEmptyList(each), Kind::List(items)) => {
                let item = |(index, item)| {
                    let cleaned = self.inside(Turn::Index(index), item, *each);
                    // Later passes would spend memory on it, and could list nothing more.
                    let is_waste = limits::is_full(self.out) && holds_only_mistakes(&cleaned);
                    (!is_waste).then_some(cleaned)
                };
                Kind::List(items.iter().enumerate().filter_map(item).collect())
            }
            (Shape::List(each) | Shape::NonEmptyList(each), Kind::Scalar(..))
                if !matches!(each, Shape::Block(_) | Shape::Step(_)) =>
            {
                Kind::List(Arc::new([self.value(node, *each)]))
            }
            (Shape::Score, Kind::Scalar(text, Style::Plain))
                if let Some(flag) = scalar::boolean(text) =>
            {
                Kind::Scalar(u8::from(flag).to_string().into(), Style::Plain)
            }
            (_, Kind::Scalar(text, style)) if accepts(shape, node, text) => {
                if *style == Style::Plain && matches!(shape, Shape::Text | Shape::NonEmpty) {
                    self.warn_if_mistakable(node, text);
                }
                node.kind.clone()
            }
            _ => self.mismatch(node, shape),
        };
        node.with(kind)
    }

    fn warn_if_mistakable(&mut self, node: &Node, text: &str) {
        if self.dialect == Dialect::Mission
            && let Some(other) = scalar::mistaken_for(text)
        {
            let message = format!("other tools read an unquoted `{text}` as {other}");
            let warning = self.problem(
                Code::ScalarUnquoted,
                message,
                node,
                "kittyc keeps this text as written",
            );
            self.report(
                warning
                    .help(format!("write \"{text}\""))
                    .fix(format!("\"{text}\""), true),
            );
        }
    }

    fn mismatch(&mut self, node: &Node, shape: Shape) -> Kind {
        let found = match &node.kind {
            Kind::Map(_) => "found a mapping",
            Kind::List(_) => "found a list",
            Kind::Scalar(text, _) if !text.is_empty() => "",
            _ => "this is empty",
        };
        let message = format!("{} must be {}", self.subject(), describe(shape));
        let problem = self
            .problem(Code::YamlMalformed, message, node, found)
            .detail("field", self.path_to(None));
        self.report(match (shape, &node.kind) {
            (Shape::OneOf(words), Kind::Scalar(text, _)) => problem
                .suggest(text, words.iter().copied())
                .help("use one of those"),
            (Shape::Bool, Kind::Scalar(text, _)) => problem
                .suggest(text, ["true", "false"])
                .help("use one of those"),
            (Shape::Duration, _) => {
                problem.help("write a whole number and `ms`, `s`, `m`, `h` or `d`")
            }
            (Shape::Text | Shape::NonEmpty | Shape::Verbatim, Kind::Map(_) | Kind::List(_)) => {
                problem.help("put text in quotes if it holds `: ` or starts with `[` or `{`")
            }
            (Shape::List(_) | Shape::NonEmptyList(_), _) => {
                problem.help("start each item with `- `")
            }
            (Shape::Block(block) | Shape::TextOr(&Shape::Block(block)), _) => {
                problem.help(keys_of(block))
            }
            _ => problem.help(format!("give it {}", describe(shape))),
        });
        Kind::Invalid
    }

    fn block(&mut self, node: &Node, block: &'static Block) -> Kind {
        let mut entries: Vec<(Node, Node)> = Vec::with_capacity(node.entries().len());
        for (key, value) in node.entries() {
            let name = key.text().unwrap_or_default();
            let Some(field) = block
                .field(name)
                .or_else(|| self.stray((node, &entries), block, key, value))
            else {
                continue;
            };
            if !value.is_null() && self.is_for_own_use(field, key, value) {
                continue;
            }
            if field.required || !value.is_null() {
                let spelt = if field.name == name {
                    key.kind.clone()
                } else {
                    plain(field.name)
                };
                let reported = self.out.len();
                let cleaned = self.inside(Turn::Field(field.name), value, field.shape);
                if field.is_recent && field.is_meant.is_none() {
                    self.out[reported..]
                        .iter_mut()
                        .filter(|mistake| mistake.is_error())
                        .for_each(soften);
                }
                entries.push((key.with(spelt), cleaned));
            }
        }
        let is_there = |field: &&Field| {
            entries
                .iter()
                .any(|(key, _)| key.text() == Some(field.name))
        };
        let missing: Vec<&Field> = block
            .all_fields()
            .filter(|field| field.required && !is_there(field))
            .collect();
        if !missing.is_empty() {
            self.missing(node, block, &missing);
            entries.extend(
                missing
                    .iter()
                    .map(|field| (node.with(plain(field.name)), node.with(Kind::Invalid))),
            );
        }
        Kind::Map(entries.into())
    }

    /// Whether a recent key holds something that is not meant for kittyc. That is reported, unless it holds an anchor.
    fn is_for_own_use(&mut self, field: &Field, key: &Node, value: &Node) -> bool {
        let Some(is_meant) = field.is_meant else {
            return false;
        };
        if self.dialect == Dialect::Format1Mission {
            return !field.fits_format_1(value);
        }
        if is_meant(value) {
            return false;
        }
        if !value.holds_anchor {
            let message = format!("`{}` must be {}", field.name, describe(field.shape));
            let foreign = self
                .problem(Code::FieldUnknown, message, key, "")
                .note("kittyc ignores it")
                .help(format!(
                    "{} If the key is your own, start its name with `x-`",
                    field.doc
                ))
                .detail("field", self.path_to(Some(field.name)));
            self.report(foreign);
        }
        true
    }

    fn missing(&mut self, node: &Node, block: &Block, missing: &[&Field]) {
        let names = listed(missing.iter().map(|field| field.name), "and");
        let paths: Vec<String> = missing
            .iter()
            .map(|field| self.path_to(Some(field.name)))
            .collect();
        // Spec Kitty reports a short list of scores as a bad value.
        let code = if matches!(missing[0].shape, Shape::Score) {
            Code::YamlMalformed
        } else {
            Code::RequiredFieldMissing
        };
        let problem = self.problem(
            code,
            format!("{} needs {names}", block.noun),
            node,
            "missing from this one",
        );
        let help = match missing {
            [only] if !only.doc.is_empty() => format!("add `{}`. {}", only.name, only.doc),
            _ => format!("add {names}"),
        };
        self.report(
            problem
                .help(help)
                .detail("field", &paths[0])
                .detail("missing_fields", &paths),
        );
    }

    /// Reports a key that the block does not have, and returns the field that it was meant to be.
    fn stray(
        &mut self,
        (node, cleaned): (&Node, &[(Node, Node)]),
        block: &'static Block,
        key: &Node,
        value: &Node,
    ) -> Option<&'static Field> {
        let name = key.text()?;
        let (code, elsewhere) = match block.others {
            Others::Ignored => {
                let path = self.path_to(Some(name));
                let warning = watched::ignored_key(self.source, node, block, key, value, &path);
                if let Some(warning) = warning {
                    self.report(warning);
                }
                return None;
            }
            Others::Refused => (Code::YamlMalformed, &[][..]),
            Others::Questioned(_) if name.starts_with("x-") => return None,
            Others::Questioned(elsewhere) => (Code::FieldInvalid, elsewhere),
        };
        // A hyphen marks a second spelling, which is accepted but not suggested.
        let names = || {
            block
                .all_fields()
                .map(|field| field.name)
                .filter(|name| !name.contains('-'))
        };
        let message = format!("{} has no key `{name}`", block.noun);
        let mut problem = self
            .problem(code, message, key, "")
            .detail("field", self.path_to(Some(name)));
        if let Some((_, place)) = elsewhere
            .iter()
            .find(|(fields, _)| fields.iter().any(|f| f.name == name))
        {
            self.report(problem.help(format!("it belongs {place}")));
            return None;
        }
        if let Some(field) = block.field_with_synonym(name) {
            problem = problem.suggest_instead(field.name);
        }
        let is_recent = |name| block.field(name).is_some_and(|field| field.is_recent);
        let meant = spelling::nearest(name, names())
            .filter(|nearest| nearest.certain && !is_recent(nearest.name));
        let is_free = |field: &&Field| {
            node.key(field.name).is_none()
                && cleaned
                    .iter()
                    .all(|(key, _)| key.text() != Some(field.name))
        };
        if code == Code::FieldInvalid {
            if value.holds_anchor && (meant.is_none() || self.route.is_empty()) {
                return None;
            }
            if meant.is_none() {
                problem.code = Code::FieldUnknown;
                problem = problem
                    .suggest(name, names())
                    .help("if it is your own, start its name with `x-`");
                self.report(problem.note("kittyc ignores it"));
                return None;
            }
        }
        let meant = meant.and_then(|nearest| block.field(nearest.name));
        self.report(match meant {
            Some(field) if !is_free(&field) => {
                problem.help(format!("merge it into `{}`", field.name))
            }
            Some(field) => problem.suggest(name, [field.name]),
            None => problem.suggest(name, names()).help(keys_of(block)),
        });
        meant.filter(is_free)
    }
}

fn soften(mistake: &mut Diagnostic) {
    mistake.code = Code::FieldNoEffect;
    mistake.notes.push("kittyc ignores it".to_owned());
}

fn holds_only_mistakes(node: &Node) -> bool {
    let entries = node.entries();
    node.is_invalid()
        || (!entries.is_empty() && entries.iter().all(|(_, value)| holds_only_mistakes(value)))
}

fn plain(text: &str) -> Kind {
    Kind::Scalar(text.into(), Style::Plain)
}

fn keys_of(block: &Block) -> String {
    format!(
        "the keys of {} are {}",
        block.noun,
        listed(block.all_fields().map(|field| field.name), "and")
    )
}

fn accepts(shape: Shape, node: &Node, text: &str) -> bool {
    match shape {
        Shape::Text | Shape::Verbatim | Shape::TextOr(_) => true,
        Shape::NonEmpty => !text.is_empty(),
        Shape::Bool => node.boolean().is_some(),
        Shape::Integer(least, most) => node
            .integer()
            .is_some_and(|number| (least..=most).contains(&number)),
        Shape::Score => accepts(Shape::Integer(0, 3), node, text),
        Shape::Fraction => text
            .parse()
            .is_ok_and(|number: f64| (0.0..=1.0).contains(&number)),
        Shape::Amount => text
            .parse()
            .is_ok_and(|number: f64| (0.0..=1e9).contains(&number)),
        Shape::Duration => node.millis().is_some_and(|millis| millis > 0),
        Shape::Ulid => is_ulid(text),
        Shape::OneOf(words) => words.contains(&text),
        _ => false,
    }
}

pub fn is_ulid(text: &str) -> bool {
    let is_digit = |c: u8| (c.is_ascii_digit() || c.is_ascii_uppercase()) && !b"ILOU".contains(&c);
    text.len() == 26 && text.bytes().all(is_digit)
}

pub fn describe(shape: Shape) -> String {
    match shape {
        Shape::Any | Shape::Text | Shape::NonEmpty | Shape::Verbatim => "text".to_owned(),
        Shape::Bool => "`true` or `false`".to_owned(),
        Shape::Integer(least, i64::MAX) => format!("a whole number, {least} or more"),
        Shape::Integer(least, most) => format!("a whole number from {least} to {most}"),
        Shape::Score => describe(Shape::Integer(0, 3)),
        Shape::Fraction => "a number from 0 to 1".to_owned(),
        Shape::Duration => "a duration above zero, with its unit, such as `30s`".to_owned(),
        Shape::Amount => "a number of dollars, such as `2.50`".to_owned(),
        Shape::Typed(description) | Shape::WordOrCode(_, description) => description.to_owned(),
        Shape::Step(shape) => describe(shape()),
        Shape::Ulid => "a ULID".to_owned(),
        Shape::OneOf(words) => listed(words, "or"),
        Shape::List(_) | Shape::NonEmptyList(_) => "a list".to_owned(),
        Shape::Dictionary(_) | Shape::Block(_) => "a mapping (`key: value`)".to_owned(),
        Shape::TextOr(_) => "a name or a mapping".to_owned(),
    }
}
