//! A mission's inputs, and which values they take.

use crate::mission::compiling::Compiling;
use crate::mission::expression::{Fact, Reading};
use crate::mission::ir::{Input, InputKind};
use crate::mission::resolve::{DeclaredInput, Inputs, StepGraph};
use crate::mission::shapes::PLAIN_INPUT_TYPES;
use crate::mission::syntax::InputSyntax;
use crate::policy::types::{Sort, Type};
use crate::policy::value::Value;
use crate::yaml::syntax::{Syntax, Text};
use crate::yaml::{self, Node};
use crate::{Code, Diagnostic, Span, listed};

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

    /// The type of an input whose value is not JSON.
    pub(crate) fn plain_type(&self) -> Type {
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
pub fn gather(graph: &StepGraph, compiling: &mut Compiling) -> Inputs {
    let document = graph.document;
    let mut inputs = Inputs::new();
    for syntax in document.syntax().inputs.items() {
        let Some(name) = syntax.name.as_str() else {
            continue;
        };
        let at = document.span(syntax.name.range());
        let declared = declare(name, &syntax, compiling);
        if let Some(first) = inputs.insert(name.to_owned(), declared) {
            let message = format!("two inputs are named `{name}`");
            let twice = Diagnostic::new(Code::YamlMalformed, message)
                .at(at, "again here")
                .at(first.declared_at, "first here")
                .help("rename one");
            compiling.found.report(twice);
        }
    }
    let mut add_undeclared = |name: &str, at: Span| {
        inputs
            .entry(name.to_owned())
            .or_insert_with(|| text_input(name, at));
    };
    for name in graph
        .steps
        .iter()
        .flat_map(|step| step.requires_inputs.items())
    {
        if !name.is_blank() {
            add_undeclared(name.as_str(), document.span(name.range()));
        }
    }
    add_undeclared(Input::SLUG, document.key_span.clone());
    inputs
}

fn text_input(name: &str, declared_at: Span) -> DeclaredInput {
    DeclaredInput {
        input: Input::named(name),
        ty: Type::Text,
        reading: Reading::Fact(Fact::Input(name.to_owned())),
        declared_at,
    }
}

fn declare(name: &str, syntax: &InputSyntax, compiling: &mut Compiling) -> DeclaredInput {
    let mut declared = text_input(name, compiling.source.span(syntax.name.range()));
    declared.ty = declared_type(syntax.kind.value(), compiling);
    let input = &mut declared.input;
    input.kind = match declared.ty {
        Type::Bool => InputKind::Boolean,
        Type::Int => InputKind::Integer,
        _ => InputKind::String,
    };
    input.required = syntax.required.value();
    input.description = syntax
        .description
        .non_blank()
        .map(|text| text.as_str().to_owned());
    if declared.ty == input.plain_type() {
        input.options = syntax
            .options
            .items()
            .filter_map(|option| checked_value(input, option, compiling))
            .collect();
        input.default = syntax
            .default
            .value()
            .and_then(|default| plain_default(input, default, compiling));
    } else {
        declare_json_input(&mut declared, syntax, compiling);
    }
    declared
}

fn declared_type(written: Option<&Node>, compiling: &mut Compiling) -> Type {
    let Some(written) = written else {
        return Type::Text;
    };
    match written.text() {
        Some("string" | "path" | "url") => Type::Text,
        Some("boolean") => Type::Bool,
        Some("integer") => Type::Int,
        Some(word) if is_misspelt_plain_type(word, compiling) => {
            let message = format!(
                "`type` must be {}, or a type of the policy",
                listed(PLAIN_INPUT_TYPES, "or")
            );
            let policy = compiling.policy;
            let of_policy = policy.types.iter().map(|ty| ty.name.text());
            let declared = of_policy
                .filter(|name| policy.declared_in(compiling.source.path(), name).is_some());
            let unknown = Diagnostic::new(Code::YamlMalformed, message)
                .at(compiling.source.span(written.range.clone()), "")
                .suggest(word, PLAIN_INPUT_TYPES.iter().copied().chain(declared))
                .help("use one of those, or a type such as `Decimal` or `\"[Text]\"`");
            compiling.found.report(unknown);
            Type::Error
        }
        _ => compiling.type_name(written),
    }
}

/// The types of a policy start with a capital letter, by habit.
fn is_misspelt_plain_type(word: &str, compiling: &Compiling) -> bool {
    let is_declared = compiling
        .policy
        .declared_in(compiling.source.path(), word)
        .is_some();
    (word.is_empty() || word.starts_with(char::is_lowercase)) && !is_declared
}

fn declare_json_input(
    declared: &mut DeclaredInput,
    syntax: &InputSyntax,
    compiling: &mut Compiling,
) {
    let policy = compiling.policy;
    if let Some(key) = syntax.options.key() {
        let misplaced = Diagnostic::new(
            Code::FieldInvalid,
            "an input of this type cannot have `options`",
        )
        .at(compiling.source.span(key.range()), "")
        .help("declare the choices as an `enum` under `policy`");
        compiling.found.report(misplaced);
    }
    if let Some(id) = declared.ty.definition()
        && policy.types[id].sort == Sort::Enum
    {
        declared.input.options = policy.types[id]
            .variant_names()
            .map(str::to_owned)
            .collect();
    }
    let default = syntax
        .default
        .value()
        .and_then(|default| compiling.literal(default, &declared.ty));
    declared.input.default = default.map(|json| json.to_string());
}

fn plain_default(input: &Input, default: &Node, compiling: &mut Compiling) -> Option<String> {
    let Some(text) = Text::read(default) else {
        let wrong = Diagnostic::new(Code::YamlMalformed, "`default` must be text")
            .at(compiling.source.span(default.range.clone()), "")
            .help("for a list or a record, give the input a `type` such as `\"[Text]\"`");
        compiling.found.report(wrong);
        return None;
    };
    checked_value(input, text, compiling)
}

/// An option or a default in its standard spelling. None if the input cannot have it, which is reported.
pub fn checked_value(input: &Input, value: Text, compiling: &mut Compiling) -> Option<String> {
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
                .at(compiling.source.span(value.range()), "")
                .suggest(text, input.options.iter().map(String::as_str))
                .help(format!("write {wanted}"));
            compiling.found.report(wrong);
            None
        }
    }
}
