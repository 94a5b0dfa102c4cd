//! Checks that a `match` covers every case, and lowers it to a list of conditions.

use kittyc_grammar::ast::{self, Arm, ExprKind, Operator, Pattern};

use super::record::narrowed;
use super::{Body, Typed};
use crate::policy::ir::Expr;
use crate::policy::types::{Sort, Type};
use crate::policy::value::Value;
use crate::{Code, listed};

#[derive(PartialEq)]
enum Case {
    Anything,
    Present,
    Variant(u32),
    Value(Value),
}

impl Case {
    fn condition(&self, subject: Expr) -> Expr {
        match self {
            Case::Anything => Expr::Literal(Value::Bool(true)),
            Case::Present => Expr::binary(Operator::NotEqual, subject, Expr::NONE),
            Case::Variant(variant) => Expr::IsVariant(Box::new(subject), *variant),
            Case::Value(value) => {
                Expr::binary(Operator::Equal, subject, Expr::Literal(value.clone()))
            }
        }
    }
}

impl Body<'_> {
    pub(super) fn matching(
        &mut self,
        subject: &ast::Expr,
        arms: &[Arm],
        hint: Option<&Type>,
    ) -> Typed {
        let Typed { expr: value, ty } = self.infer(subject, None);
        for pattern in arms.iter().flat_map(|arm| &arm.patterns) {
            if let Pattern::Literal(ast::Expr {
                kind: ExprKind::Text(text),
                span,
            }) = pattern
            {
                self.note_equality(&value, &Expr::Literal(Value::text(text)), span);
            }
        }
        if matches!(value, Expr::Parameter(_) | Expr::Local(_)) {
            return self.arms(&value, &ty, &subject.span, arms, hint);
        }
        let local = Expr::Local(self.levels);
        let chosen = self.with_local(None, Type::Error, |this| {
            this.present
                .extend(this.present.contains(&value).then(|| local.clone()));
            this.arms(&local, &ty, &subject.span, arms, hint)
        });
        Typed::new(Expr::Let(Box::new([value, chosen.expr])), chosen.ty)
    }

    fn arms(
        &mut self,
        subject: &Expr,
        ty: &Type,
        at: &ast::Span,
        arms: &[Arm],
        hint: Option<&Type>,
    ) -> Typed {
        let mut covered = Vec::new();
        let mut lowered = Vec::new();
        let mut result = Type::Never;
        for arm in arms {
            let outer = self.locals.len();
            let cases: Vec<Case> = arm
                .patterns
                .iter()
                .map(|p| self.case(p, subject, ty, arm.patterns.len()))
                .collect();
            let mut conditions: Vec<Expr> = cases
                .iter()
                .map(|case| case.condition(subject.clone()))
                .collect();
            let condition = if conditions.len() == 1 {
                conditions.remove(0)
            } else {
                Expr::Or(conditions)
            };
            lowered.push((condition, self.branch(&arm.value, hint, &mut result)));
            self.locals.truncate(outer);
            covered.extend(cases);
        }
        let missing = self.uncovered(ty, &covered);
        if !missing.is_empty() {
            let message = format!("this `match` has no arm for {}", listed(missing, "or"));
            self.report(
                self.problem(Code::PolicyNotExhaustive, message, at)
                    .help("add what is missing, or end with `_ => ...`"),
            );
        }
        // Every case is covered, so the last arm needs no test.
        let last = lowered.pop().map_or(Expr::NONE, |(_, value)| value);
        Typed::new(Expr::Choose(lowered, Box::new(last)), result)
    }

    /// A wrong pattern counts as covering everything, so that it is reported once.
    fn case(&mut self, pattern: &Pattern, subject: &Expr, ty: &Type, alternatives: usize) -> Case {
        // An optional that is known to be present may still be matched as one.
        let declared = if self.present.contains(subject) {
            ty.clone().optional()
        } else {
            ty.clone()
        };
        let (name, binder) = match pattern {
            Pattern::Named(name, binder) => (name, binder),
            Pattern::Literal(literal) => {
                return match self.expect(literal, &declared) {
                    Expr::Literal(value) => Case::Value(value),
                    _ => Case::Anything,
                };
            }
        };
        let (case, bound) = match name.text.as_str() {
            "_" => (Case::Anything, ty.clone()),
            "some" if declared.is_optional() => (Case::Present, ty.present().clone()),
            _ => {
                let variant = self.variant_of(ty, name);
                (
                    variant.map_or(Case::Anything, Case::Variant),
                    narrowed(ty, variant, &self.policy.types),
                )
            }
        };
        if let Some(binder) = binder {
            if alternatives > 1 {
                let shared = self.problem(
                    Code::PolicySyntax,
                    "an arm with `or` cannot name its value".into(),
                    &binder.span,
                );
                self.report(shared.help("give each variant its own arm"));
            }
            self.add_alias(binder, bound, subject.clone());
        }
        case
    }

    fn uncovered(&self, ty: &Type, covered: &[Case]) -> Vec<&str> {
        let mut cases: Vec<(&str, Case)> = match ty.present() {
            Type::Error => return vec![],
            _ if covered.contains(&Case::Anything) => return vec![],
            _ if covered.contains(&Case::Present) => vec![],
            Type::Bool => {
                vec![
                    ("true", Case::Value(Value::Bool(true))),
                    ("false", Case::Value(Value::Bool(false))),
                ]
            }
            Type::Variant(id, only) => {
                vec![(
                    self.policy.types[*id].variants[*only as usize].name.text(),
                    Case::Variant(*only),
                )]
            }
            Type::Named(id) if self.policy.types[*id].sort != Sort::Record => self.policy.types
                [*id]
                .variant_names()
                .zip((0..).map(Case::Variant))
                .collect(),
            _ => vec![("_", Case::Anything)],
        };
        cases.extend(
            ty.is_optional()
                .then_some(("none", Case::Value(Value::None))),
        );
        cases
            .into_iter()
            .filter(|(_, case)| !covered.contains(case))
            .map(|(name, _)| name)
            .collect()
    }
}
