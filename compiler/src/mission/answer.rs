//! Typed values as they enter and leave a run: a step's answer, an input, an item.

use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::last_json::{Wanted, last_json};
use crate::Policy;
use crate::policy::parse_json;
use crate::policy::types::{Sort, Type};
use crate::policy::value::Value;

/// A type of one program's policy.
#[derive(Clone, Debug)]
pub struct ValueType {
    /// As a policy spells it.
    pub name: String,
    pub(crate) ty: Type,
}

impl Serialize for ValueType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

/// What is wrong with a value, as a sentence with its path, what was expected and what was found.
pub type Mismatch = String;

impl ValueType {
    pub(crate) fn new(policy: &Policy, ty: Type) -> ValueType {
        ValueType {
            name: ty.show(&policy.types),
            ty,
        }
    }

    /// That of a step's output, if it has no `returns`.
    pub fn text(policy: &Policy) -> ValueType {
        ValueType::new(policy, Type::Text)
    }

    /// One that the standard library declares.
    pub fn of_library(policy: &Policy, name: &str) -> ValueType {
        ValueType::new(policy, policy.builtin_type(name))
    }

    /// The type of a list of these.
    pub fn list(&self, policy: &Policy) -> ValueType {
        ValueType::new(policy, self.ty.clone().list())
    }

    pub fn optional(&self, policy: &Policy) -> ValueType {
        ValueType::new(policy, self.ty.clone().optional())
    }

    /// The names of its variants, if it is an enum.
    pub fn variants(&self, policy: &Policy) -> Vec<String> {
        let names = self
            .ty
            .definition()
            .into_iter()
            .flat_map(|id| policy.types[id].variant_names());
        names.map(str::to_owned).collect()
    }

    /// The same type without its `?`.
    pub fn present(&self, policy: &Policy) -> ValueType {
        ValueType::new(policy, self.ty.present().clone())
    }

    pub fn schema(&self, policy: &Policy) -> Json {
        policy.json_schema(&self.ty)
    }

    /// `whole` is what a mismatch calls the value.
    pub fn read(&self, policy: &Policy, json: &Json, whole: &str) -> Result<Value, Mismatch> {
        policy
            .read(json, &self.ty)
            .map_err(|misfit| misfit.sentence(whole))
    }

    pub fn write(&self, policy: &Policy, value: &Value) -> Json {
        policy.write(value, &self.ty)
    }

    pub fn json_text(&self, policy: &Policy, value: &Value) -> String {
        policy.json_text(value, &self.ty)
    }

    /// A value as a command or a person wants it: text and words as they are, and all else as JSON.
    pub fn plain_text(&self, policy: &Policy, value: &Value) -> String {
        match value {
            Value::None | Value::List(_) | Value::Record(..) => self.json_text(policy, value),
            _ => policy.show(value, &self.ty),
        }
    }

    pub fn emptiest_value(&self, policy: &Policy) -> Value {
        policy.emptiest_value(&self.ty)
    }

    /// Reads text that is one JSON value. Where that would be a string, the quotes may be left out.
    pub fn parse(&self, policy: &Policy, text: &str, whole: &str) -> Result<Value, Mismatch> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let json = parse_json(text);
        let is_quoted = json
            .as_ref()
            .is_ok_and(|json| json.is_string() || json.is_null());
        if self.is_string(policy) && !is_quoted {
            return self.read(policy, &text.into(), whole);
        }
        let wanted = || policy.describe(self.ty.present());
        match json {
            Ok(json) => self.read(policy, &json, whole),
            Err(_) if text.is_empty() => Err(format!(
                "{whole} is empty; it must be {}, as JSON",
                wanted()
            )),
            Err(error) => {
                let start: String = text.chars().take(60).collect();
                Err(format!(
                    "{whole} must be {}, as JSON, not {start:?} ({error})",
                    wanted()
                ))
            }
        }
    }

    /// Reads an agent's last message: all of it if that is JSON, or else the last JSON in it.
    pub fn parse_message(
        &self,
        policy: &Policy,
        message: &str,
        whole: &str,
    ) -> Result<Value, Mismatch> {
        let wanted = match self.ty.present() {
            Type::List(_) => Wanted::List,
            Type::Named(_) if self.is_string(policy) => Wanted::Word,
            Type::Named(_) => Wanted::Object,
            _ if self.is_string(policy) => Wanted::Text,
            _ => Wanted::Word,
        };
        self.parse(policy, last_json(message, wanted).unwrap_or(message), whole)
    }

    fn is_string(&self, policy: &Policy) -> bool {
        match self.ty.present() {
            Type::Text | Type::NonBlank | Type::Time | Type::Duration => true,
            Type::Named(id) => policy.types[*id].sort == Sort::Enum,
            _ => false,
        }
    }
}
