//! Builds expressions from pest's flat lists of operands and operators, by precedence climbing.

use std::iter::Peekable;

use crate::ast::{Argument, Arm, Binding, Expr, ExprKind, Name, Operator, Pattern, Span, symbols};
use crate::node::{Node, Rule};
use crate::type_name::type_name;
use crate::{MAX_NESTING, SyntaxError, literal};

type Built<T = Expr> = Result<T, SyntaxError>;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Loosest,
    Or,
    And,
    Comparison,
    OrElse,
    Sum,
    Product,
}

fn operator(written: &str) -> (Level, Option<Operator>) {
    let comparison = |operator| (Level::Comparison, Some(operator));
    match written {
        "or" => (Level::Or, None),
        "and" => (Level::And, None),
        "??" => (Level::OrElse, Some(Operator::OrElse)),
        "+" => (Level::Sum, Some(Operator::Add)),
        "-" => (Level::Sum, Some(Operator::Subtract)),
        symbols::MULTIPLY | symbols::DIVIDE | symbols::REMAINDER => (Level::Product, None),
        "==" => comparison(Operator::Equal),
        "!=" => comparison(Operator::NotEqual),
        "<" => comparison(Operator::Less),
        "<=" => comparison(Operator::LessOrEqual),
        ">" => comparison(Operator::Greater),
        ">=" => comparison(Operator::GreaterOrEqual),
        "in" => comparison(Operator::In),
        _ => comparison(Operator::NotIn),
    }
}

pub(crate) fn expression(node: &Node) -> Built {
    Builder::default().expression(node)
}

pub(crate) fn binding(node: &Node) -> Built<Binding> {
    Builder::default().binding(node)
}

/// The grammar bounds brackets, but `a + b + c` and `a.b.c` deepen the tree without any.
#[derive(Default)]
struct Builder {
    /// The height of the tallest tree built since the enclosing node began.
    height: usize,
}

impl Builder {
    fn node(&mut self, kind: ExprKind, span: Span) -> Built {
        self.height += 1;
        if self.height > MAX_NESTING {
            Err(SyntaxError::too_deep(span))
        } else {
            Ok(Expr { kind, span })
        }
    }

    fn expression(&mut self, node: &Node) -> Built {
        self.above(Level::Loosest, &mut node.children().peekable())
    }

