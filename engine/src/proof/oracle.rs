//! Answers the engine's questions in a proof. Where the answer is not known, each that is possible gets a try.

use std::cell::OnceCell;

use kittyc_compiler::{
    Binding, Code, Computed, Expression, Items, PolicyValue, Product, Set, Solver, Tree, ValueType,
};
use serde_json::Value as Json;

use super::goal::Claim;
use super::node::{Fact, Node};
use super::search::{DeadEnd, Order, Search, Suspect};
use crate::decide::{Turn, values};
use crate::facts::{LoggedRow, WorkPackage};
use crate::simulated::{self, Package};
use crate::{
    Error, ItemKey, MissionPlace, Oracle, PackageLane, Packages, ProductState, Remains, Result,
    Role, Task, TaskId, Work, World,
};

/// The lengths that are tried for a list in a run that is to be played, beside those that the mission names.
const SHORT_LENGTHS: [usize; 4] = [1, 0, 2, 3];
const LONGEST_NAMED_LENGTH: usize = 25;
const MOST_PLAYED_PACKAGES: usize = 2;

/// The world of one call of `decide`.
pub struct Moment<'m, 's> {
    pub(super) search: &'m Search<'s>,
    pub(super) node: &'m Node,
    /// The documents of the step that begins are there already.
    pub(super) has_products: bool,
    /// What stands for the files and all else outside the run, as they are now.
    pub(super) outside: OnceCell<PolicyValue>,
}

/// Why an expression gives nothing.
enum NoValue {
    /// It cannot be evaluated, which a real run may meet too.
    Fault,
    DeadEnd(DeadEnd),
}

impl<E: Into<DeadEnd>> From<E> for NoValue {
    fn from(cause: E) -> NoValue {
        NoValue::DeadEnd(cause.into())
    }
}

/// A length that a list may have.
#[derive(Clone, Copy)]
struct Length {
    /// How many items the run goes through. None if there are too many, which fails the step.
    items: Option<usize>,
    least: usize,
    most: usize,
}

/// The name of the unknown that stands for what an attempt answers, in a run that is to be played.
pub fn answer_name(task: &TaskId, attempt: u32) -> String {
    format!("answer {task} {attempt}")
}

impl<'m, 's> Moment<'m, 's> {
    pub fn new(search: &'m Search<'s>, node: &'m Node) -> Moment<'m, 's> {
        Moment {
            search,
            node,
            has_products: false,
            outside: OnceCell::new(),
        }
    }

