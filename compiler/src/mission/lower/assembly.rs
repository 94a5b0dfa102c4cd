//! The program as it grows, file by file.

use indexmap::{IndexMap, IndexSet};

use super::{Lowered, Used, inputs};
use crate::Policy;
use crate::mission::answer::ValueType;
use crate::mission::compiling::Compiling;
use crate::mission::document::{Document, folder_name};
use crate::mission::expression::{Expression, Fact, Reading};
use crate::mission::ir::{Action, Input, Mission, Step};
use crate::mission::options::{MissionOptions, StepOptions, Unit};
use crate::mission::resolve::{DeclaredInput, Resolved};
use crate::mission::scope::Place;
use crate::policy::check::Found;
use crate::policy::types::Type;
use crate::yaml::syntax::Text;

#[derive(Default)]
pub struct Assembly {
    /// A file reserves a position for each of its steps before any is lowered.
    pub steps: Vec<Option<(Step, StepOptions)>>,
    pub order: Vec<usize>,
    /// The inputs of the run.
    inputs: IndexMap<String, Input>,
    /// All but `steps`.
    pub options: MissionOptions,
    pub used: Used,
}

/// The `uses` step that a file is added for.
pub struct CallSite<'a> {
    pub position: usize,
    pub full_id: &'a str,
    /// The keys of its `with`.
    pub given: &'a [&'a str],
}

/// Every expression of a step.
pub fn expressions<'s>(step: &'s Step, options: &'s StepOptions) -> Vec<&'s Expression> {
    let mut all = Vec::new();
    all.extend(&step.when);
    all.extend(&step.description);
    all.extend(step.env.values());
    all.extend(&step.ensures);
    if let Action::Agent(brief) = &step.action {
        all.extend(&brief.prompt);
        all.extend(&brief.expected_output);
    }
    all.extend(options.flow.expressions());
    all
}

