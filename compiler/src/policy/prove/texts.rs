//! Literal patterns on an unknown text.
//!
//! At first each pattern is free to match or not. `with_real_texts` then keeps only the combinations that some
//! text has, which the patterns' automata tell.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::diagram::{ALL, EMPTY, Model, Set};
use super::symbolic::{Known, Symbolic};
use crate::policy::automata::{self, Automaton, Class};
use crate::policy::types::Type;

/// A quick walk of the automata is enough for a few plain patterns.
const STEPS_OF_QUICK_WALK: usize = 20_000;

const MOST_PATTERNS_OF_QUICK_WALK: usize = 6;

/// In the units of the diagram's work.
const COST_OF_PATTERN: usize = 500;
const STEPS_IN_A_UNIT: usize = 16;

#[derive(Default)]
pub struct TextFacts {
    /// Each regex that the text was matched against, with the unknown that says whether it matches.
    patterns: BTreeMap<String, usize>,
    /// Each literal that it was compared with, and the inputs in which it is that literal.
    literals: BTreeMap<String, Set>,
    /// From the latest refinement: a text for each combination, with the inputs that have the combination.
    examples: Vec<(Set, String)>,
}

/// How some regexes sort all texts.
pub struct Classes {
    /// Those of the regexes that have an automaton.
    positions: Vec<usize>,
    all: Vec<Class>,
}

impl TextFacts {
    pub fn add_literal(&mut self, literal: &str, is_it: Set) {
        self.literals.insert(literal.to_owned(), is_it);
    }
}

impl Symbolic<'_> {
    /// The inputs in which the regex finds a match in an unknown text.
    pub(super) fn matching(&mut self, text: usize, regex: &str) -> Set {
        let origin = self.unknowns[text].origin.clone();
        let matches = self.declare(
            format!("#{text} matches {regex}"),
            Type::Int,
            (0, 1),
            origin,
        );
        let facts = self.texts.entry(text).or_default();
        facts.patterns.insert(regex.to_owned(), matches);
        self.between(matches, 1, 1)
    }

    pub(super) fn with_real_texts(&mut self, mut set: Set) -> Known<Set> {
        let variables = self.sets.variables_of(set);
        for text in Vec::from_iter(self.texts.keys().copied()) {
            let facts = &self.texts[&text];
            let mut patterns = facts.patterns.clone();
            patterns.retain(|_, matches| variables.contains(&self.unknowns[*matches].variable));
            // A guessed text can serve in no counterexample, so it is worth less work, and none for a warning.
            let is_guess = self.unknowns[text].origin.is_guess;
            if patterns.is_empty() || (is_guess && self.is_for_a_warning) {
                continue;
            }
            let mut tests: Vec<(String, Set)> = Vec::new();
            for (literal, is_it) in &facts.literals {
                tests.push((format!("^{}$", regex::escape(literal)), *is_it));
            }
            for (regex, matches) in patterns {
                tests.push((regex, self.between(matches, 1, 1)));
            }
            let examples = self.combinations(tests, is_guess || self.is_for_a_warning)?;
            let mut real = if examples.is_empty() { ALL } else { EMPTY };
            for (inputs, _) in &examples {
                real = self.sets.or(real, *inputs)?;
            }
            set = self.sets.and(set, real)?;
            self.texts.entry(text).or_default().examples = examples;
        }
        Ok(set)
    }

    /// Each test is a regex with the inputs in which it matches. There is no combination if they are too intricate.
    fn combinations(
        &mut self,
        tests: Vec<(String, Set)>,
        is_quick: bool,
    ) -> Known<Vec<(Set, String)>> {
        if is_quick && tests.len() > MOST_PATTERNS_OF_QUICK_WALK {
            return Ok(vec![]);
        }
        let (regexes, match_sets): (Vec<String>, Vec<Set>) = tests.into_iter().unzip();
        let Some(classes) = self.classes_of(regexes, is_quick)? else {
            return Ok(vec![]);
        };
        let mut combinations = Vec::new();
        for class in &classes.all {
            let mut inputs = ALL;
            for (at, is_match) in classes.positions.iter().zip(&class.matches) {
                inputs = if *is_match {
                    self.sets.and(inputs, match_sets[*at])?
                } else {
                    self.sets.without(inputs, match_sets[*at])?
                };
            }
            combinations.push((inputs, class.example.clone()));
        }
        Ok(combinations)
    }

    fn classes_of(&mut self, regexes: Vec<String>, is_quick: bool) -> Known<Option<Rc<Classes>>> {
        let key = (regexes, is_quick);
        if let Some(known) = self.classes.get(&key) {
            return Ok(known.clone());
        }
        self.sets.spend(key.0.len() * COST_OF_PATTERN)?;
        let with_automaton = |(at, regex): (usize, &String)| Some((at, Automaton::new(regex)?));
        let (positions, automata): (Vec<usize>, Vec<Automaton>) =
            key.0.iter().enumerate().filter_map(with_automaton).unzip();
        let steps = if is_quick {
            STEPS_OF_QUICK_WALK
        } else {
            automata::MOST_STEPS
        };
        let mut steps_left = steps;
        let classes = automata::classes(&automata, &mut steps_left)
            .map(|all| Rc::new(Classes { positions, all }));
        self.classes.insert(key, classes.clone());
        self.sets.spend((steps - steps_left) / STEPS_IN_A_UNIT)?;
        Ok(classes)
    }

    /// A text that matches the patterns which the model says that it does. None if the model says nothing of them.
    pub(super) fn example_text(&self, text: usize, model: &Model) -> Option<&str> {
        let facts = self.texts.get(&text)?;
        let is_in_model = |matches: &usize| model.contains_key(&self.unknowns[*matches].variable);
        if !facts.patterns.values().any(is_in_model) {
            return None;
        }
        let mut examples = facts.examples.iter();
        let (_, example) = examples.find(|(inputs, _)| self.sets.contains(*inputs, model))?;
        Some(example)
    }
}