    pub(super) fn turn(&self) -> Turn<'_> {
        Turn::new(self.search.program, &self.node.state, self, self.node.now)
    }

    /// A run that is to be played must meet every condition on its way, whether the goal depends on it or not.
    pub(super) fn is_to_be_played(&self) -> bool {
        self.search.order != Order::Any
    }

    fn for_engine<T>(&self, result: Result<T, NoValue>) -> Result<T> {
        result.map_err(|cause| {
            if let NoValue::DeadEnd(dead_end) = cause {
                self.search.dead_end.set(Some(dead_end));
            }
            Error::new(
                Code::PolicyEvaluationFailed,
                "an expression cannot be evaluated",
                "",
            )
        })
    }

    fn may_fault(&self, task: &Task, can_fault: impl FnOnce() -> bool) -> Result<(), NoValue> {
        let focus = self.search.focus;
        let shows = focus.steps[task.step].is_tracked && !self.is_to_be_played();
        if shows && can_fault() && self.search.choose_either() {
            return Err(NoValue::Fault);
        }
        Ok(())
    }

    /// Goes on in one of these ways, each with the values for which it can be taken. A bystander takes the first.
    fn go_on<T>(&self, task: &Task, ways: Vec<(T, Set)>) -> Result<T, DeadEnd> {
        let mut possible = Vec::new();
        for (way, values) in ways {
            let values = self
                .search
                .solver
                .borrow_mut()
                .and(self.node.assumed.borrow().values, values)?;
            if values != Solver::EMPTY {
                possible.push((way, values));
            }
        }
        if !self.search.focus.steps[task.step].is_tracked {
            possible.truncate(1);
        }
        let (way, values) = self.search.choose(possible)?;
        self.node.assumed.borrow_mut().values = values;
        Ok(way)
    }

    fn truth(&self, task: Option<&Task>, condition: &Expression) -> Result<Set, DeadEnd> {
        let arguments = self.arguments(task, condition)?;
        let mut solver = self.search.solver.borrow_mut();
        let holds = solver.truth(condition, arguments)?;
        if solver.is_guessed(holds) {
            self.node.assumed.borrow_mut().guessed = Some(condition.span.clone());
        }
        Ok(holds)
    }

    fn condition(&self, task: &Task, condition: &Expression) -> Result<Option<bool>, NoValue> {
        let (program, focus) = (self.search.program, self.search.focus);
        let step = &program.mission.steps[task.step];
        let repeat = program.options.steps[task.step].flow.repeat.as_ref();
        let is_this = |other: &Expression| std::ptr::eq(other, condition);
        let is_when = step.when.iter().any(is_this);
        let is_until = repeat.is_some_and(|repeat| is_this(&repeat.until));
        if !is_when && !is_until && !step.ensures.iter().any(is_this) {
            return Ok(None);
        }
        if self.has_products && !is_when {
            return Ok(Some(true));
        }
        // A loop whose rounds are not counted may run out of them at any time.
        let may_run_out = is_until && !focus.steps[task.step].is_round_read;
        self.may_fault(task, || {
            focus.outlasts(task.step) && (may_run_out || condition.may_fail(&program.policy))
        })?;

        let is_followed = match is_when {
            true => focus.steps[task.step].is_followed,
            false => focus.steps[task.step].has_followed_checks,
        };
        let (mut holds, mut fails) = (Solver::ALL, Solver::ALL);
        if is_followed || self.is_to_be_played() {
            holds = self.truth(Some(task), condition)?;
            fails = self
                .search
                .solver
                .borrow_mut()
                .without(Solver::ALL, holds)?;
        }
        // A command or an agent that does not meet its `ensures` has failed, which is tried anyway.
        if !is_when && !is_until && task.role == Role::Work {
            fails = Solver::EMPTY;
        }
        Ok(Some(self.go_on(task, vec![(true, holds), (false, fails)])?))
    }

    fn computed(
        &self,
        task: &Task,
        computed: &Computed,
        ty: &ValueType,
    ) -> Result<PolicyValue, DeadEnd> {
        let expressions = computed.expressions().into_iter();
        let arguments = expressions.map(|expression| self.arguments(Some(task), expression));
        let arguments = arguments.collect::<Result<_, _>>()?;
        Ok(self
            .search
            .solver
            .borrow_mut()
            .compute(computed, ty, arguments)?)
    }

    fn emptiest(&self, ty: &ValueType) -> Json {
        let policy = &self.search.program.policy;
        ty.write(policy, &ty.emptiest_value(policy))
    }

    fn compute_for(&self, task: &Task, computed: &Computed) -> Result<Json, NoValue> {
        let program = self.search.program;
        let policy = &program.policy;
        let flow = &program.options.steps[task.step].flow;
        let focus = &self.search.focus.steps[task.step];
        if let Some(items) = flow
            .items
            .as_ref()
            .filter(|items| std::ptr::eq(&items.list, computed))
        {
            return self.list(task, items);
        }
        if let Some(Binding::Uses { with, .. }) = &flow.binding
            && let Some((name, argument)) = with
                .iter()
                .find(|(_, argument)| std::ptr::eq(&argument.value, computed))
        {
            let may_be_no_option =
                !argument.options.is_empty() && !computed.expressions().is_empty();
            self.may_fault(task, || {
                may_be_no_option || computed.may_fail(policy, &argument.ty)
            })?;
            if focus.is_followed || self.is_to_be_played() {
                let value = self.computed(task, computed, &argument.ty)?;
                let mut assumed = self.node.assumed.borrow_mut();
                let arguments = &mut assumed.of(&task.id).arguments;
                arguments.retain(|(earlier, _)| earlier != name);
                arguments.push((name.clone(), value));
                arguments.sort_by(|a, b| a.0.cmp(&b.0));
            }
            let option = argument
                .options
                .first()
                .and_then(|option| argument.ty.parse(policy, option, "").ok());
            return Ok(option.map_or_else(
                || self.emptiest(&argument.ty),
                |option| argument.ty.write(policy, &option),
            ));
        }
        let ty = flow.returns.as_ref().ok_or(DeadEnd::Impossible)?;
        self.may_fault(task, || computed.may_fail(policy, ty))?;
        if focus.is_output_read || self.is_to_be_played() {
            let value = self.computed(task, computed, ty)?;
            self.node.assumed.borrow_mut().of(&task.id).output = Some(value);
        }
        Ok(self.emptiest(ty))
    }

    fn list(&self, task: &Task, items: &Items) -> Result<Json, NoValue> {
        let program = self.search.program;
        let list_type = items.item_type.list(&program.policy);
        self.may_fault(task, || items.list.may_fail(&program.policy, &list_type))?;
        let mut list = None;
        if self.search.focus.steps[task.step].is_followed || self.is_to_be_played() {
            list = Some(self.computed(task, &items.list, &list_type)?);
        }
        let mut ways = Vec::new();
        for length in self.lengths(task, list.as_ref()) {
            let values = match &list {
                Some(list) => {
                    self.search
                        .solver
                        .borrow_mut()
                        .has_length(list, length.least, length.most)?
                }
                None => Solver::ALL,
            };
            ways.push((length, values));
        }
        let length = self.go_on(task, ways)?;
        if self.is_to_be_played() {
            self.node.assumed.borrow_mut().cost += length.least as u32;
        }
        // A test fails on a fault, so it gets a list that is really too long.
        let count = match length.items {
            None if !self.is_to_be_played() => return Err(NoValue::Fault),
            None => length.least,
            Some(count) => count,
        };
        if let Some(list) = &list {
            self.take_items(task, list, &items.item_type, length)?;
        }
        Ok(vec![self.emptiest(&items.item_type); count].into())
    }

    fn lengths(&self, task: &Task, list: Option<&PolicyValue>) -> Vec<Length> {
        let (program, focus) = (self.search.program, self.search.focus);
        let most = program.options.steps[task.step]
            .flow
            .max_items
            .unwrap_or(usize::MAX - 1);
        let exactly = |length| Length {
            items: Some(length),
            least: length,
            most: length,
        };
        let mut lengths = Vec::new();
        if self.is_to_be_played() {
            let known = list.map(|list| self.search.solver.borrow().known_lengths(list));
            let mut tried = [&SHORT_LENGTHS[..], &known.unwrap_or_default()].concat();
            let numbers = focus
                .expressions
                .iter()
                .flat_map(|(_, expression)| expression.whole_numbers(&program.policy));
            let named = numbers
                .filter_map(|number| usize::try_from(number).ok())
                .filter(|number| *number < LONGEST_NAMED_LENGTH);
            tried.extend(named.flat_map(|number| [number, number + 1]));
            let tried = indexmap::IndexSet::<usize>::from_iter(tried).into_iter();
            lengths.extend(tried.filter(|length| *length <= most).map(exactly));
        } else {
            let enough = focus.steps[task.step].items.min(most);
            lengths.push(Length {
                most,
                ..exactly(enough)
            });
            lengths.extend((0..enough).map(exactly));
        }
        lengths.push(Length {
            items: None,
            least: most + 1,
            most: usize::MAX,
        });
        lengths
    }

    fn take_items(
        &self,
        task: &Task,
        list: &PolicyValue,
        ty: &ValueType,
        length: Length,
    ) -> Result<(), DeadEnd> {
        let count = length.items.unwrap_or(0);
        let mut solver = self.search.solver.borrow_mut();
        let is_longer = solver.has_length(list, count + 1, usize::MAX)?;
        let has_more_items =
            solver.and(self.node.assumed.borrow().values, is_longer)? != Solver::EMPTY;
        let longest_known = solver.known_lengths(list).into_iter().max().unwrap_or(0);
        let all_items = (0..count.max(longest_known)).map(|index| solver.item(list, index, ty));
        let mut items = all_items.collect::<Result<Vec<_>, _>>()?;
        drop(solver);
        // The items of an unknown list are all alike. Of a known one, each that is gone through stands for any.
        if has_more_items && longest_known > count {
            let any_item = |_| {
                self.new_unknown(format!("item of {}", task.step), |solver, name| {
                    solver.one_of(name, &items)
                })
            };
            items = (0..count).map(any_item).collect::<Result<_, _>>()?;
        }
        items.truncate(count);
        let mut assumed = self.node.assumed.borrow_mut();
        let unknowns = assumed.of(&task.id);
        unknowns.items = items;
        unknowns.has_more_items = has_more_items;
        Ok(())
    }

    /// Takes note of the values for which the goal's claim fails now, at the start of a task or at the end.
    pub(super) fn check_claim(&self, task: Option<&Task>) -> Result<(), DeadEnd> {
        let search = self.search;
        let holds = match search.goal.claim {
            Claim::Holds(condition) => self.truth(task, condition)?,
            Claim::Approved(audit) => {
                let turn = self.turn();
                let audit = values::seen_from(&turn, task, audit);
                Set::from(audit.is_ok_and(|audit| values::is_approved(&turn, audit)))
            }
            Claim::Never => Solver::EMPTY,
        };
        if search.choices.borrow().is_repeating() {
            return Ok(());
        }
        let assumed = self.node.assumed.borrow();
        let mut solver = search.solver.borrow_mut();
        let fails = solver.without(assumed.values, holds)?;
        let values = solver.refined(fails);
        if values == Solver::EMPTY {
            return Ok(());
        }
        let at_work = self.node.jobs.iter().filter_map(|job| match &*job.work {
            Work::Execute(attempt) => Some(simulated::pattern_of(
                search.program,
                &self.node.state,
                &attempt.task,
            )),
            _ => None,
        });
        search.found.borrow_mut().push(Suspect {
            step: task.map(|task| task.step),
            values,
            guessed: assumed.guessed.clone(),
            cost: assumed.cost,
            trace: assumed.trace.clone(),
            running: at_work.collect(),
        });
        Ok(())
    }

    /// Chooses how many work packages there are, and the lane that each starts in.
    fn choose_packages(&self) -> Result<Vec<Package>, DeadEnd> {
        let (search, program) = (self.search, self.search.program);
        let in_pipelines = program
            .mission
            .order
            .iter()
            .copied()
            .filter(|step| program.tree.nodes[*step].pipeline.is_some());
        let tracked =
            Vec::from_iter(in_pipelines.filter(|step| search.focus.steps[*step].is_tracked));
        let mut counts = vec![1];
        let mut lanes = vec!["planned".to_owned()];
        if !tracked.is_empty() {
            let enough = tracked
                .iter()
                .map(|step| search.focus.steps[*step].items)
                .max();
            counts = Vec::from_iter(
                0..=if self.is_to_be_played() {
                    MOST_PLAYED_PACKAGES
                } else {
                    enough.unwrap_or(1)
                },
            );
            let bounds = tracked.iter().filter(|step| search.focus.outlasts(**step));
            counts.extend(
                bounds.filter_map(|step| Some(program.options.steps[*step].flow.max_items? + 1)),
            );
            lanes = ValueType::of_library(&program.policy, "Lane").variants(&program.policy);
            // A test cannot start a package before its first lane.
            lanes.retain(|lane| lane != "genesis" || !self.is_to_be_played());
        }
        let count = search.choose(counts)?;
        let enough = tracked
            .iter()
            .map(|step| search.focus.steps[*step].items)
            .max()
            .unwrap_or(1)
            .max(MOST_PLAYED_PACKAGES);
        let mut packages = Vec::new();
        for number in 1..=count {
            let id = format!("WP{number:02}");
            let lane = if count > enough {
                "planned".to_owned()
            } else {
                search.choose(lanes.clone())?
            };
            packages.push(Package::new(&id, &lane));
            let cost = if lane == "planned" { 1 } else { 30 };
            search.note(self.node, cost, || Fact::Package { id, lane });
        }
        Ok(packages)
    }

    fn with_package<T>(&self, id: &ItemKey, read: impl FnOnce(&Package) -> T) -> Result<T> {
        let assumed = self.node.assumed.borrow();
        let package = assumed
            .packages
            .iter()
            .flatten()
            .find(|package| package.facts.id == id.as_str());
        self.for_engine(package.map(read).ok_or(NoValue::Fault))
    }
}

