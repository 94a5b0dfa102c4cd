//! What must hold across definitions: no recursion and no great depth. Then constants get their values.

use crate::graph::{Dependencies, cycle_path};
use crate::policy::eval::{Env, Evaluator, NoTree};
use crate::policy::ir::{Decision, Expr, Policy, Subject, Symbol};
use crate::policy::types::Type;
use crate::{Code, Diagnostic, Span, limits};

/// Through all that it calls. This bounds the evaluator's stack.
const MAX_DEPTH: usize = 2 * limits::NESTING;

struct Definition<'p> {
    symbol: Symbol,
    name: &'p Span,
    uses: Vec<Symbol>,
    depth: usize,
    reads_tree: bool,
}

impl Definition<'_> {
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

fn expressions(decision: &Decision) -> Vec<&Expr> {
    let mut all: Vec<&Expr> = decision.invariants.iter().map(|invariant| &invariant.holds).collect();
    for rule in &decision.rules {
        all.extend(rule.when.iter().chain([&rule.body]).map(|clause| &clause.expr).chain(&rule.because));
        match &rule.subject {
            Subject::Input => {}
            Subject::Each(of, _) | Subject::Variant(_, of) => all.push(of),
            Subject::Pair(sides) => {
                all.extend(sides.iter().flat_map(|side| side.key.iter().chain(&side.differs)))
            }
        }
    }
    all
}

/// Sorted by symbol.
fn definitions(policy: &Policy) -> Vec<Definition<'_>> {
    let define = |symbol, name, exprs: Vec<&Expr>| {
        let mut definition = Definition { symbol, name, uses: vec![], depth: 1, reads_tree: false };
        exprs.into_iter().for_each(|expr| definition.scan(expr, 1));
        definition
    };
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
        policy.constants.iter().zip(0..).map(|(c, id)| define(Symbol::Constant(id), &c.name, vec![&c.body])),
    );
    all.extend(
        policy.functions.iter().zip(0..).map(|(f, id)| define(Symbol::Function(id), &f.name, vec![&f.body])),
    );
    all.extend(
        policy.decisions.iter().zip(0..).map(|(d, id)| define(Symbol::Decision(id), &d.name, expressions(d))),
    );
    all
}

pub(super) fn settle(policy: &mut Policy, diagnostics: &mut Vec<Diagnostic>) {
    let constants = constants_in_order(policy, diagnostics);
    if !diagnostics.iter().any(Diagnostic::is_error) {
        for id in constants {
            let constant = &policy.constants[id];
            match Evaluator::new(policy, &NoTree).owned(&constant.body, Env::new(&[])) {
                Ok(value) => policy.constants[id].value = value,
                Err(fault) => {
                    return diagnostics.push(fault.diagnostic(policy, "this constant", &constant.name));
                }
            }
        }
    }
    for decision in policy.decisions.iter().filter(|decision| decision.is_first_match() && decision.whole) {
        if !decision.rules.iter().any(|rule| rule.always_answers) {
            let open = Diagnostic::new(
                Code::PolicyNotExhaustive,
                format!("`{}` may have no answer", decision.name.text()),
            );
            diagnostics.push(open.at(decision.name.clone(), "").help("end it with `name: value otherwise`"));
        }
    }
}

fn constants_in_order(policy: &Policy, diagnostics: &mut Vec<Diagnostic>) -> Vec<usize> {
    let mut all = definitions(policy);
    let index = |symbol: &Symbol| all.binary_search_by_key(symbol, |definition| definition.symbol).ok();
    let uses: Vec<Vec<usize>> = all.iter().map(|user| user.uses.iter().filter_map(index).collect()).collect();
    let edges = uses.iter().enumerate().flat_map(|(user, used)| used.iter().map(move |used| (user, *used)));
    let graph = Dependencies::new(all.len(), edges);
    diagnostics
        .extend(graph.cycles().iter().map(|cycle| recursion(cycle.iter().map(|at| all[*at].name).collect())));
    let mut constants = Vec::new();
    for at in graph.order() {
        let below = uses[at].iter().map(|used| all[*used].depth).max().unwrap_or(0);
        all[at].depth += below;
        all[at].reads_tree |= uses[at].iter().any(|used| all[*used].reads_tree);
        let Definition { symbol, name, depth, reads_tree, .. } = all[at];
        if depth > MAX_DEPTH && below <= MAX_DEPTH {
            let message =
                format!("with all that it uses, this is nested deeper than the limit of {MAX_DEPTH}");
            diagnostics.push(
                limits::exceeded(message, "nesting", MAX_DEPTH).at(name.clone(), "").help("flatten it"),
            );
        }
        if let Symbol::Constant(id) = symbol {
            constants.push(id);
            let changing =
                || Diagnostic::new(Code::PolicyTypeMismatch, "a constant cannot look at the working tree");
            diagnostics
                .extend(reads_tree.then(|| changing().at(name.clone(), "").help("make it a function")));
        }
    }
    constants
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
