//! Checks the steps of a mission and lowers them to the IR.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::document::{Document, folder_name};
use super::expression::{Compiling, Expression, Fact, Place};
use super::inputs::{self, Inputs};
use super::ir::{Action, ForEach, Input, Mission, Significance, Step};
use super::options::MissionOptions;
use super::step_graph::{RETROSPECTIVE, StepGraph};
use crate::policy::check::Found;
use crate::project::Db;
use crate::yaml::{Node, Placement};
use crate::{Code, Diagnostic, Policy, Source};

/// The other files that a mission was compiled from, each under the name that it has in a run's frozen text.
pub type Used = IndexMap<String, Arc<Source>>;

pub struct Lowering<'a> {
    pub db: &'a dyn Db,
    pub document: &'a Document,
    pub policy: &'a Policy,
    pub graph: &'a StepGraph<'a>,
    pub inputs: &'a Inputs,
    pub found: &'a mut Found,
    pub used: Used,
    pub template_folders: Vec<(PathBuf, BTreeSet<String>)>,
    pub steps_with_team_template: BTreeSet<usize>,
}

pub struct Lowered {
    pub mission: Mission,
    pub options: MissionOptions,
    pub used: Used,
}

pub fn lower(db: &dyn Db, document: &Document, policy: &Policy, found: &mut Found) -> Lowered {
    let root = &document.root;
    let entries: Vec<&Node> = root
        .get("steps")
        .items()
        .iter()
        .chain(root.get("audit_steps").items())
        .collect();
    let graph = StepGraph::build(document, &entries, found);
    let inputs = inputs::gather(document, &entries, &mut found.diagnostics);
    let template_folders =
        crate::project::discovery::template_folders(db, &document.key, document.based_on());
    let mut lowering = Lowering {
        db,
        document,
        policy,
        graph: &graph,
        inputs: &inputs,
        found,
        used: Used::new(),
        template_folders,
        steps_with_team_template: BTreeSet::new(),
    };
    let mut steps: Vec<Step> = (0..entries.len()).map(|step| lowering.step(step)).collect();
    let is_recommended = |input: &&Node| input.get("recommended").boolean() == Some(true);
    let recommended = root.get("inputs").items().iter().filter(is_recommended);
    let options = MissionOptions {
        based_on: document.based_on().map(str::to_owned),
        recommended_inputs: recommended
            .map(|input| input.get("name").string())
            .collect(),
        steps: steps
            .iter()
            .enumerate()
            .map(|(at, step)| lowering.step_options(at, &step.action))
            .collect(),
    };
    let used = lowering.used;
    let read = |fact: &Fact| {
        if let Fact::Output(step) = fact {
            Some(*step)
        } else {
            None
        }
    };
    let outputs: Vec<usize> = steps
        .iter()
        .flat_map(expressions)
        .flat_map(Expression::facts)
        .filter_map(read)
        .collect();
    outputs
        .into_iter()
        .for_each(|step| steps[step].keeps_output = true);
    let header = document.header();
    let text_or =
        |key, fallback: String| header.get(key).non_blank().map_or(fallback, str::to_owned);
    let mission = Mission {
        key: document.key.clone(),
        name: text_or("name", folder_name(&document.source)),
        version: text_or("version", "1.0.0".to_owned()),
        description: header.get("description").string(),
        max_parallel: header
            .get("max_parallel")
            .integer()
            .map_or(1, |most| most as usize),
        inputs: inputs.into_values().map(|(input, _)| input).collect(),
        steps,
        order: graph.order,
    };
    Lowered {
        mission,
        options,
        used,
    }
}

fn expressions(step: &Step) -> impl Iterator<Item = &Expression> {
    let brief = if let Action::Agent(brief) = &step.action {
        Some(brief)
    } else {
        None
    };
    let told = brief
        .into_iter()
        .flat_map(|brief| brief.prompt.iter().chain(&brief.expected_output));
    step.when
        .iter()
        .chain(&step.description)
        .chain(step.env.values())
        .chain(&step.ensures)
        .chain(told)
}

