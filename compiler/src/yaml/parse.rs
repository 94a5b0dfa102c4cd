//! Builds the tree from the parser's events. Aliases, merge keys, repeated keys and the limits are settled here.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag};
use rustc_hash::FxHashMap;

use super::{Kind, Node, Style};
use crate::{Code, Diagnostic, Source, limits};

/// How large a node is with its aliases expanded. They are shared here, but whoever walks the tree pays in full.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
    height: usize,
}

struct Open {
    is_map: bool,
    start: usize,
    anchor: usize,
    children: Vec<Node>,
    size_before: Size,
    height: usize,
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    offset: usize,
    open: Vec<Open>,
    anchors: FxHashMap<usize, (Node, Size)>,
    total: Size,
    diagnostics: &'a mut Vec<Diagnostic>,
}

/// The document in a range of the source. It is `Invalid` if there is no tree to go on with.
pub fn parse(source: &Arc<Source>, range: Range<usize>, diagnostics: &mut Vec<Diagnostic>) -> Node {
    let offset = range.start;
    let mut builder = Builder {
        source,
        offset,
        open: vec![],
        anchors: FxHashMap::default(),
        total: Size::default(),
        diagnostics,
    };
    let root = builder
        .document(&source.text()[range])
        .unwrap_or_else(|fatal| {
            builder.diagnostics.push(*fatal);
            Some(Node {
                kind: Kind::Invalid,
                range: offset..offset,
                holds_anchor: false,
            })
        });
    root.unwrap_or(Node {
        kind: Kind::Null,
        range: offset..offset,
        holds_anchor: false,
    })
}

/// The YAML between two `---` lines at the top of a Markdown file.
pub fn front_matter(source: &Arc<Source>, diagnostics: &mut Vec<Diagnostic>) -> Node {
    let open = match find_front_matter(source) {
        FrontMatter::Absent => return parse(source, 0..0, diagnostics),
        FrontMatter::Closed { content, .. } => return parse(source, content, diagnostics),
        FrontMatter::Unclosed { open } => open,
    };
    let unclosed = Diagnostic::new(Code::YamlMalformed, "the front matter is never closed");
    diagnostics.push(
        unclosed
            .at(source.span(open..open + 3), "opened here")
            .help("end it with a `---` line"),
    );
    Node {
        kind: Kind::Invalid,
        range: 0..0,
        holds_anchor: false,
    }
}

/// The text of a Markdown file without its front matter.
pub fn after_front_matter(source: &Source) -> &str {
    match find_front_matter(source) {
        FrontMatter::Closed { end, .. } => &source.text()[end..],
        FrontMatter::Absent | FrontMatter::Unclosed { .. } => source.text(),
    }
}

pub fn has_front_matter(source: &Source) -> bool {
    !matches!(find_front_matter(source), FrontMatter::Absent)
}

enum FrontMatter {
    Absent,
    Unclosed { open: usize },
    Closed { content: Range<usize>, end: usize },
}

fn find_front_matter(source: &Source) -> FrontMatter {
    let is_fence = |(_, line): &(usize, &str)| line.trim_end() == "---";
    let starts = source.line_starts().iter().copied();
    let mut lines = starts
        .zip(source.text().split_inclusive('\n'))
        .skip_while(|(_, line)| line.trim().is_empty());
    let Some((open, first_fence)) = lines.next().filter(is_fence) else {
        return FrontMatter::Absent;
    };
    match lines.find(is_fence) {
        Some((close, last_fence)) => FrontMatter::Closed {
            content: open + first_fence.len()..close,
            end: close + last_fence.len(),
        },
        None => FrontMatter::Unclosed { open },
    }
}

type Fatal = Box<Diagnostic>;

