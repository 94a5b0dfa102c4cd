//! Turns a set of inputs into real ones. What the set leaves open is filled from the literals of the expressions, and
//! the caller has the last word.

use std::cell::RefCell;

use indexmap::IndexSet;

use super::decimals;
use super::diagram::{Model, Set, nearest_to_zero};
use super::lists::ListPlan;
use super::symbolic::Symbolic;
use super::unknowns::field_key;
use crate::policy::ir::{Expr, Policy};
use crate::policy::types::{Sort, Type};
use crate::policy::value::Value;

const ANY_TEXT: &str = "other";
const MOST_SIMPLIFICATIONS: usize = 30;
/// The longest list that is made up for no reason, and the longest that is made because the set asks for it.
const LONGEST_RANDOM_LIST: i64 = 101;
const LONGEST_LIST: i128 = 1001;

/// What is looked for.
pub struct Wanted<'w> {
    pub set: Set,
    /// The key and the type of each input.
    pub inputs: Vec<(String, Type)>,
    /// The expressions whose literals are worth trying.
    pub expressions: Vec<&'w Expr>,
    pub tries: usize,
}

#[derive(Clone)]
pub struct Example {
    /// One for each input.
    pub values: Vec<Value>,
    /// The paths that the working tree has. None if nothing depends on the tree.
    pub paths: Option<Vec<String>>,
}

struct Search<'s> {
    symbolic: &'s Symbolic<'s>,
    texts: IndexSet<Value>,
    numbers: IndexSet<i64>,
    model: Model,
    /// The first try takes the plainest value everywhere.
    random: Option<u64>,
}

/// The first example that `confirms` accepts, made as plain as it still accepts.
pub fn find<T>(
    symbolic: &Symbolic,
    wanted: &Wanted,
    mut confirms: impl FnMut(&Example) -> Option<T>,
) -> Option<(Example, T)> {
    let mut search = Search::new(symbolic, &wanted.expressions);
    let (mut example, mut confirmed) = (0..wanted.tries).find_map(|_| {
        let example = search.next_example(wanted);
        confirms(&example).map(|confirmed| (example, confirmed))
    })?;
    // What plays no part in it is made plain, so that the reader sees what does.
    for (at, (_, ty)) in wanted.inputs.iter().enumerate() {
        for _ in 0..MOST_SIMPLIFICATIONS {
            let mut tries = plainer(symbolic.policy, &example.values[at], ty).into_iter();
            let Some(plain) = tries.find_map(|value| {
                let mut plain = example.clone();
                plain.values[at] = value;
                confirms(&plain).map(|confirmed| (plain, confirmed))
            }) else {
                break;
            };
            (example, confirmed) = plain;
        }
    }
    Some((example, confirmed))
}

