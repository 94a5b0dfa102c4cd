//! All that the engine decides from: the run, its schedule, and what is going on in this process.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use kittyc_compiler::Program;
use rustc_hash::FxBuildHasher;

use crate::event::Recorded;
use crate::run::Touched;
use crate::{Actor, Effect, Notice, QuestionKind, Run, Schedule, TaskId, Trigger, Work};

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
    is_draining: bool,
    is_interrupted: bool,
}

impl State {
    pub fn new(program: &Program, run: Run, session: Session) -> State {
        State {
            schedule: Schedule::new(program, &run),
            run,
            session,
            jobs: IndexMap::default(),
            inputs_offered: BTreeSet::new(),
            is_draining: false,
            is_interrupted: false,
        }
    }

    /// Folds the run's next event, be it one that this process decided on or another's.
    pub fn apply(&mut self, program: &Program, recorded: &Recorded) {
        match self.run.apply(recorded) {
            Touched::Everything => self.schedule = Schedule::new(program, &self.run),
            Touched::Tasks(tasks) => {
                for task in &tasks {
                    self.schedule.set_finished(task, self.run.is_finished(task));
                }
            }
        }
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
            }
            Trigger::Drain => self.is_draining = true,
            Trigger::Interrupt => {
                self.is_draining = true;
                self.is_interrupted = true;
            }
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

    pub fn is_draining(&self) -> bool {
        self.is_draining
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted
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
