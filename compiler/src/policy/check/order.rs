//! What must hold across definitions: no recursion and no great depth. Then constants get their values,
//! and decisions their proofs.

use std::collections::HashSet;

use crate::graph::{Dependencies, cycle_path};
use crate::limits::{self, CALL_NESTING};
use crate::policy::eval::{Env, Evaluator, NoTree};
use crate::policy::ir::{Expr, Policy, Symbol};
use crate::policy::prove::prove;
use crate::policy::types::Type;
use crate::{Code, Diagnostic, Label, Span};

const MOST_SUSPECTS: usize = 4;

struct Definition<'p> {
    symbol: Symbol,
    name: &'p Span,
    uses: Vec<Symbol>,
    depth: usize,
    reads_tree: bool,
}

impl<'p> Definition<'p> {
    fn new(symbol: Symbol, name: &'p Span, exprs: Vec<&Expr>) -> Self {
        let mut definition = Definition {
            symbol,
            name,
            uses: vec![],
            depth: 1,
            reads_tree: false,
        };
        for expr in exprs {
            definition.scan(expr, 1);
        }
        definition
    }

    fn scan(&mut self, expr: &Expr, depth: usize) {
        self.depth = self.depth.max(depth);
        match expr {
            Expr::Constant(id) => self.uses.push(Symbol::Constant(*id)),
            Expr::Call(id, _) => self.uses.push(Symbol::Function(*id)),
            Expr::Decide(id, _) | Expr::RuleOf(id, _) => self.uses.push(Symbol::Decision(*id)),
            Expr::Builtin(builtin, _) => self.reads_tree |= builtin.reads_tree(),
            _ => {}
        }
        expr.for_each_child(|child| self.scan(child, depth + 1));
    }

    fn scan_type(&mut self, ty: &Type, depth: usize) {
        self.depth = self.depth.max(depth);
        match ty {
            Type::List(inner) | Type::Optional(inner) => self.scan_type(inner, depth + 1),
            _ => self.uses.extend(ty.definition().map(Symbol::Type)),
        }
    }
}

/// Sorted by symbol.
fn definitions(policy: &Policy) -> Vec<Definition<'_>> {
    let define = Definition::new;
    let mut all = Vec::new();
    for (id, ty) in policy.types.iter().enumerate() {
        let mut definition = define(Symbol::Type(id), &ty.name, vec![]);
        ty.variants
            .iter()
            .flat_map(|variant| &variant.fields)
            .for_each(|field| definition.scan_type(&field.ty, 1));
        all.push(definition);
    }
    all.extend(
        policy
            .constants
            .iter()
            .zip(0..)
            .map(|(c, id)| define(Symbol::Constant(id), &c.name, vec![&c.body])),
    );
    all.extend(
        policy
            .functions
            .iter()
            .zip(0..)
            .map(|(f, id)| define(Symbol::Function(id), &f.name, vec![&f.body])),
    );
    all.extend(
        policy
            .decisions
            .iter()
            .zip(0..)
            .map(|(d, id)| define(Symbol::Decision(id), &d.name, d.expressions())),
    );
    for definition in &mut all {
        let parameters = if let Symbol::Decision(id) = definition.symbol {
            &policy.decisions[id].parameters[..]
        } else {
            &[]
        };
        for parameter in parameters.iter() {
            definition.scan_type(&parameter.ty, 1);
        }
    }
    all
}

pub(super) fn settle(policy: &mut Policy, diagnostics: &mut Vec<Diagnostic>) {
    let reported = diagnostics.len();
    let order = in_order(policy, diagnostics);
    // A mistake spoils what uses it, and nothing else. Recursion and depth leave nothing safe to evaluate.
    if diagnostics.len() > reported {
        return;
    }
    for Settled { symbol, own, .. } in order.into_iter().filter(|settled| !settled.has_mistakes) {
        match symbol {
            Symbol::Constant(id) => {
                match Evaluator::new(policy, &NoTree)
                    .owned(&policy.constants[id].body, Env::new(&[]))
                {
                    Ok(value) => policy.constants[id].value = value,
                    Err(fault) => {
                        let failed =
                            fault.diagnostic(policy, "this constant", &policy.constants[id].name);
                        return diagnostics.push(failed.recoded(Code::PolicyTypeMismatch));
                    }
                }
            }
            // The tests prove the standard library as it is, so that no start-up has to.
            Symbol::Decision(id) => {
                let mut said = Vec::new();
                let proved = own.first().map(|_| prove(policy, id, &mut said));
                diagnostics.extend(said.into_iter().map(|diagnostic| blamed(diagnostic, &own)));
                let invariants = policy.decisions[id].invariants.iter_mut().enumerate();
                for (at, invariant) in invariants {
                    invariant.proved = proved.as_ref().is_none_or(|proved| proved[at])
                }
            }
            _ => {}
        }
    }
}

/// The place of a mistake is one that the project can edit.
fn blamed(mut diagnostic: Diagnostic, own: &[Span]) -> Diagnostic {
    if diagnostic
        .labels
        .iter()
        .all(|label| label.span.source.is_builtin())
    {
        let suspects = own.iter().map(|span| Label {
            span: span.clone(),
            text: "this changes the decision".to_owned(),
        });
        diagnostic.labels.splice(0..0, suspects);
    }
    diagnostic
}

#[derive(Clone)]
struct Settled {
    symbol: Symbol,
    /// The first few names that the project has written, of it or of what it uses.
    own: Vec<Span>,
    /// It has a mistake, or something that it uses has.
    has_mistakes: bool,
}

