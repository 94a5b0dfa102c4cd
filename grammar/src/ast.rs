//! The syntax tree. Spans are byte ranges of the text that was parsed.

use serde::{Deserialize, Serialize};

pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Item {
    pub name: Name,
    pub overrides: bool,
    pub kind: ItemKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ItemKind {
    Enum(Vec<Name>),
    Record(Vec<Field>),
    Union {
        tag: Name,
        variants: Vec<(Name, Vec<Field>)>,
    },
    Constant {
        annotation: Option<TypeName>,
        value: Expr,
    },
    Function {
        parameters: Vec<Field>,
        result: TypeName,
        body: Expr,
    },
    Decision {
        form: Form,
        parameters: Vec<Field>,
        result: Option<TypeName>,
        rules: Rules,
    },
    Extension {
        after: Option<Name>,
        rules: Rules,
    },
    Test(Vec<Statement>),
    Invariant {
        decision: Name,
        holds: Expr,
    },
    /// It did not parse. Its name is kept so that its uses are not reported too.
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    Precedence,
    Classify,
    Conflicts,
    Require,
}

impl Form {
    pub fn keyword(self) -> &'static str {
        match self {
            Form::Precedence => "precedence",
            Form::Classify => "classify",
            Form::Conflicts => "conflicts",
            Form::Require => "require",
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: Name,
    pub annotation: TypeName,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TypeName {
    Named(Name),
    List(Box<TypeName>),
    Optional(Box<TypeName>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub parsed: Vec<Rule>,
    pub some_broken: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    pub name: Name,
    pub subject: Option<Subject>,
    /// The value, the requirement, or the key of a pair.
    pub body: Expr,
    pub when: Option<Expr>,
    pub otherwise: bool,
    pub because: Option<Vec<Piece>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Subject {
    Each { name: Name, list: Expr },
    Variant { binder: Binder, value: Expr },
    Pair(Binder, Binder),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Binder {
    pub variant: Option<Name>,
    pub name: Name,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    Value(Expr),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Statement {
    Let(Binding),
    Assert(Expr),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Binding {
    pub name: Name,
    pub annotation: Option<TypeName>,
    pub value: Expr,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ExprKind {
    None,
    Bool(bool),
    Int(i64),
    Millis(i64),
    Text(String),
    Name(Name),
    List(Vec<Expr>),
    Record(Vec<(Name, Expr)>),
    /// `a.b`, `a?.b` and `a["b"]`.
    Field {
        of: Box<Expr>,
        name: Name,
        optional: bool,
    },
    /// `a.f(b)` is `f(a, b)`; `optional` marks `a?.f(b)`.
    Call {
        name: Name,
        arguments: Vec<Argument>,
        optional: bool,
    },
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    If(Box<[Expr; 3]>),
    Match(Box<Expr>, Vec<Arm>),
    Let(Box<Binding>, Box<Expr>),
}

/// Other programs match on `ExprKind` and `Operator`, so neither can gain a variant. Newer syntax is a
/// `Call` with one of these names, which no function can have.
#[doc(hidden)]
pub mod symbols {
    pub const MULTIPLY: &str = "*";
    pub const DIVIDE: &str = "/";
    pub const REMAINDER: &str = "%";
    /// Its one argument is the number's digits, as text.
    pub const DECIMAL: &str = ".";
}

impl ExprKind {
    pub(crate) fn symbol_call(symbol: &str, span: Span, operands: Vec<Expr>) -> ExprKind {
        let argument = |value| Argument {
            label: None,
            lambda: None,
            value,
        };
        ExprKind::Call {
            name: Name {
                text: symbol.to_owned(),
                span,
            },
            arguments: operands.into_iter().map(argument).collect(),
            optional: false,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Argument {
    pub label: Option<Name>,
    /// The `x` of `x => value`.
    pub lambda: Option<Name>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
    OrElse,
    Add,
    Subtract,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Arm {
    pub patterns: Vec<Pattern>,
    pub value: Expr,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Pattern {
    Literal(Expr),
    /// A variant, `some` or `_`, and the name that it binds.
    Named(Name, Option<Name>),
}
