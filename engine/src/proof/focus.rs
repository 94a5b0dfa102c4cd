//! Works out what a goal depends on, so that a search need not try every outcome of every step.
//!
//! A step that the goal cannot see is a bystander. It can only hold other steps up, which a proof allows for anyway,
//! or fail for good. So it is made to succeed as soon as it can start. Every bystander must have a way to succeed, or
//! all that comes after it would be proved for want of a run. Of the bystanders whose failure would do the same, one
//! is tracked, and fails in place of them all.

use std::collections::BTreeSet;

use kittyc_compiler::{Action, Binding, Expression, Fact, Program, Reading};

use super::goal::{Claim, Goal};
use super::steps::{
    catches_failures, checks_of, is_in_cleanup, is_stop, repeats_work, top_of, with_downstream,
};
use crate::decide::steps_before;

#[derive(Clone, Copy, PartialEq)]
pub enum Breadth {
    /// Only what the goal depends on.
    Narrow,
    Whole,
}

pub struct Focus<'p> {
    pub(super) program: &'p Program,
    pub steps: Vec<StepFocus>,
    /// Each expression that is followed, with its step. The goal's has none.
    pub expressions: Vec<(Option<usize>, &'p Expression)>,
    /// Finished work can be done again, by a `rework` or by another attempt at a group.
    pub has_repeats: bool,
    pub has_stops: bool,
    pub reads_attempts: bool,
    /// The goal can be due after the run has failed.
    pub outlasts_failure: bool,
}

#[derive(Clone, Default)]
pub struct StepFocus {
    /// Each of its outcomes is tried, at each moment. Otherwise it is a bystander.
    pub is_tracked: bool,
    /// Its `when`, `for_each` and `with` are evaluated. Otherwise they may give anything.
    pub is_followed: bool,
    /// The same for its `ensures` and `until`.
    pub has_followed_checks: bool,
    /// The top-level steps in which a followed expression reads this one. None stands for the goal.
    pub readers: BTreeSet<Option<usize>>,
    pub is_output_read: bool,
    pub is_previous_read: bool,
    pub is_round_read: bool,
    pub is_approval_read: bool,
    /// The goal is due only after it has finished, so only how it ends matters, and not when.
    pub can_go_first: bool,
    /// For a `for_each`, how many items stand for any number of them.
    pub items: usize,
    /// Its output is only asked `any` or `all`, so those few items decide the answers.
    pub few_items_suffice: bool,
}

impl StepFocus {
    pub fn is_read(&self) -> bool {
        !self.readers.is_empty()
    }
}

