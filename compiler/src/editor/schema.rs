//! The JSON Schema of `mission.yaml`, from the shapes that the checker itself uses.

use serde_json::{Map, Value, json};

use crate::mission::shapes::{SHORTHAND, STEP};
use crate::yaml::shape::Shape;

pub fn mission_schema() -> Value {
    let mut root =
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "kittyc mission"});
    for (key, value) in schema(SHORTHAND).as_object().into_iter().flatten() {
        root[key] = value.clone();
    }
    // A top-level key may be there only to hold an anchor.
    root["additionalProperties"] = true.into();
    // The steps at the top are written out, since programs read them there. Those of a group refer back to them.
    root["properties"]["steps"]["items"] = schema(STEP);
    root
}

fn schema(shape: Shape) -> Value {
    let scalar = ["string", "number", "boolean"];
    match shape {
        Shape::Any | Shape::Typed(_) => json!({}),
        Shape::Step(_) => json!({"$ref": "#/properties/steps/items"}),
        Shape::Amount => json!({"type": ["number", "string"], "minimum": 0}),
        Shape::Text | Shape::Verbatim | Shape::Ulid => json!({"type": scalar}),
        Shape::NonEmpty => json!({"type": scalar, "minLength": 1}),
        Shape::Bool => json!({"enum": [true, false, "yes", "no", "on", "off"]}),
        Shape::Integer(least, most) => {
            json!({"type": ["integer", "string"], "minimum": least, "maximum": most})
        }
        Shape::Score => {
            json!({"type": ["integer", "string", "boolean"], "minimum": 0, "maximum": 3})
        }
        Shape::Fraction => json!({"type": "number", "minimum": 0, "maximum": 1}),
        Shape::Duration => json!({"type": "string", "pattern": "^([0-9]+(ms|s|m|h|d))+$"}),
        Shape::OneOf(words) | Shape::WordOrCode(words, _) => json!({"enum": words}),
        Shape::List(each) | Shape::NonEmptyList(each) => {
            let list = json!({"type": "array", "items": schema(*each), "minItems": u8::from(matches!(shape, Shape::NonEmptyList(_)))});
            if matches!(each, Shape::Block(_) | Shape::Step(_)) {
                list
            } else {
                json!({"anyOf": [list, schema(*each)]})
            }
        }
        Shape::Dictionary(each) => json!({"type": "object", "additionalProperties": schema(*each)}),
        Shape::TextOr(other) => json!({"anyOf": [schema(Shape::Text), schema(*other)]}),
        Shape::Block(block) => {
            let property = |field: &crate::yaml::shape::Field| {
                let mut property = match field.shape {
                    shape if field.required => schema(shape),
                    Shape::WordOrCode(..) => {
                        json!({"anyOf": [schema(field.shape), {"type": ["string", "array", "null"]}]})
                    }
                    shape => json!({"anyOf": [schema(shape), {"type": "null"}]}),
                };
                property["description"] = field.doc.into();
                (field.name.to_owned(), property)
            };
            let required: Vec<&str> = block
                .all_fields()
                .filter(|field| field.required)
                .map(|field| field.name)
                .collect();
            let own_keys = matches!(block.others, crate::yaml::shape::Others::Questioned(_))
                .then(|| ("^x-".to_owned(), json!({})));
            json!({
                "type": "object", "properties": block.all_fields().map(property).collect::<Map<_, _>>(), "required": required,
                "patternProperties": Map::from_iter(own_keys), "additionalProperties": false,
            })
        }
    }
}
