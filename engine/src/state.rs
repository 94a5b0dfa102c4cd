//! All that the engine decides from: the run, its schedule, and what is going on in this process.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use kittyc_compiler::{Limits, PolicyValue, Program};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::event::{Recorded, Usage};
use crate::{Actor, Effect, Notice, QuestionKind, Result, Run, Schedule, TaskId, Trigger, Work};

/// What holds for one stretch of a run, from a command's start to its end.
#[derive(Clone)]
pub struct Session {
    /// Who gave the command.
    pub actor: Actor,
    pub slug: String,
    /// The name of the machine.
    pub host: String,
    /// The reason of `--skip-retrospective`.
    pub skip_retrospective: Option<String>,
    /// The project's, which hold where the mission sets none.
    pub default_limits: Limits,
    /// How many times faster than written the waits between attempts pass. It is 1 outside of tests.
    pub clock_speed: u32,
    /// Record what every step gives, read or not, as a mission's test needs it.
    pub keeps_every_output: bool,
}

impl Session {
    pub fn new(actor: Actor, slug: &str, host: &str) -> Session {
        Session {
            actor,
            slug: slug.to_owned(),
            host: host.to_owned(),
            skip_retrospective: None,
            default_limits: Limits::default(),
            clock_speed: 1,
            keeps_every_output: false,
        }
    }
}

/// The run and its schedule come from the log. The rest is lost in a crash, and nothing depends on it afterwards.
#[derive(Clone)]
pub struct State {
    run: Run,
    schedule: Schedule,
    pub session: Session,
    jobs: IndexMap<TaskId, Arc<Work>, FxBuildHasher>,
    /// The recommended inputs that have been asked for or warned of.
    inputs_offered: BTreeSet<String>,
    /// What the agents that are at work have used so far.
    progress: FxHashMap<TaskId, Usage>,
    /// The tasks whose jobs have been told to end early.
    told_to_stop: FxHashSet<TaskId>,
    /// Values that have been read from the log's JSON, each by the id of its event and its name there.
    /// Without this, each item of a list would read the whole list again.
    values: RefCell<FxHashMap<(String, String), PolicyValue>>,
    errors: u32,
    interrupts: u32,
    /// None outside a proof. In one, no limit holds, since a person may raise any.
    pub(crate) pick: Option<Pick>,
}

/// Which of the ready tasks a proof lets go next. So it can try the orders that `--jobs`, questions and waits bring about.
#[derive(Clone)]
pub(crate) enum Pick {
    First,
    Only(TaskId),
    Nobody,
}

impl State {
    pub fn new(program: &Program, run: Run, session: Session) -> State {
        State {
            schedule: Schedule::new(program, &run),
            run,
            session,
            jobs: IndexMap::default(),
            inputs_offered: BTreeSet::new(),
            progress: FxHashMap::default(),
            told_to_stop: FxHashSet::default(),
            values: RefCell::default(),
            errors: 0,
            interrupts: 0,
            pick: None,
        }
    }

    /// Folds the run's next event, be it one that this process decided on or another's.
    pub fn apply(&mut self, program: &Program, recorded: &Recorded) {
        let touched = self.run.apply(recorded);
        self.schedule.update(program, &self.run, &touched);
    }

    /// Takes a run that has been folded anew, and keeps the jobs.
    pub fn replace_run(&mut self, program: &Program, run: Run) {
        self.schedule = Schedule::new(program, &run);
        self.run = run;
    }

    /// Takes note that a trigger has been dealt with, and that these effects are being carried out.
    pub fn advance(&mut self, trigger: &Trigger, effects: &[Effect]) {
        match trigger {
            Trigger::Finished { task, .. } => {
                self.jobs.shift_remove(task);
                self.progress.remove(task);
                self.told_to_stop.remove(task);
            }
            Trigger::Progress { task, usage } => {
                self.progress.insert(task.clone(), *usage);
            }
            Trigger::Drain => self.errors += 1,
            Trigger::Interrupt => self.interrupts += 1,
            _ => {}
        }
        for effect in effects {
            match effect {
                Effect::Start(job) => {
                    if let Work::OfferInput(question) = &*job.work
                        && let QuestionKind::Input { name, .. } = &question.kind
                    {
                        self.inputs_offered.insert(name.clone());
                    }
                    self.jobs.insert(job.task.clone(), job.work.clone());
                }
                Effect::CancelJob(task) => {
                    self.told_to_stop.insert(task.clone());
                }
                Effect::Tell(Notice::InputNotGiven { name, .. }) => {
                    self.inputs_offered.insert(name.clone());
                }
                _ => {}
            }
        }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Nothing starts any more but clean-ups.
    pub fn is_draining(&self) -> bool {
        self.errors > 0 || self.stop_level() > 0
    }

    /// Whether nothing at all will start. A second error or Ctrl-C gives the clean-ups up too.
    pub fn has_given_up(&self, program: &Program) -> bool {
        self.errors > 1
            || self.stop_level() > 1
            || (self.is_draining() && !program.tree.has_cleanups)
    }

    /// Whether a tick could lead to anything. A canceled run starts nothing, and still has to record its end.
    pub fn wants_ticks(&self, program: &Program) -> bool {
        let is_being_canceled = self.run.cancellation.is_some() && self.errors <= 1;
        is_being_canceled || !self.has_given_up(program)
    }

    /// For `is_stopped_by`. A cancellation counts as one Ctrl-C, or as two if it skips the clean-ups.
    pub fn stop_level(&self) -> u32 {
        let of_cancellation = match &self.run.cancellation {
            None => 0,
            Some(cancellation) if cancellation.skips_cleanups => 2,
            Some(_) => 1,
        };
        self.interrupts.max(of_cancellation)
    }

    pub fn interrupts(&self) -> u32 {
        self.interrupts
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupts > 0
    }

    /// For a proof: the task has never been started, since its item is another one than before.
    pub(crate) fn make_new(&mut self, task: &TaskId) {
        self.run.forget_attempts(task);
    }

    pub(crate) fn may_pick(&self, task: &TaskId) -> bool {
        match &self.pick {
            None | Some(Pick::First) => true,
            Some(Pick::Only(picked)) => picked == task,
            Some(Pick::Nobody) => false,
        }
    }

    pub(crate) fn is_told_to_stop(&self, task: &TaskId) -> bool {
        self.told_to_stop.contains(task)
    }

    pub(crate) fn progress(&self) -> impl Iterator<Item = (&TaskId, &Usage)> {
        self.progress.iter()
    }

    /// A value of an event. It is read only the first time that it is wanted.
    pub(crate) fn value(
        &self,
        event_id: &str,
        name: &str,
        read: impl FnOnce() -> Result<PolicyValue>,
    ) -> Result<PolicyValue> {
        let key = (event_id.to_owned(), name.to_owned());
        if let Some(known) = self.values.borrow().get(&key) {
            return Ok(known.clone());
        }
        let value = read()?;
        self.values.borrow_mut().insert(key, value.clone());
        Ok(value)
    }

    pub(crate) fn job_of(&self, task: &TaskId) -> Option<&Work> {
        self.jobs.get(task).map(|work| &**work)
    }

    pub(crate) fn jobs(&self) -> impl Iterator<Item = (&TaskId, &Work)> {
        self.jobs.iter().map(|(task, work)| (task, &**work))
    }

    pub(crate) fn has_brought_up(&self, input: &str) -> bool {
        self.inputs_offered.contains(input)
    }
}
