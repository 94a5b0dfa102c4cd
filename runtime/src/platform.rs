//! All that differs between Linux and macOS. Only the Linux side is run by tests; the other is type-checked.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::time::Duration;

use kittyc_engine::VariableLimits;
use nix::sys::select::{FdSet, select};
use nix::sys::time::{TimeVal, TimeValLike};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Resource, getrlimit, setrlimit};

const IS_LINUX: bool = cfg!(target_os = "linux");

/// macOS has no limit for one variable, and 1 MiB for all of them with the arguments.
pub const VARIABLE_LIMITS: VariableLimits = if IS_LINUX {
    VariableLimits::LINUX
} else {
    VariableLimits {
        each_bytes: 900 << 10,
        total_bytes: 900 << 10,
    }
};

/// Puts a file or a folder on disk, with its permissions and times.
pub fn sync_all(file: &File) -> io::Result<()> {
    or_plain_fsync(file, file.sync_all())
}

/// Puts a file's content and length on disk.
pub fn sync_data(file: &File) -> io::Result<()> {
    or_plain_fsync(file, file.sync_data())
}

/// On macOS, Rust syncs with `F_FULLFSYNC`, which fcntl(2) promises only for local file systems. An SMB share refuses it.
fn or_plain_fsync(file: &File, synced: io::Result<()>) -> io::Result<()> {
    use rustix::io::Errno;

    if IS_LINUX {
        return synced;
    }
    let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::INVAL, Errno::NOTTY];
    match synced.as_ref().err().and_then(Errno::from_io_error) {
        Some(error) if refusals.contains(&error) => Ok(rustix::fs::fsync(file)?),
        _ => synced,
    }
}

/// Raises the limit on open files if it is lower, as far as the system allows. On macOS it starts at 256.
pub fn allow_open_files(wanted: u64) {
    /// setrlimit(2) on macOS refuses more than `OPEN_MAX`.
    const OPEN_MAX: u64 = 10_240;

    let mut limit = getrlimit(Resource::Nofile);
    let allowed = wanted.min(OPEN_MAX).min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < allowed) {
        limit.current = Some(allowed);
        // If this fails, the step that runs out of files reports it.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Whether a terminal has input within this time. It uses `select`, since poll(2) on macOS does not support devices.
#[doc(hidden)]
pub fn has_input(terminal: &impl AsFd, patience: Duration) -> io::Result<bool> {
    let mut readable = FdSet::new();
    readable.insert(terminal.as_fd());
    let mut timeout = TimeVal::milliseconds(patience.as_millis() as i64);
    match select(None, &mut readable, None, None, &mut timeout) {
        Err(nix::Error::EINTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Makes kittyc the parent of its children's orphans, so that it can collect them and see that they are gone.
/// On macOS, `launchd` collects them.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Wakes a thread when a child exits.
pub struct ExitAlarm(OwnedFd);

impl ExitAlarm {
    /// None on macOS and on Linux before 5.3, where the caller has to look again and again.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn of(child: Pid) -> Option<ExitAlarm> {
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = rustix::process::pidfd_open(child, rustix::process::PidfdFlags::empty())
        {
            return Some(ExitAlarm(pidfd));
        }
        None
    }

    /// Returns when the child has exited, a signal has come or the time has passed.
    pub fn wait(&self, patience: Duration) {
        let timeout = patience.try_into().unwrap_or_default();
        let _ = poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&timeout));
    }
}

/// A process id means something only within one namespace. It is empty on macOS, which has none.
pub fn pid_namespace() -> String {
    let link = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    link.display().to_string()
}

/// What Linux's `/proc` says of a process.
pub struct Process {
    pub pid: i32,
    name: String,
    pub parent: i32,
    pub is_dead: bool,
    /// In clock ticks since the machine started.
    pub started: u64,
}

impl Process {
    fn read(pid: i32) -> Option<Process> {
        // These count from the field after the name. In `proc_pid_stat(5)` they are fields 3, 4 and 22.
        const STATE: usize = 0;
        const PARENT: usize = 1;
        const START_TIME: usize = 19;

        let stat = proc_file(pid, "stat")?;
        let stat = String::from_utf8_lossy(&stat);
        // The fields follow the program's name, which stands in brackets and may hold anything.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        Some(Process {
            pid,
            name: name.to_owned(),
            parent: fields.get(PARENT)?.parse().ok()?,
            is_dead: *fields.get(STATE)? == "Z",
            started: fields.get(START_TIME)?.parse().ok()?,
        })
    }

    /// Every process but this one. On macOS there are none to be found.
    pub fn all_others() -> Vec<Process> {
        let own = rustix::process::getpid().as_raw_pid();
        // A `/proc` from another pid namespace has numbers that mean other processes here.
        if fs::read_link("/proc/self").ok() != Some(own.to_string().into()) {
            return vec![];
        }
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|pid| *pid != own)
            .filter_map(Process::read)
            .collect()
    }

    /// Whether it was started with a variable whose name begins so.
    pub fn has_variable(&self, name: &str) -> bool {
        let environment = proc_file(self.pid, "environ").unwrap_or_default();
        environment
            .split(|byte| *byte == 0)
            .any(|variable| variable.starts_with(name.as_bytes()))
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "the kernel's own files are short"
)]
fn proc_file(pid: i32, name: &str) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/{name}")).ok()
}

/// The name of a process's program, and the id of its parent.
pub fn name_and_parent(pid: i32) -> Option<(String, i32)> {
    if IS_LINUX {
        return Process::read(pid).map(|process| (process.name, process.parent));
    }
    let listed = Command::new("ps")
        .args(["-o", "ppid=", "-o", "comm=", "-p", &pid.to_string()])
        .output();
    let line = String::from_utf8(listed.ok()?.stdout).ok()?;
    let (parent, name) = line.trim().split_once(' ')?;
    Some((name.trim().to_owned(), parent.parse().ok()?))
}
