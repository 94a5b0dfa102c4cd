//! What an expression reads in a proof: an unknown for each thing that only a real run has, and the log for the rest.

use std::rc::Rc;

use kittyc_compiler::{
    Action, Expression, Fact, Input, PolicyValue, Reading, Solver, TooHard, ValueType,
};
use serde_json::{Value as Json, json};

use super::node::{TaskUnknowns, TestEntry};
use super::oracle::answer_name;
use super::search::DeadEnd;
use super::steps::answer_type;
use super::world::ProofWorld;
use crate::decide::{expression, values, workers_in};
use crate::facts::{StepState, WorkPackage};
use crate::{Instance, Role, Task, TaskState, simulated};

impl ProofWorld<'_, '_> {
    /// One for each of the expression's readings.
    pub(super) fn arguments(
        &self,
        reader: Option<&Task>,
        expression: &Expression,
    ) -> Result<Vec<PolicyValue>, DeadEnd> {
        self.outside()?;
        let mut arguments = Vec::new();
        for (at, reading) in expression.readings().enumerate() {
            let ty = || expression.type_of_reading(&self.search.program.policy, at);
            let logged = || {
                expression::argument(&self.turn(), reader, expression, at)
                    .map_err(|_| DeadEnd::Impossible)
            };
            arguments.push(match self.unknown_for(reader, reading, &ty)? {
                Some(unknown) => unknown,
                None => logged()?,
            });
        }
        Ok(arguments)
    }

    /// None if the engine's own state has the value.
    fn unknown_for(
        &self,
        reader: Option<&Task>,
        reading: &Reading,
        ty: &dyn Fn() -> ValueType,
    ) -> Result<Option<PolicyValue>, DeadEnd> {
        let turn = self.turn();
        let task_of = |step: &usize| values::seen_from(&turn, reader, *step).ok();
        let assumed = || self.node.assumed.borrow();
        Ok(match reading {
            Reading::Fact(Fact::Input(name)) => self.input(name, ty)?,
            Reading::Fact(Fact::OwnOutput) => reader.map(|own| self.answer_of(own)).transpose()?,
            Reading::Item(step) => {
                let is_item = |instance| matches!(instance, Instance::Item(_));
                let item = values::item_or_round_around(&turn, reader, *step, is_item);
                item.and_then(|item| match (item.instance, &item.parent) {
                    (Instance::Item(index), Some(list)) => {
                        assumed().tasks.get(list)?.items.get(index).cloned()
                    }
                    _ => None,
                })
            }
            Reading::Argument { call, name } => {
                let call = reader
                    .and_then(|reader| self.node.state.schedule().group_around(reader, *call));
                call.and_then(|call| {
                    let assumed = assumed();
                    let mut arguments = assumed.tasks.get(&call.id)?.arguments.iter();
                    Some(arguments.find(|(given, _)| given == name)?.1.clone())
                })
            }
            Reading::Files(step) => {
                task_of(step).map_or(Ok(None), |task| self.changes(task, "files", &ty()))?
            }
            // A test has nothing else that its own run does not give.
            _ if !self.search.is_proving() => None,
            Reading::Diff(step) => {
                task_of(step).map_or(Ok(None), |task| self.changes(task, "diff", &ty()))?
            }
            Reading::Fact(Fact::State(step)) => {
                task_of(step).map_or(Ok(None), |task| self.state(reader, task, &ty()))?
            }
            Reading::Failure(step) => {
                task_of(step).map_or(Ok(None), |task| self.failure(task, &ty()))?
            }
            Reading::Fact(Fact::WorkPackage) => {
                let id = reader.and_then(|reader| reader.package.as_ref());
                let package = id.and_then(|id| turn.world.package(id).ok());
                package
                    .map(|package| self.package_value(&package))
                    .transpose()?
            }
            Reading::Fact(Fact::WorkPackages) => Some(self.packages_value(&ty())?),
            Reading::Fact(Fact::Events) => Some(self.guess_now("events", &ty())?),
            Reading::Fact(Fact::Mission) => {
                let unit = reader.map_or(0, |reader| turn.program.options.steps[reader.step].unit);
                let key = &turn.program.options.units[unit].key;
                Some(self.constant_record(format!("mission {key}"), &ty(), json!({"key": key}))?)
            }
            Reading::Fact(Fact::Output(_) | Fact::Attempts(_))
            | Reading::Round(_)
            | Reading::Previous(_)
            | Reading::Rounds(_)
            | Reading::Approved(_) => None,
        })
    }

