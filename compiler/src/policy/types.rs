//! Types, and when a value of one may stand for another.

use std::sync::Arc;

use crate::Span;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Int,
    Decimal,
    Text,
    NonBlank,
    Time,
    Duration,
    Optional(Arc<Type>),
    List(Arc<Type>),
    /// An enum, record or union.
    Named(usize),
    /// One variant of a union.
    Variant(usize, u32),
    /// What `[]` holds, and what `none` is an optional of.
    Never,
    /// Already reported. It fits everything, so one mistake earns one message.
    Error,
}

pub const PRIMITIVES: [(&str, Type); 7] = [
    ("Bool", Type::Bool),
    ("Int", Type::Int),
    ("Decimal", Type::Decimal),
    ("Text", Type::Text),
    ("NonBlank", Type::NonBlank),
    ("Time", Type::Time),
    ("Duration", Type::Duration),
];

#[derive(Debug)]
pub struct TypeDef {
    pub name: Span,
    pub sort: Sort,
    /// A record has one. Those of a union each start with the tag, as a text field.
    pub variants: Vec<Variant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Enum,
    Record,
    Union,
}

#[derive(Debug)]
pub struct Variant {
    pub name: Span,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Span,
    pub ty: Type,
}

impl TypeDef {
    pub fn variant(&self, name: &str) -> Option<u32> {
        (0..)
            .zip(&self.variants)
            .find(|(_, variant)| variant.name.text() == name)
            .map(|(index, _)| index)
    }

    pub fn variant_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.variants.iter().map(|variant| variant.name.text())
    }
}

pub fn position(fields: &[Field], name: &str) -> Option<usize> {
    fields.iter().position(|field| field.name.text() == name)
}

pub fn names(fields: &[Field]) -> impl Iterator<Item = &str> + Clone {
    fields.iter().map(|field| field.name.text())
}

impl Type {
    pub fn list(self) -> Type {
        Type::List(Arc::new(self))
    }

    pub fn optional(self) -> Type {
        if matches!(self, Type::Optional(_) | Type::Error) {
            self
        } else {
            Type::Optional(Arc::new(self))
        }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Type::Optional(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Type::Int | Type::Decimal)
    }

    /// The type without its `?`.
    pub fn present(&self) -> &Type {
        if let Type::Optional(inner) = self {
            inner
        } else {
            self
        }
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::List(element) => Some(element),
            Type::Error => Some(self),
            _ => None,
        }
    }

    pub fn definition(&self) -> Option<usize> {
        match self {
            Type::Named(id) | Type::Variant(id, _) => Some(*id),
            _ => None,
        }
    }

    /// What a value of this type may be compared with or added to: text may then be blank, and a variant any other.
    pub fn widened(&self) -> Type {
        match self {
            Type::NonBlank => Type::Text,
            Type::Variant(union, _) => Type::Named(*union),
            Type::List(element) => element.widened().list(),
            Type::Optional(inner) => inner.widened().optional(),
            _ => self.clone(),
        }
    }

    pub fn fits(&self, wanted: &Type) -> bool {
        match (self, wanted) {
            (Type::Error | Type::Never, _) | (_, Type::Error) => true,
            (Type::NonBlank, Type::Text) | (Type::Int, Type::Decimal) => true,
            (_, Type::Optional(inner)) => self.present().fits(inner),
            (Type::List(have), Type::List(want)) => have.fits(want),
            (Type::Variant(union, _), Type::Named(id)) => union == id,
            _ => self == wanted,
        }
    }

    /// The narrowest type that both fit.
    pub fn join(&self, other: &Type) -> Option<Type> {
        match (self, other) {
            (Type::Error, _) | (_, Type::Error) => Some(Type::Error),
            _ if self.fits(other) => Some(other.clone()),
            _ if other.fits(self) => Some(self.clone()),
            (Type::Optional(_), _) | (_, Type::Optional(_)) => {
                self.present().join(other.present()).map(Type::optional)
            }
            (Type::List(a), Type::List(b)) => a.join(b).map(Type::list),
            (Type::Variant(a, _), Type::Variant(b, _)) if a == b => Some(Type::Named(*a)),
            _ => None,
        }
    }

    pub fn show(&self, types: &[TypeDef]) -> String {
        match self {
            Type::Optional(inner) if **inner == Type::Never => "none".to_owned(),
            Type::Optional(inner) => format!("{}?", inner.show(types)),
            Type::List(element) => format!("[{}]", element.show(types)),
            Type::Named(id) => types[*id].name.text().to_owned(),
            Type::Variant(id, variant) => types[*id].variants[*variant as usize]
                .name
                .text()
                .to_owned(),
            Type::Never | Type::Error => String::new(),
            primitive => format!("{primitive:?}"),
        }
    }
}
