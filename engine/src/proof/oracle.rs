//! Answers the engine's questions in a proof. Where the answer is not known, each that is possible gets a try.

use kittyc_compiler::{Binding, Computed, Expression, PolicyValue, Set, Solver, ValueType};
use serde_json::Value as Json;

use super::goal::Claim;
use super::search::{DeadEnd, Suspect};
use super::world::{NoValue, ProofWorld};
use crate::decide::values;
use crate::simulated;
use crate::{Oracle, Result, Role, Task, TaskId, Work};

/// The name of the unknown that stands for what an attempt answers, in a run that is to be played.
pub fn answer_name(task: &TaskId, attempt: u32) -> String {
    format!("answer {task} {attempt}")
}

impl ProofWorld<'_, '_> {
    pub(super) fn may_fault(
        &self,
        task: &Task,
        can_fault: impl FnOnce() -> bool,
    ) -> Result<(), NoValue> {
        let focus = self.search.focus;
        let shows = focus.steps[task.step].is_tracked && self.search.is_proving();
        if shows && can_fault() && self.search.choose_either() {
            return Err(NoValue::Fault);
        }
        Ok(())
    }

    /// Goes on in one of these ways, each with the values for which it can be taken. A bystander takes the first.
    pub(super) fn branch<T>(&self, task: &Task, ways: Vec<(T, Set)>) -> Result<T, DeadEnd> {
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

    /// The values for which an expression may end in an error.
    fn errors(&self, task: Option<&Task>, expression: &Expression) -> Result<Set, DeadEnd> {
        if !expression.may_fail(&self.search.program.policy) {
            return Ok(Solver::EMPTY);
        }
        let arguments = self.arguments(task, expression)?;
        let mut solver = self.search.solver.borrow_mut();
        let errors = solver.errors(expression, &arguments)?;
        if solver.is_guessed(errors) {
            self.node.assumed.borrow_mut().guessed = Some(expression.span.clone());
        }
        Ok(errors)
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
        self.may_fault(task, || focus.outlasts(task.step) && may_run_out)?;

        let is_followed = match is_when {
            true => focus.steps[task.step].is_followed,
            false => focus.steps[task.step].has_followed_checks,
        };
        if self.search.is_proving()
            && focus.outlasts(task.step)
            && condition.may_fail(&program.policy)
        {
            let errors = if is_followed {
                self.errors(Some(task), condition)?
            } else {
                Solver::ALL
            };
            if self.branch(task, vec![(false, Solver::ALL), (true, errors)])? {
                // No test can show what follows an error, so this is the place to point at.
                self.node.assumed.borrow_mut().guessed = Some(condition.span.clone());
                return Err(NoValue::Fault);
            }
        }
        let (mut holds, mut fails) = (Solver::ALL, Solver::ALL);
        if is_followed || !self.search.is_proving() {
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
        Ok(Some(
            self.branch(task, vec![(true, holds), (false, fails)])?,
        ))
    }

    pub(super) fn computed(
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

    pub(super) fn emptiest(&self, ty: &ValueType) -> Json {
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
            if focus.is_followed || !self.search.is_proving() {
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
        if focus.is_output_read || !self.search.is_proving() {
            let value = self.computed(task, computed, ty)?;
            self.node.assumed.borrow_mut().of(&task.id).output = Some(value);
        }
        Ok(self.emptiest(ty))
    }

    /// Takes note of the values for which the goal's claim fails now, at the start of a task or at the end.
    pub(super) fn check_claim(&self, task: Option<&Task>) -> Result<(), DeadEnd> {
        let search = self.search;
        let holds = match search.goal.claim {
            Claim::Holds(condition) => {
                let (holds, errors) = (self.truth(task, condition)?, self.errors(task, condition)?);
                search.solver.borrow_mut().without(holds, errors)?
            }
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
        let (values, work) = solver.refined(fails, matches!(search.goal.claim, Claim::Never));
        search.budget.spend(work)?;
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
}

impl Oracle for ProofWorld<'_, '_> {
    fn evaluate(&self, task: Option<&Task>, expression: &Expression) -> Result<PolicyValue> {
        let holds = task.map_or(Ok(None), |task| self.condition(task, expression));
        // Any other expression is a text for a command or an agent, which does not steer the run.
        Ok(self
            .as_engine_result(holds)?
            .map_or(PolicyValue::None, PolicyValue::Bool))
    }

    fn compute(&self, task: Option<&Task>, computed: &Computed) -> Result<Json> {
        match (task, &self.search.program.options.output) {
            (Some(task), _) => self.as_engine_result(self.compute_for(task, computed)),
            (None, output) => Ok(output
                .as_ref()
                .map_or(Json::Null, |(_, ty)| self.emptiest(ty))),
        }
    }

    fn output_of(&self, task: &Task) -> Option<PolicyValue> {
        self.as_engine_result(self.output(task).map_err(NoValue::from))
            .ok()?
    }

    fn starts(&self, task: &Task) {
        if self.search.goal.steps.contains(&task.step) {
            let _ = self.as_engine_result(self.check_claim(Some(task)).map_err(NoValue::from));
        }
    }
}
