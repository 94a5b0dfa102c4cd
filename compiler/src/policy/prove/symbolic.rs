//! Evaluates an expression for all inputs at once.
//!
//! Enums, booleans, options, comparisons with literals, literal patterns, and `any` and `all` are exact. Anything
//! else is a guess: an unknown that may take any value, and is the same wherever it is written the same. So a set
//! found here holds every real input, and perhaps some that cannot occur: if it is empty, that is a proof.

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use kittyc_grammar::ast::Operator;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::diagram::{ALL, Diagram, EMPTY, Set, TooHard};
use super::lists::ListFacts;
use super::texts::{Classes, TextFacts};
use super::unknowns::{Unknown, field_key};
use crate::policy::builtin::{Builtin, Iteration};
use crate::policy::ir::{Expr, Policy};
use crate::policy::types::Type;
use crate::policy::value::Value;

pub type Known<T> = Result<T, TooHard>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    Exactly(Value),
    /// Some value that is not `none`.
    Unknown(usize),
    /// In this and the next, some part is not known exactly.
    List(Rc<[Cases]>),
    Record(u32, Rc<[Cases]>),
    /// What a `require` gives: each rule's name, once or more, for the inputs that break the rule.
    BrokenRules(Rc<[(Set, Value)]>),
}

/// What the value is, for each of some disjoint sets of inputs.
pub type Cases = Rc<[(Set, Leaf)]>;

#[derive(Clone, Default)]
pub struct Scope {
    pub parameters: Vec<Cases>,
    pub(super) locals: Vec<Cases>,
}

impl Scope {
    pub fn new(parameters: Vec<Cases>) -> Scope {
        Scope {
            parameters,
            locals: vec![],
        }
    }

    pub(super) fn with(&self, local: Cases) -> Scope {
        let mut inner = self.clone();
        inner.locals.push(local);
        inner
    }
}

pub struct Symbolic<'p> {
    pub policy: &'p Policy,
    pub sets: Diagram,
    /// By how each is written.
    pub unknowns: IndexMap<String, Unknown, FxBuildHasher>,
    /// For each variable of the diagram, the unknown that it belongs to.
    pub(super) owners: Vec<usize>,
    /// Values that have no number of their own.
    pub(super) literals: IndexSet<Value, FxBuildHasher>,
    pub named: IndexSet<Cases, FxBuildHasher>,
    /// What has been asked of each unknown list, and of each unknown text.
    pub(super) lists: BTreeMap<usize, ListFacts>,
    pub(super) texts: BTreeMap<usize, TextFacts>,
    /// Where files can change, the unknown that stands for the working tree as it is now.
    pub tree: Option<usize>,
    /// The literal paths that the tree was asked about, each with the inputs in which it has that path.
    pub(super) paths: IndexSet<(String, Set), FxBuildHasher>,
    /// What `refined` has spent. It has a bound of its own, so that giving up on it costs no other proof.
    refining_work: usize,
    /// By the regexes, and by whether the walk was quick. None where it has given up.
    pub(super) classes: FxHashMap<(Vec<String>, bool), Option<Rc<Classes>>>,
    /// Every mission pays for a warning, so its patterns get only a quick look.
    pub is_for_a_warning: bool,
}

pub fn exactly(value: Value) -> Cases {
    only(Leaf::Exactly(value))
}

pub fn only(leaf: Leaf) -> Cases {
    Rc::new([(ALL, leaf)])
}

/// The value, if it is the same for all inputs.
pub fn exact_value(cases: &Cases) -> Option<&Value> {
    match &cases[..] {
        [(ALL, Leaf::Exactly(value))] => Some(value),
        _ => None,
    }
}

pub fn list_of(items: Vec<Cases>) -> Cases {
    match items
        .iter()
        .map(|item| exact_value(item).cloned())
        .collect()
    {
        Some(values) => exactly(Value::List(values)),
        None => only(Leaf::List(items.into())),
    }
}

pub fn record_of(variant: u32, fields: Vec<Cases>) -> Cases {
    match fields
        .iter()
        .map(|field| exact_value(field).cloned())
        .collect()
    {
        Some(values) => exactly(Value::Record(variant, values)),
        None => only(Leaf::Record(variant, fields.into())),
    }
}

/// The cases in which the value is not `none`.
pub(super) fn present(cases: &Cases) -> impl Iterator<Item = (Set, Leaf)> {
    cases
        .iter()
        .filter(|(_, leaf)| *leaf != Leaf::Exactly(Value::None))
        .cloned()
}

