//! Checks calls of functions, decisions and built-ins.

use kittyc_grammar::ast::{self, Argument, ExprKind, Name, Operator, symbols};

use super::{Body, Typed};
use crate::policy::builtin::{self, Builtin, ITERATIONS, Iteration};
use crate::policy::ir::{Expr, Symbol};
use crate::policy::pattern::Pattern;
use crate::policy::types::{Field, Type, names, position};
use crate::{Code, counted, listed};

impl Body<'_> {
    pub(super) fn call(
        &mut self,
        name: &Name,
        arguments: &[Argument],
        optional: bool,
        hint: Option<&Type>,
    ) -> Typed {
        match (name.text.as_str(), arguments) {
            (symbols::DECIMAL, [digits]) => return self.decimal(&digits.value),
            (symbols::MULTIPLY | symbols::DIVIDE | symbols::REMAINDER, [left, right]) => {
                return self.product(name, &left.value, &right.value);
            }
            _ => {}
        }
        let Some(first) = arguments.first().filter(|_| optional) else {
            return self.apply(name, None, arguments, hint);
        };
        // `a?.f(b)` is `none` if `a` is, and otherwise `f(a, b)`.
        let receiver = self.infer(&first.value, None);
        let local = Expr::Local(self.levels);
        let present = Typed::new(local.clone(), receiver.ty.present().clone());
        let call = self.with_local(None, Type::Error, |this| {
            this.apply(name, Some(present), arguments, hint)
        });
        let guarded = Expr::Choose(
            vec![(Expr::binary(Operator::Equal, local, Expr::NONE), Expr::NONE)],
            call.expr.into(),
        );
        let ty = if receiver.ty.is_optional() {
            call.ty.optional()
        } else {
            call.ty
        };
        Typed::new(Expr::Let(Box::new([receiver.expr, guarded])), ty)
    }

    /// `first` is the first argument, if that has been checked already.
    fn apply(
        &mut self,
        name: &Name,
        first: Option<Typed>,
        arguments: &[Argument],
        hint: Option<&Type>,
    ) -> Typed {
        let policy = self.policy;
        let declared = self.declared(&name.text);
        let (id, make, parameters, result): (_, fn(_, _) -> _, _, _) =
            match declared.map(|declared| declared.symbol) {
                Some(Symbol::Function(id)) => (
                    id,
                    Expr::Call,
                    &policy.functions[id].parameters,
                    &policy.functions[id].result,
                ),
                Some(Symbol::Decision(id)) => (
                    id,
                    Expr::Decide,
                    &policy.decisions[id].parameters,
                    &policy.decisions[id].result,
                ),
                Some(Symbol::Broken) => return Typed::POISON,
                _ => return self.builtin(name, first, arguments, hint),
            };
        if let Some(declared) = declared {
            self.mention(name, &declared.name);
        }
        if let (Some(around), Some(Argument { value, .. })) = (&self.surroundings, arguments.last())
            && let ExprKind::Text(text) = &value.kind
            && let Some(warning) = around.unknown_name(&name.text, text, self.span(&value.span))
        {
            self.found.report(warning);
        }
        Typed::new(
            make(id, self.arguments(name, parameters, first, arguments)),
            result.clone(),
        )
    }

    fn arguments(
        &mut self,
        name: &Name,
        parameters: &[Field],
        mut first: Option<Typed>,
        given: &[Argument],
    ) -> Vec<Expr> {
        let mut values: Vec<Option<Expr>> = vec![None; parameters.len()];
        let takes = || format!("`{}` takes {}", name.text, listed(names(parameters), "and"));
        let reported = self.found.diagnostics.len();
        // In a mission, leading parameters that are named after what it has in scope may be left out.
        // That happens only as far as the call would otherwise lack an argument.
        let is_labelled = |name: &str| {
            given.iter().any(|argument| {
                argument
                    .label
                    .as_ref()
                    .is_some_and(|label| label.text == name)
            })
        };
        let needed = parameters
            .iter()
            .rposition(|parameter| !parameter.ty.is_optional())
            .map_or(0, |last| last + 1);
        let unlabelled = names(&parameters[..needed])
            .filter(|name| !is_labelled(name))
            .count();
        let lacking = unlabelled.saturating_sub(
            given
                .iter()
                .filter(|argument| argument.label.is_none())
                .count(),
        );
        for (parameter, value) in parameters.iter().zip(&mut values).take(lacking) {
            let root = parameter.name.text();
            if is_labelled(root)
                || self
                    .surroundings
                    .as_ref()
                    .and_then(|around| around.path_length(root))
                    != Some(1)
            {
                break;
            }
            let typed = self.surrounding(&[(root, self.span(&name.span))]);
            self.require(&typed.ty, &parameter.ty, &name.span);
            *value = Some(typed.expr);
        }
        for argument in given {
            let at = match &argument.label {
                Some(label) => position(parameters, &label.text),
                None => values.iter().position(Option::is_none),
            };
            let problem = match (at, &argument.label) {
                (Some(at), label) if values[at].is_none() => {
                    if let Some(label) = label {
                        self.mention(label, &parameters[at].name);
                    }
                    values[at] = Some(self.argument(argument, first.take(), &parameters[at].ty));
                    continue;
                }
                (None, Some(label)) => self
                    .problem(
                        Code::PolicyNameUnknown,
                        format!("there is no parameter `{}`", label.text),
                        &label.span,
                    )
                    .suggest(&label.text, names(parameters)),
                (Some(_), Some(label)) => self.problem(
                    Code::PolicyNameDuplicate,
                    format!("`{}` is given twice", label.text),
                    &label.span,
                ),
                _ => self.problem(
                    Code::PolicyTypeMismatch,
                    "one argument too many".to_owned(),
                    &argument.value.span,
                ),
            };
            self.report(problem.help(takes()));
        }
        let unset = parameters
            .iter()
            .zip(&values)
            .filter(|(p, value)| value.is_none() && !p.ty.is_optional());
        let missing: Vec<&str> = unset.map(|(parameter, _)| parameter.name.text()).collect();
        if !missing.is_empty() && self.found.diagnostics.len() == reported {
            let message = format!("this call lacks {}", listed(missing, "and"));
            self.report(
                self.problem(Code::PolicyTypeMismatch, message, &name.span)
                    .help(takes()),
            );
        }
        values
            .into_iter()
            .map(|value| value.unwrap_or(Expr::NONE))
            .collect()
    }

    fn argument(&mut self, argument: &Argument, checked: Option<Typed>, wanted: &Type) -> Expr {
        if let Some(lambda) = &argument.lambda {
            let misplaced = self.problem(
                Code::PolicyTypeMismatch,
                "expected a value, not a lambda".into(),
                &lambda.span,
            );
            let help = format!(
                "lambdas are for {}",
                listed(ITERATIONS.map(|(name, _)| name), "and")
            );
            return self.report(misplaced.help(help)).expr;
        }
        let typed = checked.unwrap_or_else(|| self.infer(&argument.value, Some(wanted)));
        self.require(&typed.ty, wanted, &argument.value.span);
        typed.expr
    }

    fn builtin(
        &mut self,
        name: &Name,
        first: Option<Typed>,
        arguments: &[Argument],
        hint: Option<&Type>,
    ) -> Typed {
        if !builtin::names().any(|known| known == name.text) {
            let known =
                self.names_of(|symbol| matches!(symbol, Symbol::Function(_) | Symbol::Decision(_)));
            let message = format!("no function or decision is named `{}`", name.text);
            let unknown = self.problem(Code::PolicyNameUnknown, message, &name.span);
            return self.report(
                unknown
                    .suggest(&name.text, known.chain(builtin::names()))
                    .help("declare it with `fn`"),
            );
        }
        if let Some(label) = arguments
            .iter()
            .find_map(|argument| argument.label.as_ref())
        {
            let labelled = self.problem(
                Code::PolicyNameUnknown,
                format!("`{}` takes no labels", name.text),
                &label.span,
            );
            return self.report(labelled.help("give its arguments in order"));
        }
        let Some((receiver, rest)) = arguments.split_first() else {
            return self.wrong_count(name, "an argument");
        };
        let first = first.unwrap_or_else(|| self.infer(&receiver.value, None));
        let iteration = ITERATIONS
            .iter()
            .find(|(known, _)| *known == name.text)
            .map(|(_, iteration)| *iteration);
        match (
            name.text.as_str(),
            iteration,
            Builtin::named(&name.text),
            rest,
        ) {
            (_, Some(iteration), _, [_, ..]) => {
                self.iterate(name, iteration, first, arguments, hint)
            }
            (_, _, Some(builtin), _) => {
                let (parameters, result) = builtin.signature(&first.ty);
                if parameters.len() != arguments.len() {
                    return self.wrong_count(name, &counted(parameters.len(), "argument"));
                }
                let mut first = Some(first);
                let values = arguments
                    .iter()
                    .zip(&parameters)
                    .map(|(given, ty)| self.argument(given, first.take(), ty));
                Typed::new(Expr::Builtin(builtin, values.collect()), result)
            }
            ("glob", _, _, [pattern]) if !matches!(pattern.value.kind, ExprKind::Text(_)) => {
                let text = self.argument(receiver, Some(first), &Type::Text);
                let pattern = self.argument(pattern, None, &Type::Text);
                Typed::new(
                    Expr::Builtin(Builtin::ComputedGlob, vec![text, pattern]),
                    Type::Bool,
                )
            }
            ("matches" | "glob", _, _, [pattern]) => {
                let text = self.argument(receiver, Some(first), &Type::Text);
                let pattern = self.pattern(&pattern.value, name.text == "glob");
                pattern.map_or(Typed::POISON, |pattern| {
                    Typed::new(Expr::Matches(text.into(), pattern), Type::Bool)
                })
            }
            ("matches" | "glob", ..) => self.wrong_count(name, "text and a pattern"),
            ("text", _, _, []) => Typed::new(Expr::Show(vec![(first.expr, first.ty)]), Type::Text),
            ("json", _, _, []) => Typed::new(Expr::Json(first.expr.into(), first.ty), Type::Text),
            ("rule_of", _, _, []) => match first.expr {
                Expr::Decide(id, values) if self.policy.decisions[id].is_first_match() => {
                    Typed::new(Expr::RuleOf(id, values), Type::Text)
                }
                _ if first.ty == Type::Error => Typed::POISON,
                _ => self.wrong_count(name, "a call of a `precedence` or a `classify`"),
            },
            (_, Some(_), ..) => self.wrong_count(name, "a list and a lambda, such as `x => x > 0`"),
            _ => self.wrong_count(name, "1 argument"),
        }
    }

    fn wrong_count(&mut self, name: &Name, takes: &str) -> Typed {
        let problem = self.problem(
            Code::PolicyTypeMismatch,
            format!("`{}` takes {takes}", name.text),
            &name.span,
        );
        self.report(problem.help("in `a.f(b)`, `a` is the first argument"))
    }

    fn iterate(
        &mut self,
        name: &Name,
        how: Iteration,
        list: Typed,
        arguments: &[Argument],
        hint: Option<&Type>,
    ) -> Typed {
        let orders = matches!(how, Iteration::MaxBy | Iteration::MinBy);
        let lambdas = &arguments[1..];
        if lambdas.iter().any(|lambda| lambda.lambda.is_none()) || (lambdas.len() > 1 && !orders) {
            return self.wrong_count(name, "a list and a lambda, such as `x => x > 0`");
        }
        let element = list.ty.present().element().cloned().unwrap_or(Type::Error);
        let list = self.argument(&arguments[0], Some(list), &element.clone().list());
        let mut mapped = Type::Error;
        let body = |lambda: &Argument| {
            self.with_local(lambda.lambda.as_ref(), element.clone(), |this| {
                if how == Iteration::FlatMap {
                    let typed = this.infer(&lambda.value, hint);
                    this.require(&typed.ty, &Type::Error.list(), &lambda.value.span);
                    mapped = typed.ty.element().cloned().unwrap_or(Type::Error);
                    return typed.expr;
                }
                if how != Iteration::Map && !orders {
                    return this.expect(&lambda.value, &Type::Bool);
                }
                let typed = this.infer(
                    &lambda.value,
                    if orders {
                        None
                    } else {
                        hint.and_then(Type::element)
                    },
                );
                if orders {
                    this.require_order(&typed.ty, &lambda.value.span);
                }
                mapped = typed.ty;
                typed.expr
            })
        };
        let bodies = lambdas.iter().map(body).collect();
        let ty = match how {
            Iteration::Any | Iteration::All => Type::Bool,
            Iteration::Count => Type::Int,
            Iteration::Filter => element.list(),
            Iteration::Map | Iteration::FlatMap => mapped.list(),
            Iteration::Find | Iteration::MaxBy | Iteration::MinBy => element.optional(),
        };
        Typed::new(Expr::Iterate(how, Box::new(list), bodies), ty)
    }

    fn pattern(&mut self, written: &ast::Expr, is_glob: bool) -> Option<Pattern> {
        let compiled = match &written.kind {
            ExprKind::Text(pattern) if self.source.is_builtin() && !is_glob => {
                Ok(Pattern::compiled_on_use(pattern))
            }
            ExprKind::Text(pattern) if is_glob => Pattern::glob(pattern),
            ExprKind::Text(pattern) => Pattern::regex(pattern),
            _ => Err("it must be written out here, so that it can be checked".to_owned()),
        };
        let invalid = |cause: String| {
            let cause = cause
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            let problem = self.problem(
                Code::PolicyPatternInvalid,
                format!("this is not a pattern: {cause}"),
                &written.span,
            );
            self.report(
                problem.help("put `\\` before a bracket or other sign that stands for itself"),
            )
        };
        compiled.map_err(invalid).ok()
    }
}
