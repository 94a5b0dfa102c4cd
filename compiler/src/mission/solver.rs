//! The policy prover's reasoning, as the proof of a mission needs it.
//!
//! A proof does not know what a step answers. It has a `Value::Symbolic` in the answer's place, and a `Set` that says
//! which values all such unknowns can still have together.

use std::collections::BTreeSet;

use kittyc_grammar::ast::Operator;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value as Json};

use super::analysis::precondition;
use super::answer::ValueType;
use super::expression::Expression;
use super::flow::Computed;
use super::ir::{Input, InputKind};
use crate::Policy;
use crate::policy::prove::diagram::{ALL, EMPTY, Set};
use crate::policy::prove::symbolic::{
    Cases, Known, Leaf, Scope, Symbolic, exact_value, exactly, list_of, record_of,
};
use crate::policy::prove::witness::{self, Example, Wanted};
use crate::policy::types::{Sort, Type, position};
use crate::policy::value::Value;

/// Unknowns that follow from no other, by their numbers.
pub type Origins = BTreeSet<usize>;

pub struct Solver<'p> {
    symbolic: Symbolic<'p>,
    /// By the address of a condition, its arguments and the moment.
    truths: FxHashMap<(*const Expression, Vec<Value>, Option<usize>), Set>,
    origins: FxHashMap<u32, Origins>,
}

impl<'p> Solver<'p> {
    pub const ALL: Set = ALL;
    pub const EMPTY: Set = EMPTY;

