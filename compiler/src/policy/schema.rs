//! A type as others must see it: its JSON Schema, its emptiest value, and whether another type's JSON fits it.

use serde_json::{Map, Value as Json, json};

use super::ir::Policy;
use super::types::{Field, Sort, Type, TypeDef, Variant, names};
use super::value::Value;

impl Policy {
    /// Every field is required, and an optional one may be null. Some agents accept no other kind of schema.
    pub(crate) fn json_schema(&self, ty: &Type) -> Json {
        match ty {
            Type::Bool => json!({"type": "boolean"}),
            Type::Int => json!({"type": "integer"}),
            Type::Decimal => json!({"type": "number"}),
            Type::Text | Type::Never | Type::Error => json!({"type": "string"}),
            Type::NonBlank | Type::Time | Type::Duration => {
                json!({"type": "string", "description": self.describe(ty)})
            }
            Type::Optional(inner) => json!({"anyOf": [self.json_schema(inner), {"type": "null"}]}),
            Type::List(element) => json!({"type": "array", "items": self.json_schema(element)}),
            Type::Named(id) | Type::Variant(id, _) => self.definition_schema(&self.types[*id]),
        }
    }

    fn definition_schema(&self, ty: &TypeDef) -> Json {
        match ty.sort {
            Sort::Enum => json!({"type": "string", "enum": Vec::from_iter(ty.variant_names())}),
            Sort::Record => self.object_schema(&ty.variants[0].fields),
            Sort::Union => {
                let tagged = |variant: &Variant| {
                    let mut schema = self.object_schema(&variant.fields);
                    let tag = variant.fields[0].name.text();
                    schema["properties"][tag]["enum"] = json!([variant.name.text()]);
                    schema
                };
                json!({"anyOf": Vec::from_iter(ty.variants.iter().map(tagged))})
            }
        }
    }

    fn object_schema(&self, fields: &[Field]) -> Json {
        let property = |field: &Field| (field.name.text().to_owned(), self.json_schema(&field.ty));
        json!({
            "type": "object",
            "properties": Map::from_iter(fields.iter().map(property)),
            "required": Vec::from_iter(names(fields)),
            "additionalProperties": false,
        })
    }

    /// Whether the type has more than this many parts, once every name in it is written out.
    pub(crate) fn has_more_parts_than(&self, most: usize, ty: &Type) -> bool {
        let mut unvisited = vec![ty];
        for _ in 0..most {
            match unvisited.pop() {
                None => return false,
                Some(Type::Optional(inner) | Type::List(inner)) => unvisited.push(inner),
                Some(Type::Named(id)) => {
                    let fields = self.types[*id]
                        .variants
                        .iter()
                        .flat_map(|variant| &variant.fields);
                    unvisited.extend(fields.map(|field| &field.ty));
                }
                Some(_) => {}
            }
        }
        !unvisited.is_empty()
    }

    /// Zero, empty, `none` or the first variant.
    pub(crate) fn emptiest_value(&self, ty: &Type) -> Value {
        match ty {
            Type::Optional(_) | Type::Never | Type::Error => Value::None,
            Type::Bool => Value::Bool(false),
            Type::Int | Type::Decimal => Value::Int(0),
            Type::Text => Value::text(""),
            Type::NonBlank => Value::text("text"),
            Type::Time => Value::Time(Default::default()),
            Type::Duration => Value::Millis(0),
            Type::List(_) => Value::List([].into()),
            Type::Named(id) | Type::Variant(id, _) => {
                let definition = &self.types[*id];
                let first = &definition.variants[0];
                let mut fields: Vec<Value> = first
                    .fields
                    .iter()
                    .map(|field| self.emptiest_value(&field.ty))
                    .collect();
                match definition.sort {
                    Sort::Enum => return Value::Enum(0),
                    Sort::Union => fields[0] = Value::text(first.name.text()),
                    Sort::Record => {}
                }
                Value::Record(0, fields.into())
            }
        }
    }

    /// Whether the JSON of any value of one type can be read as the other. Values pass between missions that
    /// way, since each mission has types of its own.
    pub(crate) fn converts(&self, from: &Type, to: &Type) -> bool {
        if from.fits(to) {
            return true;
        }
        match (from, to) {
            (_, Type::Optional(inner)) => self.converts(from.present(), inner),
            (Type::List(from), Type::List(to)) => self.converts(from, to),
            (Type::Named(from), Type::Text) => self.types[*from].sort == Sort::Enum,
            (Type::Named(from), Type::Named(to)) => {
                self.definition_converts(&self.types[*from], &self.types[*to])
            }
            _ => false,
        }
    }

    fn definition_converts(&self, from: &TypeDef, to: &TypeDef) -> bool {
        if from.sort != to.sort {
            return false;
        }
        if from.sort == Sort::Record {
            return self.fields_convert(&from.variants[0].fields, &to.variants[0].fields);
        }
        from.variants.iter().all(|variant| {
            to.variant(variant.name.text()).is_some_and(|same| {
                self.fields_convert(&variant.fields, &to.variants[same as usize].fields)
            })
        })
    }

    fn fields_convert(&self, from: &[Field], to: &[Field]) -> bool {
        to.iter().all(|wanted| {
            match from
                .iter()
                .find(|field| field.name.text() == wanted.name.text())
            {
                Some(given) => self.converts(&given.ty, &wanted.ty),
                None => wanted.ty.is_optional(),
            }
        })
    }
}
