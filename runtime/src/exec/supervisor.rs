//! The one way that kittyc runs a child: in its own process group, with its output in files.
//!
//! There are no pipes, so nothing that the child leaves behind can hold kittyc up.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::ops::ControlFlow;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::Site;
use super::secrets::Secrets;
use super::strays::{self, Strays};
use crate::error::OrFail;
use crate::platform::{self, ExitAlarm};
use crate::{Notice, Observer, Result, StepEnd, files};

const GRACE: Duration = Duration::from_secs(5);
/// For a process that was just started with `setsid` to leave the group.
const LEAVING: Duration = Duration::from_millis(500);
/// Short enough that no gap reaches 30 seconds on a busy machine.
const HEARTBEAT: Duration = Duration::from_secs(25);
/// How often an agent's processes are listed while it runs, to see those that later lose their parent.
const STRAY_SEARCH: Duration = Duration::from_secs(1);
/// Every process of a child inherits a lock on this file, which names their group.
const ALIVE_FILE: &str = "alive";

static PID_NAMESPACE: LazyLock<String> = LazyLock::new(platform::pid_namespace);

pub struct Child<'a> {
    /// The name that its heartbeats carry.
    pub id: &'a str,
    pub command: Command,
    pub input: Option<&'a Path>,
    pub folder: &'a Path,
    /// Its output goes to `NAME.stdout` and `NAME.stderr` in the folder.
    pub name: &'a str,
    pub timeout: Option<Duration>,
}

/// It is called again and again while an agent runs, with the file of its standard output.
/// `Break` stops the agent.
pub type Follow<'a> = &'a mut dyn FnMut(&Path) -> ControlFlow<()>;

/// What the supervisor does for an agent, and not for a shell command.
struct AgentWatch<'a> {
    follow: Follow<'a>,
    strays: Strays,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Interrupted,
    WantedTerminal,
    /// Its output showed that waiting for it was of no use.
    GivenUp,
    NotStarted(String),
}

pub struct Finished {
    pub exit: Exit,
    pub elapsed: Duration,
    pub stdout: PathBuf,
    pub stderr: PathBuf,
    secrets: Arc<Secrets>,
}

impl Finished {
    /// None if it succeeded.
    pub fn failure(&self) -> Option<String> {
        Some(match &self.exit {
            Exit::Code(0) => return None,
            Exit::Code(code) => format!("exited with status {code}"),
            Exit::Signal(signal) => format!("was ended by signal {signal}"),
            Exit::TimedOut => format!("timed out after {:.1}s", self.elapsed.as_secs_f64()),
            Exit::Interrupted => "was interrupted".to_owned(),
            Exit::WantedTerminal => {
                "tried to read the terminal, which steps do not have".to_owned()
            }
            Exit::GivenUp => "was stopped".to_owned(),
            Exit::NotStarted(cause) => format!("could not start: {cause}"),
        })
    }

    /// Tells the observer that what it saw start under this id has ended.
    pub fn announce_end(&self, observer: &dyn Observer, id: &str, folder: &Path) {
        let failure = self.failure();
        let end = match &self.exit {
            Exit::Interrupted => StepEnd::Interrupted,
            _ => failure.as_deref().map_or(StepEnd::Done, StepEnd::Failed),
        };
        observer.notice(Notice::Ended {
            id,
            elapsed: self.elapsed,
            end,
            last_output: &self.last_output(),
            folder,
        });
    }

    /// For output that people will read. It comes after kittyc's own reading, which looks for the secrets too.
    pub fn mask_output_files(&self) {
        for file in [&self.stdout, &self.stderr] {
            // The step has done its work all the same, and a reader masks the secrets that it knows.
            let _ = self.secrets.mask_file(file);
        }
    }

    pub fn last_output(&self) -> String {
        self.secrets
            .masked(&last_lines(&[&self.stdout, &self.stderr]))
    }
}

pub fn last_lines(files: &[&Path]) -> String {
    const LINES: usize = 15;
    let tails: Vec<String> = files
        .iter()
        .map(|file| files::read_tail(file, 4096).0)
        .collect();
    let last = |tail: &'_ String| {
        let lines: Vec<&str> = tail.trim_end().lines().collect();
        lines[lines.len().saturating_sub(LINES)..].join("\n")
    };
    tails
        .iter()
        .map(last)
        .filter(|lines| !lines.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(script);
    command
}

