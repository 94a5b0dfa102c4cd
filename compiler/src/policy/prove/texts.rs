//! Literal patterns on an unknown text.
//!
//! At first each pattern is free to match or not. `with_real_texts` then keeps only the combinations that some
//! text has, which the patterns' automata tell.

use std::collections::BTreeMap;

use super::diagram::{ALL, EMPTY, Model, Set};
use super::symbolic::{Known, Symbolic};
use crate::policy::automata::{self, Automaton};
use crate::policy::types::Type;

#[derive(Default)]
pub struct TextFacts {
    /// Each regex that the text was matched against, with the unknown that says whether it matches.
    patterns: BTreeMap<String, usize>,
    /// Each literal that it was compared with, and the inputs in which it is that literal.
    literals: BTreeMap<String, Set>,
    /// From the latest refinement: a text for each combination, with the inputs that have the combination.
    examples: Vec<(Set, String)>,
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
            if patterns.is_empty() {
                continue;
            }
            let mut tests: Vec<(String, Set)> = Vec::new();
            for (literal, is_it) in &facts.literals {
                tests.push((format!("^{}$", regex::escape(literal)), *is_it));
            }
            for (regex, matches) in patterns {
                tests.push((regex, self.between(matches, 1, 1)));
            }
            let examples = self.combinations(tests)?;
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
    fn combinations(&mut self, tests: Vec<(String, Set)>) -> Known<Vec<(Set, String)>> {
        // In the units of the diagram's work.
        const COST_OF_PATTERN: usize = 500;
        const COST_OF_GIVING_UP: usize = 200_000;
        self.sets.spend(tests.len() * COST_OF_PATTERN)?;
        let (automata, match_sets): (Vec<Automaton>, Vec<Set>) = tests
            .iter()
            .filter_map(|(regex, matching)| Some((Automaton::new(regex)?, *matching)))
            .unzip();
        let Some(classes) = automata::classes(&automata) else {
            self.sets.spend(COST_OF_GIVING_UP)?;
            return Ok(vec![]);
        };
        let mut combinations = Vec::new();
        for class in classes {
            let mut inputs = ALL;
            for (matching, is_match) in match_sets.iter().zip(class.matches) {
                inputs = if is_match {
                    self.sets.and(inputs, *matching)?
                } else {
                    self.sets.without(inputs, *matching)?
                };
            }
            combinations.push((inputs, class.example));
        }
        Ok(combinations)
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