impl Builder<'_> {
    fn malformed(
        &self,
        message: impl Into<String>,
        range: Range<usize>,
        label: &str,
    ) -> Diagnostic {
        Diagnostic::new(Code::YamlMalformed, message).at(self.source.span(range), label)
    }

    fn report(&mut self, mistake: Diagnostic) {
        limits::report(self.diagnostics, mistake);
    }

    fn document(&mut self, text: &str) -> Result<Option<Node>, Fatal> {
        let mut root: Option<Node> = None;
        let mut options = granit_parser::Options::default();
        options.flow_nesting_limit = limits::NESTING + 1;
        options.block_nesting_limit = limits::NESTING + 1;
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| self.syntax_error(&error))?;
            let range = span.byte_range().unwrap_or(0..0);
            let range = self.offset + range.start..self.offset + range.end;
            if let Some(tag) = event
                .tag()
                .filter(|tag| tag.core_suffix().is_none() && tag.original() != "!")
            {
                let at = span.tag_span().and_then(|tag| tag.byte_range());
                let at = at.map_or(range.clone(), |at| {
                    self.offset + at.start..self.offset + at.end
                });
                let unknown = self.malformed(
                    format!("the tag `{}` is not supported", tag.original()),
                    at,
                    "",
                );
                self.report(unknown.help("if the `!` is part of the text, put the text in quotes"));
            }
            let Some((node, height)) = self.event(event, range)? else {
                continue;
            };
            self.check_limits(&node.range, height)?;
            match (self.open.last_mut(), &root) {
                (Some(parent), _) => {
                    parent.height = parent.height.max(height);
                    parent.children.push(node);
                }
                (None, Some(first)) if !first.is_null() && !node.is_null() => {
                    let start = node.range.start;
                    let second = self.malformed(
                        "this file holds two YAML documents",
                        start..start,
                        "the second",
                    );
                    return Err(second
                        .help("remove the `---` above it, or move it to its own file")
                        .into());
                }
                (None, Some(_)) if node.is_null() => {}
                (None, _) => root = Some(node),
            }
        }
        Ok(root)
    }

    /// The node that the event completes, if any, and its height.
    fn event(&mut self, event: Event, range: Range<usize>) -> Result<Option<(Node, usize)>, Fatal> {
        let before = self.total;
        let (mut node, anchor, before, height) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                self.total.nodes += 1;
                self.total.bytes += value.len();
                let kind = scalar(&value, style, tag.as_deref());
                (
                    Node {
                        kind,
                        range,
                        holds_anchor: false,
                    },
                    anchor_id,
                    before,
                    0,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, size)) = self.anchors.get(&anchor_id) else {
                    let inside =
                        self.malformed("this alias stands inside its own anchor", range, "");
                    return Err(inside.help("a value cannot contain itself").into());
                };
                self.total.nodes += size.nodes;
                self.total.bytes += size.bytes;
                let alias = (
                    Node {
                        holds_anchor: false,
                        ..node.clone()
                    },
                    size.height,
                );
                return self.check_limits(&range, size.height).map(|()| Some(alias));
            }
            Event::SequenceStart {
                anchor_id: anchor, ..
            }
            | Event::MappingStart {
                anchor_id: anchor, ..
            } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                self.total.nodes += 1;
                let start = range.start;
                self.open.push(Open {
                    is_map,
                    start,
                    anchor,
                    children: vec![],
                    size_before: before,
                    height: 0,
                });
                return self.check_limits(&range, 0).map(|()| None);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else {
                    return Ok(None);
                };
                let last_child = open.children.last().map_or(0, |last| last.range.end);
                let end = if range.is_empty() {
                    last_child.max(open.start)
                } else {
                    range.end
                };
                let holds_anchor = open.children.iter().any(|child| child.holds_anchor);
                let kind = if open.is_map {
                    self.map(open.children)
                } else {
                    Kind::List(open.children.into())
                };
                (
                    Node {
                        kind,
                        range: open.start..end,
                        holds_anchor,
                    },
                    open.anchor,
                    open.size_before,
                    open.height + 1,
                )
            }
            _ => return Ok(None),
        };
        if anchor != 0 {
            node.holds_anchor = true;
            let nodes = self.total.nodes - before.nodes;
            let bytes = self.total.bytes - before.bytes;
            self.anchors.insert(
                anchor,
                (
                    node.clone(),
                    Size {
                        nodes,
                        bytes,
                        height,
                    },
                ),
            );
        }
        Ok(Some((node, height)))
    }

    fn check_limits(&self, range: &Range<usize>, height: usize) -> Result<(), Fatal> {
        let (name, limit, unit) = if self.open.len() + height > limits::NESTING {
            ("nesting", limits::NESTING, "levels of nesting")
        } else if self.total.nodes > limits::YAML_NODES {
            (
                "yaml_nodes",
                limits::YAML_NODES,
                "YAML nodes, with aliases expanded",
            )
        } else if self.total.bytes > limits::YAML_TEXT_BYTES {
            (
                "yaml_text",
                limits::YAML_TEXT_BYTES,
                "bytes of text, with aliases expanded",
            )
        } else {
            return Ok(());
        };
        let exceeded = limits::exceeded(
            format!("this file is over the limit of {limit} {unit}"),
            name,
            limit,
        );
        let at = self.source.span(range.start..range.start);
        Err(exceeded
            .at(at, "reached here")
            .help("split the file, or flatten what it repeats")
            .into())
    }

    /// Own keys win over merged ones wherever they stand, and earlier merges over later.
    fn map(&mut self, children: Vec<Node>) -> Kind {
        let mut entries = Vec::with_capacity(children.len() / 2);
        let mut seen: FxHashMap<Arc<str>, Range<usize>> = FxHashMap::default();
        let mut merges = Vec::new();
        let mut children = children.into_iter();
        while let Some((key, value)) = children.next().zip(children.next()) {
            let (name, style) = match &key.kind {
                Kind::Scalar(name, style) => (name.clone(), *style),
                Kind::Null => (self.source.text()[key.range.clone()].into(), Style::Plain),
                _ => {
                    let complex = self.malformed("a key must be text", key.range, "");
                    self.report(
                        complex.help("if this is a value that starts with `{`, put it in quotes"),
                    );
                    continue;
                }
            };
            if let Some(first) = seen.insert(name.clone(), key.range.clone()) {
                let repeated = self.malformed(
                    format!("the key `{name}` is repeated"),
                    key.range,
                    "again here",
                );
                let help = "remove one; if a new list item starts here, it needs its `- `";
                self.report(
                    repeated
                        .at(self.source.span(first), "first here")
                        .help(help),
                );
            } else if &*name == "<<" && style == Style::Plain {
                merges = if let Kind::List(items) = &value.kind {
                    items.to_vec()
                } else {
                    vec![value]
                };
            } else {
                // An empty value has no text to point at.
                let value = if value.range.is_empty() {
                    key.with(value.kind)
                } else {
                    value
                };
                entries.push((key.with(Kind::Scalar(name, style)), value));
            }
        }
        for merge in merges {
            if !matches!(merge.kind, Kind::Map(_)) {
                let wrong = self.malformed("only a mapping can be merged", merge.range.clone(), "");
                self.report(wrong.help("write `<<: *name`, where `&name` marks a mapping"));
            }
            let is_new =
                |(key, _): &&(Node, Node)| seen.insert(key.string().into(), 0..0).is_none();
            entries.extend(merge.entries().iter().filter(is_new).cloned());
        }
        Kind::Map(entries.into())
    }

    fn syntax_error(&self, error: &ScanError) -> Fatal {
        use ErrorKind::*;
        let at = self.offset + error.marker().byte_offset().unwrap_or(0);
        let mut lines = self
            .source
            .line_starts()
            .iter()
            .zip(self.source.text().lines());
        if let Some((start, _)) = lines.find(|(_, line)| line.starts_with("<<<<<<< ")) {
            let conflict =
                self.malformed("this file has git conflict markers", *start..start + 7, "");
            return conflict.help("finish the merge").into();
        }
        let help = match error.kind() {
            RecursionLimitExceeded => {
                return self
                    .check_limits(&(at..at), limits::NESTING + 1)
                    .expect_err("that is over the limit");
            }
            TabNotAllowed | TabInBlockIndentation | TabInIndentation | TabInPlainScalar => {
                "indent with spaces"
            }
            MappingValueNotAllowed | InvalidColonPlacement => {
                "put a value that holds `: ` in quotes; if this is a key, line it up with its neighbours"
            }
            UnknownAnchor => {
                "an anchor (`&name`) must come before its alias; quote text that starts with `*`"
            }
            UnknownQuotedScalarEscape => "write `\\\\` for a backslash, or use single quotes",
            UnexpectedCharacter { .. } => "put text that starts with this character in quotes",
            InvalidTrailingDoubleQuotedScalar | InvalidTrailingSingleQuotedScalar => {
                "a value that starts with a quote must end with it: wrap all of it in the other kind of quotes"
            }
            _ => "look at the indentation, brackets and quotes of this line and the one above",
        };
        let problem = self.malformed(
            format!("this is not valid YAML: {}", error.info()),
            at..at + 1,
            "",
        );
        problem.help(help).into()
    }
}

fn scalar(value: &str, style: ScalarStyle, tag: Option<&Tag>) -> Kind {
    let is_text = tag.is_some_and(|tag| tag.core_suffix().is_none_or(|suffix| suffix == "str"));
    match style {
        ScalarStyle::Plain { .. }
            if !is_text && matches!(value, "" | "~" | "null" | "Null" | "NULL") =>
        {
            Kind::Null
        }
        ScalarStyle::Plain { .. } if !is_text => Kind::Scalar(value.into(), Style::Plain),
        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => {
            Kind::Scalar(value.into(), Style::Block)
        }
        _ => Kind::Scalar(value.into(), Style::Quoted),
    }
}
