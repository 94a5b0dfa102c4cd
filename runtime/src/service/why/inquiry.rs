//! A mission's log, board and run, opened once for all that `why` asks of them.

use std::cell::OnceCell;
use std::sync::Arc;

use kittyc_compiler::{Policy, Program, Verdict};
use kittyc_engine::{Actor, Run, State};

use crate::lanes::{Board, PackageFiles};
use crate::service::driver::session;
use crate::store::Journal;
use crate::{MissionFolder, Project, Result, history, moves};

pub struct Inquiry<'a> {
    pub project: &'a Project,
    pub journal: &'a Journal<'a>,
    pub board: Board<'a>,
    /// None if no run has started.
    pub run: Option<(Program, State)>,
    /// The project's, which holds None if it does not compile.
    pub present_policy: OnceCell<Option<Arc<Policy>>>,
}

pub fn inquire<T>(
    project: &Project,
    folder: &MissionFolder,
    ask: impl FnOnce(&Inquiry) -> Result<T>,
) -> Result<T> {
    let journal = Journal::open(project, folder)?;
    let files = PackageFiles::read(project, folder);
    let mut inquiry = Inquiry {
        project,
        journal: &journal,
        board: Board {
            files: &files,
            rows: journal.lanes(),
        },
        run: None,
        present_policy: OnceCell::new(),
    };
    if let Some(run) = history::run_in(&journal)? {
        let program = history::frozen_program(project, &run)?;
        let state = State::new(&program, run, session(&Actor::runtime(), folder));
        inquiry.run = Some((program, state));
    }
    ask(&inquiry)
}

impl Inquiry<'_> {
    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref().map(|(_, state)| state.run())
    }

    pub fn last_refusal(&self, package: &str) -> Vec<Verdict> {
        moves::last_refusal(self.project, &self.journal.folder.slug, package)
    }
}