impl<'p> Focus<'p> {
    pub fn new(program: &'p Program, goal: &Goal<'p>, breadth: Breadth) -> Focus<'p> {
        let all_steps = || program.mission.order.iter().copied();
        let mut focus = Focus {
            program,
            steps: vec![StepFocus::default(); program.mission.steps.len()],
            expressions: vec![],
            has_repeats: all_steps().any(|step| repeats_work(program, step)),
            has_stops: all_steps().any(|step| is_stop(program, step)),
            reads_attempts: false,
            outlasts_failure: goal.outlasts_failure(program),
        };
        match goal.claim {
            Claim::Holds(condition) => focus.follow_expression(None, condition),
            Claim::Approved(audit) => focus.follow_reading(None, &Reading::Approved(audit)),
            Claim::Never => {}
        }
        // Where there are several steps, they stay bystanders, and are looked at as they go by.
        if let [step] = goal.steps[..] {
            focus.follow(step);
        }
        for step in all_steps() {
            if breadth == Breadth::Whole {
                focus.follow_checks(step);
            }
            focus.add_if_it_changes_the_course(step);
        }
        focus.add_guards(goal);
        while focus.add_senders() {}
        focus.add_within_catchers();
        focus.add_stand_ins(&program.tree.top_in_order);
        focus.let_earlier_steps_go_first(goal);
        focus.count_items(goal);
        focus
    }

    pub fn is_whole(&self) -> bool {
        let mut steps = self.program.mission.order.iter();
        steps.all(|step| self.steps[*step].has_followed_checks)
    }

    /// Whether the goal can still be due after this step has run out of attempts.
    pub fn outlasts(&self, step: usize) -> bool {
        let options = &self.program.options;
        self.outlasts_failure
            || options.steps[step].flow.continues_on_failure
            || options
                .with_parents(step)
                .skip(1)
                .any(|around| catches_failures(self.program, around))
    }

    pub(super) fn track(&mut self, step: usize) {
        let program = self.program;
        for around in program.options.with_parents(step) {
            let was_tracked = std::mem::replace(&mut self.steps[around].is_tracked, true);
            // All the steps for work packages move the same packages, so none of them is a bystander to another.
            let has_packages = |step: &usize| program.mission.steps[*step].for_each.is_some();
            if !was_tracked && has_packages(&around) {
                for other in program.mission.order.iter().copied().filter(has_packages) {
                    self.track(other);
                }
            }
        }
    }

    fn follow(&mut self, step: usize) {
        if std::mem::replace(&mut self.steps[step].is_followed, true) {
            return;
        }
        self.track(step);
        let program = self.program;
        let options = &program.options.steps[step];
        let mut expressions = Vec::from_iter(&program.mission.steps[step].when);
        expressions.extend(
            options
                .flow
                .items
                .iter()
                .flat_map(|items| items.list.expressions()),
        );
        if let Some(Binding::Uses { with, .. }) = &options.flow.binding {
            expressions.extend(
                with.values()
                    .flat_map(|argument| argument.value.expressions()),
            );
        }
        for expression in expressions {
            self.follow_expression(Some(step), expression);
        }
        if let Some(undone) = options.flow.undoes {
            self.read(Some(step), undone);
        }
        if let Some(parent) = options.parent {
            self.follow_checks(parent);
        }
    }

    fn follow_checks(&mut self, step: usize) {
        self.follow(step);
        if !std::mem::replace(&mut self.steps[step].has_followed_checks, true) {
            for check in checks_of(self.program, step) {
                self.follow_expression(Some(step), check);
            }
        }
    }

    fn follow_expression(&mut self, reader: Option<usize>, expression: &'p Expression) {
        self.expressions.push((reader, expression));
        for reading in expression.readings() {
            self.follow_reading(reader, reading);
        }
    }

    fn follow_reading(&mut self, reader: Option<usize>, reading: &Reading) {
        match *reading {
            Reading::Fact(Fact::Output(step)) => self.read_output(reader, step),
            Reading::Fact(Fact::OwnOutput) => reader
                .into_iter()
                .for_each(|own| self.read_output(reader, own)),
            Reading::Previous(step) => {
                self.steps[step].is_previous_read = true;
                self.read_output(reader, step);
            }
            Reading::Round(step) => self.steps[step].is_round_read = true,
            Reading::Rounds(step) => {
                self.steps[step].is_round_read = true;
                self.read(reader, step);
            }
            Reading::Fact(Fact::Attempts(step)) => {
                self.reads_attempts = true;
                self.read(reader, step);
            }
            Reading::Approved(step) => {
                self.steps[step].is_approval_read = true;
                self.read(reader, step);
            }
            Reading::Fact(Fact::State(step))
            | Reading::Failure(step)
            | Reading::Files(step)
            | Reading::Diff(step) => {
                self.read(reader, step);
            }
            Reading::Fact(Fact::WorkPackage | Fact::WorkPackages) => {
                let program = self.program;
                for step in program.mission.order.iter().copied() {
                    if program.tree.nodes[step].pipeline.is_some() {
                        self.follow(step);
                    }
                }
            }
            // An item and an argument come from a step around the reader, which is followed.
            Reading::Item(_)
            | Reading::Argument { .. }
            | Reading::Fact(Fact::Input(_) | Fact::Events | Fact::Mission) => {}
        }
    }

    fn read(&mut self, reader: Option<usize>, step: usize) {
        let top = reader.map(|reader| top_of(self.program, reader));
        self.steps[step].readers.insert(top);
        self.follow_checks(step);
    }

    fn read_output(&mut self, reader: Option<usize>, step: usize) {
        self.read(reader, step);
        if !std::mem::replace(&mut self.steps[step].is_output_read, true) {
            let output = self.program.options.steps[step].flow.output();
            for expression in output.iter().flat_map(|output| output.expressions()) {
                self.follow_expression(Some(step), expression);
            }
        }
    }

    /// Adds a step that can skip others, hold the run or have others done again, even if nothing reads it.
    fn add_if_it_changes_the_course(&mut self, step: usize) {
        let program = self.program;
        let declared = &program.mission.steps[step];
        let undoes = program.options.steps[step].flow.undoes.is_some();
        if is_stop(program, step) || (undoes && self.has_repeats) {
            self.follow(step);
        }
        // A `once` step that is due a second time holds the run for a person.
        let is_retried = declared.attempts > 1 && self.outlasts_failure;
        if declared.once && (self.has_repeats || is_retried) {
            self.track(step);
        }
        // An error in a `when` stops the run, whatever the step's `on_failure` says.
        let mut when = declared.when.iter();
        if self.outlasts_failure && when.any(|when| when.may_fail(&program.policy)) {
            self.follow(step);
        }
    }

    /// Adds the steps that let the run go on only for some values of what is read.
    fn add_guards(&mut self, goal: &Goal) {
        let program = self.program;
        let mut earlier = program.mission.order.clone();
        if let [step] = goal.steps[..] {
            let before = steps_before(program, step);
            earlier.retain(|step| before.contains(step));
        }
        for step in earlier.into_iter().rev() {
            let is_shared = |reading: &Reading| match reading {
                Reading::Fact(Fact::Input(_)) => {
                    let mut followed = self
                        .expressions
                        .iter()
                        .flat_map(|(_, expression)| expression.readings());
                    followed.any(|other| other == reading)
                }
                Reading::Fact(Fact::Output(read) | Fact::State(read))
                | Reading::Approved(read)
                | Reading::Files(read) => self.steps[*read].is_read(),
                _ => false,
            };
            if checks_of(program, step)
                .flat_map(Expression::readings)
                .any(is_shared)
            {
                self.follow_checks(step);
            }
        }
    }

    /// Adds the steps whose `rework` can reset a tracked step that has begun. Says whether there were any.
    fn add_senders(&mut self) -> bool {
        let program = self.program;
        let mut has_added = false;
        for sender in program.mission.order.iter().copied() {
            let Some(target) = program.mission.steps[sender].rework else {
                continue;
            };
            if self.steps[sender].is_tracked {
                continue;
            }
            let later = with_downstream(program, sender);
            let may_have_begun =
                |step: &usize| !later.contains(step) || is_in_cleanup(program, *step);
            let mut reset = with_downstream(program, target)
                .into_iter()
                .filter(may_have_begun);
            if reset.any(|step| self.steps[step].is_tracked) {
                self.track(sender);
                has_added = true;
            }
        }
        has_added
    }

    /// A group fails only once all its steps have come to rest. So the pace of each shows in the states of the others.
    fn add_within_catchers(&mut self) {
        let program = self.program;
        for step in program.mission.order.iter().copied() {
            let has_followed_steps = |group: &usize| {
                let mut children = program.tree.nodes[*group].children.iter();
                children.any(|child| self.steps[*child].is_followed)
            };
            let mut catchers = program
                .options
                .with_parents(step)
                .skip(1)
                .filter(|group| catches_failures(program, *group));
            if catchers.any(|group| has_followed_steps(&group)) {
                self.track(step);
            }
        }
    }

    fn let_earlier_steps_go_first(&mut self, goal: &Goal) {
        let program = self.program;
        let [anchor] = goal.steps[..] else { return };
        // These two still start after a failure or a `stop`.
        if self.outlasts_failure
            || matches!(program.mission.steps[anchor].action, Action::Retrospective)
        {
            return;
        }
        for step in program.tree.upstream_of(top_of(program, anchor)) {
            let (declared, flow) = (
                &program.mission.steps[step],
                &program.options.steps[step].flow,
            );
            let is_one_task = flow.binding.is_none()
                && flow.items.is_none()
                && flow.repeat.is_none()
                && declared.for_each.is_none();
            let shows_each_run = self.has_repeats && (declared.once || self.reads_attempts);
            self.steps[step].can_go_first =
                is_one_task && declared.rework.is_none() && !flow.always && !shows_each_run;
        }
    }
}
