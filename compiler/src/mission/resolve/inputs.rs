//! A mission's inputs, and which values they take.

use indexmap::IndexMap;

use crate::mission::document::Document;
use crate::mission::ir::{Input, InputKind};
use crate::mission::syntax::{InputSyntax, StepSyntax};
use crate::policy::types::Type;
use crate::policy::value::Value;
use crate::yaml::{self, syntax::Text};
use crate::{Code, Diagnostic, Span, limits, listed};

pub type Inputs = IndexMap<String, DeclaredInput>;

pub struct DeclaredInput {
    pub input: Input,
    pub declared_at: Span,
}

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

/// The declared inputs, then those that only `requires_inputs` names, and last the slug.
pub fn gather(
    document: &Document,
    steps: &[StepSyntax],
    diagnostics: &mut Vec<Diagnostic>,
) -> Inputs {
    let mut inputs = Inputs::new();
    for syntax in document.syntax().inputs.items() {
        let Some(name) = syntax.name.as_str() else {
            continue;
        };
        let at = document.span(syntax.name.range());
        let declared = DeclaredInput {
            input: declare(document, name, &syntax, diagnostics),
            declared_at: at.clone(),
        };
        if let Some(first) = inputs.insert(name.to_owned(), declared) {
            let message = format!("two inputs are named `{name}`");
            let twice = Diagnostic::new(Code::YamlMalformed, message)
                .at(at, "again here")
                .at(first.declared_at, "first here")
                .help("rename one");
            limits::report(diagnostics, twice);
        }
    }
    let mut add_undeclared = |name: &str, declared_at: Span| {
        inputs.entry(name.to_owned()).or_insert(DeclaredInput {
            input: Input::named(name),
            declared_at,
        });
    };
    for name in steps.iter().flat_map(|step| step.requires_inputs.items()) {
        if !name.is_blank() {
            add_undeclared(name.as_str(), document.span(name.range()));
        }
    }
    add_undeclared(Input::SLUG, document.key_span.clone());
    inputs
}

fn declare(
    document: &Document,
    name: &str,
    syntax: &InputSyntax,
    diagnostics: &mut Vec<Diagnostic>,
) -> Input {
    let kind = match syntax.kind.as_str() {
        Some("boolean") => InputKind::Boolean,
        Some("integer") => InputKind::Integer,
        _ => InputKind::String,
    };
    let description = syntax.description.non_blank();
    let mut input = Input {
        kind,
        required: syntax.required.value(),
        description: description.map(|text| text.as_str().to_owned()),
        ..Input::named(name)
    };
    input.options = syntax
        .options
        .items()
        .filter_map(|option| checked_value(document, &input, option, diagnostics))
        .collect();
    if let Some(default) = syntax.default.value() {
        input.default = checked_value(document, &input, default, diagnostics);
    }
    input
}

/// An option or a default in its standard spelling. None if the input cannot have it, which is reported.
fn checked_value(
    document: &Document,
    input: &Input,
    value: Text,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<String> {
    let text = value.as_str();
    // A blank default is a way to say that an input may be left out.
    if text.is_empty() && input.kind == InputKind::String {
        return Some(String::new());
    }
    match input.accept(text) {
        Ok(standard) => Some(standard),
        Err(wanted) => {
            let message = format!("`{}` cannot be `{text}`", input.name);
            let wrong = Diagnostic::new(Code::YamlMalformed, message)
                .at(document.span(value.range()), "")
                .suggest(text, input.options.iter().map(String::as_str))
                .help(format!("write {wanted}"));
            limits::report(diagnostics, wrong);
            None
        }
    }
}
