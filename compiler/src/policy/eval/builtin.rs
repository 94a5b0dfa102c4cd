//! What the built-in functions do.

use std::path::{Component, Path};

use kittyc_grammar::ast::Operator;
use rustc_hash::FxHashSet;

use super::arithmetic::{add_or_subtract, multiply_or_divide};
use super::{Arguments, Env, Evaluated, Evaluator, Fault};
use crate::limits::VALUE_BYTES;
use crate::policy::builtin::{Builtin, Iteration};
use crate::policy::ir::Expr;
use crate::policy::pattern::Pattern;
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

/// The fuel for reading a built-in's arguments. What it builds is paid for afterwards.
fn cost(builtin: Builtin, first: &Value, second: &Value) -> usize {
    use Builtin::*;
    let bytes = first.as_text().len();
    let other_bytes = second.as_text().len();
    let items = first.items().len();
    let reading = match builtin {
        First | Last | IsEmpty | AsDecimal => 0,
        Length | Count => bytes / 16,
        StartsWith | EndsWith => bytes.min(other_bytes) / 16,
        Multiply | DivideWhole | Divide | Remainder => 8,
        Contains if items > 0 => first.weight(),
        Lower | Upper | Trim if first.as_text().is_ascii() => bytes / 16,
        Contains | Replace | Split | Lines | Trim | Join => (bytes + other_bytes) / 8 + items,
        Lower | Upper | Numbers | Exists | IsFile | ComputedGlob => (bytes + other_bytes) / 2,
        // What is stripped is paid for a character at a time.
        Strip | StripEnd => bytes / 16,
        Sum => items * 2,
        Distinct => first.weight() * 2,
        Sorted => first.weight() * (items.max(2).ilog2() as usize),
    };
    4 + reading
}

impl Evaluator<'_> {
    pub(super) fn builtin(&self, builtin: Builtin, arguments: &[Value]) -> Evaluated<Value> {
        let argument = |at: usize| arguments.get(at).unwrap_or(&Value::None);
        let text = argument(0).as_text();
        let other = argument(1).as_text();
        let items = argument(0).items();
        let is_list = matches!(argument(0), Value::List(_));
        self.spend(cost(builtin, argument(0), argument(1)))?;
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
            Builtin::Strip | Builtin::StripEnd => self.strip(builtin, text, other)?,
            Builtin::ComputedGlob => Value::Bool(self.is_match(&self.glob(other)?, text)?),
            Builtin::Multiply | Builtin::DivideWhole | Builtin::Divide | Builtin::Remainder => {
                multiply_or_divide(builtin, argument(0), argument(1))?
            }
            Builtin::AsDecimal => argument(0).clone(),
            Builtin::Replace => match text.matches(other).count() {
                0 => argument(0).clone(),
                found => {
                    self.spend(found)?;
                    fits(
                        found
                            .saturating_mul(argument(2).as_text().len())
                            .saturating_add(text.len()),
                    )?;
                    self.built(Value::text(&text.replace(other, argument(2).as_text())))?
                }
            },
            Builtin::Split => self.pieces(text.split(other))?,
            Builtin::Lines => self.pieces(text.lines())?,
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
            Builtin::Sum => items.iter().try_fold(Value::Int(0), |sum, item| {
                add_or_subtract(Operator::Add, &sum, item)
            })?,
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

    fn pieces<'t>(&self, pieces: impl Iterator<Item = &'t str> + Clone) -> Evaluated<Value> {
        let count = pieces.clone().count();
        fits(count * size_of::<Value>())?;
        self.spend(count * 2)?;
        self.built(Value::List(pieces.map(Value::text).collect()))
    }

    fn strip(&self, builtin: Builtin, text: &str, unwanted: &str) -> Evaluated<Value> {
        let cost_of_a_look = 1 + unwanted.len() / 32;
        let mut paid = Ok(());
        let mut is_unwanted = |character: char| {
            paid = paid.and_then(|()| self.spend(cost_of_a_look));
            paid.is_ok() && unwanted.contains(character)
        };
        let mut stripped = text.trim_end_matches(&mut is_unwanted);
        if builtin == Builtin::Strip {
            stripped = stripped.trim_start_matches(&mut is_unwanted);
        }
        paid.map(|()| Value::text(stripped))
    }

    fn glob(&self, glob: &str) -> Evaluated<Pattern> {
        if let Some(known) = self.globs.borrow().get(glob) {
            return Ok(known.clone());
        }
        // Compiling takes as long as thousands of other operations, and each pattern keeps its memory.
        self.spend(glob.len().saturating_mul(200).saturating_add(10_000))?;
        let pattern = Pattern::glob(glob).map_err(|_| Fault::InvalidGlob)?;
        self.globs
            .borrow_mut()
            .insert(glob.to_owned(), pattern.clone());
        Ok(pattern)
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
                Iteration::FlatMap => {
                    let more = self.built(env.with(item, |env| self.owned(body, env))?)?;
                    fits((kept.len() + more.items().len()) * size_of::<Value>())?;
                    kept.extend_from_slice(more.items());
                }
                Iteration::MaxBy | Iteration::MinBy => {
                    let key = env.with(item, |env| self.values(bodies, env))?;
                    self.spend(key.iter().map(Value::weight).sum())?;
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
            Iteration::Filter | Iteration::Map | Iteration::FlatMap => Value::List(kept.into()),
            Iteration::Find | Iteration::MaxBy | Iteration::MinBy => {
                best.map_or(Value::None, |(_, item)| item.clone())
            }
        })
    }
}
