//! Walks a file one item or rule at a time, and finds its feet again after a broken one.

use pest::Parser;

use crate::ast::Name;
use crate::node::{Grammar, Node, Rule, nodes};
use crate::syntax_error::position;
use crate::{MAX_BYTES, MAX_MISTAKES, SyntaxError};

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
            let is_rule = starts(Rule::rule_start, code);
            let is_new = starts(Rule::line_start, code);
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
        let start = self.at;
        let foothold = self.next_foothold();
        let broken = &self.text[start..foothold];
        // An unfinished rule swallows the start of the next. On its own it fails at the right place.
        let error = match (position(error) >= broken.len()).then(|| Grammar::parse(entry, broken)) {
            // It is whole, and the mistake is the next one's.
            Some(Ok(pairs)) if let Some(pair) = pairs.peek() => {
                return self.accept(Node::new(pair, start));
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

pub(crate) fn declared_name(broken: &str, start: usize) -> Option<Name> {
    let mut words = broken
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    if ["extend", "override", "test", "invariant"].contains(&words.next()?) {
        return None;
    }
    words.next().map(|text| Name {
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