fn own_names(policy: &Policy, definition: &Definition) -> Vec<Span> {
    let decision = if let Symbol::Decision(id) = definition.symbol {
        Some(&policy.decisions[id])
    } else {
        None
    };
    let parts = decision.into_iter().flat_map(|d| {
        d.rules
            .iter()
            .map(|rule| &rule.name)
            .chain(d.invariants.iter().map(|invariant| &invariant.name))
    });
    let names = policy
        .overridden
        .get(&definition.symbol)
        .into_iter()
        .chain(parts)
        .chain([definition.name]);
    names
        .filter(|name| !name.source.is_builtin())
        .take(MOST_SUSPECTS)
        .cloned()
        .collect()
}

/// A built-in invariant would be proved about the new meaning, and so promise nothing.
fn overridden_premises(policy: &Policy, all: &[Definition]) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    let mut seen = HashSet::new();
    let invariants = policy
        .decisions
        .iter()
        .flat_map(|decision| &decision.invariants);
    for invariant in invariants
        .filter(|invariant| invariant.name.source.is_builtin() && !policy.overridden.is_empty())
    {
        let mut premises =
            Definition::new(Symbol::Broken, &invariant.name, vec![&invariant.holds]).uses;
        while let Some(symbol) = premises.pop() {
            match policy.overridden.get(&symbol) {
                _ if !seen.insert(symbol) => {}
                Some(own) => {
                    let name = own.text();
                    let stated = invariant.name.text();
                    let fixed = Diagnostic::new(
                        Code::PolicyInvariantBroken,
                        format!(
                            "`{name}` cannot be overridden, since the invariant `{stated}` is stated in its terms"
                        ),
                    );
                    let fixed = fixed
                        .at(own.clone(), "")
                        .at(invariant.name.clone(), "this must keep its meaning");
                    problems.push(
                        fixed
                            .help("change the decision with `extend` instead")
                            .detail("invariant", stated),
                    );
                }
                None => premises.extend(
                    all.iter()
                        .filter(|known| known.symbol == symbol)
                        .flat_map(|known| &known.uses),
                ),
            }
        }
    }
    problems
}

/// Each after all that it uses.
fn in_order(policy: &Policy, diagnostics: &mut Vec<Diagnostic>) -> Vec<Settled> {
    let mut all = definitions(policy);
    let index = |symbol: &Symbol| {
        all.binary_search_by_key(symbol, |definition| definition.symbol)
            .ok()
    };
    let uses: Vec<Vec<usize>> = all
        .iter()
        .map(|user| user.uses.iter().filter_map(index).collect())
        .collect();
    let edges = uses
        .iter()
        .enumerate()
        .flat_map(|(user, used)| used.iter().map(move |used| (user, *used)));
    let graph = Dependencies::new(all.len(), edges);
    for cycle in graph.cycles() {
        let own: Vec<Span> = cycle
            .iter()
            .flat_map(|at| own_names(policy, &all[*at]))
            .collect();
        diagnostics.push(blamed(
            recursion(cycle.iter().map(|at| all[*at].name).collect()),
            &own,
        ));
    }
    diagnostics.extend(overridden_premises(policy, &all));
    let mut order = Vec::new();
    let mut flags: Vec<Option<Settled>> = vec![None; all.len()];
    for at in graph.order() {
        let below = uses[at]
            .iter()
            .map(|used| all[*used].depth)
            .max()
            .unwrap_or(0);
        all[at].depth += below;
        all[at].reads_tree |= uses[at].iter().any(|used| all[*used].reads_tree);
        let Definition {
            symbol,
            name,
            depth,
            reads_tree,
            ..
        } = all[at];
        if depth > CALL_NESTING && below <= CALL_NESTING {
            let message = format!(
                "with all that it uses, this is nested deeper than the limit of {CALL_NESTING}"
            );
            diagnostics.push(
                limits::exceeded(message, "nesting", CALL_NESTING)
                    .at(name.clone(), "")
                    .help("flatten it"),
            );
        }
        let used = || uses[at].iter().filter_map(|used| flags[*used].as_ref());
        let mut own = own_names(policy, &all[at]);
        for name in used().flat_map(|used| &used.own) {
            own.extend((own.len() < MOST_SUSPECTS && !own.contains(name)).then(|| name.clone()));
        }
        let lost_rules = matches!(symbol, Symbol::Decision(id) if !policy.decisions[id].whole);
        let has_mistakes = lost_rules
            || policy.with_mistakes.contains(&symbol)
            || used().any(|used| used.has_mistakes);
        order.push(
            flags[at]
                .insert(Settled {
                    symbol,
                    own,
                    has_mistakes,
                })
                .clone(),
        );
        if let Symbol::Constant(_) = symbol {
            let changing = || {
                Diagnostic::new(
                    Code::PolicyTypeMismatch,
                    "a constant cannot look at the working tree",
                )
            };
            diagnostics.extend(
                reads_tree.then(|| changing().at(name.clone(), "").help("make it a function")),
            );
        }
    }
    order
}

fn recursion(cycle: Vec<&Span>) -> Diagnostic {
    let names: Vec<&str> = cycle.iter().map(|name| name.text()).collect();
    let recursive = Diagnostic::new(
        Code::PolicyRecursion,
        format!("`{}` needs itself: {}", names[0], cycle_path(&names)),
    );
    let links = cycle.iter().zip(names.iter().cycle().skip(1));
    links
        .fold(recursive, |recursive, (name, next)| recursive.at((*name).clone(), format!("uses `{next}`")))
        .help("the language has no recursion, so that every policy ends; work through lists with `map` or `any`")
}
