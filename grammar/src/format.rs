//! The formatter. It sets indentation and spacing, and leaves line breaks within an item or rule to the author.
//! It moves only the blank space between tokens, so no comment can be lost.

use crate::SyntaxError;
use crate::ast::Span;
use crate::node::{Node, Rule};
use crate::reader::{Part, Reader};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Starts an item, a rule or an assertion, or closes a list of those.
    OwnLine,
    /// Starts an element of a bracketed list.
    Element,
    Inside,
}

struct Token {
    rule: Rule,
    parent: Rule,
    span: Span,
    place: Place,
}

fn collect(node: &Node, parent: Rule, place: Place, tokens: &mut Vec<Token>) {
    use Rule::*;
    let mut place = match (node.rule(), parent) {
        (statement, _) | (rbrace, test) => Place::OwnLine,
        (
            field | parameter | enum_variant | union_variant | argument | element | record_entry
            | arm,
            _,
        )
        | (expr, group) => Place::Element,
        _ => place,
    };
    if node.rule() == template || node.children().next().is_none() {
        return tokens.push(Token {
            rule: node.rule(),
            parent,
            span: node.span(),
            place,
        });
    }
    for child in node.children() {
        collect(
            &child,
            node.rule(),
            std::mem::replace(&mut place, Place::Inside),
            tokens,
        );
    }
}

fn read(text: &str, keep: impl Fn(&Node) -> bool) -> Result<Vec<Token>, Vec<SyntaxError>> {
    let mut tokens = Vec::new();
    let mut errors = Vec::new();
    for part in Reader::new(text) {
        match part {
            Part::Item(node) | Part::InDecision(node) if keep(&node) => {
                collect(&node, Rule::EOI, Place::OwnLine, &mut tokens);
            }
            Part::Item(_) | Part::InDecision(_) => {}
            Part::BrokenItem(_, error) | Part::BrokenRule(error) => errors.push(error),
        }
    }
    if errors.is_empty() {
        Ok(tokens)
    } else {
        Err(errors)
    }
}

/// The tokens that decide what a file does: no layout, comments or tests. None if it does not parse.
pub fn tokens(text: &str) -> Option<Vec<&str>> {
    let tokens = read(text, |node| node.rule() != Rule::test).ok()?;
    Some(tokens.into_iter().map(|token| &text[token.span]).collect())
}

fn space_between(before: &Token, token: &Token) -> bool {
    use Rule::*;
    match (before.rule, token.rule) {
        (lparen | lbracket | dot | negate, _)
        | (_, rparen | rbracket | comma | colon | semicolon | dot | question) => false,
        (lbrace, rbrace) => false,
        (_, lparen) => token.parent == group,
        (_, lbracket) => token.parent != key,
        _ => true,
    }
}

#[derive(Default)]
struct Writer {
    out: String,
    /// The indentation of the line on which each open bracket stands.
    open: Vec<usize>,
    line_indent: usize,
}

impl Writer {
    fn inner_indent(&self) -> usize {
        self.open.last().map_or(0, |outer| outer + 2)
    }

    fn start_line(&mut self, indent: usize, after_blank: bool) {
        if !self.out.is_empty() {
            self.out.push_str(if after_blank { "\n\n" } else { "\n" });
        }
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.line_indent = indent;
    }

    /// Writes the comments of a gap between tokens, and returns how many line breaks follow them.
    fn comments(&mut self, gap: &str, indent: usize) -> usize {
        let mut breaks = 0;
        for (number, line) in gap.split('\n').enumerate() {
            breaks += usize::from(number > 0);
            let Some(start) = line.find("//") else {
                continue;
            };
            if breaks == 0 && !self.out.is_empty() {
                self.out.push(' ');
            } else {
                self.start_line(indent, breaks > 1);
            }
            self.out.push_str(line[start..].trim_end());
            breaks = 0;
        }
        breaks
    }
}

/// The text in its standard layout, or the reasons why it does not parse.
pub fn format(text: &str) -> Result<String, Vec<SyntaxError>> {
    let tokens = read(text, |_| true)?;
    let mut writer = Writer::default();
    let mut before: Option<&Token> = None;
    for token in &tokens {
        let closes = matches!(token.rule, Rule::rparen | Rule::rbracket | Rule::rbrace);
        let mut indent = writer.inner_indent()
            + if token.place == Place::Inside && !closes {
                2
            } else {
                0
            };
        indent +=
            if before.is_some_and(|before| matches!(before.rule, Rule::kw_then | Rule::kw_else)) {
                2
            } else {
                0
            };
        let breaks = writer.comments(
            &text[before.map_or(0, |token| token.span.end)..token.span.start],
            indent,
        );
        if closes {
            indent = writer.open.pop().unwrap_or(0);
        }
        if breaks > 0 || token.place == Place::OwnLine {
            writer.start_line(indent, breaks > 1 && !closes);
        } else if before.is_some_and(|before| space_between(before, token)) {
            writer.out.push(' ');
        }
        let written = &text[token.span.clone()];
        writer.out.push_str(
            if token.rule == Rule::operator && written.starts_with("not") {
                "not in"
            } else {
                written
            },
        );
        if matches!(token.rule, Rule::lparen | Rule::lbracket | Rule::lbrace) {
            writer.open.push(writer.line_indent);
        }
        before = Some(token);
    }
    writer.comments(&text[before.map_or(0, |token| token.span.end)..], 0);
    if !writer.out.is_empty() {
        writer.out.push('\n');
    }
    Ok(writer.out)
}
