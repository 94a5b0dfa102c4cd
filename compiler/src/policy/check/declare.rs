//! Gathers the declarations of all files under their names, then checks each definition.

use std::sync::Arc;

use kittyc_grammar::ast::{Item, ItemKind};
use rustc_hash::FxHashMap;

use super::reserved::{RESERVED_FUNCTIONS, RESERVED_NAMES, RESERVED_PRIMITIVES};
use super::{Body, Found, Module};
use crate::policy::ir::{Constant, Decision, Declared, Expr, Function, Policy, Symbol};
use crate::policy::types::{Sort, Type, TypeDef};
use crate::policy::value::Value;
use crate::{Code, Diagnostic, Mention, Source, Span};

pub(super) type Placed<'m> = (&'m Arc<Source>, &'m Item);

pub(super) struct Linker<'m> {
    pub items: Vec<Placed<'m>>,
    pub policy: Policy,
    pub found: Found,
    /// What defines each symbol. An `override` takes the place of the original.
    definitions: Vec<(Symbol, Placed<'m>)>,
}

pub(super) fn duplicate(what: &str, again: Span, first: Span) -> Diagnostic {
    Diagnostic::new(
        Code::PolicyNameDuplicate,
        format!("{what} `{}` is declared twice", again.text()),
    )
    .at(again, "again here")
    .at(first, "first here")
}

