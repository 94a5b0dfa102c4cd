//! Lowers a `uses` step: the called mission's steps, and `with` against its inputs.

use indexmap::IndexMap;

use super::Lowering;
use super::assembly::CallSite;
use super::command::Inherited;
use super::inputs::checked_value;
use crate::mission::answer::ValueType;
use crate::mission::flow::{Argument, Binding};
use crate::mission::ir::Input;
use crate::mission::limits::Limits;
use crate::mission::resolve::{DeclaredInput, Resolved};
use crate::mission::scope::Moment;
use crate::mission::yaml_value::Scalars;
use crate::policy::types::Type;
use crate::yaml::Node;
use crate::yaml::syntax::{Syntax, Text};
use crate::{Code, Mention, limits, listed};

impl Lowering<'_> {
    /// None if there is no mission to call, which has been reported.
    pub(super) fn call(&mut self, at: usize, name: Text, settings: &Inherited) -> Option<Binding> {
        let document = self.context.calls.callee(self.document, name.as_str())?;
        if settings.depth > limits::STEP_NESTING + 1 {
            return None;
        }
        let given: Vec<&str> = self
            .syntax(at)
            .with
            .entries()
            .map(|(key, _)| key.as_str())
            .collect();
        let site = CallSite {
            position: self.resolved.position(at),
            full_id: &settings.full_id,
            given: &given,
        };
        let callee = self
            .assembly
            .add_file(self.context.policy, document, Some(site), self.found);
        let output = Lowering::new(self.context, &callee, self.assembly, self.found)
            .whole_file(settings.clone());
        self.take_output_type(
            at,
            name.as_str(),
            &callee,
            output.as_ref().map(|(_, ty)| &ty.ty),
        );
        Some(Binding::Uses {
            key: name.as_str().to_owned(),
            with: self.arguments(at, name, &callee),
            output: output.map(|(output, _)| output),
            limits: Limits::read(document.syntax().limits.value()),
            max_parallel: document
                .header()
                .max_parallel
                .value()
                .map(|most| most as usize),
        })
    }

    fn take_output_type(&mut self, at: usize, name: &str, callee: &Resolved, given: Option<&Type>) {
        let policy = self.context.policy;
        let document = callee.graph.document;
        let has_broken_output = given.is_none() && document.syntax().output.is_set();
        let Some(wanted) = self.types[at].output.clone() else {
            let without_output = if has_broken_output {
                Type::Error
            } else {
                Type::Text
            };
            self.types[at].output = Some(given.cloned().unwrap_or(without_output));
            return;
        };
        let message = match given {
            Some(given) if policy.converts(given, &wanted) => return,
            Some(given) => format!(
                "`{name}` gives `{}`, not `{}`",
                given.show(&policy.types),
                wanted.show(&policy.types)
            ),
            None if has_broken_output => return,
            None => format!("`{name}` has no `output`"),
        };
        let mismatch = self.problem(
            at,
            Code::CallInvalid,
            message,
            self.syntax(at).returns.range(),
        );
        self.report(mismatch.help(
            "remove `returns`, since the step has the type of the called mission's `output`",
        ));
    }

    fn arguments(
        &mut self,
        at: usize,
        name: Text,
        callee: &Resolved,
    ) -> IndexMap<String, Argument> {
        let key = name.as_str();
        let names = || {
            callee
                .inputs
                .keys()
                .map(String::as_str)
                .filter(|name| *name != Input::SLUG)
        };
        let with = self.syntax(at).with;
        let mut arguments = IndexMap::new();
        let mut has_stray_key = false;
        for (written, value) in with.entries() {
            let input = written.as_str();
            let Some(declared) = callee.inputs.get(input).filter(|_| input != Input::SLUG) else {
                let unknown = self
                    .problem(
                        at,
                        Code::CallInvalid,
                        format!("`{key}` has no input `{input}`"),
                        written.range(),
                    )
                    .suggest(input, names())
                    .help(format!("it has {}", listed(names(), "and")));
                self.report(unknown);
                has_stray_key = true;
                continue;
            };
            self.found.mentions.push(Mention {
                at: self.document.span(written.range()),
                definition: declared.declared_at.clone(),
            });
            if let Some(argument) =
                value.and_then(|value| self.argument(at, callee, declared, value))
            {
                arguments.insert(input.to_owned(), argument);
            }
        }
        for (input, declared) in &callee.inputs {
            let is_needed = declared.input.required == Some(true)
                && declared.input.default.is_none()
                && input != Input::SLUG;
            let is_given = with.entries().any(|(written, _)| written.as_str() == input);
            // A stray key is probably the missing one, misspelt.
            if is_needed && !is_given && !has_stray_key && !with.is_invalid() {
                let missing = self
                    .problem(
                        at,
                        Code::CallInvalid,
                        format!("`{key}` needs the input `{input}`"),
                        name.range(),
                    )
                    .at(declared.declared_at.clone(), "it is required")
                    .help(format!("add `{input}` under `with`"));
                self.report(missing);
            }
        }
        arguments
    }

    fn argument(
        &mut self,
        at: usize,
        callee: &Resolved,
        declared: &DeclaredInput,
        written: &Node,
    ) -> Option<Argument> {
        let input = &declared.input;
        let mut asked_for = callee
            .graph
            .steps
            .iter()
            .flat_map(|step| step.requires_inputs.items());
        let may_be_none = input.may_be_none() && !asked_for.any(|name| name.as_str() == input.name);
        let ty = if may_be_none {
            declared.ty.clone().optional()
        } else {
            declared.ty.clone()
        };
        let mut compiler = self.compiler(at, Moment::Working);
        let value = compiler.value(written, &ty, Scalars::Templates)?;
        let has_plain_options = declared.ty == input.plain_type() && !input.options.is_empty();
        if has_plain_options
            && value.expressions().is_empty()
            && let Some(text) = Text::read(written)
        {
            checked_value(input, text, &mut compiler)?;
        }
        Some(Argument {
            value,
            ty: ValueType::new(self.context.policy, ty),
            options: if has_plain_options {
                input.options.clone()
            } else {
                vec![]
            },
        })
    }
}
