//! Walks a file one item or rule at a time, and finds its feet again after a broken one.

use pest::Parser;
use pest::iterators::{Pair, Pairs};

use crate::ast::{Expr, Item, ItemKind, Name, Rules, Span};
use crate::expression::expression;
use crate::syntax_error::position;
use crate::{MAX_BYTES, MAX_MISTAKES, SyntaxError};

mod generated {
    #[derive(pest_derive::Parser)]
    #[grammar = "policy.pest"]
    pub struct Grammar;
}
use generated::Grammar;
pub(crate) use generated::Rule;

/// A node of pest's tree, with spans that count from the start of the file.
#[derive(Clone)]
pub(crate) struct Node<'t> {
    pair: Pair<'t, Rule>,
    offset: usize,
}

impl<'t> Node<'t> {
    pub fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    pub fn text(&self) -> &'t str {
        self.pair.as_str()
    }

    /// Exact for tokens. A longer node may end in the blank space that the parser looked past.
    pub fn span(&self) -> Span {
        let span = self.pair.as_span();
        self.offset + span.start()..self.offset + span.end()
    }

    pub fn name(&self) -> Name {
        Name {
            text: self.text().to_owned(),
            span: self.span(),
        }
    }

    pub fn children(&self) -> impl DoubleEndedIterator<Item = Node<'t>> + use<'t> {
        nodes(self.pair.clone().into_inner(), self.offset)
    }

    pub fn all(&self, rule: Rule) -> impl Iterator<Item = Node<'t>> + use<'t> {
        self.children().filter(move |child| child.rule() == rule)
    }

    pub fn find(&self, rule: Rule) -> Option<Node<'t>> {
        self.all(rule).next()
    }

    pub fn part(&self, rule: Rule) -> Node<'t> {
        self.find(rule).expect("the grammar requires this part")
    }
}

fn nodes(pairs: Pairs<'_, Rule>, offset: usize) -> impl DoubleEndedIterator<Item = Node<'_>> {
    pairs.map(move |pair| Node { pair, offset })
}

pub(crate) enum Part<'t> {
    Item(Node<'t>),
    /// A rule of the decision above, or its closing brace.
    InDecision(Node<'t>),
    BrokenItem(Option<Name>, SyntaxError),
    BrokenRule(SyntaxError),
}

pub(crate) struct Reader<'t> {
    text: &'t str,
    at: usize,
    in_decision: bool,
    mistakes: usize,
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t str) -> Self {
        Reader {
            text,
            at: 0,
            in_decision: false,
            mistakes: 0,
        }
    }

    fn skip_blank_space(&mut self) {
        loop {
            let rest = self.text[self.at..].trim_start_matches([' ', '\n', '\t', '\r', '\u{feff}']);
            self.at = self.text.len() - rest.len();
            if !rest.starts_with("//") {
                return;
            }
            self.at += rest.find('\n').unwrap_or(rest.len());
        }
    }

    /// Where the next item starts or, in a decision, the next rule or its closing brace.
    fn next_foothold(&self) -> usize {
        let own_indent = self.at
            - self.text[..self.at]
                .rfind('\n')
                .map_or(0, |newline| newline + 1);
        let mut line_starts = self.text[self.at..]
            .match_indices('\n')
            .map(|(at, _)| self.at + at + 1);
        let is_foothold = |start: &usize| {
            let line = self.text[*start..].lines().next().unwrap_or("");
            let code = line.trim_start();
            let indent = line.len() - code.len();
            let (is_rule, is_new) = (
                starts(Rule::rule_start, code),
                starts(Rule::line_start, code),
            );
            let ends_rule = (indent <= own_indent && (is_rule || is_new))
                || (code.starts_with('}') && (indent == 0 || indent < own_indent));
            starts(Rule::item_start, line)
                || if self.in_decision {
                    ends_rule
                } else {
                    indent == 0 && is_new && !is_rule
                }
        };
        line_starts.find(is_foothold).unwrap_or(self.text.len())
    }

    fn accept(&mut self, node: Node<'t>) -> Part<'t> {
        self.at = node.span().end;
        let stays_in = matches!(
            node.rule(),
            Rule::decision | Rule::extension | Rule::named_rule
        );
        if std::mem::replace(&mut self.in_decision, stays_in) {
            Part::InDecision(node)
        } else {
            Part::Item(node)
        }
    }

    fn recover(&mut self, entry: Rule, error: &pest::error::Error<Rule>) -> Part<'t> {
        let (start, foothold) = (self.at, self.next_foothold());
        let broken = &self.text[start..foothold];
        // An unfinished rule swallows the start of the next. On its own it fails at the right place.
        let error = match (position(error) >= broken.len()).then(|| Grammar::parse(entry, broken)) {
            // It is whole, and the mistake is the next one's.
            Some(Ok(pairs)) if let Some(pair) = pairs.peek() => {
                return self.accept(Node {
                    pair,
                    offset: start,
                });
            }
            Some(Err(alone)) => SyntaxError::from_pest(&alone, &self.text[..foothold], start),
            _ => SyntaxError::from_pest(error, self.text, start),
        };
        self.at = foothold;
        self.mistakes += 1;
        if !self.in_decision {
            return Part::BrokenItem(declared_name(broken, start), error);
        }
        self.in_decision = foothold < self.text.len() && !starts_item(&self.text[foothold..]);
        Part::BrokenRule(error)
    }
}

