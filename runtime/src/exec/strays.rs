//! Finds the processes that an agent started outside its process group.
//!
//! Agents run commands in sessions of their own, where a signal to the group misses them. Those
//! commands do inherit the agent's environment, so each job gets a variable that marks them.
//! On macOS it finds nothing.

use std::collections::HashSet;
use std::path::Path;

use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::platform::Process;
use crate::{encoding, files};

/// The name of the variable that marks the job whose files are in this folder. Each job has a
/// name of its own, so a job inside another carries both marks.
pub fn mark(folder: &Path) -> String {
    format!(
        "KITTYC_JOB_{}",
        &encoding::sha256(files::real_path(folder).as_os_str().as_encoded_bytes())[..16]
    )
}

/// The processes of one job that have been seen so far.
pub struct Strays {
    mark: String,
    seen: HashSet<ProcessId>,
}

/// A process id can be reused, so the time of its start is part of its identity.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ProcessId {
    pid: i32,
    started: u64,
}

impl ProcessId {
    fn of(process: &Process) -> ProcessId {
        ProcessId {
            pid: process.pid,
            started: process.started,
        }
    }
}

impl Strays {
    pub fn of(folder: &Path) -> Strays {
        Strays {
            mark: mark(folder),
            seen: HashSet::new(),
        }
    }

    /// Looks for marked processes and their descendants, and says whether any is alive. A process
    /// that has cleared its environment is known by its parent, and is remembered once that is gone.
    pub fn search(&mut self) -> bool {
        let processes = Process::all_others();
        let mut members: HashSet<i32> = processes
            .iter()
            .filter(|process| {
                self.seen.contains(&ProcessId::of(process)) || process.has_variable(&self.mark)
            })
            .map(|process| process.pid)
            .collect();
        loop {
            let known = members.len();
            for process in &processes {
                if members.contains(&process.parent) {
                    members.insert(process.pid);
                }
            }
            if members.len() == known {
                break;
            }
        }
        let own = processes
            .iter()
            .filter(|process| members.contains(&process.pid));
        let is_any_alive = own.clone().any(|process| !process.is_dead);
        self.seen = own.map(ProcessId::of).collect();
        is_any_alive
    }

    /// Signals those that the last search found.
    pub fn signal(&self, signal: Signal) {
        for pid in self.pids() {
            let _ = process::kill_process(pid, signal);
        }
    }

    /// Collects the dead ones that were orphaned, and so became kittyc's children.
    pub fn reap(&self) {
        for pid in self.pids() {
            let _ = process::waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }

    fn pids(&self) -> impl Iterator<Item = Pid> {
        self.seen.iter().filter_map(|id| Pid::from_raw(id.pid))
    }
}