impl<'m> Linker<'m> {
    pub fn new(modules: &[&'m Module]) -> Self {
        let items = modules
            .iter()
            .flat_map(|module| module.items.iter().map(|item| (&module.source, item)));
        let diagnostics = modules
            .iter()
            .flat_map(|module| module.errors.iter().cloned())
            .collect();
        let sources = modules.iter().map(|module| module.source.clone()).collect();
        Linker {
            items: items.collect(),
            policy: Policy {
                sources,
                ..Policy::default()
            },
            found: Found {
                diagnostics,
                ..Found::default()
            },
            definitions: vec![],
        }
    }

    pub fn mark_if_broken(&mut self, mistakes_before: usize, symbol: Symbol) {
        self.policy
            .with_mistakes
            .extend((self.found.mistake_count() > mistakes_before).then_some(symbol));
    }

    pub fn declare(&mut self) {
        for placed in self
            .items
            .clone()
            .into_iter()
            .filter(|(_, item)| !item.overrides)
        {
            self.name(placed);
        }
        for (symbol, (source, item)) in self.definitions.clone() {
            let mistakes_before = self.found.mistake_count();
            self.signature(symbol, source, item);
            self.mark_if_broken(mistakes_before, symbol);
        }
    }

    fn name(&mut self, (source, item): Placed<'m>) {
        let name = source.span(item.name.span.clone());
        let policy = &mut self.policy;
        let next = match &item.kind {
            ItemKind::Enum(_) | ItemKind::Record(_) | ItemKind::Union { .. } => {
                Symbol::Type(policy.types.len())
            }
            ItemKind::Constant { .. } => Symbol::Constant(policy.constants.len()),
            ItemKind::Function { .. } => Symbol::Function(policy.functions.len()),
            ItemKind::Decision { .. } => Symbol::Decision(policy.decisions.len()),
            ItemKind::Broken => {
                names_for(policy, source)
                    .entry(item.name.text.clone())
                    .or_insert(Declared {
                        symbol: Symbol::Broken,
                        name,
                    });
                return;
            }
            ItemKind::Extension { .. } | ItemKind::Test(_) | ItemKind::Invariant { .. } => return,
        };
        let declared = Declared {
            symbol: next,
            name: name.clone(),
        };
        if let Some(clash) = clash(policy, next, &name) {
            self.found.report(clash);
        } else {
            if source.is_builtin() && policy.block_of(source.path()).is_none() {
                policy
                    .library_names
                    .insert(item.name.text.clone(), declared.clone());
            }
            names_for(policy, source).insert(item.name.text.clone(), declared);
        }
        self.found.mentions.push(Mention {
            at: name.clone(),
            definition: name.clone(),
        });
        self.definitions.push((next, (source, item)));
        let parameters = vec![];
        let result = Type::Error;
        match &item.kind {
            ItemKind::Constant { .. } => {
                policy.constants.push(Constant {
                    name,
                    ty: None,
                    body: Expr::NONE,
                    value: Value::None,
                });
            }
            ItemKind::Function { .. } => policy.functions.push(Function {
                name,
                parameters,
                result,
                body: Expr::NONE,
            }),
            ItemKind::Decision { form, .. } => {
                let form = *form;
                let rules = vec![];
                let invariants = vec![];
                policy.decisions.push(Decision {
                    name,
                    form,
                    parameters,
                    result,
                    rules,
                    invariants,
                    whole: true,
                });
            }
            ItemKind::Enum(_) => policy.types.push(TypeDef {
                name,
                sort: Sort::Enum,
                variants: vec![],
            }),
            ItemKind::Record(_) => policy.types.push(TypeDef {
                name,
                sort: Sort::Record,
                variants: vec![],
            }),
            _ => policy.types.push(TypeDef {
                name,
                sort: Sort::Union,
                variants: vec![],
            }),
        }
    }

    fn signature(&mut self, symbol: Symbol, source: &Arc<Source>, item: &Item) {
        let mut body = Body::new(&self.policy, source, &mut self.found);
        match (symbol, &item.kind) {
            (Symbol::Type(id), kind) => {
                self.policy.types[id].variants = body.variants(&item.name, kind)
            }
            (Symbol::Constant(id), ItemKind::Constant { annotation, .. }) => {
                self.policy.constants[id].ty = annotation
                    .as_ref()
                    .map(|annotation| body.named_type(annotation));
            }
            (
                Symbol::Function(id),
                ItemKind::Function {
                    parameters, result, ..
                },
            ) => {
                let signature = (
                    body.fields("the parameter", None, parameters),
                    body.named_type(result),
                );
                let function = &mut self.policy.functions[id];
                (function.parameters, function.result) = signature;
            }
            (
                Symbol::Decision(id),
                ItemKind::Decision {
                    parameters, result, ..
                },
            ) => {
                let result = result
                    .as_ref()
                    .map_or(Type::Text.list(), |result| body.named_type(result));
                if result.is_optional() {
                    let message = format!(
                        "`{}` must always answer, so its result cannot be optional",
                        item.name.text
                    );
                    let optional = body.problem(Code::PolicyTypeMismatch, message, &item.name.span);
                    body.report(optional.help("a rule whose value is `none` passes to the next; for an optional result, write a `fn`"));
                }
                let parameters = body.fields("the parameter", None, parameters);
                let decision = &mut self.policy.decisions[id];
                decision.parameters = parameters;
                decision.result = result;
            }
            _ => {}
        }
    }

    pub fn define(&mut self) {
        self.infer_constants();
        let overrides = self.overrides();
        self.policy.overridden = overrides
            .iter()
            .map(|(symbol, (source, item))| (*symbol, source.span(item.name.span.clone())))
            .collect();
        for (symbol, original) in self.definitions.clone() {
            let overriding = overrides
                .iter()
                .find(|(overridden, _)| *overridden == symbol);
            let (source, item) = overriding.map_or(original, |(_, placed)| *placed);
            let mistakes_before = self.found.mistake_count();
            let mut body = Body::new(&self.policy, source, &mut self.found);
            match (symbol, &item.kind) {
                (Symbol::Constant(id), ItemKind::Constant { annotation, value })
                    if annotation.is_some() || item.overrides =>
                {
                    let ty = self.policy.constants[id].ty.clone().unwrap_or(Type::Error);
                    if item.overrides
                        && let Some(annotation) = annotation
                    {
                        let own = body.named_type(annotation);
                        body.require(&own, &ty, &item.name.span);
                    }
                    self.policy.constants[id].body = body.expect(value, &ty);
                }
                (
                    Symbol::Function(id),
                    ItemKind::Function {
                        parameters,
                        result,
                        body: value,
                    },
                ) => {
                    let function = &self.policy.functions[id];
                    if item.overrides {
                        body.overriding(&item.name, function, parameters, result)
                    } else {
                        body.add_parameters(&function.parameters)
                    }
                    self.policy.functions[id].body = body.expect(value, &function.result);
                }
                (Symbol::Decision(id), ItemKind::Decision { rules, .. }) => {
                    self.add_rules(id, source, rules, None)
                }
                _ => {}
            }
            self.mark_if_broken(mistakes_before, symbol);
        }
        self.extend_and_test();
    }

    /// A constant's type may depend on another's, so each waits for those that it turns out to need.
    fn infer_constants(&mut self) {
        let constant = |(_, (source, item)): &(Symbol, Placed<'m>)| match &item.kind {
            ItemKind::Constant { value, .. } => Some((*source, value)),
            _ => None,
        };
        let constants: Vec<_> = self.definitions.iter().filter_map(constant).collect();
        let mut tried = vec![false; constants.len()];
        let mut waiting: Vec<usize> = (0..constants.len()).rev().collect();
        while let Some(id) = waiting.pop() {
            if self.policy.constants[id].ty.is_some() {
                continue;
            }
            tried[id] = true;
            let mut found = Found::default();
            let mut body = Body::new(&self.policy, constants[id].0, &mut found);
            let typed = body.infer(constants[id].1, None);
            let awaited: Vec<usize> = body
                .awaited
                .into_iter()
                .filter(|other| !tried[*other])
                .collect();
            if awaited.is_empty() {
                self.policy.constants[id].body = typed.expr;
                self.policy.constants[id].ty = Some(typed.ty);
                self.policy
                    .with_mistakes
                    .extend((found.mistake_count() > 0).then_some(Symbol::Constant(id)));
                self.found.diagnostics.extend(found.diagnostics);
                self.found.mentions.extend(found.mentions);
            } else {
                waiting.push(id);
                waiting.extend(awaited);
            }
        }
    }

    fn overrides(&mut self) -> Vec<(Symbol, Placed<'m>)> {
        let mut overrides: Vec<(Symbol, Placed)> = Vec::new();
        for (source, item) in self
            .items
            .iter()
            .copied()
            .filter(|(_, item)| item.overrides)
        {
            let name = &item.name.text;
            let at = source.span(item.name.span.clone());
            let is_let = matches!(item.kind, ItemKind::Constant { .. });
            let is_alike = |symbol| {
                matches!(
                    (symbol, is_let),
                    (Symbol::Constant(_), true) | (Symbol::Function(_), false)
                )
            };
            let problem = match self.policy.declared_in(source.path(), name) {
                Some(Declared {
                    symbol: Symbol::Broken,
                    ..
                }) => continue,
                Some(declared) if is_alike(declared.symbol) => {
                    let earlier = overrides
                        .iter()
                        .find(|(symbol, _)| *symbol == declared.symbol);
                    let Some((_, (first_source, first))) = earlier else {
                        self.found.mentions.push(Mention {
                            at,
                            definition: declared.name.clone(),
                        });
                        overrides.push((declared.symbol, (source, item)));
                        continue;
                    };
                    duplicate(
                        "the override of",
                        at,
                        first_source.span(first.name.span.clone()),
                    )
                    .help("keep one")
                }
                _ => {
                    let alike = self
                        .policy
                        .names
                        .iter()
                        .filter(|(_, declared)| is_alike(declared.symbol));
                    let keyword = if is_let { "let" } else { "fn" };
                    Diagnostic::new(
                        Code::PolicyNameUnknown,
                        format!("there is no `{keyword} {name}` to override"),
                    )
                    .at(at, "")
                    .suggest(name, alike.map(|(name, _)| name.as_str()))
                    .help("to declare a new one, leave out `override`; to change a decision, use `extend`")
                }
            };
            self.found.report(problem);
        }
        overrides
    }
}

/// Where the names that a source declares belong: with its mission if it is a `policy` block, else with the project.
fn names_for<'p>(policy: &'p mut Policy, source: &Source) -> &'p mut FxHashMap<String, Declared> {
    match policy
        .blocks
        .iter_mut()
        .find(|block| block.path == source.path())
    {
        Some(block) => &mut block.names,
        None => &mut policy.names,
    }
}

