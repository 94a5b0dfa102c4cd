//! Values to and from JSON, led by their types.

use serde_json::{Map, Value as Json};

use super::ir::Policy;
use super::types::{Field, Sort, Type, TypeDef, names};
use super::value::{Value, show_millis};
use crate::{Code, Diagnostic, listed};

/// Where JSON does not fit its type. The path is gathered innermost first.
pub(crate) struct Misfit {
    path: Vec<String>,
    problem: String,
}

impl Misfit {
    fn new(problem: String) -> Self {
        Misfit {
            path: vec![],
            problem,
        }
    }

    pub fn inside(mut self, segment: String) -> Self {
        self.path.push(segment);
        self
    }

    pub fn diagnostic(self) -> Diagnostic {
        let path: String = self.path.iter().rev().map(String::as_str).collect();
        let path = path.trim_start_matches('.');
        Diagnostic::new(
            Code::PolicyInputInvalid,
            format!("`{path}` {}", self.problem),
        )
        .detail("path", path)
    }
}

impl Policy {
    pub(crate) fn read_fields(
        &self,
        fields: &[Field],
        given: &Map<String, Json>,
    ) -> Result<Vec<Value>, Misfit> {
        let field = |field: &Field| {
            let name = field.name.text();
            self.read(given.get(name).unwrap_or(&Json::Null), &field.ty)
                .map_err(|m| m.inside(format!(".{name}")))
        };
        fields.iter().map(field).collect()
    }

    pub(crate) fn read(&self, json: &Json, ty: &Type) -> Result<Value, Misfit> {
        let value = match (ty, json) {
            (Type::Optional(_), Json::Null) => Some(Value::None),
            (Type::Optional(inner), _) => return self.read(json, inner),
            (_, Json::Null) => return Err(Misfit::new("is missing".to_owned())),
            (Type::Bool, _) => json.as_bool().map(Value::Bool),
            (Type::Int, _) => json.as_i64().map(Value::Int),
            (Type::List(element), Json::Array(items)) => {
                let item = |(at, item)| {
                    self.read(item, element)
                        .map_err(|m| m.inside(format!("[{at}]")))
                };
                Some(Value::List(
                    items
                        .iter()
                        .enumerate()
                        .map(item)
                        .collect::<Result<_, _>>()?,
                ))
            }
            (Type::Named(id), Json::Object(given)) if self.types[*id].sort != Sort::Enum => {
                let variant = variant_of(&self.types[*id], given)?;
                let fields =
                    self.read_fields(&self.types[*id].variants[variant as usize].fields, given)?;
                Some(Value::Record(variant, fields.into()))
            }
            (_, Json::String(text)) => self.read_text(text, ty),
            _ => None,
        };
        value.ok_or_else(|| {
            let found: String = json.to_string().chars().take(60).collect();
            Misfit::new(format!("must be {}, not {found}", self.describe(ty)))
        })
    }

    /// The value of a type that is written as text, in JSON or in a policy.
    pub(crate) fn read_text(&self, text: &str, ty: &Type) -> Option<Value> {
        match ty {
            Type::Text => Some(Value::text(text)),
            Type::NonBlank => Some(text.trim())
                .filter(|text| !text.is_empty())
                .map(Value::text),
            Type::Time => text.parse().ok().map(Value::Time),
            Type::Duration => kittyc_grammar::duration_millis(text).map(Value::Millis),
            Type::Named(id) if self.types[*id].sort == Sort::Enum => {
                self.types[*id].variant(text).map(Value::Enum)
            }
            _ => None,
        }
    }

    pub(crate) fn describe(&self, ty: &Type) -> String {
        match ty {
            Type::Bool => "true or false".to_owned(),
            Type::Int => "a whole number".to_owned(),
            Type::NonBlank => "text that is not blank".to_owned(),
            Type::Time => "a time with its offset, such as \"2026-05-01T10:00:00Z\"".to_owned(),
            Type::Duration => "a duration, such as \"90s\"".to_owned(),
            Type::List(_) => "a list".to_owned(),
            Type::Named(id) if self.types[*id].sort == Sort::Enum => {
                listed(self.types[*id].variant_names(), "or")
            }
            Type::Named(_) => format!("an object (`{}`)", ty.show(&self.types)),
            _ => "text".to_owned(),
        }
    }

    pub(crate) fn write_fields(&self, fields: &[Field], values: &[Value]) -> Json {
        let written = fields
            .iter()
            .zip(values)
            .map(|(field, value)| self.write(value, &field.ty));
        names(fields).zip(written).collect()
    }

    pub(crate) fn write(&self, value: &Value, ty: &Type) -> Json {
        let ty = ty.present();
        match value {
            Value::None => Json::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::List(items) => items
                .iter()
                .map(|item| self.write(item, ty.element().unwrap_or(ty)))
                .collect(),
            Value::Record(variant, values) => {
                self.write_fields(self.fields_of(ty, *variant), values)
            }
            _ => self.show(value, ty).into(),
        }
    }

    fn fields_of(&self, ty: &Type, variant: u32) -> &[Field] {
        ty.definition()
            .map_or(&[], |id| &self.types[id].variants[variant as usize].fields)
    }

    /// A value as it reads in a sentence.
    pub(crate) fn show(&self, value: &Value, ty: &Type) -> String {
        let ty = ty.present();
        match value {
            Value::Text(text) => text.to_string(),
            Value::Time(time) => time.to_string(),
            Value::List(items) => items
                .iter()
                .map(|item| self.show(item, ty.element().unwrap_or(ty)))
                .collect::<Vec<_>>()
                .join(", "),
            _ => self.literal(value, ty),
        }
    }

    /// A value as it is written in a policy.
    pub(crate) fn literal(&self, value: &Value, ty: &Type) -> String {
        let ty = ty.present();
        match value {
            Value::None => "none".to_owned(),
            Value::Millis(millis) => show_millis(*millis),
            Value::Enum(variant) => ty.definition().map_or_else(String::new, |id| {
                Type::Variant(id, *variant).show(&self.types)
            }),
            Value::List(items) => {
                let items: Vec<_> = items
                    .iter()
                    .map(|item| self.literal(item, ty.element().unwrap_or(ty)))
                    .collect();
                format!("[{}]", items.join(", "))
            }
            Value::Record(variant, values) => {
                format!(
                    "{{ {} }}",
                    self.labelled(self.fields_of(ty, *variant), values)
                )
            }
            _ => self.write(value, ty).to_string(),
        }
    }

    /// `name: value, ...`
    pub(crate) fn labelled(&self, fields: &[Field], values: &[Value]) -> String {
        let entry = |(field, value): (&Field, _)| {
            format!("{}: {}", field.name.text(), self.literal(value, &field.ty))
        };
        fields
            .iter()
            .zip(values)
            .map(entry)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn variant_of(ty: &TypeDef, given: &Map<String, Json>) -> Result<u32, Misfit> {
    let Some(tag) = ty.variants[0]
        .fields
        .first()
        .filter(|_| ty.sort == Sort::Union)
    else {
        return Ok(0);
    };
    let named = given
        .get(tag.name.text())
        .and_then(Json::as_str)
        .and_then(|name| ty.variant(name));
    named.ok_or_else(|| {
        Misfit::new(format!("must be {}", listed(ty.variant_names(), "or")))
            .inside(format!(".{}", tag.name.text()))
    })
}
