//! Checks the parameters, fields and variants that a declaration lists.

use kittyc_grammar::ast::{self, ItemKind, Name};
use rustc_hash::FxHashMap;

use super::Body;
use super::declare::duplicate;
use crate::Code;
use crate::policy::ir::Function;
use crate::policy::types::{Field, Type, Variant};

impl Body<'_> {
    pub(super) fn add_parameters(&mut self, parameters: &[Field]) {
        for parameter in parameters {
            self.add_parameter(
                parameter.name.text(),
                parameter.name.clone(),
                parameter.ty.clone(),
            );
        }
    }

    pub(super) fn overriding(
        &mut self,
        name: &Name,
        original: &Function,
        parameters: &[ast::Field],
        result: &ast::TypeName,
    ) {
        let parameters = self.fields("the parameter", None, parameters);
        let result = self.named_type(result);
        let same = |a: &Type, b: &Type| a.fits(b) && b.fits(a);
        let same_parameters = parameters.len() == original.parameters.len()
            && parameters
                .iter()
                .zip(&original.parameters)
                .all(|(a, b)| a.name.text() == b.name.text() && same(&a.ty, &b.ty));
        if !same_parameters || !same(&result, &original.result) {
            let message = format!(
                "an override must keep the parameters and result of `{}`",
                name.text
            );
            let changed = self.problem(Code::PolicyTypeMismatch, message, &name.span);
            self.report(
                changed
                    .at(original.name.clone(), "the original")
                    .help("copy them, with their names and order"),
            );
        }
        self.add_parameters(&parameters);
    }

    pub(super) fn distinct<'n>(&mut self, what: &str, names: impl Iterator<Item = &'n Name>) {
        let mut seen = FxHashMap::default();
        for name in names {
            self.mention(name, &self.span(&name.span));
            if let Some(first) = seen.insert(&name.text, &name.span) {
                self.report(
                    duplicate(what, self.span(&name.span), self.span(first))
                        .help("rename one of them"),
                );
            }
        }
    }

    pub(super) fn fields(
        &mut self,
        what: &str,
        tag: Option<&Name>,
        fields: &[ast::Field],
    ) -> Vec<Field> {
        self.distinct(
            what,
            tag.into_iter()
                .chain(fields.iter().map(|field| &field.name)),
        );
        let mut all = Vec::from_iter(tag.map(|tag| Field {
            name: self.span(&tag.span),
            ty: Type::Text,
        }));
        for field in fields {
            all.push(Field {
                name: self.span(&field.name.span),
                ty: self.named_type(&field.annotation),
            });
        }
        all
    }

    pub(super) fn variants(&mut self, name: &Name, kind: &ItemKind) -> Vec<Variant> {
        let (tag, written): (_, Vec<(&Name, &[ast::Field])>) = match kind {
            ItemKind::Enum(names) => (None, names.iter().map(|name| (name, &[][..])).collect()),
            ItemKind::Union { tag, variants } => (
                Some(tag),
                variants.iter().map(|(n, f)| (n, &f[..])).collect(),
            ),
            ItemKind::Record(fields) => (None, vec![(name, fields)]),
            _ => (None, vec![]),
        };
        self.distinct("the variant", written.iter().map(|(name, _)| *name));
        let variant = |(name, fields): (&Name, _)| Variant {
            name: self.span(&name.span),
            fields: self.fields("the field", tag, fields),
        };
        written.into_iter().map(variant).collect()
    }
}