/// A project's type may share a name with a built-in one: each side sees its own, and mixing them is a type error.
fn clash(policy: &Policy, symbol: Symbol, name: &Span) -> Option<Diagnostic> {
    let is_builtin = match symbol {
        Symbol::Type(_) => RESERVED_PRIMITIVES.contains(&name.text()),
        Symbol::Constant(_) => false,
        _ => RESERVED_FUNCTIONS.contains(&name.text()),
    };
    if is_builtin {
        let taken = Diagnostic::new(
            Code::PolicyNameDuplicate,
            format!("`{}` is part of the language", name.text()),
        );
        return Some(taken.at(name.clone(), "").help("choose another name"));
    }
    let first = match policy.block_of(name.path()) {
        Some(block) => block.names.get(name.text())?,
        None => policy.names.get(name.text())?,
    };
    let hides_library_name = first.name.source.is_builtin() && !name.source.is_builtin();
    if hides_library_name && !RESERVED_NAMES.contains(&name.text()) {
        return None;
    }
    let help = match (first.symbol, symbol) {
        (Symbol::Broken, _) => return None,
        (Symbol::Type(_), Symbol::Type(_)) if first.name.source.is_builtin() => return None,
        (Symbol::Decision(_), Symbol::Decision(_)) => {
            format!("to change its rules, write `extend {}`", name.text())
        }
        (Symbol::Constant(_), Symbol::Constant(_)) | (Symbol::Function(_), Symbol::Function(_)) => {
            "to replace the first, put `override` in front".to_owned()
        }
        _ => "rename one of them".to_owned(),
    };
    Some(duplicate("the name", name.clone(), first.name.clone()).help(help))
}