impl Assembly {
    pub fn add_file<'d>(
        &mut self,
        policy: &Policy,
        document: &'d Document,
        call: Option<CallSite>,
        found: &mut Found,
    ) -> Resolved<'d> {
        let mut resolved = Resolved::new(document, self.steps.len(), found);
        self.steps.extend(resolved.graph.steps.iter().map(|_| None));
        let mut compiling = Compiling {
            source: &document.source,
            policy,
            place: Place::default(),
            found,
        };
        resolved.inputs = inputs::gather(&resolved.graph, &mut compiling);
        for declared in resolved.inputs.values_mut() {
            self.add_input(policy, declared, call.as_ref());
        }
        for input in document.syntax().inputs.items() {
            if input.recommended.value() == Some(true)
                && let Some(declared) = resolved.inputs.get(input.name.as_str().unwrap_or_default())
                && let Reading::Fact(Fact::Input(name)) = &declared.reading
            {
                self.options.recommended_inputs.push(name.clone());
            }
        }
        let readings = resolved
            .inputs
            .iter()
            .map(|(name, declared)| (name.clone(), declared.reading.clone()));
        self.options.units.push(Unit {
            key: document.key.clone(),
            inputs: readings.collect(),
        });
        resolved
    }

    /// An input that a call leaves out becomes one of the run, such as `lint.paths`. So it can be asked for like any other.
    fn add_input(
        &mut self,
        policy: &Policy,
        declared: &mut DeclaredInput,
        call: Option<&CallSite>,
    ) {
        let mut input = declared.input.clone();
        match call {
            None => {}
            Some(_) if input.name == Input::SLUG => return,
            Some(call) if call.given.contains(&input.name.as_str()) => {
                declared.reading = Reading::Argument {
                    call: call.position,
                    name: input.name,
                };
                return;
            }
            Some(call) => input.name = format!("{}.{}", call.full_id.replace('/', "."), input.name),
        }
        if declared.ty != input.plain_type() {
            let ty = ValueType::new(policy, declared.ty.clone());
            self.options.input_types.insert(input.name.clone(), ty);
        }
        declared.reading = Reading::Fact(Fact::Input(input.name.clone()));
        self.inputs.insert(input.name.clone(), input);
    }

    pub fn input_named(&self, name: &str) -> Option<(Input, Type)> {
        let input = self.inputs.get(name)?;
        let ty = self
            .options
            .input_types
            .get(name)
            .map_or(input.plain_type(), |json| json.ty.clone());
        Some((input.clone(), ty))
    }

    pub fn input_names(&self) -> impl Iterator<Item = &str> {
        self.inputs.keys().map(String::as_str)
    }

    pub fn input_of(&self, reading: &Reading) -> Option<&Input> {
        match reading {
            Reading::Fact(Fact::Input(name)) => self.inputs.get(name),
            _ => None,
        }
    }

    /// The inputs that these expressions read and cannot do without.
    pub fn inputs_to_ask_for<'e>(
        &self,
        expressions: impl IntoIterator<Item = &'e Expression>,
    ) -> IndexSet<String> {
        expressions
            .into_iter()
            .flat_map(Expression::readings)
            .filter_map(|reading| self.input_of(reading))
            .filter(|input| !input.may_be_none())
            .map(|input| input.name.clone())
            .collect()
    }

    /// `document` is the mission that was compiled.
    pub fn finish(mut self, document: &Document) -> Lowered {
        let output = self
            .options
            .output
            .iter()
            .flat_map(|(output, _)| output.expressions());
        let output: Vec<Expression> = output.cloned().collect();
        let inputs_of_output = self.inputs_to_ask_for(&output);
        let invariants = self.options.invariants.iter();
        let inputs_of_invariants =
            Vec::from_iter(invariants.map(|invariant| self.inputs_to_ask_for([&invariant.holds])));
        let (mut steps, mut step_options): (Vec<Step>, Vec<StepOptions>) =
            self.steps.into_iter().flatten().unzip();
        let invariants = self
            .options
            .invariants
            .iter()
            .map(|invariant| &invariant.holds);
        let read_later = Vec::from_iter(output.iter().chain(invariants));
        keep_what_is_read(&mut steps, &mut step_options, &read_later);
        for (invariant, inputs) in self.options.invariants.iter().zip(inputs_of_invariants) {
            match invariant.before {
                Some(step) => steps[step].reads_inputs.extend(inputs),
                // A run may end at any step.
                None => inputs
                    .iter()
                    .for_each(|name| self.inputs[name].required = Some(true)),
            }
        }
        if let Some(last) = steps
            .iter_mut()
            .find(|step| matches!(step.action, Action::Retrospective))
        {
            last.reads_inputs.extend(inputs_of_output);
        }
        let goes_through_a_list = step_options
            .iter()
            .any(|options| options.flow.items.is_some());
        let reads_changes = step_options.iter().any(|options| options.flow.keeps_files);
        let reads_approval = steps.iter().zip(&step_options).any(|(step, options)| {
            let mut readings = expressions(step, options)
                .into_iter()
                .flat_map(Expression::readings);
            readings.any(|reading| matches!(reading, Reading::Approved(_)))
        });
        self.options.needs_format_2 |= goes_through_a_list
            || reads_changes
            || reads_approval
            || !self.options.input_types.is_empty();
        self.options.based_on = document.based_on().map(str::to_owned);
        self.options.key_span = Some(document.key_span.clone());
        self.options.steps = step_options;

        let header = document.header();
        let name = header.name.non_blank().map(|name| name.as_str().to_owned());
        let version = header.version.non_blank().map_or("1.0.0", Text::as_str);
        let mission = Mission {
            key: document.key.clone(),
            name: name.unwrap_or_else(|| folder_name(&document.source)),
            version: version.to_owned(),
            description: header.description.owned().unwrap_or_default(),
            max_parallel: header.max_parallel.value().map_or(1, |most| most as usize),
            inputs: self.inputs.into_values().collect(),
            steps,
            order: self.order,
        };
        Lowered {
            mission,
            options: self.options,
            used: self.used,
        }
    }
}

/// What a step prints goes into the log only if some expression reads it later.
fn keep_what_is_read(steps: &mut [Step], options: &mut [StepOptions], of_mission: &[&Expression]) {
    let mut readings: Vec<Reading> = of_mission
        .iter()
        .flat_map(|expression| expression.readings())
        .cloned()
        .collect();
    for (at, (step, options)) in steps.iter().zip(&*options).enumerate() {
        readings.extend(
            expressions(step, options)
                .into_iter()
                .flat_map(Expression::readings)
                .cloned(),
        );
        // `until` is evaluated after the round has ended, so it reads the log as the next round's `previous` does.
        let is_checked_later = options
            .flow
            .repeat
            .as_ref()
            .is_some_and(|repeat| repeat.until.reads_own_output());
        if is_checked_later {
            readings.push(Reading::Previous(at));
        }
    }
    for reading in readings {
        match reading {
            Reading::Fact(Fact::Output(step)) | Reading::Previous(step) => {
                steps[step].keeps_output = true
            }
            Reading::Failure(step) => options[step].flow.keeps_failure = true,
            Reading::Files(step) => options[step].flow.keeps_files = true,
            Reading::Diff(step) => {
                options[step].flow.keeps_files = true;
                options[step].flow.keeps_diff = true;
            }
            _ => {}
        }
    }
}