/// `words` are a program and its flags, or none for `sh -c`.
pub fn shell_of(words: &[String], script: &str) -> Command {
    let Some((program, flags)) = words.split_first() else {
        return shell(script);
    };
    let mut command = Command::new(program);
    command.args(flags).arg(script);
    command
}

/// Time since it was started. Tests speed it up with `KITTYC_CLOCK_SPEED`.
#[derive(Clone, Copy)]
pub struct Stopwatch {
    started: Instant,
    speed: u32,
}

impl Stopwatch {
    pub fn start(site: &Site) -> Stopwatch {
        Stopwatch {
            started: Instant::now(),
            speed: site.clock_speed,
        }
    }

    pub fn elapsed(self) -> Duration {
        self.started.elapsed() * self.speed
    }

    /// A tenth of the time so far, so that short children are seen to end at once and long ones cost nothing.
    fn nap(self) {
        let shortest = Duration::from_micros(100);
        std::thread::sleep((self.started.elapsed() / 10).clamp(shortest, self.longest_nap()));
    }

    fn longest_nap(self) -> Duration {
        Duration::from_millis(20) / self.speed.min(20)
    }
}

/// Runs a child in the project's root, unless its command has another folder. When this returns, no process of its group is alive.
pub fn run(site: &Site, child: Child) -> Result<Finished> {
    supervise(site, child, None)
}

/// Like `run`, but the processes that left the agent's group are ended too.
pub fn run_agent(site: &Site, mut child: Child, follow: Follow) -> Result<Finished> {
    child.command.env(strays::mark(child.folder), "1");
    let strays = Strays::of(child.folder);
    supervise(site, child, Some(AgentWatch { follow, strays }))
}

fn supervise(site: &Site, mut child: Child, mut agent: Option<AgentWatch>) -> Result<Finished> {
    let [stdout, stderr] =
        ["stdout", "stderr"].map(|stream| child.folder.join(format!("{}.{stream}", child.name)));
    let input = child
        .input
        .map(|path| files::open(path).or_fail("read", path))
        .transpose()?;
    let (out, kept_out) = output_file(&stdout).or_fail("write", &stdout)?;
    let (err, kept_err) = output_file(&stderr).or_fail("write", &stderr)?;
    if child.command.get_current_dir().is_none() {
        child.command.current_dir(site.root);
    }
    child.command.process_group(0);
    child
        .command
        .stdin(input.map_or(Stdio::null(), Stdio::from))
        .stdout(out)
        .stderr(err);
    let watch = Stopwatch::start(site);
    let (exit, group) = match spawn(site, &mut child)? {
        Spawned::Group(group) => (
            wait(site, &child, group, watch, &stdout, agent.as_mut())?,
            Some(group),
        ),
        Spawned::No(exit) => (exit, None),
    };
    let elapsed = watch.elapsed();
    if let Some(group) = group {
        if agent.is_none() && matches!(exit, Exit::Code(_)) {
            wait_until(site, LEAVING, || !reap(group));
        }
        let remains = Remains {
            group: Some(group),
            is_group_gone: &|| !reap(group),
            strays: agent.map(|agent| agent.strays),
        };
        remains.stop(site);
    }
    // A child that runs `git clean` removes its own output.
    for (path, mut kept) in [(&stdout, kept_out), (&stderr, kept_err)]
        .into_iter()
        .filter(|(path, _)| !path.exists())
    {
        files::keep_out_of_git(&site.ignored_folder)?;
        kept.rewind()
            .and_then(|()| std::io::copy(&mut kept, &mut files::create(path)?))
            .or_fail("write", path)?;
    }
    Ok(Finished {
        exit,
        elapsed,
        stdout,
        stderr,
        secrets: site.secrets.clone(),
    })
}

/// One handle for the child, and one that kittyc keeps.
fn output_file(path: &Path) -> std::io::Result<(File, File)> {
    let file = files::create(path)?;
    Ok((file.try_clone()?, file))
}

enum Spawned {
    Group(Pid),
    No(Exit),
}

