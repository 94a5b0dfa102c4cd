//! Evaluates an expression for all inputs at once.
//!
//! Enums, booleans, options and comparisons with literals are exact. Anything else is an unknown that may take any
//! value, and is the same unknown wherever it is written the same. So a set found here holds every real input, and
//! perhaps some that cannot occur: if it is empty, that is a proof.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use kittyc_grammar::ast::Operator;
use rustc_hash::FxBuildHasher;

use super::decimals;
use super::diagram::{ALL, Diagram, EMPTY, Set, TooHard};
use crate::policy::builtin::{Builtin, Iteration};
use crate::policy::ir::{Decision, Expr, Policy};
use crate::policy::types::{Sort, Type};
use crate::policy::value::Value;

pub type Known<T> = Result<T, TooHard>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    Exactly(Value),
    /// Some value that is not `none`.
    Unknown(usize),
}

/// What the value is, for each of some disjoint sets of inputs.
pub type Cases = Rc<[(Set, Leaf)]>;

pub struct Unknown {
    /// `Error` where it is not known.
    pub ty: Type,
    /// 0 if it is `none`.
    pub presence: Option<usize>,
    /// Its number, its variant, or the position of its text among the literals.
    pub variable: usize,
    cases: Cases,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub parameters: Vec<Cases>,
    locals: Vec<Cases>,
}

impl Scope {
    pub fn new(parameters: Vec<Cases>) -> Scope {
        Scope {
            parameters,
            locals: vec![],
        }
    }
}

pub struct Symbolic<'p> {
    pub policy: &'p Policy,
    pub sets: Diagram,
    /// By how each is written.
    pub unknowns: IndexMap<String, Unknown, FxBuildHasher>,
    /// Values that have no number of their own.
    pub literals: IndexSet<Value, FxBuildHasher>,
    named: IndexSet<Cases, FxBuildHasher>,
}

pub fn exactly(value: Value) -> Cases {
    Rc::new([(ALL, Leaf::Exactly(value))])
}

pub fn field_key(of: usize, name: &str) -> String {
    format!("#{of}.{name}")
}

