//! One call of `decide`: what it may read, and the transition that it builds.

use std::sync::Arc;

use kittyc_compiler::{Code, DecisionRecord, Program, Step};

use crate::event::{Completed, Event, StepResult};
use crate::policy::{Decided, Facts, Recorder};
use crate::{
    Actor, Effect, Error, Job, Notice, Result, Run, State, Task, TaskId, TaskRecord, Transition,
    Work, World,
};

/// The state is as it was before this turn. The events recorded here are folded afterwards.
pub struct Turn<'a> {
    pub program: &'a Program,
    pub state: &'a State,
    pub run: &'a Run,
    pub world: &'a dyn World,
    transition: Transition,
}

impl<'a> Turn<'a> {
    pub fn new(program: &'a Program, state: &'a State, world: &'a dyn World) -> Turn<'a> {
        Turn {
            program,
            state,
            run: state.run(),
            world,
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

    pub fn task_record(&self, task: &Task) -> &'a TaskRecord {
        self.run.task(&task.id)
    }

    /// Asks a decision for a task, and records it.
    pub fn ask<F: Facts>(&mut self, task: &Task, facts: &F) -> Result<Decided<F::Answer>> {
        let mut recorder = Recorder::default();
        let decided = recorder.ask(&self.program.policy, self.world, facts)?;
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

    /// After an interrupt, an attempt's later phases are stopped as they start, so that it still ends in the log.
    pub fn start(&mut self, task: &TaskId, work: Work) {
        self.effect(Effect::Start(Job {
            task: task.clone(),
            work: Arc::new(work),
        }));
        if self.state.is_interrupted() {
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
        if self.step(task).keeps_output {
            completed.output = Some(String::new());
        }
        self.record(Event::NextStepAutoCompleted(completed));
    }

    pub fn next_attempt(&self, task: &Task) -> u32 {
        self.task_record(task).attempts + 1
    }

    /// Whether a task that has begun, and has no attempt in the log yet, may go on to start one.
    pub fn may_start_work(&self) -> bool {
        !self.state.is_draining() && self.run.ending.is_none()
    }
}
