//! Checks policy files and lowers them to the IR. It keeps going after a mistake.

mod call;
mod declare;
mod expr;
mod matching;
mod names;
mod operator;
mod order;
mod record;
mod reserved;
mod rules;
mod signature;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kittyc_grammar::{SyntaxError, ast};

use super::ir::{Expr, MissionBlock, Policy};
use super::types::Type;
use super::value::Value;
use crate::source::Placement;
use crate::{Code, Diagnostic, Mention, STDLIB_ROOT, Source, Span};

/// One policy file, parsed.
#[derive(Debug)]
pub(crate) struct Module {
    pub source: Arc<Source>,
    pub items: Vec<ast::Item>,
    pub errors: Vec<Diagnostic>,
}

/// Each policy of the standard library, and its items as `build.rs` parsed them.
static PARSED_STDLIB: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/parsed_stdlib.rs"));

impl Module {
    /// Only for a file as it was embedded: an editor's probe has other text under the same path.
    pub fn builtin(source: &Arc<Source>) -> Option<Module> {
        let name = source.path().strip_prefix(STDLIB_ROOT).ok()?;
        let (_, parsed) = PARSED_STDLIB.iter().find(|(known, _)| name == *known)?;
        Some(Module {
            source: source.clone(),
            items: postcard::from_bytes(parsed).ok()?,
            errors: vec![],
        })
    }

    pub fn parse(source: Arc<Source>) -> Module {
        let (items, errors) = kittyc_grammar::parse(source.text());
        let errors = errors
            .into_iter()
            .map(|error| syntax_error(source.span(error.span.clone()), error))
            .collect();
        Module {
            source,
            items,
            errors,
        }
    }
}

pub(crate) fn syntax_error(at: Span, error: SyntaxError) -> Diagnostic {
    let problem = match error.limit {
        Some((name, limit)) => crate::limits::exceeded(error.message, name, limit),
        None => Diagnostic::new(Code::PolicySyntax, error.message),
    };
    Diagnostic {
        help: error.help,
        ..problem.at(at, "")
    }
}

/// The standard library's modules come first.
pub(crate) fn check(modules: &[&Module]) -> (Policy, Vec<Diagnostic>) {
    check_with_blocks(modules, vec![])
}

/// Like `check`, where the modules of these missions' files are seen by those missions alone.
pub(crate) fn check_with_blocks(
    modules: &[&Module],
    blocks: Vec<MissionBlock>,
) -> (Policy, Vec<Diagnostic>) {
    let mut linker = declare::Linker::new(modules);
    linker.policy.blocks = blocks;
    linker.declare();
    linker.define();
    let declare::Linker {
        mut policy,
        mut found,
        ..
    } = linker;
    order::settle(&mut policy, &mut found.diagnostics);
    policy.mentions = found.mentions;
    policy.sound = !found.diagnostics.iter().any(Diagnostic::is_error);
    found.diagnostics.sort_by_cached_key(|d| {
        d.span()
            .map(|span| (span.path().to_owned(), span.range.start))
    });
    (policy, found.diagnostics)
}

#[derive(Default)]
pub(crate) struct Found {
    pub diagnostics: Vec<Diagnostic>,
    pub mentions: Vec<Mention>,
    /// How many expressions had no type, be it for a mistake here or elsewhere, and how many mistakes went unlisted.
    pub poisoned: usize,
}

impl Found {
    pub fn report(&mut self, diagnostic: Diagnostic) {
        let before = self.diagnostics.len();
        crate::limits::report(&mut self.diagnostics, diagnostic);
        self.poisoned += usize::from(self.diagnostics.len() == before);
    }

    /// It grows with each mistake, so comparing two readings tells whether there was one in between.
    pub fn mistake_count(&self) -> usize {
        self.diagnostics.len() + self.poisoned
    }
}

