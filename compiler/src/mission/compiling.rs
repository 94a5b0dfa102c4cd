//! Parses and checks the expressions, templates and types that stand in a mission's YAML.

use std::sync::Arc;

use kittyc_grammar::SyntaxError;
use kittyc_grammar::ast::{self, ExprKind, Operator, Piece};

use super::expression::Expression;
use super::scope::{Place, Scope};
use crate::policy::check::{Body, Found, Typed, syntax_error};
use crate::policy::ir::{Expr, Symbol};
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::source::Placement;
use crate::yaml::Node;
use crate::yaml::syntax::{Syntax, Text};
use crate::{Code, Diagnostic, Policy, Source, limits};

pub struct Compiling<'a> {
    pub source: &'a Arc<Source>,
    pub policy: &'a Policy,
    pub place: Place<'a>,
    pub found: &'a mut Found,
}

/// The expression, if the text is one `${{ }}` and nothing else.
pub fn lone_interpolation(text: &str) -> Option<Result<ast::Expr, SyntaxError>> {
    if !text.starts_with("${{") {
        return None;
    }
    match kittyc_grammar::parse_embedded(text, "${{".len()) {
        Ok((expr, end)) => (end == text.trim_end().len()).then_some(Ok(expr)),
        Err(error) => Some(Err(error)),
    }
}

impl Compiling<'_> {
    fn check(
        &mut self,
        text: &str,
        placement: Placement,
        check: impl FnOnce(&mut Body) -> Option<Typed>,
    ) -> Option<Expression> {
        let mut scope = Scope::new(self.policy, self.place);
        let mut body =
            Body::new(self.policy, self.source, self.found).within(placement, &mut scope);
        let span = body.span(&(0..text.trim_end().len()));
        let Typed { expr, ty } = check(&mut body)?;
        Some(Expression {
            text: text.to_owned(),
            span,
            expr,
            ty,
            parameters: scope.parameters,
        })
    }

    /// `${{ }}` around the whole of it is a habit from elsewhere, and means the same.
    pub fn expression(
        &mut self,
        written: Text,
        check: impl FnOnce(&mut Body, &ast::Expr) -> Typed,
    ) -> Option<Expression> {
        let text = written.as_str().trim_end();
        self.check(text, written.placement(self.source.text()), |body| {
            let parsed =
                lone_interpolation(text).unwrap_or_else(|| kittyc_grammar::parse_expression(text));
            let expr = parsed
                .map_err(|error| body.report(syntax_error(body.span(&error.span), error)))
                .ok()?;
            Some(check(body, &expr))
        })
    }

    /// A call of a `require` may stand alone, and holds if no rule is broken.
    pub fn condition(&mut self, written: Text) -> Option<Expression> {
        let policy = self.policy;
        self.expression(written, |body, expr| {
            let typed = body.infer(expr, Some(&Type::Bool));
            if matches!(typed.expr, Expr::Decide(id, _) if !policy.decisions[id].is_first_match()) {
                let no_rules = Expr::Literal(Value::List([].into()));
                return Typed::new(
                    Expr::binary(Operator::Equal, typed.expr, no_rules),
                    Type::Bool,
                );
            }
            body.require(&typed.ty, &Type::Bool, &expr.span);
            Typed::new(typed.expr, Type::Bool)
        })
    }

    /// A type, such as that of `returns`. YAML reads an unquoted `[Text]` as a list of one.
    pub fn type_name(&mut self, written: &Node) -> Type {
        if let [element] = written.items() {
            return self.type_name(element).list();
        }
        let at = self.source.span(written.range.clone());
        let Some(text) = Text::read(written) else {
            let wrong = Diagnostic::new(Code::YamlMalformed, "this must be a type").at(at, "");
            self.found.report(wrong.help("declare a record under `policy`, as in `type Result { count: Int }`, and write its name here"));
            return Type::Error;
        };
        let placement = text.placement(self.source.text());
        let mut body = Body::new(self.policy, self.source, self.found).placed(placement);
        let ty = match kittyc_grammar::parse_type(text.as_str()) {
            Ok(name) => body.named_type(&name),
            Err(error) => body.report(syntax_error(body.span(&error.span), error)).ty,
        };
        if !self.policy.has_more_parts_than(limits::TYPE_PARTS, &ty) {
            return ty;
        }
        // In a policy with errors it may be a type that holds itself, which has been reported.
        if self.policy.sound {
            let message = format!(
                "this type has more than {} parts, once it is written out",
                limits::TYPE_PARTS
            );
            let large = limits::exceeded(message, "type_parts", limits::TYPE_PARTS);
            self.found
                .report(large.at(at, "").help("ask for less in one answer"));
        }
        Type::Error
    }

    /// In a state machine, a bare word that means nothing else is text.
    pub fn guard(&mut self, written: Text) {
        let text = written.as_str();
        let policy = self.policy;
        self.check(text, written.placement(self.source.text()), |body| {
            let parsed = kittyc_grammar::parse_expression(text);
            let mut expr = parsed
                .map_err(|error| body.report(syntax_error(body.span(&error.span), error)))
                .ok()?;
            if let ExprKind::Call { arguments, .. } = &mut expr.kind {
                for argument in arguments.iter_mut() {
                    quote_bare_word(&mut argument.value, text, policy);
                }
            }
            Some(Typed::new(body.expect(&expr, &Type::Bool), Type::Bool))
        });
    }

    pub fn scalar_template(&mut self, written: Text) -> Option<Expression> {
        let text = written.as_str();
        if !text.contains("${{") {
            return Some(Expression::verbatim(
                text,
                self.source.span(written.range()),
            ));
        }
        self.template(text, written.placement(self.source.text()))
    }

    pub fn template(&mut self, text: &str, placement: Placement) -> Option<Expression> {
        let checked = self.check(text, placement, |body| {
            let mut pieces = Vec::new();
            let mut at = 0;
            let wording = |text: &str| Piece::Text(text.replace("\r\n", "\n"));
            while let Some(open) = text[at..].find("${{").map(|open| at + open) {
                pieces.push(wording(&text[at..open]));
                at = match kittyc_grammar::parse_embedded(text, open + 3) {
                    Ok((expr, end)) => {
                        pieces.push(Piece::Value(expr));
                        end
                    }
                    Err(error) => {
                        let broken = syntax_error(body.span(&error.span), error);
                        body.report(
                            broken.help("for the characters themselves, write `${{ \"${{\" }}`"),
                        );
                        open + 3
                    }
                };
            }
            pieces.push(wording(&text[at..]));
            Some(Typed::new(body.template(&pieces), Type::Text))
        });
        checked.map(|expression| Expression {
            text: text.replace("\r\n", "\n"),
            ..expression
        })
    }
}

fn quote_bare_word(argument: &mut ast::Expr, text: &str, policy: &Policy) {
    let written = &text[argument.span.clone()];
    let is_word = written.starts_with(char::is_alphabetic)
        && written
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_word && !matches!(policy.symbol(written), Some(Symbol::Constant(_))) {
        argument.kind = ExprKind::Text(written.to_owned());
    }
}
