//! Turns a set of inputs into real ones. What the set leaves open is filled from the policy's own literals, and the
//! evaluator has the last word.

use rustc_hash::{FxHashMap, FxHashSet};

use super::decimals;
use super::diagram::{ALL, Set};
use super::symbolic::{Symbolic, field_key};
use crate::policy::ir::{Decision, Expr, Policy};
use crate::policy::types::{Field, Sort, Type};
use crate::policy::value::Value;

const ANY_TEXT: &str = "other";
const MOST_SIMPLIFICATIONS: usize = 30;
const TRIES: usize = 3000;
const LONGEST_LIST: i64 = 101;

pub struct Search<'s> {
    symbolic: &'s Symbolic<'s>,
    texts: Vec<Value>,
    numbers: Vec<i64>,
    model: FxHashMap<usize, i64>,
    /// The first try takes the plainest value everywhere.
    random: Option<u64>,
}

pub fn parameter_key(at: usize) -> String {
    format!("parameter {at}")
}

/// The arguments of the first try that `confirms` accepts.
pub fn find<T>(
    symbolic: &Symbolic,
    decision: &Decision,
    set: Option<Set>,
    confirms: impl Fn(&[Value]) -> Option<T>,
) -> Option<(Vec<Value>, T)> {
    let mut search = Search {
        symbolic,
        texts: vec![],
        numbers: vec![0, 1],
        model: FxHashMap::default(),
        random: None,
    };
    let mut seen = FxHashSet::default();
    for expr in super::super::check::expressions(decision) {
        search.learn(symbolic.policy, expr, &mut seen);
    }
    search.texts.extend(["", ANY_TEXT].map(Value::text));
    let mut arguments = (0..TRIES).find_map(|_| {
        search.model = symbolic
            .sets
            .member(set.unwrap_or(ALL), |choices| search.pick(choices));
        let arguments: Vec<Value> = decision
            .parameters
            .iter()
            .enumerate()
            .map(|(at, parameter)| search.value(&parameter.ty, Some(parameter_key(at)), 0))
            .collect();
        search.random.get_or_insert(0x9e37_79b9_7f4a_7c15);
        confirms(&arguments).map(|_| arguments)
    })?;
    // What plays no part in it is made plain, so that the reader sees what does.
    for (at, parameter) in decision.parameters.iter().enumerate() {
        for _ in 0..MOST_SIMPLIFICATIONS {
            let with = |value| {
                arguments[..at]
                    .iter()
                    .cloned()
                    .chain([value])
                    .chain(arguments[at + 1..].iter().cloned())
                    .collect::<Vec<_>>()
            };
            let mut tries = plainer(symbolic.policy, &arguments[at], &parameter.ty)
                .into_iter()
                .map(with);
            let Some(plain) = tries.find(|plain| confirms(plain).is_some()) else {
                break;
            };
            arguments = plain;
        }
    }
    confirms(&arguments).map(|confirmed| (arguments, confirmed))
}

/// The values that differ from this one by one simpler part.
fn plainer(policy: &Policy, value: &Value, ty: &Type) -> Vec<Value> {
    let replaced = |parts: &[Value], at: usize, new: Option<Value>| {
        parts[..at]
            .iter()
            .cloned()
            .chain(new)
            .chain(parts[at + 1..].iter().cloned())
            .collect()
    };
    let mut all = Vec::from_iter(ty.is_optional().then_some(Value::None));
    match (value, ty.present()) {
        (Value::Text(_), _) => all.push(Value::text(ANY_TEXT)),
        (Value::List(items), Type::List(element)) => {
            for (at, item) in items.iter().enumerate().take(8) {
                let options = [None]
                    .into_iter()
                    .chain(plainer(policy, item, element).into_iter().map(Some));
                all.extend(options.map(|new| Value::List(replaced(items, at, new))));
            }
        }
        (Value::Record(variant, values), Type::Named(id)) => {
            let ty = &policy.types[*id];
            for (at, field) in ty.variants[*variant as usize]
                .fields
                .iter()
                .enumerate()
                .skip(usize::from(ty.sort == Sort::Union))
            {
                let options = plainer(policy, &values[at], &field.ty).into_iter();
                all.extend(
                    options.map(|new| Value::Record(*variant, replaced(values, at, Some(new)))),
                );
            }
        }
        _ => {}
    }
    all.retain(|plain| plain != value);
    all
}