    /// Makes an unknown under the first name of this kind that stands for nothing which is still in use.
    /// So the same state has the same unknowns, however the run came to it.
    pub(super) fn new_unknown(
        &self,
        kind: String,
        make: impl FnOnce(&mut Solver, String) -> Result<PolicyValue, TooHard>,
    ) -> Result<PolicyValue, DeadEnd> {
        let mut solver = self.search.solver.borrow_mut();
        let in_use = &mut self.node.assumed.borrow_mut().in_use;
        let mut number = 0;
        let name = loop {
            let name = format!("{kind} ({number})");
            if solver
                .origin_named(&name)
                .is_none_or(|origin| !in_use.contains(&origin))
            {
                break name;
            }
            number += 1;
        };
        let unknown = make(&mut solver, name.clone())?;
        in_use.extend(solver.origin_named(&name));
        Ok(unknown)
    }

    /// Files can change between any two decisions of a real run. Those of a test never do.
    fn outside(&self) -> Result<PolicyValue, DeadEnd> {
        if let Some(outside) = self.outside.get() {
            return Ok(outside.clone());
        }
        let outside = if !self.search.is_proving() {
            self.constant(|solver| solver.set_moment("outside".to_owned()))?
        } else {
            self.new_unknown("outside".to_owned(), |solver, name| solver.set_moment(name))?
        };
        Ok(self.outside.get_or_init(|| outside).clone())
    }

    fn constant(
        &self,
        make: impl FnOnce(&mut Solver) -> Result<PolicyValue, TooHard>,
    ) -> Result<PolicyValue, DeadEnd> {
        let mut solver = self.search.solver.borrow_mut();
        let unknown = make(&mut solver)?;
        solver.add_origins(&unknown, &mut self.search.constants.borrow_mut());
        Ok(unknown)
    }

    /// A record of which some fields are known, and the others stay the same throughout the run.
    fn constant_record(
        &self,
        name: String,
        ty: &ValueType,
        known: Json,
    ) -> Result<PolicyValue, DeadEnd> {
        let record = self.constant(|solver| solver.unknown(name, ty))?;
        let known = known.as_object().ok_or(DeadEnd::Impossible)?;
        Ok(self
            .search
            .solver
            .borrow_mut()
            .with_fields(&record, ty, known)?)
    }

    fn known_of(&self, task: &Task) -> Rc<TaskUnknowns> {
        let assumed = self.node.assumed.borrow();
        assumed.tasks.get(&task.id).cloned().unwrap_or_default()
    }

    /// Something that may be different at the next decision.
    fn guess_now(&self, name: &str, ty: &ValueType) -> Result<PolicyValue, DeadEnd> {
        let outside = self.outside()?;
        Ok(self.search.solver.borrow_mut().guess(&outside, name, ty)?)
    }

    /// Something that stays the same until the task ends another time.
    fn guess_from_ending(
        &self,
        task: &Task,
        name: &str,
        ty: &ValueType,
    ) -> Result<PolicyValue, DeadEnd> {
        if !self.node.state.run().is_finished(&task.id) {
            return self.guess_now(&format!("{name} of {}", task.id), ty);
        }
        let known = self.known_of(task).ending.clone();
        let text = ValueType::text(&self.search.program.policy);
        let ending = match known {
            Some(ending) => ending,
            None => self.new_unknown(format!("ending of {}", task.step), |solver, name| {
                solver.unknown(name, &text)
            })?,
        };
        self.node.assumed.borrow_mut().of(&task.id).ending = Some(ending.clone());
        Ok(self.search.solver.borrow_mut().guess(&ending, name, ty)?)
    }

