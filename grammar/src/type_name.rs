//! A type as it is written.

use crate::ast::TypeName;
use crate::node::{Node, Rule};

pub(crate) fn type_name(node: &Node) -> TypeName {
    let plain = match node.find(Rule::type_name) {
        Some(element) => TypeName::List(Box::new(type_name(&element))),
        None => TypeName::Named(node.part(Rule::name).name()),
    };
    if node.find(Rule::question).is_some() {
        TypeName::Optional(Box::new(plain))
    } else {
        plain
    }
}
