//! `any`, `all`, `count`, `in` and the length of a list.
//!
//! Whether an unknown list has an item that passes a test is at first free. `with_real_lists` then gives each such
//! question an item as its witness, and lets every other question about the list see that item too.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexMap;
use kittyc_grammar::ast::Operator;

use super::diagram::{ALL, EMPTY, Model, Set};
use super::symbolic::{Cases, Known, Leaf, Scope, Symbolic, exactly, only};
use super::unknowns::{Origin, Spelling};
use crate::policy::builtin::Iteration;
use crate::policy::ir::Expr;
use crate::policy::types::Type;
use crate::policy::value::Value;

/// A test of an item may itself ask about a list, and so on. Deeper questions stay free.
const MOST_NESTED_QUESTIONS: usize = 2;

/// What is asked of each item.
#[derive(Clone)]
pub enum Test {
    Equals(Cases),
    Holds {
        /// The item is its innermost local.
        condition: Rc<Expr>,
        scope: Scope,
        /// The working tree as it was when this was asked.
        tree: Option<usize>,
    },
}

#[derive(Default)]
pub struct ListFacts {
    /// The tests, each by the unknown that says whether some item passes it.
    questions: IndexMap<usize, Test>,
    /// How many of its first items have been looked at.
    items_seen: usize,
}

/// What a model says that an unknown list is made of. The texts are the keys of unknowns.
pub(super) struct ListPlan {
    /// The least and the most.
    pub length: (i128, i128),
    pub first_items: Vec<String>,
    /// Each is in the list somewhere.
    pub witnesses: Vec<String>,
    /// It may be repeated to fill the list up.
    pub filler: String,
}

fn item_key(list: usize, index: usize) -> String {
    format!("#{list}[{index}]")
}

fn witness_key(list: usize, question: usize) -> String {
    format!("#{list}[for #{question}]")
}

fn filler_key(list: usize) -> String {
    format!("#{list}[other]")
}

fn length_key(list: usize) -> String {
    format!("length #{list}")
}

/// Each item with the inputs in which the list has it. None for an unknown list.
fn known_items(list: &Leaf) -> Option<Vec<(Set, Cases)>> {
    Some(match list {
        Leaf::Unknown(_) | Leaf::Record(..) => return None,
        Leaf::Exactly(list) => {
            Vec::from_iter(list.items().iter().map(|item| (ALL, exactly(item.clone()))))
        }
        Leaf::List(items) => Vec::from_iter(items.iter().map(|item| (ALL, item.clone()))),
        Leaf::BrokenRules(rules) => Vec::from_iter(
            rules
                .iter()
                .map(|(broken, name)| (*broken, exactly(name.clone()))),
        ),
    })
}