    fn input(
        &self,
        name: &str,
        ty: &dyn Fn() -> ValueType,
    ) -> Result<Option<PolicyValue>, DeadEnd> {
        let program = self.search.program;
        let Some(at) = program
            .mission
            .inputs
            .iter()
            .position(|input| input.name == name)
        else {
            return Ok(None);
        };
        if !self.search.is_proving() {
            return Ok((name != Input::SLUG).then(|| self.search.inputs[at].clone()));
        }
        // An input that may be left out, and that some step asks for, gets its value in the middle of the run.
        let input = &program.mission.inputs[at];
        let is_asked_for = || {
            let mut needed = program
                .mission
                .steps
                .iter()
                .flat_map(|step| &step.requires_inputs);
            needed.any(|needed| needed == name)
                || program.options.recommended_inputs.contains(&input.name)
        };
        if input.required == Some(false) && input.default.is_none() && is_asked_for() {
            return self.guess_now(name, &ty()).map(Some);
        }
        Ok(Some(self.search.inputs[at].clone()))
    }

    /// What a command, an agent or a group gives in its latest attempt.
    fn answer_of(&self, task: &Task) -> Result<PolicyValue, DeadEnd> {
        let program = self.search.program;
        let known = self.known_of(task).output.clone();
        if let Some(known) = known {
            return Ok(known);
        }
        let ty = answer_type(program, task.step);
        let answer = match (&program.mission.steps[task.step].action, task.role) {
            (Action::Approval { .. }, _) if self.search.is_proving() => {
                return self.guess_from_ending(task, "note", &ty);
            }
            (Action::Shell { .. } | Action::Agent(_), Role::Work)
                if program.options.steps[task.step].flow.binding.is_none() =>
            {
                if !self.search.is_proving() {
                    let attempt = self.node.state.run().task(&task.id).attempts;
                    self.search
                        .solver
                        .borrow_mut()
                        .unknown(answer_name(&task.id, attempt), &ty)?
                } else {
                    self.new_unknown(format!("answer of {}", task.step), |solver, name| {
                        solver.unknown(name, &ty)
                    })?
                }
            }
            _ => return Ok(ty.emptiest_value(&program.policy)),
        };
        self.node.assumed.borrow_mut().of(&task.id).output = Some(answer.clone());
        Ok(answer)
    }

