//! The JSON Schema of `mission.yaml`, from the shapes that the checker itself uses.
//!
//! It accepts every file that `check` passes, with or without warnings, and refuses a file in which `check` finds a
//! value of the wrong shape or a missing key. Of the misspellings that `check` refuses, it knows only slips of one letter.

use serde_json::{Map, Value, json};

use super::misspellings::slips_of;
use crate::mission::legacy::{MACHINE, MACHINE_WITH_PHASES, PHASES};
use crate::mission::shapes::{ACCESS, AUDIT_STEP, MISSION, SHORTHAND, STEP};
use crate::yaml::shape::{Block, Field, Others, Shape};

const SCALAR: [&str; 3] = ["string", "number", "boolean"];
const BOOLEAN_WORDS: &str =
    "^(true|True|TRUE|false|False|FALSE|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$";
/// Some unit has a digit other than 0.
const DURATION: &str = "^([0-9]+(ms|s|m|h|d))*[0-9]*[1-9][0-9]*(ms|s|m|h|d)([0-9]+(ms|s|m|h|d))*$";
const DECIMAL: &str = r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$";

pub fn mission_schema() -> Value {
    // Programs read the keys of a mission here. Their values depend on the dialect, so only `by_dialect` refuses any.
    let mut properties = schema(SHORTHAND)["properties"].take();
    for property in properties
        .as_object_mut()
        .into_iter()
        .flat_map(Map::values_mut)
    {
        if let Some(accepted) = property.get_mut("anyOf").and_then(Value::as_array_mut) {
            accepted.push(json!({}));
        }
    }
    // The two kinds of step are written out once, and all other places refer to these.
    properties["steps"]["items"] = step(STEP);
    properties["steps"]["items"]["allOf"] = json!([access_of_agent()]);
    properties["audit_steps"]["anyOf"][0]["items"] = step(AUDIT_STEP);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "kittyc mission",
        "type": "object",
        "properties": properties,
        "allOf": [by_dialect()],
    })
}

fn step(shape: Shape) -> Value {
    match shape {
        Shape::Block(block) => object(block),
        other => schema(other),
    }
}

/// A mistake in an agent's `access` is an error, although in other recent keys one only draws a warning.
fn access_of_agent() -> Value {
    let names = |key: &str| json!({"required": [key], "properties": {key: {"type": "string", "minLength": 1}}});
    json!({
        "if": {"anyOf": [names("agent_profile"), names("contract_ref")]},
        "then": {"properties": {"access": {"anyOf": [schema(ACCESS), {"type": "null"}]}}},
    })
}

/// It follows `document::dialect`.
fn by_dialect() -> Value {
    let has = |key: &str| json!({"required": [key]});
    let has_states = json!({"anyOf": [has("states"), has("transitions")]});
    let has_phases = json!({
        "required": ["workflow"],
        "anyOf": [has("domain"), {"properties": {"workflow": {"type": "object", "required": ["phases"]}}}],
    });
    let is_older = json!({"not": has("steps"), "anyOf": [has_states, has_phases]});
    let machine = either(&has_phases, schema(MACHINE_WITH_PHASES), schema(MACHINE));
    let older = either(&has_states, machine, schema(PHASES));
    let with_steps = either(&has("mission"), schema(MISSION), schema(SHORTHAND));
    either(&is_older, older, with_steps)
}

fn either(condition: &Value, then: Value, otherwise: Value) -> Value {
    json!({"if": condition, "then": then, "else": otherwise})
}

fn schema(shape: Shape) -> Value {
    match shape {
        Shape::Any | Shape::Typed(_) => json!({}),
        // The words are there for an editor to offer.
        Shape::WordOrCode(words, _) => json!({"anyOf": [{"enum": words}, {}]}),
        Shape::Step(_) => json!({"$ref": "#/properties/steps/items"}),
        Shape::Block(block) if block.field("audit").is_some() => {
            json!({"$ref": "#/properties/audit_steps/anyOf/0/items"})
        }
        Shape::Text | Shape::Verbatim | Shape::Ulid => json!({"type": SCALAR}),
        Shape::NonEmpty => json!({"type": SCALAR, "minLength": 1}),
        Shape::Bool => json!({"type": ["boolean", "string"], "pattern": BOOLEAN_WORDS}),
        Shape::Integer(least, most) => integer(least, most),
        Shape::Score => json!({"anyOf": [integer(0, 3), schema(Shape::Bool)]}),
        Shape::Fraction => decimal(1.0),
        Shape::Amount => decimal(1e9),
        Shape::Duration => json!({"type": "string", "pattern": DURATION}),
        // A reader of YAML 1.1 takes an unquoted `off` for `false`.
        Shape::OneOf(words) if words.contains(&"off") => {
            json!({"anyOf": [{"enum": words}, {"const": false}]})
        }
        Shape::OneOf(words) => json!({"enum": words}),
        Shape::List(each) => list(*each, 0),
        Shape::NonEmptyList(each) => list(*each, 1),
        Shape::Dictionary(each) => json!({"type": "object", "additionalProperties": schema(*each)}),
        Shape::TextOr(other) => json!({"anyOf": [schema(Shape::Text), schema(*other)]}),
        Shape::Block(block) => object(block),
    }
}

