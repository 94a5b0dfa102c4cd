//! Builds declarations and rules from pest's tree.

use crate::ast::{
    self, Binder, Field, Form, Item, ItemKind, Name, Piece, Rules, Statement, Subject,
};
use crate::expression::{binding, expression};
use crate::node::{Node, Rule};
use crate::type_name::type_name;
use crate::{SyntaxError, literal};

pub(crate) fn item(node: &Node) -> Result<Item, SyntaxError> {
    let name = match node.find(Rule::text) {
        Some(title) => Name {
            text: literal::text(title.text(), title.span().start)?,
            span: title.span(),
        },
        None => node.part(Rule::name).name(),
    };
    let annotation = node
        .find(Rule::type_name)
        .map(|annotation| type_name(&annotation));
    let body = || expression(&node.part(Rule::expr));
    let kind = match node.rule() {
        Rule::enumeration => ItemKind::Enum(
            node.all(Rule::enum_variant)
                .map(|variant| variant.name())
                .collect(),
        ),
        Rule::record_type => ItemKind::Record(fields(&node.part(Rule::fields))),
        Rule::union_type => ItemKind::Union {
            tag: node.part(Rule::word).name(),
            variants: node
                .all(Rule::union_variant)
                .map(|variant| {
                    (
                        variant.part(Rule::name).name(),
                        fields(&variant.part(Rule::fields)),
                    )
                })
                .collect(),
        },
        Rule::constant => ItemKind::Constant {
            annotation,
            value: body()?,
        },
        Rule::function => ItemKind::Function {
            parameters: fields(&node.part(Rule::parameters)),
            result: type_name(&node.part(Rule::type_name)),
            body: body()?,
        },
        Rule::decision => ItemKind::Decision {
            form: form(node),
            parameters: fields(&node.part(Rule::parameters)),
            result: annotation,
            rules: Rules::default(),
        },
        Rule::extension => ItemKind::Extension {
            after: node.find(Rule::word).map(|rule| rule.name()),
            rules: Rules::default(),
        },
        Rule::test => ItemKind::Test(
            node.all(Rule::statement)
                .map(|s| statement(&s))
                .collect::<Result<_, _>>()?,
        ),
        _ => ItemKind::Invariant {
            decision: binder(node).name,
            holds: body()?,
        },
    };
    Ok(Item {
        name,
        overrides: node.find(Rule::kw_override).is_some(),
        kind,
    })
}

fn form(decision: &Node) -> Form {
    match decision.children().next().map(|keyword| keyword.rule()) {
        Some(Rule::kw_precedence) => Form::Precedence,
        Some(Rule::kw_classify) => Form::Classify,
        Some(Rule::kw_conflicts) => Form::Conflicts,
        _ => Form::Require,
    }
}

fn fields(list: &Node) -> Vec<Field> {
    let field = |node: Node| {
        let annotation = type_name(&node.find(Rule::type_name)?);
        Some(Field {
            name: node.children().next()?.name(),
            annotation,
        })
    };
    list.children().filter_map(field).collect()
}

fn statement(node: &Node) -> Result<Statement, SyntaxError> {
    match node.find(Rule::binding) {
        Some(named) => binding(&named).map(Statement::Let),
        None => expression(&node.part(Rule::expr)).map(Statement::Assert),
    }
}

pub(crate) fn rule(node: &Node) -> Result<ast::Rule, SyntaxError> {
    let mut rule = ast::Rule {
        name: node.part(Rule::word).name(),
        subject: None,
        body: expression(&node.part(Rule::expr))?,
        when: None,
        otherwise: false,
        because: None,
    };
    for part in node.children() {
        let inner = || expression(&part.part(Rule::expr));
        match part.rule() {
            Rule::pair => {
                let mut binders = part.all(Rule::binder).map(|node| binder(&node));
                rule.subject = binders
                    .next()
                    .zip(binders.next())
                    .map(|(a, b)| Subject::Pair(a, b));
            }
            Rule::each => {
                rule.subject = Some(Subject::Each {
                    name: binder(&part).name,
                    list: inner()?,
                })
            }
            Rule::for_variant => {
                rule.subject = Some(Subject::Variant {
                    binder: binder(&part),
                    value: inner()?,
                })
            }
            Rule::condition => rule.when = Some(inner()?),
            Rule::kw_otherwise => rule.otherwise = true,
            Rule::reason => rule.because = Some(template(&part.part(Rule::template))?),
            _ => {}
        }
    }
    Ok(rule)
}

/// The last name of a node, and the one before it if there are two.
fn binder(node: &Node) -> Binder {
    let first = node.part(Rule::name).name();
    match node.all(Rule::name).nth(1) {
        Some(second) => Binder {
            variant: Some(first),
            name: second.name(),
        },
        None => Binder {
            variant: None,
            name: first,
        },
    }
}

fn template(node: &Node) -> Result<Vec<Piece>, SyntaxError> {
    let piece = |part: Node| match part.rule() {
        Rule::expr => Some(expression(&part).map(Piece::Value)),
        Rule::wording => Some(
            literal::unescape(part.text(), part.span().start)
                .map(|text| Piece::Text(text.replace("{{", "{").replace("}}", "}"))),
        ),
        _ => None,
    };
    node.children().filter_map(piece).collect()
}
