//! Reads YAML as a value of a type: a `with`, an input's `default`, a test's answer, a group's `output`.

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::compiling::{Compiling, lone_interpolation};
use super::flow::Computed;
use crate::policy::parse_json;
use crate::policy::types::{Field, Sort, Type, TypeDef, names};
use crate::policy::value::Value;
use crate::yaml::Node;
use crate::yaml::syntax::{Syntax, Text};
use crate::{Code, Diagnostic, Mention, listed};

/// What the scalars of a value are.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalars {
    /// Each stands for itself, `${{` included.
    Literal,
    /// Each stands for itself, and may hold `${{ }}`.
    Templates,
    Expressions,
}

impl Compiling<'_> {
    /// None if it does not fit the type, which is reported.
    pub fn value(&mut self, node: &Node, ty: &Type, scalars: Scalars) -> Option<Computed> {
        if node.is_invalid() || *ty.present() == Type::Error {
            return None;
        }
        if let Some(text) = Text::read(node) {
            return self.scalar(node, text, ty, scalars);
        }
        match ty.present() {
            _ if node.is_null() && ty.is_optional() => Some(Computed::Literal(Json::Null)),
            Type::List(element) if node.is_list() => {
                let items: Vec<_> = node
                    .items()
                    .iter()
                    .map(|item| self.value(item, element, scalars))
                    .collect();
                items.into_iter().collect::<Option<_>>().map(Computed::List)
            }
            Type::Named(id) if node.is_mapping() && self.policy.types[*id].sort != Sort::Enum => {
                self.record(node, &self.policy.types[*id], scalars)
            }
            _ => self.refuse(self.misfit(node, ty)),
        }
    }

    /// A value with no expression in it, as JSON.
    pub fn literal(&mut self, node: &Node, ty: &Type) -> Option<Json> {
        self.value(node, ty, Scalars::Literal)?.to_literal()
    }

    fn scalar(&mut self, node: &Node, text: Text, ty: &Type, scalars: Scalars) -> Option<Computed> {
        let is_template = scalars == Scalars::Templates && text.as_str().contains("${{");
        if scalars == Scalars::Expressions
            || (is_template && lone_interpolation(text.as_str()).is_some())
        {
            let policy = self.policy;
            let expression = self.expression(text, |body, expr| {
                let typed = body.infer(expr, Some(ty));
                if !policy.converts(&typed.ty, ty) {
                    body.require(&typed.ty, ty, &expr.span);
                }
                typed
            });
            return expression.map(Computed::Expression);
        }
        if is_template && matches!(ty.present(), Type::Text | Type::NonBlank) {
            return self.scalar_template(text).map(Computed::Expression);
        }
        if is_template {
            let help = "only a value that is one `${{ }}` alone keeps its type";
            return self.refuse(
                self.problem(
                    node,
                    format!(
                        "this gives text, and must be {}",
                        self.policy.describe(ty.present())
                    ),
                )
                .help(help),
            );
        }
        let value = match ty.present() {
            Type::Bool => node.boolean().map(Value::Bool),
            Type::Int => node.integer().map(Value::Int),
            Type::Decimal => Value::parse_number(text.as_str()),
            _ => self.policy.read_text(text.as_str(), ty.present()),
        };
        // A list or a record may be written as JSON in quotes, as `--input` takes it.
        let value = value.or_else(|| self.policy.read(&parse_json(text.as_str()).ok()?, ty).ok());
        match value {
            Some(value) => Some(Computed::Literal(self.policy.write(&value, ty))),
            None => self.refuse(self.misfit(node, ty)),
        }
    }

    fn record(&mut self, node: &Node, ty: &TypeDef, scalars: Scalars) -> Option<Computed> {
        let fields = self.fields_of(node, ty)?;
        let mistakes_before = self.found.mistake_count();
        let mut given = IndexMap::new();
        let mut has_stray_key = false;
        for (key, value) in node.entries() {
            let name = key.text().unwrap_or_default();
            let Some(field) = fields.iter().find(|field| field.name.text() == name) else {
                let message = format!("`{}` has no field `{name}`", ty.name.text());
                let stray = Diagnostic::new(Code::PolicyNameUnknown, message)
                    .at(self.source.span(key.range.clone()), "")
                    .suggest(name, names(fields))
                    .help(format!("it has {}", listed(names(fields), "and")));
                self.found.report(stray);
                has_stray_key = true;
                continue;
            };
            self.found.mentions.push(Mention {
                at: self.source.span(key.range.clone()),
                definition: field.name.clone(),
            });
            let is_tag = ty.sort == Sort::Union && field.name == fields[0].name;
            let scalars = if is_tag { Scalars::Literal } else { scalars };
            given.extend(
                self.value(value, &field.ty, scalars)
                    .map(|value| (name.to_owned(), value)),
            );
        }
        let required = fields.iter().filter(|field| !field.ty.is_optional());
        let missing: Vec<&str> = required
            .map(|field| field.name.text())
            .filter(|name| node.key(name).is_none())
            .collect();
        // A stray key is probably the missing one, misspelt.
        if !missing.is_empty() && !has_stray_key {
            let missing = listed(missing, "and");
            let lacking = self.problem(node, format!("this `{}` lacks {missing}", ty.name.text()));
            self.found.report(lacking.help(format!("add {missing}")));
        }
        (given.len() == node.entries().len() && self.found.mistake_count() == mistakes_before)
            .then_some(Computed::Record(given))
    }

    /// The fields of a record, or of the variant of a union that the mapping's tag names.
    fn fields_of<'t>(&mut self, node: &Node, ty: &'t TypeDef) -> Option<&'t [Field]> {
        if ty.sort == Sort::Record {
            return Some(&ty.variants[0].fields);
        }
        let tag = ty.variants[0].fields[0].name.text();
        let Some(variant) = ty.variant(&node.get(tag).string()) else {
            let untagged = self.problem(node, format!("this `{}` needs a `{tag}`", ty.name.text()));
            return self
                .refuse(untagged.help(format!("it must be {}", listed(ty.variant_names(), "or"))));
        };
        Some(&ty.variants[variant as usize].fields)
    }

    fn misfit(&self, node: &Node, ty: &Type) -> Diagnostic {
        let ty = ty.present();
        let found = match node.text() {
            Some(text) => format!("`{}`", String::from_iter(text.chars().take(60))),
            None if node.is_list() => "a list".to_owned(),
            None if node.is_mapping() => "a mapping".to_owned(),
            None => "nothing".to_owned(),
        };
        let message = format!("expected `{}`, found {found}", ty.show(&self.policy.types));
        let mut misfit = self.problem(node, message);
        if let (Some(id), Some(text)) = (ty.definition(), node.text())
            && self.policy.types[id].sort == Sort::Enum
        {
            misfit = misfit.suggest(text, self.policy.types[id].variant_names());
        }
        misfit.help(format!("write {}", self.policy.describe(ty)))
    }

    fn problem(&self, node: &Node, message: String) -> Diagnostic {
        Diagnostic::new(Code::PolicyTypeMismatch, message)
            .at(self.source.span(node.range.clone()), "")
    }

    fn refuse<T>(&mut self, mistake: Diagnostic) -> Option<T> {
        self.found.report(mistake);
        None
    }
}