impl<'p> Symbolic<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        let (unknowns, literals, named) = Default::default();
        Symbolic {
            policy,
            sets: Diagram::new(),
            unknowns,
            literals,
            named,
        }
    }

    pub fn unknown(&mut self, key: String, ty: &Type) -> Known<Cases> {
        if let Some(known) = self.unknowns.get(&key) {
            return Ok(known.cases.clone());
        }
        let variants = ty.present().definition().map(|id| &self.policy.types[id]);
        let all: Option<Vec<Value>> = match (ty.present(), variants) {
            (Type::Bool, _) => Some(vec![Value::Bool(false), Value::Bool(true)]),
            (_, Some(ty)) if ty.sort == Sort::Enum => {
                Some((0..ty.variants.len() as u32).map(Value::Enum).collect())
            }
            _ => None,
        };
        let count = all
            .as_ref()
            .map(Vec::len)
            .or(variants.map(|ty| ty.variants.len()));
        let variable = match count {
            Some(count) => self.sets.variable(0, count as i64 - 1),
            None => self.sets.variable(i64::MIN, i64::MAX),
        };
        let presence = (ty.is_optional() || *ty == Type::Error).then(|| self.sets.variable(0, 1));
        let present = presence.map_or(ALL, |presence| self.sets.between(presence, 1, 1));
        let mut cases = vec![(self.sets.without(ALL, present)?, Leaf::Exactly(Value::None))];
        match all {
            Some(values) => cases.extend(self.one_of(variable, values, present)?),
            None => cases.push((present, Leaf::Unknown(self.unknowns.len()))),
        }
        let cases = self.merged(cases)?;
        self.unknowns.insert(
            key,
            Unknown {
                ty: ty.present().clone(),
                presence,
                variable,
                cases: cases.clone(),
            },
        );
        Ok(cases)
    }

    pub fn one_of(
        &mut self,
        variable: usize,
        values: Vec<Value>,
        within: Set,
    ) -> Known<Vec<(Set, Leaf)>> {
        let case = |(at, value)| {
            let is_it = self.sets.between(variable, at, at);
            Ok((self.sets.and(within, is_it)?, Leaf::Exactly(value)))
        };
        (0..).zip(values).map(case).collect()
    }

    fn merged(&mut self, cases: Vec<(Set, Leaf)>) -> Known<Cases> {
        self.sets.spend(cases.len() / 4)?;
        let mut by_leaf: IndexMap<Leaf, Set, FxBuildHasher> = IndexMap::default();
        for (set, leaf) in cases.into_iter().filter(|(set, _)| *set != EMPTY) {
            let joined = by_leaf.entry(leaf).or_insert(EMPTY);
            *joined = self.sets.or(*joined, set)?;
        }
        Ok(by_leaf.into_iter().map(|(leaf, set)| (set, leaf)).collect())
    }

    fn within(&mut self, set: Set, cases: &[(Set, Leaf)], out: &mut Vec<(Set, Leaf)>) -> Known<()> {
        cases.iter().try_for_each(|(case, leaf)| {
            self.sets
                .and(set, *case)
                .map(|both| out.push((both, leaf.clone())))
        })
    }

    fn is(&mut self, cases: &Cases, value: Value) -> Known<Set> {
        self.compare(Operator::Equal, cases, &exactly(value))
    }

    /// The inputs for which a condition holds.
    pub fn truth(&mut self, expr: &Expr, scope: &Scope) -> Known<Set> {
        self.sets.spend(1)?;
        match expr {
            Expr::Not(inner) => self
                .truth(inner, scope)
                .and_then(|holds| self.sets.without(ALL, holds)),
            Expr::And(terms) => terms.iter().try_fold(ALL, |so_far, term| {
                self.truth(term, scope)
                    .and_then(|holds| self.sets.and(so_far, holds))
            }),
            Expr::Or(terms) => terms.iter().try_fold(EMPTY, |so_far, term| {
                self.truth(term, scope)
                    .and_then(|holds| self.sets.or(so_far, holds))
            }),
            Expr::Binary(Operator::In, sides) => self.membership(&sides[0], &sides[1], scope),
            Expr::Binary(Operator::NotIn, sides) => self
                .membership(&sides[0], &sides[1], scope)
                .and_then(|is_in| self.sets.without(ALL, is_in)),
            Expr::Binary(operator, sides) if *operator != Operator::OrElse => {
                let left = self.value(&sides[0], scope)?;
                let right = self.value(&sides[1], scope)?;
                self.compare(*operator, &left, &right)
            }
            Expr::IsVariant(of, variant) => {
                self.value(of, scope)?
                    .iter()
                    .try_fold(EMPTY, |so_far, (set, leaf)| {
                        let is_it = match leaf {
                            Leaf::Exactly(value) => Set::from(value.variant() == Some(*variant)),
                            Leaf::Unknown(at) => self.sets.between(
                                self.unknowns[*at].variable,
                                (*variant).into(),
                                (*variant).into(),
                            ),
                        };
                        self.sets
                            .and(*set, is_it)
                            .and_then(|both| self.sets.or(so_far, both))
                    })
            }
            _ => self
                .value(expr, scope)
                .and_then(|cases| self.is(&cases, Value::Bool(true))),
        }
    }

    fn membership(&mut self, item: &Expr, list: &Expr, scope: &Scope) -> Known<Set> {
        let item = self.value(item, scope)?;
        if let Expr::List(items) = list {
            return items.iter().try_fold(EMPTY, |so_far, other| {
                let other = self.value(other, scope)?;
                self.compare(Operator::Equal, &item, &other)
                    .and_then(|same| self.sets.or(so_far, same))
            });
        }
        self.value(list, scope)?
            .iter()
            .try_fold(EMPTY, |so_far, (set, list)| {
                let is_in = match list {
                    Leaf::Exactly(list) => list.items().iter().try_fold(EMPTY, |any, other| {
                        self.is(&item, other.clone())
                            .and_then(|same| self.sets.or(any, same))
                    })?,
                    Leaf::Unknown(list) => {
                        let key = format!("{} in #{list}", self.name(&item));
                        self.guess(key)?
                    }
                };
                self.sets
                    .and(*set, is_in)
                    .and_then(|both| self.sets.or(so_far, both))
            })
    }

    /// A condition about which nothing is known.
    fn guess(&mut self, key: String) -> Known<Set> {
        self.unknown(key, &Type::Bool)
            .and_then(|cases| self.is(&cases, Value::Bool(true)))
    }

    fn compare(&mut self, operator: Operator, left: &Cases, right: &Cases) -> Known<Set> {
        let (a, b, is_strict, is_negated) = match operator {
            Operator::Equal | Operator::NotEqual => {
                (left, right, false, operator == Operator::NotEqual)
            }
            Operator::Less | Operator::GreaterOrEqual => {
                (left, right, true, operator == Operator::GreaterOrEqual)
            }
            _ => (right, left, true, operator == Operator::LessOrEqual),
        };
        self.sets.spend(a.len() * b.len() / 16)?;
        let mut holds = EMPTY;
        for ((in_a, a), (in_b, b)) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
            let here = if is_strict {
                self.less(a, b)?
            } else {
                self.equal(a, b)?
            };
            let here = self
                .sets
                .and(here, *in_a)
                .and_then(|here| self.sets.and(here, *in_b))?;
            holds = self.sets.or(holds, here)?;
        }
        if is_negated {
            self.sets.without(ALL, holds)
        } else {
            Ok(holds)
        }
    }

    fn equal(&mut self, a: &Leaf, b: &Leaf) -> Known<Set> {
        Ok(match (a, b) {
            (Leaf::Exactly(_), Leaf::Exactly(_)) => Set::from(a == b),
            (Leaf::Unknown(x), Leaf::Unknown(y)) if x == y => ALL,
            (Leaf::Unknown(x), Leaf::Unknown(y)) => {
                self.guess(format!("#{} == #{}", x.min(y), x.max(y)))?
            }
            (Leaf::Exactly(value), Leaf::Unknown(at))
            | (Leaf::Unknown(at), Leaf::Exactly(value)) => {
                match (value, self.place_of(value, *at)) {
                    (Value::None, _) => EMPTY,
                    (_, Some(number)) => {
                        self.sets
                            .between(self.unknowns[*at].variable, number, number)
                    }
                    // The variable of a record is its variant, and that of a number has no place for this one.
                    (Value::Record(..) | Value::Int(_) | Value::Decimal(_), _) => {
                        self.guess(format!("#{at} == {value:?}"))?
                    }
                    _ => {
                        // Counted from 1, so that 0 is a value that no literal has.
                        let position = self.literals.insert_full(value.clone()).0 as i128 + 1;
                        self.sets
                            .between(self.unknowns[*at].variable, position, position)
                    }
                }
            }
        })
    }

    /// The value of an unknown's variable that stands for this value alone, if it has an order.
    /// Times have none, since they are finer than a variable is.
    fn place_of(&self, value: &Value, unknown: usize) -> Option<i128> {
        match value {
            _ if self.unknowns[unknown].ty == Type::Decimal => {
                decimals::place_of(value.as_decimal()?)
            }
            Value::Int(number) | Value::Millis(number) => Some((*number).into()),
            Value::Enum(variant) => Some((*variant).into()),
            _ => None,
        }
    }

    /// An unknown that was taken for a whole number gets a second variable, on the finer scale.
    fn as_decimal(&mut self, number: &Cases) -> Known<Cases> {
        let mut cases = Vec::new();
        for (set, leaf) in number.iter() {
            match leaf {
                Leaf::Unknown(at) if self.unknowns[*at].ty != Type::Decimal => {
                    let finer = self.unknown(format!("decimal #{at}"), &Type::Decimal)?;
                    self.within(*set, &finer, &mut cases)?;
                }
                _ => cases.push((*set, leaf.clone())),
            }
        }
        self.merged(cases)
    }

    fn less(&mut self, a: &Leaf, b: &Leaf) -> Known<Set> {
        Ok(match (a, b) {
            (Leaf::Exactly(a), Leaf::Exactly(b)) => Set::from(a < b),
            _ if a == b => EMPTY,
            (Leaf::Unknown(at), Leaf::Exactly(value))
                if let Some(bound) = self.place_of(value, *at) =>
            {
                self.sets
                    .between(self.unknowns[*at].variable, i128::MIN, bound - 1)
            }
            (Leaf::Exactly(value), Leaf::Unknown(at))
                if let Some(bound) = self.place_of(value, *at) =>
            {
                self.sets
                    .between(self.unknowns[*at].variable, bound + 1, i128::MAX)
            }
            _ => self.guess(format!("{a:?} < {b:?}"))?,
        })
    }

    pub fn value(&mut self, expr: &Expr, scope: &Scope) -> Known<Cases> {
        self.sets.spend(1)?;
        let policy = self.policy;
        let mut cases = Vec::new();
        match expr {
            Expr::Literal(value) => return Ok(exactly(value.clone())),
            Expr::Constant(at) => return Ok(exactly(policy.constants[*at].value.clone())),
            Expr::Parameter(at) => return Ok(scope.parameters[*at].clone()),
            Expr::Local(level) => return Ok(scope.locals[*level].clone()),
            Expr::Let(parts) => {
                let mut inner = scope.clone();
                inner.locals.push(self.value(&parts[0], scope)?);
                return self.value(&parts[1], &inner);
            }
            Expr::Call(at, arguments) => {
                return self
                    .arguments(arguments, scope)
                    .and_then(|inner| self.value(&policy.functions[*at].body, &inner));
            }
            Expr::Decide(at, arguments) | Expr::RuleOf(at, arguments)
                if policy.decisions[*at].is_first_match() =>
            {
                let decision = &policy.decisions[*at];
                let inner = self.arguments(arguments, scope)?;
                let firing = self.firing(decision, &inner)?;
                let names = decision
                    .rules
                    .iter()
                    .zip(&firing.fires)
                    .map(|(rule, fires)| (*fires, Leaf::Exactly(Value::text(rule.name.text()))));
                cases = if let Expr::RuleOf(..) = expr {
                    names.collect()
                } else {
                    firing.result.to_vec()
                };
            }
            Expr::Field(of, positions) => {
                for (set, leaf) in self.value(of, scope)?.iter() {
                    let field = self.field(leaf, positions)?;
                    self.within(*set, &field, &mut cases)?;
                }
            }
            Expr::Choose(arms, last) => {
                let mut left = ALL;
                for (condition, value) in arms {
                    let holds = self.truth(condition, scope)?;
                    let value = self.value(value, scope)?;
                    self.sets
                        .and(left, holds)
                        .and_then(|taken| self.within(taken, &value, &mut cases))?;
                    left = self.sets.without(left, holds)?;
                }
                self.value(last, scope)
                    .and_then(|value| self.within(left, &value, &mut cases))?;
            }
            Expr::Binary(Operator::OrElse, sides) => {
                let first = self.value(&sides[0], scope)?;
                let second = self.value(&sides[1], scope)?;
                cases.extend(present(&first));
                self.is(&first, Value::None)
                    .and_then(|absent| self.within(absent, &second, &mut cases))?;
            }
            Expr::Builtin(Builtin::AsDecimal, number) => {
                let number = self.value(&number[0], scope)?;
                return self.as_decimal(&number);
            }
            Expr::Binary(Operator::Add | Operator::Subtract, _) => return self.opaque(expr, scope),
            Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Binary(..) | Expr::IsVariant(..) => {
                let holds = self.truth(expr, scope)?;
                cases = vec![
                    (holds, Leaf::Exactly(Value::Bool(true))),
                    (
                        self.sets.without(ALL, holds)?,
                        Leaf::Exactly(Value::Bool(false)),
                    ),
                ];
            }
            _ => return self.opaque(expr, scope),
        }
        self.merged(cases)
    }

    fn arguments(&mut self, arguments: &[Expr], scope: &Scope) -> Known<Scope> {
        arguments
            .iter()
            .map(|argument| self.value(argument, scope))
            .collect::<Known<_>>()
            .map(Scope::new)
    }

    fn field(&mut self, of: &Leaf, positions: &[u32]) -> Known<Cases> {
        let at = match of {
            Leaf::Exactly(Value::Record(variant, fields)) => {
                return Ok(exactly(
                    fields
                        .get(positions[*variant as usize] as usize)
                        .cloned()
                        .unwrap_or(Value::None),
                ));
            }
            Leaf::Exactly(_) => return Ok(exactly(Value::None)),
            Leaf::Unknown(at) => *at,
        };
        let variants = self.unknowns[at]
            .ty
            .definition()
            .map_or(&[][..], |id| &self.policy.types[id].variants);
        let fields: Vec<_> = variants
            .iter()
            .zip(positions)
            .filter_map(|(variant, at)| variant.fields.get(*at as usize))
            .collect();
        let ty = fields
            .iter()
            .try_fold(Type::Never, |shared, field| shared.join(&field.ty))
            .filter(|_| !fields.is_empty());
        self.unknown(
            fields.first().map_or_else(
                || format!("#{at}{positions:?}"),
                |field| field_key(at, field.name.text()),
            ),
            &ty.unwrap_or(Type::Error),
        )
    }

    fn opaque(&mut self, expr: &Expr, scope: &Scope) -> Known<Cases> {
        let ty = match expr {
            Expr::Matches(..) | Expr::Iterate(Iteration::Any | Iteration::All, ..) => Type::Bool,
            Expr::Iterate(Iteration::Find | Iteration::MaxBy | Iteration::MinBy, ..)
            | Expr::Builtin(Builtin::First | Builtin::Last, _) => Type::Error,
            Expr::Builtin(builtin, _) if builtin.signature(&Type::Text).1 == Type::Bool => {
                Type::Bool
            }
            // Of no known type, but never `none`.
            _ => Type::Never,
        };
        let mut key = String::new();
        self.spell(expr, scope, &mut key)?;
        self.unknown(key, &ty)
    }

    fn name(&mut self, cases: &Cases) -> String {
        format!("${}", self.named.insert_full(cases.clone()).0)
    }

    /// The expression with what each name stands for in its place.
    fn spell(&mut self, expr: &Expr, scope: &Scope, out: &mut String) -> Known<()> {
        self.sets.spend(1)?;
        *out += &match expr {
            Expr::Parameter(at) => self.name(&scope.parameters[*at]),
            Expr::Local(level) => scope.locals.get(*level).map_or_else(
                || format!("@{}", level - scope.locals.len()),
                |local| self.name(local),
            ),
            Expr::Literal(_) | Expr::Constant(_) => format!("{expr:?}"),
            Expr::Field(_, positions) => format!("field{positions:?}"),
            Expr::Binary(operator, _) => format!("{operator:?}"),
            Expr::Builtin(builtin, _) => format!("{builtin:?}"),
            Expr::Iterate(iteration, ..) => format!("each{iteration:?}"),
            Expr::Matches(_, pattern) => format!("matches{:?}", pattern.regex),
            Expr::Show(parts) => format!(
                "show{:?}",
                parts.iter().map(|(_, ty)| ty).collect::<Vec<_>>()
            ),
            Expr::Json(_, ty) => format!("json{ty:?}"),
            Expr::Record(number, _) | Expr::IsVariant(_, number) => {
                format!("{:?}{number}", std::mem::discriminant(expr))
            }
            Expr::Call(number, _) | Expr::Decide(number, _) | Expr::RuleOf(number, _) => {
                format!("{:?}{number}", std::mem::discriminant(expr))
            }
            _ => format!("{:?}", std::mem::discriminant(expr)),
        };
        let mut children = Vec::new();
        expr.for_each_child(|child| children.push(child));
        out.push('(');
        children
            .into_iter()
            .try_for_each(|child| self.spell(child, scope, out).map(|()| out.push(',')))?;
        out.push(')');
        Ok(())
    }

    pub fn firing(&mut self, decision: &Decision, scope: &Scope) -> Known<Firing> {
        let mut matches = Vec::new();
        let mut fires = Vec::new();
        let mut result = Vec::new();
        let mut unanswered = ALL;
        for rule in &decision.rules {
            let applies = rule.when.iter().try_fold(ALL, |so_far, clause| {
                self.truth(&clause.expr, scope)
                    .and_then(|holds| self.sets.and(so_far, holds))
            })?;
            let value = self.value(&rule.body.expr, scope)?;
            let absent = if rule.always_answers {
                EMPTY
            } else {
                self.is(&value, Value::None)?
            };
            let answers = self.sets.without(applies, absent)?;
            let wins = self.sets.and(answers, unanswered)?;
            self.within(wins, &present(&value).collect::<Vec<_>>(), &mut result)?;
            unanswered = self.sets.without(unanswered, answers)?;
            matches.push(answers);
            fires.push(wins);
        }
        Ok(Firing {
            matches,
            fires,
            unanswered,
            result: self.merged(result)?,
        })
    }
}

/// For each rule of a first match, the inputs that it would answer and those that reach it.
pub struct Firing {
    pub matches: Vec<Set>,
    pub fires: Vec<Set>,
    pub unanswered: Set,
    pub result: Cases,
}

fn present(cases: &Cases) -> impl Iterator<Item = (Set, Leaf)> {
    cases
        .iter()
        .filter(|(_, leaf)| *leaf != Leaf::Exactly(Value::None))
        .cloned()
}
