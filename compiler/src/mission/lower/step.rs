//! Lowers one step: each of its keys, checked.

use indexmap::IndexSet;

use super::Lowering;
use super::assembly::expressions;
use super::command::Inherited;
use crate::mission::calls::too_deep;
use crate::mission::expression::{Fact, Reading};
use crate::mission::ir::{Action, ForEach, Significance, Step};
use crate::mission::options::StepOptions;
use crate::mission::resolve::RETROSPECTIVE;
use crate::mission::syntax::SignificanceSyntax;
use crate::yaml::syntax::{Field, Text};
use crate::{Code, limits, spelling};

impl Lowering<'_> {
    /// Each key is checked once those that it may read have their types.
    pub(super) fn step(&mut self, at: usize, from_above: &Inherited) {
        let syntax = self.syntax(at);
        let graph = &self.resolved.graph;
        let position = self.resolved.position(at);
        let is_callees_retrospective = graph.is_retrospective(at) && self.unit > 0;
        if !is_callees_retrospective {
            self.assembly.order.push(position);
        }
        if from_above.depth == limits::STEP_NESTING + 1 {
            self.report(too_deep().at(graph.id_span(at), ""));
        }
        let mut items = self.items(at);
        let when = self.when(at);
        if let Some(items) = &mut items {
            items.is_filtered = self.types[at].is_filtered;
        }
        self.foresee_output_type(at);
        let settings = self.step_settings(at, from_above);
        let flow = self.flow(at, items, &settings);
        let rework = self.rework(at);
        // `attempts` counts the first try, so going back once takes two.
        let default_attempts = if rework.is_some() { 2 } else { 1 };
        self.check_raci(at);
        let mut step = Step {
            id: self.id(at).to_owned(),
            title: syntax.title.owned().unwrap_or_default(),
            description: self.template(at, syntax.description.value()),
            is_audit: graph.is_audit(at),
            action: self.action(at, &settings),
            depends_on: self.dependencies(at),
            requires_inputs: vec![],
            reads_inputs: vec![],
            when,
            ensures: self.ensures(at),
            verify: self.command(at, syntax.verify, &settings),
            timeout_ms: settings.timeout_ms,
            attempts: syntax.attempts.value().unwrap_or(default_attempts) as u32,
            rework,
            once: settings.once && !syntax.has_body(),
            keeps_output: false,
            for_each: self.for_each(at),
            raci: syntax.raci.to_json(),
            env: settings.env,
        };
        let options = StepOptions {
            flow,
            full_id: settings.full_id,
            parent: from_above.position,
            unit: self.unit,
            id_span: Some(graph.id_span(at)),
            on_failure_span: syntax
                .on_failure
                .value()
                .map(|value| self.document.span(value.range())),
            rework_span: syntax
                .rework
                .value()
                .map(|value| self.document.span(value.range())),
            is_switched_off: self.types[at].is_switched_off,
            ..self.step_options(at, &step.action)
        };
        self.list_inputs(at, &mut step, &options);
        self.check_idle_keys(at, &step);
        self.assembly.steps[position] = Some((step, options));
    }

    /// A called mission's retrospective is never run, so nothing waits for it.
    fn dependencies(&self, at: usize) -> Vec<usize> {
        let graph = &self.resolved.graph;
        let needs = graph.needs[at].iter().map(|need| need.step);
        needs
            .filter(|needed| self.unit == 0 || !graph.is_retrospective(*needed))
            .map(|needed| self.resolved.position(needed))
            .collect()
    }

    fn list_inputs(&self, at: usize, step: &mut Step, options: &StepOptions) {
        let mut before_when = IndexSet::new();
        for name in self.syntax(at).requires_inputs.strings() {
            if let Reading::Fact(Fact::Input(of_the_run)) = &self.resolved.inputs[&name].reading {
                before_when.insert(of_the_run.clone());
            }
        }
        before_when.extend(self.assembly.inputs_to_ask_for(&step.when));
        let all_read = self.assembly.inputs_to_ask_for(expressions(step, options));
        step.reads_inputs = all_read.difference(&before_when).cloned().collect();
        step.requires_inputs = before_when.into_iter().collect();
    }

    fn for_each(&self, at: usize) -> Option<ForEach> {
        let first_member = self.resolved.graph.pipelines[at]?;
        let lanes = self.syntax(at).lanes.value();
        Some(ForEach {
            group: self.resolved.position(first_member),
            start: lanes.map(|lanes| lanes.start.strings()).unwrap_or_default(),
            done: lanes.and_then(|lanes| lanes.done.owned()),
            failed: lanes.and_then(|lanes| lanes.failed.owned()),
        })
    }

    fn action(&mut self, at: usize, settings: &Inherited) -> Action {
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
        } else if self.resolved.graph.is_retrospective(at) {
            // The contract is of no use here, but a mistake in its name is still reported.
            self.contract_ref(at);
            return Action::Retrospective;
        } else {
            self.check_binding(at);
        }
        if syntax.has_body() || syntax.stop.is_set() {
            // `Flow::binding` says what such a step does.
            return Action::Shell {
                command: String::new(),
            };
        }
        match self.command(at, syntax.run, settings) {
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
                    "add `run` for a command, `agent_profile` or `contract_ref` for an agent, `steps` for a group, `uses` for another mission, or `requires_inputs` for a question"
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
                    .help(if second.as_str() == "steps" {
                        "keep one; if these are the mission's own `steps`, they belong at the top level, with no indentation"
                    } else {
                        "keep one; for a command that checks an agent's work, use `verify`"
                    });
                self.report(both);
            }
            _ => {}
        }
    }

    fn rework(&mut self, at: usize) -> Option<usize> {
        let graph = &self.resolved.graph;
        let name = self.syntax(at).rework.non_blank()?;
        let span = self.document.span(name.range());
        let target = graph.resolve(name.as_str(), span, Code::ReworkInvalid, self.found)?;
        let (message, help) = if graph.parents[target] != graph.parents[at] {
            let message = format!(
                "`{}` and `{}` are not in the same group",
                self.id(at),
                self.id(target)
            );
            (
                message,
                "put `rework` on the group, which fails when one of its steps does",
            )
        } else if graph.has_every_edge && !graph.is_upstream(target, at) {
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
        } else if graph.pipelines[at].is_some() && graph.pipelines[at] != graph.pipelines[target] {
            let message = format!(
                "one work package cannot go back to `{}` alone",
                self.id(target)
            );
            (message, "name one of the `for_each` steps just above")
        } else {
            return Some(self.resolved.position(target));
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