    /// None if the output follows from the log, or from the tasks in this one.
    pub(super) fn output(&self, task: &Task) -> Result<Option<PolicyValue>, DeadEnd> {
        let program = self.search.program;
        let policy = &program.policy;
        let is_audit = matches!(
            program.mission.steps[task.step].action,
            Action::Approval { .. }
        );
        match (&self.node.state.run().task(&task.id).state, task.role) {
            (TaskState::Done { .. }, Role::Work | Role::Group) => self.answer_of(task).map(Some),
            (TaskState::Done { .. }, Role::List | Role::Packages)
                if self.may_have_other_items(task) =>
            {
                let item = answer_type(program, task.step);
                self.guess_from_ending(task, "outputs", &item.optional(policy).list(policy))
                    .map(Some)
            }
            (TaskState::Tolerated(_), Role::Work | Role::Loop)
                if is_audit && self.search.is_proving() =>
            {
                self.guess_from_ending(task, "note", &ValueType::text(policy).optional(policy))
                    .map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether a real list may have items that this one lacks, and an expression could tell.
    fn may_have_other_items(&self, list: &Task) -> bool {
        let focus = &self.search.focus.steps[list.step];
        let may_have_more = match list.role {
            Role::List => self
                .node
                .assumed
                .borrow()
                .tasks
                .get(&list.id)
                .is_none_or(|known| known.has_more_items),
            _ => !self.node.state.run().task(&list.id).children().is_empty(),
        };
        may_have_more && !focus.few_items_suffice && self.search.is_proving()
    }

    fn changes(
        &self,
        task: &Task,
        name: &str,
        ty: &ValueType,
    ) -> Result<Option<PolicyValue>, DeadEnd> {
        let (program, state) = (self.search.program, &self.node.state);
        let record = state.run().task(&task.id);
        if record.attempts == 0 && !record.has_started {
            return Ok(None);
        }
        if self.search.is_proving() {
            return self.guess_from_ending(task, name, ty).map(Some);
        }
        // A test gives changes to a command or an agent, for all its attempts.
        let turn = self.turn();
        let Some(worker) = workers_in(&turn, task).pop() else {
            return Ok(None);
        };
        let name = format!("files {}", worker.id);
        let files = self.constant(|solver| solver.unknown(name.clone(), ty))?;
        self.search.note(self.node, 0, || {
            TestEntry::Changed(simulated::pattern_of(program, state, worker), name)
        });
        Ok(Some(files))
    }

    fn failure(&self, task: &Task, ty: &ValueType) -> Result<Option<PolicyValue>, DeadEnd> {
        let policy = &self.search.program.policy;
        let record = self.node.state.run().task(&task.id);
        match &record.state {
            TaskState::Failed(_) | TaskState::Tolerated(_) => self
                .guess_from_ending(task, "failure", &ty.present(policy))
                .map(Some),
            // A step in it may have failed, which the search has left out.
            _ if !record.children().is_empty() => {
                self.guess_from_ending(task, "failure", ty).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// An unfinished task may look otherwise in a real run, which has hand-outs, more questions and more items.
    fn state(
        &self,
        reader: Option<&Task>,
        task: &Task,
        ty: &ValueType,
    ) -> Result<Option<PolicyValue>, DeadEnd> {
        let (program, state) = (self.search.program, &self.node.state);
        let step = &program.mission.steps[task.step];
        let record = state.run().task(&task.id);
        let is_about_to_start = reader.is_some_and(|reader| reader.id == task.id);
        let mut states = vec![state.run().step_state(&task.id)];
        if record.state.is_finished()
            || is_about_to_start
            || state.schedule().waits_for(&task.id).next().is_some()
        {
            return Ok(None);
        }
        let may_be_asked_about = |step: usize| {
            let step = &program.mission.steps[step];
            matches!(step.action, Action::Agent(_) | Action::Retrospective)
                || !step.requires_inputs.is_empty()
                || !step.reads_inputs.is_empty()
        };
        let has_required_inputs = program
            .mission
            .inputs
            .iter()
            .any(|input| input.required == Some(true));
        if program.tree.any_within(task.step, &may_be_asked_about)
            || (has_required_inputs && step.depends_on.is_empty())
        {
            states.extend(
                (reader.is_some() || states[0] != StepState::Failed).then_some(StepState::Waiting),
            );
        }
        let is_left_out = |inner: usize| {
            !self.search.focus.steps[inner].is_tracked || self.search.focus.steps[inner].items > 0
        };
        if matches!(record.state, TaskState::Pending)
            && !record.children().is_empty()
            && program.tree.any_within(task.step, &is_left_out)
        {
            states.extend([StepState::Waiting, StepState::Failed]);
            // Nothing runs at the end, and nothing that a starting step depends on.
            let may_run_beside = |reader| {
                values::tasks_before(&self.turn(), reader)
                    .iter()
                    .all(|earlier| earlier.id != task.id)
            };
            states.extend(
                reader
                    .is_some_and(may_run_beside)
                    .then_some(StepState::Running),
            );
        }
        if states.len() == 1 {
            return Ok(None);
        }
        let values = Vec::from_iter(
            states
                .iter()
                .filter_map(|state| ty.read(&program.policy, &json!(state), "").ok()),
        );
        let any_state = self.new_unknown(format!("state among {states:?}"), |solver, name| {
            solver.one_of(name, &values)
        })?;
        Ok(Some(any_state))
    }

    fn package_value(&self, package: &WorkPackage) -> Result<PolicyValue, DeadEnd> {
        let ty = ValueType::of_library(&self.search.program.policy, "WorkPackage");
        let mut known = json!(package.checkpoints);
        known["lane"] = json!(package.lane);
        self.constant_record(format!("package {}", package.id), &ty, known)
    }

    fn packages_value(&self, ty: &ValueType) -> Result<PolicyValue, DeadEnd> {
        let program = self.search.program;
        let mut pipelines = program
            .mission
            .order
            .iter()
            .filter(|step| program.tree.nodes[**step].pipeline.is_some());
        let few_suffice = pipelines.all(|step| self.search.focus.steps[*step].few_items_suffice);
        let packages = self.node.assumed.borrow().packages.clone();
        match packages {
            Some(packages) if few_suffice => {
                let values = packages
                    .iter()
                    .map(|package| self.package_value(&package.facts));
                values.collect::<Result<_, _>>().map(PolicyValue::List)
            }
            _ => self.guess_now("work packages", ty),
        }
    }
}