fn spawn(site: &Site, child: &mut Child) -> Result<Spawned> {
    if site.stop.is_raised() {
        return Ok(Spawned::No(Exit::Interrupted));
    }
    // One at a time, so that no other child inherits this one's lock.
    static SPAWNING: Mutex<()> = Mutex::new(());
    let _alone = SPAWNING.lock();
    let path = child.folder.join(ALIVE_FILE);
    let _ = fs::remove_file(&path);
    let mut alive = files::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .or_fail("lock", &path)?;
    rustix::io::fcntl_setfd(&alive, rustix::io::FdFlags::empty())
        .map_err(Into::into)
        .or_fail("lock", &path)?;
    Ok(match child.command.spawn() {
        Ok(spawned) => {
            let session = session_of(process::getpid()).unwrap_or(0);
            // Without this line a later kittyc waits for the child and cannot end it, which is safe.
            let _ = alive
                .write_all(format!("{} {session} {}", spawned.id(), *PID_NAMESPACE).as_bytes());
            Spawned::Group(Pid::from_child(&spawned))
        }
        Err(error) => Spawned::No(Exit::NotStarted(format!(
            "`{}`: {error}",
            child.command.get_program().display()
        ))),
    })
}

/// It is 0 where the leader is out of sight, as in some containers. The `getsid` of rustix cannot return that.
fn session_of(member: Pid) -> Option<i32> {
    nix::unistd::getsid(Some(nix::unistd::Pid::from_raw(member.as_raw_pid())))
        .ok()
        .map(i32::from)
}

fn wait(
    site: &Site,
    child: &Child,
    leader: Pid,
    watch: Stopwatch,
    stdout: &Path,
    mut agent: Option<&mut AgentWatch>,
) -> Result<Exit> {
    let mut next_heartbeat = HEARTBEAT;
    let mut last_search = Instant::now();
    let alarm = ExitAlarm::of(leader);
    loop {
        match &alarm {
            Some(alarm) => alarm.wait(watch.longest_nap()),
            None => watch.nap(),
        }
        let change = process::waitpid(Some(leader), WaitOptions::NOHANG | WaitOptions::UNTRACED);
        if let Some((_, status)) = change
            .map_err(Into::into)
            .or_fail("wait for the child in", child.folder)?
        {
            let stopped_by = |signal: Signal| status.stopping_signal() == Some(signal.as_raw());
            match (status.exit_status(), status.terminating_signal()) {
                (Some(code), _) => return Ok(Exit::Code(code)),
                (_, Some(signal)) => return Ok(Exit::Signal(signal)),
                _ if stopped_by(Signal::TTIN) || stopped_by(Signal::TTOU) => {
                    return Ok(Exit::WantedTerminal);
                }
                _ => {}
            }
        }
        let elapsed = watch.elapsed();
        if site.stop.is_raised() {
            return Ok(Exit::Interrupted);
        }
        if child.timeout.is_some_and(|timeout| elapsed >= timeout) {
            return Ok(Exit::TimedOut);
        }
        if let Some(agent) = &mut agent {
            if (agent.follow)(stdout).is_break() {
                return Ok(Exit::GivenUp);
            }
            if last_search.elapsed() >= STRAY_SEARCH {
                agent.strays.search();
                last_search = Instant::now();
            }
        }
        if elapsed >= next_heartbeat {
            site.observer.notice(Notice::Heartbeat {
                id: child.id,
                elapsed,
            });
            next_heartbeat += HEARTBEAT;
        }
    }
}

/// Collects the group's dead, and says whether any of it lives.
fn reap(group: Pid) -> bool {
    while let Ok(Some(_)) = process::waitpgid(group, WaitOptions::NOHANG) {}
    process::test_kill_process_group(group).is_ok()
}

/// What is left of a child: its process group, and for an agent the processes outside it.
struct Remains<'a> {
    /// None if it is out of reach.
    group: Option<Pid>,
    is_group_gone: &'a dyn Fn() -> bool,
    strays: Option<Strays>,
}

impl Remains<'_> {
    /// TERM, and KILL for whatever outlasts the grace.
    fn stop(mut self, site: &Site) {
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

fn wait_until(site: &Site, patience: Duration, mut is_gone: impl FnMut() -> bool) {
    let watch = Stopwatch::start(site);
    while !is_gone() && watch.elapsed() < patience {
        watch.nap();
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
