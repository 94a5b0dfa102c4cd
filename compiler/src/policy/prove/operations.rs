//! Built-in functions and arithmetic, for all inputs at once.

use super::lists::Test;
use super::symbolic::{Cases, Known, Leaf, Scope, Symbolic, exactly, only};
use crate::policy::builtin::Builtin;
use crate::policy::eval::{Env, Evaluator, NoTree};
use crate::policy::ir::Expr;
use crate::policy::pattern::Pattern;
use crate::policy::types::Type;
use crate::policy::value::Value;

/// With more combinations of its operands' cases than this, an operation is one guess.
const MOST_COMBINATIONS: usize = 64;

impl Symbolic<'_> {
    /// An expression that only computes from the values of its children.
    pub(super) fn operation(&mut self, expr: &Expr, scope: &Scope) -> Known<Cases> {
        let mut children = Vec::new();
        expr.for_each_child(|child| children.push(child));
        let operands = self.values(children, scope)?;
        let combinations = operands.iter().fold(1_usize, |count, operand| {
            count.saturating_mul(operand.len())
        });
        if combinations > MOST_COMBINATIONS {
            return self.guess_at(expr, scope);
        }
        self.for_each_combination(&on_parameters(expr), &operands, &[])
    }

    /// `chosen` has a case for each of the first operands.
    fn for_each_combination(
        &mut self,
        operation: &Expr,
        operands: &[Cases],
        chosen: &[Leaf],
    ) -> Known<Cases> {
        let Some(next) = operands.get(chosen.len()) else {
            return self.apply(operation, chosen);
        };
        self.map(next, |this, leaf| {
            let chosen = [chosen, std::slice::from_ref(leaf)].concat();
            this.for_each_combination(operation, operands, &chosen)
        })
    }

    fn apply(&mut self, operation: &Expr, operands: &[Leaf]) -> Known<Cases> {
        use Leaf::{Exactly, Unknown};
        self.sets.spend(1)?;
        if let Some(value) = self.evaluated(operation, operands) {
            return Ok(exactly(value));
        }
        let holds = match (operation, operands) {
            (Expr::Matches(_, pattern), [Unknown(text)]) => self.matching(*text, &pattern.regex),
            (Expr::Builtin(Builtin::Length | Builtin::Count, _), [list]) if self.is_list(list) => {
                return self.length(list);
            }
            (Expr::Builtin(Builtin::IsEmpty, _), [list]) if self.is_list(list) => {
                self.has_no_items(list)?
            }
            (Expr::Builtin(Builtin::Contains, _), [list, item]) if self.is_list(list) => {
                self.any(&only(list.clone()), &Test::Equals(only(item.clone())))?
            }
            (Expr::Builtin(Builtin::IsEmpty, _), [text]) if self.is_text(text) => {
                self.is(&only(text.clone()), Value::text(""))?
            }
            (
                Expr::Builtin(builtin, _),
                [subject @ Unknown(text), Exactly(Value::Text(literal))],
            ) if (*builtin != Builtin::Contains || self.is_text(subject))
                && let Some(regex) = regex_for(*builtin, literal) =>
            {
                self.matching(*text, &regex)
            }
            _ => return self.guess_at_result(operation, operands),
        };
        self.boolean(holds)
    }

    /// The result, if every operand is known and the tree is not needed.
    fn evaluated(&self, operation: &Expr, operands: &[Leaf]) -> Option<Value> {
        if matches!(operation, Expr::Builtin(builtin, _) if builtin.reads_tree()) {
            return None;
        }
        let values = operands.iter().map(|operand| match operand {
            Leaf::Exactly(value) => Some(value.clone()),
            _ => None,
        });
        let values: Vec<Value> = values.collect::<Option<_>>()?;
        let evaluator = Evaluator::new(self.policy, &NoTree).with_little_fuel();
        evaluator.owned(operation, Env::new(&values)).ok()
    }

    fn guess_at_result(&mut self, operation: &Expr, operands: &[Leaf]) -> Known<Cases> {
        let scope = Scope::new(operands.iter().cloned().map(only).collect());
        let result = self.guess_at(operation, &scope)?;
        if let (Expr::Builtin(builtin, _), [Leaf::Exactly(path)]) = (operation, operands)
            && builtin.reads_tree()
        {
            let is_there = self.is(&result, Value::Bool(true))?;
            self.paths.insert((path.as_text().to_owned(), is_there));
        }
        Ok(result)
    }

    fn is_text(&self, leaf: &Leaf) -> bool {
        matches!(leaf, Leaf::Unknown(at) if self.unknowns[*at].ty.widened() == Type::Text)
    }
}

/// The regex that finds a match where this function of a text and a literal is true.
fn regex_for(builtin: Builtin, literal: &str) -> Option<String> {
    let escaped = regex::escape(literal);
    match builtin {
        Builtin::StartsWith => Some(format!("^{escaped}")),
        Builtin::EndsWith => Some(format!("{escaped}$")),
        Builtin::Contains => Some(escaped),
        Builtin::ComputedGlob => Some(Pattern::glob(literal).ok()?.regex.to_string()),
        _ => None,
    }
}

/// The same operation, with a parameter in the place of each child.
fn on_parameters(expr: &Expr) -> Expr {
    let first = || Box::new(Expr::Parameter(0));
    match expr {
        Expr::Binary(operator, _) => {
            Expr::binary(*operator, Expr::Parameter(0), Expr::Parameter(1))
        }
        Expr::Builtin(builtin, operands) => {
            Expr::Builtin(*builtin, (0..operands.len()).map(Expr::Parameter).collect())
        }
        Expr::Matches(_, pattern) => Expr::Matches(first(), pattern.clone()),
        Expr::Json(_, ty) => Expr::Json(first(), ty.clone()),
        Expr::Show(parts) => {
            let parts = parts.iter().enumerate();
            Expr::Show(
                parts
                    .map(|(at, (_, ty))| (Expr::Parameter(at), ty.clone()))
                    .collect(),
            )
        }
        _ => expr.clone(),
    }
}
