//! Lowers how a step nests, repeats, fails and cleans up.

use super::Lowering;
use super::command::Inherited;
use crate::mission::answer::ValueType;
use crate::mission::flow::{Binding, Computed, Flow, Items};
use crate::mission::limits::Limits;
use crate::mission::scope::{Moment, Position};
use crate::mission::yaml_value::Scalars;
use crate::policy::check::Found;
use crate::policy::types::Type;
use crate::yaml::Node;
use crate::yaml::syntax::{Field, Syntax, Text};
use crate::{Code, Diagnostic, limits};

impl Lowering<'_> {
    /// Gives each step the type of its output, unless that follows from the steps in it.
    pub(super) fn declare_output_types(&mut self) {
        let graph = &self.resolved.graph;
        for (at, syntax) in graph.steps.iter().enumerate() {
            self.types[at].output = match syntax.returns.value() {
                Some(written) if self.can_answer(at) => {
                    Some(self.compiler_at(Position::Start).type_name(written))
                }
                _ if syntax.uses.is_set() || (syntax.steps.is_set() && syntax.output.is_set()) => {
                    None
                }
                _ => Some(Type::Text),
            };
        }
    }

    /// Whether `returns` means anything on this step.
    pub(super) fn can_answer(&self, at: usize) -> bool {
        let syntax = self.syntax(at);
        syntax.run.is_set() || syntax.has_body() || self.resolved.graph.is_done_by_agent(at)
    }

    /// The steps of a loop read `previous` before its `output` is checked. So the type is worked out ahead, if it can be.
    pub(super) fn foresee_output_type(&mut self, at: usize) {
        let syntax = self.syntax(at);
        if self.types[at].output.is_some() || !syntax.is_loop() {
            return;
        }
        let Some(written) = syntax.output.value().and_then(Text::read) else {
            return;
        };
        let mut trial = Found::default();
        let mut compiler = self.compiler(at, Moment::Collecting);
        compiler.found = &mut trial;
        let output = compiler.expression(written, |body, expr| body.infer(expr, None));
        if trial.mistake_count() == 0 {
            self.types[at].output = output.map(|output| output.ty);
        }
    }

    /// This also lowers the steps of a group or of a called mission.
    pub(super) fn flow(&mut self, at: usize, items: Option<Items>, settings: &Inherited) -> Flow {
        let syntax = self.syntax(at);
        if self.resolved.graph.is_retrospective(at) {
            self.steps_of(Some(at), settings);
            return Flow::default();
        }
        let binding = self.binding(at, settings);
        let is_stop = syntax.stop.is_set();
        let output_type = self.types[at].output.get_or_insert(Type::Error).clone();
        let mut flow = Flow {
            binding,
            returns: None,
            max_items: self.max_items(at, items.as_ref()),
            max_parallel: syntax.max_parallel.value().map(|most| most as usize),
            items,
            repeat: if is_stop { None } else { self.repeat(at) },
            continues_on_failure: syntax.on_failure.is_set() && !is_stop,
            always: syntax.is_always(),
            undoes: self.undoes(at),
            backoff_ms: syntax.backoff.value().map(|wait| wait.as_millis() as u64),
            stdin: None,
            cwd: settings.cwd.clone(),
            shell: settings.shell.clone(),
            limits: Limits::read(syntax.limits.value()),
            keeps_failure: false,
            workspace: settings.workspace,
            writes: settings.writes.clone(),
            reads: self.reads(at),
            keeps_files: false,
            keeps_diff: false,
        };
        if syntax.run.is_set() {
            flow.stdin = self.template(at, syntax.stdin.value());
        }
        if flow.output().is_some() || (syntax.returns.is_set() && self.can_answer(at)) {
            flow.returns = Some(ValueType::new(self.context.policy, output_type));
        }
        flow
    }

    fn binding(&mut self, at: usize, settings: &Inherited) -> Option<Binding> {
        let syntax = self.syntax(at);
        if syntax.steps.is_set() {
            self.steps_of(Some(at), settings);
            let known_type = if syntax.returns.is_set() || syntax.output.is_set() {
                self.types[at].output.clone()
            } else {
                None
            };
            let output = self.output(
                Position::Step(at, Moment::Collecting),
                syntax.output,
                syntax.returns,
                known_type,
            );
            if let Some((_, ty)) = &output {
                self.types[at].output = Some(ty.ty.clone());
            }
            return Some(Binding::Group {
                output: output.map(|(output, _)| output),
            });
        }
        if let Some(name) = syntax.uses.non_blank() {
            return self.call(at, name, settings);
        }
        let is_failure = syntax.stop.as_str()? == "failed";
        Some(Binding::Stop { is_failure })
    }

    /// The `output` of a group or a mission, with its type. `declared` is that of its `returns`.
    pub(super) fn output(
        &mut self,
        position: Position,
        output: Field<&Node>,
        returns: Field<&Node>,
        declared: Option<Type>,
    ) -> Option<(Computed, ValueType)> {
        let policy = self.context.policy;
        let Some(written) = output.value() else {
            let at = self.document.span(returns.key()?.range());
            let empty = Diagnostic::new(
                Code::RequiredFieldMissing,
                "`returns` needs an `output` here",
            )
            .at(at, "");
            self.report(
                empty
                    .help("add `output: steps.ID.output`, to say which value is returned")
                    .detail("field", "output"),
            );
            return None;
        };
        if let Some(ty) = declared {
            let output = self
                .compiler_at(position)
                .value(written, &ty, Scalars::Expressions)?;
            return Some((output, ValueType::new(policy, ty)));
        }
        let Some(text) = Text::read(written) else {
            let untyped = Diagnostic::new(
                Code::PolicyTypeMismatch,
                "the type of this `output` is not known",
            )
            .at(self.document.span(output.key()?.range()), "")
            .help("declare a type under `policy`, and name it in `returns`");
            self.report(untyped);
            return None;
        };
        let expression = self
            .compiler_at(position)
            .expression(text, |body, expr| body.infer(expr, None))?;
        let ty = ValueType::new(policy, expression.ty.clone());
        Some((Computed::Expression(expression), ty))
    }

    pub(super) fn items(&mut self, at: usize) -> Option<Items> {
        let written = self.syntax(at).list()?;
        let (list, item_type) = match Text::read(written) {
            Some(text) => self.computed_list(at, text)?,
            None => self.written_list(at, written)?,
        };
        self.types[at].item = Some(item_type.clone());
        Some(Items {
            list,
            item_type: ValueType::new(self.context.policy, item_type),
            is_filtered: false,
        })
    }

    /// A `for_each` that is an expression, with the type of an item.
    fn computed_list(&mut self, at: usize, written: Text) -> Option<(Computed, Type)> {
        // The list may be there only when the step's `when` holds, as long as that does not read `item`.
        self.foresee_when(at);
        let list = self
            .compiler(at, Moment::Listing)
            .expression(written, |body, expr| {
                let typed = body.infer(expr, None);
                body.require(&typed.ty, &Type::Error.list(), &expr.span);
                typed
            });
        self.types[at].present.clear();
        let list = list?;
        let item_type = match list.ty.element()? {
            Type::Never => Type::Text,
            element => element.clone(),
        };
        Some((Computed::Expression(list), item_type))
    }

    /// A `for_each` that is a YAML list. Its items are numbers if all of them are, and otherwise text.
    fn written_list(&mut self, at: usize, written: &Node) -> Option<(Computed, Type)> {
        let reads_the_run = |text: &str| text.starts_with("steps.") || text.starts_with("inputs.");
        let is_plain = |item: &Node| item.text().is_some_and(|text| !reads_the_run(text));
        if !written.is_list() || !written.items().iter().all(is_plain) {
            let message =
                "a list that is written out in YAML can hold only words and numbers".to_owned();
            let wrong = self.problem(at, Code::PolicyTypeMismatch, message, written.range.clone());
            self.report(wrong.help("put the whole list in quotes, which makes it an expression; records go in a `let` under `policy`"));
            return None;
        }
        let is_whole_number = |item: &Node| {
            item.integer()
                .is_some_and(|number| item.string() == number.to_string())
        };
        let are_numbers =
            !written.items().is_empty() && written.items().iter().all(is_whole_number);
        let item_type = if are_numbers { Type::Int } else { Type::Text };
        let list = self.compiler(at, Moment::Listing).value(
            written,
            &item_type.clone().list(),
            Scalars::Templates,
        )?;
        Some((list, item_type))
    }

    fn max_items(&mut self, at: usize, items: Option<&Items>) -> Option<usize> {
        let syntax = self.syntax(at);
        let given = syntax.max_items.value().map(|most| most as usize);
        let Some(items) = items else {
            return given.filter(|_| syntax.is_for_each_package());
        };
        let most = given.unwrap_or(limits::ITEMS);
        let known_length = items.list.length(self.context.policy).unwrap_or(0);
        if known_length > most {
            let message = format!("this list has {known_length} items, and `max_items` is {most}");
            let long = limits::exceeded(message, "max_items", most)
                .at(self.document.span(syntax.for_each.range()), "")
                .help(format!(
                    "give the step `max_items: {known_length}`, or shorten the list"
                ));
            self.report(long);
        }
        Some(most)
    }

    fn undoes(&mut self, at: usize) -> Option<usize> {
        let syntax = self.syntax(at);
        let graph = &self.resolved.graph;
        if syntax.is_always() && syntax.is_for_each_package() {
            let message =
                "a step that goes through the work packages cannot be a clean-up".to_owned();
            let invalid = self.problem(
                at,
                Code::CleanupInvalid,
                message,
                syntax.always.key()?.range(),
            );
            self.report(invalid.help("write `for_each: work_packages.map(package => package.id)`"));
        }
        // It also runs after a failure, and would then start the failed step over without end.
        if syntax.is_always()
            && let Some(rework) = syntax.rework.key()
        {
            let message = "a step with `always` cannot send work back".to_owned();
            let invalid = self.problem(at, Code::CleanupInvalid, message, rework.range());
            self.report(
                invalid
                    .help("put `rework` on a step that judges the work, and clean up in another"),
            );
        }
        let name = syntax.undoes.non_blank()?;
        let target = graph.resolve(
            name.as_str(),
            self.document.span(name.range()),
            Code::CleanupInvalid,
            self.found,
        )?;
        let (own, other) = (self.id(at), self.id(target));
        let (message, help) = if !syntax.is_always() {
            (
                "`undoes` needs `always: true`".to_owned(),
                "add it, so that the step runs after a failure too".to_owned(),
            )
        } else if graph.parents[target] != graph.parents[at] {
            (
                format!("`{own}` and `{other}` are not in the same group"),
                format!("move `{own}` beside `{other}`"),
            )
        } else if graph.has_every_edge && !graph.is_upstream(target, at) {
            (
                format!("`{other}` does not come before `{own}`"),
                format!("let `{own}` depend on the last step that needs `{other}`"),
            )
        } else {
            return Some(self.resolved.position(target));
        };
        let invalid = self.problem(at, Code::CleanupInvalid, message, name.range());
        self.report(invalid.help(help));
        None
    }
}
