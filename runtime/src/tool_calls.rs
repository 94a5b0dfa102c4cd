//! Judges an agent's tool calls by the `tool_call` policy.
//!
//! `kittyc hook` hands each call to the run over a socket. The run has its policy compiled already, so an answer
//! takes the same short time whatever the size of the log or of the policy.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_compiler::limits::MIB;
use kittyc_engine::facts::{Permission, ToolCallFacts, WorkingStep};
use rustix::event::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

use crate::error::OrFail;
use crate::exec::agent::tools::{self, Surroundings};
use crate::notice::Remark;
use crate::{Context, Result, encoding, files};

/// The variable that names the socket of the run.
pub const SOCKET_VARIABLE: &str = "KITTYC_HOOK";
/// Each refusal starts with this, by which it is known again in the agent's stream.
pub const REFUSAL_START: &str = "Refused by kittyc";
pub const INPUT_BYTES: usize = 16 * MIB;
/// Of one call of an agent. Later ones are still refused.
const MOST_REFUSALS_RECORDED: usize = 100;
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub enum HookAnswer {
    Allow,
    /// With the words for the model.
    Refuse(String),
}

impl HookAnswer {
    pub fn cannot_judge(cause: impl std::fmt::Display) -> HookAnswer {
        HookAnswer::Refuse(format!(
            "{REFUSAL_START}, which cannot judge this call: {cause}"
        ))
    }
}

/// How many calls have come to the hook.
#[derive(Default)]
pub struct SeenCalls {
    pub allowed: usize,
    pub refused: usize,
}

/// Answers for one agent at one place.
pub struct Judge<'j, 'a> {
    context: &'j Context<'a>,
    step: WorkingStep,
    /// The name under which its refusals are shown.
    task: &'j str,
    surroundings: Surroundings,
    seen: SeenCalls,
}

impl<'j, 'a> Judge<'j, 'a> {
    pub fn new(
        context: &'j Context<'a>,
        step: WorkingStep,
        task: &'j str,
        cwd: &Path,
    ) -> Judge<'j, 'a> {
        let project = context.project;
        let root = files::real_path(&project.root);
        let surroundings = Surroundings {
            cwd: files::real_path(cwd),
            checkout: project
                .checkout()
                .map_or(root.clone(), |repository| repository.checkout),
            user_home: context.site().user_home.into(),
            root,
        };
        Judge {
            context,
            step,
            task,
            surroundings,
            seen: SeenCalls::default(),
        }
    }

    /// Whatever goes wrong refuses the call.
    pub fn answer(&mut self, input: &[u8]) -> HookAnswer {
        let answer = self.decide(input).unwrap_or_else(HookAnswer::cannot_judge);
        match &answer {
            HookAnswer::Allow => self.seen.allowed += 1,
            HookAnswer::Refuse(_) => self.seen.refused += 1,
        }
        answer
    }

    fn decide(&self, input: &[u8]) -> Result<HookAnswer, String> {
        if input.len() > INPUT_BYTES {
            return Err("it is over the limit of 16 MiB".to_owned());
        }
        let facts = ToolCallFacts {
            call: tools::read_call(input, &self.surroundings)?,
            step: self.step.clone(),
        };
        let unrecorded = self.context.recording();
        let decided = unrecorded.ask(&facts).map_err(|error| error.summary())?;
        if decided.value == Permission::Allow {
            return Ok(HookAnswer::Allow);
        }
        let because = self.context.secrets.masked(&decided.because());
        if self.seen.refused < MOST_REFUSALS_RECORDED {
            self.record_refusal(facts, &because);
        }
        Ok(HookAnswer::Refuse(format!(
            "{REFUSAL_START}, by the project's rule `{}`: {because}",
            decided.rule()
        )))
    }

    /// The log may hold no secret, so it gets the decision on the masked call. If the refusal rests on the secret
    /// itself, that decision would allow the call, and the refusal is only shown.
    fn record_refusal(&self, mut facts: ToolCallFacts, because: &str) {
        let call = &mut facts.call;
        for text in call.command.iter_mut().chain(&mut call.paths) {
            self.context.secrets.mask(text);
        }
        let subject = call.command.clone().unwrap_or_else(|| call.paths.join(" "));
        self.context.remark(Remark::CallRefused {
            task: self.task,
            call: encoding::one_line(&encoding::excerpt(&format!("{} {subject}", call.tool))),
            because,
        });
        let trial = self.context.recording();
        if trial
            .ask(&facts)
            .is_ok_and(|decided| decided.value == Permission::Block)
        {
            self.context.adopt_decisions(&trial.decisions());
        }
    }

    /// Answers the calls that come to a socket for as long as `run_agent` takes, which is given the socket's path.
    pub fn serve<T>(
        mut self,
        run_agent: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<(T, SeenCalls)> {
        // A socket's path must be short, and only this user may enter the folder.
        let folder = tempfile::Builder::new()
            .prefix("kittyc-")
            .tempdir_in(short_temporary_folder());
        let folder = folder.or_fail("create a folder in", &short_temporary_folder())?;
        let socket = folder.path().join("hook");
        let listener = UnixListener::bind(&socket).or_fail("listen at", &socket)?;
        // Unlike the socket's path, this stays usable if the agent deletes temporary files.
        let (waker, woken) = UnixStream::pair().or_fail("listen at", &socket)?;
        let result = std::thread::scope(|threads| {
            threads.spawn(|| {
                while wait_for_connection(&listener, &woken) {
                    // A hook that has gone has nobody to tell, and its call is refused.
                    let _ = listener.accept().and_then(|(stream, _)| self.reply(stream));
                }
            });
            let _wakes_when_dropped = waker;
            run_agent(&socket)
        });
        Ok((result?, self.seen))
    }

    fn reply(&mut self, mut stream: UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let input = files::read_up_to(&stream, INPUT_BYTES + 1)?;
        stream.write_all(&serde_json::to_vec(&self.answer(&input))?)
    }
}

fn short_temporary_folder() -> PathBuf {
    const MOST_BYTES: usize = 70;
    let usual = std::env::temp_dir();
    if usual.as_os_str().len() <= MOST_BYTES {
        usual
    } else {
        "/tmp".into()
    }
}

/// Waits for a connection. False once the other end of `woken` is closed.
fn wait_for_connection(listener: &UnixListener, woken: &UnixStream) -> bool {
    let mut waited_for = [
        PollFd::new(listener, PollFlags::IN),
        PollFd::new(woken, PollFlags::IN),
    ];
    let polled = rustix::io::retry_on_intr(|| poll(&mut waited_for, None));
    polled.is_ok() && waited_for[1].revents().is_empty()
}

/// Puts a call to the run that listens at this socket.
pub fn ask_run(socket: &Path, input: &[u8]) -> HookAnswer {
    let ask = || -> io::Result<HookAnswer> {
        let mut stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        stream.write_all(input)?;
        stream.shutdown(Shutdown::Write)?;
        Ok(serde_json::from_reader(io::BufReader::new(stream))?)
    };
    ask().unwrap_or_else(|error| {
        HookAnswer::cannot_judge(format!("the run does not answer ({error})"))
    })
}
