//! Types the binary operators.

use kittyc_grammar::ast::{self, ExprKind, Name, Operator, symbols};

use super::{Body, Typed};
use crate::Code;
use crate::policy::builtin::Builtin;
use crate::policy::ir::Expr;
use crate::policy::types::{Sort, Type};
use crate::policy::value::Value;

impl Body<'_> {
    pub(super) fn binary(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        hint: Option<&Type>,
    ) -> Typed {
        let (a, b, ty) = match operator {
            Operator::In | Operator::NotIn => self.membership(left, right),
            Operator::OrElse => self.or_else(left, right, hint),
            Operator::Add | Operator::Subtract => self.arithmetic(operator, left, right, hint),
            _ => {
                let (a, b, shared) = self.comparison(operator, left, right);
                if shared == Type::Decimal {
                    (as_decimal(a), as_decimal(b), Type::Bool)
                } else {
                    (a, b, Type::Bool)
                }
            }
        };
        Typed::new(Expr::binary(operator, a, b), ty)
    }

    /// Both sides and the type that they share.
    pub(super) fn comparison(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
    ) -> (Expr, Expr, Type) {
        let swapped = self.needs_hint(left) && !self.needs_hint(right);
        let (leader, follower) = if swapped {
            (right, left)
        } else {
            (left, right)
        };
        let first = self.infer(leader, None);
        let second = self.beside(&first.expr, follower, &first.ty.widened());
        let shared = first.ty.join(&second.ty);
        let shared = shared.unwrap_or_else(|| {
            self.report(self.mismatch(&second.ty, first.ty.present(), &follower.span))
                .ty
        });
        if !matches!(operator, Operator::Equal | Operator::NotEqual) {
            let unordered = if second.ty.is_optional() {
                follower
            } else {
                leader
            };
            self.require_order(&shared, &unordered.span);
        }
        if matches!(operator, Operator::Equal | Operator::NotEqual) {
            self.note_equality(&first.expr, &second.expr, &follower.span);
        }
        if swapped {
            (second.expr, first.expr, shared)
        } else {
            (first.expr, second.expr, shared)
        }
    }

    pub(super) fn require_order(&mut self, ty: &Type, at: &ast::Span) {
        match ty {
            Type::Optional(inner) => self.require(ty, inner, at),
            Type::Named(id) if self.policy.types[*id].sort == Sort::Enum => {}
            Type::List(_) | Type::Named(_) | Type::Variant(..) => {
                let problem = self.problem(
                    Code::PolicyTypeMismatch,
                    format!("`{}` has no order", self.show(ty)),
                    at,
                );
                self.report(problem.help("numbers, text, times, durations and enums have one"));
            }
            _ => {}
        }
    }

    fn membership(&mut self, left: &ast::Expr, right: &ast::Expr) -> (Expr, Expr, Type) {
        let (item, list) = if self.needs_hint(left) && !self.needs_hint(right) {
            let list = self.infer(right, None);
            (
                self.infer(
                    left,
                    Some(&list.ty.present().element().unwrap_or(&list.ty).widened()),
                ),
                list,
            )
        } else {
            let item = self.infer(left, None);
            let list = self.beside(&item.expr, right, &item.ty.widened().list());
            (item, list)
        };
        let problem = match list.ty.element() {
            Some(element) if element.join(&item.ty).is_some() => None,
            Some(element) => Some(self.mismatch(&item.ty, element, &left.span)),
            None if list.ty.fits(&Type::Text) => {
                let problem = self.problem(
                    Code::PolicyTypeMismatch,
                    "`in` looks in a list".to_owned(),
                    &right.span,
                );
                Some(problem.help("to look in text, write `whole.contains(part)`"))
            }
            None => Some(self.mismatch(&list.ty, &Type::Error.list(), &right.span)),
        };
        self.found.diagnostics.extend(problem);
        if let (ExprKind::List(written), Expr::Literal(values)) = (&right.kind, &list.expr) {
            for (written, value) in written.iter().zip(values.items()) {
                self.note_equality(&item.expr, &Expr::Literal(value.clone()), &written.span);
            }
        }
        (item.expr, list.expr, Type::Bool)
    }

    fn or_else(
        &mut self,
        left: &ast::Expr,
        right: &ast::Expr,
        hint: Option<&Type>,
    ) -> (Expr, Expr, Type) {
        let first = self.infer(left, hint);
        let mut ty = first.ty.present().clone();
        let hint = if ty == Type::Never { hint } else { None };
        let second = self.branch(right, hint, &mut ty);
        (first.expr, second, ty)
    }

    fn arithmetic(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        hint: Option<&Type>,
    ) -> (Expr, Expr, Type) {
        let first = self.infer(left, hint.filter(|hint| hint.present().element().is_some()));
        self.require(&first.ty, first.ty.present(), &left.span);
        // `steps.my-step` has been reported, and what follows its hyphen is no name.
        if first.ty == Type::Error && left.span.end + 1 == right.span.start {
            return (first.expr, Expr::NONE, Type::Error);
        }
        let is_list = |ty: &&Type| matches!(ty, Type::List(_));
        let ty = Some(first.ty.present())
            .filter(is_list)
            .cloned()
            .unwrap_or_else(|| first.ty.present().widened());
        let second = self.infer(
            right,
            Some(
                hint.filter(|hint| is_list(hint) && is_list(&&ty))
                    .unwrap_or(&ty.widened()),
            ),
        );
        let adds = operator == Operator::Add;
        let (wanted, result) = match (&ty, &second.ty) {
            (Type::Time, Type::Time) if !adds => (Type::Time, Type::Duration),
            (Type::Time, _) => (Type::Duration, Type::Time),
            (Type::List(_), other) if adds && let Some(both @ Type::List(_)) = ty.join(other) => {
                (both.clone(), both)
            }
            (Type::Text | Type::List(_), _) if adds => (ty.clone(), ty),
            (Type::Int, Type::Decimal) | (Type::Decimal, _) => (Type::Decimal, Type::Decimal),
            (Type::Int | Type::Duration | Type::Error, _) => (ty.clone(), ty),
            _ => {
                let verb = if adds { "added to" } else { "subtracted from" };
                let message = format!("nothing can be {verb} `{}`", self.show(&ty));
                let problem = self.problem(Code::PolicyTypeMismatch, message, &left.span);
                self.report(problem.help(
                        "`+` and `-` are for numbers, durations and times; `+` also joins text and lists",
                    ));
                (Type::Error, Type::Error)
            }
        };
        self.require(&second.ty, &wanted, &right.span);
        (first.expr, second.expr, result)
    }

    /// `*`, `/` or `%`.
    pub(super) fn product(&mut self, symbol: &Name, left: &ast::Expr, right: &ast::Expr) -> Typed {
        let first = self.infer(left, None);
        let second = self.infer(right, None);
        self.require(&first.ty, first.ty.present(), &left.span);
        self.require(&second.ty, second.ty.present(), &right.span);
        let symbol_text = symbol.text.as_str();
        let ty = match (symbol_text, first.ty.present(), second.ty.present()) {
            (_, Type::Error, _) | (_, _, Type::Error) => return Typed::POISON,
            (_, Type::Int, Type::Int) => Type::Int,
            (_, a, b) if a.is_number() && b.is_number() => Type::Decimal,
            (symbols::MULTIPLY | symbols::DIVIDE, Type::Duration, Type::Int)
            | (symbols::MULTIPLY, Type::Int, Type::Duration) => Type::Duration,
            (_, a, b) => {
                let message = format!(
                    "`{symbol_text}` cannot take `{}` and `{}`",
                    self.show(a),
                    self.show(b)
                );
                let problem = self.problem(Code::PolicyTypeMismatch, message, &symbol.span);
                return self.report(problem.help(
                    "it takes numbers; a duration can be multiplied or divided by an `Int`",
                ));
            }
        };
        let builtin = match symbol_text {
            symbols::MULTIPLY => Builtin::Multiply,
            symbols::REMAINDER => Builtin::Remainder,
            _ if ty == Type::Decimal => Builtin::Divide,
            _ => Builtin::DivideWhole,
        };
        Typed::new(Expr::Builtin(builtin, vec![first.expr, second.expr]), ty)
    }

    pub(super) fn decimal(&mut self, digits: &ast::Expr) -> Typed {
        if let ExprKind::Text(text) = &digits.kind
            && let Some(number) = Value::parse_number(text)
        {
            return Typed::new(Expr::Literal(number), Type::Decimal);
        }
        let long = self.problem(
            Code::PolicySyntax,
            "this number is too long".to_owned(),
            &digits.span,
        );
        self.report(long.help("a `Decimal` has up to 28 digits"))
    }

    pub(super) fn negation(&mut self, inner: &ast::Expr) -> Typed {
        let Typed { expr, ty } = self.infer(inner, None);
        if !matches!(ty, Type::Decimal | Type::Duration) && !ty.fits(&Type::Int) {
            return self.report(self.mismatch(&ty, &Type::Int, &inner.span));
        }
        let negated = match expr {
            Expr::Literal(Value::Int(number)) if number >= 0 => Expr::Literal(Value::Int(-number)),
            Expr::Literal(Value::Decimal(number)) => Expr::Literal(Value::number(-number)),
            Expr::Literal(Value::Millis(millis)) => Expr::Literal(Value::Millis(-millis)),
            _ if ty == Type::Duration => {
                Expr::binary(Operator::Subtract, Expr::Literal(Value::Millis(0)), expr)
            }
            _ => Expr::binary(Operator::Subtract, Expr::Literal(Value::Int(0)), expr),
        };
        Typed::new(negated, ty)
    }

    /// Lets the surroundings judge a test of one of their values against a literal, which is written at `at`.
    pub(super) fn note_equality(&mut self, subject: &Expr, other: &Expr, at: &ast::Span) {
        let literal = match other {
            Expr::Literal(value) => value,
            Expr::Constant(id) => &self.policy.constants[*id].value,
            _ => return,
        };
        if let Some(around) = &self.surroundings
            && let Some(warning) = around.warning_of_equality(subject, literal, self.span(at))
        {
            self.found.report(warning);
        }
    }
}

fn as_decimal(number: Expr) -> Expr {
    match number {
        Expr::Literal(_) => number,
        _ => Expr::Builtin(Builtin::AsDecimal, vec![number]),
    }
}
