//! Ends what a child has left behind, also if an earlier kittyc started that child.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::stopwatch::wait_until;
use crate::error::OrFail;
use crate::exec::Site;
use crate::exec::strays::Strays;
use crate::{Result, files, platform};

const GRACE: Duration = Duration::from_secs(5);
/// Every process of a child inherits a lock on this file, which names their group.
const ALIVE_FILE: &str = "alive";

static PID_NAMESPACE: LazyLock<String> = LazyLock::new(platform::pid_namespace);

/// The lock that the next child will inherit.
pub(super) struct AliveLock(File);

impl AliveLock {
    pub fn take(folder: &Path) -> Result<AliveLock> {
        let path = folder.join(ALIVE_FILE);
        // A process of an earlier child may still hold the old file.
        let _ = fs::remove_file(&path);
        let take = || {
            let file = files::create(&path)?;
            file.lock()?;
            rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
            std::io::Result::Ok(AliveLock(file))
        };
        take().or_fail("lock", &path)
    }

    /// Without this note a later kittyc waits for the child and cannot end it, which is safe.
    pub fn note_group(mut self, group: Pid) {
        let session = session_of(process::getpid()).unwrap_or(0);
        let note = format!("{} {session} {}", group.as_raw_pid(), *PID_NAMESPACE);
        let _ = self.0.write_all(note.as_bytes());
    }
}

/// It is 0 where the leader is out of sight, as in some containers. The `getsid` of rustix cannot return that.
fn session_of(member: Pid) -> Option<i32> {
    nix::unistd::getsid(Some(nix::unistd::Pid::from_raw(member.as_raw_pid())))
        .ok()
        .map(i32::from)
}

/// Collects the group's dead, and says whether any of it lives.
pub(super) fn reap(group: Pid) -> bool {
    while let Ok(Some(_)) = process::waitpgid(group, WaitOptions::NOHANG) {}
    process::test_kill_process_group(group).is_ok()
}

/// What is left of a child: its process group, and for an agent the processes outside it.
pub(super) struct Remains<'a> {
    /// None if it is out of reach.
    pub group: Option<Pid>,
    pub is_group_gone: &'a dyn Fn() -> bool,
    pub strays: Option<Strays>,
}

impl Remains<'_> {
    /// TERM, and KILL for whatever outlasts the grace.
    pub fn stop(mut self, site: &Site) {
        if self.are_gone() {
            return;
        }
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
        wait_until(site, GRACE, || self.are_gone());
        // KILL is sent again and again, since a process may start another just before it dies.
        wait_until(site, GRACE, || {
            let are_gone = self.are_gone();
            if !are_gone {
                self.signal(Signal::KILL);
            }
            are_gone
        });
    }

    fn are_gone(&mut self) -> bool {
        let mut has_strays = false;
        if let Some(strays) = &mut self.strays {
            has_strays = strays.search();
            strays.reap();
        }
        (self.is_group_gone)() && !has_strays
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            let _ = process::kill_process_group(group, signal);
        }
        if let Some(strays) = &self.strays {
            strays.signal(signal);
        }
    }
}

/// Whether a child that an earlier kittyc started in this folder still has a process.
pub fn is_alive(folder: &Path) -> bool {
    is_holding_lock(folder) || Strays::of(folder).search()
}

fn is_holding_lock(folder: &Path) -> bool {
    files::is_locked(&folder.join(ALIVE_FILE))
}

/// Gives such a child a minute to end by itself, and then ends it.
pub fn wait_for_orphan(site: &Site, folder: &Path) {
    wait_until(site, Duration::from_secs(60), || !is_holding_lock(folder));
    if is_holding_lock(folder) {
        stop_orphan(site, folder);
    }
}

/// Ends the group of such a child, and what an agent started outside it. Another container is out of reach.
pub fn stop_orphan(site: &Site, folder: &Path) {
    let noted = files::read_text(&folder.join(ALIVE_FILE)).unwrap_or_default();
    // Once no process holds the lock, the group's number may belong to a stranger.
    let group = if is_holding_lock(folder) {
        group_in_reach(&noted)
    } else {
        None
    };
    let is_group_gone = || !is_holding_lock(folder) || group.is_some_and(|group| !reap(group));
    let remains = Remains {
        group,
        is_group_gone: &is_group_gone,
        strays: Some(Strays::of(folder)),
    };
    remains.stop(site);
}

fn group_in_reach(noted: &str) -> Option<Pid> {
    let [group, session, place] = *noted.split(' ').collect::<Vec<_>>() else {
        return None;
    };
    let group = Pid::from_raw(group.parse().ok().filter(|id| *id > 1)?)?;
    // The number may have passed to a stranger, who would be in another session.
    let is_ours =
        place == *PID_NAMESPACE && session_of(group).is_none_or(|now| session.parse() == Ok(now));
    is_ours.then_some(group)
}
