//! The functions that the language itself provides.

use super::types::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    Contains,
    StartsWith,
    EndsWith,
    Length,
    Lower,
    Upper,
    Trim,
    Strip,
    StripEnd,
    Replace,
    Split,
    Lines,
    Numbers,
    Exists,
    IsFile,
    IsEmpty,
    Count,
    First,
    Last,
    Sorted,
    Distinct,
    Sum,
    Join,
    /// `glob` with a pattern that is known only at run time.
    ComputedGlob,
    Multiply,
    /// Division of whole numbers, which drops the fraction.
    DivideWhole,
    Divide,
    Remainder,
    /// It changes no value. It tells the prover that a number need not be whole.
    AsDecimal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Iteration {
    Any,
    All,
    Count,
    Filter,
    Map,
    FlatMap,
    Find,
    MaxBy,
    MinBy,
}

pub const ITERATIONS: [(&str, Iteration); 9] = [
    ("any", Iteration::Any),
    ("all", Iteration::All),
    ("count", Iteration::Count),
    ("filter", Iteration::Filter),
    ("map", Iteration::Map),
    ("flat_map", Iteration::FlatMap),
    ("find", Iteration::Find),
    ("max_by", Iteration::MaxBy),
    ("min_by", Iteration::MinBy),
];

const BUILTINS: [(&str, Builtin); 23] = [
    ("contains", Builtin::Contains),
    ("starts_with", Builtin::StartsWith),
    ("ends_with", Builtin::EndsWith),
    ("length", Builtin::Length),
    ("lower", Builtin::Lower),
    ("upper", Builtin::Upper),
    ("trim", Builtin::Trim),
    ("strip", Builtin::Strip),
    ("strip_end", Builtin::StripEnd),
    ("replace", Builtin::Replace),
    ("split", Builtin::Split),
    ("lines", Builtin::Lines),
    ("numbers", Builtin::Numbers),
    ("exists", Builtin::Exists),
    ("is_file", Builtin::IsFile),
    ("is_empty", Builtin::IsEmpty),
    ("count", Builtin::Count),
    ("first", Builtin::First),
    ("last", Builtin::Last),
    ("sorted", Builtin::Sorted),
    ("distinct", Builtin::Distinct),
    ("sum", Builtin::Sum),
    ("join", Builtin::Join),
];

/// The checker treats these itself, since they take a pattern, a decision or a value of any type.
pub const SPECIAL: [&str; 5] = ["matches", "glob", "rule_of", "text", "json"];

pub fn names<'n>() -> impl Iterator<Item = &'n str> {
    BUILTINS
        .iter()
        .map(|(name, _)| *name)
        .chain(ITERATIONS.iter().map(|(name, _)| *name))
        .chain(SPECIAL)
}

impl Builtin {
    pub fn named(name: &str) -> Option<Builtin> {
        BUILTINS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, builtin)| *builtin)
    }

    pub fn reads_tree(self) -> bool {
        matches!(self, Builtin::Exists | Builtin::IsFile)
    }

    /// Its parameters and result, given the type of its first argument.
    pub fn signature(self, first: &Type) -> (Vec<Type>, Type) {
        use Builtin::*;
        let texts = |count, result| (vec![Type::Text; count], result);
        let element = first.present().element().cloned();
        let list = element.clone().unwrap_or(Type::Error).list();
        match (self, element) {
            (Contains, Some(element)) => (vec![list, element.widened()], Type::Bool),
            (Length, Some(_)) | (Count, _) => (vec![list], Type::Int),
            (IsEmpty, Some(_)) => (vec![list], Type::Bool),
            (First | Last, element) => (vec![list], element.unwrap_or(Type::Error).optional()),
            (Sorted | Distinct, _) => (vec![list.clone()], list),
            (Sum, Some(Type::Decimal)) => (vec![list], Type::Decimal),
            (Sum, _) => (vec![Type::Int.list()], Type::Int),
            (Join, _) => (vec![Type::Text.list(), Type::Text], Type::Text),
            (Contains | StartsWith | EndsWith | ComputedGlob, _) => texts(2, Type::Bool),
            (Multiply | DivideWhole | Divide | Remainder, _) => {
                (vec![first.clone(); 2], first.clone())
            }
            (AsDecimal, _) => (vec![Type::Decimal], Type::Decimal),
            (Exists | IsFile | IsEmpty, _) => texts(1, Type::Bool),
            (Length, _) => texts(1, Type::Int),
            (Lower | Upper | Trim, _) => texts(1, Type::Text),
            (Strip | StripEnd, _) => texts(2, Type::Text),
            (Replace, _) => texts(3, Type::Text),
            (Split, _) => texts(2, Type::Text.list()),
            (Lines, _) => texts(1, Type::Text.list()),
            (Numbers, _) => texts(1, Type::Int.list()),
        }
    }
}
