//! What a person does on the page. Each action is a `kittyc` command of its own, so it meets the same rules as in a
//! terminal, and a run goes on after the page has closed.

use std::collections::HashMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use kittyc_compiler::{Code, Diagnostic, locked};
use kittyc_runtime::service::revision;
use kittyc_runtime::{MissionFolder, Project};
use serde::{Deserialize, Serialize};

const REFUSAL_WAIT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Answer {
        question: String,
        /// A question keeps its id when it is asked again, as after a rework. This says which time is meant.
        asked_at: Timestamp,
        value: String,
        note: Option<String>,
    },
    Resume {
        rerun: Option<String>,
        /// What becomes of an edit of the mission. Left out: the command refuses one.
        edit: Option<EditChoice>,
    },
    Cancel {
        reason: Option<String>,
        skips_cleanups: bool,
    },
    AcceptProposal {
        id: String,
        note: Option<String>,
    },
    RejectProposal {
        id: String,
        note: Option<String>,
    },
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditChoice {
    Accept,
    Ignore,
}

/// Why a command or a request has failed. It has the fields of an error in `--json`.
#[derive(Clone, Hash, Serialize, Deserialize)]
pub struct Problem {
    pub code: String,
    pub message: String,
    pub help: Option<String>,
    pub notes: Vec<String>,
}

impl From<&Diagnostic> for Problem {
    fn from(diagnostic: &Diagnostic) -> Problem {
        Problem {
            code: diagnostic.code.name().to_owned(),
            message: diagnostic.message.clone(),
            help: diagnostic.help.clone(),
            notes: diagnostic.notes.clone(),
        }
    }
}

/// The commands that the page has left running for one mission.
#[derive(Clone, Default, Hash, Serialize)]
pub struct Launches {
    pub running: usize,
    /// Why the latest could not do its work. The log does not say that.
    pub problem: Option<Problem>,
    /// That of the run when the latest ended.
    #[serde(skip)]
    revision: u64,
}

impl Launches {
    fn start(&mut self) {
        self.running += 1;
        self.problem = None;
    }

    fn finish(&mut self, problem: Option<Problem>, revision: u64) {
        self.running -= 1;
        self.problem = problem;
        self.revision = revision;
    }
}

pub struct Actions {
    kittyc: PathBuf,
    project: Project,
    /// By the mission's slug.
    launches: Arc<Mutex<HashMap<String, Launches>>>,
}

impl Action {
    /// Values are joined to their flags, or follow `--`, so that none is taken for a flag.
    fn arguments(&self, slug: &str) -> Vec<String> {
        let option = |name: &str, value: &Option<String>| {
            value.as_ref().map(|value| format!("--{name}={value}"))
        };
        let flag = |name: &str, is_set: bool| is_set.then(|| format!("--{name}"));
        let (command, options, values) = match self {
            Action::Answer {
                question,
                value,
                note,
                ..
            } => ("answer", vec![option("note", note)], vec![question, value]),
            Action::Resume { rerun, edit } => (
                "resume",
                vec![
                    option("rerun", rerun),
                    flag("accept-changes", *edit == Some(EditChoice::Accept)),
                    flag("ignore-changes", *edit == Some(EditChoice::Ignore)),
                ],
                vec![],
            ),
            Action::Cancel {
                reason,
                skips_cleanups,
            } => (
                "cancel",
                vec![
                    option("reason", reason),
                    flag("no-cleanup", *skips_cleanups),
                ],
                vec![],
            ),
            Action::AcceptProposal { id, note } => {
                ("retrospect accept", vec![option("note", note)], vec![id])
            }
            Action::RejectProposal { id, note } => {
                ("retrospect reject", vec![option("note", note)], vec![id])
            }
        };
        let mut arguments: Vec<String> = command.split(' ').map(str::to_owned).collect();
        arguments.extend(["--json".to_owned(), format!("--mission={slug}")]);
        arguments.extend(options.into_iter().flatten());
        arguments.push("--".to_owned());
        arguments.extend(values.into_iter().cloned());
        arguments
    }
}

impl Actions {
    pub fn new(project: Project) -> io::Result<Actions> {
        Ok(Actions {
            kittyc: std::env::current_exe()?,
            project,
            launches: Arc::default(),
        })
    }

    /// A problem is out of date once anything has happened to the run.
    pub fn launches(&self, folder: &MissionFolder) -> Launches {
        let mut launches = locked(&self.launches)
            .get(&folder.slug)
            .cloned()
            .unwrap_or_default();
        if launches.revision != revision(&self.project, folder) {
            launches.problem = None;
        }
        launches
    }

    /// An action that runs steps is only started. `launches` tells what has become of it.
    pub fn carry_out(&self, folder: &MissionFolder, action: &Action) -> Result<(), Problem> {
        let child = self
            .spawn(&folder.slug, action)
            .map_err(|error| could_not_run(&error.to_string()))?;
        match action {
            Action::Resume { .. } => drop(self.leave_running(folder, child)),
            // A refusal comes at once, and the person who has confirmed should see it.
            Action::Cancel { .. } => {
                if let Ok(problem) = self.leave_running(folder, child).recv_timeout(REFUSAL_WAIT) {
                    return Err(problem);
                }
            }
            _ => outcome(child.wait_with_output())?,
        }
        Ok(())
    }

    /// The receiver gets the command's problem, if it ends with one that the log does not show.
    fn leave_running(&self, folder: &MissionFolder, child: Child) -> mpsc::Receiver<Problem> {
        locked(&self.launches)
            .entry(folder.slug.clone())
            .or_default()
            .start();
        let (sender, receiver) = mpsc::channel();
        let (launches, project, folder) =
            (self.launches.clone(), self.project.clone(), folder.clone());
        std::thread::spawn(move || {
            let problem = outcome(child.wait_with_output())
                .err()
                .filter(|problem| !is_in_the_log(problem));
            let revision = revision(&project, &folder);
            locked(&launches)
                .entry(folder.slug)
                .or_default()
                .finish(problem.clone(), revision);
            if let Some(problem) = problem {
                let _ = sender.send(problem);
            }
        });
        receiver
    }

    /// In a process group of its own, where Ctrl-C at the server's terminal does not reach it.
    fn spawn(&self, slug: &str, action: &Action) -> io::Result<Child> {
        Command::new(&self.kittyc)
            .args(action.arguments(slug))
            .current_dir(&self.project.root)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    }
}

fn outcome(output: io::Result<Output>) -> Result<(), Problem> {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(default)]
        errors: Vec<Problem>,
    }
    let output = output.map_err(|error| could_not_run(&error.to_string()))?;
    let envelope: Envelope = serde_json::from_slice(&output.stdout)
        .map_err(|_| could_not_run(&output.status.to_string()))?;
    envelope.errors.into_iter().next().map_or(Ok(()), Err)
}

fn could_not_run(cause: &str) -> Problem {
    let failed = Diagnostic::new(
        Code::IoFailed,
        format!("kittyc could not carry that out: {cause}"),
    );
    Problem::from(&failed.help("give the command in a terminal, which shows more"))
}

/// The page shows these as the run's own state.
fn is_in_the_log(problem: &Problem) -> bool {
    const OUTCOMES_OF_A_RUN: [Code; 8] = [
        Code::AuditRejected,
        Code::CompletionBlocked,
        Code::Interrupted,
        Code::InvariantBroken,
        Code::MissionStopped,
        Code::RunCanceled,
        Code::StepFailed,
        Code::StepLimitExceeded,
    ];
    OUTCOMES_OF_A_RUN
        .iter()
        .any(|code| code.name() == problem.code)
}