impl Oracle for Moment<'_, '_> {
    fn evaluate(&self, task: Option<&Task>, expression: &Expression) -> Result<PolicyValue> {
        let holds = task.map_or(Ok(None), |task| self.condition(task, expression));
        // Any other expression is a text for a command or an agent, which changes nothing in the run.
        Ok(self
            .for_engine(holds)?
            .map_or(PolicyValue::None, PolicyValue::Bool))
    }

    fn compute(&self, task: Option<&Task>, computed: &Computed) -> Result<Json> {
        match (task, &self.search.program.options.output) {
            (Some(task), _) => self.for_engine(self.compute_for(task, computed)),
            (None, output) => Ok(output
                .as_ref()
                .map_or(Json::Null, |(_, ty)| self.emptiest(ty))),
        }
    }

    fn output_of(&self, task: &Task) -> Option<PolicyValue> {
        self.for_engine(self.output(task).map_err(NoValue::from))
            .ok()?
    }

    fn starts(&self, task: &Task) {
        if self.search.goal.steps.contains(&task.step) {
            let _ = self.for_engine(self.check_claim(Some(task)).map_err(NoValue::from));
        }
    }
}

/// Only a decision that the engine itself asks comes here.
impl Tree for Moment<'_, '_> {
    fn exists(&self, _: &str) -> bool {
        !self.is_to_be_played() && self.search.choose_either()
    }

