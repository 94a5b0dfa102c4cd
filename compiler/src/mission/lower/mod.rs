//! Checks the resolved steps of a mission and lowers them to the IR.
//!
//! The steps of groups and of called missions join the one list of steps. A called mission is lowered
//! anew for each `uses`, so each copy has its own place in the tree and its own inputs.

mod assembly;
mod brief;
mod call;
mod command;
mod condition;
mod flow;
mod idle_keys;
mod inputs;
mod invariants;
mod step;
mod step_options;
mod task_pattern;
mod test_cases;
mod workspace;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use self::assembly::Assembly;
use self::command::Inherited;
use super::answer::ValueType;
use super::calls::Calls;
use super::compiling::Compiling;
use super::document::Document;
use super::expression::Expression;
use super::flow::Computed;
use super::ir::Mission;
use super::limits::Limits;
use super::options::MissionOptions;
use super::resolve::Resolved;
use super::resources::{Resources, TemplateFolder};
use super::scope::{InMission, Moment, Place, Position, StepTypes};
use super::shapes;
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

/// What all the files of one program are lowered with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub resources: &'a dyn Resources,
    pub calls: &'a Calls<'a>,
    pub policy: &'a Policy,
}

/// Lowers one file. Its methods take the place in that file of the step that they lower.
struct Lowering<'a> {
    context: Context<'a>,
    document: &'a Document,
    resolved: &'a Resolved<'a>,
    /// The position in `MissionOptions::units`.
    unit: usize,
    assembly: &'a mut Assembly,
    found: &'a mut Found,
    steps_by_group: FxHashMap<Option<usize>, Vec<usize>>,
    types: Vec<StepTypes>,
    template_folders: Vec<TemplateFolder>,
    steps_with_team_template: BTreeSet<usize>,
}

pub fn lower(context: Context, document: &Document, found: &mut Found) -> Lowered {
    let mut assembly = Assembly::default();
    let resolved = assembly.add_file(context.policy, document, None, found);
    let mut lowering = Lowering::new(context, &resolved, &mut assembly, found);
    let output = lowering.whole_file(Inherited::default());
    let tests = lowering.tests(output.as_ref().map(|(_, ty)| &ty.ty));
    assembly.options.tests = tests;
    assembly.options.output = output;
    assembly.options.limits = Limits::read(document.syntax().limits.value());
    assembly.options.needs_format_2 = shapes::has_flow_keys(&document.root);
    assembly.finish(document)
}

impl<'a> Lowering<'a> {
    /// `resolved` is the file that was last added to the assembly.
    fn new(
        context: Context<'a>,
        resolved: &'a Resolved<'a>,
        assembly: &'a mut Assembly,
        found: &'a mut Found,
    ) -> Self {
        let document = resolved.graph.document;
        Lowering {
            context,
            document,
            resolved,
            unit: assembly.options.units.len() - 1,
            assembly,
            found,
            steps_by_group: resolved.graph.by_group(),
            types: vec![StepTypes::default(); resolved.graph.steps.len()],
            template_folders: context
                .resources
                .template_folders(&document.key, document.based_on()),
            steps_with_team_template: BTreeSet::new(),
        }
    }

    /// Lowers every step, and returns the mission's `output` if it has one.
    fn whole_file(&mut self, from_caller: Inherited) -> Option<(Computed, ValueType)> {
        let syntax = self.document.syntax();
        self.declare_output_types();
        let inherited = self.mission_settings(from_caller);
        self.steps_of(None, &inherited);
        self.invariants();
        let declared = syntax
            .returns
            .value()
            .map(|written| self.compiler_at(Position::Start).type_name(written));
        self.output(Position::End, syntax.output, syntax.returns, declared)
    }

    fn steps_of(&mut self, group: Option<usize>, inherited: &Inherited) {
        for at in self.steps_by_group.remove(&group).unwrap_or_default() {
            self.step(at, inherited);
        }
    }

    fn syntax(&self, at: usize) -> &'a StepSyntax<'a> {
        &self.resolved.graph.steps[at]
    }

    fn id(&self, at: usize) -> &'a str {
        self.resolved.graph.id(at)
    }

    fn scope_of(&self, at: usize, moment: Moment) -> InMission<'_> {
        InMission {
            resolved: self.resolved,
            types: &self.types,
            position: Position::Step(at, moment),
        }
    }

    /// A compiler for expressions in `source`, which is the mission's file or a template.
    fn compiler_of<'s>(
        &'s mut self,
        source: &'s Arc<Source>,
        position: Position<'s>,
    ) -> Compiling<'s> {
        let mission = InMission {
            resolved: self.resolved,
            types: &self.types,
            position,
        };
        let place = Place {
            mission: Some(mission),
            is_built_in: self.document.is_built_in() && Arc::ptr_eq(source, &self.document.source),
        };
        Compiling {
            source,
            policy: self.context.policy,
            place,
            found: self.found,
        }
    }

    fn compiler_at<'s>(&'s mut self, position: Position<'s>) -> Compiling<'s> {
        self.compiler_of(&self.document.source, position)
    }

    fn compiler(&mut self, at: usize, moment: Moment) -> Compiling<'_> {
        self.compiler_at(Position::Step(at, moment))
    }

    /// Text of the mission file that may hold `${{ }}`.
    fn template(&mut self, at: usize, text: Option<Text>) -> Option<Expression> {
        self.compiler(at, Moment::Working).scalar_template(text?)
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