/// Names that the place of an expression adds to the policy's, such as a mission's `inputs`.
pub(crate) trait Surroundings {
    /// Whether the expression is part of a built-in mission, which sees none of a project's names.
    fn is_built_in(&self) -> bool;
    /// The mission whose `policy` block the expression sees, which may stand in another file.
    fn mission_file(&self) -> Option<&Path>;
    fn names(&self) -> Vec<&'static str>;
    /// Where a name has a value, if that is only in other parts of the surroundings.
    fn where_known(&self, name: &str) -> Option<&'static str>;
    /// How many names make a whole path that starts with this one: 2 for `inputs.channel`.
    fn path_length(&self, root: &str) -> Option<usize>;
    /// The parameter that a path stands for. Reports a path that is wrong or too short.
    fn resolve(&mut self, path: &[(&str, Span)], found: &mut Found) -> Option<Resolution>;
    /// A warning if the function takes a name as text, and nothing here has this one.
    fn unknown_name(&self, function: &str, text: &str, at: Span) -> Option<Diagnostic>;
    /// A warning if it is probably a mistake to ask whether `subject` equals this literal.
    fn warning_of_equality(&self, subject: &Expr, literal: &Value, at: Span) -> Option<Diagnostic>;
}

/// What a path of the surroundings stands for.
pub(crate) struct Resolution {
    pub parameter: usize,
    pub ty: Type,
    /// It is optional, and a condition around the expression has shown that it is not `none`.
    pub is_present: bool,
}

struct Local {
    name: String,
    span: Span,
    ty: Type,
    reference: Expr,
}

/// Checks the expressions of one definition.
pub(crate) struct Body<'a> {
    policy: &'a Policy,
    source: &'a Arc<Source>,
    placement: Placement,
    surroundings: Option<&'a mut dyn Surroundings>,
    found: &'a mut Found,
    locals: Vec<Local>,
    parameters: usize,
    levels: usize,
    /// Optionals that a condition has shown to be present here.
    present: Vec<Expr>,
    /// Constants that were used before their types were known.
    awaited: Vec<usize>,
    /// Each read of a union's tag, with that union.
    tags: Vec<(Expr, usize)>,
}

pub(crate) struct Typed {
    pub expr: Expr,
    pub ty: Type,
}

impl Typed {
    const POISON: Typed = Typed {
        expr: Expr::NONE,
        ty: Type::Error,
    };

    pub fn new(expr: Expr, ty: Type) -> Typed {
        Typed { expr, ty }
    }
}

impl<'a> Body<'a> {
    pub fn new(policy: &'a Policy, source: &'a Arc<Source>, found: &'a mut Found) -> Self {
        Body {
            policy,
            source,
            placement: Placement::identity(),
            surroundings: None,
            found,
            locals: vec![],
            parameters: 0,
            levels: 0,
            present: vec![],
            awaited: vec![],
            tags: vec![],
        }
    }

    pub fn placed(self, placement: Placement) -> Self {
        Body { placement, ..self }
    }

    pub fn within(self, placement: Placement, surroundings: &'a mut dyn Surroundings) -> Self {
        Body {
            placement,
            surroundings: Some(surroundings),
            ..self
        }
    }

    pub fn span(&self, range: &Range<usize>) -> Span {
        self.source.span(self.placement.range(range))
    }

    fn problem(&self, code: Code, message: String, at: &Range<usize>) -> Diagnostic {
        Diagnostic::new(code, message).at(self.span(at), "")
    }

    pub fn report(&mut self, diagnostic: Diagnostic) -> Typed {
        self.found.report(diagnostic);
        Typed::POISON
    }

    fn mention(&mut self, name: &ast::Name, definition: &Span) {
        self.found.mentions.push(Mention {
            at: self.span(&name.span),
            definition: definition.clone(),
        });
    }

    fn show(&self, ty: &Type) -> String {
        ty.show(&self.policy.types)
    }

    fn add_parameter(&mut self, name: &str, span: Span, ty: Type) {
        self.locals.push(Local {
            name: name.to_owned(),
            span,
            ty,
            reference: Expr::Parameter(self.parameters),
        });
        self.parameters += 1;
    }

    /// Runs `check` with one more local, which has no name unless one is given.
    fn with_local<T>(
        &mut self,
        name: Option<&ast::Name>,
        ty: Type,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let locals = self.locals.len();
        let present = self.present.len();
        let tags = self.tags.len();
        if let Some(name) = name {
            self.add_alias(name, ty, Expr::Local(self.levels));
        }
        self.levels += 1;
        let checked = check(self);
        self.levels -= 1;
        self.locals.truncate(locals);
        self.present.truncate(present);
        self.tags.truncate(tags);
        checked
    }

    fn add_alias(&mut self, name: &ast::Name, ty: Type, reference: Expr) {
        let span = self.span(&name.span);
        self.mention(name, &span);
        self.locals.push(Local {
            name: name.text.clone(),
            span,
            ty,
            reference,
        });
    }
}