impl Search<'_> {
    fn learn(&mut self, policy: &Policy, expr: &Expr, seen: &mut FxHashSet<(bool, usize)>) {
        match expr {
            Expr::Literal(value) => self.learn_value(value),
            Expr::Constant(at) => self.learn_value(&policy.constants[*at].value),
            Expr::Call(at, _) if seen.insert((false, *at)) => {
                self.learn(policy, &policy.functions[*at].body, seen)
            }
            Expr::Decide(at, _) if seen.insert((true, *at)) => {
                for inner in super::super::check::expressions(&policy.decisions[*at]) {
                    self.learn(policy, inner, seen);
                }
            }
            Expr::Show(_) => return,
            _ => {}
        }
        expr.for_each_child(|child| self.learn(policy, child, seen));
    }

    fn learn_value(&mut self, value: &Value) {
        match value {
            Value::Text(_) if !self.texts.contains(value) => self.texts.push(value.clone()),
            Value::Int(number) | Value::Millis(number) => {
                self.numbers
                    .extend([number.saturating_sub(1), *number, number.saturating_add(1)])
            }
            Value::List(parts) | Value::Record(_, parts) => parts
                .iter()
                .take(100)
                .for_each(|part| self.learn_value(part)),
            _ => {}
        }
    }

    fn pick(&mut self, choices: usize) -> usize {
        self.random.as_mut().map_or(0, |state| {
            *state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (*state >> 33) as usize % choices
        })
    }

    fn value(&mut self, ty: &Type, key: Option<String>, depth: usize) -> Value {
        let symbolic = self.symbolic;
        let unknown = key.and_then(|key| symbolic.unknowns.get_full(&key));
        let chosen = |search: &Self, variable: Option<usize>| search.model.get(&variable?).copied();
        let number = chosen(self, unknown.map(|(.., unknown)| unknown.variable));
        let is_present = chosen(self, unknown.and_then(|(.., unknown)| unknown.presence))
            .map(|present| present == 1);
        if ty.is_optional() && !is_present.unwrap_or_else(|| depth < 4 && self.pick(2) == 1) {
            return Value::None;
        }
        let literal = number.and_then(|position| {
            symbolic
                .literals
                .get_index(usize::try_from(position).ok()?.checked_sub(1)?)
        });
        let mut or_pick = |choices: usize| {
            number.map_or_else(|| self.pick(choices), |number| number as usize % choices)
        };
        match ty.present() {
            Type::Bool => Value::Bool(or_pick(2) == 1),
            Type::Named(id) => {
                let ty = &symbolic.policy.types[*id];
                let variant = or_pick(ty.variants.len());
                let field = |field: &Field| {
                    self.value(
                        &field.ty,
                        unknown.map(|(at, ..)| field_key(at, field.name.text())),
                        depth + 1,
                    )
                };
                let mut fields: Vec<Value> =
                    ty.variants[variant].fields.iter().map(field).collect();
                fields
                    .iter_mut()
                    .take(usize::from(ty.sort == Sort::Union))
                    .for_each(|tag| *tag = Value::text(ty.variants[variant].name.text()));
                if ty.sort == Sort::Enum {
                    Value::Enum(variant as u32)
                } else {
                    Value::Record(variant as u32, fields.into())
                }
            }
            Type::Int | Type::Duration => {
                let any = self.pick(self.numbers.len());
                let number = number.unwrap_or(self.numbers[any]);
                if *ty.present() == Type::Int {
                    Value::Int(number)
                } else {
                    Value::Millis(number)
                }
            }
            Type::Decimal => match number {
                Some(place) => decimals::number_at(place),
                None => {
                    let any = self.pick(self.numbers.len());
                    Value::Int(self.numbers[any])
                }
            },
            // A literal of another type may have that position.
            wanted
                if let Some(literal) =
                    literal.filter(|literal| fits(symbolic.policy, literal, wanted)) =>
            {
                literal.clone()
            }
            Type::Time => Value::Time(
                jiff::Timestamp::from_second(self.pick(3) as i64 * 1_500_000_000)
                    .unwrap_or_default(),
            ),
            Type::List(element) => {
                // Now and then as long as a number of the policy, which may be what its length is compared with.
                let short = self.pick(if depth < 3 { 4 } else { 1 });
                let any = self.pick(4 * self.numbers.len());
                let long = self
                    .numbers
                    .get(any)
                    .filter(|length| depth == 0 && (0..=LONGEST_LIST).contains(*length));
                Value::List(
                    (0..long.map_or(short, |long| *long as usize))
                        .map(|_| self.value(element, None, depth + 1))
                        .collect(),
                )
            }
            wanted => {
                let any = self.pick(self.texts.len());
                let text = if self.random.is_none() {
                    ANY_TEXT
                } else {
                    self.texts[any].as_text()
                };
                symbolic
                    .policy
                    .read_text(text, wanted)
                    .unwrap_or_else(|| Value::text(ANY_TEXT))
            }
        }
    }
}

fn fits(policy: &Policy, value: &Value, ty: &Type) -> bool {
    match (value, ty.present()) {
        (Value::None, _) => ty.is_optional(),
        (Value::List(items), Type::List(element)) => {
            items.iter().all(|item| fits(policy, item, element))
        }
        (Value::Text(text), wanted) => policy.read_text(text, wanted).as_ref() == Some(value),
        (Value::Enum(variant), Type::Named(id)) => {
            policy.types[*id].sort == Sort::Enum
                && (*variant as usize) < policy.types[*id].variants.len()
        }
        (Value::Time(_), Type::Time)
        | (Value::Int(_), Type::Int | Type::Decimal)
        | (Value::Decimal(_), Type::Decimal)
        | (Value::Bool(_), Type::Bool)
        | (Value::Millis(_), Type::Duration) => true,
        _ => false,
    }
}
