//! Comparisons, for all inputs at once.

use std::cmp::Ordering;

use kittyc_grammar::ast::Operator;

use super::decimals;
use super::diagram::{ALL, EMPTY, Set};
use super::lists::Test;
use super::symbolic::{Cases, Known, Leaf, Symbolic, exactly, only};
use super::unknowns::Origin;
use crate::policy::types::Type;
use crate::policy::value::Value;

impl Symbolic<'_> {
    pub fn is(&mut self, cases: &Cases, value: Value) -> Known<Set> {
        self.compare(Operator::Equal, cases, &exactly(value))
    }

    pub fn compare(&mut self, operator: Operator, left: &Cases, right: &Cases) -> Known<Set> {
        let holds = match operator {
            Operator::In | Operator::NotIn => self.any(right, &Test::Equals(left.clone()))?,
            Operator::Equal | Operator::NotEqual => self.for_pairs(left, right, Symbolic::equal)?,
            Operator::Less | Operator::GreaterOrEqual => {
                self.for_pairs(left, right, Symbolic::less)?
            }
            _ => self.for_pairs(right, left, Symbolic::less)?,
        };
        match operator {
            Operator::In | Operator::Equal | Operator::Less | Operator::Greater => Ok(holds),
            _ => self.sets.without(ALL, holds),
        }
    }

    fn for_pairs(
        &mut self,
        left: &Cases,
        right: &Cases,
        test: fn(&mut Self, &Leaf, &Leaf) -> Known<Set>,
    ) -> Known<Set> {
        self.sets.spend(left.len() * right.len() / 16)?;
        self.passing(left, |this, a| {
            this.passing(right, |this, b| test(this, a, b))
        })
    }

    fn equal(&mut self, a: &Leaf, b: &Leaf) -> Known<Set> {
        let (literal, other) = match (a, b) {
            _ if a == b => return Ok(ALL),
            (Leaf::Exactly(literal), other) | (other, Leaf::Exactly(literal)) => (literal, other),
            _ => return Ok(self.guess_order(a, Ordering::Equal, b)),
        };
        Ok(match (literal, other) {
            (Value::None, _) | (_, Leaf::Exactly(_)) => EMPTY,
            (Value::List(items), _) if items.is_empty() => self.has_no_items(other)?,
            (_, Leaf::Unknown(at)) if let Some(place) = self.place_of(literal, *at) => {
                self.between(*at, place, place)
            }
            (Value::Decimal(_), Leaf::Unknown(at)) if self.unknowns[*at].ty == Type::Int => EMPTY,
            (Value::List(items), Leaf::Unknown(at)) => {
                let is_it = self.is_literal(*at, literal);
                let length = self.length_of_unknown(*at);
                let is_as_long = self.between(length, items.len() as i128, items.len() as i128);
                self.sets.and(is_it, is_as_long)?
            }
            (Value::Text(_) | Value::Time(_) | Value::Bool(_), Leaf::Unknown(at)) => {
                self.is_literal(*at, literal)
            }
            // The variable of a record is its variant, and that of a number has no place for this one.
            _ => self.guess_order(a, Ordering::Equal, b),
        })
    }

    fn is_literal(&mut self, unknown: usize, literal: &Value) -> Set {
        // Counted from 1, so that 0 is a value that no literal has.
        let position = self.literals.insert_full(literal.clone()).0 as i128 + 1;
        let is_it = self.between(unknown, position, position);
        if let Value::Text(text) = literal {
            self.texts
                .entry(unknown)
                .or_default()
                .add_literal(text, is_it);
        }
        is_it
    }

    fn less(&mut self, a: &Leaf, b: &Leaf) -> Known<Set> {
        Ok(match (a, b) {
            (Leaf::Exactly(a), Leaf::Exactly(b)) => Set::from(a < b),
            _ if a == b => EMPTY,
            (Leaf::Exactly(Value::None), _) => ALL,
            (_, Leaf::Exactly(Value::None)) => EMPTY,
            (Leaf::Unknown(at), Leaf::Exactly(value))
                if let Some((_, above)) = self.places_around(value, *at) =>
            {
                self.between(*at, i128::MIN, above - 1)
            }
            (Leaf::Exactly(value), Leaf::Unknown(at))
                if let Some((below, _)) = self.places_around(value, *at) =>
            {
                self.between(*at, below + 1, i128::MAX)
            }
            _ => self.guess_order(a, Ordering::Less, b),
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

    /// The nearest places at or below a value, and at or above it.
    fn places_around(&self, value: &Value, unknown: usize) -> Option<(i128, i128)> {
        match value {
            Value::Decimal(number) if self.unknowns[unknown].ty == Type::Int => Some((
                number.floor().try_into().ok()?,
                number.ceil().try_into().ok()?,
            )),
            _ => self.place_of(value, unknown).map(|place| (place, place)),
        }
    }

    /// All comparisons of the same two values share one guess, so that they agree with each other.
    fn guess_order(&mut self, a: &Leaf, order: Ordering, b: &Leaf) -> Set {
        let sides = [only(a.clone()), only(b.clone())];
        let (first, second) = (self.name(&sides[0]), self.name(&sides[1]));
        let (key, order) = if first < second {
            (format!("{first} <=> {second}"), order)
        } else {
            (format!("{second} <=> {first}"), order.reverse())
        };
        let origin = Origin {
            is_guess: true,
            ..self.origin_of(&sides)
        };
        let at = self.declare(key, Type::Int, (-1, 1), origin);
        self.between(at, order as i128, order as i128)
    }

    /// An unknown of no known type is taken for a whole number. So it gets a second variable, on the finer scale.
    pub(super) fn as_decimal(&mut self, number: &Leaf) -> Known<Cases> {
        match number {
            Leaf::Unknown(at) if !self.unknowns[*at].ty.is_number() => {
                self.part_of(*at, format!("decimal #{at}"), &Type::Decimal)
            }
            _ => Ok(only(number.clone())),
        }
    }
}
