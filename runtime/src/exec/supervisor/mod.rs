//! The one way that kittyc runs a child: in its own process group, with its output in files.
//!
//! There are no pipes, so nothing that the child leaves behind can hold kittyc up.

mod finished;
mod remains;
mod stopwatch;

use std::fs::File;
use std::io::Seek;
use std::ops::ControlFlow;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

pub use self::finished::{Exit, Finished, last_lines};
use self::remains::{AliveLock, Remains, reap};
pub use self::remains::{is_alive, stop_orphan, wait_for_orphan};
pub use self::stopwatch::Stopwatch;
use self::stopwatch::wait_until;
use super::Site;
use super::strays::{self, Strays};
use crate::error::OrFail;
use crate::platform::ExitAlarm;
use crate::{Notice, Result, files};

/// For a process that was just started with `setsid` to leave the group.
const LEAVING: Duration = Duration::from_millis(500);
/// Short enough that no gap reaches 30 seconds on a busy machine.
const HEARTBEAT: Duration = Duration::from_secs(25);
/// How often an agent's processes are listed while it runs, to see those that later lose their parent.
const STRAY_SEARCH: Duration = Duration::from_secs(1);

pub struct Child<'a> {
    /// The name that its heartbeats carry.
    pub id: &'a str,
    pub command: Command,
    /// A file or a named pipe that kittyc has just made.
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
        .map(|path| files::open_named(path).or_fail("read", path))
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
    let alive = AliveLock::take(child.folder)?;
    Ok(match child.command.spawn() {
        Ok(spawned) => {
            let group = Pid::from_child(&spawned);
            alive.note_group(group);
            Spawned::Group(group)
        }
        Err(error) => Spawned::No(Exit::NotStarted(format!(
            "`{}`: {error}",
            child.command.get_program().display()
        ))),
    })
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