    fn is_file(&self, path: &str) -> bool {
        self.exists(path)
    }
}

impl World for Moment<'_, '_> {
    fn mission_place(&self) -> MissionPlace {
        simulated::mission_place()
    }

    fn packages(&self) -> Result<Packages> {
        if self.node.assumed.borrow().packages.is_none() {
            let packages = self.for_engine(self.choose_packages().map_err(NoValue::from))?;
            self.node.assumed.borrow_mut().packages = Some(packages);
        }
        let assumed = self.node.assumed.borrow();
        Ok(Packages {
            all: assumed
                .packages
                .iter()
                .flatten()
                .map(|package| package.facts.clone())
                .collect(),
            warnings: vec![],
        })
    }

    fn package(&self, id: &ItemKey) -> Result<WorkPackage> {
        self.with_package(id, |package| package.facts.clone())
    }

    fn lane_of(&self, id: &ItemKey) -> Result<PackageLane> {
        self.with_package(id, Package::lane)
    }

    fn logged_rows(&self) -> Result<Vec<LoggedRow>> {
        Ok(vec![])
    }

    fn product(&self, _: &Product) -> Result<ProductState> {
        Ok(if self.has_products {
            ProductState::Present
        } else {
            ProductState::Missing
        })
    }

    fn agent_for(&self, _: usize, _: Option<&str>) -> Result<Option<String>> {
        Ok(Some(simulated::SLUG.to_owned()))
    }

    fn remains_of(&self, _: &TaskId, _: u32) -> Remains {
        Remains::Gone
    }

    fn has_prompt(&self, _: &TaskId, _: u32) -> bool {
        true
    }

    fn has_real_approvers(&self) -> bool {
        false
    }

    fn oracle(&self) -> Option<&dyn Oracle> {
        Some(self)
    }
}