    fn above<'t>(
        &mut self,
        floor: Level,
        parts: &mut Peekable<impl Iterator<Item = Node<'t>>>,
    ) -> Built {
        let siblings = std::mem::take(&mut self.height);
        let mut left = self.operand(parts)?;
        let mut previous = Level::Loosest;
        while let Some(token) = parts.next_if(|token| operator(token.text()).0 > floor) {
            let (level, operator) = operator(token.text());
            if level == Level::Comparison && previous == level {
                return Err(SyntaxError::new(
                    "comparisons do not chain",
                    token.span(),
                    "join them with `and`",
                ));
            }
            let right = self.above(level, parts)?;
            let span = left.span.start..right.span.end;
            left = match (operator, &mut left.kind) {
                (Some(operator), _) => {
                    self.node(ExprKind::Binary(operator, left.into(), right.into()), span)?
                }
                (None, _) if level == Level::Product => {
                    let call = ExprKind::symbol_call(token.text(), token.span(), vec![left, right]);
                    self.node(call, span)?
                }
                (None, ExprKind::And(terms) | ExprKind::Or(terms)) if previous == level => {
                    terms.push(right);
                    Expr { span, ..left }
                }
                (None, _) if level == Level::And => {
                    self.node(ExprKind::And(vec![left, right]), span)?
                }
                (None, _) => self.node(ExprKind::Or(vec![left, right]), span)?,
            };
            previous = level;
        }
        self.height = self.height.max(siblings);
        Ok(left)
    }

    fn operand<'t>(&mut self, parts: &mut Peekable<impl Iterator<Item = Node<'t>>>) -> Built {
        let first = parts.next().expect("an operand follows every operator");
        let start = first.span().start;
        let (wrap, inner): (fn(_) -> _, _) = match first.rule() {
            Rule::kw_not => (ExprKind::Not, self.above(Level::And, parts)?),
            Rule::negate => (ExprKind::Negate, self.operand(parts)?),
            _ => {
                let mut value =
                    self.value(&first.children().next().expect("a value has one form"))?;
                while let Some(member) = parts.next_if(|part| part.rule() == Rule::member) {
                    value = self.member(value, &member)?;
                }
                return Ok(value);
            }
        };
        let span = start..inner.span.end;
        self.node(wrap(Box::new(inner)), span)
    }

    fn member(&mut self, of: Expr, member: &Node) -> Built {
        let span = of.span.start..member.span().end;
        let name = member.part(Rule::word).name();
        let optional = member.text().starts_with('?');
        let kind = match member.find(Rule::arguments) {
            Some(list) => {
                let mut arguments = vec![Argument {
                    label: None,
                    lambda: None,
                    value: of,
                }];
                arguments.extend(self.arguments(&list)?);
                ExprKind::Call {
                    name,
                    arguments,
                    optional,
                }
            }
            None => ExprKind::Field {
                of: Box::new(of),
                name,
                optional,
            },
        };
        self.node(kind, span)
    }

    fn arguments(&mut self, list: &Node) -> Built<Vec<Argument>> {
        let argument = |node: Node| {
            let named = |rule| node.find(rule).map(|name| name.name());
            Ok(Argument {
                label: named(Rule::word),
                lambda: named(Rule::name),
                value: self.inner(&node)?,
            })
        };
        list.all(Rule::argument).map(argument).collect()
    }

    fn inner(&mut self, node: &Node) -> Built {
        self.expression(&node.part(Rule::expr))
    }

    fn value(&mut self, node: &Node) -> Built {
        let mut span = node.span();
        let kind = match node.rule() {
            Rule::reference => self.reference(node)?,
            Rule::group => {
                return Ok(Expr {
                    span,
                    ..self.inner(node)?
                });
            }
            Rule::list => ExprKind::List(
                node.all(Rule::element)
                    .map(|e| self.inner(&e))
                    .collect::<Built<_>>()?,
            ),
            Rule::record => {
                let entry = |entry: Node| Ok((entry.part(Rule::word).name(), self.inner(&entry)?));
                ExprKind::Record(
                    node.all(Rule::record_entry)
                        .map(entry)
                        .collect::<Built<_>>()?,
                )
            }
            Rule::conditional => {
                let parts: Vec<Expr> = node
                    .all(Rule::expr)
                    .map(|e| self.expression(&e))
                    .collect::<Built<_>>()?;
                let parts: Box<[Expr; 3]> = parts.try_into().expect("`if` has three parts");
                span.end = parts[2].span.end;
                ExprKind::If(parts)
            }
            Rule::matching => {
                let subject = Box::new(self.inner(node)?);
                ExprKind::Match(
                    subject,
                    node.all(Rule::arm)
                        .map(|arm| self.arm(&arm))
                        .collect::<Built<_>>()?,
                )
            }
            Rule::scoped => {
                let binding = self.binding(&node.part(Rule::binding))?;
                let body = self.inner(node)?;
                span.end = body.span.end;
                ExprKind::Let(Box::new(binding), Box::new(body))
            }
            _ => constant(node)?,
        };
        self.node(kind, span)
    }

    fn reference(&mut self, node: &Node) -> Built<ExprKind> {
        let name = node.part(Rule::name).name();
        Ok(match node.children().nth(1) {
            None => ExprKind::Name(name),
            Some(list) if list.rule() == Rule::arguments => ExprKind::Call {
                name,
                arguments: self.arguments(&list)?,
                optional: false,
            },
            Some(key) => {
                let key = key.part(Rule::text);
                ExprKind::Field {
                    of: Box::new(Expr {
                        span: name.span.clone(),
                        kind: ExprKind::Name(name),
                    }),
                    name: Name {
                        text: literal::text(key.text(), key.span().start)?,
                        span: key.span(),
                    },
                    optional: false,
                }
            }
        })
    }

    fn arm(&mut self, node: &Node) -> Built<Arm> {
        let pattern = |pattern: Node| {
            let mut parts = pattern.children();
            let first = parts.next().expect("a pattern is not empty");
            Ok(match first.rule() {
                Rule::name => Pattern::Named(first.name(), parts.next().map(|name| name.name())),
                Rule::negate => Pattern::Literal(Expr {
                    kind: ExprKind::Negate(Box::new(literal_of(&pattern.part(Rule::number))?)),
                    span: pattern.span(),
                }),
                _ => Pattern::Literal(literal_of(&first)?),
            })
        };
        Ok(Arm {
            patterns: node.all(Rule::pattern).map(pattern).collect::<Built<_>>()?,
            value: self.inner(node)?,
        })
    }

    fn binding(&mut self, node: &Node) -> Built<Binding> {
        Ok(Binding {
            name: node.part(Rule::name).name(),
            annotation: node
                .find(Rule::type_name)
                .map(|annotation| type_name(&annotation)),
            value: self.inner(node)?,
        })
    }
}

fn literal_of(token: &Node) -> Built {
    Ok(Expr {
        kind: constant(token)?,
        span: token.span(),
    })
}

fn constant(token: &Node) -> Built<ExprKind> {
    match token.rule() {
        Rule::text => literal::text(token.text(), token.span().start).map(ExprKind::Text),
        Rule::number => literal::number(token.text(), token.span()),
        Rule::kw_none => Ok(ExprKind::None),
        keyword => Ok(ExprKind::Bool(keyword == Rule::kw_true)),
    }
}
