//! What a proof must know of an expression before it evaluates it.

use kittyc_grammar::ast::Operator;

use super::answer::ValueType;
use super::expression::Expression;
use super::flow::Computed;
use crate::Policy;
use crate::policy::builtin::{Builtin, Iteration};
use crate::policy::ir::Expr;
use crate::policy::prove::witness::literals_in;
use crate::policy::types::{Field, Sort, Type};
use crate::policy::value::Value;

impl Expression {
    /// The type of one of `readings`, by its position.
    #[doc(hidden)]
    pub fn type_of_reading(&self, policy: &Policy, at: usize) -> ValueType {
        ValueType::new(policy, self.parameters[at].1.clone())
    }

    /// Whether it divides by something that may be zero, or compiles a pattern that may be none.
    #[doc(hidden)]
    pub fn may_fail(&self, policy: &Policy) -> bool {
        may_fail(policy, &self.expr)
    }

    /// The whole numbers that it, or something that it calls, names.
    #[doc(hidden)]
    pub fn whole_numbers(&self, policy: &Policy) -> Vec<i64> {
        let literals = literals_in(policy, [&self.expr]).into_iter();
        let numbers = literals.filter_map(|literal| match literal {
            Value::Int(number) => Some(number),
            _ => None,
        });
        numbers.collect()
    }

    /// How often it asks `any` or `all` of one of its readings, which is a list. None if it looks at that list in
    /// another way than by those, or by asking whether it is empty.
    #[doc(hidden)]
    pub fn quantifiers_over(&self, policy: &Policy, at: usize) -> Option<usize> {
        count_quantifiers(policy, &self.expr, at)
    }
}

fn may_fail(policy: &Policy, expr: &Expr) -> bool {
    policy.reaches(expr, &|part| match divisor_of(part) {
        Some(Expr::Literal(divisor)) => *divisor == Value::Int(0),
        Some(Expr::Constant(at)) => policy.constants[*at].value == Value::Int(0),
        Some(_) => true,
        None => matches!(part, Expr::Builtin(Builtin::ComputedGlob, _)),
    })
}

/// None if this is no division.
fn divisor_of(expr: &Expr) -> Option<&Expr> {
    let Expr::Builtin(Builtin::Divide | Builtin::DivideWhole | Builtin::Remainder, operands) = expr
    else {
        return None;
    };
    Some(match &operands[1] {
        Expr::Builtin(Builtin::AsDecimal, number) => &number[0],
        divisor => divisor,
    })
}

/// A condition under which an expression does not fail as `may_fail` says that it may. None if there is none to give.
pub(super) fn precondition(policy: &Policy, expr: &Expr) -> Option<Expr> {
    const TRUE: Expr = Expr::Literal(Value::Bool(true));
    if !may_fail(policy, expr) {
        return Some(TRUE);
    }
    let of = |part: &Expr| precondition(policy, part);
    let mut needed = Vec::new();
    match expr {
        // A term is evaluated only if those before it have left the answer open.
        Expr::And(terms) | Expr::Or(terms) => {
            let mut settled = Vec::new();
            for term in terms {
                needed.push(Expr::Or([&settled[..], &[of(term)?]].concat()));
                settled.push(match expr {
                    Expr::And(_) => Expr::Not(Box::new(term.clone())),
                    _ => term.clone(),
                });
            }
        }
        Expr::Choose(arms, last) => {
            let mut guarded = Vec::new();
            for (condition, value) in arms {
                guarded.push((
                    Expr::Not(Box::new(of(condition)?)),
                    Expr::Literal(Value::Bool(false)),
                ));
                guarded.push((condition.clone(), of(value)?));
            }
            needed.push(Expr::Choose(guarded, Box::new(of(last)?)));
        }
        Expr::Let(parts) => {
            let [local, body] = &**parts;
            needed.extend([of(local)?, Expr::Let(Box::new([local.clone(), of(body)?]))]);
        }
        Expr::Iterate(_, list, bodies) => {
            needed.push(of(list)?);
            for body in bodies {
                needed.push(Expr::Iterate(Iteration::All, list.clone(), vec![of(body)?]));
            }
        }
        Expr::Call(..)
        | Expr::Decide(..)
        | Expr::RuleOf(..)
        | Expr::Builtin(Builtin::ComputedGlob, _) => return None,
        _ => {
            let mut children = Vec::new();
            expr.for_each_child(|child| children.push(child));
            needed = children.into_iter().map(of).collect::<Option<_>>()?;
            if let Some(divisor) = divisor_of(expr) {
                needed.push(Expr::binary(
                    Operator::NotEqual,
                    divisor.clone(),
                    Expr::Literal(Value::Int(0)),
                ));
            }
        }
    }
    Some(Expr::And(needed))
}