impl<'p> Symbolic<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Symbolic {
            policy,
            sets: Diagram::new(),
            unknowns: IndexMap::default(),
            owners: vec![],
            literals: IndexSet::default(),
            named: IndexSet::default(),
            lists: BTreeMap::new(),
            texts: BTreeMap::new(),
            tree: None,
            paths: IndexSet::default(),
            refining_work: 0,
            classes: FxHashMap::default(),
            is_for_a_warning: false,
        }
    }

    /// The set without the inputs that no real list or text gives, such as a path that starts in two ways.
    pub fn refined(&mut self, set: Set) -> Set {
        std::mem::swap(&mut self.sets.work, &mut self.refining_work);
        let refined = self
            .with_real_lists(set)
            .and_then(|set| self.with_real_texts(set));
        std::mem::swap(&mut self.sets.work, &mut self.refining_work);
        refined.unwrap_or(set)
    }

    /// How much work `refined` has done in all.
    pub fn refining_work(&self) -> usize {
        self.refining_work
    }

    pub(super) fn merged(&mut self, cases: Vec<(Set, Leaf)>) -> Known<Cases> {
        self.sets.spend(cases.len() / 4)?;
        let mut by_leaf: IndexMap<Leaf, Set, FxBuildHasher> = IndexMap::default();
        for (set, leaf) in cases.into_iter().filter(|(set, _)| *set != EMPTY) {
            let joined = by_leaf.entry(leaf).or_insert(EMPTY);
            *joined = self.sets.or(*joined, set)?;
        }
        Ok(by_leaf.into_iter().map(|(leaf, set)| (set, leaf)).collect())
    }

    pub(super) fn within(
        &mut self,
        set: Set,
        cases: &[(Set, Leaf)],
        out: &mut Vec<(Set, Leaf)>,
    ) -> Known<()> {
        for (case, leaf) in cases {
            out.push((self.sets.and(set, *case)?, leaf.clone()));
        }
        Ok(())
    }

    /// The value that follows from each case of another.
    pub fn map(
        &mut self,
        of: &Cases,
        mut value_for: impl FnMut(&mut Self, &Leaf) -> Known<Cases>,
    ) -> Known<Cases> {
        let mut cases = Vec::new();
        for (set, leaf) in of.iter() {
            let value = value_for(self, leaf)?;
            self.within(*set, &value, &mut cases)?;
        }
        self.merged(cases)
    }

    /// The inputs for which a value passes a test.
    pub(super) fn passing(
        &mut self,
        value: &Cases,
        mut test: impl FnMut(&mut Self, &Leaf) -> Known<Set>,
    ) -> Known<Set> {
        let mut passing = EMPTY;
        for (set, leaf) in value.iter() {
            let passes = test(self, leaf)?;
            let here = self.sets.and(*set, passes)?;
            passing = self.sets.or(passing, here)?;
        }
        Ok(passing)
    }

    /// One value for the inputs of a set, and another for the rest.
    pub(super) fn either(&mut self, set: Set, inside: &Cases, outside: &Cases) -> Known<Cases> {
        let mut cases = Vec::new();
        self.within(set, inside, &mut cases)?;
        let rest = self.sets.without(ALL, set)?;
        self.within(rest, outside, &mut cases)?;
        self.merged(cases)
    }

    pub(super) fn boolean(&mut self, holds: Set) -> Known<Cases> {
        self.either(
            holds,
            &exactly(Value::Bool(true)),
            &exactly(Value::Bool(false)),
        )
    }

    /// The inputs for which a condition holds.
    pub fn truth(&mut self, expr: &Expr, scope: &Scope) -> Known<Set> {
        self.sets.spend(1)?;
        match expr {
            Expr::Not(inner) => {
                let holds = self.truth(inner, scope)?;
                self.sets.without(ALL, holds)
            }
            Expr::And(terms) => self.all_hold(terms, scope),
            Expr::Or(terms) => {
                let mut some_holds = EMPTY;
                for term in terms {
                    let holds = self.truth(term, scope)?;
                    some_holds = self.sets.or(some_holds, holds)?;
                }
                Ok(some_holds)
            }
            Expr::Binary(operator, sides) if *operator != Operator::OrElse => {
                let left = self.value(&sides[0], scope)?;
                let right = self.value(&sides[1], scope)?;
                self.compare(*operator, &left, &right)
            }
            Expr::IsVariant(of, variant) => {
                let value = self.value(of, scope)?;
                self.is_variant(&value, *variant)
            }
            _ => {
                let value = self.value(expr, scope)?;
                self.is(&value, Value::Bool(true))
            }
        }
    }

    pub(super) fn all_hold<'e>(
        &mut self,
        terms: impl IntoIterator<Item = &'e Expr>,
        scope: &Scope,
    ) -> Known<Set> {
        let mut so_far = ALL;
        for term in terms {
            if so_far == EMPTY {
                break;
            }
            let holds = self.truth(term, scope)?;
            so_far = self.sets.and(so_far, holds)?;
        }
        Ok(so_far)
    }

    fn is_variant(&mut self, value: &Cases, variant: u32) -> Known<Set> {
        self.passing(value, |this, leaf| {
            Ok(match leaf {
                Leaf::Exactly(value) => Set::from(value.variant() == Some(variant)),
                Leaf::Record(own, _) => Set::from(*own == variant),
                Leaf::Unknown(at) => this.between(*at, variant.into(), variant.into()),
                Leaf::List(_) | Leaf::BrokenRules(_) => EMPTY,
            })
        })
    }

    pub fn value(&mut self, expr: &Expr, scope: &Scope) -> Known<Cases> {
        self.sets.spend(1)?;
        let policy = self.policy;
        match expr {
            Expr::Literal(value) => Ok(exactly(value.clone())),
            Expr::Constant(at) => Ok(exactly(policy.constants[*at].value.clone())),
            Expr::Parameter(at) => Ok(scope.parameters[*at].clone()),
            Expr::Local(level) => Ok(scope.locals[*level].clone()),
            Expr::Let(parts) => {
                let local = self.value(&parts[0], scope)?;
                self.value(&parts[1], &scope.with(local))
            }
            Expr::List(items) => Ok(list_of(self.values(items, scope)?)),
            Expr::Record(variant, fields) => Ok(record_of(*variant, self.values(fields, scope)?)),
            Expr::Call(at, arguments) => {
                let inner = Scope::new(self.values(arguments, scope)?);
                self.value(&policy.functions[*at].body, &inner)
            }
            Expr::Decide(at, arguments) => {
                let inner = Scope::new(self.values(arguments, scope)?);
                self.result_of(&policy.decisions[*at], &inner)
            }
            Expr::RuleOf(at, arguments) if policy.decisions[*at].is_first_match() => {
                let inner = Scope::new(self.values(arguments, scope)?);
                self.winning_rule(&policy.decisions[*at], &inner)
            }
            Expr::Field(of, positions) => {
                let record = self.value(of, scope)?;
                self.map(&record, |this, leaf| this.field(leaf, positions))
            }
            Expr::Choose(arms, last) => self.chosen(arms, last, scope),
            Expr::Binary(Operator::OrElse, sides) => {
                let first = self.value(&sides[0], scope)?;
                let second = self.value(&sides[1], scope)?;
                let mut cases = Vec::from_iter(present(&first));
                let absent = self.is(&first, Value::None)?;
                self.within(absent, &second, &mut cases)?;
                self.merged(cases)
            }
            Expr::Builtin(Builtin::AsDecimal, number) => {
                let number = self.value(&number[0], scope)?;
                self.map(&number, Symbolic::as_decimal)
            }
            Expr::Binary(Operator::Add | Operator::Subtract, _)
            | Expr::Builtin(..)
            | Expr::Matches(..)
            | Expr::Show(_)
            | Expr::Json(..) => self.operation(expr, scope),
            Expr::Iterate(
                how @ (Iteration::Any | Iteration::All | Iteration::Count),
                list,
                bodies,
            ) => {
                let list = self.value(list, scope)?;
                self.iterate(*how, &list, &bodies[0], scope)
            }
            Expr::Iterate(..) | Expr::RuleOf(..) => self.guess_at(expr, scope),
            Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Binary(..) | Expr::IsVariant(..) => {
                let holds = self.truth(expr, scope)?;
                self.boolean(holds)
            }
        }
    }

    pub(super) fn values<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        scope: &Scope,
    ) -> Known<Vec<Cases>> {
        exprs
            .into_iter()
            .map(|expr| self.value(expr, scope))
            .collect()
    }

    fn chosen(&mut self, arms: &[(Expr, Expr)], last: &Expr, scope: &Scope) -> Known<Cases> {
        let mut cases = Vec::new();
        let mut left = ALL;
        for (condition, value) in arms {
            let holds = self.truth(condition, scope)?;
            let taken = self.sets.and(left, holds)?;
            if taken != EMPTY {
                let value = self.value(value, scope)?;
                self.within(taken, &value, &mut cases)?;
            }
            left = self.sets.without(left, holds)?;
        }
        if left != EMPTY {
            let value = self.value(last, scope)?;
            self.within(left, &value, &mut cases)?;
        }
        self.merged(cases)
    }

    /// `positions` has the field's position in each variant.
    pub fn field(&mut self, of: &Leaf, positions: &[u32]) -> Known<Cases> {
        let position_in = |variant: &u32| positions[*variant as usize] as usize;
        let found = match of {
            Leaf::Exactly(Value::Record(variant, fields)) => {
                fields.get(position_in(variant)).cloned().map(exactly)
            }
            Leaf::Record(variant, fields) => fields.get(position_in(variant)).cloned(),
            Leaf::Unknown(at) => Some(self.field_of_unknown(*at, positions)?),
            Leaf::Exactly(_) | Leaf::List(_) | Leaf::BrokenRules(_) => None,
        };
        Ok(found.unwrap_or_else(|| exactly(Value::None)))
    }

    fn field_of_unknown(&mut self, at: usize, positions: &[u32]) -> Known<Cases> {
        let variants = self.unknowns[at]
            .ty
            .definition()
            .map_or(&[][..], |id| &self.policy.types[id].variants);
        let fields: Vec<_> = variants
            .iter()
            .zip(positions)
            .filter_map(|(variant, at)| variant.fields.get(*at as usize))
            .collect();
        let Some(first) = fields.first() else {
            return self.part_of(at, format!("#{at}{positions:?}"), &Type::Error);
        };
        let ty = fields
            .iter()
            .try_fold(Type::Never, |shared, field| shared.join(&field.ty));
        self.part_of(
            at,
            field_key(at, first.name.text()),
            &ty.unwrap_or(Type::Error),
        )
    }
}
