//! The engine's state, kept up with the log.

use kittyc_compiler::Program;
use kittyc_engine::State;

use super::workbench::Workbench;
use crate::store::{Journal, ReadMark, Unread};
use crate::threads::locked;
use crate::{Result, history};

/// The engine's state, and how much of the log it has.
pub struct Folded {
    pub state: State,
    mark: ReadMark,
    /// The id of the last event that is folded.
    head_id: Option<String>,
}

impl Folded {
    /// `state` has all the events that the journal holds.
    pub fn new(state: State, journal: &Journal) -> Folded {
        Folded {
            state,
            mark: journal.read_mark(),
            head_id: journal.chain().head_id(),
        }
    }

    /// Whether the log has events that are not folded yet. It takes no lock, so that another program may hold that for
    /// as long as the run has nothing to write. A log that cannot be read counts too, and the next tick reports the error.
    pub fn is_behind(&self, workbench: &Workbench) -> bool {
        let mut journal = locked(&workbench.journal);
        if journal.catch_up().is_err() {
            return true;
        }
        // A log that git has displaced is read anew each time, so only its last event shows whether there is more.
        journal.chain().head_id() != self.head_id
    }

    pub fn catch_up(&mut self, program: &Program, journal: &Journal) -> Result<()> {
        match journal.unread_since(self.mark) {
            Unread::Everything => self
                .state
                .replace_run(program, history::started_run(journal)?),
            Unread::Events(events) => {
                for recorded in events {
                    self.state.apply(program, recorded);
                }
            }
        }
        self.mark = journal.read_mark();
        self.head_id = journal.chain().head_id();
        Ok(())
    }
}