    pub fn new(policy: &'p Policy) -> Solver<'p> {
        Solver {
            symbolic: Symbolic::new(policy),
            truths: FxHashMap::default(),
            origins: FxHashMap::default(),
        }
    }

    fn value(&mut self, cases: Cases) -> Value {
        match exact_value(&cases) {
            Some(value) => value.clone(),
            None => Value::Symbolic(self.symbolic.named.insert_full(cases).0 as u32),
        }
    }

    fn cases(&self, value: &Value) -> Cases {
        let of_parts = |parts: &[Value]| parts.iter().map(|part| self.cases(part)).collect();
        match value {
            Value::Symbolic(number) => self.symbolic.named[*number as usize].clone(),
            Value::List(items) => list_of(of_parts(items)),
            Value::Record(variant, fields) => record_of(*variant, of_parts(fields)),
            _ => exactly(value.clone()),
        }
    }

    fn scope(&self, arguments: &[Value]) -> Scope {
        Scope::new(arguments.iter().map(|value| self.cases(value)).collect())
    }

    /// Any value of the type. The same name gives the same unknown.
    pub fn unknown(&mut self, name: String, ty: &ValueType) -> Known<Value> {
        let cases = self.symbolic.input(name, &ty.ty)?;
        Ok(self.value(cases))
    }

    /// Any of these values, of which there is at least one. The same name must always come with the same values.
    pub fn one_of(&mut self, name: String, values: &[Value]) -> Known<Value> {
        let values = values.iter().map(|value| self.cases(value)).collect();
        let cases = self.symbolic.input_among(name, values)?;
        Ok(self.value(cases))
    }

    /// The set in which an input's unknown has a value that `--input` takes, or its default.
    pub fn accepted_by(&mut self, input: &Input, ty: &ValueType, unknown: &Value) -> Known<Set> {
        let unknown = self.cases(unknown);
        if *ty.ty.present() != input.plain_type() {
            return Ok(ALL);
        }
        if !input.options.is_empty() {
            let options = exactly(Value::List(input.values().into()));
            return self.symbolic.compare(Operator::In, &unknown, &options);
        }
        if input.kind != InputKind::String || input.default.as_deref() == Some("") {
            return Ok(ALL);
        }
        self.symbolic
            .compare(Operator::NotEqual, &unknown, &exactly(Value::text("")))
    }

    /// Files and all else outside the run are from now on as they are at the moment of this name.
    pub fn set_moment(&mut self, name: String) -> Known<Value> {
        let moment = self.symbolic.input(name.clone(), &Type::Int)?;
        self.symbolic.tree = self.symbolic.unknowns.get_index_of(&name);
        Ok(self.value(moment))
    }

    /// Something of which nothing is known, except that it stays the same for as long as `owner` does.
    pub fn guess(&mut self, owner: &Value, name: &str, ty: &ValueType) -> Known<Value> {
        let key = format!("{name} of {owner:?} as {:?}", ty.ty);
        let cases = self.symbolic.guess(key, &ty.ty, &[self.cases(owner)])?;
        Ok(self.value(cases))
    }

    /// A record like this one, except for the fields that are given.
    pub fn with_fields(
        &mut self,
        record: &Value,
        ty: &ValueType,
        given: &Map<String, Json>,
    ) -> Known<Value> {
        let policy = self.symbolic.policy;
        let record = self.cases(record);
        let declared = ty
            .ty
            .definition()
            .map_or(&[][..], |id| &policy.types[id].variants[0].fields);
        let mut fields = Vec::new();
        for (at, field) in (0..).zip(declared) {
            let json = given.get(field.name.text());
            fields.push(
                match json.and_then(|json| policy.read(json, &field.ty).ok()) {
                    Some(value) => exactly(value),
                    None => self
                        .symbolic
                        .map(&record, |symbolic, leaf| symbolic.field(leaf, &[at]))?,
                },
            );
        }
        Ok(self.value(record_of(0, fields)))
    }

    /// The set in which a condition holds. There is one argument for each of its readings.
    pub fn truth(&mut self, condition: &Expression, arguments: Vec<Value>) -> Known<Set> {
        let key = (std::ptr::from_ref(condition), arguments, self.symbolic.tree);
        if let Some(known) = self.truths.get(&key) {
            return Ok(*known);
        }
        let holds = self.symbolic.truth(&condition.expr, &self.scope(&key.1))?;
        self.truths.insert(key, holds);
        Ok(holds)
    }

    /// The set in which an expression may end in an error, such as a division by zero.
    pub fn errors(&mut self, expression: &Expression, arguments: &[Value]) -> Known<Set> {
        let Some(precondition) = precondition(self.symbolic.policy, &expression.expr) else {
            let key = format!("error in {} for {arguments:?}", expression.text);
            let from = Vec::from_iter(arguments.iter().map(|value| self.cases(value)));
            let fails = self.symbolic.guess(key, &Type::Bool, &from)?;
            return self
                .symbolic
                .compare(Operator::Equal, &fails, &exactly(Value::Bool(true)));
        };
        let is_safe = self.symbolic.truth(&precondition, &self.scope(arguments))?;
        self.without(ALL, is_safe)
    }

    /// `arguments` gives those of each of its expressions in turn.
    pub fn compute(
        &mut self,
        computed: &Computed,
        ty: &ValueType,
        arguments: Vec<Vec<Value>>,
    ) -> Known<Value> {
        let cases = self.computed(computed, &ty.ty, &mut arguments.into_iter())?;
        Ok(self.value(cases))
    }

    fn computed(
        &mut self,
        computed: &Computed,
        ty: &Type,
        arguments: &mut impl Iterator<Item = Vec<Value>>,
    ) -> Known<Cases> {
        let policy = self.symbolic.policy;
        match computed {
            Computed::Literal(json) => Ok(exactly(policy.read(json, ty).unwrap_or(Value::None))),
            Computed::Expression(expression) => {
                let scope = self.scope(&arguments.next().unwrap_or_default());
                let value = self.symbolic.value(&expression.expr, &scope)?;
                converted(&mut self.symbolic, &value, &expression.ty, ty)
            }
            Computed::List(items) => {
                let element = ty.present().element().unwrap_or(&Type::Error);
                let items = items
                    .iter()
                    .map(|item| self.computed(item, element, arguments));
                Ok(list_of(items.collect::<Known<_>>()?))
            }
            Computed::Record(given) => {
                let (variant, declared) = computed.variant_of(policy, ty);
                let mut fields = vec![exactly(Value::None); declared.len()];
                for (name, field) in given {
                    match position(declared, name) {
                        Some(at) => {
                            fields[at] = self.computed(field, &declared[at].ty, arguments)?
                        }
                        None => drop(self.computed(field, &Type::Error, arguments)?),
                    }
                }
                match variant {
                    Some(variant) => Ok(record_of(variant, fields)),
                    None => {
                        let key = format!("record {}", self.symbolic.unknowns.len());
                        self.symbolic.guess(key, ty, &fields)
                    }
                }
            }
        }
    }

    /// The set in which a list has from `least` to `most` items.
    pub fn has_length(&mut self, list: &Value, least: usize, most: usize) -> Known<Set> {
        let length = self.symbolic.map(&self.cases(list), Symbolic::length)?;
        let number = |number: usize| exactly(Value::Int(number.try_into().unwrap_or(i64::MAX)));
        let is_short = self
            .symbolic
            .compare(Operator::Less, &length, &number(least))?;
        let is_within = self
            .symbolic
            .compare(Operator::LessOrEqual, &length, &number(most))?;
        self.without(is_within, is_short)
    }

    /// The lengths that a list has in the cases where its items are known one by one.
    pub fn known_lengths(&self, list: &Value) -> Vec<usize> {
        let cases = self.cases(list);
        let lengths = cases.iter().filter_map(|(_, leaf)| match leaf {
            Leaf::Exactly(list) => Some(list.items().len()),
            Leaf::List(items) => Some(items.len()),
            _ => None,
        });
        lengths.collect()
    }

    pub fn item(&mut self, list: &Value, index: usize, ty: &ValueType) -> Known<Value> {
        let list = self.cases(list);
        let item = self
            .symbolic
            .map(&list, |symbolic, list| symbolic.item(list, index, &ty.ty))?;
        Ok(self.value(item))
    }

    pub fn and(&mut self, a: Set, b: Set) -> Known<Set> {
        self.symbolic.sets.and(a, b)
    }

    pub fn without(&mut self, a: Set, b: Set) -> Known<Set> {
        self.symbolic.sets.without(a, b)
    }

    /// The set without the values that no real list or text has, and the work that this took.
    pub fn refined(&mut self, set: Set, is_for_a_warning: bool) -> (Set, usize) {
        self.symbolic.is_for_a_warning = is_for_a_warning;
        let earlier_work = self.symbolic.refining_work();
        let refined = self.symbolic.refined(set);
        (refined, self.symbolic.refining_work() - earlier_work)
    }

    /// The unknowns that the set says something of.
    pub fn origins_of(&self, set: Set) -> Origins {
        self.symbolic.origin_of_set(set).inputs
    }

    /// Whether the set depends on something that the prover only guesses at.
    pub fn is_guessed(&self, set: Set) -> bool {
        self.symbolic.origin_of_set(set).is_guess
    }

    /// Adds the unknowns that a value follows from.
    pub fn add_origins(&mut self, value: &Value, origins: &mut Origins) {
        match value {
            Value::Symbolic(number) => {
                let symbolic = &self.symbolic;
                let of_value = || {
                    symbolic
                        .origin_of(&[symbolic.named[*number as usize].clone()])
                        .inputs
                };
                origins.extend(self.origins.entry(*number).or_insert_with(of_value).iter());
            }
            Value::List(parts) | Value::Record(_, parts) => {
                for part in parts.iter() {
                    self.add_origins(part, origins);
                }
            }
            _ => {}
        }
    }

    /// The number of the unknown with this name, if there is one.
    pub fn origin_named(&self, name: &str) -> Option<usize> {
        self.symbolic.unknowns.get_index_of(name)
    }

    /// What the set says of these unknowns alone.
    pub fn projected(&mut self, set: Set, origins: &Origins) -> Known<Set> {
        let mut others = self.symbolic.sets.variables_of(set);
        others.retain(|variable| {
            !self
                .symbolic
                .owner_of(*variable)
                .origin
                .inputs
                .is_subset(origins)
        });
        self.symbolic.sets.forgetting(set, &others)
    }

    /// Values from the set for the named unknowns, which `confirms` accepts.
    pub fn find<T>(
        &self,
        set: Set,
        unknowns: &[(String, ValueType)],
        expressions: &[&Expression],
        tries: usize,
        confirms: impl FnMut(&Example) -> Option<T>,
    ) -> Option<(Example, T)> {
        let wanted = Wanted {
            set,
            inputs: unknowns
                .iter()
                .map(|(name, ty)| (name.clone(), ty.ty.clone()))
                .collect(),
            expressions: expressions
                .iter()
                .map(|expression| &expression.expr)
                .collect(),
            tries,
        };
        witness::find(&self.symbolic, &wanted, confirms)
    }
}

/// A value as another type has it, once it has passed through JSON.
fn converted(symbolic: &mut Symbolic, value: &Cases, from: &Type, to: &Type) -> Known<Cases> {
    if from.fits(to) {
        return Ok(value.clone());
    }
    let policy = symbolic.policy;
    let fields_of = |ty: &Type| {
        let definition = &policy.types[ty.present().definition()?];
        (definition.sort == Sort::Record).then(|| &definition.variants[0].fields)
    };
    symbolic.map(value, |symbolic, leaf| {
        if let Leaf::Exactly(value) = leaf {
            let read = policy.read(&policy.write(value, from), to);
            return Ok(exactly(read.unwrap_or(Value::None)));
        }
        let Some((given, wanted)) = fields_of(from).zip(fields_of(to)) else {
            let whole: Cases = [(ALL, leaf.clone())].into();
            let key = format!("{} as {to:?}", symbolic.name(&whole));
            return symbolic.guess(key, to, &[whole]);
        };
        let mut fields = Vec::new();
        for field in wanted {
            fields.push(match position(given, field.name.text()) {
                Some(at) => {
                    let value = symbolic.field(leaf, &[at as u32])?;
                    converted(symbolic, &value, &given[at].ty, &field.ty)?
                }
                None => exactly(Value::None),
            });
        }
        Ok(record_of(0, fields))
    })
}
