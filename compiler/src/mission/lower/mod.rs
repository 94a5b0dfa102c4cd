//! Checks the resolved steps of a mission and lowers them to the IR.

mod brief;
mod idle_keys;
mod step;
mod step_options;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;

use super::document::{Document, folder_name};
use super::expression::{Compiling, Expression, Fact, Place};
use super::ir::{Mission, Step};
use super::options::MissionOptions;
use super::resolve::{Resolved, resolve};
use super::resources::{Resources, TemplateFolder};
use super::syntax::StepSyntax;
use crate::policy::check::Found;
use crate::yaml::syntax::{Field, Text};
use crate::{Code, Diagnostic, Policy, Source};

/// The other files that a mission was compiled from, each under the name that it has in a run's frozen text.
pub type Used = IndexMap<String, Arc<Source>>;

pub struct Lowered {
    pub mission: Mission,
    pub options: MissionOptions,
    pub used: Used,
}

/// Its methods take the position of the step that they lower.
struct Lowering<'a> {
    resources: &'a dyn Resources,
    document: &'a Document,
    policy: &'a Policy,
    resolved: &'a Resolved<'a>,
    found: &'a mut Found,
    used: Used,
    template_folders: Vec<TemplateFolder>,
    steps_with_team_template: BTreeSet<usize>,
}

pub fn lower(
    resources: &dyn Resources,
    document: &Document,
    policy: &Policy,
    found: &mut Found,
) -> Lowered {
    let resolved = resolve(document, found);
    let mut lowering = Lowering {
        resources,
        document,
        policy,
        resolved: &resolved,
        found,
        used: Used::new(),
        template_folders: resources.template_folders(&document.key, document.based_on()),
        steps_with_team_template: BTreeSet::new(),
    };
    let mut steps: Vec<Step> = (0..resolved.graph.steps.len())
        .map(|at| lowering.step(at))
        .collect();
    keep_outputs_that_are_read(&mut steps);
    let options = MissionOptions {
        based_on: document.based_on().map(str::to_owned),
        recommended_inputs: recommended_inputs(document),
        steps: steps
            .iter()
            .enumerate()
            .map(|(at, step)| lowering.step_options(at, &step.action))
            .collect(),
    };
    let used = lowering.used;

    let header = document.header();
    let name = header.name.non_blank().map(|name| name.as_str().to_owned());
    let version = header.version.non_blank().map_or("1.0.0", Text::as_str);
    let inputs = resolved.inputs.into_values();
    let mission = Mission {
        key: document.key.clone(),
        name: name.unwrap_or_else(|| folder_name(&document.source)),
        version: version.to_owned(),
        description: header.description.owned().unwrap_or_default(),
        max_parallel: header.max_parallel.value().map_or(1, |most| most as usize),
        inputs: inputs.map(|declared| declared.input).collect(),
        steps,
        order: resolved.graph.order,
    };
    Lowered {
        mission,
        options,
        used,
    }
}

fn recommended_inputs(document: &Document) -> Vec<String> {
    let inputs = document.syntax().inputs.items();
    inputs
        .filter(|input| input.recommended.value() == Some(true))
        .filter_map(|input| input.name.owned())
        .collect()
}

fn keep_outputs_that_are_read(steps: &mut [Step]) {
    let mut read = Vec::new();
    for expression in steps.iter().flat_map(step::expressions) {
        for fact in expression.facts() {
            if let Fact::Output(step) = fact {
                read.push(*step);
            }
        }
    }
    for step in read {
        steps[step].keeps_output = true;
    }
}

impl<'a> Lowering<'a> {
    fn syntax(&self, at: usize) -> &'a StepSyntax<'a> {
        &self.resolved.graph.steps[at]
    }

    fn id(&self, at: usize) -> &'a str {
        self.resolved.graph.id(at)
    }

    /// A compiler for an expression of the step that is evaluated before the step runs.
    fn compiling<'s>(&'s mut self, source: &'s Arc<Source>, at: usize) -> Compiling<'s> {
        let place = Place {
            step: Some((at, self.resolved)),
            afterwards: false,
            is_built_in: self.document.is_built_in() && Arc::ptr_eq(source, &self.document.source),
        };
        Compiling {
            source,
            policy: self.policy,
            place,
            found: self.found,
        }
    }

    /// Text of the mission file that may hold `${{ }}`.
    fn template(&mut self, at: usize, text: Option<Text>) -> Option<Expression> {
        let source = &self.document.source;
        self.compiling(source, at).scalar_template(text?)
    }

    fn problem(&self, at: usize, code: Code, message: String, range: Range<usize>) -> Diagnostic {
        Diagnostic::new(code, message)
            .at(self.document.span(range), "")
            .detail("step_id", self.id(at))
    }

    /// Reports that a key does nothing on this step, if the step has it.
    fn report_idle_key<T>(&mut self, at: usize, code: Code, field: Field<T>, why: &str) {
        if let Some(key) = field.key() {
            let message = format!("`{}` has no effect here", key.as_str());
            self.report(self.problem(at, code, message, key.range()).help(why));
        }
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.found.report(diagnostic);
    }
}
