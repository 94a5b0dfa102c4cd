//! Gives an expression its type. A hint flows down so that variants and records need not name theirs.

use kittyc_grammar::ast::{self, Binding, ExprKind, Operator, Piece};

use super::{Body, Typed};
use crate::policy::ir::Expr;
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::{Code, Diagnostic};

pub(super) const HANDLE_NONE: &str =
    "it may be `none`: give a default with `??`, or test it with `!= none` first";

pub(super) const NAME_THE_TYPE: &str =
    "give the empty list or `none` a type where it is declared, as in `let NAMES: [Text] = []`";

fn literal(value: Value, ty: Type) -> Typed {
    Typed::new(Expr::Literal(value), ty)
}

impl Body<'_> {
    pub fn expect(&mut self, expr: &ast::Expr, wanted: &Type) -> Expr {
        let typed = self.infer(expr, Some(wanted));
        self.require(&typed.ty, wanted, &expr.span);
        typed.expr
    }

    pub fn require(&mut self, found: &Type, wanted: &Type, at: &ast::Span) {
        if !found.fits(wanted) {
            self.report(self.mismatch(found, wanted, at));
        }
    }

    pub(super) fn mismatch(&self, found: &Type, wanted: &Type, at: &ast::Span) -> Diagnostic {
        let expected = if wanted.element() == Some(&Type::Error) {
            "a list".to_owned()
        } else {
            format!("`{}`", self.show(wanted))
        };
        let message = match wanted {
            Type::Never => "this is always `none`".to_owned(),
            _ => format!("expected {expected}, found `{}`", self.show(found)),
        };
        let problem = self.problem(Code::PolicyTypeMismatch, message, at);
        let written = self.span(at).text().trim_matches(['"', '\'']).to_owned();
        let variant = wanted
            .present()
            .definition()
            .and_then(|id| self.policy.types[id].variant(&written));
        problem.help(match (found.present(), wanted.present()) {
            (present, _) if present.fits(wanted) && *present != Type::Never => {
                HANDLE_NONE.to_owned()
            }
            (_, Type::Never) => "leave it out".to_owned(),
            (_, Type::List(element)) if **element == Type::Never => NAME_THE_TYPE.to_owned(),
            _ if self.show(found) == self.show(wanted) => {
                "one is the project's type and one the standard library's; rename the project's"
                    .to_owned()
            }
            (Type::Text, _) if variant.is_some() => {
                format!("a variant has no quotes: write `{written}`")
            }
            (Type::Int, Type::Duration) if written.parse::<i64>().is_ok() => {
                format!("a duration has a unit, such as `{written}s`")
            }
            (_, Type::Bool) => {
                "a condition is true or false; compare the value with something".to_owned()
            }
            (Type::List(_), Type::List(element)) => {
                format!("its items must be of the type `{}`", self.show(element))
            }
            (one, Type::List(element)) if one.fits(element) && **element != Type::Error => {
                "for a list of one, put it in `[...]`".to_owned()
            }
            (Type::Int | Type::Decimal | Type::Bool, Type::Text) => {
                "`text(...)` turns a value into text".to_owned()
            }
            _ => format!("use {}", self.policy.describe(wanted.present())),
        })
    }

    pub fn infer(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Typed {
        let typed = match &expr.kind {
            ExprKind::None => literal(Value::None, Type::Never.optional()),
            ExprKind::Bool(flag) => literal(Value::Bool(*flag), Type::Bool),
            ExprKind::Int(number) => literal(Value::Int(*number), Type::Int),
            ExprKind::Millis(millis) => literal(Value::Millis(*millis), Type::Duration),
            ExprKind::Text(text) => self.text(text, hint, &expr.span),
            ExprKind::Name(_) | ExprKind::Field { .. }
                if let Some(typed) = self.qualified(expr) =>
            {
                typed
            }
            ExprKind::Name(name) => self.name(name, hint),
            ExprKind::Field { of, name, optional } => self.field(of, name, *optional),
            ExprKind::List(items) => self.list(items, hint),
            ExprKind::Record(entries) => self.record(entries, hint, &expr.span),
            ExprKind::Call {
                name,
                arguments,
                optional,
            } => self.call(name, arguments, *optional, hint),
            ExprKind::Not(inner) => Typed::new(
                Expr::Not(Box::new(self.expect(inner, &Type::Bool))),
                Type::Bool,
            ),
            ExprKind::Negate(inner) => self.negation(inner),
            ExprKind::And(terms) => Typed::new(Expr::And(self.terms(terms, true)), Type::Bool),
            ExprKind::Or(terms) => Typed::new(Expr::Or(self.terms(terms, false)), Type::Bool),
            ExprKind::Binary(operator, left, right) => self.binary(*operator, left, right, hint),
            ExprKind::If(parts) => self.conditional(parts, hint),
            ExprKind::Match(subject, arms) => self.matching(subject, arms, hint),
            ExprKind::Let(binding, body) => {
                let value = self.binding(binding);
                let body =
                    self.with_local(Some(&binding.name), value.ty, |this| this.infer(body, hint));
                Typed::new(Expr::Let(Box::new([value.expr, body.expr])), body.ty)
            }
        };
        self.found.poisoned += usize::from(
            typed.ty == Type::Error || hint.is_some_and(|hint| *hint.present() == Type::Error),
        );
        match &typed.ty {
            Type::Optional(inner) if self.present.contains(&typed.expr) => {
                Typed::new(typed.expr, (**inner).clone())
            }
            _ => typed,
        }
    }

    pub(super) fn binding(&mut self, binding: &Binding) -> Typed {
        match &binding.annotation {
            Some(annotation) => {
                let ty = self.named_type(annotation);
                Typed::new(self.expect(&binding.value, &ty), ty)
            }
            None => self.infer(&binding.value, None),
        }
    }

    fn text(&mut self, text: &str, hint: Option<&Type>, at: &ast::Span) -> Typed {
        let Some(ty @ (Type::Time | Type::NonBlank)) = hint.map(Type::present) else {
            return literal(Value::text(text), Type::Text);
        };
        let Some(value) = self.policy.read_text(text, ty) else {
            let wrong = self.problem(
                Code::PolicyTypeMismatch,
                format!("this is not a `{}`", self.show(ty)),
                at,
            );
            return self.report(wrong.help(format!("write {}", self.policy.describe(ty))));
        };
        literal(value, ty.clone())
    }

    fn list(&mut self, items: &[ast::Expr], hint: Option<&Type>) -> Typed {
        let hint = hint.and_then(|hint| hint.present().element());
        let mut ty = Type::Never;
        let exprs: Vec<Expr> = items
            .iter()
            .map(|item| self.branch(item, hint, &mut ty))
            .collect();
        let constant = |expr: &Expr| {
            if let Expr::Literal(value) = expr {
                Some(value.clone())
            } else {
                None
            }
        };
        match exprs.iter().map(constant).collect() {
            Some(values) => literal(Value::List(values), ty.list()),
            None => Typed::new(Expr::List(exprs), ty.list()),
        }
    }

    /// One of several expressions that must agree. `agreed` is the type of those so far.
    pub(super) fn branch(
        &mut self,
        expr: &ast::Expr,
        hint: Option<&Type>,
        agreed: &mut Type,
    ) -> Expr {
        let so_far =
            Some(&*agreed).filter(|ty| !matches!(ty.present(), Type::Never | Type::NonBlank));
        let typed = self.infer(expr, hint.or(so_far));
        let fits_hint =
            |hint: &&Type| typed.ty.present().fits(hint.present()) || typed.ty.join(hint).is_some();
        let wanted = hint.filter(|hint| !fits_hint(hint));
        *agreed = agreed
            .join(&typed.ty)
            .filter(|_| wanted.is_none())
            .unwrap_or_else(|| {
                self.report(self.mismatch(
                    &typed.ty,
                    wanted.unwrap_or(agreed).present(),
                    &expr.span,
                ))
                .ty
            });
        typed.expr
    }

    /// Each term is reached only if those before came out as `going_on`.
    fn terms(&mut self, terms: &[ast::Expr], going_on: bool) -> Vec<Expr> {
        let known = self.present.len();
        let terms = terms
            .iter()
            .map(|term| self.assumed(term, going_on))
            .collect();
        self.present.truncate(known);
        terms
    }

    /// Checks a condition and from here on takes it to be `outcome`.
    pub(super) fn assumed(&mut self, condition: &ast::Expr, outcome: bool) -> Expr {
        let condition = self.expect(condition, &Type::Bool);
        self.assume(&condition, outcome);
        condition
    }

    fn assume(&mut self, condition: &Expr, outcome: bool) {
        match (condition, outcome) {
            (Expr::Not(inner), _) => self.assume(inner, !outcome),
            (Expr::And(terms), true) | (Expr::Or(terms), false) => {
                for term in terms.iter() {
                    self.assume(term, outcome);
                }
            }
            (Expr::Binary(Operator::NotEqual, sides), true)
            | (Expr::Binary(Operator::Equal, sides), false) => {
                if let [Expr::Literal(Value::None), other] | [other, Expr::Literal(Value::None)] =
                    &**sides
                {
                    self.present.push(other.clone());
                }
            }
            _ => {}
        }
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &[ast::Expr; 3],
        hint: Option<&Type>,
    ) -> Typed {
        let known = self.present.len();
        let mut ty = Type::Never;
        let condition = self.assumed(condition, true);
        let then = self.branch(then, hint, &mut ty);
        self.present.truncate(known);
        self.assume(&condition, false);
        let otherwise = self.branch(otherwise, hint, &mut ty);
        self.present.truncate(known);
        Typed::new(
            Expr::Choose(vec![(condition, then)], Box::new(otherwise)),
            ty,
        )
    }

    /// Text with values in it. An optional must be handled first: "none" in a prompt is never what was meant.
    pub fn template(&mut self, pieces: &[Piece]) -> Expr {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => (Expr::Literal(Value::text(text)), Type::Text),
            Piece::Value(value) => {
                let typed = self.infer(value, None);
                self.require(&typed.ty, typed.ty.present(), &value.span);
                (typed.expr, typed.ty)
            }
        };
        Expr::Show(pieces.iter().map(piece).collect())
    }
}