/// A number may be in quotes. A schema can bound only one that is not, but it can refuse a quoted zero.
fn integer(least: i64, most: i64) -> Value {
    let digits = if least > 0 { "0*[1-9][0-9]*" } else { "[0-9]+" };
    json!({
        "type": ["integer", "string"],
        "minimum": least,
        "maximum": most,
        "pattern": format!(r"^\s*\+?{digits}\s*(\.0*)?$"),
    })
}

fn decimal(most: f64) -> Value {
    json!({"type": ["number", "string"], "minimum": 0, "maximum": most, "pattern": DECIMAL})
}

/// One word stands for a list of one.
fn list(each: Shape, least_items: usize) -> Value {
    let list = json!({"type": "array", "items": schema(each), "minItems": least_items});
    match each {
        Shape::Block(_) | Shape::Step(_) => list,
        _ => json!({"anyOf": [list, {"allOf": [schema(each), {"type": SCALAR}]}]}),
    }
}

fn object(block: &'static Block) -> Value {
    let mut properties = Map::new();
    // Where two fields have one name, the checker takes the first.
    for field in block.all_fields() {
        properties
            .entry(field.name)
            .or_insert_with(|| property(field));
    }
    let required = block.all_fields().filter(|field| field.required);
    let mut object = json!({
        "type": "object",
        "properties": properties,
        "required": Vec::from_iter(required.map(|field| field.name)),
    });
    match block.others {
        Others::Refused => object["additionalProperties"] = false.into(),
        Others::Ignored => {}
        Others::Questioned(elsewhere) => {
            let misplaced = elsewhere.iter().flat_map(|(fields, _)| *fields);
            object["propertyNames"] = key_names(block, misplaced.map(|field| field.name));
        }
    }
    object
}

/// A key of the author's own only draws a warning. One that is misplaced, or is a slip of an older key, is an error.
fn key_names(block: &'static Block, misplaced: impl Iterator<Item = &'static str>) -> Value {
    let names: Vec<&str> = block.all_fields().map(|field| field.name).collect();
    let misplaced: Vec<&str> = misplaced.filter(|name| !names.contains(name)).collect();
    let older = block.all_fields().filter(|field| !field.is_recent);
    let mut refused = vec![slips_of(older.map(|field| field.name), &names)];
    if !misplaced.is_empty() {
        refused.push(json!({"enum": misplaced}));
    }
    json!({"not": {"anyOf": refused}})
}

fn property(field: &Field) -> Value {
    let mut property = if field.required {
        schema(field.shape)
    } else {
        let mut accepted = vec![schema(field.shape), json!({"type": "null"})];
        // A value that is not meant for kittyc is ignored with a warning.
        if field.is_meant.is_some() {
            accepted.push(json!({"not": surely_meant(field)}));
        } else if field.is_recent {
            accepted.push(json!({}));
        }
        json!({"anyOf": accepted})
    };
    property["description"] = field.doc.into();
    property
}

/// The wrong values of a recent key that `check` reports as errors, because they are plainly meant for kittyc.
fn surely_meant(field: &Field) -> Value {
    let with_key = |keys: Vec<&str>| {
        let has_key = Vec::from_iter(keys.iter().map(|key| json!({"required": [key]})));
        json!({"type": "object", "anyOf": has_key})
    };
    let list_with = |item: Value| json!({"type": "array", "contains": item});
    let keys_of = |block: &Block| Vec::from_iter(block.all_fields().map(|field| field.name));
    match field.shape {
        Shape::Integer(..) | Shape::Duration => {
            json!({"type": ["number", "string"], "pattern": "[0-9]"})
        }
        Shape::OneOf(words) => slips_of(words.iter().copied(), words),
        Shape::Bool => slips_of(["true", "false"], &[]),
        Shape::Dictionary(_) => json!({"type": "object"}),
        Shape::Block(block) => with_key(keys_of(block)),
        Shape::List(Shape::Block(block)) => {
            // A `name` alone could be anyone's.
            let mut telling = keys_of(block);
            telling.retain(|key| *key != "name");
            list_with(with_key(telling))
        }
        Shape::NonEmptyList(Shape::Step(_)) => {
            let not_a_word = json!({"not": {"type": SCALAR}});
            json!({"anyOf": [list_with(not_a_word), {"type": "array", "maxItems": 0}]})
        }
        Shape::List(_) | Shape::NonEmptyList(_) => json!({"type": "array"}),
        _ => json!(false),
    }
}
