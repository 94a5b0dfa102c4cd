//! Text to a tree: a whole file, or one expression.

use pest::Parser;

use crate::ast::{Expr, Item, ItemKind, Name, Rules, TypeName};
use crate::expression::expression;
use crate::node::{Grammar, Node, Rule, nodes};
use crate::reader::{Part, Reader, declared_name};
use crate::type_name::type_name;
use crate::{MAX_BYTES, SyntaxError};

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
            match rule {
                Ok(rule) => rules.parsed.push(rule),
                Err(error) => {
                    rules.some_broken = true;
                    errors.push(error);
                }
            }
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

/// Text that is one type and nothing else, such as `[Text]`.
#[doc(hidden)]
pub fn parse_type(text: &str) -> Result<TypeName, SyntaxError> {
    let pairs = Grammar::parse(Rule::type_entry, text)
        .map_err(|error| SyntaxError::from_pest(&error, text, 0))?;
    let parts: Vec<Node> = nodes(pairs, 0).collect();
    Ok(type_name(&parts[0]))
}

/// The expression that starts at `offset` and is closed by `}}`, and the offset after that.
pub fn parse_embedded(text: &str, offset: usize) -> Result<(Expr, usize), SyntaxError> {
    // The text around it may be of any length.
    let within = &text[..text.floor_char_boundary(offset + MAX_BYTES)];
    enter(Rule::embedded_entry, within, offset).map_err(|error| {
        let is_cut_short = within.len() < text.len() && !within[offset..].contains("}}");
        if is_cut_short {
            SyntaxError::too_long(offset)
        } else {
            error
        }
    })
}

fn enter(entry: Rule, text: &str, offset: usize) -> Result<(Expr, usize), SyntaxError> {
    let pairs = Grammar::parse(entry, &text[offset..])
        .map_err(|e| SyntaxError::from_pest(&e, text, offset))?;
    let parts: Vec<Node> = nodes(pairs, offset).collect();
    Ok((expression(&parts[0])?, parts[1].span().end))
}
