//! The evaluator. The checker has ruled out recursion, deep nesting and wrong types; fuel bounds the rest.

#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing
)]

mod arithmetic;
mod builtin;
mod decide;
mod fault;
mod pairs;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::discriminant;

use kittyc_grammar::ast::Operator;
use smallvec::SmallVec;

pub(crate) use decide::{Broken, Decided};
pub(crate) use fault::Fault;

use super::ir::{Expr, Policy};
use super::pattern::Pattern;
use super::value::Value;
use crate::limits::FUEL;

/// The one look that a policy has at the world. Paths are relative and have no `..`.
pub trait Tree {
    fn exists(&self, path: &str) -> bool;
    fn is_file(&self, path: &str) -> bool;
}

/// A working tree with nothing in it.
pub struct NoTree;

impl Tree for NoTree {
    fn exists(&self, _: &str) -> bool {
        false
    }

    fn is_file(&self, _: &str) -> bool {
        false
    }
}

pub(crate) type Evaluated<T> = Result<T, Fault>;
pub(crate) type Arguments = SmallVec<[Value; 4]>;

#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    parameters: &'a [Value],
    innermost: Option<&'a Local<'a>>,
}

struct Local<'a> {
    level: usize,
    value: &'a Value,
    outer: Option<&'a Local<'a>>,
}

impl<'a> Env<'a> {
    pub fn new(parameters: &'a [Value]) -> Self {
        Env {
            parameters,
            innermost: None,
        }
    }

    pub fn with<T>(self, value: &Value, then: impl FnOnce(Env) -> T) -> T {
        let local = Local {
            level: self.innermost.map_or(0, |local| local.level + 1),
            value,
            outer: self.innermost,
        };
        then(Env {
            parameters: self.parameters,
            innermost: Some(&local),
        })
    }

    fn local(self, level: usize) -> Option<&'a Value> {
        std::iter::successors(self.innermost, |local| local.outer)
            .find(|l| l.level == level)
            .map(|l| l.value)
    }
}

/// Answers from the tree, keyed as `exists:PATH` or `is_file:PATH`.
pub(crate) type Answers = BTreeMap<String, bool>;

pub(crate) struct Evaluator<'p> {
    policy: &'p Policy,
    tree: &'p dyn Tree,
    fuel: Cell<usize>,
    /// The computed patterns of `glob`, so that a loop compiles each once.
    globs: RefCell<BTreeMap<String, Pattern>>,
    pub answers: RefCell<Answers>,
    /// While this is `Some`, each decision called from outside any other is noted with its arguments.
    pub calls: RefCell<Option<Vec<(usize, Arguments)>>>,
}

impl<'p> Evaluator<'p> {
    pub fn new(policy: &'p Policy, tree: &'p dyn Tree) -> Self {
        Evaluator {
            policy,
            tree,
            fuel: Cell::new(FUEL),
            globs: RefCell::default(),
            answers: RefCell::default(),
            calls: RefCell::default(),
        }
    }

    /// For trying many small inputs.
    pub fn with_little_fuel(self) -> Self {
        Evaluator {
            fuel: Cell::new(FUEL / 2000),
            ..self
        }
    }

    fn spend(&self, amount: usize) -> Evaluated<()> {
        self.fuel.set(
            self.fuel
                .get()
                .checked_sub(amount)
                .ok_or(Fault::OutOfFuel)?,
        );
        Ok(())
    }

    /// Paying for the whole of each new value keeps shared parts from growing it exponentially for free.
    fn built(&self, value: Value) -> Evaluated<Value> {
        self.spend(value.weight()).map(|()| value)
    }

    /// A list can hold one long text many times over, so its size is checked before it is written out.
    fn pay_for_writing(&self, value: &Value) -> Evaluated<()> {
        builtin::fits(value.weight().saturating_mul(8))?;
        self.spend(value.weight().saturating_mul(8))
    }

