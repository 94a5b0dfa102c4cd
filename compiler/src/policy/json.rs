//! Values to and from JSON, led by their types.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use rust_decimal::Decimal;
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

    fn path(&self) -> String {
        let path: String = self.path.iter().rev().map(String::as_str).collect();
        path.trim_start_matches('.').to_owned()
    }

    /// The path and what is wrong there. `whole` names the value itself.
    pub fn sentence(&self, whole: &str) -> String {
        if self.path.is_empty() {
            format!("{whole} {}", self.problem)
        } else {
            format!("`{}` {}", self.path(), self.problem)
        }
    }

    pub fn diagnostic(self) -> Diagnostic {
        Diagnostic::new(Code::PolicyInputInvalid, self.sentence("the value"))
            .detail("path", self.path())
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
            (_, Json::Null) => {
                return Err(Misfit::new(format!(
                    "is missing; it must be {}",
                    self.describe(ty)
                )));
            }
            (Type::Bool, _) => json.as_bool().map(Value::Bool),
            (Type::Int, Json::Number(number)) => {
                // JSON Schema counts `1.0` as a whole number.
                let whole = number
                    .as_i64()
                    .or_else(|| number.to_string().strip_suffix(".0")?.parse().ok());
                whole.map(Value::Int)
            }
            (Type::Decimal, Json::Number(number)) => Value::parse_number(&number.to_string()),
            (Type::Decimal, Json::String(digits)) if is_too_long_for_json(digits) => {
                Value::parse_number(digits)
            }
            (Type::Variant(union, _), _) => return self.read(json, &Type::Named(*union)),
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
            Misfit::new(format!(
                "must be {}, not {}",
                self.describe(ty),
                start_of(json)
            ))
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
            Type::Duration => match text.strip_prefix('-') {
                Some(length) => {
                    kittyc_grammar::duration_millis(length).map(|millis| Value::Millis(-millis))
                }
                None => kittyc_grammar::duration_millis(text).map(Value::Millis),
            },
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
            Type::Decimal => "a number of up to 28 digits".to_owned(),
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
            Value::None | Value::Symbolic(_) => Json::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::Decimal(number) => write_decimal(number),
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

    /// Like `write`, as text, in which a long `Decimal` can be a number too.
    pub(crate) fn json_text(&self, value: &Value, ty: &Type) -> String {
        let ty = ty.present();
        match value {
            Value::Decimal(number) => number.to_string(),
            Value::List(items) => {
                let element = ty.element().unwrap_or(ty);
                let items: Vec<String> = items
                    .iter()
                    .map(|item| self.json_text(item, element))
                    .collect();
                format!("[{}]", items.join(","))
            }
            Value::Record(variant, values) => {
                let entry = |(field, value): (&Field, &Value)| {
                    format!(
                        "\"{}\":{}",
                        field.name.text(),
                        self.json_text(value, &field.ty)
                    )
                };
                let fields = self.fields_of(ty, *variant).iter().zip(&**values);
                format!("{{{}}}", Vec::from_iter(fields.map(entry)).join(","))
            }
            _ => self.write(value, ty).to_string(),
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
            Value::Decimal(number) => number.to_string(),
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
    let found = given.get(tag.name.text()).unwrap_or(&Json::Null);
    let named = found.as_str().and_then(|name| ty.variant(name));
    named.ok_or_else(|| {
        let variants = listed(ty.variant_names(), "or");
        Misfit::new(format!("must be {variants}, not {}", start_of(found)))
            .inside(format!(".{}", tag.name.text()))
    })
}

/// Enough of a value to know it again in a message.
fn start_of(json: &Json) -> String {
    json.to_string().chars().take(60).collect()
}

/// Whether these digits are a number that would change as a floating-point one, which is how `Json` holds it.
fn is_too_long_for_json(digits: &str) -> bool {
    let Some(exact) = Value::parse_number(digits) else {
        return false;
    };
    let Ok(Json::Number(held)) = digits.parse() else {
        return false;
    };
    Value::parse_number(&held.to_string()) != Some(exact)
}

/// A number, or its digits as text if a number would lose some.
fn write_decimal(number: &Decimal) -> Json {
    let digits = number.to_string();
    match digits.parse() {
        Ok(number) if !is_too_long_for_json(&digits) => number,
        _ => Json::String(digits),
    }
}

/// Parses JSON and keeps every digit: a number that is too long for `Json` becomes text, as in `write`.
pub fn parse_json(text: &str) -> serde_json::Result<Json> {
    static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid")
    });
    const SAFE_DIGITS: usize = 15;
    let json = serde_json::from_str(text)?;
    let mut runs_of_digits = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    if runs_of_digits.all(|run| run.len() <= SAFE_DIGITS) {
        return Ok(json);
    }
    let exact = STRING_OR_NUMBER.replace_all(text, |found: &Captures| match &found[0] {
        digits if is_too_long_for_json(digits) => format!("\"{digits}\""),
        other => other.to_owned(),
    });
    serde_json::from_str(&exact)
}