fn starts(rule: Rule, line: &str) -> bool {
    Grammar::parse(rule, line).is_ok()
}

fn starts_item(rest: &str) -> bool {
    let line = rest.lines().next().unwrap_or("");
    starts(Rule::item_start, line) && !starts(Rule::rule_start, line)
}

fn declared_name(broken: &str, start: usize) -> Option<Name> {
    let mut words = broken
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let declares = !["extend", "override", "test", "invariant"].contains(&words.next()?);
    words.next().filter(|_| declares).map(|text| Name {
        text: text.to_owned(),
        span: start..start,
    })
}

impl<'t> Iterator for Reader<'t> {
    type Item = Part<'t>;

    fn next(&mut self) -> Option<Part<'t>> {
        if self.mistakes >= MAX_MISTAKES {
            return None;
        }
        if self.text.len() > MAX_BYTES {
            self.mistakes = MAX_MISTAKES;
            return Some(Part::BrokenItem(None, SyntaxError::too_long(0)));
        }
        self.skip_blank_space();
        let entry = if self.in_decision {
            Rule::rule_entry
        } else {
            Rule::item_entry
        };
        Some(match Grammar::parse(entry, &self.text[self.at..]) {
            Ok(pairs) => self.accept(
                nodes(pairs, self.at)
                    .next()
                    .filter(|node| node.rule() != Rule::EOI)?,
            ),
            Err(error) => self.recover(entry, &error),
        })
    }
}

/// Every item that could be read, and an error for each item or rule that could not.
pub fn parse(text: &str) -> (Vec<Item>, Vec<SyntaxError>) {
    let mut items = Vec::new();
    let mut errors = Vec::new();
    let broken = |name: Option<Name>| {
        name.map(|name| Item {
            name,
            overrides: false,
            kind: ItemKind::Broken,
        })
    };
    for part in Reader::new(text) {
        let rule = match part {
            Part::Item(node) => {
                match crate::item::item(&node) {
                    Ok(item) => items.push(item),
                    Err(error) => {
                        items.extend(broken(declared_name(node.text(), node.span().start)));
                        errors.push(error);
                    }
                }
                continue;
            }
            Part::BrokenItem(name, error) => {
                items.extend(broken(name));
                errors.push(error);
                continue;
            }
            Part::InDecision(node) if node.rule() == Rule::rbrace => continue,
            Part::InDecision(node) => crate::item::rule(&node),
            Part::BrokenRule(error) => Err(error),
        };
        if let Some(rules) = items.last_mut().and_then(rules_of) {
            rules.some_broken |= rule.is_err();
            rules
                .parsed
                .extend(rule.map_err(|error| errors.push(error)));
        }
    }
    (items, errors)
}

fn rules_of(item: &mut Item) -> Option<&mut Rules> {
    match &mut item.kind {
        ItemKind::Decision { rules, .. } | ItemKind::Extension { rules, .. } => Some(rules),
        _ => None,
    }
}

/// Text that is one expression and nothing else.
pub fn parse_expression(text: &str) -> Result<Expr, SyntaxError> {
    if text.len() > MAX_BYTES {
        return Err(SyntaxError::too_long(0));
    }
    enter(Rule::expression_entry, text, 0).map(|(expr, _)| expr)
}

/// The expression that starts at `offset` and is closed by `}}`, and the offset after that.
pub fn parse_embedded(text: &str, offset: usize) -> Result<(Expr, usize), SyntaxError> {
    // The text around it may be of any length.
    let within = &text[..text.floor_char_boundary(offset + MAX_BYTES)];
    enter(Rule::embedded_entry, within, offset).map_err(|error| {
        match within.len() < text.len() && !within[offset..].contains("}}") {
            true => SyntaxError::too_long(offset),
            false => error,
        }
    })
}

fn enter(entry: Rule, text: &str, offset: usize) -> Result<(Expr, usize), SyntaxError> {
    let pairs = Grammar::parse(entry, &text[offset..])
        .map_err(|e| SyntaxError::from_pest(&e, text, offset))?;
    let parts: Vec<Node> = nodes(pairs, offset).collect();
    Ok((expression(&parts[0])?, parts[1].span().end))
}
