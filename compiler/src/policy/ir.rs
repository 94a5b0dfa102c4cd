//! The checked form of a policy. Names are positions, patterns are compiled, and the four kinds of decision are
//! three: the first match, all failures, and pairs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kittyc_grammar::ast::{Form, Operator};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builtin::{Builtin, Iteration};
use super::pattern::Pattern;
use super::types::{Field, Type, TypeDef};
use super::value::Value;
use crate::{Mention, Source, Span};

/// The standard library together with a project's own policy files.
#[derive(Debug, Default)]
pub struct Policy {
    pub(crate) sources: Vec<Arc<Source>>,
    pub(crate) types: Vec<TypeDef>,
    pub(crate) constants: Vec<Constant>,
    pub(crate) functions: Vec<Function>,
    pub(crate) decisions: Vec<Decision>,
    pub(crate) tests: Vec<Test>,
    pub(crate) names: FxHashMap<String, Declared>,
    /// The standard library's own names, including those that a project's declaration hides.
    pub(crate) library_names: FxHashMap<String, Declared>,
    /// The `policy` blocks of a mission and of those that it calls.
    pub(crate) blocks: Vec<MissionBlock>,
    pub(crate) mentions: Vec<Mention>,
    /// Each with the name in its `override`.
    pub(crate) overridden: FxHashMap<Symbol, Span>,
    /// Definitions whose IR cannot be trusted, since a part of it did not check.
    pub(crate) with_mistakes: Vec<Symbol>,
    /// Without errors. Nothing else may be evaluated.
    pub(crate) sound: bool,
}

/// The declarations that only one mission sees. They hide the project's of the same name.
#[derive(Debug)]
pub struct MissionBlock {
    /// The mission's file.
    pub path: PathBuf,
    /// That file as a log names it.
    pub logged_name: String,
    pub names: FxHashMap<String, Declared>,
}

#[derive(Clone, Debug)]
pub struct Declared {
    pub symbol: Symbol,
    pub name: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Type(usize),
    Constant(usize),
    Function(usize),
    Decision(usize),
    Broken,
}

#[derive(Debug)]
pub struct Constant {
    pub name: Span,
    /// None until it has been inferred.
    pub ty: Option<Type>,
    pub body: Expr,
    pub value: Value,
}