impl Symbolic<'_> {
    pub(super) fn is_list(&self, leaf: &Leaf) -> bool {
        match leaf {
            Leaf::Exactly(value) => matches!(value, Value::List(_)),
            Leaf::Unknown(at) => matches!(self.unknowns[*at].ty, Type::List(_)),
            Leaf::List(_) | Leaf::BrokenRules(_) => true,
            Leaf::Record(..) => false,
        }
    }

    pub(super) fn test_of(&self, condition: Expr, scope: &Scope) -> Test {
        Test::Holds {
            condition: Rc::new(condition),
            scope: scope.clone(),
            tree: self.tree,
        }
    }

    /// `any`, `all` or `count`.
    pub(super) fn iterate(
        &mut self,
        how: Iteration,
        list: &Cases,
        body: &Expr,
        scope: &Scope,
    ) -> Known<Cases> {
        if how == Iteration::All {
            let fails = self.test_of(Expr::Not(Box::new(body.clone())), scope);
            let some_fails = self.any(list, &fails)?;
            let all_pass = self.sets.without(ALL, some_fails)?;
            return self.boolean(all_pass);
        }
        let test = self.test_of(body.clone(), scope);
        if how == Iteration::Count {
            return self.map(list, |this, list| this.count(list, &test));
        }
        let some_passes = self.any(list, &test)?;
        self.boolean(some_passes)
    }

    /// The inputs in which some item passes the test.
    pub(super) fn any(&mut self, list: &Cases, test: &Test) -> Known<Set> {
        self.passing(list, |this, list| {
            if let Leaf::Unknown(at) = list {
                let question = this.question(*at, test)?;
                return Ok(this.between(question, 1, 1));
            }
            let mut some_passes = EMPTY;
            for (is_there, item) in known_items(list).unwrap_or_default() {
                let passes = this.passes(&item, test)?;
                let counts = this.sets.and(is_there, passes)?;
                some_passes = this.sets.or(some_passes, counts)?;
            }
            Ok(some_passes)
        })
    }

    fn passes(&mut self, item: &Cases, test: &Test) -> Known<Set> {
        match test {
            Test::Equals(other) => self.compare(Operator::Equal, other, item),
            Test::Holds {
                condition,
                scope,
                tree,
            } => {
                let current_tree = std::mem::replace(&mut self.tree, *tree);
                let passes = self.truth(condition, &scope.with(item.clone()));
                self.tree = current_tree;
                passes
            }
        }
    }

    /// The unknown that is 1 if some item of an unknown list passes the test.
    fn question(&mut self, list: usize, test: &Test) -> Known<usize> {
        let spelling = self.spell_test("any", &Leaf::Unknown(list), test)?;
        let origin = self.origin_of(&spelling.values);
        let question = self.declare(spelling.key, Type::Int, (0, 1), origin);
        let facts = self.lists.entry(list).or_default();
        facts
            .questions
            .entry(question)
            .or_insert_with(|| test.clone());
        Ok(question)
    }

    fn spell_test(&mut self, verb: &str, list: &Leaf, test: &Test) -> Known<Spelling> {
        let mut spelling = Spelling {
            key: verb.to_owned(),
            values: vec![],
        };
        self.spell_value(&only(list.clone()), &mut spelling);
        match test {
            Test::Equals(other) => {
                spelling.key.push('=');
                self.spell_value(other, &mut spelling);
            }
            Test::Holds {
                condition, scope, ..
            } => self.spell(condition, scope, &mut spelling)?,
        }
        Ok(spelling)
    }

    /// Of a list whose items are not known one by one, only whether the count is 0 is exact.
    fn count(&mut self, list: &Leaf, test: &Test) -> Known<Cases> {
        let mut count = exactly(Value::Int(0));
        if let Leaf::Unknown(_) | Leaf::BrokenRules(_) = list {
            let some_passes = self.any(&only(list.clone()), test)?;
            let spelling = self.spell_test("count", list, test)?;
            let origin = Origin {
                is_guess: true,
                ..self.origin_of(&spelling.values)
            };
            let positive = self.declare(spelling.key, Type::Int, (1, i64::MAX.into()), origin);
            return self.either(some_passes, &only(Leaf::Unknown(positive)), &count);
        }
        for (_, item) in known_items(list).unwrap_or_default() {
            let one_more = self.map(&count, |_, so_far| match so_far {
                Leaf::Exactly(Value::Int(so_far)) => Ok(exactly(Value::Int(so_far + 1))),
                other => Ok(only(other.clone())),
            })?;
            let passes = self.passes(&item, test)?;
            count = self.either(passes, &one_more, &count)?;
        }
        Ok(count)
    }

    pub fn length(&mut self, list: &Leaf) -> Known<Cases> {
        match list {
            Leaf::Unknown(at) => Ok(only(Leaf::Unknown(self.length_of_unknown(*at)))),
            _ => {
                let any_item = self.test_of(Expr::Literal(Value::Bool(true)), &Scope::default());
                self.count(list, &any_item)
            }
        }
    }

    pub(super) fn length_of_unknown(&mut self, list: usize) -> usize {
        self.lists.entry(list).or_default();
        let origin = self.unknowns[list].origin.clone();
        self.declare(length_key(list), Type::Int, (0, i64::MAX.into()), origin)
    }

    pub(super) fn has_no_items(&mut self, list: &Leaf) -> Known<Set> {
        let length = self.length(list)?;
        self.is(&length, Value::Int(0))
    }

    /// The item at an index, for the inputs in which the list is that long.
    pub fn item(&mut self, list: &Leaf, index: usize, ty: &Type) -> Known<Cases> {
        match list {
            Leaf::Unknown(at) => {
                let facts = self.lists.entry(*at).or_default();
                facts.items_seen = facts.items_seen.max(index + 1);
                self.part_of(*at, item_key(*at, index), ty)
            }
            Leaf::BrokenRules(_) => {
                let list = only(list.clone());
                let key = format!("{}[{index}]", self.name(&list));
                self.guess(key, ty, &[list])
            }
            _ => {
                let item = known_items(list).and_then(|items| items.into_iter().nth(index));
                Ok(item.map_or_else(|| exactly(Value::None), |(_, item)| item))
            }
        }
    }

    pub(super) fn with_real_lists(&mut self, mut set: Set) -> Known<Set> {
        let mut done = BTreeSet::new();
        for _ in 0..MOST_NESTED_QUESTIONS {
            let variables = self.sets.variables_of(set);
            for list in Vec::from_iter(self.lists.keys().copied()) {
                let mut questions = self.lists[&list].questions.clone();
                questions
                    .retain(|question, _| variables.contains(&self.unknowns[*question].variable));
                if questions.keys().any(|question| !done.contains(question)) {
                    done.extend(questions.keys().copied());
                    set = self.with_real_list(set, list, &questions)?;
                }
            }
        }
        Ok(set)
    }

    fn with_real_list(
        &mut self,
        mut set: Set,
        list: usize,
        questions: &IndexMap<usize, Test>,
    ) -> Known<Set> {
        let ty = self.unknowns[list]
            .ty
            .element()
            .unwrap_or(&Type::Error)
            .clone();
        let length = self.length_of_unknown(list);
        let has_items = self.between(length, 1, i128::MAX);

        let mut first_items = Vec::new();
        for index in 0..self.lists[&list].items_seen {
            let is_there = self.between(length, index as i128 + 1, i128::MAX);
            first_items.push((is_there, self.part_of(list, item_key(list, index), &ty)?));
        }
        let has_more_items = self.between(length, first_items.len() as i128 + 1, i128::MAX);
        let mut members = first_items.clone();
        members.push((has_more_items, self.part_of(list, filler_key(list), &ty)?));

        // A yes has its witness: one of the first items, or a later one.
        for (question, test) in questions {
            let witness = self.part_of(list, witness_key(list, *question), &ty)?;
            let is_yes = self.between(*question, 1, 1);
            let witness_passes = self.passes(&witness, test)?;
            let mut has_witness = has_more_items;
            for (is_there, item) in &first_items {
                let passes = self.passes(item, test)?;
                let is_witness = self.sets.and(*is_there, passes)?;
                has_witness = self.sets.or(has_witness, is_witness)?;
            }
            for consequence in [has_items, witness_passes, has_witness] {
                let fact = self.sets.implies(is_yes, consequence)?;
                set = self.sets.and(set, fact)?;
            }
            members.push((is_yes, witness));
        }
        // A no holds of every item.
        for (is_there, member) in &members {
            for (question, test) in questions {
                let passes = self.passes(member, test)?;
                let is_witness = self.sets.and(*is_there, passes)?;
                let is_yes = self.between(*question, 1, 1);
                let fact = self.sets.implies(is_witness, is_yes)?;
                set = self.sets.and(set, fact)?;
            }
        }
        Ok(set)
    }

    /// None if the model says nothing of the list's length.
    pub(super) fn plan_of_list(&self, list: usize, model: &Model) -> Option<ListPlan> {
        let facts = self.lists.get(&list)?;
        let range_of = |unknown: usize| model.get(&self.unknowns[unknown].variable).copied();
        let is_yes = |question: &&usize| range_of(**question) == Some((1, 1));
        let questions = facts.questions.keys().filter(is_yes);
        Some(ListPlan {
            length: range_of(self.unknowns.get_index_of(&length_key(list))?)?,
            first_items: (0..facts.items_seen)
                .map(|index| item_key(list, index))
                .collect(),
            witnesses: questions
                .map(|question| witness_key(list, *question))
                .collect(),
            filler: filler_key(list),
        })
    }
}