/// The literals and constants in these expressions and in all that they call.
pub fn literals_in<'e>(
    policy: &Policy,
    expressions: impl IntoIterator<Item = &'e Expr>,
) -> Vec<Value> {
    let literals = RefCell::new(Vec::new());
    let take_note = |part: &Expr| {
        match part {
            Expr::Literal(value) => literals.borrow_mut().push(value.clone()),
            Expr::Constant(at) => literals
                .borrow_mut()
                .push(policy.constants[*at].value.clone()),
            _ => {}
        }
        false
    };
    for expr in expressions {
        policy.reaches(expr, &take_note);
    }
    literals.into_inner()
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
        (Value::Int(_) | Value::Decimal(_), _) => all.push(Value::Int(0)),
        (Value::Bool(_), _) => all.push(Value::Bool(false)),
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

impl<'s> Search<'s> {
    fn new(symbolic: &'s Symbolic<'s>, expressions: &[&Expr]) -> Search<'s> {
        const MOST_COMBINED: usize = 6;
        let mut search = Search {
            symbolic,
            texts: IndexSet::new(),
            numbers: [0, 1].into(),
            model: Model::default(),
            random: None,
        };
        let literals = literals_in(symbolic.policy, expressions.iter().copied());
        for literal in &literals {
            search.learn(literal);
        }
        search.texts.extend(["", ANY_TEXT].map(Value::text));
        // These solve a condition such as `n * 3 == 21`.
        let whole_numbers = literals.iter().filter_map(|literal| match literal {
            Value::Int(number @ 2..) => Some(*number),
            _ => None,
        });
        let operands = Vec::from_iter(whole_numbers.take(MOST_COMBINED));
        for a in &operands {
            for b in &operands {
                let results = [
                    a.checked_add(*b),
                    a.checked_sub(*b),
                    a.checked_mul(*b),
                    a.checked_div(*b),
                ];
                search.numbers.extend(results.into_iter().flatten());
            }
        }
        search
    }

    fn learn(&mut self, literal: &Value) {
        match literal {
            Value::Text(_) => {
                self.texts.insert(literal.clone());
            }
            Value::Int(number) | Value::Millis(number) => {
                self.numbers
                    .extend([number.saturating_sub(1), *number, number.saturating_add(1)]);
            }
            Value::List(parts) | Value::Record(_, parts) => {
                for part in parts.iter().take(100) {
                    self.learn(part);
                }
            }
            _ => {}
        }
    }

    fn next_example(&mut self, wanted: &Wanted) -> Example {
        let symbolic = self.symbolic;
        self.model = symbolic
            .sets
            .model(wanted.set, |choices| self.pick(choices));
        let inputs = wanted.inputs.iter();
        let values = inputs
            .map(|(key, ty)| self.value(ty, Some(key), 0))
            .collect();
        let mut paths = None;
        for (path, is_there) in &symbolic.paths {
            let variables = symbolic.sets.variables_of(*is_there);
            if variables
                .iter()
                .any(|variable| self.model.contains_key(variable))
            {
                let paths: &mut Vec<String> = paths.get_or_insert_default();
                if symbolic.sets.contains(*is_there, &self.model) && !paths.contains(path) {
                    paths.push(path.clone());
                }
            }
        }
        self.random.get_or_insert(0x9e37_79b9_7f4a_7c15);
        Example { values, paths }
    }

    fn pick(&mut self, choices: usize) -> usize {
        self.random.as_mut().map_or(0, |state| {
            *state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (*state >> 33) as usize % choices
        })
    }

    /// A number of the expressions if that is in the range, or else the one nearest to zero.
    fn number_within(&mut self, range: Option<(i128, i128)>) -> i64 {
        let any = self.pick(self.numbers.len());
        let number = self.numbers[any];
        match range {
            Some(range) if !(range.0..=range.1).contains(&number.into()) => {
                nearest_to_zero(range) as i64
            }
            _ => number,
        }
    }

    /// `key` is that of the unknown which stands for the value, if one may.
    fn value(&mut self, ty: &Type, key: Option<&str>, depth: usize) -> Value {
        let symbolic = self.symbolic;
        let at = key.and_then(|key| symbolic.unknowns.get_index_of(key));
        let unknown = at.map(|at| &symbolic.unknowns[at]);
        let range = unknown.and_then(|unknown| self.model.get(&unknown.variable).copied());
        if ty.is_optional() {
            let presence = unknown.and_then(|unknown| self.model.get(&unknown.presence?));
            let is_present = match presence {
                Some(presence) => *presence == (1, 1),
                None => depth < 4 && self.pick(2) == 1,
            };
            if !is_present {
                return Value::None;
            }
        }
        let chosen = range.and_then(|range| usize::try_from(nearest_to_zero(range)).ok());
        let literal =
            chosen.and_then(|position| symbolic.literals.get_index(position.checked_sub(1)?));
        match ty.present() {
            Type::Bool => Value::Bool(chosen.unwrap_or_else(|| self.pick(2)) == 1),
            Type::Named(id) => {
                let variants = symbolic.policy.types[*id].variants.len();
                let variant =
                    chosen.map_or_else(|| self.pick(variants), |chosen| chosen % variants);
                self.variant(*id, variant, at, depth)
            }
            Type::Int => Value::Int(self.number_within(range)),
            Type::Duration => Value::Millis(self.number_within(range)),
            Type::Decimal => match range {
                Some(places) if self.pick(2) == 0 => decimals::plainest_number(places),
                _ => Value::Int(self.number_within(None)),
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
            Type::List(element) => match at.and_then(|at| symbolic.plan_of_list(at, &self.model)) {
                Some(plan) => self.planned_list(element, &plan, depth),
                None => self.random_list(element, depth),
            },
            wanted => {
                let example = at.and_then(|at| symbolic.example_text(at, &self.model));
                let any = self.pick(self.texts.len());
                let text = match example {
                    // A pattern that has no automaton is not in the example, so another text gets a try too.
                    Some(example) if any % 4 < 3 => example,
                    _ if self.random.is_none() => ANY_TEXT,
                    _ => self.texts[any].as_text(),
                };
                let value = symbolic.policy.read_text(text, wanted);
                value.unwrap_or_else(|| Value::text(ANY_TEXT))
            }
        }
    }

    fn variant(
        &mut self,
        id: usize,
        variant: usize,
        unknown: Option<usize>,
        depth: usize,
    ) -> Value {
        let definition = &self.symbolic.policy.types[id];
        if definition.sort == Sort::Enum {
            return Value::Enum(variant as u32);
        }
        let declared = &definition.variants[variant];
        let mut fields = Vec::new();
        for field in &declared.fields {
            let key = unknown.map(|at| field_key(at, field.name.text()));
            fields.push(self.value(&field.ty, key.as_deref(), depth + 1));
        }
        if definition.sort == Sort::Union {
            fields[0] = Value::text(declared.name.text());
        }
        Value::Record(variant as u32, fields.into())
    }

    fn planned_list(&mut self, element: &Type, plan: &ListPlan, depth: usize) -> Value {
        let (least, most) = (
            plan.length.0.min(LONGEST_LIST),
            plan.length.1.min(LONGEST_LIST),
        );
        let mut items = Vec::new();
        for key in plan.first_items.iter().take(least as usize) {
            items.push(self.value(element, Some(key), depth + 1));
        }
        for key in &plan.witnesses {
            let proof = self.value(element, Some(key), depth + 1);
            if !items.contains(&proof) {
                items.push(proof);
            }
        }
        let length = least as usize + self.pick(3);
        while items.len() < length {
            items.push(self.value(element, Some(&plan.filler), depth + 1));
        }
        items.truncate(most as usize);
        Value::List(items.into())
    }

    fn random_list(&mut self, element: &Type, depth: usize) -> Value {
        let mut length = self.pick(if depth < 3 { 4 } else { 1 });
        // Now and then it is as long as a number of the policy, which a count may be compared with.
        let any = self.pick(4 * self.numbers.len());
        if let Some(long @ 0..=LONGEST_RANDOM_LIST) = self.numbers.get_index(any)
            && depth == 0
        {
            length = *long as usize;
        }
        Value::List(
            (0..length)
                .map(|_| self.value(element, None, depth + 1))
                .collect(),
        )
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
