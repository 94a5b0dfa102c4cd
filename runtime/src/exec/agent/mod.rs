//! Runs an agent for one turn. Each agent's stream has a file here, which turns its lines into the
//! events of `event`.

mod claude;
mod codex;
mod cost;
pub mod entries;
mod event;
mod gemini;
pub mod hook;
mod opencode;
mod problem;
mod stream;
pub mod tools;
mod transcript;

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use indexmap::IndexSet;
use kittyc_compiler::{Access, AgentSetup, Code, Diagnostic, Preset, listed};

pub use self::cost::usage_of_call;
use self::event::Usage;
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

/// What one call asks of an agent, besides its prompt. Only a preset has flags for these.
#[derive(Default)]
pub struct CallOptions<'a> {
    /// The conversation to go on with.
    pub conversation_id: Option<&'a str>,
    /// The JSON Schema of the answer.
    pub schema: Option<&'a serde_json::Value>,
    /// The dollars that it may spend.
    pub budget: Option<f64>,
    pub hook: Option<&'a hook::HookFlags>,
}

pub struct Turn {
    pub finished: Finished,
    pub transcript: Transcript,
    pub problem: Option<Problem>,
}

impl Invocation<'_> {
    /// `folder` is the child's own, and gets any file that the agent's flags name.
    pub fn command(&self, site: &Site, folder: &Path, options: &CallOptions) -> Result<Command> {
        let agent = self.agent;
        let mut command = program_of(site, agent);
        // codex reads its prompt from `-`, which must come after the conversation that it resumes.
        let ends_with_dash = options.conversation_id.is_some()
            && agent.command.last().is_some_and(|last| last == "-");
        command.args(
            agent
                .command
                .iter()
                .take(agent.command.len() - usize::from(ends_with_dash))
                .skip(1),
        );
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
            command.args(self.flags_for(preset, folder, options)?);
        }
        if let Some(hook) = options.hook {
            command.args(&hook.args).envs(hook.env.iter().cloned());
        }
        command.args(&agent.args);
        if let Some((preset, id)) = agent.preset.as_ref().zip(options.conversation_id) {
            command.args(filled_in(&preset.resume, "{id}", id));
            command.args(ends_with_dash.then_some("-"));
        }
        Ok(command)
    }

    fn flags_for(
        &self,
        preset: &Preset,
        folder: &Path,
        options: &CallOptions,
    ) -> Result<Vec<String>> {
        /// A longer one might not fit an argument. The prompt has the schema in any case.
        const SCHEMA_BYTES: usize = 64 << 10;
        let mut flags = Vec::new();
        // The providers take a schema only if its top is an object.
        let schema = options
            .schema
            .filter(|schema| schema["type"] == "object")
            .map(ToString::to_string);
        if let Some(schema) =
            schema.filter(|schema| !preset.schema.is_empty() && schema.len() <= SCHEMA_BYTES)
        {
            let file = folder.join("schema.json");
            files::write_scratch(&file, &schema)?;
            flags = filled_in(
                &filled_in(&preset.schema, "{schema_file}", &file.to_string_lossy()),
                "{schema}",
                &schema,
            );
        }
        // With a `price`, the agent's own idea of its cost does not count.
        if let Some(budget) = options.budget.filter(|_| self.agent.price.is_none()) {
            flags.extend(filled_in(&preset.budget, "{usd}", &budget.to_string()));
        }
        Ok(flags)
    }

    /// Runs a child whose command came from `command`, and reads its stream as it comes.
    /// `on_usage` is told whenever the stream shows that it has used more.
    pub fn run(&self, site: &Site, child: Child, on_usage: &dyn Fn(Usage)) -> Result<Turn> {
        let id = child.id;
        let mut reader = StreamReader::new(self.agent.stream);
        let mut shown = String::new();
        let mut told = None;
        let mut follow = |stdout: &Path| {
            reader.look(stdout);
            if reader.transcript.activity != shown {
                shown.clone_from(&reader.transcript.activity);
                site.observer
                    .activity(id, &site.secrets.masked(&without_root(site, &shown)));
            }
            if let Some(usage) = reader
                .transcript
                .usage_midway()
                .filter(|usage| told != Some(*usage))
            {
                told = Some(usage);
                on_usage(usage);
            }
            if reader.transcript.refused_logins > MOST_REFUSED_LOGINS {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let finished = supervisor::run_agent(site, child, &mut follow)?;
        let mut transcript = reader.finish(&finished.stdout);
        transcript.mask(&site.secrets);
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

/// The agent's program with its variables, and no arguments yet.
fn program_of(site: &Site, agent: &AgentSetup) -> Command {
    let program = agent.command.first().map_or("", String::as_str);
    // A relative path starts at the project's root, wherever the step works.
    let mut command = if program.contains('/') {
        Command::new(site.project_root.join(program))
    } else {
        Command::new(program)
    };
    // opencode takes its folder from this variable, which would still name the caller's.
    command.env("PWD", site.root);
    command.envs(agent.env.iter().cloned());
    command
}

/// The arguments, with the value for each that is this placeholder.
fn filled_in(arguments: &[String], placeholder: &str, value: &str) -> Vec<String> {
    let fill = |argument: &String| {
        if argument == placeholder {
            value.to_owned()
        } else {
            argument.clone()
        }
    };
    arguments.iter().map(fill).collect()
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
