//! What the built-in functions do.

use std::path::{Component, Path};

use rustc_hash::FxHashSet;

use super::{Arguments, Env, Evaluated, Evaluator, Fault};
use crate::limits::VALUE_BYTES;
use crate::policy::builtin::{Builtin, Iteration};
use crate::policy::ir::Expr;
use crate::policy::value::Value;

pub(super) fn fits(bytes: usize) -> Evaluated<()> {
    if bytes > VALUE_BYTES {
        Err(Fault::TooLarge)
    } else {
        Ok(())
    }
}

fn count(amount: usize) -> Evaluated<Value> {
    amount
        .try_into()
        .map(Value::Int)
        .map_err(|_| Fault::Overflow)
}

fn texts<'t>(parts: impl Iterator<Item = &'t str> + Clone) -> Evaluated<Value> {
    fits(parts.clone().count() * size_of::<Value>())?;
    Ok(Value::List(parts.map(Value::text).collect()))
}

/// `1.7` and `70` do not hold 7. Digits too many for a number are no number.
fn whole_numbers(text: &str) -> Value {
    let runs = text
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .map(|run| run.trim_matches('.'));
    Value::List(
        runs.filter_map(|run| run.parse().ok())
            .map(Value::Int)
            .collect(),
    )
}

impl Evaluator<'_> {
    pub(super) fn builtin(&self, builtin: Builtin, arguments: &[Value]) -> Evaluated<Value> {
        let argument = |at: usize| arguments.get(at).unwrap_or(&Value::None);
        let text = argument(0).as_text();
        let other = argument(1).as_text();
        let items = argument(0).items();
        let is_list = matches!(argument(0), Value::List(_));
        let compares_items = is_list
            && matches!(
                builtin,
                Builtin::Contains | Builtin::Sorted | Builtin::Distinct
            );
        self.spend(
            4 + text.len() / 16
                + if compares_items {
                    argument(0).weight()
                } else {
                    items.len()
                },
        )?;
        Ok(match builtin {
            Builtin::Contains if is_list => Value::Bool(items.contains(argument(1))),
            Builtin::Contains => Value::Bool(text.contains(other)),
            Builtin::StartsWith => Value::Bool(text.starts_with(other)),
            Builtin::EndsWith => Value::Bool(text.ends_with(other)),
            Builtin::Length | Builtin::Count => count(items.len() + text.chars().count())?,
            Builtin::IsEmpty => Value::Bool(items.is_empty() && text.is_empty()),
            Builtin::Lower => Value::text(&text.to_lowercase()),
            Builtin::Upper => Value::text(&text.to_uppercase()),
            Builtin::Trim => Value::text(text.trim()),
            Builtin::Strip => Value::text(text.trim_matches(|c| other.contains(c))),
            Builtin::StripEnd => Value::text(text.trim_end_matches(|c| other.contains(c))),
            Builtin::Replace => match text.matches(other).count() {
                0 => argument(0).clone(),
                found => {
                    fits(
                        found
                            .saturating_mul(argument(2).as_text().len())
                            .saturating_add(text.len()),
                    )?;
                    self.built(Value::text(&text.replace(other, argument(2).as_text())))?
                }
            },
            Builtin::Split => self.built(texts(text.split(other))?)?,
            Builtin::Lines => self.built(texts(text.lines())?)?,
            Builtin::Numbers => self.built(whole_numbers(text))?,
            Builtin::Exists | Builtin::IsFile => Value::Bool(self.look(builtin, text)?),
            Builtin::First => items.first().cloned().unwrap_or(Value::None),
            Builtin::Last => items.last().cloned().unwrap_or(Value::None),
            Builtin::Sorted => {
                let mut sorted = items.to_vec();
                sorted.sort();
                Value::List(sorted.into())
            }
            Builtin::Distinct => {
                let mut seen = FxHashSet::default();
                Value::List(
                    items
                        .iter()
                        .filter(|item| seen.insert(*item))
                        .cloned()
                        .collect(),
                )
            }
            Builtin::Sum => {
                let add = |sum: i64, item: &Value| {
                    if let Value::Int(n) = item {
                        sum.checked_add(*n)
                    } else {
                        None
                    }
                };
                Value::Int(items.iter().try_fold(0, add).ok_or(Fault::Overflow)?)
            }
            Builtin::Join => {
                fits(
                    items
                        .iter()
                        .map(|item| item.as_text().len() + other.len())
                        .sum(),
                )?;
                self.built(Value::text(
                    &items
                        .iter()
                        .map(Value::as_text)
                        .collect::<Vec<_>>()
                        .join(other),
                ))?
            }
        })
    }

    /// The tree is asked once about a path, so an evaluation and its record agree.
    fn look(&self, question: Builtin, path: &str) -> Evaluated<bool> {
        self.spend(100)?;
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if path.is_empty() || !Path::new(path).components().all(stays_inside) {
            return Ok(false);
        }
        let mut answers = self.answers.borrow_mut();
        Ok(*match question {
            Builtin::Exists => answers
                .entry(format!("exists:{path}"))
                .or_insert_with(|| self.tree.exists(path)),
            _ => answers
                .entry(format!("is_file:{path}"))
                .or_insert_with(|| self.tree.is_file(path)),
        })
    }

    pub(super) fn iterate(
        &self,
        how: Iteration,
        items: &[Value],
        bodies: &[Expr],
        env: Env,
    ) -> Evaluated<Value> {
        let body = bodies.first().ok_or(Fault::Unchecked)?;
        self.spend(items.len().saturating_mul(4))?;
        let mut kept = Vec::new();
        let mut best: Option<(Arguments, &Value)> = None;
        for item in items {
            let holds = || env.with(item, |env| self.holds(body, env));
            match how {
                Iteration::Any if holds()? => return Ok(Value::Bool(true)),
                Iteration::All if !holds()? => return Ok(Value::Bool(false)),
                Iteration::Find if holds()? => return Ok(item.clone()),
                Iteration::Filter | Iteration::Count if holds()? => kept.push(item.clone()),
                Iteration::Map => {
                    kept.push(self.built(env.with(item, |env| self.owned(body, env))?)?)
                }
                Iteration::MaxBy | Iteration::MinBy => {
                    let key = env.with(item, |env| self.values(bodies, env))?;
                    let beats = |held: &Arguments| {
                        if how == Iteration::MaxBy {
                            key > *held
                        } else {
                            key < *held
                        }
                    };
                    if best.as_ref().is_none_or(|(held, _)| beats(held)) {
                        best = Some((key, item));
                    }
                }
                _ => {}
            }
        }
        Ok(match how {
            Iteration::Any | Iteration::All => Value::Bool(how == Iteration::All),
            Iteration::Count => count(kept.len())?,
            Iteration::Filter | Iteration::Map => Value::List(kept.into()),
            Iteration::Find | Iteration::MaxBy | Iteration::MinBy => {
                best.map_or(Value::None, |(_, item)| item.clone())
            }
        })
    }
}
