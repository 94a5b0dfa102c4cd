//! A mission's inputs, and which values they take.

use indexmap::IndexMap;

use super::document::Document;
use super::ir::{Input, InputKind};
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::yaml::{self, Node};
use crate::{Code, Diagnostic, Span, listed};

/// Each input with the place that declares it.
pub type Inputs = IndexMap<String, (Input, Span)>;

impl Input {
    /// Every run has this one.
    pub const SLUG: &str = "mission_slug";

    /// The value in its standard spelling, or what it should have been.
    pub fn accept(&self, value: &str) -> Result<String, String> {
        let standard = |value: &str| match self.kind {
            InputKind::String => Some(value.to_owned()).filter(|value| !value.trim().is_empty()),
            InputKind::Boolean => yaml::boolean(value.trim()).map(|flag| flag.to_string()),
            InputKind::Integer => value
                .trim()
                .parse::<i64>()
                .ok()
                .map(|number| number.to_string()),
        };
        let is_offered = |value: &String| {
            self.options
                .iter()
                .any(|option| standard(option).as_ref() == Some(value))
        };
        standard(value)
            .filter(|value| self.options.is_empty() || is_offered(value))
            .ok_or_else(|| match self.kind {
                _ if !self.options.is_empty() => listed(&self.options, "or"),
                InputKind::String => "text that is not blank".to_owned(),
                InputKind::Boolean => "`true` or `false`".to_owned(),
                InputKind::Integer => "a whole number".to_owned(),
            })
    }

    /// Nobody is asked for it just because an expression reads it.
    pub(crate) fn may_be_none(&self) -> bool {
        self.required == Some(false) && self.default.is_none()
    }

    pub(crate) fn ty(&self) -> Type {
        match self.kind {
            InputKind::String => Type::Text,
            InputKind::Boolean => Type::Bool,
            InputKind::Integer => Type::Int,
        }
    }

    /// All the values that it can have, or none if it has no `options`.
    pub(crate) fn values(&self) -> Vec<Value> {
        let value = |text: &String| match self.kind {
            InputKind::String => Value::text(text),
            InputKind::Boolean => Value::Bool(text == "true"),
            InputKind::Integer => Value::Int(text.parse().unwrap_or(0)),
        };
        let given = self.options.iter().chain(&self.default).map(value);
        given
            .chain(self.may_be_none().then_some(Value::None))
            .filter(|_| !self.options.is_empty())
            .collect()
    }

    fn named(name: &str) -> Input {
        let name = name.to_owned();
        Input {
            name,
            kind: InputKind::String,
            required: None,
            description: None,
            options: vec![],
            default: None,
        }
    }
}

pub fn gather(document: &Document, steps: &[&Node], diagnostics: &mut Vec<Diagnostic>) -> Inputs {
    let mut inputs = Inputs::new();
    for entry in document.root.get("inputs").items() {
        let Some(name) = entry.get("name").text() else {
            continue;
        };
        let at = document.span(entry.get("name"));
        let input = declared(document, name, entry, diagnostics);
        if let Some((_, first)) = inputs.insert(name.to_owned(), (input, at.clone())) {
            let twice = Diagnostic::new(
                Code::YamlMalformed,
                format!("two inputs are named `{name}`"),
            );
            crate::limits::report(
                diagnostics,
                twice
                    .at(at, "again here")
                    .at(first, "first here")
                    .help("rename one"),
            );
        }
    }
    let required = steps
        .iter()
        .flat_map(|step| step.get("requires_inputs").items());
    let required = required.filter_map(|name| Some((name.non_blank()?, document.span(name))));
    for (name, at) in required.chain([(Input::SLUG, document.key_span.clone())]) {
        inputs
            .entry(name.to_owned())
            .or_insert_with(|| (Input::named(name), at));
    }
    inputs
}

fn declared(
    document: &Document,
    name: &str,
    entry: &Node,
    diagnostics: &mut Vec<Diagnostic>,
) -> Input {
    let kind = match entry.get("type").text() {
        Some("boolean") => InputKind::Boolean,
        Some("integer") => InputKind::Integer,
        _ => InputKind::String,
    };
    let description = entry.get("description").non_blank().map(str::to_owned);
    let mut input = Input {
        kind,
        required: entry.get("required").boolean(),
        description,
        ..Input::named(name)
    };
    let mut accepted = |input: &Input, value: &Node| {
        let text = value.text()?;
        let refused = |wanted: String| {
            let wrong =
                Diagnostic::new(Code::YamlMalformed, format!("`{name}` cannot be `{text}`"));
            let wrong = wrong
                .at(document.span(value), "")
                .suggest(text, input.options.iter().map(String::as_str));
            crate::limits::report(diagnostics, wrong.help(format!("write {wanted}")));
        };
        // A blank default is a way to say that an input may be left out.
        if text.is_empty() && kind == InputKind::String {
            Some(String::new())
        } else {
            input.accept(text).map_err(refused).ok()
        }
    };
    input.options = entry
        .get("options")
        .items()
        .iter()
        .filter_map(|option| accepted(&input, option))
        .collect();
    input.default = accepted(&input, entry.get("default"));
    input
}
