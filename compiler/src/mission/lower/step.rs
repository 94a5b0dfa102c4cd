//! Lowers one step: each of its keys, checked.

use indexmap::{IndexMap, IndexSet};

use super::Lowering;
use crate::mission::expression::{Expression, Fact};
use crate::mission::ir::{Action, ForEach, Input, Significance, Step};
use crate::mission::resolve::RETROSPECTIVE;
use crate::mission::syntax::SignificanceSyntax;
use crate::policy::prove;
use crate::yaml::syntax::{Field, Text};
use crate::{Code, Diagnostic, listed, spelling};

/// Every expression of a step.
pub(super) fn expressions(step: &Step) -> Vec<&Expression> {
    let mut all = Vec::new();
    all.extend(&step.when);
    all.extend(&step.description);
    all.extend(step.env.values());
    all.extend(&step.ensures);
    if let Action::Agent(brief) = &step.action {
        all.extend(&brief.prompt);
        all.extend(&brief.expected_output);
    }
    all
}

impl Lowering<'_> {
    pub(super) fn step(&mut self, at: usize) -> Step {
        let syntax = self.syntax(at);
        let graph = &self.resolved.graph;
        let rework = self.rework(at);
        // `attempts` counts the first try, so going back once takes two.
        let default_attempts = if rework.is_some() { 2 } else { 1 };
        self.check_raci(at);
        let mut step = Step {
            id: self.id(at).to_owned(),
            title: syntax.title.owned().unwrap_or_default(),
            description: self.template(at, syntax.description.value()),
            is_audit: graph.is_audit(at),
            action: self.action(at),
            depends_on: graph.needs[at].iter().map(|need| need.step).collect(),
            requires_inputs: vec![],
            reads_inputs: vec![],
            when: self.when(at),
            env: self.env(at),
            ensures: self.ensures(at),
            verify: self.command(at, syntax.verify),
            timeout_ms: syntax.timeout.value().map(|time| time.as_millis() as u64),
            attempts: syntax.attempts.value().unwrap_or(default_attempts) as u32,
            rework,
            once: syntax.once.value().unwrap_or(false),
            keeps_output: false,
            for_each: self.for_each(at),
            raci: syntax.raci.to_json(),
        };

        let mut before_when = IndexSet::<String>::from_iter(syntax.requires_inputs.strings());
        before_when.extend(self.inputs_to_ask_for(&step.when));
        let all_read = self.inputs_to_ask_for(expressions(&step));
        step.reads_inputs = all_read.difference(&before_when).cloned().collect();
        step.requires_inputs = before_when.into_iter().collect();

        self.check_idle_keys(at, &step);
        step
    }

    fn for_each(&self, at: usize) -> Option<ForEach> {
        let group = self.resolved.graph.groups[at]?;
        let lanes = self.syntax(at).lanes.value();
        Some(ForEach {
            group,
            start: lanes.map(|lanes| lanes.start.strings()).unwrap_or_default(),
            done: lanes.and_then(|lanes| lanes.done.owned()),
            failed: lanes.and_then(|lanes| lanes.failed.owned()),
        })
    }

    fn ensures(&mut self, at: usize) -> Vec<Expression> {
        let source = &self.document.source;
        let written = self.syntax(at).ensures.items();
        let mut compiling = self.compiling(source, at);
        compiling.place.afterwards = true;
        written
            .filter_map(|condition| compiling.condition(condition))
            .collect()
    }

    fn when(&mut self, at: usize) -> Option<Expression> {
        let source = &self.document.source;
        let written = self.syntax(at).when.value()?;
        let mistakes_before = self.found.mistake_count();
        let when = self.compiling(source, at).condition(written)?;
        let is_well_typed = self.policy.sound && self.found.mistake_count() == mistakes_before;
        // A plain `false` switches a step off on purpose.
        let reads_the_run = when.facts().next().is_some();
        if is_well_typed && reads_the_run {
            self.warn_if_never_holds(at, &when);
        }
        Some(when)
    }

    fn warn_if_never_holds(&mut self, at: usize, when: &Expression) {
        let possible_values = |fact| self.input_of(fact).map_or(vec![], Input::values);
        let parameters: Vec<_> = when
            .facts
            .iter()
            .map(|(fact, ty)| (ty, possible_values(fact)))
            .collect();
        if !prove::never_holds(self.policy, &when.expr, &parameters) {
            return;
        }
        let message = format!("the step `{}` can never run", self.id(at));
        let mut never = Diagnostic::new(Code::WhenNeverHolds, message)
            .at(when.span.clone(), "this is false whatever the inputs")
            .help("correct the condition, or remove the step");
        for input in when.facts().filter_map(|fact| self.input_of(fact)) {
            if !input.options.is_empty() {
                let options = listed(&input.options, "or");
                never = never.note(format!("`{}` is always {options}", input.name));
            }
        }
        self.report(never);
    }

    fn input_of(&self, fact: &Fact) -> Option<&Input> {
        match fact {
            Fact::Input(name) => Some(&self.resolved.inputs[name].input),
            _ => None,
        }
    }

    /// The inputs that these expressions read and cannot do without.
    fn inputs_to_ask_for<'e>(
        &self,
        expressions: impl IntoIterator<Item = &'e Expression>,
    ) -> IndexSet<String> {
        expressions
            .into_iter()
            .flat_map(Expression::facts)
            .filter_map(|fact| self.input_of(fact))
            .filter(|input| !input.may_be_none())
            .map(|input| input.name.clone())
            .collect()
    }

    fn action(&mut self, at: usize) -> Action {
        let syntax = self.syntax(at);
        if self.resolved.graph.is_audit(at) {
            let enforcement = syntax
                .audit
                .value()
                .and_then(|audit| audit.enforcement.as_str());
            if enforcement != Some("advisory") {
                let is_scored = syntax.significance.is_set();
                let significance = if is_scored {
                    syntax.significance.value()
                } else {
                    None
                };
                return Action::Approval {
                    significance: significance.map(lower_significance),
                };
            }
        } else if self.id(at) == RETROSPECTIVE {
            // The contract is of no use here, but a mistake in its name is still reported.
            self.contract_ref(at);
            return Action::Retrospective;
        } else {
            self.check_binding(at);
        }
        match self.command(at, syntax.run) {
            Some(command) => Action::Shell { command },
            None => Action::Agent(Box::new(self.brief(at))),
        }
    }

    fn check_binding(&mut self, at: usize) {
        let syntax = self.syntax(at);
        let id = self.id(at);
        let bindings = syntax.bindings().into_iter();
        let keys: Vec<Text> = bindings
            .filter(|binding| binding.is_set())
            .filter_map(Field::key)
            .collect();
        match keys[..] {
            [] if !syntax.requires_inputs.is_set() && !id.is_empty() => {
                // A misspelt `retrospective` has been reported, and needs no binding once it is right.
                let nearest = spelling::nearest(id, [RETROSPECTIVE]);
                let help = if nearest.is_some_and(|nearest| nearest.certain) {
                    "only the step `retrospective` needs no binding"
                } else {
                    "add `run` for a command, `agent_profile` or `contract_ref` for an agent, or `requires_inputs` for a question"
                };
                let message = format!("nothing says who does the step `{id}`");
                let unbound = self.problem(at, Code::NoProfileBinding, message, syntax.id.range());
                self.report(unbound.help(help));
            }
            [first, second, ..] => {
                let message = format!(
                    "the step `{id}` has both `{}` and `{}`",
                    first.as_str(),
                    second.as_str()
                );
                let both = self
                    .problem(at, Code::AmbiguousBinding, message, second.range())
                    .at(self.document.span(first.range()), "")
                    .help("keep one; for a command that checks an agent's work, use `verify`");
                self.report(both);
            }
            _ => {}
        }
    }

    /// A shell command, in which `${{ }}` is refused.
    fn command<'d>(&mut self, at: usize, field: Field<'d, Text<'d>>) -> Option<String> {
        const MOST_REPORTED: usize = 20;
        let written = field.non_blank()?;
        let command = written.as_str();
        let key = field.key()?.as_str();
        for (open, _) in command.match_indices("${{").take(MOST_REPORTED) {
            let end = command[open..]
                .find("}}")
                .map_or(open + "${{".len(), |close| open + close + "}}".len());
            let placement = written.placement(self.document.source.text());
            let span = self.document.span(placement.range(&(open..end)));
            let message = format!("`{key}` cannot hold `${{{{ }}}}`");
            let pasted = Diagnostic::new(Code::ShellInterpolation, message)
                .at(span, "the shell would run whatever this holds")
                .help(format!(
                    "add `env: {{VALUE: '{}'}}` to the step, and write `\"$VALUE\"` here",
                    &command[open..end]
                ))
                .detail("step_id", self.id(at));
            self.report(pasted);
        }
        Some(command.to_owned())
    }

    fn env(&mut self, at: usize) -> IndexMap<String, Expression> {
        let mut env = IndexMap::new();
        for (key, value) in self.syntax(at).env.entries() {
            let name = key.as_str();
            if !is_variable_name(name) {
                let message = format!("a shell cannot read a variable named `{name}`");
                let wrong = self.problem(at, Code::YamlMalformed, message, key.range());
                self.report(wrong.help("use letters, digits and `_`, and start with a letter"));
            }
            if let Some(template) = self.template(at, value) {
                env.insert(name.to_owned(), template);
            }
        }
        env
    }

    fn rework(&mut self, at: usize) -> Option<usize> {
        let graph = &self.resolved.graph;
        let name = self.syntax(at).rework.non_blank()?;
        let span = self.document.span(name.range());
        let target = graph.resolve(name.as_str(), span, Code::ReworkInvalid, self.found)?;
        let (message, help) = if graph.has_every_edge && !graph.is_upstream(target, at) {
            let message = format!(
                "`{}` does not come before `{}`",
                self.id(target),
                self.id(at)
            );
            if target == at {
                (message, "to repeat a step, `attempts` is enough")
            } else {
                (message, "name a step that it depends on")
            }
        } else if graph.groups[at].is_some() && graph.groups[at] != graph.groups[target] {
            let message = format!(
                "one work package cannot go back to `{}` alone",
                self.id(target)
            );
            (message, "name one of the `for_each` steps just above")
        } else {
            return Some(target);
        };
        let invalid = self.problem(at, Code::ReworkInvalid, message, name.range());
        self.report(invalid.help(help));
        None
    }

    fn check_raci(&mut self, at: usize) {
        let syntax = self.syntax(at);
        let mut report = |place: Option<Text>, message: &str, help: &str| {
            let range = place.map_or(syntax.id.range(), Text::range);
            let mistake = self.problem(at, Code::YamlMalformed, message.to_owned(), range);
            self.report(mistake.help(help));
        };
        let reason = syntax.raci_override_reason;
        if syntax.raci.is_set() && !reason.is_set() {
            report(
                syntax.raci.key(),
                "`raci` needs a reason",
                "add `raci_override_reason`",
            );
        }
        if reason.is_set() && !syntax.raci.is_set() {
            report(
                reason.key(),
                "there is no `raci` for this reason",
                "add `raci`, or remove the reason",
            );
        }
        if let Some(raci) = syntax.raci.value()
            && let Some(accountable) = raci.accountable.value()
            && let Some(actor_type) = accountable.actor_type.value()
            && actor_type.as_str() != "human"
        {
            report(
                Some(actor_type),
                "only a human can be accountable",
                "write `human`",
            );
        }
    }
}

fn lower_significance(syntax: SignificanceSyntax) -> Significance {
    let scores = syntax.dimensions.entries();
    Significance {
        dimensions: scores
            .map(|(name, score)| (name.as_str().to_owned(), score.unwrap_or(0)))
            .collect(),
        hard_triggers: syntax.hard_triggers.strings(),
    }
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(char::is_numeric)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
