//! Values that are not known: inputs, their parts, and guesses at what cannot be worked out.

use std::collections::BTreeSet;

use super::decimals;
use super::diagram::{ALL, Set};
use super::symbolic::{Cases, Known, Leaf, Scope, Symbolic, exactly};
use crate::policy::builtin::{Builtin, Iteration};
use crate::policy::ir::Expr;
use crate::policy::types::{Sort, Type};
use crate::policy::value::Value;

pub struct Unknown {
    /// `Error` where it is not known, or `Never` if it is known not to be `none`.
    pub ty: Type,
    /// 0 if it is `none`.
    pub presence: Option<usize>,
    /// Its number, its variant, or the position of its text among the literals.
    pub variable: usize,
    pub cases: Cases,
    pub origin: Origin,
}

/// What an unknown follows from.
#[derive(Clone, Default)]
pub struct Origin {
    /// The unknowns that follow from no other.
    pub inputs: BTreeSet<usize>,
    /// It is free to take values that those inputs would never give it.
    pub is_guess: bool,
}

pub fn field_key(of: usize, name: &str) -> String {
    format!("#{of}.{name}")
}

impl Symbolic<'_> {
    /// Any value of the type. As everywhere here, the same key gives the same unknown.
    pub fn input(&mut self, key: String, ty: &Type) -> Known<Cases> {
        self.unknown(key, ty, Symbolic::origin_of_next_input)
    }

    /// Any of these values, of which there is at least one.
    pub fn input_among(&mut self, key: String, values: Vec<Cases>) -> Known<Cases> {
        if let Some(known) = self.unknowns.get(&key) {
            return Ok(known.cases.clone());
        }
        let origin = self.origin_of_next_input();
        let at = self.declare(key, Type::Never, (0, values.len() as i128 - 1), origin);
        let mut cases = Vec::new();
        for (position, value) in (0..).zip(values) {
            let is_chosen = self.between(at, position, position);
            self.within(is_chosen, &value, &mut cases)?;
        }
        self.unknowns[at].cases = self.merged(cases)?;
        Ok(self.unknowns[at].cases.clone())
    }

    fn origin_of_next_input(&self) -> Origin {
        Origin {
            inputs: [self.unknowns.len()].into(),
            is_guess: false,
        }
    }

    /// A field or an item of another unknown, or a fact about it.
    pub fn part_of(&mut self, whole: usize, key: String, ty: &Type) -> Known<Cases> {
        self.unknown(key, ty, |this| this.unknowns[whole].origin.clone())
    }

    /// Something that follows from these values, in a way that is not known.
    pub fn guess(&mut self, key: String, ty: &Type, from: &[Cases]) -> Known<Cases> {
        self.unknown(key, ty, |this| Origin {
            is_guess: true,
            ..this.origin_of(from)
        })
    }

    pub(super) fn unknown(
        &mut self,
        key: String,
        ty: &Type,
        origin: impl FnOnce(&Self) -> Origin,
    ) -> Known<Cases> {
        if let Some(known) = self.unknowns.get(&key) {
            return Ok(known.cases.clone());
        }
        let definition = ty.present().definition().map(|id| &self.policy.types[id]);
        let range = match (ty.present(), definition) {
            (_, Some(definition)) => (0, definition.variants.len() as i128 - 1),
            (Type::Bool, _) => (0, 1),
            (Type::Decimal, _) => decimals::PLACES,
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        let at = self.declare(key, ty.present().clone(), range, origin(self));
        let mut cases = self.unknowns[at].cases.to_vec();
        let is_enum = definition.is_some_and(|definition| definition.sort == Sort::Enum);
        if is_enum || *ty.present() == Type::Bool {
            cases.clear();
            for position in 0..=range.1 {
                let value = if is_enum {
                    Value::Enum(position as u32)
                } else {
                    Value::Bool(position == 1)
                };
                cases.push((self.between(at, position, position), Leaf::Exactly(value)));
            }
        }
        let mut cases = self.merged(cases)?;
        if ty.is_optional() || *ty == Type::Error {
            let presence = self.sets.variable(0, 1);
            self.owners.push(at);
            self.unknowns[at].presence = Some(presence);
            let is_none = self.sets.between(presence, 0, 0);
            cases = self.either(is_none, &exactly(Value::None), &cases)?;
        }
        self.unknowns[at].cases = cases.clone();
        Ok(cases)
    }

    /// The position of an unknown whose variable has this range. It is added if the key is new.
    pub(super) fn declare(
        &mut self,
        key: String,
        ty: Type,
        range: (i128, i128),
        origin: Origin,
    ) -> usize {
        if let Some(at) = self.unknowns.get_index_of(&key) {
            return at;
        }
        let at = self.unknowns.len();
        let unknown = Unknown {
            ty,
            presence: None,
            variable: self.sets.variable(range.0, range.1),
            cases: [(ALL, Leaf::Unknown(at))].into(),
            origin,
        };
        self.owners.push(at);
        self.unknowns.insert(key, unknown);
        at
    }

    /// The inputs where an unknown's variable is from `least` to `most`.
    pub(super) fn between(&mut self, unknown: usize, least: i128, most: i128) -> Set {
        self.sets
            .between(self.unknowns[unknown].variable, least, most)
    }

    /// The unknown that a variable of the diagram belongs to.
    pub fn owner_of(&self, variable: usize) -> &Unknown {
        &self.unknowns[self.owners[variable]]
    }

    /// All that these values follow from.
    pub fn origin_of(&self, values: &[Cases]) -> Origin {
        let mut origin = Origin::default();
        for (set, leaf) in values.iter().flat_map(|cases| cases.iter()) {
            origin.add(&self.origin_of_set(*set));
            match leaf {
                Leaf::Exactly(_) => {}
                Leaf::Unknown(at) => origin.add(&self.unknowns[*at].origin),
                Leaf::List(parts) | Leaf::Record(_, parts) => origin.add(&self.origin_of(parts)),
                Leaf::BrokenRules(rules) => {
                    for (broken, _) in rules.iter() {
                        origin.add(&self.origin_of_set(*broken));
                    }
                }
            }
        }
        origin
    }

    pub fn origin_of_set(&self, set: Set) -> Origin {
        let mut origin = Origin::default();
        for variable in self.sets.variables_of(set) {
            origin.add(&self.owner_of(variable).origin);
        }
        origin
    }

    pub(super) fn guess_at(&mut self, expr: &Expr, scope: &Scope) -> Known<Cases> {
        let mut spelling = Spelling::default();
        self.spell(expr, scope, &mut spelling)?;
        self.guess(spelling.key, &type_of_guess(expr), &spelling.values)
    }

    /// A short name that stands for this value alone.
    pub fn name(&mut self, cases: &Cases) -> String {
        format!("${}", self.named.insert_full(cases.clone()).0)
    }

    /// Adds an expression to a spelling, with what each name stands for in its place.
    pub(super) fn spell(&mut self, expr: &Expr, scope: &Scope, out: &mut Spelling) -> Known<()> {
        let reads_tree =
            |part: &Expr| matches!(part, Expr::Builtin(builtin, _) if builtin.reads_tree());
        if let Some(tree) = self.tree
            && self.policy.reaches(expr, &reads_tree)
        {
            self.spell_value(&self.unknowns[tree].cases.clone(), out);
        }
        self.spell_part(expr, scope, out)
    }

    pub(super) fn spell_value(&mut self, value: &Cases, out: &mut Spelling) {
        out.key += &self.name(value);
        out.values.push(value.clone());
    }

    fn spell_part(&mut self, expr: &Expr, scope: &Scope, out: &mut Spelling) -> Known<()> {
        self.sets.spend(1)?;
        match expr {
            Expr::Parameter(at) => self.spell_value(&scope.parameters[*at], out),
            Expr::Local(level) => match scope.locals.get(*level) {
                Some(local) => self.spell_value(local, out),
                None => out.key += &format!("@{}", level - scope.locals.len()),
            },
            _ => out.key += &head_of(expr),
        }
        let mut children = Vec::new();
        expr.for_each_child(|child| children.push(child));
        out.key.push('(');
        for child in children {
            self.spell_part(child, scope, out)?;
            out.key.push(',');
        }
        out.key.push(')');
        Ok(())
    }
}