#[derive(Debug)]
pub struct Function {
    pub name: Span,
    pub parameters: Vec<Field>,
    pub result: Type,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Decision {
    pub name: Span,
    pub form: Form,
    pub parameters: Vec<Field>,
    /// For `require` and `conflicts`, a call gives the names of the broken rules.
    pub result: Type,
    pub rules: Vec<Rule>,
    pub invariants: Vec<Invariant>,
    /// No rule was lost to a mistake, so it is fair to ask whether they cover everything.
    pub whole: bool,
}

#[derive(Debug)]
pub struct Rule {
    pub name: Span,
    pub subject: Subject,
    /// The parts of `when`, between its `and`s.
    pub when: Vec<Clause>,
    /// In a first match the value, where `none` passes on; otherwise what must hold. Pairs have none.
    pub body: Clause,
    pub always_answers: bool,
    pub because: Option<Expr>,
}

#[derive(Debug)]
pub struct Clause {
    pub expr: Expr,
    pub span: Span,
}

/// What a rule ranges over. It is local 0, or locals 0 and 1.
#[derive(Debug)]
pub enum Subject {
    Input,
    Each(Expr, Type),
    Variant(u32, Expr),
    Pair(Box<[Side; 2]>),
}

#[derive(Debug, Default)]
pub struct Side {
    pub variant: Option<u32>,
    pub key: Vec<Expr>,
    /// Where `when` only asks whether the two differ in these, items are grouped by them and not compared.
    pub differs: Vec<Expr>,
}

/// Its parameters are the decision's, and then the result.
#[derive(Debug)]
pub struct Invariant {
    pub name: Span,
    pub holds: Expr,
    pub proved: bool,
}

#[derive(Debug)]
pub struct Test {
    pub name: String,
    pub span: Span,
    pub statements: Vec<Statement>,
}

#[derive(Debug)]
pub enum Statement {
    Let(Expr),
    /// With the type of its two sides if it is a comparison.
    Assert(Clause, Option<Type>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Literal(Value),
    Constant(usize),
    Parameter(usize),
    /// Counted from the outermost.
    Local(usize),
    /// The field's position in each variant. The field of `none` is `none`.
    Field(Box<Expr>, Box<[u32]>),
    List(Vec<Expr>),
    Record(u32, Vec<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    IsVariant(Box<Expr>, u32),
    /// Conditions with their values, and the value if none holds.
    Choose(Vec<(Expr, Expr)>, Box<Expr>),
    Let(Box<[Expr; 2]>),
    Call(usize, Vec<Expr>),
    Decide(usize, Vec<Expr>),
    RuleOf(usize, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    /// A list, and the bodies of the lambdas.
    Iterate(Iteration, Box<Expr>, Vec<Expr>),
    Matches(Box<Expr>, Pattern),
    /// The values as text, joined.
    Show(Vec<(Expr, Type)>),
    /// The value as JSON text.
    Json(Box<Expr>, Type),
}

impl Expr {
    pub const NONE: Expr = Expr::Literal(Value::None);

    pub fn binary(operator: Operator, left: Expr, right: Expr) -> Expr {
        Expr::Binary(operator, Box::new([left, right]))
    }

    pub fn for_each_child<'e>(&'e self, mut visit: impl FnMut(&'e Expr)) {
        match self {
            Expr::Literal(_) | Expr::Constant(_) | Expr::Parameter(_) | Expr::Local(_) => {}
            Expr::Field(one, _)
            | Expr::Not(one)
            | Expr::IsVariant(one, _)
            | Expr::Json(one, _)
            | Expr::Matches(one, _) => visit(one),
            Expr::Binary(_, two) | Expr::Let(two) => two.iter().for_each(visit),
            Expr::List(many)
            | Expr::Record(_, many)
            | Expr::And(many)
            | Expr::Or(many)
            | Expr::Call(_, many)
            | Expr::Decide(_, many)
            | Expr::RuleOf(_, many)
            | Expr::Builtin(_, many) => many.iter().for_each(visit),
            Expr::Choose(arms, last) => arms
                .iter()
                .flat_map(|(a, b)| [a, b])
                .chain([&**last])
                .for_each(visit),
            Expr::Iterate(_, list, bodies) => bodies.iter().chain([&**list]).for_each(visit),
            Expr::Show(parts) => parts.iter().map(|(part, _)| part).for_each(visit),
        }
    }

    pub fn contains(&self, found: &impl Fn(&Expr) -> bool) -> bool {
        let mut any = found(self);
        self.for_each_child(|child| any = any || child.contains(found));
        any
    }
}

impl Decision {
    /// Those of its invariants and of its rules.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut all: Vec<&Expr> = self
            .invariants
            .iter()
            .map(|invariant| &invariant.holds)
            .collect();
        for rule in &self.rules {
            all.extend(
                rule.when
                    .iter()
                    .chain([&rule.body])
                    .map(|clause| &clause.expr)
                    .chain(&rule.because),
            );
            match &rule.subject {
                Subject::Input => {}
                Subject::Each(of, _) | Subject::Variant(_, of) => all.push(of),
                Subject::Pair(sides) => all.extend(
                    sides
                        .iter()
                        .flat_map(|side| side.key.iter().chain(&side.differs)),
                ),
            }
        }
        all
    }

    pub fn is_first_match(&self) -> bool {
        matches!(self.form, Form::Precedence | Form::Classify)
    }
}

impl Policy {
    pub(crate) fn symbol(&self, name: &str) -> Option<Symbol> {
        self.names.get(name).map(|declared| declared.symbol)
    }

    pub(crate) fn block_of(&self, mission: &Path) -> Option<&MissionBlock> {
        self.blocks.iter().find(|block| block.path == mission)
    }

    /// What a name means in this file: its own `policy` block comes first, if it has one.
    pub(crate) fn declared_in(&self, file: &Path, name: &str) -> Option<&Declared> {
        let own = self.block_of(file).and_then(|block| block.names.get(name));
        own.or_else(|| self.names.get(name))
    }

    /// Whether some part of an expression is of a kind, or some part of a function or decision that it calls.
    pub(crate) fn reaches(&self, expr: &Expr, is_of_kind: &impl Fn(&Expr) -> bool) -> bool {
        let mut seen = FxHashSet::default();
        let mut unvisited = vec![expr];
        while let Some(part) = unvisited.pop() {
            match part {
                _ if is_of_kind(part) => return true,
                Expr::Call(at, _) if seen.insert(Symbol::Function(*at)) => {
                    unvisited.push(&self.functions[*at].body);
                }
                Expr::Decide(at, _) | Expr::RuleOf(at, _) if seen.insert(Symbol::Decision(*at)) => {
                    unvisited.extend(self.decisions[*at].expressions());
                }
                _ => {}
            }
            part.for_each_child(|child| unvisited.push(child));
        }
        false
    }

    /// The standard library's type of that name, even if the project has one too.
    pub(crate) fn builtin_type(&self, name: &str) -> Type {
        self.types
            .iter()
            .position(|ty| ty.name.text() == name)
            .map_or(Type::Error, Type::Named)
    }
}
