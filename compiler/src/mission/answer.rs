//! Typed values as they enter and leave a run: a step's answer, an input, an item.

use serde::{Serialize, Serializer};
use serde_json::Value as Json;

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
        match parse_json(text) {
            Ok(json) if json.is_string() || json.is_null() || !self.is_string(policy) => {
                self.read(policy, &json, whole)
            }
            _ if self.is_string(policy) => self.read(policy, &text.into(), whole),
            _ if text.is_empty() => Err(format!(
                "{whole} is empty; it must be {}, as JSON",
                self.describe(policy)
            )),
            Ok(json) => self.read(policy, &json, whole),
            Err(error) => {
                let start: String = text.chars().take(60).collect();
                let wanted = self.describe(policy);
                Err(format!(
                    "{whole} must be {wanted}, as JSON, not {start:?} ({error})"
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
        let json = if serde_json::from_str::<serde::de::IgnoredAny>(message).is_ok() {
            None
        } else {
            last_fenced_json(message)
                .or_else(|| last_bare_json(message, self.opening_bracket(policy)?))
        };
        self.parse(policy, json.unwrap_or(message), whole)
    }

    fn describe(&self, policy: &Policy) -> String {
        policy.describe(self.ty.present())
    }

    fn is_string(&self, policy: &Policy) -> bool {
        match self.ty.present() {
            Type::Text | Type::NonBlank | Type::Time | Type::Duration => true,
            Type::Named(id) => policy.types[*id].sort == Sort::Enum,
            _ => false,
        }
    }

    fn opening_bracket(&self, policy: &Policy) -> Option<char> {
        match self.ty.present() {
            Type::List(_) => Some('['),
            Type::Named(_) if !self.is_string(policy) => Some('{'),
            _ => None,
        }
    }
}

/// The last Markdown block that is marked as JSON, or is unmarked and holds JSON.
fn last_fenced_json(message: &str) -> Option<&str> {
    let mut last = None;
    // The language of the open block, and where its text starts.
    let mut open: Option<(&str, usize)> = None;
    let mut offset = 0;
    for line in message.split_inclusive('\n') {
        let line_start = offset;
        offset += line.len();
        if !line.trim_start().starts_with("```") {
            continue;
        }
        match open.take() {
            None => open = Some((line.trim().trim_matches('`').trim(), offset)),
            Some((language, start)) => {
                let text = &message[start..line_start];
                let is_unmarked_json = language.is_empty() && parse_json(text).is_ok();
                if language.eq_ignore_ascii_case("json") || is_unmarked_json {
                    last = Some(text);
                }
            }
        }
    }
    last
}

/// The last JSON value among the prose that starts with this bracket and is no part of another.
fn last_bare_json(message: &str, bracket: char) -> Option<&str> {
    let mut last = None;
    let mut rest = message;
    while let Some(start) = rest.find(['{', '[']) {
        rest = &rest[start..];
        let mut values =
            serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let length = match values.next()? {
            Ok(_) => {
                if rest.starts_with(bracket) {
                    last = Some(&rest[..values.byte_offset()]);
                }
                values.byte_offset()
            }
            // An object that breaks off is the answer, and an earlier one only a draft.
            Err(error)
                if rest.starts_with(bracket)
                    && rest[1..].trim_start().starts_with(['"', '{'])
                    && error.is_eof() =>
            {
                return Some(rest);
            }
            Err(error) => {
                let earlier_lines: usize = rest
                    .split_inclusive('\n')
                    .take(error.line() - 1)
                    .map(str::len)
                    .sum();
                earlier_lines + error.column().saturating_sub(1)
            }
        };
        rest = &rest[rest.ceil_char_boundary(length.max(1))..];
    }
    last
}
