//! Finds the processes that an agent started outside its process group.
//!
//! Agents run commands in sessions of their own, where a signal to the group misses them. Those
//! commands do inherit the agent's environment, so each job gets a variable that marks them.
//! This reads `/proc`, and finds nothing on a system without it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::programs::ProcessStat;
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

struct Process {
    id: ProcessId,
    parent: i32,
    is_dead: bool,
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
        let processes = all_processes();
        let mut members: HashSet<i32> = processes
            .iter()
            .filter(|process| self.seen.contains(&process.id) || self.is_marked(process.id.pid))
            .map(|process| process.id.pid)
            .collect();
        loop {
            let known = members.len();
            for process in &processes {
                if members.contains(&process.parent) {
                    members.insert(process.id.pid);
                }
            }
            if members.len() == known {
                break;
            }
        }
        let own = processes
            .iter()
            .filter(|process| members.contains(&process.id.pid));
        let is_any_alive = own.clone().any(|process| !process.is_dead);
        self.seen = own.map(|process| process.id).collect();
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

    fn is_marked(&self, pid: i32) -> bool {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment
            .split(|byte| *byte == 0)
            .any(|variable| variable.starts_with(self.mark.as_bytes()))
    }
}

/// Every process but this one.
fn all_processes() -> Vec<Process> {
    let own = process::getpid().as_raw_pid();
    // A `/proc` from another pid namespace has numbers that mean other processes here.
    if fs::read_link("/proc/self").ok() != Some(own.to_string().into()) {
        return vec![];
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| *pid != own)
        .filter_map(read_process)
        .collect()
}

fn read_process(pid: i32) -> Option<Process> {
    let stat = ProcessStat::read(pid)?;
    Some(Process {
        id: ProcessId {
            pid,
            started: stat.started,
        },
        parent: stat.parent,
        is_dead: stat.is_dead,
    })
}
