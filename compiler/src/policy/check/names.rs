//! Resolves the names of types and values.

use std::path::Path;

use kittyc_grammar::ast::{self, ExprKind, Name, TypeName};

use super::reserved::{GAINED_PARAMETERS, RESERVED_SCOPE_NAMES};
use super::{Body, Typed};
use crate::policy::ir::{Decision, Declared, Expr, MissionBlock, Symbol};
use crate::policy::types::{PRIMITIVES, Sort, Type, TypeDef};
use crate::policy::value::Value;
use crate::{Code, listed};

impl<'a> Body<'a> {
    /// The standard library does not see a project's names, so no project can change its meaning by accident.
    pub(super) fn declared(&self, name: &str) -> Option<&'a Declared> {
        let is_library = match &self.surroundings {
            Some(surroundings) => surroundings.is_built_in(),
            None => self.source.is_builtin(),
        };
        let own = self.own_block().and_then(|block| block.names.get(name));
        if is_library {
            own.or_else(|| self.policy.library_names.get(name))
        } else {
            own.or_else(|| self.policy.names.get(name))
        }
    }

    fn file(&self) -> &Path {
        let mission = self
            .surroundings
            .as_ref()
            .and_then(|around| around.mission_file());
        mission.unwrap_or(self.source.path())
    }

    fn own_block(&self) -> Option<&'a MissionBlock> {
        self.policy.block_of(self.file())
    }

    fn symbol(&self, name: &str) -> Option<Symbol> {
        let declared = self.policy.declared_in(self.file(), name);
        declared.map(|declared| declared.symbol)
    }

    /// A type of another mission's `policy` block can be a value's type here, but has no name.
    fn can_name(&self, ty: &TypeDef) -> bool {
        ty.name.path() == self.file() || self.policy.block_of(ty.name.path()).is_none()
    }

    pub(super) fn names_of(
        &self,
        sort: fn(Symbol) -> bool,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let own = self.own_block().into_iter().flat_map(|block| &block.names);
        own.chain(&self.policy.names)
            .filter(move |(_, declared)| sort(declared.symbol))
            .map(|(name, _)| name.as_str())
    }

    pub fn named_type(&mut self, written: &TypeName) -> Type {
        let name = match written {
            TypeName::List(element) => return self.named_type(element).list(),
            TypeName::Optional(inner) => return self.named_type(inner).optional(),
            TypeName::Named(name) => name,
        };
        // A declared type comes first, so that a new primitive takes no name from a project.
        let is_declared = self
            .declared(&name.text)
            .is_some_and(|declared| matches!(declared.symbol, Symbol::Type(_)));
        let primitive = PRIMITIVES.iter().find(|(known, _)| *known == name.text);
        if !is_declared && let Some((_, primitive)) = primitive {
            return primitive.clone();
        }
        if let Some(id) = self.type_named(name) {
            return Type::Named(id);
        }
        if self.symbol(&name.text) != Some(Symbol::Broken) {
            let primitives = PRIMITIVES.map(|(name, _)| name);
            let unknown = self.problem(
                Code::PolicyNameUnknown,
                format!("no type is named `{}`", name.text),
                &name.span,
            );
            let known = self
                .names_of(|symbol| matches!(symbol, Symbol::Type(_)))
                .chain(primitives);
            self.report(
                unknown
                    .suggest(&name.text, known)
                    .help(format!("there are {}", listed(primitives, "and"))),
            );
        }
        Type::Error
    }

    fn type_named(&mut self, name: &Name) -> Option<usize> {
        let id = match self.declared(&name.text) {
            Some(Declared {
                symbol: Symbol::Type(id),
                ..
            }) => *id,
            Some(_) => return None,
            None => {
                let id = self.policy.builtin_type(&name.text).definition()?;
                if !self.can_name(&self.policy.types[id]) {
                    return None;
                }
                id
            }
        };
        self.mention(name, &self.policy.types[id].name);
        Some(id)
    }

    /// How many names make a whole path of the surroundings that starts with this one. None if they have
    /// no such name, or if it is newer than the first release and the project has a value of that name.
    fn path_length_around(&self, name: &str) -> Option<usize> {
        let surroundings = self.surroundings.as_ref()?;
        let length = surroundings.path_length(name)?;
        let project_wins = !surroundings.is_built_in()
            && !RESERVED_SCOPE_NAMES.contains(&name)
            && self.is_project_value(name);
        if project_wins { None } else { Some(length) }
    }

    /// A parameter that is newer than the first release gets no name where the project has a value of that name.
    pub(super) fn add_parameters_of(&mut self, decision: &Decision) {
        for parameter in &decision.parameters {
            let name = parameter.name.text();
            let project_wins = !self.source.is_builtin()
                && GAINED_PARAMETERS.contains(&(decision.name.text(), name))
                && self.is_project_value(name);
            if project_wins {
                self.parameters += 1;
            } else {
                self.add_parameter(name, parameter.name.clone(), parameter.ty.clone());
            }
        }
    }

    /// Whether the project's own policy has a constant or an enum's variant of this name.
    fn is_project_value(&self, name: &str) -> bool {
        let is_constant = self
            .policy
            .declared_in(self.file(), name)
            .is_some_and(|declared| {
                matches!(declared.symbol, Symbol::Constant(_)) && !declared.name.source.is_builtin()
            });
        let is_variant = self.policy.types.iter().any(|ty| {
            ty.sort == Sort::Enum
                && !ty.name.source.is_builtin()
                && self.can_name(ty)
                && ty.variant(name).is_some()
        });
        is_constant || is_variant
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|local| local.name == name)
    }

    /// Whether the expression needs to be told its type: a bare variant, or a literal that has several.
    pub(super) fn needs_hint(&self, expr: &ast::Expr) -> bool {
        match &expr.kind {
            ExprKind::Name(name) => {
                let around = self.path_length_around(&name.text);
                let is_constant = matches!(self.symbol(&name.text), Some(Symbol::Constant(_)));
                !self.is_local(&name.text) && around.is_none() && !is_constant
            }
            ExprKind::List(items) => items.iter().all(|item| self.needs_hint(item)),
            ExprKind::Record(_) | ExprKind::Text(_) | ExprKind::None => true,
            _ => false,
        }
    }

    pub(super) fn name(&mut self, name: &Name, hint: Option<&Type>) -> Typed {
        if let Some(local) = self
            .locals
            .iter()
            .rev()
            .find(|local| local.name == name.text)
        {
            let typed = Typed::new(local.reference.clone(), local.ty.clone());
            let definition = local.span.clone();
            self.mention(name, &definition);
            return typed;
        }
        let hinted = hint.and_then(|hint| hint.present().definition());
        let hinted = hinted.filter(|id| self.policy.types[*id].sort != Sort::Record);
        if let Some(variant) = hinted.and_then(|id| self.enum_variant(id, name)) {
            return variant;
        }
        match self.declared(&name.text) {
            Some(Declared {
                symbol: Symbol::Constant(id),
                name: definition,
            }) => {
                self.mention(name, definition);
                let ty = self.policy.constants[*id].ty.clone();
                self.awaited.extend(ty.is_none().then_some(*id));
                Typed::new(Expr::Constant(*id), ty.unwrap_or(Type::Error))
            }
            Some(Declared {
                symbol: Symbol::Broken,
                ..
            }) => Typed::POISON,
            _ => self.bare_variant(name, hint, hinted),
        }
    }

    fn enum_variant(&mut self, id: usize, name: &Name) -> Option<Typed> {
        let ty = &self.policy.types[id];
        if ty.sort != Sort::Enum {
            return None;
        }
        let variant = ty.variant(&name.text)?;
        self.mention(name, &ty.variants[variant as usize].name);
        Some(Typed::new(
            Expr::Literal(Value::Enum(variant)),
            Type::Named(id),
        ))
    }

    fn bare_variant(&mut self, name: &Name, hint: Option<&Type>, hinted: Option<usize>) -> Typed {
        let types = &self.policy.types;
        let enums = || {
            types
                .iter()
                .enumerate()
                .filter(|(_, ty)| ty.sort == Sort::Enum && self.can_name(ty))
        };
        let mut owners: Vec<_> = enums()
            .filter(|(_, ty)| ty.variant(&name.text).is_some())
            .collect();
        let is_near =
            |(_, ty): &(usize, &TypeDef)| ty.name.source.is_builtin() == self.source.is_builtin();
        if owners.iter().any(is_near) {
            owners.retain(is_near);
        }
        let is_own = |(_, ty): &(usize, &TypeDef)| ty.name.path() == self.file();
        if self.own_block().is_some() && owners.iter().any(is_own) {
            owners.retain(is_own);
        }
        let problem = match (owners.as_slice(), hinted) {
            _ if hint.map(Type::present) == Some(&Type::Error) => return Typed::POISON,
            (_, Some(id)) if types[id].sort == Sort::Enum && !self.is_callable(name) => {
                let locals = self.locals.iter().map(|local| local.name.as_str());
                self.no_variant(id, name, locals)
            }
            _ if hint.is_some_and(|hint| matches!(hint.present(), Type::Text | Type::NonBlank))
                && !owners.is_empty() =>
            {
                self.unknown_value(name, None)
                    .help(format!("for text, write \"{}\"", name.text))
            }
            ([(id, _)], _) => return self.enum_variant(*id, name).unwrap_or(Typed::POISON),
            ([], _) => {
                let variants = enums()
                    .flat_map(|(_, ty)| ty.variant_names())
                    .filter(|_| hint.is_none());
                let elsewhere = self
                    .surroundings
                    .as_ref()
                    .and_then(|around| around.where_known(&name.text));
                self.unknown_value(name, variants)
                    .help(elsewhere.unwrap_or("text goes in quotes"))
            }
            (several, _) => {
                let choices = listed(
                    several
                        .iter()
                        .map(|(_, ty)| format!("{}.{}", ty.name.text(), name.text)),
                    "or",
                );
                let message = format!("`{}` is a variant of more than one enum", name.text);
                self.problem(Code::PolicyTypeMismatch, message, &name.span)
                    .help(format!("write {choices}"))
            }
        };
        self.report(problem)
    }

    /// A call may be typed wherever a value may, but a misspelt value is no function.
    fn callable_in_hole(&self, name: &Name) -> Vec<&'a str> {
        let declared =
            self.names_of(|symbol| matches!(symbol, Symbol::Function(_) | Symbol::Decision(_)));
        declared
            .chain(crate::policy::builtin::names())
            .filter(|_| name.text == crate::spelling::HOLE)
            .collect()
    }

    fn is_callable(&self, name: &Name) -> bool {
        matches!(
            self.symbol(&name.text),
            Some(Symbol::Function(_) | Symbol::Decision(_))
        )
    }

    fn unknown_value(
        &self,
        name: &Name,
        more: impl IntoIterator<Item = &'a str>,
    ) -> crate::Diagnostic {
        let unknown = self.problem(
            Code::PolicyNameUnknown,
            format!("no value is named `{}`", name.text),
            &name.span,
        );
        if self.is_callable(name) {
            return unknown.help(format!("to call it, write `{}(...)`", name.text));
        }
        let mut known: Vec<&str> = self
            .locals
            .iter()
            .map(|local| local.name.as_str())
            .collect();
        known.append(
            &mut self
                .surroundings
                .as_ref()
                .map_or(vec![], |around| around.names()),
        );
        known.append(
            &mut self
                .names_of(|symbol| matches!(symbol, Symbol::Constant(_)))
                .chain(more)
                .collect(),
        );
        known.append(&mut self.callable_in_hole(name));
        unknown.suggest(&name.text, known)
    }

    pub(super) fn no_variant<'n>(
        &self,
        id: usize,
        name: &Name,
        more: impl Iterator<Item = &'n str>,
    ) -> crate::Diagnostic
    where
        'a: 'n,
    {
        let ty = &self.policy.types[id];
        let message = format!("`{}` has no variant `{}`", ty.name.text(), name.text);
        self.problem(Code::PolicyNameUnknown, message, &name.span)
            .suggest(&name.text, ty.variant_names().chain(more))
            .help(format!("it has {}", listed(ty.variant_names(), "and")))
    }

    /// `Mode.autonomous`, or a path that the surroundings know, such as `steps.build.output`.
    pub(super) fn qualified(&mut self, expr: &ast::Expr) -> Option<Typed> {
        let mut path = Vec::new();
        let mut rest = expr;
        while let ExprKind::Field { of, name, .. } = &rest.kind {
            path.push(name);
            rest = of;
        }
        let ExprKind::Name(root) = &rest.kind else {
            return None;
        };
        if self.is_local(&root.text) {
            return None;
        }
        if let Some(length) = self.path_length_around(&root.text) {
            path.push(root);
            let path: Vec<_> = path
                .iter()
                .rev()
                .map(|name| (name.text.as_str(), self.span(&name.span)))
                .collect();
            return (path.len() <= length).then(|| self.surrounding(&path));
        }
        let [variant] = path[..] else { return None };
        let id = self.type_named(root)?;
        Some(
            self.enum_variant(id, variant)
                .unwrap_or_else(|| self.report(self.no_variant(id, variant, [].into_iter()))),
        )
    }

    pub(super) fn surrounding(&mut self, path: &[(&str, crate::Span)]) -> Typed {
        let resolved = self
            .surroundings
            .as_mut()
            .and_then(|around| around.resolve(path, self.found));
        let Some(resolved) = resolved else {
            return Typed::POISON;
        };
        let parameter = Expr::Parameter(resolved.parameter);
        if resolved.is_present {
            self.present.push(parameter.clone());
        }
        Typed::new(parameter, resolved.ty)
    }
}