fn count_quantifiers(policy: &Policy, expr: &Expr, parameter: usize) -> Option<usize> {
    let is_list = |part: &Expr| *part == Expr::Parameter(parameter);
    let has_no_items =
        |part: &Expr| *part == Expr::NONE || *part == Expr::Literal(Value::List([].into()));
    match expr {
        _ if !expr.contains(&is_list) => Some(0),
        Expr::Parameter(_) => None,
        // A body is evaluated once for each item, so it could ask any number of times.
        Expr::Iterate(_, _, bodies) if bodies.iter().any(|body| body.contains(&is_list)) => None,
        Expr::Iterate(Iteration::Any | Iteration::All, list, _) if is_list(list) => Some(1),
        Expr::Builtin(Builtin::IsEmpty, operands) if is_list(&operands[0]) => Some(0),
        Expr::Binary(Operator::Equal | Operator::NotEqual, sides)
            if sides.iter().any(is_list) && sides.iter().any(has_no_items) =>
        {
            Some(0)
        }
        Expr::Binary(Operator::In | Operator::NotIn, sides) if is_list(&sides[1]) => {
            Some(1 + count_quantifiers(policy, &sides[0], parameter)?)
        }
        Expr::Call(function, arguments) => {
            let body = &policy.functions[*function].body;
            let counts = arguments.iter().enumerate().map(|(at, argument)| {
                if is_list(argument) {
                    count_quantifiers(policy, body, at)
                } else {
                    count_quantifiers(policy, argument, parameter)
                }
            });
            counts.sum()
        }
        _ => {
            let mut counts = Vec::new();
            expr.for_each_child(|child| counts.push(count_quantifiers(policy, child, parameter)));
            counts.into_iter().sum()
        }
    }
}

impl Computed {
    /// How many items it has, if it is a list that is the same in every run.
    pub fn length(&self, policy: &Policy) -> Option<usize> {
        match self {
            Computed::List(items) => Some(items.len()),
            Computed::Expression(list) => match &list.expr {
                Expr::List(items) => Some(items.len()),
                Expr::Literal(list) => Some(list.items().len()),
                Expr::Constant(id) => Some(policy.constants[*id].value.items().len()),
                _ => None,
            },
            Computed::Literal(_) | Computed::Record(_) => None,
        }
    }

    /// Whether it may fail to give a value of the type, which can ask more than the checker knows.
    pub fn may_fail(&self, policy: &Policy, ty: &ValueType) -> bool {
        self.may_miss(policy, &ty.ty)
    }

    fn may_miss(&self, policy: &Policy, ty: &Type) -> bool {
        match self {
            Computed::Literal(_) => false,
            Computed::Expression(expression) => {
                expression.may_fail(policy) || !policy.converts(&expression.ty, ty)
            }
            Computed::List(items) => {
                let element = ty.present().element().unwrap_or(&Type::Error);
                items.iter().any(|item| item.may_miss(policy, element))
            }
            Computed::Record(given) => {
                let (variant, fields) = self.variant_of(policy, ty);
                let may_miss = |field: &Field| {
                    let value = given.get(field.name.text());
                    value.is_some_and(|value| value.may_miss(policy, &field.ty))
                };
                variant.is_none() || fields.iter().any(may_miss)
            }
        }
    }

    /// For a record, its variant and the fields of that. There are none if its tag is computed.
    pub(super) fn variant_of<'p>(
        &self,
        policy: &'p Policy,
        ty: &Type,
    ) -> (Option<u32>, &'p [Field]) {
        let find = || {
            let definition = &policy.types[ty.present().definition()?];
            let mut variant = 0;
            if let (Computed::Record(given), Sort::Union) = (self, definition.sort) {
                let tag = given.get(definition.variants[0].fields[0].name.text())?;
                variant = definition.variant(tag.to_literal()?.as_str()?)?;
            }
            Some((
                Some(variant),
                &definition.variants[variant as usize].fields[..],
            ))
        };
        find().unwrap_or_default()
    }
}