impl Lowering<'_> {
    pub fn compiling<'s>(
        &'s mut self,
        source: &'s Arc<Source>,
        step: usize,
        afterwards: bool,
    ) -> Compiling<'s> {
        let place = Place {
            step: Some((step, self.graph, self.inputs)),
            afterwards,
            is_built_in: self.document.is_built_in() && Arc::ptr_eq(source, &self.document.source),
        };
        Compiling {
            source,
            policy: self.policy,
            place,
            found: self.found,
        }
    }

    pub fn template(&mut self, step: usize, node: &Node) -> Option<Expression> {
        let document = self.document;
        self.compiling(&document.source, step, false)
            .scalar_template(node)
    }

    pub fn problem(&self, step: usize, code: Code, message: String, at: &Node) -> Diagnostic {
        Diagnostic::new(code, message)
            .at(self.document.span(at), "")
            .detail("step_id", self.graph.id(step))
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.found.report(diagnostic);
    }

    fn step(&mut self, at: usize) -> Step {
        let (entry, source) = (self.graph.steps[at], &self.document.source);
        let is_audit = at >= self.document.root.get("steps").items().len();
        let rework = self.rework(at);
        self.check_raci(at);
        let mut step = Step {
            id: self.graph.id(at).to_owned(),
            title: entry.get("title").string(),
            description: self.template(at, entry.get("description")),
            is_audit,
            action: self.action(at, is_audit),
            depends_on: self.graph.needs[at]
                .iter()
                .map(|(needed, _)| *needed)
                .collect(),
            requires_inputs: vec![],
            reads_inputs: vec![],
            when: self.when(at),
            env: self.env(at),
            ensures: entry
                .get("ensures")
                .items()
                .iter()
                .filter_map(|e| self.compiling(source, at, true).condition(e))
                .collect(),
            verify: self.command(at, "verify"),
            timeout_ms: entry.get("timeout").millis(),
            attempts: entry
                .get("attempts")
                .integer()
                .map_or(if rework.is_some() { 2 } else { 1 }, |n| n as u32),
            rework,
            once: entry.get("once").boolean().unwrap_or(false),
            keeps_output: false,
            for_each: self.graph.groups[at].map(|group| {
                let lane = |when| entry.get("lanes").get(when).text().map(str::to_owned);
                ForEach {
                    group,
                    start: entry.get("lanes").get("start").strings(),
                    done: lane("done"),
                    failed: lane("failed"),
                }
            }),
            raci: entry.get("raci").to_json(),
        };
        let mut first: IndexSet<String> =
            entry.get("requires_inputs").strings().into_iter().collect();
        first.extend(self.inputs_read(step.when.iter()));
        step.reads_inputs = self
            .inputs_read(expressions(&step))
            .difference(&first)
            .cloned()
            .collect();
        step.requires_inputs = first.into_iter().collect();
        self.check_idle_keys(at, &step);
        step
    }

    fn when(&mut self, at: usize) -> Option<Expression> {
        let (document, policy, trouble) = (self.document, self.policy, self.found.trouble());
        let written = self.graph.steps[at].get("when");
        let when = self
            .compiling(&document.source, at, false)
            .condition(written)?;
        let input = |fact: &Fact| {
            if let Fact::Input(name) = fact {
                Some(&self.inputs[name].0)
            } else {
                None
            }
        };
        // A plain `false` switches a step off on purpose.
        let is_checkable =
            policy.sound && self.found.trouble() == trouble && when.facts().next().is_some();
        let parameters: Vec<_> = when
            .facts
            .iter()
            .map(|(fact, ty)| (ty, input(fact).map_or(vec![], Input::values)))
            .collect();
        if is_checkable && crate::policy::prove::never_holds(policy, &when.expr, &parameters) {
            let mut never = Diagnostic::new(
                Code::WhenNeverHolds,
                format!("the step `{}` can never run", self.graph.id(at)),
            );
            let limited = when
                .facts()
                .filter_map(input)
                .filter(|input| !input.options.is_empty());
            never.notes.extend(limited.map(|input| {
                format!(
                    "`{}` is always {}",
                    input.name,
                    crate::listed(&input.options, "or")
                )
            }));
            self.report(
                never
                    .at(when.span.clone(), "this is false whatever the inputs")
                    .help("correct the condition, or remove the step"),
            );
        }
        Some(when)
    }

    fn inputs_read<'e>(
        &self,
        expressions: impl Iterator<Item = &'e Expression>,
    ) -> IndexSet<String> {
        let asked = |fact: &Fact| match fact {
            Fact::Input(name) if !self.inputs[name].0.may_be_none() => Some(name.clone()),
            _ => None,
        };
        expressions
            .flat_map(Expression::facts)
            .filter_map(asked)
            .collect()
    }

    fn action(&mut self, at: usize, is_audit: bool) -> Action {
        let entry = self.graph.steps[at];
        if is_audit && entry.get("audit").get("enforcement").text() != Some("advisory") {
            let stakes = entry.get("significance");
            let scores = stakes.get("dimensions").entries().iter();
            let significance = stakes.is_set().then(|| Significance {
                dimensions: scores
                    .map(|(name, score)| (name.string(), score.integer().unwrap_or(0)))
                    .collect(),
                hard_triggers: stakes.get("hard_triggers").strings(),
            });
            return Action::Approval { significance };
        }
        if !is_audit && self.graph.id(at) == RETROSPECTIVE {
            self.contract_ref(at);
            return Action::Retrospective;
        }
        if !is_audit {
            self.check_binding(at);
        }
        match self.command(at, "run") {
            Some(command) => Action::Shell { command },
            None => Action::Agent(Box::new(self.brief(at))),
        }
    }

    fn check_binding(&mut self, at: usize) {
        let (entry, id) = (self.graph.steps[at], self.graph.id(at));
        let bindings = [super::prompt::profile_key(entry), "contract_ref", "run"];
        let bound: Vec<&Node> = bindings
            .into_iter()
            .filter(|key| entry.get(key).is_set())
            .filter_map(|key| entry.key(key))
            .collect();
        // A misspelt `retrospective` has been reported, and needs no binding once it is right.
        let is_marker =
            || crate::spelling::nearest(id, [RETROSPECTIVE]).is_some_and(|nearest| nearest.certain);
        match bound[..] {
            [] if !entry.get("requires_inputs").is_set() && !id.is_empty() => {
                let unbound = self.problem(
                    at,
                    Code::NoProfileBinding,
                    format!("nothing says who does the step `{id}`"),
                    entry.get("id"),
                );
                self.report(unbound.help(if is_marker() {
                    "only the step `retrospective` needs no binding"
                } else {
                    "add `run` for a command, `agent_profile` or `contract_ref` for an agent, or `requires_inputs` for a question"
                }));
            }
            [first, second, ..] => {
                let message = format!(
                    "the step `{id}` has both `{}` and `{}`",
                    first.string(),
                    second.string()
                );
                let both = self
                    .problem(at, Code::AmbiguousBinding, message, second)
                    .at(self.document.span(first), "");
                self.report(
                    both.help("keep one; for a command that checks an agent's work, use `verify`"),
                );
            }
            _ => {}
        }
    }

    fn command(&mut self, at: usize, key: &str) -> Option<String> {
        let node = self.graph.steps[at].get(key);
        let command = node.non_blank()?;
        for (open, _) in command.match_indices("${{").take(20) {
            let end = command[open..]
                .find("}}")
                .map_or(open + 3, |close| open + close + 2);
            let span = self
                .document
                .source
                .span(Placement::of(node, self.document.source.text()).range(&(open..end)));
            let help = format!(
                "add `env: {{VALUE: '{}'}}` to the step, and write `\"$VALUE\"` here",
                &command[open..end]
            );
            let pasted = Diagnostic::new(
                Code::ShellInterpolation,
                format!("`{key}` cannot hold `${{{{ }}}}`"),
            );
            self.report(
                pasted
                    .at(span, "the shell would run whatever this holds")
                    .help(help)
                    .detail("step_id", self.graph.id(at)),
            );
        }
        Some(command.to_owned())
    }

    fn env(&mut self, at: usize) -> IndexMap<String, Expression> {
        let mut env = IndexMap::new();
        for (key, value) in self.graph.steps[at].get("env").entries() {
            let name = key.string();
            if name.starts_with(char::is_numeric)
                || name.is_empty()
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                let wrong = self.problem(
                    at,
                    Code::YamlMalformed,
                    format!("a shell cannot read a variable named `{name}`"),
                    key,
                );
                self.report(wrong.help("use letters, digits and `_`, and start with a letter"));
            }
            env.extend(self.template(at, value).map(|value| (name, value)));
        }
        env
    }

    fn rework(&mut self, at: usize) -> Option<usize> {
        let (graph, node) = (self.graph, self.graph.steps[at].get("rework"));
        let target = graph.resolve(
            node.non_blank()?,
            self.document.span(node),
            Code::ReworkInvalid,
            self.found,
        )?;
        let (id, back) = (graph.id(at), graph.id(target));
        let (message, help) = if graph.whole && !graph.is_upstream(target, at) {
            let help = if target == at {
                "to repeat a step, `attempts` is enough"
            } else {
                "name a step that it depends on"
            };
            (format!("`{back}` does not come before `{id}`"), help)
        } else if graph.groups[at].is_some() && graph.groups[at] != graph.groups[target] {
            (
                format!("one work package cannot go back to `{back}` alone"),
                "name one of the `for_each` steps just above",
            )
        } else {
            return Some(target);
        };
        self.report(
            self.problem(at, Code::ReworkInvalid, message, node)
                .help(help),
        );
        None
    }

    fn check_raci(&mut self, at: usize) {
        let entry = self.graph.steps[at];
        let (raci, reason) = (entry.get("raci"), entry.get("raci_override_reason"));
        let accountable = raci.get("accountable").get("actor_type");
        let mistakes = [
            (
                raci.is_set() && !reason.is_set(),
                entry.key("raci"),
                "`raci` needs a reason",
                "add `raci_override_reason`",
            ),
            (
                reason.is_set() && !raci.is_set(),
                entry.key("raci_override_reason"),
                "there is no `raci` for this reason",
                "add `raci`, or remove the reason",
            ),
            (
                accountable.text().is_some_and(|kind| kind != "human"),
                Some(accountable),
                "only a human can be accountable",
                "write `human`",
            ),
        ];
        for (_, node, message, help) in mistakes.into_iter().filter(|(made, ..)| *made) {
            self.report(
                self.problem(
                    at,
                    Code::YamlMalformed,
                    message.to_owned(),
                    node.unwrap_or(entry),
                )
                .help(help),
            );
        }
    }

    /// Keys that are valid on a step, but do nothing on this one.
    fn check_idle_keys(&mut self, at: usize, step: &Step) {
        let entry = self.graph.steps[at];
        let (code, keys, why): (_, &[&str], _) = match step.action {
            Action::Retrospective => (
                Code::FieldInvalid,
                &[
                    "run", "when", "verify", "ensures", "env", "rework", "for_each",
                ],
                "kittyc carries out the retrospective itself",
            ),
            Action::Shell { .. } => (
                Code::FieldNoEffect,
                &["prompt", "prompt_template"],
                "a shell step has no prompt",
            ),
            Action::Approval { .. } if !entry.get("rework").is_set() => (
                Code::FieldNoEffect,
                &["attempts"],
                "without `rework`, a rejection ends the run",
            ),
            _ => (Code::FieldNoEffect, &[], ""),
        };
        let mut idle: Vec<_> = keys.iter().map(|key| (code, *key, why)).collect();
        let also = [
            (step.for_each.is_none(), "lanes", "it needs `for_each`"),
            (
                step.attempts == 1,
                "rework",
                "`attempts` counts the first try, so 1 leaves none for going back",
            ),
            (
                step.title.contains("${{"),
                "title",
                "a title is plain text; `description` may hold expressions",
            ),
        ];
        idle.extend(
            also.into_iter()
                .filter(|(is_idle, ..)| *is_idle)
                .map(|(_, key, why)| (Code::FieldNoEffect, key, why)),
        );
        for (code, name, why) in idle {
            if let Some(key) = entry.key(name) {
                let what = if name == "title" { "${{ }}" } else { name };
                self.report(
                    self.problem(at, code, format!("`{what}` has no effect here"), key)
                        .help(why),
                );
            }
        }
    }
}
