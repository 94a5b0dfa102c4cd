//! Reads the keys by which a test names tasks: `edit`, `edit[a.rs]`, `test#2`, `fix[a.rs]#2/test`, `lint/check`.

use super::Lowering;
use crate::mission::ir::Step;
use crate::mission::options::StepOptions;
use crate::mission::test_case::{TaskPattern, TurnPattern};
use crate::yaml::syntax::Text;
use crate::{Code, Diagnostic, Mention, Span, listed};

/// One id of a key, with the items and rounds that follow it.
struct Part<'k> {
    id: &'k str,
    turns: Vec<TurnPattern>,
}

impl Lowering<'_> {
    pub(super) fn lowered(&self, position: usize) -> Option<&(Step, StepOptions)> {
        self.assembly.steps[position].as_ref()
    }

    /// A step, and then the groups and calls around it from the inside out.
    fn with_parents(&self, position: usize) -> impl Iterator<Item = (usize, &(Step, StepOptions))> {
        let positions =
            std::iter::successors(Some(position), |inner| self.lowered(*inner)?.1.parent);
        positions.filter_map(|position| Some((position, self.lowered(position)?)))
    }

    /// None if it names no step, or more than one, which is reported.
    pub(super) fn task_pattern(&mut self, key: Text) -> Option<TaskPattern> {
        let span = self.document.span(key.range());
        match self.find_pattern(key.as_str(), &span) {
            Ok(pattern) => {
                let definition = self.lowered(pattern.step)?.1.id_span.clone()?;
                if self.lowered(pattern.step)?.0.id == key.as_str() {
                    self.found.mentions.push(Mention {
                        at: span,
                        definition,
                    });
                }
                Some(pattern)
            }
            Err(mistake) => {
                self.report(*mistake);
                None
            }
        }
    }

    fn find_pattern(&self, key: &str, span: &Span) -> Result<TaskPattern, Box<Diagnostic>> {
        let invalid =
            |message: String| Diagnostic::new(Code::TestInvalid, message).at(span.clone(), "");
        // An id may itself hold any of the signs that a key is made with.
        let mut parts = vec![Part {
            id: key,
            turns: vec![],
        }];
        let mut steps = self.steps_named(&parts);
        if steps.is_empty()
            && let Some(parsed) = parse(key)
        {
            parts = parsed;
            steps = self.steps_named(&parts);
        }
        let full_id = |step: &usize| {
            self.lowered(*step)
                .map_or("", |(_, options)| &options.full_id)
        };
        let step = match steps[..] {
            [only] => only,
            [] => {
                let ids = self
                    .assembly
                    .steps
                    .iter()
                    .flatten()
                    .map(|(step, _)| step.id.as_str());
                let unknown = invalid(format!("no step is named `{key}`")).suggest(key, ids);
                return Err(unknown
                    .help("name a step by its id; `[ITEM]` or `#ROUND` may follow")
                    .into());
            }
            _ => {
                let choices = listed(steps.iter().map(full_id), "or");
                return Err(invalid(format!("more than one step is named `{key}`"))
                    .help(format!("write {choices}"))
                    .into());
            }
        };
        let mut turns: Vec<(usize, TurnPattern)> = Vec::new();
        for part in parts {
            // Each turn belongs to the innermost step that has such turns and has not been given one.
            for turn in part.turns.into_iter().rev() {
                let is_round = matches!(turn, TurnPattern::Round(_));
                let owner = self
                    .with_parents(step)
                    .skip_while(|(_, (step, _))| step.id != part.id)
                    .find(|(position, (step, options))| {
                        let is_taken = turns.iter().any(|(owner, taken)| {
                            owner == position && matches!(taken, TurnPattern::Round(_)) == is_round
                        });
                        let has_such_turns = if is_round {
                            options.flow.repeat.is_some()
                        } else {
                            options.flow.items.is_some() || step.for_each.is_some()
                        };
                        has_such_turns && !is_taken
                    });
                let Some((owner, _)) = owner else {
                    let (noun, needs) = if is_round {
                        ("rounds", "until")
                    } else {
                        ("items", "for_each")
                    };
                    let help = format!("neither it nor a group around it has `{needs}`");
                    return Err(invalid(format!("`{}` has no {noun}", part.id))
                        .help(help)
                        .into());
                };
                turns.push((owner, turn));
            }
        }
        Ok(TaskPattern {
            step,
            turns,
            span: span.clone(),
        })
    }

    /// The steps that have the last id, and the others among their groups and calls. This file's own come first and alone.
    fn steps_named(&self, parts: &[Part]) -> Vec<usize> {
        let is_named = |position: &usize| {
            let mut around = self
                .with_parents(*position)
                .map(|(_, (step, _))| step.id.as_str());
            let mut wanted = parts.iter().rev().map(|part| part.id);
            around.next() == wanted.next() && wanted.all(|id| around.any(|own| own == id))
        };
        let named: Vec<usize> = self
            .assembly
            .order
            .iter()
            .copied()
            .filter(is_named)
            .collect();
        match named.iter().find(|position| **position < self.types.len()) {
            Some(own) => vec![*own],
            None => named,
        }
    }
}

/// None if a bracket is not closed, or a round is no number.
fn parse(key: &str) -> Option<Vec<Part<'_>>> {
    let mut parts = Vec::new();
    let mut rest = key;
    loop {
        let (id, after) = rest.split_at(rest.find(['/', '[', '#']).unwrap_or(rest.len()));
        let mut part = Part { id, turns: vec![] };
        rest = after;
        while let Some((turn, after)) = parse_turn(rest) {
            part.turns.push(turn);
            rest = after;
        }
        parts.push(part);
        if rest.is_empty() {
            return Some(parts);
        }
        rest = rest.strip_prefix('/')?;
    }
}

/// The item or round at the start of the text, and what follows it.
fn parse_turn(text: &str) -> Option<(TurnPattern, &str)> {
    if let Some(inside) = text.strip_prefix('[') {
        let (item, rest) = inside.split_once(']')?;
        return Some((TurnPattern::Item(item.to_owned()), rest));
    }
    let digits = text.strip_prefix('#')?;
    let (round, rest) = digits.split_at(
        digits
            .find(|c: char| !c.is_ascii_digit())
            .unwrap_or(digits.len()),
    );
    Some((TurnPattern::Round(round.parse().ok()?), rest))
}
