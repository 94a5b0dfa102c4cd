//! One call of `decide`: what it may read, and the transition that it builds.

use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{Code, DecisionRecord, Flow, Program, Step};

use crate::event::changes::StepChanged;
use crate::event::{Completed, Event, StepResult};
use crate::halt::is_in_cleanup;
use crate::limits::Budget;
use crate::policy::{Decided, Facts, Recorder};
use crate::world::WorkingTree;
use crate::{
    Actor, Effect, Error, Job, Notice, Result, Run, State, Task, TaskId, TaskRecord, Transition,
    Work, Workspace, World,
};

/// The state is as it was before this turn. The events recorded here are folded afterwards.
pub struct Turn<'a> {
    pub program: &'a Program,
    pub state: &'a State,
    pub run: &'a Run,
    pub world: &'a dyn World,
    pub now: Timestamp,
    transition: Transition,
}

impl<'a> Turn<'a> {
    pub fn new(
        program: &'a Program,
        state: &'a State,
        world: &'a dyn World,
        now: Timestamp,
    ) -> Turn<'a> {
        Turn {
            program,
            state,
            run: state.run(),
            world,
            now,
            transition: Transition::default(),
        }
    }

    pub fn into_transition(self) -> Transition {
        self.transition
    }

    pub fn task(&self, id: &TaskId) -> Result<&'a Task> {
        self.state.schedule().task(id.as_str()).ok_or_else(|| {
            let message = format!("this run no longer has the step `{id}`");
            Error::new(Code::RunChanged, message, "`resume` goes on from the log")
        })
    }

    pub fn step(&self, task: &Task) -> &'a Step {
        &self.program.mission.steps[task.step]
    }

    pub fn flow(&self, task: &Task) -> &'a Flow {
        &self.program.options.steps[task.step].flow
    }

    /// A task, and then those that it is in from the inside out.
    pub fn with_parents<'t>(&self, task: &'t Task) -> impl Iterator<Item = &'t Task> + use<'t, 'a>
    where
        'a: 't,
    {
        self.state.schedule().with_parents(task)
    }

    /// The first step of the pipeline of work packages that this step is in, if it is in one.
    pub fn pipeline_of(&self, step: usize) -> Option<usize> {
        Some(self.program.mission.steps[step].for_each.as_ref()?.group)
    }

    pub fn budget(&self) -> Budget<'a> {
        Budget {
            program: self.program,
            state: self.state,
            now: self.now,
            latest: None,
        }
    }

    pub fn is_in_cleanup(&self, id: &TaskId) -> bool {
        let task = self.state.schedule().task(id.as_str());
        task.is_some_and(|task| is_in_cleanup(self.program, self.state, task))
    }

    pub fn undone_by(&self, cleanup: &Task) -> Option<&'a Task> {
        self.state
            .schedule()
            .undone_by(self.program, self.run, cleanup)
    }

    /// Whether the log is to hold what the task gives.
    pub fn keeps_output(&self, task: &Task) -> bool {
        self.step(task).keeps_output || self.state.session.keeps_every_output
    }

    pub fn wake_at(&mut self, time: Option<Timestamp>) {
        self.transition.wake_at = self.transition.wake_at.into_iter().chain(time).min();
    }

    pub fn task_record(&self, task: &Task) -> &'a TaskRecord {
        self.run.task(&task.id)
    }

    /// The workspace that a task works in. None for the project's root.
    pub fn workspace_of(&self, task: &Task) -> Option<&'a Workspace> {
        self.run.workspace_of(&task.id)
    }

    /// The files that a task's expressions and decisions see.
    pub fn tree_of(&self, task: Option<&Task>) -> WorkingTree<'a> {
        let workspace = task.and_then(|task| self.workspace_of(task));
        match workspace.and_then(|workspace| self.world.tree_of(&workspace.opened)) {
            Some(own) => WorkingTree::Own(own),
            None => WorkingTree::Shared(self.world),
        }
    }

    /// The changes that this very turn has recorded, which the run does not have yet.
    pub fn changes_just_found(&self) -> Option<&StepChanged> {
        self.transition
            .events
            .iter()
            .find_map(|(_, event)| match event {
                Event::StepChanged(changed) => Some(&**changed),
                _ => None,
            })
    }

    /// Asks a decision for a task, and records it.
    pub fn ask<F: Facts>(&mut self, task: &Task, facts: &F) -> Result<Decided<F::Answer>> {
        let mut recorder = Recorder::default();
        let decided = recorder.ask(&self.program.policy, &self.tree_of(Some(task)), facts)?;
        self.record_decisions(&task.id, recorder.records());
        Ok(decided)
    }

    /// Asks a decision for the whole run, and records it unless the log has it already in substance.
    pub fn ask_for_run<F: Facts>(
        &mut self,
        facts: &F,
        is_logged: impl Fn(&DecisionRecord) -> bool,
    ) -> Result<Decided<F::Answer>> {
        let mut recorder = Recorder::default();
        let decided = recorder.ask(&self.program.policy, self.world, facts)?;
        for record in recorder.records() {
            if !is_logged(record) {
                self.record(Event::PolicyDecided {
                    step_id: None,
                    record: record.clone(),
                });
            }
        }
        Ok(decided)
    }

    /// Records a task's decisions. If they only repeat its latest ones, as when a `resume` looks at a paused task
    /// again, they are left out: a command that changes nothing must not fork the run.
    pub fn record_decisions(&mut self, task: &TaskId, records: &[Arc<DecisionRecord>]) {
        for record in records {
            if self.latest_decision(task, &record.first.decision) != Some(record) {
                self.record(Event::PolicyDecided {
                    step_id: Some(task.clone()),
                    record: record.clone(),
                });
            }
        }
    }

    /// The task's latest record of one decision, in this turn or else in the log.
    fn latest_decision(&self, task: &TaskId, name: &str) -> Option<&Arc<DecisionRecord>> {
        let in_this_turn = self
            .transition
            .events
            .iter()
            .filter_map(|(_, event)| match event {
                Event::PolicyDecided {
                    step_id: Some(id),
                    record,
                } if id == task => Some(record),
                _ => None,
            });
        let mut records = self.run.task(task).decisions.iter().chain(in_this_turn);
        records.rfind(|record| record.first.decision == name)
    }

    /// Records an event as kittyc's own.
    pub fn record(&mut self, event: Event) {
        self.record_by(&Actor::runtime(), event);
    }

    pub fn record_by(&mut self, actor: &Actor, event: Event) {
        self.transition.events.push((actor.clone(), event));
    }

    /// Records events ahead of those that this turn has so far.
    pub fn record_first(&mut self, events: Vec<Event>) {
        let own = events.into_iter().map(|event| (Actor::runtime(), event));
        self.transition.events.splice(0..0, own);
    }

    pub fn effect(&mut self, effect: Effect) {
        self.transition.effects.push(effect);
    }

    pub fn tell(&mut self, notice: Notice) {
        self.effect(Effect::Tell(notice));
    }

    /// After Ctrl-C or `cancel`, an attempt's later phases are stopped as they start, so that it still ends in the log.
    pub fn start(&mut self, task: &TaskId, work: Work) {
        let is_cleanup = self.is_in_cleanup(task);
        self.effect(Effect::Start(Job {
            task: task.clone(),
            work: Arc::new(work),
            is_cleanup,
        }));
        if is_stopped_by(self.state.stop_level(), is_cleanup) {
            self.effect(Effect::CancelJob(task.clone()));
        }
    }

    pub fn skip(&mut self, task: &Task, why: String) {
        self.record(Event::StepSkipped {
            step_id: task.id.clone(),
            why: why.clone(),
        });
        self.tell(Notice::Skipped {
            task: task.id.clone(),
            why,
        });
    }

    /// Records the success of a task that has nothing to run itself, such as an audit or a whole `for_each` step.
    pub fn complete_without_work(&mut self, task: &Task) {
        let mut completed = Completed::new(
            task.id.clone(),
            self.next_attempt(task),
            StepResult::Success,
        );
        if self.keeps_output(task) {
            completed.output = Some(String::new());
        }
        self.record(Event::NextStepAutoCompleted(completed));
    }

    pub fn next_attempt(&self, task: &Task) -> u32 {
        self.task_record(task).attempts + 1
    }

    /// Whether a task that has begun, and has no attempt in the log yet, may go on to start one.
    pub fn may_start_work(&self, task: &Task) -> bool {
        let may_clean_up = self.is_in_cleanup(&task.id) && !self.state.has_given_up(self.program);
        self.run.ending.is_none() && (!self.state.is_draining() || may_clean_up)
    }
}

/// Whether a job is stopped once Ctrl-C has been pressed so many times.
pub fn is_stopped_by(interrupts: u32, is_cleanup: bool) -> bool {
    let needed = if is_cleanup { 2 } else { 1 };
    interrupts >= needed
}
