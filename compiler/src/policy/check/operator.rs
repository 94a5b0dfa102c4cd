//! Types the binary operators.

use kittyc_grammar::ast::{self, Operator};

use super::{Body, Typed};
use crate::Code;
use crate::policy::ir::Expr;
use crate::policy::types::{Sort, Type};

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
                let (a, b, _) = self.comparison(operator, left, right);
                (a, b, Type::Bool)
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
}
