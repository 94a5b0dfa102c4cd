//! Runs an agent for one turn. Each agent's stream has a file here, which turns its lines into the
//! events of `event`.

mod claude;
mod codex;
mod event;
mod gemini;
mod opencode;
mod problem;
mod stream;
mod transcript;

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use indexmap::IndexSet;
use kittyc_compiler::{Access, AgentSetup, Code, Diagnostic, listed};

pub use self::problem::{Problem, ProblemKind, advice_on_installing};
pub use self::stream::StreamReader;
pub use self::transcript::{ToolCall, Transcript};
use super::supervisor::{self, Child, Finished};
use super::{Site, programs};
use crate::{Result, files};

/// claude tries a refused login again for three minutes. A few tries let it renew a token.
const MOST_REFUSED_LOGINS: u32 = 3;

/// An agent, and what it is asked to work with.
pub struct Invocation<'a> {
    pub agent: &'a AgentSetup,
    /// None leaves the agent's own settings as they are.
    pub access: Option<Access>,
    pub model: Option<&'a str>,
}

pub struct Turn {
    pub finished: Finished,
    pub transcript: Transcript,
    pub problem: Option<Problem>,
}

impl Invocation<'_> {
    /// `folder` is the child's own, and gets any file that the agent's flags name.
    pub fn command(&self, site: &Site, folder: &Path) -> Result<Command> {
        let agent = self.agent;
        let mut command = Command::new(agent.command.first().map_or("", String::as_str));
        command.args(agent.command.iter().skip(1));
        // opencode takes its folder from this variable, which would still name the caller's.
        command.env("PWD", site.root);
        command.envs(agent.env.iter().cloned());
        command.env("KITTYC_ACCESS", self.access.map_or("", Access::name));
        command.env("KITTYC_MODEL", self.model.unwrap_or_default());
        if let Some(preset) = &agent.preset {
            if let Some(grant) = self.access.and_then(|access| preset.grants.get(&access)) {
                let rules_file = folder.join("rules.toml");
                if let Some(rules) = &grant.rules {
                    files::write_scratch(&rules_file, rules)?;
                }
                let home = site.user_home;
                for argument in &grant.args {
                    match argument.as_str() {
                        "{rules}" => command.arg(&rules_file),
                        other => command.arg(other.replace("{home}", home)),
                    };
                }
                command.envs(grant.env.iter().cloned());
            }
            if let Some(model) = self.model {
                command.args([&preset.model_flag, model]);
            }
        }
        command.args(&agent.args);
        Ok(command)
    }

    /// Runs a child whose command came from `command`, and reads its stream as it comes.
    pub fn run(&self, site: &Site, child: Child) -> Result<Turn> {
        let id = child.id;
        let mut reader = StreamReader::new(self.agent.stream);
        let mut shown = String::new();
        let mut follow = |stdout: &Path| {
            reader.look(stdout);
            if reader.transcript.activity != shown {
                shown.clone_from(&reader.transcript.activity);
                site.observer.activity(id, &without_root(site, &shown));
            }
            if reader.transcript.refused_logins > MOST_REFUSED_LOGINS {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let finished = supervisor::run_agent(site, child, &mut follow)?;
        let transcript = reader.finish(&finished.stdout);
        let problem = problem::find(site, self, &finished, &transcript);
        Ok(Turn {
            finished,
            transcript,
            problem,
        })
    }

    /// A warning that names the calls that were refused, if there are any.
    pub fn refusal_warning(
        &self,
        site: &Site,
        task: &str,
        transcript: &Transcript,
    ) -> Option<Diagnostic> {
        let calls: IndexSet<String> = transcript
            .refusals
            .values()
            .map(|call| without_root(site, call))
            .collect();
        if calls.is_empty() {
            return None;
        }
        let message = format!(
            "in the step `{task}`, `{}` was refused {}",
            self.agent.name,
            listed(&calls, "and")
        );
        let warning = Diagnostic::new(Code::AgentToolRefused, message)
            .help(problem::advice_on_refusal(self))
            .detail("step_id", task)
            .detail("access", self.access)
            .detail("calls", calls);
        Some(warning)
    }
}

/// Agents give paths in full, and a person wants them from the project's root.
fn without_root(site: &Site, text: &str) -> String {
    text.replace(&format!("{}/", site.root.display()), "")
}

/// The agent's program, if it is not installed.
pub fn missing_program<'a>(site: &Site, agent: &'a AgentSetup) -> Option<&'a str> {
    let program = match agent.command.as_slice() {
        [shell, flag, line, ..] if shell == "sh" && flag == "-c" => programs::first_program(line)?,
        command => command.first()?,
    };
    let is_installed = programs::is_installed(site, program, &agent.env);
    (!is_installed).then_some(program)
}