    /// Most conditions compare two leaves, which needs no call.
    #[inline(always)]
    pub fn holds(&self, expr: &Expr, env: Env) -> Evaluated<bool> {
        if let Expr::Binary(operator, sides) = expr
            && let [left, right] = &**sides
            && let (Some(left), Some(right)) = (self.leaf(left, env), self.leaf(right, env))
            && !is_arithmetic(*operator)
        {
            return self.compare(*operator, left, right);
        }
        self.test(expr, env)
    }

    fn test(&self, expr: &Expr, env: Env) -> Evaluated<bool> {
        self.spend(1)?;
        match expr {
            Expr::Not(inner) => self.holds(inner, env).map(|holds| !holds),
            Expr::And(terms) | Expr::Or(terms) => {
                let decisive = matches!(expr, Expr::Or(_));
                for term in terms {
                    if self.holds(term, env)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Expr::Binary(operator, sides) if !is_arithmetic(*operator) => {
                let [left, right] = &**sides;
                self.compare(
                    *operator,
                    &*self.value(left, env)?,
                    &*self.value(right, env)?,
                )
            }
            Expr::IsVariant(of, variant) => Ok(self.value(of, env)?.variant() == Some(*variant)),
            Expr::Matches(text, pattern) => {
                let text = self.value(text, env)?;
                self.is_match(pattern, text.as_text())
            }
            _ => Ok(*self.value(expr, env)? == Value::Bool(true)),
        }
    }

    fn is_match(&self, pattern: &Pattern, text: &str) -> Evaluated<bool> {
        self.spend(pattern.cost(text))?;
        Ok(pattern.is_match(text))
    }

    #[inline(always)]
    fn compare(&self, operator: Operator, left: &Value, right: &Value) -> Evaluated<bool> {
        let is_membership = matches!(operator, Operator::In | Operator::NotIn);
        let comparisons = if is_membership {
            right.items().len().max(1)
        } else {
            1
        };
        self.spend(left.weight().saturating_mul(comparisons))?;
        Ok(match operator {
            Operator::Equal => are_equal(left, right),
            Operator::NotEqual => !are_equal(left, right),
            Operator::Less => left < right,
            Operator::LessOrEqual => left <= right,
            Operator::Greater => left > right,
            Operator::GreaterOrEqual => left >= right,
            _ => {
                right.items().iter().any(|item| are_equal(left, item)) == (operator == Operator::In)
            }
        })
    }

    /// Leaves are most of any expression, so they are read in place.
    #[inline(always)]
    fn leaf<'a>(&self, expr: &'a Expr, env: Env<'a>) -> Option<&'a Value>
    where
        'p: 'a,
    {
        match expr {
            Expr::Literal(value) => Some(value),
            Expr::Parameter(at) => env.parameters.get(*at),
            Expr::Constant(at) => self
                .policy
                .constants
                .get(*at)
                .map(|constant| &constant.value),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn value<'a>(&self, expr: &'a Expr, env: Env<'a>) -> Evaluated<Cow<'a, Value>>
    where
        'p: 'a,
    {
        match self.leaf(expr, env) {
            Some(leaf) => Ok(Cow::Borrowed(leaf)),
            None => self.branch(expr, env),
        }
    }

    fn branch<'a>(&self, expr: &'a Expr, env: Env<'a>) -> Evaluated<Cow<'a, Value>>
    where
        'p: 'a,
    {
        self.spend(1)?;
        match expr {
            Expr::Parameter(_) | Expr::Constant(_) => Err(Fault::Unchecked),
            Expr::Local(level) => {
                // The search for a local passes over those inside it.
                self.spend(env.innermost.map_or(0, |local| local.level / 8))?;
                env.local(*level).map(Cow::Borrowed).ok_or(Fault::Unchecked)
            }
            Expr::Field(of, positions) => match self.value(of, env)? {
                Cow::Borrowed(record) => field(record, positions).map(Cow::Borrowed),
                Cow::Owned(record) => field(&record, positions).cloned().map(Cow::Owned),
            },
            Expr::Choose(arms, last) => {
                for (condition, value) in arms {
                    if self.holds(condition, env)? {
                        return self.value(value, env);
                    }
                }
                self.value(last, env)
            }
            Expr::Binary(Operator::OrElse, sides) => {
                let [first, second] = &**sides;
                let first = self.value(first, env)?;
                if matches!(*first, Value::None) {
                    self.value(second, env)
                } else {
                    Ok(first)
                }
            }
            Expr::Call(function, arguments) => {
                self.spend(8)?;
                let body = &self
                    .policy
                    .functions
                    .get(*function)
                    .ok_or(Fault::Unchecked)?
                    .body;
                // One argument is the usual case, and needs no copy.
                match arguments.as_slice() {
                    [only] => match self.value(only, env)? {
                        Cow::Borrowed(only) => {
                            self.value(body, Env::new(std::slice::from_ref(only)))
                        }
                        Cow::Owned(only) => self.owned(body, Env::new(&[only])).map(Cow::Owned),
                    },
                    _ => self
                        .owned(body, Env::new(&self.values(arguments, env)?))
                        .map(Cow::Owned),
                }
            }
            _ => self.compute(expr, env).map(Cow::Owned),
        }
    }

    #[inline]
    pub fn owned(&self, expr: &Expr, env: Env) -> Evaluated<Value> {
        self.value(expr, env).map(Cow::into_owned)
    }

    fn values(&self, exprs: &[Expr], env: Env) -> Evaluated<Arguments> {
        self.spend(exprs.len())?;
        exprs.iter().map(|expr| self.owned(expr, env)).collect()
    }

    fn compute(&self, expr: &Expr, env: Env) -> Evaluated<Value> {
        match expr {
            Expr::List(items) => {
                self.built(Value::List(self.values(items, env)?.into_iter().collect()))
            }
            Expr::Record(variant, fields) => self.built(Value::Record(
                *variant,
                self.values(fields, env)?.into_iter().collect(),
            )),
            Expr::Binary(operator, sides) if is_arithmetic(*operator) => {
                let [left, right] = &**sides;
                self.built(arithmetic::add_or_subtract(
                    *operator,
                    &*self.value(left, env)?,
                    &*self.value(right, env)?,
                )?)
            }
            Expr::Let(parts) => {
                let [value, body] = &**parts;
                env.with(&*self.value(value, env)?, |env| self.owned(body, env))
            }
            Expr::Decide(decision, arguments) | Expr::RuleOf(decision, arguments) => self
                .call_decision(
                    *decision,
                    self.values(arguments, env)?,
                    matches!(expr, Expr::RuleOf(..)),
                ),
            Expr::Builtin(builtin, arguments) => {
                self.builtin(*builtin, &self.values(arguments, env)?)
            }
            Expr::Iterate(iteration, list, bodies) => {
                self.iterate(*iteration, self.value(list, env)?.items(), bodies, env)
            }
            Expr::Show(parts) => {
                let mut shown = String::new();
                for (part, ty) in parts {
                    let value = self.value(part, env)?;
                    self.pay_for_writing(&value)?;
                    shown += &self.policy.show(&value, ty);
                    builtin::fits(shown.len())?;
                }
                self.built(Value::text(&shown))
            }
            Expr::Json(of, ty) => {
                let value = self.value(of, env)?;
                self.pay_for_writing(&value)?;
                let json = self.policy.json_text(&value, ty);
                builtin::fits(json.len())?;
                self.built(Value::text(&json))
            }
            _ => self.holds(expr, env).map(Value::Bool),
        }
    }
}

/// The derived `==` is recursive, so it is never inlined.
#[inline(always)]
fn are_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => **left == **right,
        (Value::Enum(left), Value::Enum(right)) => left == right,
        _ => discriminant(left) == discriminant(right) && left == right,
    }
}

fn is_arithmetic(operator: Operator) -> bool {
    matches!(
        operator,
        Operator::Add | Operator::Subtract | Operator::OrElse
    )
}

fn field<'v>(of: &'v Value, positions: &[u32]) -> Evaluated<&'v Value> {
    let Value::Record(variant, fields) = of else {
        return Ok(&Value::None);
    };
    positions
        .get(*variant as usize)
        .and_then(|at| fields.get(*at as usize))
        .ok_or(Fault::Unchecked)
}
