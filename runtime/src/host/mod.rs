//! Carries out what the engine decides for a run.
//!
//! `event_loop` is the one loop, `world` answers the engine's questions, and `jobs` does the work,
//! with `commands` for the jobs that start a process.

pub(crate) mod agents;
mod approval;
mod asking;
mod commands;
mod event_loop;
mod failure;
mod folded;
pub(crate) mod hooks;
mod jobs;
mod merging;
mod notices;
pub(crate) mod notify;
mod products;
mod prompt;
mod reads;
mod review;
pub(crate) mod settings;
mod workbench;
mod workers;
mod working_trees;
mod world;

use std::collections::HashSet;

use kittyc_compiler::Code;
use kittyc_engine::{QuestionId, Run, Session, State, Stop, Trigger, stops};

use self::event_loop::Until;
use self::folded::Folded;
use self::notify::Notification;
pub use self::prompt::report_command;
pub use self::workbench::Options;
pub(crate) use self::workbench::Workbench;
pub(crate) use self::world::first_needed_step;
use crate::Result;
use crate::threads::locked;

pub struct Host<'a> {
    pub workbench: Workbench<'a>,
    folded: Folded,
    /// The questions that the person has been told how to answer from elsewhere.
    announced: HashSet<QuestionId>,
}

impl<'a> Host<'a> {
    /// `run` is the one that the workbench's journal holds.
    pub fn new(workbench: Workbench<'a>, run: Run, session: Session) -> Host<'a> {
        let state = State::new(&workbench.program, run, session);
        let folded = Folded::new(state, &locked(&workbench.journal));
        Host {
            workbench,
            folded,
            announced: HashSet::new(),
        }
    }

    pub fn state(&self) -> &State {
        &self.folded.state
    }

    /// Deals with one request, and waits for the jobs that it starts. No other task begins.
    pub fn handle(&mut self, trigger: Trigger) -> Result<()> {
        self.run_loop(trigger, Until::JobsEnd)
    }

    /// Goes on until the run ends or needs someone who is not at the terminal.
    pub fn drive(&mut self) -> Result<()> {
        loop {
            self.run_loop(Trigger::Tick, Until::RunStops)?;
            if !self.ask_open_questions()? {
                return Ok(());
            }
        }
    }

    /// What the run waits for. `is_live` says whether another kittyc is driving it.
    pub fn stops(&self, is_live: bool) -> Vec<Stop> {
        let journal = locked(&self.workbench.journal);
        stops(
            &self.workbench.program,
            self.state(),
            &self.workbench.world(&journal),
            is_live,
        )
    }

    /// Runs `notify` for a run that has come to rest, if it has ended or needs a person.
    pub fn notify_of_stop(&self) {
        if self.workbench.context.settings.notify.is_some()
            && let Some(notification) = Notification::of_stops(&self.stops(false))
        {
            self.workbench.notifier.send(&notification);
        }
    }

    fn run_loop(&mut self, first: Trigger, until: Until) -> Result<()> {
        match event_loop::run(
            &self.workbench,
            &mut self.folded,
            &mut self.announced,
            first,
            until,
        ) {
            // The run's stops say that it was interrupted.
            Err(error) if error.is(Code::Interrupted) => Ok(()),
            ended => ended,
        }
    }
}
