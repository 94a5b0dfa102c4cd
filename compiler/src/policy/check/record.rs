//! Building records and reading their fields.

use kittyc_grammar::ast::{self, ExprKind, Name};

use super::expr::NAME_THE_TYPE;
use super::{Body, Typed};
use crate::policy::builtin;
use crate::policy::ir::Expr;
use crate::policy::types::{Sort, Type, Variant, names, position};
use crate::policy::value::Value;
use crate::{Code, listed};

impl Body<'_> {
    pub(super) fn field(&mut self, of: &ast::Expr, name: &Name, optional: bool) -> Typed {
        let record = self.infer(of, None);
        if record.ty.is_optional() && !optional {
            let problem = self.problem(
                Code::PolicyTypeMismatch,
                "this may be `none`".to_owned(),
                &of.span,
            );
            return self.report(problem.help(format!(
                "write `?.{}`, or test it with `!= none` first",
                name.text
            )));
        }
        let ty = record.ty.present();
        let all = ty
            .definition()
            .map_or(&[][..], |id| &self.policy.types[id].variants);
        let possible = match ty {
            Type::Error => return Typed::POISON,
            Type::Never => {
                let untyped = self.problem(
                    Code::PolicyTypeMismatch,
                    "the type of this is not known".to_owned(),
                    &of.span,
                );
                return self.report(untyped.help(NAME_THE_TYPE));
            }
            Type::Variant(_, variant) => std::slice::from_ref(&all[*variant as usize]),
            _ => all,
        };
        let find = |variant: &'_ Variant| position(&variant.fields, &name.text);
        let fields: Option<Vec<_>> = possible
            .iter()
            .map(|variant| Some(&variant.fields[find(variant)?]))
            .collect();
        let shared = fields
            .iter()
            .flatten()
            .try_fold(Type::Never, |shared, field| shared.join(&field.ty));
        let Some((first, shared)) = fields
            .as_ref()
            .and_then(|fields| fields.first())
            .zip(shared)
        else {
            return self.no_field(ty, possible, name);
        };
        self.mention(name, &first.name);
        let positions = all
            .iter()
            .map(|variant| find(variant).map_or(u32::MAX, |at| at as u32))
            .collect();
        let is_tag = |id: &usize| {
            self.policy.types[*id].sort == Sort::Union && all[0].fields[0].name.text() == name.text
        };
        let union = ty.definition().filter(is_tag);
        let field = Expr::Field(Box::new(record.expr), positions);
        self.tags.extend(union.map(|union| (field.clone(), union)));
        Typed::new(
            field,
            if record.ty.is_optional() {
                shared.optional()
            } else {
                shared
            },
        )
    }

    /// What is compared with `known`. A union's tag is text, but a name or a literal beside it must be a variant.
    pub(super) fn beside(&mut self, known: &Expr, other: &ast::Expr, hint: &Type) -> Typed {
        let union = self
            .tags
            .iter()
            .rev()
            .find(|(tag, _)| tag == known)
            .map(|(_, union)| *union);
        let name = match (&other.kind, union) {
            (ExprKind::List(items), Some(_)) if items.iter().all(|item| self.needs_hint(item)) => {
                let items: Vec<Typed> = items
                    .iter()
                    .map(|item| self.beside(known, item, &Type::Text))
                    .collect();
                let ty = items
                    .iter()
                    .try_fold(Type::Text, |ty, item| ty.join(&item.ty))
                    .unwrap_or(Type::Error);
                return Typed::new(
                    Expr::List(items.into_iter().map(|item| item.expr).collect()),
                    ty.list(),
                );
            }
            (ExprKind::Name(name), Some(_)) if self.needs_hint(other) => name.clone(),
            (ExprKind::Text(text), Some(_)) => Name {
                text: text.clone(),
                span: other.span.clone(),
            },
            _ => return self.infer(other, Some(hint)),
        };
        let variant = union.and_then(|union| self.variant_of(&Type::Named(union), &name));
        variant.map_or(Typed::POISON, |_| {
            Typed::new(Expr::Literal(Value::text(&name.text)), Type::Text)
        })
    }

    fn no_field(&mut self, ty: &Type, variants: &[Variant], name: &Name) -> Typed {
        let message = format!("`{}` has no field `{}`", self.show(ty), name.text);
        let unknown = self.problem(Code::PolicyNameUnknown, message, &name.span);
        let known = || variants.iter().flat_map(|variant| names(&variant.fields));
        self.report(if known().any(|field| field == name.text) {
            unknown.help("its variants differ in that field; tell them apart with `match`")
        } else if builtin::names().any(|builtin| builtin == name.text) {
            unknown.help(format!("to call it, write `.{}()`", name.text))
        } else if let Some(first) = variants.first().filter(|first| !first.fields.is_empty()) {
            unknown
                .suggest(&name.text, known())
                .help(format!("it has {}", listed(names(&first.fields), "and")))
        } else {
            unknown
                .suggest(&name.text, builtin::names())
                .help("only records have fields")
        })
    }

    /// A record is written as its JSON is: a union's tag is one of the entries.
    pub(super) fn record(
        &mut self,
        entries: &[(Name, ast::Expr)],
        hint: Option<&Type>,
        at: &ast::Span,
    ) -> Typed {
        let hint = hint.map(Type::present);
        let Some(id) = hint
            .and_then(Type::definition)
            .filter(|id| self.policy.types[*id].sort != Sort::Enum)
        else {
            if hint == Some(&Type::Error) {
                return Typed::POISON;
            }
            let untyped = self.problem(
                Code::PolicyTypeMismatch,
                "no record is expected here".to_owned(),
                at,
            );
            return self.report(untyped.help("name its type, as in `let edge: Edge = { ... }`"));
        };
        let ty = &self.policy.types[id];
        let Some(variant) = self.tagged_variant(id, entries, at) else {
            return Typed::POISON;
        };
        let declared = &ty.variants[variant as usize];
        let mut values: Vec<Option<Expr>> = vec![None; declared.fields.len()];
        let mut all_known = true;
        self.distinct("the field", entries.iter().map(|(name, _)| name));
        for (name, value) in entries {
            match position(&declared.fields, &name.text) {
                Some(0) if ty.sort == Sort::Union => {
                    values[0] = Some(Expr::Literal(Value::text(declared.name.text())))
                }
                Some(at) => values[at] = Some(self.expect(value, &declared.fields[at].ty)),
                None => {
                    all_known =
                        self.no_field(
                            &Type::Variant(id, variant),
                            std::slice::from_ref(declared),
                            name,
                        )
                        .ty != Type::Error
                }
            }
        }
        let unset = declared
            .fields
            .iter()
            .zip(&values)
            .filter(|(field, value)| value.is_none() && !field.ty.is_optional());
        let missing: Vec<&str> = unset.map(|(field, _)| field.name.text()).collect();
        if all_known && !missing.is_empty() {
            let message = format!(
                "this `{}` lacks {}",
                declared.name.text(),
                listed(missing, "and")
            );
            self.report(
                self.problem(Code::PolicyTypeMismatch, message, at)
                    .help("only optional fields may be left out"),
            );
        }
        let values = values
            .into_iter()
            .map(|value| value.unwrap_or(Expr::NONE))
            .collect();
        Typed::new(
            Expr::Record(variant, values),
            if ty.sort == Sort::Union {
                Type::Variant(id, variant)
            } else {
                Type::Named(id)
            },
        )
    }

    fn tagged_variant(
        &mut self,
        id: usize,
        entries: &[(Name, ast::Expr)],
        at: &ast::Span,
    ) -> Option<u32> {
        let ty = &self.policy.types[id];
        if ty.sort == Sort::Record {
            return Some(0);
        }
        let tag = ty.variants[0].fields[0].name.text();
        let name = match entries
            .iter()
            .find(|(name, _)| name.text == tag)
            .map(|(_, value)| value)
        {
            Some(ast::Expr {
                kind: ExprKind::Name(name),
                ..
            }) => name.clone(),
            Some(ast::Expr {
                kind: ExprKind::Text(text),
                span,
            }) => Name {
                text: text.clone(),
                span: span.clone(),
            },
            _ => {
                let untagged = self.problem(
                    Code::PolicyTypeMismatch,
                    format!("this record lacks its `{tag}`"),
                    at,
                );
                self.report(untagged.help(format!(
                    "add `{tag}:` with {}",
                    listed(ty.variant_names(), "or")
                )));
                return None;
            }
        };
        self.variant_of(&Type::Named(id), &name)
    }

    /// The variant of an enum or union that a name picks.
    pub(super) fn variant_of(&mut self, ty: &Type, name: &Name) -> Option<u32> {
        let Some(id) = ty
            .present()
            .definition()
            .filter(|id| self.policy.types[*id].sort != Sort::Record)
        else {
            if *ty != Type::Error {
                let problem = self.problem(
                    Code::PolicyTypeMismatch,
                    format!("`{}` has no variants", self.show(ty)),
                    &name.span,
                );
                self.report(problem.help("only enums and unions have them"));
            }
            return None;
        };
        let variant = self.policy.types[id].variant(&name.text);
        match variant {
            Some(variant) => {
                self.mention(name, &self.policy.types[id].variants[variant as usize].name)
            }
            None => drop(self.report(self.no_variant(id, name, [].into_iter()))),
        }
        variant
    }
}

/// The type of a value once it is known to be that variant.
pub(super) fn narrowed(
    ty: &Type,
    variant: Option<u32>,
    types: &[crate::policy::types::TypeDef],
) -> Type {
    match ty.present().definition().zip(variant) {
        Some((id, variant)) if types[id].sort == Sort::Union => Type::Variant(id, variant),
        Some(_) => ty.present().clone(),
        None => Type::Error,
    }
}