impl Origin {
    fn add(&mut self, other: &Origin) {
        self.inputs.extend(&other.inputs);
        self.is_guess |= other.is_guess;
    }
}

/// The key of an unknown, and the values that it names.
#[derive(Default)]
pub(super) struct Spelling {
    pub key: String,
    pub values: Vec<Cases>,
}

/// What an expression does with its children.
fn head_of(expr: &Expr) -> String {
    let kind = std::mem::discriminant(expr);
    match expr {
        Expr::Literal(_) | Expr::Constant(_) => format!("{expr:?}"),
        Expr::Field(_, positions) => format!("field{positions:?}"),
        Expr::Binary(operator, _) => format!("{operator:?}"),
        Expr::Builtin(builtin, _) => format!("{builtin:?}"),
        Expr::Iterate(iteration, ..) => format!("each{iteration:?}"),
        Expr::Matches(_, pattern) => format!("matches{:?}", pattern.regex),
        Expr::Show(parts) => format!("show{:?}", Vec::from_iter(parts.iter().map(|(_, ty)| ty))),
        Expr::Json(_, ty) => format!("json{ty:?}"),
        Expr::Record(number, _) | Expr::IsVariant(_, number) => format!("{kind:?}{number}"),
        Expr::Call(number, _) | Expr::Decide(number, _) | Expr::RuleOf(number, _) => {
            format!("{kind:?}{number}")
        }
        _ => format!("{kind:?}"),
    }
}

fn type_of_guess(expr: &Expr) -> Type {
    match expr {
        Expr::Matches(..) => Type::Bool,
        Expr::Iterate(Iteration::Find | Iteration::MaxBy | Iteration::MinBy, ..)
        | Expr::Builtin(Builtin::First | Builtin::Last, _) => Type::Error,
        Expr::Builtin(builtin, _) if builtin.signature(&Type::Text).1 == Type::Bool => Type::Bool,
        _ => Type::Never,
    }
}
